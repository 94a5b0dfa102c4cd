//! The steps that a dry run lists.

use kittyc_compiler::{Action, Mission, Step};
use kittyc_runtime::service::Assignment;

use crate::render::table;

pub fn steps(mission: &Mission, assignments: &[Assignment]) -> String {
    let mut rows = Vec::new();
    for (number, position) in (1..).zip(&mission.order) {
        let step = &mission.steps[*position];
        let assignment = assignments
            .iter()
            .find(|assignment| assignment.step_id == step.id);
        let mut description = work(step, assignment);
        for condition in conditions(step) {
            description = format!("{} ({condition})", description.trim_end());
        }
        rows.push(vec![format!("{number}."), step.id.clone(), description]);
    }
    table(&rows)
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
