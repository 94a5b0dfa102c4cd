//! What must be true of every log, worked out from the mission file's own `depends_on`.

use std::collections::{BTreeMap, BTreeSet};

use kittyc_compiler::Step;
use kittyc_engine::event::{Event, StepResult};

use crate::missions::RandomMission;

/// Judges a log, event by event.
pub trait Model: Clone {
    fn observe(&mut self, mission: &RandomMission, event: &Event) -> Result<(), Violation>;

    /// The run has stopped at a failure, and all its clean-ups have had their turn.
    fn check_at_rest(&self) -> Result<(), Violation> {
        Ok(())
    }
}

#[derive(Clone, Default)]
pub struct FlatModel {
    finished: BTreeSet<String>,
    running: BTreeSet<String>,
    /// The `once` tasks that may have had their effect since a person last asked for them.
    acted: BTreeSet<String>,
    /// The audit that each open question is about.
    audits: BTreeMap<String, String>,
}

/// A broken rule, in words.
pub type Violation = String;

impl Model for FlatModel {
    fn observe(&mut self, mission: &RandomMission, event: &Event) -> Result<(), Violation> {
        match event {
            Event::NextStepIssued(issued) => self.start(mission, issued.step_id.as_str())?,
            Event::NextStepAutoCompleted(completed) => {
                let task = completed.step_id.as_str();
                self.running.remove(task);
                match completed.result {
                    StepResult::Success => self.finish(mission, task)?,
                    StepResult::Failed => _ = self.acted.remove(task),
                    _ => {}
                }
            }
            Event::StepSkipped { step_id, .. } => self.finish(mission, step_id.as_str())?,
            Event::DecisionInputRequested(question) => {
                self.check_due(mission, question.task.as_str())?;
                self.audits
                    .insert(question.id.to_string(), question.task.to_string());
            }
            Event::DecisionInputAnswered(answered) if answered.answer == "approve" => {
                let audit = self.audits[answered.decision_id.as_str()].clone();
                self.finish(mission, &audit)?;
            }
            Event::StepsReset(reset) => {
                for task in &reset.back_to {
                    self.finished.remove(task.as_str());
                    if reset.sent_by.is_none() {
                        self.acted.remove(task.as_str());
                    }
                }
                self.forget_dependents(mission);
            }
            Event::MissionRunCompleted { .. } => {
                let steps = &mission.program.mission.steps;
                if let Some(step) = steps.iter().find(|step| !self.finished.contains(&step.id)) {
                    return Err(format!("the run completed without `{}`", step.id));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl FlatModel {
    fn start(&mut self, mission: &RandomMission, task: &str) -> Result<(), Violation> {
        self.check_due(mission, task)?;
        if !self.running.insert(task.to_owned()) {
            return Err(format!("`{task}` started while it was running"));
        }
        if self.running.len() > mission.program.mission.max_parallel {
            return Err(format!("`{task}` started with no slot free"));
        }
        if step_of(mission, task).once && !self.acted.insert(task.to_owned()) {
            return Err(format!(
                "the `once` step `{task}` started again, and nobody asked for that"
            ));
        }
        Ok(())
    }

    fn finish(&mut self, mission: &RandomMission, task: &str) -> Result<(), Violation> {
        self.check_due(mission, task)?;
        self.finished.insert(task.to_owned());
        Ok(())
    }

    fn check_due(&self, mission: &RandomMission, task: &str) -> Result<(), Violation> {
        if self.finished.contains(task) {
            return Err(format!("`{task}` had finished, and was repeated"));
        }
        match self.unmet_need(mission, task) {
            Some(needed) => Err(format!("`{task}` went ahead of `{needed}`")),
            None => Ok(()),
        }
    }

    fn unmet_need(&self, mission: &RandomMission, task: &str) -> Option<String> {
        needs(mission, task)
            .into_iter()
            .find(|needed| !self.finished.contains(needed))
    }

    /// Work that was built on something that is done again no longer counts.
    fn forget_dependents(&mut self, mission: &RandomMission) {
        while let Some(outdated) = self
            .finished
            .iter()
            .find(|task| self.unmet_need(mission, task).is_some())
        {
            self.finished.remove(&outdated.clone());
        }
    }
}

fn step_of<'m>(mission: &'m RandomMission, task: &str) -> &'m Step {
    let id = task.split('[').next().unwrap_or(task);
    let mut steps = mission.program.mission.steps.iter();
    steps
        .find(|step| step.id == id)
        .expect("a step of the mission")
}

/// A random mission has at most one `for_each` group.
fn needs(mission: &RandomMission, task: &str) -> Vec<String> {
    let steps = &mission.program.mission.steps;
    let step = step_of(mission, task);
    let package = mission
        .packages
        .iter()
        .find(|package| task.ends_with(&format!("[{}]", package.id)));
    let mut needs = Vec::new();
    for needed in step.depends_on.iter().map(|at| &steps[*at]) {
        match package {
            Some(package) if needed.for_each.is_some() => {
                needs.push(format!("{}[{}]", needed.id, package.id))
            }
            _ => needs.push(needed.id.clone()),
        }
    }
    match package {
        Some(package) => {
            for member in steps.iter().filter(|step| step.for_each.is_some()) {
                needs.extend(
                    package
                        .dependencies
                        .iter()
                        .map(|earlier| format!("{}[{earlier}]", member.id)),
                );
            }
        }
        None if step.for_each.is_some() => {
            needs.extend(
                mission
                    .packages
                    .iter()
                    .map(|package| format!("{}[{}]", step.id, package.id)),
            );
        }
        None => {}
    }
    needs
}
