//! The agents that a project can use: the built-in presets, and its own entries in `kittyc.yaml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::database::{Db, read};
use crate::mission::options::model_problem;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{closed, optional, required};
use crate::yaml::{self, Node};
use crate::{Access, Code, Diagnostic, STDLIB_ROOT, Source, listed};

const STREAM: Shape = OneOf(&["text", "claude", "codex", "gemini", "opencode"]);
const WORDS: Shape = List(&Verbatim);

pub const ENTRY: Shape = TextOr(&closed!("an agent":
    optional("preset", OneOf(&["claude", "codex", "gemini", "opencode"]), "The preset that this entry extends."),
    optional("command", NonEmptyList(&Verbatim), "The program and its arguments. It gets the prompt on standard input. With `preset`, it replaces only the program."),
    optional("args", WORDS, "More arguments, after all others."),
    optional("model", Verbatim, "The model, for steps that name none. It needs `preset`."),
    optional("env", Dictionary(&Verbatim), "Environment variables for the agent."),
    optional("stream", STREAM, "The form of its standard output. `text` by default."),
    optional("price", PRICE, "What the agent costs, for `usd` limits. It takes the place of a cost that the agent reports."),
));

const PRICE: Shape = closed!("`price`":
    optional("input", Amount, "Dollars for a million input tokens."),
    optional("output", Amount, "Dollars for a million output tokens."),
    optional("call", Amount, "Dollars for each call. `{call: 0}` is free."),
);

const GRANT: Shape = closed!("a level of access":
    optional("args", WORDS, ""),
    optional("env", Dictionary(&Verbatim), ""),
    optional("rules", Verbatim, ""),
);

const PRESETS: Shape = Dictionary(&closed!("a preset":
    required("command", WORDS, ""),
    optional("args", WORDS, ""),
    required("stream", STREAM, ""),
    required("model_flag", Verbatim, ""),
    required("resume", WORDS, ""),
    optional("schema", WORDS, ""),
    optional("budget", WORDS, ""),
    required("access", Dictionary(&GRANT), ""),
    required("install", Text, ""),
    required("log_in", Text, ""),
));

/// An agent's name and basic command line.
#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub command: Vec<String>,
    pub stream: Stream,
}

/// What `Agent::command` prints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Text,
    Claude,
    Codex,
}

/// The form of an agent's standard output.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StreamFormat {
    Text,
    Claude,
    Codex,
    Gemini,
    Opencode,
}

/// Everything that is needed to start an agent.
#[derive(Clone, Debug)]
pub struct AgentSetup {
    pub name: String,
    pub command: Vec<String>,
    /// These follow the flags for access and model.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub model: Option<String>,
    pub stream: StreamFormat,
    /// None for a plain command, whose access kittyc cannot enforce.
    pub preset: Option<Arc<Preset>>,
    pub price: Option<Price>,
}

/// In dollars.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    pub million_input_tokens: f64,
    pub million_output_tokens: f64,
    pub call: f64,
}

impl Price {
    fn read(price: &Node) -> Option<Price> {
        let dollars = |key| {
            price
                .get(key)
                .text()
                .and_then(|text| text.parse().ok())
                .unwrap_or(0.0)
        };
        price.is_set().then(|| Price {
            million_input_tokens: dollars("input"),
            million_output_tokens: dollars("output"),
            call: dollars("call"),
        })
    }

    pub fn of_call(self, input_tokens: u64, output_tokens: u64) -> f64 {
        let for_tokens = input_tokens as f64 * self.million_input_tokens
            + output_tokens as f64 * self.million_output_tokens;
        self.call + for_tokens / 1e6
    }
}

/// What kittyc knows about a real agent's program.
#[derive(Debug)]
pub struct Preset {
    pub model_flag: String,
    /// The arguments that go on with the conversation `{id}`.
    pub resume: Vec<String>,
    /// The arguments that give it the schema of its answer, as `{schema}` or in the file `{schema_file}`. It may have none.
    pub schema: Vec<String>,
    /// The arguments that stop it once it has spent `{usd}`. It may have none.
    pub budget: Vec<String>,
    pub grants: BTreeMap<Access, Grant>,
    /// The command that installs it.
    pub install: String,
    /// Advice for a person whose agent is not logged in.
    pub log_in: String,
}

/// How one level of access is put to an agent.
#[derive(Debug)]
pub struct Grant {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The text of the file that `{rules}` stands for in `args`.
    pub rules: Option<String>,
}

pub type Agents = IndexMap<String, AgentSetup>;

impl AgentSetup {
    /// Whether kittyc can tell what a call has cost. A price for tokens is of no use if no stream counts them.
    pub fn has_known_cost(&self) -> bool {
        match (self.price, self.stream) {
            (Some(price), StreamFormat::Text) => {
                price.million_input_tokens == 0.0 && price.million_output_tokens == 0.0
            }
            (Some(_), _) | (None, StreamFormat::Claude | StreamFormat::Opencode) => true,
            (None, _) => false,
        }
    }

    pub(crate) fn basics(&self) -> Agent {
        let stream = match self.stream {
            StreamFormat::Claude => Stream::Claude,
            StreamFormat::Codex => Stream::Codex,
            // These two print text until `args` asks them for events.
            StreamFormat::Text | StreamFormat::Gemini | StreamFormat::Opencode => Stream::Text,
        };
        Agent {
            name: self.name.clone(),
            command: self.command.clone(),
            stream,
        }
    }
}

pub fn presets(db: &dyn Db, out: &mut Vec<Diagnostic>) -> Agents {
    let Some(source) = read(db, &Path::new(STDLIB_ROOT).join("agents.yaml"), out) else {
        return Agents::new();
    };
    let mut presets = Agents::new();
    for (name, entry) in yaml::read(&source, PRESETS, Code::ConfigInvalid, out).entries() {
        let grant = |access: Access| {
            let level = entry.get("access").get(access.name());
            let grant = Grant {
                args: words(level.get("args")),
                env: variables(level.get("env")),
                rules: level.get("rules").text().map(str::to_owned),
            };
            (access, grant)
        };
        let preset = Preset {
            model_flag: entry.get("model_flag").string(),
            resume: words(entry.get("resume")),
            schema: words(entry.get("schema")),
            budget: words(entry.get("budget")),
            grants: Access::ALL.map(grant).into(),
            install: entry.get("install").string(),
            log_in: entry.get("log_in").string(),
        };
        let agent = AgentSetup {
            preset: Some(Arc::new(preset)),
            ..plain_command(name, entry)
        };
        presets.insert(name.string(), agent);
    }
    presets
}

/// The presets together with the project's entries, which win over a preset of the same name.
pub fn with_entries(
    presets: &Agents,
    source: &Arc<Source>,
    entries: &Node,
    out: &mut Vec<Diagnostic>,
) -> Agents {
    let (aliases, definitions): (Vec<_>, Vec<_>) = entries
        .entries()
        .iter()
        .partition(|(_, entry)| entry.text().is_some());
    let mut agents = presets.clone();
    for (name, entry) in definitions {
        out.extend(mistake_in(source, name, entry));
        let agent = match presets.get(&entry.get("preset").string()) {
            Some(preset) => extending(preset, name, entry),
            None => plain_command(name, entry),
        };
        agents.insert(name.string(), agent);
    }
    let defined = agents.clone();
    for (name, alias) in aliases {
        let wanted = alias.string();
        if let Some(agent) = defined.get(&wanted) {
            agents.insert(name.string(), agent.clone());
            continue;
        }
        let unknown = Diagnostic::new(Code::ConfigInvalid, format!("no agent is named `{wanted}`"))
            .at(source.span(alias.range.clone()), "")
            .suggest(&wanted, defined.keys().map(String::as_str))
            .help(format!(
                "name {}, or write `{{command: [program, argument]}}`",
                listed(defined.keys(), "or")
            ));
        out.push(unknown);
    }
    agents
}

fn mistake_in(source: &Arc<Source>, name: &Node, entry: &Node) -> Option<Diagnostic> {
    let has = |key| entry.key(key).is_some();
    let model = entry.get("model");
    let (at, message, help) = if entry.is_invalid() {
        return None;
    } else if !has("preset") && !has("command") {
        (
            name,
            "an agent needs `preset` or `command`",
            "add `preset: claude`, or `command: [program, argument]`",
        )
    } else if !has("preset") && has("model") {
        (
            model,
            "only a preset has a flag for `model`",
            "add `preset`, or put the flag in `command`",
        )
    } else if has("preset") && has("stream") {
        (
            entry.get("stream"),
            "a preset has its own `stream`",
            "remove it",
        )
    } else {
        (
            model,
            model_problem(model.text()?)?,
            "write the name as the agent's `--model` flag takes it",
        )
    };
    Some(
        Diagnostic::new(Code::ConfigInvalid, message)
            .at(source.span(at.range.clone()), "")
            .help(help),
    )
}

fn plain_command(name: &Node, entry: &Node) -> AgentSetup {
    let written = entry.get("command");
    let mut command = words(written);
    // One string is a command line, as in `run`.
    if is_one_string(written) {
        command.splice(0..0, ["sh".to_owned(), "-c".to_owned()]);
        if entry.get("args").is_set() {
            command[2] = format!("{} \"$@\"", command[2].trim_end());
            command.push("sh".to_owned());
        }
    }
    let stream = match entry.get("stream").text() {
        Some("claude") => StreamFormat::Claude,
        Some("codex") => StreamFormat::Codex,
        Some("gemini") => StreamFormat::Gemini,
        Some("opencode") => StreamFormat::Opencode,
        _ => StreamFormat::Text,
    };
    AgentSetup {
        name: name.string(),
        command,
        args: words(entry.get("args")),
        env: variables(entry.get("env")),
        model: None,
        stream,
        preset: None,
        price: Price::read(entry.get("price")),
    }
}

fn extending(preset: &AgentSetup, name: &Node, entry: &Node) -> AgentSetup {
    let mut agent = preset.clone();
    agent.name = name.string();
    let program = entry.get("command");
    if is_one_string(program) {
        let line = format!("{} \"$@\"", program.items()[0].string().trim_end());
        agent
            .command
            .splice(0..1, ["sh", "-c", &line, "sh"].map(str::to_owned));
    } else if !program.items().is_empty() {
        agent.command.splice(0..1, words(program));
    }
    agent.args.extend(words(entry.get("args")));
    agent.env = variables(entry.get("env"));
    agent.price = Price::read(entry.get("price"));
    agent.model = entry.get("model").non_blank().map(str::to_owned);
    agent
}

/// Validation turns one value into a list of one, which then covers the same text as its item.
fn is_one_string(list: &Node) -> bool {
    list.items()
        .first()
        .is_some_and(|only| only.range == list.range)
}

fn words(list: &Node) -> Vec<String> {
    list.items().iter().map(Node::string).collect()
}

fn variables(mapping: &Node) -> Vec<(String, String)> {
    mapping
        .entries()
        .iter()
        .map(|(name, value)| (name.string(), value.string()))
        .collect()
}
