//! Gathers the traces of recent runs, and counts what went wrong in them more or less the same way.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use indexmap::IndexMap;
use kittyc_compiler::Files;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::decisions::{Bounds, SignalFact};
use crate::encoding::EXCERPT_BYTES;
use crate::exec::agent::ToolCall;
use crate::run::event::StepResult;
use crate::{Disk, Project, encoding};

pub const TRACE_FILE: &str = "trace.json";
const MOST_EVIDENCE: usize = 3;
const SIGNATURE_BYTES: usize = 300;

/// What an attempt leaves in its folder. The calls can take megabytes, so a writer borrows them.
#[derive(Serialize, Deserialize)]
pub struct Trace<Call = ToolCall> {
    pub mission: String,
    pub step: String,
    /// The event that ended the attempt.
    pub event_id: String,
    pub result: StepResult,
    pub cause: String,
    pub error: String,
    pub calls: Vec<Call>,
}

#[derive(Serialize)]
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
            count: self.count as i64,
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

/// The signals of this run, counted over the latest runs, the most frequent first.
pub fn gather(project: &Project, run_id: &str, bounds: &Bounds) -> Vec<Signal> {
    let own = project.scratch().join(encoding::safe_name(run_id));
    let mut signals: IndexMap<String, Signal> = IndexMap::new();
    traces(&own).for_each(|trace| count(&trace, true, bounds, &mut signals));
    // A run's id starts with its time.
    let is_other_run =
        |run: &PathBuf| *run != own && run.file_name().is_some_and(|name| name.len() == 32);
    let others = if signals.is_empty() {
        vec![]
    } else {
        subfolders(&project.scratch())
    };
    for run in others
        .into_iter()
        .rev()
        .filter(is_other_run)
        .take(usize::try_from(bounds.runs - 1).unwrap_or(0))
    {
        traces(&run).for_each(|trace| count(&trace, false, bounds, &mut signals));
    }
    signals.sort_by(|_, a, _, b| b.count.cmp(&a.count));
    signals.into_values().collect()
}

fn count(trace: &Trace, is_own: bool, bounds: &Bounds, signals: &mut IndexMap<String, Signal>) {
    let mut note = |family: &'static str, signature: String, times: usize, excerpt: &str| {
        let id = format!(
            "{family}-{}",
            &encoding::sha256(format!("{family}:{signature}"))[..10]
        );
        if is_own {
            let (missions, steps, event_ids, evidence) = Default::default();
            signals.entry(id.clone()).or_insert(Signal {
                id: id.clone(),
                family,
                signature,
                count: 0,
                missions,
                steps,
                event_ids,
                evidence,
            });
        }
        let Some(signal) = signals.get_mut(&id) else {
            return;
        };
        signal.count += times;
        signal.missions.insert(trace.mission.clone());
        signal.steps.extend(is_own.then(|| trace.step.clone()));
        signal
            .event_ids
            .extend(is_own.then(|| trace.event_id.clone()));
        let is_wanted = signal.evidence.len() < MOST_EVIDENCE
            && !excerpt.is_empty()
            && !signal.evidence.iter().any(|known| known == excerpt);
        signal
            .evidence
            .extend(is_wanted.then(|| excerpt.to_owned()));
    };
    let mut repeats: IndexMap<(&str, &str), usize> = IndexMap::new();
    for call in &trace.calls {
        *repeats.entry((&call.tool, &call.input)).or_default() += 1;
        call.error.iter().for_each(|error| {
            note(
                "tool_error",
                format!("{}: {}", call.tool, normalized(error)),
                1,
                error,
            )
        });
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
    match text.len() > SIGNATURE_BYTES {
        true => format!(
            "{} ... {}",
            &text[..text.floor_char_boundary(SIGNATURE_BYTES / 2)],
            &text[text.ceil_char_boundary(text.len() - SIGNATURE_BYTES / 2)..]
        ),
        false => text.to_owned(),
    }
}
