use kittyc_compiler::counted;
use kittyc_engine::Stop;
use kittyc_engine::proof::max_agent_calls;
use kittyc_runtime::service::{Driver, Isolate, Start, assignments, dry_run_with};
use kittyc_runtime::{Project, Result};
use serde_json::json;

use super::run_flags::RunFlags;
use crate::console::Console;
use crate::target;
use crate::views::next::NextFields;
use crate::views::{plan, stops, usage, worktrees};
use crate::watcher::Watcher;

pub const PAUSED: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// A mission file, its folder, or its key
    #[arg(value_name = "PATH or KEY")]
    target: String,
    /// The name of the run, which is its folder under kitty-specs/. A run that is there already is continued. By default, a new one
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
    /// Check everything and show the steps. Nothing is run or written
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, target) = target::resolve(console, &args.target)?;
    let watcher = args.flags.watcher(console);
    let start = Start {
        target,
        slug: args.mission,
        resume: args.flags.resume(),
    };
    if args.dry_run {
        return show_plan(console, &project, &watcher, &start, args.flags.isolate());
    }
    let driver = Driver::start_as(
        &watcher.caller(&project, None),
        &start,
        args.flags.options(),
        args.flags.isolate(),
    )?;
    drive(console, &project, &driver)
}

/// Goes on until the run ends or needs someone, and says where it has stopped.
pub fn drive(console: &Console, project: &Project, driver: &Driver) -> Result<()> {
    let folder = driver.folder();
    // These come first, so that the JSON names the mission even if the run breaks off.
    console.add(json!({
        "mission_key": folder.meta_text("mission_type"),
        "mission_slug": folder.slug,
        "mission_id": folder.meta_text("mission_id"),
        "feature_dir": folder.path.to_string_lossy(),
    }));
    let view = driver.go_on(None);
    console.progress.clear();
    let view = view?;
    if !console.is_human() {
        console
            .add(json!({"mission_key": view.key, "next": NextFields::new(console, project, &view, None)}));
    }
    console.add(json!({"usage": view.usage}));
    if let Some(output) = &view.output {
        console.add(json!({"output": output}));
    }
    if let Some(totals) = usage::totals(&view.usage) {
        console.say(totals);
    }
    if !view.worktrees.is_empty() {
        console.add(json!({"worktrees": view.worktrees}));
        worktrees::say(console, &view.worktrees);
        console.say("");
    }
    let has_failed = stops::report_errors(console, &view);
    let is_complete = matches!(view.stops[..], [Stop::Completed]);
    if !has_failed && !is_complete {
        console.exit_with(PAUSED);
    }

    stops::say_pauses(console, &view);
    console.add(json!({"had_ended": view.had_ended}));
    if is_complete && view.had_ended {
        console.say("Nothing was run, since it had completed before. To start anew, with the mission as it is now:");
        console.say_command(&stops::new_run_command(console, &view));
    } else if is_complete {
        super::prune::offer(console, project);
    }
    Ok(())
}

fn show_plan(
    console: &Console,
    project: &Project,
    watcher: &Watcher,
    start: &Start,
    isolate: Isolate,
) -> Result<()> {
    let program = dry_run_with(project, watcher, start, isolate)?;
    let assignments = assignments(project, watcher, &program, start.resume.agent.as_deref())?;
    let settings = project.compiler().settings().value.unwrap_or_default();
    let most_calls = max_agent_calls(&program, &settings.limits);
    let mission = &program.mission;
    let order: Vec<&str> = mission
        .order
        .iter()
        .map(|step| program.options.steps[*step].full_id.as_str())
        .collect();
    console.add(json!({
        "mission_key": mission.key,
        "dry_run": true,
        "order": order,
        "agents": assignments,
        "max_agent_calls": most_calls,
    }));
    console.say(plan::steps(&program, &assignments));
    console.say(match most_calls {
        Some(calls) => format!(
            "A run makes at most {}.",
            counted(calls as usize, "agent call")
        ),
        None => {
            "Nothing bounds the number of agent calls; `max_items` or `limits` would.".to_owned()
        }
    });
    console.say("This was a dry run: nothing was run or written.");
    Ok(())
}
