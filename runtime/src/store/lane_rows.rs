//! The rows about work packages, as Spec Kitty writes them, sorted by package so that one can be looked up alone.

use std::hash::BuildHasher;

use hashbrown::hash_table::{Entry, HashTable};
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use rustc_hash::FxBuildHasher;

use super::GateFindings;
use super::attempt_files::is_attempt_reference;
use super::row::{BadRow, Row};
use crate::raw_json::{Raw, lenient};
use crate::{Lane, encoding};

#[derive(Default)]
pub struct LaneRows {
    /// In the order of the file.
    moves: Vec<MoveRow>,
    /// How many of those `index_new_moves` has been through.
    indexed: usize,
    /// The position of the first move with each event id. A merge may repeat a row, and the first copy counts.
    by_event_id: HashTable<u32>,
    packages: IndexMap<String, PackageRows, FxBuildHasher>,
    /// Each name is kept once, since a long log has the same few in most rows.
    builders: IndexSet<String, FxBuildHasher>,
}

#[derive(Default)]
struct PackageRows {
    /// Positions in `LaneRows::moves`.
    moves: Vec<u32>,
    annotations: Vec<Annotation>,
    has_linked_move: bool,
}

pub struct MoveRow {
    event_id: Box<str>,
    /// Its position in `LaneRows::packages`.
    package: u32,
    pub at: Timestamp,
    pub from: Lane,
    pub to: Lane,
    pub is_forced: bool,
    /// The `lanes` of a mission's step have made it.
    pub is_by_step: bool,
    /// A move to `canceled` for a reason that a person gave.
    pub is_canceled_on_purpose: bool,
    /// Who made a move that builds the package: one to `in_progress` or to `for_review`. It is a position in
    /// `LaneRows::builders`.
    builder: Option<u32>,
    /// Boxed, because most rows have none of these.
    rare: Option<Box<RareFields>>,
}

struct RareFields {
    follows: Option<Vec<String>>,
    review_ref: Option<String>,
    /// The row's `policy_metadata` as JSON, if it holds the review gate's report.
    gate_metadata: Option<Box<str>>,
    /// As JSON.
    baseline: Option<Box<str>>,
}

pub struct Annotation {
    event_id: Box<str>,
    pub at: Timestamp,
    /// As JSON, if it says anything of subtasks.
    pub subtasks_delta: Option<Box<str>>,
}

impl MoveRow {
    /// The ids of the moves that this one was made after. Only kittyc's own rows say.
    pub fn follows(&self) -> Option<&[String]> {
        self.rare.as_ref()?.follows.as_deref()
    }

    pub fn review_ref(&self) -> Option<&str> {
        self.rare.as_ref()?.review_ref.as_deref()
    }

    /// The baseline that was taken for this move.
    pub fn baseline(&self) -> Option<serde_json::Value> {
        serde_json::from_str(self.rare.as_ref()?.baseline.as_ref()?).ok()
    }

    pub fn gate_findings(&self) -> Option<GateFindings> {
        GateFindings::in_metadata(self.rare.as_ref()?.gate_metadata.as_ref()?)
    }
}

fn required<T>(value: Option<T>, name: &str, raw: Raw) -> Result<T, BadRow> {
    value.ok_or_else(|| {
        BadRow::Damaged(if raw.is_set() {
            format!(
                "a work package's row whose `{name}` cannot be {}",
                encoding::excerpt(raw.json())
            )
        } else {
            format!("a work package's row with no `{name}`")
        })
    })
}

impl LaneRows {
    pub fn read_move(&mut self, row: &Row) -> Result<(), BadRow> {
        let package = required(row.wp_id.text(), "wp_id", row.wp_id)?;
        let event_id = required(row.event_id.text(), "event_id", row.event_id)?;
        let at = required(row.time(), "at", row.at)?;
        let from = required(row.from_lane.variant(), "from_lane", row.from_lane)?;
        let to = required(row.to_lane.variant(), "to_lane", row.to_lane)?;
        let package = self.package_position(&package) as u32;
        let builder = builder(row, from, to).map(|name| self.builders.insert_full(name).0 as u32);
        self.moves.push(MoveRow {
            event_id: event_id.into(),
            package,
            at,
            from,
            to,
            is_forced: row.force.is_true(),
            is_by_step: is_attempt_reference(row.reason.json().trim_matches('"')),
            is_canceled_on_purpose: to == Lane::Canceled && has_operators_reason(row),
            builder,
            rare: rare_fields(row, to),
        });
        Ok(())
    }

    /// Who made this move, if it is one that builds the package.
    pub fn builder_of(&self, row: &MoveRow) -> Option<&str> {
        Some(&self.builders[row.builder? as usize])
    }

    /// Call this after reading. A long log is indexed much faster in one pass than row by row.
    pub fn index_new_moves(&mut self) {
        let id_at = |position: &u32| &self.moves[*position as usize].event_id;
        let hash_at = |position: &u32| FxBuildHasher.hash_one(id_at(position));
        self.by_event_id
            .reserve(self.moves.len() - self.indexed, hash_at);
        for (position, row) in (self.indexed as u32..).zip(&self.moves[self.indexed..]) {
            let is_same = |other: &u32| *id_at(other) == row.event_id;
            if let Entry::Vacant(entry) =
                self.by_event_id.entry(hash_at(&position), is_same, hash_at)
            {
                entry.insert(position);
                let package = &mut self.packages[row.package as usize];
                package.moves.push(position);
                package.has_linked_move |= row.follows().is_some();
            }
        }
        self.indexed = self.moves.len();
    }

    pub fn read_annotation(&mut self, row: &Row) -> Result<(), BadRow> {
        let package = required(row.wp_id.text(), "wp_id", row.wp_id)?;
        let delta = row.delta.json();
        let annotation = Annotation {
            event_id: required(row.event_id.text(), "event_id", row.event_id)?.into(),
            at: required(row.time(), "at", row.at)?,
            subtasks_delta: delta.contains("\"subtasks\"").then(|| delta.into()),
        };
        let package = self.package_position(&package);
        self.packages[package].annotations.push(annotation);
        Ok(())
    }

    /// A package that is not there yet is added.
    fn package_position(&mut self, id: &str) -> usize {
        self.packages.get_index_of(id).unwrap_or_else(|| {
            self.packages.insert(id.to_owned(), PackageRows::default());
            self.packages.len() - 1
        })
    }

    /// Every package that a row names.
    pub fn package_ids(&self) -> impl Iterator<Item = &str> {
        self.packages.keys().map(String::as_str)
    }

    pub fn has_package(&self, id: &str) -> bool {
        self.packages.contains_key(id)
    }

    /// Whether any move of the package names the moves that it follows.
    pub fn has_linked_move(&self, package: &str) -> bool {
        self.packages
            .get(package)
            .is_some_and(|rows| rows.has_linked_move)
    }

    /// A package's moves with their event ids, ordered by time and then by id.
    pub fn moves_of(&self, package: &str) -> Vec<(&str, &MoveRow)> {
        let positions = self
            .packages
            .get(package)
            .map_or(&[][..], |rows| &rows.moves);
        let mut moves: Vec<(&str, &MoveRow)> = positions
            .iter()
            .map(|at| &self.moves[*at as usize])
            .map(|row| (&*row.event_id, row))
            .collect();
        moves.sort_by_key(|(event_id, row)| (row.at, *event_id));
        moves
    }

    /// In the same order as moves.
    pub fn annotations_of(&self, package: &str) -> Vec<&Annotation> {
        let rows = self
            .packages
            .get(package)
            .map_or(&[][..], |rows| &rows.annotations);
        let mut annotations: Vec<&Annotation> = rows.iter().collect();
        annotations.sort_by_key(|row| (row.at, &row.event_id));
        annotations
    }

    /// The latest time on any row of the package.
    pub fn latest(&self, package: &str) -> Option<Timestamp> {
        let last_move = self.moves_of(package).last().map(|(_, row)| row.at);
        let last_annotation = self.annotations_of(package).last().map(|row| row.at);
        last_move.max(last_annotation)
    }
}

lenient!(Metadata {
    kittyc_follows,
    kittyc_baseline
});

fn rare_fields(row: &Row, to: Lane) -> Option<Box<RareFields>> {
    let metadata = row.policy_metadata.json();
    let has_gate_report = to == Lane::ForReview && metadata.contains("\"pre_review_gate\"");
    let mut follows = None;
    let mut baseline = None;
    if metadata.contains("\"kittyc_follows\"") {
        let Metadata {
            kittyc_follows,
            kittyc_baseline,
        } = row.policy_metadata.parse().unwrap_or_default();
        follows = kittyc_follows.parse();
        baseline = kittyc_baseline
            .is_set()
            .then(|| kittyc_baseline.json().into());
    }
    let mut review_ref = None;
    if row.review_ref.is_set() {
        let as_json = || row.review_ref.json().to_owned();
        review_ref = Some(row.review_ref.string().unwrap_or_else(as_json));
    }
    if follows.is_none() && review_ref.is_none() && !has_gate_report {
        return None;
    }
    let gate_metadata = if has_gate_report {
        Some(metadata.into())
    } else {
        None
    };
    Some(Box::new(RareFields {
        follows,
        review_ref,
        gate_metadata,
        baseline,
    }))
}

/// A reviewer who sends the work back moves it to `in_progress` too, and has built nothing.
fn builder(row: &Row, from: Lane, to: Lane) -> Option<String> {
    let is_sent_back = (Lane::ForReview..=Lane::Approved).contains(&from);
    if to != Lane::ForReview && (to != Lane::InProgress || is_sent_back) {
        return None;
    }
    // Newer versions of Spec Kitty give the actor as a record.
    let name = row.actor.text().map(Into::into);
    name.or_else(|| Some(row.actor.parse::<ActorRecord>()?.tool.text()?.into()))
}

lenient!(ActorRecord { tool });

/// Older rows have no `reason_source`, and Spec Kitty knows its own reasons by how they start.
fn has_operators_reason(row: &Row) -> bool {
    if let Some(source) = row.reason_source.text() {
        return source == "operator";
    }
    row.reason.text().is_some_and(|reason| {
        !reason.trim().is_empty()
            && !reason.starts_with("Force move to ")
            && !reason.starts_with("move-task: ")
    })
}
