//! The one loop: take an input, let the engine decide, append its events, and start its effects.
//!
//! It waits for nothing but the log's lock and its disk. A job that takes time has a thread, and reports back
//! as an input. Other processes append
//! through the store, under its lock, and the loop folds their rows like its own.

use std::collections::{HashMap, HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::Scope;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kittyc_compiler::Program;
use kittyc_engine::policy::Recorder;
use kittyc_engine::{
    Effect, Input, Job, QuestionId, State, TaskId, Transition, Trigger, Work, decide,
};

use super::notify::Notification;
use super::workbench::Workbench;
use super::{jobs, notices, settings};
use crate::error::OrFail;
use crate::exec::signals::{StopSignal, interrupts};
use crate::notice::Remark;
use crate::store::{Journal, ReadMark, Unread};
use crate::threads::locked;
use crate::{Error, Result, clock, history};

/// How soon the loop notices Ctrl-C while it waits for a job.
const SIGNAL_POLL: Duration = Duration::from_millis(10);
/// How soon it notices an answer or a `cancel` from another process.
const LOG_POLL: Duration = Duration::from_millis(200);
/// How long the steps beside a question must go on before the person is told how to answer it from elsewhere.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(1);

/// The engine's state, and how much of the log it has.
pub struct Folded {
    pub state: State,
    mark: ReadMark,
    /// The id of the last event that is folded.
    head_id: Option<String>,
}

impl Folded {
    /// `state` has all the events that the journal holds.
    pub fn new(state: State, journal: &Journal) -> Folded {
        Folded {
            state,
            mark: journal.read_mark(),
            head_id: journal.chain().head_id(),
        }
    }

    /// Whether the log has events that are not folded yet. It takes no lock, so that another program may hold that for
    /// as long as the run has nothing to write. A log that cannot be read counts too, and the next tick reports the error.
    pub fn is_behind(&self, workbench: &Workbench) -> bool {
        let mut journal = locked(&workbench.journal);
        if journal.catch_up().is_err() {
            return true;
        }
        // A log that git has displaced is read anew each time, so only its last event shows whether there is more.
        journal.chain().head_id() != self.head_id
    }

    fn catch_up(&mut self, program: &Program, journal: &Journal) -> Result<()> {
        match journal.unread_since(self.mark) {
            Unread::Everything => self
                .state
                .replace_run(program, history::started_run(journal)?),
            Unread::Events(events) => {
                for recorded in events {
                    self.state.apply(program, recorded);
                }
            }
        }
        self.mark = journal.read_mark();
        self.head_id = journal.chain().head_id();
        Ok(())
    }
}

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
            threads,
            sender,
            receiver,
            until,
            queue: VecDeque::from([first]),
            stop_flags: HashMap::new(),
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
    threads: &'scope Scope<'scope, 'env>,
    sender: mpsc::Sender<JobReport>,
    receiver: mpsc::Receiver<JobReport>,
    until: Until,
    /// The inputs that the engine has yet to be given.
    queue: VecDeque<Trigger>,
    stop_flags: HashMap<TaskId, Arc<AtomicBool>>,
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
            } else if self.folded.state.has_jobs() || self.wake_at.is_some() {
                self.wait();
            } else {
                return;
            }
        }
    }

    /// Before a request has started any job, Ctrl-C keeps its usual meaning and ends kittyc.
    fn has_new_interrupt(&self) -> bool {
        let state = &self.folded.state;
        (self.until == Until::RunStops || state.has_jobs()) && interrupts() > state.interrupts()
    }

    fn turn(&mut self, trigger: &Trigger) {
        let was_canceled = self.folded.state.run().cancellation.is_some();
        let transition = self.decide_and_record(trigger).unwrap_or_else(|error| {
            self.fail(error);
            Transition::default()
        });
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
            self.carry_out(effect);
        }
        let may_start_more =
            self.until == Until::RunStops && self.folded.state.wants_ticks(&self.workbench.program);
        if may_start_more && !was_idle_tick && self.queue.is_empty() {
            self.queue.push_back(Trigger::Tick);
        }
    }

    /// The events are on disk, and folded, when this returns.
    fn decide_and_record(&mut self, trigger: &Trigger) -> Result<Transition> {
        let workbench = self.workbench;
        let program = &workbench.program;
        let mut journal = locked(&workbench.journal);
        let decide_now = |state: &State, journal: &Journal| {
            let world = &workbench.world(journal);
            decide(
                program,
                state,
                Input {
                    trigger,
                    world,
                    now: clock::now(),
                },
            )
        };
        // These two record nothing, and must work even when the log is locked or cannot be read.
        if matches!(trigger, Trigger::Drain | Trigger::Interrupt) {
            return Ok(decide_now(&self.folded.state, &journal));
        }
        let transition = journal.append(|journal, batch| {
            self.folded.catch_up(program, journal)?;
            let transition = decide_now(&self.folded.state, journal);
            for (actor, event) in &transition.events {
                batch.event(actor, event);
            }
            Ok(transition)
        })?;
        self.folded.catch_up(program, &journal)?;
        Ok(transition)
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Start(job) => self.start(job),
            Effect::CancelJob(task) => {
                if let Some(flag) = self.stop_flags.get(&task) {
                    flag.store(true, Ordering::Relaxed);
                }
            }
            Effect::Ended(end) => {
                if let Err(error) =
                    notices::attempt_ended(self.workbench, self.folded.state.run(), &end)
                {
                    self.fail(error);
                }
                if end.attempt.task.is_done_by_agent(&self.workbench.program) {
                    self.queue.extend(settings::after_steps(self.workbench));
                }
            }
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
        // Writing one small file takes less time than starting a thread.
        let is_instant = matches!(
            *job.work,
            Work::Prepare {
                prompt: None,
                watch: None,
                ..
            }
        );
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
        let spawned = std::thread::Builder::new().spawn_scoped(self.threads, report);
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
            Ok(finished) => self.queue.push_back(finished),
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
