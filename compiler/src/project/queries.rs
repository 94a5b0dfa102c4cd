//! The queries from a file's text to its checked form. `check`, `run` and the editor all come through these.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::database::{Db, File, files_under, text, unreadable_folders};
use super::mission_policy;
use super::program::{self, frozen_entry};
use super::resources::ProjectResources;
use crate::mission::calls::Calls;
use crate::mission::document::Document;
use crate::mission::lower::{Context, Used};
use crate::mission::options::MissionOptions;
use crate::mission::writers::overlapping_writers;
use crate::mission::{legacy, lower};
use crate::policy::check::{self, Found, Module};
use crate::yaml::Dialect;
use crate::{Code, Diagnostic, Mention, Mission, Policy, STDLIB_ROOT, Source};

pub const POLICY_FOLDER: &str = ".kittify/policy";

/// A file that cannot be read stands as an empty one, with the reason.
fn text_or_reason(db: &dyn Db, file: File) -> (Arc<Source>, Vec<Diagnostic>) {
    let mut reasons = Vec::new();
    let source = text(db, file, &mut reasons);
    let path = reasons
        .first()
        .and_then(Diagnostic::span)
        .map_or(Path::new(""), |span| span.path());
    (
        source.unwrap_or_else(|| Source::new(path, String::new())),
        reasons,
    )
}

#[salsa::tracked(no_eq)]
pub fn module(db: &dyn Db, file: File) -> Module {
    let (source, reasons) = text_or_reason(db, file);
    let mut module = Module::builtin(&source).unwrap_or_else(|| Module::parse(source));
    module.errors.extend(reasons);
    module
}

/// The standard library and the files given.
pub fn modules<'d>(db: &'d dyn Db, paths: &[PathBuf]) -> Vec<&'d Module> {
    let builtin = files_under(db, Path::new(STDLIB_ROOT), ".kitty", 0);
    builtin
        .iter()
        .chain(paths)
        .map(|path| module(db, db.file(path)))
        .collect()
}

pub fn link(db: &dyn Db, paths: &[PathBuf]) -> (Arc<Policy>, Vec<Diagnostic>) {
    let (policy, diagnostics) = check::check(&modules(db, paths));
    (Arc::new(policy), diagnostics)
}

/// The files of the project's own policy.
pub fn policy_files(db: &dyn Db) -> Vec<PathBuf> {
    files_under(db, &db.environment().root.join(POLICY_FOLDER), ".kitty", 8)
}

#[salsa::tracked(no_eq)]
pub fn policy(db: &dyn Db) -> (Arc<Policy>, Vec<Diagnostic>) {
    let folder = db.environment().root.join(POLICY_FOLDER);
    let (policy, mut diagnostics) = link(db, &policy_files(db));
    diagnostics.extend(unreadable_folders(db, &folder, 8));
    (policy, diagnostics)
}

#[salsa::tracked(no_eq)]
pub fn lone_policy(db: &dyn Db, file: File) -> (Arc<Policy>, Vec<Diagnostic>) {
    link(db, &[module(db, file).source.path().to_owned()])
}

#[salsa::tracked(no_eq)]
pub fn document(db: &dyn Db, file: File) -> Document {
    let (source, reasons) = text_or_reason(db, file);
    let document = Document::read(source, mission_dialect(db));
    if reasons.is_empty() {
        document
    } else {
        Document {
            diagnostics: reasons,
            ..document
        }
    }
}

fn mission_dialect(db: &dyn Db) -> Dialect {
    match db.stored_run() {
        Some(stored) if !stored.has_flow_keys => Dialect::Format1Mission,
        _ => Dialect::Mission,
    }
}

pub struct Compiled {
    /// None for the dialects that do not run. With errors, it is fit only for an editor.
    pub mission: Option<Arc<Mission>>,
    pub options: Arc<MissionOptions>,
    /// The project's, with the `policy` blocks of the mission and of those that it uses.
    pub policy: Arc<Policy>,
    pub used: Used,
    /// The files of the missions that it uses, directly or not.
    pub called: Vec<PathBuf>,
    /// As `StoredRun::calls`.
    pub calls: BTreeMap<String, BTreeMap<String, String>>,
    pub diagnostics: Vec<Diagnostic>,
    pub mentions: Vec<Mention>,
}

#[salsa::tracked(no_eq)]
pub fn mission(db: &dyn Db, file: File) -> Compiled {
    compile(db, document(db, file))
}

pub fn compile(db: &dyn Db, document: &Document) -> Compiled {
    let resources = ProjectResources(db);
    let mut found = Found {
        diagnostics: document.diagnostics.clone(),
        ..Found::default()
    };
    let calls = Calls::gather(&resources, document, &mut found);
    let policy = mission_policy::link(db, &calls, &mut found);
    let mut lowered = None;
    if document.has_steps {
        let context = Context {
            resources: &resources,
            calls: &calls,
            policy: &policy,
        };
        lowered = Some(lower::lower(context, document, &mut found));
    } else {
        legacy::check(&document.source, &document.root, &policy, &mut found);
    }
    let mut stored_calls: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    if let Some(lowered) = &mut lowered {
        // A reader of format 1 would not check the invariants. Those of a built-in mission are proved, so it need not.
        let is_in_format_1 =
            document.is_built_in() || mission_dialect(db) == Dialect::Format1Mission;
        lowered.options.needs_format_2 |= !lowered.options.invariants.is_empty() && !is_in_format_1;
        let has_errors = found.diagnostics.iter().any(Diagnostic::is_error);
        if lowered.mission.max_parallel > 1 && !has_errors {
            found
                .diagnostics
                .extend(overlapping_writers(&lowered.mission, &lowered.options));
        }

        lowered
            .used
            .extend(program::name_called_files(db, &calls, &mut found));
        for (caller, name, callee) in calls.edges() {
            let [caller, callee] =
                [caller, callee].map(|mission| frozen_entry(db, mission.source.path()));
            stored_calls
                .entry(caller)
                .or_default()
                .insert(name.to_owned(), callee);
        }
    }
    let Found {
        mut diagnostics,
        mentions,
        ..
    } = found;
    // A value that aliases repeat is wrong once.
    let mut seen = rustc_hash::FxHashSet::default();
    diagnostics.retain(|d| {
        seen.insert((
            d.message.clone(),
            d.span()
                .map(|span| (span.path().to_owned(), span.range.clone())),
        ))
    });
    diagnostics.sort_by_key(|d| (rank(d.code), d.span().map(|span| span.range.start)));
    for diagnostic in &mut diagnostics {
        diagnostic
            .details
            .insert("mission_key".to_owned(), document.key.as_str().into());
        if matches!(
            diagnostic.code,
            Code::YamlMalformed | Code::RequiredFieldMissing
        ) {
            diagnostic
                .details
                .insert("parse_error".to_owned(), diagnostic.message.as_str().into());
        }
    }
    let (mission, options, used) = match lowered {
        Some(lowered) => (
            Some(Arc::new(lowered.mission)),
            lowered.options,
            lowered.used,
        ),
        None => Default::default(),
    };
    Compiled {
        mission,
        options: Arc::new(options),
        policy,
        used,
        called: calls
            .documents()
            .skip(1)
            .map(|called| called.source.path().to_owned())
            .collect(),
        calls: stored_calls,
        diagnostics,
        mentions,
    }
}

/// Scripts read the first error's code, and these come first in Spec Kitty too.
fn rank(code: Code) -> u8 {
    match code {
        Code::RequiredFieldMissing => 0,
        Code::YamlMalformed => 1,
        Code::RetrospectiveMissing => 2,
        _ => 3,
    }
}
