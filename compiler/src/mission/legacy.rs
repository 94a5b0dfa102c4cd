//! The two older dialects, state machines and phases. They are checked as what they are, and not run.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::compiling::Compiling;
use super::scope::Place;
use super::shapes::PLAIN_INPUT;
use crate::policy::check::Found;
use crate::yaml::Node;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{Block, Field, Others, TEXTS, closed, optional, required};
use crate::yaml::syntax::{self, Syntax};
use crate::{Code, Diagnostic, Mention, Policy, Source};

const OLDER: &str = "A key of an older dialect. Beside `steps` it has no effect.";

macro_rules! tolerated {
    ($($name:literal)*) => { &[$(optional($name, Any, OLDER)),*] };
}

/// These stand apart from the rest, since a mission with no `mission` block gives them a meaning.
pub const TOLERATED_HEADER: &[Field] = tolerated!("name" "description" "version");

pub const TOLERATED: &[Field] = tolerated!(
    "initial" "states" "transitions" "guards" "outputs" "domain" "workflow" "artifacts"
    "paths" "validation" "mcp_tools" "agent_context" "task_metadata" "commands" "task_types"
);

const STATE: Shape = closed!("a state":
    required("name", NonEmpty, ""),
    optional("display_name", Text, ""),
    optional("on_enter", TEXTS, ""),
    optional("on_exit", TEXTS, ""),
);

const TRANSITION: Shape = closed!("a transition":
    required("trigger", NonEmpty, ""),
    required("dest", NonEmpty, "The state that it leads to."),
    optional("source", TEXTS, "The states that it leaves."),
    optional("conditions", TEXTS, "Guards that must all hold."),
    optional("unless", TEXTS, "Guards of which none may hold."),
    optional("before", TEXTS, ""),
    optional("after", TEXTS, ""),
);

const OUTPUT: Shape = closed!("an output":
    required("name", NonEmpty, ""),
    required("type", OneOf(&["artifact", "report", "data"]), ""),
    optional("path", Text, ""),
    optional("phase", Text, ""),
    optional("description", Text, ""),
);

const HEADER: Shape = closed!("`mission`": required("name", Text, ""), required("version", Text, ""), required("description", Text, ""));
const GUARD: Shape =
    closed!("a guard": required("description", Text, ""), required("check", Text, ""));

const MACHINE_FIELDS: &[Field] = &[
    required("mission", HEADER, ""),
    required("initial", NonEmpty, "The first state."),
    required("states", NonEmptyList(&STATE), ""),
    required("transitions", NonEmptyList(&TRANSITION), ""),
    optional("guards", Dictionary(&GUARD), ""),
    optional("inputs", List(&PLAIN_INPUT), ""),
    optional("outputs", List(&OUTPUT), ""),
];

const PHASE: Shape =
    closed!("a phase": required("name", Text, ""), required("description", Text, ""));
const NEEDED: Shape =
    closed!("this block": optional("required", TEXTS, ""), optional("optional", TEXTS, ""));
const VALIDATION: Shape =
    closed!("`validation`": optional("checks", TEXTS, ""), optional("custom_validators", Bool, ""));
const TOOLS: Shape = closed!("`mcp_tools`":
    optional("required", TEXTS, ""), optional("recommended", TEXTS, ""), optional("optional", TEXTS, ""),
);
const TASK_TYPE: Shape =
    closed!("a task type": optional("agent_role", Text, ""), optional("description", Text, ""));
const PATHS: Shape = Shape::Block(&Block {
    noun: "`paths`",
    fields: &[&[
        optional("workspace", Text, ""),
        optional("tests", Text, ""),
        optional("deliverables", Text, ""),
        optional("documentation", Text, ""),
        optional("data", Text, ""),
    ]],
    others: Others::Questioned(&[]),
});

const PHASE_FIELDS: &[Field] = &[
    required("name", Text, ""),
    required("description", Text, ""),
    required("version", Text, "Three numbers, such as \"1.0.0\"."),
    required(
        "domain",
        OneOf(&["software", "research", "writing", "seo", "other"]),
        "",
    ),
    required(
        "workflow",
        closed!("`workflow`": required("phases", NonEmptyList(&PHASE), "")),
        "",
    ),
    required("artifacts", NEEDED, ""),
    optional("paths", PATHS, ""),
    optional("validation", VALIDATION, ""),
    optional("mcp_tools", TOOLS, ""),
    optional("agent_context", Text, ""),
    optional("task_metadata", NEEDED, ""),
    optional(
        "commands",
        Dictionary(&closed!("a command": required("prompt", Text, ""))),
        "",
    ),
    optional("task_types", Dictionary(&TASK_TYPE), ""),
];

const NOUN: &str = "a state-machine mission";
pub const MACHINE: Shape = Shape::Block(&Block {
    noun: NOUN,
    fields: &[MACHINE_FIELDS, TOLERATED_HEADER, TOLERATED],
    others: Others::Questioned(&[]),
});
pub const MACHINE_WITH_PHASES: Shape = Shape::Block(&Block {
    noun: NOUN,
    fields: &[MACHINE_FIELDS, PHASE_FIELDS],
    others: Others::Questioned(&[]),
});
pub const PHASES: Shape = Shape::Block(&Block {
    noun: "a mission of phases",
    fields: &[
        PHASE_FIELDS,
        tolerated!("mission" "initial" "guards" "inputs" "outputs"),
    ],
    others: Others::Refused,
});

pub fn check(source: &Arc<Source>, root: &Node, policy: &Policy, found: &mut Found) {
    let version = root.get("version");
    let is_three_numbers = |text: &str| {
        text.split('.')
            .map(|part| part.parse::<u64>().is_ok())
            .eq([true; 3])
    };
    if root.key("workflow").is_some() && version.text().is_some_and(|text| !is_three_numbers(text))
    {
        let wrong = Diagnostic::new(Code::YamlMalformed, "`version` must be three numbers");
        found.diagnostics.push(
            wrong
                .at(source.span(version.range.clone()), "")
                .help("write it like \"1.0.0\""),
        );
    }
    check_states(source, root, found);
    let transitions = root.get("transitions").items();
    let conditions = transitions
        .iter()
        .flat_map(|t| [t.get("conditions"), t.get("unless")])
        .flat_map(Node::items);
    let documented = root
        .get("guards")
        .entries()
        .iter()
        .map(|(_, guard)| guard.get("check"));
    for guard in conditions.chain(documented).filter_map(syntax::Text::read) {
        Compiling {
            source,
            policy,
            place: Place::default(),
            found,
        }
        .guard(guard);
    }
}

fn check_states(source: &Arc<Source>, root: &Node, found: &mut Found) {
    let span = |node: &Node| source.span(node.range.clone());
    let mut states: FxHashMap<&str, &Node> = FxHashMap::default();
    for name in root
        .get("states")
        .items()
        .iter()
        .map(|state| state.get("name"))
    {
        let Some(text) = name.text() else { return };
        if let Some(first) = states.insert(text, name) {
            let twice =
                Diagnostic::new(Code::StateInvalid, format!("two states are named `{text}`"));
            found.diagnostics.push(
                twice
                    .at(span(name), "again here")
                    .at(span(first), "first here")
                    .help("rename one"),
            );
        }
    }
    let transitions = root.get("transitions").items();
    let sources = transitions
        .iter()
        .flat_map(|transition| transition.get("source").items());
    let targets = transitions
        .iter()
        .map(|transition| transition.get("dest"))
        .chain([root.get("initial")]);
    for name in sources
        .filter(|name| name.text() != Some("*"))
        .chain(targets)
        .filter(|_| !states.is_empty())
    {
        let Some(text) = name.text() else { continue };
        match states.get(text) {
            Some(state) => found.mentions.push(Mention {
                at: span(name),
                definition: span(state),
            }),
            None => found.report(
                Diagnostic::new(Code::StateInvalid, format!("no state is named `{text}`"))
                    .at(span(name), "")
                    .suggest(text, states.keys().copied())
                    .help("add it to `states`"),
            ),
        }
    }
}
