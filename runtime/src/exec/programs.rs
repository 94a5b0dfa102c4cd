//! What is known of other programs without running them.

use std::process::Command;

use super::Site;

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

/// The name of the program that started kittyc.
pub fn parent_name() -> Option<String> {
    let parent = rustix::process::getppid()?.as_raw_pid();
    let name = if cfg!(target_os = "linux") {
        std::fs::read_to_string(format!("/proc/{parent}/comm")).ok()?
    } else {
        let listed = Command::new("ps")
            .args(["-o", "comm=", "-p", &parent.to_string()])
            .output();
        String::from_utf8(listed.ok()?.stdout).ok()?
    };
    name.trim().rsplit('/').next().map(str::to_owned)
}
