//! Gives a mission the project's profiles, contracts and templates.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::database::{self, Db, normalize};
use super::program::frozen_entry;
use super::{discovery, doctrine, queries};
use crate::mission::document::Document;
use crate::mission::ir::Profile;
use crate::mission::resources::{Contracts, Resource, Resources, TemplateFolder};
use crate::{Diagnostic, Source, Span};

pub struct ProjectResources<'d>(pub &'d dyn Db);

impl Resources for ProjectResources<'_> {
    fn profiles(&self) -> &IndexMap<String, (Profile, Span)> {
        doctrine::profiles(self.0)
    }

    fn contracts(&self) -> &Contracts {
        doctrine::contracts(self.0)
    }

    fn template_folders(&self, key: &str, based_on: Option<&str>) -> Vec<TemplateFolder> {
        discovery::template_folders(self.0, key, based_on)
    }

    fn prompt_paths(&self, mission: &Path, name: &str) -> Vec<PathBuf> {
        let Some(beside) = mission.parent() else {
            return vec![];
        };
        let folders = [
            beside,
            &beside.join("templates"),
            &beside.join("command-templates"),
            &self.0.environment().root,
        ];
        folders.map(|folder| normalize(&folder.join(name))).into()
    }

    fn read(&self, path: &Path, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Source>> {
        database::read(self.0, path, diagnostics)
    }

    fn called_mission(&self, at: &Span, name: &str) -> Result<&Document, Box<Diagnostic>> {
        let db = self.0;
        let path = match db.stored_run() {
            Some(stored) => {
                let calls = stored.calls.get(&frozen_entry(db, at.path()));
                calls
                    .and_then(|calls| calls.get(name))
                    .map(|file| db.environment().root.join(file))
            }
            None => discovery::called_by(db, at.path(), name),
        };
        match path {
            Some(path) => Ok(queries::document(db, db.file(&path))),
            None => Err(discovery::unknown_callee(db, at, name).into()),
        }
    }

    fn frozen_name(&self, resource: Resource) -> String {
        match resource {
            Resource::Profile { id } => doctrine::frozen_name(doctrine::PROFILES, id),
            Resource::Contract { id } => doctrine::frozen_name(doctrine::CONTRACTS, id),
            Resource::PromptTemplate { mission, name } => {
                let beside = Path::new(&frozen_entry(self.0, mission)).with_file_name(name);
                normalize(&beside).to_string_lossy().into_owned()
            }
            Resource::CommandTemplate {
                key: Some(key),
                file_name,
            } if !key.contains('/') && key != ".." => {
                format!(".kittify/overrides/missions/{key}/command-templates/{file_name}")
            }
            Resource::CommandTemplate { file_name, .. } => {
                format!(".kittify/command-templates/{file_name}")
            }
        }
    }

    fn is_stored_run(&self) -> bool {
        self.0.stored_run().is_some()
    }
}
