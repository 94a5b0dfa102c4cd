use std::time::Duration;

use kittyc_compiler::limits::MIB;
use kittyc_compiler::{Code, counted, listed};
use kittyc_engine::TaskId;
use kittyc_runtime::service::{AttemptFiles, AttemptRecord, Inspection, TaskKind, revision};
use kittyc_runtime::{Error, MissionFolder, Project, Result};
use serde_json::json;

use super::Selector;
use crate::console::Console;
use crate::views::stops::step_command;
use crate::views::transcript::Printer;
use crate::views::why;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// With `--json`, the most of each file's end that goes into the document.
const JSON_BYTES: u64 = 16 * MIB as u64;

#[derive(clap::Args)]
pub struct Args {
    /// A step, as `status` lists it
    #[arg(value_name = "STEP")]
    step: String,
    /// Which attempt. By default, the latest
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Wait for more, until the step has ended or the run has stopped
    #[arg(long, short)]
    follow: bool,
    /// Show what the step was given: an agent's prompt, or a command's text
    #[arg(long, conflicts_with = "follow")]
    prompt: bool,
    #[command(flatten)]
    selector: Selector,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    if args.follow && !console.is_human() {
        return Err(Error::new(
            Code::UsageInvalid,
            "`--follow` has no end, so it cannot give one JSON document",
            "leave out `--follow` or `--json`",
        ));
    }
    let (project, folder) = args.selector.open_or_latest(console)?;
    if args.follow {
        let task = wait_for_task(&project, &folder, &args.step)?;
        return follow(console, &project, &folder, &task, args.attempt);
    }
    let inspection = Inspection::open(&project, &folder)?;
    let task = command_or_agent(&inspection, &folder, &args.step)?;
    let attempt = find_attempt(&inspection, &task, args.attempt)
        .ok_or_else(|| no_attempt(&inspection, &task, args.attempt))?;
    let files = inspection.files_of(&task, attempt.number);
    if !files.folder.exists() {
        return Err(not_here(&task, attempt));
    }
    console.add(json!({"mission_slug": folder.slug, "step_id": task, "attempt": attempt, "output_dir": files.folder}));
    if args.prompt {
        let prompt = files.prompt().ok_or_else(|| not_here(&task, attempt))?;
        console.say(prompt.trim_end());
        console.add(json!({"prompt": prompt}));
    } else if console.is_human() {
        let mut printer = Printer::new(console);
        printer.print_new_output(&files, true)?;
        printer.end_attempt(&task, attempt);
    } else {
        add_outputs(console, &files)?;
    }
    Ok(())
}

/// A group, a list or a loop has no output of its own. It stands for the step in it, if that is the only one.
fn command_or_agent(inspection: &Inspection, folder: &MissionFolder, name: &str) -> Result<TaskId> {
    let named = inspection.task_named(name)?;
    let mut workers = Vec::new();
    for id in inspection.run().with_descendants(&named.id) {
        if matches!(
            inspection.task_named(id.as_str())?.kind,
            TaskKind::Command | TaskKind::Agent
        ) {
            workers.push(id);
        }
    }
    let id = &named.id;
    match workers.as_slice() {
        [only] => Ok(only.clone()),
        [] => Err(Error::new(
            Code::UsageInvalid,
            format!("`{id}` has started no command or agent, so it has no output"),
            format!(
                "`{}` says what became of it",
                step_command("why", &folder.slug, id)
            ),
        )),
        [.., last] => Err(Error::new(
            Code::UsageInvalid,
            format!("`{id}` holds several steps: {}", listed(&workers, "and")),
            format!(
                "name one, as in `{}`",
                step_command("logs", &folder.slug, last)
            ),
        )),
    }
}

fn find_attempt<'i>(
    inspection: &'i Inspection,
    task: &TaskId,
    number: Option<u32>,
) -> Option<&'i AttemptRecord> {
    let mut started = inspection.timeline.task(task).started_attempts();
    started.rfind(|attempt| number.is_none_or(|number| attempt.number == number))
}

fn no_attempt(inspection: &Inspection, task: &TaskId, wanted: Option<u32>) -> Error {
    match (wanted, find_attempt(inspection, task, None)) {
        (Some(wanted), Some(last)) => Error::new(
            Code::UsageInvalid,
            format!("`{task}` has no output of an attempt {wanted}"),
            format!("it has had {}", counted(last.number as usize, "attempt")),
        ),
        _ => Error::new(
            Code::UsageInvalid,
            format!("`{task}` has no output, since nothing was started for it"),
            why::about_task(task, &inspection.status_of(task)),
        ),
    }
}

fn not_here(task: &TaskId, attempt: &AttemptRecord) -> Error {
    Error::new(
        Code::FileUnreadable,
        format!(
            "the files of attempt {} of `{task}` are not in this checkout",
            attempt.number
        ),
        format!(
            "they have been pruned, or are in the checkout on `{}` that ran the step",
            attempt.host.as_deref().unwrap_or_default()
        ),
    )
}

/// The steps in a group, a list or a loop exist only once that has begun, and a loop's come round by round.
fn wait_for_task(project: &Project, folder: &MissionFolder, name: &str) -> Result<TaskId> {
    loop {
        let seen = revision(project, folder);
        let inspection = Inspection::open(project, folder)?;
        let found = command_or_agent(&inspection, folder, name);
        if found.is_ok() || !inspection.is_live || !inspection.may_gain_task(name) {
            return found;
        }
        while revision(project, folder) == seen {
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

/// Prints one attempt, or else the latest and each that comes after it.
fn follow(
    console: &Console,
    project: &Project,
    folder: &MissionFolder,
    task: &TaskId,
    only: Option<u32>,
) -> Result<()> {
    let mut printer = Printer::new(console);
    // This is a position among the task's attempts, since the number of one that does not count comes again.
    let mut position = None;
    loop {
        let seen = revision(project, folder);
        let inspection = Inspection::open(project, folder)?;
        let attempts = &inspection.timeline.task(task).attempts;
        let may_go_on = inspection.is_live && !inspection.run().is_finished(task);
        if position.is_none() {
            position = attempts
                .iter()
                .rposition(|attempt| only.is_none_or(|number| attempt.number == number));
        }
        if position.is_none() && !may_go_on {
            return Err(no_attempt(&inspection, task, only));
        }

        let mut growing = None;
        while let Some(at) = position
            && let Some(attempt) = attempts.get(at)
        {
            let files = inspection.files_of(task, attempt.number);
            if attempt.host.is_some() && !files.folder.exists() {
                return Err(not_here(task, attempt));
            }
            if attempt.ended_at.is_none() && may_go_on {
                growing = Some(files);
                break;
            }
            printer.print_new_output(&files, true)?;
            printer.end_attempt(task, attempt);
            if only.is_some() {
                return Ok(());
            }
            position = Some(at + 1);
        }
        if !may_go_on {
            return Ok(());
        }

        while revision(project, folder) == seen {
            if let Some(files) = &growing {
                printer.print_new_output(files, false)?;
            }
            if console.is_closed() {
                return Ok(());
            }
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

fn add_outputs(console: &Console, files: &AttemptFiles) -> Result<()> {
    let mut outputs = Vec::new();
    for output in files.outputs() {
        let end = files.read_end(&output, JSON_BYTES)?;
        outputs.push(json!({"name": output.name, "bytes": output.bytes, "skipped_bytes": end.start, "entries": end.entries}));
    }
    console.add(json!({"outputs": outputs}));
    Ok(())
}
