//! The two jobs of a merge: checking the merged result, and landing it.

use kittyc_engine::event::StepResult;
use kittyc_engine::event::workspace::CheckedMerge;
use kittyc_engine::{Attempt, Failure, MergeRequest, Outcome};

use super::commands::Worker;
use super::working_trees::NotEntered;
use crate::error::interruption;
use crate::exec::git::{GitError, GitResult};
use crate::store::attempt_files::{MERGED_VERIFY_NAME, VERIFY_NAME};
use crate::workspaces::{Built, Place};
use crate::{Result, gate, lanes};

impl Worker<'_, '_> {
    pub fn check_merge(&self, request: &MergeRequest) -> Result<Outcome> {
        let attempt = &request.attempt;
        let may_start_over = false;
        match self.enter(attempt, may_start_over) {
            Ok(_) => {}
            Err(NotEntered::Interrupted) => return Ok(Outcome::Failed(interruption())),
            Err(NotEntered::Blocked(obstacle, _)) => return Ok(Outcome::MergeBlocked(obstacle)),
        }
        let place = match self.place_to_merge(attempt) {
            Ok(place) => place,
            Err(error) => return Ok(Outcome::MergeBlocked(self.obstacle(error))),
        };
        let merge = match place.build_merge(request) {
            Ok(Built::Merged(merge)) => merge,
            Ok(Built::Not(outcome)) => return Ok(outcome),
            Err(error) => return Ok(Outcome::MergeBlocked(self.obstacle(error))),
        };
        let adds_nothing = merge.commit == merge.onto;
        if adds_nothing {
            return Ok(Outcome::MergeChecked(merge));
        }
        let failure = self.as_a_check(attempt, || self.first_failed_check(request, &place))?;
        let Some(mut failure) = failure else {
            return Ok(Outcome::MergeChecked(merge));
        };
        // If the next attempt needs such a file it must write it, and then it is committed.
        let _ = place.clear_up_after_checks(request);
        let target = place.worktree.target_name();
        failure.cause = format!(
            "does not pass once it is merged with `{target}`: {}",
            failure.cause
        );
        failure.details = format!(
            "The newest work on `{target}` has been merged into this working tree, and the files that only a check \
             had made have been deleted.\n{}",
            failure.details
        );
        Ok(Outcome::Failed(place.with_advice(
            failure,
            "make it pass there, or leave that to the step",
        )))
    }

    fn place_to_merge<'p>(&'p self, attempt: &'p Attempt) -> GitResult<Place<'p>> {
        self.place(attempt)?
            .ok_or_else(|| GitError("it has no worktree".to_owned()))
    }

    fn first_failed_check(&self, request: &MergeRequest, place: &Place) -> Result<Option<Failure>> {
        let output_folder = place.output_folder("check");
        for attempt in &request.to_verify {
            if let Some(mut failure) = self.run_verify(attempt, &output_folder)? {
                // A failure's message sends the reader to the attempt's folder.
                let attempt_folder = self.workbench.folder_of(&request.attempt);
                for stream in ["stdout", "stderr"] {
                    let printed = output_folder.join(format!("{VERIFY_NAME}.{stream}"));
                    let _ = std::fs::rename(
                        printed,
                        attempt_folder.join(format!("{MERGED_VERIFY_NAME}.{stream}")),
                    );
                }
                failure.cause = format!("it {}", failure.cause);
                return Ok(Some(failure));
            }
        }
        self.run_gate(request)
    }

    fn run_gate(&self, request: &MergeRequest) -> Result<Option<Failure>> {
        let attempt = &request.attempt;
        let ready = attempt
            .workspace
            .as_ref()
            .and_then(|workspace| workspace.ready.as_ref());
        let mut baseline = ready.and_then(|ready| ready.baseline.clone());
        let mut package = None;
        let mut reviewed = Vec::new();
        if let Some(id) = attempt.task.own_package() {
            self.workbench.moves().with_board(id.as_str(), |board| {
                package = Some(board.package(id.as_str())?);
                baseline = lanes::baseline(board.rows, id.as_str()).or(baseline.take());
                reviewed = lanes::accepted_failures(board.rows, id.as_str());
                Ok(())
            })?;
        }
        let changed_paths = Vec::from_iter(request.changed_paths.iter().cloned());
        let subject = gate::Subject {
            folder: Some(&self.workbench.folder),
            package: package.as_ref(),
            baseline: baseline.as_ref(),
            changed_paths: Some(&changed_paths),
        };
        let refused = gate::judge_merged(
            &self.context,
            subject,
            &reviewed,
            self.workbench.options.skip_gate,
        )?;
        Ok(refused.map(|report| Failure {
            source: report.failure_source(),
            refused_by: report.refused_by.clone(),
            ..Failure::new(StepResult::CheckFailed, report.summary(), report.details)
        }))
    }

    pub fn land_merge(&self, attempt: &Attempt, merge: &CheckedMerge) -> Outcome {
        self.place_to_merge(attempt)
            .and_then(|place| place.land(merge))
            .unwrap_or_else(|error| Outcome::MergeBlocked(self.obstacle(error)))
    }
}
