//! The times, usage and holders of a run and its steps. They stand beside the released `RunStatus` and `StepStatus`.

use jiff::Timestamp;
use kittyc_compiler::Measure;
use kittyc_engine::{Run, TaskId, Used};
use serde::Serialize;

use super::timeline::TaskHistory;
use crate::Project;
use crate::exec::supervisor;
use crate::store::Journal;
use crate::store::attempt_files::AttemptFolders;

#[derive(Serialize)]
pub struct RunDetails {
    pub started_at: Timestamp,
    /// The time of its latest event.
    pub updated_at: Timestamp,
    /// None unless it has ended for good.
    pub ended_at: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct StepDetails {
    /// The group, list or loop that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    /// How many of those it is in.
    #[serde(skip)]
    pub depth: usize,
    pub usage: UsageTotals,
    pub started_at: Option<Timestamp>,
    /// None unless it has finished or failed.
    pub ended_at: Option<Timestamp>,
    /// Set while an attempt is open.
    pub holder: Option<Holder>,
    /// The folder of its latest attempt's prompt and output, from the project's root.
    pub output_dir: Option<String>,
    /// For a group, a list or a loop that has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<TaskProgress>,
}

/// Who is doing a step.
#[derive(Serialize)]
pub struct Holder {
    /// None for a command, and for a hand-out that nobody has taken.
    pub agent: Option<String>,
    pub host: String,
    pub since: Timestamp,
    pub is_handed_out: bool,
    /// Whether it has a process. None if that cannot be seen from here, as for a hand-out.
    pub is_alive: Option<bool>,
}

#[derive(Serialize)]
pub struct TaskProgress {
    pub finished: usize,
    pub total: usize,
}

/// What a run or a step has used.
#[derive(Clone, Copy, Default, Serialize)]
pub struct UsageTotals {
    pub usd: f64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub agent_calls: u64,
    /// The calls that `usd` does not cover.
    pub calls_without_cost: u64,
    pub time_ms: u64,
}

impl From<&Used> for UsageTotals {
    fn from(used: &Used) -> UsageTotals {
        UsageTotals {
            usd: Measure::to_dollars(used.amount(Measure::Usd)),
            input_tokens: used.input_tokens,
            output_tokens: used.output_tokens,
            agent_calls: used.agent_calls,
            calls_without_cost: used.calls_without_cost,
            time_ms: used.amount(Measure::Time),
        }
    }
}

impl RunDetails {
    pub(super) fn of(run: &Run, journal: &Journal) -> Option<RunDetails> {
        let updated_at = journal.chain().head()?.at;
        Some(RunDetails {
            started_at: journal.chain().in_order().next()?.at,
            updated_at,
            ended_at: run.ending.is_some().then_some(updated_at),
        })
    }
}

impl StepDetails {
    pub(super) fn of(
        project: &Project,
        run: &Run,
        id: &TaskId,
        history: &TaskHistory,
    ) -> StepDetails {
        let folders = AttemptFolders::of(project, &run.id);
        let task = run.task(id);
        let holder = task.state.open_attempt().map(|issued| {
            let folder = folders.folder(id, issued.attempt);
            let is_in_sight = !issued.handed_out && folder.exists();
            Holder {
                agent: issued.agent_id.clone().filter(|_| issued.is_agent_call()),
                host: issued.host.clone(),
                since: task.changed_at,
                is_handed_out: issued.handed_out,
                is_alive: is_in_sight.then(|| supervisor::is_alive(&folder)),
            }
        });
        let has_ended = task.state.is_finished() || task.state.failure().is_some();
        let children = task.children();
        StepDetails {
            parent: task.parent.clone(),
            depth: run.with_parents(id).count() - 1,
            usage: UsageTotals::from(&task.used),
            started_at: history.started_at,
            ended_at: if has_ended { history.changed_at } else { None },
            holder,
            output_dir: history
                .started_attempts()
                .next_back()
                .map(|attempt| project.relative(&folders.folder(id, attempt.number))),
            progress: task.body.as_ref().map(|_| TaskProgress {
                finished: children
                    .iter()
                    .filter(|child| run.is_finished(child))
                    .count(),
                total: children.len(),
            }),
        }
    }
}
