//! What the loop and the jobs of one run share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use kittyc_compiler::{Action, Doctrine, Flow, Program, Step};
use kittyc_engine::event::Usage;
use kittyc_engine::{Actor, Attempt, Task, TaskId, TermSources};

use super::agents::AgentChoice;
use super::notify::Notifier;
use super::reads;
use crate::exec::agent::hook::HookFlags;
use crate::exec::agent::{Invocation, ToolCall};
use crate::exec::supervisor::Stopwatch;
use crate::gate::Mover;
use crate::glossary::{StepTerms, StepTexts};
use crate::lanes::PackageCache;
use crate::moves::Moves;
use crate::store::Journal;
use crate::store::attempt_files::AttemptFolders;
use crate::workspaces::Workspaces;
use crate::{Context, MissionFolder, Result};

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

pub struct Workbench<'a> {
    pub context: Context<'a>,
    /// Who gave the command.
    pub actor: Actor,
    pub program: Program,
    pub options: Options,
    pub folder: MissionFolder,
    pub journal: Mutex<Journal<'a>>,
    pub attempts: AttemptFolders,
    pub packages: PackageCache<'a>,
    pub terms: StepTerms,
    pub workspaces: Workspaces,
    pub notifier: Notifier<'a>,
    /// What each agent, by its name, is started with so that it asks the hook.
    pub(super) hook_flags: Mutex<HashMap<String, HookFlags>>,
    /// Empty until the run is driven, which is when prompts are written.
    pub doctrine: Arc<Doctrine>,
    pub(super) attempt_notes: Mutex<HashMap<TaskId, AttemptNotes>>,
}

/// What is kept of an attempt from job to job, and is none of the engine's business.
pub(super) struct AttemptNotes {
    pub stopwatch: Stopwatch,
    pub calls: Vec<ToolCall>,
    pub error_lines: Vec<String>,
    /// What its agent's last call said that it had used.
    pub reported_usage: Option<Usage>,
}

impl AttemptNotes {
    pub fn new(stopwatch: Stopwatch) -> AttemptNotes {
        AttemptNotes {
            stopwatch,
            calls: vec![],
            error_lines: vec![],
            reported_usage: None,
        }
    }
}

impl<'a> Workbench<'a> {
    pub fn new(
        mut context: Context<'a>,
        actor: Actor,
        program: Program,
        options: Options,
        journal: Journal<'a>,
        run_id: &str,
    ) -> Workbench<'a> {
        let folder = journal.folder.clone();
        // The log holds the mission's text anyway, and a step may compare an output with a word of it.
        context.secrets = Arc::new(
            context
                .secrets
                .except_those_in(program.frozen.files.values()),
        );
        let attempts = AttemptFolders::of(context.project, run_id);
        Workbench {
            notifier: Notifier::new(&context, &folder, &attempts),
            attempts,
            packages: PackageCache::new(context.project, &folder),
            terms: StepTerms::new(options.strictness.clone()),
            journal: Mutex::new(journal),
            doctrine: Arc::default(),
            workspaces: Workspaces::new(run_id),
            hook_flags: Mutex::default(),
            attempt_notes: Mutex::default(),
            context,
            actor,
            program,
            options,
            folder,
        }
    }

    pub(super) fn step(&self, task: &Task) -> &Step {
        &self.program.mission.steps[task.step]
    }

    pub(super) fn flow(&self, task: &Task) -> &Flow {
        &self.program.options.steps[task.step].flow
    }

    /// How a step's agent is started, if it has one. `chosen` is `--agent`.
    pub(super) fn invocation(
        &self,
        step: usize,
        chosen: Option<&str>,
    ) -> Result<Option<Invocation<'_>>> {
        Ok(AgentChoice::new(&self.context.settings, &self.program, chosen)?.invocation(step))
    }

    /// The JSON Schema of the task's `returns`.
    pub(super) fn answer_schema(&self, task: &Task) -> Option<serde_json::Value> {
        let ty = self.flow(task).returns.as_ref()?;
        Some(ty.schema(&self.program.policy))
    }

    /// What the glossary is to read for a task.
    pub(super) fn step_texts<'t>(
        &'t self,
        task: &'t TaskId,
        sources: &'t TermSources,
    ) -> StepTexts<'t> {
        let settings = match &self.program.mission.steps[sources.step].action {
            Action::Agent(brief) => Some(&brief.glossary),
            _ => None,
        };
        StepTexts {
            task,
            settings,
            sources,
            read_documents: Box::new(|| reads::documents(self, task, sources)),
        }
    }

    pub(super) fn folder_of(&self, attempt: &Attempt) -> PathBuf {
        self.attempts.folder(&attempt.task.id, attempt.number)
    }

    pub(super) fn moves(&self) -> Moves<'_, 'a> {
        Moves {
            folder: &self.folder,
            journal: &self.journal,
            packages: &self.packages,
            mover: Mover::Run,
            changed_paths: None,
        }
    }
}
