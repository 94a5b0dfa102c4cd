//! An attempt's output, as text for a terminal.

use std::collections::HashMap;

use ::console::style;
use kittyc_engine::TaskId;
use kittyc_runtime::Result;
use kittyc_runtime::service::{AttemptFiles, AttemptRecord, Entry, PageAt, ToolOutcome};

use crate::console::Console;
use crate::render::{harmless, one_line};

/// Of a tool's result.
const MOST_LINES: usize = 8;

/// Prints an attempt's files as they grow.
pub struct Printer<'c> {
    console: &'c Console,
    text: TranscriptText,
    /// How much of each file has been printed, by its name.
    offsets: HashMap<String, u64>,
    /// The file that the last text came from.
    current: Option<String>,
}

impl<'c> Printer<'c> {
    pub fn new(console: &'c Console) -> Printer<'c> {
        Printer {
            console,
            text: TranscriptText::default(),
            offsets: HashMap::new(),
            current: None,
        }
    }

    pub fn print_new_output(&mut self, files: &AttemptFiles, has_ended: bool) -> Result<()> {
        for output in files.outputs() {
            let mut offset = self.offsets.get(&output.name).copied().unwrap_or(0);
            while offset < output.bytes && !self.console.is_closed() {
                let page = files.read(&output, PageAt::From(offset), has_ended)?;
                if page.end == offset {
                    break;
                }
                offset = page.end;
                let mut text = String::new();
                for entry in &page.entries {
                    text += &self.heading(&output.name);
                    text += &self.text.of(entry);
                }
                self.console.write(&text);
            }
            self.offsets.insert(output.name, offset);
        }
        Ok(())
    }

    /// Names the file, if the text before came from another. The step's own standard output needs no name at the start.
    fn heading(&mut self, name: &str) -> String {
        let before = self.current.replace(name.to_owned());
        if before.as_deref().unwrap_or("step.stdout") == name {
            return String::new();
        }
        format!("{}--- {name}\n", self.text.end_line())
    }

    /// What became of the attempt goes to standard error, so that standard output holds only what the step said.
    pub fn end_attempt(&mut self, task: &TaskId, attempt: &AttemptRecord) {
        self.console.write(&self.text.end_line());
        let outcome = match (&attempt.cause, attempt.ended_at) {
            (Some(cause), _) => cause,
            (None, Some(_)) => "is done",
            (None, None) if attempt.is_handed_out => "is handed out",
            (None, None) => "has not ended",
        };
        let silence = if self.current.is_none() && !attempt.is_handed_out {
            "; it has printed nothing"
        } else {
            ""
        };
        let line = format!(
            "--- attempt {} of `{task}` {outcome}{silence}\n",
            attempt.number
        );
        self.console.progress.print(&harmless(&line));
        *self = Printer::new(self.console);
    }
}

/// Turns entries into text one after another. A message may come in pieces, so it knows where the line stands.
#[derive(Default)]
struct TranscriptText {
    is_in_line: bool,
    is_in_message: bool,
}

impl TranscriptText {
    fn of(&mut self, entry: &Entry) -> String {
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
    fn end_line(&mut self) -> String {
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
