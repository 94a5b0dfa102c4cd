//! Takes up a run again: settles a fork, notices an edited mission, and clears up after a crash.

use std::fs::File;
use std::sync::Arc;

use kittyc_compiler::{Action, Checked, Code, Diagnostic, Program, listed};

use super::driver::{self, Driver, Options, frozen_program, named_agent};
use super::event::{Actor, Completed, Event, Issued, StepResult};
use super::locked;
use super::plan::Planner;
use super::start::{accepted_inputs, stdlib_hash, step_ids};
use crate::log::Journal;
use crate::{Error, MissionFolder, Notice, Observer, Project, Result, supervisor};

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

impl<'a> Driver<'a> {
    pub fn resume(
        project: &'a Project,
        observer: &'a dyn Observer,
        folder: &MissionFolder,
        resume: &Resume,
        options: Options,
    ) -> Result<Driver<'a>> {
        let (lock, mut journal) = driver::take(project, folder)?;
        resume.keep.as_ref().map(|keep| settle_fork(project, &mut journal, keep)).transpose()?;
        Driver::reopen(project, observer, (lock, journal), resume, options, None)
    }

    /// `present` is the mission as it is now, if the caller has compiled it.
    pub(super) fn reopen(
        project: &'a Project,
        observer: &'a dyn Observer,
        (lock, mut journal): (File, Journal<'a>),
        resume: &Resume,
        options: Options,
        present: Option<Program>,
    ) -> Result<Driver<'a>> {
        journal.torn().inspect(|torn| observer.notice(Notice::Warning(torn)));
        let program = choose_program(project, observer, &mut journal, resume, present)?;
        observer.notice(Notice::RunOpened {
            slug: &journal.folder.slug,
            name: &program.mission.name,
            is_new: false,
        });
        let driver = Driver::new(project, observer, (lock, journal), program, options)?;
        if !driver.with_run(|run| run.ending.is_some())? {
            driver.renew(resume)?;
            driver.recover(resume)?;
        } else if !resume.rerun.is_empty() {
            return Err(Error::new(
                Code::UsageInvalid,
                "this run has ended for good",
                "start a new one with `kittyc run`",
            ));
        }
        Ok(driver)
    }

    fn renew(&self, resume: &Resume) -> Result<()> {
        resume.agent.as_ref().map(|name| named_agent(&self.context.settings, name)).transpose()?;
        let mut inputs = accepted_inputs(&self.program.mission, &resume.inputs)?;
        locked(&self.journal).append(|journal, batch| {
            let run = journal.started()?;
            if let Some((name, first)) =
                run.inputs.iter().find(|(name, first)| inputs.get(*name).is_some_and(|now| now != *first))
            {
                return Err(Error::new(
                    Code::InputInvalid,
                    format!("`{name}` is already `{first}` in this run"),
                    "start a new run to give it another value",
                ));
            }
            inputs.retain(|name, _| !run.inputs.contains_key(name));
            let (agent, jobs) = (
                resume.agent.clone().filter(|_| resume.agent != run.agent),
                resume.jobs.filter(|_| resume.jobs != run.jobs),
            );
            if !resume.keeps_failures
                && (!run.failed.is_empty() || !inputs.is_empty() || agent.is_some() || jobs.is_some())
            {
                batch.event_by(
                    &Actor::of(self.context.project, None),
                    Event::MissionRunResumed { inputs, agent, jobs },
                );
            }
            Ok(())
        })
    }

    /// We hold the driver's lock, so whatever the log shows as running has lost its kittyc.
    fn recover(&self, resume: &Resume) -> Result<()> {
        let (planner, active) =
            self.with_run(|run| (Planner::new(&self.program.mission, run), run.active.clone()))?;
        if let Some(unknown) = resume.rerun.iter().find(|id| planner.task(id).is_none()) {
            let unknown = Diagnostic::new(Code::UsageInvalid, format!("this run has no step `{unknown}`"))
                .suggest(unknown, planner.ids());
            return Err(unknown.help(format!("it has {}", listed(planner.ids(), "and"))).into());
        }
        let resets: Vec<_> = resume.rerun.iter().map(|id| planner.reset(id, None)).collect();
        for issued in active.values() {
            let is_rerun = resets.iter().any(|reset| reset.steps.contains(&issued.step_id));
            let step = planner.task(&issued.step_id).map(|task| self.step(task));
            let is_over = match step.map(|step| &step.action) {
                // Nobody has taken it, and now there is an agent for it.
                Some(Action::Agent(brief)) if issued.handed_out => {
                    let profile = brief.profile.as_ref().map(|profile| profile.id.as_str());
                    is_rerun || (issued.agent_id.is_none() && self.agent_for(profile)?.is_some())
                }
                _ if issued.handed_out => true,
                _ => self.is_gone(issued, is_rerun, step.is_some_and(|step| step.once)),
            };
            if is_over {
                let Issued { step_id, attempt, agent_id, .. } = issued.clone();
                let cause =
                    Some(if issued.handed_out { "was taken back" } else { "lost its kittyc" }.to_owned());
                self.record([Event::NextStepAutoCompleted(Completed {
                    step_id,
                    attempt,
                    agent_id,
                    result: StepResult::Interrupted,
                    cause,
                    output: None,
                })])?;
            }
        }
        locked(&self.journal).append(|_, batch| {
            resets.into_iter().for_each(|reset| {
                batch.event_by(&Actor::of(self.context.project, None), Event::StepsReset(reset))
            });
            Ok(())
        })
    }

    /// Ends what is left of an attempt, unless it is a `once` step, which is better finished than cut off.
    fn is_gone(&self, issued: &Issued, is_rerun: bool, is_once: bool) -> bool {
        let folder = self.attempt_folder(&issued.step_id, issued.attempt);
        if supervisor::is_alive(&folder) && (is_rerun || !is_once) {
            self.context.remark(&format!(
                "stopping what is left of `{}`, attempt {}",
                issued.step_id, issued.attempt
            ));
            supervisor::stop_orphan(&self.context, &folder);
        }
        is_rerun || (folder.exists() && !supervisor::is_alive(&folder))
    }
}

fn settle_fork(project: &Project, journal: &mut Journal, keep: &str) -> Result<()> {
    journal.append(|journal, batch| {
        let chain = &journal.folded.chain;
        let tips = chain.tips();
        let (kept, dropped): (Vec<_>, Vec<_>) =
            tips.iter().partition(|tip| chain.ancestry(tip).any(|recorded| recorded.id == keep));
        let [kept]: [&&super::event::Recorded; 1] = kept.try_into().map_err(|_| {
            let help =
                format!("name one of the last events, {}", listed(tips.iter().map(|tip| &tip.id), "or"));
            Error::new(Code::UsageInvalid, format!("`{keep}` does not pick out one side of the run"), help)
        })?;
        if !dropped.is_empty() {
            batch.link = Some((kept.run_id.clone(), Some(kept.id.clone())));
            let supersedes = dropped.iter().map(|tip| tip.id.clone()).collect();
            batch.event_by(
                &Actor::of(project, None),
                Event::MissionRunForkResolved { keep: keep.to_owned(), supersedes },
            );
        }
        Ok(())
    })
}

/// The frozen program, or the present one if its changes are accepted.
fn choose_program(
    project: &Project,
    observer: &dyn Observer,
    journal: &mut Journal,
    resume: &Resume,
    present: Option<Program>,
) -> Result<Program> {
    let run = journal.started()?;
    if run.ending.is_some() {
        return frozen_program(project, run);
    }
    let present = present.map_or_else(
        || project.compiler().compile(&run.started.target),
        |present| Checked { value: Some(present), diagnostics: vec![] },
    );
    let is_gone = || {
        present
            .diagnostics
            .iter()
            .any(|d| d.code == Code::KeyUnknown || (d.code == Code::FileUnreadable && d.labels.is_empty()))
    };
    let changes = match &present.value {
        Some(present) if present.frozen == *run.source => return Ok(present.clone()),
        None if resume.accept_changes => return Err(Error(present.diagnostics)),
        None if is_gone() => return frozen_program(project, run),
        None => vec!["it now has errors".to_owned()],
        Some(present) => frozen_program(project, run).map_or_else(
            |_| vec!["the old text no longer compiles".to_owned()],
            |old| present.changes_since(&old),
        ),
    };
    let slug = journal.folder.slug.clone();
    let changed = |code| {
        let shown = changes.iter().take(8).map(String::as_str).collect::<Vec<_>>().join(", ");
        Diagnostic::new(code, format!("the mission has changed since this run started: {shown}"))
            .detail("changes", &changes)
    };
    let accept = format!(
        "`kittyc resume --mission {slug} --accept-changes` adopts the new text and keeps the finished steps"
    );
    match present.value {
        _ if changes.is_empty() => frozen_program(project, run),
        Some(present) if resume.accept_changes => {
            let mission = &present.mission;
            if mission.key != run.started.mission_type {
                return Err(Error::new(
                    Code::SlugTaken,
                    format!("the key is now `{}`, which is another mission", mission.key),
                    "start a new run",
                ));
            }
            let given: Vec<_> =
                run.inputs.clone().into_iter().filter(|(name, _)| mission.input(name).is_some()).collect();
            accepted_inputs(mission, &given)?;
            let event = Event::MissionRunChanged {
                source: Arc::new(present.frozen.clone()),
                steps: step_ids(mission),
                stdlib: stdlib_hash(),
            };
            journal.append(|_, batch| {
                batch.event_by(&Actor::of(project, None), event);
                Ok(present)
            })
        }
        _ if resume.ignore_changes => {
            observer.notice(Notice::Warning(
                &changed(Code::RunOutdated).note("the run goes on with the text that it has").help(accept),
            ));
            frozen_program(project, run)
        }
        _ => {
            let refusal = changed(Code::RunChanged)
                .help(format!("{accept}\n`--ignore-changes` goes on with the old text"));
            Err(Error(
                [refusal]
                    .into_iter()
                    .chain(present.diagnostics.into_iter().filter(Diagnostic::is_error))
                    .collect(),
            ))
        }
    }
}
