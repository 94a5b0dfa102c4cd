//! `for_each` steps: finding the work packages, and moving each through its lanes as the step goes.

use kittyc_compiler::{Code, Diagnostic, Mission};

use super::Driver;
use super::attempt::Attempt;
use super::event::{Event, Item, Reset, StepResult};
use super::failure::Failure;
use super::plan::{Planner, Task, members};
use crate::decisions::{GateOutcome, LaneEdge, Passage, StepEntry, StepNeeded};
use crate::gate::{Findings, Mover};
use crate::lanes::{Board, record_move};
use crate::log::row::Class;
use crate::parallel::locked;
use crate::{Error, Lane, MoveRequest, Moved, Result, encoding};

/// When in its attempt a step moves its work package.
#[derive(Clone, Copy)]
enum Occasion<'a> {
    Start,
    Success,
    Failure { review: &'a str },
}

/// Whether any step moves its work package to `for_review`, which runs the review gate.
pub(super) fn uses_gate(mission: &Mission) -> bool {
    let lanes = mission
        .steps
        .iter()
        .filter_map(|step| step.for_each.as_ref());
    lanes
        .flat_map(|each| each.start.iter().chain(&each.done))
        .any(|lane| Lane::parse(lane) == Some(Lane::ForReview))
}

impl Driver<'_> {
    /// The failure of an attempt whose move was refused, if it was.
    fn failure_of(&self, moved: Option<Moved>, result: StepResult) -> Option<Failure> {
        let Moved {
            package,
            refusal,
            gate,
            ..
        } = moved?;
        let refusal = refusal?;
        let failure = Failure::of(result, &refusal);
        let Some(gate) = gate else {
            return Some(failure);
        };
        if !gate.needs_person {
            let advice = gate.is_unexplained().then(|| {
                "make the tests run, or correct `review.command` in `.kittify/kittyc.yaml`"
                    .to_owned()
            });
            return Some(Failure {
                advice,
                details: gate.details,
                ..failure
            });
        }
        let advice = if gate.outcome == GateOutcome::UnverifiedBaseline {
            let accept = format!(
                "kittyc move {package} --to for_review --done --mission {}",
                self.folder.slug
            );
            Some(format!(
                "make the tests pass, or accept their failures with `{accept}`"
            ))
        } else {
            refusal.0.first().and_then(|refusal| refusal.help.clone())
        };
        Some(Failure::of_setup(failure.cause, advice, gate.details))
    }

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
        let board = self.board()?;
        board
            .diagnostics
            .iter()
            .for_each(|warning| self.context.warn(warning));
        Ok(Event::StepsExpanded {
            steps,
            items: board.packages.into_values().map(item).collect(),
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
        let board = self.board()?;
        let lane = board.lane(package);
        let is_wanted_again = self.with_run(|run| {
            let step = run.step(&task.id);
            let has_moved_since = step
                .wanted_since_move
                .as_deref()
                .is_some_and(|then| board.last_move(package) != Some(then));
            step.is_wanted_again && !has_moved_since
        })?;
        let goal = each
            .done
            .as_deref()
            .and_then(Lane::parse)
            .filter(|_| !is_wanted_again);
        let needed = self.context.decide(&StepNeeded { lane, goal })?;
        events.push(Event::decided(Some(&task.id), needed.verdict));
        Ok((!needed.value).then(|| format!("`{package}` is already `{}`", lane.name())))
    }

    /// Notes where each package stands, so that a later move by a person can be told from the reset.
    pub(super) fn note_last_moves(&self, planner: &Planner, reset: &mut Reset) -> Result<()> {
        for id in &reset.back_to {
            if let Some(package) = planner.task(id).and_then(|task| task.item.as_ref())
                && let Some(last_move) = self.board()?.last_move(package)
            {
                reset.last_moves.insert(id.clone(), last_move.to_owned());
            }
        }
        Ok(())
    }

    /// Whether the step put its package back, and someone has since brought it to `for_review` again.
    pub(super) fn was_handed_in_again(&self, task: &Task) -> Result<bool> {
        let Some((package, each)) = self.lanes_of(task) else {
            return Ok(false);
        };
        let was_put_back = each
            .failed
            .as_deref()
            .and_then(Lane::parse)
            .is_some_and(|lane| lane < Lane::ForReview);
        // Failures are counted from the last `resume`, so with none the run has stood still since.
        let was_resumed = self.with_run(|run| run.step(&task.id).failures == 0)?;
        Ok(was_put_back && was_resumed && self.board()?.lane(package) == Lane::ForReview)
    }

    /// This and `reach_goal_lane` give a failure if a guard or the review gate refuses a move.
    pub(super) fn enter_lanes(&self, attempt: &Attempt) -> Result<Option<Failure>> {
        let Some((package, each)) = self.lanes_of(&attempt.task) else {
            return Ok(None);
        };
        let (from, route): (_, Vec<Lane>) = (
            self.board()?.lane_before_move(package),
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
            return Ok(Some(Failure::of(StepResult::Failed, &Error::from(refused))));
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
            if let Some(failure) = self.failure_of(
                self.move_to(attempt, *to, Occasion::Start)?,
                StepResult::Failed,
            ) {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    pub(super) fn reach_goal_lane(&self, attempt: &Attempt) -> Result<Option<Failure>> {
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
            Ok(self.failure_of(
                self.move_to(attempt, goal, Occasion::Success)?,
                StepResult::CheckFailed,
            ))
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
        if let Some(refusal) = self
            .move_to(attempt, to, Occasion::Failure { review })?
            .and_then(|moved| moved.refusal)
        {
            self.context.remark(&refusal.summary());
        }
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

    /// What the gate found when the package was handed in, while it is still waiting for its review.
    pub(super) fn gate_findings(&self, package: &str) -> Result<Option<Findings>> {
        if !matches!(
            self.board()?.lane(package),
            Lane::ForReview | Lane::InReview
        ) {
            return Ok(None);
        }
        let mut handed_in = Vec::new();
        locked(&self.journal).rows(|row| {
            if row.class() == Class::Lane
                && row.wp_id.text().as_deref() == Some(package)
                && row.to_lane.parse() == Some(Lane::ForReview)
            {
                handed_in.push((row.time(), Findings::in_metadata(row.policy_metadata)));
            }
        })?;
        Ok(handed_in
            .into_iter()
            .max_by_key(|(at, _)| *at)
            .and_then(|(_, findings)| findings))
    }

    /// None if the package is in that lane already.
    fn move_to(&self, attempt: &Attempt, to: Lane, occasion: Occasion) -> Result<Option<Moved>> {
        let package = attempt.task.item.clone().unwrap_or_default();
        let from = self.board()?.lane_before_move(&package);
        if from == to {
            return Ok(None);
        }
        let review = match occasion {
            Occasion::Failure { review } => review,
            Occasion::Start | Occasion::Success => "",
        };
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
                    encoding::excerpt(review.trim())
                }
            }),
            reason: Some(reference),
            // An empty list marks every subtask as done.
            done: matches!(occasion, Occasion::Success).then(Vec::new),
            skip_gate: self.options.skip_gate,
        };
        record_move(&self.context, &self.journal, &request, Mover::Run).map(Some)
    }
}
