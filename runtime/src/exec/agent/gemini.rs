//! Reads `gemini -o stream-json`.

use super::event::{self, AgentError, AgentEvent, Emit, ToolInput, Usage};
use crate::raw_json::lenient;

lenient!(Line {
    r#type,
    session_id,
    role,
    content,
    delta,
    tool_id,
    tool_name,
    parameters,
    status,
    output,
    error,
    severity,
    message,
    stats
});
lenient!(Failure { r#type, message });
lenient!(Tokens {
    input_tokens,
    output_tokens
});

/// A tool that the policy denies is not offered, so a call to it is `tool_not_registered`.
const REFUSALS: [&str; 3] = [
    "tool_not_registered",
    "policy_violation",
    "path_not_in_workspace",
];

pub fn read(line: &str, emit: Emit) -> Option<()> {
    let line: Line = serde_json::from_str(line).ok()?;
    match &*line.r#type.text()? {
        "init" => emit(AgentEvent::Conversation(line.session_id.string()?)),
        "message" if line.role.is_text("assistant") => {
            let text = event::message_text(line.content);
            if line.delta.is_true() {
                emit(AgentEvent::MessagePart(text));
            } else {
                emit(AgentEvent::Message(text));
            }
        }
        "tool_use" => emit(AgentEvent::ToolCall {
            id: event::call_id(line.tool_id),
            tool: event::excerpt(line.tool_name),
            input: ToolInput::of(line.parameters),
        }),
        "tool_result" if line.status.is_text("error") => {
            let failure: Failure = line.error.parse().unwrap_or_default();
            let id = event::call_id(line.tool_id);
            let error = event::excerpt(failure.message);
            if REFUSALS.contains(&event::excerpt(failure.r#type).as_str()) {
                emit(AgentEvent::ToolRefused { id, reason: error });
            } else {
                emit(AgentEvent::ToolFailed { id, error });
            }
        }
        "tool_result" => emit(AgentEvent::ToolSucceeded {
            id: event::call_id(line.tool_id),
            output: event::excerpt(line.output),
        }),
        "error" if !line.severity.is_text("warning") => emit(AgentEvent::Error(AgentError::new(
            event::excerpt(line.message),
            None,
        ))),
        "result" => read_result(&line, emit),
        _ => {}
    }
    Some(())
}

fn read_result(line: &Line, emit: Emit) {
    if let Some(tokens) = line.stats.parse::<Tokens>() {
        emit(AgentEvent::TotalUsage(Usage {
            input_tokens: event::token_sum([tokens.input_tokens]),
            output_tokens: event::token_sum([tokens.output_tokens]),
            usd: None,
        }));
    }
    if line.status.is_text("success") {
        return emit(AgentEvent::TurnSucceeded);
    }
    if let Some(failure) = line.error.parse::<Failure>() {
        emit(AgentEvent::Error(AgentError::new(
            event::excerpt(failure.message),
            None,
        )));
    }
    emit(AgentEvent::TurnFailed);
}
