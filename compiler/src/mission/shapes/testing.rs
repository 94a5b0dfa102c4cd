//! The keys of a mission's `tests` and `invariants`.

use super::LANES;
use crate::mission::test_case::FailureCause;
use crate::yaml::Node;
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{closed, optional, required};

const FAILURE: Shape = closed!("a failure":
    required("step", Verbatim, "The step that fails."),
    optional("attempt", Integer(1, 1000), "The one attempt that fails. Left out: each of them."),
    optional("by", OneOf(&FailureCause::NAMES), "What fails it. `work` by default."),
);

const PACKAGE: Shape = closed!("a work package":
    required("id", Verbatim, "Such as `WP01`."),
    optional("title", Verbatim, "Its title."),
    optional("lane", OneOf(LANES), "Its lane at the start. `planned` by default."),
    optional("dependencies", List(&Verbatim), "The ids of the earlier packages that it waits for."),
);

pub const TEST: Shape = closed!("a test":
    required("name", Verbatim, "What the test shows."),
    optional("inputs", Dictionary(&Typed("a value of the input's type")), "The run's inputs."),
    optional("answers", Dictionary(&Typed("a value of the step's type")), "What each step gives, by its id; `approve` or `reject` for an audit. `{each: [...]}` gives one for each time that it runs."),
    optional("changes", Dictionary(&List(&Verbatim)), "The paths that each step changes, by its id. They are judged by `writes` and by the `changes` policy."),
    optional("fails", List(&TextOr(&FAILURE)), "The steps that fail at each attempt, or `{step: ID, attempt: N}` for one attempt."),
    optional("order", List(&Verbatim), "The order in which steps that run side by side end."),
    optional("jobs", Integer(1, 1024), "How many steps run at once, as with `run --jobs`."),
    optional("isolate", Bool, "`true` plays the run as with `run --isolate`."),
    optional("files", List(&Verbatim), "The files that exist, from the project's root or the mission's folder."),
    optional("work_packages", List(&TextOr(&PACKAGE)), "The work packages."),
    optional("expect", List(&Verbatim), "Conditions that must hold at the end. They may name any step."),
    optional("ends", OneOf(&["completed", "failed", "rejected", "paused", "any"]), "The run's state at the end. `completed` by default."),
);

/// Not a list of files or of commands.
pub fn are_tests(value: &Node) -> bool {
    let Block(test) = TEST else { return false };
    let is_test = |item: &Node| {
        let has_only_a_name = item.entries().len() == 1 && item.key("name").is_some();
        let mut other_keys = test.all_fields().filter(|field| field.name != "name");
        has_only_a_name
            || other_keys.any(|field| item.key(field.name).is_some())
            || item.key(crate::spelling::HOLE).is_some()
    };
    value.is_list() && (value.items().is_empty() || value.items().iter().any(is_test))
}

pub const INVARIANT: Shape = closed!("an invariant":
    required("name", NonEmpty, "What it promises, such as `approved_first`."),
    optional("before", Verbatim, "The step at whose start it must hold."),
    optional("at", OneOf(&["end"]), "With `end`, it must hold whenever the run stops, other than to ask."),
    required("holds", Verbatim, "The condition. It may name any step."),
);

/// Not a list of sentences.
pub fn are_invariants(value: &Node) -> bool {
    let is_invariant = |item: &Node| {
        let mut keys = ["holds", "before", "at", crate::spelling::HOLE].into_iter();
        keys.any(|key| item.key(key).is_some())
    };
    is_invariant(value)
        || (value.is_list() && value.items().is_empty())
        || value.items().iter().any(is_invariant)
        || value.entries().iter().any(|(_, named)| is_invariant(named))
}
