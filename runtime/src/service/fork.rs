//! Settles a run that two clones have both gone on with.

use kittyc_compiler::{Code, Diagnostic, listed};
use kittyc_engine::Actor;
use kittyc_engine::event::{Event, Recorded};

use crate::store::{Journal, Side};
use crate::{Error, Result, history, lanes};

/// Records that the side with this event counts, and the others do not.
pub fn keep_side(journal: &mut Journal, actor: &Actor, event_id: &str) -> Result<()> {
    journal.append(|journal, batch| {
        let sides = journal.chain().open_sides();
        let has_event = |side: &&Side| side.events.iter().any(|recorded| recorded.id == event_id);
        let (named, dropped): (Vec<&Side>, Vec<&Side>) = sides.iter().partition(has_event);
        let [kept] = named[..] else {
            return Err(Error::new(
                Code::UsageInvalid,
                format!("`{event_id}` does not pick out one side of the run"),
                format!(
                    "name one of the last events, {}",
                    listed(sides.iter().map(|side| &tip(side).id), "or")
                ),
            ));
        };
        if dropped.is_empty() {
            return Ok(());
        }
        if !actor.is_person() {
            refuse_to_drop_rejections(&dropped)?;
        }
        refuse_to_lose_failures(journal, kept)?;
        let supersedes = dropped.iter().map(|side| tip(side).id.clone()).collect();
        batch.follow(tip(kept));
        batch.event(
            actor,
            &Event::MissionRunForkResolved {
                keep: event_id.to_owned(),
                supersedes,
            },
        );
        Ok(())
    })
}

fn tip<'c>(side: &Side<'c>) -> &'c Recorded {
    side.events[side.events.len() - 1]
}

/// An agent cannot answer an audit, so it must not get round a person's answer this way.
fn refuse_to_drop_rejections(dropped: &[&Side]) -> Result<()> {
    let Some(rejection) = dropped
        .iter()
        .flat_map(|side| history::divergence(side).rejections)
        .next()
    else {
        return Ok(());
    };
    Err(Error::new(
        Code::AnswerInvalid,
        format!(
            "on the other side the audit `{}` {}, which an agent cannot overrule",
            rejection.audit,
            rejection.cause()
        ),
        "a person must give the command, and not from inside a step",
    ))
}

/// Lane rows belong to no side, and the latest counts. So the other side's approval of a package would
/// outlive the choice of the side that has rejected it.
fn refuse_to_lose_failures(journal: &Journal, kept: &Side) -> Result<()> {
    for (task, package) in history::divergence(kept).failed_items {
        if let Some(disagreement) = lanes::disagreement(journal, package.as_str()) {
            let message = format!(
                "`{task}` failed on this side, so the lane of `{package}` must be settled first"
            );
            return Err(Error(vec![Diagnostic {
                code: Code::RunForked,
                message,
                notes: vec![disagreement.message],
                ..disagreement
            }]));
        }
    }
    Ok(())
}
