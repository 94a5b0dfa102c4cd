//! What is known of other programs without running them.

use std::process::Command;

use super::Site;
use crate::platform;

/// Whether a shell in the project's root, with these variables added, knows the program.
pub fn is_installed(site: &Site, program: &str, env: &[(String, String)]) -> bool {
    Command::new("/bin/sh")
        .args(["-c", r#"command -v -- "$1""#, "sh", program])
        .current_dir(site.root)
        .envs(env.iter().cloned())
        .output()
        .is_ok_and(|output| output.status.success())
}

/// The program that a shell command starts with, unless only a shell could tell.
pub fn first_program(command: &str) -> Option<&str> {
    let word = command.split_whitespace().next()?;
    let is_plain = word
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./".contains(c));
    is_plain.then_some(word)
}

/// The names of the program that started kittyc, of the one that started that, and so on.
pub fn ancestor_names() -> Vec<String> {
    const MOST_ANCESTORS: usize = 10;

    let mut names = Vec::new();
    let mut next = rustix::process::getppid().map(|parent| parent.as_raw_pid());
    while let Some((name, parent)) = next.and_then(platform::name_and_parent)
        && names.len() < MOST_ANCESTORS
    {
        // A login shell has a `-` in front of its name.
        let file_name = name.rsplit('/').next().unwrap_or_default();
        names.push(file_name.trim_start_matches('-').to_owned());
        next = Some(parent).filter(|parent| *parent > 0);
    }
    names
}
