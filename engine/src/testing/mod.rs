//! Plays a mission's `tests` on the engine. No process starts, and nothing is read or written.

mod player;
mod script;
pub(crate) mod story;
mod world;

use std::collections::BTreeSet;

use kittyc_compiler::{Code, Diagnostic, MissionTest, Program};

pub(crate) use self::player::Player;
use self::story::Happening;
use crate::decide::{Turn, expression};
use crate::event::flow::BrokenInvariant;
use crate::simulated;

/// How many lines of a failed test's run are shown, from its end.
const MOST_LINES_SHOWN: usize = 40;

pub struct Played {
    /// Empty if the test has passed.
    pub failures: Vec<Diagnostic>,
    /// The positions of the steps that were started, and not skipped.
    pub reached: BTreeSet<usize>,
}

pub fn play(program: &Program, test: &MissionTest) -> Played {
    let failed = || {
        Diagnostic::new(
            Code::TestFailed,
            format!("the test \"{}\" fails", test.name),
        )
        .detail("test", &test.name)
    };
    let mut player = match Player::new(program, test) {
        Ok(player) => player,
        Err(error) => {
            let failure = failed().at(test.span.clone(), error.summary());
            return Played {
                failures: vec![failure],
                reached: BTreeSet::new(),
            };
        }
    };
    let mut failures = Vec::new();
    let played = player.play();
    // An invariant speaks of real runs, so it has no say in a test that has made up what no real run would let by.
    if !player.state.run().broken_invariants.is_empty() && !player.is_realistic() {
        return play(&simulated::with_invariants(program, vec![]), test);
    }
    if let Err(error) = played {
        let mut failure = failed().at(test.span.clone(), error.summary());
        failure
            .labels
            .extend(error.0.iter().flat_map(|cause| cause.labels.clone()));
        failure.help = error.0.into_iter().find_map(|cause| cause.help);
        failures.push(failure);
    } else if let Some(broken) = player.state.run().broken_invariants.first() {
        let mut failure = failed().at(
            test.span.clone(),
            format!("this run breaks the invariant `{}`", broken.name),
        );
        let mut invariants = program.options.invariants.iter();
        if let Some(invariant) = invariants.find(|invariant| invariant.name == broken.name) {
            failure = failure.at(invariant.holds.span.clone(), why_broken(broken));
        }
        failures.push(failure.detail("invariant", &broken.name));
    } else {
        let world = player.world();
        let turn = Turn::new(program, &player.state, &world, Default::default());
        let ends: &str = player.state.run().state(false).into();
        if test.ends != MissionTest::ANY_ENDING && ends != test.ends {
            let label = format!("the run should end `{}`, but it ends `{ends}`", test.ends);
            failures.push(
                failed()
                    .at(test.ends_span.clone(), label)
                    .detail("expected", &test.ends)
                    .detail("actual", ends),
            );
        }
        for condition in &test.expect {
            let label = match expression::check(&turn, None, condition) {
                Ok(None) => continue,
                Ok(Some(found)) => why_false(&found),
                Err(error) => error.summary(),
            };
            failures.push(failed().at(condition.span.clone(), label));
        }
    }
    if let Some(first) = failures.first_mut() {
        let story = Vec::from_iter(player.story.iter().map(|line| line.text.as_str()));
        *first = first
            .clone()
            .note(story_in_short(&story))
            .detail("run", &story);
    }
    let of_started = player
        .story
        .iter()
        .filter(|line| line.kind != Happening::Skipped);
    Played {
        failures,
        reached: of_started
            .filter_map(|line| Some(line.task.as_ref()?.1.step))
            .collect(),
    }
}

pub(crate) fn why_broken(broken: &BrokenInvariant) -> String {
    broken
        .error
        .clone()
        .unwrap_or_else(|| why_false(&broken.found))
}

/// `found` is what a condition has read.
fn why_false(found: &[String]) -> String {
    if found.is_empty() {
        return "this is false".to_owned();
    }
    format!("this is false: {}", found.join(", "))
}

fn story_in_short(story: &[&str]) -> String {
    let left_out = story.len().saturating_sub(MOST_LINES_SHOWN);
    let mut text = "the run:".to_owned();
    if left_out > 0 {
        text += &format!("\n  ({left_out} earlier lines)");
    }
    for line in &story[left_out..] {
        text += &format!("\n  {line}");
    }
    text
}
