use std::collections::HashMap;

use kittyc_compiler::counted;
use kittyc_engine::policy::word;
use kittyc_runtime::retrospective::{RetrospectiveState, RetrospectiveStatus};
use kittyc_runtime::service::{MissionStatus, statuses, view};
use kittyc_runtime::{Lane, MissionFolder, Project, Result};
use serde_json::{Value, json};

use crate::console::Console;
use crate::render::{one_line, table};
use crate::views::{stops, usage, worktrees};

#[derive(clap::Args)]
pub struct Args {
    /// A slug, number, name, ULID or mid8. Left out: a row for each mission
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let folders = super::one_or_all(&project, args.mission.as_deref())?;
    let mut missions = Vec::new();
    let mut diagnostics = Vec::new();
    let mut rows = vec![
        ["MISSION", "RUN", "STEPS", "WORK PACKAGES", "RETROSPECTIVE"]
            .map(str::to_owned)
            .to_vec(),
    ];
    for (folder, status) in folders.iter().zip(statuses(&project, &folders)) {
        // One damaged mission never hides the others.
        match status {
            Ok(mut mission) => {
                rows.push(summary_row(&mission));
                diagnostics.append(&mut mission.diagnostics);
                missions.push(mission);
            }
            Err(error) => {
                rows.push(vec![folder.slug.clone(), "damaged".to_owned()]);
                diagnostics.extend(error.0);
            }
        }
    }
    if !console.is_human() {
        console.add(json!({"missions": Vec::from_iter(missions.iter().map(to_json))}));
    } else if args.mission.is_some() {
        if let Some(mission) = missions.first() {
            say_mission(console, &project, &folders[0], mission);
        }
    } else if folders.is_empty() {
        console.say("No mission has run here yet. `kittyc run` starts one.");
    } else {
        console.say(table(&rows));
    }
    console.report(diagnostics);
    Ok(())
}

fn to_json(mission: &MissionStatus) -> Value {
    let mut json = json!(mission);
    if mission.run.is_some() {
        json["run"]["usage"] = json!(mission.run_usage);
    }
    for (id, details) in mission.steps.keys().zip(&mission.step_details) {
        json["steps"][id]["usage"] = json!(details.usage);
        if let Some(parent) = &details.parent {
            json["steps"][id]["parent"] = json!(parent);
        }
    }
    json
}

fn summary_row(mission: &MissionStatus) -> Vec<String> {
    let is_damaged = mission
        .diagnostics
        .iter()
        .any(|diagnostic| diagnostic.is_error());
    let state = match &mission.run {
        Some(run) => run.state,
        None if is_damaged => "damaged",
        None => "-",
    };
    let steps = mission.steps.values();
    let finished = steps
        .filter(|step| matches!(step.state.as_str(), "done" | "skipped"))
        .count();
    let progress = match mission.run {
        Some(_) => format!("{finished}/{}", mission.steps.len()),
        None => "-".to_owned(),
    };
    vec![
        mission.mission_slug.clone(),
        state.to_owned(),
        progress,
        lane_counts(mission),
        retrospective(&mission.retrospective),
    ]
}

/// Empty if there has been none.
fn retrospective(status: &RetrospectiveStatus) -> String {
    if status.status == RetrospectiveState::Absent {
        return String::new();
    }
    let proposals = [
        (status.proposals_pending, "pending"),
        (status.proposals_accepted, "accepted"),
        (status.proposals_applied, "applied"),
        (status.proposals_rejected, "rejected"),
    ];
    let mut text = word(status.status);
    for (count, state) in proposals.into_iter().filter(|(count, _)| *count > 0) {
        text += &format!(", {} {state}", counted(count, "proposal"));
    }
    text
}

fn say_retrospective(console: &Console, mission: &MissionStatus) {
    let status = &mission.retrospective;
    let again = format!("`kittyc retrospect run --mission {}`", mission.mission_slug);
    let has_stopped_short = (mission.run.as_ref())
        .is_some_and(|run| ["failed", "rejected", "crashed"].contains(&run.state));
    let mut line = match status.status {
        RetrospectiveState::Absent if has_stopped_short => {
            format!("none yet; {again} learns from this run")
        }
        RetrospectiveState::Absent => return,
        _ => retrospective(status),
    };
    if let Some(reason) = &status.reason {
        line += &format!(": {}", one_line(reason));
    }
    if let Some(path) = &status.record_path {
        line += &format!(" ({path})");
    }
    let needs_new_record = matches!(
        status.status,
        RetrospectiveState::Malformed | RetrospectiveState::Missing
    );
    if needs_new_record && mission.run.is_some() {
        line += &format!("; correct it, or have {again} start a new one");
    }
    console.say(console.command(&format!("\nRetrospective: {line}")));
}

fn lane_counts(mission: &MissionStatus) -> String {
    let counts: Vec<String> = mission
        .summary
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(lane, count)| format!("{count} {}", lane.name()))
        .collect();
    if mission.work_packages_without_lane.is_empty() {
        return counts.join(", ");
    }
    let with_lane = mission.lanes().count();
    let all = with_lane + mission.work_packages_without_lane.len();
    if counts.is_empty() {
        format!("{with_lane} of {all} in a lane")
    } else {
        format!("{with_lane} of {all} in a lane: {}", counts.join(", "))
    }
}

fn say_mission(
    console: &Console,
    project: &Project,
    folder: &MissionFolder,
    mission: &MissionStatus,
) {
    match &mission.run {
        Some(run) => {
            let mode = run.mode.as_deref().unwrap_or("no mode yet");
            console.say(format!(
                "{}: {} ({}, {mode})",
                folder.slug, run.state, run.mission_key
            ));
        }
        None => console.say(&folder.slug),
    }
    let sections = [
        ("Steps", step_rows(mission)),
        ("Work packages", package_rows(project, folder, mission)),
    ];
    for (title, rows) in sections {
        if !rows.is_empty() {
            console.say(format!("\n{title}\n{}", table(&rows)));
        }
    }
    worktrees::say(console, &mission.worktrees);
    if let Some(totals) = usage::totals(&mission.run_usage) {
        console.say(format!("\n{totals}"));
    }
    say_retrospective(console, mission);
    let is_unfinished = mission
        .run
        .as_ref()
        .is_some_and(|run| run.state != "completed");
    if is_unfinished && let Ok(view) = view(project, folder) {
        console.say("");
        stops::say_all(console, &view);
    }
}

fn step_rows(mission: &MissionStatus) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for ((id, step), details) in mission.steps.iter().zip(&mission.step_details) {
        let mut notes = Vec::new();
        if step.attempts > 1 {
            notes.push(format!("{} attempts", step.attempts));
        }
        // One call with nothing known about it is no news.
        let used = &details.usage;
        if used.input_tokens > 0 || used.usd > 0.0 {
            notes.push(usage::summary(used));
        }
        let indented = format!("{}{id}", "  ".repeat(details.depth));
        rows.push(vec![
            format!("  {}", step.state),
            indented,
            notes.join(", "),
        ]);
    }
    rows
}

/// The packages that have a lane or a file, in the order of the board.
fn package_rows(
    project: &Project,
    folder: &MissionFolder,
    mission: &MissionStatus,
) -> Vec<Vec<String>> {
    let files = project
        .compiler()
        .work_packages(&folder.documents(project))
        .value
        .unwrap_or_default();
    let titles: HashMap<&str, &str> = files
        .iter()
        .map(|file| (file.id.as_str(), file.title.as_str()))
        .collect();
    let mut lanes: HashMap<&str, Lane> = titles.keys().map(|id| (*id, Lane::Genesis)).collect();
    lanes.extend(mission.lanes());
    let mut packages: Vec<(Lane, &str)> = lanes.into_iter().map(|(id, lane)| (lane, id)).collect();
    packages.sort();

    let mut rows = Vec::new();
    for (lane, id) in packages {
        let lane = match lane {
            Lane::Genesis => "not started".to_owned(),
            lane => lane.name(),
        };
        let title = titles.get(id).copied().unwrap_or_default();
        rows.push(vec![format!("  {lane}"), id.to_owned(), title.to_owned()]);
    }
    rows
}
