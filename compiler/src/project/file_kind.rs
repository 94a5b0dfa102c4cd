//! What a file is, as its name and folder tell.

use std::path::Path;

use super::discovery::MANIFEST_FILE;
use super::settings::{CHARTER_FILE, CONFIG_FILE, SETTINGS_FILE};
use super::{doctrine, glossaries, package_paths};
use crate::Doctrine;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Mission,
    Policy,
    Settings,
    Manifest,
    Contract,
    Profile,
    WorkPackage,
    Glossary,
    Doctrine,
    Record,
}

impl FileKind {
    pub fn of(path: &Path) -> FileKind {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_one_of = |files: &[&str]| files.iter().any(|file| path.ends_with(file));
        if name.ends_with(".kitty") {
            FileKind::Policy
        } else if is_one_of(&[CONFIG_FILE, SETTINGS_FILE, CHARTER_FILE]) {
            FileKind::Settings
        } else if glossaries::is_glossary(path) {
            FileKind::Glossary
        } else if name == "retrospective.yaml" {
            FileKind::Record
        } else if name.ends_with("graph.yaml")
            || is_one_of(&[Doctrine::CALIBRATION_FILE, Doctrine::ADDED_FILE])
        {
            FileKind::Doctrine
        } else if name == MANIFEST_FILE {
            FileKind::Manifest
        } else if name.ends_with(doctrine::CONTRACTS.1) {
            FileKind::Contract
        } else if name.ends_with(doctrine::PROFILES.1) {
            FileKind::Profile
        } else if package_paths::id_of(path).is_some() {
            FileKind::WorkPackage
        } else {
            FileKind::Mission
        }
    }
}
