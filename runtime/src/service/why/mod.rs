//! Answers "why" from the log: what became of a step or a work package, and the decisions behind it.

mod decisions;
mod inquiry;

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use kittyc_compiler::{Code, Diagnostic, listed};
use kittyc_engine::{Ending, FailureKind, Role, Run, TaskId, TaskState, TaskStatus, task_status};

use self::decisions::LoggedDecision;
pub use self::decisions::{Explained, decisions_by_task};
use self::inquiry::{Inquiry, inquire};
use super::timeline::{QuestionRecord, Timeline};
use crate::notice::StepOutput;
use crate::raw_json::Raw;
use crate::store::attempt_files::AttemptFolders;
use crate::store::row::{Class, Row};
use crate::{MissionFolder, Project, Result};

#[derive(Default)]
pub struct Explanation {
    pub findings: Vec<Finding>,
    /// The questions of those tasks that have been answered, oldest first.
    pub answered: Vec<(TaskId, QuestionRecord)>,
    /// What each of those tasks that has failed said last.
    pub last_outputs: Vec<StepOutput>,
    /// Oldest first.
    pub decisions: Vec<Explained>,
}

/// One thing that the log says.
pub enum Finding {
    RunEnded(Ending),
    Task(TaskId, TaskStatus),
    /// None if no row has moved the package.
    Package(String, Option<LastMove>),
    /// The last try to move the package before this was refused by this decision.
    MoveRefused {
        decision: String,
    },
}

/// The fields of a lane row, as they were written.
pub struct LastMove {
    pub from: String,
    pub to: String,
    pub actor: String,
    pub at: String,
    pub is_forced: bool,
    pub reason: Option<String>,
}

/// The subject is a task, a question, a work package or a decision. With none, it is the mode and whatever
/// holds the run up.
pub fn explain(
    project: &Project,
    folder: &MissionFolder,
    subject: Option<&str>,
) -> Result<Explanation> {
    inquire(project, folder, |inquiry| {
        let mut made = inquiry.decisions()?;
        let findings = match subject {
            None => inquiry.overview(&mut made)?,
            Some(subject) => inquiry.about(subject, &mut made)?,
        };
        let mut tasks = Vec::from_iter(findings.iter().filter_map(|finding| match finding {
            Finding::Task(id, _) => Some(id.clone()),
            _ => None,
        }));
        let last_outputs = tasks
            .iter()
            .filter_map(|id| inquiry.last_output(id))
            .collect();
        if subject.is_none() {
            tasks = inquiry.run().map(Run::all_tasks).unwrap_or_default();
        }
        Ok(Explanation {
            findings,
            answered: inquiry.answered(&tasks),
            last_outputs,
            decisions: inquiry.explained(made),
        })
    })
}

impl Inquiry<'_> {
    /// Like `about`, it also drops from `made` the decisions that have nothing to do with its findings.
    fn overview(&self, made: &mut Vec<LoggedDecision>) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        if let Some((program, state)) = &self.run {
            findings.extend(state.run().ending.clone().map(Finding::RunEnded));
            for task in state.schedule().tasks() {
                // The tasks in a group speak for it.
                let mut children = state.run().task(&task.id).children().iter();
                let is_due = state.schedule().waits_for(&task.id).next().is_none()
                    && children.all(|child| state.run().is_finished(child));
                if is_due && !self.is_done(task.id.as_str()) {
                    findings.push(Finding::Task(
                        task.id.clone(),
                        task_status(program, state, &task.id),
                    ));
                }
            }
        }
        let mut last_moves = self.last_moves()?;
        for id in self.board.ids() {
            findings.extend(self.about_package(id, last_moves.remove(id)));
        }
        made.retain(|made| match &made.subject {
            _ if made.verdict.decision == "mode" || made.event_id.is_none() => true,
            Some(subject) => {
                self.run.is_some() && !self.board.has(subject) && !self.is_done(subject)
            }
            None => false,
        });
        Ok(findings)
    }

    fn answered(&self, tasks: &[TaskId]) -> Vec<(TaskId, QuestionRecord)> {
        let Some(run) = self.run() else {
            return vec![];
        };
        let timeline = Timeline::of(run, self.journal.chain().in_order());
        let mut answered = Vec::new();
        for id in tasks {
            let questions = timeline.task(id).questions.iter();
            let closed = questions.filter(|question| question.answer.is_some());
            answered.extend(closed.map(|question| (id.clone(), question.clone())));
        }
        answered.sort_by_key(|(_, question)| question.closed_at);
        answered
    }

    fn last_output(&self, id: &TaskId) -> Option<StepOutput> {
        Some(StepOutput {
            step_id: id.clone(),
            text: failure_output(self.project, self.run()?, id)?,
        })
    }

    fn is_done(&self, task: &str) -> bool {
        self.run()
            .is_some_and(|run| matches!(run.task(&task.into()).state, TaskState::Done { .. }))
    }

    fn about(&self, subject: &str, made: &mut Vec<LoggedDecision>) -> Result<Vec<Finding>> {
        let question = self.run().and_then(|run| run.question(&subject.into()));
        let subject = question.map_or(subject, |question| question.task.as_str());
        if let Some((program, state)) = &self.run
            && let Some(task) = state.schedule().task_named(program, subject)
        {
            // A group is told of with the tasks in it. A work package has decisions of its own, under its id.
            let tasks = match task.role {
                Role::Packages => vec![task.id.clone()],
                _ => state.run().with_descendants(&task.id),
            };
            let ids: HashSet<&str> = tasks.iter().map(TaskId::as_str).collect();
            made.retain(|made| {
                made.subject
                    .as_deref()
                    .is_some_and(|subject| ids.contains(subject))
            });
            return Ok(tasks
                .iter()
                .map(|id| Finding::Task(id.clone(), task_status(program, state, id)))
                .collect());
        }
        if self.board.has(subject) {
            made.retain(|made| made.subject.as_deref() == Some(subject));
            // Only the decisions of its last move are told.
            let was_refused = made.iter().any(|made| made.event_id.is_none());
            let last_event = if was_refused {
                None
            } else {
                self.board.state(subject).last_event_id
            };
            made.retain(|made| made.event_id == last_event);
            return Ok(self.about_package(subject, self.last_moves()?.remove(subject)));
        }
        if !made.iter().any(|made| made.verdict.decision == subject) {
            return Err(self.unknown(subject, made).into());
        }
        made.retain(|made| made.verdict.decision == subject);
        Ok(vec![])
    }

    fn unknown(&self, subject: &str, made: &[LoggedDecision]) -> Diagnostic {
        let mut known: IndexSet<&str> = IndexSet::new();
        if let Some((_, state)) = &self.run {
            known.extend(state.schedule().tasks().map(|task| task.id.as_str()));
        }
        known.extend(self.board.ids());
        known.extend(made.iter().map(|made| made.verdict.decision.as_str()));
        let slug = &self.journal.folder.slug;
        let message =
            format!("the log of `{slug}` has no step, work package or decision `{subject}`");
        Diagnostic::new(Code::UsageInvalid, message)
            .suggest(subject, known.iter().copied())
            .help(format!("it has {}", listed(&known, "and")))
    }

    fn about_package(&self, id: &str, last_move: Option<LastMove>) -> Vec<Finding> {
        let mut findings = vec![Finding::Package(id.to_owned(), last_move)];
        if let Some(refusing) = self.last_refusal(id).pop() {
            findings.push(Finding::MoveRefused {
                decision: refusing.decision,
            });
        }
        findings
    }

    /// The row that put each package in its lane.
    fn last_moves(&self) -> Result<HashMap<String, LastMove>> {
        let ids = self.board.ids().into_iter();
        let deciding: HashSet<String> = ids
            .filter_map(|id| self.board.state(id).last_event_id)
            .collect();
        let mut last_moves = HashMap::new();
        self.journal.rows(|row| {
            if row.class() == Class::Lane
                && row
                    .event_id
                    .text()
                    .is_some_and(|id| deciding.contains(&*id))
                && let Some(package) = row.wp_id.string()
            {
                last_moves.insert(package, LastMove::of(row));
            }
        })?;
        Ok(last_moves)
    }
}

impl LastMove {
    fn of(row: &Row) -> LastMove {
        let text = |field: Raw| field.string().unwrap_or_else(|| field.json().to_owned());
        LastMove {
            from: text(row.from_lane),
            to: text(row.to_lane),
            actor: text(row.actor),
            at: text(row.at),
            is_forced: row.force.is_true(),
            reason: row.reason.string().or(row.review_ref.string()),
        }
    }
}

/// None unless the task has failed and has said something. Another checkout has only what the log holds.
pub(super) fn failure_output(project: &Project, run: &Run, id: &TaskId) -> Option<String> {
    let failure = match &run.task(id).state {
        TaskState::Failed(failure)
        | TaskState::NeedsSetup(failure)
        | TaskState::Tolerated(failure) => failure,
        _ => return None,
    };
    if failure.task != *id || failure.kind == FailureKind::Rejection {
        return None;
    }
    let mut text = AttemptFolders::of(project, &run.id).failure_details(id, failure.attempt);
    if text.is_empty() {
        text = failure.output.clone()?;
    }
    if text.trim().is_empty() {
        return None;
    }
    Some(text)
}
