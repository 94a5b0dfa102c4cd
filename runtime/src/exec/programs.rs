//! Tells ahead of time whether a program is installed.

use std::process::Command;

use crate::Project;

/// Whether a shell in the project's root, with these variables added, knows the program.
pub fn is_installed(project: &Project, program: &str, env: &[(String, String)]) -> bool {
    Command::new("/bin/sh")
        .args(["-c", r#"command -v -- "$1""#, "sh", program])
        .current_dir(&project.root)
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
