//! Compares what each step is shown with what the project says that it needs.

use indexmap::IndexSet;
use kittyc_compiler::{Action, Code, Compiler, Diagnostic, Doctrine, Edge, Expectation, Target};
use serde::Serialize;

use super::change::{Artifact, Change, Reach};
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
    pub fix: Change,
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
        let profile = profile_of_step(&compiler, expected)?;
        let scope = doctrine.scope(&expected.mission, &expected.step, profile.as_deref());
        let resolved: Vec<String> = scope.keys().map(|urn| (*urn).to_owned()).collect();
        let absent: IndexSet<&String> = (expected.required.iter().chain(&resolved))
            .filter(|urn| !doctrine.has_artifact(urn) && !expected.irrelevant.contains(urn))
            .collect();
        let facts = Calibration {
            absent: absent.into_iter().cloned().collect(),
            resolved,
            required: expected.required.clone(),
            irrelevant: expected.irrelevant.clone(),
        };
        for violation in context.ask(&facts)?.violations() {
            let urn = violation.subject.as_str().unwrap_or_default();
            let (fix, help) = if violation.rule == "exists" {
                artifact_to_write(expected, urn, scope.get(urn).copied())
            } else {
                edge_to_change(expected, urn, scope.get(urn).copied())
            };
            let message = violation
                .because
                .clone()
                .unwrap_or_else(|| format!("{urn} breaks the rule `{}`", violation.rule));
            let diagnostic = Diagnostic::new(Code::CalibrationFailed, message)
                .at(expected.span.clone(), "")
                .help(help)
                .detail("urn", urn);
            faults.push(Miscalibration {
                mission: expected.mission.clone(),
                step: expected.step.clone(),
                rule: violation.rule.clone(),
                urn: urn.to_owned(),
                fix,
                diagnostic,
            });
        }
    }
    Ok((expectations.len(), faults))
}

/// It is an error if there is no such mission or step.
fn profile_of_step(compiler: &Compiler, expected: &Expectation) -> Result<Option<String>> {
    let by_key = Target::Key(expected.mission.clone());
    let in_project = compiler
        .missions()
        .into_iter()
        .filter_map(|path| compiler.compile(&Target::Path(path)).value)
        .find(|program| program.mission.key == expected.mission);
    let mission = match in_project {
        Some(program) => program.mission,
        None => checked(compiler.compile(&by_key))?.mission,
    };
    let Some(step) = mission.steps.iter().find(|step| step.id == expected.step) else {
        let message = format!("`{}` has no step `{}`", mission.key, expected.step);
        let ids = mission.steps.iter().map(|step| step.id.as_str());
        return Err(Diagnostic::new(Code::ConfigInvalid, message)
            .at(expected.span.clone(), "")
            .suggest(&expected.step, ids)
            .help("remove it")
            .into());
    };
    Ok(match &step.action {
        Action::Agent(brief) => brief.profile.as_ref().map(|profile| profile.id.clone()),
        _ => None,
    })
}

/// The change, and the same in words. `shown_by` is the edge that brings the URN to the step, if one does.
fn edge_to_change(expected: &Expectation, urn: &str, shown_by: Option<&Edge>) -> (Change, String) {
    let in_words = |verb: &str, edge: &Edge| {
        format!(
            "{verb} the edge `{{source: {}, target: {}, relation: {}}}`",
            edge.from_node, edge.to_node, edge.kind
        )
    };
    if let Some(edge) = shown_by {
        return (
            Change::RemoveEdge { edge: edge.clone() },
            in_words("remove", edge),
        );
    }
    let edge = Edge {
        from_node: Doctrine::action(&expected.mission, &expected.step),
        to_node: urn.to_owned(),
        kind: "scope".to_owned(),
    };
    let help = in_words("add", &edge);
    (Change::AddEdge { edge }, help)
}

/// The change has an empty body, which a person must fill in. No proposal writes any other kind of artifact.
fn artifact_to_write(
    expected: &Expectation,
    urn: &str,
    shown_by: Option<&Edge>,
) -> (Change, String) {
    let (kind, id) = urn.split_once(':').unwrap_or_default();
    let artifact = Artifact {
        artifact_id: id.to_owned(),
        body: String::new(),
        body_hash: String::new(),
        scope: Reach {
            actions: vec![expected.step.clone()],
            profiles: vec![],
        },
    };
    let change = match kind {
        "directive" => Change::SynthesizeDirective(artifact),
        "tactic" => Change::SynthesizeTactic(artifact),
        "procedure" => Change::SynthesizeProcedure(artifact),
        _ => {
            let help = format!(
                "give it a node with a `label` in `{}/graph.yaml`, or correct its name",
                Doctrine::FOLDER
            );
            return (edge_to_change(expected, urn, shown_by).0, help);
        }
    };
    let help = format!(
        "write it in `{}/{kind}/{id}.md`, or correct its name",
        Doctrine::FOLDER
    );
    (change, help)
}
