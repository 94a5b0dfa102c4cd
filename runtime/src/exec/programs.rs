//! Tells ahead of time whether a program is installed.

use std::path::Path;

use crate::Project;

/// Whether a command that starts in the project's root would find this program.
pub fn is_installed(project: &Project, program: &str, search_path: Option<&str>) -> bool {
    let is_there = |path: &Path| project.root.join(path).is_file();
    if program.contains('/') {
        return is_there(Path::new(program));
    }
    let search_path = search_path
        .or(project.variable("PATH"))
        .unwrap_or("/usr/bin:/bin");
    std::env::split_paths(search_path).any(|folder| is_there(&folder.join(program)))
}

/// The program that a shell command starts with, unless only a shell could tell.
pub fn first_program(command: &str) -> Option<&str> {
    const SHELL_WORDS: [&str; 22] = [
        ".", "case", "cd", "command", "echo", "eval", "exec", "exit", "export", "for", "if",
        "read", "set", "source", "test", "time", "trap", "ulimit", "umask", "unset", "until",
        "while",
    ];
    let word = command.split_whitespace().next()?;
    let is_plain = word
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./".contains(c));
    (is_plain && !SHELL_WORDS.contains(&word)).then_some(word)
}
