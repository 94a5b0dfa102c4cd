use kittyc_runtime::{Lane, MissionFolder, MissionStatus, Project, Result, look, statuses};
use serde_json::json;

use crate::console::Console;
use crate::render::{next, table};

#[derive(clap::Args)]
pub struct Args {
    /// A slug, number, name, ULID or mid8. Left out: a row for each mission
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let folders = match &args.mission {
        Some(selector) => vec![MissionFolder::select(&project, Some(selector))?],
        None => MissionFolder::all(&project),
    };
    let (mut missions, mut diagnostics) = (Vec::new(), Vec::new());
    let mut rows = vec![
        ["MISSION", "RUN", "STEPS", "WORK PACKAGES"]
            .map(str::to_owned)
            .to_vec(),
    ];
    for (folder, status) in folders.iter().zip(statuses(&project, &folders)) {
        // One damaged mission never hides the others.
        match status {
            Ok(mut mission) => {
                rows.push(row(&mission));
                diagnostics.append(&mut mission.diagnostics);
                missions.push(mission);
            }
            Err(error) => {
                rows.push(vec![folder.slug.clone(), "damaged".to_owned()]);
                diagnostics.extend(error.0);
            }
        }
    }
    console.add(json!({"missions": missions}));
    match (&missions[..], &args.mission) {
        _ if !console.is_human() => {}
        ([only], Some(_)) => board(console, &project, &folders[0], only),
        (_, None) if folders.is_empty() => {
            console.say("No mission has run here yet. `kittyc run` starts one.")
        }
        (_, None) => console.say(table(&rows)),
        _ => {}
    }
    console.report(diagnostics);
    Ok(())
}

fn row(mission: &MissionStatus) -> Vec<String> {
    let is_damaged = mission
        .diagnostics
        .iter()
        .any(|diagnostic| diagnostic.is_error());
    let finished = mission
        .steps
        .values()
        .filter(|step| matches!(step.state.as_str(), "done" | "skipped"))
        .count();
    let lanes = mission
        .summary
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(lane, count)| format!("{count} {}", lane.name()));
    let mut packages = lanes.collect::<Vec<_>>().join(", ");
    if !mission.work_packages_without_lane.is_empty() {
        let with_lane = mission.lanes().count();
        let all = with_lane + mission.work_packages_without_lane.len();
        packages = if packages.is_empty() {
            format!("{with_lane} of {all} in a lane")
        } else {
            format!("{with_lane} of {all} in a lane: {packages}")
        };
    }
    vec![
        mission.mission_slug.clone(),
        mission
            .run
            .as_ref()
            .map_or(if is_damaged { "damaged" } else { "-" }, |run| run.state)
            .to_owned(),
        mission.run.as_ref().map_or("-".to_owned(), |_| {
            format!("{finished}/{}", mission.steps.len())
        }),
        packages,
    ]
}

fn board(console: &Console, project: &Project, folder: &MissionFolder, mission: &MissionStatus) {
    let about = mission.run.as_ref().map(|run| {
        format!(
            ": {} ({}, {})",
            run.state,
            run.mission_key,
            run.mode.as_deref().unwrap_or("no mode yet")
        )
    });
    console.say(format!("{}{}", folder.slug, about.unwrap_or_default()));
    let step = |(id, step): (&String, &kittyc_runtime::StepStatus)| {
        vec![
            format!("  {}", step.state),
            id.clone(),
            if step.attempts > 1 {
                format!("{} attempts", step.attempts)
            } else {
                String::new()
            },
        ]
    };
    let files = project
        .compiler()
        .work_packages(&folder.documents(project))
        .value
        .unwrap_or_default();
    let mut lanes: Vec<(Lane, &str)> = mission.lanes().map(|(id, lane)| (lane, id)).collect();
    lanes.extend(
        files
            .iter()
            .filter(|file| mission.lanes().all(|(id, _)| id != file.id))
            .map(|file| (Lane::Genesis, file.id.as_str())),
    );
    lanes.sort();
    let package = |(lane, id): &(Lane, &str)| {
        let title = files
            .iter()
            .find(|file| file.id == *id)
            .map_or("", |file| &file.title);
        vec![
            format!(
                "  {}",
                if *lane == Lane::Genesis {
                    "not started".to_owned()
                } else {
                    lane.name()
                }
            ),
            (*id).to_owned(),
            title.to_owned(),
        ]
    };
    let sections = [
        ("Steps", mission.steps.iter().map(step).collect::<Vec<_>>()),
        ("Work packages", lanes.iter().map(package).collect()),
    ];
    for (title, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        console.say(format!("\n{title}\n{}", table(rows)));
    }
    if let Some(standing) = mission
        .run
        .as_ref()
        .filter(|run| run.state != "completed")
        .and_then(|_| look(project, folder).ok())
    {
        console.say("");
        next::say_all(console, &standing);
    }
}
