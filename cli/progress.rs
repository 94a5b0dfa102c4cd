//! Shows a run as it goes: live lines on a terminal, plain ones in a pipe. It also asks the questions.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use ::console::{Style, Term};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use kittyc_runtime::{Notice, Observer, Question, Reply, StepEnd};

use crate::console::{Console, locked};
use crate::render::{harmless, one_line};

#[derive(Default)]
pub struct Progress {
    live: OnceLock<MultiProgress>,
    /// Each running step's line, and the text that it starts with.
    lines: Mutex<HashMap<String, (ProgressBar, String)>>,
    /// Show the last output of steps that succeed too.
    pub is_verbose: AtomicBool,
    pub may_ask: AtomicBool,
    /// Ctrl-C was pressed at a question.
    pub was_interrupted: AtomicBool,
}

fn is_live() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

fn seconds(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        0..60 => format!("{:.1}s", elapsed.as_secs_f64()),
        long => format!("{}m {:02}s", long / 60, long % 60),
    }
}

impl Progress {
    /// To standard error, above the live lines.
    pub fn print(&self, text: &str) {
        let write = || _ = std::io::stderr().write_all(text.as_bytes());
        self.live
            .get()
            .map_or_else(write, |live| live.suspend(write));
    }

    pub fn clear(&self) {
        locked(&self.lines)
            .drain()
            .for_each(|(_, (line, _))| line.finish_and_clear());
    }

    fn status(&self, style: Style, verb: &str, text: &str) {
        self.print(&format!(
            "{:>8} {}\n",
            style.bold().for_stderr().apply_to(verb),
            one_line(text)
        ));
    }

    fn start(&self, id: &str, text: &str) {
        if !is_live() {
            return self.status(Style::new(), "start", text);
        }
        let style = ProgressStyle::with_template("{spinner:>8.cyan} {elapsed:.dim} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let line = self.live.get_or_init(MultiProgress::new).add(
            ProgressBar::new_spinner()
                .with_style(style)
                .with_message(one_line(text)),
        );
        line.enable_steady_tick(Duration::from_millis(100));
        locked(&self.lines).insert(id.to_owned(), (line, one_line(text)));
    }

    fn end(&self, id: &str, elapsed: Duration, end: StepEnd) {
        if let Some(((line, _), live)) = locked(&self.lines).remove(id).zip(self.live.get()) {
            line.finish_and_clear();
            live.remove(&line);
        }
        match end {
            StepEnd::Done => self.status(
                Style::new().green(),
                "done",
                &format!("{id} ({})", seconds(elapsed)),
            ),
            StepEnd::Interrupted => self.status(
                Style::new().yellow(),
                "stopped",
                &format!("{id} ({})", seconds(elapsed)),
            ),
            StepEnd::Failed(cause) => self.status(
                Style::new().red(),
                "failed",
                &format!("{id} {cause} ({})", seconds(elapsed)),
            ),
        }
    }
}

impl Observer for Console {
    fn notice(&self, notice: Notice) {
        let progress = &self.progress;
        match notice {
            Notice::Warning(warning) => self.report([warning.clone()]),
            _ if !self.is_human() => {}
            Notice::RunOpened { slug, name, is_new } => progress.status(
                Style::new().cyan(),
                if is_new { "run" } else { "resume" },
                &format!("{name}, as {slug}"),
            ),
            Notice::Started {
                id,
                title,
                attempt: 1,
            } => progress.start(id, &format!("{id}: {title}")),
            Notice::Started { id, title, attempt } => {
                progress.start(id, &format!("{id}: {title} (attempt {attempt})"))
            }
            Notice::Heartbeat { .. } if is_live() => {}
            Notice::Heartbeat { id, elapsed } => progress.status(
                Style::new(),
                "running",
                &format!("{id} ({})", seconds(elapsed)),
            ),
            Notice::Ended {
                id,
                elapsed,
                end,
                last_output,
                folder,
            } => {
                progress.end(id, elapsed, end);
                let has_failed = matches!(end, StepEnd::Failed(_));
                if !last_output.is_empty()
                    && (has_failed || progress.is_verbose.load(Ordering::Relaxed))
                {
                    let lines: Vec<&str> = last_output.lines().collect();
                    let shown = lines[lines.len().saturating_sub(30)..]
                        .iter()
                        .map(|line| format!("       | {}\n", harmless(line)));
                    progress.print(&shown.collect::<String>());
                    progress.print(&format!(
                        "         all output is in {}\n",
                        harmless(&self.path(folder))
                    ));
                }
            }
            Notice::Skipped { id, why } => {
                progress.status(Style::new().dim(), "skipped", &format!("{id}: {why}"))
            }
            Notice::Remark(text) => {
                progress.status(Style::new().cyan(), "note", &self.command(text))
            }
        }
    }

    fn activity(&self, id: &str, text: &str) {
        if let Some((line, heading)) = locked(&self.progress.lines).get(id) {
            let text = ::console::style(one_line(text)).dim().for_stderr();
            line.set_message(format!("{heading}  {text}"));
        }
    }

    fn ask(&self, question: &Question) -> Option<Reply> {
        if !self.is_human()
            || !self.progress.may_ask.load(Ordering::Relaxed)
            || self.progress.was_interrupted.load(Ordering::Relaxed)
            || !is_live()
            || !std::io::stdin().is_terminal()
        {
            return None;
        }
        self.progress.print(&format!(
            "\n{}\n",
            ::console::style(harmless(&question.question))
                .bold()
                .for_stderr()
        ));
        crate::render::next::particulars(question)
            .for_each(|line| self.progress.print(&format!("{}\n", harmless(&line))));
        converse(question).unwrap_or_else(|_| {
            let _ = Term::stderr().show_cursor();
            self.progress.was_interrupted.store(true, Ordering::Relaxed);
            self.progress.print("\n");
            None
        })
    }
}

/// An answer is always typed out, so a stray key approves nothing.
fn converse(question: &Question) -> dialoguer::Result<Option<Reply>> {
    let line = |prompt: &str| {
        dialoguer::Input::<String>::new()
            .with_prompt(prompt)
            .allow_empty(true)
            .interact_text()
    };
    // What was typed while the steps ran was not meant for this.
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
    let wanted = match question.options.as_slice() {
        [] if question.term().is_some() => "Its definition".to_owned(),
        _ if question.term().is_some() => "A number, or your own definition".to_owned(),
        [] => question.input_key.as_deref().unwrap_or("answer").to_owned(),
        options => format!("Type {}", kittyc_compiler::listed(options, "or")),
    };
    let answer = line(&format!("{} (empty to answer later)", one_line(&wanted)))?;
    if answer.trim().is_empty() {
        return Ok(None);
    }
    let wants_note = question
        .wants_note
        .iter()
        .any(|word| word.eq_ignore_ascii_case(answer.trim()));
    Ok(Some(Reply {
        answer,
        note: wants_note.then(|| line("Note")).transpose()?,
    }))
}
