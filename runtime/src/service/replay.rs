//! The decisions that a mission's log holds, and deciding them again.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use kittyc_compiler::{
    Call, DecisionRecord, Diagnostic, Frozen, Outcome, Policy, Tree, Verdict, Violation, counted,
};
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::{Value, json};

use crate::raw_json::lenient;
use crate::store::row::{self, BadRow, Class, Row};
use crate::store::{self, Journal};
use crate::threads::{self, locked};
use crate::{Lane, MissionFolder, Project};

/// The working tree as it answered then. A question that was not asked then has no answer.
pub(crate) struct RecordedTree<'a> {
    answers: &'a BTreeMap<String, bool>,
    /// It has been asked such a question.
    lacked_answer: Cell<bool>,
}

impl<'a> RecordedTree<'a> {
    pub fn of(verdict: &'a Verdict) -> Self {
        RecordedTree {
            answers: &verdict.tree,
            lacked_answer: Cell::new(false),
        }
    }

    fn answer(&self, question: &str, path: &str) -> bool {
        let answer = self.answers.get(&format!("{question}:{path}"));
        if answer.is_none() {
            self.lacked_answer.set(true);
        }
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

/// What a caller acts on: the value, or which rules are broken and by what. Another rule with the same value is no change.
pub(crate) fn effective_answer(outcome: &Outcome) -> Value {
    let broken = |violation: &Violation| match &violation.pair {
        Some(pair) => json!({"rule": violation.rule, "subject": pair}),
        None => json!({"rule": violation.rule, "subject": violation.subject}),
    };
    match outcome {
        Outcome::Chosen(choice) => choice.value.clone(),
        Outcome::Checked { violations } => violations.iter().map(broken).collect(),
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

/// What today's policy makes of a past decision.
#[derive(Clone)]
enum Redecided {
    Answered {
        effective_answer: Value,
        rule: String,
    },
    Undecidable {
        why: String,
    },
}

fn redecide(call: Result<Call, Box<Diagnostic>>, tree: &RecordedTree) -> Redecided {
    match call.and_then(|call| call.outcome(tree)) {
        Err(error) => Redecided::Undecidable { why: error.message },
        Ok(_) if tree.lacked_answer.get() => Redecided::Undecidable {
            why: "it now asks the working tree something that was not recorded".to_owned(),
        },
        Ok(Outcome::Chosen(choice)) => Redecided::Answered {
            effective_answer: choice.value,
            rule: choice.rule,
        },
        Ok(checked) => Redecided::Answered {
            effective_answer: effective_answer(&checked),
            rule: String::new(),
        },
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
        let mut decided = locked(&self.decided);
        decided
            .entry((from, to))
            .or_insert_with(|| self.decide_edge(from, to))
            .clone()
    }

    fn decide_edge(&self, from: Lane, to: Lane) -> Redecided {
        let decide = |policy: &Policy| {
            let tree = RecordedTree {
                answers: &BTreeMap::new(),
                lacked_answer: Cell::new(false),
            };
            redecide(
                policy.call("lane_edge", &json!({"from": from, "to": to})),
                &tree,
            )
        };
        let is_block = |answer: &Redecided| matches!(answer, Redecided::Answered { effective_answer, .. } if effective_answer == "block");
        let now = decide(self.policy);
        if !is_block(&now) {
            return now;
        }
        // Older versions of Spec Kitty had edges that the standard library has never had.
        // That such a move would now be refused is no change of the project's making.
        let standard = self
            .standard_policy
            .get_or_init(|| self.project.compiler().policy_of(&[]).value);
        if standard
            .as_deref()
            .is_some_and(|standard| is_block(&decide(standard)))
        {
            return Redecided::Answered {
                effective_answer: json!("allow"),
                rule: String::new(),
            };
        }
        now
    }
}

/// Runs nothing and writes nothing.
pub fn replay(project: &Project, policy: &Policy, folders: &[MissionFolder]) -> Replay {
    let foreign_moves = ForeignMoves {
        project,
        policy,
        decided: Mutex::default(),
        standard_policy: OnceLock::new(),
    };
    let mut whole = Replay::default();
    for part in threads::map_in_parallel(folders, |folder| replay_mission(folder, &foreign_moves)) {
        whole.checked += part.checked;
        whole.changed.extend(part.changed);
        whole.undecidable.extend(part.undecidable);
        whole.diagnostics.extend(part.diagnostics);
    }
    whole
}

fn replay_mission(folder: &MissionFolder, foreign_moves: &ForeignMoves) -> Replay {
    let mut mission = MissionReplay {
        slug: &folder.slug,
        foreign_moves,
        own_policy: None,
        seen: FxHashSet::default(),
        replay: Replay::default(),
    };
    let logs = folder.logs(foreign_moves.project);
    for log in logs.superseded.iter().chain([&logs.live]) {
        if let Err(error) = row::scan_file(log, |row| mission.visit(row)) {
            mission.replay.diagnostics.extend(error.0);
            return mission.replay;
        }
    }
    // A journal keeps more than is needed here, so one is opened only if the log may have lost rows.
    if store::has_copies(foreign_moves.project, folder)
        && let Ok(journal) = Journal::open(foreign_moves.project, folder)
    {
        mission.replay.diagnostics.extend(journal.erased_warning());
        if let Err(error) = journal.erased_rows(|row| mission.visit(row)) {
            mission.replay.diagnostics.extend(error.0);
        }
    }
    mission.replay
}

struct MissionReplay<'a> {
    slug: &'a str,
    foreign_moves: &'a ForeignMoves<'a>,
    /// Today's policy with the run's own `policy` blocks, if its mission has any.
    own_policy: Option<Arc<Policy>>,
    /// The ids of the rows so far, since a merge may repeat one.
    seen: FxHashSet<String>,
    replay: Replay,
}

lenient!(Versioned { kittyc_format });
lenient!(WithSource { source });

impl MissionReplay<'_> {
    fn visit(&mut self, row: &Row) -> Result<(), BadRow> {
        let class = row.class();
        if row.event_type.is_text("MissionRunStarted")
            || row.event_type.is_text("MissionRunChanged")
        {
            self.take_mission_from(row);
        }
        let is_decision = class == Class::Typed && row.event_type.is_text("PolicyDecided");
        if !is_decision && !matches!(class, Class::Lane | Class::Retrospective) {
            return Ok(());
        }
        let Some(event_id) = row.event_id.text() else {
            return Ok(());
        };
        if !self.seen.insert(event_id.to_string()) {
            return Ok(());
        }
        if is_decision {
            self.check_record(&event_id, &decision_record(row)?);
        } else if let Some(verdicts) = row.decisions() {
            for verdict in &verdicts {
                self.check_verdict(&event_id, verdict);
            }
        } else if class == Class::Lane && !row.force.is_true() {
            let Some((from, to)) = row.from_lane.parse().zip(row.to_lane.parse()) else {
                return Err(BadRow::Damaged(
                    "a move between lanes that do not exist".to_owned(),
                ));
            };
            let now = self.foreign_moves.redecide(from, to);
            self.compare(
                &event_id,
                "lane_edge",
                || json!({"from": from, "to": to}),
                json!("allow"),
                now,
            );
        }
        Ok(())
    }

    /// A mission's own rules are part of its run, so they are replayed as they were, under today's project policy.
    fn take_mission_from(&mut self, row: &Row) {
        let WithSource { source } = row.payload.parse().unwrap_or_default();
        let Some(source) = source.parse::<Frozen>().filter(Frozen::needs_format_2) else {
            return;
        };
        self.own_policy =
            source.policy_under(&self.foreign_moves.project.root, self.foreign_moves.policy);
    }

    fn check_record(&mut self, event_id: &str, record: &DecisionRecord) {
        for verdict in record.verdicts() {
            self.check_verdict(event_id, &verdict);
        }
        if record.omitted_calls > 0 {
            let why = format!(
                "the log had no room for {} of it",
                counted(record.omitted_calls, "more call")
            );
            self.compare(
                event_id,
                &record.first.decision,
                || Value::Null,
                Value::Null,
                Redecided::Undecidable { why },
            );
        }
    }

    fn check_verdict(&mut self, event_id: &str, verdict: &Verdict) {
        let now = redecide(
            self.own_policy
                .as_deref()
                .unwrap_or(self.foreign_moves.policy)
                .call_again(verdict),
            &RecordedTree::of(verdict),
        );
        self.compare(
            event_id,
            &verdict.decision,
            || verdict.input.clone(),
            effective_answer(&verdict.outcome),
            now,
        );
    }

    fn compare(
        &mut self,
        event_id: &str,
        decision: &str,
        input: impl Fn() -> Value,
        was: Value,
        now: Redecided,
    ) {
        let (list, now, reason) = match now {
            Redecided::Answered {
                effective_answer,
                rule,
            } => {
                self.replay.checked += 1;
                if effective_answer == was {
                    return;
                }
                (&mut self.replay.changed, effective_answer, rule)
            }
            Redecided::Undecidable { why } => (&mut self.replay.undecidable, Value::Null, why),
        };
        list.push(Replayed {
            mission_slug: self.slug.to_owned(),
            event_id: event_id.to_owned(),
            decision: decision.to_owned(),
            input: input(),
            was,
            now,
            reason,
        });
    }
}

fn decision_record(row: &Row) -> Result<DecisionRecord, BadRow> {
    let Versioned { kittyc_format } = row.payload.parse().unwrap_or_default();
    row::check_format(kittyc_format)?;
    row.payload
        .parse()
        .ok_or_else(|| BadRow::Damaged("not a whole `PolicyDecided` event".to_owned()))
}
