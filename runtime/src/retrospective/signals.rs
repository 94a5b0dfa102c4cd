//! Gathers the traces of recent runs, and counts what went wrong in them more or less the same way.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use indexmap::IndexMap;
use kittyc_compiler::Files;
use kittyc_engine::event::StepResult;
use regex::Regex;
use serde::Serialize;

use super::decisions::{Bounds, SignalFact};
use crate::encoding::EXCERPT_BYTES;
use crate::store::attempt_files::{TRACE_FILE, Trace};
use crate::{Disk, encoding};

const MOST_EVIDENCE: usize = 3;
const SIGNATURE_BYTES: usize = 300;

#[derive(Default, Serialize)]
pub struct Signal {
    pub id: String,
    pub family: &'static str,
    pub signature: String,
    pub count: usize,
    pub missions: BTreeSet<String>,
    /// The steps and events of this run alone.
    pub steps: BTreeSet<String>,
    pub event_ids: BTreeSet<String>,
    pub evidence: Vec<String>,
}

impl Signal {
    pub fn fact(&self) -> SignalFact {
        SignalFact {
            id: self.id.clone(),
            count: self.count,
            evidence: self.evidence.clone(),
        }
    }
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let mut names: Vec<String> = Disk
        .list(folder)
        .unwrap_or_default()
        .into_iter()
        .filter(|(_, is_folder)| *is_folder)
        .map(|(name, _)| name)
        .collect();
    names.sort_by_key(|name| (name.parse::<u32>().ok(), name.clone()));
    names.into_iter().map(|name| folder.join(name)).collect()
}

/// Missing or broken evidence is no evidence.
fn traces(run: &Path) -> impl Iterator<Item = Trace> + use<> {
    let attempts = subfolders(run)
        .into_iter()
        .flat_map(|step| subfolders(&step));
    attempts.filter_map(|attempt| {
        let file = File::open(attempt.join(TRACE_FILE)).ok()?;
        serde_json::from_reader(BufReader::new(file)).ok()
    })
}

/// Whose attempt a trace is of.
#[derive(Clone, Copy, PartialEq)]
enum TraceOf {
    ThisRun,
    /// It adds to the count of a signal that this run has, and starts none.
    EarlierRun,
}

/// The signals of the run with this folder, counted over the latest runs, the most frequent first.
pub fn gather(run_folder: &Path, bounds: &Bounds) -> Vec<Signal> {
    let mut signals: IndexMap<String, Signal> = IndexMap::new();
    for trace in traces(run_folder) {
        count(&trace, TraceOf::ThisRun, bounds, &mut signals);
    }
    if signals.is_empty() {
        return vec![];
    }
    let earlier_runs = usize::try_from(bounds.runs - 1).unwrap_or(0);
    for run in other_runs(run_folder).iter().take(earlier_runs) {
        for trace in traces(run) {
            count(&trace, TraceOf::EarlierRun, bounds, &mut signals);
        }
    }
    signals.sort_by(|_, a, _, b| b.count.cmp(&a.count));
    signals.into_values().collect()
}

/// The latest first. A run's folder is named by its id, which has 32 digits and starts with its time.
fn other_runs(run_folder: &Path) -> Vec<PathBuf> {
    let mut runs = subfolders(run_folder.parent().unwrap_or(run_folder));
    runs.retain(|run| run != run_folder && run.file_name().is_some_and(|name| name.len() == 32));
    runs.reverse();
    runs
}

fn count(trace: &Trace, whose: TraceOf, bounds: &Bounds, signals: &mut IndexMap<String, Signal>) {
    let mut note = |family: &'static str, signature: String, times: usize, excerpt: &str| {
        let id = format!(
            "{family}-{}",
            &encoding::sha256(format!("{family}:{signature}"))[..10]
        );
        if whose == TraceOf::ThisRun {
            let signal = signals.entry(id.clone()).or_insert(Signal {
                id: id.clone(),
                family,
                signature,
                ..Signal::default()
            });
            signal.steps.insert(trace.step.clone());
            signal.event_ids.insert(trace.event_id.clone());
        }
        let Some(signal) = signals.get_mut(&id) else {
            return;
        };
        signal.count += times;
        signal.missions.insert(trace.mission.clone());
        let is_new = !excerpt.is_empty() && !signal.evidence.iter().any(|known| known == excerpt);
        if is_new && signal.evidence.len() < MOST_EVIDENCE {
            signal.evidence.push(excerpt.to_owned());
        }
    };
    let mut repeats: IndexMap<(&str, &str), usize> = IndexMap::new();
    for call in &trace.calls {
        *repeats.entry((&call.tool, &call.input)).or_default() += 1;
        if let Some(error) = &call.error {
            note(
                "tool_error",
                format!("{}: {}", call.tool, normalized(error)),
                1,
                error,
            );
        }
    }
    for ((tool, input), times) in repeats
        .into_iter()
        .filter(|(_, times)| *times as i64 >= bounds.thrash_repeats)
    {
        note(
            "tool_thrash",
            format!("{tool} repeated identical input: {}", normalized(input)),
            times,
            input,
        );
    }
    let error = trace.error.trim();
    let error = if error.is_empty() {
        &trace.cause
    } else {
        &error[error.ceil_char_boundary(error.len().saturating_sub(EXCERPT_BYTES))..]
    };
    match trace.result {
        StepResult::Success | StepResult::Interrupted => {}
        StepResult::CheckFailed => note(
            "failed_check",
            format!("{} {}", trace.step, trace.cause),
            1,
            error,
        ),
        _ => note(
            "crash",
            format!("{}: {}", trace.step, normalized(error)),
            1,
            error,
        ),
    }
}

/// The text without what differs between two occurrences of one fault.
fn normalized(text: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let rules = [
            (
                r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?",
                "<TS>",
            ),
            (
                r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
                "<UUID>",
            ),
            (r#""[^"]*""#, "<STR>"),
            // An apostrophe inside a word opens nothing.
            (r"\B'[^']*'\B", "<STR>"),
            (r"#\d+", "#<N>"),
            (r"[\w.+/-]*/[\w.+/-]+", "<PATH>"),
            (r"\b(0x[[:xdigit:]]+|[[:xdigit:]]{8,})\b", "<HASH>"),
            (r"\b\d+(\.\d+)?", "<N>"),
            (r"\s+", " "),
        ];
        rules
            .into_iter()
            .filter_map(|(pattern, name)| Some((Regex::new(pattern).ok()?, name)))
            .collect()
    });
    let blanked = RULES.iter().fold(text.to_owned(), |text, (pattern, name)| {
        pattern.replace_all(&text, *name).into_owned()
    });
    // In JSON, the strings are all that tells one error from another.
    let is_json = text.trim_start().starts_with(['{', '[']) && text.contains("\":");
    if text.contains(['"', '\'']) && (is_json || !blanked.contains(char::is_lowercase)) {
        return normalized(&text.replace(['"', '\''], ""));
    }
    let text = blanked.trim();
    // Two long errors may start alike, as two test runs do, and differ only at the end.
    if text.len() > SIGNATURE_BYTES {
        format!(
            "{} ... {}",
            &text[..text.floor_char_boundary(SIGNATURE_BYTES / 2)],
            &text[text.ceil_char_boundary(text.len() - SIGNATURE_BYTES / 2)..]
        )
    } else {
        text.to_owned()
    }
}
