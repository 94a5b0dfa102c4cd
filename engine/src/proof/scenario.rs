//! Turns a suspect into a test, and plays it. Only a run that breaks the invariant there is ever shown.

use kittyc_compiler::{
    Example, FailureCause, Input, MissionInvariant, MissionTest, PolicyValue, Program,
    ScriptedAnswers, ScriptedFailure, TaskPattern, TestPackage, ValueType,
};

use super::budget::WorkBudget;
use super::node::TestEntry;
use super::search::{Order, Search, Suspect, input_name};
use super::steps::answer_type;
use crate::TaskId;
use crate::event::flow::BrokenInvariant;
use crate::simulated::{self, MISSION_FOLDER, with_invariants};
use crate::testing::Player;
use crate::testing::story::{Happening, Line};

/// How many sets of values are tried for one suspect, if some condition on its way was guessed at, and if none was.
const TRIES_FOR_GUESSES: usize = 300;
const TRIES: usize = 8;

/// A run that breaks an invariant, as the engine has played it.
pub struct Counterexample {
    pub test: MissionTest,
    pub story: Vec<Line>,
    /// Each task of the run by its name and by its place, including those that no line tells of.
    pub tasks: Vec<(TaskId, TaskPattern)>,
    pub broken: BrokenInvariant,
    pub cost: u32,
}

/// Plays tests against one invariant of a mission.
pub struct Replayer<'s> {
    /// The mission with that invariant alone, so that no other stops the run before it.
    program: Program,
    invariant: &'s MissionInvariant,
    budget: &'s WorkBudget<'s>,
}

impl<'s> Replayer<'s> {
    pub fn new(
        program: &Program,
        invariant: &'s MissionInvariant,
        budget: &'s WorkBudget<'s>,
    ) -> Replayer<'s> {
        Replayer {
            program: with_invariants(program, vec![invariant.clone()]),
            invariant,
            budget,
        }
    }

    pub fn confirm(&self, search: &Search, suspect: &Suspect) -> Option<Counterexample> {
        let unknowns = self.unknowns(search, suspect);
        let mut expressions = Vec::from_iter(
            search
                .focus
                .expressions
                .iter()
                .map(|(_, expression)| *expression),
        );
        expressions.extend(
            self.program
                .mission
                .steps
                .iter()
                .flat_map(|step| &step.when),
        );
        let tries = if suspect.guessed.is_some() {
            TRIES_FOR_GUESSES
        } else {
            TRIES
        };
        let play = |example: &Example| {
            self.play(self.test(search, suspect, &unknowns, example), suspect.cost)
        };
        let (_, found) =
            search
                .solver
                .borrow()
                .find(suspect.values, &unknowns, &expressions, tries, play)?;
        Some(found)
    }

    fn play(&self, test: MissionTest, cost: u32) -> Option<Counterexample> {
        self.budget
            .spend(WorkBudget::DECISION * self.program.mission.steps.len())
            .ok()?;
        let mut player = Player::new(&self.program, &test).ok()?;
        let played = player.play();
        // A test that is under way is not given up.
        let _ = self.budget.spend(WorkBudget::DECISION * player.events);
        if played.is_err() || !player.is_realistic() {
            return None;
        }
        let broken = player.state.run().broken_invariants.first()?.clone();
        // The only other error is an overflow, which says more about the numbers that were tried than about the mission.
        if broken.error.is_some() && !self.invariant.holds.may_fail(&self.program.policy) {
            return None;
        }
        let state = &player.state;
        let tasks = state.schedule().tasks().map(|task| {
            (
                task.id.clone(),
                simulated::pattern_of(&self.program, state, task),
            )
        });
        let tasks = tasks.collect();
        let story = player.story;
        Some(Counterexample {
            test,
            story,
            tasks,
            broken,
            cost,
        })
    }

    /// The inputs that the run needs or depends on, and the answers and changes that it depends on.
    fn unknowns(&self, search: &Search, suspect: &Suspect) -> Vec<(String, ValueType)> {
        let (program, policy) = (&self.program, &self.program.policy);
        let solver = search.solver.borrow();
        let origins = solver.origins_of(suspect.values);
        let matters = |name: &str| {
            solver
                .origin_named(name)
                .is_some_and(|origin| origins.contains(&origin))
        };
        let mut unknowns = Vec::new();
        for input in program
            .mission
            .inputs
            .iter()
            .filter(|input| input.name != Input::SLUG)
        {
            let name = input_name(&input.name);
            if matters(&name) || (input.default.is_none() && input.required != Some(false)) {
                unknowns.push((name, program.type_of_input(input)));
            }
        }
        for entry in suspect.trace.entries() {
            let (name, ty) = match entry {
                TestEntry::Succeeded(task, name) => (name, answer_type(program, task.step)),
                TestEntry::Changed(_, name) => (
                    name,
                    ValueType::of_library(policy, "ChangedFile").list(policy),
                ),
                _ => continue,
            };
            if matters(name) && unknowns.iter().all(|(known, _)| known != name) {
                unknowns.push((name.clone(), ty));
            }
        }
        unknowns
    }

    fn test(
        &self,
        search: &Search,
        suspect: &Suspect,
        unknowns: &[(String, ValueType)],
        example: &Example,
    ) -> MissionTest {
        let (program, policy) = (&self.program, &self.program.policy);
        let value_of = |name: &str| {
            let at = unknowns.iter().position(|(known, _)| known == name)?;
            Some((&example.values[at], &unknowns[at].1))
        };
        let in_mission = |path: &String| {
            path.strip_prefix(&format!("{MISSION_FOLDER}/"))
                .unwrap_or(path)
                .to_owned()
        };
        let mut test = MissionTest {
            name: format!("a run that breaks {}", self.invariant.name),
            span: self.invariant.name_span.clone(),
            inputs: vec![],
            answers: vec![],
            changes: vec![],
            failures: vec![],
            order: vec![],
            jobs: match search.order {
                Order::Declared { jobs } => jobs,
                Order::Any => None,
            },
            isolates: false,
            files: example
                .paths
                .as_ref()
                .map(|paths| paths.iter().map(in_mission).collect()),
            work_packages: vec![],
            expect: vec![],
            ends: MissionTest::ANY_ENDING.to_owned(),
            ends_span: self.invariant.name_span.clone(),
        };
        for input in &program.mission.inputs {
            if let Some((value, ty)) =
                value_of(&input_name(&input.name)).filter(|(value, _)| **value != PolicyValue::None)
            {
                let is_json = program.options.input_types.contains_key(&input.name);
                let text = if is_json {
                    ty.json_text(policy, value)
                } else {
                    ty.plain_text(policy, value)
                };
                test.inputs.push((input.name.clone(), text));
            }
        }
        // Each answer in the order in which it is given. None where any will do.
        let mut answers: Vec<(&TaskPattern, Option<String>)> = Vec::new();
        for entry in suspect.trace.entries() {
            match entry {
                TestEntry::Succeeded(task, name) => {
                    let is_typed = program.options.steps[task.step].flow.returns.is_some();
                    let printed = |(value, ty): (&PolicyValue, &ValueType)| match is_typed {
                        true => ty.json_text(policy, value),
                        false => value.as_text().to_owned(),
                    };
                    answers.push((task, value_of(name).map(printed)));
                    test.order.push(task.clone());
                }
                TestEntry::Answered(audit, word) => {
                    answers.push((audit, Some(word.clone())));
                    test.order.push(audit.clone());
                }
                TestEntry::Failed {
                    task,
                    attempt,
                    cause,
                } => {
                    test.failures.push(ScriptedFailure {
                        tasks: task.clone(),
                        attempt: Some(*attempt),
                        cause: *cause,
                    });
                    if matches!(
                        cause,
                        FailureCause::Work | FailureCause::Timeout | FailureCause::Agent
                    ) {
                        test.order.push(task.clone());
                    }
                }
                TestEntry::Changed(task, name) => {
                    if let Some((files, ty)) = value_of(name)
                        && !test
                            .changes
                            .iter()
                            .any(|(known, _)| is_same_task(known, task))
                    {
                        let files = ty.write(policy, files);
                        let paths = files
                            .as_array()
                            .into_iter()
                            .flatten()
                            .filter_map(|file| file["path"].as_str());
                        test.changes
                            .push((task.clone(), paths.map(str::to_owned).collect()));
                    }
                }
                TestEntry::Written(names) => test
                    .files
                    .get_or_insert_default()
                    .extend(names.iter().cloned()),
                TestEntry::Package { id, lane } => test.work_packages.push(TestPackage {
                    id: id.clone(),
                    title: String::new(),
                    lane: lane.clone(),
                    dependencies: vec![],
                }),
                TestEntry::Isolated => test.isolates = true,
            }
        }
        test.order.extend(suspect.running.iter().cloned());
        test.answers = scripted_answers(program, &answers);
        test
    }

    /// Leaves out of the test all that the run does without.
    pub fn tidied(&self, mut found: Counterexample) -> Counterexample {
        let mut try_change = |change: &dyn Fn(&mut MissionTest)| {
            let mut test = found.test.clone();
            change(&mut test);
            let played = self
                .play(test, found.cost)
                .filter(|played| played.story.len() <= found.story.len());
            played.map(|played| found = played).is_some()
        };
        try_change(&|test| test.order.clear());
        if !try_change(&|test| test.jobs = None) {
            let counts = (2..self.program.mission.steps.len()).take(8).chain([1]);
            for jobs in counts {
                if try_change(&|test| test.jobs = Some(jobs)) {
                    break;
                }
            }
        }
        // With other jobs, the order may now be needless.
        try_change(&|test| test.order.clear());
        try_change(&|test| test.files = None);
        try_change(&|test| {
            test.failures
                .iter_mut()
                .for_each(|failure| failure.attempt = None)
        });
        for input in &self.program.mission.inputs {
            try_change(&|test| test.inputs.retain(|(name, _)| *name != input.name));
        }
        // Without those inputs, some steps may be skipped, and need no answer.
        let is_answered = |step: usize| {
            let mut lines = found
                .story
                .iter()
                .filter(|line| line.kind != Happening::Skipped);
            lines.any(|line| {
                line.task
                    .as_ref()
                    .is_some_and(|(_, task)| task.step == step)
            })
        };
        found
            .test
            .answers
            .retain(|answers| is_answered(answers.tasks.step));
        self.lengthen_answers(&mut found.test);
        found
    }

    /// Once the mission is mended, the run may go on past this place, so a sequence of answers may have to be longer.
    fn lengthen_answers(&self, test: &mut MissionTest) {
        const MOST_ADDED_ANSWERS: usize = 50;
        let program = with_invariants(&self.program, vec![]);
        let mut longer = test.clone();
        for _ in 0..MOST_ADDED_ANSWERS {
            let played = Player::new(&program, &longer).and_then(|mut player| player.play());
            let Err(error) = played else {
                *test = longer;
                return;
            };
            let used_up = error.0.first().and_then(|cause| cause.span().cloned());
            let is_used_up = |answers: &&mut ScriptedAnswers| {
                answers.is_sequence && Some(&answers.tasks.span) == used_up.as_ref()
            };
            for answers in longer.answers.iter_mut().filter(is_used_up) {
                answers.answers.extend(answers.answers.last().cloned());
            }
        }
    }
}

pub fn is_same_task(a: &TaskPattern, b: &TaskPattern) -> bool {
    a.step == b.step && a.turns == b.turns
}

/// One entry for a step that always gives the same, and otherwise one for each of its tasks.
fn scripted_answers(
    program: &Program,
    given: &[(&TaskPattern, Option<String>)],
) -> Vec<ScriptedAnswers> {
    let mut scripted: Vec<ScriptedAnswers> = Vec::new();
    for (task, _) in given.iter().filter(|(_, answer)| answer.is_some()) {
        let of_step = given.iter().filter(|(other, _)| other.step == task.step);
        let mut answers = Vec::from_iter(of_step.clone().filter_map(|(_, answer)| answer.clone()));
        let mut tasks = TaskPattern {
            turns: vec![],
            ..(*task).clone()
        };
        answers.dedup();
        if answers.len() > 1 {
            tasks = (*task).clone();
            let of_task = of_step.filter(|(other, _)| is_same_task(other, task));
            let or_any = |answer: &Option<String>| {
                answer
                    .clone()
                    .unwrap_or_else(|| simulated::emptiest_answer(program, task.step))
            };
            answers = of_task.map(|(_, answer)| or_any(answer)).collect();
            if answers.iter().all(|answer| *answer == answers[0]) {
                answers.truncate(1);
            }
        }
        if !scripted
            .iter()
            .any(|known| is_same_task(&known.tasks, &tasks))
        {
            scripted.push(ScriptedAnswers {
                tasks,
                is_sequence: answers.len() > 1,
                answers,
            });
        }
    }
    scripted
}
