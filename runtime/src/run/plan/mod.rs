//! The planner: given a mission and the state of its run, what comes next. It is pure, and keeps an index so that
//! a step costs the same however many there are.

use std::collections::BTreeSet;

use kittyc_compiler::{Action, Input, Mission, Step};
use rustc_hash::FxHashMap;

use super::event::{Fault, Reset};
use super::state::Run;

/// A step, or a `for_each` step's turn for one work package.
#[derive(Clone, Debug)]
pub struct Task {
    pub id: String,
    pub step: usize,
    pub item: Option<String>,
}

#[derive(Debug)]
pub enum Move {
    Ask(Task, String),
    Begin(Task),
    /// Find the work packages for this group of `for_each` steps.
    Expand(usize),
    /// A `for_each` step has been through them all.
    Sum(Task),
    Rework(Reset),
    Complete,
    /// Nothing can start until an attempt ends, a question is answered or a person steps in.
    Wait,
}

pub fn task_id(step: &str, item: &str) -> String {
    format!("{step}[{item}]")
}

pub fn input_decision(name: &str) -> String {
    format!("input:{name}")
}

pub fn has_input(mission: &Mission, run: &Run, name: &str) -> bool {
    run.inputs.contains_key(name)
        || name == Input::SLUG
        || mission
            .input(name)
            .is_some_and(|input| input.default.is_some())
}

pub struct Planner<'m> {
    mission: &'m Mission,
    epoch: String,
    /// Earlier ones go first.
    tasks: Vec<Task>,
    positions: FxHashMap<String, usize>,
    needs: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
    unmet: Vec<usize>,
    /// Unfinished, with nothing left to wait for.
    ready: BTreeSet<usize>,
    unfinished: usize,
    seen: usize,
}

impl<'m> Planner<'m> {
    pub fn new(mission: &'m Mission, run: &Run) -> Planner<'m> {
        let tasks = tasks(mission, run);
        let positions: FxHashMap<String, usize> = tasks
            .iter()
            .enumerate()
            .map(|(at, task)| (task.id.clone(), at))
            .collect();
        let position = |id: String| positions.get(&id).copied();
        let needs: Vec<Vec<usize>> = tasks
            .iter()
            .map(|task| {
                needs(mission, run, task)
                    .into_iter()
                    .filter_map(position)
                    .collect()
            })
            .collect();
        let is_open: Vec<bool> = tasks
            .iter()
            .map(|task| !run.is_finished(&task.id))
            .collect();
        let mut dependents = vec![vec![]; tasks.len()];
        needs
            .iter()
            .enumerate()
            .for_each(|(at, needs)| needs.iter().for_each(|needed| dependents[*needed].push(at)));
        let unmet: Vec<usize> = needs
            .iter()
            .map(|needs| needs.iter().filter(|needed| is_open[**needed]).count())
            .collect();
        let ready = (0..tasks.len())
            .filter(|at| is_open[*at] && unmet[*at] == 0)
            .collect();
        let unfinished = is_open.iter().filter(|is_open| **is_open).count();
        Planner {
            mission,
            epoch: run.epoch.clone(),
            tasks,
            positions,
            needs,
            dependents,
            unmet,
            ready,
            unfinished,
            seen: run.finished.len(),
        }
    }

    fn catch_up(&mut self, run: &Run) {
        if self.epoch != run.epoch || self.seen > run.finished.len() {
            *self = Planner::new(self.mission, run);
        }
        for at in run.finished[self.seen..]
            .iter()
            .filter_map(|id| self.positions.get(id))
        {
            self.ready.remove(at);
            self.unfinished -= 1;
            for dependent in &self.dependents[*at] {
                self.unmet[*dependent] -= 1;
                self.ready.extend(
                    (self.unmet[*dependent] == 0 && !run.is_finished(&self.tasks[*dependent].id))
                        .then_some(*dependent),
                );
            }
        }
        self.seen = run.finished.len();
    }

    pub fn task(&self, id: &str) -> Option<&Task> {
        self.positions.get(id).map(|at| &self.tasks[*at])
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.tasks.iter().map(|task| task.id.as_str())
    }

    /// The unfinished tasks that this one needs.
    pub fn waits_for<'s>(&'s self, run: &'s Run, id: &str) -> impl Iterator<Item = &'s str> {
        let needs = self
            .positions
            .get(id)
            .into_iter()
            .flat_map(|at| &self.needs[*at]);
        needs
            .map(|needed| self.tasks[*needed].id.as_str())
            .filter(|needed| !run.is_finished(needed))
    }

    fn step(&self, task: &Task) -> &'m Step {
        &self.mission.steps[task.step]
    }

    /// The failed tasks that have no attempt left.
    pub fn exhausted<'s>(&'s self, run: &'s Run) -> impl Iterator<Item = &'s Task> {
        run.failed
            .iter()
            .filter_map(|id| self.task(id))
            .filter(|task| self.is_exhausted(run, task))
    }

    /// With `rework`, an agent that breaks off uses none of the times that the work may go back.
    fn is_exhausted(&self, run: &Run, task: &Task) -> bool {
        let step = self.step(task);
        let so_far = run.step(&task.id);
        if step.rework.is_none() {
            return so_far.failures >= step.attempts;
        }
        so_far.agent_faults >= step.attempts
            || so_far.failures - so_far.agent_faults >= step.attempts
    }

    /// The `once` tasks that are due, but may have had their effect already.
    pub fn spent<'s>(&'s self, run: &'s Run) -> impl Iterator<Item = &'s Task> {
        self.ready
            .iter()
            .map(|at| &self.tasks[*at])
            .filter(|task| self.is_spent(run, task) && !run.active.contains_key(&task.id))
    }

    fn is_spent(&self, run: &Run, task: &Task) -> bool {
        self.step(task).once && run.step(&task.id).is_spent
    }

    pub fn next(&mut self, run: &Run, capacity: usize) -> Move {
        self.catch_up(run);
        if run.ending.is_some()
            || !run.setup_failures.is_empty()
            || self.exhausted(run).next().is_some()
        {
            return Move::Wait;
        }
        if let Some((task, target)) = run
            .failed
            .iter()
            .filter_map(|id| self.task(id))
            .find_map(|task| Some((task, self.rework_of(run, task)?)))
        {
            let back = &self.mission.steps[target].id;
            let back = task
                .item
                .as_ref()
                .map_or_else(|| back.clone(), |item| task_id(back, item));
            return if run.active.is_empty() {
                Move::Rework(self.reset(&back, Some(&task.id)))
            } else {
                Move::Wait
            };
        }
        if self.unfinished == 0 {
            return Move::Complete;
        }
        let mut free = capacity.saturating_sub(run.active.len() + run.questions.len());
        for task in self.ready.iter().map(|at| &self.tasks[*at]) {
            let step = self.step(task);
            let is_asked = |name: &&String| run.questions.contains_key(&input_decision(name));
            let is_waiting = || {
                run.questions
                    .values()
                    .any(|question| question.holds(&task.id))
                    || self
                        .inputs_of(step)
                        .chain(&step.reads_inputs)
                        .any(|name| is_asked(&name))
            };
            match &step.for_each {
                _ if free == 0 => break,
                _ if run.active.contains_key(&task.id) || is_waiting() => {}
                // It keeps its place, so that declared order holds after a crash too.
                _ if self.is_spent(run, task) => free -= 1,
                Some(each) if !is_expanded(self.mission, run, each.group) => {
                    return Move::Expand(each.group);
                }
                Some(_) if task.item.is_none() => return Move::Sum(task.clone()),
                _ => {
                    let missing = self
                        .inputs_of(step)
                        .find(|name| !has_input(self.mission, run, name));
                    return missing.map_or_else(
                        || Move::Begin(task.clone()),
                        |name| Move::Ask(task.clone(), name.clone()),
                    );
                }
            }
        }
        Move::Wait
    }

    fn inputs_of(&self, step: &'m Step) -> impl Iterator<Item = &'m String> {
        let required = self
            .mission
            .inputs
            .iter()
            .filter(|input| input.required == Some(true));
        required
            .map(|input| &input.name)
            .chain(&step.requires_inputs)
    }

    /// After `resume` a failed step is simply tried again, unless its failure has put its work package back or it
    /// is a rejected audit. So is a step whose agent broke off, since that says nothing about the work.
    fn rework_of(&self, run: &Run, task: &Task) -> Option<usize> {
        let setback = run.step(&task.id).setback.as_ref();
        if setback.is_some_and(|setback| setback.fault == Some(Fault::Agent)) {
            return None;
        }
        let step = self.step(task);
        let must_go_back = step
            .for_each
            .as_ref()
            .is_some_and(|each| each.failed.is_some())
            || matches!(step.action, Action::Approval { .. });
        step.rework
            .filter(|_| run.step(&task.id).failures > 0 || must_go_back)
    }

    /// The event that resets a task and all below it. For a `for_each` step, that is each of its turns.
    pub fn reset(&self, id: &str, sent_by: Option<&str>) -> Reset {
        let target = self.task(id);
        let is_target = |task: &Task| {
            target.is_some_and(|target| {
                task.step == target.step && (target.item.is_none() || task.item == target.item)
            })
        };
        let mut is_below: Vec<bool> = self.tasks.iter().map(is_target).collect();
        let mut stack: Vec<usize> = (0..is_below.len()).filter(|at| is_below[*at]).collect();
        while let Some(above) = stack.pop() {
            stack.extend(
                self.dependents[above]
                    .iter()
                    .filter(|next| !std::mem::replace(&mut is_below[**next], true)),
            );
        }
        let ids = |chosen: &dyn Fn(&Task) -> bool| -> Vec<String> {
            self.tasks
                .iter()
                .zip(&is_below)
                .filter(|(task, below)| **below && chosen(task))
                .map(|(task, _)| task.id.clone())
                .collect()
        };
        let group = |task: &Task| self.step(task).for_each.as_ref().map(|each| each.group);
        Reset {
            sent_by: sent_by.map(str::to_owned),
            last_moves: Default::default(),
            back_to: ids(&is_target),
            steps: ids(&|_| true),
            counting: ids(&|task| sent_by.is_some() && self.step(task).rework.is_some()),
            collapse: ids(&|task| {
                task.item.is_none()
                    && group(task).is_some()
                    && group(task) != target.and_then(group)
            }),
        }
    }
}

/// The steps of a `for_each` group, in order.
pub fn members(mission: &Mission, group: usize) -> impl Iterator<Item = usize> + Clone {
    mission.order.iter().copied().filter(move |step| {
        mission.steps[*step]
            .for_each
            .as_ref()
            .is_some_and(|each| each.group == group)
    })
}

fn is_expanded(mission: &Mission, run: &Run, group: usize) -> bool {
    members(mission, group).all(|step| run.items.contains_key(&mission.steps[step].id))
}

fn tasks(mission: &Mission, run: &Run) -> Vec<Task> {
    let mut tasks = Vec::with_capacity(mission.steps.len());
    for (at, step) in mission.steps.iter().enumerate() {
        if step.for_each.as_ref().is_some_and(|each| each.group == at)
            && is_expanded(mission, run, at)
        {
            let members: Vec<usize> = members(mission, at).collect();
            for item in run.items[&step.id].iter() {
                let turn = |member: &usize| Task {
                    id: task_id(&mission.steps[*member].id, &item.id),
                    step: *member,
                    item: Some(item.id.clone()),
                };
                tasks.extend(members.iter().map(turn));
            }
        }
        tasks.push(Task {
            id: step.id.clone(),
            step: at,
            item: None,
        });
    }
    tasks
}

fn needs(mission: &Mission, run: &Run, task: &Task) -> Vec<String> {
    let (step, id) = (&mission.steps[task.step], |step: usize| {
        mission.steps[step].id.clone()
    });
    let Some(group) = step.for_each.as_ref().map(|each| each.group) else {
        let is_last = matches!(step.action, Action::Retrospective);
        let all_others = (0..if is_last { mission.steps.len() } else { 0 })
            .filter(|other| *other != task.step && !mission.steps[*other].is_audit);
        return step
            .depends_on
            .iter()
            .copied()
            .chain(all_others)
            .map(id)
            .collect();
    };
    // A group starts as one, when all that any of its steps waits for is done.
    let members: Vec<usize> = members(mission, group).collect();
    let outside = members
        .iter()
        .flat_map(|member| &mission.steps[*member].depends_on)
        .filter(|needed| !members.contains(needed));
    let mut needs: Vec<String> = outside.copied().map(id).collect();
    let inside = step
        .depends_on
        .iter()
        .filter(|needed| members.contains(needed))
        .copied()
        .map(id);
    let items = run.items.get(&step.id).map_or(&[][..], |items| items);
    match items
        .iter()
        .find(|item| Some(&item.id) == task.item.as_ref())
    {
        Some(item) => {
            needs.extend(inside.map(|needed| task_id(&needed, &item.id)));
            needs.extend(
                item.depends_on.iter().flat_map(|earlier| {
                    members.iter().map(|member| task_id(&id(*member), earlier))
                }),
            );
        }
        None => needs.extend(inside.chain(items.iter().map(|item| task_id(&step.id, &item.id)))),
    }
    needs
}

#[cfg(test)]
mod tests;
