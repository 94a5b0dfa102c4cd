//! What has become of one mission's retrospective.

use kittyc_compiler::Record;
use serde::Serialize;

use super::stored;
use crate::store::Journal;
use crate::{Disk, Project};

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RetrospectiveState {
    #[default]
    Absent,
    /// It has begun, and not ended.
    Pending,
    Completed,
    Skipped,
    Failed,
    /// Its record fits neither schema.
    Malformed,
    /// The log says that it completed, and there is no record.
    Missing,
}

#[derive(Default, Serialize)]
pub struct RetrospectiveStatus {
    pub status: RetrospectiveState,
    pub record_path: Option<String>,
    /// Why it was skipped, or what is wrong with its record.
    pub reason: Option<String>,
    pub proposals_total: usize,
    pub proposals_pending: usize,
    pub proposals_accepted: usize,
    pub proposals_applied: usize,
    pub proposals_rejected: usize,
}

impl RetrospectiveStatus {
    pub(crate) fn of(project: &Project, journal: &Journal) -> RetrospectiveStatus {
        let rows = journal.retrospective();
        let in_log = match rows.latest().map(|event| event.name.as_str()) {
            None => RetrospectiveState::Absent,
            Some("retrospective.completed") => RetrospectiveState::Missing,
            Some("retrospective.skipped") => RetrospectiveState::Skipped,
            Some("retrospective.failed") => RetrospectiveState::Failed,
            Some(_) => RetrospectiveState::Pending,
        };
        let mut status = RetrospectiveStatus {
            status: in_log,
            ..RetrospectiveStatus::default()
        };
        let Some(path) = stored::find(project, &journal.folder) else {
            return status;
        };
        status.record_path = Some(stored::name_of(project, &path));
        let read = Record::read(&Disk, &path);
        let Some(record) = read.value else {
            status.status = RetrospectiveState::Malformed;
            status.reason = Some(stored::first_mistake(&read.diagnostics));
            return status;
        };
        status.status = match record.status() {
            "completed" => RetrospectiveState::Completed,
            "skipped" => RetrospectiveState::Skipped,
            _ => RetrospectiveState::Failed,
        };
        status.reason = record.skip_reason().map(str::to_owned);
        for state in proposal_states(&record, &rows.applied) {
            status.proposals_total += 1;
            match state {
                "accepted" => status.proposals_accepted += 1,
                "applied" => status.proposals_applied += 1,
                "rejected" => status.proposals_rejected += 1,
                "superseded" => {}
                _ => status.proposals_pending += 1,
            }
        }
        status
    }
}

/// `applied` are the ids that the log calls so. Spec Kitty applies a proposal without editing the record.
pub fn proposal_states<'r>(
    record: &'r Record,
    applied: &'r [String],
) -> impl Iterator<Item = &'r str> {
    record.proposals().map(|(id, state)| {
        if applied.iter().any(|known| known == id) {
            "applied"
        } else {
            state
        }
    })
}
