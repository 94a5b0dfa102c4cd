//! When each thing happened in a run, and who did it. The fold keeps only what decides, so this reads the events.

use jiff::Timestamp;
use kittyc_engine::event::{Completed, Event, Recorded, StepResult, Usage};
use kittyc_engine::policy::Citation;
use kittyc_engine::{QuestionId, Run, TaskId};
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Default)]
pub struct Timeline {
    tasks: FxHashMap<TaskId, TaskHistory>,
    /// What people have done to the run as a whole, oldest first.
    pub actions: Vec<RunAction>,
    /// For each question that has been asked, the task whose history has its latest record.
    askers: FxHashMap<QuestionId, TaskId>,
}

#[derive(Clone, Default, Serialize)]
pub struct TaskHistory {
    /// When it, or a task in it, first began or asked something.
    pub started_at: Option<Timestamp>,
    /// When the last thing happened to it, or to a task in it.
    pub changed_at: Option<Timestamp>,
    /// Oldest first. The number of one that did not count comes again.
    pub attempts: Vec<AttemptRecord>,
    pub questions: Vec<QuestionRecord>,
}

#[derive(Clone, Serialize)]
pub struct AttemptRecord {
    pub number: u32,
    pub started_at: Timestamp,
    /// None while it is open.
    pub ended_at: Option<Timestamp>,
    /// None for a command, and for a hand-out that nobody has taken.
    pub agent: Option<String>,
    /// None if it ended before anything was started.
    pub host: Option<String>,
    pub is_handed_out: bool,
    pub result: Option<StepResult>,
    pub cause: Option<String>,
    pub refused_by: Option<Box<Citation>>,
    pub usage: Option<Usage>,
    /// Its kittyc was killed, so nothing has masked the secrets in its files.
    #[serde(skip)]
    pub was_abandoned: bool,
}

#[derive(Clone, Serialize)]
pub struct QuestionRecord {
    pub id: QuestionId,
    pub text: String,
    pub asked_at: Timestamp,
    /// When it was answered or withdrawn.
    pub closed_at: Option<Timestamp>,
    pub answer: Option<AnswerRecord>,
}

#[derive(Clone, Serialize)]
pub struct AnswerRecord {
    pub by: String,
    pub value: String,
    pub note: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct RunAction {
    pub at: Timestamp,
    pub by: String,
    pub kind: RunActionKind,
    pub note: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunActionKind {
    Started,
    Resumed,
    AcceptedChanges,
    Canceled,
}

impl Timeline {
    pub(super) fn of<'e>(run: &Run, events: impl Iterator<Item = &'e Recorded>) -> Timeline {
        let mut timeline = Timeline::default();
        for recorded in events {
            timeline.add(run, recorded);
        }
        timeline
    }

    pub fn task(&self, id: &TaskId) -> &TaskHistory {
        static NOTHING: TaskHistory = TaskHistory {
            started_at: None,
            changed_at: None,
            attempts: vec![],
            questions: vec![],
        };
        self.tasks.get(id).unwrap_or(&NOTHING)
    }

    /// When the question with this id was last put to a person.
    pub fn last_asked_at(&self, id: &str) -> Option<Timestamp> {
        let questions = &self.task(self.askers.get(id)?).questions;
        let latest = questions
            .iter()
            .rfind(|question| question.id.as_str() == id)?;
        Some(latest.asked_at)
    }

    fn add(&mut self, run: &Run, recorded: &Recorded) {
        let at = recorded.at;
        let answer = |value: &str, note: Option<&String>| AnswerRecord {
            by: recorded.actor.actor_id.clone(),
            value: value.to_owned(),
            note: note.cloned(),
        };
        match &recorded.event {
            Event::MissionRunStarted(_) => self.add_action(recorded, RunActionKind::Started, None),
            Event::MissionRunResumed(_) => self.add_action(recorded, RunActionKind::Resumed, None),
            Event::MissionRunChanged(_) => {
                self.add_action(recorded, RunActionKind::AcceptedChanges, None);
                self.withdraw_all_questions(run, at);
            }
            Event::MissionRunCancelRequested(request) => {
                self.add_action(recorded, RunActionKind::Canceled, request.reason.clone());
                self.withdraw_all_questions(run, at);
            }
            Event::NextStepIssued(issued) => {
                let agent = issued.agent_id.clone().filter(|_| issued.is_agent_call());
                let attempt = AttemptRecord {
                    agent,
                    host: Some(issued.host.clone()),
                    is_handed_out: issued.handed_out,
                    ..AttemptRecord::new(issued.attempt, at)
                };
                self.touch(run, &issued.step_id, at).attempts.push(attempt);
            }
            Event::NextStepClaimed { step_id, agent_id } => {
                if let Some(attempt) = self.touch(run, step_id, at).attempts.last_mut() {
                    attempt.agent = Some(agent_id.clone());
                }
            }
            Event::NextStepAutoCompleted(completed) => self
                .touch(run, &completed.step_id, at)
                .end_attempt(completed, at),
            Event::WorkMerged { step_id } => {
                self.touch(run, step_id, at);
            }
            Event::DecisionInputRequested(asked) => {
                self.ask(run, &asked.task, &asked.id, &asked.text, at)
            }
            Event::GlossaryClarificationRequested(asked) => {
                self.ask(run, &asked.step_id, &asked.conflict_id, &asked.question, at)
            }
            Event::DecisionInputAnswered(answered) => {
                let answer = answer(&answered.answer, answered.note.as_ref());
                self.close_question(run, &answered.decision_id, Some(answer), at);
            }
            Event::GlossaryClarificationResolved(resolved) => {
                let answer = answer(&resolved.selected_sense, None);
                self.close_question(run, &resolved.conflict_id, Some(answer), at);
            }
            Event::DecisionInputWithdrawn { decision_id } => {
                self.close_question(run, decision_id, None, at)
            }
            _ => {}
        }
    }

    /// Notes that something has happened to a task, and so in those around it.
    fn touch(&mut self, run: &Run, id: &TaskId, at: Timestamp) -> &mut TaskHistory {
        for around in run.with_parents(id) {
            let history = self.tasks.entry(around.clone()).or_default();
            history.started_at.get_or_insert(at);
            history.changed_at = Some(at);
        }
        self.tasks.entry(id.clone()).or_default()
    }

    fn add_action(&mut self, recorded: &Recorded, kind: RunActionKind, note: Option<String>) {
        self.actions.push(RunAction {
            at: recorded.at,
            by: recorded.actor.actor_id.clone(),
            kind,
            note,
        });
    }

    fn ask(&mut self, run: &Run, task: &TaskId, id: &QuestionId, text: &str, at: Timestamp) {
        self.close_question(run, id, None, at);
        self.askers.insert(id.clone(), task.clone());
        let question = QuestionRecord {
            id: id.clone(),
            text: text.to_owned(),
            asked_at: at,
            closed_at: None,
            answer: None,
        };
        self.touch(run, task, at).questions.push(question);
    }

    /// An answer that defers an audit leaves its question open, so a later answer gets a record of its own.
    fn close_question(
        &mut self,
        run: &Run,
        id: &QuestionId,
        answer: Option<AnswerRecord>,
        at: Timestamp,
    ) {
        let Some(task) = self.askers.get(id).cloned() else {
            return;
        };
        let questions = &self.task(&task).questions;
        let Some(latest) = questions.iter().rposition(|question| question.id == *id) else {
            return;
        };
        let mut question = questions[latest].clone();
        let earlier_end = question.closed_at.replace(at);
        question.answer = answer;
        match earlier_end {
            None => self.touch(run, &task, at).questions[latest] = question,
            Some(asked_at) if question.answer.is_some() => {
                self.touch(run, &task, at).questions.push(QuestionRecord {
                    asked_at,
                    ..question
                });
            }
            Some(_) => {}
        }
    }

    fn withdraw_all_questions(&mut self, run: &Run, at: Timestamp) {
        for id in Vec::from_iter(self.askers.keys().cloned()) {
            self.close_question(run, &id, None, at);
        }
    }
}

impl TaskHistory {
    /// An attempt may end without having started, and ends a second time if its merge fails.
    fn end_attempt(&mut self, completed: &Completed, at: Timestamp) {
        let is_known = self
            .attempts
            .last()
            .is_some_and(|last| last.number == completed.attempt);
        if !is_known {
            self.attempts
                .push(AttemptRecord::new(completed.attempt, at));
        }
        if let Some(attempt) = self.attempts.last_mut() {
            attempt.ended_at = Some(at);
            attempt.result = Some(completed.result);
            attempt.was_abandoned = completed.was_abandoned;
            attempt.cause.clone_from(&completed.cause);
            attempt.refused_by.clone_from(&completed.refused_by);
            attempt.usage = completed.usage.or(attempt.usage);
        }
    }

    /// The attempts for which something was started, and which therefore have files.
    pub fn started_attempts(&self) -> impl DoubleEndedIterator<Item = &AttemptRecord> {
        self.attempts
            .iter()
            .filter(|attempt| attempt.host.is_some())
    }
}

impl AttemptRecord {
    fn new(number: u32, started_at: Timestamp) -> AttemptRecord {
        AttemptRecord {
            number,
            started_at,
            ended_at: None,
            agent: None,
            host: None,
            is_handed_out: false,
            result: None,
            cause: None,
            refused_by: None,
            usage: None,
            was_abandoned: false,
        }
    }
}
