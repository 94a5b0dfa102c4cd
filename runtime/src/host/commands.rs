//! The jobs that start a process: a step's command, its agent, and its `verify`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use console::strip_ansi_codes;
use kittyc_compiler::{Action, Code, Diagnostic, Expression, StreamFormat, limits};
use kittyc_engine::event::{Advice, StepResult, Usage};
use kittyc_engine::{Attempt, Failure, MendRequest, Outcome, Output, Role};

use super::workbench::{AttemptNotes, Workbench};
use super::{failure, hooks, prompt};
use crate::exec::agent::{CallOptions, Invocation, StreamReader, usage_of_call};
use crate::exec::supervisor::{self, Child, Stopwatch};
use crate::store::attempt_files::{
    PROMPT_FILE, STDIN_FILE, STREAM_FORMAT_FILE, VERIFY_NAME, call_name,
};
use crate::threads::locked;
use crate::tool_calls::{Judge, REFUSAL_START, SOCKET_VARIABLE};
use crate::{Context, Error, Notice, Result, encoding, error_lines, files};

/// What one job works with.
pub struct Worker<'w, 'a> {
    pub workbench: &'w Workbench<'a>,
    /// At the root of the tree that the job works in.
    pub context: Context<'w>,
    /// The same at the project's own root.
    pub outer: &'w Context<'w>,
    /// The run's `--agent`.
    pub chosen_agent: Option<&'w str>,
    /// It is told what an agent has used so far, while that is at work.
    pub on_usage: &'w dyn Fn(Usage),
}

impl Worker<'_, '_> {
    pub fn execute(&self, attempt: &Attempt) -> Result<Outcome> {
        let step = self.workbench.step(&attempt.task);
        self.start_stopwatch(attempt);
        self.context.observer.notice(Notice::Started {
            id: attempt.task.id.as_str(),
            title: &step.title,
            attempt: attempt.number,
        });
        let cwd = match self.working_folder(attempt) {
            Ok(cwd) => cwd,
            Err(failure) => {
                return Ok(Outcome::Executed {
                    output: Output::default(),
                    failure: Some(*failure),
                });
            }
        };
        match &step.action {
            Action::Shell { command } => self.run_command(attempt, cwd, command),
            _ => self.call_agent(attempt, cwd, None),
        }
    }

    pub fn mend(&self, attempt: &Attempt, request: &MendRequest) -> Result<Outcome> {
        // An answer can be mended from the root, if the work has taken its own folder away.
        let cwd = self.working_folder(attempt).unwrap_or_default();
        self.call_agent(attempt, cwd, Some(request))
    }

    fn run_command(
        &self,
        attempt: &Attempt,
        cwd: Option<PathBuf>,
        script: &str,
    ) -> Result<Outcome> {
        let folder = self.workbench.folder_of(attempt);
        let name = call_name(0);
        let mut child = self.child(attempt, self.shell(attempt, script), cwd, &folder, &name);
        let input = folder.join(STDIN_FILE);
        if let Some(text) = &attempt.stdin {
            files::write_scratch(&input, text)?;
            child.input = Some(&input);
        }
        let finished = supervisor::run(&self.context.site(), child)?;
        let transcript = StreamReader::new(StreamFormat::Text).finish(&finished.stdout);
        // A command may print a file that was saved with a byte order mark.
        let printed = transcript.message.trim_start_matches('\u{feff}');
        let message = self.context.secrets.masked(printed);
        if message != printed && self.workbench.step(&attempt.task).is_output_read() {
            self.context.warn(&secret_in_output(attempt));
        }
        let output = Output {
            message,
            is_cut: transcript.is_cut,
            ..Output::default()
        };
        let failure = failure::of_command(&finished);
        finished.mask_output_files();
        Ok(Outcome::Executed { output, failure })
    }

    fn invocation(&self, attempt: &Attempt) -> Result<Invocation<'_>> {
        let invocation = self
            .workbench
            .invocation(attempt.task.step, self.chosen_agent)?;
        invocation.ok_or_else(|| {
            let message = format!("no agent is there for the step `{}`", attempt.task.id);
            Error::new(Code::AgentUnknown, message, "name one with `--agent`")
        })
    }

    /// The call that does the work, or one that asks for its answer to be mended.
    fn call_agent(
        &self,
        attempt: &Attempt,
        cwd: Option<PathBuf>,
        mend: Option<&MendRequest>,
    ) -> Result<Outcome> {
        let site = self.context.site();
        let task = &attempt.task;
        let invocation = self.invocation(attempt)?;
        let folder = self.workbench.folder_of(attempt);
        let name = call_name(mend.map_or(0, |mend| mend.number));
        let mut prompt = folder.join(PROMPT_FILE);
        if let Some(mend) = mend {
            prompt = folder.join(format!("{name}.md"));
            files::write_scratch(
                &prompt,
                prompt::mend_request(self.workbench, task, &mend.mismatch),
            )?;
        }
        files::write_scratch_json(&folder.join(STREAM_FORMAT_FILE), &invocation.agent.stream)?;
        let schema = self.workbench.answer_schema(task);
        let agents_folder = cwd.clone().unwrap_or_else(|| site.root.to_owned());
        let hook = match self.hook_flags(attempt, invocation.agent, &agents_folder) {
            Ok(hook) => hook,
            Err(failure) => {
                return Ok(Outcome::Executed {
                    output: Output::default(),
                    failure: Some(*failure),
                });
            }
        };
        let options = CallOptions {
            hook: hook.as_ref(),
            conversation_id: mend.map(|mend| mend.conversation_id.as_str()),
            schema: schema.as_ref(),
            budget: attempt.budget,
        };
        let mut child = self.child(
            attempt,
            invocation.command(&site, &folder, &options)?,
            cwd,
            &folder,
            &name,
        );
        child.input = Some(&prompt);
        let earlier = locked(&self.workbench.attempt_notes)
            .get(&task.id)
            .and_then(|notes| notes.reported_usage);
        let of_this_call = |reported| usage_of_call(invocation.agent, reported, earlier);
        let on_usage = |reported| {
            if let Some(usage) = of_this_call(Some(reported)) {
                (self.on_usage)(usage);
            }
        };
        let (turn, seen) = match hook {
            None => (invocation.run(&site, child, &on_usage)?, None),
            Some(_) => {
                let step = attempt.working_step(&self.workbench.program);
                let judge = Judge::new(&self.context, step, task.id.as_str(), &agents_folder);
                let (turn, seen) = judge.serve(|socket| {
                    child.command.env(SOCKET_VARIABLE, socket);
                    invocation.run(&site, child, &on_usage)
                })?;
                (turn, Some(seen))
            }
        };
        let mut transcript = turn.transcript;
        let mut failure = turn
            .problem
            .map(|problem| failure::of_agent(problem, &turn.finished.exit, &transcript));
        if let Some(seen) = seen {
            let has_finished = failure.is_none();
            failure =
                hooks::failure_if_bypassed(invocation.agent, &transcript, &seen, has_finished)
                    .or(failure);
        }
        // The policy's refusals have been told of as they were made.
        transcript.forget_refusals_with(REFUSAL_START);
        self.context
            .warn_of_all(invocation.refusal_warning(&site, task.id.as_str(), &transcript));
        let error_lines = match invocation.agent.stream {
            StreamFormat::Text => self.printed_errors(&transcript.message, &turn.finished.stderr),
            _ => vec![],
        };
        turn.finished.mask_output_files();
        if let Some(notes) = locked(&self.workbench.attempt_notes).get_mut(&task.id) {
            notes.error_lines.extend(error_lines);
            notes.calls.extend(transcript.calls.into_values());
            notes.reported_usage = transcript.usage;
        }
        let output = Output {
            message: transcript.message,
            is_cut: transcript.is_cut,
            usage: of_this_call(transcript.usage),
            // The id comes from the agent's output, and must not be taken for a flag.
            can_resume: invocation.agent.preset.is_some()
                && transcript
                    .conversation_id
                    .as_ref()
                    .is_some_and(|id| !id.starts_with('-')),
            conversation_id: transcript.conversation_id,
        };
        Ok(Outcome::Executed { output, failure })
    }

    /// An agent that prints plain text shows no tool calls, so these lines are all that is known of its errors.
    fn printed_errors(&self, stdout: &str, stderr_file: &Path) -> Vec<String> {
        const MOST_LINES: usize = 100;

        let (stderr, _) = files::read_tail(stderr_file, limits::STEP_OUTPUT_BYTES);
        error_lines::of(&strip_ansi_codes(stdout))
            .chain(error_lines::of(&strip_ansi_codes(&stderr)))
            .take(MOST_LINES)
            .map(|line| encoding::excerpt(&self.context.secrets.masked(line)))
            .collect()
    }

    pub fn verify(&self, attempt: &Attempt) -> Result<Outcome> {
        self.start_stopwatch(attempt);
        // A group's worktree may have been deleted while the run waited for an audit in it.
        if attempt.task.role != Role::Work {
            let may_start_over = false;
            let _ = self.enter(attempt, may_start_over);
        }
        let failure = self.run_verify(attempt, &self.workbench.folder_of(attempt))?;
        Ok(failure.map_or(Outcome::Done, Outcome::Failed))
    }

    /// None if it passes. Its output goes to `folder`.
    pub fn run_verify(&self, attempt: &Attempt, folder: &Path) -> Result<Option<Failure>> {
        let cwd = match self.working_folder(attempt) {
            Ok(cwd) => cwd,
            Err(failure) => {
                return Ok(Some(Failure {
                    result: StepResult::CheckFailed,
                    ..*failure
                }));
            }
        };
        let script = self
            .workbench
            .step(&attempt.task)
            .verify
            .as_deref()
            .unwrap_or_default();
        let child = self.child(
            attempt,
            self.shell(attempt, script),
            cwd,
            folder,
            VERIFY_NAME,
        );
        let finished = supervisor::run(&self.context.site(), child)?;
        let failure = failure::of_verify(&finished);
        finished.mask_output_files();
        Ok(failure)
    }

    /// An attempt is timed from its first job that a person would call its work.
    pub fn start_stopwatch(&self, attempt: &Attempt) {
        locked(&self.workbench.attempt_notes)
            .entry(attempt.task.id.clone())
            .or_insert_with(|| AttemptNotes::new(Stopwatch::start(&self.context.site())));
    }

    fn shell(&self, attempt: &Attempt, script: &str) -> Command {
        supervisor::shell_of(&self.workbench.flow(&attempt.task).shell, script)
    }

    /// The folder that `cwd` names, if the step has one. An item or an answer in it cannot lead out of the project.
    fn working_folder(&self, attempt: &Attempt) -> Result<Option<PathBuf>, Box<Failure>> {
        let Some(cwd) = &attempt.cwd else {
            return Ok(None);
        };
        let refusal = |problem: &str, advice: &str| {
            Box::new(Failure {
                advice: Some(Advice::Text(advice.to_owned())),
                ..Failure::new(
                    StepResult::Failed,
                    format!("cannot start: its `cwd`, `{cwd}`, {problem}"),
                    String::new(),
                )
            })
        };
        let root = &self.context.project.root;
        let Some(folder) = root
            .join(cwd)
            .canonicalize()
            .ok()
            .filter(|folder| folder.is_dir())
        else {
            return Err(refusal(
                "is no folder",
                "make the folder, or correct `cwd`, which starts at the project's root",
            ));
        };
        let is_computed = !self
            .workbench
            .flow(&attempt.task)
            .cwd
            .as_ref()
            .is_some_and(Expression::is_verbatim);
        if is_computed
            && !root
                .canonicalize()
                .is_ok_and(|root| folder.starts_with(root))
        {
            return Err(refusal(
                "is outside the project",
                "if that is meant, pass the folder in `env` and `cd` to it",
            ));
        }
        Ok(Some(folder))
    }

    /// A command of the attempt, with its environment, its folder and its time limit.
    fn child<'c>(
        &self,
        attempt: &'c Attempt,
        mut command: Command,
        cwd: Option<PathBuf>,
        folder: &'c Path,
        name: &'c str,
    ) -> Child<'c> {
        let step = self.workbench.step(&attempt.task);
        let package = attempt
            .task
            .package
            .as_ref()
            .map_or("", |package| package.as_str());
        let feedback = prompt::feedback(self.workbench, attempt).unwrap_or_default();
        if let Some(cwd) = cwd {
            command.env("PWD", &cwd).current_dir(cwd);
        }
        command
            .env(
                "KITTYC_MISSION_DIR",
                self.workbench.folder.documents(self.context.project),
            )
            .env("KITTYC_PROJECT_ROOT", &self.outer.project.root)
            .env("KITTYC_STEP", &step.id)
            .env("KITTYC_ATTEMPT", attempt.number.to_string())
            .env("KITTYC_WORK_PACKAGE", package)
            .env("KITTYC_FEEDBACK", feedback.replace('\0', ""))
            // A kittyc that a step has started must not hand that step's own on.
            .env_remove("KITTYC_ITEM")
            .env_remove("KITTYC_ROUND")
            .env_remove(SOCKET_VARIABLE)
            .envs(attempt.env.iter().cloned());
        Child {
            id: attempt.task.id.as_str(),
            command,
            input: None,
            folder,
            name,
            timeout: step.timeout_ms.map(Duration::from_millis),
        }
    }
}

fn secret_in_output(attempt: &Attempt) -> Diagnostic {
    let task = &attempt.task.id;
    let message = format!(
        "`{task}` has printed the value of a secret-looking variable, which later steps will read as `***`"
    );
    Diagnostic::new(Code::SecretMasked, message)
        .help(
            "let those steps read the variable itself; if it holds no secret, give it another name",
        )
        .detail("step_id", task)
}
