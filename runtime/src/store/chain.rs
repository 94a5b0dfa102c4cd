//! Orders a run's events by their `prev` links. Clocks and file positions play no part, since git merges reorder rows.

use indexmap::{IndexMap, IndexSet};
use kittyc_engine::Actor;
use kittyc_engine::event::{Completed, Event, Recorded};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::row::{BadRow, Row, check_format};
use crate::raw_json::lenient;

#[derive(Default)]
pub struct Chain {
    /// Every event that was read, by its id.
    events: IndexMap<String, Recorded, FxBuildHasher>,
    run_ids: IndexSet<String>,
    /// The positions of the events that count, in order.
    order: Vec<usize>,
    /// An event did not simply follow the last, so the order must be worked out again.
    needs_ordering: bool,
    problem: Option<Unordered>,
}

/// Why the events form no single path.
#[derive(Clone)]
pub enum Unordered {
    /// The event before this one is not there.
    Gap {
        after_gap: String,
        missing: Option<String>,
    },
    /// The run went on in several places.
    Forked,
}

/// One way through a run that has forked.
pub struct Side<'c> {
    /// From the start of its run to its last event.
    pub events: Vec<&'c Recorded>,
    /// How many of the first events it has in common with all the other sides.
    pub shared: usize,
}

lenient!(Envelope {
    kittyc_format,
    run_id,
    prev,
    actor
});

impl Chain {
    /// Rows that are not a run's events are passed over, and so is an event that has been read.
    pub fn read(&mut self, row: &Row) -> Result<(), BadRow> {
        let payload = row.payload.json();
        if !payload.contains("\"kittyc_format\"") {
            return Ok(());
        }
        let envelope: Envelope = row.payload.parse().unwrap_or_default();
        if !envelope.kittyc_format.is_set() {
            return Ok(());
        }
        check_format(envelope.kittyc_format)?;
        let (Some(run_id), Some(name)) = (envelope.run_id.string(), row.event_type.text()) else {
            return Ok(());
        };
        let event = if Event::is_known(&name) {
            serde_json::from_str(&format!("{{\"{name}\":{payload}}}"))
                .map_err(|error| BadRow::Damaged(format!("not a whole `{name}` event ({error})")))?
        } else {
            Event::Unknown {}
        };
        let Some(id) = row.event_id.string() else {
            return Err(BadRow::Damaged("an event with no `event_id`".to_owned()));
        };
        self.add(Recorded {
            id,
            run_id,
            prev: envelope.prev.string(),
            at: row.time().unwrap_or_default(),
            actor: envelope.actor.parse().unwrap_or_else(Actor::runtime),
            event,
        });
        Ok(())
    }

    fn add(&mut self, recorded: Recorded) {
        if self.has(&recorded.id) {
            return;
        }
        let follows_head = match self.head() {
            Some(head) => recorded.prev.as_ref() == Some(&head.id),
            None => is_start(&recorded),
        };
        if !follows_head || self.problem.is_some() {
            self.needs_ordering = true;
        }
        if !self.needs_ordering {
            self.order.push(self.events.len());
        }
        if !self.run_ids.contains(&recorded.run_id) {
            self.run_ids.insert(recorded.run_id.clone());
        }
        self.events.insert(recorded.id.clone(), recorded);
    }

    /// Works the order out again if that is needed, and says whether it was.
    pub fn put_in_order(&mut self) -> bool {
        if !std::mem::take(&mut self.needs_ordering) {
            return false;
        }
        match self.single_path() {
            Ok(path) => {
                self.order = path;
                self.problem = None;
            }
            Err(problem) => {
                self.order.clear();
                self.problem = Some(problem);
            }
        }
        true
    }

    fn single_path(&self) -> Result<Vec<usize>, Unordered> {
        let gap_before = |event: &Recorded| Unordered::Gap {
            after_gap: event.id.clone(),
            missing: event.prev.clone(),
        };
        let paths: Vec<Vec<&Recorded>> = self
            .tips()
            .into_iter()
            .map(|tip| self.path_to(tip))
            .collect();
        if let Some(path) = paths.iter().find(|path| !is_start(path[0])) {
            return Err(gap_before(path[0]));
        }
        match &paths[..] {
            // Every event follows another, so the links run in a circle.
            [] => Err(gap_before(&self.events[0])),
            [only] => Ok(only
                .iter()
                .filter_map(|event| self.events.get_index_of(&event.id))
                .collect()),
            _ => Err(Unordered::Forked),
        }
    }

    pub fn problem(&self) -> Option<&Unordered> {
        self.problem.as_ref()
    }

    pub fn head(&self) -> Option<&Recorded> {
        self.order.last().map(|at| &self.events[*at])
    }

    pub fn head_id(&self) -> Option<String> {
        self.head().map(|head| head.id.clone())
    }

    /// Nothing is lost if a person deletes the folder of such a run.
    pub fn is_completed_or_canceled(&self) -> bool {
        self.head().is_some_and(|head| {
            matches!(
                head.event,
                Event::MissionRunCompleted { .. } | Event::MissionRunCanceled {}
            )
        })
    }

    pub fn has(&self, event_id: &str) -> bool {
        self.events.contains_key(event_id)
    }

    /// There are several only after a merge of two clones that each started a run.
    pub fn run_ids(&self) -> &IndexSet<String> {
        &self.run_ids
    }

    pub fn in_order(&self) -> impl ExactSizeIterator<Item = &Recorded> {
        self.after(0)
    }

    /// The end of each attempt, in order, with the event that records it.
    pub fn attempt_ends(&self) -> impl Iterator<Item = (&Recorded, &Completed)> {
        self.in_order()
            .filter_map(|recorded| match &recorded.event {
                Event::NextStepAutoCompleted(ended) => Some((recorded, ended)),
                _ => None,
            })
    }

    /// The events that count, without the first few.
    pub fn after(&self, count: usize) -> impl ExactSizeIterator<Item = &Recorded> {
        self.order[count..].iter().map(|at| &self.events[*at])
    }

    fn superseded_ids(&self) -> impl Iterator<Item = &String> {
        self.events
            .values()
            .flat_map(|recorded| match &recorded.event {
                Event::MissionRunForkResolved { supersedes, .. } => &supersedes[..],
                _ => &[],
            })
    }

    /// The events that nothing follows or has superseded. A run that has not forked has one.
    pub fn tips(&self) -> Vec<&Recorded> {
        let followed = self
            .events
            .values()
            .filter_map(|recorded| recorded.prev.as_ref());
        let passed: FxHashSet<&String> = followed.chain(self.superseded_ids()).collect();
        let mut tips: Vec<_> = self
            .events
            .values()
            .filter(|recorded| !passed.contains(&recorded.id))
            .collect();
        tips.sort_by_key(|tip| &tip.id);
        tips
    }

    /// The events from the start of a run, or from a gap in it, to this one.
    pub fn path_to<'c>(&'c self, last: &'c Recorded) -> Vec<&'c Recorded> {
        let before = |later: &&Recorded| self.events.get(later.prev.as_ref()?);
        let back_in_time = std::iter::successors(Some(last), before);
        let mut path: Vec<_> = back_in_time.take(self.events.len()).collect();
        path.reverse();
        path
    }

    /// The sides of a fork that nobody has settled yet.
    pub fn open_sides(&self) -> Vec<Side<'_>> {
        let paths: Vec<_> = self
            .tips()
            .into_iter()
            .map(|tip| self.path_to(tip))
            .collect();
        let shared_by_all =
            |path: &[&Recorded]| paths.iter().map(|other| common_start(path, other)).min();
        let side = |path: &Vec<_>| Side {
            shared: shared_by_all(path).unwrap_or(0),
            events: path.clone(),
        };
        paths.iter().map(side).collect()
    }

    /// The sides that a person has chosen not to keep.
    pub fn dropped_sides(&self) -> Vec<Side<'_>> {
        let mut sides = Vec::new();
        for tip in self.superseded_ids().filter_map(|id| self.events.get(id)) {
            let events = self.path_to(tip);
            let kept: Vec<&Recorded> = self.in_order().collect();
            sides.push(Side {
                shared: common_start(&events, &kept),
                events,
            });
        }
        sides
    }
}

fn is_start(recorded: &Recorded) -> bool {
    recorded.prev.is_none() && matches!(recorded.event, Event::MissionRunStarted(_))
}

/// How many events two paths have in common before they part.
fn common_start(one: &[&Recorded], other: &[&Recorded]) -> usize {
    one.iter()
        .zip(other)
        .take_while(|(one, other)| one.id == other.id)
        .count()
}
