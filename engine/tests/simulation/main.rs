//! Runs random missions on the engine, crashes each after every one of its events, and resumes it.
//!
//! `model` judges every event, by rules of its own that share no code with the engine's schedule.
//! `KITTYC_SEEDS=5000` makes it longer.

mod host;
mod missions;
mod model;
mod nested;
mod nested_model;
mod world;

use fastrand::Rng;
use kittyc_engine::Ending;

use crate::host::{Disk, Host};
use crate::missions::RandomMission;
use crate::model::{FlatModel, Model};
use crate::nested_model::NestedModel;

#[allow(
    clippy::disallowed_methods,
    reason = "it is the test that reads the environment, and not the engine"
)]
fn seeds() -> u64 {
    std::env::var("KITTYC_SEEDS").map_or(100, |seeds| seeds.parse().expect("a number of seeds"))
}

#[test]
fn a_run_that_crashes_after_any_event_resumes_and_repeats_nothing() {
    crash_and_resume(1000, |rng| (missions::random(rng), FlatModel::default()));
}

#[test]
fn groups_calls_lists_loops_and_cleanups_nest_and_survive_a_crash_after_any_event() {
    crash_and_resume(12, |rng| {
        let (mission, outlines) = nested::random(rng);
        (mission, NestedModel::new(outlines))
    });
}

/// Where a run has more events than `most_crashes`, the crashes come after some that are drawn from them.
fn crash_and_resume<M: Model>(most_crashes: usize, draw: impl Fn(&mut Rng) -> (RandomMission, M)) {
    let mut crashes = 0;
    let mut completed = 0;
    for seed in 0..seeds() {
        let mut rng = Rng::with_seed(seed);
        let (mission, model) = draw(&mut rng);
        let mut undisturbed = Host::new(&mission, Disk::new(&mission, model), rng.fork());
        undisturbed.keep_snapshots();
        undisturbed.run_to_the_end();

        for disk in rng.choose_multiple(undisturbed.into_snapshots(), most_crashes) {
            let mut resumed = Host::new(&mission, disk, rng.fork());
            let ending = resumed.run_to_the_end();
            crashes += 1;
            if matches!(ending, Ending::Completed(_)) {
                completed += 1;
            }
        }
    }
    // The rest were rejected or stopped. If most were, the later parts of a mission would go untested.
    assert!(
        completed > crashes / 2,
        "only {completed} of {crashes} runs completed"
    );
}

#[test]
fn a_run_that_is_canceled_after_any_event_starts_only_clean_ups_and_ends() {
    for seed in 0..seeds() {
        let mut rng = Rng::with_seed(seed);
        let (mission, outlines) = nested::random(&mut rng);
        let disk = Disk::new(&mission, NestedModel::new(outlines));
        let mut undisturbed = Host::new(&mission, disk, rng.fork());
        undisturbed.keep_snapshots();
        undisturbed.run_to_the_end();

        for disk in rng.choose_multiple(undisturbed.into_snapshots(), 12) {
            Host::new(&mission, disk, rng.fork()).cancel_and_end();
        }
    }
}

#[test]
fn the_same_inputs_give_the_same_log() {
    let mission = missions::random(&mut Rng::with_seed(1));
    let log = || {
        let mut host = Host::new(
            &mission,
            Disk::new(&mission, FlatModel::default()),
            Rng::with_seed(2),
        );
        host.run_to_the_end();
        host.log_as_text()
    };

    assert_eq!(log(), log());
}
