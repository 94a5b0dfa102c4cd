//! Moves a work package: the guards, then the review gate, then the row.

use std::sync::Mutex;

use kittyc_compiler::{Code, Diagnostic, Verdict, WorkPackage, listed};
use serde_json::{Value, json};

use super::{Board, Lane, spec_kitty};
use crate::decisions::{LaneMove, Passage, Review, ReviewVerdict};
use crate::gate::{self, Capture, GateReport, GateRequest, Mover};
use crate::log::{Batch, FORMAT, Journal};
use crate::parallel::locked;
use crate::{Context, Error, MissionFolder, Result, clock, encoding, storage};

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

pub struct Moved {
    pub package: String,
    pub from: Lane,
    pub gate: Option<GateReport>,
    /// If there is one, neither the lane nor the log has changed.
    pub refusal: Option<Error>,
}

pub fn move_package(
    context: &Context,
    folder: &MissionFolder,
    request: &MoveRequest,
) -> Result<Moved> {
    let journal = Journal::open(context.project, folder)?;
    journal.torn().inspect(|torn| context.warn(torn));
    if folder.awaits_coordination(context.project) {
        let message = format!(
            "`{}` has a coordination branch, and no worktree for it here",
            folder.slug
        );
        let unseen = Diagnostic::new(Code::MoveUncoordinated, message)
            .note("once Spec Kitty makes that worktree, moves in this log no longer count");
        context
            .warn(&unseen.help("make the first move with Spec Kitty, which creates the worktree"));
    }
    let board = Board::read(context.project, &journal).checked()?;
    board
        .diagnostics
        .iter()
        .for_each(|warning| context.warn(warning));
    let journal = Mutex::new(journal);
    let moved = record_move(context, &journal, request, Mover::Person)?;
    if let Some(warning) = locked(&journal).uncommitted() {
        context.warn(&warning);
    }
    Ok(moved)
}

/// A move that the guards allow, as of one state of the log.
struct Moving {
    /// A work package's first row always leads to `planned`.
    hops: Vec<(LaneMove, Verdict)>,
    marks_done: Vec<String>,
    package: WorkPackage,
}

pub(crate) fn record_move(
    context: &Context,
    journal: &Mutex<Journal>,
    request: &MoveRequest,
    mover: Mover,
) -> Result<Moved> {
    let (board, folder) = {
        let journal = locked(journal);
        (
            Board::read(context.project, &journal).checked()?,
            journal.folder.clone(),
        )
    };
    let (file, state) = board.get(&request.package)?;
    let request = &MoveRequest {
        package: file.id.clone(),
        ..request.clone()
    };
    let mut moved = Moved {
        package: file.id.clone(),
        from: board.lane_before_move(&file.id),
        gate: None,
        refusal: None,
    };
    let mut decisions = Vec::new();
    let allowed = Moving::judge(context, &locked(journal), request, &mut decisions);
    let gate_request = GateRequest {
        targets: vec![],
        skip: request.skip_gate,
        force: request.force,
        dry_run: false,
    };
    moved.refusal = allowed.err();
    if moved.refusal.is_none() && request.to == Lane::InProgress && !state.was_started {
        match gate::capture_baseline(context, &folder, file, &gate_request, mover)? {
            Capture::Done => {}
            Capture::Skipped(report) => moved.gate = Some(report),
            Capture::Refused(report, refusal) => {
                moved.gate = Some(report);
                moved.refusal = Some(refusal);
            }
        }
    }
    if moved.refusal.is_none() && request.to == Lane::ForReview {
        let mut report =
            gate::for_package(context, Some((&folder, Some(file))), &gate_request, mover)?;
        decisions = std::mem::take(&mut report.decisions);
        moved.refusal = report.refusal();
        moved.gate = Some(report);
    }
    if moved.refusal.is_none() {
        // The tests may have taken minutes, so the guards are asked again under the lock.
        let written = locked(journal).append(|journal, batch| {
            let moving = Moving::judge(context, journal, request, &mut decisions)?;
            moving.write(
                context,
                journal,
                request,
                (&decisions, moved.gate.as_ref()),
                batch,
            );
            Ok(())
        });
        moved.refusal = written.err();
    }
    match moved.refusal.take() {
        Some(error)
            if ![Code::MoveRefused, Code::GateRefused, Code::Interrupted]
                .iter()
                .any(|code| error.is(*code)) =>
        {
            return Err(error);
        }
        refusal => moved.refusal = refusal,
    }
    note_refusal(context, &folder, &moved, &decisions)?;
    Ok(moved)
}

/// A refusal leaves the log alone, so `why` finds the last one here.
pub(crate) fn refusal_file(
    project: &crate::Project,
    slug: &str,
    package: &str,
) -> std::path::PathBuf {
    project
        .scratch()
        .join("refusals")
        .join(slug)
        .join(encoding::safe_name(package) + ".json")
}

fn note_refusal(
    context: &Context,
    folder: &MissionFolder,
    moved: &Moved,
    decisions: &[Verdict],
) -> Result<()> {
    let path = refusal_file(context.project, &folder.slug, &moved.package);
    if moved.refusal.is_none() {
        let _ = std::fs::remove_file(path);
        return Ok(());
    }
    context.project.prepare_scratch()?;
    storage::write_scratch_json(&path, &decisions)
}

impl Moving {
    /// A refusing verdict replaces `decisions`.
    fn judge(
        context: &Context,
        journal: &Journal,
        request: &MoveRequest,
        decisions: &mut Vec<Verdict>,
    ) -> Result<Moving> {
        let board = Board::read(context.project, journal).checked()?;
        let (id, file) = (&request.package, &board.get(&request.package)?.0);
        let already = journal.folded.lanes.subtasks_done(id);
        let open = file
            .subtasks
            .iter()
            .filter(|subtask| !already.contains(*subtask))
            .cloned();
        let is_marked = |subtask: &String| {
            request
                .done
                .as_ref()
                .is_some_and(|done| done.is_empty() || done.contains(subtask))
        };
        let (marks_done, open_subtasks): (Vec<_>, Vec<_>) = open.partition(is_marked);
        if let Some(stray) = request
            .done
            .iter()
            .flatten()
            .find(|subtask| !file.subtasks.contains(subtask))
        {
            return Err(Error::new(
                Code::UsageInvalid,
                format!("`{id}` has no subtask `{stray}`"),
                format!("it has {}", listed(&file.subtasks, "and")),
            ));
        }
        let review = request
            .review
            .clone()
            .filter(|reference| !reference.trim().is_empty())
            .map(|reference| Review {
                reviewer: actor(context, request).to_owned(),
                reference,
                verdict: if matches!(request.to, Lane::Approved | Lane::Done) {
                    ReviewVerdict::Approved
                } else {
                    ReviewVerdict::ChangesRequested
                },
            });
        let dependencies = file
            .dependencies
            .iter()
            .map(|needed| board.fact(context.project, needed))
            .collect::<Result<_>>()?;
        let (from, reason) = (board.lane_before_move(id), request.reason.clone());
        let mut wanted = vec![LaneMove {
            from,
            to: request.to,
            force: request.force,
            reason,
            review,
            dependencies,
            open_subtasks,
        }];
        if from == Lane::Genesis && !matches!(request.to, Lane::Planned | Lane::Canceled) {
            wanted.insert(
                0,
                LaneMove {
                    to: Lane::Planned,
                    force: false,
                    reason: None,
                    review: None,
                    ..wanted[0].clone()
                },
            );
            wanted[1].from = Lane::Planned;
        }
        let mut hops = Vec::new();
        for hop in wanted {
            let decided = context.decide(&hop)?;
            if decided.value == Passage::Block {
                let message = format!(
                    "`{id}` cannot move from `{}` to `{}`: {}",
                    hop.from.name(),
                    hop.to.name(),
                    decided.because()
                );
                let refused = decided.cite(Diagnostic::new(Code::MoveRefused, message));
                *decisions = vec![decided.verdict];
                return Err(refused
                    .help("to move it all the same, add `--force --reason TEXT`")
                    .into());
            }
            hops.push((hop, decided.verdict));
        }
        Ok(Moving {
            hops,
            marks_done,
            package: file.clone(),
        })
    }

    fn write(
        self,
        context: &Context,
        journal: &Journal,
        request: &MoveRequest,
        gate: (&[Verdict], Option<&GateReport>),
        batch: &mut Batch,
    ) {
        let mut latest = journal.folded.lanes.latest(&request.package);
        let mut stamped = |mut row: Value| {
            row["at"] = clock::format(*latest.insert(clock::after(latest))).into();
            (row["event_id"], row["wp_id"], row["actor"]) = (
                json!(clock::new_id()),
                json!(request.package),
                json!(actor(context, request)),
            );
            row.sort_all_objects();
            batch.row(&row);
        };
        if !self.marks_done.is_empty() {
            let subtasks: Value = self
                .marks_done
                .iter()
                .map(|subtask| (subtask, "done"))
                .collect();
            stamped(json!({"kind": "annotation", "delta": {"subtasks": subtasks}}));
        }
        let lane_head = spec_kitty::lane_head(context.project, &journal.folder, &request.package);
        for (hop, verdict) in self.hops {
            let (gate_decisions, report) = if hop.to == request.to {
                gate
            } else {
                (&[][..], None)
            };
            let decisions: Vec<&Verdict> = [&verdict].into_iter().chain(gate_decisions).collect();
            let approval = hop
                .review
                .as_ref()
                .filter(|review| review.verdict == ReviewVerdict::Approved);
            let mut row = json!({
                "from_lane": hop.from, "to_lane": hop.to, "force": hop.force, "reason": hop.reason,
                "execution_mode": if context.project.root == context.project.home { "direct_repo" } else { "worktree" },
                "mission_slug": journal.folder.slug, "mission_id": journal.folder.meta_text("mission_id"),
                "review_ref": hop.review.as_ref().map(|review| &review.reference),
                "review_result": hop.review.as_ref().filter(|_| hop.from == Lane::InReview || approval.is_some()),
                "evidence": approval.map(|review| json!({"review": review})),
                "policy_metadata": {"kittyc_format": FORMAT, "kittyc_decisions": decisions},
            });
            if let Some(report) = report {
                row["policy_metadata"]["pre_review_gate"] = report.for_log();
            }
            if let Some(commit) = &lane_head {
                row["policy_metadata"]["lane_head"] = json!(commit);
            }
            stamped(row);
            if hop.to == Lane::Planned && hop.from != Lane::Genesis {
                stamped(
                    json!({"kind": "annotation", "delta": spec_kitty::rollback_delta(&self.package)}),
                );
            }
        }
    }
}

fn actor<'a>(context: &'a Context, request: &'a MoveRequest) -> &'a str {
    request
        .actor
        .as_deref()
        .filter(|actor| !actor.trim().is_empty())
        .unwrap_or(context.project.user())
}
