//! Plays a mission's `tests` on the engine. No process starts, and nothing is read or written.

mod player;
mod script;
mod world;

use std::collections::BTreeSet;

use kittyc_compiler::{Code, Diagnostic, Fact, MissionTest, Program, Reading};

use self::player::Player;
use crate::decide::check_expectation;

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
    if let Err(error) = player.play() {
        let mut failure = failed().at(test.span.clone(), error.summary());
        failure
            .labels
            .extend(error.0.iter().flat_map(|cause| cause.labels.clone()));
        failure.help = error.0.into_iter().find_map(|cause| cause.help);
        failures.push(failure);
    } else {
        let ends: &str = player.state.run().state(false).into();
        if ends != test.ends {
            let label = format!("the run should end `{}`, but it ends `{ends}`", test.ends);
            failures.push(
                failed()
                    .at(test.ends_span.clone(), label)
                    .detail("expected", &test.ends)
                    .detail("actual", ends),
            );
        }
        for condition in &test.expect {
            let label = match check_expectation(program, &player.state, &player.world(), condition)
            {
                Ok(None) => continue,
                Ok(Some(read)) => why_false(program, &read),
                Err(error) => error.summary(),
            };
            failures.push(failed().at(condition.span.clone(), label));
        }
    }
    if let Some(first) = failures.first_mut() {
        *first = first
            .clone()
            .note(story_in_short(&player.story))
            .detail("run", &player.story);
    }
    Played {
        failures,
        reached: player.reached,
    }
}

/// What a condition read, such as "`steps.fix.state` is done".
fn why_false(program: &Program, read: &[(Reading, String)]) -> String {
    let field =
        |step: &usize, name: &str| format!("steps.{}.{name}", program.mission.steps[*step].id);
    let mut values = Vec::new();
    for (reading, value) in read {
        let name = match reading {
            Reading::Fact(Fact::Output(step)) => field(step, "output"),
            Reading::Fact(Fact::State(step)) => field(step, "state"),
            Reading::Fact(Fact::Attempts(step)) => field(step, "attempts"),
            Reading::Rounds(step) => field(step, "rounds"),
            Reading::Failure(step) => field(step, "failure"),
            Reading::Fact(Fact::Input(name)) => format!("inputs.{name}"),
            Reading::Fact(Fact::OwnOutput) => "output".to_owned(),
            _ => continue,
        };
        values.push(format!(
            "`{name}` is {}",
            String::from_iter(value.chars().take(200))
        ));
    }
    if values.is_empty() {
        return "this is false".to_owned();
    }
    format!("this is false: {}", values.join(", "))
}

fn story_in_short(story: &[String]) -> String {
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
