//! Finds what a task has changed, by comparing snapshots of its tree. What others have changed there meanwhile is
//! added to the earlier snapshot, so that it makes no difference.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use kittyc_compiler::Pattern;
use kittyc_compiler::limits::{MIB, STEP_OUTPUT_BYTES};
use kittyc_engine::event::changes::{Snapshot, Watch};
use kittyc_engine::facts::ChangedFile;
use kittyc_engine::{ChangesRequest, FoundChanges, WatchRequest};

use super::own_files::is_own_file;
use super::{Place, Workspaces};
use crate::encoding::sha256;
use crate::exec::git::snapshots::{Difference, MOST_FILES, Snapshots};
use crate::exec::git::{self, GitError, GitResult, Repository};
use crate::threads::locked;
use crate::{Context, Project, files};

/// The most that is kept of a diff.
const DIFF_BYTES: usize = 16 * MIB;

/// The tree that a task works in.
struct Tree<'t> {
    snapshots: &'t Snapshots<'t>,
    /// None for the project's own checkout.
    place: Option<&'t Place<'t>>,
    /// The project's root, from the top of the tree.
    project: &'t Path,
}

impl Workspaces {
    /// `project` is the project at its own root.
    pub(super) fn with_snapshots<T>(
        &self,
        project: &Project,
        repository: &Repository,
        work: impl FnOnce(&Snapshots) -> T,
    ) -> T {
        let in_checkout = project.path_in_checkout();
        let _alone = locked(&self.snapshot_lock);
        work(&Snapshots {
            repository,
            store: &self.snapshot_store(repository),
            is_left_out: &|path| is_own_file(&in_checkout, path),
        })
    }

    fn with_tree<T>(
        &self,
        project: &Project,
        place: Option<&Place>,
        work: impl FnOnce(&Tree) -> GitResult<T>,
    ) -> GitResult<T> {
        let repository = match place {
            Some(place) => place.repository()?,
            None => project
                .checkout()
                .ok_or_else(|| GitError("the repository has been deleted".to_owned()))?,
        };
        self.with_snapshots(project, &repository, |snapshots| {
            work(&Tree {
                snapshots,
                place,
                project: &project.path_in_checkout(),
            })
        })
    }

    /// Takes note of how a tree stands before an attempt.
    pub fn watch(
        &self,
        project: &Project,
        place: Option<&Place>,
        request: &WatchRequest,
    ) -> GitResult<Watch> {
        self.with_tree(project, place, |tree| {
            let now = tree.snapshot()?;
            let Some(earlier) = request
                .earlier
                .as_ref()
                .and_then(|earlier| tree.usable(earlier))
            else {
                return Ok(Watch {
                    base: now.tree.clone(),
                    first_commit: now.upstream.clone().or(now.head.clone()),
                    latest: now,
                });
            };
            let mut by_others = tree.taken_from_upstream(&earlier.latest, &now)?;
            if !request.is_unfinished {
                let own_paths: HashSet<&String> = request.own_paths.iter().collect();
                let between_attempts = tree
                    .snapshots
                    .differences(&earlier.latest.tree, &now.tree)?
                    .into_iter();
                by_others.extend(
                    between_attempts.filter(|changed| !own_paths.contains(&tree.path_of(changed))),
                );
            }
            Ok(Watch {
                base: tree.snapshots.with(&earlier.base, &by_others)?,
                latest: now,
                ..earlier
            })
        })
    }

    /// All that a task has changed so far. `writes` are its own, and the whole diff goes to `diff_file`.
    pub fn find_changes(
        &self,
        context: &Context,
        place: Option<&Place>,
        request: &ChangesRequest,
        writes: Option<&[String]>,
        diff_file: &Path,
    ) -> GitResult<FoundChanges> {
        self.with_tree(context.project, place, |tree| {
            let snapshots = tree.snapshots;
            let now = tree.snapshot()?;
            let started_elsewhere =
                || GitError("the step was started in another checkout".to_owned());
            let mut watch = if now.tree == request.watch.base {
                request.watch.clone()
            } else {
                tree.usable(&request.watch).ok_or_else(started_elsewhere)?
            };
            let mut by_others = tree.taken_from_upstream(&watch.latest, &now)?;
            by_others.extend(tree.merged_meanwhile(request, &watch.latest, &now)?);
            watch.base = snapshots.with(&watch.base, &by_others)?;
            let mut differences = snapshots.differences(&watch.base, &now.tree)?;
            if let Some(writes) = writes {
                let beside = tree.take_those_of_others(&mut differences, request, writes);
                watch.base = snapshots.with(&watch.base, &beside)?;
            }
            if differences.len() > MOST_FILES {
                return Err(GitError(format!(
                    "it has changed more than {MOST_FILES} files"
                )));
            }
            watch.latest = now;

            files::write_scratch(diff_file, "")?;
            let mut diff = String::new();
            let mut changed_files = Vec::new();
            if !differences.is_empty() {
                changed_files = tree.with_line_counts(&differences, &watch)?;
                snapshots.write_patch(&watch.base, &watch.latest.tree, diff_file)?;
                // A little more than is kept, so that `cut` can tell that there was more.
                let start = files::read_start(diff_file, DIFF_BYTES + MIB)?;
                diff = cut(&context.secrets.masked(&start), DIFF_BYTES);
                files::write_scratch(diff_file, &diff)?;
            }
            Ok(FoundChanges {
                watch,
                files: changed_files,
                diff_hash: sha256(&diff),
                diff: request.keeps_diff.then(|| cut(&diff, STEP_OUTPUT_BYTES)),
            })
        })
    }
}

impl Tree<'_> {
    fn checkout(&self) -> &Path {
        &self.snapshots.repository.checkout
    }

    fn snapshot(&self) -> GitResult<Snapshot> {
        Ok(Snapshot {
            tree: self.snapshots.take()?,
            head: git::resolve(self.checkout(), "HEAD"),
            // The run's branch may be gone, and the merge will say so.
            upstream: self.place.and_then(|place| place.worktree.upstream().ok()),
        })
    }

    /// Another checkout lacks the snapshots, and goes by the commit that the task started on, if it has that.
    fn usable(&self, watch: &Watch) -> Option<Watch> {
        if self.snapshots.has(&watch.base)
            && (watch.base == watch.latest.tree || self.snapshots.has(&watch.latest.tree))
        {
            return Some(watch.clone());
        }
        let commit = watch.first_commit.clone()?;
        let tree = git::resolve(self.checkout(), &format!("{commit}^{{tree}}"))?;
        Some(Watch {
            base: tree.clone(),
            first_commit: Some(commit.clone()),
            latest: Snapshot {
                tree,
                upstream: self.place.map(|_| commit.clone()),
                head: Some(commit),
            },
        })
    }

    /// From the project's root.
    fn path_of(&self, difference: &Difference) -> String {
        files::path_from(self.project, &difference.path)
    }

    /// What a worktree has got from the run's branch between two snapshots.
    fn taken_from_upstream(&self, before: &Snapshot, now: &Snapshot) -> GitResult<Vec<Difference>> {
        match (&before.upstream, &now.upstream) {
            (Some(before), Some(now)) => self.snapshots.differences(before, now),
            _ => Ok(vec![]),
        }
    }

    /// What the run's own merges have brought to the project's checkout between two snapshots.
    fn merged_meanwhile(
        &self,
        request: &ChangesRequest,
        before: &Snapshot,
        now: &Snapshot,
    ) -> GitResult<Vec<Difference>> {
        let mut merged = Vec::new();
        for merge in &request.merges {
            let has_it = |snapshot: &Snapshot| {
                snapshot
                    .head
                    .as_ref()
                    .is_some_and(|head| git::is_ancestor(self.checkout(), &merge.commit, head))
            };
            if before.head != now.head && has_it(now) && !has_it(before) {
                merged.extend(self.snapshots.differences(&merge.onto, &merge.commit)?);
            }
        }
        Ok(merged)
    }

    /// Takes out the changes that the task was not allowed to make, and a task beside it was.
    fn take_those_of_others(
        &self,
        differences: &mut Vec<Difference>,
        request: &ChangesRequest,
        writes: &[String],
    ) -> Vec<Difference> {
        if request.others_writes.is_empty() {
            return vec![];
        }
        let compiled = |globs: &[String]| {
            Vec::from_iter(globs.iter().filter_map(|glob| Pattern::glob(glob).ok()))
        };
        let (own, of_others) = (compiled(writes), compiled(&request.others_writes));
        let is_of_another = |difference: &mut Difference| {
            let path = self.path_of(difference);
            let is_among =
                |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.is_match(&path));
            is_among(&of_others) && !is_among(&own) && !request.own_paths.contains(&path)
        };
        differences.extract_if(.., is_of_another).collect()
    }

    fn with_line_counts(
        &self,
        differences: &[Difference],
        watch: &Watch,
    ) -> GitResult<Vec<ChangedFile>> {
        let counts: HashMap<_, _> = self
            .snapshots
            .line_counts(&watch.base, &watch.latest.tree)?
            .into_iter()
            .collect();
        let file = |difference: &Difference| {
            let lines = counts.get(&difference.path);
            ChangedFile {
                path: self.path_of(difference),
                status: difference.status,
                added: lines.map_or(0, |lines| lines.added),
                removed: lines.map_or(0, |lines| lines.removed),
            }
        };
        Ok(differences.iter().map(file).collect())
    }
}

/// The whole lines that fit, and then one that says so if some do not.
pub fn cut(diff: &str, most_bytes: usize) -> String {
    if diff.len() <= most_bytes {
        return diff.to_owned();
    }
    let start = &diff[..diff.floor_char_boundary(most_bytes)];
    let whole_lines = &start[..start.rfind('\n').map_or(0, |end| end + 1)];
    format!(
        "{whole_lines}[The diff is cut here, at {} KiB.]\n",
        most_bytes >> 10
    )
}
