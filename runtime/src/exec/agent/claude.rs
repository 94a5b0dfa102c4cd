//! Reads `claude -p --output-format stream-json --verbose`.

use super::event::{self, AgentError, AgentEvent, Emit, ToolInput, Usage};
use crate::raw_json::{Raw, lenient};

lenient!(Line {
    r#type,
    subtype,
    session_id,
    message: Message<'a>,
    parent_tool_use_id,
    error,
    error_status,
    result,
    is_error,
    api_error_status,
    stop_reason,
    usage,
    total_cost_usd,
    permission_denials,
    structured_output,
});
lenient!(Message { id, usage, content: Vec<Block<'a>> });
lenient!(Notice {
    r#type,
    subtype,
    tool_use_id,
    message
});
lenient!(Block {
    r#type,
    text,
    id,
    name,
    input,
    tool_use_id,
    is_error,
    content
});
lenient!(Tokens {
    input_tokens,
    cache_creation_input_tokens,
    cache_read_input_tokens,
    output_tokens
});
lenient!(Denial { tool_use_id });

pub fn read(text: &str, emit: Emit) -> Option<()> {
    let Ok(line) = serde_json::from_str::<Line>(text) else {
        return read_notice(text, emit);
    };
    match (&*line.r#type.text()?, line.subtype.text().as_deref()) {
        ("system", Some("init")) => emit(AgentEvent::Conversation(line.session_id.string()?)),
        ("system", Some("api_retry")) => {
            let error = AgentError::new(event::excerpt(line.error), line.error_status.parse());
            emit(AgentEvent::Retrying(error));
        }
        ("system", Some("permission_denied")) | ("error", _) => read_notice(text, emit)?,
        (role @ ("assistant" | "user"), _) => {
            // A subagent's words are not the agent's own.
            let is_own = role == "assistant" && !line.parent_tool_use_id.is_set();
            let message = line.message?;
            if let Some(usage) = read_usage(message.usage) {
                emit(AgentEvent::MessageUsage {
                    id: event::call_id(message.id),
                    usage,
                });
            }
            for block in message.content? {
                read_block(&block, is_own, emit);
            }
        }
        ("result", _) => read_result(&line, emit),
        _ => {}
    }
    Some(())
}

/// Reads the events whose `message` is text. In all others it is an object.
fn read_notice(text: &str, emit: Emit) -> Option<()> {
    let notice: Notice = serde_json::from_str(text).ok()?;
    let message = event::excerpt(notice.message);
    if notice.subtype.is_text("permission_denied") {
        emit(AgentEvent::ToolRefused {
            id: event::call_id(notice.tool_use_id),
            reason: message,
        });
    } else if notice.r#type.is_text("error") {
        emit(AgentEvent::Error(AgentError::new(message, None)));
    }
    Some(())
}

fn read_block(block: &Block, is_own: bool, emit: Emit) {
    match block.r#type.text().as_deref() {
        Some("text") if is_own => emit(AgentEvent::Message(event::message_text(block.text))),
        Some("tool_use") => emit(AgentEvent::ToolCall {
            id: event::call_id(block.id),
            tool: event::excerpt(block.name),
            input: ToolInput::of(block.input),
        }),
        Some("tool_result") if block.is_error.is_true() => {
            let id = event::call_id(block.tool_use_id);
            let error = result_text(block.content);
            // A tool that `--disallowedTools` names is not offered at all.
            if error.contains("is disabled for this session") {
                emit(AgentEvent::ToolRefused { id, reason: error });
            } else {
                emit(AgentEvent::ToolFailed { id, error });
            }
        }
        Some("tool_result") => emit(AgentEvent::ToolSucceeded {
            id: event::call_id(block.tool_use_id),
            output: result_text(block.content),
        }),
        _ => {}
    }
}

/// The content of a tool's result is text, or a list of blocks of text.
fn result_text(content: Raw) -> String {
    let Some(parts) = content.parse::<Vec<Block>>() else {
        return event::excerpt(content);
    };
    let texts: Vec<String> = parts.iter().map(|part| event::excerpt(part.text)).collect();
    crate::encoding::excerpt(&texts.join("\n"))
}

fn read_usage(usage: Raw) -> Option<Usage> {
    let tokens: Tokens = usage.parse()?;
    Some(Usage {
        input_tokens: event::token_sum([
            tokens.input_tokens,
            tokens.cache_creation_input_tokens,
            tokens.cache_read_input_tokens,
        ]),
        output_tokens: event::token_sum([tokens.output_tokens]),
        usd: None,
    })
}

fn read_result(line: &Line, emit: Emit) {
    if let Some(id) = line.session_id.string() {
        emit(AgentEvent::Conversation(id));
    }
    if let Some(usage) = read_usage(line.usage) {
        emit(AgentEvent::TotalUsage(Usage {
            usd: line.total_cost_usd.parse(),
            ..usage
        }));
    }
    if line.subtype.is_text("error_max_budget_usd") {
        emit(AgentEvent::OutOfBudget);
    }
    for denial in line
        .permission_denials
        .parse::<Vec<Denial>>()
        .unwrap_or_default()
    {
        emit(AgentEvent::ToolRefused {
            id: event::call_id(denial.tool_use_id),
            reason: "permission was denied".to_owned(),
        });
    }
    if line.structured_output.is_set() {
        emit(AgentEvent::Message(
            line.structured_output.json().to_owned(),
        ));
    } else if line.result.is_set() {
        emit(AgentEvent::Message(event::message_text(line.result)));
    }
    // A failure of the model's API comes as `subtype: "success"` with `is_error: true`.
    let has_failed = line.is_error.is_true() || event::excerpt(line.subtype).starts_with("error");
    if has_failed {
        let said = if line.result.is_set() {
            line.result
        } else {
            line.subtype
        };
        emit(AgentEvent::Error(AgentError::new(
            event::excerpt(said),
            line.api_error_status.parse(),
        )));
        emit(AgentEvent::TurnFailed);
    } else if line.stop_reason.is_text("max_tokens") {
        let message = "the model reached its limit of output tokens".to_owned();
        emit(AgentEvent::Error(AgentError::new(message, None)));
        emit(AgentEvent::TurnFailed);
    } else {
        emit(AgentEvent::TurnSucceeded);
    }
}
