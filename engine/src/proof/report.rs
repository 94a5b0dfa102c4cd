//! Tells a person the verdict on an invariant.

use kittyc_compiler::{
    Action, Code, Diagnostic, FailureCause, MissionInvariant, Program, Reading, Span, TaskPattern,
    listed, parse_json,
};
use serde_json::{Map, Value as Json, json};

use super::invariants::UnprovenReason;
use super::scenario::{Counterexample, is_same_task};
use super::steps::is_in_cleanup;
use crate::decide::steps_before;
use crate::testing::story::{Happening, Line};
use crate::testing::why_broken;

/// With this many steps in a row that only succeed, they share a line.
const FEWEST_FOLDED: usize = 4;

pub fn unproven(invariant: &MissionInvariant, reason: &UnprovenReason) -> Diagnostic {
    let message = format!(
        "cannot prove the invariant `{}`, nor find a run that breaks it",
        invariant.name
    );
    let warning =
        Diagnostic::new(Code::InvariantUnproven, message).at(invariant.name_span.clone(), "");
    let (word, warning) = match reason {
        UnprovenReason::OutOfBudget => (
            "budget",
            warning
                .note("the search has used up its budget: too many of the steps that it depends on can run side by side, or it counts many rounds or attempts")
                .help("name fewer steps in it, order them with `depends_on`, or allow fewer rounds"),
        ),
        UnprovenReason::Guess(condition) => (
            "inexact",
            warning
                .at(condition.clone(), "the prover cannot tell for which values this holds")
                .note("it depends on arithmetic, on two unknown values, on a function of lists, or on files, which can change at any moment")
                .help("compare with literals, or give the step a `when` that is written as this condition is"),
        ),
        UnprovenReason::Unplayable => (
            "unplayable",
            warning
                .note("it may fail if a ready step is held up, as by a question or a rate limit, if a file changes between two steps, or if a list is long; no test was found that shows it")
                .help("if it relies on one step coming before another, say so with `depends_on`"),
        ),
    };
    warning
        .note("it is checked in each run instead, and stops the run if it fails")
        .detail("invariant", &invariant.name)
        .detail("reason", word)
}

pub fn broken(
    program: &Program,
    invariant: &MissionInvariant,
    found: &Counterexample,
) -> Diagnostic {
    let name = &invariant.name;
    let message = match invariant.before {
        Some(step) => format!(
            "`{}` can start although the invariant `{name}` does not hold",
            program.options.steps[step].full_id
        ),
        None => format!("the run can end although the invariant `{name}` does not hold"),
    };
    let mut error = Diagnostic::new(Code::InvariantBroken, message)
        .at(invariant.holds.span.clone(), why_broken(&found.broken));
    let report = Report {
        program,
        invariant,
        found,
    };
    let told = report.told();
    let mut words = "the shortest run that breaks it:".to_owned();
    for (number, (sentence, line)) in (1..).zip(&told) {
        words += &format!("\n  {number}. {sentence}");
        if let Some((span, label)) = line.and_then(|line| report.label(line))
            && error.labels.iter().all(|known| known.span != span)
        {
            error = error.at(span, format!("{number}. {label}"));
        }
    }
    let test = report.test();
    error
        .note(words)
        .note(format!(
            "to play it with `kittyc test`, add this under `tests`:\n{}",
            as_list_entry(&test)
        ))
        .help(report.advice())
        .detail("invariant", name)
        .detail(
            "step_id",
            invariant
                .before
                .map(|step| &program.options.steps[step].full_id),
        )
        .detail(
            "steps",
            Vec::from_iter(told.iter().map(|(sentence, _)| sentence)),
        )
        .detail("run", test)
}

/// JSON is YAML too, so each value stands as it is.
fn as_list_entry(test: &Map<String, Json>) -> String {
    let lines = test
        .iter()
        .map(|(key, value)| format!("{key}: {}", spaced(value)));
    format!("  - {}", Vec::from_iter(lines).join("\n    "))
}

fn spaced(value: &Json) -> String {
    match value {
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(spaced)).join(", ")),
        Json::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, value)| format!("{}: {}", json!(name), spaced(value)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        _ => value.to_string(),
    }
}

struct Report<'r> {
    program: &'r Program,
    invariant: &'r MissionInvariant,
    found: &'r Counterexample,
}

impl<'r> Report<'r> {
    /// Each sentence of the run, with its line if it has only one.
    fn told(&self) -> Vec<(String, Option<&'r Line>)> {
        let story = &self.found.story;
        let is_answered = |at: usize| {
            story[at + 1..].iter().any(|later| {
                matches!(later.kind, Happening::Approved | Happening::Rejected)
                    && id_of(later) == id_of(&story[at])
            })
        };
        let worth_telling =
            (0..story.len()).filter(|at| story[*at].kind != Happening::Asks || !is_answered(*at));
        let lines = Vec::from_iter(worth_telling.map(|at| &story[at]));

        let mut told = Vec::from_iter(self.start().map(|start| (start, None)));
        for (task, paths) in self
            .found
            .test
            .changes
            .iter()
            .filter(|(_, paths)| !paths.is_empty())
        {
            let sentence = format!(
                "in this run, `{}` will change {}",
                self.name_of(task),
                listed(paths, "and")
            );
            told.push((sentence, None));
        }
        for run in lines.chunk_by(|a, b| self.is_uneventful(a) && self.is_uneventful(b)) {
            if run.len() >= FEWEST_FOLDED {
                told.push((
                    format!(
                        "{} are done",
                        listed(run.iter().filter_map(|line| id_of(line)), "and")
                    ),
                    None,
                ));
            } else {
                told.extend(run.iter().map(|line| (line.text.clone(), Some(*line))));
            }
        }
        told
    }

    /// How the run is started, if that matters.
    fn start(&self) -> Option<String> {
        let test = &self.found.test;
        let mut flags = Vec::from_iter(
            test.inputs
                .iter()
                .map(|(name, value)| format!("--input {name}={value}")),
        );
        flags.extend(test.jobs.map(|jobs| format!("--jobs {jobs}")));
        flags.extend(test.isolates.then(|| "--isolate".to_owned()));
        let mut parts =
            Vec::from_iter((!flags.is_empty()).then(|| format!("`{}`", flags.join(" "))));
        parts.extend(
            test.files
                .iter()
                .flatten()
                .map(|file| format!("the file `{file}`")),
        );
        for package in &test.work_packages {
            parts.push(format!(
                "the work package `{}` in `{}`",
                package.id, package.lane
            ));
        }

        (!parts.is_empty()).then(|| format!("the run starts with {}", parts.join(", and ")))
    }

    fn is_uneventful(&self, line: &Line) -> bool {
        line.kind == Happening::Succeeds
            && step_of(line).is_some_and(|step| !self.is_named(step) && !self.has_answer(step))
    }

    fn is_named(&self, step: usize) -> bool {
        self.invariant
            .holds
            .readings()
            .any(|reading| reading.step() == Some(step))
    }

    fn has_answer(&self, step: usize) -> bool {
        self.found
            .test
            .answers
            .iter()
            .any(|answers| answers.tasks.step == step)
    }

    /// The line of YAML that makes this happen, if it matters.
    fn label(&self, line: &Line) -> Option<(Span, String)> {
        let step = step_of(line)?;
        let (declared, options) = (
            &self.program.mission.steps[step],
            &self.program.options.steps[step],
        );
        let id = &declared.id;
        let skipped_by_when = declared
            .when
            .as_ref()
            .filter(|when| line.text.contains(&when.text));
        Some(match line.kind {
            Happening::Skipped if let Some(when) = skipped_by_when => (
                when.span.clone(),
                format!("this is false, so `{id}` is skipped"),
            ),
            Happening::Tolerated => (
                options.on_failure_span.clone()?,
                format!("the run goes on after `{id}` has failed"),
            ),
            Happening::SendsBack => (
                options.rework_span.clone()?,
                "the work goes back here".to_owned(),
            ),
            Happening::BreaksInvariant => (options.id_span.clone()?, format!("`{id}` starts")),
            Happening::Incidental => return None,
            Happening::Succeeds | Happening::Skipped
                if !self.is_named(step) && !self.has_answer(step) =>
            {
                return None;
            }
            _ => (options.id_span.clone()?, line.text.clone()),
        })
    }

    fn last_of(&self, step: usize) -> Option<Happening> {
        let mut lines = self.found.story.iter();
        Some(lines.rfind(|line| step_of(line) == Some(step))?.kind)
    }

    /// It is about the last step that the invariant names, since that is mostly the one that should have run.
    fn advice_at_end(&self) -> String {
        const OTHERWISE: &str = "let the invariant allow for this run";
        let named = self.invariant.holds.readings().filter_map(Reading::step);
        let Some(step) = named.last() else {
            return OTHERWISE.to_owned();
        };
        let id = &self.program.mission.steps[step].id;
        match self.last_of(step) {
            None if !is_in_cleanup(self.program, step) => {
                format!("if `{id}` must run whatever happens, give it `always: true`; or {OTHERWISE}")
            }
            Some(Happening::Skipped) => format!("let `{id}` run in this case too, or {OTHERWISE}"),
            Some(Happening::Fails) => {
                "any step can fail, a clean-up too: to say only that it was tried, write `state in [done, failed]`".to_owned()
            }
            _ => OTHERWISE.to_owned(),
        }
    }

    fn advice(&self) -> String {
        let program = self.program;
        if self.found.broken.error.is_some() {
            return "test for that value first, as in `total == 0 or passed / total > 0.9`"
                .to_owned();
        }
        let Some(anchor) = self.invariant.before else {
            return self.advice_at_end();
        };
        let id = |step: usize| &program.mission.steps[step].id;
        let before = steps_before(program, anchor);
        let is_around = |step: usize| {
            program
                .options
                .with_parents(anchor)
                .any(|around| around == step)
        };
        for reading in self.invariant.holds.readings() {
            let Some(step) = reading.step().filter(|step| !is_around(*step)) else {
                continue;
            };

            let guard = || {
                format!(
                    "give `{}` a `when` such as `{}`",
                    id(anchor),
                    self.invariant.holds.text
                )
            };
            match self.last_of(step) {
                None | Some(Happening::Asks) if !before.contains(&step) => {
                    return format!(
                        "nothing makes `{}` wait for `{}`: add that to its `depends_on`",
                        id(anchor),
                        id(step)
                    );
                }
                Some(Happening::Skipped) => {
                    return format!(
                        "the steps after a skipped one still run: let `{}` run in this case too, or {}",
                        id(step),
                        guard()
                    );
                }
                Some(Happening::Tolerated) => {
                    return format!(
                        "with `on_failure: continue`, the steps after `{}` still run: remove that, or {}",
                        id(step),
                        guard()
                    );
                }
                Some(Happening::PassesUnasked) if matches!(reading, Reading::Approved(_)) => {
                    return format!(
                        "the `significance` of `{}` is so low that nobody is asked: raise it, or remove it",
                        id(step)
                    );
                }
                _ => {}
            }
        }
        format!(
            "keep `{}` from starting in this run with `depends_on` or `when`, or let the invariant allow for it",
            id(anchor)
        )
    }

    /// The shortest name by which a test can mean this task.
    fn name_of(&self, task: &TaskPattern) -> String {
        let options = &self.program.options.steps[task.step];
        let mut tasks = self
            .found
            .story
            .iter()
            .filter_map(|line| line.task.as_ref())
            .chain(&self.found.tasks);
        match tasks.find(|(_, played)| is_same_task(played, task)) {
            Some((id, _)) if !task.turns.is_empty() => id.to_string(),
            _ if options.unit == 0 => self.program.mission.steps[task.step].id.clone(),
            _ => options.full_id.clone(),
        }
    }

    /// The test as `tests` takes it.
    fn test(&self) -> Map<String, Json> {
        let (program, test) = (self.program, &self.found.test);
        let or_text = |text: &str, is_json: bool| match parse_json(text) {
            Ok(json) if is_json => json,
            _ => json!(text),
        };
        let inputs = test.inputs.iter().map(|(name, text)| {
            let is_text = program.mission.input(name).is_some_and(|input| {
                program.type_of_input(input).present(&program.policy).name == "Text"
            });
            (name.clone(), or_text(text, !is_text))
        });
        let answers = test.answers.iter().map(|scripted| {
            let step = scripted.tasks.step;
            let is_audit = matches!(program.mission.steps[step].action, Action::Approval { .. });
            let is_json = program.options.steps[step].flow.returns.is_some() && !is_audit;
            let mut each =
                Vec::from_iter(scripted.answers.iter().map(|text| or_text(text, is_json)));
            let given = if scripted.is_sequence {
                json!({"each": each})
            } else {
                each.remove(0)
            };
            (self.name_of(&scripted.tasks), given)
        });
        let mut fails = Vec::new();
        for failure in &test.failures {
            let mut entry = json!({"step": self.name_of(&failure.tasks)});
            if let Some(attempt) = failure.attempt {
                entry["attempt"] = json!(attempt);
            }
            if failure.cause != FailureCause::Work {
                entry["by"] = json!(failure.cause.name());
            } else if failure.attempt.is_none() {
                entry = entry["step"].take();
            }
            if !fails.contains(&entry) {
                fails.push(entry);
            }
        }
        let changes = test
            .changes
            .iter()
            .map(|(task, paths)| (self.name_of(task), json!(paths)));
        let packages = test
            .work_packages
            .iter()
            .map(|package| json!({"id": package.id, "lane": package.lane}));
        let entries = [
            ("name", json!(test.name)),
            ("inputs", Json::from_iter(inputs)),
            ("jobs", json!(test.jobs)),
            ("isolate", json!(test.isolates.then_some(true))),
            ("files", json!(test.files)),
            ("work_packages", Json::from_iter(packages)),
            ("answers", Json::from_iter(answers)),
            ("changes", Json::from_iter(changes)),
            ("fails", json!(fails)),
            (
                "order",
                Json::from_iter(test.order.iter().map(|task| self.name_of(task))),
            ),
            ("ends", json!(test.ends)),
        ];
        // An empty `files` says that there are none.
        let says_something = |(key, value): &(&str, Json)| {
            !value.is_null() && *value != json!({}) && (*value != json!([]) || *key == "files")
        };
        entries
            .into_iter()
            .filter(says_something)
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

fn id_of(line: &Line) -> Option<&str> {
    Some(line.task.as_ref()?.0.as_str())
}

fn step_of(line: &Line) -> Option<usize> {
    Some(line.task.as_ref()?.1.step)
}
