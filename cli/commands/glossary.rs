use std::path::{Path, PathBuf};
use std::sync::Arc;

use kittyc_compiler::{Code, Diagnostic, Source, counted};
use kittyc_engine::SenseReach;
use kittyc_runtime::glossary::{self, Conflict, Hints, Lexicon, TermAnswer};
use kittyc_runtime::service::open_context;
use kittyc_runtime::{Error, MissionFolder, Project, Reply, Result, quoted, retrospective};
use serde_json::{Value, json};

use crate::console::Console;
use crate::render::table;
use crate::watcher::Watcher;

const MOST_CARETS: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Scan files for terms that are ambiguous, deprecated or to be avoided
    Check(Check),
    /// Show the senses in force, and the scope of each
    List {
        /// Show the words that runs have met and no glossary has
        #[arg(long)]
        drafts: bool,
    },
    /// Say what a term means, for every run from now on or for one mission
    Resolve {
        term: String,
        /// The number of one of its senses, or a definition of your own
        sense: Option<String>,
        /// Why
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// The answer holds for this mission only, and the glossary stays as it is
        #[arg(long, value_name = "SLUG")]
        mission: Option<String>,
    },
}

#[derive(clap::Args)]
struct Check {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Which conflicts fail the check
    #[arg(long, value_parser = ["off", "medium", "max"])]
    strictness: Option<String>,
    /// Treat the text as a critical step's
    #[arg(long)]
    critical: bool,
    /// Also list words that look like terms and are in no glossary
    #[arg(long)]
    candidates: bool,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    retrospective::finish_applying(&project)?;
    match args.command {
        Command::Check(args) => check(&args, console, &project),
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

fn check(args: &Check, console: &Console, project: &Project) -> Result<()> {
    let lexicon = lexicon(console, project)?;
    let watcher = Watcher::new(console);
    let context = open_context(project, &watcher, None)?;
    let hints = Hints {
        step: None,
        strictness: args.strictness.as_deref(),
        critical: args.critical,
        wants_candidates: args.candidates,
    };
    let mut conflicts = Vec::new();
    let mut candidates = Vec::new();
    let mut count = 0;
    let mut blocked = false;
    for file in &args.files {
        let source = read_text(file)?;
        if Lexicon::is_glossary_file(source.path()) {
            continue;
        }
        let assessment = glossary::assess(&context, &lexicon, source.text(), &hints)?;
        blocked |= assessment.blocked;
        for conflict in &assessment.conflicts {
            count += conflict.places.len();
            console.report([diagnostic(conflict, &source, &lexicon)]);
        }
        // A person is shown the carets instead.
        if !console.is_human() {
            conflicts.extend(occurrences(&assessment.conflicts, &source));
        }
        for candidate in &assessment.candidates {
            let (line, column) = source.position(candidate.range.start);
            console.say(format!(
                "{}:{line}:{column}: `{}` is in no glossary ({})",
                file.display(),
                candidate.term,
                candidate.method
            ));
            candidates.push(json!({
                "term": candidate.term,
                "method": candidate.method,
                "confidence": candidate.confidence,
                "file": source.path(),
                "line": line,
                "column": column,
            }));
        }
    }
    console.say(format!(
        "{} in {}.",
        counted(count, "conflict"),
        counted(args.files.len(), "file")
    ));
    console.add(json!({"conflicts": conflicts, "candidates": candidates, "blocked": blocked}));
    if blocked {
        console.exit_with(Code::GlossaryBlocked.exit_status());
    }
    Ok(())
}

/// The file may have any length. A byte that is not UTF-8 is no part of any term.
fn read_text(file: &Path) -> Result<Arc<Source>> {
    let bytes = std::fs::read(file).map_err(|error| {
        Error::new(
            Code::FileUnreadable,
            format!("cannot read `{}`: {error}", file.display()),
            "name a text file",
        )
    })?;
    if bytes.contains(&0) {
        return Err(Error::new(
            Code::FileUnreadable,
            format!(
                "cannot read `{}`, which is binary or UTF-16",
                file.display()
            ),
            "if it is text, save it as UTF-8",
        ));
    }
    let path = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    Ok(Source::new(
        path,
        String::from_utf8_lossy(&bytes).into_owned(),
    ))
}

/// A JSON row for each place of each conflict, in the order of the text.
fn occurrences(conflicts: &[Conflict], source: &Source) -> Vec<Value> {
    let mut places = Vec::new();
    for conflict in conflicts {
        places.extend(conflict.places.iter().map(|place| (place.start, conflict)));
    }
    places.sort_by_key(|(start, _)| *start);
    let positions = source.positions(places.iter().map(|(start, _)| *start));
    let mut rows = Vec::new();
    for ((line, column), (_, conflict)) in positions.zip(&places) {
        rows.push(json!({
            "term": conflict.term,
            "conflict_type": conflict.conflict_type(),
            "severity": conflict.severity(),
            "file": source.path(),
            "line": line,
            "column": column,
        }));
    }
    rows
}

fn diagnostic(conflict: &Conflict, source: &Arc<Source>, lexicon: &Lexicon) -> Diagnostic {
    let term = &conflict.term;
    let code = if conflict.blocks {
        Code::GlossaryBlocked
    } else {
        Code::GlossaryConflict
    };
    let mut found = Diagnostic::new(code, conflict.describe(lexicon)).detail("term", term);
    for place in conflict.places.iter().take(MOST_CARETS) {
        found = found.at(source.span(place.clone()), "");
    }
    if conflict.places.len() > MOST_CARETS {
        found = found.note(format!(
            "it is used {} times in this file",
            conflict.places.len()
        ));
    }
    let senses = lexicon.senses(term);
    for (number, sense) in (1..).zip(senses) {
        found = found.note(format!("{number}. [{}] {}", sense.scope, sense.definition));
    }
    if let Some(citation) = &conflict.refused_by {
        found = citation.add_to(found);
    }
    if senses.len() > 1 {
        let command = format!("kittyc glossary resolve {} NUMBER", quoted(term));
        found = found.help(format!("use a clearer word, or settle it: `{command}`"));
    }
    found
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
