//! `glossary check`: the conflicts in the files that are named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kittyc_compiler::{Code, Diagnostic, Source, counted, limits};
use kittyc_runtime::glossary::{self, Conflict, Hints, Lexicon};
use kittyc_runtime::service::open_context;
use kittyc_runtime::{Error, Project, Result, quoted};
use serde::Serialize;

use super::lexicon;
use crate::console::Console;
use crate::named_file;
use crate::watcher::Watcher;

const MOST_CARETS: usize = 40;
/// Of the conflicts that `--json` lists, and of the candidates.
const MOST_ROWS: usize = 100_000;

#[derive(clap::Args)]
pub struct Args {
    /// Markdown or text files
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

/// What `glossary check` has found so far.
#[derive(Default, Serialize)]
struct Findings {
    #[serde(skip)]
    count: usize,
    conflicts: Vec<ConflictRow>,
    candidates: Vec<CandidateRow>,
    blocked: bool,
}

#[derive(Serialize)]
struct ConflictRow {
    term: String,
    conflict_type: String,
    severity: String,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize)]
struct CandidateRow {
    term: String,
    method: &'static str,
    confidence: f64,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize)]
struct Place {
    file: String,
    line: usize,
    column: usize,
}

pub fn run(args: &Args, console: &Console, project: &Project) -> Result<()> {
    // A file of a project in a subfolder goes by that project's glossary.
    let mut files_by_root = BTreeMap::<PathBuf, Vec<&Path>>::new();
    for file in &args.files {
        let own_root = Project::find(file)?.root;
        let is_below = own_root.starts_with(&project.root) && own_root.join(".kittify").is_dir();
        let root = if is_below {
            own_root
        } else {
            project.root.clone()
        };
        files_by_root.entry(root).or_default().push(file);
    }
    let mut findings = Findings::default();
    for (root, files) in files_by_root {
        check_in_project(args, console, &Project::find(&root)?, &files, &mut findings)?;
    }
    console.say(format!(
        "{} in {}.",
        counted(findings.count, "conflict"),
        counted(args.files.len(), "file")
    ));
    console.add(&findings);
    if findings.blocked {
        console.exit_with(Code::GlossaryBlocked.exit_status());
    }
    Ok(())
}

fn check_in_project(
    args: &Args,
    console: &Console,
    project: &Project,
    files: &[&Path],
    findings: &mut Findings,
) -> Result<()> {
    let lexicon = lexicon(console, project)?;
    let watcher = Watcher::new(console);
    let context = open_context(project, &watcher, None)?;
    let hints = Hints {
        step: None,
        strictness: args.strictness.as_deref(),
        critical: args.critical,
        wants_candidates: args.candidates,
    };
    for file in files {
        let source = read_text(file)?;
        if Lexicon::is_glossary_file(source.path()) {
            continue;
        }
        let assessment = glossary::assess(&context, &lexicon, source.text(), &hints)?;
        findings.blocked |= assessment.blocked;
        for conflict in &assessment.conflicts {
            findings.count += conflict.places.len();
            console.report([diagnostic(conflict, &source, &lexicon)]);
        }
        // A person is shown the carets instead.
        if !console.is_human() {
            if findings.count > MOST_ROWS {
                return Err(too_many_rows(
                    "conflicts",
                    "or leave out `--json` for one message about each term",
                ));
            }
            findings
                .conflicts
                .extend(occurrences(&assessment.conflicts, &source));
        }
        if findings.candidates.len() + assessment.candidates.len() > MOST_ROWS {
            return Err(too_many_rows("candidates", "or leave out `--candidates`"));
        }
        let starts = assessment
            .candidates
            .iter()
            .map(|candidate| candidate.range.start);
        let places = Places::of(&source, starts);
        for candidate in assessment.candidates {
            let place = places.at(candidate.range.start);
            console.say(format!(
                "{}:{}:{}: `{}` is in no glossary ({})",
                file.display(),
                place.line,
                place.column,
                candidate.term,
                candidate.method
            ));
            findings.candidates.push(CandidateRow {
                term: candidate.term,
                method: candidate.method,
                confidence: candidate.confidence,
                place,
            });
        }
    }
    Ok(())
}

/// A byte that is not UTF-8 is no part of any term.
fn read_text(file: &Path) -> Result<Arc<Source>> {
    let bytes = named_file::read(file, limits::SOURCE_BYTES)?;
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

fn too_many_rows(what: &str, other_way: &str) -> Error {
    let message = format!("these files have more than 100,000 {what}, which is too many to list");
    limits::exceeded(message, "glossary_rows", MOST_ROWS)
        .help(format!("check fewer files at a time, {other_way}"))
        .into()
}

/// The lines and columns of some offsets in a file. They are found in one pass, since a line may be very long.
struct Places {
    file: String,
    by_offset: BTreeMap<usize, (usize, usize)>,
}

impl Places {
    fn of(source: &Source, offsets: impl Iterator<Item = usize>) -> Places {
        let rising = BTreeSet::from_iter(offsets);
        let positions = source.positions(rising.iter().copied());
        Places {
            file: source.path().to_string_lossy().into_owned(),
            by_offset: rising.iter().copied().zip(positions).collect(),
        }
    }

    fn at(&self, offset: usize) -> Place {
        let (line, column) = self.by_offset[&offset];
        Place {
            file: self.file.clone(),
            line,
            column,
        }
    }
}

/// A row for each place of each conflict, in the order of the text.
fn occurrences(conflicts: &[Conflict], source: &Source) -> Vec<ConflictRow> {
    let mut uses = Vec::new();
    for conflict in conflicts {
        uses.extend(conflict.places.iter().map(|place| (place.start, conflict)));
    }
    uses.sort_by_key(|(start, _)| *start);
    let places = Places::of(source, uses.iter().map(|(start, _)| *start));
    let row = |(start, conflict): (usize, &Conflict)| ConflictRow {
        term: conflict.term.clone(),
        conflict_type: conflict.conflict_type(),
        severity: conflict.severity(),
        place: places.at(start),
    };
    uses.into_iter().map(row).collect()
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
