//! Reads `codex exec --json`.

use super::event::{self, AgentError, AgentEvent, Emit, ToolInput, Usage};
use crate::encoding;
use crate::raw_json::lenient;

lenient!(Line {
    r#type,
    thread_id,
    item: Item<'a>,
    usage,
    message,
    error
});
lenient!(Item {
    id,
    r#type,
    status,
    text,
    command,
    aggregated_output,
    changes: Vec<Change<'a>>,
    server,
    tool,
    arguments,
    query,
    error
});
lenient!(Change { path });
lenient!(Tokens {
    input_tokens,
    output_tokens
});
lenient!(Failure { message });

pub fn read(line: &str, emit: Emit) -> Option<()> {
    let line: Line = serde_json::from_str(line).ok()?;
    match &*line.r#type.text()? {
        "thread.started" => emit(AgentEvent::Conversation(line.thread_id.string()?)),
        "turn.started" => emit(AgentEvent::Continuing),
        "item.started" | "item.updated" | "item.completed" => read_item(&line.item?, emit)?,
        "turn.completed" => {
            if let Some(tokens) = line.usage.parse::<Tokens>() {
                emit(AgentEvent::TotalUsage(Usage {
                    input_tokens: event::token_sum([tokens.input_tokens]),
                    output_tokens: event::token_sum([tokens.output_tokens]),
                    usd: None,
                }));
            }
            emit(AgentEvent::TurnSucceeded);
        }
        "turn.failed" => {
            let failure: Failure = line.error.parse().unwrap_or_default();
            emit(AgentEvent::Error(AgentError::new(
                event::excerpt(failure.message),
                None,
            )));
            emit(AgentEvent::TurnFailed);
        }
        "error" => emit(AgentEvent::Error(AgentError::new(
            event::excerpt(line.message),
            None,
        ))),
        _ => {}
    }
    Some(())
}

fn read_item(item: &Item, emit: Emit) -> Option<()> {
    let id = event::call_id(item.id);
    let kind = item.r#type.text()?;
    let (tool, input) = match &*kind {
        "agent_message" => {
            emit(AgentEvent::Message(event::message_text(item.text)));
            return Some(());
        }
        "command_execution" => (kind.to_string(), ToolInput::of(item.command)),
        "web_search" => (kind.to_string(), ToolInput::of(item.query)),
        "file_change" => (kind.to_string(), changed_files(item)),
        "mcp_tool_call" => (
            format!(
                "{}.{}",
                event::excerpt(item.server),
                event::excerpt(item.tool)
            ),
            ToolInput::of(item.arguments),
        ),
        _ => return None,
    };
    emit(AgentEvent::ToolCall {
        id: id.clone(),
        tool,
        input,
    });

    let status = item.status.text()?;
    if status == "completed" {
        let output = event::excerpt(item.aggregated_output);
        emit(AgentEvent::ToolSucceeded { id, output });
        return Some(());
    }
    if status != "failed" && status != "declined" {
        return Some(());
    }
    let error = match item.error.parse::<Failure>() {
        Some(failure) => event::excerpt(failure.message),
        None => event::excerpt(item.aggregated_output),
    };
    // codex has no event for a refusal. Its sandbox shows as a change or a write that fails.
    if kind == "file_change" {
        emit(AgentEvent::ToolRefused {
            id,
            reason: "the change was not applied".to_owned(),
        });
    } else if status == "declined" || error.contains("Read-only file system") {
        emit(AgentEvent::ToolRefused { id, reason: error });
    } else {
        emit(AgentEvent::ToolFailed { id, error });
    }
    Some(())
}

/// The event names only the files, so two edits of one file are told apart by their ids.
fn changed_files(item: &Item) -> ToolInput {
    let mut paths = String::new();
    for change in item.changes.iter().flatten() {
        paths += &event::excerpt(change.path);
        paths.push(' ');
    }
    let paths = paths.trim_end();
    ToolInput {
        excerpt: encoding::excerpt(&[item.id.json(), paths].join(" ")),
        subject: event::one_line(paths),
    }
}
