//! The jobs about the tree that an attempt works in: entering its worktree, and finding what it has changed.

use kittyc_engine::event::workspace::{Obstacle, WorkspaceReady};
use kittyc_engine::{Attempt, ChangesRequest, Failure, Outcome, WatchRequest};

use super::commands::Worker;
use crate::encoding::excerpt;
use crate::exec::git::leftovers::LeftBy;
use crate::exec::git::{GitError, GitResult};
use crate::store::attempt_files::DIFF_FILE;
use crate::workspaces::{Entered, Place};
use crate::{Error, Result, gate};

/// Why an attempt cannot work in its worktree.
pub enum NotEntered {
    Interrupted,
    /// With what its set-up printed, if that has failed.
    Blocked(Obstacle, String),
}

impl Worker<'_, '_> {
    /// None for the project's root.
    pub fn place<'p>(&'p self, attempt: &'p Attempt) -> GitResult<Option<Place<'p>>> {
        let workbench = self.workbench;
        let place = |workspace| {
            workbench
                .workspaces
                .place(self.outer, &workbench.folder, workspace)
        };
        attempt.workspace.as_ref().map(place).transpose()
    }

    pub fn obstacle(&self, GitError(said): GitError) -> Obstacle {
        let said = excerpt(&self.context.secrets.masked(&said));
        let is_in_gits_words = said.starts_with("error: ") || said.starts_with("fatal: ");
        let cause = if is_in_gits_words {
            format!("git says \"{said}\"")
        } else {
            said
        };
        Obstacle {
            cause,
            advice: "remove the cause".to_owned(),
        }
    }

    /// Makes sure that the attempt's worktree is ready, if it has one. For a new one, returns the commit it was made from.
    pub fn enter(
        &self,
        attempt: &Attempt,
        may_start_over: bool,
    ) -> Result<Option<String>, NotEntered> {
        let blocked = |error| NotEntered::Blocked(self.obstacle(error), String::new());
        let Some(place) = self.place(attempt).map_err(blocked)? else {
            return Ok(None);
        };
        match place.enter(may_start_over) {
            Ok(Entered::Existing) => Ok(None),
            Ok(Entered::New(commit)) => Ok(Some(commit)),
            _ if self.context.stop.is_raised() => Err(NotEntered::Interrupted),
            Ok(Entered::Lost) => Err(NotEntered::Blocked(place.lost(), String::new())),
            Ok(Entered::SetupFailed(finished)) => {
                let obstacle = Obstacle {
                    cause: format!(
                        "`workspace_setup` {}",
                        finished.failure().unwrap_or_default()
                    ),
                    advice: "correct `workspace_setup` in `.kittify/kittyc.yaml`".to_owned(),
                };
                Err(NotEntered::Blocked(obstacle, finished.last_output()))
            }
            Err(error) => Err(blocked(error)),
        }
    }

    pub fn enter_workspace(&self, attempt: &Attempt, may_start_over: bool) -> Result<Outcome> {
        let commit = match self.enter(attempt, may_start_over) {
            Ok(None) => return Ok(Outcome::Done),
            Ok(Some(commit)) => commit,
            Err(NotEntered::Interrupted) => return Err(Error::interrupted()),
            Err(NotEntered::Blocked(obstacle, details)) => {
                let cause = format!("has no worktree to work in: {}", obstacle.cause);
                return Ok(Outcome::Failed(Failure {
                    details,
                    ..Failure::of_setup(cause, obstacle.advice)
                }));
            }
        };
        // A package that goes through the lanes gets its baseline with its first move.
        let lanes = self.workbench.step(&attempt.task).for_each.as_ref();
        let goes_through_lanes = attempt.task.own_package().is_some()
            && lanes.is_some_and(|lanes| !lanes.start.is_empty());
        let mut baseline = None;
        if !goes_through_lanes {
            let is_skipped = self.workbench.options.skip_gate;
            baseline = self.as_a_check(attempt, || {
                gate::baseline_of_workspace(&self.context, is_skipped)
            })?;
        }
        Ok(Outcome::WorkspaceMade(WorkspaceReady { commit, baseline }))
    }

    /// Runs something that may start the tests. In a worktree, the files that it leaves are not committed.
    pub fn as_a_check<T>(&self, attempt: &Attempt, run: impl FnOnce() -> T) -> T {
        match self.place(attempt) {
            Ok(Some(place)) => place.worktree.noting_leftovers(LeftBy::Check, run),
            _ => run(),
        }
    }

    pub fn watch(&self, attempt: &Attempt, request: &WatchRequest) -> Outcome {
        let watch = |place: Option<Place>| {
            self.workbench
                .workspaces
                .watch(self.outer.project, place.as_ref(), request)
        };
        match self.place(attempt).and_then(watch) {
            Ok(watch) => Outcome::Watching(watch),
            Err(error) => Outcome::ChangesUnknown(self.obstacle(error)),
        }
    }

    pub fn find_changes(&self, attempt: &Attempt, request: &ChangesRequest) -> Result<Outcome> {
        // The step may have run `git clean -x`.
        self.outer.project.prepare_scratch()?;
        let diff_file = self.workbench.folder_of(attempt).join(DIFF_FILE);
        let find = |place: Option<Place>| {
            self.workbench.workspaces.find_changes(
                self.outer,
                place.as_ref(),
                request,
                attempt.writes.as_deref(),
                &diff_file,
            )
        };
        Ok(match self.place(attempt).and_then(find) {
            Ok(found) => Outcome::ChangesFound(found),
            Err(error) => Outcome::ChangesUnknown(self.obstacle(error)),
        })
    }
}
