//! Reads `opencode run --format json`.

use super::event::{self, AgentError, AgentEvent, Emit, ToolInput, Usage};
use crate::raw_json::lenient;

lenient!(Line {
    r#type,
    #[serde(rename = "sessionID")]
    session_id,
    part: Part<'a>,
    error
});
lenient!(Part {
    text,
    tool,
    #[serde(rename = "callID")]
    call_id,
    state: ToolState<'a>,
    reason,
    tokens: Tokens<'a>,
    cost
});
lenient!(ToolState {
    status,
    input,
    output,
    error,
    metadata
});
lenient!(Metadata { exit });
lenient!(InvalidCall { tool, error });
lenient!(Tokens {
    input,
    output,
    reasoning,
    cache: Cache<'a>
});
lenient!(Cache { read, write });
lenient!(Failure { name, data });
lenient!(FailureData {
    message,
    #[serde(rename = "statusCode")]
    status_code
});

/// opencode tells a refusal from another error only in words.
const REFUSALS: [&str; 3] = [
    "rejected permission",
    "rule which prevents you",
    "unavailable tool",
];

pub fn read(line: &str, emit: Emit) -> Option<()> {
    let line: Line = serde_json::from_str(line).ok()?;
    match &*line.r#type.text()? {
        "step_start" => {
            emit(AgentEvent::Continuing);
            emit(AgentEvent::Conversation(line.session_id.string()?));
        }
        "text" => emit(AgentEvent::Message(event::message_text(line.part?.text))),
        "tool_use" => read_call(line.part?, emit)?,
        "step_finish" => read_step_end(line.part?, emit),
        "error" => {
            let failure: Failure = line.error.parse().unwrap_or_default();
            let data: FailureData = failure.data.parse().unwrap_or_default();
            let said = if data.message.is_set() {
                data.message
            } else {
                failure.name
            };
            let mut error = AgentError::new(event::excerpt(said), data.status_code.parse());
            error.needs_login |= failure.name.is_text("ProviderAuthError");
            emit(AgentEvent::Error(error));
        }
        _ => {}
    }
    Some(())
}

fn read_call(part: Part, emit: Emit) -> Option<()> {
    let state = part.state?;
    let id = event::call_id(part.call_id);
    let exit = state
        .metadata
        .parse::<Metadata>()
        .and_then(|metadata| metadata.exit.parse::<i64>());
    let (tool, error) = if part.tool.is_text("invalid") {
        // A call to a tool that is not on offer becomes a successful call to this one.
        let call: InvalidCall = state.input.parse()?;
        (call.tool, Some(call.error))
    } else if state.status.is_text("error") {
        (part.tool, Some(state.error))
    } else if exit.is_some_and(|exit| exit != 0) {
        (part.tool, Some(state.output))
    } else {
        (part.tool, None)
    };
    emit(AgentEvent::ToolCall {
        id: id.clone(),
        tool: event::excerpt(tool),
        input: ToolInput::of(state.input),
    });

    let Some(error) = error.map(event::excerpt) else {
        let output = event::excerpt(state.output);
        emit(AgentEvent::ToolSucceeded { id, output });
        return Some(());
    };
    if exit.is_none() && REFUSALS.iter().any(|words| error.contains(words)) {
        emit(AgentEvent::ToolRefused { id, reason: error });
    } else {
        emit(AgentEvent::ToolFailed { id, error });
    }
    Some(())
}

/// A step is one request to the model. There is no event for the end of the whole turn.
fn read_step_end(part: Part, emit: Emit) {
    if let Some(tokens) = part.tokens {
        let cache = tokens.cache.unwrap_or_default();
        emit(AgentEvent::AddedUsage(Usage {
            input_tokens: event::token_sum([tokens.input, cache.read, cache.write]),
            output_tokens: event::token_sum([tokens.output, tokens.reasoning]),
            usd: part.cost.parse(),
        }));
    }
    match event::excerpt(part.reason).as_str() {
        "tool-calls" => emit(AgentEvent::Continuing),
        reason @ ("length" | "content-filter" | "error") => {
            let message = format!("the model stopped early, for the reason `{reason}`");
            emit(AgentEvent::Error(AgentError::new(message, None)));
            emit(AgentEvent::TurnFailed);
        }
        _ => emit(AgentEvent::TurnSucceeded),
    }
}
