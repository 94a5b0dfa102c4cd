//! Answers "why" from the log: what became of a step or a work package, and the decisions behind it.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use kittyc_compiler::{
    Code, DecisionRecord, Diagnostic, Frozen, Outcome, Policy, Program, RuleTrace, Verdict, listed,
};
use kittyc_engine::event::Event;
use kittyc_engine::{
    Actor, Ending, FailureKind, Role, Run, State, TaskId, TaskState, TaskStatus, task_status,
};

use super::driver::session;
use super::replay::{RecordedTree, effective_answer};
use super::timeline::{QuestionRecord, Timeline};
use crate::lanes::{Board, PackageFiles};
use crate::notice::StepOutput;
use crate::raw_json::Raw;
use crate::store::Journal;
use crate::store::attempt_files::AttemptFolders;
use crate::store::row::{Class, Row};
use crate::{MissionFolder, Project, Result, history, moves};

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

pub struct Explained {
    /// None for a refused move, which leaves no event.
    pub event_id: Option<String>,
    pub verdict: Verdict,
    /// Empty if the policy that decided is no longer to be had.
    pub trace: Vec<RuleTrace>,
}

/// A decision that was made, and for whom.
struct LoggedDecision {
    event_id: Option<String>,
    /// A task or a work package.
    subject: Option<String>,
    verdict: Verdict,
    /// The text that a run had at the time. A move is decided by the project's policy.
    source: Option<Arc<Frozen>>,
}

struct Inquiry<'a> {
    project: &'a Project,
    journal: &'a Journal<'a>,
    board: Board<'a>,
    /// None if no run has started.
    run: Option<(Program, State)>,
    /// The project's, which holds None if it does not compile.
    present_policy: OnceCell<Option<Arc<Policy>>>,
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

/// The decisions that were made for each task that is wanted, oldest first.
pub fn decisions_by_task(
    project: &Project,
    folder: &MissionFolder,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<HashMap<String, Vec<Explained>>> {
    inquire(project, folder, |inquiry| {
        let mut by_subject: HashMap<String, Vec<LoggedDecision>> = HashMap::new();
        for made in inquiry.decisions()? {
            if let Some(subject) = made.subject.clone().filter(|subject| is_wanted(subject)) {
                by_subject.entry(subject).or_default().push(made);
            }
        }
        let explained = by_subject
            .into_iter()
            .map(|(subject, made)| (subject, inquiry.explained(made)));
        Ok(explained.collect())
    })
}

fn inquire<T>(
    project: &Project,
    folder: &MissionFolder,
    ask: impl FnOnce(&Inquiry) -> Result<T>,
) -> Result<T> {
    let journal = Journal::open(project, folder)?;
    let files = PackageFiles::read(project, folder);
    let mut inquiry = Inquiry {
        project,
        journal: &journal,
        board: Board {
            files: &files,
            rows: journal.lanes(),
        },
        run: None,
        present_policy: OnceCell::new(),
    };
    if let Some(run) = history::run_in(&journal)? {
        let program = history::frozen_program(project, &run)?;
        let state = State::new(&program, run, session(&Actor::runtime(), folder));
        inquiry.run = Some((program, state));
    }
    ask(&inquiry)
}

impl Inquiry<'_> {
    fn run(&self) -> Option<&Run> {
        self.run.as_ref().map(|(_, state)| state.run())
    }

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
            let run = state.run();
            // A group is told of with the tasks in it. A work package has decisions of its own, under its id.
            let mut tasks = vec![task.id.clone()];
            if task.role != Role::Packages {
                tasks.extend(
                    run.all_tasks()
                        .into_iter()
                        .filter(|id| *id != task.id && run.is_within(id, Some(&task.id))),
                );
            }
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

    fn last_refusal(&self, package: &str) -> Vec<Verdict> {
        moves::last_refusal(self.project, &self.journal.folder.slug, package)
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

    /// Those of the run, then those in other rows, and last those of refused moves.
    fn decisions(&self) -> Result<Vec<LoggedDecision>> {
        let mut made = Vec::new();
        let mut source = None;
        for recorded in self.journal.chain().in_order() {
            match &recorded.event {
                Event::MissionRunStarted(started) => source = Some(started.source.clone()),
                Event::MissionRunChanged(changed) => source = Some(changed.source.clone()),
                Event::PolicyDecided { step_id, record } => {
                    made.extend(one_of_each_answer(record).into_iter().map(|verdict| {
                        LoggedDecision {
                            event_id: Some(recorded.id.clone()),
                            subject: step_id.as_ref().map(TaskId::to_string),
                            verdict,
                            source: source.clone(),
                        }
                    }));
                }
                _ => {}
            }
        }
        self.journal.rows(|row| {
            for verdict in row.decisions().unwrap_or_default() {
                made.push(LoggedDecision {
                    event_id: row.event_id.string(),
                    subject: row.wp_id.string(),
                    verdict,
                    source: None,
                });
            }
        })?;
        for id in self.board.ids() {
            for verdict in self.last_refusal(id) {
                made.push(LoggedDecision {
                    event_id: None,
                    subject: Some(id.to_owned()),
                    verdict,
                    source: None,
                });
            }
        }
        Ok(made)
    }

    /// The same decision on the same input is told once, at its last time.
    fn explained(&self, made: Vec<LoggedDecision>) -> Vec<Explained> {
        let mut told = HashSet::new();
        let mut explained = Vec::new();
        for made in made.into_iter().rev() {
            if !told.insert((
                made.verdict.decision.clone(),
                made.verdict.input.to_string(),
            )) {
                continue;
            }
            let policy = match &made.source {
                Some(source) => self.policy_of(source),
                None => self
                    .present_policy
                    .get_or_init(|| self.project.compiler().policy().value)
                    .clone(),
            };
            let trace = policy
                .and_then(|policy| trace(&policy, &made.verdict))
                .unwrap_or_default();
            explained.push(Explained {
                event_id: made.event_id,
                verdict: made.verdict,
                trace,
            });
        }
        explained.reverse();
        explained
    }

    fn policy_of(&self, source: &Arc<Frozen>) -> Option<Arc<Policy>> {
        match &self.run {
            Some((program, state)) if Arc::ptr_eq(source, &state.run().source) => {
                Some(program.policy.clone())
            }
            _ => Some(source.compile(&self.project.root).value?.policy),
        }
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

/// Of the calls that an expression made to one decision, the first that each rule answered.
fn one_of_each_answer(record: &DecisionRecord) -> Vec<Verdict> {
    let mut seen = HashSet::new();
    record
        .verdicts()
        .filter(|verdict| seen.insert(rules_of(&verdict.outcome)))
        .collect()
}

/// The rule that answered, or those that were broken.
fn rules_of(outcome: &Outcome) -> Vec<String> {
    match outcome {
        Outcome::Chosen(choice) => vec![choice.rule.clone()],
        Outcome::Checked { violations } => violations
            .iter()
            .map(|broken| broken.rule.clone())
            .collect(),
    }
}

/// Only a policy that gives the recorded answer, by the same rule, can explain it.
fn trace(policy: &Policy, verdict: &Verdict) -> Option<Vec<RuleTrace>> {
    let tree = RecordedTree::of(verdict);
    let call = policy.call_again(verdict).ok()?;
    let now = call.outcome(&tree).ok()?;
    if rules_of(&now) != rules_of(&verdict.outcome)
        || effective_answer(&now) != effective_answer(&verdict.outcome)
    {
        return None;
    }
    call.trace(&tree).ok()
}
