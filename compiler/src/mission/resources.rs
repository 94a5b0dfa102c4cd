//! What a mission takes from the project around it. The project implements this, so that missions need not know it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::document::Document;
use super::ir::{Contract, Profile};
use crate::{Diagnostic, Source, Span};

pub trait Resources {
    /// Each profile by its id, with the place that defines it.
    fn profiles(&self) -> &IndexMap<String, (Profile, Span)>;

    fn contracts(&self) -> &Contracts;

    /// The `command-templates` folders that serve a mission, strongest first.
    fn template_folders(&self, key: &str, based_on: Option<&str>) -> Vec<TemplateFolder>;

    /// The places to look for a mission's `prompt_template`, in order.
    fn prompt_paths(&self, mission: &Path, name: &str) -> Vec<PathBuf>;

    /// None if the file is absent, or cannot be read. The latter is added to `diagnostics`.
    fn read(&self, path: &Path, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Source>>;

    /// The mission that a `uses` names, which is written at `at`.
    fn called_mission(&self, at: &Span, name: &str) -> Result<&Document, Box<Diagnostic>>;

    /// The name under which a run keeps a file that its mission uses.
    fn frozen_name(&self, resource: Resource) -> String;

    /// Whether the files are those that a run keeps in its log.
    fn is_stored_run(&self) -> bool;
}

pub enum Resource<'a> {
    Profile {
        id: &'a str,
    },
    Contract {
        id: &'a str,
    },
    PromptTemplate {
        mission: &'a Path,
        name: &'a str,
    },
    /// `key` is set in a program of several missions, so that each finds only its own.
    CommandTemplate {
        key: Option<&'a str>,
        file_name: &'a str,
    },
}

#[derive(Default)]
pub struct Contracts {
    pub valid: IndexMap<String, (Contract, Span)>,
    /// The first mistake of each contract that has any.
    pub invalid: IndexMap<String, Diagnostic>,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct TemplateFolder {
    pub path: PathBuf,
    pub file_names: BTreeSet<String>,
}
