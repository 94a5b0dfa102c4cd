//! Builds a worktree's merged result and lands it, and says in a run's terms what is in the way.

use std::path::{Path, PathBuf};

use kittyc_compiler::listed;
use kittyc_engine::event::workspace::{CheckedMerge, Obstacle};
use kittyc_engine::event::{Advice, FailureSource, StepResult};
use kittyc_engine::{Failure, MergeRequest, Outcome};

use super::Place;
use super::own_files::is_own_file;
use crate::encoding::{excerpt, quoted};
use crate::error::interruption;
use crate::exec::git::landing::Landing;
use crate::exec::git::merging::{Committed, Updated};
use crate::exec::git::{self, GitError, GitResult};
use crate::files;

pub enum Built {
    /// It is checked out in the worktree, for the checks to run on.
    Merged(CheckedMerge),
    Not(Outcome),
}

fn blocked(cause: String, advice: String) -> Built {
    Built::Not(Outcome::MergeBlocked(Obstacle { cause, advice }))
}

impl Place<'_> {
    /// Commits the work, and merges the run's branch into it.
    pub fn build_merge(&self, request: &MergeRequest) -> GitResult<Built> {
        self.with_lock(|| {
            let onto = self.worktree.target_tip()?;
            if let Some(obstacle) = self.obstacle_to_merging(&onto)? {
                return Ok(Built::Not(Outcome::MergeBlocked(obstacle)));
            }
            let in_checkout = self.documents_in_worktree();
            let edited_documents: Vec<PathBuf> = self
                .documents
                .edited()?
                .keys()
                .map(|name| in_checkout.join(name))
                .collect();
            self.documents.put_aside()?;
            let built = self
                .worktree
                .reset_folder(in_checkout)
                .and_then(|()| self.commit_and_update(request, onto, edited_documents));
            self.documents.put_back()?;
            built
        })
    }

    /// The folder of the mission's documents, from the top of the worktree.
    fn documents_in_worktree(&self) -> &Path {
        let copy = &self.documents.copy;
        copy.strip_prefix(&self.worktree.path).unwrap_or(copy)
    }

    /// Deletes the files that only a check has made. They are not committed, so nothing may rely on them.
    pub fn clear_up_after_checks(&self, request: &MergeRequest) -> GitResult<()> {
        self.worktree.delete_leftovers_of_checks(|path| {
            request.changed_paths.contains(&self.shown(path))
                || path.starts_with(self.documents_in_worktree())
        })
    }

    fn obstacle_to_merging(&self, onto: &str) -> GitResult<Option<Obstacle>> {
        let worktree = &self.worktree;
        let target = worktree.target_name();
        if let Some(ready) = &self.workspace.ready
            && git::is_ancestor(&worktree.path, &ready.commit, "HEAD")
            && !git::is_ancestor(&worktree.path, &ready.commit, onto)
        {
            return Ok(Some(Obstacle {
                cause: format!(
                    "`{target}` no longer has the commit that the work started from, and a merge would bring that back"
                ),
                advice: format!(
                    "in the worktree, commit the work and run `git rebase --onto {onto} {}`",
                    ready.commit
                ),
            }));
        }
        Ok(worktree.nested_repository_with_work()?.map(|path| Obstacle {
            cause: format!("`{}` is a repository of its own, and has work that a merge would not carry along", self.shown(&path)),
            advice: "commit that work there and fetch it into your own copy of that repository, or undo it; if it should be no repository, delete its `.git`".to_owned(),
        }))
    }

    fn commit_and_update(
        &self,
        request: &MergeRequest,
        onto: String,
        edited_documents: Vec<PathBuf>,
    ) -> GitResult<Built> {
        let worktree = &self.worktree;
        let unresolved = worktree.unresolved_conflicts()?;
        if !unresolved.is_empty() {
            return Ok(self.conflict("has left a conflict unresolved in", &unresolved));
        }
        let leftovers = worktree.leftovers();
        let project = self.project.path_in_checkout();
        let staged = worktree.stage(|path| {
            let is_work = leftovers.left_by(path).is_none()
                || request.changed_paths.contains(&self.shown(path));
            !is_work || is_own_file(&project, path)
        })?;
        self.clear_up_after_checks(request)?;
        let mut refused = [staged, edited_documents].concat();
        refused.retain(|path| request.refused_paths.contains(&self.shown(path)));
        if !refused.is_empty() {
            let cause = format!(
                "cannot be merged, since it holds changes that were refused: {}",
                self.listed(&refused)
            );
            return Ok(self.failure(cause, String::new(), "undo them"));
        }
        let has_changes = worktree.has_anything_to_commit();
        let head = worktree.head()?;
        let has_own_commits = head != worktree.upstream()?;
        let needs_a_commit = has_changes || (has_own_commits && head != onto);
        if needs_a_commit && !git::has_identity(&worktree.path) {
            let advice = "set `git config user.name NAME` and `git config user.email ADDRESS`";
            return Ok(blocked(
                "git has no identity to commit with".to_owned(),
                advice.to_owned(),
            ));
        }
        if has_changes && let Committed::Refused(refusal) = worktree.commit(&request.message) {
            return Ok(self.refused_commit(refusal));
        }
        match worktree.update(&onto)? {
            Updated::Yes => Ok(Built::Merged(CheckedMerge {
                onto,
                commit: worktree.head()?,
            })),
            Updated::Conflicts(paths) => Ok(self.conflict(
                &format!("conflicts with `{}` in", worktree.target_name()),
                &paths,
            )),
            Updated::Refused(refusal) => Ok(self.refused_commit(refusal)),
        }
    }

    /// `what` follows "the step", and the files follow it.
    fn conflict(&self, what: &str, paths: &[PathBuf]) -> Built {
        let mut details = format!(
            "Other work has reached `{}` meanwhile, and has been merged into this working tree. Resolve the conflicts in \
             the files below so that both changes are kept, and remove the lines that start with <<<<<<<, ======= and \
             >>>>>>>. There is no need to commit.",
            self.worktree.target_name()
        );
        for path in paths {
            details += &format!("\n{}", self.shown(path));
            if !self.worktree.has_conflict_markers(path) {
                details += " (no such lines: it is binary, or one side has deleted it. Write it anew, delete it, or \
                            keep it as it is with `git add`)";
            }
        }
        let named = paths.iter().take(FailureSource::MOST_NAMED);
        let cause = format!("{what} {}", self.listed(paths));
        let failure = Failure {
            source: Some(FailureSource::MergeConflict(
                named.map(|path| self.shown(path)).collect(),
            )),
            ..Failure::new(StepResult::CheckFailed, cause, details)
        };
        let advice = "resolve the conflict there, or leave that to the step";
        Built::Not(Outcome::Failed(self.with_advice(failure, advice)))
    }

    fn refused_commit(&self, GitError(said): GitError) -> Built {
        if self.context.stop.is_raised() {
            return Built::Not(Outcome::Failed(interruption()));
        }
        let obstacle = Obstacle {
            cause: format!(
                "git, or one of its hooks, has refused the commit: {}",
                excerpt(&said)
            ),
            advice: "put that right, or commit the work in its worktree yourself".to_owned(),
        };
        let cause = "could not be committed: git, or one of its hooks, has refused".to_owned();
        let failure = self.with_advice(
            Failure::new(StepResult::CheckFailed, cause, said),
            "put that right",
        );
        Built::Not(Outcome::CommitRefused { failure, obstacle })
    }

    fn failure(&self, cause: String, details: String, advice: &str) -> Built {
        Built::Not(Outcome::Failed(self.with_advice(
            Failure::new(StepResult::CheckFailed, cause, details),
            advice,
        )))
    }

    /// Adds to a failure what to do, and where the work is.
    pub fn with_advice(&self, failure: Failure, advice: &str) -> Failure {
        let advice = format!(
            "the work is in `{}`, where the step will run again; {advice}",
            self.workspace.opened.path()
        );
        Failure {
            advice: Some(Advice::Text(advice)),
            ..failure
        }
    }

    /// A path from the top of the worktree, as the project's root has it.
    fn shown(&self, path: &Path) -> String {
        files::path_from(&self.project.root, &self.worktree.path.join(path))
    }

    fn listed(&self, paths: &[PathBuf]) -> String {
        listed(paths.iter().map(|path| self.shown(path)), "and")
    }

    pub fn land(&self, merge: &CheckedMerge) -> GitResult<Outcome> {
        self.with_lock(|| {
            // The check was made in another checkout, or its commit has been thrown away since.
            if git::resolve(&self.worktree.users.checkout, &merge.commit).is_none() {
                return Ok(Outcome::TargetMoved);
            }
            match self.worktree.land(merge)? {
                Landing::Landed => self.close(&merge.commit).map(|()| Outcome::Done),
                Landing::TargetMoved => Ok(Outcome::TargetMoved),
                Landing::InTheWay(paths) => {
                    Ok(Outcome::MergeBlocked(self.uncommitted_in_the_way(&paths)))
                }
            }
        })
    }

    fn uncommitted_in_the_way(&self, paths: &[PathBuf]) -> Obstacle {
        const MOST_NAMED: usize = 10;

        let named = paths.iter().take(MOST_NAMED);
        let names: Vec<String> = named.map(|path| quoted(&self.shown(path))).collect();
        Obstacle {
            cause: format!(
                "the merge would touch your uncommitted changes to {}",
                self.listed(paths)
            ),
            advice: format!(
                "commit them, or put them aside with `git stash push --include-untracked -- {}`",
                names.join(" ")
            ),
        }
    }
}
