//! What an agent's standard output says: its last message, whether it failed, and the tools that it called.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::Command;

use indexmap::IndexMap;
use kittyc_compiler::{Agent, Stream, limits};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{encoding, storage};

/// Enough of an error, or of a tool's input, to know it again.
pub const EXCERPT_BYTES: usize = 2000;
const MOST_CALLS: usize = 10_000;
/// Parsed JSON takes some hundred bytes for each value.
const MOST_VALUES: usize = 1_000_000;

pub fn command(agent: &Agent) -> Command {
    let mut command = Command::new(agent.command.first().map_or("", String::as_str));
    command.args(agent.command.iter().skip(1));
    command
}

#[derive(Default)]
pub struct Transcript {
    pub message: String,
    /// The message is only the end of a longer one.
    pub is_cut: bool,
    /// An agent may report failure and still exit with 0.
    pub error: Option<String>,
    pub calls: IndexMap<String, ToolCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub input: String,
    /// A call that never ended has none.
    pub error: Option<String>,
}

pub fn excerpt(text: &str) -> String {
    text[..text.floor_char_boundary(EXCERPT_BYTES)].to_owned()
}

impl Transcript {
    pub fn read(stdout: &Path, stream: Stream) -> Transcript {
        let mut transcript = Transcript::default();
        if stream == Stream::Text {
            let (text, is_whole) = storage::read_tail(stdout, limits::STEP_OUTPUT_BYTES);
            return Transcript {
                message: text.trim_end_matches(['\n', '\r']).to_owned(),
                is_cut: !is_whole,
                ..transcript
            };
        }
        transcript.error = Some("its output ended without a result".to_owned());
        let Ok(mut reader) = File::open(stdout).map(BufReader::new) else {
            return transcript;
        };
        let mut line = Vec::new();
        while reader
            .by_ref()
            .take(limits::LOG_LINE_BYTES as u64)
            .read_until(b'\n', &mut line)
            .is_ok_and(|read| read > 0)
        {
            if line.trim_ascii_start().starts_with(b"{") {
                transcript.event(&line, stream);
            }
            line.clear();
        }
        transcript.is_cut = transcript.message.len() > limits::STEP_OUTPUT_BYTES;
        transcript
    }

    fn event(&mut self, line: &[u8], stream: Stream) {
        if line.len() == limits::LOG_LINE_BYTES
            || memchr::memchr3_iter(b'{', b'[', b',', line).count() > MOST_VALUES
        {
            // A later result clears this.
            let over = "a line of its output is over the limit of 16 MiB or 1,000,000 values";
            return self
                .error
                .iter_mut()
                .for_each(|error| *error = over.to_owned());
        }
        match serde_json::from_slice(line) {
            Ok(event) if stream == Stream::Claude => self.claude(&event),
            Ok(event) => self.codex(&event),
            Err(_) => {}
        }
    }

    fn call(&mut self, id: &Value, tool: &str, input: &Value) -> Option<&mut ToolCall> {
        let input = input
            .as_str()
            .map_or_else(|| input.to_string(), str::to_owned);
        // Inputs that differ only past the cut must not look like a repeat.
        let input = if input.len() > EXCERPT_BYTES {
            format!("{} ({})", excerpt(&input), &encoding::sha256(&input)[..12])
        } else {
            input
        };
        let call = ToolCall {
            tool: tool.to_owned(),
            input,
            error: None,
        };
        (self.calls.len() < MOST_CALLS).then(|| {
            self.calls
                .entry(id.to_string())
                .insert_entry(call)
                .into_mut()
        })
    }

    fn claude(&mut self, event: &Value) {
        for block in event["message"]["content"].as_array().into_iter().flatten() {
            match text(&block["type"]) {
                "tool_use" => _ = self.call(&block["id"], text(&block["name"]), &block["input"]),
                "tool_result" if block["is_error"] == true => {
                    let parts = block["content"].as_array().map(|parts| {
                        parts
                            .iter()
                            .map(|part| text(&part["text"]))
                            .collect::<Vec<_>>()
                    });
                    let error = parts.map_or_else(
                        || text(&block["content"]).to_owned(),
                        |parts| parts.join("\n"),
                    );
                    self.calls
                        .entry(block["tool_use_id"].to_string())
                        .and_modify(|call| call.error = Some(excerpt(&error)));
                }
                "text" if event["type"] == "assistant" => {
                    self.message = text(&block["text"]).to_owned()
                }
                _ => {}
            }
        }
        match text(&event["type"]) {
            "result" => {
                event["result"]
                    .as_str()
                    .inspect(|result| self.message = (*result).to_owned());
                let said = event["result"].as_str().unwrap_or(text(&event["subtype"]));
                self.error = (event["is_error"] == true).then(|| excerpt(said));
            }
            "error" => self.error = Some(excerpt(text(&event["message"]))),
            _ => {}
        }
    }

    fn codex(&mut self, event: &Value) {
        let item = &event["item"];
        let (tool, input, error) = match (text(&event["type"]), text(&item["type"])) {
            ("turn.completed", _) => return self.error = None,
            ("turn.failed", _) => {
                return self.error = Some(excerpt(text(&event["error"]["message"])));
            }
            ("error", _) => return self.error = Some(excerpt(text(&event["message"]))),
            (_, "agent_message") => return self.message = text(&item["text"]).to_owned(),
            (_, "command_execution") => (
                "command_execution".to_owned(),
                item["command"].clone(),
                text(&item["aggregated_output"]),
            ),
            (_, "mcp_tool_call") => (
                format!("{}.{}", text(&item["server"]), text(&item["tool"])),
                item["arguments"].clone(),
                text(&item["error"]["message"]),
            ),
            // Its event names only the files, so two edits of one file are told apart by their ids.
            (_, "file_change") => (
                "file_change".to_owned(),
                serde_json::json!([item["id"], item["changes"]]),
                "",
            ),
            _ => return,
        };
        if let Some(call) = self
            .call(&item["id"], &tool, &input)
            .filter(|_| item["status"] == "failed")
        {
            call.error = Some(excerpt(error));
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
