use kittyc_compiler::counted;
use kittyc_runtime::retrospective::{self, Ruling, RulingRequest, SynthesisRequest, with_records};
use kittyc_runtime::service::{
    FinderChoice, is_retrospective_out_of_date, lacks_retrospective, latest_run, open_context,
    retrospect,
};
use kittyc_runtime::{Error, MissionFolder, Project, Result};
use serde_json::json;

use crate::console::Console;
use crate::views::{retrospective as view, summary};
use crate::watcher::Watcher;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what keeps going wrong, across all missions
    Summary {
        /// The length of each ranking
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=100))]
        limit: u8,
        /// Leave out missions that started before this day
        #[arg(long, value_name = "YYYY-MM-DD", value_parser = |day: &str| format!("{day}T00:00:00Z").parse::<jiff::Timestamp>().map_err(|_| "write a day such as 2026-05-01"))]
        since: Option<jiff::Timestamp>,
    },
    /// Hold or repeat the retrospective of any run, finished or not
    Run {
        /// The mission's folder under kitty-specs/, or its number or id. By default, the run that started last
        #[arg(long, value_name = "SLUG")]
        mission: Option<String>,
        /// If the project has no finder, ask its default agent for findings
        #[arg(long)]
        finder: bool,
        /// Ask this agent for findings
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Show one mission's signals, findings and proposals
    Show {
        /// The mission's folder under kitty-specs/, or its number or id. By default, the latest mission
        #[arg(long, value_name = "SLUG")]
        mission: Option<String>,
    },
    /// Accept proposals, so that `synthesize` applies them
    Accept(Proposals),
    /// Reject proposals
    Reject(Proposals),
    /// Show what the accepted proposals would change, or with --apply change it
    Synthesize {
        #[command(flatten)]
        missions: Missions,
        /// Only this proposal
        #[arg(long, value_name = "ID")]
        proposal_id: Vec<String>,
        /// Make the changes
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
    /// The mission's folder under kitty-specs/, or its number or id; it may be repeated. By default, every mission with a record
    #[arg(long, value_name = "SLUG")]
    mission: Vec<String>,
}

#[derive(clap::Args)]
struct Proposals {
    /// A proposal's id, or enough of its start or end
    #[arg(required_unless_present = "all", value_name = "ID")]
    ids: Vec<String>,
    /// Every pending proposal
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// The reason, for the record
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
        if named.is_empty() {
            return Ok(with_records(project));
        }
        Ok(named)
    }
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = &super::here(console)?;
    let watcher = Watcher::new(console);
    retrospective::finish_applying(project)?;
    match args.command {
        Command::Summary { limit, since } => {
            let mut full = retrospective::summarize_fully(project, limit.into(), since);
            console.report(full.summary.warnings.drain(..));
            console.say(summary::text(&full));
            console.add(json!({"summary": full}));
            Ok(())
        }
        Command::Run {
            mission,
            finder,
            agent,
        } => {
            let folder = match mission {
                Some(selector) => MissionFolder::select(project, Some(&selector))?,
                None => latest_run(project)?,
            };
            let choice = match &agent {
                Some(name) => FinderChoice::Named(name),
                None if finder => FinderChoice::Any,
                None => FinderChoice::Configured,
            };
            let context = open_context(project, &watcher, None)?;
            retrospect(&context, &project.actor(None), &folder, choice)?;
            show(console, project, &folder)
        }
        Command::Show { mission } => {
            let folder = mission_to_show(project, mission.as_deref())?;
            if lacks_retrospective(project, &folder) {
                let context = open_context(project, &watcher, None)?;
                retrospect(
                    &context,
                    &project.actor(None),
                    &folder,
                    FinderChoice::Nobody,
                )?;
            }
            show(console, project, &folder)?;
            let is_out_of_date = is_retrospective_out_of_date(project, &folder);
            console.add(json!({"is_out_of_date": is_out_of_date}));
            if is_out_of_date {
                let again = format!("`kittyc retrospect run --mission {}`", folder.slug);
                console.say(console.command(&format!(
                    "\nMore has gone wrong since. {again} brings this up to date."
                )));
            }
            Ok(())
        }
        Command::Accept(proposals) => rule(console, project, &proposals, Ruling::Accept),
        Command::Reject(proposals) => rule(console, project, &proposals, Ruling::Reject),
        Command::Synthesize {
            missions,
            proposal_id,
            apply,
        } => {
            let request = SynthesisRequest {
                actor: &project.actor(None),
                only: &proposal_id,
                applies: apply,
            };
            let context = open_context(project, &watcher, None)?;
            let synthesis =
                retrospective::synthesize_proposals(&context, &missions.open(project)?, &request)?;
            console.add(&synthesis);
            console.say(view::synthesis(&synthesis));
            if !synthesis.refusals.is_empty() {
                return Err(Error(synthesis.refusals));
            }
            Ok(())
        }
        Command::Calibrate { key } => {
            let context = open_context(project, &watcher, None)?;
            let (steps, faults) = retrospective::calibrate(&context, key.as_deref())?;
            console.add(json!({"checked": steps, "violations": faults}));
            console.report(faults.iter().map(|fault| fault.diagnostic.clone()));
            console.say(format!(
                "{} in {}.",
                counted(faults.len(), "fault"),
                counted(steps, "step")
            ));
            Ok(())
        }
    }
}

fn mission_to_show(project: &Project, selector: Option<&str>) -> Result<MissionFolder> {
    if selector.is_some() {
        return MissionFolder::select(project, selector);
    }
    let mut candidates = with_records(project);
    let stopped_short = latest_run(project)
        .ok()
        .filter(|folder| lacks_retrospective(project, folder));
    candidates.extend(stopped_short);
    match candidates
        .into_iter()
        .max_by_key(|folder| folder.meta_text("created_at"))
    {
        Some(latest) => Ok(latest),
        None => MissionFolder::select(project, None),
    }
}

fn show(console: &Console, project: &Project, folder: &MissionFolder) -> Result<()> {
    let shown = retrospective::show(project, folder)?;
    console.say(console.command(&view::record(&shown)));
    console.add(shown);
    Ok(())
}

fn rule(console: &Console, project: &Project, proposals: &Proposals, ruling: Ruling) -> Result<()> {
    let request = RulingRequest {
        actor: &project.actor(None),
        ruling,
        names: &proposals.ids,
        note: proposals.note.as_deref(),
    };
    let ids =
        retrospective::rule_on_proposals(project, &proposals.missions.open(project)?, &request)?;
    let count = counted(ids.len(), "proposal");
    console.say(match ruling {
        _ if ids.is_empty() => "There are no pending proposals.".to_owned(),
        Ruling::Accept => console.command(&format!(
            "Accepted {count}. `kittyc retrospect synthesize --apply` applies what is accepted."
        )),
        Ruling::Reject => format!("Rejected {count}."),
    });
    console.add(match ruling {
        Ruling::Accept => json!({"accepted": ids}),
        Ruling::Reject => json!({"rejected": ids}),
    });
    Ok(())
}
