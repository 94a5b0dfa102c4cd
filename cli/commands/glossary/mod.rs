mod check;

use kittyc_engine::SenseReach;
use kittyc_runtime::glossary::{self, Lexicon, TermAnswer};
use kittyc_runtime::{MissionFolder, Project, Reply, Result, retrospective};
use serde_json::{Value, json};

use crate::console::Console;
use crate::render::table;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Scan files for terms that are ambiguous, deprecated or to be avoided
    Check(check::Args),
    /// Show the senses in force, and the scope of each
    List {
        /// Show the words that runs have met and no glossary has
        #[arg(long)]
        drafts: bool,
    },
    /// Say what a term means, for every run from now on or for one mission
    Resolve {
        /// The word or phrase
        term: String,
        /// The number of one of its senses, or a definition of your own
        sense: Option<String>,
        /// The reason, for the record
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// The answer holds for this mission only, and the glossary stays as it is
        #[arg(long, value_name = "SLUG")]
        mission: Option<String>,
    },
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    retrospective::finish_applying(&project)?;
    match args.command {
        Command::Check(args) => check::run(&args, console, &project),
        Command::List { drafts: false } => list(console, &project),
        Command::List { drafts: true } => list_drafts(console, &project),
        Command::Resolve {
            term,
            sense,
            note,
            mission,
        } => {
            let reply = Reply {
                answer: sense.unwrap_or_default(),
                note,
            };
            let folder = mission
                .map(|selector| MissionFolder::select(&project, Some(&selector)))
                .transpose()?;
            let answer = TermAnswer {
                actor: &project.actor(None),
                term: &term,
                reply: &reply,
                only_for: folder.as_ref(),
            };
            resolve(console, &project, &answer)
        }
    }
}

fn lexicon(console: &Console, project: &Project) -> Result<Lexicon> {
    super::accept(console, project.compiler().glossary()).map(Lexicon::new)
}

fn resolve(console: &Console, project: &Project, answer: &TermAnswer) -> Result<()> {
    let resolution = glossary::resolve_term(project, answer)?;
    console.add(json!({
        "term": resolution.term,
        "definition": resolution.definition,
        "missions": resolution.missions,
        "for_one_mission": resolution.reach == SenseReach::Mission,
    }));
    let extent = match resolution.reach {
        SenseReach::Project => "From now on".to_owned(),
        SenseReach::Mission => format!("In {},", resolution.missions.join(", ")),
    };
    console.say(format!(
        "{extent} `{}` means: {}",
        resolution.term, resolution.definition
    ));
    for slug in &resolution.missions {
        console.say("To go on:");
        console.say_command(&format!("kittyc resume --mission {slug}"));
    }
    Ok(())
}

fn list(console: &Console, project: &Project) -> Result<()> {
    let mut terms = Vec::new();
    for (surface, senses) in &lexicon(console, project)?.glossary.terms {
        for sense in senses {
            terms.push(json!({
                "surface": surface,
                "definition": sense.definition,
                "status": sense.status,
                "scope": sense.scope,
                "confidence": sense.confidence,
            }));
        }
    }
    let row = |term: &Value| {
        let columns = ["surface", "scope", "status", "definition"];
        columns
            .map(|column| term[column].as_str().unwrap_or_default().to_owned())
            .to_vec()
    };
    let rows: Vec<Vec<String>> = terms.iter().map(row).collect();
    if rows.is_empty() {
        console.say("No term is defined. A glossary is `.kittify/glossaries/team_domain.yaml`.");
    } else {
        console.say(table(&rows));
    }
    console.add(json!({"terms": terms}));
    Ok(())
}

fn list_drafts(console: &Console, project: &Project) -> Result<()> {
    let drafts = glossary::drafts(project, &lexicon(console, project)?);
    let rows: Vec<Vec<String>> = drafts
        .iter()
        .map(|(term, missions)| vec![term.clone(), missions.join(", ")])
        .collect();
    if rows.is_empty() {
        console.say("There are no drafts.");
    } else {
        console.say(table(&rows));
    }
    console.add(json!({"drafts": drafts}));
    Ok(())
}
