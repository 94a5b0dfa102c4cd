//! Drives a run: asks the planner, records the answer, acts on it. Only one process drives a run at a time.

use std::collections::HashSet;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use kittyc_compiler::{Code, Doctrine, Program, Step, listed};

use super::attempt::Launch;
use super::event::{Event, Question, Reset};
use super::plan::{Move, Planner, Task};
use super::standing::Standing;
use super::state::Run;
use crate::error::{OrFail, checked};
use crate::exec::supervisor;
use crate::glossary::Lexicon;
use crate::log::Journal;
use crate::parallel::locked;
use crate::{Context, Error, MissionFolder, Observer, Project, Result, encoding, storage};

/// Long enough for another process to finish a `next`, and too short to sit through its steps.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// What the command line says about this stretch of a run.
#[derive(Clone, Default)]
pub struct Options {
    pub mode: Option<String>,
    pub skip_retrospective: Option<String>,
    pub skip_gate: bool,
    pub strictness: Option<String>,
    /// The caller does the agent steps itself, so all are handed out.
    pub hands_out: bool,
}

pub struct Driver<'a> {
    pub(crate) context: Context<'a>,
    pub(crate) folder: MissionFolder,
    pub(crate) journal: Mutex<Journal<'a>>,
    pub(crate) program: Program,
    pub(crate) options: Options,
    pub(crate) run_id: String,
    pub(crate) doctrine: Arc<Doctrine>,
    /// Read when the first agent step needs it.
    pub(crate) lexicon: Mutex<Option<Arc<Lexicon>>>,
    /// The recommended inputs that have been asked for or warned of.
    pub(crate) inputs_brought_up: Mutex<HashSet<String>>,
    _lock: File,
}

/// Takes the lock that tells a live run from a crashed one, and reads the log under it.
pub(super) fn take<'p>(
    project: &'p Project,
    folder: &MissionFolder,
) -> Result<(File, Journal<'p>)> {
    project.prepare_scratch()?;
    let lock = storage::lock(&folder.driver_lock(project), LOCK_PATIENCE)?.ok_or_else(|| {
        let help = format!(
            "wait for it; `kittyc status --mission {}` shows how far it is",
            folder.slug
        );
        Error::new(
            Code::RunBusy,
            format!("another kittyc is running `{}`", folder.slug),
            help,
        )
    })?;
    Ok((lock, Journal::open(project, folder)?))
}

pub(crate) fn frozen_program(project: &Project, run: &Run) -> Result<Program> {
    checked(run.source.compile(&project.root))
}

/// The folder of an attempt's prompt and output.
pub(crate) fn attempt_folder(project: &Project, run_id: &str, task: &str, attempt: u32) -> PathBuf {
    project
        .scratch()
        .join(encoding::safe_name(run_id))
        .join(encoding::safe_name(task))
        .join(attempt.to_string())
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        project: &'a Project,
        observer: &'a dyn Observer,
        (lock, journal): (File, Journal<'a>),
        program: Program,
        options: Options,
    ) -> Result<Driver<'a>> {
        let (run, folder) = (journal.started()?, journal.folder.clone());
        folder.record_identity(project, &run.started, &run.id)?;
        crate::retrospective::finish_applying(project)?;
        let compiler = project.compiler();
        let (settings, doctrine) = (checked(compiler.settings())?, checked(compiler.doctrine())?);
        let context = Context {
            project,
            policy: program.policy.clone(),
            settings,
            observer,
        };
        Ok(Driver {
            context,
            folder,
            run_id: run.id.clone(),
            journal: Mutex::new(journal),
            program,
            options,
            doctrine,
            lexicon: Mutex::default(),
            inputs_brought_up: Mutex::default(),
            _lock: lock,
        })
    }

    pub fn folder(&self) -> &MissionFolder {
        &self.folder
    }

    pub(crate) fn with_run<T>(&self, read: impl FnOnce(&Run) -> T) -> Result<T> {
        locked(&self.journal).started().map(read)
    }

    pub(crate) fn record(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        locked(&self.journal).record(events)
    }

    pub(crate) fn step(&self, task: &Task) -> &Step {
        &self.program.mission.steps[task.step]
    }

    pub(crate) fn attempt_folder(&self, task: &str, attempt: u32) -> PathBuf {
        attempt_folder(self.context.project, &self.run_id, task, attempt)
    }

    /// Goes on until the run ends or needs someone.
    pub fn drive(&self) -> Result<Standing> {
        self.drive_for(None)
    }

    /// The agent named is then given a step, if one is free.
    pub fn drive_for(&self, agent: Option<&str>) -> Result<Standing> {
        self.resolve_mode()?;
        self.announce_agents()?;
        let mut planner = self.with_run(|run| Planner::new(&self.program.mission, run))?;
        self.withdraw_settled_questions(&planner)?;
        self.withdraw_retrospective_question()?;
        let (sender, ended) = mpsc::channel();
        let mut trouble = None;
        std::thread::scope(|threads| {
            let (mut running, mut announced) = (0, HashSet::new());
            loop {
                let next = if trouble.is_some() || supervisor::is_interrupted() {
                    Ok(Turn::Idle)
                } else {
                    self.turn(&mut planner, running)
                };
                match next {
                    Ok(Turn::Recorded) => {}
                    Ok(Turn::Launch(launch)) => {
                        let (sender, folder) = (sender.clone(), launch.attempt.folder.clone());
                        // A panic is sent too, or this loop would wait for ever.
                        let perform = AssertUnwindSafe(|| self.perform(*launch));
                        let started = std::thread::Builder::new()
                            .spawn_scoped(threads, move || sender.send(catch_unwind(perform)));
                        running += usize::from(started.is_ok());
                        trouble = started.or_fail("start a thread for", &folder).err();
                    }
                    Ok(Turn::Idle) if running == 0 => break,
                    Ok(Turn::Idle) => match ended.recv_timeout(Duration::from_secs(1)) {
                        Ok(Err(panic)) => resume_unwind(panic),
                        Ok(Ok(result)) => {
                            running -= 1;
                            trouble = trouble.take().or(result.err());
                        }
                        Err(_) => {
                            trouble = trouble
                                .take()
                                .or(self.look_for_answers(&mut announced).err())
                        }
                    },
                    Err(error) => trouble = Some(error),
                }
            }
        });
        trouble
            .filter(|error| !error.is(Code::Interrupted))
            .map_or(Ok(()), Err)?;
        agent.map_or(Ok(()), |agent| self.claim(agent))?;
        if let Some(warning) = locked(&self.journal).uncommitted() {
            self.context.warn(&warning);
        }
        self.standing(&mut planner, supervisor::is_interrupted())
    }

    /// A question is put only once nothing runs, so until then it says how to answer from elsewhere.
    fn look_for_answers(&self, announced: &mut HashSet<String>) -> Result<()> {
        locked(&self.journal).catch_up()?;
        let open = self.with_run(|run| run.questions.values().cloned().collect::<Vec<_>>())?;
        for question in open
            .iter()
            .filter(|question| announced.insert(question.decision_id.clone()))
        {
            let command = format!(
                "kittyc answer --mission {} {} VALUE",
                self.folder.slug,
                crate::quoted(&question.decision_id)
            );
            self.context
                .remark(&format!("`{command}` answers: {}", question.question));
        }
        Ok(())
    }

    fn turn(&self, planner: &mut Planner, running: usize) -> Result<Turn> {
        let mission = &self.program.mission;
        let event = match self
            .with_run(|run| planner.next(run, run.jobs.unwrap_or(mission.max_parallel)))?
        {
            Move::Begin(task) => return self.begin(task).map(Turn::after_begin),
            Move::Wait if running == 0 && self.ask_in_place()? => return Ok(Turn::Recorded),
            Move::Wait => return Ok(Turn::Idle),
            Move::Ask(task, input) => self.ask_for(&task, &input),
            Move::Expand(group) => self.expand(group)?,
            Move::Sum(task) => self.done_without_command(&task)?,
            Move::Complete => Event::MissionRunCompleted {
                mission_type: mission.key.clone(),
            },
            Move::Rework(reset) => return self.send_back(planner, reset),
        };
        self.record([event]).map(|()| Turn::Recorded)
    }

    /// A person may have moved the work package since its step failed, and their decision stands.
    fn send_back(&self, planner: &Planner, mut reset: Reset) -> Result<Turn> {
        let sent_by = reset.sent_by.clone().unwrap_or_default();
        if let Some(sender) = planner.task(&sent_by) {
            let mut events = Vec::new();
            if let Some(why) = self.reason_to_skip_package(sender, &mut events)? {
                self.skip(sender, why, events)?;
                return Ok(Turn::Recorded);
            }
            if self.was_handed_in_again(sender)? {
                return self.begin(sender.clone()).map(Turn::after_begin);
            }
        }
        self.note_last_moves(planner, &mut reset)?;
        let remark = format!(
            "`{sent_by}` sends the work back to {}",
            listed(&reset.back_to, "and")
        );
        self.record([Event::StepsReset(reset)])?;
        self.context.remark(&remark);
        Ok(Turn::Recorded)
    }

    /// Whether an answer has moved the run on.
    fn ask_in_place(&self) -> Result<bool> {
        const TERMS_AT_A_TIME: usize = 3;
        let open = self.with_run(|run| {
            run.questions
                .values()
                .filter(|_| {
                    run.ending.is_none() && run.failed.is_empty() && run.setup_failures.is_empty()
                })
                .cloned()
                .collect::<Vec<_>>()
        })?;
        let (terms, others): (Vec<_>, Vec<_>) =
            open.iter().partition(|question| question.term().is_some());
        for question in others {
            if self.ask(question)? {
                return Ok(true);
            }
        }
        let settled = terms
            .iter()
            .take(TERMS_AT_A_TIME)
            .map(|question| self.ask(question))
            .collect::<Result<Vec<_>>>()?;
        Ok(!terms.is_empty()
            && settled.iter().filter(|is_settled| **is_settled).count() == terms.len())
    }

    /// Whether the question is closed afterwards.
    fn ask(&self, question: &Question) -> Result<bool> {
        while let Some(reply) = self.context.observer.ask(question) {
            let recorded = self.answer_as(Some(&question.decision_id), &reply, None, "interactive");
            let is_open = self.with_run(|run| run.questions.contains_key(&question.decision_id))?;
            match recorded {
                Err(error) if error.is(Code::AnswerInvalid) && is_open => {
                    self.context.remark(&error.summary())
                }
                Err(error) if !error.is(Code::AnswerInvalid) => return Err(error),
                _ => return Ok(!is_open),
            }
        }
        Ok(false)
    }
}

enum Turn {
    Recorded,
    Launch(Box<Launch>),
    Idle,
}

impl Turn {
    fn after_begin(launch: Option<Launch>) -> Turn {
        launch.map_or(Turn::Recorded, |launch| Turn::Launch(launch.into()))
    }
}
