//! The files of a mission's work packages.

use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use kittyc_compiler::{Diagnostic, PackageFile};

use crate::threads::locked;
use crate::{Error, MissionFolder, Project, Result};

pub struct PackageFiles {
    /// In dependency order.
    pub by_id: IndexMap<String, PackageFile>,
    pub diagnostics: Vec<Diagnostic>,
}

impl PackageFiles {
    /// With mistakes they are still all there, so that `status` can show them.
    pub fn read(project: &Project, folder: &MissionFolder) -> PackageFiles {
        let read = project.compiler().package_files(&folder.documents(project));
        let files = read.value.into_iter().flatten();
        PackageFiles {
            by_id: files.map(|file| (file.package.id.clone(), file)).collect(),
            diagnostics: read.diagnostics,
        }
    }
}

/// Keeps the files between moves, so that a move costs the same however many packages there are.
pub struct PackageCache<'a> {
    project: &'a Project,
    folder: MissionFolder,
    last_read: Mutex<Option<Arc<PackageFiles>>>,
}

impl<'a> PackageCache<'a> {
    pub fn new(project: &'a Project, folder: &MissionFolder) -> PackageCache<'a> {
        PackageCache {
            project,
            folder: folder.clone(),
            last_read: Mutex::default(),
        }
    }

    /// Reads every file again. With a mistake in any, the dependencies cannot be trusted, so that is an error.
    pub fn all(&self) -> Result<Arc<PackageFiles>> {
        let files = PackageFiles::read(self.project, &self.folder);
        if files.diagnostics.iter().any(Diagnostic::is_error) {
            *locked(&self.last_read) = None;
            return Err(Error(files.diagnostics));
        }
        let files = Arc::new(files);
        *locked(&self.last_read) = Some(files.clone());
        Ok(files)
    }

    /// Reads this package's file again, and the others only if that one now says something else.
    pub fn for_package(&self, id: &str) -> Result<Arc<PackageFiles>> {
        let last_read = locked(&self.last_read).clone();
        if let Some(files) = last_read
            && let Some(then) = files.by_id.get(id)
            && let Some(now) = self.project.compiler().package_file(&then.package.path)
            && now.says_the_same_as(then)
        {
            return Ok(files);
        }
        self.all()
    }
}
