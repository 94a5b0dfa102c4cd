//! What must be true of every log of a nested mission. It knows the tree only from the names of the tasks.

use std::collections::BTreeSet;
use std::sync::Arc;

use kittyc_engine::event::{Event, StepResult};

use crate::missions::RandomMission;
use crate::model::{Model, Violation};
use crate::nested::{Outline, Outlines};

#[derive(Clone)]
pub struct NestedModel {
    outlines: Arc<Outlines>,
    finished: BTreeSet<String>,
    running: BTreeSet<String>,
    /// The tasks that a clean-up is to undo: they have been started, and it has not been since.
    to_undo: BTreeSet<String>,
    /// Those of them that have succeeded.
    set_up: BTreeSet<String>,
    /// The tasks that a clean-up has undone, and that have not been started since.
    undone: BTreeSet<String>,
}

/// A step in one place: `fix[a]#2/edit[b]` is the step `edit` in the group `fix[a]#2/`.
struct Place<'t> {
    group: &'t str,
    step: &'t str,
}

impl<'t> Place<'t> {
    fn of(task: &'t str) -> Place<'t> {
        let (group, name) = task.split_at(task.rfind('/').map_or(0, |slash| slash + 1));
        let step = name.split(['[', '#']).next().unwrap_or(name);
        Place { group, step }
    }

    /// The task's own place, and those of the groups around it.
    fn all_of(task: &'t str) -> impl Iterator<Item = Place<'t>> {
        std::iter::successors(Some(Place::of(task)), |place| {
            place.group.strip_suffix('/').map(Place::of)
        })
    }

    fn sibling(&self, step: &str) -> String {
        format!("{}{step}", self.group)
    }
}

fn is_inside(task: &str, outer: &str) -> bool {
    task.strip_prefix(outer)
        .is_some_and(|rest| rest.starts_with(['[', '#', '/']))
}

impl NestedModel {
    pub fn new(outlines: Outlines) -> NestedModel {
        NestedModel {
            outlines: Arc::new(outlines),
            finished: BTreeSet::new(),
            running: BTreeSet::new(),
            to_undo: BTreeSet::new(),
            set_up: BTreeSet::new(),
            undone: BTreeSet::new(),
        }
    }

    fn outline(&self, place: &Place) -> Outline {
        self.outlines.get(place.step).cloned().unwrap_or_default()
    }

    fn start(&mut self, mission: &RandomMission, task: &str) -> Result<(), Violation> {
        if self.finished.contains(task) || !self.running.insert(task.to_owned()) {
            return Err(format!("`{task}` was repeated"));
        }
        if self.running.len() > mission.program.mission.max_parallel {
            return Err(format!("`{task}` started with no slot free"));
        }
        for place in Place::all_of(task) {
            self.check_due(task, &place)?;
        }
        if self.set_up.contains(task) {
            return Err(format!("`{task}` was done again with no clean-up between"));
        }
        let place = Place::of(task);
        if let Some(step) = self.outline(&place).undoes {
            let undone = place.sibling(&step);
            if !self.to_undo.remove(&undone) && !self.undone.contains(&undone) {
                return Err(format!("`{task}` undoes `{undone}`, which never started"));
            }
            self.set_up.remove(&undone);
            self.undone.insert(undone);
        }
        if self
            .outlines
            .values()
            .any(|other| other.undoes.as_deref() == Some(place.step))
        {
            self.to_undo.insert(task.to_owned());
            self.undone.remove(task);
        }
        Ok(())
    }

    fn check_due(&self, task: &str, place: &Place) -> Result<(), Violation> {
        let outline = self.outline(place);
        let whole = place.sibling(place.step);
        if outline.runs_one_at_a_time
            && self
                .running
                .iter()
                .filter(|other| is_inside(other, &whole))
                .count()
                > 1
        {
            return Err(format!("`{task}` started beside another in `{whole}`"));
        }
        if outline.is_cleanup {
            for step in &outline.upstream {
                let awaited = place.sibling(step);
                if self
                    .running
                    .iter()
                    .any(|other| *other == awaited || is_inside(other, &awaited))
                {
                    return Err(format!("`{task}` started while `{awaited}` was running"));
                }
            }
            return Ok(());
        }
        for step in &outline.depends_on {
            if !self.finished.contains(&place.sibling(step)) {
                return Err(format!("`{task}` went ahead of `{}`", place.sibling(step)));
            }
        }
        // A step that was itself undone may be done again only for the sake of a clean-up that has failed.
        if self.undone.contains(task) {
            return Ok(());
        }
        // A step between another and its clean-up needs what that other step has set up.
        for cleanup in self
            .outlines
            .values()
            .filter(|other| other.upstream.iter().any(|step| step == place.step))
        {
            if let Some(step) = cleanup
                .undoes
                .as_ref()
                .filter(|step| outline.upstream.contains(step))
                && self.undone.contains(&place.sibling(step))
            {
                return Err(format!("`{task}` started although `{step}` was undone"));
            }
        }
        Ok(())
    }

    fn start_over(&mut self, outer: &str) {
        self.finished
            .retain(|task| task != outer && !is_inside(task, outer));
    }
}

impl Model for NestedModel {
    fn observe(&mut self, mission: &RandomMission, event: &Event) -> Result<(), Violation> {
        match event {
            Event::NextStepIssued(issued) => self.start(mission, issued.step_id.as_str())?,
            Event::NextStepAutoCompleted(completed) => {
                self.running.remove(completed.step_id.as_str());
                if completed.result == StepResult::Success {
                    self.finished.insert(completed.step_id.to_string());
                    self.set_up
                        .extend(self.to_undo.get(completed.step_id.as_str()).cloned());
                }
            }
            Event::StepSkipped { step_id, .. } | Event::FailureTolerated { step_id } => {
                self.finished.insert(step_id.to_string());
            }
            Event::MissionStopped(stopped) => _ = self.finished.insert(stopped.step_id.to_string()),
            Event::DecisionInputAnswered(answered) if answered.answer == "approve" => {
                let audit = answered.decision_id.as_str().trim_start_matches("audit:");
                self.finished.insert(audit.to_owned());
            }
            Event::GroupOpened(opened) => self.start_over(opened.step_id.as_str()),
            Event::ItemsListed { step_id, .. } | Event::RoundStarted { step_id, round: 1 } => {
                self.start_over(step_id.as_str())
            }
            Event::RoundStarted { step_id, round } => {
                let most_rounds = self.outline(&Place::of(step_id.as_str())).most_rounds;
                if *round > most_rounds {
                    return Err(format!("`{step_id}` went on after its `until` held"));
                }
            }
            Event::StepsReset(reset) => {
                for task in &reset.steps {
                    self.start_over(task.as_str());
                }
                // A person's `--rerun` is taken at its word.
                if reset.sent_by.is_none() && !reset.back_to.is_empty() {
                    self.set_up.clear();
                }
                for task in &reset.reopen {
                    self.finished.remove(task.as_str());
                }
            }
            Event::MissionRunCompleted { .. } | Event::MissionRunEnded { .. } => {
                self.check_at_rest()?
            }
            _ => {}
        }
        Ok(())
    }

    fn check_at_rest(&self) -> Result<(), Violation> {
        match self.to_undo.first() {
            Some(task) if self.running.is_empty() => Err(format!(
                "the run has stopped, and nothing has undone `{task}`"
            )),
            _ => Ok(()),
        }
    }
}
