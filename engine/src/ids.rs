//! The names of things in a run, each with a type of its own.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use kittyc_compiler::Program;
use serde::{Deserialize, Serialize};

macro_rules! text_ids {
    ($($(#[$about:meta])* $name:ident;)*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> $name {
                $name(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

text_ids! {
    /// A step's `id` in the mission file.
    StepId;
    /// What tells the items of a `for_each` step apart: a work package's id, a short item itself, or its position.
    ItemKey;
    /// A task's path as logs and people spell it, such as `review[WP01]`. No two tasks of a run share one.
    TaskId;
    /// Such as `input:channel` or `audit:sign-off`. Logs call it `decision_id`.
    QuestionId;
    /// Only policy knows what a lane means, so to the engine it is a word.
    LaneName;
}

/// One part of the path from the top of a mission down to a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Step(StepId),
    Item(ItemKey),
    /// One pass through a loop, counted from 1.
    Round(u32),
}

impl StepId {
    /// The ids of the steps at the top of a mission, in dependency order.
    pub fn in_order(program: &Program) -> Vec<StepId> {
        StepId::of_steps(program, &program.tree.top_in_order)
    }

    pub(crate) fn of_steps(program: &Program, steps: &[usize]) -> Vec<StepId> {
        steps
            .iter()
            .map(|at| program.mission.steps[*at].id.as_str().into())
            .collect()
    }
}

impl TaskId {
    /// Spells the path of a task in this one. A step's id may be any text, even `review[WP01]`, and always
    /// names that step. So a longer path whose spelling is a step's id gets a `'` added until it is not.
    pub fn child(&self, segment: &Segment, is_step_id: impl Fn(&str) -> bool) -> TaskId {
        let mut text = match segment {
            Segment::Step(step) => format!("{self}/{}", escaped(step.as_str(), "/[#")),
            Segment::Item(item) => format!("{self}[{}]", escaped(item.as_str(), "[]")),
            Segment::Round(round) => format!("{self}#{round}"),
        };
        while is_step_id(&text) {
            text.push('\'');
        }
        TaskId(text.into())
    }
}

/// The text as a JSON string if it holds a character that would blur where its segment ends.
fn escaped(text: &str, separators: &str) -> String {
    let is_unclear = |c: char| separators.contains(c) || matches!(c, '"' | '\'') || c.is_control();
    if text.contains(is_unclear) {
        serde_json::Value::from(text).to_string()
    } else {
        text.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(id: &str) -> Segment {
        Segment::Step(id.into())
    }

    fn item(key: &str) -> Segment {
        Segment::Item(key.into())
    }

    fn spelt(path: &[Segment], step_ids: &[&str]) -> String {
        let [Segment::Step(first), inner @ ..] = path else {
            panic!("a path starts with a step");
        };
        let child =
            |parent: TaskId, segment| parent.child(segment, |text| step_ids.contains(&text));
        inner.iter().fold(first.as_str().into(), child).to_string()
    }

    #[test]
    fn a_path_reads_from_the_outside_in() {
        let nested = [
            step("fix"),
            item("src/a.rs"),
            Segment::Round(2),
            step("edit"),
        ];

        assert_eq!(spelt(&[step("review"), item("WP01")], &[]), "review[WP01]");
        assert_eq!(spelt(&nested, &[]), "fix[src/a.rs]#2/edit");
    }

    #[test]
    fn an_item_that_looks_like_two_is_quoted() {
        assert_eq!(spelt(&[step("a"), item("x"), item("y")], &[]), "a[x][y]");
        assert_eq!(spelt(&[step("a"), item("x][y")], &[]), r#"a["x][y"]"#);
    }

    #[test]
    fn an_item_gives_way_to_a_step_with_its_spelling() {
        let step_ids = ["a", "a[WP01]", "a[WP01]'"];

        assert_eq!(spelt(&[step("a[WP01]")], &step_ids), "a[WP01]");
        assert_eq!(spelt(&[step("a"), item("WP01")], &step_ids), "a[WP01]''");
    }
}
