//! The rows about work packages, as Spec Kitty writes them, sorted by package so that one can be looked up alone.

use indexmap::IndexMap;
use indexmap::map::Entry;
use jiff::Timestamp;
use rustc_hash::FxBuildHasher;

use super::GateFindings;
use super::row::{BadRow, Row};
use crate::raw_json::{Raw, lenient};
use crate::{Lane, encoding};

#[derive(Default)]
pub struct LaneRows {
    /// By event id. A merge may repeat a row, and the first copy counts.
    moves: IndexMap<Box<str>, MoveRow, FxBuildHasher>,
    packages: IndexMap<String, PackageRows, FxBuildHasher>,
}

#[derive(Default)]
struct PackageRows {
    /// Positions in `LaneRows::moves`.
    moves: Vec<u32>,
    annotations: Vec<Annotation>,
}

pub struct MoveRow {
    pub at: Timestamp,
    pub from: Lane,
    pub to: Lane,
    pub is_forced: bool,
    /// A move to `canceled` for a reason that a person gave.
    pub is_canceled_on_purpose: bool,
    /// Boxed, because most rows have none of these.
    rare: Option<Box<RareFields>>,
}

struct RareFields {
    follows: Option<Vec<String>>,
    review_ref: Option<String>,
    /// The row's `policy_metadata` as JSON, if it holds the review gate's report.
    gate_metadata: Option<Box<str>>,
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
        let from = required(row.from_lane.parse(), "from_lane", row.from_lane)?;
        let to = required(row.to_lane.parse(), "to_lane", row.to_lane)?;
        let Entry::Vacant(entry) = self.moves.entry(event_id.into()) else {
            return Ok(());
        };
        let position = entry.index() as u32;
        entry.insert(MoveRow {
            at,
            from,
            to,
            is_forced: row.force.is_true(),
            is_canceled_on_purpose: to == Lane::Canceled && has_operators_reason(row),
            rare: rare_fields(row, to),
        });
        self.package_mut(&package).moves.push(position);
        Ok(())
    }

    pub fn read_annotation(&mut self, row: &Row) -> Result<(), BadRow> {
        let package = required(row.wp_id.text(), "wp_id", row.wp_id)?;
        let delta = row.delta.json();
        let annotation = Annotation {
            event_id: required(row.event_id.text(), "event_id", row.event_id)?.into(),
            at: required(row.time(), "at", row.at)?,
            subtasks_delta: delta.contains("\"subtasks\"").then(|| delta.into()),
        };
        self.package_mut(&package).annotations.push(annotation);
        Ok(())
    }

    fn package_mut(&mut self, id: &str) -> &mut PackageRows {
        let at = match self.packages.get_index_of(id) {
            Some(at) => at,
            None => {
                self.packages
                    .insert_full(id.to_owned(), PackageRows::default())
                    .0
            }
        };
        &mut self.packages[at]
    }

    /// Every package that a row names.
    pub fn package_ids(&self) -> impl Iterator<Item = &str> {
        self.packages.keys().map(String::as_str)
    }

    pub fn has_package(&self, id: &str) -> bool {
        self.packages.contains_key(id)
    }

    /// A package's moves with their event ids, ordered by time and then by id.
    pub fn moves_of(&self, package: &str) -> Vec<(&str, &MoveRow)> {
        let positions = self
            .packages
            .get(package)
            .map_or(&[][..], |rows| &rows.moves);
        let mut moves: Vec<(&str, &MoveRow)> = positions
            .iter()
            .filter_map(|at| self.moves.get_index(*at as usize))
            .map(|(event_id, row)| (&**event_id, row))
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

lenient!(Metadata { kittyc_follows });

fn rare_fields(row: &Row, to: Lane) -> Option<Box<RareFields>> {
    let metadata = row.policy_metadata.json();
    let has_gate_report = to == Lane::ForReview && metadata.contains("\"pre_review_gate\"");
    let mut follows = None;
    if metadata.contains("\"kittyc_follows\"") {
        let Metadata { kittyc_follows } = row.policy_metadata.parse().unwrap_or_default();
        follows = kittyc_follows.parse();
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
    }))
}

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
