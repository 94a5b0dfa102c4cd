//! Where a mission's retrospective record is kept, and opening it.

use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Record};

use super::record::{NestedRecord, Proposal};
use crate::error::checked;
use crate::{Disk, Error, MissionFolder, Project, Result, encoding};

pub const RECORDS: &str = ".kittify/missions";
pub const RECORD_FILE: &str = "retrospective.yaml";
/// What the record's schema has no room for.
pub const COMPANION_FILE: &str = "findings.json";

pub fn is_ulid(id: &str) -> bool {
    ulid::Ulid::from_string(id).is_ok_and(|ulid| ulid.to_string() == id)
}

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
                "a run writes one at its `retrospective` step",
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
