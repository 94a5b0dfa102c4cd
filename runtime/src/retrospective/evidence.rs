//! Reads the signals of one run from its log. The traces of its attempts add detail, where this checkout has them.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use kittyc_compiler::{Program, listed};
use kittyc_engine::event::{Completed, Event, FailureSource, Fault, Recorded, StepResult};
use kittyc_engine::facts::ConflictType;
use kittyc_engine::policy::word;
use kittyc_engine::{Question, QuestionKind, Quotation, Run, TaskId};

use super::decisions::Bounds;
use super::package_moves::{MoveKind, PackageMove};
use super::refusals::Refusals;
use super::signals::{Family, Occurrence, Signals, Site};
use super::signature::normalized;
use super::sites::Sites;
use crate::encoding::EXCERPT_BYTES;
use crate::exec::agent::ToolCall;
use crate::store::attempt_files::{AttemptFolders, COMMAND_FILE, Trace, attempt_reference};
use crate::store::{Journal, WHOLE_COMMAND};
use crate::tool_calls::REFUSAL_START;
use crate::{Project, error_lines};

/// One run, as its log has it.
pub struct History<'h> {
    pub journal: &'h Journal<'h>,
    pub run: &'h Run,
    pub moves: &'h [PackageMove],
    /// None for an earlier run, whose signals are only counted.
    pub program: Option<&'h Program>,
}

#[derive(Default)]
pub struct Evidence {
    pub signals: Signals,
    /// The ends of the attempts whose traces this checkout lacks.
    pub untraced: HashSet<String>,
    pub steps_tried: BTreeSet<String>,
}

struct Reader<'r> {
    sites: Sites<'r>,
    folders: AttemptFolders,
    thrash_repeats: usize,
    /// The reviews whose rejection is counted from a package's row, as `attempt_reference` names them.
    reviews_counted: HashSet<&'r str>,
    /// The same error comes many times, and blanking it takes most of the time.
    signatures: HashMap<String, String>,
    refusals: Refusals<'r>,
    evidence: Evidence,
}

/// The calls of one attempt that are alike.
#[derive(Clone, Copy)]
struct Repeated<'t> {
    first: &'t ToolCall,
    count: usize,
}

pub fn gather(project: &Project, history: &History, bounds: &Bounds) -> Evidence {
    let mut reader = Reader {
        sites: Sites::new(history.run, history.program),
        folders: AttemptFolders::of(project, &history.run.id),
        thrash_repeats: usize::try_from(bounds.thrash_repeats).unwrap_or(0),
        reviews_counted: HashSet::new(),
        signatures: HashMap::new(),
        refusals: Refusals::default(),
        evidence: Evidence::default(),
    };
    for package_move in history.moves {
        reader.read_move(package_move);
    }
    for recorded in history.journal.chain().in_order() {
        reader.read_event(recorded);
    }
    for rejection in &history.run.rejections {
        let site = reader
            .sites
            .of_rejection(&rejection.audit, &rejection.event_id);
        reader.add_rejection(&site, rejection.note.as_deref().unwrap_or_default());
    }
    reader.evidence
}

impl<'r> Reader<'r> {
    fn add(&mut self, site: &Site, occurrence: Occurrence) {
        self.evidence.signals.add(site, occurrence);
    }

    fn signature(&mut self, text: &str) -> String {
        if let Some(known) = self.signatures.get(text) {
            return known.clone();
        }
        let signature = normalized(text);
        self.signatures.insert(text.to_owned(), signature.clone());
        signature
    }

    fn read_move(&mut self, package_move: &'r PackageMove) {
        let site = || self.sites.of_builders(&package_move.event_id);
        match &package_move.kind {
            MoveKind::HandedIn(findings) if findings.is_regression() => {
                self.add_regression(&site(), &findings.new_failure_nodeids, &findings.summary());
            }
            MoveKind::SentBack {
                review: Some(review),
                reason,
            } => {
                self.add_rejection(&site(), review);
                self.reviews_counted.extend(reason.as_deref());
            }
            _ => {}
        }
    }

    fn read_event(&mut self, recorded: &'r Recorded) {
        let event_id = &recorded.id;
        match &recorded.event {
            Event::NextStepAutoCompleted(ended) => self.read_attempt(ended, event_id),
            Event::PolicyDecided {
                step_id: Some(task),
                record,
            } => self.refusals.note(task, &record.first, event_id),
            Event::DecisionInputRequested(question) => self.read_question(question, event_id),
            // Only a term's first use in a run has a quotation, and a watched term may have none.
            Event::SemanticCheckEvaluated(evaluated) => {
                for conflict in &evaluated.conflict_list {
                    let site = self.sites.own(&evaluated.step_id, event_id);
                    self.add_term(
                        &site,
                        &conflict.term,
                        conflict.conflict_type,
                        conflict.quotation.as_ref(),
                    );
                }
            }
            Event::OutputTermsChecked(checked) => {
                for used in checked.uses() {
                    let site = self.sites.own(&checked.step_id, event_id);
                    self.add_term(&site, &used.term, used.conflict_type, Some(&used.quotation));
                }
            }
            _ => {}
        }
    }

    fn read_attempt(&mut self, ended: &Completed, event_id: &str) {
        let task = &ended.step_id;
        let step = self.sites.step_id(task).to_owned();
        self.evidence.steps_tried.insert(step);
        let folder = self.folders.folder(task, ended.attempt);
        let saved = Trace::read(&folder);
        // Such an attempt leaves no trace.
        let is_successful_command =
            ended.result == StepResult::Success && folder.join(COMMAND_FILE).exists();
        if saved.is_none() && !is_successful_command {
            self.evidence.untraced.insert(event_id.to_owned());
        }
        // An attempt that does not count, or whose merge fails, shares its folder with a later end.
        let trace = saved.filter(|trace| trace.event_id == event_id);
        let error = trace.as_ref().map_or("", |trace| last_part(&trace.error));
        if let Some(trace) = &trace {
            let is_crash = !matches!(ended.result, StepResult::Success | StepResult::CheckFailed);
            self.read_trace(task, trace, is_crash.then_some(error));
        }
        if ended.has_failed() {
            self.read_failure(ended, event_id, error);
        }
        self.refusals.count(
            &self.sites,
            ended,
            event_id,
            trace.as_ref(),
            &mut self.evidence.signals,
        );
    }

    /// `crash_error` is what the attempt crashed with, which is a signal of its own.
    fn read_trace(&mut self, task: &TaskId, trace: &Trace, crash_error: Option<&str>) {
        if trace.calls.is_empty() && trace.error_lines.is_empty() {
            return;
        }
        let site = self.sites.own(task, &trace.event_id);
        let mut by_input: IndexMap<(&str, &str), Repeated> = IndexMap::new();
        let mut by_error: IndexMap<(String, &str), Repeated> = IndexMap::new();
        for call in &trace.calls {
            let first = Repeated {
                first: call,
                count: 0,
            };
            by_input
                .entry((&call.tool, &call.input))
                .or_insert(first)
                .count += 1;
            // `Refusals` counts those of the policy, by their rules.
            if let Some(error) = &call.error
                && !error.contains(REFUSAL_START)
            {
                let signature = format!("{}: {}", call.tool, self.signature(error));
                by_error
                    .entry((signature, &call.input))
                    .or_insert(first)
                    .count += 1;
            }
        }
        for ((signature, _), Repeated { first, count }) in by_error {
            let error = first.error.as_deref().unwrap_or_default();
            let occurrence = Occurrence {
                family: Family::ToolError,
                signature,
                subject: first.subject(),
                gist: error_lines::most_telling(error),
                excerpt: error,
                repeats: count,
            };
            self.add(&site, occurrence);
        }
        for ((tool, input), Repeated { first, count }) in by_input {
            if count >= self.thrash_repeats {
                let occurrence = Occurrence {
                    family: Family::ToolThrash,
                    signature: format!(
                        "{tool} repeated identical input: {}",
                        self.signature(input)
                    ),
                    subject: first.subject(),
                    excerpt: input,
                    repeats: count,
                    ..Occurrence::default()
                };
                self.add(&site, occurrence);
            }
        }
        for line in trace
            .error_lines
            .iter()
            .filter(|line| !crash_error.is_some_and(|error| error.contains(*line)))
        {
            let occurrence = Occurrence {
                family: Family::PrintedError,
                signature: self.signature(line),
                gist: line,
                excerpt: line,
                ..Occurrence::default()
            };
            self.add(&site, occurrence);
        }
    }

    /// `error` is the end of what the attempt printed. It is empty if there is no trace.
    fn read_failure(&mut self, ended: &Completed, event_id: &str, error: &str) {
        let task = &ended.step_id;
        let cause = ended.cause.as_deref().unwrap_or("failed");
        let excerpt = if error.is_empty() { cause } else { error };
        let is_check = ended.result == StepResult::CheckFailed;
        if is_check
            && self
                .reviews_counted
                .contains(attempt_reference(task, ended.attempt).as_str())
        {
            return;
        }
        let mut site = self.sites.of_failure(task, event_id);
        let step = self.sites.step_id(task).to_owned();
        match &ended.source {
            // The task in it has an end of its own, and `Refusals` counts what policy refuses.
            Some(FailureSource::InnerTask | FailureSource::ChangesPolicy) => {}
            Some(FailureSource::Review) => {
                let site = self.sites.of_rejection(task, event_id);
                self.add_rejection(&site, error);
            }
            Some(FailureSource::FailingTests(tests)) => self.add_regression(&site, tests, excerpt),
            Some(FailureSource::MergeConflict(paths)) => {
                for path in paths {
                    let occurrence = Occurrence {
                        family: Family::MergeConflict,
                        signature: format!("a merge conflicts in {path}"),
                        subject: path,
                        excerpt: cause,
                        ..Occurrence::default()
                    };
                    self.add(&site, occurrence);
                }
            }
            None | Some(FailureSource::Verify) if is_check => {
                // One `verify` may check several things, and says which has failed. `ensures` prints nothing.
                let printed = if ended.source.is_some() {
                    error_lines::most_telling(error)
                } else {
                    ""
                };
                let signature = format!("{step} {cause} {}", self.signature(printed));
                let occurrence = Occurrence {
                    family: Family::FailedCheck,
                    signature: signature.trim_end().to_owned(),
                    subject: printed,
                    gist: cause,
                    excerpt,
                    ..Occurrence::default()
                };
                self.add(&site, occurrence);
            }
            None | Some(FailureSource::Verify) => {
                // The agent has not got to its prompt, so no step answers for this.
                if matches!(ended.fault, Some(Fault::Setup | Fault::RateLimit)) {
                    site.actions.clear();
                }
                // What a step printed last says nothing of why it ran out of time.
                let excerpt = if ended.result == StepResult::TimedOut {
                    cause
                } else {
                    excerpt
                };
                let occurrence = Occurrence {
                    family: Family::Crash,
                    signature: format!("{step}: {}", self.signature(excerpt)),
                    subject: self.sites.command(task).unwrap_or_default(),
                    gist: error_lines::most_telling(excerpt),
                    excerpt,
                    ..Occurrence::default()
                };
                self.add(&site, occurrence);
            }
        }
    }

    fn read_question(&mut self, question: &Question, event_id: &str) {
        let QuestionKind::Limit(reached) = &question.kind else {
            return;
        };
        let measure = reached.measure;
        let scope = reached
            .scope
            .as_ref()
            .map_or("the run", |task| self.sites.step_id(task));
        let gist = format!(
            "{scope} has used {} of {}",
            measure.show(reached.used),
            measure.show(reached.limit)
        );
        let occurrence = Occurrence {
            family: Family::Limit,
            signature: format!("{scope} reaches its limit on {}", measure.name()),
            subject: measure.name(),
            gist: &gist,
            excerpt: &question.text,
            ..Occurrence::default()
        };
        self.add(&self.sites.own(&question.task, event_id), occurrence);
    }

    fn add_regression(&mut self, site: &Site, tests: &[String], excerpt: &str) {
        const MOST_NAMED: usize = 3;

        let named: Vec<&String> = tests.iter().filter(|test| *test != WHOLE_COMMAND).collect();
        let mut subject = listed(named.iter().take(MOST_NAMED), "and");
        if named.is_empty() {
            subject = "the test command as a whole".to_owned();
        } else if named.len() > MOST_NAMED {
            subject += ", among others";
        }
        let occurrence = Occurrence {
            family: Family::Regression,
            signature: format!("newly failing: {subject}"),
            subject: &subject,
            excerpt: last_part(excerpt),
            ..Occurrence::default()
        };
        self.add(site, occurrence);
    }

    fn add_rejection(&mut self, site: &Site, review: &str) {
        let is_verdict = |line: &&str| {
            line.trim_matches(|c: char| !c.is_alphabetic())
                .eq_ignore_ascii_case("rejected")
        };
        let is_heading = |line: &&str| line.starts_with('#');
        let objections = review
            .lines()
            .filter(|line| !is_verdict(line) && !is_heading(line));
        let reason = Vec::from_iter(objections).join("\n");
        let reason = reason.trim();
        let occurrence = Occurrence {
            family: Family::Rejection,
            signature: match reason {
                "" => "sent back, with no reason given".to_owned(),
                _ => format!("sent back: {}", self.signature(reason)),
            },
            gist: reason,
            excerpt: last_part(reason),
            ..Occurrence::default()
        };
        self.add(site, occurrence);
    }

    /// A term counts once in a run, however many steps meet it. A word to avoid is not unclear.
    fn add_term(
        &mut self,
        site: &Site,
        term: &str,
        conflict: ConflictType,
        used: Option<&Quotation>,
    ) {
        let is_unclear = matches!(conflict, ConflictType::Ambiguous | ConflictType::Unknown);
        let mut signals = self.evidence.signals.0.values();
        if !is_unclear
            || signals.any(|known| known.family == Family::UnclearTerm && known.subject == term)
        {
            return;
        }
        let mut gist = format!("it is {}", word(conflict));
        if let Some(used) = used {
            gist += &format!(", in {}: {}", used.place(), used.sentence);
        }
        let occurrence = Occurrence {
            family: Family::UnclearTerm,
            signature: format!("the term {term} is {}", word(conflict)),
            subject: term,
            gist: &gist,
            excerpt: &gist,
            ..Occurrence::default()
        };
        self.add(site, occurrence);
    }
}

/// A program says what went wrong at the end of its output.
fn last_part(output: &str) -> &str {
    let output = output.trim();
    &output[output.ceil_char_boundary(output.len().saturating_sub(EXCERPT_BYTES))..]
}
