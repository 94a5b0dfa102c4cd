//! Which mission files a project has: all of them, those that are called, and those with tests or policy.

use std::path::{Path, PathBuf};

use super::database::{Db, files_under};
use super::discovery::{self, BUILTIN_TIER};
use super::{Compiler, queries};

impl Compiler {
    /// Every mission file that the project can reach, except the built-in ones.
    pub fn missions(&self) -> Vec<PathBuf> {
        let found = discovery::candidates(&self.db)
            .all
            .iter()
            .filter(|candidate| candidate.tier != BUILTIN_TIER);
        let paths = found
            .map(|candidate| candidate.path.clone())
            .chain(discovery::mission_in(&self.db, self.root()));
        paths
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .collect()
    }

    pub fn missions_under(&self, folder: &Path) -> Vec<PathBuf> {
        let named = |path: &PathBuf| {
            path.ends_with(discovery::MISSION_FILE) || path.ends_with(discovery::SIDECAR_FILE)
        };
        files_under(&self.db, folder, ".yaml", 4)
            .into_iter()
            .filter(named)
            .collect()
    }

    /// Whether one of the project's missions uses this file.
    pub(crate) fn is_called(&self, path: &Path) -> bool {
        self.missions()
            .iter()
            .any(|mission| self.called_by(mission).iter().any(|called| called == path))
    }

    fn called_by(&self, mission: &Path) -> &[PathBuf] {
        &queries::mission(&self.db, self.db.file(mission)).called
    }

    /// These missions, and those that they use.
    fn with_called(&self, missions: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut all = indexmap::IndexSet::<PathBuf>::from_iter(missions.clone());
        for mission in &missions {
            all.extend(self.called_by(mission).iter().cloned());
        }
        all.into_iter().collect()
    }

    /// The missions in the project's folder that have `tests`, or may have some: in their `policy`, or in YAML
    /// that cannot be read.
    #[doc(hidden)]
    pub fn missions_with_tests(&self) -> Vec<PathBuf> {
        let mut missions = self.with_called(self.missions());
        missions.retain(|path| {
            let document = queries::document(&self.db, self.db.file(path));
            let syntax = document.syntax();
            let has_policy_tests = syntax
                .policy
                .as_str()
                .is_some_and(|policy| policy.contains("test "));
            path.starts_with(self.root())
                && (syntax.tests.is_set() || has_policy_tests || document.root.is_invalid())
        });
        missions
    }

    /// The project's missions that have a `policy` block: those that it can reach, or those under a folder.
    #[doc(hidden)]
    pub fn missions_with_policy(&self, folder: Option<&Path>) -> Vec<PathBuf> {
        let found = folder.map_or_else(|| self.missions(), |folder| self.missions_under(folder));
        let mut missions = self.with_called(found);
        missions.retain(|path| {
            let is_own = path.starts_with(folder.unwrap_or(self.root()));
            is_own
                && queries::document(&self.db, self.db.file(path))
                    .syntax()
                    .policy
                    .is_set()
        });
        missions
    }
}
