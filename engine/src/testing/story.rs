//! What happens in a made-up run, in words.

use kittyc_compiler::{Action, Program, TaskPattern, counted, listed};

use crate::event::{Event, StepResult};
use crate::{Role, State, TaskId, simulated};

/// So that one long answer does not fill the screen.
const MOST_CHARACTERS_SHOWN: usize = 200;

pub struct Line {
    /// The task that it is about, by its name and by its place.
    pub task: Option<(TaskId, TaskPattern)>,
    pub kind: Happening,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Happening {
    /// A group or a list begins, or a worktree is merged.
    Incidental,
    Succeeds,
    Fails,
    Skipped,
    Asks,
    Approved,
    Rejected,
    PassesUnasked,
    Tolerated,
    SendsBack,
    Redone,
    Stops,
    BreaksInvariant,
}

/// The line for an event that is about to be folded. None if it is not worth telling.
pub fn line_for(program: &Program, state: &State, event: &Event) -> Option<Line> {
    let line = |id: &TaskId, kind, what: &str| {
        let task = state.schedule().task(id.as_str());
        Some(Line {
            task: task.map(|task| (id.clone(), simulated::pattern_of(program, state, task))),
            kind,
            text: format!("`{id}` {what}"),
        })
    };
    let is_audit = |id: &TaskId| {
        let task = state.schedule().task(id.as_str());
        task.is_some_and(|task| {
            task.role == Role::Work
                && matches!(
                    program.mission.steps[task.step].action,
                    Action::Approval { .. }
                )
        })
    };
    match event {
        Event::NextStepAutoCompleted(ended) => {
            let id = &ended.step_id;
            let output = ended.output.as_deref().unwrap_or_default();
            let output = String::from_iter(output.chars().take(MOST_CHARACTERS_SHOWN));
            match ended.result {
                StepResult::Success if is_audit(id) => {
                    line(id, Happening::PassesUnasked, "passes, and nobody is asked")
                }
                StepResult::Success if output.is_empty() => {
                    line(id, Happening::Succeeds, "is done")
                }
                StepResult::Success => line(id, Happening::Succeeds, &format!("gives {output}")),
                _ => line(
                    id,
                    Happening::Fails,
                    ended.cause.as_deref().unwrap_or_default(),
                ),
            }
        }
        Event::ItemsListed { step_id, items } => line(
            step_id,
            Happening::Incidental,
            &format!("has {}", counted(items.len(), "item")),
        ),
        Event::WorkMerged { step_id } => line(step_id, Happening::Incidental, "is merged"),
        Event::GroupOpened(opened) => line(&opened.step_id, Happening::Incidental, "begins"),
        Event::MissionStopped(stopped) => line(
            &stopped.step_id,
            Happening::Stops,
            &format!("stops the mission: {}", stopped.reason),
        ),
        Event::DecisionInputRequested(question) => line(
            &question.task,
            Happening::Asks,
            &format!("asks: {}", question.text),
        ),
        Event::DecisionInputAnswered(answered) => {
            let question = state.run().question(&answered.decision_id)?;
            let kind = if question.effect_of(&answered.answer)?.is_rejection() {
                Happening::Rejected
            } else {
                Happening::Approved
            };
            line(
                &question.task,
                kind,
                &format!("is answered `{}`", answered.answer),
            )
        }
        Event::StepSkipped { step_id, why } => {
            line(step_id, Happening::Skipped, &format!("is skipped: {why}"))
        }
        Event::FailureTolerated { step_id } => line(
            step_id,
            Happening::Tolerated,
            "has failed, and the run goes on",
        ),
        Event::StepsReset(reset) => match (&reset.sent_by, reset.undone.first()) {
            (Some(sender), _) => {
                let what = format!("sends the work back to {}", listed(&reset.back_to, "and"));
                line(sender, Happening::SendsBack, &what)
            }
            (None, undone) => line(
                undone?,
                Happening::Redone,
                "has been undone, so it is done again",
            ),
        },
        Event::InvariantBroken(broken) => match &broken.step_id {
            Some(id) => line(
                id,
                Happening::BreaksInvariant,
                &format!("is due to start{}", broken.although()),
            ),
            None => Some(Line {
                task: None,
                kind: Happening::BreaksInvariant,
                text: format!("the run ends{}", broken.although()),
            }),
        },
        _ => None,
    }
}
