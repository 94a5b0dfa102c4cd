//! Reads the settings that judge a run's work, so that the engine can tell when they change.

use kittyc_compiler::{Compiler, Settings};
use kittyc_engine::event::settings::ProjectSettings;
use kittyc_engine::{SettingsMoment, Trigger};

use super::workbench::Workbench;
use crate::context::gate_settings;
use crate::encoding::sha256;

/// `settings` are those that `compiler` has read.
pub fn read(compiler: &Compiler, settings: &Settings) -> ProjectSettings {
    let rules = settings.charter_text.as_ref().map(|charter| &charter.body);
    let charter = serde_json::json!([settings.charter.mode, settings.charter.skip_clause, rules]);
    let policy_files = compiler
        .policy_files(None)
        .into_iter()
        .filter_map(|path| compiler.source(&path).value);
    // git may check a file out with either kind of line ending.
    let policy: String = policy_files
        .map(|source| source.text().replace("\r\n", "\n"))
        .collect();
    ProjectSettings {
        gate: gate_settings(settings),
        charter_hash: sha256(charter.to_string())[..16].to_owned(),
        policy_hash: sha256(policy)[..16].to_owned(),
    }
}

/// None while the settings have a mistake. The run cannot be taken up again until that is mended.
pub fn after_steps(workbench: &Workbench) -> Option<Trigger> {
    let compiler = workbench.context.project.compiler();
    let settings = compiler.settings().value?;
    Some(Trigger::SettingsRead {
        settings: read(&compiler, &settings),
        moment: SettingsMoment::AfterSteps,
    })
}
