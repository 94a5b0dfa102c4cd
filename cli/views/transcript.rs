//! An attempt's output, as text for a terminal.

use ::console::style;
use kittyc_runtime::service::{Entry, ToolOutcome};

use crate::render::{harmless, one_line};

/// Of a tool's result.
const MOST_LINES: usize = 8;

/// Turns entries into text one after another. A message may come in pieces, so it knows where the line stands.
#[derive(Default)]
pub struct TranscriptText {
    is_in_line: bool,
    is_in_message: bool,
}

impl TranscriptText {
    pub fn of(&mut self, entry: &Entry) -> String {
        let goes_on = match entry {
            Entry::Message { continues, .. } => *continues && self.is_in_message,
            Entry::Output { .. } => !self.is_in_message,
            _ => false,
        };
        let mut text = if goes_on {
            String::new()
        } else {
            self.end_line()
        };
        text += &match entry {
            Entry::Message { text, .. } | Entry::Output { text } => harmless(text),
            Entry::ToolCall {
                tool,
                subject,
                input,
            } => {
                let subject = if subject.is_empty() { input } else { subject };
                format!(
                    "{} {}\n",
                    style(format!("> {}", one_line(tool))).cyan().bold(),
                    one_line(subject)
                )
            }
            Entry::ToolResult { outcome, text } => result(*outcome, text),
            Entry::Error { text } => {
                format!("{} {}\n", style("error:").red().bold(), one_line(text))
            }
        };
        self.is_in_message = matches!(entry, Entry::Message { .. });
        if !text.is_empty() {
            self.is_in_line = !text.ends_with('\n');
        }
        text
    }

    /// A line break, unless the last thing ended with one.
    pub fn end_line(&mut self) -> String {
        if std::mem::take(&mut self.is_in_line) {
            "\n".to_owned()
        } else {
            String::new()
        }
    }
}

fn result(outcome: ToolOutcome, text: &str) -> String {
    let mut shown = match outcome {
        ToolOutcome::Succeeded if text.trim().is_empty() => format!("  {}\n", style("ok").dim()),
        ToolOutcome::Succeeded => String::new(),
        ToolOutcome::Failed => format!("  {}\n", style("failed:").red()),
        ToolOutcome::Refused => format!("  {}\n", style("refused:").red()),
    };
    let text = harmless(text.trim_end());
    for line in text.lines().take(MOST_LINES) {
        shown += &format!("  | {}\n", style(line).dim());
    }
    if text.lines().count() > MOST_LINES {
        shown += "  | ...\n";
    }
    shown
}
