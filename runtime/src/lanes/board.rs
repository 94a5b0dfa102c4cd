//! A mission's work packages: their files and their lanes together.

use kittyc_compiler::{Code, Diagnostic, WorkPackage, listed};
use kittyc_engine::facts;

use super::state::checkpoints;
use super::{PackageFiles, PackageState};
use crate::store::LaneRows;
use crate::{Lane, Project, Result};

#[derive(Clone, Copy)]
pub struct Board<'a> {
    pub files: &'a PackageFiles,
    pub rows: &'a LaneRows,
}

impl<'a> Board<'a> {
    /// Those with a file in dependency order, and then those that only the log knows.
    pub fn ids(&self) -> Vec<&'a str> {
        let mut only_logged: Vec<&str> = self
            .rows
            .package_ids()
            .filter(|id| !self.has_file(id))
            .collect();
        only_logged.sort_unstable();
        let with_file = self.files.by_id.keys().map(String::as_str);
        with_file.chain(only_logged).collect()
    }

    pub fn has_file(&self, id: &str) -> bool {
        self.files.by_id.contains_key(id)
    }

    pub fn has(&self, id: &str) -> bool {
        self.has_file(id) || self.rows.has_package(id)
    }

    /// The package that a person means, who may type its id in lower case. One that only the log knows has no path.
    pub fn package(&self, typed: &str) -> Result<WorkPackage> {
        let id = if self.has(typed) {
            typed.to_owned()
        } else {
            typed.to_uppercase()
        };
        if let Some(file) = self.files.by_id.get(&id) {
            return Ok(file.package.clone());
        }
        if self.has(&id) {
            return Ok(WorkPackage {
                id,
                ..WorkPackage::default()
            });
        }
        let known = self.ids();
        let help = if known.is_empty() {
            "a work package is a file such as `tasks/WP01-title.md` in the mission's folder"
                .to_owned()
        } else {
            format!("it has {}", listed(known, "and"))
        };
        let message = format!("this mission has no work package `{typed}`");
        Err(Diagnostic::new(Code::WorkPackageNotFound, message)
            .help(help)
            .into())
    }

    pub fn state(&self, id: &str) -> PackageState {
        let mut state = PackageState::of(self.rows, id);
        // Before lanes were logged, the package's own file gave its lane.
        if state.lane.is_none()
            && let Some(file) = self.files.by_id.get(id)
        {
            state.lane = file.lane.as_deref().and_then(Lane::parse);
        }
        state
    }

    pub fn lane(&self, id: &str) -> Lane {
        self.state(id).lane.unwrap_or(Lane::Genesis)
    }

    /// Where a move starts. A package's first row leads to `planned`, even if its file says so already.
    pub fn lane_before_move(&self, id: &str) -> Lane {
        let state = self.state(id);
        match state.lane {
            Some(Lane::Planned) if state.last_event_id.is_none() => Lane::Genesis,
            lane => lane.unwrap_or(Lane::Genesis),
        }
    }

    /// The package as policy sees it.
    pub fn facts(&self, project: &Project, id: &str) -> Result<facts::WorkPackage> {
        let package = self.package(id)?;
        Ok(facts::WorkPackage {
            file: self.has_file(id).then(|| project.relative(&package.path)),
            lane: self.lane(id).into(),
            dropped: self.state(id).is_dropped,
            checkpoints: checkpoints(self.rows, id, self.lane(id)),
            id: package.id,
            title: package.title,
            dependencies: package.dependencies,
        })
    }
}
