//! An agent's turn so far: a fold of its events, in bounded memory.

use indexmap::IndexMap;
use kittyc_compiler::limits;
use serde::{Deserialize, Serialize};

use super::event::{self, AgentError, AgentEvent, ToolInput, Usage};
use crate::exec::secrets::Secrets;

const MOST_CALLS: usize = 10_000;
/// Once the calls hold this much text, only `BRIEF_BYTES` of each further input or error is kept.
const DETAILED_BYTES: usize = 2 * limits::MIB;
const BRIEF_BYTES: usize = 120;
const MOST_REFUSALS: usize = 100;

#[derive(Default)]
pub struct Transcript {
    /// What the agent said after its last tool call.
    pub message: String,
    /// The message is only a part of a longer one.
    pub is_cut: bool,
    /// By the agent's id for each.
    pub calls: IndexMap<String, ToolCall>,
    /// The calls that were refused, by their ids, each in a few words.
    pub refusals: IndexMap<String, String>,
    pub usage: Option<Usage>,
    pub conversation_id: Option<String>,
    /// The latest tool call or line, for a person who is watching.
    pub activity: String,
    /// How many requests in a row the model's API has refused for lack of a login.
    pub refused_logins: u32,
    /// Whether the output had any event at all.
    pub has_events: bool,
    /// The agent is waiting out its provider's rate limit.
    pub is_rate_limited: bool,
    pub is_out_of_budget: bool,
    /// The id of the latest request that `usage` counts.
    counted_message: String,
    error: Option<AgentError>,
    has_ended: bool,
    last_call: Option<LastCall>,
    kept_bytes: usize,
}

/// Traces store this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub input: String,
    /// A call that never ended has none.
    pub error: Option<String>,
    /// The tool and its command or path.
    #[serde(default)]
    summary: String,
}

impl ToolCall {
    /// Its command or path, or else the tool's name.
    pub fn subject(&self) -> &str {
        match self.summary.strip_prefix(&self.tool).map(str::trim) {
            None | Some("") => &self.tool,
            Some(subject) => subject,
        }
    }
}

struct LastCall {
    id: String,
    summary: String,
    was_refused: bool,
}

/// Why a stream does not show finished work. An agent may exit with 0 all the same.
#[derive(Debug, PartialEq)]
pub enum Unfinished {
    Error(AgentError),
    /// The refused call, in a few words.
    EndedOnRefusal(String),
    CutShort,
    EmptyAnswer,
}

impl Transcript {
    /// For output that is a message and nothing else.
    pub fn of_message(message: String, is_cut: bool) -> Transcript {
        Transcript {
            message,
            is_cut,
            ..Transcript::default()
        }
    }

    pub fn unfinished(&self) -> Option<Unfinished> {
        if let Some(error) = &self.error {
            return Some(Unfinished::Error(error.clone()));
        }
        if self.has_ended && !self.message.trim().is_empty() {
            return None;
        }
        Some(match &self.last_call {
            Some(call) if call.was_refused => Unfinished::EndedOnRefusal(call.summary.clone()),
            _ if self.has_ended => Unfinished::EmptyAnswer,
            _ => Unfinished::CutShort,
        })
    }

    /// What it has used, while it has more to do. Once it has said its last, stopping it would save nothing.
    pub fn usage_midway(&self) -> Option<Usage> {
        self.usage.filter(|_| !self.has_ended)
    }

    /// A call that was refused does not count, since it did nothing. A plain command shows no calls.
    pub fn has_used_tools(&self) -> bool {
        self.calls.keys().any(|id| !self.refusals.contains_key(id))
    }

    /// The calls that a hook must have let through, since they succeeded.
    pub fn calls_past_a_hook(&self) -> impl Iterator<Item = &ToolCall> {
        // codex searches at its provider, and claude hands in a typed answer as if it were a call.
        const UNHOOKED: [&str; 2] = ["web_search", "StructuredOutput"];
        self.calls
            .values()
            .filter(|call| call.error.is_none() && !UNHOOKED.contains(&call.tool.as_str()))
    }

    /// Whether it has started a command, be it one that failed.
    pub fn has_run_a_command(&self) -> bool {
        const SHELLS: [&str; 4] = ["Bash", "bash", "command_execution", "run_shell_command"];
        let was_started = |id: &String, call: &ToolCall| {
            let was_invalid = call
                .error
                .as_ref()
                .is_some_and(|error| error.contains("<tool_use_error>"));
            !self.refusals.contains_key(id) && !was_invalid
        };
        self.calls
            .iter()
            .any(|(id, call)| SHELLS.contains(&call.tool.as_str()) && was_started(id, call))
    }

    /// Takes the calls whose error has these words out of `refusals`.
    pub fn forget_refusals_with(&mut self, words: &str) {
        let error_of = |id: &String| self.calls.get(id)?.error.as_ref();
        self.refusals
            .retain(|id, _| !error_of(id).is_some_and(|error| error.contains(words)));
    }

    pub fn mask(&mut self, secrets: &Secrets) {
        let of_calls = self.calls.values_mut().flat_map(|call| {
            [&mut call.input, &mut call.summary]
                .into_iter()
                .chain(&mut call.error)
        });
        let texts = [&mut self.message]
            .into_iter()
            .chain(of_calls)
            .chain(self.refusals.values_mut())
            .chain(self.error.as_mut().map(|error| &mut error.message))
            .chain(self.last_call.as_mut().map(|call| &mut call.summary));
        for text in texts {
            secrets.mask(text);
        }
    }

    pub fn apply(&mut self, event: AgentEvent) {
        self.has_events = true;
        match event {
            AgentEvent::Conversation(id) => {
                self.conversation_id = Some(crate::encoding::excerpt(&id))
            }
            AgentEvent::Message(text) => {
                self.clear_message();
                self.add_to_message(&text);
            }
            AgentEvent::MessagePart(text) => self.add_to_message(&text),
            AgentEvent::ToolCall { id, tool, input } => self.add_call(id, tool, input),
            AgentEvent::ToolSucceeded { .. } => {}
            AgentEvent::ToolFailed { id, error } => self.fail_call(&id, error),
            AgentEvent::ToolRefused { id, reason } => self.refuse_call(id, reason),
            AgentEvent::TotalUsage(usage) => self.usage = Some(usage),
            AgentEvent::AddedUsage(added) => self.add_usage(added),
            AgentEvent::MessageUsage { id, usage } => {
                if id != self.counted_message {
                    self.counted_message = id;
                    self.add_usage(usage);
                }
            }
            AgentEvent::OutOfBudget => self.is_out_of_budget = true,
            AgentEvent::Retrying(error) => {
                self.is_rate_limited = error.is_rate_limit;
                self.refused_logins = if error.needs_login {
                    self.refused_logins + 1
                } else {
                    0
                };
                self.activity = format!("trying again after: {}", event::one_line(&error.message));
            }
            AgentEvent::Error(error) => {
                self.activity = event::one_line(&error.message);
                self.error = Some(error);
            }
            AgentEvent::Continuing => self.has_ended = false,
            AgentEvent::TurnSucceeded => {
                self.has_ended = true;
                self.error = None;
            }
            AgentEvent::TurnFailed => {
                self.has_ended = true;
                self.error
                    .get_or_insert_with(|| AgentError::new("it gave no reason".to_owned(), None));
            }
        }
    }

    fn clear_message(&mut self) {
        self.message.clear();
        self.is_cut = false;
        self.refused_logins = 0;
        self.is_rate_limited = false;
    }

    fn add_to_message(&mut self, text: &str) {
        let room = limits::STEP_OUTPUT_BYTES - self.message.len();
        self.is_cut |= text.len() > room;
        self.message += &text[..text.floor_char_boundary(room)];
        self.activity = last_line(&self.message);
    }

    fn add_call(&mut self, id: String, tool: String, input: ToolInput) {
        let is_known = self.calls.contains_key(&id)
            || self.last_call.as_ref().is_some_and(|last| last.id == id);
        if is_known {
            return;
        }
        self.clear_message();
        self.has_ended = false;
        let mut summary = [tool.as_str(), &input.subject].join(" ");
        summary.truncate(summary.trim_end().len());
        self.activity.clone_from(&summary);
        if self.calls.len() < MOST_CALLS {
            let input = self.within_budget(input.excerpt);
            self.calls.insert(
                id.clone(),
                ToolCall {
                    tool,
                    input,
                    error: None,
                    summary: summary.clone(),
                },
            );
        }
        self.last_call = Some(LastCall {
            id,
            summary,
            was_refused: false,
        });
    }

    /// The first error that a call is given stays.
    fn fail_call(&mut self, id: &str, error: String) {
        if self.calls.get(id).is_some_and(|call| call.error.is_none()) {
            self.calls[id].error = Some(self.within_budget(error));
        }
    }

    fn refuse_call(&mut self, id: String, reason: String) {
        self.fail_call(&id, reason);
        let mut summary = self.calls.get(&id).map(|call| call.summary.clone());
        if let Some(last) = self.last_call.as_mut().filter(|last| last.id == id) {
            last.was_refused = true;
            summary = Some(last.summary.clone());
        }
        if self.refusals.len() < MOST_REFUSALS {
            self.refusals
                .insert(id, summary.unwrap_or_else(|| "a tool".to_owned()));
        }
    }

    fn add_usage(&mut self, added: Usage) {
        let total = self.usage.get_or_insert_default();
        total.input_tokens = total.input_tokens.saturating_add(added.input_tokens);
        total.output_tokens = total.output_tokens.saturating_add(added.output_tokens);
        if let Some(usd) = added.usd {
            *total.usd.get_or_insert(0.0) += usd;
        }
    }

    fn within_budget(&mut self, text: String) -> String {
        self.kept_bytes += text.len();
        if self.kept_bytes <= DETAILED_BYTES || text.len() <= BRIEF_BYTES {
            return text;
        }
        format!(
            "{} ({})",
            &text[..text.floor_char_boundary(BRIEF_BYTES)],
            event::digest(&text)
        )
    }
}

/// The last line that has any text. Only the end is searched, since a message grows in many pieces.
pub fn last_line(text: &str) -> String {
    const SEARCHED_BYTES: usize = 500;
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(SEARCHED_BYTES))..];
    event::one_line(end.trim_end().lines().next_back().unwrap_or_default())
}
