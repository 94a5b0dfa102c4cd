//! Derives the gate's targets from the files that a work package has changed.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexSet;
use kittyc_engine::derives_gate_scope;

use super::decisions::ChangedPaths;
use super::{Subject, baseline};
use crate::exec::git;
use crate::store::folder::MISSIONS;
use crate::{Context, Result, files};

pub struct DerivedScope {
    pub targets: Vec<String>,
    pub rule: String,
}

/// None if the whole command is to run: no rule gives a target, or the changes are not known.
pub fn scope(context: &Context, subject: Subject) -> Result<Option<DerivedScope>> {
    if subject.package.is_none() || !derives_gate_scope(&context.policy) {
        return Ok(None);
    }
    let known = subject.changed_paths.map(<[String]>::to_vec);
    let Some(mut files) = known.or_else(|| changed_since_start(context, subject)) else {
        return Ok(None);
    };
    // Every package changes the mission's own files, and they have no tests.
    files.retain(|path| {
        ![MISSIONS, ".kittify"]
            .iter()
            .any(|own| Path::new(path).starts_with(own))
    });
    files.sort();
    let facts = ChangedPaths { files };
    let decided = context.ask(&facts)?;
    let mut targets = IndexSet::new();
    for target in decided
        .value
        .iter()
        .filter(|target| !target.trim().is_empty())
    {
        // A rule may give a flag on purpose, but an agent must not get one in by naming a file so.
        if is_named_after_file(target, &facts.files) {
            targets.insert(format!("./{target}"));
        } else {
            targets.insert(target.clone());
        }
    }
    if targets.is_empty() {
        return Ok(None);
    }
    Ok(Some(DerivedScope {
        targets: targets.into_iter().collect(),
        rule: decided.rule().to_owned(),
    }))
}

/// Whether a target that looks like a flag starts as a changed file does. A rule may have cut the file's name, or added to it.
fn is_named_after_file(target: &str, files: &[String]) -> bool {
    let start = &target[..target.ceil_char_boundary(2)];
    let mut names = files.iter().flat_map(|path| path.split('/'));
    target.starts_with('-') && names.any(|name| name.starts_with(start))
}

/// What has been committed since the package's baseline, and all that is not committed.
fn changed_since_start(context: &Context, subject: Subject) -> Option<Vec<String>> {
    let checkout = context.project.checkout()?.checkout;
    let start =
        baseline::stored(subject.baseline, subject.folder.zip(subject.package))?.base_commit?;
    let mut paths = BTreeSet::from_iter(git::paths_between(&checkout, &start, "HEAD").ok()?);
    paths.extend(git::uncommitted_paths(&checkout).ok()?);
    let project = context.project.path_in_checkout();
    Some(
        paths
            .iter()
            .map(|path| files::path_from(&project, path))
            .collect(),
    )
}
