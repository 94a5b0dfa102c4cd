//! Compares what each step is shown with what the project says that it needs.

use kittyc_compiler::{Action, Code, Diagnostic, Doctrine, Edge, Target};
use serde::Serialize;

use super::decisions::Calibration;
use crate::error::checked;
use crate::{Context, Error, Result};

#[derive(Serialize)]
pub struct Miscalibration {
    pub mission: String,
    pub step: String,
    pub rule: String,
    pub urn: String,
    /// The proposal that would fix it.
    pub fix: super::Change,
    #[serde(skip)]
    pub diagnostic: Diagnostic,
}

/// Returns how many steps were compared, and what is wrong with them.
pub fn calibrate(context: &Context, only: Option<&str>) -> Result<(usize, Vec<Miscalibration>)> {
    super::finish_applying(context.project)?;
    let compiler = context.project.compiler();
    let doctrine = checked(compiler.doctrine())?;
    let expectations: Vec<_> = doctrine
        .expectations
        .iter()
        .filter(|expected| only.is_none_or(|key| key == expected.mission))
        .collect();
    if expectations.is_empty() {
        let help = format!(
            "write `{}: {{STEP: {{required: [URN], irrelevant: [URN]}}}}` in `{}`",
            only.unwrap_or("KEY"),
            Doctrine::CALIBRATION_FILE
        );
        return Err(Error::new(
            Code::UsageInvalid,
            "the project does not say what any such step needs",
            help,
        ));
    }
    let mut faults = Vec::new();
    for expected in &expectations {
        let target = compiler
            .missions()
            .into_iter()
            .map(Target::Path)
            .chain([Target::Key(expected.mission.clone())]);
        let mission = match target
            .filter_map(|target| compiler.compile(&target).value)
            .find(|program| program.mission.key == expected.mission)
        {
            Some(program) => program.mission,
            None => checked(compiler.compile(&Target::Key(expected.mission.clone())))?.mission,
        };
        let step = mission
            .steps
            .iter()
            .find(|step| step.id == expected.step)
            .ok_or_else(|| {
                let unknown = Diagnostic::new(
                    Code::ConfigInvalid,
                    format!("`{}` has no step `{}`", mission.key, expected.step),
                )
                .at(expected.span.clone(), "");
                unknown
                    .suggest(
                        &expected.step,
                        mission.steps.iter().map(|step| step.id.as_str()),
                    )
                    .help("remove it")
            })?;
        let profile = if let Action::Agent(brief) = &step.action {
            brief.profile.as_ref().map(|profile| profile.id.as_str())
        } else {
            None
        };
        let scope = doctrine.scope(&mission.key, &step.id, profile);
        let facts = Calibration {
            resolved: scope.keys().map(|urn| (*urn).to_owned()).collect(),
            required: expected.required.clone(),
            irrelevant: expected.irrelevant.clone(),
        };
        for violation in context.ask(&facts)?.verdict().outcome.violations() {
            let urn = violation.subject.as_str().unwrap_or_default().to_owned();
            let shown_by = scope.get(urn.as_str()).map(|edge| (*edge).clone());
            let edge = shown_by.clone().unwrap_or_else(|| Edge {
                from_node: Doctrine::action(&mission.key, &step.id),
                to_node: urn.clone(),
                kind: "scope".to_owned(),
            });
            let help = format!(
                "{} the edge `{{source: {}, target: {}, relation: {}}}`",
                if shown_by.is_some() { "remove" } else { "add" },
                edge.from_node,
                edge.to_node,
                edge.kind
            );
            let message = violation
                .because
                .clone()
                .unwrap_or_else(|| format!("{urn} breaks the rule `{}`", violation.rule));
            let diagnostic = Diagnostic::new(Code::CalibrationFailed, message)
                .at(expected.span.clone(), "")
                .help(help)
                .detail("urn", &urn);
            let fix = if shown_by.is_some() {
                super::Change::RemoveEdge { edge }
            } else {
                super::Change::AddEdge { edge }
            };
            faults.push(Miscalibration {
                mission: mission.key.clone(),
                step: step.id.clone(),
                rule: violation.rule.clone(),
                urn,
                fix,
                diagnostic,
            });
        }
    }
    Ok((expectations.len(), faults))
}
