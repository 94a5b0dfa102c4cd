use kittyc_compiler::counted;
use kittyc_runtime::retrospective::{self, with_records};
use kittyc_runtime::{Context, Error, MissionFolder, Project, Result};
use serde_json::json;

use crate::console::Console;
use crate::render::retrospective as render;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Patterns across all missions
    Summary {
        /// The length of each ranking
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=100))]
        limit: u8,
        /// Leave out missions that started before this day
        #[arg(long, value_name = "YYYY-MM-DD", value_parser = |day: &str| format!("{day}T00:00:00Z").parse::<jiff::Timestamp>().map_err(|_| "write a day such as 2026-05-01"))]
        since: Option<jiff::Timestamp>,
    },
    /// One mission's signals, findings and proposals
    Show {
        /// A slug, ULID or mid8. Left out: the latest mission with a record
        #[arg(long, value_name = "SLUG")]
        mission: Option<String>,
    },
    /// Accept proposals, so that `synthesize` applies them
    Accept(Decision),
    /// Reject proposals
    Reject(Decision),
    /// Show what the accepted proposals would change, or with --apply change it
    Synthesize {
        #[command(flatten)]
        missions: Missions,
        /// Only this proposal
        #[arg(long, value_name = "ID")]
        proposal_id: Vec<String>,
        #[arg(long)]
        apply: bool,
    },
    /// Compare the doctrine that each step is shown with .kittify/calibration.yaml
    Calibrate {
        /// Only this mission's steps
        key: Option<String>,
    },
}

#[derive(clap::Args)]
struct Missions {
    /// A slug, ULID or mid8; it may be repeated. Left out: every mission with a record
    #[arg(long, value_name = "SLUG")]
    mission: Vec<String>,
}

#[derive(clap::Args)]
struct Decision {
    /// A proposal's id, or enough of its start or end
    #[arg(required_unless_present = "all", value_name = "ID")]
    ids: Vec<String>,
    /// Every pending proposal
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Why
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    missions: Missions,
}

impl Missions {
    fn open(&self, project: &Project) -> Result<Vec<MissionFolder>> {
        let mut named = self
            .mission
            .iter()
            .map(|selector| MissionFolder::select(project, Some(selector)))
            .collect::<Result<Vec<_>>>()?;
        named.sort_by(|a, b| a.slug.cmp(&b.slug));
        named.dedup_by(|a, b| a.slug == b.slug);
        Ok(if named.is_empty() {
            with_records(project)
        } else {
            named
        })
    }
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = &super::here(console)?;
    retrospective::finish_applying(project)?;
    match args.command {
        Command::Summary { limit, since } => {
            let mut summary = retrospective::summarize(project, limit.into(), since);
            console.report(summary.warnings.drain(..));
            console.say(render::summary(&summary));
            console.add(json!({"summary": summary}));
        }
        Command::Show { mission } => {
            let latest = || {
                with_records(project)
                    .into_iter()
                    .max_by_key(|folder| folder.meta_text("created_at"))
            };
            let folder = mission
                .is_none()
                .then(latest)
                .flatten()
                .map_or_else(|| MissionFolder::select(project, mission.as_deref()), Ok)?;
            let shown = retrospective::show(project, &folder)?;
            console.say(console.command(&render::record(&shown)));
            console.add(shown);
        }
        Command::Accept(decision) => decide(console, project, &decision, true)?,
        Command::Reject(decision) => decide(console, project, &decision, false)?,
        Command::Synthesize {
            missions,
            proposal_id,
            apply,
        } => {
            let synthesis = retrospective::synthesize(
                &Context::open(project, console)?,
                &missions.open(project)?,
                &proposal_id,
                apply,
            )?;
            console.add(&synthesis);
            console.say(render::synthesis(&synthesis));
            return if synthesis.refusals.is_empty() {
                Ok(())
            } else {
                Err(Error(synthesis.refusals))
            };
        }
        Command::Calibrate { key } => {
            let (steps, faults) =
                retrospective::calibrate(&Context::open(project, console)?, key.as_deref())?;
            console.add(json!({"checked": steps, "violations": faults}));
            console.report(faults.iter().map(|fault| fault.diagnostic.clone()));
            console.say(format!(
                "{} in {}.",
                counted(faults.len(), "fault"),
                counted(steps, "step")
            ));
        }
    }
    Ok(())
}

fn decide(console: &Console, project: &Project, decision: &Decision, accepts: bool) -> Result<()> {
    let decided = retrospective::decide(
        project,
        &decision.missions.open(project)?,
        &decision.ids,
        accepts,
        decision.note.as_deref(),
    )?;
    let (verb, next) = if accepts {
        (
            "Accepted",
            " `kittyc retrospect synthesize --apply` applies what is accepted.",
        )
    } else {
        ("Rejected", "")
    };
    console.say(console.command(&format!(
        "{verb} {}.{next}",
        counted(decided.len(), "proposal")
    )));
    console.add(json!({verb.to_lowercase(): decided}));
    Ok(())
}
