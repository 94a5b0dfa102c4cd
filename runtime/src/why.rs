//! Answers "why" from the log: what became of a step or a work package, and the decisions behind it.

use std::sync::Arc;

use kittyc_compiler::{Code, Diagnostic, Frozen, Outcome, Policy, RuleTrace, Verdict, listed};

use crate::decisions::StepState;
use crate::history::{RecordedTree, decisions_of_move};
use crate::lanes::{Board, refusal_file};
use crate::log::Journal;
use crate::log::row::Class;
use crate::run::event::Event;
use crate::run::frozen_program;
use crate::run::plan::Planner;
use crate::run::state::{Ending, Run};
use crate::{MissionFolder, Project, Result};

#[derive(Default)]
pub struct Why {
    /// In plain words.
    pub sentences: Vec<String>,
    pub decisions: Vec<Explained>,
}

pub struct Explained {
    /// None for a refused move, which leaves no event.
    pub event_id: Option<String>,
    pub verdict: Verdict,
    /// Empty if the policy that decided is no longer to be had.
    pub trace: Vec<RuleTrace>,
}

struct Made {
    event_id: Option<String>,
    subject: Option<String>,
    verdict: Verdict,
    /// The text that a run had at the time. A move is decided by the project's policy.
    source: Option<Arc<Frozen>>,
}

/// With no subject: the mode, and every step that has not simply finished.
pub fn why(project: &Project, folder: &MissionFolder, subject: Option<&str>) -> Result<Why> {
    let journal = Journal::open(project, folder)?;
    let (run, board) = (journal.run()?, Board::read(project, &journal));
    let program = run.map(|run| frozen_program(project, run)).transpose()?;
    let planner = run
        .zip(program.as_ref())
        .map(|(run, program)| (run, Planner::new(&program.mission, run)));
    let (mut made, mut why) = (decisions(project, &journal, &board)?, Why::default());
    let asked = subject
        .and_then(|id| Some(run?.questions.get(id)?.step_id.as_str()))
        .or(subject);
    match (asked, &planner) {
        (None, _) => {
            why.sentences.extend(
                planner
                    .iter()
                    .flat_map(|(run, planner)| overview(run, planner)),
            );
            why.sentences.extend(
                board
                    .packages
                    .keys()
                    .map(|id| about_package(project, &journal, &board, id))
                    .collect::<Result<Vec<_>>>()?
                    .concat(),
            );
            made.retain(|made| {
                made.verdict.decision == "mode"
                    || made.event_id.is_none()
                    || made.subject.as_ref().is_some_and(|id| {
                        run.is_some_and(|run| {
                            run.step(id).outcome != Some(StepState::Done)
                                && !board.packages.contains_key(id)
                        })
                    })
            });
        }
        (Some(id), Some((run, planner))) if planner.task(id).is_some() => {
            why.sentences.push(about_step(run, planner, id));
            made.retain(|made| made.subject.as_deref() == Some(id));
        }
        (Some(id), _) if board.packages.contains_key(id) => {
            why.sentences = about_package(project, &journal, &board, id)?;
            made.retain(|made| made.subject.as_deref() == Some(id));
            let last = made.last().map(|last| last.event_id.clone());
            made.retain(|made| Some(&made.event_id) == last.as_ref());
        }
        (Some(name), _) if made.iter().any(|made| made.verdict.decision == name) => {
            made.retain(|made| made.verdict.decision == name)
        }
        (Some(name), _) => {
            let steps = planner.iter().flat_map(|(_, planner)| planner.ids());
            let known: indexmap::IndexSet<&str> = steps
                .chain(board.packages.keys().map(String::as_str))
                .chain(made.iter().map(|made| made.verdict.decision.as_str()))
                .collect();
            let unknown = Diagnostic::new(
                Code::UsageInvalid,
                format!(
                    "the log of `{}` has no step, work package or decision `{name}`",
                    folder.slug
                ),
            );
            return Err(unknown
                .suggest(name, known.iter().copied())
                .help(format!("it has {}", listed(&known, "and")))
                .into());
        }
    }
    // The same decision on the same input is told once, at its last time.
    let mut told = std::collections::HashSet::new();
    made.reverse();
    made.retain(|made| {
        told.insert((
            made.verdict.decision.clone(),
            made.verdict.input.to_string(),
        ))
    });
    let present = project.compiler().policy().value;
    let policy_of = |made: &Made| match &made.source {
        Some(source) if run.is_some_and(|run| Arc::ptr_eq(source, &run.source)) => {
            program.as_ref().map(|program| program.policy.clone())
        }
        Some(source) => source
            .compile(&project.root)
            .value
            .map(|program| program.policy),
        None => present.clone(),
    };
    why.decisions = made
        .into_iter()
        .rev()
        .map(|made| Explained {
            trace: trace(policy_of(&made).as_deref(), &made.verdict),
            event_id: made.event_id,
            verdict: made.verdict,
        })
        .collect();
    Ok(why)
}

/// Only a policy that gives the recorded answer, by the same rule, can explain it.
fn trace(policy: Option<&Policy>, verdict: &Verdict) -> Vec<RuleTrace> {
    let rule = |outcome: &Outcome| {
        if let Outcome::Chosen(choice) = outcome {
            Some(choice.rule.clone())
        } else {
            None
        }
    };
    let tree = RecordedTree::of(verdict);
    let call = policy.and_then(|policy| policy.call_again(verdict).ok());
    let agrees = |now: Outcome| {
        rule(&now) == rule(&verdict.outcome)
            && crate::history::gist(&now) == crate::history::gist(&verdict.outcome)
    };
    call.filter(|call| call.outcome(&tree).is_ok_and(agrees))
        .and_then(|call| call.trace(&tree).ok())
        .unwrap_or_default()
}

fn decisions(project: &Project, journal: &Journal, board: &Board) -> Result<Vec<Made>> {
    let (mut made, mut source) = (Vec::new(), None);
    for recorded in journal.folded.chain.in_order() {
        match &recorded.event {
            Event::MissionRunStarted(started) => source = Some(started.source.clone()),
            Event::MissionRunChanged {
                source: changed, ..
            } => source = Some(changed.clone()),
            Event::PolicyDecided { step_id, verdict } => {
                made.push(Made {
                    event_id: Some(recorded.id.clone()),
                    subject: step_id.clone(),
                    verdict: (**verdict).clone(),
                    source: source.clone(),
                });
            }
            _ => {}
        }
    }
    journal.rows(|row| {
        let of_row = |verdict| Made {
            event_id: row.event_id.string(),
            subject: row.wp_id.string(),
            verdict,
            source: None,
        };
        made.extend(decisions_of_move(row).into_iter().flatten().map(of_row));
    })?;
    for id in board.packages.keys() {
        made.extend(
            last_refusal(project, journal, id)
                .into_iter()
                .map(|verdict| Made {
                    event_id: None,
                    subject: Some(id.clone()),
                    verdict,
                    source: None,
                }),
        );
    }
    Ok(made)
}

fn last_refusal(project: &Project, journal: &Journal, id: &str) -> Vec<Verdict> {
    std::fs::read(refusal_file(project, &journal.folder.slug, id))
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

fn overview(run: &Run, planner: &Planner) -> Vec<String> {
    let ending = run.ending.as_ref().map(|ending| match ending {
        Ending::Completed => "The run is complete.".to_owned(),
        Ending::Rejected(setback) => {
            format!(
                "The run has ended for good: `{}` {}.",
                setback.step, setback.cause
            )
        }
    });
    let is_notable = |id: &&str| {
        run.state_of(id) != StepState::Done && planner.waits_for(run, id).next().is_none()
    };
    ending
        .into_iter()
        .chain(
            planner
                .ids()
                .filter(is_notable)
                .map(|id| about_step(run, planner, id)),
        )
        .collect()
}

fn about_step(run: &Run, planner: &Planner, id: &str) -> String {
    let (step, waits_for): (_, Vec<&str>) = (run.step(id), planner.waits_for(run, id).collect());
    let questions: Vec<String> = run
        .questions
        .values()
        .filter(|question| question.holds(id))
        .map(|question| format!("`{}`: {}", question.decision_id, question.question))
        .collect();
    let state = match (run.state_of(id), run.active.get(id)) {
        _ if let Some(setup_failure) = run.setup_failures.get(id) => setup_failure.cause.clone(),
        (StepState::Done, _) => {
            format!(
                "is done, after {}",
                kittyc_compiler::counted(step.attempts as usize, "attempt")
            )
        }
        (StepState::Skipped, _) => {
            format!(
                "was skipped, because {}",
                step.skipped_because.as_deref().unwrap_or_default()
            )
        }
        (StepState::Failed, _) => format!(
            "failed: attempt {} {}",
            step.attempts,
            step.setback.as_ref().map_or("", |setback| &setback.cause)
        ),
        (_, Some(issued)) if issued.handed_out => format!(
            "waits for {} to report on it",
            issued
                .agent_id
                .as_ref()
                .map_or("an agent".to_owned(), |agent| format!("`{agent}`"))
        ),
        (_, Some(issued)) => format!("was started on `{}` and has not ended", issued.host),
        (StepState::Waiting, _) => {
            return format!(
                "`{id}` waits for an answer to {}",
                questions.join(" And to ")
            );
        }
        _ if run.ending.is_some() => "will never start, because the run has ended".to_owned(),
        _ if !waits_for.is_empty() => {
            format!(
                "has not started, because it waits for {}",
                listed(waits_for, "and")
            )
        }
        _ if planner.spent(run).any(|task| task.id == id) => {
            "is a `once` step that may have had its effect, so it waits for `resume --rerun`"
                .to_owned()
        }
        _ if let Some(failed) = planner.exhausted(run).next() => {
            format!(
                "is ready, but the failure of `{}` has stopped the run",
                failed.id
            )
        }
        _ if !run.active.is_empty() || !run.questions.is_empty() => {
            "is ready, and waits for its turn under `max_parallel`".to_owned()
        }
        _ => "is ready, and starts when the run goes on".to_owned(),
    };
    format!("`{id}` {state}.")
}

fn about_package(
    project: &Project,
    journal: &Journal,
    board: &Board,
    id: &str,
) -> Result<Vec<String>> {
    let (last, mut moved) = (
        &board.get(id)?.1.last_event_id,
        format!("`{id}` has not been moved yet."),
    );
    journal.rows(|row| {
        if row.class() == Class::Lane && row.event_id.text().as_deref() == last.as_deref() {
            let text = |field: crate::raw_json::Raw| {
                field.string().unwrap_or_else(|| field.json().to_owned())
            };
            let (verb, reason) = (
                if row.force.json() == "true" {
                    "forced"
                } else {
                    "moved"
                },
                row.reason.text().or(row.review_ref.text()),
            );
            let reason = reason
                .map(|reason| format!(": {reason}"))
                .unwrap_or_default();
            moved = format!(
                "`{id}` is `{}`, because {} {verb} it from `{}` at {}{reason}.",
                text(row.to_lane),
                text(row.actor),
                text(row.from_lane),
                text(row.at)
            );
        }
    })?;
    let refused = last_refusal(project, journal, id).last().map(|verdict| {
        format!(
            "The last try to move it was refused by `{}`.",
            verdict.decision
        )
    });
    Ok([moved].into_iter().chain(refused).collect())
}
