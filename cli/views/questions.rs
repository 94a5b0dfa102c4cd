//! An open question in words, with what is being approved if it is an audit.

use kittyc_compiler::listed;
use kittyc_runtime::service::{Approval, RunView};
use kittyc_runtime::{Question, quoted};

use super::changes;
use super::stops::{StopText, resume_command, step_command};
use crate::console::Console;
use crate::render::{one_line, quotation};

const MOST_FILES: usize = 20;
const MOST_STEPS: usize = 5;
const OUTPUT_LINES: usize = 15;

pub fn answer_command(slug: &str, question_id: &str) -> String {
    format!(
        "kittyc answer --mission {slug} {} VALUE",
        quoted(question_id)
    )
}

pub fn pause(console: &Console, view: &RunView, question: &Question) -> StopText {
    let slug = &view.folder.slug;
    let verb = if view.is_live { "Waiting" } else { "Paused" };
    let mut lines = vec![format!("{verb} for an answer: {}", question.question)];
    lines.extend(details(console, slug, question));
    let mut commands = Vec::new();
    if let Some(term) = question.term() {
        lines.push(format!(
            "To go on, with a number or a definition of your own as SENSE (add `--mission {slug}` if it holds for this mission only):"
        ));
        commands.push(format!("kittyc glossary resolve {} SENSE", quoted(term)));
    } else {
        lines.push(match question.options.as_slice() {
            [] => "To go on:".to_owned(),
            options => format!("To go on, with {} as VALUE:", listed(options, "or")),
        });
        commands.push(answer_command(slug, &question.decision_id));
    }
    // A kittyc that is driving the run finds the answer by itself.
    if !view.is_live {
        commands.push(resume_command(view));
    }
    StopText::new(lines.join("\n"), commands)
}

/// The lines under a question: its details, the senses of its term, and what is being approved.
pub fn details(console: &Console, slug: &str, question: &Question) -> Vec<String> {
    let details = question.details.as_deref().unwrap_or_default();
    let mut lines: Vec<String> = details.lines().map(|line| format!("  | {line}")).collect();
    if question.term().is_some() {
        for (at, sense) in question.options.iter().enumerate() {
            let mut line = format!("  {}. {}", at + 1, one_line(sense));
            if let Some(origin) = question.sense_origins.get(at) {
                line += &format!(" ({}, confidence {})", origin.scope, origin.confidence);
            }
            lines.push(line);
        }
    }
    if let Some(approval) = &question.approval {
        lines.extend(approval_lines(console, slug, approval));
    }
    lines
}

fn approval_lines(console: &Console, slug: &str, approval: &Approval) -> Vec<String> {
    let mut lines = Vec::new();
    if !approval.files.is_empty() {
        lines.push(format!("It covers {}:", changes::totals(&approval.files)));
        lines.push(changes::file_list(&approval.files, MOST_FILES));
        lines.push("To see the changes:".to_owned());
        for task in approval.changed_by.iter().rev().take(MOST_STEPS).rev() {
            lines.push(format!(
                "  {}",
                console.command(&step_command("diff", slug, task))
            ));
        }
    }
    for output in approval.outputs.iter().take(MOST_STEPS) {
        lines.push(format!("`{}` said:", output.step_id));
        lines.push(quotation(&output.text, OUTPUT_LINES));
    }
    if approval.outputs.len() > MOST_STEPS {
        let others = approval.outputs[MOST_STEPS..]
            .iter()
            .map(|output| &output.step_id);
        lines.push(console.command(&format!(
            "`kittyc logs` has the output of {}.",
            listed(others, "and")
        )));
    }
    if !approval.final_answers.is_empty() {
        lines.push(format!(
            "Take care: {} ends the run for good, and sends no work back.",
            listed(&approval.final_answers, "or")
        ));
    }
    lines
}
