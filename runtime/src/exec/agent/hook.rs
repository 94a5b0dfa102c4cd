//! Makes `kittyc hook` an agent's own pre-tool hook. Each agent takes one in its own way.

use std::fs::{self, File};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kittyc_compiler::{AgentSetup, Code, StreamFormat};
use nix::sys::stat::Mode;
use serde_json::{Value, json};

use super::program_of;
use crate::encoding::quoted;
use crate::error::OrFail;
use crate::exec::Site;
use crate::exec::supervisor::{self, Child};
use crate::{Error, Result, files};

/// From the folder that gemini works in.
pub const GEMINI_SETTINGS: &str = ".gemini/settings.json";
pub const HOW_TO_HOOK_GEMINI: &str =
    "`kittyc hook --install gemini` adds it to `.gemini/settings.json`";
/// An agent lets a call through if its hook takes longer, so `kittyc hook` gives up well before.
const TIMEOUT_SECONDS: u64 = 60;

/// What an agent is started with so that it asks the hook.
#[derive(Clone, Default)]
pub struct HookFlags {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// The kittyc that is running. A program that only uses the library relies on one being installed.
fn program() -> String {
    let own = std::env::current_exe().unwrap_or_default();
    let is_kittyc = own
        .file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with("kittyc"));
    if is_kittyc && own.exists() {
        own.to_string_lossy().into_owned()
    } else {
        "kittyc".to_owned()
    }
}

/// Only exit status 2 with a reason refuses a call, so this turns any failure of the hook into that.
fn hook_command(program: &str) -> String {
    format!("{program} hook || {{ echo 'The call was not made.' >&2; exit 2; }}")
}

/// `folder` gets any file that is needed. The error says why the agent cannot be hooked.
pub fn flags(site: &Site, agent: &AgentSetup, folder: &Path) -> Result<HookFlags, String> {
    let program = program();
    let command = hook_command(&quoted(&program));
    let mut flags = HookFlags::default();
    match agent.stream {
        _ if agent.preset.is_none() => {}
        StreamFormat::Text => {}
        StreamFormat::Claude => {
            let hook = json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block"});
            let settings = json!({"disableAllHooks": false, "hooks": {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}});
            flags.args = vec!["--settings".to_owned(), settings.to_string()];
        }
        StreamFormat::Codex => flags.args = codex_args(site, agent, folder, &command)?,
        StreamFormat::Gemini => flags
            .env
            .push(("GEMINI_CLI_TRUST_WORKSPACE".to_owned(), "true".to_owned())),
        StreamFormat::Opencode => flags.env.push(opencode_variable(agent, folder)?),
    }
    flags.env.push(("KITTYC_PROGRAM".to_owned(), program));
    Ok(flags)
}

/// codex skips a hook that it does not trust, and only codex can say by which key and hash it knows one.
fn codex_args(
    site: &Site,
    agent: &AgentSetup,
    folder: &Path,
    command: &str,
) -> Result<Vec<String>, String> {
    // A JSON string is also one in TOML.
    let hook = format!(
        r#"hooks.PreToolUse=[{{matcher="*",hooks=[{{type="command",command={},timeout={TIMEOUT_SECONDS}}}]}}]"#,
        json!(command)
    );
    let listed = list_codex_hooks(site, agent, folder, &hook).map_err(|error| error.summary())?;
    let mut hooks = listed["result"]["data"][0]["hooks"]
        .as_array()
        .into_iter()
        .flatten();
    let own = hooks
        .find(|hook| hook["command"] == command)
        .ok_or("`codex app-server` does not list the hook")?;
    let trust = format!(
        "hooks.state={{{}={{trusted_hash={}}}}}",
        own["key"], own["currentHash"]
    );
    Ok(vec!["-c".to_owned(), hook, "-c".to_owned(), trust])
}

/// The answer of `codex app-server` to `hooks/list`, or null if it gives none.
fn list_codex_hooks(site: &Site, agent: &AgentSetup, folder: &Path, hook: &str) -> Result<Value> {
    const REQUEST_ID: u32 = 2;
    let requests = [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "kittyc", "version": env!("CARGO_PKG_VERSION")}}}),
        json!({"method": "initialized"}),
        json!({"id": REQUEST_ID, "method": "hooks/list", "params": {}}),
    ];
    // The server ends without an answer as soon as its input does, so that is a pipe which stays open.
    let pipe = folder.join("requests");
    let _ = fs::remove_file(&pipe);
    nix::unistd::mkfifo(&pipe, Mode::S_IRUSR | Mode::S_IWUSR)
        .map_err(Into::into)
        .or_fail("create", &pipe)?;
    #[expect(clippy::disallowed_methods, reason = "this one is meant to be a pipe")]
    let mut input = File::options()
        .read(true)
        .write(true)
        .open(&pipe)
        .or_fail("open", &pipe)?;
    for request in requests {
        writeln!(input, "{request}").or_fail("write", &pipe)?;
    }

    let answer_in = |stdout: &Path| {
        let (printed, _) = files::read_tail(stdout, 1 << 20);
        let mut messages = printed
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.find(|message| message["id"] == REQUEST_ID)
    };
    let mut command = program_of(site, agent);
    command.args(
        agent
            .command
            .iter()
            .skip(1)
            .take_while(|word| *word != "exec"),
    );
    command.args(["app-server", "-c", hook]);
    let child = Child {
        id: &agent.name,
        command,
        input: Some(&pipe),
        folder,
        name: "hooks",
        timeout: Some(Duration::from_secs(20) * site.clock_speed),
    };
    let mut until_answered = |stdout: &Path| match answer_in(stdout) {
        Some(_) => ControlFlow::Break(()),
        None => ControlFlow::Continue(()),
    };
    let finished = supervisor::run_agent(site, child, &mut until_answered)?;
    let _ = fs::remove_file(&pipe);
    Ok(answer_in(&finished.stdout).unwrap_or_default())
}

/// The variable that adds kittyc's plugin to whatever it holds already.
fn opencode_variable(agent: &AgentSetup, folder: &Path) -> Result<(String, String), String> {
    const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

    let plugin = folder.join("kittyc-hook.js");
    files::write_scratch(&plugin, include_str!("opencode_plugin.js"))
        .map_err(|error| error.summary())?;
    let of_entry = agent
        .env
        .iter()
        .find(|(name, _)| name == VARIABLE)
        .map(|(_, value)| value.clone());
    let given = of_entry
        .or_else(|| std::env::var(VARIABLE).ok())
        .unwrap_or_default();
    let address =
        url::Url::from_file_path(&plugin).map_err(|()| "its plugin has no absolute path")?;
    let config = with_item(&given, &["plugin"], json!(address.as_str()))
        .map_err(|problem| format!("`{VARIABLE}` {problem}"))?;
    Ok((VARIABLE.to_owned(), config.to_string()))
}

/// A JSON object with one more item in the list at this path. The error follows the name of what held it.
fn with_item(text: &str, path: &[&str], item: Value) -> Result<Value, String> {
    let mut whole = match text.trim_start_matches('\u{feff}').trim() {
        "" => json!({}),
        text => {
            serde_json::from_str(text).map_err(|error| format!("is not plain JSON: {error}"))?
        }
    };
    let no_list = || format!("has something other than a list at `{}`", path.join("."));
    let mut place = &mut whole;
    for key in path {
        if !place.is_object() && !place.is_null() {
            return Err(no_list());
        }
        place = &mut place[key];
    }
    match place {
        Value::Null => *place = json!([item]),
        Value::Array(items) => items.push(item),
        _ => return Err(no_list()),
    }
    Ok(whole)
}

/// The file is committed, so it names no path of one machine.
fn gemini_command() -> String {
    hook_command(r#""${KITTYC_PROGRAM:-kittyc}""#)
}

/// Whether gemini asks the hook when it works in this folder.
pub fn is_set_up_for_gemini(folder: &Path) -> bool {
    let settings = files::read_text(&folder.join(GEMINI_SETTINGS)).unwrap_or_default();
    settings.contains(&json!(gemini_command()).to_string())
}

/// Adds the hook to the settings of gemini in this folder, and keeps all else there. Returns the file, unless it has
/// the hook already.
pub fn set_up_for_gemini(folder: &Path) -> Result<Option<PathBuf>> {
    if is_set_up_for_gemini(folder) {
        return Ok(None);
    }
    let path = folder.join(GEMINI_SETTINGS);
    let text = match files::read_text(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
        read => read.or_fail("read", &path)?,
    };
    let hook = json!({"name": "kittyc", "type": "command", "command": gemini_command(), "timeout": TIMEOUT_SECONDS * 1000});
    let entry = json!({"matcher": ".*", "hooks": [hook]});
    let settings =
        with_item(&text, &["hooks", "BeforeTool"], entry.clone()).map_err(|problem| {
            let help =
                format!("correct it, or add this to the list `hooks.BeforeTool` by hand: {entry}");
            Error::new(
                Code::ConfigInvalid,
                format!("`{}` {problem}", path.display()),
                help,
            )
        })?;
    files::write_atomically(&path, format!("{settings:#}\n"))?;
    Ok(Some(path))
}
