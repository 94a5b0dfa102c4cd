//! Works out the tasks in a task from the program and the log, and what each waits for.

use kittyc_compiler::{Pipeline, Program};

use super::{Instance, Role, Task};
use crate::event::Item;
use crate::{Run, Segment, TaskId};

pub struct PlannedTask {
    pub task: Task,
    pub needs: Vec<TaskId>,
}

pub struct Planner<'a> {
    pub program: &'a Program,
    pub run: &'a Run,
}

impl<'a> Planner<'a> {
    /// The tasks in this one, in the order of preference. Those of work packages are planned with their pipeline.
    pub fn children(&self, parent: &Task) -> Vec<PlannedTask> {
        let record = self.run.task(&parent.id);
        match parent.role {
            _ if !parent.has_body(record) => vec![],
            Role::Group => self.steps(Some(parent)),
            Role::List | Role::Loop => (0..record.children().len())
                .map(|at| self.turn(parent, at))
                .collect(),
            Role::Packages | Role::Work => vec![],
        }
    }

    /// One item of a list, or one round of a loop.
    pub fn turn(&self, parent: &Task, at: usize) -> PlannedTask {
        let instance = match parent.role {
            Role::Loop => Instance::Round(at as u32 + 1),
            _ => Instance::Item(at),
        };
        let id = self.run.task(&parent.id).children()[at].clone();
        PlannedTask {
            task: self.task(id, parent.step, Some(parent), instance),
            needs: vec![],
        }
    }

    /// The steps of a group, or those at the top.
    pub fn steps(&self, group: Option<&Task>) -> Vec<PlannedTask> {
        let tree = &self.program.tree;
        let steps = group.map_or(&tree.top, |group| &tree.nodes[group.step].children);
        let mut planned = Vec::with_capacity(steps.len());
        for &step in steps {
            let node = &tree.nodes[step];
            if let Some(pipeline) = node
                .pipeline
                .as_ref()
                .filter(|pipeline| pipeline.first_step == step)
            {
                for package in self
                    .packages_of(group.map(|group| &group.id), pipeline)
                    .unwrap_or_default()
                {
                    self.plan_package(group, pipeline, package, &mut planned);
                }
            }
            planned.push(PlannedTask {
                task: self.step_task(group, step),
                needs: node
                    .needs
                    .iter()
                    .map(|needed| self.step_id(group, *needed))
                    .collect(),
            });
        }
        planned
    }

    /// The work packages that a pipeline goes through. None until it has looked for them.
    pub fn packages_of(&self, group: Option<&TaskId>, pipeline: &Pipeline) -> Option<&'a [Item]> {
        let packages_of_step = |step: usize| {
            let id = self
                .run
                .step_task_id(group, &self.program.mission.steps[step].id);
            self.run.task(&id).packages()
        };
        if pipeline
            .steps()
            .all(|step| packages_of_step(step).is_some())
        {
            packages_of_step(pipeline.first_step)
        } else {
            None
        }
    }

    fn plan_package(
        &self,
        group: Option<&Task>,
        pipeline: &Pipeline,
        package: &Item,
        planned: &mut Vec<PlannedTask>,
    ) {
        let id_for = |step: usize, package| {
            self.run
                .child_id(&self.step_id(group, step), &Segment::Item(package))
        };
        for (step, earlier_members) in &pipeline.members {
            let mut needs: Vec<TaskId> = pipeline
                .needs
                .iter()
                .map(|needed| self.step_id(group, *needed))
                .collect();
            needs.extend(
                earlier_members
                    .iter()
                    .map(|member| id_for(*member, package.id.clone())),
            );
            for earlier_package in &package.depends_on {
                needs.extend(
                    pipeline
                        .steps()
                        .map(|member| id_for(member, earlier_package.clone())),
                );
            }
            let id = id_for(*step, package.id.clone());
            let mut task = self.task(
                id,
                *step,
                Some(&self.step_task(group, *step)),
                Instance::Package,
            );
            task.package = Some(package.id.clone());
            planned.push(PlannedTask { task, needs });
        }
    }

    fn step_id(&self, group: Option<&Task>, step: usize) -> TaskId {
        self.run.step_task_id(
            group.map(|group| &group.id),
            &self.program.mission.steps[step].id,
        )
    }

    fn step_task(&self, group: Option<&Task>, step: usize) -> Task {
        self.task(self.step_id(group, step), step, group, Instance::Whole)
    }

    fn task(&self, id: TaskId, step: usize, parent: Option<&Task>, instance: Instance) -> Task {
        Task {
            id,
            step,
            parent: parent.map(|parent| parent.id.clone()),
            instance,
            role: Role::of(self.program, step, instance),
            package: parent.and_then(|parent| parent.package.clone()),
        }
    }
}
