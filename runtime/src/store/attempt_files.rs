//! The scratch files of one attempt. They are not committed, so a run must be able to go on without them.

use std::path::{Path, PathBuf};

use kittyc_engine::TaskId;
use kittyc_engine::event::StepResult;
use serde::{Deserialize, Serialize};

use crate::exec::agent::ToolCall;
use crate::{Project, encoding, files};

pub const PROMPT_FILE: &str = "prompt.md";
/// A command's text, in place of a prompt.
pub const COMMAND_FILE: &str = "command";
/// What the next attempt is told of a failure.
pub const FAILURE_FILE: &str = "failure.txt";
pub const TRACE_FILE: &str = "trace.json";

/// All that the task has changed, as of the end of this attempt.
pub const DIFF_FILE: &str = "changes.diff";
/// An agent's last message, for whoever reviews its work.
pub const MESSAGE_FILE: &str = "message.txt";
/// A command's `stdin`.
pub const STDIN_FILE: &str = "stdin";
/// How the agent's standard output is read. The settings may name another agent by the time that someone looks.
pub const STREAM_FORMAT_FILE: &str = "stream-format.json";
/// The name of the files that hold the output of `verify`.
pub const VERIFY_NAME: &str = "verify";
/// The same for a `verify` that has failed on the merged result.
pub const MERGED_VERIFY_NAME: &str = "verify-merged";

/// The name of the files that hold a call's output. The work is call 0, and each request to mend an answer one more.
pub fn call_name(number: u32) -> String {
    match number {
        0 => "step".to_owned(),
        _ => format!("mend-{number}"),
    }
}

/// The `reason` of a move that an attempt makes.
pub fn attempt_reference(task: &TaskId, attempt: u32) -> String {
    format!("step {task}, attempt {attempt}")
}

pub fn is_attempt_reference(text: &str) -> bool {
    let without_number = text.trim_end_matches(|c: char| c.is_ascii_digit());
    without_number.starts_with("step ") && without_number.ends_with(", attempt ")
}

/// What an attempt leaves for the retrospective.
#[derive(Serialize, Deserialize)]
pub struct Trace {
    pub mission: String,
    pub step: String,
    /// The event that ended the attempt.
    pub event_id: String,
    pub result: StepResult,
    pub cause: String,
    pub error: String,
    pub calls: Vec<ToolCall>,
    /// The errors that an agent with no stream of events has printed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub error_lines: Vec<String>,
}

impl Trace {
    /// None if the attempt ran in another checkout, or its folder has been cleared.
    pub fn read(attempt_folder: &Path) -> Option<Trace> {
        let saved = files::read(&attempt_folder.join(TRACE_FILE)).ok()?;
        serde_json::from_slice(&saved).ok()
    }
}

/// The folders of a run's attempts.
#[derive(Clone)]
pub struct AttemptFolders {
    pub run_folder: PathBuf,
}

impl AttemptFolders {
    pub fn of(project: &Project, run_id: &str) -> AttemptFolders {
        AttemptFolders {
            run_folder: project.scratch().join(encoding::safe_name(run_id)),
        }
    }

    pub fn folder(&self, task: &TaskId, attempt: u32) -> PathBuf {
        self.task_folder(task).join(attempt.to_string())
    }

    /// macOS ignores the case of a file's name, so `Build` gets a hash that keeps it apart from `build`.
    fn task_folder(&self, task: &TaskId) -> PathBuf {
        let name = encoding::safe_name(task.as_str());
        let is_already_hashed = name != task.as_str();
        if is_already_hashed || !name.contains(|c: char| c.is_ascii_uppercase()) {
            return self.run_folder.join(name);
        }
        // An earlier release gave such a folder no hash.
        if files::has_entry_in_same_case(&self.run_folder, &name) {
            return self.run_folder.join(name);
        }
        self.run_folder
            .join(encoding::name_with_hash(&name, task.as_str()))
    }

    /// The end of what an attempt that has succeeded said: an agent's last message, or a command's last lines.
    pub fn last_words(&self, task: &TaskId, attempt: u32) -> String {
        let folder = self.folder(task, attempt);
        if folder.join(MESSAGE_FILE).exists() {
            return files::read_tail(&folder.join(MESSAGE_FILE), 16 << 10).0;
        }
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|stream| folder.join(format!("{}.{stream}", call_name(0))));
        let mut said = String::new();
        for file in [stdout, stderr] {
            let (end, is_whole) = files::read_tail(&file, 4 << 10);
            match end.split_once('\n') {
                Some((_cut_line, rest)) if !is_whole => said += &format!("...\n{rest}"),
                _ => said += &end,
            }
        }
        said
    }

    /// What a failed attempt last said. It is empty in another checkout.
    pub fn failure_details(&self, task: &TaskId, attempt: u32) -> String {
        let (details, _) =
            files::read_tail(&self.folder(task, attempt).join(FAILURE_FILE), 64 << 10);
        details
    }
}
