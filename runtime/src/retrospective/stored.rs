//! Where a mission's retrospective record is kept, and opening it.

use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Record};
use serde_json::Value;

use super::Change;
use crate::error::checked;
use crate::{Disk, Error, MissionFolder, Project, Result};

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
    pub json: Value,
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
        Ok(Stored {
            folder: folder.clone(),
            path,
            json: record.to_json(),
            record,
        })
    }

    /// Those of a flat record are prose, and cannot be applied.
    pub fn proposals(&self) -> &[Value] {
        self.json["proposals"]
            .as_array()
            .filter(|_| !self.record.is_flat)
            .map_or(&[], Vec::as_slice)
    }
}

pub fn change_of(proposal: &Value) -> Result<Change> {
    let mut payload = proposal["payload"].clone();
    let invalid = |cause| {
        Error::new(
            Code::ProposalInvalid,
            format!("the proposal {} is not valid: {cause}", proposal["id"]),
            "correct its payload in the record, or reject it",
        )
    };
    match &payload["kind"] {
        Value::Null => payload["kind"] = proposal["kind"].clone(),
        kind if *kind != proposal["kind"] => {
            return Err(invalid("its payload is of another kind".to_owned()));
        }
        _ => {}
    }
    Change::parse(&payload).map_err(invalid)
}
