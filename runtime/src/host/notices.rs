//! Passes on to the observer what the engine has to tell.

use std::collections::HashSet;
use std::time::Duration;

use kittyc_compiler::{Code, Diagnostic, Product, listed};
use kittyc_engine::event::StepResult;
use kittyc_engine::{AttemptEnd, Notice as Told, QuestionId, Role, Run, TaskId};

use super::workbench::{AttemptNotes, Workbench};
use crate::encoding::{excerpt, quoted};
use crate::exec::supervisor::Stopwatch;
use crate::notice::Remark;
use crate::store::attempt_files::{FAILURE_FILE, MESSAGE_FILE, TRACE_FILE, Trace};
use crate::threads::locked;
use crate::{Notice, Result, StepEnd, files};

pub fn tell(workbench: &Workbench, notice: &Told) {
    let context = &workbench.context;
    let slug = &workbench.folder.slug;
    match notice {
        Told::Skipped { task, why } => context.observer.notice(Notice::Skipped {
            id: task.as_str(),
            why,
        }),
        Told::Opened { task, attempt } => {
            let notes = AttemptNotes::new(Stopwatch::start(&context.site()));
            locked(&workbench.attempt_notes).insert(task.id.clone(), notes);
            context.observer.notice(Notice::Started {
                id: task.id.as_str(),
                title: &workbench.step(task).title,
                attempt: *attempt,
            });
        }
        Told::NoItems { task } => context.remark(Remark::NoItems { task }),
        Told::Tolerated { task } => context.remark(Remark::Tolerated { task }),
        Told::Stopped { task, reason } => context.remark(Remark::Stopped { task, reason }),
        Told::Waiting { task, wait } => context.remark(Remark::Waiting { task, wait: *wait }),
        Told::Mending { task, mismatch } => context.remark(Remark::Mending { task, mismatch }),
        Told::KeepsItsItems { task } => context.remark(Remark::KeepsItsItems { task }),
        Told::Redoing { task } => context.remark(Remark::Redoing { task }),
        Told::CostUnknown { task } => context.warn(&cost_unknown(task)),
        Told::SentBack { by, to } => context.remark(Remark::SentBack { by, to }),
        Told::AuditPassedUnasked { audit, band } => {
            context.remark(Remark::AuditPassedUnasked { audit, band: *band })
        }
        Told::TermsTolerated {
            task,
            conflicts,
            drafts,
        } => context.remark(Remark::TermsTolerated {
            task,
            conflicts,
            drafts,
        }),
        Told::Refused { reason } => context.remark(Remark::Refused { reason }),
        Told::InputNotGiven { task, name } => context.warn(&input_not_given(task, name)),
        Told::ProductsMissing { task, products } => {
            context.warn(&products_missing(slug, task, products))
        }
        Told::VerdictMissing { task, message } => context.warn(&verdict_missing(task, message)),
        Told::DoneOnOtherSide { task } => context.warn(&done_on_other_side(slug, task)),
        Told::Merged { workspace, target } => context.remark(Remark::Merged {
            task: &workspace.step_id,
            target: target.as_deref(),
        }),
        Told::NotMerged { workspace, why } => context.remark(Remark::NotMerged {
            task: &workspace.step_id,
            why,
        }),
        Told::SettingsChanged(parts) => context.warn(&settings_changed(parts)),
        Told::GateHeld { because } => context.warn(&gate_held(slug, because)),
        Told::StandardLibraryChanged => context.warn(&standard_library_changed(slug)),
        Told::Warning(warning) => context.warn(warning),
    }
}

/// Keeps what the attempt said, for the next attempt and for the retrospective, and shows its end.
pub fn attempt_ended(workbench: &Workbench, run: &Run, end: &AttemptEnd) -> Result<()> {
    let task = &end.attempt.task;
    let folder = workbench.folder_of(&end.attempt);
    let notes = locked(&workbench.attempt_notes).remove(&task.id);
    let elapsed = notes
        .as_ref()
        .map_or(Duration::ZERO, |notes| notes.stopwatch.elapsed());
    let is_agent = task.is_done_by_agent(&workbench.program);
    if end.failure.is_some() {
        files::write_scratch(&folder.join(FAILURE_FILE), &end.last_output)?;
    } else if is_agent {
        files::write_scratch(&folder.join(MESSAGE_FILE), &end.last_output)?;
    }
    // The tasks in a group have left their own traces, and a command that has succeeded has nothing to add to the log.
    if task.role == Role::Work && (end.failure.is_some() || is_agent) {
        let trace = trace_of(workbench, run, end, notes);
        files::write_scratch_json(&folder.join(TRACE_FILE), &trace)?;
    }
    workbench.context.observer.notice(Notice::Ended {
        id: task.id.as_str(),
        elapsed,
        end: match &end.failure {
            None => StepEnd::Done,
            Some(failure) if failure.is_interruption() => StepEnd::Interrupted,
            Some(failure) => StepEnd::Failed(&failure.cause),
        },
        last_output: &end.last_output,
        folder: &folder,
    });
    Ok(())
}

fn trace_of(
    workbench: &Workbench,
    run: &Run,
    end: &AttemptEnd,
    notes: Option<AttemptNotes>,
) -> Trace {
    let task = &end.attempt.task;
    let (calls, error_lines) = match notes {
        Some(notes) => (notes.calls, notes.error_lines),
        // An attempt ends a second time if its merge fails, and then keeps what it has done.
        None => Trace::read(&workbench.folder_of(&end.attempt))
            .map(|earlier| (earlier.calls, earlier.error_lines))
            .unwrap_or_default(),
    };
    let end_event = run.task(&task.id).last_end_event.clone();
    let mut trace = Trace {
        mission: workbench.folder.slug.clone(),
        step: workbench.step(task).id.clone(),
        event_id: end_event.unwrap_or_default(),
        result: StepResult::Success,
        cause: String::new(),
        error: String::new(),
        calls,
        error_lines,
    };
    if let Some(failure) = &end.failure {
        trace.result = failure.result;
        trace.cause.clone_from(&failure.cause);
        trace.error.clone_from(&end.last_output);
    }
    trace
}

/// A question is put only once nothing runs, so until then the person is told how to answer from elsewhere.
pub fn announce_questions(workbench: &Workbench, run: &Run, announced: &mut HashSet<QuestionId>) {
    for question in run.questions() {
        if announced.insert(question.id.clone()) {
            workbench.context.remark(Remark::QuestionOpen {
                slug: &workbench.folder.slug,
                question,
            });
        }
    }
}

fn input_not_given(task: &TaskId, name: &str) -> Diagnostic {
    let message = format!("`{name}` is not given, so the step `{task}` must do without it");
    Diagnostic::new(Code::InputNotGiven, message)
        .help(format!("add `--input {}=TEXT`", quoted(name)))
        .detail("input", name)
}

fn cost_unknown(task: &TaskId) -> Diagnostic {
    let message =
        format!("`{task}` is handed out, so it counts as a call with no cost and no tokens");
    Diagnostic::new(Code::AgentSettingUnenforced, message)
        .help("only `agent_calls` bounds such steps; with `--agent`, kittyc starts the agent and sees what it uses")
        .detail("step_id", task)
}

fn how_to_rerun(slug: &str, task: &TaskId) -> String {
    format!(
        "while the run is unfinished, `kittyc resume --mission {slug} --rerun {}` does it again",
        quoted(task.as_str())
    )
}

fn products_missing(slug: &str, task: &TaskId, products: &[Product]) -> Diagnostic {
    let names = listed(products.iter().map(Product::name), "or");
    Diagnostic::new(
        Code::StepLeftNothing,
        format!("the step `{task}` is done, but has not written {names}"),
    )
    .help(how_to_rerun(slug, task))
    .detail("step_id", task)
}

fn verdict_missing(task: &TaskId, message: &str) -> Diagnostic {
    let said = match message.trim() {
        "" => "its answer was empty".to_owned(),
        message => format!("it said: {}", excerpt(message)),
    };
    Diagnostic::new(
        Code::StepLeftNothing,
        format!("the step `{task}` passed, although it gave no verdict"),
    )
    .note(said)
    .help("end the answer with APPROVED or REJECTED; with `kittyc next`, the answer is `--note`")
    .detail("step_id", task)
}

fn done_on_other_side(slug: &str, task: &TaskId) -> Diagnostic {
    let message =
        format!("the `once` step `{task}` counts as done, since it succeeded in another clone");
    Diagnostic::new(Code::DoneOnOtherSide, message)
        .help(how_to_rerun(slug, task))
        .detail("step_id", task)
}

fn settings_changed(parts: &[&str]) -> Diagnostic {
    Diagnostic::new(
        Code::SettingsChanged,
        format!("{} changed while a step was at work", parts.join(" and ")),
    )
    .help("if that was not you, look at `git diff .kittify` before you go on")
    .detail("changed", parts)
}

fn gate_held(slug: &str, because: &str) -> Diagnostic {
    Diagnostic::new(
        Code::SettingsChanged,
        format!("the run keeps the review gate that it had, although {because}"),
    )
    .help(format!(
        "if the change is meant, `kittyc resume --mission {slug} --accept-changes` adopts it"
    ))
}

fn standard_library_changed(slug: &str) -> Diagnostic {
    let message = "this run started with another version of kittyc's standard library, and goes on with today's";
    Diagnostic::new(Code::StdlibChanged, message).help(format!(
        "`kittyc replay --mission {slug}` shows whether any decision so far would differ"
    ))
}
