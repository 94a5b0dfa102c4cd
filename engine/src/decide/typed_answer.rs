//! `returns`: checks a step's answer against its type, and has an agent mend one that does not fit.

use std::sync::Arc;

use kittyc_compiler::{Action, PolicyValue};

use super::turn::Turn;
use crate::event::Event;
use crate::event::flow::AnswerRefused;
use crate::{Attempt, MendRequest, Notice, Output, Task, Work};

/// How often in one attempt an agent is asked to mend its answer.
pub const MOST_MENDS: u32 = 2;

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

/// What to ask of the agent, if its answer does not fit and it can be asked once more.
pub fn mend_request(
    turn: &Turn,
    task: &Task,
    output: &Output,
    mends_so_far: u32,
) -> Option<MendRequest> {
    if output.is_cut || !output.can_resume || mends_so_far == MOST_MENDS {
        return None;
    }
    Some(MendRequest {
        conversation_id: output.conversation_id.clone()?,
        mismatch: read(turn, task, output).err()?,
        number: mends_so_far + 1,
    })
}

pub fn ask_to_mend(turn: &mut Turn, attempt: &Arc<Attempt>, output: &Output, request: MendRequest) {
    let task = &attempt.task;
    turn.record(Event::AnswerRefused(AnswerRefused {
        step_id: task.id.clone(),
        attempt: attempt.number,
        mismatch: request.mismatch.clone(),
        usage: output.usage,
    }));
    turn.tell(Notice::Mending {
        task: task.id.clone(),
        mismatch: request.mismatch.clone(),
    });
    turn.start(
        &task.id,
        Work::Mend {
            attempt: attempt.clone(),
            request,
        },
    );
}
