//! Holds a mission to the project's `mission_rules`.

use kittyc_compiler::{
    Action, Binding, Code, Diagnostic, Measure, NoTree, Program, Settings, Violation, show_millis,
};

use super::agent_calls::max_agent_calls;
use super::budget::{Budget, OutOfBudget};
use super::focus::{Breadth, Focus};
use super::goal::{Claim, Goal, is_in_cleanup};
use super::invariants::first_suspect;
use super::search::{Order, Search};
use crate::decide::steps_before;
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
    let approvals = Approvals::of(program);
    let limit = |measure| {
        program
            .options
            .limits
            .get(measure)
            .or(settings.limits.get(measure))
    };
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
            .map(|broken| report(program, broken, &approvals))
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

fn report(program: &Program, broken: &Violation, approvals: &Approvals) -> Diagnostic {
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
    for (unproved, audit) in &approvals.unproved {
        if Some(*unproved) == step {
            let [step, audit] = [unproved, audit].map(|at| &program.mission.steps[*at].id);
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

struct Approvals {
    /// For each step, the audits that are proved `approved` whenever it starts.
    proved: Vec<Vec<usize>>,
    /// Each step with an audit that it waits for, and that is not among those.
    unproved: Vec<(usize, usize)>,
}

impl Approvals {
    fn of(program: &Program) -> Approvals {
        let mut approvals = Approvals {
            proved: vec![vec![]; program.mission.steps.len()],
            unproved: vec![],
        };
        if !program
            .policy
            .own_rules_may_read_field(DECISION, "MissionStep", "approvals")
        {
            return approvals;
        }
        let order = &program.mission.order;
        let is_audit = |step: &&usize| {
            matches!(
                program.mission.steps[**step].action,
                Action::Approval { .. }
            )
        };
        let audits = Vec::from_iter(order.iter().filter(is_audit).copied());
        let budget = Budget::new(Budget::FOR_APPROVALS);
        for (done, audit) in audits.iter().copied().enumerate() {
            let budget = budget.share(audits.len() - done);
            let later = steps_after(program, audit);
            let proved_together =
                proved_in_passing(program, audit, &later, &budget.share(2)).unwrap_or_default();
            for step in later {
                if proved_together.contains(&step) || is_proved(program, audit, step, &budget) {
                    approvals.proved[step].push(audit);
                } else {
                    approvals.unproved.push((step, audit));
                }
            }
        }
        approvals
    }
}

/// The steps that wait for an audit. One in a list guards only the steps of its own item, since a list may be empty.
fn steps_after(program: &Program, audit: usize) -> Vec<usize> {
    let options = &program.options;
    let has_items = |step: &usize| {
        options.steps[*step].flow.items.is_some() || program.mission.steps[*step].for_each.is_some()
    };
    let list = options.with_parents(audit).skip(1).find(has_items);
    let mut later = program.mission.order.clone();
    later.retain(|step| {
        let is_in_list =
            list.is_none_or(|list| options.with_parents(*step).any(|around| around == list));
        is_in_list && steps_before(program, *step).contains(&audit)
    });
    later
}

/// Those of the steps that start approved even with no regard to their `when`. One search does for them all.
fn proved_in_passing(
    program: &Program,
    audit: usize,
    steps: &[usize],
    budget: &Budget,
) -> Result<Vec<usize>, OutOfBudget> {
    let mut steps = steps.to_vec();
    steps.retain(|step| !is_in_cleanup(program, *step));
    // After an `undoes`, a step that starts late can find an approval outdated. These are seen to start at once.
    let has_undoes = program
        .options
        .steps
        .iter()
        .any(|step| step.flow.undoes.is_some());
    if steps.len() < 2 || has_undoes {
        return Ok(vec![]);
    }
    let goal = Goal {
        steps: steps.clone(),
        claim: Claim::Approved(audit),
    };
    let focus = Focus::new(program, &goal, Breadth::Narrow);
    let mut search = Search::new(program, &goal, &focus, Order::Any, budget)?;
    while let Some(suspect) = search.next_suspect()? {
        steps.retain(|step| Some(*step) != suspect.step);
    }
    Ok(steps)
}

fn is_proved(program: &Program, audit: usize, step: usize, budget: &Budget) -> bool {
    let goal = Goal {
        steps: vec![step],
        claim: Claim::Approved(audit),
    };
    budget.spend(program.mission.steps.len()).is_ok()
        && matches!(
            first_suspect(
                program,
                &goal,
                &Focus::new(program, &goal, Breadth::Narrow),
                budget
            ),
            Ok(None)
        )
}
