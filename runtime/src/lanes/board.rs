//! A mission's work packages: their files and their lanes together.

use indexmap::IndexMap;
use kittyc_compiler::{Code, Diagnostic, PackageFile, WorkPackage, listed};

use super::{Lane, PackageState};
use crate::log::Journal;
use crate::{Error, Project, Result, decisions};

pub struct Board {
    /// In dependency order. One that only the log knows has no file.
    pub packages: IndexMap<String, (WorkPackage, PackageState)>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Board {
    pub fn read(project: &Project, journal: &Journal) -> Board {
        let files = project
            .compiler()
            .package_files(&journal.folder.documents(project));
        let mut states = journal.folded.lanes.reduce();
        let with_state = |file: PackageFile| {
            let mut state = states.remove(&file.package.id).unwrap_or_default();
            // Before lanes were logged, the package's own file gave its lane.
            if state.lane.is_none() {
                state.lane = file.lane.as_deref().and_then(Lane::parse);
            }
            (file.package.id.clone(), (file.package, state))
        };
        let mut packages: IndexMap<_, _> =
            files.value.into_iter().flatten().map(with_state).collect();
        packages.extend(states.into_iter().map(|(id, state)| {
            (
                id.clone(),
                (
                    WorkPackage {
                        id,
                        ..WorkPackage::default()
                    },
                    state,
                ),
            )
        }));
        Board {
            packages,
            diagnostics: files.diagnostics,
        }
    }

    /// With a mistake in any file, the dependencies cannot be trusted.
    pub fn checked(self) -> Result<Board> {
        if self.diagnostics.iter().any(Diagnostic::is_error) {
            Err(Error(self.diagnostics))
        } else {
            Ok(self)
        }
    }

    pub fn get(&self, id: &str) -> Result<&(WorkPackage, PackageState)> {
        self.packages.get(id).or_else(|| self.packages.get(&id.to_uppercase())).ok_or_else(|| {
            let known = || self.packages.keys().map(String::as_str);
            let unknown = Diagnostic::new(
                Code::WorkPackageNotFound,
                format!("this mission has no work package `{id}`"),
            );
            let help = match self.packages.is_empty() {
                true => "a work package is a file such as `tasks/WP01-title.md` in the mission's folder"
                    .to_owned(),
                false => format!("it has {}", listed(known(), "and")),
            };
            unknown.help(help).into()
        })
    }

    pub fn lane(&self, id: &str) -> Lane {
        self.packages
            .get(id)
            .and_then(|(_, state)| state.lane)
            .unwrap_or(Lane::Genesis)
    }

    /// Where a move starts. A package's first row leads to `planned`, even if its file says so already.
    pub fn lane_before_move(&self, id: &str) -> Lane {
        match self.lane(id) {
            Lane::Planned if self.last_move(id).is_none() => Lane::Genesis,
            lane => lane,
        }
    }

    /// The id of the row that put the package in its lane.
    pub fn last_move(&self, id: &str) -> Option<&str> {
        self.packages.get(id)?.1.last_event_id.as_deref()
    }

    pub fn fact(&self, project: &Project, id: &str) -> Result<decisions::WorkPackage> {
        let (file, state) = self.get(id)?;
        Ok(decisions::WorkPackage {
            id: file.id.clone(),
            title: file.title.clone(),
            file: file.path.file_name().map(|_| project.relative(&file.path)),
            lane: self.lane(id),
            dependencies: file.dependencies.clone(),
            dropped: state.dropped,
        })
    }
}
