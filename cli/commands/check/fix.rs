//! `check --fix`. Each edit is tried in memory first, and kept only if it brings no new mistake.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic, Files, Fix};
use kittyc_runtime::{Disk, Result, write_atomically};
use serde::Serialize;

use super::scope::{Findings, Scope};

/// A fix can bring to light a mistake that has a fix of its own.
const MOST_ROUNDS: usize = 8;
/// Each trial checks everything again, so their number is bounded.
const MOST_TRIALS: usize = 200;

/// The disk, with the new text of some files laid over it.
#[derive(Clone, Default)]
pub struct Drafts(BTreeMap<PathBuf, String>);

#[derive(Serialize)]
pub struct Edit {
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
    pub old: String,
    pub new: String,
}

impl Files for Drafts {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match self.0.get(path) {
            Some(text) => Ok(text.clone().into_bytes()),
            None => Disk.read(path),
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        Disk.list(folder)
    }
}

impl Drafts {
    pub fn save(&self) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|(path, text)| write_atomically(path, text))
    }

    /// The fixes must come from a check of these drafts, in the order of their places.
    fn with(&self, fixes: &[&Fix]) -> Drafts {
        let mut drafts = self.clone();
        for in_one_file in fixes.chunk_by(|a, b| a.span.path() == b.span.path()) {
            let source = &in_one_file[0].span.source;
            let mut text = source.text().to_owned();
            for fix in in_one_file.iter().rev() {
                text.replace_range(fix.span.range.clone(), &fix.replacement);
            }
            drafts.0.insert(
                source.path().to_owned(),
                source.byte_order_mark().to_owned() + &text,
            );
        }
        drafts
    }
}

pub fn has_safe_fix(diagnostic: &Diagnostic) -> bool {
    diagnostic
        .fix
        .as_ref()
        .is_some_and(|fix| fix.safe && !fix.span.source.is_builtin())
}

/// The files as `--fix` would leave them, and the edits that lead there.
pub fn plan(scope: &Scope, findings: &Findings) -> (Drafts, Vec<Edit>) {
    let mut drafts = Drafts::default();
    let mut edits = Vec::new();
    let mut diagnostics = findings.diagnostics.clone();
    let mut trials_left = MOST_TRIALS;
    for _ in 0..MOST_ROUNDS {
        let mut trial = Trial {
            scope,
            drafts: &drafts,
            before: &diagnostics,
            kept: vec![],
            trials_left: &mut trials_left,
        };
        trial.keep_harmless(&safe_fixes(&diagnostics));
        let kept = trial.kept;
        if kept.is_empty() {
            break;
        }
        edits.extend(kept.iter().map(|fix| Edit::of(fix)));
        drafts = drafts.with(&kept);
        diagnostics = scope.check(&drafts).diagnostics;
    }
    (drafts, edits)
}

/// In the order of their places. Of two that clash the first is taken, and the next round judges the other.
fn safe_fixes(diagnostics: &[Diagnostic]) -> Vec<&Fix> {
    let fixable = diagnostics
        .iter()
        .filter(|diagnostic| has_safe_fix(diagnostic));
    let mut fixes: Vec<&Fix> = fixable
        .filter_map(|diagnostic| diagnostic.fix.as_ref())
        .collect();
    fixes.sort_by_key(|fix| (fix.span.path(), fix.span.range.start));
    fixes.dedup_by(|later, earlier| {
        later.span.path() == earlier.span.path()
            && (overlap(earlier, later) || may_make_repeat(earlier, later))
    });
    fixes
}

fn overlap(earlier: &Fix, later: &Fix) -> bool {
    later.span.range.start < earlier.span.range.end
}

/// Two different slips for one name, on one line or on neighbouring lines, may be in one list.
fn may_make_repeat(earlier: &Fix, later: &Fix) -> bool {
    later.replacement == earlier.replacement
        && later.span.text() != earlier.span.text()
        && later.span.line() <= earlier.span.line() + 1
}

struct Trial<'a, 'f> {
    scope: &'a Scope,
    drafts: &'a Drafts,
    before: &'a [Diagnostic],
    kept: Vec<&'f Fix>,
    trials_left: &'a mut usize,
}

impl<'f> Trial<'_, 'f> {
    /// Tries the fixes together, and each half of them if together they do harm.
    fn keep_harmless(&mut self, fixes: &[&'f Fix]) {
        if fixes.is_empty() || *self.trials_left == 0 {
            return;
        }
        *self.trials_left -= 1;
        let tried = [&self.kept, fixes].concat();
        let after = self.scope.check(&self.drafts.with(&tried)).diagnostics;
        if !has_new_mistake(self.before, &after) {
            self.kept = tried;
        } else if fixes.len() > 1 {
            let (first, second) = fixes.split_at(fixes.len() / 2);
            self.keep_harmless(first);
            self.keep_harmless(second);
        }
    }
}

/// Places shift with an edit, so mistakes are counted by their file, code and message.
fn has_new_mistake(before: &[Diagnostic], after: &[Diagnostic]) -> bool {
    let counts_before = count_by_kind(before);
    count_by_kind(after)
        .iter()
        .any(|(kind, count)| count > counts_before.get(kind).unwrap_or(&0))
}

fn count_by_kind(diagnostics: &[Diagnostic]) -> HashMap<(Option<&Path>, Code, &str), usize> {
    let mut counts = HashMap::new();
    for diagnostic in diagnostics {
        *counts
            .entry((
                diagnostic.file(),
                diagnostic.code,
                diagnostic.message.as_str(),
            ))
            .or_default() += 1;
    }
    counts
}

impl Edit {
    fn of(fix: &Fix) -> Edit {
        let (line, column) = fix.span.source.position(fix.span.range.start);
        Edit {
            file: fix.span.path().to_owned(),
            line,
            column,
            old: fix.span.text().to_owned(),
            new: fix.replacement.clone(),
        }
    }
}
