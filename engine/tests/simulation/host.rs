//! A host with no IO. Jobs end in a random order and with random outcomes, and a user does whatever the run asks.

use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use kittyc_compiler::Target;
use kittyc_engine::event::{CancelRequest, Event, Fault, Recorded, Started, StepResult};
use kittyc_engine::facts::{LaneEdge, ModeSignals, Permission};
use kittyc_engine::policy::Recorder;
use kittyc_engine::{
    Actor, Answer, AnswerMode, Attempt, Effect, Ending, Failure, Input, Job, LaneMove, Outcome,
    Output, Question, QuestionKind, Report, ReportedResult, ResumeRequest, Run, Schedule, Session,
    State, StepId, Stop, Trigger, Work, decide, is_stopped_by, stops,
};

use crate::missions::RandomMission;
use crate::model::Model;
use crate::world::{LaneHistory, Memory};

/// Far more commands than any run needs. A run that is not over by then does not get on.
const MOST_COMMANDS: usize = 2000;

/// What survives a crash.
#[derive(Clone)]
pub struct Disk<M> {
    log: Vec<Arc<Recorded>>,
    lanes: LaneHistory,
    model: M,
    /// It moves only when the run waits for it.
    now: Timestamp,
}

impl<M: Model> Disk<M> {
    pub fn new(mission: &RandomMission, model: M) -> Disk<M> {
        let started = Started {
            mission_type: "random".to_owned(),
            mission_id: "id".to_owned(),
            name: "Random".to_owned(),
            target: Target::Key("random".to_owned()),
            source: Arc::new(mission.program.frozen.clone()),
            stdlib: String::new(),
            steps: StepId::in_order(&mission.program),
            inputs: [].into(),
            agent: None,
            jobs: None,
            isolation: None,
            settings: None,
        };
        let mut disk = Disk {
            log: vec![],
            lanes: LaneHistory::new(),
            model,
            now: Timestamp::UNIX_EPOCH,
        };
        disk.append(user(), &Event::MissionRunStarted(Arc::new(started)));
        disk
    }

    /// The event goes through JSON, as it does in a real log.
    fn append(&mut self, actor: Actor, event: &Event) -> Arc<Recorded> {
        let row = serde_json::to_string(event).expect("an event is JSON");
        let recorded = Arc::new(Recorded {
            id: self.log.len().to_string(),
            run_id: "run".to_owned(),
            prev: self.log.last().map(|last| last.id.clone()),
            at: self.now,
            actor,
            event: serde_json::from_str(&row).expect("an event reads back"),
        });
        self.log.push(recorded.clone());
        recorded
    }

    fn fresh_state(&self, mission: &RandomMission) -> State {
        let run =
            Run::replay(self.log.iter().map(|recorded| &**recorded), &[]).expect("a started run");
        let session = Session::new(user(), "demo", "here");
        State::new(&mission.program, run, session)
    }
}

fn user() -> Actor {
    Actor::person("tester")
}

pub struct Host<'m, M> {
    mission: &'m RandomMission,
    disk: Disk<M>,
    state: State,
    jobs: Vec<Job>,
    rng: Rng,
    wake_at: Option<Timestamp>,
    /// The disk after each event and each move, if they are being kept.
    snapshots: Option<Vec<Disk<M>>>,
}

impl<'m, M: Model> Host<'m, M> {
    pub fn new(mission: &'m RandomMission, disk: Disk<M>, rng: Rng) -> Host<'m, M> {
        let state = disk.fresh_state(mission);
        Host {
            mission,
            disk,
            state,
            jobs: vec![],
            rng,
            wake_at: None,
            snapshots: None,
        }
    }

    pub fn keep_snapshots(&mut self) {
        self.snapshots = Some(vec![self.disk.clone()]);
    }

    pub fn into_snapshots(self) -> Vec<Disk<M>> {
        self.snapshots.unwrap_or_default()
    }

    fn take_snapshot(&mut self) {
        if let Some(snapshots) = &mut self.snapshots {
            snapshots.push(self.disk.clone());
        }
    }

    pub fn log_as_text(&self) -> String {
        let events = self.disk.log.iter().skip(1).map(|recorded| &recorded.event);
        let without_decisions =
            events.filter(|event| !matches!(event, Event::PolicyDecided { .. }));
        let rows: Vec<String> = without_decisions
            .map(|event| serde_json::json!(event).to_string())
            .collect();
        rows.join("\n")
    }

    fn fail_test(&self, what: &str) -> ! {
        panic!(
            "{what}\n\n{}\n\n{}\n\n{:?}",
            self.mission.text,
            self.log_as_text(),
            self.disk.lanes
        );
    }

    fn world(&self) -> Memory<'_> {
        Memory {
            mission: self.mission,
            lanes: &self.disk.lanes,
        }
    }

    pub fn run_to_the_end(&mut self) -> Ending {
        let mut rerun = Vec::new();
        for _ in 0..MOST_COMMANDS {
            self.resume(std::mem::take(&mut rerun));
            if let Some(ending) = &self.state.run().ending {
                return ending.clone();
            }
            match stops(&self.mission.program, &self.state, &self.world(), false).remove(0) {
                Stop::Question(question) => self.answer(&question),
                Stop::HandedOut { issued, .. } => self.report(issued.step_id.as_str()),
                Stop::NeedsRerun { task, .. } => rerun.push(task.to_string()),
                Stop::Failed { .. } if !self.state.has_given_up(&self.mission.program) => {
                    if let Err(violation) = self.disk.model.check_at_rest() {
                        self.fail_test(&violation);
                    }
                }
                Stop::Failed { .. } | Stop::Interrupted => {}
                stop => self.fail_test(&format!(
                    "the run stopped with nothing to wait for: {stop:?}"
                )),
            }
        }
        self.fail_test("`resume` does not get on")
    }

    /// Cancels the run from outside, as a crash has left it, and takes it to its end.
    pub fn cancel_and_end(&mut self) {
        if self.state.run().ending.is_some() {
            return;
        }
        self.step(Trigger::Cancel(CancelRequest::default()));
        let canceled_at = self.disk.log.len();
        if !matches!(self.run_to_the_end(), Ending::Canceled(_)) {
            self.fail_test("a canceled run has ended in another way");
        }
        let program = &self.mission.program;
        for recorded in &self.disk.log[canceled_at..] {
            if let Event::NextStepIssued(issued) = &recorded.event
                && let Some(task) = self.state.schedule().task(issued.step_id.as_str())
                && !self
                    .state
                    .schedule()
                    .with_parents(task)
                    .any(|around| around.is_cleanup(program))
            {
                self.fail_test(&format!("`{}` has started after `cancel`", task.id));
            }
        }
        if let Err(violation) = self.disk.model.check_at_rest() {
            self.fail_test(&violation);
        }
    }

    /// A new process, which knows only the disk.
    fn resume(&mut self, rerun: Vec<String>) {
        self.state = self.disk.fresh_state(self.mission);
        if self.state.run().ending.is_some() {
            return;
        }
        let signals = ModeSignals {
            flag: Some("autonomous".to_owned()),
            ..ModeSignals::default()
        };
        self.settle(Trigger::Resume(ResumeRequest::default()));
        self.settle(Trigger::Recover {
            rerun: rerun.clone(),
        });
        self.settle(Trigger::Rerun(rerun));
        self.settle(Trigger::Open {
            signals,
            stdlib: String::new(),
        });
        loop {
            while self.step(Trigger::Tick) {}
            if self.jobs.is_empty() {
                let Some(time) = self.wake_at else { return };
                self.disk.now = time;
                continue;
            }
            if self.rng.u8(0..50) == 0 {
                self.step(Trigger::Interrupt);
            }
            self.finish_a_job();
        }
    }

    fn answer(&mut self, question: &Question) {
        let value = match question.kind {
            QuestionKind::Approval { .. } if self.rng.u8(0..6) == 0 => "reject".to_owned(),
            QuestionKind::Approval { .. } => "approve".to_owned(),
            QuestionKind::Limit(_) => (self.state.run().used.agent_calls + 5).to_string(),
            _ => "stable".to_owned(),
        };
        let answer = Answer {
            actor: user(),
            value,
            note: None,
            mode: AnswerMode::Async,
        };
        self.settle(Trigger::Answer {
            question: Some(question.id.to_string()),
            answer,
        });
    }

    fn report(&mut self, task: &str) {
        let result = if self.rng.u8(0..6) == 0 {
            ReportedResult::Failed
        } else {
            ReportedResult::Success
        };
        self.settle(Trigger::Report(Report {
            agent: "ada".to_owned(),
            task: Some(task.to_owned()),
            attempt: None,
            result,
            note: None,
        }));
    }

    fn settle(&mut self, trigger: Trigger) {
        self.step(trigger);
        while !self.jobs.is_empty() {
            self.finish_a_job();
        }
    }

    /// Whether the engine had anything to record or do.
    fn step(&mut self, trigger: Trigger) -> bool {
        let program = &self.mission.program;
        let transition = decide(
            program,
            &self.state,
            Input {
                trigger: &trigger,
                world: &self.world(),
                now: self.disk.now,
            },
        );
        let has_moved = !transition.is_empty();
        self.wake_at = transition.wake_at;
        for (actor, event) in transition.events {
            let recorded = self.disk.append(actor, &event);
            if let Err(violation) = self.disk.model.observe(self.mission, &event) {
                self.fail_test(&violation);
            }
            self.state.apply(program, &recorded);
            self.take_snapshot();
        }
        if has_moved {
            self.check_schedule();
        }
        self.state.advance(&trigger, &transition.effects);
        for effect in transition.effects {
            match effect {
                Effect::Start(job) => self.jobs.push(job),
                Effect::Fail(error) => self.fail_test(&error.summary()),
                Effect::CancelJob(_) | Effect::Ended(_) | Effect::Tell(_) => {}
            }
        }
        has_moved
    }

    /// The schedule is kept up event by event, and must be what a new process would work out.
    fn check_schedule(&self) {
        let ready =
            |schedule: &Schedule| Vec::from_iter(schedule.ready().map(|task| task.id.clone()));
        let kept_up = ready(self.state.schedule());
        let fresh = ready(&Schedule::new(&self.mission.program, self.state.run()));
        if kept_up != fresh {
            self.fail_test(&format!(
                "{kept_up:?} are ready, and after a crash {fresh:?} would be"
            ));
        }
    }

    fn finish_a_job(&mut self) {
        let job = self.jobs.swap_remove(self.rng.usize(0..self.jobs.len()));
        let outcome = match &*job.work {
            Work::Execute(_) => Outcome::Executed {
                output: Output::default(),
                failure: self.random_failure(&job),
            },
            Work::Verify { .. } if self.rng.u8(0..8) == 0 => {
                Outcome::Failed(failure(StepResult::CheckFailed))
            }
            Work::Move { attempt, moves, .. } => self.move_package(attempt, moves),
            Work::CheckTerms { .. } => Outcome::TermsChecked(None),
            Work::HoldRetrospective(_) => Outcome::RetrospectiveHeld {
                failure: None,
                error: None,
            },
            _ => Outcome::Done,
        };
        self.step(Trigger::Finished {
            task: job.task,
            outcome: Ok(outcome),
            decisions: Recorder::default(),
        });
    }

    fn random_failure(&mut self, job: &Job) -> Option<Failure> {
        if is_stopped_by(self.state.stop_level(), job.is_cleanup) {
            return Some(failure(StepResult::Interrupted));
        }
        match self.rng.u8(0..24) {
            0 | 1 => Some(failure(StepResult::Failed)),
            2 => Some(failure(StepResult::TimedOut)),
            3 => Some(Failure {
                fault: Some(Fault::Agent),
                ..failure(StepResult::Killed)
            }),
            _ => None,
        }
    }

    /// The only guard here is the standard library's `lane_edge`.
    fn move_package(&mut self, attempt: &Attempt, moves: &[LaneMove]) -> Outcome {
        let package = attempt
            .task
            .package
            .as_ref()
            .expect("a task with a package")
            .to_string();
        for LaneMove { to, is_forced } in moves {
            let from = self.world().lane(&package);
            if from == *to {
                continue;
            }
            let edge = LaneEdge {
                from,
                to: to.clone(),
            };
            let decided =
                Recorder::default().ask(&self.mission.program.policy, &self.world(), &edge);
            if !is_forced && decided.expect("an answer").value == Permission::Block {
                let reason = format!("no edge from `{}` to `{to}`", edge.from);
                let failure = Failure::new(StepResult::CheckFailed, reason.clone(), String::new());
                return Outcome::MoveRefused { reason, failure };
            }
            self.disk
                .lanes
                .entry(package.clone())
                .or_default()
                .push(to.clone());
            self.take_snapshot();
        }
        Outcome::Done
    }
}

fn failure(result: StepResult) -> Failure {
    Failure::new(result, "went wrong".to_owned(), String::new())
}
