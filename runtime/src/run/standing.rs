//! Where a run stands when nobody is driving it, and what it needs to go on.

use std::path::PathBuf;

use kittyc_compiler::{Action, Code, Diagnostic, Program, Target};

use super::Driver;
use super::driver::{attempt_folder, frozen_program};
use super::event::{Issued, Question, StepResult};
use super::plan::{Move, Planner, Task};
use super::products::Products;
use super::prompt::{FAILURE_FILE, PROMPT_FILE, quoted, report_command};
use super::state::{Ending, Run};
use crate::error::checked;
use crate::exec::supervisor;
use crate::log::Journal;
use crate::parallel::locked;
use crate::{Lane, MissionFolder, Project, Result, storage};

pub struct Standing {
    pub folder: MissionFolder,
    pub key: String,
    pub mission_id: Option<String>,
    pub run_id: Option<String>,
    /// The mission file, as the run stores it.
    pub origin: Option<String>,
    pub lanes: Vec<Lane>,
    /// The most pressing first. There is always one.
    pub stops: Vec<Stop>,
}

pub enum Stop {
    Completed,
    Interrupted,
    /// A step has no attempt left, or an audit has ended the run.
    Refused {
        step: String,
        cause: Diagnostic,
    },
    NeedsRerun {
        step: String,
        why: String,
        command: String,
    },
    HandedOut(HandOut),
    Question(Question),
    /// Another process is driving it.
    Running(String),
    /// Nothing is in the way. This step is next, if any is.
    Ready(Option<String>),
}

pub struct HandOut {
    pub step: String,
    pub work_package: Option<String>,
    pub attempt: u32,
    pub agent: Option<String>,
    pub prompt_file: PathBuf,
    pub command: String,
    /// The checks that the last attempt did not pass.
    pub guard_failures: Vec<String>,
}

/// Reads, and writes nothing.
pub fn look(project: &Project, folder: &MissionFolder) -> Result<Standing> {
    let journal = Journal::open(project, folder)?;
    let Some(run) = journal.run()? else {
        // Older versions of Spec Kitty call the field `mission`.
        let meta = folder.meta()?;
        let Some(key) = ["mission_type", "mission"]
            .iter()
            .find_map(|field| meta.get(*field)?.as_str())
            .map(str::to_owned)
        else {
            return Err(journal.unstarted());
        };
        let program = checked(project.compiler().compile(&Target::Key(key.clone())))?;
        let first = Products::new(project, &program, folder).first_needed_step()?;
        let first = first.map(|first| program.mission.steps[first].id.clone());
        let (mission_id, lanes, stops) = (
            folder.meta_text("mission_id"),
            lanes(&journal),
            vec![Stop::Ready(first)],
        );
        return Ok(Standing {
            folder: folder.clone(),
            key,
            mission_id,
            run_id: None,
            origin: None,
            lanes,
            stops,
        });
    };
    let program = frozen_program(project, run)?;
    let is_live = storage::is_locked(&folder.driver_lock(project));
    Survey {
        project,
        journal: &journal,
        program: &program,
        run,
        is_live,
    }
    .standing(&mut Planner::new(&program.mission, run))
}

fn lanes(journal: &Journal) -> Vec<Lane> {
    journal
        .folded
        .lanes
        .reduce()
        .values()
        .filter_map(|state| state.lane)
        .collect()
}

impl Driver<'_> {
    pub(super) fn standing(&self, planner: &mut Planner, is_interrupted: bool) -> Result<Standing> {
        let mut standing = {
            let journal = locked(&self.journal);
            Survey {
                project: self.context.project,
                journal: &journal,
                program: &self.program,
                run: journal.started()?,
                is_live: false,
            }
            .standing(planner)?
        };
        if is_interrupted && !matches!(standing.stops[..], [Stop::Completed]) {
            standing.stops.insert(0, Stop::Interrupted);
        }
        // Prompts are not committed, so a clone writes them again.
        for stop in &standing.stops {
            if let Stop::HandedOut(out) = stop
                && !out.prompt_file.exists()
                && let Some((task, issued)) = planner
                    .task(&out.step)
                    .zip(self.with_run(|run| run.active.get(&out.step).cloned())?)
            {
                storage::write_scratch(
                    &out.prompt_file,
                    self.prompt(task, &issued, &mut vec![])?.unwrap_or_default(),
                )?;
            }
        }
        Ok(standing)
    }
}

struct Survey<'a> {
    project: &'a Project,
    journal: &'a Journal<'a>,
    program: &'a Program,
    run: &'a Run,
    is_live: bool,
}

impl Survey<'_> {
    fn standing(&self, planner: &mut Planner) -> Result<Standing> {
        let run = self.run;
        Ok(Standing {
            folder: self.journal.folder.clone(),
            key: run.key.clone(),
            mission_id: Some(run.started.mission_id.clone()),
            run_id: Some(run.id.clone()),
            origin: Some(run.source.entry.clone()),
            lanes: lanes(self.journal),
            stops: self.stops(planner),
        })
    }

    fn stops(&self, planner: &mut Planner) -> Vec<Stop> {
        let (run, slug) = (self.run, &self.journal.folder.slug);
        let next = planner.next(run, run.jobs.unwrap_or(self.program.mission.max_parallel));
        let rerun = |step: &str, why: String| {
            let command = format!("kittyc resume --mission {slug} --rerun {}", quoted(step));
            Stop::NeedsRerun {
                step: step.to_owned(),
                why,
                command,
            }
        };
        let mut stops = match &run.ending {
            Some(Ending::Completed) => return vec![Stop::Completed],
            Some(Ending::Rejected(setback)) => {
                let rejected = Diagnostic::new(
                    Code::AuditRejected,
                    format!("the audit `{}` {}", setback.step, setback.cause),
                );
                let cause = rejected
                    .help("the run has ended for good; start a new one")
                    .detail("step_id", &setback.step);
                return vec![Stop::Refused {
                    step: setback.step.clone(),
                    cause,
                }];
            }
            None => planner
                .exhausted(run)
                .chain(run.setup_failures.keys().filter_map(|id| planner.task(id)))
                .map(|task| self.failure(task))
                .collect::<Vec<_>>(),
        };
        stops.extend(planner.spent(run).map(|task| {
            rerun(
                &task.id,
                "is a `once` step that may have had its effect already".to_owned(),
            )
        }));
        for issued in run.active.values() {
            let folder = attempt_folder(self.project, &run.id, &issued.step_id, issued.attempt);
            stops.extend(match () {
                () if issued.handed_out => Some(self.hand_out(issued, planner)),
                () if self.is_live => Some(Stop::Running(issued.step_id.clone())),
                () if !folder.exists() => Some(rerun(
                    &issued.step_id,
                    format!("was left running on `{}`, in another checkout", issued.host),
                )),
                () if supervisor::is_alive(&folder) => Some(rerun(
                    &issued.step_id,
                    "still has a process from before kittyc was stopped".to_owned(),
                )),
                () => Some(Stop::Ready(Some(issued.step_id.clone()))),
            });
        }
        stops.extend(run.questions.values().cloned().map(Stop::Question));
        let next = if let Move::Begin(task) | Move::Ask(task, _) = next {
            Some(task.id)
        } else {
            None
        };
        if stops.is_empty() {
            vec![Stop::Ready(next)]
        } else {
            stops
        }
    }

    fn failure(&self, task: &Task) -> Stop {
        let (step, declared) = (task.id.as_str(), &self.program.mission.steps[task.step]);
        let setback = self
            .run
            .setup_failures
            .get(step)
            .or(self.run.step(step).setback.as_ref());
        let attempt = self
            .run
            .setup_failures
            .get(step)
            .map_or(self.run.step(step).attempts, |setup_failure| {
                setup_failure.attempt
            });
        let is_limit =
            setback.is_some_and(|setback| setback.result == Some(StepResult::OutputTooLarge));
        let message = format!(
            "the step `{step}` {}",
            setback.map_or("failed", |setback| &setback.cause)
        );
        let folder = attempt_folder(self.project, &self.run.id, step, attempt);
        let code = if is_limit {
            Code::LimitExceeded
        } else if matches!(declared.action, Action::Retrospective) {
            Code::CompletionBlocked
        } else {
            Code::StepFailed
        };
        let rerun = (declared.once && self.run.step(step).is_spent)
            .then(|| format!(" --rerun {}", quoted(step)));
        let again = format!(
            "kittyc resume --mission {}{}",
            self.journal.folder.slug,
            rerun.unwrap_or_default()
        );
        let advice = setback
            .and_then(|setback| setback.advice.as_deref())
            .unwrap_or("remove the cause");
        let (last_output, _) = storage::read_tail(&folder.join(FAILURE_FILE), 1 << 16);
        let cause = Diagnostic::new(code, message)
            .help(format!("{advice}, then `{again}` tries it again"))
            .detail("last_output", last_output)
            .detail("step_id", step)
            .detail("attempt", attempt)
            .detail("output_dir", folder);
        Stop::Refused {
            step: step.to_owned(),
            cause,
        }
    }

    fn hand_out(&self, issued: &Issued, planner: &Planner) -> Stop {
        let setback = self
            .run
            .step(&issued.step_id)
            .setback
            .as_ref()
            .filter(|setback| setback.result == Some(StepResult::CheckFailed));
        Stop::HandedOut(HandOut {
            step: issued.step_id.clone(),
            work_package: planner
                .task(&issued.step_id)
                .and_then(|task| task.item.clone()),
            attempt: issued.attempt,
            agent: issued.agent_id.clone(),
            prompt_file: attempt_folder(
                self.project,
                &self.run.id,
                &issued.step_id,
                issued.attempt,
            )
            .join(PROMPT_FILE),
            command: report_command(&self.journal.folder.slug, issued),
            guard_failures: setback
                .iter()
                .map(|setback| format!("`{}` {}", setback.step, setback.cause))
                .collect(),
        })
    }
}
