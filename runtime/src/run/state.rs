//! The state of a run: a fold of its events. No clock, disk or policy, and no mission either.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use kittyc_compiler::{Frozen, Target, Verdict};

use super::event::{
    Actor, Answered, Completed, Effect, Event, Fault, Issued, Item, Question, Recorded, Reset,
    Started, StepResult,
};
use crate::Reply;
use crate::decisions::StepState;
use crate::glossary::event::{Clarification, Resolved};

#[derive(Debug)]
pub struct Run {
    pub id: String,
    pub started: Arc<Started>,
    pub key: String,
    pub target: Target,
    pub source: Arc<Frozen>,
    pub order: Vec<String>,
    pub inputs: BTreeMap<String, String>,
    pub agent: Option<String>,
    pub jobs: Option<usize>,
    pub mode: Option<Verdict>,
    steps: rustc_hash::FxHashMap<String, StepRun>,
    /// The work packages that each `for_each` step goes through.
    pub items: BTreeMap<String, Arc<[Item]>>,
    /// Attempts that have begun and not ended.
    pub active: IndexMap<String, Issued>,
    pub questions: IndexMap<String, Question>,
    pub failed: IndexSet<String>,
    /// The steps that cannot be tried until a person has put something right.
    pub setup_failures: IndexMap<String, Setback>,
    /// Steps in the order they finished, so that the planner can catch up on just the new ones.
    pub finished: Vec<String>,
    /// The last event after which the planner must start over.
    pub epoch: String,
    pub ending: Option<Ending>,
    pub glossary_versions: BTreeMap<String, String>,
    pub observed_terms: IndexSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct StepRun {
    pub outcome: Option<StepState>,
    pub attempts: u32,
    /// Since the last `resume`.
    pub failures: u32,
    /// How many of those were its agent breaking off, since the work last came back.
    pub agent_faults: u32,
    /// It may have had its effect, so a `once` step is not started again.
    pub is_spent: bool,
    /// It was sent back or rerun, so it is done again whatever its work package's lane says.
    pub is_wanted_again: bool,
    /// Its work package's latest move at that time. After a newer move, the lane counts again.
    pub wanted_since_move: Option<String>,
    pub output: Option<String>,
    pub skipped_because: Option<String>,
    /// What the next attempt is told.
    pub setback: Option<Setback>,
    /// The answer to a question that is neither an input nor an audit.
    pub reply: Option<(Reply, Actor)>,
    /// The hash of its text when the glossary gate stopped it.
    pub blocked_on: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Setback {
    pub step: String,
    pub attempt: u32,
    /// None for a rejected audit.
    pub result: Option<StepResult>,
    pub cause: String,
    pub fault: Option<Fault>,
    pub advice: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Ending {
    Completed,
    Rejected(Setback),
}

static UNTOUCHED: StepRun = StepRun {
    outcome: None,
    attempts: 0,
    failures: 0,
    agent_faults: 0,
    is_spent: false,
    is_wanted_again: false,
    wanted_since_move: None,
    output: None,
    skipped_because: None,
    setback: None,
    reply: None,
    blocked_on: None,
};

impl Run {
    pub fn fold(run: &mut Option<Run>, recorded: &Recorded) {
        match (&mut *run, &recorded.event) {
            (Some(run), _) => run.apply(recorded),
            (None, Event::MissionRunStarted(started)) => *run = Some(Run::new(recorded, started)),
            (None, _) => {}
        }
    }

    fn new(recorded: &Recorded, started: &Arc<Started>) -> Run {
        Run {
            id: recorded.run_id.clone(),
            started: started.clone(),
            key: started.mission_type.clone(),
            target: started.target.clone(),
            source: started.source.clone(),
            order: started.steps.clone(),
            inputs: started.inputs.clone(),
            agent: started.agent.clone(),
            jobs: started.jobs,
            mode: None,
            steps: Default::default(),
            items: BTreeMap::new(),
            active: IndexMap::new(),
            questions: IndexMap::new(),
            failed: IndexSet::new(),
            setup_failures: IndexMap::new(),
            finished: vec![],
            epoch: recorded.id.clone(),
            ending: None,
            glossary_versions: BTreeMap::new(),
            observed_terms: IndexSet::new(),
        }
    }

    pub fn step(&self, id: &str) -> &StepRun {
        self.steps.get(id).unwrap_or(&UNTOUCHED)
    }

    fn step_mut(&mut self, id: &str) -> &mut StepRun {
        self.steps.entry(id.to_owned()).or_default()
    }

    pub fn is_finished(&self, id: &str) -> bool {
        matches!(
            self.step(id).outcome,
            Some(StepState::Done | StepState::Skipped)
        )
    }

    /// Without the rejected audits, which only send the work back, and whose count no `resume` renews.
    pub fn failed_steps(&self) -> impl Iterator<Item = &String> {
        self.failed.iter().filter(|id| {
            self.step(id)
                .setback
                .as_ref()
                .is_some_and(|setback| setback.result.is_some())
        })
    }

    /// Whether a step has failed in a way that `resume` tries again.
    pub fn needs_resume(&self) -> bool {
        self.failed_steps().next().is_some() || !self.setup_failures.is_empty()
    }

    pub fn state_of(&self, id: &str) -> StepState {
        match self.active.get(id) {
            Some(issued) if issued.handed_out => StepState::Waiting,
            Some(_) => StepState::Running,
            None if self.setup_failures.contains_key(id) => StepState::Failed,
            None if self.questions.values().any(|question| question.holds(id)) => {
                StepState::Waiting
            }
            None => self.step(id).outcome.unwrap_or(StepState::Pending),
        }
    }

    fn apply(&mut self, recorded: &Recorded) {
        if matches!(
            recorded.event,
            Event::MissionRunChanged { .. } | Event::StepsExpanded { .. } | Event::StepsReset(_)
        ) {
            self.epoch.clone_from(&recorded.id);
        }
        match &recorded.event {
            Event::MissionRunChanged {
                source,
                steps,
                taken_over_by,
                ..
            } => {
                self.change(source, steps);
                if let Some(successor) = taken_over_by {
                    self.key.clone_from(&successor.key);
                    self.target = successor.target.clone();
                }
            }
            Event::MissionRunResumed {
                inputs,
                agent,
                jobs,
            } => {
                self.failed_steps()
                    .cloned()
                    .collect::<Vec<_>>()
                    .iter()
                    .for_each(|id| {
                        let step = self.step_mut(id);
                        step.failures = 0;
                        step.agent_faults = 0;
                    });
                self.setup_failures.clear();
                self.inputs.extend(inputs.clone());
                self.questions.retain(|_, question| {
                    question
                        .input_key
                        .as_ref()
                        .is_none_or(|key| !inputs.contains_key(key))
                });
                (self.agent, self.jobs) = (agent.clone().or(self.agent.take()), jobs.or(self.jobs));
            }
            Event::MissionRunCompleted { .. } => self.ending = Some(Ending::Completed),
            Event::NextStepIssued(issued) => {
                let step = self.step_mut(&issued.step_id);
                (step.outcome, step.attempts, step.is_spent, step.blocked_on) =
                    (None, issued.attempt, true, None);
                self.failed.shift_remove(&issued.step_id);
                self.setup_failures.shift_remove(&issued.step_id);
                self.active.insert(issued.step_id.clone(), issued.clone());
            }
            Event::NextStepClaimed { step_id, agent_id } => {
                self.active
                    .entry(step_id.clone())
                    .and_modify(|issued| issued.agent_id = Some(agent_id.clone()));
            }
            Event::NextStepAutoCompleted(completed) => self.complete(completed),
            Event::StepSkipped { step_id, why } => {
                self.finish(step_id, StepState::Skipped).skipped_because = Some(why.clone())
            }
            Event::StepsExpanded { steps, items } => {
                let items: Arc<[Item]> = items.as_slice().into();
                self.items
                    .extend(steps.iter().map(|step| (step.clone(), items.clone())));
            }
            Event::StepsReset(reset) => self.reset(reset),
            Event::DecisionInputRequested(question) => self.ask(question.clone()),
            Event::GlossaryClarificationRequested(asked) => {
                let Clarification {
                    conflict_id: decision_id,
                    step_id,
                    question,
                    options,
                    ..
                } = asked.clone();
                self.ask(Question {
                    decision_id,
                    step_id,
                    question,
                    options,
                    ..Question::default()
                });
            }
            Event::DecisionInputWithdrawn { decision_id }
            | Event::GlossaryClarificationResolved(Resolved {
                conflict_id: decision_id,
                ..
            }) => {
                self.questions.shift_remove(decision_id);
            }
            Event::GenerationBlockedBySemanticConflict(blocked) => {
                let step = self.step_mut(&blocked.step_id);
                (step.blocked_on, step.reply) = (Some(blocked.input_hash.clone()), None);
            }
            Event::GlossaryScopeActivated {
                scope_id,
                glossary_version_id,
            } => {
                self.glossary_versions
                    .insert(scope_id.clone(), glossary_version_id.clone());
            }
            Event::TermCandidateObserved(observed) => {
                _ = self.observed_terms.insert(observed.term.clone())
            }
            Event::DecisionInputAnswered(answered) => self.answer(answered, &recorded.actor),
            Event::PolicyDecided {
                verdict,
                step_id: None,
            } if verdict.decision == "mode" => self.mode = Some((**verdict).clone()),
            _ => {}
        }
    }

    fn ask(&mut self, mut question: Question) {
        // It is being tried again, and must not look failed while it waits.
        if self.failed.shift_remove(&question.step_id) {
            self.step_mut(&question.step_id).outcome = None;
        }
        if let Some(earlier) = self.questions.get(&question.decision_id) {
            question.also_holds = earlier
                .also_holds
                .iter()
                .chain([&earlier.step_id])
                .cloned()
                .collect();
        }
        self.questions
            .insert(question.decision_id.clone(), question);
    }

    /// Questions are asked anew, since their words or options may have changed. Accepting the change also
    /// confirms the new text of a step that the glossary gate stopped.
    fn change(&mut self, source: &Arc<Frozen>, steps: &[String]) {
        (self.source, self.order) = (source.clone(), steps.to_vec());
        self.questions.clear();
        self.steps
            .values_mut()
            .for_each(|step| step.blocked_on = None);
        let stays = |id: &String| {
            steps.iter().any(|step| {
                id == step
                    || id
                        .strip_prefix(step)
                        .is_some_and(|item| item.starts_with('['))
            })
        };
        self.active.retain(|id, _| stays(id));
        self.setup_failures.retain(|id, _| stays(id));
        self.failed.retain(stays);
    }

    fn finish(&mut self, id: &str, outcome: StepState) -> &mut StepRun {
        self.finished.push(id.to_owned());
        self.failed.shift_remove(id);
        let step = self.step_mut(id);
        (step.outcome, step.setback, step.is_wanted_again) = (Some(outcome), None, false);
        step
    }

    fn fail(&mut self, setback: Setback) {
        self.failed.insert(setback.step.clone());
        let step = self.step_mut(&setback.step);
        step.failures += 1;
        if setback.fault == Some(Fault::Agent) {
            step.agent_faults += 1;
        }
        step.is_spent &= setback.result != Some(StepResult::Failed);
        (step.outcome, step.setback, step.reply) = (Some(StepState::Failed), Some(setback), None);
    }

    fn complete(&mut self, completed: &Completed) {
        let id = &completed.step_id;
        self.active.shift_remove(id);
        self.step_mut(id).attempts = completed.attempt;
        let setback = || Setback {
            step: id.clone(),
            attempt: completed.attempt,
            result: Some(completed.result),
            cause: completed.cause.clone().unwrap_or_default(),
            fault: completed.fault,
            advice: completed.advice.clone(),
        };
        match completed.result {
            StepResult::Success => {
                self.finish(id, StepState::Done).output = completed.output.clone()
            }
            _ if completed.fault == Some(Fault::Setup) => {
                let step = self.step_mut(id);
                step.attempts = completed.attempt.saturating_sub(1);
                step.is_spent = false;
                self.setup_failures.insert(id.clone(), setback());
            }
            StepResult::Interrupted => {}
            _ => self.fail(setback()),
        }
    }

    fn reset(&mut self, reset: &Reset) {
        // A step that is rerun is still told what it would have been told.
        let setback = |id| {
            self.step(reset.sent_by.as_ref().unwrap_or(id))
                .setback
                .clone()
        };
        let setbacks: Vec<_> = reset.back_to.iter().map(setback).collect();
        let counting: IndexSet<&String> = reset.counting.iter().collect();
        for id in &reset.steps {
            self.failed.shift_remove(id);
            self.setup_failures.shift_remove(id);
            self.active.shift_remove(id);
            self.questions.retain(|_, question| question.step_id != *id);
            let step = self.step_mut(id);
            let failures = if counting.contains(id) {
                step.failures - step.agent_faults
            } else {
                0
            };
            *step = StepRun {
                attempts: step.attempts,
                is_spent: step.is_spent,
                failures,
                ..StepRun::default()
            };
        }
        for (id, setback) in reset.back_to.iter().zip(setbacks) {
            let step = self.step_mut(id);
            (step.setback, step.is_wanted_again) = (setback, true);
            step.wanted_since_move = reset.last_moves.get(id).cloned();
            step.is_spent &= reset.sent_by.is_some();
        }
        self.items.retain(|step, _| !reset.collapse.contains(step));
    }

    fn answer(&mut self, answered: &Answered, actor: &Actor) {
        let Some(question) = self.questions.get(&answered.decision_id) else {
            return;
        };
        let (effect, reply) = (
            question.effects.get(&answered.reply.answer).copied(),
            &answered.reply,
        );
        if effect == Some(Effect::Waits) {
            return;
        }
        let (id, input_key) = (question.step_id.clone(), question.input_key.clone());
        self.questions.shift_remove(&answered.decision_id);
        let Some(effect) = effect else {
            return match input_key {
                Some(key) => _ = self.inputs.insert(key, reply.answer.clone()),
                None => self.step_mut(&id).reply = Some((reply.clone(), actor.clone())),
            };
        };
        self.step_mut(&id).attempts += 1;
        if effect == Effect::Approves {
            self.finish(&id, StepState::Done).output = Some(reply.note.clone().unwrap_or_default());
            return;
        }
        let note = reply
            .note
            .as_ref()
            .map(|note| format!(": {note}"))
            .unwrap_or_default();
        let cause = format!("was rejected by {}{note}", actor.actor_id);
        let setback = Setback {
            attempt: self.step(&id).attempts,
            step: id,
            result: None,
            cause,
            fault: None,
            advice: None,
        };
        self.ending = (effect == Effect::EndsRun).then(|| Ending::Rejected(setback.clone()));
        self.fail(setback);
    }
}
