//! A project's settings: Spec Kitty's `config.yaml`, kittyc's own `kittyc.yaml`, and the charter's front matter.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::database::{Db, normalize, read};
use crate::mission::shapes::STRICTNESS;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{TEXTS, closed, optional, partial, required};
use crate::yaml::{self, Dialect, Kind, Node, Style};
use crate::{Code, Diagnostic, STDLIB_ROOT, listed};

pub const CONFIG_FILE: &str = ".kittify/config.yaml";
pub const SETTINGS_FILE: &str = ".kittify/kittyc.yaml";
pub const CHARTER_FILE: &str = ".kittify/charter/charter.md";

const ORG_PACK: Shape = partial!("a pack": required("local_path", NonEmpty, "The pack's folder."), optional("subdir", Text, ""));
const ORG: Shape = partial!("this block": optional("org", partial!("`org`": optional("packs", List(&ORG_PACK), "")), ""));
const PACKS: Shape = partial!("the configuration":
    optional("mission_packs", TEXTS, "Folders of missions."),
    optional("charter_packs", ORG, "An organisation's packs."),
    optional("doctrine", ORG, "The older name of `charter_packs`."),
);

pub const CONFIG: Shape = partial!("the configuration":
    optional("review", partial!("`review`":
        optional("test_command", Verbatim, "The review gate's command. `{output_file}` becomes the path of its report."),
        optional("pre_review_test_command", Verbatim, "Targets for the review gate, separated by spaces."),
        optional("fail_on_pre_review_regression", Bool, "New failures block the move."),
    ), "The review gate."),
    optional("glossary", partial!("`glossary`": optional("strictness", STRICTNESS, "Which conflicts block a step.")), "The glossary gate."),
);

const AGENT: Shape = TextOr(&closed!("an agent":
    required("command", NonEmptyList(&Verbatim), "The program and its arguments. It gets the prompt on standard input."),
    optional("stream", OneOf(&["text", "claude", "codex"]), "The form of its standard output. `text` by default."),
));

pub const SETTINGS: Shape = closed!("`kittyc.yaml`":
    optional("agents", Dictionary(&AGENT), "The agent for each profile, for `default`, and for `finder`."),
    optional("review", closed!("`review`":
        optional("command", Verbatim, "The review gate's command. The targets follow as arguments."),
        optional("report", Text, "Where the command leaves its JUnit XML."),
        optional("timeout", Duration, "How long it may take."),
    ), "The review gate."),
    optional("findings", closed!("`findings`":
        optional("file_to", OneOf(&["files", "github"]), "Where findings are filed. `files` by default."),
    ), "What becomes of a retrospective's findings."),
);

const CHARTER: Shape = partial!("the charter's front matter":
    optional("mode", OneOf(&["autonomous", "human_in_command"]), "Who is in command of every mission."),
    optional("autonomous_allow_skip", Verbatim, "The clause that lets an autonomous mission skip its retrospective."),
);

#[derive(Debug, Default)]
pub struct Settings {
    /// The presets, and the project's own entries.
    pub agents: IndexMap<String, Agent>,
    /// The names that the project itself gives an agent.
    configured: Vec<String>,
    pub review: Review,
    pub glossary_strictness: Option<String>,
    pub files_to_github: bool,
    pub charter: Charter,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub command: Vec<String>,
    pub stream: Stream,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Text,
    Claude,
    Codex,
}

#[derive(Debug, Default)]
pub struct Review {
    pub command: Option<String>,
    pub report: Option<String>,
    pub timeout_ms: Option<u64>,
    pub targets: Vec<String>,
    pub blocks_on_new_failures: bool,
}

#[derive(Debug, Default)]
pub struct Charter {
    pub mode: Option<String>,
    pub skip_clause: Option<String>,
}

impl Settings {
    /// The agent that the project gives to a profile, or to a role such as `default`.
    pub fn agent_for(&self, name: &str) -> Option<&Agent> {
        self.agents
            .get(name)
            .filter(|_| self.configured.iter().any(|configured| configured == name))
    }
}

/// Where packs of missions and doctrine are.
#[derive(Debug, Default, PartialEq)]
pub struct Packs {
    pub org_roots: Vec<PathBuf>,
    pub mission_packs: Vec<PathBuf>,
    pub diagnostics: Vec<Diagnostic>,
}

#[salsa::tracked]
pub fn packs(db: &dyn Db) -> Packs {
    let environment = db.environment();
    let Some(source) = read(db, &environment.root.join(CONFIG_FILE), &mut vec![]) else {
        return Packs::default();
    };
    // `settings` reports a file that does not parse.
    let written = yaml::parse(&source, 0..source.text().len(), &mut vec![]);
    let written = if written.entries().is_empty() {
        written.with(Kind::Null)
    } else {
        written
    };
    let mut diagnostics = Vec::new();
    let config = yaml::validate(
        &source,
        &written,
        PACKS,
        Dialect::Other(Code::PackLoadFailed),
        &mut diagnostics,
    );
    let variable = |name: &str| environment.variables.get(name);
    let org_root = |pack: &Node| {
        let path = shellexpand::full_with_context_no_errors(
            pack.get("local_path").text()?,
            || variable("HOME"),
            variable,
        );
        Some(normalize(
            &environment
                .root
                .join(&*path)
                .join(pack.get("subdir").string()),
        ))
    };
    let listed =
        ["charter_packs", "doctrine"].map(|key| config.get(key).get("org").get("packs").items());
    Packs {
        org_roots: listed
            .into_iter()
            .find(|packs| !packs.is_empty())
            .unwrap_or_default()
            .iter()
            .filter_map(org_root)
            .collect(),
        mission_packs: config
            .get("mission_packs")
            .strings()
            .iter()
            .map(|path| normalize(&environment.root.join(path)))
            .collect(),
        diagnostics,
    }
}

#[salsa::tracked(no_eq)]
pub fn settings(db: &dyn Db) -> (std::sync::Arc<Settings>, Vec<Diagnostic>) {
    let root = &db.environment().root;
    let mut out = Vec::new();
    let mut settings = Settings {
        charter: charter(db, &mut out),
        ..Settings::default()
    };
    let text = |node: &Node| node.non_blank().map(str::to_owned);
    if let Some(source) = read(db, &root.join(CONFIG_FILE), &mut out) {
        let config = yaml::read(&source, CONFIG, Code::ConfigInvalid, &mut out);
        let review = config.get("review");
        settings.review = Review {
            command: text(review.get("test_command")),
            targets: review
                .get("pre_review_test_command")
                .string()
                .split_whitespace()
                .map(str::to_owned)
                .collect(),
            blocks_on_new_failures: review
                .get("fail_on_pre_review_regression")
                .boolean()
                .unwrap_or(false),
            ..Review::default()
        };
        settings.glossary_strictness = text(config.get("glossary").get("strictness"));
    }
    for path in [
        Path::new(STDLIB_ROOT).join("agents.yaml"),
        root.join(SETTINGS_FILE),
    ] {
        let Some(source) = read(db, &path, &mut out) else {
            continue;
        };
        let own = yaml::read(&source, SETTINGS, Code::ConfigInvalid, &mut out);
        add_agents(&mut settings, &source, own.get("agents"), &mut out);
        let review = own.get("review");
        settings.review.command = text(review.get("command")).or(settings.review.command);
        (settings.review.report, settings.review.timeout_ms) =
            (text(review.get("report")), review.get("timeout").millis());
        settings.files_to_github = own.get("findings").get("file_to").text() == Some("github");
    }
    (settings.into(), out)
}

fn add_agents(
    settings: &mut Settings,
    source: &std::sync::Arc<crate::Source>,
    agents: &Node,
    out: &mut Vec<Diagnostic>,
) {
    let (aliases, commands): (Vec<_>, Vec<_>) = agents
        .entries()
        .iter()
        .partition(|(_, agent)| agent.text().is_some());
    for (name, agent) in commands {
        let stream = match agent.get("stream").text() {
            Some("claude") => Stream::Claude,
            Some("codex") => Stream::Codex,
            _ => Stream::Text,
        };
        // One string is a command line, as in `run`.
        let written = agent.get("command");
        let is_line = written
            .items()
            .first()
            .is_some_and(|only| only.range == written.range);
        let shell = ["sh", "-c"]
            .into_iter()
            .filter(|_| is_line)
            .map(str::to_owned);
        let command = shell
            .chain(written.items().iter().map(Node::string))
            .collect();
        settings.agents.insert(
            name.string(),
            Agent {
                name: name.string(),
                command,
                stream,
            },
        );
    }
    let defined = settings.agents.clone();
    for (name, alias) in aliases {
        let wanted = alias.string();
        match defined.get(&wanted) {
            Some(agent) => drop(settings.agents.insert(name.string(), agent.clone())),
            None => out.push(
                Diagnostic::new(Code::ConfigInvalid, format!("no agent is named `{wanted}`"))
                    .at(source.span(alias.range.clone()), "")
                    .suggest(&wanted, defined.keys().map(String::as_str))
                    .help(format!(
                        "name {}, or write `{{command: [program, argument]}}`",
                        listed(defined.keys(), "or")
                    )),
            ),
        }
    }
    if !source.is_builtin() {
        settings.configured = agents
            .entries()
            .iter()
            .map(|(name, _)| name.string())
            .collect();
    }
}

fn charter(db: &dyn Db, out: &mut Vec<Diagnostic>) -> Charter {
    let Some(source) = read(db, &db.environment().root.join(CHARTER_FILE), out) else {
        return Charter::default();
    };
    let front = yaml::read_front_matter(&source, CHARTER, Code::ConfigInvalid, out);
    // `false` must not switch the clause on.
    let clause = front.get("autonomous_allow_skip");
    let is_text = !matches!(&clause.kind, Kind::Scalar(text, Style::Plain) if yaml::mistaken_for(text).is_some());
    Charter {
        mode: front.get("mode").text().map(str::to_owned),
        skip_clause: clause.non_blank().filter(|_| is_text).map(str::to_owned),
    }
}
