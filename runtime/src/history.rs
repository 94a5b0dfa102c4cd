//! The decisions that a mission's log holds, and deciding them again.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use kittyc_compiler::{Call, Diagnostic, Outcome, Policy, Tree, Verdict};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::log::FORMAT;
use crate::log::row::{self, Class, Row};
use crate::parallel::{self, locked};
use crate::{Lane, MissionFolder, Project};

/// The working tree as it answered then. A question that was not asked then has no answer.
pub(crate) struct RecordedTree<'a> {
    answers: &'a BTreeMap<String, bool>,
    pub was_stumped: Cell<bool>,
}

impl<'a> RecordedTree<'a> {
    pub fn of(verdict: &'a Verdict) -> Self {
        RecordedTree {
            answers: &verdict.tree,
            was_stumped: Cell::new(false),
        }
    }

    fn answer(&self, question: &str, path: &str) -> bool {
        let answer = self.answers.get(&format!("{question}:{path}"));
        self.was_stumped
            .set(self.was_stumped.get() || answer.is_none());
        answer == Some(&true)
    }
}

impl Tree for RecordedTree<'_> {
    fn exists(&self, path: &str) -> bool {
        self.answer("exists", path)
    }

    fn is_file(&self, path: &str) -> bool {
        self.answer("is_file", path)
    }
}

/// The decisions that kittyc recorded in a lane row. None if another tool wrote the row.
pub(crate) fn decisions_of_move(row: &Row) -> Option<Vec<Verdict>> {
    #[derive(Deserialize)]
    struct Metadata {
        kittyc_decisions: Vec<Verdict>,
    }
    row.policy_metadata
        .json()
        .contains("\"kittyc_decisions\"")
        .then(|| row.policy_metadata.parse())?
        .map(|metadata: Metadata| metadata.kittyc_decisions)
}

/// What a caller acts on: the value, or which rules are broken and by what. Another rule with the same value is no change.
pub(crate) fn gist(outcome: &Outcome) -> Value {
    match outcome {
        Outcome::Chosen(choice) => choice.value.clone(),
        Outcome::Checked { violations } => violations.iter().map(|broken| json!({"rule": broken.rule, "subject": broken.pair.as_ref().map_or(broken.subject.clone(), |pair| json!(pair))})).collect(),
    }
}

#[derive(Default, Serialize)]
pub struct Replay {
    pub checked: usize,
    pub changed: Vec<Replayed>,
    pub undecidable: Vec<Replayed>,
    /// One damaged mission does not stop the others.
    #[serde(skip)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize)]
pub struct Replayed {
    pub mission_slug: String,
    pub event_id: String,
    pub decision: String,
    pub input: Value,
    pub was: Value,
    pub now: Value,
    /// The rule that now answers, or why nothing does.
    pub reason: String,
}

#[derive(Deserialize)]
struct Versioned {
    #[serde(default)]
    kittyc_format: Value,
}

type Redecided = Result<(Value, String), String>;

fn redecide(call: Result<Call, Box<Diagnostic>>, tree: &RecordedTree) -> Redecided {
    let outcome = call
        .and_then(|call| call.outcome(tree))
        .map_err(|error| error.message)?;
    let rule = if let Outcome::Chosen(choice) = &outcome {
        choice.rule.clone()
    } else {
        String::new()
    };
    if tree.was_stumped.get() {
        Err("it now asks the working tree something that was not recorded".to_owned())
    } else {
        Ok((gist(&outcome), rule))
    }
}

/// Decides the moves that another tool made unforced, and so took to be allowed.
struct ForeignMoves<'a> {
    project: &'a Project,
    policy: &'a Policy,
    decided: Mutex<HashMap<(Lane, Lane), Redecided>>,
    standard_policy: OnceLock<Option<Arc<Policy>>>,
}

impl ForeignMoves<'_> {
    fn redecide(&self, from: Lane, to: Lane) -> Redecided {
        let decide = |policy: &Policy| {
            let tree = RecordedTree {
                answers: &BTreeMap::new(),
                was_stumped: Cell::new(false),
            };
            redecide(
                policy.call("lane_edge", &json!({"from": from, "to": to})),
                &tree,
            )
        };
        let mut decided = locked(&self.decided);
        let decided = decided.entry((from, to)).or_insert_with(|| {
            let (verdict, rule) = decide(self.policy)?;
            if verdict == "allow" {
                return Ok((verdict, rule));
            }
            // Older versions of Spec Kitty had edges that the standard library has never had.
            // That such a move would now be refused is no change of the project's making.
            let standard = self
                .standard_policy
                .get_or_init(|| self.project.compiler().policy_of(&[]).value);
            let was_always_refused = standard
                .as_deref()
                .map(decide)
                .transpose()?
                .is_some_and(|(standard, _)| standard == verdict);
            if was_always_refused {
                return Ok((json!("allow"), String::new()));
            }
            Ok((verdict, rule))
        });
        decided.clone()
    }
}

/// Runs nothing and writes nothing.
pub fn replay(project: &Project, policy: &Policy, folders: &[MissionFolder]) -> Replay {
    let mut whole = Replay::default();
    let foreign_moves = ForeignMoves {
        project,
        policy,
        decided: Mutex::default(),
        standard_policy: OnceLock::new(),
    };
    for part in parallel::map(folders, |folder| {
        replay_mission(project, policy, folder, &foreign_moves)
    }) {
        whole.checked += part.checked;
        whole.changed.extend(part.changed);
        whole.undecidable.extend(part.undecidable);
        whole.diagnostics.extend(part.diagnostics);
    }
    whole
}

fn replay_mission(
    project: &Project,
    policy: &Policy,
    folder: &MissionFolder,
    foreign_moves: &ForeignMoves,
) -> Replay {
    let mut replay = Replay::default();
    let allow = json!("allow");
    let mut seen = FxHashSet::default();
    let mut visit = |row: &Row| {
        let class = row.class();
        let is_decision = class == Class::Typed && row.event_type.json() == "\"PolicyDecided\"";
        let Some(event_id) = row
            .event_id
            .text()
            .filter(|id| (is_decision || class == Class::Lane) && seen.insert(id.to_string()))
        else {
            return Ok(());
        };
        let mut note = |decision: &str, input: &dyn Fn() -> Value, was: &Value, now: &Redecided| {
            replay.checked += usize::from(now.is_ok());
            let (list, now, reason) = match now {
                Ok((now, _)) if now == was => return,
                Ok((now, rule)) => (&mut replay.changed, now.clone(), rule.clone()),
                Err(why) => (&mut replay.undecidable, Value::Null, why.clone()),
            };
            list.push(Replayed {
                mission_slug: folder.slug.clone(),
                event_id: event_id.to_string(),
                decision: decision.to_owned(),
                input: input(),
                was: was.clone(),
                now,
                reason,
            });
        };
        let recorded = match is_decision {
            true if row
                .payload
                .parse()
                .is_some_and(|payload: Versioned| payload.kittyc_format != FORMAT) =>
            {
                return Err((
                    kittyc_compiler::Code::LogFormatUnknown,
                    "a decision in a format that this kittyc does not read".to_owned(),
                ));
            }
            true => {
                Some(vec![row.payload.parse().ok_or_else(|| {
                    row::damaged("not a whole `PolicyDecided` event")
                })?])
            }
            false => decisions_of_move(row),
        };
        for verdict in recorded.iter().flatten() {
            note(
                &verdict.decision,
                &|| verdict.input.clone(),
                &gist(&verdict.outcome),
                &redecide(policy.call_again(verdict), &RecordedTree::of(verdict)),
            );
        }

        if recorded.is_none() && row.force.json() != "true" {
            let (from, to) = row
                .from_lane
                .parse()
                .zip(row.to_lane.parse())
                .ok_or_else(|| row::damaged("a move between lanes that do not exist"))?;
            let input = || json!({"from": from, "to": to});
            note(
                "lane_edge",
                &input,
                &allow,
                &foreign_moves.redecide(from, to),
            );
        }
        Ok(())
    };
    let (superseded, live) = folder.logs(project);
    let scanned = superseded
        .iter()
        .chain([&live])
        .try_for_each(|log| row::scan_file(log, &mut visit));
    replay
        .diagnostics
        .extend(scanned.err().into_iter().flat_map(|error| error.0));
    replay
}
