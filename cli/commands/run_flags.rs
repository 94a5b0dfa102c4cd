//! The flags that `run`, `resume` and `next` share.

use std::num::NonZeroUsize;

use kittyc_runtime::service::Isolate;
use kittyc_runtime::{Options, Resume};

use crate::console::Console;
use crate::watcher::Watcher;

/// Facts that the policies weigh, for `run`, `resume` and `next`.
#[derive(clap::Args)]
pub struct PolicyFlags {
    /// Whether a person is asked about the retrospective. A mode in the charter overrides this
    #[arg(long, value_parser = ["autonomous", "hic", "human_in_command"])]
    mode: Option<String>,
    /// Skip the retrospective, if the `completion` policy allows it
    #[arg(long, value_name = "REASON", value_parser = non_blank)]
    skip_retrospective: Option<String>,
    /// Move work packages to review without running the tests
    #[arg(long)]
    skip_pre_review_gate: bool,
    /// Which glossary conflicts block a step
    #[arg(long, value_parser = ["off", "medium", "max"])]
    strictness: Option<String>,
}

/// The flags of `run` and `resume`.
#[derive(clap::Args)]
pub struct RunFlags {
    /// Give an input its value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    input: Vec<(String, String)>,
    /// The preset, or entry of .kittify/kittyc.yaml, that does every agent step
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How many steps may run at once, in place of the mission's `max_parallel`
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Give each step with `workspace: auto` a git worktree, and commit and merge its work
    #[arg(long)]
    isolate: bool,
    /// Adopt an edited mission, policy or gate, keeping the finished steps
    #[arg(long)]
    accept_changes: bool,
    /// Keep the mission and policies that the run started with, although the files have changed
    #[arg(long, conflicts_with = "accept_changes")]
    ignore_changes: bool,
    /// Show the last output of every step, and not only of those that fail
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    policy: PolicyFlags,
}

pub fn non_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Err("it cannot be blank");
    }
    Ok(text.to_owned())
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl PolicyFlags {
    pub fn options(&self) -> Options {
        Options {
            mode: self.mode.clone(),
            skip_retrospective: self.skip_retrospective.clone(),
            skip_gate: self.skip_pre_review_gate,
            strictness: self.strictness.clone(),
            hands_out: false,
        }
    }
}

impl RunFlags {
    pub fn options(&self) -> Options {
        self.policy.options()
    }

    pub fn isolate(&self) -> Isolate {
        if self.isolate {
            Isolate::Yes
        } else {
            Isolate::AsConfigured
        }
    }

    pub fn resume(&self) -> Resume {
        Resume {
            inputs: self.input.clone(),
            agent: self.agent.clone(),
            jobs: self.jobs.map(usize::from),
            accept_changes: self.accept_changes,
            ignore_changes: self.ignore_changes,
            ..Resume::default()
        }
    }

    pub fn watcher<'a>(&self, console: &'a Console) -> Watcher<'a> {
        let mut watcher = Watcher::new(console);
        watcher.is_verbose = self.verbose;
        watcher.may_ask = true;
        watcher
    }
}
