//! One mission as one read-only HTML file.

use kittyc_compiler::limits::MIB;
use kittyc_runtime::service::{
    AttemptFiles, AttemptRecord, Inspection, TaskKind, decisions_by_task,
};
use kittyc_runtime::{MissionFolder, Project, Result};
use serde_json::{Map, Value, json};

use super::pages::{self, Pages};
use super::{document, step_pages};

/// Of the end of each output.
const OUTPUT_BYTES: u64 = MIB as u64;

#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    WithoutTranscripts,
    WithTranscripts,
}

impl Contents {
    /// The file says this of itself too.
    pub fn description(self) -> &'static str {
        match self {
            Contents::WithoutTranscripts => {
                "It holds the steps, their times and costs, the answers, the decisions with their inputs, the diffs, the work packages and the retrospective, as far as the checkout had them. It leaves out the prompts and transcripts."
            }
            Contents::WithTranscripts => {
                "It holds the steps, their times and costs, the answers, the decisions with their inputs, the diffs, the work packages, the retrospective, the prompts, and the last 1 MiB of the transcript of each attempt that has ended, as far as the checkout had them."
            }
        }
    }
}

pub fn export(project: &Project, folder: &MissionFolder, contents: Contents) -> Result<String> {
    let pages = Pages::new(project.clone());
    let inspection = Inspection::open(project, folder);
    let mut run = pages.run(folder, inspection.as_ref())?;
    if contents == Contents::WithoutTranscripts {
        for approval in run
            .questions
            .iter_mut()
            .filter_map(|card| card.approval.as_mut())
        {
            approval.outputs.clear();
        }
    }
    let steps = match &inspection {
        Ok(inspection) => steps(project, folder, inspection, contents)?,
        Err(_) => Map::new(),
    };
    Ok(document::with_data(&json!({
        "at": jiff::Timestamp::now(),
        "description": contents.description(),
        "has_transcripts": contents == Contents::WithTranscripts,
        "run": run,
        "steps": steps,
        // The run's own data says why, if there is no record.
        "retrospective": pages.retrospective(folder).ok(),
    })))
}

/// By each task's id.
fn steps(
    project: &Project,
    folder: &MissionFolder,
    inspection: &Inspection,
    contents: Contents,
) -> Result<Map<String, Value>> {
    let mut decisions = decisions_by_task(project, folder, |_| true)?;
    let mut steps = Map::new();
    for task in inspection.outline() {
        let mut step = step_pages::step(inspection, &task.id, &mut decisions);
        let mut attempts = Map::new();
        if contents == Contents::WithTranscripts {
            for attempt in &inspection.timeline.task(&task.id).attempts {
                let files = inspection.files_of(&task.id, attempt.number);
                attempts.insert(attempt.number.to_string(), attempt_data(attempt, &files)?);
            }
        } else {
            step.last_output = None;
        }
        let does_work = matches!(task.kind, TaskKind::Command | TaskKind::Agent);
        let changes = does_work.then(|| step_pages::changes(inspection, &task));
        steps.insert(
            task.id.to_string(),
            json!({"step": step, "changes": changes, "attempts": attempts}),
        );
    }
    Ok(steps)
}

fn attempt_data(attempt: &AttemptRecord, files: &AttemptFiles) -> Result<Value> {
    // A run masks its secrets in an output when the process ends, and this command may not know them.
    let is_withheld = attempt.ended_at.is_none() || attempt.was_abandoned;
    let outputs = if is_withheld { vec![] } else { files.outputs() };
    let ends = outputs
        .iter()
        .map(|output| files.read_end(output, OUTPUT_BYTES));
    Ok(pages::readable(json!({
        "is_here": files.folder.exists(),
        "is_withheld": is_withheld,
        "prompt": files.prompt(),
        "pages": ends.collect::<Result<Vec<_>>>()?,
        "outputs": outputs,
    })))
}
