//! Changes several files and logs together. The plan is written first, so after a crash it is simply finished.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kittyc_compiler::Code;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::OrFail;
use crate::store::Journal;
use crate::{Error, MissionFolder, Project, Result, encoding, files};

#[derive(Default, Serialize, Deserialize)]
pub struct Transaction {
    /// Each by its path from the project's root.
    files: BTreeMap<PathBuf, PlannedFile>,
    pub rows: BTreeMap<String, Vec<Value>>,
}

#[derive(Serialize, Deserialize)]
struct PlannedFile {
    /// The hash of the file that it replaces.
    replaces: Option<String>,
    text: String,
}

fn hash_of(path: &Path) -> Option<String> {
    files::hash(path).ok()
}

fn plan_file(project: &Project) -> PathBuf {
    project.scratch().join("applying.json")
}

/// Hold this from reading a record until its change is committed.
pub fn begin(project: &Project) -> Result<File> {
    project.prepare_scratch()?;
    let busy = || {
        Error::new(
            Code::RunBusy,
            "another kittyc is changing proposals",
            "try again",
        )
    };
    let lock =
        files::lock(&project.own_lock("proposals"), Duration::from_secs(30))?.ok_or_else(busy)?;
    let path = plan_file(project);
    if path.exists() {
        let plan: Transaction = files::read(&path)
            .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
            .or_fail("read", &path)?;
        plan.finish(project)?;
    }
    Ok(lock)
}

/// Whatever reads doctrine, settled terms or records calls this first.
pub fn finish_applying(project: &Project) -> Result<()> {
    if plan_file(project).exists() {
        begin(project)?;
    }
    Ok(())
}

impl Transaction {
    pub fn write(&mut self, project: &Project, path: &Path, text: String) {
        self.files.insert(
            path.strip_prefix(&project.root).unwrap_or(path).to_owned(),
            PlannedFile {
                replaces: hash_of(path),
                text,
            },
        );
    }

    pub fn commit(self, project: &Project) -> Result<()> {
        if self.files.is_empty() && self.rows.is_empty() {
            return Ok(());
        }
        // What is sure to fail should do so while nothing has changed.
        for path in self.files.keys().map(|path| project.root.join(path)) {
            files::create_folder(path.parent().unwrap_or(&path))?;
        }
        self.store(project)?;
        self.finish(project)
    }

    fn store(&self, project: &Project) -> Result<()> {
        files::write_atomically(&plan_file(project), serde_json::json!(self).to_string())
    }

    fn finish(self, project: &Project) -> Result<()> {
        let pending = format!(
            "the plan in `{}` is half carried out, and the next `run`, `glossary` or `retrospect` finishes it",
            plan_file(project).display()
        );
        self.carry_out(project).map_err(|error| {
            Error(
                error
                    .0
                    .into_iter()
                    .map(|cause| cause.note(&pending))
                    .collect(),
            )
        })
    }

    fn carry_out(mut self, project: &Project) -> Result<()> {
        for (path, planned) in std::mem::take(&mut self.files) {
            planned.write(&project.root.join(path))?;
        }
        // From here on the files are the user's again.
        self.store(project)?;
        for (slug, rows) in &self.rows {
            let folder = MissionFolder::at(project, slug.clone());
            Journal::open(project, &folder)?.append(|journal, batch| {
                let mut present = HashSet::new();
                journal.rows(|row| present.extend(row.event_id.string()))?;
                for row in rows {
                    if !present.contains(row["event_id"].as_str().unwrap_or_default()) {
                        batch.row(row);
                    }
                }
                Ok(())
            })?;
        }
        let path = plan_file(project);
        // If its removal were lost, the plan would undo whatever came after it.
        std::fs::remove_file(&path)
            .and_then(|()| files::sync(&project.scratch()))
            .or_fail("remove", &path)
    }
}

impl PlannedFile {
    fn write(&self, path: &Path) -> Result<()> {
        match hash_of(path) {
            Some(now) if now == encoding::sha256(&self.text) => Ok(()),
            now if now.is_none() || now == self.replaces => {
                files::write_atomically(path, &self.text)
            }
            _ => Err(Error::new(
                Code::ProposalInvalid,
                format!(
                    "`{}` was edited while a change to it was unfinished",
                    path.display()
                ),
                "move it aside, give the command again, and then merge your edit into the new file",
            )),
        }
    }
}
