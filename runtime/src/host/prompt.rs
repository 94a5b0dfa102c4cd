//! Writes what an agent is told.

use kittyc_compiler::{Access, Brief, Contract, normalize};
use kittyc_engine::{Attempt, Prompt, Task, TaskId};

use super::agents::uses_gate;
use super::workbench::Workbench;
use super::{reads, review};
use crate::encoding::{fenced, quoted};
use crate::threads::locked;
use crate::{Context, Result, files, gate, lanes};

/// A longer charter is cut, and the agent is told where the rest is.
const CHARTER_BYTES: usize = 64 << 10;

/// The command with which an agent reports on a step that was handed out. The step's prompt ends with it.
pub fn report_command(
    slug: &str,
    task: &TaskId,
    attempt: u32,
    agent: Option<&str>,
    needs_answer: bool,
) -> String {
    let note = if needs_answer { " --note JSON" } else { "" };
    // A step that nobody holds needs no name, and a made-up one would be given the next step.
    let agent = agent.map_or(String::new(), |agent| format!(" --agent {}", quoted(agent)));
    let step = quoted(task.as_str());
    let separator = if step.starts_with('-') { '=' } else { ' ' };
    format!(
        "kittyc next --mission {slug}{agent} --step{separator}{step} --attempt {attempt} --result success{note}"
    )
}

/// The author's own words, and then a section for each thing that kittyc knows.
pub fn write(
    workbench: &Workbench,
    context: &Context,
    attempt: &Attempt,
    brief: &Brief,
    parts: &Prompt,
) -> Result<String> {
    let task = &attempt.task;
    let contract = brief
        .contract
        .as_ref()
        .filter(|contract| !contract.synthesized);
    let role = brief
        .profile
        .as_ref()
        .map(|profile| format!("Profile `{}`. {}", profile.id, profile.description));
    let terms = match &parts.term_sources {
        Some(sources) => {
            let texts = workbench.step_texts(&task.id, sources);
            workbench.terms.senses(&workbench.context, &texts)?
        }
        None => None,
    };
    let files_to_read = reads::paths(workbench, context, &task.id, &parts.reads);
    let sections = [
        ("Steps to follow", contract.map(contract_steps)),
        ("Your role", role),
        ("The project's charter", charter(context)),
        ("Terms", terms),
        (
            "What this project has learned",
            Some(doctrine(workbench, task, brief)),
        ),
        ("Inputs", inputs(parts)),
        (
            "Files to read first",
            fenced_lines(files_to_read.into_iter()),
        ),
        ("Tests", test_command(workbench, task)?),
        (
            "The work to review",
            Some(review::section(workbench, context, &parts.under_review)?),
        ),
        ("What the review gate found", gate_findings(workbench, task)),
        ("Expected output", parts.expected_output.clone()),
        ("Your answer", answer_format(workbench, attempt)),
        ("What is checked afterwards", checks(workbench, task)),
        (
            "Why this is being done again",
            feedback(workbench, attempt).map(|text| fenced(&text)),
        ),
        ("Mission", Some(mission_section(workbench, attempt))),
        ("When you are done", how_to_report(workbench, attempt)),
    ];
    let mut text = format!("{}\n", parts.instructions.trim_end());
    for (title, body) in sections {
        if let Some(body) = body
            && !body.trim().is_empty()
        {
            text += &format!("\n## {title}\n\n{}\n", body.trim_end());
        }
    }
    Ok(text)
}

/// Why the task is being done again, if it is.
pub fn feedback(workbench: &Workbench, attempt: &Attempt) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(failure) = &attempt.feedback {
        let subject = if failure.task == attempt.task.id {
            "The last attempt".to_owned()
        } else {
            format!("The work came back, since `{}`", failure.task)
        };
        let details = workbench
            .attempts
            .failure_details(&failure.task, failure.attempt);
        parts.push(
            format!("{subject} {}\n{details}", failure.cause)
                .trim_end()
                .to_owned(),
        );
    }
    // The log has the review too if a person sent the package back, or if this is another clone.
    if let Some(package) = &attempt.task.package
        && let Some(review) =
            lanes::open_review(locked(&workbench.journal).lanes(), package.as_str())
        && !parts.iter().any(|told| told.contains(&review))
    {
        parts.push(format!("Its last review: {review}"));
    }
    (!parts.is_empty()).then(|| parts.join("\n"))
}

fn answer_format(workbench: &Workbench, attempt: &Attempt) -> Option<String> {
    let schema = workbench.answer_schema(&attempt.task)?;
    let place = if attempt.is_handed_out {
        "Give your answer in `--note`"
    } else {
        "End your last message with your answer"
    };
    Some(format!(
        "{place}, as one JSON value that fits this schema. A program reads it.\n\n{}",
        fenced(&schema.to_string())
    ))
}

/// What an agent is told in the same conversation when its answer does not fit its type.
pub fn mend_request(workbench: &Workbench, task: &Task, mismatch: &str) -> String {
    let schema = workbench.answer_schema(task).unwrap_or_default();
    format!(
        "Your answer could not be used:\n\n{}\n\nDo not do the work again, and change nothing. Reply with the corrected \
         answer alone, as one JSON value that fits this schema:\n\n{}\n",
        fenced(mismatch),
        fenced(&schema.to_string())
    )
}

fn contract_steps(contract: &Contract) -> String {
    let mut text = String::new();
    for (number, step) in (1..).zip(&contract.steps) {
        text += &format!("{number}. {}\n", step.description.trim());
        if let Some(guidance) = &step.guidance {
            text += &format!("   {}\n", guidance.trim());
        }
        if !step.delegates_to.is_empty() {
            text += &format!("   Draw on: {}\n", step.delegates_to.join(", "));
        }
        if let Some(command) = &step.command {
            for line in fenced(command).lines() {
                text += &format!("   {line}\n");
            }
        }
    }
    text
}

fn charter(context: &Context) -> Option<String> {
    let charter = context.settings.charter_text.as_ref()?;
    let path = context.project.relative(&charter.path);
    let shown = &charter.body[..charter.body.floor_char_boundary(CHARTER_BYTES)];
    let mut text = format!("These rules, from `{path}`, hold for all work in this project.");
    if shown.len() < charter.body.len() {
        text += " Only their start is given here, so read the rest there.";
    }
    Some(format!("{text}\n\n{}", fenced(shown)))
}

fn doctrine(workbench: &Workbench, task: &Task, brief: &Brief) -> String {
    let profile = brief.profile.as_ref().map(|profile| profile.id.as_str());
    let doctrine = &workbench.doctrine;
    let options = &workbench.program.options;
    let in_scope = doctrine.scope(
        &options.units[options.steps[task.step].unit].key,
        &workbench.step(task).id,
        profile,
    );
    in_scope
        .keys()
        .map(|urn| format!("### {urn}\n\n{}\n\n", doctrine.text(urn).trim()))
        .collect()
}

fn inputs(parts: &Prompt) -> Option<String> {
    fenced_lines(
        parts
            .inputs
            .iter()
            .map(|(name, value)| format!("{name}: {value}")),
    )
}

fn checks(workbench: &Workbench, task: &Task) -> Option<String> {
    let step = workbench.step(task);
    let ensures = step
        .ensures
        .iter()
        .map(|ensures| format!("ensures: {}", ensures.text));
    let verify = step.verify.iter().map(|verify| format!("verify: {verify}"));
    fenced_lines(ensures.chain(verify))
}

/// None if there are no lines.
fn fenced_lines(lines: impl Iterator<Item = String>) -> Option<String> {
    let lines: Vec<String> = lines.collect();
    (!lines.is_empty()).then(|| fenced(&lines.join("\n")))
}

/// How the review gate runs the tests, in a mission that has one.
fn test_command(workbench: &Workbench, task: &Task) -> Result<Option<String>> {
    let review = &workbench.context.gate;
    let Some(command) = &review.command else {
        return Ok(None);
    };
    if !uses_gate(&workbench.program.mission) {
        return Ok(None);
    }
    let mut targets = review.targets.clone();
    if let Some(id) = &task.package {
        let package = workbench
            .moves()
            .with_board(id.as_str(), |board| board.package(id.as_str()))?;
        if !package.test_scope.is_empty() {
            targets = package.test_scope;
        }
    }
    let mut text = format!(
        "The project's tests are run with this command before a work package goes to review:\n\n{}",
        fenced(&command.replace("{output_file}", ".kittify/runtime/report.xml"))
    );
    if !targets.is_empty() {
        text += &format!(
            "\n\nIt is given these targets:\n\n{}",
            fenced(&targets.join(" "))
        );
    }
    Ok(Some(text))
}

fn gate_findings(workbench: &Workbench, task: &Task) -> Option<String> {
    let project = workbench.context.project;
    let findings = lanes::gate_findings(
        locked(&workbench.journal).lanes(),
        task.package.as_ref()?.as_str(),
    )?;
    let mut text = findings.summary();
    // The messages stay out of the log, so another clone has only the names.
    if let Some(folder) = &findings.output_dir {
        let details = normalize(&project.root.join(folder)).join(gate::DETAILS_FILE);
        // Anyone can edit the log, so it must not lead to a file outside kittyc's own.
        if details.starts_with(project.scratch()) {
            let (messages, _) = files::read_tail(&details, 64 << 10);
            text += &format!("\n{messages}");
        }
    }
    Some(fenced(&text))
}

/// Which step this is, and what the agent must know about the run around it.
fn mission_section(workbench: &Workbench, attempt: &Attempt) -> String {
    let project = workbench.context.project;
    let options = &workbench.program.options.steps[attempt.task.step];
    let folder = project.relative(&workbench.folder.documents(project));
    let mut text = format!(
        "This is the step `{}` of \"{}\". The mission's folder is `{folder}`.",
        attempt.task.id, workbench.program.mission.name
    );
    if let Some(cwd) = &attempt.cwd {
        text += &format!(
            " That path starts at the project's root. Work in this folder:\n\n{}\n\n",
            fenced(cwd)
        );
    }
    match options.access.or(workbench.context.settings.max_access) {
        Some(Access::Read) => text += " You may read files, and must not change any.",
        Some(Access::Edit) => text += " You may read and edit files. Commands may be refused.",
        Some(Access::Shell) | None => {}
    }
    match attempt.writes.as_deref() {
        None => {}
        Some([]) => text += " Any change to a file fails this step.",
        Some(globs) => {
            text += &format!(
                " Change only files that match these patterns:\n\n{}\n\n",
                fenced(&globs.join("\n"))
            )
        }
    }
    if let Some(workspace) = &attempt.workspace {
        let root = project.in_workspace(&workspace.opened).root;
        text += &format!(
            "\n\nThis step has a git worktree of its own, which stands for the project's root. Stay in it. kittyc commits \
             and merges the work, so do not change branch, merge or push.\n\n{}",
            fenced(&root.to_string_lossy())
        );
        if attempt.is_handed_out {
            text += "\n\nThe worktree is deleted once it is merged, so go back to the project's own folder to report.";
        }
    }
    if options.has_team_template && !attempt.is_handed_out {
        text += "\n\nkittyc runs this mission, and nobody is there to answer questions. It has made the folder, and it \
                 moves work packages between lanes itself, so skip any instruction above to create a mission, a \
                 worktree or a commit, or to move a package. Where those instructions differ from \"Expected \
                 output\", follow \"Expected output\".";
    }
    text
}

fn how_to_report(workbench: &Workbench, attempt: &Attempt) -> Option<String> {
    if !attempt.is_handed_out {
        return None;
    }
    let command = report_command(
        &workbench.folder.slug,
        &attempt.task.id,
        attempt.number,
        attempt.agent.as_deref(),
        workbench.flow(&attempt.task).returns.is_some(),
    );
    Some(format!(
        "{}\n\nPut your own name after `--agent`, and your last message after `--note`. If you could not do it, or \
         refuse it, give `--result failed` and say why in `--note`.",
        fenced(&command)
    ))
}
