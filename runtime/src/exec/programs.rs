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

/// The names of the program that started kittyc, of the one that started that, and so on.
pub fn ancestor_names() -> Vec<String> {
    const MOST_ANCESTORS: usize = 10;

    let mut names = Vec::new();
    let mut next = rustix::process::getppid().map(|parent| parent.as_raw_pid());
    while let Some((name, parent)) = next.and_then(name_and_parent)
        && names.len() < MOST_ANCESTORS
    {
        // A login shell has a `-` in front of its name.
        let file_name = name.rsplit('/').next().unwrap_or_default();
        names.push(file_name.trim_start_matches('-').to_owned());
        next = Some(parent).filter(|parent| *parent > 0);
    }
    names
}

/// What `/proc` says of a process.
pub struct ProcessStat {
    name: String,
    pub parent: i32,
    pub is_dead: bool,
    pub started: u64,
}

impl ProcessStat {
    pub fn read(pid: i32) -> Option<ProcessStat> {
        // These count from the field after the name. In `proc_pid_stat(5)` they are fields 3, 4 and 22.
        const STATE: usize = 0;
        const PARENT: usize = 1;
        const START_TIME: usize = 19;
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The fields follow the program's name, which stands in brackets and may hold anything.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        Some(ProcessStat {
            name: name.to_owned(),
            parent: fields.get(PARENT)?.parse().ok()?,
            is_dead: *fields.get(STATE)? == "Z",
            started: fields.get(START_TIME)?.parse().ok()?,
        })
    }
}

fn name_and_parent(process: i32) -> Option<(String, i32)> {
    if cfg!(target_os = "linux") {
        return ProcessStat::read(process).map(|stat| (stat.name, stat.parent));
    }
    let listed = Command::new("ps")
        .args(["-o", "ppid=", "-o", "comm=", "-p", &process.to_string()])
        .output();
    let line = String::from_utf8(listed.ok()?.stdout).ok()?;
    let (parent, name) = line.trim().split_once(' ')?;
    Some((name.trim().to_owned(), parent.parse().ok()?))
}
