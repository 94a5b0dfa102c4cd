//! What is likely to be a mistake in any mission, whatever its invariants say.

use kittyc_compiler::{Action, Code, Diagnostic, Expression, Fact, Program, Reading};

use super::budget::WorkBudget;
use super::focus::{Breadth, Focus};
use super::goal::{Claim, Goal};
use super::invariants::first_suspect;
use super::steps::{is_in_cleanup, is_stop, with_downstream};
use crate::decide::steps_before;

/// A warning for each step that no run starts. Those that the budget does not reach get none.
pub fn unreachable_steps(program: &Program) -> Vec<Diagnostic> {
    let budget = WorkBudget::new(WorkBudget::FOR_WARNINGS);
    let mut warnings = Vec::new();
    // What is said of a group, or of the first step after a `stop`, covers the steps in it and after it.
    let mut covered = vec![false; program.mission.steps.len()];
    for step in suspicious_steps(program) {
        let mut around = program.options.with_parents(step);
        if around.any(|around| covered[around] || program.options.steps[around].is_switched_off) {
            continue;
        }
        if budget
            .spend(WorkBudget::DECISION * program.mission.steps.len())
            .is_err()
        {
            break;
        }
        let goal = Goal {
            steps: vec![step],
            claim: Claim::Never,
        };
        let focus = Focus::new(program, &goal, Breadth::Narrow);
        // `resume` gives a step more attempts, which a proof does not cover.
        if focus.reads_attempts
            || !matches!(first_suspect(program, &goal, &focus, &budget), Ok(None))
        {
            continue;
        }
        covered[step] = true;
        if program.mission.steps[step].when.is_none() {
            with_downstream(program, step)
                .into_iter()
                .for_each(|later| covered[later] = true);
        }
        warnings.push(unreachable(program, step));
    }
    warnings
}

/// The steps of this file for which a search is worth its time. Whether a `when` can hold at all has been checked.
fn suspicious_steps(program: &Program) -> Vec<usize> {
    let steps = &program.mission.steps;
    let depends_on_the_run = |step: usize, when: &Expression| {
        let is_constrained = |reading: &Reading| match reading {
            Reading::Fact(Fact::Input(_)) => {
                let groups = program.options.with_parents(step).skip(1);
                groups
                    .filter_map(|group| steps[group].when.as_ref())
                    .flat_map(Expression::readings)
                    .any(|other| other == reading)
            }
            _ => reading.step().is_some(),
        };
        when.readings().any(is_constrained)
    };
    let stops = program
        .mission
        .order
        .iter()
        .copied()
        .filter(|step| is_stop(program, *step));
    let mut follows_a_stop = vec![false; steps.len()];
    for stop in stops {
        for later in program
            .options
            .with_parents(stop)
            .flat_map(|around| with_downstream(program, around))
        {
            let follows_directly = program.tree.nodes[later]
                .needs
                .iter()
                .any(|needed| program.tree.any_within(*needed, &|inner| inner == stop));
            follows_a_stop[later] |= follows_directly || steps[later].when.is_some();
        }
    }
    let is_suspicious = |step: &usize| {
        let can_be_judged = program.options.steps[*step].unit == 0
            && !is_in_cleanup(program, *step)
            && !matches!(steps[*step].action, Action::Retrospective);
        can_be_judged
            && (follows_a_stop[*step]
                || steps[*step]
                    .when
                    .as_ref()
                    .is_some_and(|when| depends_on_the_run(*step, when)))
    };
    program
        .mission
        .order
        .iter()
        .copied()
        .filter(is_suspicious)
        .collect()
}

fn unreachable(program: &Program, step: usize) -> Diagnostic {
    let (declared, options) = (&program.mission.steps[step], &program.options.steps[step]);
    let mut warning = Diagnostic::new(
        Code::StepUnreachable,
        format!("the step `{}` can never run", declared.id),
    );
    if let Some(span) = &options.id_span {
        warning = warning.at(span.clone(), "");
    }
    if let Some(when) = &declared.when {
        warning = warning.at(when.span.clone(), "no run gets here with this true");
    }
    let mut earlier = Vec::from_iter(steps_before(program, step));
    earlier.sort_unstable();
    for stop in earlier
        .into_iter()
        .filter(|earlier| is_stop(program, *earlier))
    {
        if let Some(span) = &program.options.steps[stop].id_span {
            warning = warning.at(span.clone(), "this stops the mission before it");
        }
    }
    warning
        .help("correct the conditions that lead to it, or remove the step")
        .detail("step_id", &options.full_id)
}

/// A warning for each blocking audit that holds nothing back, while a step that cannot be undone does not wait for it.
pub fn idle_audits(program: &Program) -> Vec<Diagnostic> {
    let steps = &program.mission.steps;
    let order = || program.mission.order.iter().copied();
    // An invariant says what such a step needs, and has its own message.
    let has_invariant = |step: usize| {
        program
            .options
            .invariants
            .iter()
            .any(|invariant| invariant.before == Some(step))
    };
    let irreversible =
        Vec::from_iter(order().filter(|step| steps[*step].once && !has_invariant(*step)));
    let is_audit = |step: &usize| matches!(steps[*step].action, Action::Approval { .. });
    let mut warnings = Vec::new();
    for audit in order().filter(|step| !irreversible.is_empty() && is_audit(step)) {
        let around = Vec::from_iter(program.options.with_parents(audit));
        let holds_back = |step: usize| {
            let is_work = !matches!(steps[step].action, Action::Retrospective);
            is_work
                && program.tree.nodes[step]
                    .needs
                    .iter()
                    .any(|needed| around.contains(needed))
        };
        if order().any(holds_back) {
            continue;
        }
        let before = steps_before(program, audit);
        if let Some(beside) = irreversible.iter().find(|step| !before.contains(step)) {
            warnings.push(idle_audit(program, audit, *beside));
        }
    }
    warnings
}

fn idle_audit(program: &Program, audit: usize, beside: usize) -> Diagnostic {
    let [audit, beside] = [audit, beside].map(|step| &program.options.steps[step]);
    let message = format!(
        "no step waits for the audit `{}`, so `{}` can run without its approval",
        audit.full_id, beside.full_id
    );
    let mut warning = Diagnostic::new(Code::AuditGuardsNothing, message);
    for (step, label) in [
        (audit, "nothing depends on this"),
        (beside, "this is a `once` step"),
    ] {
        if let Some(span) = &step.id_span {
            warning = warning.at(span.clone(), label);
        }
    }
    warning
        .help(format!(
            "add `{}` to the `depends_on` of `{}`",
            audit.full_id, beside.full_id
        ))
        .detail("step_id", &audit.full_id)
        .detail("other_step_id", &beside.full_id)
}
