//! Other programs: starting and stopping them, asking git, and reading what agents print.
//! Nothing here knows policy or the log.

pub(crate) mod agent;
pub(crate) mod git;
pub(crate) mod programs;
pub(crate) mod secrets;
pub(crate) mod signals;
mod strays;
pub(crate) mod supervisor;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::secrets::Secrets;
use self::signals::StopSignal;
use crate::Observer;

/// Where children run, and who watches them.
#[derive(Clone)]
pub(crate) struct Site<'a> {
    pub root: &'a Path,
    /// The project's root. It differs from `root` in a worktree of kittyc's.
    pub project_root: &'a Path,
    pub secrets: Arc<Secrets>,
    /// The folder that holds their output, and ignores itself in git.
    pub ignored_folder: PathBuf,
    pub user_home: &'a str,
    /// How many times faster than real time their timeouts pass. It is 1 except in tests.
    pub clock_speed: u32,
    pub observer: &'a dyn Observer,
    pub stop: &'a StopSignal,
}
