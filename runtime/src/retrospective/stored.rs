//! Where a mission's retrospective record is kept, and opening it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic, Files, Record};

use super::record::{NestedRecord, Proposal, is_ulid};
use crate::error::checked;
use crate::{Disk, Error, MissionFolder, Project, Result, encoding};

const RECORDS: &str = ".kittify/missions";
const RECORD_FILE: &str = "retrospective.yaml";

/// Never guessed: a record under the wrong id would be another mission's.
pub fn mission_id(folder: &MissionFolder) -> Result<String> {
    folder
        .meta_text("mission_id")
        .filter(|id| is_ulid(id))
        .ok_or_else(|| {
            let message = format!(
                "the `meta.json` of `{}` has no ULID as its `mission_id`",
                folder.slug
            );
            Error::new(
                Code::IdentityMissing,
                message,
                "restore it from git, or give it a ULID",
            )
        })
}

pub fn own_path(project: &Project, mission_id: &str) -> PathBuf {
    project
        .home
        .join(RECORDS)
        .join(mission_id)
        .join(RECORD_FILE)
}

/// The records in kittyc's place, also those whose missions have no folder any more.
pub fn own_records(project: &Project) -> Vec<PathBuf> {
    let folder = project.home.join(RECORDS);
    let mut paths: Vec<PathBuf> = Disk
        .list(&folder)
        .unwrap_or_default()
        .into_iter()
        .map(|(id, _)| folder.join(id).join(RECORD_FILE))
        .filter(|path| path.exists())
        .collect();
    paths.sort();
    paths
}

/// The path of every record that counts, each once.
pub fn all_records(project: &Project) -> BTreeSet<PathBuf> {
    let folders = MissionFolder::all(project);
    let of_folders = folders.iter().filter_map(|folder| find(project, folder));
    of_folders.chain(own_records(project)).collect()
}

/// Why a record is malformed, in one line.
pub fn first_mistake(diagnostics: &[Diagnostic]) -> String {
    let Some(mistake) = diagnostics.first() else {
        return String::new();
    };
    match mistake.span() {
        Some(span) => format!("line {}: {}", span.line(), mistake.message),
        None => mistake.message.clone(),
    }
}

/// kittyc's place first, then Spec Kitty's.
pub fn find(project: &Project, folder: &MissionFolder) -> Option<PathBuf> {
    mission_id(folder)
        .ok()
        .map(|id| own_path(project, &id))
        .into_iter()
        .chain([folder.path.join(RECORD_FILE)])
        .find(|path| path.exists())
}

pub fn name_of(project: &Project, path: &Path) -> String {
    path.strip_prefix(&project.home)
        .unwrap_or(path)
        .to_string_lossy()
        .into_owned()
}

pub struct Stored {
    pub folder: MissionFolder,
    pub path: PathBuf,
    pub record: Record,
    /// The same record, to be changed and written back. None for a flat one, whose proposals are only prose.
    nested: Option<NestedRecord>,
}

/// A proposal among several records, by their positions.
#[derive(Clone, Copy)]
pub struct ProposalPlace {
    pub record: usize,
    pub proposal: usize,
}

impl Stored {
    pub fn open(project: &Project, folder: &MissionFolder) -> Result<Stored> {
        let missing = || {
            Error::new(
                Code::RecordMissing,
                format!("`{}` has no retrospective record", folder.slug),
                format!(
                    "`kittyc retrospect run --mission {}` makes one from its run",
                    folder.slug
                ),
            )
        };
        let path = find(project, folder).ok_or_else(missing)?;
        let record = checked(Record::read(&Disk, &path))?;
        let mut nested = None;
        if !record.is_flat {
            let invalid = |error| {
                let message = format!(
                    "`{}` is not a record that kittyc can rewrite: {error}",
                    path.display()
                );
                Error::new(
                    Code::RecordInvalid,
                    message,
                    "correct it, or restore it from git",
                )
            };
            nested = Some(serde_json::from_value(record.to_json()).map_err(invalid)?);
        }
        Ok(Stored {
            folder: folder.clone(),
            path,
            record,
            nested,
        })
    }

    pub fn mission_key(&self) -> &str {
        self.nested
            .as_ref()
            .map_or("", |record| &record.mission.mission_type)
    }

    pub fn proposals(&self) -> &[Proposal] {
        let listed = self
            .nested
            .as_ref()
            .and_then(|record| record.content.proposals.as_deref());
        listed.unwrap_or_default()
    }

    pub fn proposals_mut(&mut self) -> &mut [Proposal] {
        let listed = self
            .nested
            .as_mut()
            .and_then(|record| record.content.proposals.as_deref_mut());
        listed.unwrap_or_default()
    }

    pub fn to_yaml(&self) -> String {
        encoding::yaml(&self.nested)
    }
}
