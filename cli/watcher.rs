//! Shows what a run reports as it goes, and puts its questions to the person at the terminal.

use std::io::IsTerminal;
use std::sync::OnceLock;

use ::console::Style;
use kittyc_engine::SenseReach;
use kittyc_runtime::service::{Caller, Remark};
use kittyc_runtime::{Notice, Observer, Project, Question, Reply, StepEnd};

use crate::console::Console;
use crate::progress::is_live;
use crate::prompt::read_reply;
use crate::render::harmless;
use crate::views::{questions, remarks};

const LAST_OUTPUT_LINES: usize = 30;

pub struct Watcher<'a> {
    console: &'a Console,
    /// Show the last output of steps that succeed too.
    pub is_verbose: bool,
    pub may_ask: bool,
    /// That of the run, once it is open.
    slug: OnceLock<String>,
}

impl<'a> Watcher<'a> {
    pub fn new(console: &'a Console) -> Watcher<'a> {
        Watcher {
            console,
            is_verbose: false,
            may_ask: false,
            slug: OnceLock::new(),
        }
    }

    /// Makes requests as the agent named, or else as whoever gave the command.
    pub fn caller(&'a self, project: &'a Project, agent: Option<&str>) -> Caller<'a> {
        Caller {
            project,
            observer: self,
            actor: project.actor(agent),
        }
    }

    fn can_ask(&self) -> bool {
        self.may_ask && self.console.is_human() && is_live() && std::io::stdin().is_terminal()
    }

    fn show_last_output(&self, output: &str, folder: &std::path::Path) {
        let lines: Vec<&str> = output.lines().collect();
        let mut text = String::new();
        for line in &lines[lines.len().saturating_sub(LAST_OUTPUT_LINES)..] {
            text += &format!("       | {}\n", harmless(line));
        }
        text += &format!(
            "         all output is in {}\n",
            harmless(&self.console.path(folder))
        );
        self.console.progress.print(&text);
    }
}

impl Observer for Watcher<'_> {
    fn notice(&self, notice: Notice) {
        let progress = &self.console.progress;
        match notice {
            Notice::Warning(warning) => self.console.report([warning.clone()]),
            _ if !self.console.is_human() => {}
            Notice::RunOpened { slug, name, is_new } => {
                self.slug.get_or_init(|| slug.to_owned());
                let verb = if is_new { "run" } else { "resume" };
                progress.status(Style::new().cyan(), verb, &format!("{name}, as {slug}"));
            }
            Notice::Started {
                id,
                title,
                attempt: 1,
            } => progress.start(id, &format!("{id}: {title}")),
            Notice::Started { id, title, attempt } => {
                progress.start(id, &format!("{id}: {title} (attempt {attempt})"))
            }
            Notice::Heartbeat { id, elapsed } => progress.heartbeat(id, elapsed),
            Notice::Ended {
                id,
                elapsed,
                end,
                last_output,
                folder,
            } => {
                progress.end(id, elapsed, end);
                let has_failed = matches!(end, StepEnd::Failed(_));
                if !last_output.is_empty() && (has_failed || self.is_verbose) {
                    self.show_last_output(last_output, folder);
                }
            }
            Notice::Skipped { id, why } => {
                progress.remove_line(id);
                progress.status(Style::new().dim(), "skipped", &format!("{id}: {why}"))
            }
            Notice::Remark(text) => {
                progress.status(Style::new().cyan(), "note", &self.console.command(text))
            }
        }
    }

    fn remark(&self, remark: &Remark) {
        self.notice(Notice::Remark(&remarks::line(remark)));
    }

    fn activity(&self, id: &str, text: &str) {
        self.console.progress.show_activity(id, text);
    }

    fn ask_until(&self, question: &Question, is_moot: &dyn Fn() -> bool) -> Option<Reply> {
        if !self.can_ask() {
            return None;
        }
        let progress = &self.console.progress;
        // The groups around the question are still open, and their lines would write over the answer.
        progress.clear();
        let heading = ::console::style(harmless(&question.question))
            .bold()
            .for_stderr();
        progress.print(&format!("\n{heading}\n"));
        let slug = self.slug.get().map_or("", String::as_str);
        for line in questions::details(self.console, slug, question) {
            progress.print(&format!("{}\n", harmless(&line)));
        }
        if question.term().is_some() {
            progress.print(&format!(
                "The answer holds for every run from now on. With `{}` in front, it holds for this mission only.\n",
                SenseReach::MISSION_PREFIX
            ));
        }
        read_reply(progress, question, is_moot)
    }
}
