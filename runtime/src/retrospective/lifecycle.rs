//! A retrospective from its request to its end: its rows and its record, and whether the mission may then end.

use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, DecisionRecord, Outcome, Record};
use kittyc_engine::event::Event;
use kittyc_engine::facts::{Mode, Permission};
use kittyc_engine::policy::{Decided, from_word, word};
use kittyc_engine::{RetrospectiveRequest, TaskId};
use serde_json::json;

use super::analysis::{Conclusion, Subject, analyze};
use super::companion::Companion;
use super::decisions::Completion;
use super::record::{
    Author, Content, Finding, MissionIdentity, NestedRecord, RecordProvenance, RecordStatus,
    RecordedMode, SCHEMA_VERSION, SourceSignal,
};
use super::rows::Rows;
use super::{stored, transaction};
use crate::error::{OrFail, checked};
use crate::notice::Remark;
use crate::threads::locked;
use crate::{Context, Disk, Error, Result, clock, encoding, files};

/// What the rows name in place of a step, for a retrospective that a person has asked for by itself.
const ON_DEMAND: &str = "on-demand";

pub struct RetrospectiveOutcome {
    /// Set if the `completion` policy does not let the mission end.
    pub refusal: Option<Decided<Permission>>,
    /// What kept the retrospective from being finished, once it had started. A row says that it failed.
    pub error: Option<Error>,
}

struct Retrospective<'r, 'a> {
    context: &'r Context<'r>,
    subject: &'r Subject<'r, 'a>,
    mission_id: String,
    path: PathBuf,
    /// The record's path as rows name it.
    record_path: String,
    mode: RecordedMode,
    requester: Author,
    rows: Rows,
}

/// Runs the retrospective or skips it, as the request says.
pub fn run_or_skip(
    context: &Context,
    subject: &Subject,
    request: &RetrospectiveRequest,
) -> Result<RetrospectiveOutcome> {
    let mission_id = stored::mission_id(subject.folder)?;
    let path = stored::own_path(context.project, &mission_id);
    let mut retrospective = Retrospective {
        context,
        subject,
        rows: Rows::read(&locked(subject.journal), &mission_id),
        mission_id,
        record_path: stored::name_of(context.project, &path),
        path,
        mode: recorded_mode(request.mode_decision.as_deref()),
        requester: Author::from(&request.requester),
    };
    if retrospective.has_ended_before_crash() {
        return Ok(RetrospectiveOutcome {
            refusal: retrospective.refusal()?,
            error: None,
        });
    }
    let requested = json!({
        "mode": retrospective.mode,
        "terminus_step_id": subject.task.map_or(ON_DEMAND, TaskId::as_str),
        "requested_by": retrospective.requester,
    });
    retrospective
        .rows
        .add("requested", &retrospective.requester, requested);
    match &request.skip_reason {
        Some(reason) => retrospective.skip(reason),
        None => retrospective.run(),
    }
}

impl Retrospective<'_, '_> {
    /// The retrospective's last row is written before its step's end, and a crash may have come between them.
    fn has_ended_before_crash(&self) -> bool {
        let journal = locked(self.subject.journal);
        let rows = journal.retrospective();
        let Some((task, last)) = self.subject.task.zip(rows.latest()) else {
            return false;
        };
        let has_ended =
            ["retrospective.completed", "retrospective.skipped"].contains(&last.name.as_str());
        if !has_ended || rows.requested_for.as_deref() == Some(ON_DEMAND) {
            return false;
        }
        let is_of_this_run = journal
            .chain()
            .in_order()
            .next()
            .is_some_and(|start| start.at <= last.at);
        let has_step_ended = journal
            .chain()
            .attempt_ends()
            .any(|(recorded, ended)| ended.step_id == *task && recorded.at >= last.at);
        is_of_this_run && !has_step_ended
    }

    fn skip(mut self, reason: &str) -> Result<RetrospectiveOutcome> {
        let skipped = json!({"record_path": self.record_path, "skip_reason": reason, "skipped_by": self.requester});
        self.rows.add("skipped", &self.requester, skipped);
        let refusal = self.refusal()?;
        // A skip that is refused never happened, so it leaves no row and no record.
        if refusal.is_none() {
            let _lock = transaction::begin(self.context.project)?;
            let content = Content {
                skip_reason: Some(reason.to_owned()),
                failure: None,
                ..self.earlier_content()?
            };
            self.write_record(RecordStatus::Skipped, content)?;
            self.append_rows()?;
            self.context.remark(Remark::RetrospectiveSkipped);
        }
        Ok(RetrospectiveOutcome {
            refusal,
            error: None,
        })
    }

    fn run(mut self) -> Result<RetrospectiveOutcome> {
        let started = json!({
            "facilitator_profile_id": "retrospective-facilitator",
            "action_id": "retrospect",
            "mode": self.mode,
        });
        self.rows.add("started", &Author::runtime(), started);
        self.append_rows()?;
        let remark = match self.analyze_and_record() {
            Ok(remark) => remark,
            Err(error) if error.is(Code::Interrupted) => return Err(error),
            Err(error) => return self.fail(error),
        };
        self.append_rows()?;
        let refusal = self.refusal()?;
        if refusal.is_none() {
            self.context.remark(remark);
        }
        Ok(RetrospectiveOutcome {
            refusal,
            error: None,
        })
    }

    fn fail(mut self, error: Error) -> Result<RetrospectiveOutcome> {
        let code = if error.is(Code::IoFailed) {
            "writer_io_error"
        } else if error.is(Code::RecordInvalid) {
            "schema_invalid"
        } else {
            "internal_error"
        };
        let failed = json!({"failure_code": code, "message": error.summary(), "record_path": self.record_path});
        self.rows.add("failed", &Author::runtime(), failed);
        self.append_rows()?;
        Ok(RetrospectiveOutcome {
            refusal: self.refusal()?,
            error: Some(error),
        })
    }

    fn append_rows(&mut self) -> Result<()> {
        self.rows.append(&mut locked(self.subject.journal))
    }

    /// Asks `completion` about the rows so far, appended or not. Only the step decides whether the mission ends.
    fn refusal(&self) -> Result<Option<Decided<Permission>>> {
        if self.subject.task.is_none() {
            return Ok(None);
        }
        let completion = self.context.ask(&Completion {
            mode: self.mode.value,
            skip_clause: self.context.settings.charter.skip_clause.clone(),
            events: self.rows.events.clone(),
        })?;
        Ok((completion.value == Permission::Block).then_some(completion))
    }

    /// The step is the last of a mission's work. A run that is looked back on by itself may not have completed.
    fn completed_at(&self, now: &str) -> Option<String> {
        if self.subject.task.is_some() {
            return Some(now.to_owned());
        }
        let journal = locked(self.subject.journal);
        let mut events = journal.chain().in_order();
        let last =
            events.find(|recorded| matches!(recorded.event, Event::MissionRunCompleted { .. }))?;
        Some(clock::format(last.at))
    }

    /// What an earlier retrospective of this run has recorded. The proposals in it may have been decided since.
    fn earlier_content(&self) -> Result<Content> {
        let read = Record::read(&Disk, &self.path);
        let nested = read
            .value
            .map(|record| serde_json::from_value::<NestedRecord>(record.to_json()));
        if let Some(Ok(record)) = nested {
            return Ok(record.content);
        }
        if self.path.is_file() {
            let aside = place_for_malformed(&self.path);
            std::fs::rename(&self.path, &aside).or_fail("move", &self.path)?;
            let path = stored::name_of(self.context.project, &aside);
            self.context.remark(Remark::RecordSetAside { path: &path });
        }
        Ok(Content::default())
    }

    /// Returns the record's hash. It is read back, so that an invalid record never counts.
    fn write_record(&self, status: RecordStatus, content: Content) -> Result<String> {
        let folder = self.subject.folder;
        let now = clock::timestamp();
        let requested = self
            .rows
            .events
            .iter()
            .rfind(|event| event.name == "retrospective.requested");
        let record = NestedRecord {
            schema_version: SCHEMA_VERSION.to_owned(),
            mission: MissionIdentity {
                mission_id: self.mission_id.clone(),
                mid8: self.mission_id[..8].to_owned(),
                mission_slug: folder.slug.clone(),
                mission_type: self.subject.program.mission.key.clone(),
                mission_started_at: folder
                    .meta_text("created_at")
                    .unwrap_or_else(|| now.clone()),
                mission_completed_at: self.completed_at(&now),
            },
            mode: self.mode.clone(),
            status,
            started_at: requested.map_or_else(|| now.clone(), |event| clock::format(event.at)),
            completed_at: Some(now.clone()),
            actor: self.requester.clone(),
            provenance: RecordProvenance {
                authored_by: Author::runtime(),
                runtime_version: concat!("kittyc ", env!("CARGO_PKG_VERSION")).to_owned(),
                written_at: now,
                schema_version: SCHEMA_VERSION.to_owned(),
            },
            content,
        };
        let text = encoding::yaml(&record);
        files::write_atomically(&self.path, &text)?;
        checked(Record::read(&Disk, &self.path))?;
        Ok(format!("sha256:{}", encoding::sha256(text)))
    }
}

impl<'r> Retrospective<'r, '_> {
    /// Returns what to tell the person watching.
    fn analyze_and_record(&mut self) -> Result<Remark<'r>> {
        let analysis = analyze(self.context, self.subject, &self.path)?;
        // A person may have been deciding on the record's proposals while the finder was at work.
        let _lock = transaction::begin(self.context.project)?;
        let earlier = self.earlier_content()?;
        let companion = Companion::beside_or_empty(&self.path);
        let Conclusion {
            content,
            companion,
            earlier_proposals,
            counts,
        } = analysis.conclude(
            self.context,
            self.subject,
            &self.mission_id,
            earlier,
            companion,
        );
        let proposals = content.proposals.as_deref().unwrap_or_default();
        let generated: Vec<_> = proposals[earlier_proposals..]
            .iter()
            .map(|proposal| json!({"proposal_id": proposal.id, "kind": proposal.kind, "record_path": self.record_path}))
            .collect();
        let length = |list: &Option<Vec<Finding>>| list.as_ref().map_or(0, Vec::len);
        let findings_summary = json!({
            "helped": length(&content.helped),
            "not_helpful": length(&content.not_helpful),
            "gaps": length(&content.gaps),
        });
        let proposals_count = proposals.len();
        companion.write_beside(&self.path)?;
        let record_hash = self.write_record(RecordStatus::Completed, content)?;

        for payload in generated {
            self.rows
                .add("proposal.generated", &Author::runtime(), payload);
        }
        let completed = json!({
            "record_path": self.record_path,
            "record_hash": record_hash,
            "findings_summary": findings_summary,
            "proposals_count": proposals_count,
        });
        // The decisions of a step go into the run's own events.
        if self.subject.task.is_none() {
            self.rows.decisions = self.context.decisions();
        }
        self.rows.add("completed", &Author::runtime(), completed);
        Ok(match counts {
            Some(counts) => Remark::RetrospectiveFinished {
                slug: &self.subject.folder.slug,
                counts,
            },
            None => Remark::RetrospectiveFoundNothing,
        })
    }
}

/// A malformed record is kept, since it may hold what a person has added. So is each one before it.
fn place_for_malformed(record: &Path) -> PathBuf {
    let mut place = record.with_extension("malformed.yaml");
    let mut number = 1;
    while place.exists() {
        number += 1;
        place = record.with_extension(format!("malformed-{number}.yaml"));
    }
    place
}

/// The mode with the signal that it came from, as records and rows have it.
fn recorded_mode(decision: Option<&DecisionRecord>) -> RecordedMode {
    let mut value = Mode::HumanInCommand;
    let mut rule = "parent_process";
    let mut parent = None;
    if let Some(decision) = decision
        && let Outcome::Chosen(choice) = &decision.first.outcome
    {
        value = choice.value.as_str().and_then(from_word).unwrap_or(value);
        rule = &choice.rule;
        // The standard rule's words name the program or the variable that it went by.
        parent = choice
            .because
            .as_deref()
            .or(decision.first.input["parent"].as_str());
    }
    let (kind, evidence) = match rule {
        "charter_override" => (rule, format!("mode-policy:{}", word(value))),
        "explicit_flag" => (rule, word(value)),
        "environment" => (rule, "SPEC_KITTY_MODE".to_owned()),
        "parent_process" => (rule, parent.unwrap_or("default-no-signal").to_owned()),
        // The schema knows four sources, and a project's own rule is nearest to its charter.
        own => ("charter_override", format!("policy-rule:{own}")),
    };
    RecordedMode {
        value,
        source_signal: SourceSignal {
            kind: kind.to_owned(),
            evidence,
        },
    }
}
