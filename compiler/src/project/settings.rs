//! A project's settings: Spec Kitty's `config.yaml`, kittyc's own `kittyc.yaml`, and the charter's front matter.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::agents::{self, Agent, AgentSetup, Agents};
use super::database::{Db, normalize, read};
use super::ignored::Ignored;
use crate::mission::shapes::{ACCESS, LIMITS, STRICTNESS};
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{Field, TEXTS, closed, optional, partial, required};
use crate::yaml::{self, Dialect, Kind, Node, Style};
use crate::{Access, Code, Diagnostic, Limits, Source};

pub const CONFIG_FILE: &str = ".kittify/config.yaml";
pub const SETTINGS_FILE: &str = ".kittify/kittyc.yaml";
pub const CHARTER_FILE: &str = ".kittify/charter/charter.md";

/// Where older versions of Spec Kitty keep the charter, which they call the constitution.
const CONSTITUTION_FILES: [&str; 2] = [
    ".kittify/constitution/constitution.md",
    ".kittify/memory/constitution.md",
];

const ORG_PACK: Shape = partial!("a pack": required("local_path", NonEmpty, "The pack's folder."), optional("subdir", Text, ""));
const ORG: Shape = partial!("this block": optional("org", partial!("`org`": optional("packs", List(&ORG_PACK), "")), ""));
const PACKS: Shape = partial!("the configuration":
    optional("mission_packs", TEXTS, "Folders of missions."),
    optional("charter_packs", ORG, "An organisation's packs."),
    optional("doctrine", ORG, "The older name of `charter_packs`."),
);

pub const CONFIG: Shape = partial!("the configuration":
    optional("review", partial!("`review`":
        optional("test_command", Verbatim, "The review gate's command. `{output_file}` becomes the path of its report.").watched().mistaken_as(&["command"]),
        optional("pre_review_test_command", Verbatim, "Targets for the review gate, separated by spaces.").watched(),
        optional("fail_on_pre_review_regression", Bool, "New failures block the move.").watched()
            .mistaken_as(&["fail_on_regression", "fail_on_review_regression"]),
    ), "The review gate.").watched(),
    optional("glossary", partial!("`glossary`": optional("strictness", STRICTNESS, "Which conflicts block a step.").watched()), "The glossary gate.").watched(),
    optional("max_access", Any, "Has no effect here. It belongs in `kittyc.yaml`."),
);

pub const SETTINGS: Shape = closed!("`kittyc.yaml`":
    optional("agents", Dictionary(&agents::ENTRY), "The agent for each profile, for `default`, and for `finder`."),
    optional("max_access", ACCESS, "The most that a step may ask for, and the access of a step that declares none."),
    optional("limits", LIMITS, "The limits of each run, where its mission sets none of that name."),
    optional("isolate", Bool, "Gives each step with `workspace: auto` a git worktree, as `--isolate` does."),
    optional("workspace_setup", Verbatim, "A command that is run in each new worktree, such as `npm ci`."),
    optional("notify", Verbatim, "A command that is run when a run needs a person, or ends."),
    optional("check", closed!("`check`":
        optional("ignore_paths", TEXTS, "Globs, from the project's root, of files whose mistakes are not reported."),
        optional("ignore_codes", TEXTS, "Codes that are not reported."),
    ), "What `kittyc check` leaves out."),
    optional("review", closed!("`review`":
        optional("command", Verbatim, "The review gate's command. The targets follow as arguments."),
        optional("report", Text, "Where the command leaves its JUnit XML: a file, a folder or a glob."),
        optional("timeout", Duration, "How long it may take."),
    ), "The review gate."),
    optional("findings", closed!("`findings`":
        optional("file_to", OneOf(&["files", "github"]), "Where findings are filed. `files` by default."),
    ), "What becomes of a retrospective's findings."),
);

const CHARTER: Shape = partial!("the charter's front matter":
    optional("mode", OneOf(&["autonomous", "human_in_command"]), "Who is in command of every mission.").watched(),
    optional("autonomous_allow_skip", Verbatim, "The clause that lets an autonomous mission skip its retrospective.").watched(),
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
    /// The same agents as `agents`, with all that is needed to start them.
    #[doc(hidden)]
    pub agent_setups: Agents,
    #[doc(hidden)]
    pub max_access: Option<Access>,
    #[doc(hidden)]
    pub limits: Limits,
    #[doc(hidden)]
    pub charter_text: Option<CharterText>,
    #[doc(hidden)]
    pub isolate: bool,
    #[doc(hidden)]
    pub workspace_setup: Option<String>,
    #[doc(hidden)]
    pub notify: Option<String>,
    pub(crate) ignored: Ignored,
    /// The project's entries under `agents`, as written.
    pub(crate) agent_entries: Vec<AgentEntry>,
}

#[derive(Debug)]
pub(crate) struct AgentEntry {
    pub name: crate::Span,
    /// The other entry or preset that it only names.
    pub alias_of: Option<String>,
}

/// The charter's rules in prose, without its front matter.
#[derive(Debug)]
pub struct CharterText {
    pub path: PathBuf,
    pub body: String,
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
        if !self.configured.iter().any(|configured| configured == name) {
            return None;
        }
        self.agents.get(name)
    }

    #[doc(hidden)]
    pub fn agent_setup_for(&self, name: &str) -> Option<&AgentSetup> {
        self.agent_for(name)?;
        self.agent_setups.get(name)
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
pub fn settings(db: &dyn Db) -> (Arc<Settings>, Vec<Diagnostic>) {
    let root = &db.environment().root;
    let mut out = Vec::new();
    let mut settings = Settings {
        charter: charter(db, &mut out),
        charter_text: charter_text(db),
        agent_setups: agents::presets(db, &mut out),
        ..Settings::default()
    };
    let text = |node: &Node| node.non_blank().map(str::to_owned);
    if let Some(source) = read(db, &root.join(CONFIG_FILE), &mut out) {
        let config = yaml::read(&source, CONFIG, Code::ConfigInvalid, &mut out);
        if let Some(key) = config.key("max_access") {
            let misplaced = Diagnostic::new(Code::SettingIgnored, "`max_access` is ignored here")
                .at(source.span(key.range.clone()), "")
                .help(format!("move it to `{SETTINGS_FILE}`"));
            out.push(misplaced);
        }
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
    if let Some(source) = read(db, &root.join(SETTINGS_FILE), &mut out) {
        add_own_settings(&mut settings, &source, &mut out);
    }
    for (name, setup) in &settings.agent_setups {
        settings.agents.insert(name.clone(), setup.basics());
    }
    out.extend(misnamed_files(db));
    (settings.into(), out)
}

fn add_own_settings(settings: &mut Settings, source: &Arc<Source>, out: &mut Vec<Diagnostic>) {
    let mut mistakes = Vec::new();
    let own = yaml::read(source, SETTINGS, Code::ConfigInvalid, &mut mistakes);
    out.extend(mistakes.into_iter().map(pointing_to_config));
    settings.agent_setups =
        agents::with_entries(&settings.agent_setups, source, own.get("agents"), out);
    for (name, entry) in own.get("agents").entries() {
        settings.configured.push(name.string());
        settings.agent_entries.push(AgentEntry {
            name: source.span(name.range.clone()),
            alias_of: entry.text().map(str::to_owned),
        });
    }
    settings.max_access = own.get("max_access").text().and_then(Access::parse);
    settings.limits = Limits::read(Some(own.get("limits")));
    settings.isolate = own.get("isolate").boolean().unwrap_or(false);
    settings.workspace_setup = own.get("workspace_setup").non_blank().map(str::to_owned);
    settings.notify = own.get("notify").non_blank().map(str::to_owned);
    settings.ignored = Ignored::read(source, own.get("check"), out);
    settings.files_to_github = own.get("findings").get("file_to").text() == Some("github");

    let review = own.get("review");
    if let Some(command) = review.get("command").non_blank() {
        settings.review.command = Some(command.to_owned());
    }
    settings.review.report = review.get("report").non_blank().map(str::to_owned);
    settings.review.timeout_ms = review.get("timeout").millis();
}

/// The mistake, with where its key belongs if that is one of `config.yaml`.
fn pointing_to_config(mut mistake: Diagnostic) -> Diagnostic {
    let path = mistake
        .details
        .get("field")
        .and_then(|field| field.as_str());
    let (Some(key), Block(config)) = (path.and_then(|path| path.rsplit('.').next()), CONFIG) else {
        return mistake;
    };
    let has_key =
        |section: &&Field| matches!(section.shape, Block(block) if block.field(key).is_some());
    if let Some(section) = config.all_fields().find(has_key) {
        mistake.help = Some(format!(
            "it belongs in `{CONFIG_FILE}`, under `{}:`",
            section.name
        ));
    }
    mistake
}

/// A warning for each file or folder that is probably meant to be one that kittyc reads.
fn misnamed_files(db: &dyn Db) -> Vec<Diagnostic> {
    const MISNAMED: [(&str, &str); 5] = [
        (".kittify/config.yml", CONFIG_FILE),
        (".kittify/kittyc.yml", SETTINGS_FILE),
        ("kittyc.yaml", SETTINGS_FILE),
        (".kittify/charter.md", CHARTER_FILE),
        (".kittify/policies", ".kittify/policy"),
    ];
    let root = &db.environment().root;
    let exists = |path: &str| {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let entries = db.folder(&normalize(&root.join(folder))).entries(db);
        entries.iter().any(|(entry, _)| entry == name)
    };
    let warning = |(written, meant): (&str, &str)| {
        Diagnostic::new(Code::SettingIgnored, format!("`{written}` is ignored"))
            .help(format!("kittyc reads `{meant}`"))
            .detail("file", root.join(written))
    };
    MISNAMED
        .into_iter()
        .filter(|(written, meant)| exists(written) && !exists(meant))
        .map(warning)
        .collect()
}

fn charter_text(db: &dyn Db) -> Option<CharterText> {
    let root = &db.environment().root;
    let mut files = [CHARTER_FILE].into_iter().chain(CONSTITUTION_FILES);
    let source = files.find_map(|file| read(db, &root.join(file), &mut vec![]))?;
    let body = yaml::after_front_matter(&source)
        .trim()
        .replace("\r\n", "\n");
    (!body.is_empty()).then(|| CharterText {
        path: source.path().to_owned(),
        body,
    })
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
        skip_clause: if is_text {
            clause.non_blank().map(str::to_owned)
        } else {
            None
        },
    }
}
