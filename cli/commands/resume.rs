use kittyc_runtime::Result;
use kittyc_runtime::service::{Driver, Resume};

use super::Selector;
use super::run::drive;
use super::run_flags::RunFlags;
use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Do this step again, and all that depend on it
    #[arg(long, value_name = "STEP")]
    rerun: Vec<String>,
    /// After a fork, go on with the side that has this event
    #[arg(long, value_name = "EVENT")]
    keep: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open(console)?;
    let watcher = args.flags.watcher(console);
    let resume = Resume {
        rerun: args.rerun,
        keep: args.keep,
        ..args.flags.resume()
    };
    let caller = watcher.caller(&project, None);
    let driver = Driver::resume_as(
        &caller,
        &folder,
        &resume,
        args.flags.options(),
        args.flags.isolate(),
    )?;
    drive(console, &project, &driver)
}
