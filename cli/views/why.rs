//! What the log says of a run, a task or a work package, as a sentence.

use kittyc_compiler::{counted, listed};
use kittyc_engine::{Ending, Question, TaskId, TaskStatus};
use kittyc_runtime::service::{Finding, LastMove, QuestionRecord};

use super::stops::holder;
use crate::render::times;

pub fn sentence(finding: &Finding) -> String {
    match finding {
        Finding::RunEnded(Ending::Completed(_)) => "The run is complete.".to_owned(),
        Finding::RunEnded(Ending::Stopped(stopped)) => {
            format!(
                "The run has ended for good: `{}` stopped it: {}.",
                stopped.step_id, stopped.reason
            )
        }
        Finding::RunEnded(Ending::Rejected(rejection)) => {
            format!(
                "The run has ended for good: `{}` {}.",
                rejection.task, rejection.cause
            )
        }
        Finding::RunEnded(Ending::Canceled(cancellation)) => {
            format!("The run has ended for good: it {}.", cancellation.cause())
        }
        Finding::Task(task, status) => about_task(task, status),
        Finding::Package(package, None) => format!("`{package}` has not been moved yet."),
        Finding::Package(package, Some(last_move)) => about_move(package, last_move),
        Finding::MoveRefused { decision } => {
            format!("The last try to move it was refused by `{decision}`.")
        }
    }
}

pub fn about_task(task: &TaskId, status: &TaskStatus) -> String {
    let predicate = match status {
        // A question brings its own punctuation.
        TaskStatus::WaitsForAnswers(questions) => return about_questions(task, questions),
        TaskStatus::Done { attempts } => {
            format!("is done, after {}", counted(*attempts as usize, "attempt"))
        }
        TaskStatus::Skipped { why } => format!("was skipped, because {why}"),
        TaskStatus::Failed(failure) => {
            format!("failed: attempt {} {}", failure.attempt, failure.cause)
        }
        TaskStatus::Tolerated(failure) if failure.task == *task => {
            format!(
                "failed, and the run went on: attempt {} {}",
                failure.attempt, failure.cause
            )
        }
        TaskStatus::Tolerated(failure) => {
            format!("failed, since `{}` {}", failure.task, failure.cause)
        }
        TaskStatus::BacksOff(failure, time) => {
            format!(
                "is tried again from {} on: attempt {} {}",
                time.strftime("%F %T UTC"),
                failure.attempt,
                failure.cause
            )
        }
        TaskStatus::RateLimited => {
            "waits, as its agent's provider has reached a rate limit or a quota".to_owned()
        }
        TaskStatus::InProgress(tasks) => {
            format!("has begun, and waits for {}", listed(tasks, "and"))
        }
        TaskStatus::NeedsSetup(failure) => failure.cause.clone(),
        TaskStatus::HandedOut { agent } => {
            format!("waits for {} to report on it", holder(agent.as_deref()))
        }
        TaskStatus::Running { host } => format!("was started on `{host}` and has not ended"),
        TaskStatus::WaitsForMerge(None) => {
            "has done its work, and waits for that to be merged".to_owned()
        }
        TaskStatus::WaitsForMerge(Some(obstacle)) => format!(
            "has done its work, which cannot be merged yet, since {}",
            obstacle.cause
        ),
        TaskStatus::CutShort => "had begun, and was stopped when the run was canceled".to_owned(),
        TaskStatus::RunHasEnded => "will never start, because the run has ended".to_owned(),
        TaskStatus::WaitsForTasks(needs) => format!(
            "has not started, because it waits for {}",
            listed(needs, "and")
        ),
        TaskStatus::WaitsForRerun => {
            "is a `once` step that may have had its effect, so it waits for `resume --rerun`"
                .to_owned()
        }
        TaskStatus::StoppedBy(failed) => {
            format!("is ready, but the failure of `{failed}` has stopped the run")
        }
        TaskStatus::StoppedByInvariant(broken) => format!("is ready, but {}", broken.message()),
        TaskStatus::WaitsForSlot => {
            "is ready, and waits for its turn under `max_parallel`".to_owned()
        }
        TaskStatus::Ready => "is ready, and starts when the run goes on".to_owned(),
    };
    format!("`{task}` {predicate}.")
}

fn about_questions(task: &TaskId, questions: &[Question]) -> String {
    let asked: Vec<String> = questions
        .iter()
        .map(|question| format!("`{}`: {}", question.id, question.text))
        .collect();
    format!("`{task}` waits for an answer to {}", asked.join(" And to "))
}

fn about_move(package: &str, last_move: &LastMove) -> String {
    let LastMove {
        from,
        to,
        actor,
        at,
        ..
    } = last_move;
    let verb = if last_move.is_forced {
        "forced"
    } else {
        "moved"
    };
    let reason = match &last_move.reason {
        Some(reason) => format!(": {reason}"),
        None => String::new(),
    };
    format!("`{package}` is `{to}`, because {actor} {verb} it from `{from}` at {at}{reason}.")
}

/// None if it has no answer.
pub fn about_answer(question: &QuestionRecord) -> Option<String> {
    let (answer, at) = question.answer.as_ref().zip(question.closed_at)?;
    let sentence = format!(
        "{} answered `{}` to `{}` at {}",
        answer.by,
        answer.value,
        question.id,
        times::moment(at)
    );
    Some(match &answer.note {
        Some(note) => format!("{sentence}, with the note: {note}"),
        None => sentence + ".",
    })
}
