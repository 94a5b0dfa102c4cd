//! The one loop: take an input, let the engine decide, append its events, and start its effects.
//!
//! It waits for nothing but the log's lock and its disk. A job that takes time has a thread, and reports back
//! as an input. Other processes append through the store, under its lock, and the loop folds their rows like its own.
//!
//! A sync is the dearest part of a short step. So the end of a command shares one with the start of the next,
//! and is reported only after that.

use std::collections::{HashMap, HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kittyc_engine::policy::Recorder;
use kittyc_engine::{
    AttemptEnd, Effect, Input, Job, QuestionId, State, TaskId, Transition, Trigger, Work, decide,
};

use super::folded::Folded;
use super::notify::Notification;
use super::workbench::Workbench;
use super::workers::Workers;
use super::{jobs, notices, settings};
use crate::error::OrFail;
use crate::exec::signals::{StopSignal, interrupts};
use crate::notice::Remark;
use crate::store::Journal;
use crate::threads::locked;
use crate::{Error, Result, clock};

/// How soon the loop notices Ctrl-C while it waits for a job.
const SIGNAL_POLL: Duration = Duration::from_millis(10);
/// How soon it notices an answer or a `cancel` from another process.
const LOG_POLL: Duration = Duration::from_millis(200);
/// How long the steps beside a question must go on before the person is told how to answer it from elsewhere.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(1);

/// When one pass of the loop ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// The jobs that the trigger leads to have ended.
    JobsEnd,
    /// Nothing more can start.
    RunStops,
}

/// `announced` are the questions that the person has been told how to answer from elsewhere.
pub fn run(
    workbench: &Workbench,
    folded: &mut Folded,
    announced: &mut HashSet<QuestionId>,
    first: Trigger,
    until: Until,
) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|threads| {
        let mut event_loop = Loop {
            workbench,
            folded,
            announced,
            workers: Workers::new(threads),
            sender,
            receiver,
            until,
            queue: VecDeque::from([first]),
            stop_flags: HashMap::new(),
            unreported: vec![],
            is_log_fresh: false,
            wake_at: None,
            first_error: None,
        };
        event_loop.run();
        event_loop.first_error.map_or(Ok(()), Err)
    })
}

/// A job's report, or its panic. Without the panic the loop would wait for ever.
type JobReport = std::thread::Result<Trigger>;

struct Loop<'scope, 'env, 'a> {
    workbench: &'env Workbench<'a>,
    folded: &'env mut Folded,
    announced: &'env mut HashSet<QuestionId>,
    workers: Workers<'scope, 'env>,
    sender: mpsc::Sender<JobReport>,
    receiver: mpsc::Receiver<JobReport>,
    until: Until,
    /// The inputs that the engine has yet to be given.
    queue: VecDeque<Trigger>,
    stop_flags: HashMap<TaskId, Arc<AtomicBool>>,
    /// The ends of attempts whose events are not on disk yet.
    unreported: Vec<AttemptEnd>,
    /// The loop has not waited since its last append, so it need not read the log again to decide.
    is_log_fresh: bool,
    /// When the engine wants its next tick, as at the end of a `backoff`.
    wake_at: Option<Timestamp>,
    first_error: Option<Error>,
}

impl Loop<'_, '_, '_> {
    fn run(&mut self) {
        loop {
            if self.has_new_interrupt() {
                self.queue.push_front(Trigger::Interrupt);
            }
            if let Some(trigger) = self.queue.pop_front() {
                self.turn(&trigger);
                continue;
            }
            if let Err(error) = self.sync_and_report() {
                self.fail(error);
            }
            if !self.queue.is_empty() {
                continue;
            }
            if !self.folded.state.has_jobs() && self.wake_at.is_none() {
                return;
            }
            self.wait();
        }
    }

    /// Before a request has started any job, Ctrl-C keeps its usual meaning and ends kittyc.
    fn has_new_interrupt(&self) -> bool {
        let state = &self.folded.state;
        (self.until == Until::RunStops || state.has_jobs()) && interrupts() > state.interrupts()
    }

    fn turn(&mut self, trigger: &Trigger) {
        let was_canceled = self.folded.state.run().cancellation.is_some();
        let mut transition = self.decide_and_record(trigger).unwrap_or_else(|error| {
            self.fail(error);
            Transition::default()
        });
        let can_wait = can_wait_for_sync(self.workbench, &transition);
        if !can_wait && let Err(error) = self.sync_and_report() {
            self.fail(error);
            // Nothing may start on top of an event that is not on disk.
            transition
                .effects
                .retain(|effect| !matches!(effect, Effect::Start(_)));
        }
        let was_idle_tick = matches!(trigger, Trigger::Tick) && transition.is_empty();
        self.wake_at = transition.wake_at;
        if !was_canceled
            && self.until == Until::RunStops
            && let Some(cancellation) = &self.folded.state.run().cancellation
        {
            let by = &cancellation.by.actor_id;
            self.workbench.context.remark(Remark::Canceling { by });
        }
        if let Some(notification) = Notification::of_questions(&transition.events) {
            self.workbench.notifier.send(&notification);
        }
        self.folded.state.advance(trigger, &transition.effects);
        for effect in transition.effects {
            self.carry_out(effect, can_wait);
        }
        let may_start_more =
            self.until == Until::RunStops && self.folded.state.wants_ticks(&self.workbench.program);
        if may_start_more && !was_idle_tick && self.queue.is_empty() {
            self.queue.push_back(Trigger::Tick);
        }
    }

    /// The events are written and folded when this returns. They are on disk too, unless they can wait for a sync.
    fn decide_and_record(&mut self, trigger: &Trigger) -> Result<Transition> {
        let workbench = self.workbench;
        let program = &workbench.program;
        let mut journal = locked(&workbench.journal);
        let decide_now = |state: &State, journal: &Journal| {
            let input = Input {
                trigger,
                world: &workbench.world(journal),
                now: clock::now(),
            };
            decide(program, state, input)
        };
        // These two record nothing, and must work even when the log is locked or cannot be read.
        if matches!(trigger, Trigger::Drain | Trigger::Interrupt) {
            return Ok(decide_now(&self.folded.state, &journal));
        }
        // Half of all turns record nothing, and then need neither the lock nor another look at the log.
        let mut decided_early = None;
        if self.is_log_fresh {
            self.folded.catch_up(program, &journal)?;
            let transition = decide_now(&self.folded.state, &journal);
            if transition.events.is_empty() {
                return Ok(transition);
            }
            decided_early = Some((journal.read_mark(), transition));
        }
        let transition = journal.append(|journal, batch| {
            self.folded.catch_up(program, journal)?;
            // The early decision stands, unless rows have arrived before the lock was taken.
            let transition = match decided_early {
                Some((mark, transition)) if mark == journal.read_mark() => transition,
                _ => decide_now(&self.folded.state, journal),
            };
            for (actor, event) in &transition.events {
                batch.event(actor, event);
            }
            if can_wait_for_sync(workbench, &transition) {
                batch.sync_later();
            }
            Ok(transition)
        })?;
        self.folded.catch_up(program, &journal)?;
        self.is_log_fresh = true;
        Ok(transition)
    }

    /// Makes sure that every event is on disk, and then reports the ends that have waited for that.
    fn sync_and_report(&mut self) -> Result<()> {
        let ends = std::mem::take(&mut self.unreported);
        locked(&self.workbench.journal).sync()?;
        for end in &ends {
            self.report(end);
        }
        Ok(())
    }

    fn report(&mut self, end: &AttemptEnd) {
        if let Err(error) = notices::attempt_ended(self.workbench, self.folded.state.run(), end) {
            self.fail(error);
        }
        if end.attempt.task.is_done_by_agent(&self.workbench.program) {
            self.queue.extend(settings::after_steps(self.workbench));
        }
    }

    fn carry_out(&mut self, effect: Effect, can_wait: bool) {
        match effect {
            Effect::Start(job) => self.start(job),
            Effect::CancelJob(task) => {
                if let Some(flag) = self.stop_flags.get(&task) {
                    flag.store(true, Ordering::Relaxed);
                }
            }
            Effect::Ended(end) if can_wait => self.unreported.push(*end),
            Effect::Ended(end) => self.report(&end),
            Effect::Tell(notice) => notices::tell(self.workbench, &notice),
            Effect::Fail(error) => self.fail(error.into()),
        }
    }

    fn start(&mut self, job: Job) {
        let flag = Arc::new(AtomicBool::new(false));
        self.stop_flags.insert(job.task.clone(), flag.clone());
        let workbench = self.workbench;
        let chosen_agent = self.folded.state.run().agent.clone();
        let task = job.task.clone();
        let is_instant = is_instant(&job);
        let for_progress = kittyc_engine::has_limits(&workbench.program, &self.folded.state)
            .then(|| self.sender.clone());
        let perform = move || {
            let stop = StopSignal::Job {
                flag,
                is_cleanup: job.is_cleanup,
            };
            let on_usage = |usage| {
                if let Some(sender) = &for_progress {
                    let _ = sender.send(Ok(Trigger::Progress {
                        task: job.task.clone(),
                        usage,
                    }));
                }
            };
            jobs::perform(workbench, &job, chosen_agent.as_deref(), stop, &on_usage)
        };
        if is_instant {
            self.queue.push_back(perform());
            return;
        }
        let sender = self.sender.clone();
        let report = move || {
            // The loop outlives its jobs, so someone is always there to receive this.
            let _ = sender.send(catch_unwind(AssertUnwindSafe(perform)));
        };
        let spawned = self.workers.start(report);
        if let Err(error) = spawned.or_fail("start a thread for", &workbench.attempts.run_folder) {
            self.queue.push_back(Trigger::Finished {
                task,
                outcome: Err(error.into()),
                decisions: Recorder::default(),
            });
        }
    }

    /// Returns once there is an input: a job's report, Ctrl-C, the end of a wait, or an event from another process.
    fn wait(&mut self) {
        self.is_log_fresh = false;
        let start = Instant::now();
        let mut last_look = start;
        while !self.has_new_interrupt() {
            if let Ok(report) = self.receiver.recv_timeout(SIGNAL_POLL) {
                self.receive(report);
                return;
            }
            if self.wake_at.is_some_and(|time| clock::now() >= time) {
                self.queue.push_back(Trigger::Tick);
                return;
            }
            if self.until == Until::RunStops && last_look.elapsed() >= LOG_POLL {
                last_look = Instant::now();
                if start.elapsed() >= ANNOUNCE_AFTER {
                    let run = self.folded.state.run();
                    notices::announce_questions(self.workbench, run, self.announced);
                }
                if self.folded.is_behind(self.workbench) {
                    self.queue.push_back(Trigger::Tick);
                    return;
                }
            }
        }
    }

    fn receive(&mut self, report: JobReport) {
        match report {
            Ok(trigger) => {
                if matches!(trigger, Trigger::Finished { .. }) {
                    self.workers.one_is_free();
                }
                self.queue.push_back(trigger);
            }
            Err(panic) => {
                // The scope waits for the other jobs before it passes the panic on.
                for flag in self.stop_flags.values() {
                    flag.store(true, Ordering::Relaxed);
                }
                resume_unwind(panic);
            }
        }
    }

    /// The first error is the command's result. The jobs that are running may still end and be recorded,
    /// and the clean-ups still run.
    fn fail(&mut self, error: Error) {
        self.first_error.get_or_insert(error);
        if self.until == Until::RunStops {
            self.queue.push_front(Trigger::Drain);
        }
    }
}

/// Such a job writes one small scratch file, which takes less time than passing it to a thread.
fn is_instant(job: &Job) -> bool {
    matches!(
        *job.work,
        Work::Prepare {
            prompt: None,
            watch: None,
            ..
        }
    )
}

/// Whether every effect is the end of a command that has succeeded, or an instant job.
fn can_wait_for_sync(workbench: &Workbench, transition: &Transition) -> bool {
    let can_wait = |effect: &Effect| match effect {
        Effect::Ended(end) => {
            end.failure.is_none() && !end.attempt.task.is_done_by_agent(&workbench.program)
        }
        Effect::Start(job) => is_instant(job),
        Effect::CancelJob(_) | Effect::Tell(_) | Effect::Fail(_) => false,
    };
    // Events with no effect may be a question or a cancellation, of which a person is told at once.
    !transition.effects.is_empty()
        && transition.effects.iter().all(can_wait)
        && Notification::of_questions(&transition.events).is_none()
}
