//! Moves a work package: the guards of `lanes`, then the review gate, then the row.

use std::path::PathBuf;
use std::sync::Mutex;

use kittyc_compiler::{Code, Verdict, WorkPackage};
use serde_json::{Value, json};

use crate::gate::{self, Capture, GateReport, GateRequest, Mover};
use crate::lanes::decisions::MoveIsReview;
use crate::lanes::{self, Board, Extras, MoveRequest, PackageCache};
use crate::store::Journal;
use crate::threads::locked;
use crate::{Context, Error, Lane, MissionFolder, Project, Result, encoding, files};

pub struct Moved {
    pub package: String,
    pub from: Lane,
    pub gate: Option<GateReport>,
    /// If there is one, neither the lane nor the log has changed.
    pub refusal: Option<Error>,
}

/// One mission's log and package files, which several moves may use at once.
pub struct Moves<'m, 'a> {
    pub folder: &'m MissionFolder,
    pub journal: &'m Mutex<Journal<'a>>,
    pub packages: &'m PackageCache<'a>,
    pub mover: Mover,
    /// The files that the package's steps have changed, if a run knows them.
    pub changed_paths: Option<&'m [String]>,
}

impl Moves<'_, '_> {
    /// Reads the board as it is now, for one package.
    pub fn with_board<T>(&self, package: &str, read: impl FnOnce(Board) -> Result<T>) -> Result<T> {
        let files = self.packages.for_package(package)?;
        let mut journal = locked(self.journal);
        journal.catch_up()?;
        read(Board {
            files: &files,
            rows: journal.lanes(),
        })
    }

    /// The decisions of a move go into its rows. Those of a refused one are left with the caller's context.
    pub fn make(&self, context: &Context, request: &MoveRequest) -> Result<Moved> {
        let (package, from) = self.with_board(&request.package, |board| {
            let package = board.package(&request.package)?;
            let from = board.lane_before_move(&package.id);
            Ok((package, from))
        })?;
        let recording = context.recording();
        let request = MoveRequest {
            package: package.id.clone(),
            review: self.review_to_record(&recording, from, request)?,
            reason: request
                .reason
                .as_deref()
                .map(|reason| context.secrets.masked(reason)),
            ..request.clone()
        };
        let mut gate = None;
        let result = self.pass_checks_and_write(&recording, &package, &request, &mut gate);

        let last_refusal = refusal_file(context.project, &self.folder.slug, &package.id);
        let refusal = match result {
            Ok(()) => {
                let _ = std::fs::remove_file(last_refusal);
                None
            }
            Err(error) => {
                let decisions = recording.decisions();
                context.adopt_decisions(&decisions);
                if !is_refusal(&error) {
                    return Err(error);
                }
                context.project.prepare_scratch()?;
                files::write_scratch_json(&last_refusal, &decisions.records())?;
                Some(error)
            }
        };
        Ok(Moved {
            package: package.id,
            from,
            gate,
            refusal,
        })
    }

    /// A step offers a review with every move, so policy says which of its moves are reviews.
    /// A person's `--review` is always recorded.
    fn review_to_record(
        &self,
        context: &Context,
        from: Lane,
        request: &MoveRequest,
    ) -> Result<Option<String>> {
        if self.mover == Mover::Run {
            let to = request.to;
            let is_review = context.ask(&MoveIsReview { from, to })?.value;
            if !is_review {
                return Ok(None);
            }
        }
        Ok(request
            .review
            .as_deref()
            .map(|review| context.secrets.masked(review)))
    }

    /// `gate_report` is filled in if the gate has a part, whether the move is then made or not.
    fn pass_checks_and_write(
        &self,
        context: &Context,
        package: &WorkPackage,
        request: &MoveRequest,
        gate_report: &mut Option<GateReport>,
    ) -> Result<()> {
        if self.mover == Mover::Builder {
            lanes::check_builders_move(context, request)?;
        }
        // The guards come first, so that no tests are run for a move that they refuse.
        let (was_started, logged_baseline) = self.with_board(&package.id, |board| {
            lanes::allowed_move(context, board, request)?;
            Ok((
                board.state(&package.id).was_started,
                lanes::baseline(board.rows, &package.id),
            ))
        })?;
        let gate_request = GateRequest {
            targets: vec![],
            skip: request.skip_gate,
            force: request.force,
            dry_run: false,
        };
        let mut new_baseline = None;
        if request.to == Lane::InProgress && !was_started {
            match gate::capture_baseline(context, self.folder, package, &gate_request, self.mover)?
            {
                Capture::Done(baseline) => new_baseline = Some(baseline),
                Capture::Skipped(report) => {
                    new_baseline = Some(gate::no_baseline_for_log(context));
                    *gate_report = Some(report);
                }
                Capture::Refused(report, refusal) => {
                    *gate_report = Some(report);
                    return Err(refusal);
                }
            }
        }
        if request.to == Lane::ForReview {
            let subject = gate::Subject {
                folder: Some(self.folder),
                package: Some(package),
                baseline: logged_baseline.as_ref(),
                changed_paths: self.changed_paths,
            };
            let report = gate::run(context, subject, &gate_request, self.mover)?;
            let refusal = report.refusal();
            *gate_report = Some(report);
            if let Some(refusal) = refusal {
                return Err(refusal);
            }
        }
        self.write(context, request, gate_report.as_ref(), new_baseline)
    }

    /// Appends the move's rows. The tests and the wait for the lock may have taken minutes,
    /// so the files are read and the guards are asked again under the lock.
    fn write(
        &self,
        context: &Context,
        request: &MoveRequest,
        gate_report: Option<&GateReport>,
        baseline: Option<Value>,
    ) -> Result<()> {
        let extras = Extras {
            baseline,
            gate_report: gate_report.map(|report| json!(report)),
            lane_head: lanes::lane_head(context.project, self.folder, &request.package),
            is_final_word: request.force && self.mover == Mover::Person,
        };
        locked(self.journal).append(|journal, batch| {
            let files = match self.mover {
                Mover::Person | Mover::Builder => self.packages.all()?,
                // A run makes several moves for each package, and cannot read every file for each.
                Mover::Run => self.packages.for_package(&request.package)?,
            };
            let board = Board {
                files: &files,
                rows: journal.lanes(),
            };
            let allowed = lanes::allowed_move(context, board, request)?;
            lanes::write_move(context, journal, &allowed, &extras, batch);
            Ok(())
        })
    }
}

/// Whether a guard or the gate has refused the move. A gate that was interrupted counts as refusing.
fn is_refusal(error: &Error) -> bool {
    error.is(Code::MoveRefused) || error.is(Code::GateRefused) || error.is(Code::Interrupted)
}

/// A person's refused move leaves the log alone, so its decisions are kept here for `why`.
fn refusal_file(project: &Project, slug: &str, package: &str) -> PathBuf {
    let name = encoding::safe_name(package) + ".json";
    project.scratch().join("refusals").join(slug).join(name)
}

/// The decisions of the package's last move, if that was refused. The one that refused it is last.
pub fn last_refusal(project: &Project, slug: &str, package: &str) -> Vec<Verdict> {
    let stored = files::read(&refusal_file(project, slug, package)).unwrap_or_default();
    serde_json::from_slice(&stored).unwrap_or_default()
}
