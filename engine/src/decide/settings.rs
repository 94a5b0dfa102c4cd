//! Notices when the settings that judge a run's work change during that work, and keeps a gate that was weakened.

use super::turn::Turn;
use crate::event::Event;
use crate::event::settings::{GateSettings, NotedSettings, ProjectSettings};
use crate::facts::{GateChange, Permission};
use crate::{Notice, Result, SettingsMoment};

pub fn on_read(turn: &mut Turn, now: &ProjectSettings, moment: SettingsMoment) -> Result<()> {
    let Some(noted) = &turn.run.settings else {
        if turn.run.ending.is_none() {
            turn.record(Event::SettingsNoted(NotedSettings::new(now.clone())));
        }
        return Ok(());
    };
    let has_ended = turn.run.ending.is_some();
    let was_during_a_step = match moment {
        SettingsMoment::AfterSteps => true,
        SettingsMoment::Opening => !has_ended && turn.run.open_attempt_count() > 0,
        SettingsMoment::Accepting => false,
    };
    let changed = differences(&noted.in_files, now);
    if was_during_a_step && !changed.is_empty() {
        turn.tell(Notice::SettingsChanged(changed));
    }
    if has_ended {
        return Ok(());
    }

    let in_force = noted.gate_in_force();
    let may_be_held = moment != SettingsMoment::Accepting && (was_during_a_step || noted.is_held);
    let is_held = may_be_held && holds_earlier_gate(turn, noted, &now.gate, moment)?;
    // A process that drives the run keeps the settings that it read at its start.
    let keeps_earlier = is_held || (moment == SettingsMoment::AfterSteps && *in_force != now.gate);
    let news = NotedSettings {
        in_files: now.clone(),
        earlier_gate: keeps_earlier.then(|| in_force.clone()),
        is_held,
    };
    if news != *noted {
        turn.record(Event::SettingsNoted(news));
    }
    Ok(())
}

/// Asks the policy whether the gate in force stays, although the files have another. If so, the person is told.
fn holds_earlier_gate(
    turn: &mut Turn,
    noted: &NotedSettings,
    in_files: &GateSettings,
    moment: SettingsMoment,
) -> Result<bool> {
    let in_force = noted.gate_in_force();
    if in_force == in_files {
        return Ok(false);
    }
    let was_asked_before = noted.in_files.gate == *in_files;
    let decided = turn.ask_for_run(&change(in_force, in_files), |_| was_asked_before)?;
    let is_held = decided.value == Permission::Block;
    if is_held && (!was_asked_before || moment == SettingsMoment::Opening) {
        turn.tell(Notice::GateHeld {
            because: decided.because(),
        });
    }
    Ok(is_held)
}

fn differences(before: &ProjectSettings, now: &ProjectSettings) -> Vec<&'static str> {
    let parts = [
        ("the review gate's settings", before.gate != now.gate),
        ("the charter", before.charter_hash != now.charter_hash),
        ("the policy", before.policy_hash != now.policy_hash),
    ];
    parts
        .into_iter()
        .filter(|(_, differs)| *differs)
        .map(|(name, _)| name)
        .collect()
}

fn change(before: &GateSettings, now: &GateSettings) -> GateChange {
    let runs_tests = |gate: &GateSettings| gate.command.is_some() || !gate.targets.is_empty();
    GateChange {
        blocking_switched_off: before.blocks_on_new_failures && !now.blocks_on_new_failures,
        command_removed: (before.command.is_some() && now.command.is_none())
            || (runs_tests(before) && !runs_tests(now)),
    }
}
