//! A host with no IO, which does each job as a test says, and answers the audits.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use kittyc_compiler::{Code, Frozen, MissionTest, Program, Target, counted};

use super::world::{SLUG, Setting, TestWorld};
use crate::event::changes::Watch;
use crate::event::glossary::OutputChecked;
use crate::event::workspace::CheckedMerge;
use crate::event::{Event, Recorded, Started, StepResult};
use crate::facts::ModeSignals;
use crate::policy::Recorder;
use crate::{
    Actor, Answer, AnswerEffect, AnswerMode, Attempt, Effect, Error, FoundChanges, Input, Job,
    Outcome, Output, Question, QuestionKind, Result, Run, Session, State, StepId, TaskId, Trigger,
    Work, accepted_inputs, decide,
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
    events: usize,
    /// The questions that have been answered, and stay open.
    deferred: Vec<TaskId>,
    /// What happened, a line for each thing.
    pub story: Vec<String>,
    pub reached: BTreeSet<usize>,
}

fn tester() -> Actor {
    Actor::person("the test")
}

fn recorded(number: usize, at: Timestamp, actor: Actor, event: Event) -> Recorded {
    Recorded {
        id: number.to_string(),
        run_id: SLUG.to_owned(),
        prev: None,
        at,
        actor,
        event,
    }
}

impl<'t> Player<'t> {
    pub fn new(program: &'t Program, test: &'t MissionTest) -> Result<Player<'t>> {
        let key = &program.mission.key;
        let started = Started {
            mission_type: key.clone(),
            mission_id: SLUG.to_owned(),
            name: program.mission.name.clone(),
            target: Target::Key(key.clone()),
            // The text is never compiled again, and a copy of it for each test would be the slowest part.
            source: Arc::new(Frozen {
                entry: String::new(),
                files: [].into(),
            }),
            stdlib: String::new(),
            steps: StepId::in_order(program),
            inputs: accepted_inputs(program, &test.inputs)?,
            agent: None,
            jobs: None,
            isolation: None,
            settings: None,
        };
        let now = Timestamp::UNIX_EPOCH;
        let first = recorded(
            0,
            now,
            tester(),
            Event::MissionRunStarted(Arc::new(started)),
        );
        let run = Run::replay([&first], &[]).expect("the first event starts a run");
        let session = Session {
            keeps_every_output: true,
            ..Session::new(tester(), SLUG, SLUG)
        };
        Ok(Player {
            program,
            state: State::new(program, run, session),
            setting: Setting::new(program, test),
            jobs: vec![],
            now,
            wake_at: None,
            events: 0,
            deferred: vec![],
            story: vec![],
            reached: BTreeSet::new(),
        })
    }

    pub fn world(&self) -> TestWorld<'_, 't> {
        TestWorld {
            setting: &self.setting,
            state: &self.state,
        }
    }

    /// Goes on until the run ends, or needs something that the test does not give.
    pub fn play(&mut self) -> Result<()> {
        let signals = ModeSignals {
            flag: Some("autonomous".to_owned()),
            ..ModeSignals::default()
        };
        self.handle(&Trigger::Open {
            signals,
            stdlib: String::new(),
        })?;
        loop {
            while self.handle(&Trigger::Tick)? {}
            if let Some(job) = self.take_job() {
                let outcome = self.perform(&job)?;
                self.handle(&Trigger::Finished {
                    task: job.task,
                    outcome: Ok(outcome),
                    decisions: Recorder::default(),
                })?;
            } else if let Some(time) = self.wake_at {
                self.now = time;
            } else if let Some(question) = self.question_to_answer() {
                self.answer(&question)?;
            } else {
                return self.setting.script.check_item_names();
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
            self.narrate(&event);
            let recorded = recorded(self.events, self.now, actor, event);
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

    /// Only a command or an agent takes time. Of those, the test's `order` says which ends first.
    fn take_job(&mut self) -> Option<Job> {
        let ends_at = |job: &Job| match &*job.work {
            Work::Execute(attempt) => Some(
                self.setting
                    .script
                    .place_in_order(&self.state, &attempt.task),
            ),
            _ => None,
        };
        let first = (0..self.jobs.len()).min_by_key(|at| ends_at(&self.jobs[*at]))?;
        Some(self.jobs.remove(first))
    }

    fn perform(&mut self, job: &Job) -> Result<Outcome> {
        Ok(match &*job.work {
            Work::Execute(attempt) | Work::Mend { attempt, .. } => self.execute(attempt)?,
            Work::Move { attempt, moves, .. } => {
                if let Some((package, last)) = attempt.task.package.as_ref().zip(moves.last()) {
                    self.setting.move_package(package, &last.to);
                }
                Outcome::Done
            }
            Work::OfferInput(_) => Outcome::InputOffered(None),
            Work::CheckTerms { .. } => Outcome::TermsChecked(None),
            Work::CheckOutputTerms { .. } => {
                Outcome::OutputTermsChecked(OutputChecked::clean(job.task.clone()))
            }
            Work::HoldRetrospective(_) => {
                let task = self.state.schedule().task(job.task.as_str());
                let failure =
                    task.and_then(|task| self.setting.script.next_failure(&self.state, task));
                Outcome::RetrospectiveHeld {
                    failure,
                    error: None,
                }
            }
            Work::Prepare { watch: Some(_), .. } => Outcome::Watching(Watch::default()),
            Work::FindChanges { attempt, .. } => Outcome::ChangesFound(FoundChanges {
                files: self
                    .setting
                    .script
                    .changes(&self.state, &attempt.task)
                    .unwrap_or_default(),
                diff: Some(String::new()),
                ..FoundChanges::default()
            }),
            Work::CheckMerge(_) => Outcome::MergeChecked(CheckedMerge::default()),
            Work::Prepare { .. }
            | Work::EnterWorkspace { .. }
            | Work::LandMerge { .. }
            | Work::Verify { .. }
            | Work::SettleTerm { .. }
            | Work::StopRemains { .. } => Outcome::Done,
        })
    }

    fn execute(&mut self, attempt: &Attempt) -> Result<Outcome> {
        let task = &attempt.task;
        let script = &self.setting.script;
        let mut output = Output::default();
        let failure = script.failure(&self.state, task, attempt.number);
        if failure.is_none() {
            let answer = script.take_answer(&self.state, task)?;
            output.message = answer.unwrap_or_else(|| script.emptiest_answer(task));
            self.setting
                .produced
                .extend_from_slice(&self.program.options.steps[task.step].produces);
        }
        Ok(Outcome::Executed { output, failure })
    }

    fn question_to_answer(&self) -> Option<Question> {
        let run = self.state.run();
        let mut questions = run.questions().filter(|_| run.can_use_answers());
        let is_open_audit = |question: &&Question| {
            matches!(question.kind, QuestionKind::Approval { .. })
                && !self.deferred.contains(&question.task)
        };
        questions.find(is_open_audit).cloned()
    }

    /// An audit with no answer is approved, and one that `fails` names is rejected.
    fn answer(&mut self, question: &Question) -> Result<()> {
        let script = &self.setting.script;
        let Some(task) = self.state.schedule().task(question.task.as_str()) else {
            self.deferred.push(question.task.clone());
            return Ok(());
        };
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
        let Some(value) = word.filter(|word| question.effect_of(word) != Some(AnswerEffect::Waits))
        else {
            self.deferred.push(question.task.clone());
            return Ok(());
        };
        let answer = Answer {
            actor: tester(),
            value,
            note: None,
            mode: AnswerMode::Async,
        };
        self.handle(&Trigger::Answer {
            question: Some(question.id.to_string()),
            answer,
        })?;
        Ok(())
    }

    /// Adds an event to the story, and its step to those that were reached.
    fn narrate(&mut self, event: &Event) {
        let (task, line) = match event {
            Event::NextStepAutoCompleted(ended) => {
                let output: String = ended
                    .output
                    .iter()
                    .flat_map(|output| output.chars().take(100))
                    .collect();
                let line = match (ended.result, &ended.cause) {
                    (StepResult::Success, _) if output.is_empty() => "is done".to_owned(),
                    (StepResult::Success, _) => format!("gives {output}"),
                    (_, cause) => cause.clone().unwrap_or_default(),
                };
                (&ended.step_id, line)
            }
            Event::ItemsListed { step_id, items } => {
                (step_id, format!("has {}", counted(items.len(), "item")))
            }
            Event::WorkMerged { step_id } => (step_id, "is merged".to_owned()),
            Event::GroupOpened(opened) => (&opened.step_id, "begins".to_owned()),
            Event::MissionStopped(stopped) => (
                &stopped.step_id,
                format!("stops the mission: {}", stopped.reason),
            ),
            Event::DecisionInputRequested(question) => {
                (&question.task, format!("asks: {}", question.text))
            }
            Event::DecisionInputAnswered(answered) => {
                self.story.push(format!(
                    "`{}` is answered `{}`",
                    answered.decision_id, answered.answer
                ));
                return;
            }
            Event::StepSkipped { step_id, why } => {
                self.story.push(format!("`{step_id}` is skipped: {why}"));
                return;
            }
            _ => return,
        };
        self.story.push(format!("`{task}` {line}"));
        self.reached.extend(
            self.state
                .schedule()
                .task(task.as_str())
                .map(|task| task.step),
        );
    }
}
