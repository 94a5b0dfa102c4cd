//! A decision's answer, and how it came about.

use kittyc_compiler::{Label, Origin, Outcome, RuleTrace};
use serde_json::Value;

use crate::console::Console;

pub fn shown(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

pub fn say_outcome(console: &Console, outcome: &Outcome) {
    let cite = |rule: &str, because: &Option<String>, source: &Origin| {
        format!(
            "`{rule}` ({}:{}){}",
            source.file,
            source.line,
            because
                .as_ref()
                .map(|because| format!(": {because}"))
                .unwrap_or_default()
        )
    };

    match outcome {
        Outcome::Chosen(choice) => console.say(format!(
            "{}\n  by the rule {}",
            shown(&choice.value),
            cite(&choice.rule, &choice.because, &choice.source)
        )),
        Outcome::Checked { violations } if violations.is_empty() => {
            console.say("No rule is broken.")
        }
        Outcome::Checked { violations } => {
            for violation in violations {
                console.say(format!(
                    "broken: {}",
                    cite(&violation.rule, &violation.because, &violation.source)
                ));
                let subjects = violation
                    .pair
                    .iter()
                    .flatten()
                    .chain([&violation.subject])
                    .filter(|subject| !subject.is_null());
                subjects.for_each(|subject| console.say(format!("  {}", shown(subject))));
            }
        }
    }
}

/// The rule that fired at its source line, and at each other rule why it did not.
pub fn say_trace(console: &Console, trace: &[RuleTrace]) {
    let label = |step: &RuleTrace| Label {
        span: step.span.clone(),
        text: if step.fired {
            step.why.clone()
        } else {
            format!("not `{}`: {}", step.rule, step.why)
        },
    };
    let (fired, passed): (Vec<_>, Vec<_>) = trace.iter().partition(|step| step.fired);
    let labels: Vec<Label> = fired.into_iter().chain(passed).map(label).collect();
    labels
        .first()
        .inspect(|_| console.snippet("rule by rule", &labels));
}
