//! The fold: what each event does to a run. It has no clock, disk or policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Cancellation, Divergence, Ending, Run};
use crate::event::settings::NotedSettings;
use crate::event::{CancelRequest, Changed, Event, Recorded, Resumed};
use crate::task::TaskEvent;
use crate::{
    Actor, Contents, FailureKind, MergePhase, Question, QuestionKind, TaskId, TaskRecord,
    TaskState, TermQuestion, Used,
};

/// What an event may have changed for the schedule.
#[derive(Default)]
pub(crate) struct Touched {
    /// These tasks may have finished, be unfinished again, or have been released.
    pub tasks: Vec<TaskId>,
    /// These have other tasks in them than before.
    pub bodies: Vec<TaskId>,
    /// This loop has one more round.
    pub new_round: Option<TaskId>,
    /// Any task may be new or gone.
    pub everything: bool,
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
            stopped: None,
            used: Used::NOTHING,
            raised_limits: BTreeMap::new(),
            released_cleanups: IndexSet::default(),
            undone: IndexSet::default(),
            rate_limited: IndexSet::default(),
            ending: None,
            cancellation: None,
            broken_invariants: vec![],
            event_count: 1,
            rejections: vec![],
            overruled_rejections: vec![],
            glossary_versions: BTreeMap::new(),
            observed_terms: IndexSet::default(),
            noted_terms: FxHashSet::default(),
            mission_senses: BTreeMap::new(),
            output_terms: FxHashMap::default(),
            settings: started.settings.clone().map(NotedSettings::new),
            isolation: started.isolation.clone(),
            workspaces: IndexMap::default(),
            workspace_ids: FxHashMap::default(),
            once_isolated: FxHashSet::default(),
            merge_queue: IndexSet::default(),
            checked_merges: vec![],
            changes: IndexMap::default(),
            tasks: IndexMap::default(),
            active: IndexSet::default(),
            failed: IndexSet::default(),
            questions: IndexMap::default(),
        })
    }

    pub(crate) fn apply(&mut self, recorded: &Recorded) -> Touched {
        let mut touched = Touched::default();
        self.event_count += 1;
        match &recorded.event {
            Event::MissionRunChanged(changed) => {
                self.change_mission(changed);
                touched.everything = true;
            }
            Event::StepsExpanded { steps, items } => {
                for step in steps {
                    self.open_packages(step, items, &recorded.id);
                }
                touched.everything = true;
            }
            Event::GroupOpened(opened) => {
                self.open_group(opened, &recorded.id);
                touched.bodies.push(opened.step_id.clone());
            }
            Event::GroupChanged { step_id, steps } => {
                self.change_group(step_id, steps);
                touched.everything = true;
            }
            Event::ItemsListed { step_id, items } => {
                self.open_list(step_id, items, &recorded.id);
                touched.bodies.push(step_id.clone());
            }
            Event::RoundStarted { step_id, round: 1 } => {
                self.open(step_id, Contents::Rounds, &recorded.id);
                self.add_round(step_id, 1);
                touched.bodies.push(step_id.clone());
            }
            Event::RoundStarted { step_id, round } => {
                // The loop may have run out of rounds before, and have been given more.
                self.transition(step_id, TaskEvent::Opened);
                self.add_round(step_id, *round);
                touched.new_round = Some(step_id.clone());
            }
            Event::FailureTolerated { step_id } => {
                if let Some(failure) = self.task(step_id).state.failure().cloned() {
                    self.finish(step_id, TaskEvent::Tolerated(failure));
                }
                touched.tasks.push(step_id.clone());
            }
            Event::MissionStopped(stopped) => {
                self.stop(stopped);
                touched.tasks.push(stopped.step_id.clone());
            }
            Event::CleanUpReleased { step_id } => {
                self.released_cleanups.insert(step_id.clone());
                touched.tasks.push(step_id.clone());
            }
            Event::AnswerRefused(refused) => self.add_use(&refused.step_id, |used| {
                used.add_call(refused.usage);
                used.agent_calls += 1;
            }),
            Event::InvariantBroken(broken) => self.broken_invariants.push(broken.clone()),
            Event::StepsReset(reset) => self.reset(reset, &mut touched),
            Event::StepChanged(changed) => self.end_watch(changed),
            Event::SettingsNoted(noted) => self.settings = Some(noted.clone()),
            Event::IsolationStarted(isolation) => self.isolation = Some(isolation.clone()),
            Event::WorkspaceOpened(opened) => self.open_workspace(opened),
            Event::WorkspaceReady { step_id, ready } => {
                if let Some(workspace) = self.workspaces.get_mut(step_id) {
                    workspace.ready = Some(ready.clone());
                }
            }
            Event::MergeChecked { step_id, merge } => {
                self.checked_merges.push(merge.clone());
                self.transition(
                    step_id,
                    TaskEvent::MergeMoved(MergePhase::Checked(merge.clone())),
                );
            }
            Event::MergePaused { step_id, obstacle } => {
                self.transition(
                    step_id,
                    TaskEvent::MergeMoved(MergePhase::Paused(obstacle.clone())),
                );
            }
            Event::MergeRestarted { step_id } => {
                self.transition(step_id, TaskEvent::MergeMoved(MergePhase::Unchecked));
            }
            Event::WorkMerged { step_id } => {
                self.close_workspace(step_id);
                self.transition(step_id, TaskEvent::Dequeued);
                touched.tasks.push(step_id.clone());
            }
            Event::WorkKept { step_id, .. } => {
                self.transition(step_id, TaskEvent::Dequeued);
                touched.tasks.push(step_id.clone());
            }
            Event::MissionRunResumed(resumed) => self.resume(resumed),
            Event::MissionRunCompleted { output, .. } => {
                self.ending = Some(Ending::Completed(output.clone()))
            }
            Event::MissionRunEnded { step_id } => {
                let rejection = self
                    .task(step_id)
                    .state
                    .failure()
                    .cloned()
                    .map(Ending::Rejected);
                self.ending = rejection.or(self.stopped.clone().map(Ending::Stopped));
            }
            Event::MissionRunCancelRequested(request) => self.cancel(request, &recorded.actor),
            Event::MissionRunCanceled {} => {
                self.questions.clear();
                self.ending = self.cancellation.clone().map(Ending::Canceled);
            }
            Event::StandardLibraryChanged { stdlib } => self.stdlib.clone_from(stdlib),
            Event::NextStepIssued(issued) => {
                self.start_attempt(issued, recorded.at);
                touched.tasks.push(issued.step_id.clone());
            }
            Event::NextStepClaimed { step_id, agent_id } => {
                let agent = agent_id.clone();
                self.transition(step_id, TaskEvent::Claimed { agent });
            }
            Event::NextStepAutoCompleted(completed) => {
                self.end_attempt(completed, recorded, &mut touched)
            }
            Event::StepSkipped { step_id, why } => {
                self.finish(step_id, TaskEvent::Skipped { why: why.clone() });
                touched.tasks.push(step_id.clone());
            }
            Event::DecisionInputRequested(question) => self.ask(question.clone()),
            Event::GlossaryClarificationRequested(asked) => self.ask(Question {
                id: asked.conflict_id.clone(),
                task: asked.step_id.clone(),
                text: asked.question.clone(),
                kind: QuestionKind::Term(TermQuestion {
                    term: asked.term.clone(),
                    senses: asked.options.clone(),
                    sense_origins: asked.sense_origins.clone(),
                    quotation: asked.quotation.clone(),
                }),
            }),
            Event::DecisionInputAnswered(answered) => {
                if let Some(question) = self.question(&answered.decision_id).cloned() {
                    self.answer(&question, answered, recorded);
                    touched.tasks.push(question.task);
                }
            }
            Event::DecisionInputWithdrawn { decision_id } => self.withdraw(decision_id),
            Event::GlossaryClarificationResolved(resolved) => self.resolve_term(resolved),
            Event::SemanticCheckEvaluated(evaluated) => {
                let conflicts = evaluated.conflict_list.iter();
                self.noted_terms
                    .extend(conflicts.map(|conflict| conflict.term.clone()));
            }
            Event::OutputTermsChecked(checked) => {
                self.noted_terms
                    .extend(checked.uses().map(|used| used.term.clone()));
                self.output_terms
                    .insert(checked.step_id.clone(), checked.clone());
            }
            Event::GenerationBlockedBySemanticConflict(blocked) => {
                let task = self.task_mut(&blocked.step_id);
                task.blocked_text_hash = Some(blocked.input_hash.clone());
                task.has_answered_term = false;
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
            | Event::GlossarySenseUpdated(_)
            | Event::Unknown {} => {}
        }
        touched
    }

    pub(super) fn task_mut(&mut self, id: &TaskId) -> &mut TaskRecord {
        self.tasks.entry(id.clone()).or_insert(TaskRecord::NEW)
    }

    /// The only place where a task's state changes, so that the lists of active, failed and queued tasks stay true.
    pub(super) fn transition(&mut self, id: &TaskId, event: TaskEvent) -> &mut TaskRecord {
        let task = self.tasks.entry(id.clone()).or_insert(TaskRecord::NEW);
        task.state = std::mem::replace(&mut task.state, TaskState::Pending).after(event);
        set_membership(&mut self.active, id, task.state.open_attempt().is_some());
        set_membership(&mut self.failed, id, task.state.failure().is_some());
        set_membership(
            &mut self.merge_queue,
            id,
            task.state.queued_merge().is_some(),
        );
        task
    }

    pub(super) fn finish(&mut self, id: &TaskId, event: TaskEvent) {
        self.finish_without_merge(id, event);
        self.queue_if_last(id);
    }

    pub(super) fn finish_without_merge(&mut self, id: &TaskId, event: TaskEvent) {
        self.undone.shift_remove(id);
        self.rate_limited.shift_remove(id);
        let task = self.transition(id, event);
        task.feedback = None;
        task.redo = None;
        task.done_on_other_side = None;
    }

    fn resume(&mut self, resumed: &Resumed) {
        self.broken_invariants.clear();
        for id in std::mem::take(&mut self.rate_limited) {
            self.task_mut(&id).rate_limits = 0;
        }
        let stopping = self.failures().filter(|failure| !failure.is_handled);
        for failure in stopping.cloned().collect::<Vec<_>>() {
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

    /// A second request can only give up the clean-ups. Who canceled the run, and why, stays as it was.
    fn cancel(&mut self, request: &CancelRequest, by: &Actor) {
        let earlier = self.cancellation.take();
        let earlier = earlier.as_deref();
        self.cancellation = Some(Arc::new(Cancellation {
            by: earlier.map_or(by, |earlier| &earlier.by).clone(),
            reason: earlier
                .and_then(|earlier| earlier.reason.clone())
                .or(request.reason.clone()),
            skips_cleanups: request.skips_cleanups,
        }));
        self.questions.clear();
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
        let known: FxHashSet<TaskId> = self.all_tasks().into_iter().collect();
        let gone = self
            .active
            .union(&self.failed)
            .chain(&self.merge_queue)
            .filter(|id| !known.contains(*id));
        for id in gone.cloned().collect::<Vec<_>>() {
            self.transition(&id, TaskEvent::Reset);
        }
        // The edit may have taken away what dealt with a failure.
        for id in self.failed.clone() {
            if let TaskState::Failed(failure) = &mut self.task_mut(&id).state {
                Arc::make_mut(failure).is_handled = false;
            }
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

fn set_membership(set: &mut IndexSet<TaskId, FxBuildHasher>, id: &TaskId, is_member: bool) {
    if is_member {
        set.insert(id.clone());
    } else {
        set.shift_remove(id);
    }
}
