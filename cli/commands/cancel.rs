use kittyc_engine::Stop;
use kittyc_engine::event::CancelRequest;
use kittyc_runtime::Result;
use kittyc_runtime::service::{finish_cancel, request_cancel};
use serde_json::json;

use super::Selector;
use super::run::PAUSED;
use crate::console::Console;
use crate::views::{stops, worktrees};
use crate::watcher::Watcher;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Why. It is recorded with your name
    #[arg(
        long,
        visible_alias = "note",
        value_name = "TEXT",
        allow_hyphen_values = true
    )]
    reason: Option<String>,
    /// Stop the `always` steps too, and start none
    #[arg(long)]
    no_cleanup: bool,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open(console)?;
    let watcher = Watcher::new(console);
    let caller = watcher.caller(&project, None);
    let request = CancelRequest {
        reason: args.reason,
        skips_cleanups: args.no_cleanup,
    };
    request_cancel(&caller, &folder, request)?;
    console.add(json!({"mission_slug": folder.slug}));
    let finished = finish_cancel(&caller, &folder);
    console.progress.clear();
    let mut view = finished.map_err(|mut error| {
        let way_out = console.command(&format!("the run is canceled, and `kittyc cancel --mission {} --no-cleanup` ends it without its clean-ups", folder.slug));
        if let Some(first) = error.0.first_mut() {
            first.notes.push(way_out);
        }
        error
    })?;
    console.add(json!({"canceled": view.is_over, "worktrees": view.worktrees}));

    // To this command the cancellation is a success. A clean-up that has failed is still an error.
    if let Some(Stop::Canceled(cancellation)) = view.stops.first() {
        console.say(format!("{} {}", folder.slug, cancellation.cause()));
        view.stops.remove(0);
    }
    worktrees::say(console, &view.worktrees);
    let has_failed = stops::report_errors(console, &view);
    if !view.is_over && !has_failed {
        console.exit_with(PAUSED);
    }
    stops::say_pauses(console, &view);
    Ok(())
}
