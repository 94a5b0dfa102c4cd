//! Finds entries under `agents` that look as if they were meant for a profile, and match none.

use super::database::Db;
use super::settings::settings;
use super::{discovery, doctrine, queries};
use crate::{Code, Diagnostic, spelling};

const ROLES: [&str; 2] = ["default", "finder"];

/// Any name can serve `--agent`, so only one that resembles a profile or a role gets a warning.
pub fn warnings(db: &dyn Db) -> Vec<Diagnostic> {
    let settings = &settings(db).0;
    if settings.agent_entries.is_empty() {
        return vec![];
    }
    let known: Vec<&str> = doctrine::profiles(db)
        .keys()
        .map(String::as_str)
        .chain(ROLES)
        .collect();
    let is_aliased = |name: &str| {
        settings
            .agent_entries
            .iter()
            .any(|entry| entry.alias_of.as_deref() == Some(name))
    };
    let mut warnings = Vec::new();
    for entry in &settings.agent_entries {
        let name = entry.name.text().trim_matches(['"', '\'']);
        if known.contains(&name) || is_aliased(name) {
            continue;
        }
        let Some(meant) = resembled(name, &known) else {
            continue;
        };
        if is_used_as_profile(db, name) {
            continue;
        }
        let warning = Diagnostic::new(
            Code::SettingIgnored,
            format!("no profile is named `{name}`, so no step goes to this agent"),
        )
        .at(entry.name.clone(), "")
        .note(format!("only `--agent {name}` would use it"))
        .suggest_instead(meant);
        warnings.push(warning);
    }
    warnings
}

/// The known name of which this is a misspelling, or the first or last word.
fn resembled<'k>(name: &str, known: &[&'k str]) -> Option<&'k str> {
    if let Some(nearest) =
        spelling::nearest(name, known.iter().copied()).filter(|nearest| nearest.certain)
    {
        return Some(nearest.name);
    }
    // `review` is taken for `reviewer`, and `implement` for `implementer`.
    let starts_word = |word: &str| word == name || (name.len() >= 4 && word.starts_with(name));
    known
        .iter()
        .copied()
        .find(|profile| *profile != "generic-agent" && profile.split('-').any(starts_word))
}

fn is_used_as_profile(db: &dyn Db, name: &str) -> bool {
    let found = discovery::candidates(db)
        .all
        .iter()
        .map(|candidate| candidate.path.clone());
    found
        .chain(discovery::mission_in(db, &db.environment().root))
        .any(|path| {
            let mission = queries::document(db, db.file(&path)).syntax();
            mission
                .all_steps()
                .iter()
                .any(|step| step.syntax.profile().as_str() == Some(name))
        })
}
