//! Gathers the signals that say who is in command. The `mode` decision weighs them.

use kittyc_compiler::Outcome;

use super::Driver;
use super::event::Event;
use crate::Result;
use crate::decisions::{ModeSignals, from_word};

impl Driver<'_> {
    /// `--mode` holds for the rest of the run, until it is given again.
    pub(super) fn resolve_mode(&self) -> Result<()> {
        let (last, has_ended) = self.with_run(|run| (run.mode.clone(), run.ending.is_some()))?;
        let earlier_flag = last
            .as_ref()
            .and_then(|last| last.input["flag"].as_str())
            .map(str::to_owned);
        let decided = self.context.decide(&ModeSignals {
            charter: self
                .context
                .settings
                .charter
                .mode
                .as_deref()
                .and_then(from_word),
            flag: self.options.mode.clone().or(earlier_flag),
            env: self
                .context
                .project
                .variable("SPEC_KITTY_MODE")
                .map(str::to_owned),
            parent: parent_name(),
        })?;
        let gist = |verdict: &kittyc_compiler::Verdict| match &verdict.outcome {
            Outcome::Chosen(choice) => Some((
                choice.value.clone(),
                choice.rule.clone(),
                verdict.input["flag"].clone(),
            )),
            Outcome::Checked { .. } => None,
        };
        let is_news = last.as_ref().and_then(gist) != gist(&decided.verdict);
        self.record((is_news && !has_ended).then(|| Event::decided(None, decided.verdict)))
    }
}

fn parent_name() -> Option<String> {
    let parent = rustix::process::getppid()?.as_raw_pid();
    let name = if cfg!(target_os = "linux") {
        std::fs::read_to_string(format!("/proc/{parent}/comm")).ok()?
    } else {
        let listed = std::process::Command::new("ps")
            .args(["-o", "comm=", "-p", &parent.to_string()])
            .output();
        String::from_utf8(listed.ok()?.stdout).ok()?
    };
    name.trim().rsplit('/').next().map(str::to_owned)
}
