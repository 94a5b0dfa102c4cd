//! Starts a run, or attaches to the one that is already in the folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use kittyc_compiler::{Code, Diagnostic, Mission, Program, Target, listed};

use super::assignments::{check_access, named_agent};
use super::driver::{self, Driver, Options};
use super::event::{Actor, Event, Started};
use super::resume::Resume;
use crate::context::accept;
use crate::error::checked;
use crate::log::Journal;
use crate::{
    Error, MissionFolder, Notice, Observer, Project, Result, clock, encoding, mission_folder,
    storage,
};

pub struct Start {
    pub target: Target,
    pub slug: Option<String>,
    /// What also applies to a run that is attached to.
    pub resume: Resume,
}

pub(super) fn stdlib_hash() -> String {
    encoding::sha256(
        kittyc_compiler::stdlib_files()
            .iter()
            .flat_map(|(name, text)| [*name, *text])
            .collect::<String>(),
    )
}

pub(super) fn step_ids(mission: &Mission) -> Vec<String> {
    mission
        .order
        .iter()
        .map(|step| mission.steps[*step].id.clone())
        .collect()
}

pub(super) fn accepted_inputs(
    mission: &Mission,
    given: &[(String, String)],
) -> Result<BTreeMap<String, String>> {
    let (mut inputs, mut problems) = (BTreeMap::new(), Vec::new());
    for (name, value) in given {
        let known = || mission.inputs.iter().map(|input| input.name.as_str());
        let invalid = |message| Diagnostic::new(Code::InputInvalid, message).detail("input", name);
        match mission.input(name).map(|input| input.accept(value)) {
            Some(Ok(value)) if inputs.get(name).is_none_or(|first| *first == value) => {
                _ = inputs.insert(name.clone(), value)
            }
            Some(Ok(_)) => {
                problems.push(invalid(format!("`{name}` is given two values")).help("give it once"))
            }
            Some(Err(wanted)) => problems.push(
                invalid(format!("`{name}` cannot be `{value}`")).help(format!("give {wanted}")),
            ),
            None => problems.push(
                invalid(format!("this mission has no input `{name}`"))
                    .suggest(name, known())
                    .help(format!("it has {}", listed(known(), "and"))),
            ),
        }
    }
    if problems.is_empty() {
        Ok(inputs)
    } else {
        Err(Error(problems))
    }
}

/// Everything that can refuse a start, with nothing written.
fn prepare(
    project: &Project,
    observer: &dyn Observer,
    start: &Start,
) -> Result<(Program, Option<MissionFolder>)> {
    let compiler = project.compiler();
    let program = accept(observer, compiler.compile(&start.target))?;
    accepted_inputs(&program.mission, &start.resume.inputs)?;
    let settings = checked(compiler.settings())?;
    check_access(&settings, &program)?;
    start
        .resume
        .agent
        .as_ref()
        .map(|name| named_agent(&settings, name))
        .transpose()?;
    let folder = start
        .slug
        .as_ref()
        .map(|slug| folder_to_run_in(project, observer, &program, slug))
        .transpose()?;
    if let Some(folder) = &folder {
        check_identity(&Journal::open(project, folder)?, &program)?;
    }
    Ok((program, folder))
}

/// A short name makes a new folder, since any name may be new. Only the number that starts the slug
/// of a folder for this mission is taken to mean that folder.
fn folder_to_run_in(
    project: &Project,
    observer: &dyn Observer,
    program: &Program,
    slug: &str,
) -> Result<MissionFolder> {
    match MissionFolder::select_exactly(project, slug) {
        Err(error) if error.is(Code::MissionNotFound) => {}
        found => return found,
    }
    if let Ok(similar) = MissionFolder::select(project, Some(slug)) {
        let is_its_number =
            mission_folder::is_number(slug) && similar.slug.starts_with(&format!("{slug}-"));
        if is_its_number && check_identity(&Journal::open(project, &similar)?, program).is_ok() {
            return Ok(similar);
        }
        let warning = Diagnostic::new(
            Code::SimilarMission,
            format!("`{slug}` is a new mission, beside `{}`", similar.slug),
        )
        .help(format!(
            "to go on with that one, give `--mission {}`",
            similar.slug
        ));
        observer.notice(Notice::Warning(&warning));
    }
    MissionFolder::named(project, slug)
}

fn check_identity(journal: &Journal, program: &Program) -> Result<()> {
    let key = &program.mission.key;
    let meta = journal.folder.meta()?;
    let named = ["mission_key", "mission_type"]
        .iter()
        .find_map(|field| meta.get(*field)?.as_str());
    let Some(other) = journal
        .run()?
        .map(|run| run.key.as_str())
        .or(named)
        .filter(|other| !program.can_take_over(other))
    else {
        return Ok(());
    };
    let slug = &journal.folder.slug;
    let taken = Diagnostic::new(
        Code::SlugTaken,
        format!("`{slug}` belongs to the mission `{other}`, not `{key}`"),
    );
    Err(taken
        .help("choose another slug, or leave out `--mission`")
        .detail("mission_slug", slug)
        .detail("mission_key", other)
        .into())
}

/// The program that `run` would execute. Nothing is run or written.
pub fn dry_run(project: &Project, observer: &dyn Observer, start: &Start) -> Result<Program> {
    prepare(project, observer, start).map(|(program, _)| program)
}

/// `<key>-<mid8>`. Runs that start within a second share a mid8, so the id moves on until the name is free.
fn new_folder(project: &Project, key: &str) -> Result<(MissionFolder, String)> {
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
        storage::create_folder(folder.path.parent().unwrap_or(&folder.path))?;
        match std::fs::create_dir(&folder.path) {
            Ok(()) => return Ok((folder, id.to_string())),
            Err(_) if folder.path.exists() => {
                id = ulid::Ulid::from_parts(id.timestamp_ms() + 1024, id.random())
            }
            Err(error) => return Err(Error::io("create", &folder.path, &error)),
        }
    }
}

impl<'a> Driver<'a> {
    pub fn start(
        project: &'a Project,
        observer: &'a dyn Observer,
        start: &Start,
        options: Options,
    ) -> Result<Driver<'a>> {
        let (program, folder) = prepare(project, observer, start)?;
        let failed =
            |error: Error| start_failed(error, &program.mission.key, start.slug.as_deref());
        let (folder, mission_id) = match folder {
            Some(folder) => (
                folder.clone(),
                folder.meta_text("mission_id").unwrap_or_else(clock::new_id),
            ),
            None => new_folder(project, &program.mission.key).map_err(failed)?,
        };
        let (lock, mut journal) = driver::take(project, &folder).map_err(failed)?;
        check_identity(&journal, &program)?;
        if journal.run()?.is_some() {
            return Driver::reopen(
                project,
                observer,
                (lock, journal),
                &start.resume,
                options,
                Some((&start.target, program)),
            );
        }
        let mission = &program.mission;
        let started = Started {
            mission_type: mission.key.clone(),
            mission_id,
            name: mission.name.clone(),
            target: start.target.clone(),
            source: Arc::new(program.frozen.clone()),
            stdlib: stdlib_hash(),
            steps: step_ids(mission),
            inputs: accepted_inputs(mission, &start.resume.inputs)?,
            agent: start.resume.agent.clone(),
            jobs: start.resume.jobs,
        };
        let recorded = journal.append(|_, batch| {
            batch.link = Some((format!("{:032x}", u128::from(ulid::Ulid::generate())), None));
            batch.event_by(
                &Actor::of(project, None),
                Event::MissionRunStarted(started.into()),
            );
            Ok(())
        });
        recorded.map_err(failed)?;
        observer.notice(Notice::RunOpened {
            slug: &folder.slug,
            name: &mission.name,
            is_new: true,
        });
        Driver::new(project, observer, (lock, journal), program, options)
    }
}

fn start_failed(mut error: Error, key: &str, slug: Option<&str>) -> Error {
    for failure in error
        .0
        .iter_mut()
        .filter(|diagnostic| diagnostic.code == Code::IoFailed)
    {
        *failure = Diagnostic {
            code: Code::RunStartFailed,
            ..failure.clone()
        }
        .detail("mission_key", key)
        .detail("mission_slug", slug);
    }
    error
}
