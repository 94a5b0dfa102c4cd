use kittyc_runtime::{Driver, Result, Resume};

use super::Selector;
use super::run::{Going, drive};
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
    going: Going,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open(console)?;
    let (resume, options) = args.going.split(console);
    let resume = Resume {
        rerun: args.rerun,
        keep: args.keep,
        ..resume
    };
    drive(
        console,
        &project,
        &Driver::resume(&project, console, &folder, &resume, options)?,
    )
}
