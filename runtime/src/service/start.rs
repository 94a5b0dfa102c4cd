//! Starts a run, or goes on with the one that is already in the folder.

use std::sync::Arc;

use kittyc_compiler::{Code, Compiler, Diagnostic, Program, Target};
use kittyc_engine::event::workspace::Isolation;
use kittyc_engine::event::{Event, Started};
use kittyc_engine::{Run, Schedule, SettingsMoment, StepId, accepted_inputs};

use super::driver::{Caller, Driver, DriverLock, stdlib_hash};
use super::isolation::{self, Isolate};
use super::resume::{Named, Resume};
use super::select;
use crate::context::{accept, prove};
use crate::error::checked;
use crate::host::agents::{check_access, check_prices, named_agent};
use crate::host::{Options, hooks, settings};
use crate::store::folder::is_number;
use crate::store::{Journal, LostRuns};
use crate::{
    Context, Error, MissionFolder, Notice, Observer, Project, Result, clock, files, history,
};

pub struct Start {
    pub target: Target,
    pub slug: Option<String>,
    /// What also applies to a run that is attached to.
    pub resume: Resume,
}

/// The program that `run` would execute. Nothing is run or written.
pub fn dry_run(project: &Project, observer: &dyn Observer, start: &Start) -> Result<Program> {
    dry_run_with(project, observer, start, Isolate::AsConfigured)
}

#[doc(hidden)]
pub fn dry_run_with(
    project: &Project,
    observer: &dyn Observer,
    start: &Start,
    isolate: Isolate,
) -> Result<Program> {
    let options = Options::default();
    let (program, _) = prepare(project, observer, start, &options)?;
    let compiler = project.compiler();
    let context = Context::for_program(project, observer, &program, &compiler)?;
    check_new_run(&context, &compiler, &program, start, &options, isolate)?;
    Ok(program)
}

/// Refuses a run whose work cannot be governed here. Returns how it is isolated, if it is.
fn check_new_run(
    context: &Context,
    compiler: &Compiler,
    program: &Program,
    start: &Start,
    options: &Options,
    isolate: Isolate,
) -> Result<Option<Isolation>> {
    prove(context.observer, compiler, program)?;
    hooks::check_agents(
        context,
        program,
        start.resume.agent.as_deref(),
        options.hands_out,
    )?;
    isolation::check(context, program, isolate, start.resume.jobs, None)
}

impl<'a> Driver<'a> {
    #[doc(hidden)]
    pub fn start_as(
        caller: &Caller<'a>,
        start: &Start,
        options: Options,
        isolate: Isolate,
    ) -> Result<Driver<'a>> {
        let project = caller.project;
        let (program, named_folder) = prepare(project, caller.observer, start, &options)?;
        // A run that is taken up again is checked with the mission that it then has.
        let has_run = named_folder
            .as_ref()
            .is_some_and(|folder| folder.meta_text("run_id").is_some());
        let compiler = project.compiler();
        let context = Context::for_program(project, caller.observer, &program, &compiler)?;
        // Where it is known that the run is new, it is checked before its folder is made.
        let mut checked_early = None;
        if !has_run {
            checked_early = Some(check_new_run(
                &context, &compiler, &program, start, &options, isolate,
            )?);
        }
        let failed =
            |error: Error| as_start_failure(error, &program.mission.key, start.slug.as_deref());
        let (folder, mission_id) = match named_folder {
            Some(folder) => {
                let mission_id = folder.meta_text("mission_id").unwrap_or_else(clock::new_id);
                (folder, mission_id)
            }
            None => new_folder(project, &program.mission.key).map_err(failed)?,
        };
        let lock = DriverLock::take(project, &folder).map_err(failed)?;
        let mut journal = journal_to_run_in(project, &folder, &program).map_err(failed)?;
        check_identity(&journal, &program)?;
        if journal.chain().head().is_some() {
            let named = Named {
                target: start.target.clone(),
                program,
            };
            return Driver::reopen(
                caller,
                lock,
                journal,
                &start.resume,
                options,
                isolate,
                Some(named),
            );
        }

        let isolation = match checked_early {
            Some(isolation) => isolation,
            None => check_new_run(&context, &compiler, &program, start, &options, isolate)?,
        };
        let mission = &program.mission;
        let started = Started {
            mission_type: mission.key.clone(),
            mission_id,
            name: mission.name.clone(),
            target: start.target.clone(),
            source: Arc::new(program.frozen.clone()),
            stdlib: stdlib_hash(),
            steps: StepId::in_order(&program),
            inputs: accepted_inputs(&program, &start.resume.inputs)?,
            agent: start.resume.agent.clone(),
            jobs: start.resume.jobs,
            isolation,
            settings: Some(settings::read(&compiler, &context.settings)),
        };
        let recorded = journal.append(|_, batch| {
            batch.start_run();
            batch.event(&caller.actor, &Event::MissionRunStarted(Arc::new(started)));
            Ok(())
        });
        recorded.map_err(failed)?;
        caller.observer.notice(Notice::RunOpened {
            slug: &folder.slug,
            name: &mission.name,
            is_new: true,
        });
        Driver::new(
            caller,
            lock,
            journal,
            program,
            options,
            SettingsMoment::Opening,
        )
    }
}

/// Everything that can refuse a start, with nothing written. The folder is None if a new one is to be made.
fn prepare(
    project: &Project,
    observer: &dyn Observer,
    start: &Start,
    options: &Options,
) -> Result<(Program, Option<MissionFolder>)> {
    let compiler = project.compiler();
    let program = accept(observer, compiler.compile(&start.target))?;
    accepted_inputs(&program, &start.resume.inputs)?;
    let settings = checked(compiler.settings())?;
    check_access(&settings, &program)?;
    if let Some(name) = &start.resume.agent {
        named_agent(&settings, name)?;
    }
    if !options.hands_out {
        check_prices(&settings, &program, start.resume.agent.as_deref())?;
    }
    let Some(slug) = &start.slug else {
        return Ok((program, None));
    };
    let folder = folder_to_run_in(project, observer, &program, slug)?;
    check_identity(
        &Journal::open_with(project, &folder, LostRuns::None)?,
        &program,
    )?;
    Ok((program, Some(folder)))
}

/// A short name makes a new folder, since any name may be new. Only the number that starts the slug
/// of a folder for this mission is taken to mean that folder.
fn folder_to_run_in(
    project: &Project,
    observer: &dyn Observer,
    program: &Program,
    slug: &str,
) -> Result<MissionFolder> {
    if let Some(folder) = select::by_exact_name(project, slug)? {
        return Ok(folder);
    }
    if let Ok(Some(similar)) = select::by_short_name(project, slug) {
        let is_its_number = is_number(slug) && similar.slug.starts_with(&format!("{slug}-"));
        if is_its_number && check_identity(&Journal::open(project, &similar)?, program).is_ok() {
            return Ok(similar);
        }
        let message = format!("`{slug}` is a new mission, beside `{}`", similar.slug);
        let warning = Diagnostic::new(Code::SimilarMission, message).help(format!(
            "to go on with that one, give `--mission {}`",
            similar.slug
        ));
        observer.notice(Notice::Warning(&warning));
    }
    MissionFolder::named(project, slug)
}

/// The folder's log, with a run that git has erased from it if `run` is to go on with that one.
fn journal_to_run_in<'p>(
    project: &'p Project,
    folder: &MissionFolder,
    program: &Program,
) -> Result<Journal<'p>> {
    let as_tracked = Journal::open_with(project, folder, LostRuns::None)?;
    if !as_tracked.chain().run_ids().is_empty() {
        return Ok(as_tracked);
    }
    if let Ok(with_lost_run) = Journal::open_with(project, folder, LostRuns::All)
        && let Ok(Some(lost)) = history::run_in(&with_lost_run)
        && is_worth_recovering(&lost, folder, program)
    {
        return Ok(with_lost_run);
    }
    Ok(as_tracked)
}

/// Deleting the folder is how a user starts over, and `git clean` looks just the same. So a run whose folder
/// is gone is taken up only if a new one could repeat a `once` step or get round a rejection.
fn is_worth_recovering(lost: &Run, folder: &MissionFolder, program: &Program) -> bool {
    if !program.can_take_over(&lost.key) {
        return false;
    }
    let schedule = Schedule::new(program, lost);
    let has_begun_once_step = schedule
        .tasks()
        .any(|task| program.mission.steps[task.step].once && lost.task(&task.id).may_have_acted);
    let has_only_lost_its_log = lost.ending.is_none() && folder.path.exists();
    has_begun_once_step || !lost.rejections.is_empty() || has_only_lost_its_log
}

/// Refuses a folder that belongs to another mission.
fn check_identity(journal: &Journal, program: &Program) -> Result<()> {
    let meta = journal.folder.meta()?;
    let in_meta = ["mission_key", "mission_type"]
        .iter()
        .find_map(|field| meta.get(*field)?.as_str());
    let run = history::run_in(journal)?;
    let Some(owner) = run.as_ref().map(|run| run.key.as_str()).or(in_meta) else {
        return Ok(());
    };
    if program.can_take_over(owner) {
        return Ok(());
    }
    let slug = &journal.folder.slug;
    let message = format!(
        "`{slug}` belongs to the mission `{owner}`, not `{}`",
        program.mission.key
    );
    let help = format!(
        "to go on with it, run the mission `{owner}`; to start a new run, choose another slug or leave out `--mission`"
    );
    let taken = Diagnostic::new(Code::SlugTaken, message)
        .help(help)
        .detail("mission_slug", slug)
        .detail("mission_key", owner);
    Err(taken.into())
}

/// A folder named `<key>-<mid8>`, and the mission's id. Runs that start within a second share a mid8, so the id
/// moves on until the name is free.
fn new_folder(project: &Project, key: &str) -> Result<(MissionFolder, String)> {
    const MILLIS_PER_MID8: u64 = 1024;
    let words: Vec<&str> = key
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let name: String = if words.is_empty() {
        "mission".to_owned()
    } else {
        words.join("-").chars().take(100).collect()
    };
    let mut id = ulid::Ulid::generate();
    loop {
        let folder = MissionFolder::named(project, &format!("{name}-{}", &id.to_string()[..8]))?;
        files::create_folder(folder.path.parent().unwrap_or(&folder.path))?;
        match std::fs::create_dir(&folder.path) {
            Ok(()) => return Ok((folder, id.to_string())),
            Err(_) if folder.path.exists() => {
                id = ulid::Ulid::from_parts(id.timestamp_ms() + MILLIS_PER_MID8, id.random())
            }
            Err(error) => return Err(Error::io("create", &folder.path, &error)),
        }
    }
}

/// Spec Kitty has a code of its own for a disk that fails at this point.
fn as_start_failure(mut error: Error, key: &str, slug: Option<&str>) -> Error {
    for diagnostic in &mut error.0 {
        if diagnostic.code == Code::IoFailed {
            diagnostic.code = Code::RunStartFailed;
            *diagnostic = diagnostic
                .clone()
                .detail("mission_key", key)
                .detail("mission_slug", slug);
        }
    }
    error
}
