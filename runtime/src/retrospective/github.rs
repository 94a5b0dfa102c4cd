//! Files a finding as a GitHub issue, through the user's own `gh`.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use kittyc_compiler::Code;
use serde::Deserialize;

use crate::error::OrFail;
use crate::exec::git;
use crate::exec::supervisor::{self, Child};
use crate::{Context, Error, Result, encoding, files};

/// `gh` lists the newest issues first and stops at a limit, so this has to be more than any repository has.
const ALL_ISSUES: &str = "1000000";
/// Enough to list some tens of thousands of issues.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub body: String,
}

pub struct Issues<'a> {
    context: &'a Context<'a>,
    /// For the input and output of `gh`.
    folder: &'a Path,
    /// None where `gh` finds the right one by itself.
    repository: Option<String>,
}

impl<'a> Issues<'a> {
    pub fn of(context: &'a Context<'a>, folder: &'a Path) -> Issues<'a> {
        let is_named = context
            .project
            .variable("GH_REPO")
            .is_some_and(|name| !name.is_empty());
        let repository = if is_named {
            None
        } else {
            origin_of_fork(&context.project.root)
        };
        Issues {
            context,
            folder,
            repository,
        }
    }

    /// The open issue whose body starts with this marker.
    pub fn find(&self, marker: &str) -> Result<Option<Issue>> {
        let arguments = [
            "list",
            "--state",
            "open",
            "--limit",
            ALL_ISSUES,
            "--json",
            "number,body",
        ];
        let listed = self.gh(&arguments, "")?;
        let file = files::open(&listed).or_fail("read", &listed)?;
        let open: Vec<Issue> = serde_json::from_reader(BufReader::new(file))
            .map_err(|error| failed(format!("listed no issues: {error}")))?;
        Ok(open
            .into_iter()
            .find(|issue| issue.body.starts_with(marker)))
    }

    /// Returns the new issue's address.
    pub fn create(&self, title: &str, body: &str) -> Result<String> {
        let title = format!("--title={title}");
        let printed = self.gh(&["create", &title, "--body-file", "-"], body)?;
        Ok(supervisor::last_lines(&[&printed]))
    }

    pub fn edit(&self, issue: &Issue, body: &str) -> Result<()> {
        self.gh(
            &["edit", &issue.number.to_string(), "--body-file", "-"],
            body,
        )?;
        Ok(())
    }

    pub fn comment(&self, issue: &Issue, text: &str) -> Result<()> {
        self.gh(
            &["comment", &issue.number.to_string(), "--body-file", "-"],
            text,
        )?;
        Ok(())
    }

    /// Runs `gh issue`, and returns the file that has its output.
    fn gh(&self, arguments: &[&str], input: &str) -> Result<PathBuf> {
        let input_file = self.folder.join("issue.md");
        files::write_scratch(&input_file, input)?;
        let mut command = Command::new("gh");
        command.arg("issue").args(arguments);
        if let Some(repository) = &self.repository {
            command.args(["--repo", repository]);
        }
        // With either of these, `gh` puts colour codes into its JSON.
        command
            .env_remove("CLICOLOR_FORCE")
            .env_remove("GH_FORCE_TTY");
        let child = Child {
            id: "gh",
            command,
            input: Some(&input_file),
            folder: self.folder,
            name: "gh",
            timeout: Some(PATIENCE),
        };
        let finished = supervisor::run(&self.context.site(), child)?;
        let Some(mut cause) = finished.failure() else {
            return Ok(finished.stdout);
        };
        let complaint = supervisor::last_lines(&[&finished.stderr]);
        if !complaint.is_empty() {
            cause += ": ";
            cause += &encoding::one_line(&self.context.secrets.masked(&complaint));
        }
        Err(failed(cause))
    }
}

fn failed(cause: String) -> Error {
    Error::new(Code::IoFailed, format!("`gh` {cause}"), "")
}

/// With no default repository, `gh` prefers the remote `upstream`, so a fork's findings would go to the original.
fn origin_of_fork(root: &Path) -> Option<String> {
    let is_fork = git::remote_address(root, "upstream").is_some();
    if !is_fork || git::has_setting(root, r"^remote\..*\.gh-resolved$") {
        return None;
    }
    repository_at(&git::remote_address(root, "origin")?)
}

/// `HOST/OWNER/NAME`, without any password that the remote's address has.
fn repository_at(address: &str) -> Option<String> {
    let url = if address.contains("://") {
        address.to_owned()
    } else {
        // This is the short form of SSH, as in `git@host:owner/name.git`.
        format!("ssh://{}", address.replacen(':', "/", 1))
    };
    let url = url::Url::parse(&url).ok()?;
    let mut host = url.host_str()?.to_owned();
    if url.scheme() == "ssh" {
        host = host_behind_alias(&host).unwrap_or(host);
    }
    let path = url.path().trim_matches('/').trim_end_matches(".git");
    Some(format!("{host}/{path}"))
}

/// `gh` resolves an alias of the user's SSH settings in a remote, but not in `--repo`. `ssh -G` connects to nothing.
fn host_behind_alias(alias: &str) -> Option<String> {
    let settings = Command::new("ssh")
        .args(["-G", "--", alias])
        .output()
        .ok()?;
    let settings = String::from_utf8(settings.stdout).ok()?;
    let host = settings
        .lines()
        .find_map(|line| line.strip_prefix("hostname "))?;
    // GitHub also serves SSH at `ssh.github.com`.
    Some(host.trim_start_matches("ssh.").to_owned())
}

#[cfg(test)]
mod tests {
    use super::repository_at;

    #[test]
    fn each_form_of_address_names_the_same_repository() {
        for address in [
            "https://example.com/team/shop",
            "https://user:secret@example.com/team/shop.git",
            "git@example.com:team/shop.git",
            "ssh://git@example.com:22/team/shop.git/",
        ] {
            assert_eq!(repository_at(address).unwrap(), "example.com/team/shop");
        }
        assert_eq!(repository_at("/srv/git/shop.git"), None);
    }
}
