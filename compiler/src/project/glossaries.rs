//! The four glossary scopes, and the terms that have been settled since.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::database::{Db, files_under, read};
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{TEXTS, closed, optional, partial, required};
use crate::yaml::{self, Node};
use crate::{Code, Diagnostic, Source, Span};

/// Strongest first.
pub const SCOPES: [&str; 4] = [
    "mission_local",
    "team_domain",
    "audience_domain",
    "spec_kitty_core",
];
pub const FOLDER: &str = ".kittify/glossaries";

const TERM: Shape = closed!("a term":
    required("surface", NonEmpty, "The word or phrase, in lower case. Repeat it to give it a second sense."),
    required("definition", NonEmpty, "What it means."),
    optional("confidence", Fraction, "From 0 to 1. It ranks the senses when a person must choose."),
    optional("status", OneOf(&["active", "draft", "deprecated"]), "`draft` by default. Two active senses are ambiguous."),
    optional("see_also", List(&Any), "Related terms."),
    optional("synonyms_to_avoid", TEXTS, "Words that are flagged, with this term as the one to use."),
    optional("introduced_in_mission", Text, ""),
);
pub const GLOSSARY: Shape =
    closed!("a glossary": optional("terms", List(&TERM), "Each with `surface` and `definition`."));
const SETTLED: Shape = partial!("a settled term":
    required("term_key", NonEmpty, ""), optional("surface", Text, ""), required("definition", NonEmpty, ""),
);

#[derive(Debug, Default)]
pub struct Glossary {
    /// For each surface, the senses in force, the likeliest first.
    pub terms: BTreeMap<String, Vec<Sense>>,
    pub scopes: Vec<(&'static str, Arc<Source>)>,
    /// A file that could not be read at all is an error. A term that could not is left out, with a warning.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug)]
pub struct Sense {
    pub definition: String,
    pub confidence: f64,
    pub status: Status,
    pub scope: &'static str,
    pub synonyms_to_avoid: Vec<String>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Active,
    Draft,
    Deprecated,
}

impl Glossary {
    /// Answers and applied proposals are kept here, a file for each term. They outrank every scope.
    pub const SETTLED_FOLDER: &str = ".kittify/glossary";
    pub const SETTLED_SCOPE: &str = "settled";

    /// The file that settles a term now, under either spelling of its key.
    pub fn settled_in(&self, key: &str) -> Option<&Path> {
        let surfaces = [key.to_owned(), key.replace(['-', '_'], " ")];
        let mut senses = surfaces
            .iter()
            .filter_map(|surface| self.terms.get(surface))
            .flatten();
        senses
            .find(|sense| sense.scope == Self::SETTLED_SCOPE)
            .map(|sense| sense.span.path())
    }

    pub fn surface(written: &str) -> String {
        written
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase()
    }
}

#[salsa::tracked(no_eq)]
pub fn glossary(db: &dyn Db) -> Arc<Glossary> {
    let root = &db.environment().root;
    let mut glossary = Glossary::default();
    for scope in SCOPES {
        let Some(source) = read(
            db,
            &root.join(FOLDER).join(format!("{scope}.yaml")),
            &mut glossary.diagnostics,
        ) else {
            glossary.diagnostics.extend(misnamed(db, scope));
            continue;
        };
        let (senses, mistakes) = read_scope(&source, scope);
        let leaves_others = senses.is_some();
        glossary.diagnostics.extend(mistakes.into_iter().map(|m| {
            if leaves_others {
                m.recoded(Code::GlossaryTermFaulty)
            } else {
                m
            }
        }));
        for (surface, sense) in senses.into_iter().flatten() {
            glossary.terms.entry(surface).or_default().push(sense);
        }
        glossary.scopes.push((scope, source));
    }
    // The strongest scope with an active sense hides the weaker ones.
    for senses in glossary.terms.values_mut() {
        if let Some(scope) = senses
            .iter()
            .find(|sense| sense.status == Status::Active)
            .map(|sense| sense.scope)
        {
            senses.retain(|sense| sense.scope == scope && sense.status == Status::Active);
        }
        senses.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    }
    for path in files_under(db, &root.join(Glossary::SETTLED_FOLDER), ".yaml", 0) {
        if let Some(source) = read(db, &path, &mut glossary.diagnostics) {
            settle(&mut glossary, &source);
        }
    }
    Arc::new(glossary)
}

/// A warning if the scope's file ends in `.yml`. It would switch the glossary off without a word.
fn misnamed(db: &dyn Db, scope: &str) -> Option<Diagnostic> {
    let path = db
        .environment()
        .root
        .join(FOLDER)
        .join(format!("{scope}.yml"));
    let source = read(db, &path, &mut vec![])?;
    let idle = Diagnostic::new(
        Code::GlossaryTermFaulty,
        "a glossary's file ends in `.yaml`, so this one is never loaded",
    );
    Some(
        idle.at(source.span(0..0), "")
            .help(format!("rename it to `{scope}.yaml`")),
    )
}

fn settle(glossary: &mut Glossary, source: &Arc<Source>) {
    let term = yaml::read(
        source,
        SETTLED,
        Code::GlossaryTermFaulty,
        &mut glossary.diagnostics,
    );
    let Some((key, definition)) = term
        .get("term_key")
        .text()
        .zip(term.get("definition").text())
    else {
        return;
    };
    // A key cannot hold a space, so `work-package` settles "work package" too.
    let surfaces = term.get("surface").text().map_or_else(
        || vec![key.to_owned(), key.replace(['-', '_'], " ")],
        |surface| vec![surface.to_owned()],
    );
    for surface in surfaces.iter().map(|surface| Glossary::surface(surface)) {
        let senses = glossary.terms.entry(surface).or_default();
        *senses = vec![Sense {
            definition: definition.trim().to_owned(),
            confidence: 1.0,
            status: Status::Active,
            scope: Glossary::SETTLED_SCOPE,
            synonyms_to_avoid: senses
                .iter()
                .flat_map(|sense| sense.synonyms_to_avoid.clone())
                .collect(),
            span: source.span(term.get("term_key").range.clone()),
        }];
    }
}

/// The senses are None if the file as a whole is wrong.
pub fn read_scope(
    source: &Arc<Source>,
    scope: &'static str,
) -> (Option<Vec<(String, Sense)>>, Vec<Diagnostic>) {
    let mut mistakes = Vec::new();
    let root = yaml::read(source, GLOSSARY, Code::GlossaryInvalid, &mut mistakes);
    let terms = root.get("terms");
    if root.is_invalid() || terms.is_invalid() || (terms.is_null() && !mistakes.is_empty()) {
        return (None, mistakes);
    }
    (
        Some(
            terms
                .items()
                .iter()
                .filter_map(|term| sense(source, term, scope, &mut mistakes))
                .collect(),
        ),
        mistakes,
    )
}

fn sense(
    source: &Arc<Source>,
    term: &Node,
    scope: &'static str,
    mistakes: &mut Vec<Diagnostic>,
) -> Option<(String, Sense)> {
    let written = term.get("surface").text()?;
    let definition = term.get("definition").text()?;
    let surface = Glossary::surface(written);
    let span = source.span(term.get("surface").range.clone());
    if surface.is_empty() || definition.trim().is_empty() {
        let blank = Diagnostic::new(
            Code::GlossaryInvalid,
            "this term or its definition is blank",
        );
        crate::limits::report(
            mistakes,
            blank.at(span, "").help("fill it in, or remove the term"),
        );
        return None;
    }
    if written.trim().to_lowercase() != written {
        let cased = Diagnostic::new(
            Code::GlossaryInvalid,
            "a surface is written in lower case, with no space around it",
        );
        crate::limits::report(
            mistakes,
            cased
                .at(span.clone(), "")
                .suggest(written, [surface.as_str()])
                .help(format!("write `{surface}`")),
        );
    }
    let status = match term.get("status").text() {
        Some("active") => Status::Active,
        Some("deprecated") => Status::Deprecated,
        _ => Status::Draft,
    };
    let confidence = term
        .get("confidence")
        .text()
        .and_then(|number| number.parse().ok())
        .unwrap_or(1.0);
    let synonyms_to_avoid = term
        .get("synonyms_to_avoid")
        .strings()
        .iter()
        .map(|word| Glossary::surface(word))
        .collect();
    Some((
        surface,
        Sense {
            definition: definition.trim().to_owned(),
            confidence,
            status,
            scope,
            synonyms_to_avoid,
            span,
        },
    ))
}

/// A file whose name is no scope's is never loaded, so it is said to be idle.
pub fn check(source: &Arc<Source>) -> Vec<Diagnostic> {
    let name = source
        .path()
        .file_stem()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    let mut mistakes = read_scope(source, "").1;
    if crate::spelling::nearest(name, SCOPES).is_some() && !SCOPES.contains(&name) {
        let idle = Diagnostic::new(
            Code::GlossaryTermFaulty,
            format!("`{name}` is not a scope, so this file is never loaded"),
        );
        mistakes.push(idle.at(source.span(0..0), "").suggest(name, SCOPES));
    }
    mistakes
}

pub fn is_glossary(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with(FOLDER))
        && path.extension().is_some_and(|ending| ending == "yaml")
}
