//! `Explanation`, as the first release had it.

use kittyc_compiler::{counted, listed};
use kittyc_engine::{Ending, TaskStatus};

use crate::service::{self, Finding};
use crate::{Explained, MissionFolder, Project, Result};

#[derive(Default)]
pub struct Why {
    /// In plain words.
    pub sentences: Vec<String>,
    pub decisions: Vec<Explained>,
}

/// With no subject: the mode, and whatever holds the run up.
pub fn why(project: &Project, folder: &MissionFolder, subject: Option<&str>) -> Result<Why> {
    let explanation = service::explain(project, folder, subject)?;
    Ok(Why {
        sentences: explanation.findings.iter().map(sentence).collect(),
        decisions: explanation.decisions,
    })
}

fn sentence(finding: &Finding) -> String {
    match finding {
        Finding::RunEnded(Ending::Completed(_)) => "The run is complete.".to_owned(),
        Finding::RunEnded(Ending::Stopped(by)) => {
            format!("`{}` has ended the run: {}.", by.step_id, by.reason)
        }
        Finding::RunEnded(Ending::Rejected(by)) => {
            format!("The run has ended for good: `{}` {}.", by.task, by.cause)
        }
        Finding::RunEnded(Ending::Canceled(cancellation)) => {
            format!("The run {}.", cancellation.cause())
        }
        Finding::Task(id, TaskStatus::WaitsForAnswers(questions)) => {
            let asked: Vec<String> = questions
                .iter()
                .map(|open| format!("`{}`: {}", open.id, open.text))
                .collect();
            format!("`{id}` waits for an answer to {}", asked.join(" And to "))
        }
        Finding::Task(id, status) => format!("`{id}` {}.", predicate(status)),
        Finding::Package(id, None) => format!("`{id}` has not been moved yet."),
        Finding::Package(id, Some(last)) => format!(
            "`{id}` is `{}`, because {} {} it from `{}` at {}{}.",
            last.to,
            last.actor,
            if last.is_forced { "forced" } else { "moved" },
            last.from,
            last.at,
            last.reason
                .as_ref()
                .map_or(String::new(), |reason| format!(": {reason}"))
        ),
        Finding::MoveRefused { decision } => {
            format!("The last try to move it was refused by `{decision}`.")
        }
    }
}

fn predicate(status: &TaskStatus) -> String {
    use TaskStatus::*;
    match status {
        Done { attempts } => format!("is done, after {}", counted(*attempts as usize, "attempt")),
        Skipped { why } => format!("was skipped, because {why}"),
        Failed(last) | Tolerated(last) | BacksOff(last, _) | NeedsSetup(last) => {
            format!("failed: attempt {} {}", last.attempt, last.cause)
        }
        HandedOut { agent: Some(agent) } => format!("waits for `{agent}` to report on it"),
        HandedOut { agent: None } => "waits for an agent to report on it".into(),
        Running { host } => format!("was started on `{host}` and has not ended"),
        WaitsForAnswers(_) => "waits for an answer".into(),
        WaitsForMerge(_) => "waits for its work to be merged".into(),
        CutShort => "had begun when the run was canceled".into(),
        RunHasEnded => "will never start, because the run has ended".into(),
        WaitsForTasks(needs) => format!(
            "has not started, because it waits for {}",
            listed(needs, "and")
        ),
        InProgress(tasks) => format!("has begun, and waits for {}", listed(tasks, "and")),
        RateLimited => "waits for its agent's provider".into(),
        WaitsForRerun => {
            "is a `once` step that may have had its effect, so it waits for `resume --rerun`".into()
        }
        StoppedBy(failed) => format!("is ready, but the failure of `{failed}` has stopped the run"),
        StoppedByInvariant(broken) => format!("is ready, but {}", broken.message()),
        WaitsForSlot => "is ready, and waits for its turn under `max_parallel`".into(),
        Ready => "is ready, and starts when the run goes on".into(),
    }
}
