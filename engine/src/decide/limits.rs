//! What a run does at a limit: it stops the agents that have passed it, and asks a person for a new one.

use kittyc_compiler::{Action, Measure};

use super::turn::Turn;
use crate::event::{Event, StepResult, Usage};
use crate::limits::Budget;
use crate::{Effect, Failure, LimitReached, Question, QuestionId, QuestionKind, Task, TaskId};

/// `latest` is what an agent has just reported.
pub fn stop_agents_over_limit(turn: &mut Turn, latest: Option<(&TaskId, Usage)>) {
    let budget = Budget {
        latest,
        ..turn.budget()
    };
    for task in budget.agents_at_work() {
        if budget.passed_by(task).is_some() {
            turn.effect(Effect::CancelJob(task.id.clone()));
        }
    }
}

/// A command that cleans up runs whatever has been used.
fn in_the_way(turn: &Turn, task: &Task) -> Option<LimitReached> {
    let is_command = matches!(turn.step(task).action, Action::Shell { .. });
    if is_command && turn.is_in_cleanup(&task.id) {
        return None;
    }
    turn.budget().in_the_way(task)
}

/// Asks for a new limit if one keeps the task from starting, and says whether it did.
pub fn ask_if_in_the_way(turn: &mut Turn, task: &Task) -> bool {
    let Some(reached) = in_the_way(turn, task) else {
        return false;
    };
    let who = match &reached.scope {
        Some(scope) => format!("`{scope}`"),
        None => "The run".to_owned(),
    };
    let measure = reached.measure;
    let text = format!(
        "{who} has reached its limit `{}: {}`, with {} used. What is the new limit?",
        measure.name(),
        measure.show(reached.limit),
        measure.show(reached.used)
    );
    turn.record(Event::DecisionInputRequested(Question {
        id: QuestionId::of_limit(measure),
        task: task.id.clone(),
        text,
        kind: QuestionKind::Limit(reached),
    }));
    true
}

/// The new limit in its standard spelling, or what it should have been.
pub fn accept(reached: &LimitReached, answer: &str) -> Result<String, String> {
    let measure = reached.measure;
    let kind = match measure {
        Measure::Usd => "a number of dollars",
        Measure::Tokens | Measure::AgentCalls => "a whole number",
        Measure::Time => "a duration with its unit",
    };
    match measure.parse(answer) {
        Some(limit) if limit > reached.used => Ok(measure.show(limit)),
        _ => Err(format!(
            "{kind} above the {} that has been used",
            measure.show(reached.used)
        )),
    }
}

/// The project's limits may have been raised since a question was asked.
pub fn withdraw_moot_questions(turn: &mut Turn) {
    for question in turn.run.questions() {
        let task = turn.state.schedule().task(question.task.as_str());
        if let QuestionKind::Limit(asked) = &question.kind
            && task
                .and_then(|task| in_the_way(turn, task))
                .is_none_or(|now| now.limit != asked.limit)
        {
            turn.record(Event::DecisionInputWithdrawn {
                decision_id: question.id.clone(),
            });
        }
    }
}

/// An agent that was stopped at a limit has not failed, so its attempt is made again once the limit is raised.
pub fn as_stop_at_limit(
    turn: &Turn,
    task: &Task,
    usage: Option<Usage>,
    failure: &Failure,
) -> Option<Failure> {
    let was_stopped = failure.is_interruption() && turn.state.is_told_to_stop(&task.id);
    if !was_stopped && !failure.is_over_budget {
        return None;
    }
    let budget = budget_after_call(turn, task, usage);
    let reached = budget.passed_by(task).or(budget
        .in_the_way(task)
        .filter(|reached| reached.measure == Measure::Usd))?;
    Some(stop_at(&reached, failure.failed_midway))
}

/// Set if a limit keeps an agent that has done its work from being asked to mend its answer.
pub fn as_stop_before_mend(turn: &Turn, task: &Task, usage: Option<Usage>) -> Option<Failure> {
    let budget = budget_after_call(turn, task, usage);
    let has_done_work = true;
    Some(stop_at(&budget.in_the_way(task)?, has_done_work))
}

/// It counts what the task's agent has just used, which is not in the log yet.
fn budget_after_call<'t>(turn: &Turn<'t>, task: &'t Task, usage: Option<Usage>) -> Budget<'t> {
    Budget {
        latest: usage.map(|usage| (&task.id, usage)),
        ..turn.budget()
    }
}

fn stop_at(reached: &LimitReached, has_done_work: bool) -> Failure {
    let measure = reached.measure;
    let cause = format!(
        "was stopped at the limit `{}: {}`",
        measure.name(),
        measure.show(reached.limit)
    );
    Failure {
        failed_midway: has_done_work,
        ..Failure::new(StepResult::Interrupted, cause, String::new())
    }
}
