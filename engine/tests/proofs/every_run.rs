//! Makes every run of a small mission, with real values and no part of the prover.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{Product, Program, Target, Tree};
use kittyc_engine::event::workspace::CheckedMerge;
use kittyc_engine::event::{Event, Fault, Recorded, Started, StepResult};
use kittyc_engine::facts::{LoggedRow, ModeSignals, WorkPackage};
use kittyc_engine::*;

use crate::missions::{ANSWERS, LISTS};

/// A mission with more states than this is too large to try in full.
const MOST_STATES: usize = 3_000;
const MOST_TICKS: usize = 1_000;
const START_LANES: [&[&str]; 6] = [
    &[],
    &["planned"],
    &["blocked"],
    &["done"],
    &["planned", "planned"],
    &["planned", "done"],
];

#[derive(Default)]
pub struct AllRuns {
    pub breaks_invariant: bool,
    /// The steps that some run starts.
    pub started: BTreeSet<usize>,
    pub most_agent_calls: u64,
}

#[derive(Clone)]
struct Point {
    state: State,
    jobs: Vec<Job>,
    lanes: Vec<String>,
    /// A list that starts over loses its tasks for a while, but a `once` task among them remembers that it may have acted.
    once_tasks: BTreeSet<TaskId>,
    now: Timestamp,
    wake_at: Option<Timestamp>,
    events: usize,
}

/// None if there are too many.
pub fn all_runs(program: &Program) -> Option<AllRuns> {
    let has_packages = program
        .mission
        .steps
        .iter()
        .any(|step| step.for_each.is_some());
    let reads_flag = program
        .frozen
        .files
        .values()
        .any(|text| text.contains("inputs.flag"));
    let mut all = AllRuns::default();
    let mut unvisited = Vec::new();
    for flag in &["false", "true"][..1 + usize::from(reads_flag)] {
        for lanes in &START_LANES[..if has_packages { START_LANES.len() } else { 1 }] {
            for jobs in [1, 2, 3, 100] {
                unvisited.push(Point::first(program, flag, lanes, jobs, &mut all));
            }
        }
    }
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(point) = unvisited.pop() {
        all.breaks_invariant |= !point.state.run().broken_invariants.is_empty();
        all.most_agent_calls = all.most_agent_calls.max(point.state.run().used.agent_calls);
        if seen.insert(point.description()) {
            unvisited.extend(point.successors(program, &mut all));
        }
        if seen.len() > MOST_STATES {
            return None;
        }
    }
    Some(all)
}

fn recorded(number: usize, at: Timestamp, actor: Actor, event: Event) -> Recorded {
    Recorded {
        id: number.to_string(),
        run_id: "run".to_owned(),
        prev: None,
        at,
        actor,
        event,
    }
}

impl Point {
    fn first(
        program: &Program,
        flag: &str,
        lanes: &[&str],
        jobs: usize,
        all: &mut AllRuns,
    ) -> Point {
        let person = Actor::person("someone");
        let started = Started {
            mission_type: "drawn".to_owned(),
            mission_id: "drawn".to_owned(),
            name: "drawn".to_owned(),
            target: Target::Key("drawn".to_owned()),
            source: Arc::new(program.frozen.clone()),
            stdlib: String::new(),
            steps: StepId::in_order(program),
            inputs: BTreeMap::from([("flag".to_owned(), flag.to_owned())]),
            agent: None,
            jobs: Some(jobs),
            isolation: None,
            settings: None,
        };
        let event = Event::MissionRunStarted(Arc::new(started));
        let run = Run::replay(
            [&recorded(0, Timestamp::UNIX_EPOCH, person.clone(), event)],
            &[],
        )
        .unwrap();
        let first = Point {
            state: State::new(program, run, Session::new(person, "drawn", "host")),
            jobs: vec![],
            once_tasks: BTreeSet::new(),
            lanes: lanes.iter().map(ToString::to_string).collect(),
            now: Timestamp::UNIX_EPOCH,
            wake_at: None,
            events: 0,
        };
        let signals = ModeSignals {
            flag: Some("autonomous".to_owned()),
            ..ModeSignals::default()
        };
        let stdlib = String::new();
        first.after(program, Trigger::Open { signals, stdlib }, all)
    }

    /// All of the state but its ids and times.
    fn description(&self) -> String {
        let run = self.state.run();
        let failures = Vec::from_iter(run.failures().map(|failure| &failure.task));
        let jobs = BTreeSet::from_iter(self.jobs.iter().map(|job| {
            (
                &job.task,
                format!("{:?}", std::mem::discriminant(&*job.work)),
            )
        }));
        let questions =
            BTreeSet::from_iter(run.questions().map(|question| format!("{question:?}")));
        let mut text = format!(
            "{:?}",
            (
                (
                    &run.inputs,
                    run.jobs,
                    &self.lanes,
                    jobs,
                    failures,
                    questions,
                    run.used.agent_calls
                ),
                (
                    &run.stopped,
                    &run.released_cleanups,
                    &run.undone,
                    &run.merge_queue,
                    run.ending.is_some()
                ),
                (
                    run.broken_invariants.len(),
                    self.wake_at.is_some(),
                    Vec::from_iter(run.workspaces.keys())
                ),
            )
        );
        let mut tasks = run.all_tasks();
        tasks.extend(self.once_tasks.iter().cloned());
        for id in &tasks {
            let task = run.task(id);
            let started_since = task.approval_event.map(|approval| {
                Vec::from_iter(
                    tasks
                        .iter()
                        .filter(|other| run.task(other).last_start_event > approval),
                )
            });
            let body = task
                .body
                .as_ref()
                .map(|body| (&body.contents, &body.stopped));
            let counts = (task.attempts, task.work_failures, task.agent_failures);
            let flags = (
                task.may_have_acted,
                task.has_started,
                task.redo.is_some(),
                task.changed_at == self.now,
            );
            write!(
                text,
                "{:?}",
                (id, &task.state, counts, flags, started_since, body)
            )
            .unwrap();
        }
        text
    }

    fn successors(&self, program: &Program, all: &mut AllRuns) -> Vec<Point> {
        let mut successors = Vec::new();
        // As in a test, only a command or an agent takes time.
        let instant = self
            .jobs
            .iter()
            .position(|job| !matches!(*job.work, Work::Execute(_)));
        for at in instant.map_or(0..self.jobs.len(), |at| at..at + 1) {
            for outcome in outcomes(program, &self.jobs[at]) {
                let mut next = self.clone();
                let job = next.jobs.remove(at);
                if let (Work::Move { attempt, moves, .. }, Outcome::Done) = (&*job.work, &outcome) {
                    let package = attempt.task.package.as_ref().unwrap();
                    next.lanes[index_of(package)] = moves.last().unwrap().to.to_string();
                }
                let finished = Trigger::Finished {
                    task: job.task,
                    outcome: Ok(outcome),
                    decisions: Default::default(),
                };
                successors.push(next.after(program, finished, all));
            }
        }
        if instant.is_some() {
            return successors;
        }
        let run = self.state.run();
        for question in run.questions().filter(|_| run.can_use_answers()) {
            for word in question.options() {
                let answer = Answer {
                    actor: Actor::person("someone"),
                    value: word.to_owned(),
                    note: None,
                    mode: AnswerMode::Async,
                };
                let question = Some(question.id.to_string());
                successors.push(self.clone().after(
                    program,
                    Trigger::Answer { question, answer },
                    all,
                ));
            }
        }
        if let Some(now) = self.wake_at {
            successors.push(
                Point {
                    now,
                    ..self.clone()
                }
                .after(program, Trigger::Tick, all),
            );
        }
        successors
    }

    fn after(mut self, program: &Program, trigger: Trigger, all: &mut AllRuns) -> Point {
        self.handle(program, &trigger, all);
        let ticks = (0..MOST_TICKS).take_while(|_| self.handle(program, &Trigger::Tick, all));
        assert!(
            ticks.count() < MOST_TICKS,
            "the engine does not come to rest in {}",
            program.frozen.files["drawn.yaml"]
        );
        self
    }

    fn handle(&mut self, program: &Program, trigger: &Trigger, all: &mut AllRuns) -> bool {
        let input = Input {
            trigger,
            world: &Board(&self.lanes),
            now: self.now,
        };
        let transition = decide(program, &self.state, input);
        let has_moved = !transition.is_empty();
        self.wake_at = transition.wake_at;
        for (actor, event) in transition.events {
            let started = match &event {
                Event::NextStepIssued(issued) => Some(&issued.step_id),
                Event::GroupOpened(opened) => Some(&opened.step_id),
                Event::MissionStopped(stopped) => Some(&stopped.step_id),
                Event::DecisionInputRequested(question) => Some(&question.task),
                _ => None,
            };
            all.started.extend(
                started
                    .and_then(|id| self.state.schedule().task(id.as_str()))
                    .map(|task| task.step),
            );
            self.events += 1;
            self.state
                .apply(program, &recorded(self.events, self.now, actor, event));
        }
        self.state.advance(trigger, &transition.effects);
        for effect in transition.effects {
            match effect {
                Effect::Start(job) => {
                    if let Work::Execute(attempt) = &*job.work
                        && program.mission.steps[attempt.task.step].once
                    {
                        self.once_tasks.insert(job.task.clone());
                    }
                    self.jobs.push(job);
                }
                Effect::Fail(error) => panic!("{}", error.summary()),
                _ => {}
            }
        }
        has_moved
    }
}

fn outcomes(program: &Program, job: &Job) -> Vec<Outcome> {
    let failure = |result| Failure::new(result, String::new(), String::new());
    let refused = || Outcome::Failed(failure(StepResult::CheckFailed));
    match &*job.work {
        Work::Execute(attempt) => {
            let step = &program.mission.steps[attempt.task.step];
            let answers: &[&str] = match &program.options.steps[attempt.task.step].flow.returns {
                None => &[""],
                Some(ty) if ty.name == "Score" && step.is_output_read() => &ANSWERS,
                Some(ty) if ty.name == "Score" => &ANSWERS[..1],
                Some(_) if step.is_output_read() => &LISTS,
                Some(_) => &LISTS[..1],
            };
            let mut failures = vec![failure(StepResult::Failed)];
            failures.extend(step.once.then(|| failure(StepResult::TimedOut)));
            if step.rework.is_some() && attempt.task.is_done_by_agent(program) {
                failures.push(Failure {
                    fault: Some(Fault::Agent),
                    ..failure(StepResult::Failed)
                });
            }
            let executed = |message: &str, failure| Outcome::Executed {
                output: Output {
                    message: message.to_owned(),
                    ..Output::default()
                },
                failure,
            };
            let successes = answers.iter().map(|answer| executed(answer, None));
            successes
                .chain(
                    failures
                        .into_iter()
                        .map(|failure| executed("", Some(failure))),
                )
                .collect()
        }
        Work::HoldRetrospective(_) => {
            Vec::from([None, Some(failure(StepResult::Failed))].map(|failure| {
                Outcome::RetrospectiveHeld {
                    failure,
                    error: None,
                }
            }))
        }
        Work::Move {
            occasion: MoveOccasion::Start | MoveOccasion::Success(_),
            ..
        } => {
            let refusal = Outcome::MoveRefused {
                reason: String::new(),
                failure: failure(StepResult::CheckFailed),
            };
            vec![Outcome::Done, refusal]
        }
        Work::Verify { .. } | Work::EnterWorkspace { .. } => vec![Outcome::Done, refused()],
        Work::CheckMerge(_) => vec![Outcome::MergeChecked(CheckedMerge::default()), refused()],
        Work::CheckTerms { .. } => vec![Outcome::TermsChecked(None)],
        _ => vec![Outcome::Done],
    }
}

/// The lanes of the work packages, whose ids are their indexes.
struct Board<'b>(&'b [String]);

fn index_of(package: &ItemKey) -> usize {
    package.as_str().parse().unwrap()
}

impl Tree for Board<'_> {
    fn exists(&self, _: &str) -> bool {
        false
    }

    fn is_file(&self, _: &str) -> bool {
        false
    }
}

impl World for Board<'_> {
    fn mission_place(&self) -> MissionPlace {
        MissionPlace {
            dir: String::new(),
            change_mode: None,
        }
    }

    fn packages(&self) -> Result<Packages> {
        let all = (0..self.0.len()).map(|index| self.package(&index.to_string().as_str().into()));
        Ok(Packages {
            all: all.collect::<Result<_>>()?,
            warnings: vec![],
        })
    }

    fn package(&self, id: &ItemKey) -> Result<WorkPackage> {
        Ok(WorkPackage {
            id: id.to_string(),
            title: String::new(),
            file: None,
            lane: self.0[index_of(id)].as_str().into(),
            dependencies: vec![],
            dropped: false,
            checkpoints: Default::default(),
        })
    }

    fn lane_of(&self, id: &ItemKey) -> Result<PackageLane> {
        let lane = self.package(id)?.lane;
        Ok(PackageLane {
            last_move: Some(lane.to_string()),
            moves_from: lane.clone(),
            lane,
        })
    }

    fn logged_rows(&self) -> Result<Vec<LoggedRow>> {
        Ok(vec![])
    }

    fn product(&self, _: &Product) -> Result<ProductState> {
        Ok(ProductState::Missing)
    }

    fn agent_for(&self, _: usize, _: Option<&str>) -> Result<Option<String>> {
        Ok(Some("agent".to_owned()))
    }

    fn remains_of(&self, _: &TaskId, _: u32) -> Remains {
        Remains::Gone
    }

    fn has_prompt(&self, _: &TaskId, _: u32) -> bool {
        true
    }
}
