//! The lines that show steps at work: live ones on a terminal, and plain ones in a pipe.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use ::console::Style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use kittyc_compiler::locked;
use kittyc_runtime::StepEnd;

use crate::render::times::duration;
use crate::render::{CiGuard, guarded, one_line};

#[derive(Default)]
pub struct Progress {
    live: OnceLock<MultiProgress>,
    ci_guard: Mutex<CiGuard>,
    /// By the id of the running step.
    lines: Mutex<HashMap<String, LiveLine>>,
}

struct LiveLine {
    bar: ProgressBar,
    /// The text that the line starts with.
    heading: String,
}

/// Whether standard error is a terminal on which lines can be redrawn.
pub fn is_live() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

impl Progress {
    /// Writes to standard error, above the live lines.
    pub fn print(&self, text: &str) {
        let text = locked(&self.ci_guard).pass(text);
        // There is nowhere left to report a failure of standard error.
        let write = || _ = std::io::stderr().write_all(text.as_bytes());
        match self.live.get() {
            Some(live) => live.suspend(write),
            None => write(),
        }
    }

    pub fn clear(&self) {
        for (_, line) in locked(&self.lines).drain() {
            line.bar.finish_and_clear();
        }
    }

    pub fn status(&self, style: Style, verb: &str, text: &str) {
        let verb = style.bold().for_stderr().apply_to(verb);
        self.print(&format!("{verb:>8} {}\n", one_line(text)));
    }

    pub fn start(&self, id: &str, text: &str) {
        if !is_live() {
            self.status(Style::new(), "start", text);
            return;
        }
        let style = ProgressStyle::with_template("{spinner:>8.cyan} {elapsed:.dim} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let heading = guarded(&one_line(text));
        let spinner = ProgressBar::new_spinner()
            .with_style(style)
            .with_message(heading.clone());
        let bar = self.live.get_or_init(MultiProgress::new).add(spinner);
        bar.enable_steady_tick(Duration::from_millis(100));
        locked(&self.lines).insert(id.to_owned(), LiveLine { bar, heading });
    }

    /// A live line shows its own time, so only a pipe needs this.
    pub fn heartbeat(&self, id: &str, elapsed: Duration) {
        if !is_live() {
            self.status(
                Style::new(),
                "running",
                &format!("{id} ({})", duration(elapsed)),
            );
        }
    }

    pub fn show_activity(&self, id: &str, text: &str) {
        if let Some(line) = locked(&self.lines).get(id) {
            let text = ::console::style(guarded(&one_line(text)))
                .dim()
                .for_stderr();
            line.bar.set_message(format!("{}  {text}", line.heading));
        }
    }

    /// Takes away the live line of a step, if it has one.
    pub fn remove_line(&self, id: &str) {
        if let Some(line) = locked(&self.lines).remove(id)
            && let Some(live) = self.live.get()
        {
            line.bar.finish_and_clear();
            live.remove(&line.bar);
        }
    }

    pub fn end(&self, id: &str, elapsed: Duration, end: StepEnd) {
        self.remove_line(id);
        let elapsed = duration(elapsed);
        match end {
            StepEnd::Done => {
                self.status(Style::new().green(), "done", &format!("{id} ({elapsed})"))
            }
            StepEnd::Interrupted => self.status(
                Style::new().yellow(),
                "stopped",
                &format!("{id} ({elapsed})"),
            ),
            StepEnd::Failed(cause) => self.status(
                Style::new().red(),
                "failed",
                &format!("{id} {cause} ({elapsed})"),
            ),
        }
    }
}
