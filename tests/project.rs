//! A scratch project with its own home folder.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use serde_json::Value;

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

pub const DONE: i32 = 0;
pub const MISTAKE: i32 = 2;
pub const PAUSED: i32 = 3;
pub const REFUSED: i32 = 4;
pub const INTERRUPTED: i32 = 130;

pub const LOG: &str = "kitty-specs/demo/status.events.jsonl";
/// Runs the command after it in a session of its own. macOS has no `setsid` program.
pub const DETACHED: &str = "perl -MPOSIX -e 'setsid; exec @ARGV'";
pub const RUN: &str = "kittyc run mission.yaml --mission demo";

pub struct Project {
    _scratch: tempfile::TempDir,
    pub root: PathBuf,
}

pub struct Ran {
    pub status: i32,
    /// Both streams as they came, with what differs between runs replaced.
    pub text: String,
}

impl Project {
    pub fn new() -> Project {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        fs::create_dir_all(root.join(".kittify")).unwrap();
        Project {
            _scratch: scratch,
            root,
        }
    }

    /// With the files of a folder of this repository.
    pub fn copy_of(folder: &str) -> Project {
        let project = Project::new();
        project.expect(DONE, &format!("cp -R '{REPOSITORY}/{folder}'/. ."));
        project
    }

    /// Another project with the same files.
    pub fn copy(&self) -> Project {
        let copy = Project::new();
        copy.expect(DONE, &format!("cp -R '{}'/. .", self.root.display()));
        copy
    }

    /// With a `mission.yaml` of these steps and a retrospective. `rest` follows at the top level.
    pub fn with_steps(steps: &[&str], rest: &str) -> Project {
        let steps: String = steps
            .iter()
            .map(|step| format!("  - {{title: Step, {step}}}\n"))
            .collect();
        let ids: Vec<&str> = steps
            .lines()
            .filter_map(|line| line.split("id: ").nth(1)?.split([',', '}']).next())
            .collect();
        let last = format!(
            "  - {{id: retrospective, title: Retrospective, depends_on: [{}]}}",
            ids.join(", ")
        );
        Project::new().autonomous().file(
            "mission.yaml",
            format!("key: demo\nsteps:\n{steps}{last}\n{rest}\n"),
        )
    }

    pub fn autonomous(self) -> Project {
        self.file(
            ".kittify/charter/charter.md",
            "---\nmode: autonomous\n---\n",
        )
    }

    /// This script does every agent step.
    pub fn agent(self, script: &str) -> Project {
        self.file("agent.sh", script).file(
            ".kittify/kittyc.yaml",
            "agents:\n  default: {command: [sh, agent.sh]}\n",
        )
    }

    /// The rows of the mission `demo`.
    pub fn rows(&self) -> Vec<Value> {
        self.read(LOG)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn steps(&self) -> Value {
        self.json(0, "status --mission demo")["missions"][0]["steps"].take()
    }

    /// The state of the run of `demo`.
    pub fn run_state(&self) -> Value {
        self.json(0, "status --mission demo")["missions"][0]["run"]["state"].take()
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Project {
        self.write(name, content);
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.root.join(name).exists()
    }

    /// A shell with the binary on its path, and nothing else from the environment.
    pub fn command(&self, script: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_kittyc")).parent().unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .current_dir(&self.root)
            .env_clear()
            .stdin(Stdio::null());
        command.env(
            "PATH",
            format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()),
        );
        command
            .env("HOME", self.root.with_file_name("home"))
            .env("USER", "tester");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "tester")
                .env(format!("GIT_{role}_EMAIL"), "tester@example.com");
        }
        command
    }

    pub fn sh(&self, script: &str) -> Ran {
        let output = self
            .command(&format!("exec 2>&1; {script}"))
            .output()
            .unwrap();
        Ran {
            status: output.status.code().unwrap_or(-1),
            text: self.steady(&String::from_utf8_lossy(&output.stdout)),
        }
    }

    #[track_caller]
    pub fn expect(&self, status: i32, script: &str) -> String {
        let ran = self.sh(script);
        assert_eq!(ran.status, status, "`{script}` said:\n{}", ran.text);
        ran.text
    }

    /// `kittyc ARGUMENTS --json`, which must print one document and nothing else.
    #[track_caller]
    pub fn json(&self, status: i32, arguments: &str) -> Value {
        let output = self
            .command(&format!("kittyc {arguments} --json"))
            .output()
            .unwrap();
        let text =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            output.status.code(),
            Some(status),
            "`{arguments}` said:\n{text}"
        );
        serde_json::from_str(&text).unwrap()
    }

    pub fn spawn(&self, arguments: &str) -> Child {
        self.command(&format!("exec kittyc {arguments}"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        let start = Instant::now();
        while self.read(name).is_empty() {
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "`{name}` never appeared"
            );
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Kills kittyc once a step has written `pid`, and kittyc has noted the step's process group.
    pub fn crash_in_step(&self, arguments: &str) {
        let mut kittyc = self.spawn(arguments);
        self.wait_for("pid");
        self.expect(
            0,
            "until [ -z \"$(find .kittify/runtime -name alive -empty)\" ]; do sleep 0.01; done",
        );
        kittyc.kill().and_then(|()| kittyc.wait()).unwrap();
    }

    /// Makes it a repository, with all that is in it committed to `main`.
    pub fn in_git(self) -> Project {
        self.expect(DONE, "git init -q -b main");
        self.commit();
        self
    }

    /// Commits all that is in the project.
    #[track_caller]
    pub fn commit(&self) {
        self.expect(DONE, "git add . && git commit -q --allow-empty -m Work");
    }

    pub fn append(&self, name: &str, text: &str) {
        fs::File::options()
            .append(true)
            .open(self.root.join(name))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    /// Whether the process whose id a step wrote to this file still runs.
    pub fn is_alive(&self, pid_file: &str) -> bool {
        let state = self.sh(&format!("ps -o stat= -p $(cat {pid_file})")).text;
        !state.trim().is_empty() && !state.trim().starts_with('Z')
    }

    fn steady(&self, text: &str) -> String {
        static VARYING: LazyLock<[(Regex, &str); 9]> = LazyLock::new(|| {
            [
                (r"\(\d+\.\ds\)", "(0.0s)"),
                (r"  \d\.\ds\b", "  0.0s"),
                (
                    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC",
                    "2026-05-01 10:00:00 UTC",
                ),
                (r"\b\d+[mhd] ago\b", "just now"),
                (r"just now  +", "just now  "),
                (r"UPDATED +", "UPDATED   "),
                (r"\b[0-9a-f]{32}\b", "RUN"),
                (r"\b[0-9A-Z]{26}\b", "ULID"),
                (r"-0[0-9A-Z]{7}\b", "-MID8"),
            ]
            .map(|(pattern, name)| (Regex::new(pattern).unwrap(), name))
        });
        let text = text.replace(self.root.to_str().unwrap(), "ROOT");
        VARYING.iter().fold(text, |text, (pattern, name)| {
            pattern.replace_all(&text, *name).into_owned()
        })
    }
}
