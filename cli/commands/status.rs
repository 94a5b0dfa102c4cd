use kittyc_runtime::service::{
    MissionStatus, RunView, all_missions, how_to_start, package_cards, status, statuses, view,
};
use kittyc_runtime::{MissionFolder, Project, Result};
use serde_json::json;

use crate::console::Console;
use crate::views::status as words;
use crate::views::stops;

#[derive(clap::Args)]
pub struct Args {
    /// The mission's folder under kitty-specs/, or its number or id. By default, a row for each mission
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    match args.mission.as_deref() {
        Some(selector) => show_one(
            console,
            &project,
            &MissionFolder::select(&project, Some(selector))?,
        ),
        None if console.is_human() => say_all(console, &project),
        None => add_all(console, &project),
    }
    Ok(())
}

fn show_one(console: &Console, project: &Project, folder: &MissionFolder) {
    let mission = match status(project, folder) {
        Ok(mission) => mission,
        Err(error) => {
            console.add(json!({"missions": []}));
            return console.report(error.0);
        }
    };
    let view = view_unless_complete(project, folder, &mission);
    if console.is_human() {
        words::say_mission(
            console,
            project,
            &mission,
            &package_cards(project, folder, &mission),
        );
        if let Some(view) = &view {
            console.say("");
            stops::say_all(console, view);
        }
    } else {
        let mut json = words::to_json(&mission);
        let commands = view.map(|view| stops::next_commands(console, &view));
        json["next_commands"] = json!(commands.unwrap_or_default());
        console.add(json!({"missions": [json]}));
    }
    console.report(mission.diagnostics);
}

fn view_unless_complete(
    project: &Project,
    folder: &MissionFolder,
    mission: &MissionStatus,
) -> Option<RunView> {
    if mission.run.as_ref()?.state == "completed" {
        return None;
    }
    view(project, folder).ok()
}

fn say_all(console: &Console, project: &Project) {
    let folders = all_missions(project);
    if folders.is_empty() {
        let advice = console.command(&how_to_start(project));
        return console.say(format!("No mission has run here yet. {advice}."));
    }
    let (rows, diagnostics) = words::mission_rows(project, &folders);
    words::say_list(console, &rows);
    super::prune::offer(console, project);
    console.report(diagnostics);
}

fn add_all(console: &Console, project: &Project) {
    let mut missions = Vec::new();
    for status in statuses(project, &all_missions(project)) {
        match status {
            Ok(mission) => {
                missions.push(words::to_json(&mission));
                console.report(mission.diagnostics);
            }
            Err(error) => console.report(error.0),
        }
    }
    console.add(json!({"missions": missions}));
}
