//! Orders a run's events by their `prev` links. Clocks and file positions play no part, since git merges reorder rows.

use kittyc_compiler::{Code, Diagnostic};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::FORMAT;
use super::row::{Complaint, Row, damaged};
use crate::Result;
use crate::run::event::{Actor, Event, Recorded};
use crate::run::state::Run;

#[derive(Default)]
pub struct Chain {
    events: Vec<Recorded>,
    positions: FxHashMap<String, usize>,
    /// The events that count, in order.
    line: Vec<usize>,
    run: Option<Run>,
    /// An event did not simply follow the last, so the order must be worked out again.
    is_unsettled: bool,
    problem: Option<Diagnostic>,
}

#[derive(Deserialize)]
struct Envelope {
    kittyc_format: Option<serde_json::Value>,
    run_id: Option<String>,
    prev: Option<String>,
}

impl Chain {
    /// Rows that are not a run's events are passed over.
    pub fn read(&mut self, row: &Row) -> Result<(), Complaint> {
        let payload = row.payload.json();
        if !payload.contains("\"kittyc_format\"") {
            return Ok(());
        }
        let Some(Envelope {
            kittyc_format: Some(format),
            run_id,
            prev,
        }) = row.payload.parse()
        else {
            return Ok(());
        };
        if format != FORMAT {
            return Err((
                Code::LogFormatUnknown,
                format!("in format {format}, and this kittyc reads format {FORMAT}"),
            ));
        }
        let (Some(run_id), Some(name)) = (run_id, row.event_type.text()) else {
            return Ok(());
        };
        let event = match serde_json::from_str(&format!("{{{}:{payload}}}", row.event_type.json()))
        {
            Ok(event) => event,
            Err(error)
                if error
                    .to_string()
                    .starts_with(&format!("unknown variant `{name}`")) =>
            {
                Event::Unknown {}
            }
            Err(error) => return Err(damaged(format!("not a whole `{name}` event ({error})"))),
        };
        #[derive(Deserialize)]
        struct By {
            actor: Actor,
        }
        let actor = row
            .payload
            .parse()
            .map_or_else(Actor::runtime, |by: By| by.actor);
        let id = row
            .event_id
            .string()
            .ok_or_else(|| damaged("an event with no `event_id`"))?;
        self.add(Recorded {
            id,
            run_id,
            prev,
            at: row.time().unwrap_or_default(),
            actor,
            event,
        });
        Ok(())
    }

    pub fn add(&mut self, recorded: Recorded) {
        if self.positions.contains_key(&recorded.id) {
            return;
        }
        let follows = recorded.prev.as_deref() == self.head().map(|head| head.id.as_str());
        self.is_unsettled |= !follows || self.problem.is_some();
        self.positions
            .insert(recorded.id.clone(), self.events.len());
        self.events.push(recorded);
        if !self.is_unsettled {
            self.follow(self.events.len() - 1);
        }
    }

    fn follow(&mut self, at: usize) {
        self.line.push(at);
        Run::fold(&mut self.run, &self.events[at]);
    }

    pub fn head(&self) -> Option<&Recorded> {
        self.line.last().map(|at| &self.events[*at])
    }

    pub fn has(&self, id: &str) -> bool {
        self.positions.contains_key(id)
    }

    pub fn in_order(&self) -> impl DoubleEndedIterator<Item = &Recorded> {
        self.line.iter().map(|at| &self.events[*at])
    }

    pub fn run(&self) -> Result<Option<&Run>> {
        self.problem
            .clone()
            .map_or(Ok(self.run.as_ref()), |problem| Err(problem.into()))
    }

    /// The events that nothing follows or has overruled. A run that has not forked has one.
    pub fn tips(&self) -> Vec<&Recorded> {
        let overruled = self
            .events
            .iter()
            .flat_map(|recorded| match &recorded.event {
                Event::MissionRunForkResolved { supersedes, .. } => &supersedes[..],
                _ => &[],
            });
        let passed: FxHashSet<&String> = self
            .events
            .iter()
            .filter_map(|recorded| recorded.prev.as_ref())
            .chain(overruled)
            .collect();
        let mut tips: Vec<_> = self
            .events
            .iter()
            .filter(|recorded| !passed.contains(&recorded.id))
            .collect();
        tips.sort_by_key(|tip| &tip.id);
        tips
    }

    /// From an event back to the start of its run.
    pub fn ancestry<'c>(&'c self, tip: &'c Recorded) -> impl Iterator<Item = &'c Recorded> {
        let before =
            |later: &&Recorded| Some(&self.events[*self.positions.get(later.prev.as_ref()?)?]);
        std::iter::successors(Some(tip), before).take(self.events.len())
    }

    pub fn settle(&mut self, slug: &str) {
        if !std::mem::take(&mut self.is_unsettled) {
            return;
        }
        let line = self.only_line(slug);
        (self.line, self.run, self.problem) = (vec![], None, None);
        match line {
            Ok(line) => line.into_iter().rev().for_each(|at| self.follow(at)),
            Err(problem) => self.problem = Some(*problem),
        }
    }

    fn only_line(&self, slug: &str) -> Result<Vec<usize>, Box<Diagnostic>> {
        let tips = self.tips();
        let first_of = |tip| self.ancestry(tip).last().unwrap_or(tip);
        let is_start = |first: &Recorded| {
            first.prev.is_none() && matches!(first.event, Event::MissionRunStarted(_))
        };
        let stranded = tips
            .iter()
            .map(|tip| first_of(tip))
            .find(|first| !is_start(first));
        if let Some(stranded) = stranded.or(self.events.first().filter(|_| tips.is_empty())) {
            let cause = format!("the event before `{}` is not there", stranded.id);
            return Err(missing(slug, &cause)
                .detail("event_id", &stranded.prev)
                .into());
        }
        if let [only] = tips[..] {
            return Ok(self
                .ancestry(only)
                .map(|recorded| self.positions[&recorded.id])
                .collect());
        }
        let forked = Diagnostic::new(
            Code::RunForked,
            format!("the run of `{slug}` went on in {} places", tips.len()),
        )
        .help(format!(
            "choose the one that counts: `kittyc resume --mission {slug} --keep EVENT`"
        ))
        .detail("events", tips.iter().map(|tip| &tip.id).collect::<Vec<_>>());
        let describe = |tip: &Recorded| {
            let last = self
                .ancestry(tip)
                .find_map(|recorded| recorded.event.summary())
                .unwrap_or_default();
            format!(
                "{} ends at {}: {last}",
                tip.id,
                tip.at.strftime("%F %T UTC")
            )
        };
        Err(tips
            .iter()
            .fold(forked, |forked, tip| forked.note(describe(tip)))
            .into())
    }
}

pub fn missing(slug: &str, cause: &str) -> Diagnostic {
    Diagnostic::new(
        Code::RunLogMissing,
        format!("the log of `{slug}` has lost events of its run: {cause}"),
    )
    .help(
        "restore `status.events.jsonl` from git; after `spec-kitty doctor --fix`, the rows are in \
         `.kittify/migrations/mission-state/quarantine/`",
    )
}
