//! The steps of a mission as `graph` and a dry run list them.

use kittyc_compiler::{Action, Binding, Limits, Program, Step, show_millis};
use kittyc_runtime::service::Assignment;

use crate::render::table;

pub fn steps(program: &Program, assignments: &[Assignment]) -> String {
    let mut rows = Vec::new();
    for (at, [number, id]) in outline(program) {
        let step = &program.mission.steps[at];
        let options = &program.options.steps[at];
        let assignment = assignments
            .iter()
            .find(|assignment| assignment.step_id == options.full_id);
        let mut description = match &options.flow.binding {
            Some(Binding::Group { .. }) => "group".to_owned(),
            Some(Binding::Uses { key, .. }) => format!("uses: {key}"),
            Some(Binding::Stop { is_failure: true }) => "stop: failed".to_owned(),
            Some(Binding::Stop { is_failure: false }) => "stop: completed".to_owned(),
            None => work(step, assignment),
        };
        for condition in conditions(step).into_iter().chain(flow_notes(program, at)) {
            description = format!("{} ({condition})", description.trim_end());
        }
        rows.push(vec![number, id, description]);
    }
    let mut text = table(&rows);
    if !program.options.limits.is_empty() {
        text += &format!("\nLimits: {}", listed_limits(&program.options.limits));
    }
    text
}

/// Each step in order, with its number, such as `4.2.`, and its id indented by its depth.
pub fn outline(program: &Program) -> Vec<(usize, [String; 2])> {
    let mut numbers: Vec<usize> = Vec::new();
    let mut rows = Vec::new();
    for &at in &program.mission.order {
        let depth = program.options.with_parents(at).count() - 1;
        numbers.resize(depth + 1, 0);
        numbers[depth] += 1;
        let number = numbers.iter().map(|number| format!("{number}.")).collect();
        rows.push((
            at,
            [
                number,
                format!("{}{}", "  ".repeat(depth), program.mission.steps[at].id),
            ],
        ));
    }
    rows
}

/// How a step repeats, fails and cleans up, in a few words each.
pub fn flow_notes(program: &Program, at: usize) -> Vec<String> {
    let flow = &program.options.steps[at].flow;
    let mut notes = Vec::new();
    if let Some(items) = &flow.items {
        let list = match items.list.expressions()[..] {
            [only] => only.text.as_str(),
            _ => "its list",
        };
        notes.push(format!(
            "for each of {list}, up to {}",
            flow.max_items.unwrap_or_default()
        ));
    }
    if let Some(most) = flow.max_parallel {
        notes.push(format!("{most} at a time"));
    }
    if let Some(repeat) = &flow.repeat {
        notes.push(format!(
            "until {}, up to {} rounds",
            repeat.until.text, repeat.rounds
        ));
    }
    if flow.continues_on_failure {
        notes.push("may fail".to_owned());
    }
    match flow.undoes {
        Some(undone) => notes.push(format!(
            "always, undoes {}",
            program.mission.steps[undone].id
        )),
        None if flow.always => notes.push("always".to_owned()),
        None => {}
    }
    if let Some(millis) = flow.backoff_ms {
        notes.push(format!("backoff {}", show_millis(millis as i64)));
    }
    for limits in flow.stated_limits() {
        notes.push(format!("limits: {}", listed_limits(limits)));
    }
    notes
}

fn listed_limits(limits: &Limits) -> String {
    let each = limits
        .0
        .iter()
        .map(|(measure, amount)| format!("{} {}", measure.name(), measure.show(*amount)));
    Vec::from_iter(each).join(", ")
}

fn work(step: &Step, assignment: Option<&Assignment>) -> String {
    match &step.action {
        Action::Shell { command } => format!("run: {command}"),
        Action::Agent(brief) => {
            let mut text = "agent".to_owned();
            if let Some(profile) = &brief.profile {
                text += &format!(": {}", profile.id);
            }
            if let Some(assignment) = assignment {
                text += &who_does_it(assignment);
            }
            text
        }
        Action::Approval { .. } => "approval".to_owned(),
        Action::Retrospective => "retrospective".to_owned(),
    }
}

fn who_does_it(assignment: &Assignment) -> String {
    let mut text = match &assignment.agent {
        Some(agent) => format!(", by the agent `{agent}`"),
        None => ", handed out".to_owned(),
    };
    if let Some(model) = &assignment.model {
        text += &format!(", model {model}");
    }
    match assignment.access {
        Some(access) if assignment.access_enforced => {
            text += &format!(", {} access", access.name())
        }
        Some(access) => text += &format!(", {} access, not enforced", access.name()),
        None if assignment.agent.is_some() => text += ", its own access",
        None => {}
    }
    text
}

fn conditions(step: &Step) -> Vec<String> {
    let mut conditions = Vec::new();
    if let Some(when) = &step.when {
        conditions.push(format!("when {}", when.text));
    }
    if step.for_each.is_some() {
        conditions.push("for each work package".to_owned());
    }
    if !step.requires_inputs.is_empty() {
        conditions.push(format!("needs {}", step.requires_inputs.join(", ")));
    }
    conditions
}
