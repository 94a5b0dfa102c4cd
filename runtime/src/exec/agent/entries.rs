//! An agent's stream as a person reads it: its messages, its tool calls and their results.

use std::collections::HashSet;

use kittyc_compiler::StreamFormat;
use serde::Serialize;

use super::event::AgentEvent;
use super::stream::{ReadLine, has_too_many_objects, reader_of};
use crate::encoding;

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Entry {
    Message {
        text: String,
        /// It is the next piece of the message before it.
        continues: bool,
    },
    ToolCall {
        tool: String,
        /// Its command or path.
        subject: String,
        /// The start of all its arguments.
        input: String,
    },
    ToolResult {
        outcome: ToolOutcome,
        /// The start of what it returned.
        text: String,
    },
    /// From the agent or its provider.
    Error { text: String },
    /// Lines that are no events, as they were printed.
    Output { text: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolOutcome {
    Succeeded,
    Failed,
    Refused,
}

/// Agents tell of some things twice, so it remembers what it has seen.
pub struct EntryReader {
    read_line: Option<ReadLine>,
    started_calls: HashSet<String>,
    ended_calls: HashSet<String>,
    /// The agent's last words, unless it has called a tool since.
    last_message: Option<String>,
    last_error: Option<String>,
}

impl EntryReader {
    pub fn new(format: StreamFormat) -> EntryReader {
        EntryReader {
            read_line: reader_of(format),
            started_calls: HashSet::new(),
            ended_calls: HashSet::new(),
            last_message: None,
            last_error: None,
        }
    }

    /// `lines` are the next ones of the stream.
    pub fn read(&mut self, lines: &str) -> Vec<Entry> {
        let mut entries = Vec::new();
        let Some(read_line) = self.read_line else {
            if !lines.is_empty() {
                // Each state of a progress bar gets a line of its own.
                let text = lines.replace("\r\n", "\n").replace('\r', "\n");
                entries.push(Entry::Output { text });
            }
            return entries;
        };
        for line in lines.lines() {
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.starts_with('{')
                && line.ends_with('}')
                && !has_too_many_objects(line.as_bytes())
            {
                read_line(line, &mut |event| entries.extend(self.entry_of(event)));
            } else if !line.is_empty() {
                entries.push(Entry::Output {
                    text: encoding::excerpt(line) + "\n",
                });
            }
        }
        entries
    }

    fn entry_of(&mut self, event: AgentEvent) -> Option<Entry> {
        match event {
            AgentEvent::Message(text) => {
                if text.trim().is_empty() || self.last_message.as_ref() == Some(&text) {
                    return None;
                }
                self.last_message = Some(text.clone());
                Some(Entry::Message {
                    text,
                    continues: false,
                })
            }
            AgentEvent::MessagePart(text) => {
                let continues = self.last_message.replace(text.clone()).is_some();
                Some(Entry::Message { text, continues })
            }
            AgentEvent::ToolCall { id, tool, input } => {
                if !self.started_calls.insert(id) {
                    return None;
                }
                self.last_message = None;
                Some(Entry::ToolCall {
                    tool,
                    subject: input.subject,
                    input: input.excerpt,
                })
            }
            AgentEvent::ToolSucceeded { id, output } => {
                self.result(id, ToolOutcome::Succeeded, output)
            }
            AgentEvent::ToolFailed { id, error } => self.result(id, ToolOutcome::Failed, error),
            AgentEvent::ToolRefused { id, reason } => self.result(id, ToolOutcome::Refused, reason),
            AgentEvent::Retrying(error) => {
                self.error(format!("trying again after: {}", error.message))
            }
            AgentEvent::Error(error) => self.error(error.message),
            AgentEvent::OutOfBudget => self.error("it has stopped at its budget".to_owned()),
            AgentEvent::Conversation(_)
            | AgentEvent::TotalUsage(_)
            | AgentEvent::AddedUsage(_)
            | AgentEvent::MessageUsage { .. }
            | AgentEvent::Continuing
            | AgentEvent::TurnSucceeded
            | AgentEvent::TurnFailed => None,
        }
    }

    fn result(&mut self, id: String, outcome: ToolOutcome, text: String) -> Option<Entry> {
        if !self.ended_calls.insert(id) {
            return None;
        }
        Some(Entry::ToolResult { outcome, text })
    }

    fn error(&mut self, text: String) -> Option<Entry> {
        if self.last_error.as_ref() == Some(&text) {
            return None;
        }
        self.last_error = Some(text.clone());
        Some(Entry::Error { text })
    }
}
