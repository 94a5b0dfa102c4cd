//! A host with no IO, which does each job as a test says, and answers the audits.

use jiff::Timestamp;
use kittyc_compiler::{Code, MissionTest, Program};

use super::story::{self, Line};
use super::world::{Setting, TestWorld};
use crate::event::Event;
use crate::policy::Recorder;
use crate::simulated::{self, Flags};
use crate::{
    AnswerEffect, Effect, Error, FoundChanges, Input, Job, Outcome, Question, QuestionKind, Result,
    State, Task, TaskId, Trigger, Work, accepted_inputs, decide,
};

/// Loops in loops can be bounded and still too long to wait for.
const MOST_EVENTS: usize = 1_000_000;

pub struct Player<'t> {
    program: &'t Program,
    pub state: State,
    setting: Setting<'t>,
    jobs: Vec<Job>,
    /// It moves only when the run waits for it.
    now: Timestamp,
    wake_at: Option<Timestamp>,
    pub events: usize,
    /// The questions that have been answered, and stay open.
    deferred: Vec<TaskId>,
    pub story: Vec<Line>,
}

/// When a job ends, the earliest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// Only a command or an agent takes time.
    Instant,
    /// The test's `order` does not name it.
    Unnamed,
    InOrder(usize),
}

impl<'t> Player<'t> {
    pub fn new(program: &'t Program, test: &'t MissionTest) -> Result<Player<'t>> {
        let flags = Flags {
            inputs: accepted_inputs(program, &test.inputs)?,
            jobs: test.jobs,
            isolates: test.isolates,
        };
        Ok(Player {
            program,
            state: simulated::new_state(program, flags),
            setting: Setting::new(program, test),
            jobs: vec![],
            now: Timestamp::UNIX_EPOCH,
            wake_at: None,
            events: 0,
            deferred: vec![],
            story: vec![],
        })
    }

    pub fn world(&self) -> TestWorld<'_, 't> {
        TestWorld {
            setting: &self.setting,
            state: &self.state,
        }
    }

    /// Whether a real run could have gone the same way so far.
    pub fn is_realistic(&self) -> bool {
        !self.setting.has_left_real_runs.get()
    }

    /// Goes on until the run ends, breaks an invariant, or needs something that the test does not give.
    pub fn play(&mut self) -> Result<()> {
        self.handle(&simulated::opening())?;
        loop {
            while self.state.run().broken_invariants.is_empty() && self.handle(&Trigger::Tick)? {}
            if !self.state.run().broken_invariants.is_empty() {
                return Ok(());
            }
            let first_job =
                (0..self.jobs.len()).min_by_key(|at| self.place_of_job(&self.jobs[*at]));
            let ordered_audit = self
                .open_audits()
                .filter_map(|audit| Some((self.place_in_order(&audit.task)?, audit)))
                .min_by_key(|(place, _)| *place);
            if let Some((place, audit)) = ordered_audit
                && first_job
                    .is_none_or(|at| self.place_of_job(&self.jobs[at]) > Place::InOrder(place))
            {
                self.answer(&audit.clone())?;
            } else if let Some(at) = first_job {
                let job = self.jobs.remove(at);
                let outcome = self.perform(&job)?;
                self.handle(&Trigger::Finished {
                    task: job.task,
                    outcome: Ok(outcome),
                    decisions: Recorder::default(),
                })?;
            } else if let Some(time) = self.wake_at {
                self.now = time;
            } else {
                let Some(audit) = self.open_audits().next().cloned() else {
                    return self.setting.script.check_item_names();
                };
                self.answer(&audit)?;
            }
        }
    }

    /// Whether the engine had anything to record or do.
    fn handle(&mut self, trigger: &Trigger) -> Result<bool> {
        self.setting.has_read_what_is_not_given.set(false);
        let input = Input {
            trigger,
            world: &self.world(),
            now: self.now,
        };
        let transition = decide(self.program, &self.state, input);
        let has_moved = !transition.is_empty();
        self.wake_at = transition.wake_at;
        for (actor, event) in transition.events {
            self.events += 1;
            self.story
                .extend(story::line_for(self.program, &self.state, &event));
            let recorded = simulated::recorded(self.events, self.now, actor, event);
            self.state.apply(self.program, &recorded);
            if let Event::ItemsListed { step_id, .. } = &recorded.event {
                self.setting.script.note_items(&self.state, step_id);
            }
        }
        self.state.advance(trigger, &transition.effects);
        for effect in transition.effects {
            match effect {
                Effect::Start(job) => self.jobs.push(job),
                Effect::Fail(error) => return Err(error),
                Effect::CancelJob(_) | Effect::Ended(_) | Effect::Tell(_) => {}
            }
        }
        if self.events > MOST_EVENTS {
            let message = format!("the run has not ended after {MOST_EVENTS} events");
            return Err(Error::new(
                Code::TestFailed,
                message,
                "give answers that end its loops sooner",
            ));
        }
        self.setting.error.take().map_or(Ok(has_moved), Err)
    }

    fn task(&self, id: &TaskId) -> Option<&Task> {
        self.state.schedule().task(id.as_str())
    }

    fn place_in_order(&self, id: &TaskId) -> Option<usize> {
        self.setting
            .script
            .place_in_order(&self.state, self.task(id)?)
    }

    fn place_of_job(&self, job: &Job) -> Place {
        match *job.work {
            Work::Execute(_) => self
                .place_in_order(&job.task)
                .map_or(Place::Unnamed, Place::InOrder),
            _ => Place::Instant,
        }
    }

    fn perform(&mut self, job: &Job) -> Result<Outcome> {
        let Some(task) = self.task(&job.task).cloned() else {
            return Ok(simulated::success(self.program, job));
        };
        let script = &self.setting.script;
        if let Work::Execute(_) = *job.work {
            script.note_end(&self.state, &task);
        }
        let attempt = simulated::attempt_of(&self.state, job);
        if let Some(cause) =
            script.failure(&self.state, &task, attempt, simulated::causes_of(&job.work))
        {
            return Ok(simulated::failing(&job.work, cause));
        }
        match &*job.work {
            Work::Execute(_) | Work::Mend { .. } => {
                let answer = script.take_answer(&self.state, &task)?;
                let products = &self.program.options.steps[task.step].produces;
                self.setting.produced.extend_from_slice(products);
                if let Some(answer) = answer {
                    return Ok(simulated::printing(answer));
                }
            }
            Work::Move { moves, .. } => {
                for (package, lane_move) in task.package.iter().cycle().zip(moves) {
                    self.setting.move_package(package, &lane_move.to);
                }
            }
            Work::FindChanges { .. } => {
                return Ok(Outcome::ChangesFound(FoundChanges {
                    files: script.changes(&self.state, &task).unwrap_or_default(),
                    diff: Some(String::new()),
                    ..FoundChanges::default()
                }));
            }
            _ => {}
        }
        Ok(simulated::success(self.program, job))
    }

    fn open_audits(&self) -> impl Iterator<Item = &Question> {
        let run = self.state.run();
        run.questions().filter(|question| {
            matches!(question.kind, QuestionKind::Approval { .. })
                && run.can_use_answers()
                && !self.deferred.contains(&question.task)
        })
    }

    /// An audit with no answer is approved, and one that `fails` names is rejected.
    fn answer(&mut self, question: &Question) -> Result<()> {
        let script = &self.setting.script;
        let Some(task) = self.task(&question.task) else {
            self.deferred.push(question.task.clone());
            return Ok(());
        };
        script.note_end(&self.state, task);
        let is_to_fail = script.next_failure(&self.state, task).is_some();
        let has_wanted_effect = |word: &&str| match question.effect_of(word) {
            Some(effect) if is_to_fail => effect.is_rejection(),
            effect => effect == Some(AnswerEffect::Approves),
        };
        let given = if is_to_fail {
            None
        } else {
            script.take_answer(&self.state, task)?
        };
        let word = given.or_else(|| {
            question
                .options()
                .into_iter()
                .find(has_wanted_effect)
                .map(str::to_owned)
        });
        let Some(word) = word.filter(|word| question.effect_of(word) != Some(AnswerEffect::Waits))
        else {
            self.deferred.push(question.task.clone());
            return Ok(());
        };
        self.handle(&simulated::answering(question, word))?;
        Ok(())
    }
}
