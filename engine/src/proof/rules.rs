//! Holds a mission to the project's `mission_rules`.

use kittyc_compiler::{
    Action, Binding, Code, Diagnostic, Measure, NoTree, Program, Settings, Violation, show_millis,
};

use super::agent_calls::{limit_of_run, max_agent_calls};
use super::approvals::Approvals;
use crate::facts::{MissionLimits, MissionRules, MissionStep, StepKind};
use crate::policy::{Recorder, reason_for};

const DECISION: &str = "mission_rules";

pub fn broken_rules(program: &Program, settings: &Settings) -> Vec<Diagnostic> {
    // A mission that can only be called is judged as a part of its caller.
    let mut top = program.tree.top.iter();
    let can_be_run =
        top.any(|step| matches!(program.mission.steps[*step].action, Action::Retrospective));
    if !program.policy.has_own_rules(DECISION) || !can_be_run {
        return vec![];
    }
    let readers = program
        .policy
        .own_rules_reading(DECISION, "MissionStep", "approvals");
    let approvals = Approvals::of(program, !readers.is_empty());
    let limit = |measure| limit_of_run(program, &settings.limits, measure);
    let steps = program.mission.order.iter();
    let facts = MissionRules {
        key: program.mission.key.clone(),
        limits: MissionLimits {
            usd: limit(Measure::Usd).map(Measure::to_dollars),
            tokens: limit(Measure::Tokens),
            agent_calls: limit(Measure::AgentCalls),
            time: limit(Measure::Time).map(|millis| Measure::Time.show(millis)),
        },
        max_agent_calls: max_agent_calls(program, &settings.limits),
        steps: steps
            .map(|step| facts_of(program, settings, *step, &approvals))
            .collect(),
    };
    // The rules judge a mission's text, so they see no files and belong in no run's log.
    match Recorder::default().ask(&program.policy, &NoTree, &facts) {
        Ok(decided) => decided
            .violations()
            .iter()
            .map(|broken| {
                let reads_approvals = readers.contains(&broken.rule.as_str());
                report(
                    program,
                    broken,
                    if reads_approvals {
                        &approvals.unproved
                    } else {
                        &[]
                    },
                )
            })
            .collect(),
        Err(error) => error.0,
    }
}

fn facts_of(
    program: &Program,
    settings: &Settings,
    at: usize,
    approvals: &Approvals,
) -> MissionStep {
    let (step, options) = (&program.mission.steps[at], &program.options.steps[at]);
    let (kind, run, brief) = match (&options.flow.binding, &step.action) {
        (Some(Binding::Group { .. }), _) => (StepKind::Group, None, None),
        (Some(Binding::Uses { .. }), _) => (StepKind::Call, None, None),
        (Some(Binding::Stop { .. }), _) => (StepKind::Stop, None, None),
        (None, Action::Shell { command }) => (StepKind::Command, Some(command.clone()), None),
        (None, Action::Agent(brief)) => (StepKind::Agent, None, Some(brief)),
        (None, Action::Approval { .. }) => (StepKind::Audit, None, None),
        (None, Action::Retrospective) => (StepKind::Retrospective, None, None),
    };
    let writes = options.flow.writes.as_ref();
    MissionStep {
        id: step.id.clone(),
        path: options.full_id.clone(),
        kind,
        run,
        profile: brief.and_then(|brief| Some(brief.profile.as_ref()?.id.clone())),
        model: options.model.clone(),
        once: step.once,
        access: brief.and(options.access.or(settings.max_access)),
        writes: writes.map(|globs| globs.iter().map(|glob| glob.values.text.clone()).collect()),
        verify: step.verify.clone(),
        timeout: step.timeout_ms.map(|millis| show_millis(millis as i64)),
        attempts: step.attempts,
        approvals: approvals.proved[at]
            .iter()
            .map(|audit| program.mission.steps[*audit].id.clone())
            .collect(),
    }
}

/// `unproved` has each step with an audit whose approval the rule may have missed.
fn report(program: &Program, broken: &Violation, unproved: &[(usize, usize)]) -> Diagnostic {
    let is_subject = |step: &usize| {
        let full_id = program.options.steps[*step].full_id.as_str();
        broken.subject["path"] == full_id
            || broken.subject == program.mission.steps[*step].id.as_str()
    };
    let step = program.mission.order.iter().copied().find(is_subject);
    let place = step
        .and_then(|step| program.options.steps[step].id_span.clone())
        .or(program.options.key_span.clone());
    let mut error = Diagnostic::new(Code::RuleBroken, reason_for(broken));
    if let Some(place) = &place {
        error = error.at(
            place.clone(),
            format!("this breaks the rule `{}`", broken.rule),
        );
    }
    error = error.note(format!(
        "the rule is in `{DECISION}`, at {}:{}",
        broken.source.file, broken.source.line
    ));
    for (waiting, audit) in unproved {
        if Some(*waiting) == step {
            let [step, audit] = [waiting, audit].map(|at| &program.mission.steps[*at].id);
            error = error.note(format!(
                "`{audit}` is not proved to be approved when `{step}` starts; an invariant with `before: {step}` and `holds: steps[{audit:?}].approved` shows why"
            ));
        }
    }
    let help = if place.is_some_and(|place| place.source.is_builtin()) {
        format!(
            "change a copy, which `kittyc init --from {}` makes, or let the rule pass over this `key`",
            program.mission.key
        )
    } else {
        "change the mission so that it keeps the project's rule".to_owned()
    };
    error
        .help(help)
        .detail("decision", DECISION)
        .detail("rule", &broken.rule)
        .detail(
            "step_id",
            step.map(|step| &program.options.steps[step].full_id),
        )
}
