//! The keys of a mission file.

mod flow;
mod testing;

pub use self::flow::LIMITS;
use self::flow::{COMMON_FLOW, MISSION_FLOW, STEP_FLOW};
use super::document::BUILT_IN_KEYS;
use super::legacy;
use crate::yaml::Node;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{Block, Field, Others, TEXTS, closed, optional, required};

pub const LANES: &[&str] = &[
    "planned",
    "claimed",
    "in_progress",
    "for_review",
    "in_review",
    "approved",
    "done",
    "blocked",
    "canceled",
];
pub const STRICTNESS: Shape = OneOf(&["off", "medium", "max"]);

const ACTOR: Shape = closed!("an actor":
    required("actor_type", OneOf(&["human", "llm", "service"]), "What kind of actor it is."),
    optional("actor_id", Text, "Who it is."),
);

const RACI: Shape = closed!("`raci`":
    required("responsible", ACTOR, "Who does the step."),
    required("accountable", ACTOR, "The human who answers for it."),
    optional("consulted", List(&ACTOR), "Who is asked."),
    optional("informed", List(&ACTOR), "Who is told."),
);

const COMMON_STEP: &[Field] = &[
    required(
        "id",
        NonEmpty,
        "The name by which other steps refer to this one.",
    ),
    required(
        "title",
        NonEmpty,
        "One line that says what the step is for.",
    ),
    optional(
        "description",
        Text,
        "More about the step. With the title, it is the prompt if there is no other.",
    ),
    optional("depends_on", TEXTS, "The steps that must finish first.").mistaken_as(&[
        "needs",
        "after",
        "requires",
        "dependencies",
        "depends",
    ]),
    optional(
        "when",
        Verbatim,
        "An expression. If it is false the step is skipped, and those after it go on.",
    )
    .mistaken_as(&["if", "condition", "only_if"]),
    optional(
        "attempts",
        Integer(1, 1000),
        "How often the step is tried, in all.",
    )
    .mistaken_as(&["retries", "retry", "max_attempts"]),
    optional(
        "rework",
        Text,
        "An earlier step to go back to when this one fails or is rejected.",
    ),
    optional(
        "raci",
        RACI,
        "Who is responsible and accountable. It is recorded and changes nothing else.",
    ),
    optional("raci_override_reason", Text, "Why `raci` is given."),
];

pub const ACCESS: Shape = OneOf(&["read", "edit", "shell"]);

/// An advisory audit is done by an agent, so it has these too.
const AGENT_STEP: &[Field] = &[
    optional(
        "access",
        ACCESS,
        "What the agent may do: `read` files, also `edit` them, or also use a `shell`.",
    )
    .recent(),
    optional(
        "model",
        Verbatim,
        "The model, as the agent's own flag takes it.",
    )
    .recent(),
];

const LANE_MOVES: Shape = closed!("`lanes`":
    optional("start", List(&OneOf(LANES)), "The lanes that the work package goes through as the step starts."),
    optional("done", OneOf(LANES), "Its lane when the step succeeds."),
    optional("failed", OneOf(LANES), "Its lane when the step fails."),
);

const WORK_STEP: &[Field] = &[
    optional(
        "run",
        Verbatim,
        "A shell command, run by `sh -c` in the project's root.",
    ).mistaken_as(&["command", "cmd", "script", "bash"]),
    optional(
        "agent_profile",
        Text,
        "The profile of the agent that does this step.",
    ),
    optional(
        "agent-profile",
        Text,
        "Another spelling of `agent_profile`, which wins over it.",
    ),
    optional(
        "contract_ref",
        Text,
        "The id of a step contract for the agent to follow.",
    ),
    optional(
        "requires_inputs",
        TEXTS,
        "Inputs that are asked for before the step.",
    ),
    optional(
        "prompt",
        Text,
        "What the agent is told. It may hold `${{ expressions }}`.",
    ),
    optional("prompt_template", Text, "A file that holds the prompt."),
    optional("produces", TEXTS, "The documents that the step writes in the mission's folder, or `work_packages`. If they are written already, it is skipped.").recent(),
    optional("reads", List(&Verbatim), "The files that the step builds on, as paths or globs. The agent is told to read them, and the glossary gate checks them.").recent(),
    optional(
        "expected_output",
        Text,
        "What the agent should produce. It is added to the prompt.",
    ),
    optional(
        "env",
        Dictionary(&Verbatim),
        "Environment variables. Their values may hold `${{ expressions }}`.",
    ),
    optional(
        "ensures",
        List(&Verbatim),
        "Expressions that must hold afterwards.",
    ),
    optional(
        "verify",
        Verbatim,
        "A shell command that must pass afterwards.",
    ),
    optional(
        "timeout",
        Duration,
        "How long each of the step's commands may take, such as `30s`.",
    ),
    optional(
        "once",
        Bool,
        "Never repeat the step after a crash or a rework, unless `--rerun` says so.",
    ),
    FOR_EACH,
    optional(
        "lanes",
        LANE_MOVES,
        "With `for_each`, how the step moves its work package.",
    ),
    optional(
        "glossary_check",
        Verbatim,
        "`false` or `disabled` turns the glossary gate off for this step.",
    ),
    optional(
        "glossary_check_strictness",
        STRICTNESS,
        "Which glossary conflicts block this step.",
    ),
    optional(
        "critical_step",
        Bool,
        "Glossary conflicts in this step are more severe.",
    ),
    optional(
        "glossary_watch_terms",
        TEXTS,
        "Terms that are checked even if the text lacks them.",
    ),
    optional(
        "glossary_aliases",
        Dictionary(&Text),
        "Words that stand for a glossary term, such as `WP: work package`.",
    ),
    optional(
        "glossary_exclude_terms",
        TEXTS,
        "Terms that are never checked.",
    ),
    optional(
        "glossary_fields",
        TEXTS,
        "The parts of the step that the glossary gate reads.",
    ),
];

const DIMENSIONS: Shape = closed!("`dimensions`":
    required("user_customer_impact", Score, "From 0 to 3."),
    required("architectural_system_impact", Score, "From 0 to 3."),
    required("data_security_compliance_impact", Score, "From 0 to 3."),
    required("operational_reliability_impact", Score, "From 0 to 3."),
    required("financial_commercial_impact", Score, "From 0 to 3."),
    required("cross_team_blast_radius", Score, "From 0 to 3."),
);

const HARD_TRIGGERS: &[&str] = &[
    "production_data_destructive",
    "security_privacy_access_control",
    "legal_compliance_regulatory",
    "billing_financial_commitment",
    "architecture_foundation",
];

const AUDIT_REQUIRED: &[Field] = &[
    required(
        "trigger_mode",
        OneOf(&["manual", "post_merge", "both"]),
        "Write `manual`; it has no effect.",
    ),
    required(
        "enforcement",
        OneOf(&["advisory", "blocking"]),
        "`blocking` asks a person; `advisory` asks an agent.",
    ),
];

const AUDIT_OPTIONAL: &[Field] = &[
    optional("label", Text, "A short name for the audit."),
    optional("metadata", Dictionary(&Any), "Anything of your own."),
];

const AUDIT: &[Field] = &[
    required(
        "audit",
        Shape::Block(&Block {
            noun: "`audit`",
            fields: &[AUDIT_REQUIRED, AUDIT_OPTIONAL],
            others: Others::Refused,
        }),
        "For an approval, write `audit: {trigger_mode: manual, enforcement: blocking}`.",
    ),
    optional(
        "significance",
        closed!("`significance`":
            required("dimensions", DIMENSIONS, "Six scores."),
            optional("hard_triggers", List(&OneOf(HARD_TRIGGERS)), "Any of these makes the audit highly significant."),
        ),
        "How much is at stake. The `significance` policy decides from it whether a person is asked.",
    ),
];

const FOR_EACH: Field = optional(
    "for_each",
    WordOrCode(
        &["work_packages"],
        "`work_packages`, or an expression that gives a list",
    ),
    "Do the step for each `item` of a list. `work_packages` goes through those in dependency order.",
);

pub const STEP: Shape = Shape::Block(&Block {
    noun: "a step",
    fields: &[COMMON_STEP, WORK_STEP, AGENT_STEP, STEP_FLOW, COMMON_FLOW],
    others: Others::Questioned(&[
        (AUDIT, "to an entry of `audit_steps`"),
        (
            AUDIT_REQUIRED,
            "under `audit`, in an entry of `audit_steps`",
        ),
    ]),
});

pub const AUDIT_STEP: Shape = Shape::Block(&Block {
    noun: "an audit step",
    fields: &[COMMON_STEP, AUDIT, AGENT_STEP, &[FOR_EACH], COMMON_FLOW],
    others: Others::Questioned(&[
        (WORK_STEP, "to an entry of `steps`"),
        (AUDIT_REQUIRED, "under `audit`"),
    ]),
});

/// The types of an input that are no types of the policy language.
pub const PLAIN_INPUT_TYPES: &[&str] = &["string", "path", "url", "boolean", "integer"];

const INPUT_NAME: Field = required("name", NonEmpty, "It is `inputs.NAME` in expressions.");

const INPUT_DETAILS: &[Field] = &[
    optional(
        "required",
        Bool,
        "`true` asks for it before the first step. `false` lets it stay `none`.",
    ),
    optional(
        "recommended",
        Bool,
        "With `required: false`: ask for it on a terminal, and otherwise warn that it is missing.",
    ),
    optional("description", Text, "The question that asks for it."),
    optional("options", List(&Verbatim), "The only values allowed."),
];

const ABOUT_DEFAULT: &str = "Its value if `--input` gives none.";

const INPUT: Shape = Shape::Block(&Block {
    noun: "an input",
    fields: &[
        &[
            INPUT_NAME,
            optional(
                "type",
                WordOrCode(PLAIN_INPUT_TYPES, "a type"),
                "`string` (the default), `path`, `url`, `boolean`, `integer`, or any type of the policy language, given as JSON.",
            ),
        ],
        INPUT_DETAILS,
        &[optional(
            "default",
            Typed("a value of the input's type"),
            ABOUT_DEFAULT,
        )],
    ],
    others: Others::Refused,
});

/// An input of the older dialects, which have no types of the policy language.
pub const PLAIN_INPUT: Shape = Shape::Block(&Block {
    noun: "an input",
    fields: &[
        &[
            INPUT_NAME,
            optional("type", OneOf(PLAIN_INPUT_TYPES), "`string` by default."),
        ],
        INPUT_DETAILS,
        &[optional("default", Verbatim, ABOUT_DEFAULT)],
    ],
    others: Others::Refused,
});

const GLOSSARY: Shape = closed!("`glossary`":
    optional("enabled", Bool, "`false` turns the glossary gate off, except where a step turns it on."),
    optional("strictness", STRICTNESS, "Which glossary conflicts block a step."),
);

const MAX_PARALLEL: Field = optional(
    "max_parallel",
    Integer(1, 1024),
    "How many steps may run at once. 1 by default.",
);

const GLOSSARY_SETTING: Field = optional(
    "glossary",
    GLOSSARY,
    "The glossary gate's settings for this mission.",
);

const SETTINGS: &[Field] = &[MAX_PARALLEL, GLOSSARY_SETTING];

const BASED_ON: &[Field] = &[optional(
    "based_on",
    OneOf(BUILT_IN_KEYS),
    "The built-in mission that this is a copy of. It uses that mission's command templates, and can go on in its folders.",
).recent()];

const CONTENT: &[Field] = &[
    required(
        "steps",
        NonEmptyList(&Step(|| STEP)),
        "A list of steps, of which the last is `retrospective`.",
    ),
    optional(
        "audit_steps",
        List(&AUDIT_STEP),
        "Approvals and advisory reviews.",
    ),
    optional(
        "inputs",
        List(&INPUT),
        "Values that a person gives to a run.",
    ),
];

const HEADER: Shape = Shape::Block(&Block {
    noun: "`mission`",
    fields: &[
        &[
            required(
                "key",
                NonEmpty,
                "The name by which `kittyc run` finds the mission.",
            ),
            required("name", NonEmpty, "Its name for people."),
            required("version", NonEmpty, "Any text, such as \"1.0.0\"."),
            optional("description", Text, "What the mission is for."),
        ],
        SETTINGS,
        BASED_ON,
    ],
    others: Others::Questioned(&[(CONTENT, "at the top level, with no indentation")]),
});

const STEP_KEYS: [(&[Field], &str); 2] = [
    (COMMON_STEP, "to a step; indent it"),
    (WORK_STEP, "to a step; indent it"),
];

pub const MISSION: Shape = Shape::Block(&Block {
    noun: "a mission",
    fields: &[
        &[required("mission", HEADER, "Its key, name and version.")],
        CONTENT,
        MISSION_FLOW,
        &[GLOSSARY_SETTING],
        legacy::TOLERATED_HEADER,
        legacy::TOLERATED,
    ],
    others: Others::Questioned(&[(SETTINGS, "under `mission`"), STEP_KEYS[0], STEP_KEYS[1]]),
});

/// A file with no `mission` block.
pub const SHORTHAND: Shape = Shape::Block(&Block {
    noun: "a mission",
    fields: &[
        &[
            optional(
                "key",
                Text,
                "The name by which `kittyc run` finds it; else `name`, else its folder's.",
            ),
            optional("name", Text, "Its name for people."),
            optional("version", Verbatim, "\"1.0.0\" by default."),
            optional("description", Text, "What the mission is for."),
            optional("mission", HEADER, "Its key, name and version."),
        ],
        SETTINGS,
        BASED_ON,
        CONTENT,
        MISSION_FLOW,
        legacy::TOLERATED,
    ],
    others: Others::Questioned(&STEP_KEYS),
});

/// Whether a validated mission has a key that a reader of format 1 would ignore, and so run another mission.
pub fn has_flow_keys(root: &Node) -> bool {
    let has_any = |node: &Node, fields: &[Field]| {
        let is_given = |field: &&Field| node.key(field.name).is_some();
        let mut given = fields.iter().filter(is_given);
        given.any(|field| field.name != "tests" && !field.fits_format_1(node.get(field.name)))
    };
    let mut entries = root
        .get("steps")
        .items()
        .iter()
        .chain(root.get("audit_steps").items());
    has_any(root, MISSION_FLOW)
        || entries.any(|step| has_any(step, STEP_FLOW) || has_any(step, COMMON_FLOW))
}
