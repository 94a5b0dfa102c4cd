//! Where a project is on disk, and where its logs and locks are.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kittyc_compiler::{Compiler, Environment, Files, Settings, Tree, normalize};
use kittyc_engine::Actor;
use kittyc_engine::event::workspace::WorkspaceOpened;

use crate::error::OrFail;
use crate::exec::git::{self, Repository};
use crate::{Disk, Result, files};

/// A folder that holds one of these is a project's root.
const MARKS: [&str; 2] = [".kittify", "kitty-specs"];

#[derive(Clone)]
pub struct Project {
    /// Where policies are read and commands run.
    pub root: PathBuf,
    /// Where the logs are. It differs from `root` in a linked worktree.
    pub(crate) home: PathBuf,
    /// `home` with every link resolved.
    real_home: PathBuf,
    /// Set if `root` is in a worktree of kittyc's: the root of the project that it was made for.
    outer_root: Option<PathBuf>,
    repository: Option<Repository>,
    variables: HashMap<String, String>,
}

impl Project {
    /// The project that holds `start`, or else the current folder.
    pub fn find(start: &Path) -> Result<Project> {
        let current = std::env::current_dir().or_fail("read", Path::new("."))?;
        let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let variables: HashMap<_, _> = std::env::vars_os().filter_map(as_text).collect();
        let start = normalize(&current.join(start));
        let user_home = variables
            .get("HOME")
            .map(Path::new)
            .filter(|home| *home != start && *home != current);
        let is_root = |folder: &&Path| {
            MARKS.iter().any(|mark| folder.join(mark).exists()) || Repository::at(folder).is_some()
        };
        let root = start
            .ancestors()
            .take_while(|folder| Some(*folder) != user_home)
            .find(is_root)
            .unwrap_or(&current)
            .to_owned();
        let main_checkout =
            Repository::find(&root).and_then(|repository| repository.in_main_checkout(&root));
        let named = variables
            .get("SPECIFY_REPO_ROOT")
            .map(|named| current.join(named))
            .filter(|named| named.is_dir());
        let home = named
            .or(main_checkout.filter(|main| main.join(".kittify").is_dir()))
            .unwrap_or_else(|| root.clone());
        let real_home = files::real_path(&home);
        Ok(Project {
            root,
            home,
            repository: Repository::find(&real_home),
            real_home,
            outer_root: None,
            variables,
        })
    }

    /// The roots of the projects in this one's subfolders, as far as git knows of their files.
    #[doc(hidden)]
    pub fn roots_below(&self) -> BTreeSet<PathBuf> {
        let globs = MARKS.map(|mark| format!("*/**/{mark}/**"));
        let files = git::paths_matching(&self.root, &globs).unwrap_or_default();
        let root_of = |file: &PathBuf| {
            let is_mark = |part: &OsStr| MARKS.iter().any(|mark| part == *mark);
            let mut root = self.root.clone();
            root.extend(file.iter().take_while(|part| !is_mark(part)));
            root
        };
        let mut roots: BTreeSet<PathBuf> = files.iter().map(root_of).collect();
        roots.retain(|root| *root != self.root && root.is_dir());
        roots
    }

    /// The same project, with its commands run in a worktree.
    pub(crate) fn in_workspace(&self, workspace: &WorkspaceOpened) -> Project {
        let root = self.worktree_path(workspace).join(self.path_in_checkout());
        Project {
            root: root.components().collect(),
            outer_root: Some(self.root.clone()),
            ..self.clone()
        }
    }

    /// The project's own root, also from inside a worktree of kittyc's.
    pub(crate) fn outer_root(&self) -> &Path {
        self.outer_root.as_deref().unwrap_or(&self.root)
    }

    pub(crate) fn worktree_path(&self, workspace: &WorkspaceOpened) -> PathBuf {
        self.real_home.join(workspace.path())
    }

    /// Whether the command was given inside this worktree.
    pub(crate) fn is_inside(&self, workspace: &WorkspaceOpened) -> bool {
        files::real_path(&self.root).starts_with(self.worktree_path(workspace))
    }

    /// The working tree that holds `root`. None outside git.
    pub(crate) fn checkout(&self) -> Option<Repository> {
        Repository::find(&files::real_path(&self.root))
    }

    /// The top of the working tree that holds `root`. None outside git.
    #[doc(hidden)]
    pub fn repository_root(&self) -> Option<PathBuf> {
        Repository::find(&self.root).map(|repository| repository.checkout)
    }

    /// `root`, from the top of that working tree. It is empty unless the project is in a subfolder.
    pub(crate) fn path_in_checkout(&self) -> PathBuf {
        let root = files::real_path(self.outer_root());
        let top = Repository::find(&root).map_or(root.clone(), |repository| repository.checkout);
        root.strip_prefix(top)
            .map(Path::to_owned)
            .unwrap_or_default()
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.variables.iter()
    }

    pub fn environment(&self) -> Environment {
        Environment {
            root: self.root.clone(),
            variables: self.variables.clone(),
        }
    }

    /// It reads each file once, so a new one sees the disk as it is now.
    pub fn compiler(&self) -> Compiler {
        self.compiler_of(Arc::new(Disk))
    }

    /// For a request that must work although the settings have a mistake.
    pub(crate) fn settings_or_default(&self) -> Arc<Settings> {
        self.compiler().settings().value.unwrap_or_default()
    }

    /// A compiler that sees these files in place of the disk, as an editor has them.
    #[doc(hidden)]
    pub fn compiler_of(&self, files: Arc<dyn Files>) -> Compiler {
        Compiler::new(files, self.environment()).with_prover(kittyc_engine::proof::check)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(crate) fn user(&self) -> &str {
        ["KITTYC_ACTOR", "USER", "LOGNAME"]
            .iter()
            .find_map(|name| self.variable(name).filter(|user| !user.trim().is_empty()))
            .unwrap_or("operator")
    }

    /// The path as a log or a prompt should name it.
    pub fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .or(path.strip_prefix(self.outer_root()))
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    }

    /// Whoever gave the command: the agent named, the step that it was given in, or else the user.
    #[doc(hidden)]
    pub fn actor(&self, agent: Option<&str>) -> Actor {
        match agent.or(self.variable("KITTYC_STEP")) {
            Some(agent) => Actor::agent(agent),
            None => Actor::person(self.user()),
        }
    }

    /// The repository that holds `home`.
    pub(crate) fn repository(&self) -> Option<&Repository> {
        self.repository.as_ref()
    }

    pub(crate) fn real_home(&self) -> &Path {
        &self.real_home
    }

    /// The folder that ignores itself in git.
    pub(crate) fn ignored_folder(&self) -> PathBuf {
        self.home.join(".kittify/runtime")
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.ignored_folder().join("kittyc")
    }

    /// It has a folder for each run of the review gate.
    pub(crate) fn gate_output(&self) -> PathBuf {
        self.scratch().join("gate")
    }

    /// It has the output of a worktree's set-up and checks.
    pub(crate) fn worktree_output(&self, workspace: &WorkspaceOpened) -> PathBuf {
        self.scratch().join("worktrees").join(&workspace.name)
    }

    /// Call before writing under `scratch`, so that nothing there gets committed.
    pub(crate) fn prepare_scratch(&self) -> Result<PathBuf> {
        files::keep_out_of_git(&self.ignored_folder())?;
        Ok(self.scratch())
    }

    /// In git's own folder if there is one, where no `git clean` in a step removes it.
    pub(crate) fn own_lock(&self, name: &str) -> PathBuf {
        let folder = match &self.repository {
            Some(repository) => repository.common_dir.clone(),
            None => self.scratch(),
        };
        folder.join(format!("kittyc-locks/{name}.lock"))
    }

    /// The lock that Spec Kitty takes for the same log.
    pub(crate) fn log_lock(&self, slug: &str) -> PathBuf {
        let folder = match &self.repository {
            Some(repository) => repository.common_dir.join("spec-kitty-locks"),
            None => self.scratch().join("locks"),
        };
        folder.join(format!("{slug}.status.lock"))
    }

    /// The branch that is checked out, or else `main`.
    pub(crate) fn branch(&self) -> String {
        let checked_out = self.repository.as_ref().and_then(Repository::branch);
        checked_out.unwrap_or_else(|| "main".to_owned())
    }

    fn inside(&self, path: &str) -> Option<PathBuf> {
        let root = fs::canonicalize(&self.root).ok()?;
        fs::canonicalize(root.join(path))
            .ok()
            .filter(|real| real.starts_with(root))
    }
}

impl Tree for Project {
    fn exists(&self, path: &str) -> bool {
        self.inside(path).is_some()
    }

    fn is_file(&self, path: &str) -> bool {
        self.inside(path).is_some_and(|real| real.is_file())
    }
}
