//! The `retrospective` step: who asked for it, its record and events, and whether the mission may then end.

use std::path::PathBuf;

use kittyc_compiler::{Code, Outcome, Record, Verdict, counted};
use serde_json::{Value, json};

use super::change::{Artifact, Change, Reach};
use super::finder::{self, Found, UNPARSEABLE};
use super::observations::{self, Observation};
use super::rows::{Author, Rows};
use super::signals::{self, Signal};
use super::{emit, stored};
use crate::decisions::{AskBounds, Completion, Decided, Mode, Passage, from_word};
use crate::error::checked;
use crate::parallel::locked;
use crate::run::event::{Actor, Completed, Event, Question, StepResult};
use crate::run::plan::Task;
use crate::{Disk, Driver, Result, clock, encoding, storage};

const DECISION: &str = "retrospective";
/// The record's schema allows no longer note.
const NOTE_CHARACTERS: usize = 2000;

struct Holding<'h, 'd> {
    driver: &'h Driver<'d>,
    task: &'h Task,
    mission_id: String,
    path: PathBuf,
    mode: Mode,
    /// With its source signal, as records and events have it.
    mode_json: Value,
    requester: Author,
    rows: Rows,
    decisions: Vec<Verdict>,
}

fn mode_of(verdict: Option<&Verdict>) -> (Mode, Value) {
    let Some((Outcome::Chosen(choice), input)) =
        verdict.map(|verdict| (&verdict.outcome, &verdict.input))
    else {
        return (Mode::HumanInCommand, Value::Null);
    };
    let word = choice.value.as_str().unwrap_or_default();
    let (kind, evidence) = match choice.rule.as_str() {
        kind @ "charter_override" => (kind, format!("mode-policy:{word}")),
        kind @ "explicit_flag" => (kind, word.to_owned()),
        kind @ "environment" => (kind, "SPEC_KITTY_MODE".to_owned()),
        kind @ "parent_process" => (
            kind,
            input["parent"]
                .as_str()
                .unwrap_or("default-no-signal")
                .to_owned(),
        ),
        // The schema knows four sources, and a project's own rule is nearest to its charter.
        own => ("charter_override", format!("policy-rule:{own}")),
    };
    (
        from_word(word).unwrap_or(Mode::HumanInCommand),
        json!({"value": word, "source_signal": {"kind": kind, "evidence": evidence}}),
    )
}

impl Driver<'_> {
    /// A flag or a new mode may have answered it since it was asked.
    pub(crate) fn withdraw_retrospective_question(&self) -> Result<()> {
        let (is_open, mode) = self.with_run(|run| {
            (
                run.questions.contains_key(DECISION),
                mode_of(run.mode.as_ref()).0,
            )
        })?;
        let is_moot =
            is_open && (mode == Mode::Autonomous || self.options.skip_retrospective.is_some());
        self.record(is_moot.then(|| Event::DecisionInputWithdrawn {
            decision_id: DECISION.to_owned(),
        }))
    }

    pub(crate) fn hold_retrospective(&self, task: &Task) -> Result<()> {
        let ((mode, mode_json), reply) =
            self.with_run(|run| (mode_of(run.mode.as_ref()), run.step(&task.id).reply.clone()))?;
        let (requester, skip_reason) = match (&self.options.skip_retrospective, reply) {
            (Some(reason), _) => (Actor::of(self.context.project, None), Some(reason.clone())),
            (None, Some((reply, actor))) => (actor, reply.note.filter(|_| reply.answer == "skip")),
            (None, None) if mode == Mode::Autonomous => (Actor::runtime(), None),
            (None, None) => {
                return self.record([Event::DecisionInputRequested(Question {
                    decision_id: DECISION.to_owned(),
                    step_id: task.id.clone(),
                    question: "All steps are done. Run the retrospective, or skip it with a note?"
                        .to_owned(),
                    options: vec!["run".to_owned(), "skip".to_owned()],
                    wants_note: vec!["skip".to_owned()],
                    ..Question::default()
                })]);
            }
        };
        let mission_id = stored::mission_id(&self.folder)?;
        let (path, rows) = (
            stored::own_path(self.context.project, &mission_id),
            Rows::read(&locked(&self.journal), &mission_id)?,
        );
        let requester = Author::from(&requester);
        Holding {
            driver: self,
            task,
            mission_id,
            path,
            mode,
            mode_json,
            requester,
            rows,
            decisions: vec![],
        }
        .hold(skip_reason)
    }
}

impl Holding<'_, '_> {
    fn hold(mut self, skip_reason: Option<String>) -> Result<()> {
        let (driver, runtime) = (self.driver, Author::from(&Actor::runtime()));
        let record_path = stored::name_of(driver.context.project, &self.path);
        self.rows.add(
            "requested",
            &self.requester,
            json!({"mode": self.mode_json, "terminus_step_id": self.task.id, "requested_by": self.requester}),
        );
        if let Some(reason) = &skip_reason {
            self.rows.add(
                "skipped",
                &self.requester,
                json!({"record_path": record_path, "skip_reason": reason, "skipped_by": self.requester}),
            );
            // A skip that is refused never happened.
            if self.completion()?.value == Passage::Block {
                self.rows.added.clear();
            } else {
                self.write(json!({"status": "skipped", "skip_reason": reason}))?;
            }
            return self.conclude(
                skip_reason.as_deref(),
                "the retrospective was skipped".to_owned(),
            );
        }
        self.rows.add("started", &runtime, json!({"facilitator_profile_id": "retrospective-facilitator", "action_id": "retrospect", "mode": self.mode_json}));
        self.rows.append(&mut locked(&driver.journal))?;
        match self.conduct() {
            Ok(summary) => self.conclude(None, summary),
            Err(error) if error.is(Code::Interrupted) => Err(error),
            Err(error) => {
                let code = if error.is(Code::IoFailed) {
                    "writer_io_error"
                } else if error.is(Code::RecordInvalid) {
                    "schema_invalid"
                } else {
                    "internal_error"
                };
                self.rows.add(
                    "failed",
                    &runtime,
                    json!({"failure_code": code, "message": error.summary(), "record_path": record_path}),
                );
                self.conclude(None, String::new())?;
                Err(error)
            }
        }
    }

    fn completion(&self) -> Result<Decided<Passage>> {
        let context = &self.driver.context;
        context.decide(&Completion {
            mode: self.mode,
            skip_clause: context.settings.charter.skip_clause.clone(),
            events: self.rows.events.clone(),
        })
    }

    fn conclude(mut self, skip_reason: Option<&str>, summary: String) -> Result<()> {
        let (driver, id, completion) = (self.driver, &self.task.id, self.completion()?);
        let mut end = driver.done_without_command(self.task)?;
        if let Event::NextStepAutoCompleted(Completed { result, cause, .. }) = &mut end
            && completion.value == Passage::Block
        {
            let flag = skip_reason.map(|reason| {
                format!(
                    "; `--skip-retrospective {}` is refused, so leave it out",
                    crate::quoted(reason)
                )
            });
            (*result, *cause) = (
                StepResult::Failed,
                Some(format!(
                    "does not let the mission end: {}{}",
                    completion.because(),
                    flag.unwrap_or_default()
                )),
            );
        }
        let is_allowed = completion.value == Passage::Allow;
        self.decisions.push(completion.verdict);
        locked(&driver.journal).append(|_, batch| {
            self.rows.added.iter().for_each(|row| batch.row(row));
            self.decisions
                .into_iter()
                .map(|verdict| Event::decided(Some(id), verdict))
                .chain([end])
                .for_each(|event| _ = batch.event(event));
            Ok(())
        })?;
        Some(summary)
            .filter(|_| is_allowed)
            .inspect(|summary| driver.context.remark(summary));
        Ok(())
    }

    /// Gather, signal, find, validate, emit. Returns a line about what came of it.
    fn conduct(&mut self) -> Result<String> {
        let (driver, context) = (self.driver, &self.driver.context);
        let bounds = context.decide(&AskBounds {})?;
        let (signals, scratch) = (
            signals::gather(context.project, &driver.run_id, &bounds.value),
            driver.attempt_folder(&self.task.id, 1),
        );
        let owner = if self.requester.kind == "runtime" {
            context.project.user()
        } else {
            &self.requester.id
        };
        let (observations, timeouts) = {
            let journal = locked(&driver.journal);
            (
                observations::observe(&journal)?,
                observations::timeouts(context, &journal, owner)?,
            )
        };
        let mut found = finder::find(context, &scratch, &signals, &bounds.value)?;
        self.decisions.extend(
            [bounds.verdict]
                .into_iter()
                .filter(|_| !signals.is_empty())
                .chain(found.decisions.drain(..)),
        );
        let (mut proposals, mut filed) = (Vec::new(), Vec::new());
        for finding in found.kept.clone() {
            let Some(signal) = signals
                .iter()
                .find(|signal| finding["signal_id"] == signal.id)
            else {
                continue;
            };
            proposals.extend(self.proposals(&finding, signal, &mut found));
            filed.extend(
                (finding["kind"] != "policy")
                    .then(|| emit::file(context, &scratch, &finding, signal)),
            );
        }
        let failed = || filed.iter().filter(|filed| filed.action == "failed");
        failed().for_each(|failed| {
            context.remark(&format!("a finding could not be filed: {}", failed.place))
        });
        let failures = failed().count();
        let counts = json!({
            "signals": signals.len(), "kept": found.kept.len(), "filed": filed.len() - failures, "policy": found.kept.len() - filed.len(),
            "dropped": found.dropped.len(), "unparseable": found.dropped.iter().filter(|dropped| dropped.rule == UNPARSEABLE).count(),
            "capped": found.capped, "errors": failures,
        });
        let absence = timeouts
            .is_empty()
            .then_some("the review gate never timed out on an unknown scope");
        let companion = json!({
            "kittyc_format": crate::log::FORMAT, "counts": counts, "signals": signals, "observations": observations, "gate_timeouts": timeouts,
            "gate_timeouts_absent": absence, "finder": found.finder, "findings": found.kept, "dropped": found.dropped, "filed": filed,
        });
        storage::write_atomically(
            &self.path.with_file_name(stored::COMPANION_FILE),
            format!("{companion:#}\n"),
        )?;
        let not_helpful = self.not_helpful(&signals, &observations);
        let hash = self.write(
            json!({"status": "completed", "not_helpful": not_helpful, "proposals": proposals}),
        )?;
        let (runtime, record_path) = (
            Author::from(&Actor::runtime()),
            stored::name_of(context.project, &self.path),
        );
        for proposal in &proposals {
            self.rows.add(
                "proposal.generated",
                &runtime,
                json!({"proposal_id": proposal["id"], "kind": proposal["kind"], "record_path": record_path}),
            );
        }
        let findings_summary = json!({"helped": 0, "not_helpful": not_helpful.len(), "gaps": 0});
        self.rows.add("completed", &runtime, json!({"record_path": record_path, "record_hash": hash, "findings_summary": findings_summary, "proposals_count": proposals.len()}));
        let regressions = match observations
            .iter()
            .filter(|seen| seen.kind == "regression")
            .count()
        {
            0 => String::new(),
            count => format!("{} at the review gate, ", counted(count, "regression")),
        };
        Ok(match signals.len() + observations.len() + timeouts.len() {
            0 => "the retrospective found nothing that went wrong".to_owned(),
            _ => format!(
                "retrospective: {}{}, {} kept and {} dropped, {}; see `kittyc retrospect show --mission {}`",
                regressions,
                counted(signals.len(), "signal"),
                counted(found.kept.len(), "finding"),
                found.dropped.len(),
                counted(proposals.len(), "proposal"),
                driver.folder.slug,
            ),
        })
    }

    /// A policy finding is a directive for the steps where its signal arose. Any finding may bring others along.
    fn proposals(&self, finding: &Value, signal: &Signal, found: &mut Found) -> Vec<Value> {
        let text = |key: &str| finding[key].as_str().unwrap_or_default();
        let words: Vec<&str> = text("title")
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .take(8)
            .collect();
        let directive = Change::SynthesizeDirective(Artifact {
            artifact_id: Some(words.join("-").to_lowercase())
                .filter(|id| (1..=128).contains(&id.len()))
                .unwrap_or_else(|| signal.id.clone()),
            body: format!("{}\n", text("rule_text")),
            body_hash: String::new(),
            scope: Reach {
                actions: signal.steps.iter().cloned().collect(),
                profiles: vec![],
            },
        });
        let payloads = (text("kind") == "policy")
            .then(|| json!(directive))
            .into_iter()
            .chain(
                finding["proposals"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
        let document = finding["doc_path"]
            .as_str()
            .map(|path| format!(" It belongs with {path}."))
            .unwrap_or_default();
        let rationale = clipped(format!(
            "{}. Seen {}: {}.{document} {}",
            text("title"),
            counted(signal.count, "time"),
            signal.signature,
            text("rationale")
        ));
        let changes = payloads.filter_map(|payload| {
            Change::parse(&payload)
                .map_err(|cause| {
                    found.drop(finding, UNPARSEABLE, format!("a proposal of it: {cause}"))
                })
                .ok()
        });
        let proposal = |change: Change| {
            json!({
                "id": clock::new_id(), "kind": json!(change)["kind"], "payload": change, "rationale": rationale, "state": {"status": "pending"},
                "provenance": {"source_mission_id": self.mission_id, "source_evidence_event_ids": signal.event_ids, "authored_by": {"kind": "agent", "id": "finder"}},
            })
        };
        changes.map(proposal).collect()
    }

    fn not_helpful(&self, signals: &[Signal], observations: &[Observation]) -> Vec<Value> {
        let key = &self.driver.program.mission.key;
        let of_signals = signals.iter().map(|signal| {
            (
                format!("signal:{}", signal.id),
                format!(
                    "Seen {}: {}",
                    counted(signal.count, "time"),
                    signal.signature
                ),
                Vec::from_iter(signal.event_ids.clone()),
            )
        });
        let of_log = observations.iter().map(|seen| {
            (
                format!("{}:{key}/{}", seen.kind, seen.subject),
                seen.note.clone(),
                seen.event_ids.clone(),
            )
        });
        let cited = of_signals.chain(of_log).map(|(urn, note, ids)| {
            (
                urn,
                note,
                ids.into_iter()
                    .filter(|id| stored::is_ulid(id))
                    .collect::<Vec<_>>(),
            )
        });
        let entry = |(number, (urn, note, ids)): (usize, (String, String, Vec<String>))| {
            json!({
                "id": format!("n-{number:03}"), "target": {"kind": "context_artifact", "urn": urn}, "note": clipped(note),
                "provenance": {"source_mission_id": self.mission_id, "evidence_event_ids": ids, "actor": Author::from(&Actor::runtime()), "captured_at": clock::timestamp()},
            })
        };
        (1..)
            .zip(cited.filter(|(.., ids)| !ids.is_empty()))
            .map(entry)
            .collect()
    }

    /// Returns the record's hash. It is read back, so that an invalid record never counts.
    fn write(&self, content: Value) -> Result<String> {
        let (driver, now) = (self.driver, clock::timestamp());
        let requested = self
            .rows
            .events
            .iter()
            .rev()
            .find(|event| event.name == "retrospective.requested")
            .map(|event| clock::format(event.at));
        let mut record = json!({
            "schema_version": "1",
            "mission": {
                "mission_id": self.mission_id, "mid8": self.mission_id[..8], "mission_slug": driver.folder.slug, "mission_type": driver.program.mission.key,
                "mission_started_at": driver.folder.meta_text("created_at").unwrap_or_else(|| now.clone()), "mission_completed_at": now,
            },
            "mode": self.mode_json, "status": null, "started_at": requested, "completed_at": now, "actor": self.requester,
            "provenance": {"authored_by": Author::from(&Actor::runtime()), "runtime_version": concat!("kittyc ", env!("CARGO_PKG_VERSION")), "written_at": now, "schema_version": "1"},
        });
        content
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| record[key] = value.clone());
        let text = encoding::yaml(&record);
        storage::write_atomically(&self.path, &text)?;
        checked(Record::read(&Disk, &self.path))
            .map(|_| format!("sha256:{}", encoding::sha256(text)))
    }
}

fn clipped(text: String) -> String {
    text.trim().chars().take(NOTE_CHARACTERS).collect()
}
