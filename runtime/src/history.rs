//! A run as its log tells it, and what is wrong when the log tells of no single run.

use kittyc_compiler::{Code, Diagnostic, Program, listed};
use kittyc_engine::event::Event;
use kittyc_engine::policy::word;
use kittyc_engine::{Divergence, Rejection, Run};

use crate::error::checked;
use crate::store::{Journal, Side, Unordered};
use crate::{Error, Project, Result};

/// None if no run has started. A run that has forked or lost events is an error.
pub fn run_in(journal: &Journal) -> Result<Option<Run>> {
    let chain = journal.chain();
    match chain.problem() {
        Some(Unordered::Forked) => return Err(forked(journal).into()),
        Some(Unordered::Gap { after_gap, missing }) => {
            let lost = journal.lost_events(&format!("the event before `{after_gap}` is not there"));
            return Err(lost.detail("event_id", missing).into());
        }
        None => {}
    }
    let dropped: Vec<Divergence> = chain.dropped_sides().iter().map(divergence).collect();
    let run = Run::replay(chain.in_order(), &dropped);
    if run.is_none() && journal.folder.meta_text("run_id").is_some() {
        return Err(journal
            .lost_events("`meta.json` names a run, and the log has none")
            .into());
    }
    Ok(run)
}

pub fn started_run(journal: &Journal) -> Result<Run> {
    run_in(journal)?.ok_or_else(|| no_run(&journal.folder.slug))
}

pub fn no_run(slug: &str) -> Error {
    Error::new(
        Code::MissionNotFound,
        format!("`{slug}` has no run"),
        format!("start one with `kittyc run KEY --mission {slug}`"),
    )
}

/// The program that a run has, compiled from the text in its log.
pub fn frozen_program(project: &Project, run: &Run) -> Result<Program> {
    checked(run.source.compile(&project.root))
}

pub fn divergence(side: &Side) -> Divergence {
    Divergence::of(&side.events, side.shared)
}

fn forked(journal: &Journal) -> Diagnostic {
    let slug = &journal.folder.slug;
    let sides = journal.chain().open_sides();
    let tips: Vec<_> = sides.iter().filter_map(|side| side.events.last()).collect();
    let message = format!("the run of `{slug}` went on in {} places", sides.len());
    let mut forked = Diagnostic::new(Code::RunForked, message)
        .help(format!(
            "choose the one that counts: `kittyc resume --mission {slug} --keep EVENT`"
        ))
        .detail("events", tips.iter().map(|tip| &tip.id).collect::<Vec<_>>());
    for (side, tip) in sides.iter().zip(tips) {
        let latest = side
            .events
            .iter()
            .rev()
            .find_map(|recorded| progress_shown_by(&recorded.event));
        let mut note = format!(
            "{} ends at {}: {}",
            tip.id,
            tip.at.strftime("%F %T UTC"),
            latest.unwrap_or_default()
        );
        let Divergence {
            succeeded,
            failed_items,
            rejections,
            ..
        } = divergence(side);
        if !succeeded.is_empty() {
            let tasks = succeeded.iter().map(|completed| &completed.step_id);
            note += &format!("; it finished {}", listed(tasks, "and"));
        }
        for (task, _) in failed_items {
            note += &format!("; `{task}` failed");
        }
        for rejection in rejections {
            note += &format!("; `{}` {}", rejection.audit, rejection.cause());
        }
        forked = forked.note(note);
    }
    forked
}

/// For the events that show how far a run has got.
fn progress_shown_by(event: &Event) -> Option<String> {
    Some(match event {
        Event::MissionRunStarted(_) => "the run started".to_owned(),
        Event::MissionRunCompleted { .. } => "the run completed".to_owned(),
        Event::NextStepIssued(issued) => format!("`{}` started on {}", issued.step_id, issued.host),
        Event::NextStepAutoCompleted(done) => {
            format!("`{}` ended: {}", done.step_id, word(done.result))
        }
        Event::DecisionInputRequested(question) => format!("`{}` was asked", question.id),
        Event::DecisionInputAnswered(answered) => {
            format!(
                "`{}` was answered `{}`",
                answered.decision_id, answered.answer
            )
        }
        _ => return None,
    })
}

/// A warning for each rejection on a side of a fork that was not kept.
pub fn overruled_rejections(journal: &Journal, run: &Run) -> Vec<Diagnostic> {
    let warning = |rejection: &Rejection| {
        let message = format!(
            "in another clone of `{}`, the audit `{}` {}",
            journal.folder.slug,
            rejection.audit,
            rejection.cause()
        );
        Diagnostic::new(Code::RejectionOverruled, message)
            .note("that side of the run was not kept, so the rejection does not count")
            .help(format!("settle it with {}", rejection.by.actor_id))
            .detail("file", journal.path.to_string_lossy())
            .detail("step_id", &rejection.audit)
            .detail("event_id", &rejection.event_id)
    };
    run.overruled_rejections.iter().map(warning).collect()
}
