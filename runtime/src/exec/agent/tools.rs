//! Reads the call that an agent puts to its hook, and says it in the same terms for every agent.

use std::path::{Component, Path, PathBuf};

use indexmap::IndexSet;
use kittyc_compiler::limits::{self, MIB};
use kittyc_engine::facts::{PlannedCall, ToolKind};
use serde::Deserialize;
use serde_json::Value;

use crate::files;

const COMMAND_BYTES: usize = MIB;
/// Each is looked up on the disk.
const MOST_PATHS: usize = 10_000;
/// The keys under which the agents' tools take a path, or a list of paths.
const PATH_KEYS: [&str; 8] = [
    "file_path",
    "filePath",
    "notebook_path",
    "absolute_path",
    "dir_path",
    "path",
    "paths",
    "include",
];
/// The keys under which a shell tool takes the folder to run in.
const FOLDER_KEYS: [&str; 2] = ["workdir", "dir_path"];
/// Each starts a line of a patch that names a file.
const PATCH_HEADINGS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

/// What all four agents send.
#[derive(Deserialize)]
struct HookInput {
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
    cwd: Option<PathBuf>,
}

/// Where an agent works. Each path has its links resolved.
pub struct Surroundings {
    /// The agent's own folder, for a call that names none.
    pub cwd: PathBuf,
    /// Paths are given from here.
    pub root: PathBuf,
    /// A path outside this folder is given in full.
    pub checkout: PathBuf,
    pub user_home: PathBuf,
}

/// No two agents have one name for tools of different kinds.
fn kind_of(tool: &str) -> ToolKind {
    match tool.to_ascii_lowercase().as_str() {
        "read"
        | "read_file"
        | "read_many_files"
        | "notebookread"
        | "view_image"
        | "glob"
        | "grep"
        | "grep_search"
        | "search_file_content"
        | "ls"
        | "list"
        | "list_directory" => ToolKind::Read,
        "write" | "write_file" | "edit" | "multiedit" | "notebookedit" | "replace" | "patch"
        | "apply_patch" => ToolKind::Write,
        "bash" | "shell" | "monitor" | "powershell" | "run_shell_command" | "exec_command" => {
            ToolKind::Shell
        }
        _ => ToolKind::Other,
    }
}

/// The error says why the call cannot be judged.
pub fn read_call(input: &[u8], surroundings: &Surroundings) -> Result<PlannedCall, String> {
    if limits::has_too_many_values(input) {
        return Err("it has more than 1,000,000 values".to_owned());
    }
    let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let input: HookInput = serde_json::from_slice(input)
        .map_err(|error| format!("it is not the JSON of a tool call: {error}"))?;
    let arguments = &input.tool_input;
    let kind = kind_of(&input.tool_name);
    let mut cwd = surroundings.cwd.join(input.cwd.unwrap_or_default());
    let mut command = None;
    let mut named: Vec<String> = Vec::new();
    if kind == ToolKind::Shell {
        cwd.extend(FOLDER_KEYS.iter().find_map(|key| arguments[key].as_str()));
        let line = command_in(arguments)?;
        named = files_named_by(&line, |word| surroundings.resolve(&cwd, word).is_file());
        named.extend(files_in_patch(&line));
        command = Some(line);
    } else {
        named.extend(
            PATH_KEYS
                .iter()
                .flat_map(|key| texts_in(&arguments[key]))
                .map(str::to_owned),
        );
    }
    if kind == ToolKind::Write {
        let patches = [
            &arguments["command"],
            &arguments["patchText"],
            &arguments["input"],
            arguments,
        ];
        named.extend(
            patches
                .into_iter()
                .flat_map(texts_in)
                .flat_map(files_in_patch),
        );
        if named.is_empty() {
            return Err(format!("`{}` names no file", input.tool_name));
        }
    }
    if named.len() > MOST_PATHS {
        return Err("it names more than 10,000 files".to_owned());
    }
    let paths: IndexSet<String> = named
        .iter()
        .map(|path| surroundings.shown(&surroundings.resolve(&cwd, path)))
        .collect();
    Ok(PlannedCall {
        kind,
        tool: input.tool_name,
        paths: paths.into_iter().collect(),
        command,
    })
}

/// A text, or each text in a list.
fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        _ => vec![],
    }
}

fn command_in(arguments: &Value) -> Result<String, String> {
    let words = [texts_in(&arguments["command"]), texts_in(&arguments["cmd"])].concat();
    let line = words.join(" ");
    if words.is_empty() {
        Err("it has no `command`".to_owned())
    } else if line.len() > COMMAND_BYTES {
        Err("its command is over the limit of 1 MiB".to_owned())
    } else {
        Ok(line)
    }
}

fn files_in_patch(patch: &str) -> Vec<String> {
    let named = |line: &str| {
        PATCH_HEADINGS
            .iter()
            .find_map(|heading| Some(line.trim().strip_prefix(heading)?.trim().to_owned()))
    };
    patch.lines().filter_map(named).collect()
}

/// The words of a command that name a file, and those that follow a `>`. Nothing is expanded, so this is a guess.
fn files_named_by(command: &str, is_file: impl Fn(&str) -> bool) -> Vec<String> {
    const MOST_WORDS: usize = 1000;

    let spaced = command
        .replace('>', " > ")
        .replace(['<', ';', '|', '(', ')', '`'], " ")
        .replace("&&", " ");
    let words = shlex::split(&spaced)
        .unwrap_or_else(|| spaced.split_whitespace().map(str::to_owned).collect());
    let mut named = Vec::new();
    let mut is_redirected = false;
    for word in words.iter().take(MOST_WORDS) {
        // An option may hold a file, as in `--env-file=.env`.
        let name = word
            .split_once('=')
            .filter(|_| word.starts_with('-'))
            .map_or(word.as_str(), |(_, value)| value);
        let is_target =
            is_redirected && !name.starts_with(['>', '&']) && !name.starts_with("/dev/");
        if is_target || is_file(name) {
            named.push(name.to_owned());
        }
        is_redirected = word == ">";
    }
    named
}

impl Surroundings {
    fn resolve(&self, cwd: &Path, named: &str) -> PathBuf {
        match named.strip_prefix("~/") {
            Some(in_home) => resolved(&self.user_home.join(in_home)),
            None => resolved(&cwd.join(named)),
        }
    }

    fn shown(&self, path: &Path) -> String {
        if !path.starts_with(&self.checkout) {
            return path.to_string_lossy().into_owned();
        }
        match files::path_from(&self.root, path).as_str() {
            "" => ".".to_owned(),
            relative => relative.to_owned(),
        }
    }
}

/// The file that a write to this path would reach. It need not exist, nor need the target of a link on the way.
fn resolved(path: &Path) -> PathBuf {
    /// The system gives up on a circle of links at about this many.
    const MOST_LINKS: usize = 40;

    let mut real = PathBuf::new();
    let mut rest = path.to_owned();
    let mut links = 0;
    loop {
        let mut components = rest.components();
        let Some(next) = components.next() else {
            return real;
        };
        match next {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            name => real.push(name),
        }
        rest = components.as_path().to_owned();
        if links < MOST_LINKS
            && let Ok(target) = real.read_link()
        {
            links += 1;
            real.pop();
            rest = target.join(rest);
        }
    }
}
