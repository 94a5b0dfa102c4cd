use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;

use kittyc_compiler::{Action, Program};
use kittyc_runtime::{
    Assignment, Driver, Options, Project, Result, Resume, Start, Stop, assignments, dry_run,
};
use serde_json::json;

use crate::console::Console;
use crate::render::{next, table};
use crate::target;

const PAUSED: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// A mission file, its folder, or its key
    #[arg(value_name = "PATH or KEY")]
    target: String,
    /// The folder under kitty-specs/ to run in, or whose run to go on with. Left out: a new one
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
    /// Check everything and show the steps. Nothing is run or written
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    going: Going,
}

/// The flags of `run`, `resume` and `next`.
#[derive(clap::Args)]
pub struct Steering {
    /// Who is in command. The charter outranks this
    #[arg(long, value_parser = ["autonomous", "hic", "human_in_command"])]
    mode: Option<String>,
    /// Skip the retrospective, if the `completion` policy allows it
    #[arg(long, value_name = "REASON", value_parser = non_blank)]
    skip_retrospective: Option<String>,
    /// Move work packages to review without running the tests
    #[arg(long)]
    skip_pre_review_gate: bool,
    /// Which glossary conflicts block a step
    #[arg(long, value_parser = ["off", "medium", "max"])]
    strictness: Option<String>,
}

/// The flags of `run` and `resume`.
#[derive(clap::Args)]
pub struct Going {
    /// Give an input its value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    input: Vec<(String, String)>,
    /// The preset, or entry of .kittify/kittyc.yaml, that does every agent step
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How many steps may run at once, in place of the mission's `max_parallel`
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Adopt an edited mission or policy, keeping the finished steps
    #[arg(long)]
    accept_changes: bool,
    /// Go on with the text that the run has, although the files have changed
    #[arg(long, conflicts_with = "accept_changes")]
    ignore_changes: bool,
    /// Show the last output of every step, and not only of those that fail
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    steering: Steering,
}

pub fn non_blank(text: &str) -> Result<String, &'static str> {
    Some(text.to_owned())
        .filter(|text| !text.trim().is_empty())
        .ok_or("it cannot be blank")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write NAME=VALUE")
}

impl Steering {
    pub fn options(self) -> Options {
        let Steering {
            mode,
            skip_retrospective,
            skip_pre_review_gate: skip_gate,
            strictness,
        } = self;
        Options {
            mode,
            skip_retrospective,
            skip_gate,
            strictness,
            hands_out: false,
        }
    }
}

impl Going {
    pub fn split(self, console: &Console) -> (Resume, Options) {
        console
            .progress
            .is_verbose
            .store(self.verbose, Ordering::Relaxed);
        console.progress.may_ask.store(true, Ordering::Relaxed);
        let Going {
            input: inputs,
            agent,
            jobs,
            accept_changes,
            ignore_changes,
            ..
        } = self;
        (
            Resume {
                inputs,
                agent,
                jobs: jobs.map(usize::from),
                accept_changes,
                ignore_changes,
                ..Resume::default()
            },
            self.steering.options(),
        )
    }
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, target) = target::resolve(console, &args.target)?;
    let (resume, options) = args.going.split(console);
    let start = Start {
        target,
        slug: args.mission,
        resume,
    };
    if args.dry_run {
        let program = dry_run(&project, console, &start)?;
        let assignments = assignments(&project, console, &program, start.resume.agent.as_deref())?;
        show_plan(console, &program, &assignments);
        return Ok(());
    }
    drive(
        console,
        &project,
        &Driver::start(&project, console, &start, options)?,
    )
}

pub fn drive(console: &Console, project: &Project, driver: &Driver) -> Result<()> {
    let folder = driver.folder();
    console.add(json!({
        "mission_key": folder.meta_text("mission_type"), "mission_slug": folder.slug,
        "mission_id": folder.meta_text("mission_id"), "feature_dir": folder.path.to_string_lossy(),
    }));
    let mut standing = driver.drive()?;
    if console.progress.was_interrupted.load(Ordering::Relaxed)
        && !matches!(standing.stops[0], Stop::Interrupted)
    {
        standing.stops.insert(0, Stop::Interrupted);
    }
    if !console.is_human() {
        console.add(json!({"mission_key": standing.key, "next": next::fields(project, &standing, None, false)}));
    }
    console.report(next::errors(&standing));
    next::say(console, &standing);
    if next::errors(&standing).next().is_none() && !matches!(standing.stops[..], [Stop::Completed])
    {
        console.exit_with(PAUSED);
    }
    Ok(())
}

fn show_plan(console: &Console, program: &Program, assignments: &[Assignment]) {
    let mission = &program.mission;
    let row = |(number, step): (usize, &usize)| {
        let step = &mission.steps[*step];
        let work = match &step.action {
            Action::Shell { command } => format!("run: {command}"),
            Action::Agent(brief) => {
                let profile = brief
                    .profile
                    .as_ref()
                    .map_or("agent".to_owned(), |profile| {
                        format!("agent: {}", profile.id)
                    });
                let assigned = assignments
                    .iter()
                    .find(|assigned| assigned.step_id == step.id);
                format!("{profile}{}", assigned.map(describe).unwrap_or_default())
            }
            Action::Approval { .. } => "approval".to_owned(),
            Action::Retrospective => "retrospective".to_owned(),
        };
        let notes = [
            step.when.as_ref().map(|when| format!("when {}", when.text)),
            step.for_each
                .as_ref()
                .map(|_| "for each work package".to_owned()),
            Some(step.requires_inputs.join(", "))
                .filter(|inputs| !inputs.is_empty())
                .map(|inputs| format!("needs {inputs}")),
        ];
        vec![
            format!("{number}."),
            step.id.clone(),
            notes
                .into_iter()
                .flatten()
                .fold(work, |work, note| format!("{} ({note})", work.trim_end())),
        ]
    };
    let order: Vec<&str> = mission
        .order
        .iter()
        .map(|step| mission.steps[*step].id.as_str())
        .collect();
    console.add(
        json!({"mission_key": mission.key, "dry_run": true, "order": order, "agents": assignments}),
    );
    console.say(table(
        &(1..).zip(&mission.order).map(row).collect::<Vec<_>>(),
    ));
    console.say("This was a dry run: nothing was run or written.");
}

fn describe(assigned: &Assignment) -> String {
    let mut text = match &assigned.agent {
        Some(agent) => format!(", by the agent `{agent}`"),
        None => ", handed out".to_owned(),
    };
    if let Some(model) = &assigned.model {
        text += &format!(", model {model}");
    }
    match assigned.access {
        Some(access) if assigned.access_enforced => text += &format!(", {} access", access.name()),
        Some(access) => text += &format!(", {} access, not enforced", access.name()),
        None if assigned.agent.is_some() => text += ", its own access",
        None => {}
    }
    text
}
