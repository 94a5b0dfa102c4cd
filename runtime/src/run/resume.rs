//! Takes up a run again: settles a fork, and clears up after a crash.

use std::fs::File;

use kittyc_compiler::{Code, Diagnostic, Program, Target, listed};

use super::assignments::{check_access, named_agent};
use super::change::{Chosen, choose_program};
use super::driver::{self, Driver, Options};
use super::event::{Actor, Completed, Event, Issued, StepResult};
use super::plan::Planner;
use super::start::accepted_inputs;
use crate::exec::supervisor;
use crate::log::Journal;
use crate::parallel::locked;
use crate::{Error, MissionFolder, Notice, Observer, Project, Result};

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
        resume
            .keep
            .as_ref()
            .map(|keep| settle_fork(project, &mut journal, keep))
            .transpose()?;
        // `run` shows these when it compiles the mission.
        for warning in project
            .compiler()
            .settings()
            .diagnostics
            .iter()
            .filter(|diagnostic| !diagnostic.is_error())
        {
            observer.notice(Notice::Warning(warning));
        }
        Driver::reopen(project, observer, (lock, journal), resume, options, None)
    }

    /// `present` is what the caller has named, and the mission as it is now, if the caller has compiled it.
    pub(super) fn reopen(
        project: &'a Project,
        observer: &'a dyn Observer,
        (lock, journal): (File, Journal<'a>),
        resume: &Resume,
        options: Options,
        present: Option<(&Target, Program)>,
    ) -> Result<Driver<'a>> {
        journal
            .torn()
            .inspect(|torn| observer.notice(Notice::Warning(torn)));
        let (target, present) = present.unzip();
        let chosen = choose_program(project, observer, &journal, resume, present)?;
        let is_edited = matches!(chosen, Chosen::Edited(_));
        let (Chosen::Frozen(program) | Chosen::Edited(program)) = chosen;
        observer.notice(Notice::RunOpened {
            slug: &journal.folder.slug,
            name: &program.mission.name,
            is_new: false,
        });
        let driver = Driver::new(project, observer, (lock, journal), program, options)?;
        if driver.with_run(|run| run.ending.is_none())? {
            check_access(&driver.context.settings, &driver.program)?;
        }
        if is_edited {
            driver.adopt_program(target)?;
        }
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
        resume
            .agent
            .as_ref()
            .map(|name| named_agent(&self.context.settings, name))
            .transpose()?;
        let mut inputs = accepted_inputs(&self.program.mission, &resume.inputs)?;
        locked(&self.journal).append(|journal, batch| {
            let run = journal.started()?;
            // A default counts, since earlier steps may have used it.
            let mut settled = self
                .program
                .mission
                .inputs
                .iter()
                .filter_map(|input| Some((&input.name, self.input_text(run, input)?)));
            if let Some((name, first)) =
                settled.find(|(name, first)| inputs.get(*name).is_some_and(|now| now != first))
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
                && (run.needs_resume() || !inputs.is_empty() || agent.is_some() || jobs.is_some())
            {
                batch.event_by(
                    &Actor::of(self.context.project, None),
                    Event::MissionRunResumed {
                        inputs,
                        agent,
                        jobs,
                    },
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
            let unknown = Diagnostic::new(
                Code::UsageInvalid,
                format!("this run has no step `{unknown}`"),
            )
            .suggest(unknown, planner.ids());
            return Err(unknown
                .help(format!("it has {}", listed(planner.ids(), "and")))
                .into());
        }
        let mut resets = Vec::new();
        for id in &resume.rerun {
            let mut reset = planner.reset(id, None);
            self.note_last_moves(&planner, &mut reset)?;
            resets.push(reset);
        }
        for issued in active.values() {
            let is_rerun = resets
                .iter()
                .any(|reset| reset.steps.contains(&issued.step_id));
            let task = planner.task(&issued.step_id);
            let step = task.map(|task| self.step(task));
            // A `once` step is better finished than cut off. Of a hand-out, only its `verify` can be left.
            if is_rerun || issued.handed_out || !step.is_some_and(|step| step.once) {
                self.stop_remains(issued);
            }
            let folder = self.attempt_folder(&issued.step_id, issued.attempt);
            let is_over = match task {
                _ if is_rerun => true,
                // Nobody has taken it, and now there is an agent for it.
                Some(task) if issued.handed_out => {
                    issued.agent_id.is_none() && self.assignment(task.step)?.is_some()
                }
                _ => issued.handed_out || (folder.exists() && !supervisor::is_alive(&folder)),
            };
            if is_over {
                self.give_up(issued)?;
            }
        }
        locked(&self.journal).append(|_, batch| {
            resets.into_iter().for_each(|reset| {
                batch.event_by(
                    &Actor::of(self.context.project, None),
                    Event::StepsReset(reset),
                )
            });
            Ok(())
        })
    }

    pub(super) fn stop_remains(&self, issued: &Issued) {
        let folder = self.attempt_folder(&issued.step_id, issued.attempt);
        if supervisor::is_alive(&folder) {
            self.context.remark(&format!(
                "stopping what is left of `{}`, attempt {}",
                issued.step_id, issued.attempt
            ));
            supervisor::stop_orphan(&self.context, &folder);
        }
    }

    /// Records the end of an attempt whose result will never come.
    pub(super) fn give_up(&self, issued: &Issued) -> Result<()> {
        let Issued {
            step_id,
            attempt,
            agent_id,
            ..
        } = issued.clone();
        let cause = Some(
            if issued.handed_out {
                "was taken back"
            } else {
                "lost its kittyc"
            }
            .to_owned(),
        );

        self.record([Event::NextStepAutoCompleted(Completed {
            agent_id,
            cause,
            ..Completed::new(step_id, attempt, StepResult::Interrupted)
        })])
    }
}

fn settle_fork(project: &Project, journal: &mut Journal, keep: &str) -> Result<()> {
    journal.append(|journal, batch| {
        let chain = &journal.folded.chain;
        let tips = chain.tips();
        let (kept, dropped): (Vec<_>, Vec<_>) = tips
            .iter()
            .partition(|tip| chain.ancestry(tip).any(|recorded| recorded.id == keep));
        let [kept]: [&&super::event::Recorded; 1] = kept.try_into().map_err(|_| {
            let help = format!(
                "name one of the last events, {}",
                listed(tips.iter().map(|tip| &tip.id), "or")
            );
            Error::new(
                Code::UsageInvalid,
                format!("`{keep}` does not pick out one side of the run"),
                help,
            )
        })?;
        if !dropped.is_empty() {
            batch.link = Some((kept.run_id.clone(), Some(kept.id.clone())));
            let supersedes = dropped.iter().map(|tip| tip.id.clone()).collect();
            batch.event_by(
                &Actor::of(project, None),
                Event::MissionRunForkResolved {
                    keep: keep.to_owned(),
                    supersedes,
                },
            );
        }
        Ok(())
    })
}
