//! The fold: what each event does to a run. It has no clock, disk or policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::{Divergence, Ending, OpenQuestion, Rejection, Run};
use crate::event::{
    Answered, Changed, Completed, Event, Fault, Issued, Recorded, Reset, Resumed, StepResult,
};
use crate::task::{Redo, Reply, TaskEvent};
use crate::{
    AnswerEffect, FailureKind, Question, QuestionKind, RecordedFailure, TaskId, TaskRecord,
    TaskState,
};

/// What an event may have changed for the schedule.
pub(crate) enum Touched {
    /// These tasks may have finished, or be unfinished again.
    Tasks(Vec<TaskId>),
    /// The run has other tasks than before.
    Everything,
}

impl Run {
    /// Folds a run's events, first to last. `dropped_sides` are the sides of its forks that were not kept.
    /// None if the first event starts no run.
    pub fn replay<'e>(
        events: impl IntoIterator<Item = &'e Recorded>,
        dropped_sides: &[Divergence],
    ) -> Option<Run> {
        let mut events = events.into_iter();
        let mut run = Run::started_by(events.next()?)?;
        for recorded in events {
            run.apply(recorded);
            if let Event::MissionRunForkResolved { supersedes, .. } = &recorded.event {
                for side in dropped_sides {
                    if supersedes.contains(&side.last_event) {
                        run.remember_dropped_side(side);
                    }
                }
            }
        }
        Some(run)
    }

    fn started_by(recorded: &Recorded) -> Option<Run> {
        let Event::MissionRunStarted(started) = &recorded.event else {
            return None;
        };
        Some(Run {
            id: recorded.run_id.clone(),
            started: started.clone(),
            key: started.mission_type.clone(),
            target: started.target.clone(),
            source: started.source.clone(),
            stdlib: started.stdlib.clone(),
            steps: started.steps.iter().cloned().collect(),
            inputs: started.inputs.clone(),
            agent: started.agent.clone(),
            jobs: started.jobs,
            mode_decision: None,
            items: BTreeMap::new(),
            ending: None,
            rejections: vec![],
            overruled_rejections: vec![],
            glossary_versions: BTreeMap::new(),
            observed_terms: IndexSet::default(),
            tasks: IndexMap::default(),
            active: IndexSet::default(),
            failed: IndexSet::default(),
            questions: IndexMap::default(),
        })
    }

    pub(crate) fn apply(&mut self, recorded: &Recorded) -> Touched {
        let mut touched = Vec::new();
        match &recorded.event {
            Event::MissionRunChanged(changed) => {
                self.change_mission(changed);
                return Touched::Everything;
            }
            Event::StepsExpanded { steps, items } => {
                for step in steps {
                    self.items.insert(step.clone(), items.clone());
                }
                return Touched::Everything;
            }
            Event::StepsReset(reset) => {
                self.reset(reset);
                if !reset.collapse.is_empty() {
                    return Touched::Everything;
                }
                touched.clone_from(&reset.steps);
            }
            Event::MissionRunResumed(resumed) => self.resume(resumed),
            Event::MissionRunCompleted { .. } => self.ending = Some(Ending::Completed),
            Event::StandardLibraryChanged { stdlib } => self.stdlib.clone_from(stdlib),
            Event::NextStepIssued(issued) => {
                self.start_attempt(issued);
                touched.push(issued.step_id.clone());
            }
            Event::NextStepClaimed { step_id, agent_id } => {
                let agent = agent_id.clone();
                self.transition(step_id, TaskEvent::Claimed { agent });
            }
            Event::NextStepAutoCompleted(completed) => {
                self.end_attempt(completed, &recorded.id);
                touched.push(completed.step_id.clone());
            }
            Event::StepSkipped { step_id, why } => {
                self.finish(step_id, TaskEvent::Skipped { why: why.clone() });
                touched.push(step_id.clone());
            }
            Event::DecisionInputRequested(question) => self.ask(question.clone()),
            Event::GlossaryClarificationRequested(asked) => self.ask(Question {
                id: asked.conflict_id.clone(),
                task: asked.step_id.clone(),
                text: asked.question.clone(),
                kind: QuestionKind::Term {
                    term: asked.term.clone(),
                    senses: asked.options.clone(),
                },
            }),
            Event::DecisionInputAnswered(answered) => {
                if let Some(question) = self.question(&answered.decision_id).cloned() {
                    self.answer(&question, answered, recorded);
                    touched.push(question.task);
                }
            }
            Event::DecisionInputWithdrawn { decision_id } => {
                self.questions.shift_remove(decision_id);
            }
            Event::GlossaryClarificationResolved(resolved) => {
                self.questions.shift_remove(&resolved.conflict_id);
            }
            Event::GenerationBlockedBySemanticConflict(blocked) => {
                let task = self.task_mut(&blocked.step_id);
                task.blocked_text_hash = Some(blocked.input_hash.clone());
                task.reply = None;
            }
            Event::GlossaryScopeActivated {
                scope_id,
                glossary_version_id,
            } => {
                self.glossary_versions
                    .insert(scope_id.clone(), glossary_version_id.clone());
            }
            Event::TermCandidateObserved(observed) => {
                self.observed_terms.insert(observed.term.clone());
            }
            Event::PolicyDecided { step_id, record } => match step_id {
                Some(task) => {
                    let latest = &mut self.task_mut(task).decisions;
                    latest.retain(|earlier| earlier.first.decision != record.first.decision);
                    latest.push(record.clone());
                }
                None if record.first.decision == "mode" => {
                    self.mode_decision = Some(record.clone())
                }
                None => {}
            },
            Event::MissionRunStarted(_)
            | Event::MissionRunForkResolved { .. }
            | Event::StepCheckpointed(_)
            | Event::SemanticCheckEvaluated(_)
            | Event::GlossarySenseUpdated(_)
            | Event::Unknown {} => {}
        }
        Touched::Tasks(touched)
    }

    fn task_mut(&mut self, id: &TaskId) -> &mut TaskRecord {
        self.tasks.entry(id.clone()).or_insert(TaskRecord::NEW)
    }

    /// The only place where a task's state changes, so that the lists of active and failed tasks stay true.
    fn transition(&mut self, id: &TaskId, event: TaskEvent) -> &mut TaskRecord {
        let task = self.tasks.entry(id.clone()).or_insert(TaskRecord::NEW);
        task.state = std::mem::replace(&mut task.state, TaskState::Pending).after(event);
        set_membership(&mut self.active, id, task.state.open_attempt().is_some());
        set_membership(&mut self.failed, id, task.state.failure().is_some());
        task
    }

    fn start_attempt(&mut self, issued: &Issued) {
        let task = self.transition(&issued.step_id, TaskEvent::Issued(Arc::new(issued.clone())));
        task.attempts = issued.attempt;
        task.may_have_acted = true;
        task.blocked_text_hash = None;
    }

    fn end_attempt(&mut self, completed: &Completed, event_id: &str) {
        let id = &completed.step_id;
        let task = self.task_mut(id);
        task.attempts = completed.attempt;
        task.last_end_event = Some(event_id.to_owned());
        let failure = |kind| {
            Arc::new(RecordedFailure {
                task: id.clone(),
                attempt: completed.attempt,
                kind,
                cause: completed.cause.clone().unwrap_or_default(),
                advice: completed.advice.clone(),
            })
        };
        match (completed.result, completed.fault) {
            (StepResult::Success, _) => {
                let output = completed.output.clone();
                self.finish(id, TaskEvent::Succeeded { output });
            }
            (_, Some(Fault::Setup | Fault::Gate)) => {
                let task = self.transition(id, TaskEvent::LackedSetup(failure(FailureKind::Setup)));
                // This attempt does not count, so its number is used again.
                task.attempts = completed.attempt.saturating_sub(1);
            }
            (StepResult::Interrupted, _) => {
                self.transition(id, TaskEvent::Interrupted);
            }
            (_, Some(Fault::Agent)) => self.fail(failure(FailureKind::AgentBrokeOff)),
            (result, None) => self.fail(failure(FailureKind::Work(result))),
        }
        if had_no_effect(completed) {
            self.task_mut(id).may_have_acted = false;
        }
    }

    fn finish(&mut self, id: &TaskId, event: TaskEvent) {
        let task = self.transition(id, event);
        task.feedback = None;
        task.redo = None;
        task.done_on_other_side = None;
    }

    fn fail(&mut self, failure: Arc<RecordedFailure>) {
        let task = self.transition(&failure.task, TaskEvent::Failed(failure.clone()));
        if failure.kind == FailureKind::AgentBrokeOff {
            task.agent_failures += 1;
        } else {
            task.work_failures += 1;
        }
        task.feedback = Some(failure);
        task.reply = None;
    }

    fn ask(&mut self, question: Question) {
        self.transition(&question.task, TaskEvent::Asked);
        let mut also_holds = Vec::new();
        if let Some(earlier) = self.questions.get(&question.id) {
            also_holds.clone_from(&earlier.also_holds);
            also_holds.push(earlier.question.task.clone());
        }
        self.questions.insert(
            question.id.clone(),
            OpenQuestion {
                question,
                also_holds,
            },
        );
    }

    fn answer(&mut self, question: &Question, answered: &Answered, recorded: &Recorded) {
        match (&question.kind, question.effect_of(&answered.answer)) {
            (_, Some(AnswerEffect::Waits)) => return,
            (_, Some(AnswerEffect::Approves)) => {
                self.task_mut(&question.task).attempts += 1;
                let output = Some(answered.note.clone().unwrap_or_default());
                self.finish(&question.task, TaskEvent::Succeeded { output });
            }
            (_, Some(effect @ (AnswerEffect::SendsBack | AnswerEffect::EndsRun))) => {
                let rejection = Rejection {
                    event_id: recorded.id.clone(),
                    audit: question.task.clone(),
                    by: recorded.actor.clone(),
                    note: answered.note.clone(),
                };
                self.reject(rejection, effect);
            }
            (QuestionKind::Input { name, .. }, None) => {
                self.inputs.insert(name.clone(), answered.answer.clone());
            }
            (_, None) => {
                self.task_mut(&question.task).reply = Some(Box::new(Reply {
                    actor: recorded.actor.clone(),
                    answer: answered.answer.clone(),
                    note: answered.note.clone(),
                }));
            }
        }
        self.questions.shift_remove(&question.id);
    }

    fn reject(&mut self, rejection: Rejection, effect: AnswerEffect) {
        let audit = self.task_mut(&rejection.audit);
        audit.attempts += 1;
        let failure = Arc::new(RecordedFailure {
            task: rejection.audit.clone(),
            attempt: audit.attempts,
            kind: FailureKind::Rejection,
            cause: rejection.cause(),
            advice: None,
        });
        if effect == AnswerEffect::EndsRun {
            self.ending = Some(Ending::Rejected(failure.clone()));
        }
        self.fail(failure);
        self.rejections.push(rejection);
    }

    fn resume(&mut self, resumed: &Resumed) {
        for failure in self.failures().cloned().collect::<Vec<_>>() {
            let task = self.transition(&failure.task, TaskEvent::Resumed);
            // Rejections are never forgiven, or `resume` would make a loop of reworks endless.
            if matches!(
                failure.kind,
                FailureKind::Work(_) | FailureKind::AgentBrokeOff
            ) {
                task.work_failures = 0;
                task.agent_failures = 0;
            }
        }
        self.inputs.extend(resumed.inputs.clone());
        self.questions.retain(|_, open| match &open.question.kind {
            QuestionKind::Input { name, .. } => !resumed.inputs.contains_key(name),
            _ => true,
        });
        if resumed.agent.is_some() {
            self.agent.clone_from(&resumed.agent);
        }
        if resumed.jobs.is_some() {
            self.jobs = resumed.jobs;
        }
    }

    fn reset(&mut self, reset: &Reset) {
        // A task that is rerun is still told what it would have been told.
        let feedback_for = |id| {
            self.task(reset.sent_by.as_ref().unwrap_or(id))
                .feedback
                .clone()
        };
        let feedback: Vec<_> = reset.back_to.iter().map(feedback_for).collect();
        let keeps_count: IndexSet<&TaskId, FxBuildHasher> = reset.counting.iter().collect();
        for id in &reset.steps {
            self.questions.retain(|_, open| open.question.task != *id);
            let task = self.transition(id, TaskEvent::Reset);
            *task = TaskRecord {
                attempts: task.attempts,
                may_have_acted: task.may_have_acted,
                work_failures: if keeps_count.contains(id) {
                    task.work_failures
                } else {
                    0
                },
                decisions: std::mem::take(&mut task.decisions),
                ..TaskRecord::NEW
            };
        }
        let is_rerun = reset.sent_by.is_none();
        for (id, feedback) in reset.back_to.iter().zip(feedback) {
            let task = self.task_mut(id);
            task.feedback = feedback;
            task.redo = Some(Redo {
                last_move: reset.last_moves.get(id).cloned(),
            });
            // Only a person's `--rerun` of this very task lets a `once` step act again.
            if is_rerun {
                task.may_have_acted = false;
            }
        }
        for step in &reset.collapse {
            self.items.remove(step);
        }
    }

    fn change_mission(&mut self, changed: &Changed) {
        self.source = changed.source.clone();
        self.steps = changed.steps.iter().cloned().collect();
        self.stdlib.clone_from(&changed.stdlib);
        if let Some(successor) = &changed.taken_over_by {
            self.key.clone_from(&successor.key);
            self.target = successor.target.clone();
        }
        // Questions are asked anew, since their words or options may have changed.
        self.questions.clear();
        // Accepting the change also confirms the new text of a step that the glossary gate stopped.
        for task in self.tasks.values_mut() {
            task.blocked_text_hash = None;
        }
        let mut gone: IndexSet<TaskId, FxBuildHasher> =
            self.active.union(&self.failed).cloned().collect();
        for step in &self.steps {
            gone.swap_remove(step.as_str());
            for item_task in self.item_tasks(step) {
                gone.swap_remove(&item_task);
            }
        }
        for id in gone {
            self.transition(&id, TaskEvent::Reset);
        }
    }

    /// The side's events no longer count, but what its steps did to the world cannot be undone.
    fn remember_dropped_side(&mut self, side: &Divergence) {
        for id in &side.acted {
            self.task_mut(id).may_have_acted = true;
        }
        for completed in &side.succeeded {
            if !self.is_finished(&completed.step_id) {
                self.task_mut(&completed.step_id).done_on_other_side =
                    Some(Box::new(completed.clone()));
            }
        }
        for rejection in &side.rejections {
            if !self.overruled_rejections.contains(rejection) {
                self.overruled_rejections.push(rejection.clone());
            }
        }
    }
}

impl Rejection {
    /// It follows "the audit".
    pub fn cause(&self) -> String {
        match &self.note {
            Some(note) => format!("was rejected by {}: {note}", self.by.actor_id),
            None => format!("was rejected by {}", self.by.actor_id),
        }
    }
}

/// Whether an attempt is trusted to have changed nothing, so that a `once` step may be started again.
fn had_no_effect(completed: &Completed) -> bool {
    if completed.failed_midway {
        return false;
    }
    match completed.fault {
        // The work could not begin.
        Some(Fault::Setup) => true,
        // The work is done, and only the review gate is stuck.
        Some(Fault::Gate) => false,
        // A step that says of itself that it failed is believed.
        Some(Fault::Agent) | None => completed.result == StepResult::Failed,
    }
}

fn set_membership(set: &mut IndexSet<TaskId, FxBuildHasher>, id: &TaskId, is_member: bool) {
    if is_member {
        set.insert(id.clone());
    } else {
        set.shift_remove(id);
    }
}
