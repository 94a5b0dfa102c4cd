use kittyc_runtime::service::{move_package, open_context};
use kittyc_runtime::{Lane, MissionFolder, MoveRequest, Result};
use serde_json::json;

use crate::console::Console;
use crate::watcher::Watcher;

#[derive(clap::Args)]
pub struct Args {
    /// The work package, such as WP01
    #[arg(value_name = "WP")]
    package: String,
    /// planned, claimed, in_progress, for_review, in_review, approved, done, blocked or canceled
    #[arg(long, value_name = "LANE", value_parser = lane)]
    to: Lane,
    #[command(flatten)]
    selector: super::Selector,
    /// Pass over the guards, and over new test failures. It needs --reason
    #[arg(long)]
    force: bool,
    /// Why it moves
    #[arg(long, visible_alias = "note", value_name = "TEXT")]
    reason: Option<String>,
    /// The review that approves it or sends it back: a link, a file or its words
    #[arg(long, value_name = "REFERENCE")]
    review: Option<String>,
    /// Who moves it, and is the reviewer. By default, your user name
    #[arg(long, visible_alias = "agent", value_name = "NAME")]
    actor: Option<String>,
    /// Mark subtasks as done: --done=T001,T002, or all of them with a bare --done
    #[arg(long, num_args = 0.., value_delimiter = ',', require_equals = true, value_name = "SUBTASKS")]
    done: Option<Vec<String>>,
    /// Do not run the tests. The skip is recorded
    #[arg(long)]
    skip_pre_review_gate: bool,
}

fn lane(typed: &str) -> Result<Lane, String> {
    Lane::parse(typed)
        .ok_or_else(|| format!("the lanes are {}", Lane::BOARD.map(Lane::name).join(", ")))
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let watcher = Watcher::new(console);
    let folder = MissionFolder::select(&project, args.selector.mission.as_deref())?;
    let context = open_context(&project, &watcher, Some(&folder))?;
    let request = MoveRequest {
        package: args.package,
        to: args.to,
        actor: args.actor,
        force: args.force,
        reason: args.reason,
        review: args.review,
        done: args.done,
        skip_gate: args.skip_pre_review_gate,
    };
    let moved = move_package(&context, &folder, &request)?;
    console.add(json!({
        "mission_slug": folder.slug,
        "wp_id": moved.package,
        "from_lane": moved.from,
        "to_lane": request.to,
        "transition_applied": moved.refusal.is_none(),
        "pre_review_gate": moved.gate,
    }));
    if let Some(refusal) = moved.refusal {
        return Err(refusal);
    }
    console.say(format!(
        "{} moved from {} to {}.",
        moved.package,
        moved.from.name(),
        request.to.name()
    ));
    Ok(())
}
