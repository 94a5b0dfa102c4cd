//! Everything that a command prints goes through here, in the one format that was asked for.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock};

use kittyc_compiler::{Code, Diagnostic, locked};
use kittyc_runtime::{Error, Project, Result, quoted};
use serde_json::{Map, Value};

use crate::progress::Progress;
use crate::render::{self, CiGuard, CiPaths, harmless};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Human,
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0
    Sarif,
}

pub struct Console {
    pub format: Format,
    pub progress: Progress,
    started_in: PathBuf,
    /// How to call kittyc so that it finds the same project.
    invocation: OnceLock<String>,
    root: OnceLock<PathBuf>,
    ci_guard: Mutex<CiGuard>,
    gathered: Mutex<Gathered>,
    write_failure: Mutex<Option<std::io::Error>>,
}

/// What is printed, or decides the exit status, once the command has ended.
#[derive(Default)]
struct Gathered {
    fields: Map<String, Value>,
    diagnostics: Vec<Diagnostic>,
    status: Option<u8>,
}

impl Console {
    pub fn new(format: Format) -> Console {
        Console::in_folder(format, std::env::current_dir().unwrap_or_default())
    }

    /// Paths and commands are spelt for someone in this folder.
    pub fn in_folder(format: Format, started_in: PathBuf) -> Console {
        Console {
            format,
            progress: Progress::default(),
            started_in,
            invocation: OnceLock::new(),
            root: OnceLock::new(),
            ci_guard: Mutex::default(),
            gathered: Mutex::default(),
            write_failure: Mutex::default(),
        }
    }

    pub fn is_human(&self) -> bool {
        self.format == Format::Human
    }

    /// The project that holds a path. Commands that are printed from here on name it if they must.
    pub fn project(&self, start: &Path) -> Result<Project> {
        let project = Project::find(start)?;
        let is_here = Project::find(&self.started_in).is_ok_and(|here| here.root == project.root)
            && self.started_in.starts_with(&project.root);
        self.root.get_or_init(|| project.root.clone());
        self.invocation.get_or_init(|| {
            if is_here {
                "kittyc".to_owned()
            } else {
                format!("kittyc -C {}", quoted(&self.path(&project.root)))
            }
        });
        Ok(project)
    }

    /// A command, or help that quotes one, as it must be typed here.
    pub fn command(&self, text: &str) -> String {
        let invocation = self.invocation.get().map_or("kittyc", String::as_str);
        let text = match text.strip_prefix("kittyc ") {
            Some(arguments) => format!("{invocation} {arguments}"),
            None => text.to_owned(),
        };
        text.replace("`kittyc ", &format!("`{invocation} "))
    }

    pub fn path(&self, path: &Path) -> String {
        render::shortened(path, &self.started_in)
    }

    /// A path from the project's root, as an argument of a command that `command` gives.
    pub fn path_argument(&self, from_root: &Path) -> String {
        let (Some(root), Some("kittyc")) =
            (self.root.get(), self.invocation.get().map(String::as_str))
        else {
            return render::shortened(from_root, Path::new(""));
        };
        self.path(&root.join(from_root))
    }

    /// A line for a person. Control characters in it are shown, and never obeyed.
    pub fn say(&self, text: impl AsRef<str>) {
        if self.is_human() {
            self.write(&format!("{}\n", harmless(text.as_ref())));
        }
    }

    /// A command for a person to copy, on a line of its own.
    pub fn say_command(&self, command: &str) {
        self.say(format!("  {}", self.command(command)));
    }

    pub fn snippet(&self, heading: &str, labels: &[kittyc_compiler::Label]) {
        if self.is_human() {
            self.write(&format!(
                "{}\n",
                render::snippet(heading, labels, &self.started_in).trim_end()
            ));
        }
    }

    /// Text whose control characters have been dealt with.
    pub fn write(&self, text: &str) {
        let guarded = locked(&self.ci_guard).pass(text);
        self.write_unguarded(&guarded);
    }

    fn write_unguarded(&self, text: &str) {
        let mut stdout = std::io::stdout().lock();
        if let Err(error) = stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush())
        {
            *locked(&self.write_failure) = Some(error);
        }
    }

    /// Whether anything more that is written would be lost.
    pub fn is_closed(&self) -> bool {
        locked(&self.write_failure).is_some()
    }

    pub fn write_json(&self, json: &str) {
        self.write_unguarded(&(render::harmless_json(json) + "\n"));
    }

    /// Adds the fields of an object to the JSON document.
    pub fn add(&self, fields: impl serde::Serialize) {
        if self.format == Format::Json
            && let Ok(Value::Object(fields)) = serde_json::to_value(fields)
        {
            locked(&self.gathered).fields.extend(fields);
        }
    }

    pub fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        for mut diagnostic in diagnostics {
            if self.is_human() {
                diagnostic.help = diagnostic.help.map(|help| self.command(&help));
                self.progress
                    .print(&render::human(&diagnostic, &self.started_in));
            }
            locked(&self.gathered).diagnostics.push(diagnostic);
        }
    }

    /// Sets the exit status. Without this, the first error decides it.
    pub fn exit_with(&self, status: u8) {
        locked(&self.gathered).status = Some(status);
    }

    fn ci_paths(&self) -> CiPaths {
        let project = self.root.get().unwrap_or(&self.started_in);
        let top = Project::find(project)
            .ok()
            .and_then(|found| found.repository_root());
        CiPaths {
            top: top.unwrap_or_else(|| self.started_in.clone()),
            project: project.clone(),
            current: self.started_in.clone(),
        }
    }

    pub fn finish(&self, result: Result<()>) -> ExitCode {
        self.progress.clear();
        if let Err(Error(errors)) = result {
            self.report(errors);
        }
        let Gathered {
            fields,
            diagnostics,
            status,
        } = std::mem::take(&mut *locked(&self.gathered));
        match self.format {
            Format::Human => {}
            Format::Json => {
                let denies_warnings = status == Some(Code::UsageInvalid.exit_status());
                let envelope = render::envelope(fields, &diagnostics, denies_warnings);
                self.write_json(&envelope.to_string());
            }
            Format::Github => self.write_unguarded(&render::github(&diagnostics, &self.ci_paths())),
            Format::Sarif => {
                let sarif = render::sarif(&diagnostics, &self.ci_paths());
                self.write_json(&format!("{sarif:#}"));
            }
        }
        // A reader that has gone is no failure, but a full disk is.
        if let Some(error) = locked(&self.write_failure).take()
            && error.kind() != ErrorKind::BrokenPipe
        {
            self.progress.print(&format!(
                "error: cannot write to standard output: {error}\n"
            ));
            return ExitCode::FAILURE;
        }
        let first_error = diagnostics
            .iter()
            .map(|diagnostic| diagnostic.code.exit_status())
            .find(|status| *status != 0);
        ExitCode::from(status.or(first_error).unwrap_or(0))
    }
}
