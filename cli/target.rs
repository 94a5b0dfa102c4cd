//! What a user means by PATH-or-KEY.

use std::path::Path;
use std::sync::Arc;

use kittyc_compiler::{Checked, Source, Target, format_mission, format_policy, normalize};
use kittyc_runtime::{Disk, Project, Result};

use crate::console::Console;

/// A bare name is a key, unless it is a file or a mission's own folder.
pub fn is_path(argument: &str) -> bool {
    let path = Path::new(argument);
    let has_known_ending = [".yaml", ".yml", ".kitty", ".jsonl", ".md"]
        .iter()
        .any(|ending| argument.ends_with(ending));
    let holds_mission = || {
        ["mission.yaml", "mission-runtime.yaml", ".kittify"]
            .iter()
            .any(|name| path.join(name).exists())
    };
    has_known_ending
        || argument.contains('/')
        || argument.starts_with('.')
        || argument == "kitty-specs"
        || (path.exists() && !path.is_dir())
        || holds_mission()
}

pub fn resolve(console: &Console, argument: &str) -> Result<(Project, Target)> {
    if !is_path(argument) {
        return Ok((
            console.project(Path::new("."))?,
            Target::Key(argument.to_owned()),
        ));
    }
    Disk::admit(Path::new(argument));
    let path = normalize(&std::path::absolute(argument).unwrap_or_else(|_| argument.into()));
    let project = console.project(&path)?;
    let target = Target::Path(path.strip_prefix(&project.root).unwrap_or(&path).to_owned());
    Ok((project, target))
}

/// A policy file in its standard layout, or a mission with its `policy` in that.
pub fn format(source: &Arc<Source>) -> Checked<String> {
    if source
        .path()
        .extension()
        .is_some_and(|ending| ending == "yaml" || ending == "yml")
    {
        format_mission(source)
    } else {
        format_policy(source)
    }
}
