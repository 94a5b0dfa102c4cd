//! Folds lane rows and annotations into each work package's state, as Spec Kitty does but by instants.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use jiff::Timestamp;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize, Serializer};

use super::Lane;
use crate::log::row::{Complaint, Row, damaged};
use crate::raw_json::Raw;

#[derive(Default)]
pub struct Lanes {
    packages: IndexSet<String, rustc_hash::FxBuildHasher>,
    moves: Vec<Move>,
    annotations: Vec<Annotation>,
}

struct Move {
    event_id: Box<str>,
    at: Timestamp,
    package: u32,
    to: Lane,
    force: bool,
    is_rollback: bool,
    by_operator: bool,
}

struct Annotation {
    event_id: Box<str>,
    at: Timestamp,
    package: u32,
    /// As JSON. Only a move reads it.
    delta: Option<Box<str>>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct PackageState {
    /// None if only annotations name it.
    #[serde(serialize_with = "lane_or_uninitialized")]
    pub lane: Option<Lane>,
    pub force_count: usize,
    pub last_event_id: Option<String>,
    #[serde(skip)]
    pub dropped: bool,
    #[serde(skip)]
    pub was_started: bool,
}

fn lane_or_uninitialized<S: Serializer>(
    lane: &Option<Lane>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    lane.map_or("uninitialized".to_owned(), Lane::name)
        .serialize(serializer)
}

fn required<T>(value: Option<T>, name: &str, raw: Raw) -> Result<T, Complaint> {
    value.ok_or_else(|| match raw.is_set() {
        true => damaged(format!(
            "a work package's row whose `{name}` cannot be {}",
            crate::encoding::excerpt(raw.json())
        )),
        false => damaged(format!("a work package's row with no `{name}`")),
    })
}

impl Lanes {
    fn identify(&mut self, row: &Row) -> Result<(Box<str>, Timestamp, u32), Complaint> {
        let id = required(row.wp_id.text(), "wp_id", row.wp_id)?;
        let package = self
            .packages
            .get_index_of(&*id)
            .unwrap_or_else(|| self.packages.insert_full(id.into_owned()).0);
        Ok((
            required(row.event_id.text(), "event_id", row.event_id)?.into(),
            required(row.time(), "at", row.at)?,
            package as u32,
        ))
    }

    pub fn read_move(&mut self, row: &Row) -> Result<(), Complaint> {
        let (event_id, at, package) = self.identify(row)?;
        let from: Lane = required(row.from_lane.parse(), "from_lane", row.from_lane)?;
        let to = required(row.to_lane.parse(), "to_lane", row.to_lane)?;
        let is_rollback = to == Lane::InProgress
            && (from == Lane::InReview || (from == Lane::ForReview && row.review_ref.is_set()));
        let by_operator = to == Lane::Canceled && is_by_operator(row);
        self.moves.push(Move {
            event_id,
            at,
            package,
            to,
            force: row.force.json() == "true",
            is_rollback,
            by_operator,
        });
        Ok(())
    }

    pub fn read_annotation(&mut self, row: &Row) -> Result<(), Complaint> {
        let (event_id, at, package) = self.identify(row)?;
        let delta = Some(row.delta.json())
            .filter(|delta| delta.contains("\"subtasks\""))
            .map(Box::from);
        self.annotations.push(Annotation {
            event_id,
            at,
            package,
            delta,
        });
        Ok(())
    }

    pub fn reduce(&self) -> BTreeMap<String, PackageState> {
        let mut seen = FxHashSet::with_capacity_and_hasher(self.moves.len(), Default::default());
        let mut moves: Vec<&Move> = self
            .moves
            .iter()
            .filter(|row| seen.insert(&*row.event_id))
            .collect();
        moves.sort_by_key(|row| (row.at, &row.event_id));
        let mut states: Vec<(PackageState, Option<&Move>)> =
            vec![Default::default(); self.packages.len()];
        for row in moves {
            let (state, last) = &mut states[row.package as usize];
            // A reviewer's rollback wins over a move made in the same instant.
            if !row.is_rollback && last.is_some_and(|last| last.is_rollback && last.at == row.at) {
                continue;
            }
            state.force_count += usize::from(row.force);
            state.was_started |= row.to == Lane::InProgress;
            *last = Some(row);
        }
        let annotated: FxHashSet<u32> = self
            .annotations
            .iter()
            .map(|annotation| annotation.package)
            .collect();
        let known = (0..)
            .zip(&self.packages)
            .zip(states)
            .filter(|((at, _), (_, last))| last.is_some() || annotated.contains(at));
        let state = |((_, id), (state, last)): ((u32, &String), (PackageState, Option<&Move>))| {
            let (lane, last_event_id) = last
                .map(|last| (last.to, last.event_id.to_string()))
                .unzip();
            (
                id.clone(),
                PackageState {
                    lane,
                    last_event_id,
                    dropped: last.is_some_and(|last| last.by_operator),
                    ..state
                },
            )
        };
        known.map(state).collect()
    }

    /// The latest time on any row of the work package.
    pub fn latest(&self, id: &str) -> Option<Timestamp> {
        let package = self.packages.get_index_of(id)? as u32;
        let moves = self.moves.iter().map(|row| (row.package, row.at));
        moves
            .chain(self.annotations.iter().map(|row| (row.package, row.at)))
            .filter(|row| row.0 == package)
            .map(|row| row.1)
            .max()
    }

    pub fn subtasks_done(&self, id: &str) -> BTreeSet<String> {
        #[derive(Deserialize)]
        struct Delta {
            subtasks: BTreeMap<String, String>,
        }
        let mut own: Vec<&Annotation> = self
            .annotations
            .iter()
            .filter(|row| self.packages[row.package as usize] == id)
            .collect();
        own.sort_by_key(|row| (row.at, &row.event_id));
        let deltas = own
            .iter()
            .filter_map(|row| serde_json::from_str::<Delta>(row.delta.as_ref()?).ok());
        let latest: BTreeMap<String, String> = deltas.flat_map(|delta| delta.subtasks).collect();
        latest
            .into_iter()
            .filter(|(_, lane)| lane == "done")
            .map(|(subtask, _)| subtask)
            .collect()
    }
}

/// Older rows have no `reason_source`, and Spec Kitty knows its own reasons by how they start.
fn is_by_operator(row: &Row) -> bool {
    let is_own_words = |reason: &str| {
        !reason.trim().is_empty()
            && !reason.starts_with("Force move to ")
            && !reason.starts_with("move-task: ")
    };
    row.reason_source.text().map_or_else(
        || {
            row.reason
                .text()
                .is_some_and(|reason| is_own_words(&reason))
        },
        |source| source == "operator",
    )
}
