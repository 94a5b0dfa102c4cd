//! `for_each` steps: finding the work packages, and moving each through its lanes as the step goes.

use kittyc_compiler::{Code, Diagnostic};

use super::Driver;
use super::attempt::Attempt;
use super::event::{Event, Item};
use super::plan::{Task, members};
use crate::decisions::{LaneEdge, Passage, StepEntry, StepNeeded};
use crate::lanes::{Board, record_move};
use crate::log::row::Class;
use crate::parallel::locked;
use crate::{Error, Lane, MoveRequest, Result, agent};

impl Driver<'_> {
    pub(super) fn board(&self) -> Result<Board> {
        let mut journal = locked(&self.journal);
        journal.catch_up()?;
        Board::read(self.context.project, &journal).checked()
    }

    pub(super) fn expand(&self, group: usize) -> Result<Event> {
        let mission = &self.program.mission;
        let item = |(file, _): (kittyc_compiler::WorkPackage, _)| Item {
            id: file.id,
            depends_on: file.dependencies,
        };
        let steps = members(mission, group)
            .map(|step| mission.steps[step].id.clone())
            .collect();
        Ok(Event::StepsExpanded {
            steps,
            items: self.board()?.packages.into_values().map(item).collect(),
        })
    }

    fn lanes_of<'s>(&'s self, task: &'s Task) -> Option<(&'s str, &'s kittyc_compiler::ForEach)> {
        task.item.as_deref().zip(self.step(task).for_each.as_ref())
    }

    pub(super) fn reason_to_skip_package(
        &self,
        task: &Task,
        events: &mut Vec<Event>,
    ) -> Result<Option<String>> {
        let Some((package, each)) = self.lanes_of(task) else {
            return Ok(None);
        };
        let (lane, is_wanted_again) = (
            self.board()?.lane(package),
            self.with_run(|run| run.step(&task.id).is_wanted_again)?,
        );
        let goal = each
            .done
            .as_deref()
            .and_then(Lane::parse)
            .filter(|_| !is_wanted_again);
        let needed = self.context.decide(&StepNeeded { lane, goal })?;
        events.push(Event::decided(Some(&task.id), needed.verdict));
        Ok((!needed.value).then(|| format!("`{package}` is already `{}`", lane.name())))
    }

    /// These three return the refusal, if a guard or the review gate has one.
    pub(super) fn enter_lanes(&self, attempt: &Attempt) -> Result<Option<Error>> {
        let Some((package, each)) = self.lanes_of(&attempt.task) else {
            return Ok(None);
        };
        let (from, route): (_, Vec<Lane>) = (
            self.board()?.lane(package),
            each.start
                .iter()
                .filter_map(|lane| Lane::parse(lane))
                .collect(),
        );
        let entry = self.context.decide(&StepEntry { lane: from })?;
        if entry.value == Passage::Block {
            let refused = Diagnostic::new(
                Code::MoveRefused,
                format!("`{package}` cannot be taken up: {}", entry.because()),
            );
            self.record([Event::decided(Some(&attempt.task.id), entry.verdict)])?;
            return Ok(Some(refused.into()));
        }
        // It joins the route where it stands, or else at the first lane that it can reach.
        let is_open = |to: &Lane| {
            self.context
                .decide(&LaneEdge { from, to: *to })
                .is_ok_and(|edge| edge.value == Passage::Allow)
        };
        let first = route
            .iter()
            .position(|lane| *lane == from)
            .map(|at| at + 1)
            .or_else(|| route.iter().position(is_open));
        for to in &route[first.unwrap_or(0)..] {
            if let refusal @ Some(_) = self.move_to(attempt, *to, false, "")? {
                return Ok(refusal);
            }
        }
        Ok(None)
    }

    pub(super) fn reach_goal_lane(&self, attempt: &Attempt) -> Result<Option<Error>> {
        let Some((package, each)) = self.lanes_of(&attempt.task) else {
            return Ok(None);
        };
        let Some(goal) = each.done.as_deref().and_then(Lane::parse) else {
            return Ok(None);
        };
        // The agent may have moved it that far, or further.
        let needed = self.context.decide(&StepNeeded {
            lane: self.board()?.lane(package),
            goal: Some(goal),
        })?;
        if needed.value {
            self.move_to(attempt, goal, true, "")
        } else {
            Ok(None)
        }
    }

    pub(super) fn fall_back_lane(&self, attempt: &Attempt, said: &str) -> Result<()> {
        let Some(to) = self
            .lanes_of(&attempt.task)
            .and_then(|(_, each)| Lane::parse(each.failed.as_ref()?))
        else {
            return Ok(());
        };
        // Only an output that an expression reads may go into the log.
        let review = if self.step(&attempt.task).is_output_read() {
            said
        } else {
            ""
        };
        self.move_to(attempt, to, false, review)?
            .inspect(|refusal| self.context.remark(&refusal.summary()));
        Ok(())
    }

    /// The review that sent the package back, if it has not been handed in again since.
    pub(super) fn open_review(&self, package: &str) -> Result<Option<String>> {
        let mut moves = Vec::new();
        locked(&self.journal).rows(|row| {
            let is_own = row.class() == Class::Lane && row.wp_id.text().as_deref() == Some(package);
            let is_handed_in = row
                .to_lane
                .parse()
                .is_some_and(|to| (Lane::ForReview..=Lane::Done).contains(&to));
            if is_own && (is_handed_in || row.review_ref.is_set()) {
                moves.push((
                    row.time(),
                    row.review_ref.string().filter(|_| !is_handed_in),
                ));
            }
        })?;
        Ok(moves.into_iter().max().and_then(|(_, review)| review))
    }

    fn move_to(
        &self,
        attempt: &Attempt,
        to: Lane,
        is_done: bool,
        review: &str,
    ) -> Result<Option<Error>> {
        let package = attempt.task.item.clone().unwrap_or_default();
        let from = self.board()?.lane(&package);
        if from == to {
            return Ok(None);
        }
        let reference = format!("step {}, attempt {}", attempt.task.id, attempt.number);
        let is_judged = matches!(from, Lane::InReview | Lane::Approved)
            || matches!(to, Lane::Approved | Lane::Done);
        let request = MoveRequest {
            package,
            to,
            actor: attempt.agent.clone().or_else(|| Some("kittyc".to_owned())),
            force: false,
            review: is_judged.then(|| {
                if review.trim().is_empty() {
                    reference.clone()
                } else {
                    agent::excerpt(review.trim())
                }
            }),
            reason: Some(reference),
            done: is_done.then(Vec::new),
            skip_gate: self.options.skip_gate,
        };
        Ok(record_move(&self.context, &self.journal, &request)?.refusal)
    }
}
