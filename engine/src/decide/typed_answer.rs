//! `returns`: checks a step's answer against its type, and has an agent mend one that does not fit.

use std::sync::Arc;

use kittyc_compiler::{Action, PolicyValue};

use super::turn::Turn;
use crate::event::Event;
use crate::event::flow::AnswerRefused;
use crate::limits::Budget;
use crate::{Attempt, MendRequest, Notice, Output, Task, Work};

/// How often in one attempt an agent is asked to mend its answer.
const MOST_MENDS: u32 = 2;

/// What the task has given, as expressions see it and as the log keeps it. The error says what does not fit.
pub fn read(turn: &Turn, task: &Task, output: &Output) -> Result<(PolicyValue, String), String> {
    let Some(ty) = &turn.flow(task).returns else {
        return Ok((PolicyValue::text(&output.message), output.message.clone()));
    };
    let policy = &turn.program.policy;
    let value = match turn.step(task).action {
        Action::Agent(_) => ty.parse_message(policy, &output.message, "the answer")?,
        _ => ty.parse(policy, &output.message, "the answer")?,
    };
    let json = ty.json_text(policy, &value);
    Ok((value, json))
}

/// Asks the agent to mend its answer if it can be asked again, and says whether it did.
pub fn ask_to_mend(
    turn: &mut Turn,
    attempt: &Arc<Attempt>,
    output: &Output,
    mismatch: &str,
    mends_so_far: u32,
) -> bool {
    let task = &attempt.task;
    let budget = Budget {
        latest: output.usage.map(|usage| (&task.id, usage)),
        ..turn.budget()
    };
    let Some(conversation_id) = output.conversation_id.clone().filter(|_| output.can_resume) else {
        return false;
    };
    if mends_so_far == MOST_MENDS || budget.in_the_way(task).is_some() {
        return false;
    }
    turn.record(Event::AnswerRefused(AnswerRefused {
        step_id: task.id.clone(),
        attempt: attempt.number,
        mismatch: mismatch.to_owned(),
        usage: output.usage,
    }));
    turn.tell(Notice::Mending {
        task: task.id.clone(),
        mismatch: mismatch.to_owned(),
    });
    let request = MendRequest {
        conversation_id,
        mismatch: mismatch.to_owned(),
        number: mends_so_far + 1,
    };
    turn.start(
        &task.id,
        Work::Mend {
            attempt: attempt.clone(),
            request,
        },
    );
    true
}
