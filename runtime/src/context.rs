//! What every part of the runtime works with.

use std::sync::{Arc, Mutex};

use kittyc_compiler::{Checked, Compiler, Diagnostic, Policy, Program, Settings};
use kittyc_engine::event::settings::GateSettings;
use kittyc_engine::policy::{Decided, Facts, Recorder};

use crate::error::checked;
use crate::exec::Site;
use crate::exec::secrets::Secrets;
use crate::exec::signals::StopSignal;
use crate::notice::Remark;
use crate::threads::locked;
use crate::{Notice, Observer, Project, Result};

#[derive(Clone)]
pub struct Context<'a> {
    pub(crate) project: &'a Project,
    pub(crate) policy: Arc<Policy>,
    pub(crate) settings: Arc<Settings>,
    /// A run may go by other settings of the gate than those in `settings`.
    pub(crate) gate: Arc<GateSettings>,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) stop: StopSignal,
    /// Every decision that is asked through this context. None where no row is written that could hold them,
    /// as in `kittyc gate`, `glossary check` and `calibrate`.
    recorder: Option<Arc<Mutex<Recorder>>>,
}

impl<'a> Context<'a> {
    /// Under the project's present policy. If that does not compile, nothing can be decided.
    pub fn open(project: &'a Project, observer: &'a dyn Observer) -> Result<Context<'a>> {
        let compiler = project.compiler();
        let policy = checked(compiler.policy())?;
        let settings = accept(observer, compiler.settings())?;
        Ok(Context::new(project, observer, policy, settings))
    }

    /// With a program's policy, and the settings as `compiler` reads them. Their warnings are not passed on.
    pub(crate) fn for_program(
        project: &'a Project,
        observer: &'a dyn Observer,
        program: &Program,
        compiler: &Compiler,
    ) -> Result<Context<'a>> {
        let settings = checked(compiler.settings())?;
        Ok(Context::new(
            project,
            observer,
            program.policy.clone(),
            settings,
        ))
    }

    pub(crate) fn new(
        project: &'a Project,
        observer: &'a dyn Observer,
        policy: Arc<Policy>,
        settings: Arc<Settings>,
    ) -> Context<'a> {
        Context {
            project,
            policy,
            gate: Arc::new(gate_settings(&settings)),
            secrets: Arc::new(secrets_of(project, &settings)),
            settings,
            observer,
            stop: StopSignal::CtrlC,
            recorder: None,
        }
    }

    /// The same, for work in a worktree.
    pub(crate) fn at<'p>(&self, project: &'p Project) -> Context<'p>
    where
        'a: 'p,
    {
        Context {
            project,
            ..self.clone()
        }
    }

    /// A context for one job or one move, which keeps the decisions that are made for it.
    pub(crate) fn recording(&self) -> Context<'a> {
        Context {
            recorder: Some(Arc::default()),
            ..self.clone()
        }
    }

    /// Asks a decision. A context that came from `recording` keeps it for the log.
    pub(crate) fn ask<F: Facts>(&self, facts: &F) -> Result<Decided<F::Answer>> {
        let decided = match &self.recorder {
            Some(recorder) => locked(recorder).ask(&self.policy, self.project, facts),
            None => Recorder::default().ask(&self.policy, self.project, facts),
        };
        Ok(decided?)
    }

    /// The decisions that have been asked so far.
    pub(crate) fn decisions(&self) -> Recorder {
        match &self.recorder {
            Some(recorder) => locked(recorder).clone(),
            None => Recorder::default(),
        }
    }

    /// Takes over the decisions of a move that wrote no row, so that the job that made it records them.
    pub(crate) fn adopt_decisions(&self, decisions: &Recorder) {
        if let Some(recorder) = &self.recorder {
            locked(recorder).extend(decisions);
        }
    }

    pub(crate) fn site(&self) -> Site<'_> {
        let speed = self.project.variable("KITTYC_CLOCK_SPEED");
        Site {
            root: &self.project.root,
            project_root: self.project.outer_root(),
            secrets: self.secrets.clone(),
            ignored_folder: self.project.ignored_folder(),
            user_home: self.project.variable("HOME").unwrap_or_default(),
            clock_speed: speed
                .and_then(|speed| speed.parse().ok())
                .unwrap_or(1)
                .max(1),
            observer: self.observer,
            stop: &self.stop,
        }
    }

    pub(crate) fn remark(&self, remark: Remark) {
        self.observer.remark(&remark);
    }

    pub(crate) fn warn(&self, warning: &Diagnostic) {
        self.observer.notice(Notice::Warning(warning));
    }

    pub(crate) fn warn_of_all(&self, warnings: impl IntoIterator<Item = Diagnostic>) {
        for warning in warnings {
            self.warn(&warning);
        }
    }
}

/// Those in kittyc's own environment, and those that the settings give to an agent.
pub(crate) fn secrets_of(project: &Project, settings: &Settings) -> Secrets {
    let of_agents = settings.agent_setups.values().flat_map(|agent| &agent.env);
    let of_agents = of_agents.map(|(name, value)| (name, value));
    Secrets::among(project.variables().chain(of_agents))
}

pub(crate) fn gate_settings(settings: &Settings) -> GateSettings {
    let review = &settings.review;
    GateSettings {
        command: review.command.clone(),
        report: review.report.clone(),
        timeout_ms: review.timeout_ms,
        targets: review.targets.clone(),
        blocks_on_new_failures: review.blocks_on_new_failures,
    }
}

/// The value, with its warnings passed on.
pub(crate) fn accept<T>(observer: &dyn Observer, result: Checked<T>) -> Result<T> {
    if result.value.is_some() {
        for warning in &result.diagnostics {
            observer.notice(Notice::Warning(warning));
        }
    }
    checked(result)
}

/// Refuses a mission that breaks one of its invariants or of the project's rules. A run that goes on unchanged is
/// not proved again.
pub fn prove(observer: &dyn Observer, compiler: &Compiler, program: &Program) -> Result<()> {
    let diagnostics = compiler.prove(program);
    let value = (!diagnostics.iter().any(Diagnostic::is_error)).then_some(());
    accept(observer, Checked { value, diagnostics })
}
