//! Snapshots of a working tree as git trees, and the differences between them.
//!
//! They have an index and a store of objects of their own. So the user's index is never touched, and a file that is
//! not committed never gets into the repository.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kittyc_compiler::limits::MIB;
use kittyc_engine::facts::FileStatus;

use super::command::{Git, fields, git, path_of};
use super::{GitError, GitResult, Repository};
use crate::encoding::sha256;
use crate::files;

/// Past these, a working tree has too much that is neither committed nor ignored to be copied for each step.
pub const MOST_FILES: usize = 50_000;
const MOST_BYTES: u64 = 1024 * MIB as u64;

/// The mode of an entry that stands for another repository.
const NESTED_REPOSITORY: &str = "160000";
const ABSENT: &str = "000000";

/// The snapshots of one working tree.
pub struct Snapshots<'a> {
    pub repository: &'a Repository,
    /// Where the objects and the index are kept.
    pub store: &'a Path,
    /// It is given a path from the top of the working tree.
    pub is_left_out: &'a dyn Fn(&Path) -> bool,
}

/// How one path differs between two trees.
pub struct Difference {
    /// From the top of the working tree.
    pub path: PathBuf,
    pub status: FileStatus,
    /// What the later tree has there.
    mode: String,
    object: String,
}

pub struct LineCounts {
    pub added: u64,
    pub removed: u64,
}

impl Snapshots<'_> {
    fn index(&self) -> PathBuf {
        let checkout = self.repository.checkout.as_os_str().as_encoded_bytes();
        self.store
            .join(format!("index-{}", &sha256(checkout)[..16]))
    }

    fn git(&self) -> Git {
        git(&self.repository.checkout)
            .env("GIT_INDEX_FILE", self.index())
            .env("GIT_OBJECT_DIRECTORY", self.store.join("objects"))
            .env(
                "GIT_ALTERNATE_OBJECT_DIRECTORIES",
                quoted_for_git(&self.repository.common_dir.join("objects")),
            )
            // The objects are for this run alone, so speed counts for more than size.
            .args([
                "-c",
                "core.compression=0",
                "-c",
                "core.bigFileThreshold=8m",
                "-c",
                "core.safecrlf=false",
            ])
            .args([
                "-c",
                "core.splitIndex=false",
                "-c",
                "core.quotePath=false",
                "-c",
                "index.skipHash=true",
            ])
            .args(["-c", "core.hooksPath=/dev/null"])
    }

    /// The id of a tree with all the files as they are now. Only one may be taken at a time.
    pub fn take(&self) -> GitResult<String> {
        self.prepare_index()?;
        let mut stale = self.added_although_ignored()?;
        stale.extend(self.differing_from_index()?);
        stale.retain(|path| !(self.is_left_out)(path));
        // Nothing has changed before most steps, and writing a large tree takes time even then.
        let noted_tree = files::read_text(&self.tree_note()).unwrap_or_default();
        if stale.is_empty() && !noted_tree.is_empty() {
            return Ok(noted_tree);
        }
        let _ = fs::remove_file(self.tree_note());
        self.update_index(&stale)?;
        let tree = self.git().args(["write-tree", "--missing-ok"]).text()?;
        let draft = self.index().with_extension("tree-draft");
        files::write_scratch(&draft, &tree)?;
        fs::rename(draft, self.tree_note())?;
        Ok(tree)
    }

    /// The file with the id of the tree that the index holds, if that is known.
    fn tree_note(&self) -> PathBuf {
        self.index().with_extension("tree")
    }

    /// The files that are changed, new or gone since the last snapshot.
    fn differing_from_index(&self) -> GitResult<Vec<PathBuf>> {
        let status = self
            .git()
            // git may note in this index which folders hold no new file, and then need not list them again.
            .env("GIT_OPTIONAL_LOCKS", "1")
            .args([
                "-c",
                "core.untrackedCache=true",
                "-c",
                "status.showUntrackedFiles=all",
            ])
            .args([
                "status",
                "--porcelain",
                "-z",
                "--no-renames",
                "--ignore-submodules=none",
            ])
            .bytes()?;
        let mut paths = Vec::new();
        for entry in fields(&status) {
            // The first letter compares the index with HEAD, and the second the file with the index.
            if let [_, in_working_tree, b' ', path @ ..] = entry
                && *in_working_tree != b' '
            {
                paths.push(path_of(path));
            }
        }
        Ok(paths)
    }

    /// The files of `git add --force`. There can be new ones only if the user's index has been written since this one.
    fn added_although_ignored(&self) -> GitResult<Vec<PathBuf>> {
        let written_at =
            |index: PathBuf| fs::metadata(index).and_then(|found| found.modified()).ok();
        if written_at(self.repository.git_dir.join("index")) < written_at(self.index()) {
            return Ok(vec![]);
        }
        git(&self.repository.checkout)
            .args([
                "ls-files",
                "-z",
                "--cached",
                "--ignored",
                "--exclude-standard",
            ])
            .paths()
    }

    /// The index starts as a copy of the user's, which spares reading every file.
    fn prepare_index(&self) -> GitResult<()> {
        let index = self.index();
        fs::create_dir_all(self.store.join("objects"))?;
        // Only a git that was killed can have left this.
        let _ = fs::remove_file(index.with_extension("lock"));
        let users_index = self.repository.git_dir.join("index");
        if index.exists() || !users_index.exists() {
            return Ok(());
        }
        let draft = index.with_extension("new");
        let written_at = fs::metadata(&users_index)?.modified()?;
        files::copy(&users_index, &draft)?;
        // git reads again each file that is as new as its index, so the copy must not look newer.
        files::open_with(File::options().write(true), &draft)?.set_modified(written_at)?;
        Ok(fs::rename(draft, index)?)
    }

    fn update_index(&self, stale: &[PathBuf]) -> GitResult<()> {
        let checkout = &self.repository.checkout;
        let mut files = Vec::new();
        let mut gone = Vec::new();
        let mut nested = Vec::new();
        let mut bytes = 0;
        for path in stale {
            let on_disk = checkout.join(path);
            let is_behind_a_link = path
                .ancestors()
                .skip(1)
                .any(|folder| checkout.join(folder).components().as_path().is_symlink());
            match on_disk.symlink_metadata() {
                Ok(_) if is_behind_a_link => gone.push(path),
                Ok(found) if is_own_output(&found) => {}
                Ok(found) if found.is_file() || found.is_symlink() => {
                    bytes += found.len();
                    files.push(path);
                }
                _ => match Repository::at(&on_disk) {
                    Some(repository) => nested.push(self.entry_for_nested(path, &repository)?),
                    None => gone.push(path),
                },
            }
        }
        if files.len() > MOST_FILES || bytes > MOST_BYTES {
            return Err(GitError(format!(
                "more than {MOST_FILES} files, or 1 GiB, are neither committed nor ignored"
            )));
        }
        if !gone.is_empty() {
            self.git()
                .args(["update-index", "-z", "--force-remove", "--stdin"])
                .input(gone)
                .bytes()?;
        }
        if !files.is_empty() {
            self.git()
                .args([
                    "update-index",
                    "-z",
                    "--add",
                    "--remove",
                    "--replace",
                    "--stdin",
                ])
                .input(files)
                .bytes()?;
        }
        if !nested.is_empty() {
            self.git()
                .args(["update-index", "-z", "--index-info"])
                .input(nested)
                .bytes()?;
        }
        Ok(())
    }

    /// A submodule stands in a tree as its commit. If it has changes of its own, their snapshot stands there instead.
    fn entry_for_nested(&self, path: &Path, repository: &Repository) -> GitResult<OsString> {
        let inner = Snapshots {
            repository,
            store: self.store,
            is_left_out: &|_| false,
        };
        let tree = inner.take()?;
        let is_as_committed =
            super::resolve(&repository.checkout, "HEAD^{tree}").as_ref() == Some(&tree);
        let commit = super::resolve(&repository.checkout, "HEAD").filter(|_| is_as_committed);
        // git lists a repository that it does not track with a `/` at the end.
        Ok(index_entry(
            NESTED_REPOSITORY,
            &commit.unwrap_or(tree),
            path.components().as_path(),
        ))
    }

    pub fn has(&self, tree: &str) -> bool {
        self.git()
            .args(["cat-file", "-e", "--end-of-options", tree])
            .bytes()
            .is_ok()
    }

    fn diff(&self, flags: &[impl AsRef<OsStr>], from: &str, to: &str) -> Git {
        let with_flags = self
            .git()
            .args(["diff-tree", "-r", "--ignore-submodules=none"])
            .args(flags);
        // Comparing two trees needs no index, and reading a large one takes time.
        with_flags
            .args(["--end-of-options", from, to])
            .env("GIT_INDEX_FILE", self.store.join("no-index"))
    }

    /// Each of the two is a tree or a commit.
    pub fn differences(&self, from: &str, to: &str) -> GitResult<Vec<Difference>> {
        if from == to {
            return Ok(vec![]);
        }
        let listed = self
            .diff(&["-z", "--raw", "--no-renames"], from, to)
            .bytes()?;
        let mut fields = fields(&listed);
        let mut differences = Vec::new();
        while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
            let header = String::from_utf8_lossy(header);
            let [_, mode, _, object, letter] = header.split(' ').collect::<Vec<_>>()[..] else {
                return Err(GitError(format!("git has listed a change as `{header}`")));
            };
            let status = match letter {
                "A" => FileStatus::Added,
                "D" => FileStatus::Deleted,
                _ => FileStatus::Modified,
            };
            differences.push(Difference {
                path: path_of(path),
                status,
                mode: mode.to_owned(),
                object: object.to_owned(),
            });
        }
        differences.retain(|difference| !(self.is_left_out)(&difference.path));
        Ok(differences)
    }

    /// A binary file has none.
    pub fn line_counts(&self, from: &str, to: &str) -> GitResult<Vec<(PathBuf, LineCounts)>> {
        let listed = self
            .diff(&["-z", "--numstat", "--no-renames"], from, to)
            .bytes()?;
        let counted = |line: &[u8]| {
            let mut columns = line.splitn(3, |byte| *byte == b'\t');
            let mut number = || str::from_utf8(columns.next()?).ok()?.parse().ok();
            let counts = LineCounts {
                added: number()?,
                removed: number()?,
            };
            Some((path_of(columns.next()?), counts))
        };
        Ok(fields(&listed).filter_map(counted).collect())
    }

    /// The difference as a patch, in which a renamed file is shown as such.
    pub fn write_patch(&self, from: &str, to: &str, file: &Path) -> GitResult<()> {
        let mut output = OsString::from("--output=");
        output.push(file);
        let flags = ["--patch".into(), "--find-renames".into(), output];
        self.diff(&flags, from, to).bytes()?;
        Ok(())
    }

    /// The tree with these differences made to it. Of two for one path, the later counts.
    pub fn with(&self, tree: &str, differences: &[Difference]) -> GitResult<String> {
        if differences.is_empty() {
            return Ok(tree.to_owned());
        }
        let scratch = tempfile::tempdir_in(self.store)?;
        let on_scratch_index = || {
            self.git()
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        let entries = differences
            .iter()
            .map(|difference| match difference.status {
                FileStatus::Deleted => index_entry(ABSENT, &difference.object, &difference.path),
                _ => index_entry(&difference.mode, &difference.object, &difference.path),
            });
        on_scratch_index()
            .args(["read-tree", "--end-of-options", tree])
            .bytes()?;
        on_scratch_index()
            .args(["update-index", "-z", "--index-info"])
            .input(entries)
            .bytes()?;
        on_scratch_index()
            .args(["write-tree", "--missing-ok"])
            .text()
    }

    /// Makes the files of a clean checkout those of a snapshot. Its own index stays as it is.
    pub fn restore(&self, tree: &str) -> GitResult<()> {
        self.forget_index();
        self.prepare_index()?;
        self.git()
            .args([
                "read-tree",
                "--reset",
                "-u",
                "--no-recurse-submodules",
                "--end-of-options",
                tree,
            ])
            .bytes()?;
        Ok(())
    }

    /// For a working tree that is gone, or has been made anew.
    pub fn forget_index(&self) {
        let _ = fs::remove_file(self.tree_note());
        let _ = fs::remove_file(self.index());
    }
}

fn index_entry(mode: &str, object: &str, path: &Path) -> OsString {
    let mut entry = OsString::from(format!("{mode} {object}\t"));
    entry.push(path);
    entry
}

/// In a list of folders, git takes a `:` for a separator unless the name is in quotes.
fn quoted_for_git(folder: &Path) -> String {
    format!(
        "\"{}\"",
        folder
            .to_string_lossy()
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
    )
}

/// Whether kittyc's own standard output or standard error goes to this file.
fn is_own_output(file: &fs::Metadata) -> bool {
    let streams = [
        rustix::fs::fstat(std::io::stdout()),
        rustix::fs::fstat(std::io::stderr()),
    ];
    #[allow(
        clippy::unnecessary_cast,
        reason = "the type of a device's number differs by platform"
    )]
    streams
        .into_iter()
        .flatten()
        .any(|stream| stream.st_ino == file.ino() && stream.st_dev as u64 == file.dev())
}
