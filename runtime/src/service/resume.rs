//! Takes up a run again, after a pause, a failure or a crash.

use kittyc_compiler::{Code, Program, Target};
use kittyc_engine::{Change, ResumeRequest, SettingsMoment, Trigger};

use super::change::{Chosen, choose_program};
use super::driver::{Caller, Driver, DriverLock, stdlib_hash};
use super::fork;
use super::isolation::{self, Isolate};
use super::select::target_name;
use crate::encoding::quoted;
use crate::host::agents::{check_access, check_prices, named_agent};
use crate::host::{Host, Options, Workbench, hooks};
use crate::store::{Journal, LostRuns};
use crate::threads::locked;
use crate::{Error, MissionFolder, Notice, Result, Silent, history, lanes};

#[derive(Clone, Default)]
pub struct Resume {
    pub inputs: Vec<(String, String)>,
    pub agent: Option<String>,
    pub jobs: Option<usize>,
    pub accept_changes: bool,
    /// Go on with the text that the run started with, even if the file has changed.
    pub ignore_changes: bool,
    pub rerun: Vec<String>,
    pub keep: Option<String>,
    /// `next` leaves a failed step failed.
    pub keeps_failures: bool,
}

/// The mission that the caller has named, compiled as it is now.
pub(super) struct Named {
    pub target: Target,
    pub program: Program,
}

impl<'a> Driver<'a> {
    #[doc(hidden)]
    pub fn resume_as(
        caller: &Caller<'a>,
        folder: &MissionFolder,
        resume: &Resume,
        options: Options,
        isolate: Isolate,
    ) -> Result<Driver<'a>> {
        let lock = DriverLock::take(caller.project, folder)?;
        let mut journal = Journal::open_with(caller.project, folder, LostRuns::All)?;
        if let Some(keep) = &resume.keep {
            fork::keep_side(&mut journal, &caller.actor, keep)?;
        }
        // `run` shows these when it compiles the mission.
        let settings = caller.project.compiler().settings();
        for warning in settings
            .diagnostics
            .iter()
            .filter(|diagnostic| !diagnostic.is_error())
        {
            caller.observer.notice(Notice::Warning(warning));
        }
        Driver::reopen(caller, lock, journal, resume, options, isolate, None)
    }

    pub(super) fn reopen(
        caller: &Caller<'a>,
        lock: DriverLock,
        journal: Journal<'a>,
        resume: &Resume,
        options: Options,
        isolate: Isolate,
        named: Option<Named>,
    ) -> Result<Driver<'a>> {
        let run = history::started_run(&journal)?;
        let mut warnings = Vec::from_iter(journal.torn_warning());
        warnings.extend(lanes::disagreements(&journal));
        warnings.extend(history::overruled_rejections(&journal, &run));
        for warning in &warnings {
            caller.observer.notice(Notice::Warning(warning));
        }

        let target = named.as_ref().map(|named| named.target.clone());
        let present = named.map(|named| named.program);
        let chosen = choose_program(caller, &journal.folder.slug, &run, resume, present)?;
        let is_edited = matches!(chosen, Chosen::Edited(_));
        let (Chosen::Frozen(program) | Chosen::Edited(program)) = chosen;
        caller.observer.notice(Notice::RunOpened {
            slug: &journal.folder.slug,
            name: &program.mission.name,
            is_new: false,
        });
        let moment = if resume.accept_changes {
            SettingsMoment::Accepting
        } else {
            SettingsMoment::Opening
        };
        let driver = Driver::new(caller, lock, journal, program, options, moment)?;
        let takes_no_more_work = run.ending.is_some() || run.cancellation.is_some();
        if takes_no_more_work && !resume.rerun.is_empty() {
            return Err(Error::new(
                Code::UsageInvalid,
                "this run has ended for good",
                format!(
                    "start a new one with `kittyc run {}`",
                    quoted(&target_name(&run.target))
                ),
            ));
        }
        if run.ending.is_some() {
            return Ok(driver);
        }

        let mut host = locked(&driver.host);
        check_access(&host.workbench.context.settings, &host.workbench.program)?;
        let Workbench {
            context,
            program,
            options,
            ..
        } = &host.workbench;
        let agent = resume.agent.as_deref().or(run.agent.as_deref());
        if !options.hands_out {
            check_prices(&context.settings, program, agent)?;
        }
        // `next` is given once for each step, and its warnings would be the same each time.
        let mut silent = context.clone();
        silent.observer = &Silent;
        let context = if options.hands_out { &silent } else { context };
        hooks::check_agents(context, program, agent, options.hands_out)?;
        if let Some(isolation) = isolation::check(
            context,
            program,
            isolate,
            resume.jobs.or(run.jobs),
            run.isolation.as_ref(),
        )? {
            host.handle(Trigger::Isolate(isolation))?;
        }
        if is_edited {
            let earlier = history::frozen_program(caller.project, &run).ok();
            host.handle(Trigger::TakeBackOutdated { earlier })?;
            host.handle(Trigger::Adopt(Change {
                target,
                stdlib: stdlib_hash(),
            }))?;
        }
        renew_and_recover(&mut host, resume)?;
        drop(host);
        Ok(driver)
    }
}

fn renew_and_recover(host: &mut Host, resume: &Resume) -> Result<()> {
    if let Some(name) = &resume.agent {
        named_agent(&host.workbench.context.settings, name)?;
    }
    if !resume.keeps_failures {
        let request = ResumeRequest {
            inputs: resume.inputs.clone(),
            agent: resume.agent.clone(),
            jobs: resume.jobs,
        };
        host.handle(Trigger::Resume(request))?;
    }
    // This process holds the driver's lock, so whatever the log shows as running has lost its kittyc.
    host.handle(Trigger::Recover {
        rerun: resume.rerun.clone(),
    })?;
    if !resume.rerun.is_empty() {
        host.handle(Trigger::Rerun(resume.rerun.clone()))?;
    }
    Ok(())
}
