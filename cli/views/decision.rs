//! A decision's answer, and how it came about.

use kittyc_compiler::{Label, Origin, Outcome, RuleTrace};
use serde_json::Value;

use crate::console::Console;

/// A string without its quotes, and any other value as JSON.
pub fn shown(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn citation(rule: &str, source: &Origin, because: Option<&str>) -> String {
    let place = format!("`{rule}` ({}:{})", source.file, source.line);
    match because {
        Some(because) => format!("{place}: {because}"),
        None => place,
    }
}

pub fn say_outcome(console: &Console, outcome: &Outcome) {
    match outcome {
        Outcome::Chosen(choice) => {
            let rule = citation(&choice.rule, &choice.source, choice.because.as_deref());
            console.say(format!("{}\n  by the rule {rule}", shown(&choice.value)));
        }
        Outcome::Checked { violations } if violations.is_empty() => {
            console.say("No rule is broken.")
        }
        Outcome::Checked { violations } => {
            for violation in violations {
                let rule = citation(
                    &violation.rule,
                    &violation.source,
                    violation.because.as_deref(),
                );
                console.say(format!("broken: {rule}"));
                for subject in violation.pair.iter().flatten().chain([&violation.subject]) {
                    if !subject.is_null() {
                        console.say(format!("  {}", shown(subject)));
                    }
                }
            }
        }
    }
}

/// Shows the rule that fired at its source line, and at each other rule why it did not.
pub fn say_trace(console: &Console, trace: &[RuleTrace]) {
    let mut labels = Vec::new();
    for rule in trace.iter().filter(|rule| rule.fired) {
        labels.push(Label {
            span: rule.span.clone(),
            text: rule.why.clone(),
        });
    }
    for rule in trace.iter().filter(|rule| !rule.fired) {
        labels.push(Label {
            span: rule.span.clone(),
            text: format!("not `{}`: {}", rule.rule, rule.why),
        });
    }
    if !labels.is_empty() {
        console.snippet("rule by rule", &labels);
    }
}
