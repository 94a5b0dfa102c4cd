//! The handle on a run that this process drives. Only one process drives a run at a time.

use std::fs::File;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kittyc_compiler::{Code, Program};
use kittyc_engine::event::settings::NotedSettings;
use kittyc_engine::facts::{ModeSignals, Surroundings};
use kittyc_engine::policy::from_word;
use kittyc_engine::{Actor, Run, Session, SettingsMoment, Trigger};

use super::view::RunView;
use crate::error::checked;
use crate::exec::programs;
use crate::host::notify::Notification;
use crate::host::{Host, Options, Workbench, agents, settings};
use crate::store::Journal;
use crate::threads::locked;
use crate::{
    Context, Error, MissionFolder, Observer, Project, Result, Silent, encoding, files, history,
    retrospective,
};

/// Long enough for another process to finish a `next`, and too short to sit through its steps.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// Who makes a request, in which project, and who is told how it goes.
#[doc(hidden)]
#[derive(Clone)]
pub struct Caller<'a> {
    pub project: &'a Project,
    pub observer: &'a dyn Observer,
    pub actor: Actor,
}

impl Caller<'_> {
    /// For a request that only reads.
    pub(super) fn onlooker(project: &Project) -> Caller<'_> {
        Caller {
            project,
            observer: &Silent,
            actor: Actor::runtime(),
        }
    }
}

pub struct Driver<'a> {
    pub(crate) project: &'a Project,
    folder: MissionFolder,
    /// It stands before `host`, and so is let go before that waits for the `notify` command.
    _lock: DriverLock,
    pub(crate) host: Mutex<Host<'a>>,
    /// The id of the run's last event when this process took it up.
    head_at_start: Option<String>,
}

/// Held while this process drives the run. `status` tests it, to tell a live run from a crashed one.
pub(super) struct DriverLock {
    _file: File,
}

impl DriverLock {
    /// None if another kittyc holds it for as long as this is willing to wait.
    fn try_take(project: &Project, folder: &MissionFolder) -> Result<Option<DriverLock>> {
        project.prepare_scratch()?;
        let file = files::lock(&folder.driver_lock(project), LOCK_PATIENCE)?;
        Ok(file.map(|file| DriverLock { _file: file }))
    }

    /// For as long as another kittyc holds it.
    pub fn wait_for(project: &Project, folder: &MissionFolder) -> Result<DriverLock> {
        loop {
            if let Some(lock) = DriverLock::try_take(project, folder)? {
                return Ok(lock);
            }
        }
    }

    pub fn take(project: &Project, folder: &MissionFolder) -> Result<DriverLock> {
        match DriverLock::try_take(project, folder)? {
            Some(lock) => Ok(lock),
            None => Err(Error::new(
                Code::RunBusy,
                format!("another kittyc is running `{}`", folder.slug),
                format!(
                    "wait for it; `kittyc status --mission {0}` shows how far it is, and `kittyc cancel --mission {0}` ends it",
                    folder.slug
                ),
            )),
        }
    }
}

pub(super) fn stdlib_hash() -> String {
    let files = kittyc_compiler::stdlib_files().iter();
    encoding::sha256(
        files
            .flat_map(|(name, text)| [*name, *text])
            .collect::<String>(),
    )
}

pub(super) fn session(actor: &Actor, folder: &MissionFolder) -> Session {
    Session::new(
        actor.clone(),
        &folder.slug,
        &rustix::system::uname().nodename().to_string_lossy(),
    )
}

/// A mission's log, and whether a kittyc was driving its run while that was read. The lock is tested before and after,
/// so that a run which ends or starts meanwhile is not taken for one that has crashed.
pub(super) fn look_at_log<'p>(
    project: &'p Project,
    folder: &MissionFolder,
) -> Result<(Journal<'p>, bool)> {
    let lock = folder.driver_lock(project);
    let was_live = files::is_locked(&lock);
    let journal = Journal::open(project, folder)?;
    Ok((journal, was_live || files::is_locked(&lock)))
}

/// A host for a request that starts no step. It needs no driver's lock, and works even if the project's settings have a mistake.
pub(super) fn host_without_driver_lock<'a>(
    caller: &Caller<'a>,
    journal: Journal<'a>,
    run: Run,
) -> Result<Host<'a>> {
    let program = history::frozen_program(caller.project, &run)?;
    let context = Context::new(
        caller.project,
        caller.observer,
        program.policy.clone(),
        caller.project.settings_or_default(),
    );
    let session = session(&caller.actor, &journal.folder);
    let workbench = Workbench::new(
        context,
        caller.actor.clone(),
        program,
        Options::default(),
        journal,
        &run.id,
    );
    Ok(Host::new(workbench, run, session))
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        caller: &Caller<'a>,
        lock: DriverLock,
        mut journal: Journal<'a>,
        program: Program,
        options: Options,
        moment: SettingsMoment,
    ) -> Result<Driver<'a>> {
        let project = caller.project;
        journal.restore()?;
        let run = history::started_run(&journal)?;
        refuse_inside_worktree(project, &run)?;
        let folder = journal.folder.clone();
        let head_at_start = journal.chain().head_id();
        if let Some(start) = journal.chain().in_order().next() {
            folder.record_identity(project, start)?;
        }
        retrospective::finish_applying(project)?;

        let compiler = project.compiler();
        let context = Context::for_program(project, caller.observer, &program, &compiler)?;
        context.warn_of_all(journal.take_write_warnings());
        let session = Session {
            skip_retrospective: options.skip_retrospective.clone(),
            default_limits: context.settings.limits.clone(),
            clock_speed: context.site().clock_speed,
            ..session(&caller.actor, &folder)
        };
        let mut workbench = Workbench::new(
            context,
            caller.actor.clone(),
            program,
            options,
            journal,
            &run.id,
        );
        workbench.doctrine = checked(compiler.doctrine())?;
        let settings = settings::read(&compiler, &workbench.context.settings);
        let is_news = run.settings != Some(NotedSettings::new(settings.clone()));
        let mut host = Host::new(workbench, run, session);
        if is_news {
            host.handle(Trigger::SettingsRead { settings, moment })?;
        }
        if let Some(noted) = &host.state().run().settings {
            host.workbench.context.gate = Arc::new(noted.gate_in_force().clone());
        }
        Ok(Driver {
            project,
            folder,
            host: Mutex::new(host),
            head_at_start,
            _lock: lock,
        })
    }

    pub fn folder(&self) -> &MissionFolder {
        &self.folder
    }

    /// Goes on until the run ends or needs someone. The agent named is then given a step, if one is free.
    #[doc(hidden)]
    pub fn go_on(&self, agent: Option<&str>) -> Result<RunView> {
        let mut host = locked(&self.host);
        let had_ended = host.state().run().ending.is_some();
        let driven = drive(&mut host, agent);
        // The last step may have erased rows, with no write after it to put them back.
        let restored = locked(&host.workbench.journal).restore();
        let warnings = locked(&host.workbench.journal).take_write_warnings();
        host.workbench.context.warn_of_all(warnings);
        if let Err(error) = driven.and(restored) {
            host.workbench
                .notifier
                .send(&Notification::of_error(&error));
            return Err(error);
        }
        let mut view = RunView::of(&host, false);
        view.had_ended = had_ended;
        // A command that finds the run as it was left has no news for anyone.
        if locked(&host.workbench.journal).chain().head_id() != self.head_at_start {
            host.notify_of_stop();
        }
        Ok(view)
    }
}

/// The run's other steps would work in that worktree, and their files would be deleted with it.
fn refuse_inside_worktree(project: &Project, run: &Run) -> Result<()> {
    for workspace in run.workspaces.values() {
        if project.is_inside(&workspace.opened) {
            let message = format!(
                "the run cannot go on from inside the worktree of `{}`",
                workspace.opened.step_id
            );
            return Err(Error::new(
                Code::UsageInvalid,
                message,
                "give the command in your own checkout",
            ));
        }
    }
    Ok(())
}

fn drive(host: &mut Host, agent: Option<&str>) -> Result<()> {
    let workbench = &host.workbench;
    if !workbench.options.hands_out {
        agents::announce(&workbench.context, &workbench.program, host.state().run());
    }
    let signals = mode_signals(workbench);
    host.handle(Trigger::Open {
        signals,
        stdlib: stdlib_hash(),
    })?;
    let was_over = host.state().run().ending.is_some();
    let driven = host.drive();
    // A step may have changed the settings, even if the run has broken off since.
    let mut noted = Ok(());
    if !was_over && let Some(trigger) = settings::after_steps(&host.workbench) {
        noted = host.handle(trigger).map(drop);
    }
    driven?;
    noted?;
    let run = host.state().run();
    if run.ending.is_some() {
        host.workbench
            .workspaces
            .drop_snapshots(host.workbench.context.project);
    }
    host.handle(Trigger::RewritePrompts)?;
    if let Some(agent) = agent {
        host.handle(Trigger::Claim {
            agent: agent.to_owned(),
        })?;
    }
    Ok(())
}

/// The signals that say who is in command. The `mode` decision weighs them.
fn mode_signals(workbench: &Workbench) -> ModeSignals {
    const CI_VARIABLES: [&str; 4] = ["CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD"];

    let context = &workbench.context;
    let ancestors = programs::ancestor_names();
    let ci_values = CI_VARIABLES
        .iter()
        .filter_map(|name| context.project.variable(name));
    ModeSignals {
        charter: context.settings.charter.mode.as_deref().and_then(from_word),
        flag: workbench.options.mode.clone(),
        env: context
            .project
            .variable("SPEC_KITTY_MODE")
            .map(str::to_owned),
        parent: ancestors.first().cloned(),
        surroundings: Some(Surroundings {
            ancestors,
            ci_values: ci_values.map(str::to_owned).collect(),
            has_terminal: std::io::stdin().is_terminal() || std::io::stderr().is_terminal(),
        }),
    }
}
