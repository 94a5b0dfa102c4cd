//! Notes each time that the tests of a scope with no known budget time out, and reads the notes back.

use std::fs::File;
use std::io::Write;

use indexmap::IndexMap;
use kittyc_engine::policy::word;
use serde::Serialize;

use super::decisions::{Budget, TestScope};
use super::report::{GateReport, proposed_rule};
use super::scope;
use crate::error::OrFail;
use crate::store::GateTimeout;
use crate::{Context, MissionFolder, Result, clock, files};

/// A mission's notes on its approach, in which Spec Kitty keeps these too.
const APPROACH_FILE: &str = "traces/approach.md";
const HEADING: &str = "## Review gate timeout candidate";

#[derive(Serialize)]
struct Note<'a> {
    scope_identity: &'a str,
    test_targets: &'a [String],
    budget_classification: Budget,
    effective_budget_seconds: f64,
    observed_elapsed_seconds: Option<f64>,
}

pub fn note_if_candidate(folder: &MissionFolder, report: &GateReport) -> Result<()> {
    let Some(assessed) = &report.assessment else {
        return Ok(());
    };
    if !assessed.classification_candidate {
        return Ok(());
    }
    let note = serde_json::json!(Note {
        scope_identity: &assessed.scope_identity,
        test_targets: &report.test_targets,
        budget_classification: assessed.budget_classification,
        effective_budget_seconds: assessed.effective_budget_seconds,
        observed_elapsed_seconds: assessed.observed_elapsed_seconds,
    });
    // As indented JSON, a target stays text in Markdown whatever it holds.
    let entry = format!("\n{HEADING}, {}\n\n    {note}\n", clock::timestamp());
    let path = folder.path.join(APPROACH_FILE);
    files::create_folder(path.parent().unwrap_or(&path))?;
    files::open_with(File::options().create(true).append(true), &path)
        .and_then(|mut file| file.write_all(entry.as_bytes()))
        .or_fail("write", &path)
}

/// Each scope that timed out, with what `owner` is to do about it.
pub fn timeouts(
    context: &Context,
    folder: &MissionFolder,
    owner: &str,
) -> Result<Vec<GateTimeout>> {
    let (notes, _) = files::read_tail(&folder.path.join(APPROACH_FILE), 16 << 20);
    let mut scopes: IndexMap<String, GateTimeout> = IndexMap::new();
    for entry in notes.split(HEADING).skip(1) {
        let noted = entry
            .lines()
            .find_map(|line| serde_json::from_str::<GateTimeout>(line).ok());
        if let Some(timeout) = noted {
            scopes
                .entry(timeout.scope_identity.clone())
                .or_insert(timeout)
                .count += 1;
        }
    }
    for timeout in scopes.values_mut() {
        let targets = scope::normalize(&timeout.test_targets);
        let budget = context.ask(&TestScope {
            targets: targets.clone(),
        })?;
        timeout.disposition = match budget.value {
            Budget::Unknown => {
                format!(
                    "follow-up for {owner}: {}",
                    proposed_rule(&targets, timeout.effective_budget_seconds)
                )
            }
            known => format!(
                "no action: the rule `{}` now calls it {}",
                budget.rule(),
                word(known)
            ),
        };
    }
    Ok(scopes.into_values().collect())
}
