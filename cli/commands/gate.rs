use kittyc_runtime::service::{open_context, run_gate};
use kittyc_runtime::{GateRequest, MissionFolder, Result};
use serde_json::json;

use crate::console::Console;
use crate::watcher::Watcher;

#[derive(clap::Args)]
pub struct Args {
    /// What to test. They are handed to `review.command` as they are
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Only say which tests would run
    #[arg(long)]
    dry_run: bool,
    /// Take the targets and the baseline of this work package
    #[arg(long, value_name = "WP")]
    wp: Option<String>,
    #[command(flatten)]
    selector: super::Selector,
    /// Skip the gate, and run no test
    #[arg(long)]
    skip_pre_review_gate: bool,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let watcher = Watcher::new(console);
    let selector = args.selector.mission.as_deref();
    let folder = if selector.is_some() || args.wp.is_some() {
        Some(MissionFolder::select(&project, selector)?)
    } else {
        None
    };
    let context = open_context(&project, &watcher, folder.as_ref())?;
    let request = GateRequest {
        targets: args.targets,
        skip: args.skip_pre_review_gate,
        force: false,
        dry_run: args.dry_run,
    };
    let report = run_gate(&context, folder.as_ref(), args.wp.as_deref(), &request)?;
    console.add(json!({"pre_review_gate": report}));
    match report.refusal() {
        Some(refusal) => Err(refusal),
        None => Ok(()),
    }
}
