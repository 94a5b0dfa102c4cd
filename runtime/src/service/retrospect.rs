//! A retrospective that is asked for by itself, of any run at any time. It changes nothing about the run.

use std::sync::Mutex;

use kittyc_compiler::{AgentSetup, Code, Settings};
use kittyc_engine::event::StepResult;
use kittyc_engine::{Actor, RetrospectiveRequest, Run, RunState};

use crate::host::agents::named_agent;
use crate::retrospective::{self, FINDER, Subject};
use crate::store::Journal;
use crate::store::attempt_files::AttemptFolders;
use crate::threads::locked;
use crate::{Context, Error, MissionFolder, Project, Result, gate, history};

/// Which agent is asked for findings.
#[derive(Clone, Copy)]
pub enum FinderChoice<'c> {
    /// A person only wants to look. No agent is asked, and no finding is filed.
    Nobody,
    /// `agents.finder`, if the project has one.
    Configured,
    /// That, or else the project's default agent, or else the one of the run's `--agent`.
    Any,
    Named(&'c str),
}

/// Makes the run's record, or brings it up to date.
pub fn retrospect(
    context: &Context,
    actor: &Actor,
    folder: &MissionFolder,
    finder: FinderChoice,
) -> Result<()> {
    let context = &context.recording();
    let project = context.project;
    let journal = Journal::open(project, folder)?;
    let run = history::started_run(&journal)?;
    project.prepare_scratch()?;
    let subject = Subject {
        folder,
        journal: &Mutex::new(journal),
        program: &history::frozen_program(project, &run)?,
        task: None,
        finder: chosen_agent(&context.settings, &run, finder)?,
        files_findings: !matches!(finder, FinderChoice::Nobody),
        scratch: AttemptFolders::of(project, &run.id)
            .run_folder
            .join(".finder"),
        gate_timeouts: gate::timeouts(context, folder, &actor.actor_id)?,
    };
    let request = RetrospectiveRequest {
        requester: actor.clone(),
        skip_reason: None,
        mode_decision: run.mode_decision.clone(),
    };
    let outcome = retrospective::run_or_skip(context, &subject, &request)?;
    context.warn_of_all(locked(subject.journal).take_write_warnings());
    outcome.error.map_or(Ok(()), Err)
}

fn chosen_agent<'s>(
    settings: &'s Settings,
    run: &Run,
    choice: FinderChoice,
) -> Result<Option<&'s AgentSetup>> {
    let configured = settings.agent_setup_for(FINDER);
    match choice {
        FinderChoice::Nobody => Ok(None),
        FinderChoice::Configured => Ok(configured),
        FinderChoice::Named(name) => named_agent(settings, name).map(Some),
        FinderChoice::Any => {
            let of_run = run
                .agent
                .as_ref()
                .and_then(|name| settings.agent_setups.get(name));
            let agent = configured
                .or(settings.agent_setup_for("default"))
                .or(of_run);
            agent.map(Some).ok_or_else(|| {
                Error::new(
                    Code::AgentUnknown,
                    "no agent is there to be the finder",
                    "name one with `--agent`, or add `agents.default` to `.kittify/kittyc.yaml`",
                )
            })
        }
    }
}

/// Whether the run has stopped short of its `retrospective` step, with no record, and nobody is taking it further.
pub fn lacks_retrospective(project: &Project, folder: &MissionFolder) -> bool {
    let has_stopped_short = |journal: Journal| {
        let is_live = folder.is_driven(project);
        match history::started_run(&journal).map(|run| run.state(is_live)) {
            Ok(RunState::Running | RunState::Completed) | Err(_) => false,
            Ok(RunState::Paused) => was_interrupted(&journal),
            Ok(_) => true,
        }
    };
    retrospective::find_record(project, folder).is_none()
        && Journal::open(project, folder).is_ok_and(has_stopped_short)
}

/// Whether the last attempt was ended by Ctrl-C.
fn was_interrupted(journal: &Journal) -> bool {
    let last = journal.chain().attempt_ends().last();
    last.is_some_and(|(_, ended)| ended.result == StepResult::Interrupted)
}

/// Whether an attempt has failed since the last retrospective.
pub fn is_retrospective_out_of_date(project: &Project, folder: &MissionFolder) -> bool {
    let Ok(journal) = Journal::open(project, folder) else {
        return false;
    };
    let rows = journal.retrospective();
    let Some(latest) = rows.latest() else {
        return false;
    };
    journal
        .chain()
        .attempt_ends()
        .any(|(recorded, ended)| recorded.at > latest.at && ended.result != StepResult::Success)
}

/// The mission whose run started last.
pub fn latest_run(project: &Project) -> Result<MissionFolder> {
    match MissionFolder::with_runs_latest_first(project)
        .into_iter()
        .next()
    {
        Some(folder) => Ok(folder),
        None => Err(Error::new(
            Code::MissionNotFound,
            "no mission has run here yet",
            super::select::how_to_start(project),
        )),
    }
}
