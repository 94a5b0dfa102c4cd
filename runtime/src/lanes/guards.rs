//! Asks policy whether a work package may make a move.

use kittyc_compiler::{Code, Diagnostic, Verdict, WorkPackage, listed};
use kittyc_engine::facts::Permission;

use super::Board;
use super::decisions::{BuilderMove, FirstMove, LaneMove, Review, ReviewOfMove};
use super::state::{builders, subtasks_done};
use crate::{Context, Error, Lane, Result};

#[derive(Clone)]
pub struct MoveRequest {
    pub package: String,
    pub to: Lane,
    pub actor: Option<String>,
    pub force: bool,
    pub reason: Option<String>,
    /// Where the review is, or what it said. Its verdict follows from the lane.
    pub review: Option<String>,
    /// Subtasks to mark as done with this move. An empty list means all.
    pub done: Option<Vec<String>>,
    pub skip_gate: bool,
}

impl MoveRequest {
    /// The value of `done` that names no subtask, and so marks them all.
    pub(crate) const ALL_SUBTASKS: Vec<String> = Vec::new();
}

/// A move that the guards allow, as of one state of the log.
pub struct AllowedMove {
    pub package: WorkPackage,
    pub actor: String,
    /// One, or two for a package's first move.
    pub hops: Vec<Hop>,
    pub subtasks_to_mark: Vec<String>,
}

/// A move from one lane to the next, which is one row.
pub struct Hop {
    pub lane_move: LaneMove,
    pub verdict: Verdict,
}

/// A guard that blocks is a `MOVE_REFUSED` error.
pub fn allowed_move(context: &Context, board: Board, request: &MoveRequest) -> Result<AllowedMove> {
    let package = board.package(&request.package)?;
    let named_actor = request
        .actor
        .as_deref()
        .filter(|actor| !actor.trim().is_empty());
    let actor = named_actor.unwrap_or(context.project.user()).to_owned();

    let already_done = subtasks_done(board.rows, &package.id);
    let marked = marked_subtasks(&package, request)?;
    let open = package
        .subtasks
        .iter()
        .filter(|subtask| !already_done.contains(*subtask));
    let (subtasks_to_mark, open_subtasks) =
        open.cloned().partition(|subtask| marked.contains(subtask));

    let dependencies = package
        .dependencies
        .iter()
        .map(|needed| board.facts(context.project, needed));
    let wanted = LaneMove {
        from: board.lane_before_move(&package.id),
        to: request.to,
        force: request.force,
        reason: request.reason.clone(),
        review: review_of(context, request, &actor)?,
        dependencies: dependencies.collect::<Result<_>>()?,
        open_subtasks,
        package: Some(board.facts(context.project, &package.id)?),
        actor: Some(actor.clone()),
        built_by: built_by(&builders(board.rows, &package.id), &actor),
    };
    let mut hops = Vec::new();
    for lane_move in split_into_hops(context, wanted)? {
        hops.push(ask_guards(context, &package.id, lane_move)?);
    }
    Ok(AllowedMove {
        package,
        actor,
        hops,
        subtasks_to_mark,
    })
}

/// For a move that comes from within a step that built the package.
pub fn check_builders_move(context: &Context, request: &MoveRequest) -> Result<()> {
    let decided = context.ask(&BuilderMove {
        to: request.to,
        force: request.force,
    })?;
    if decided.value == Permission::Allow {
        return Ok(());
    }
    let message = format!(
        "`{}` cannot move to `{}`: {}",
        request.package,
        request.to.name(),
        decided.because()
    );
    let refused = decided.cite(Diagnostic::new(Code::MoveRefused, message));
    Err(refused
        .help("hand it in with `--to for_review`; a reviewer or a person takes it from there")
        .into())
}

fn marked_subtasks<'a>(package: &'a WorkPackage, request: &'a MoveRequest) -> Result<&'a [String]> {
    let Some(named) = &request.done else {
        return Ok(&[]);
    };
    if let Some(stray) = named
        .iter()
        .find(|subtask| !package.subtasks.contains(subtask))
    {
        return Err(Error::new(
            Code::UsageInvalid,
            format!("`{}` has no subtask `{stray}`", package.id),
            format!("it has {}", listed(&package.subtasks, "and")),
        ));
    }
    Ok(if named.is_empty() {
        &package.subtasks
    } else {
        named
    })
}

fn review_of(context: &Context, request: &MoveRequest, reviewer: &str) -> Result<Option<Review>> {
    let Some(reference) = request
        .review
        .as_ref()
        .filter(|reference| !reference.trim().is_empty())
    else {
        return Ok(None);
    };
    Ok(Some(Review {
        reviewer: reviewer.to_owned(),
        reference: reference.clone(),
        verdict: context.ask(&ReviewOfMove { to: request.to })?.value,
    }))
}

/// A package that has no row yet may have to enter the board through another lane first.
fn split_into_hops(context: &Context, wanted: LaneMove) -> Result<Vec<LaneMove>> {
    if wanted.from != Lane::Genesis {
        return Ok(vec![wanted]);
    }
    let first_lane = context.ask(&FirstMove { to: wanted.to })?.value;
    if first_lane == wanted.to {
        return Ok(vec![wanted]);
    }
    let onto_board = LaneMove {
        to: first_lane,
        force: false,
        reason: None,
        review: None,
        ..wanted.clone()
    };
    Ok(vec![
        onto_board,
        LaneMove {
            from: first_lane,
            ..wanted
        },
    ])
}

fn ask_guards(context: &Context, package: &str, lane_move: LaneMove) -> Result<Hop> {
    let decided = context.ask(&lane_move)?;
    if decided.value == Permission::Allow {
        return Ok(Hop {
            lane_move,
            verdict: decided.verdict().clone(),
        });
    }
    let message = format!(
        "`{package}` cannot move from `{}` to `{}`: {}",
        lane_move.from.name(),
        lane_move.to.name(),
        decided.because()
    );
    let refused = decided.cite(Diagnostic::new(Code::MoveRefused, message));
    let help = if lane_move.force && lane_move.reason.is_some() {
        "`--force` does not lift this rule"
    } else if lane_move.review.is_none() && would_pass_with_review(context, &lane_move)? {
        "add `--review REFERENCE`, with a link, a file or the review's own words"
    } else {
        "to move it all the same, add `--force --reason TEXT`"
    };
    Err(refused.help(help).into())
}

/// Only the advice depends on this, so the decisions are not kept.
fn would_pass_with_review(context: &Context, lane_move: &LaneMove) -> Result<bool> {
    let trial = context.recording();
    let review = Review {
        reviewer: lane_move.actor.clone().unwrap_or_default(),
        reference: "REFERENCE".to_owned(),
        verdict: trial.ask(&ReviewOfMove { to: lane_move.to })?.value,
    };
    let reviewed = LaneMove {
        review: Some(review),
        ..lane_move.clone()
    };
    Ok(trial.ask(&reviewed)?.value == Permission::Allow)
}

/// The last to have worked on a package. The actor counts in preference, so that a rule against approving one's own
/// work holds when several have built it.
fn built_by(builders: &[&str], actor: &str) -> Option<String> {
    if builders.contains(&actor) {
        return Some(actor.to_owned());
    }
    builders.last().map(ToString::to_string)
}
