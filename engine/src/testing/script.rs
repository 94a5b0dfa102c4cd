//! What a test says that each task gives.

use std::cell::RefCell;
use std::collections::BTreeMap;

use kittyc_compiler::{
    Code, Diagnostic, FailureCause, MissionTest, Program, ScriptedFailure, TaskPattern,
    TurnPattern, counted,
};

use crate::facts::{ChangedFile, FileStatus};
use crate::{Failure, Instance, Result, State, Task, TaskId, simulated};

pub struct Script<'t> {
    program: &'t Program,
    test: &'t MissionTest,
    /// For each of the test's answers, how many of its `each` have been given.
    given: RefCell<Vec<usize>>,
    /// For each entry of `order`, whether a task has ended in its place.
    ended: RefCell<Vec<bool>>,
    /// The items that the test names, by their step, once that step has had a list. True if a list had the item.
    named_items: RefCell<BTreeMap<(usize, &'t str), bool>>,
}

impl<'t> Script<'t> {
    pub fn new(program: &'t Program, test: &'t MissionTest) -> Script<'t> {
        Script {
            program,
            test,
            given: RefCell::new(vec![0; test.answers.len()]),
            ended: RefCell::new(vec![false; test.order.len()]),
            named_items: RefCell::default(),
        }
    }

    /// Each place where the test names an item: the name as a whole, the step with the list, and the item.
    fn item_names(&self) -> impl Iterator<Item = (&'t TaskPattern, usize, &'t str)> {
        let test = self.test;
        let answered = test.answers.iter().map(|answers| &answers.tasks);
        let failing = test.failures.iter().map(|failure| &failure.tasks);
        answered
            .chain(failing)
            .chain(test.changes.iter().map(|(tasks, _)| tasks))
            .chain(&test.order)
            .flat_map(|pattern| {
                pattern
                    .turns
                    .iter()
                    .filter_map(move |(step, turn)| match turn {
                        TurnPattern::Item(item) => Some((pattern, *step, item.as_str())),
                        TurnPattern::Index(_) | TurnPattern::Round(_) => None,
                    })
            })
    }

    /// Takes note of which items that the test names are in this list.
    pub fn note_items(&self, state: &State, list: &TaskId) {
        let items = state
            .run()
            .task(list)
            .children()
            .iter()
            .filter_map(|id| state.schedule().task(id.as_str()));
        let step_of_list = state.schedule().task(list.as_str()).map(|list| list.step);
        for (_, step, name) in self
            .item_names()
            .filter(|(_, step, _)| Some(*step) == step_of_list)
        {
            let wanted = TurnPattern::Item(name.to_owned());
            let is_listed = items.clone().any(|item| is_turn(&wanted, state, item));
            *self
                .named_items
                .borrow_mut()
                .entry((step, name))
                .or_default() |= is_listed;
        }
    }

    /// A misspelt item would otherwise make a test pass that tests nothing.
    pub fn check_item_names(&self) -> Result<()> {
        for (pattern, step, name) in self.item_names() {
            if self.named_items.borrow().get(&(step, name)) == Some(&false) {
                let message = format!(
                    "`{}` has no item `{name}` in this run",
                    self.program.mission.steps[step].id
                );
                let unknown =
                    Diagnostic::new(Code::TestFailed, message).at(pattern.span.clone(), "");
                return Err(unknown
                    .help("name an item of its list, or give its position from 1")
                    .into());
            }
        }
        Ok(())
    }

    /// Which of these causes fails the attempt with this number, if the test has it fail.
    pub fn failure(
        &self,
        state: &State,
        task: &Task,
        attempt: u32,
        causes: &[FailureCause],
    ) -> Option<FailureCause> {
        let applies = |failure: &&ScriptedFailure| {
            causes.contains(&failure.cause)
                && failure.attempt.is_none_or(|only| only == attempt)
                && names(&failure.tasks, state, task)
        };
        Some(self.test.failures.iter().find(applies)?.cause)
    }

    /// The failure of a task whose attempt has no job: an audit, or a group as a whole.
    pub fn next_failure(&self, state: &State, task: &Task) -> Option<Failure> {
        let attempt = state.run().task(&task.id).attempts + 1;
        self.failure(state, task, attempt, &[FailureCause::Work])
            .map(simulated::failure)
    }

    /// The position of the answers that name the task most narrowly.
    fn answers_for(&self, state: &State, task: &Task) -> Option<usize> {
        let naming = self
            .test
            .answers
            .iter()
            .enumerate()
            .filter(|(_, answers)| names(&answers.tasks, state, task));
        naming
            .max_by_key(|(_, answers)| answers.tasks.turns.len())
            .map(|(at, _)| at)
    }

    pub fn has_answer(&self, state: &State, task: &Task) -> bool {
        self.answers_for(state, task).is_some()
    }

    /// The task's answer for this time, if the test gives it any.
    pub fn take_answer(&self, state: &State, task: &Task) -> Result<Option<String>> {
        let Some(at) = self.answers_for(state, task) else {
            return Ok(None);
        };
        let scripted = &self.test.answers[at];
        let given = &mut self.given.borrow_mut()[at];
        let Some(answer) = scripted.answers.get(*given) else {
            let message = format!("`{}` runs, and the test has no answer left for it", task.id);
            let used_up = Diagnostic::new(Code::TestFailed, message)
                .at(
                    scripted.tasks.span.clone(),
                    format!("this has {}", counted(*given, "answer")),
                )
                .help("add one to its `each`");
            return Err(used_up.into());
        };
        if scripted.is_sequence {
            *given += 1;
        }
        Ok(Some(answer.clone()))
    }

    /// The files that the task changes, if the test says. Each counts as modified in one line.
    pub fn changes(&self, state: &State, task: &Task) -> Option<Vec<ChangedFile>> {
        let naming = self
            .test
            .changes
            .iter()
            .filter(|(tasks, _)| names(tasks, state, task));
        let (_, paths) = naming.max_by_key(|(tasks, _)| tasks.turns.len())?;
        let file = |path: &String| ChangedFile {
            path: path.clone(),
            status: FileStatus::Modified,
            added: 1,
            removed: 1,
        };
        Some(paths.iter().map(file).collect())
    }

    /// The task's place in `order`: the first entry for it that is not used up, or else the last.
    /// One that is not named there comes first.
    pub fn place_in_order(&self, state: &State, task: &Task) -> Option<usize> {
        let order = &self.test.order;
        let mut places = (0..order.len()).filter(|at| names(&order[*at], state, task));
        let first_unused = places.clone().find(|at| !self.ended.borrow()[*at]);
        first_unused.or_else(|| places.next_back())
    }

    pub fn note_end(&self, state: &State, task: &Task) {
        if let Some(place) = self.place_in_order(state, task) {
            self.ended.borrow_mut()[place] = true;
        }
    }
}

fn names(pattern: &TaskPattern, state: &State, task: &Task) -> bool {
    let has_turn = |(step, turn): &(usize, TurnPattern)| {
        let mut around = state.schedule().with_parents(task);
        around.any(|around| around.step == *step && is_turn(turn, state, around))
    };
    pattern.step == task.step && pattern.turns.iter().all(has_turn)
}

fn is_turn(turn: &TurnPattern, state: &State, task: &Task) -> bool {
    match (turn, task.instance) {
        (TurnPattern::Round(wanted), Instance::Round(round)) => *wanted == round,
        (TurnPattern::Index(wanted), Instance::Item(at)) => *wanted == at,
        (TurnPattern::Item(wanted), Instance::Package) => task
            .package
            .as_ref()
            .is_some_and(|package| package.as_str() == wanted),
        (TurnPattern::Item(wanted), Instance::Item(at)) => {
            let Some(item) = task.item(state.run()) else {
                return false;
            };
            // In a list of numbers, a number is the item and not its position.
            let is_its_position = !item.value.is_number() && wanted.parse() == Ok(at + 1);
            item.key.as_str() == wanted || item.value == wanted.as_str() || is_its_position
        }
        _ => false,
    }
}
