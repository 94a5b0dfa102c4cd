//! What a mission's tests and its proofs share: a run that is made up, and the outcomes of its jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{
    FailureCause, Frozen, MissionInvariant, Program, Target, TaskPattern, TurnPattern,
};

use crate::event::changes::Watch;
use crate::event::glossary::OutputChecked;
use crate::event::workspace::{CheckedMerge, Isolation};
use crate::event::{Event, Fault, Recorded, Started, StepResult};
use crate::facts::{Checkpoints, ModeSignals, WorkPackage};
use crate::{
    Actor, Answer, AnswerMode, Failure, FoundChanges, Instance, Job, LaneName, MissionPlace,
    MoveOccasion, Outcome, Output, PackageLane, Question, Run, Session, State, StepId, Task,
    Trigger, Work,
};

pub const SLUG: &str = "test";
pub const MISSION_FOLDER: &str = "kitty-specs/test";

/// What `run` would be given.
pub struct Flags {
    pub inputs: BTreeMap<String, String>,
    pub jobs: Option<usize>,
    pub isolates: bool,
}

fn tester() -> Actor {
    Actor::person("the test")
}

pub fn recorded(number: usize, at: Timestamp, actor: Actor, event: Event) -> Recorded {
    Recorded {
        id: number.to_string(),
        run_id: SLUG.to_owned(),
        prev: None,
        at,
        actor,
        event,
    }
}

/// A run that has only its first event.
pub fn new_state(program: &Program, flags: Flags) -> State {
    let key = &program.mission.key;
    let started = Started {
        mission_type: key.clone(),
        mission_id: SLUG.to_owned(),
        name: program.mission.name.clone(),
        target: Target::Key(key.clone()),
        // The text is never compiled again, and a copy of it for each run would be the slowest part.
        source: Arc::new(Frozen {
            entry: String::new(),
            files: [].into(),
        }),
        stdlib: String::new(),
        steps: StepId::in_order(program),
        inputs: flags.inputs,
        agent: None,
        jobs: flags.jobs,
        isolation: flags.isolates.then_some(Isolation {
            branch: None,
            covers_auto: true,
        }),
        settings: None,
    };
    let event = Event::MissionRunStarted(Arc::new(started));
    let first = recorded(0, Timestamp::UNIX_EPOCH, tester(), event);
    let run = Run::replay([&first], &[]).expect("the first event starts a run");
    let session = Session {
        keeps_every_output: true,
        ..Session::new(tester(), SLUG, SLUG)
    };
    State::new(program, run, session)
}

/// The same mission with other invariants.
pub fn with_invariants(program: &Program, invariants: Vec<MissionInvariant>) -> Program {
    let mut program = program.clone();
    Arc::make_mut(&mut program.options).invariants = invariants;
    program
}

/// The first trigger of such a run.
pub fn opening() -> Trigger {
    Trigger::Open {
        signals: ModeSignals {
            flag: Some("autonomous".to_owned()),
            ..ModeSignals::default()
        },
        stdlib: String::new(),
    }
}

pub fn answering(question: &Question, word: String) -> Trigger {
    Trigger::Answer {
        question: Some(question.id.to_string()),
        answer: Answer {
            actor: tester(),
            value: word,
            note: None,
            mode: AnswerMode::Async,
        },
    }
}

pub fn mission_place() -> MissionPlace {
    MissionPlace {
        dir: MISSION_FOLDER.to_owned(),
        change_mode: None,
    }
}

/// What a step prints if nothing says otherwise.
pub fn emptiest_answer(program: &Program, step: usize) -> String {
    let returns = program.options.steps[step].flow.returns.as_ref();
    returns.map_or(String::new(), |ty| {
        ty.json_text(&program.policy, &ty.emptiest_value(&program.policy))
    })
}

/// The outcome of a job that goes well, and has nothing to tell.
pub fn success(program: &Program, job: &Job) -> Outcome {
    match &*job.work {
        Work::Execute(attempt) | Work::Mend { attempt, .. } => {
            printing(emptiest_answer(program, attempt.task.step))
        }
        Work::OfferInput(_) => Outcome::InputOffered(None),
        Work::CheckTerms { .. } => Outcome::TermsChecked(None),
        Work::CheckOutputTerms { .. } => {
            Outcome::OutputTermsChecked(OutputChecked::clean(job.task.clone()))
        }
        Work::HoldRetrospective(_) => Outcome::RetrospectiveHeld {
            failure: None,
            error: None,
        },
        Work::Prepare { watch: Some(_), .. } => Outcome::Watching(Watch::default()),
        Work::FindChanges { .. } => Outcome::ChangesFound(FoundChanges::default()),
        Work::CheckMerge(_) => Outcome::MergeChecked(CheckedMerge::default()),
        Work::Prepare { .. }
        | Work::Move { .. }
        | Work::EnterWorkspace { .. }
        | Work::LandMerge { .. }
        | Work::Verify { .. }
        | Work::SettleTerm { .. }
        | Work::StopRemains { .. } => Outcome::Done,
    }
}

/// The outcome of a command or an agent that succeeds.
pub fn printing(message: String) -> Outcome {
    Outcome::Executed {
        output: Output {
            message,
            ..Output::default()
        },
        failure: None,
    }
}

/// What can fail a job.
pub fn causes_of(work: &Work) -> &'static [FailureCause] {
    match work {
        Work::Execute(_) => &[
            FailureCause::Work,
            FailureCause::Timeout,
            FailureCause::Agent,
        ],
        Work::HoldRetrospective(_) => &[FailureCause::Work],
        Work::EnterWorkspace { .. } => &[FailureCause::Start],
        Work::Move { occasion, .. } => match occasion {
            MoveOccasion::Start => &[FailureCause::Start],
            MoveOccasion::Success(_) => &[FailureCause::Gate],
            MoveOccasion::Failure { .. } | MoveOccasion::Merged => &[],
        },
        Work::Verify { .. } => &[FailureCause::Verify],
        Work::CheckMerge(_) => &[FailureCause::Merge],
        _ => &[],
    }
}

pub fn failure(cause: FailureCause) -> Failure {
    let (result, words) = match cause {
        FailureCause::Work => (StepResult::Failed, "fails"),
        FailureCause::Timeout => (StepResult::TimedOut, "runs out of time"),
        FailureCause::Agent => (StepResult::Failed, "fails, since its agent breaks off"),
        FailureCause::Start => (StepResult::Failed, "cannot begin its work"),
        FailureCause::Verify => (StepResult::CheckFailed, "does not pass its `verify`"),
        FailureCause::Gate => (StepResult::CheckFailed, "may not move its work package on"),
        FailureCause::Merge => (StepResult::CheckFailed, "cannot be merged"),
    };
    Failure {
        fault: (cause == FailureCause::Agent).then_some(Fault::Agent),
        ..Failure::new(result, words.to_owned(), String::new())
    }
}

/// The outcome of a job that fails.
pub fn failing(work: &Work, cause: FailureCause) -> Outcome {
    let failure = failure(cause);
    match work {
        Work::Execute(_) => Outcome::Executed {
            output: Output::default(),
            failure: Some(failure),
        },
        Work::HoldRetrospective(_) => Outcome::RetrospectiveHeld {
            failure: Some(failure),
            error: None,
        },
        Work::Move { .. } => Outcome::MoveRefused {
            reason: String::new(),
            failure,
        },
        _ => Outcome::Failed(failure),
    }
}

/// The number of the attempt that a job is for.
pub fn attempt_of(state: &State, job: &Job) -> u32 {
    let next = state.run().task(&job.task).attempts + 1;
    job.work.attempt().map_or(next, |attempt| attempt.number)
}

/// The pattern that names this task alone, whatever the items of its lists are.
pub fn pattern_of(program: &Program, state: &State, task: &Task) -> TaskPattern {
    let mut turns = Vec::new();
    for around in state.schedule().with_parents(task) {
        let turn = match (around.instance, &around.package) {
            (Instance::Item(index), _) => TurnPattern::Index(index),
            (Instance::Round(round), _) => TurnPattern::Round(round),
            (Instance::Package, Some(package)) => TurnPattern::Item(package.to_string()),
            _ => continue,
        };
        turns.push((around.step, turn));
    }
    TaskPattern {
        step: task.step,
        turns,
        span: program.options.steps[task.step]
            .id_span
            .clone()
            .expect("a checked step has an id"),
    }
}

/// A work package that is made up.
#[derive(Clone)]
pub struct Package {
    pub facts: WorkPackage,
    moves: usize,
}

impl Package {
    pub fn new(id: &str, lane: &str) -> Package {
        let facts = WorkPackage {
            id: id.to_owned(),
            title: String::new(),
            file: None,
            lane: lane.into(),
            dependencies: vec![],
            dropped: false,
            checkpoints: Checkpoints::default().after_move_by_hand(lane),
        };
        Package { facts, moves: 0 }
    }

    pub fn move_to(&mut self, lane: &LaneName) {
        self.facts.lane = lane.clone();
        self.facts.checkpoints = self.facts.checkpoints.after_move_by_step(lane.as_str());
        self.moves += 1;
    }

    pub fn lane(&self) -> PackageLane {
        PackageLane {
            lane: self.facts.lane.clone(),
            moves_from: self.facts.lane.clone(),
            last_move: Some(self.moves.to_string()),
        }
    }
}
