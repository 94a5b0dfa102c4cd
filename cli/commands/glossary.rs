use std::path::PathBuf;

use kittyc_compiler::{Code, Diagnostic, Source, counted};
use kittyc_runtime::glossary::{self, Conflict, Hints, Lexicon};
use kittyc_runtime::{Context, Error, Project, Reply, Result, quoted, retrospective};
use serde_json::json;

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
    Check(Check),
    /// Show the senses in force, and the scope of each
    List {
        /// Show the words that runs have met and no glossary has
        #[arg(long)]
        drafts: bool,
    },
    /// Say what a term means, for every run from now on
    Resolve {
        term: String,
        /// The number of one of its senses, or a definition of your own
        sense: Option<String>,
        /// Why
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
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
    let lexicon = || super::accept(console, project.compiler().glossary()).map(Lexicon::new);
    match args.command {
        Command::Check(args) => check(&args, console, &project, &lexicon()?),
        Command::List { drafts } => lexicon().map(|lexicon| {
            if drafts {
                list_drafts(console, &project, &lexicon)
            } else {
                list(console, &lexicon)
            }
        }),
        Command::Resolve { term, sense, note } => {
            let (term, definition, missions) = glossary::resolve(
                &project,
                &term,
                &Reply {
                    answer: sense.unwrap_or_default(),
                    note,
                },
            )?;
            console.add(json!({"term": term, "definition": definition, "missions": missions}));
            console.say(format!("From now on `{term}` means: {definition}"));
            missions.iter().for_each(|slug| {
                console.say(format!(
                    "To go on:\n  {}",
                    console.command(&format!("kittyc resume --mission {slug}"))
                ))
            });
            Ok(())
        }
    }
}

/// A JSON row for each place of each conflict, in the order of the text.
fn occurrences(conflicts: &[Conflict], source: &Source) -> Vec<serde_json::Value> {
    let mut places: Vec<_> = conflicts
        .iter()
        .flat_map(|conflict| {
            conflict
                .places
                .iter()
                .map(move |place| (place.start, conflict))
        })
        .collect();
    places.sort_by_key(|(start, _)| *start);
    let row = |((line, column), (_, conflict)): (_, &(_, &Conflict))| json!({"term": conflict.term, "conflict_type": conflict.conflict_type(), "severity": conflict.severity(), "file": source.path(), "line": line, "column": column});
    source
        .positions(places.iter().map(|(start, _)| *start))
        .zip(&places)
        .map(row)
        .collect()
}

fn check(args: &Check, console: &Console, project: &Project, lexicon: &Lexicon) -> Result<()> {
    let context = Context::open(project, console)?;
    let hints = Hints {
        step: None,
        strictness: args.strictness.as_deref(),
        critical: args.critical,
        wants_candidates: args.candidates,
    };
    let (mut conflicts, mut candidates, mut count, mut blocked) =
        (Vec::new(), Vec::new(), 0, false);
    for file in &args.files {
        // Text of any length, and a byte that is not UTF-8 is no part of any term.
        let bytes = std::fs::read(file).map_err(|error| {
            Error::new(
                Code::FileUnreadable,
                format!("cannot read `{}`: {error}", file.display()),
                "name a text file",
            )
        })?;
        let source = Source::new(
            std::path::absolute(file).unwrap_or_else(|_| file.clone()),
            String::from_utf8_lossy(&bytes).into_owned(),
        );
        let assessment = glossary::assess(&context, lexicon, source.text(), &hints)?;
        count += assessment
            .conflicts
            .iter()
            .map(|conflict| conflict.places.len())
            .sum::<usize>();
        // A person is shown the carets instead.
        if !console.is_human() {
            conflicts.extend(occurrences(&assessment.conflicts, &source));
        }
        console.report(
            assessment
                .conflicts
                .iter()
                .map(|conflict| diagnostic(conflict, &source, lexicon)),
        );
        for candidate in &assessment.candidates {
            let (line, column) = source.position(candidate.range.start);
            console.say(format!(
                "{}:{line}:{column}: `{}` is in no glossary ({})",
                file.display(),
                candidate.term,
                candidate.method
            ));
            candidates.push(json!({"term": candidate.term, "method": candidate.method, "confidence": candidate.confidence, "file": source.path(), "line": line, "column": column}));
        }
        blocked |= assessment.blocked;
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

fn diagnostic(
    conflict: &Conflict,
    source: &std::sync::Arc<Source>,
    lexicon: &Lexicon,
) -> Diagnostic {
    const MOST_CARETS: usize = 40;
    let (term, senses) = (&conflict.term, lexicon.senses(&conflict.term));
    let mut found = Diagnostic::new(
        if conflict.blocks {
            Code::GlossaryBlocked
        } else {
            Code::GlossaryConflict
        },
        conflict.describe(lexicon),
    )
    .detail("term", term);
    found = conflict
        .places
        .iter()
        .take(MOST_CARETS)
        .fold(found, |found, place| {
            found.at(source.span(place.clone()), "")
        });
    found.notes.extend(
        conflict
            .places
            .get(MOST_CARETS)
            .map(|_| format!("it is used {} times in this file", conflict.places.len())),
    );
    found.notes.extend(
        (1..)
            .zip(senses)
            .map(|(number, sense)| format!("{number}. [{}] {}", sense.scope, sense.definition)),
    );
    if senses.len() > 1 {
        found.help(format!(
            "use a clearer word, or settle it: `kittyc glossary resolve {} NUMBER`",
            quoted(term)
        ))
    } else {
        found
    }
}

fn list(console: &Console, lexicon: &Lexicon) {
    let senses = || {
        lexicon
            .glossary
            .terms
            .iter()
            .flat_map(|(surface, senses)| senses.iter().map(move |sense| (surface, sense)))
    };
    let terms = senses().map(|(surface, sense)| json!({"surface": surface, "definition": sense.definition, "status": sense.status, "scope": sense.scope, "confidence": sense.confidence}));
    let terms: Vec<_> = terms.collect();
    let rows: Vec<Vec<String>> = terms
        .iter()
        .map(|term| {
            ["surface", "scope", "status", "definition"]
                .map(|key| term[key].as_str().unwrap_or_default().to_owned())
                .to_vec()
        })
        .collect();
    console.say(if rows.is_empty() {
        "No term is defined. A glossary is `.kittify/glossaries/team_domain.yaml`.".to_owned()
    } else {
        table(&rows)
    });
    console.add(json!({"terms": terms}));
}

fn list_drafts(console: &Console, project: &Project, lexicon: &Lexicon) {
    let drafts = glossary::drafts(project, lexicon);
    let rows: Vec<Vec<String>> = drafts
        .iter()
        .map(|(term, missions)| vec![term.clone(), missions.join(", ")])
        .collect();
    console.say(if rows.is_empty() {
        "There are no drafts.".to_owned()
    } else {
        table(&rows)
    });
    console.add(json!({"drafts": drafts}));
}
