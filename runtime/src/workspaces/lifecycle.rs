//! One task's worktree from its making to its removal, including what a crash or a deletion has done to it.

use std::path::PathBuf;

use kittyc_compiler::{Code, Diagnostic};
use kittyc_engine::Workspace;
use kittyc_engine::event::changes::Snapshot;
use kittyc_engine::event::workspace::Obstacle;

use super::documents::Documents;
use super::own_files::is_own_file;
use super::{ORIGIN_FILE, Workspaces, notes_folder};
use crate::exec::agent::hook::{GEMINI_SETTINGS, is_set_up_for_gemini};
use crate::exec::git::leftovers::LeftBy;
use crate::exec::git::worktree::{Marker, Worktree};
use crate::exec::git::{self, GitError, GitResult};
use crate::exec::supervisor::{self, Child, Finished};
use crate::notice::Remark;
use crate::store::folder::MISSIONS;
use crate::threads::locked;
use crate::{Context, MissionFolder, Notice, Project, files};

/// A worktree, and the run that it belongs to.
pub struct Place<'p> {
    pub(super) workspaces: &'p Workspaces,
    /// That of the project's own root.
    pub(super) context: &'p Context<'p>,
    pub(super) workspace: &'p Workspace,
    pub worktree: Worktree<'p>,
    /// The project as it is in the worktree.
    pub project: Project,
    pub(super) documents: Documents,
}

pub enum Entered {
    /// It holds whatever work has been done in it.
    Existing,
    /// It was made from this commit, and holds no work.
    New(String),
    /// Its work is in another checkout, or has been deleted for good.
    Lost,
    SetupFailed(Box<Finished>),
}

impl Workspaces {
    pub fn place<'p>(
        &'p self,
        context: &'p Context<'p>,
        folder: &MissionFolder,
        workspace: &'p Workspace,
    ) -> GitResult<Place<'p>> {
        let no_git = || GitError("the project is not in a git repository".to_owned());
        let users = self.checkout(context.project).ok_or_else(no_git)?;
        let opened = &workspace.opened;
        let project = context.project.in_workspace(opened);
        let worktree = Worktree {
            users,
            path: context.project.worktree_path(opened),
            branch: opened.branch(),
            target: workspace.target.as_deref(),
            notes: notes_folder(users, &opened.name),
            site: context.site(),
        };
        let documents = Documents {
            original: folder.documents(context.project),
            copy: project.root.join(MISSIONS).join(&folder.slug),
            aside: worktree.path.with_extension("documents"),
            record: worktree.notes.join("documents.json"),
        };
        Ok(Place {
            workspaces: self,
            context,
            workspace,
            worktree,
            project,
            documents,
        })
    }
}

impl Place<'_> {
    /// Runs `work` while no other job changes the worktree, and none that an earlier kittyc has left.
    pub(super) fn with_lock<T>(&self, work: impl FnOnce() -> T) -> T {
        let name = self.workspace.opened.name.clone();
        let lock = locked(&self.workspaces.locks)
            .entry(name)
            .or_default()
            .clone();
        let mut state = locked(&lock);
        if !state.are_orphans_stopped {
            state.are_orphans_stopped = true;
            self.worktree.wait_for_earlier_git();
            for name in ["setup", "check"] {
                if self.output_folder(name).exists() {
                    supervisor::stop_orphan(&self.worktree.site, &self.output_folder(name));
                }
            }
        }
        work()
    }

    /// Where the output of its set-up or of its checks goes.
    pub fn output_folder(&self, name: &str) -> PathBuf {
        self.context
            .project
            .worktree_output(&self.workspace.opened)
            .join(name)
    }

    /// Makes the worktree ready for work. With `may_start_over`, a new one takes the place of one that is lost.
    pub fn enter(&self, may_start_over: bool) -> GitResult<Entered> {
        self.with_lock(|| {
            self.context.project.prepare_scratch()?;
            let entered = self.find_or_make(may_start_over)?;
            if let Entered::Lost = entered {
                return Ok(entered);
            }
            self.worktree.undo_unfinished_update()?;
            self.documents.put_back()?;
            self.documents.refresh()?;
            match self.set_up()? {
                Some(failed) => Ok(Entered::SetupFailed(Box::new(failed))),
                None => Ok(entered),
            }
        })
    }

    fn find_or_make(&self, may_start_over: bool) -> GitResult<Entered> {
        let worktree = &self.worktree;
        if worktree.repository().is_none() {
            worktree.repair();
        }
        if worktree.repository().is_some() && !worktree.is_marked(Marker::Creating) {
            // A crash, or a set-up that failed, may have kept it from being recorded.
            return match self.workspace.ready {
                Some(_) => Ok(Entered::Existing),
                None => Ok(Entered::New(worktree.head()?)),
            };
        }
        if self.restore()? {
            self.context.remark(Remark::WorktreeRestored {
                task: &self.workspace.opened.step_id,
            });
            return Ok(Entered::Existing);
        }
        if self.workspace.latest.is_some() && !may_start_over {
            return Ok(Entered::Lost);
        }
        let tip = worktree.target_tip()?;
        self.make(&tip, None)?;
        self.context.remark(Remark::WorktreeMade {
            task: &self.workspace.opened.step_id,
            path: &self.context.project.relative(&worktree.path),
        });
        Ok(Entered::New(tip))
    }

    /// Makes a deleted worktree again from its branch and its latest snapshot. False if neither is here.
    fn restore(&self) -> GitResult<bool> {
        if self.workspace.ready.is_none() {
            return Ok(false);
        }
        let checkout = &self.worktree.users.checkout;
        let has_snapshot = |snapshot: &&Snapshot| {
            self.workspaces
                .with_snapshots(self.context.project, self.worktree.users, |snapshots| {
                    snapshots.has(&snapshot.tree)
                })
        };
        let snapshot = self.workspace.latest.as_ref().filter(has_snapshot);
        let snapshot_head =
            snapshot.and_then(|snapshot| git::resolve(checkout, snapshot.head.as_ref()?));
        match (self.worktree.branch_tip(), snapshot_head) {
            (None, None) => return Ok(false),
            (None, Some(head)) => self.make(&head, snapshot)?,
            (Some(tip), Some(head)) if git::is_ancestor(checkout, &tip, &head) => {
                self.make(&head, snapshot)?
            }
            // A branch that has moved on holds the snapshot's work, and perhaps others' that the snapshot would undo.
            (Some(tip), _) => self.make(&tip, None)?,
        }
        Ok(true)
    }

    fn make(&self, commit: &str, snapshot: Option<&Snapshot>) -> GitResult<()> {
        if let Some(moved_to) = self.worktree.create(commit)? {
            let message = format!(
                "the worktree of `{}` had lost its link to the repository",
                self.workspace.opened.step_id
            );
            let help = format!(
                "its files are now in `{}`; delete them if nothing is missing",
                self.context.project.relative(&moved_to)
            );
            self.context
                .warn(&Diagnostic::new(Code::WorkspaceWarning, message).help(help));
        }
        let repository = self.repository()?;
        self.workspaces
            .with_snapshots(self.context.project, &repository, |snapshots| {
                snapshots.forget_index();
                let Some(snapshot) = snapshot else {
                    return self.documents.start();
                };
                if let Some(upstream) = &snapshot.upstream {
                    self.worktree.reopen_merge(upstream)?;
                }
                snapshots.restore(&snapshot.tree)
            })?;
        let origin = self.context.project.root.as_os_str().as_encoded_bytes();
        files::write_atomically(&self.worktree.notes.join(ORIGIN_FILE), origin)?;
        self.worktree.unmark(Marker::Creating)
    }

    pub(super) fn repository(&self) -> GitResult<git::Repository> {
        self.worktree
            .repository()
            .ok_or_else(|| GitError("its worktree has been deleted".to_owned()))
    }

    /// Runs `workspace_setup` if the worktree has not had that. Returns how it ended, if it failed.
    fn set_up(&self) -> GitResult<Option<Finished>> {
        if !self.worktree.is_marked(Marker::NeedsSetup) {
            return Ok(None);
        }
        let finished = self
            .worktree
            .noting_leftovers(LeftBy::Setup, || -> GitResult<_> {
                self.copy_gemini_hook()?;
                let script = self.context.settings.workspace_setup.as_deref();
                script.map(|script| self.run_setup(script)).transpose()
            })?;
        if let Some(failed) = finished.filter(|finished| finished.failure().is_some()) {
            return Ok(Some(failed));
        }
        self.worktree.unmark(Marker::NeedsSetup)?;
        Ok(None)
    }

    /// The file that `kittyc hook --install gemini` writes need not be committed.
    fn copy_gemini_hook(&self) -> GitResult<()> {
        let root = &self.context.project.root;
        let copy = self.project.root.join(GEMINI_SETTINGS);
        if is_set_up_for_gemini(root) && !copy.exists() {
            files::write_scratch(&copy, files::read(&root.join(GEMINI_SETTINGS))?)?;
        }
        Ok(())
    }

    fn run_setup(&self, script: &str) -> GitResult<Finished> {
        let id = format!("setup of {}", self.workspace.opened.step_id);
        let folder = self.output_folder("setup");
        let mut command = supervisor::shell(script);
        command.env("KITTYC_PROJECT_ROOT", &self.context.project.root);
        let observer = self.context.observer;
        observer.notice(Notice::Started {
            id: &id,
            title: script.trim_end(),
            attempt: 1,
        });
        let child = Child {
            id: &id,
            command,
            input: None,
            folder: &folder,
            name: "setup",
            timeout: None,
        };
        let finished = supervisor::run(&self.context.at(&self.project).site(), child)?;
        finished.announce_end(observer, &id, &folder);
        Ok(finished)
    }

    /// After the merge: gives the mission's folder what was changed of its documents, and removes the worktree.
    pub(super) fn close(&self, merged: &str) -> GitResult<()> {
        let opened = &self.workspace.opened;
        if self.documents.record.exists() && self.worktree.path.exists() {
            self.documents.put_back()?;
            for beside in self.documents.hand_back(&opened.name)? {
                let message = format!(
                    "`{}` has changed a document that has also changed in the mission's folder",
                    opened.step_id
                );
                let help = format!(
                    "its version is `{}`; take from it what you need",
                    self.context.project.relative(&beside)
                );
                self.context
                    .warn(&Diagnostic::new(Code::WorkspaceWarning, message).help(help));
            }
        }
        if let Some(repository) = self.worktree.repository() {
            self.workspaces
                .with_snapshots(self.context.project, &repository, |snapshots| {
                    snapshots.forget_index()
                });
        }
        if let Err(GitError(cause)) = self.worktree.remove(merged) {
            let message = format!(
                "the merged worktree of `{}` could not be removed: {cause}",
                opened.step_id
            );
            let help = format!(
                "delete `{}` and the branch `{}`",
                opened.path(),
                opened.branch()
            );
            self.context
                .warn(&Diagnostic::new(Code::WorkspaceWarning, message).help(help));
        }
        Ok(())
    }

    /// The tip of the run's branch, if that has all the work in this worktree. Otherwise the error says what it lacks.
    pub fn check_all_merged(&self) -> GitResult<String> {
        let worktree = &self.worktree;
        let unmerged = |reason: String| Err(GitError(reason));
        if self.context.project.is_inside(&self.workspace.opened) {
            return unmerged("the command was given inside it".to_owned());
        }
        let has_folder = worktree.path.exists();
        if has_folder && worktree.repository().is_none() {
            return unmerged("it has lost its link to the repository".to_owned());
        }
        let tip = worktree.target_tip()?;
        let mut commits = Vec::from_iter(worktree.branch_tip());
        if has_folder {
            commits.push(worktree.head()?);
        }
        if commits
            .iter()
            .any(|commit| !git::is_ancestor(&worktree.users.checkout, commit, &tip))
        {
            return unmerged(format!(
                "it has commits that `{}` lacks",
                worktree.target_name()
            ));
        }
        if !has_folder {
            return Ok(tip);
        }
        let leftovers = worktree.leftovers();
        let in_checkout = self.context.project.path_in_checkout();
        let is_work = |path: &PathBuf| {
            leftovers.left_by(path).is_none()
                && !is_own_file(&in_checkout, path)
                && !worktree.path.join(path).starts_with(&self.documents.copy)
        };
        let has_edited_documents =
            !self.documents.edited()?.is_empty() || self.documents.aside.exists();
        if has_edited_documents || git::uncommitted_paths(&worktree.path)?.iter().any(is_work) {
            return unmerged("it has changes that are not committed".to_owned());
        }
        if worktree.nested_repository_with_work()?.is_some() {
            return unmerged("a repository inside it has work of its own".to_owned());
        }
        Ok(tip)
    }

    /// What a person can do about a worktree that is `Entered::Lost`.
    pub fn lost(&self) -> Obstacle {
        let opened = &self.workspace.opened;
        Obstacle {
            cause: format!("the work of `{}` is not in this checkout", opened.step_id),
            advice: format!(
                "go on in the checkout that has it, or commit it there and fetch the branch `{}`, or add `--rerun {}` to do it again",
                opened.branch(),
                crate::encoding::quoted(opened.step_id.as_str())
            ),
        }
    }
}
