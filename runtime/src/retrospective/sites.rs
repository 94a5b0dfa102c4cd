//! Ties a task of the log to its step, and to the agents' steps that answer for it.

use std::collections::HashMap;

use kittyc_compiler::{Action, Program};
use kittyc_engine::{Run, TaskId};

use super::signals::Site;
use crate::Lane;

pub struct Sites<'s> {
    run: &'s Run,
    /// None for an earlier run, whose signals are only counted.
    program: Option<&'s Program>,
    positions_by_full_id: HashMap<&'s str, usize>,
}

impl<'s> Sites<'s> {
    pub fn new(run: &'s Run, program: Option<&'s Program>) -> Sites<'s> {
        let steps = program.iter().flat_map(|program| &program.options.steps);
        Sites {
            run,
            program,
            positions_by_full_id: steps.map(|step| step.full_id.as_str()).zip(0..).collect(),
        }
    }

    /// The ids of the steps from the top of the mission down to the task's own.
    fn path<'t>(&'t self, task: &'t TaskId) -> Vec<&'t str> {
        let mut path = Vec::new();
        for id in self.run.with_parents(task) {
            match &self.run.task(id).parent {
                None => path.push(id.as_str()),
                // An item or a round adds no step.
                Some(parent) => {
                    let segment = id.as_str().strip_prefix(parent.as_str());
                    path.extend(segment.and_then(|segment| segment.strip_prefix('/')));
                }
            }
        }
        path.reverse();
        path
    }

    pub fn step_id<'t>(&'t self, task: &'t TaskId) -> &'t str {
        self.path(task).pop().unwrap_or(task.as_str())
    }

    fn step(&self, task: &TaskId) -> Option<(&'s Program, usize)> {
        let position = self
            .positions_by_full_id
            .get(self.path(task).join("/").as_str())?;
        Some((self.program?, *position))
    }

    /// For what a task has done itself.
    pub fn own(&self, task: &TaskId, event_id: &str) -> Site {
        let actions = self
            .step(task)
            .map(|(program, step)| actions_in(program, step));
        Site {
            event_id: event_id.to_owned(),
            step: Some(self.step_id(task).to_owned()),
            actions: actions.unwrap_or_default(),
        }
    }

    /// For a failure. If the step sends work back, the fault lies with that work.
    pub fn of_failure(&self, task: &TaskId, event_id: &str) -> Site {
        let mut site = self.own(task, event_id);
        if let Some((program, step)) = self.step(task)
            && let Some(target) = program.mission.steps[step].rework
        {
            site.actions = actions_in(program, target);
        }
        site
    }

    /// For a rejection. With no `rework`, the fault lies with the steps that the review depends on.
    pub fn of_rejection(&self, task: &TaskId, event_id: &str) -> Site {
        let mut site = self.of_failure(task, event_id);
        if let Some((program, step)) = self.step(task)
            && program.mission.steps[step].rework.is_none()
        {
            let reviewed = program.mission.steps[step].depends_on.iter();
            site.actions = reviewed
                .flat_map(|step| actions_in(program, *step))
                .collect();
        }
        site
    }

    /// For a row about a work package: the steps that hand packages in.
    pub fn of_builders(&self, event_id: &str) -> Site {
        let mut site = Site {
            event_id: event_id.to_owned(),
            ..Site::default()
        };
        let Some(program) = self.program else {
            return site;
        };
        for (at, step) in program.mission.steps.iter().enumerate() {
            let goal = step
                .for_each
                .as_ref()
                .and_then(|lanes| lanes.done.as_deref());
            if goal.and_then(Lane::parse) == Some(Lane::ForReview) {
                site.step = Some(step.id.clone());
                site.actions.extend(actions_in(program, at));
            }
        }
        site
    }

    /// The task's `run`, if it is a command.
    pub fn command(&self, task: &TaskId) -> Option<&'s str> {
        let (program, step) = self.step(task)?;
        match &program.mission.steps[step].action {
            Action::Shell { command } => Some(command),
            _ => None,
        }
    }
}

/// The step if an agent does it, or else the agents' steps in it. Each is named as the doctrine graph names it.
fn actions_in(program: &Program, step: usize) -> Vec<String> {
    let children = &program.tree.nodes[step].children;
    if !children.is_empty() {
        return children
            .iter()
            .flat_map(|child| actions_in(program, *child))
            .collect();
    }
    let declared = &program.mission.steps[step];
    if !matches!(declared.action, Action::Agent(_)) {
        return vec![];
    }
    let unit = &program.options.units[program.options.steps[step].unit];
    vec![format!("{}/{}", unit.key, declared.id)]
}
