//! Findings, from the finder or from policy. Only those whose anchors hold are kept.

use kittyc_compiler::Code;
use serde::Serialize;
use serde_json::Value;

use super::decisions::Anchors;
use super::signals::Signal;
use crate::{Context, Result, encoding};

pub const UNPARSEABLE: &str = "unparseable";

#[derive(Default)]
pub struct Findings {
    pub kept: Vec<Value>,
    pub dropped: Vec<Dropped>,
    /// Valid, but past the most that may be kept.
    pub capped: usize,
}

#[derive(Serialize)]
pub struct Dropped {
    pub title: String,
    pub kind: String,
    /// The rule that it broke, or `unparseable`.
    pub rule: String,
    pub reason: String,
}

impl Findings {
    pub fn add_dropped(&mut self, finding: &Value, rule: &str, reason: String) {
        let text = |key: &str, absent| encoding::excerpt(finding[key].as_str().unwrap_or(absent));
        self.dropped.push(Dropped {
            title: text("title", "untitled"),
            kind: text("kind", "unknown"),
            rule: rule.to_owned(),
            reason,
        });
    }

    /// Asks `anchors` about a finding, and keeps or drops it.
    pub fn check(&mut self, context: &Context, finding: &Value, signals: &[Signal]) -> Result<()> {
        let decided = match context.ask(&Anchors {
            finding: finding.clone(),
            signals: signals.iter().map(Signal::fact).collect(),
        }) {
            Err(error) if error.is(Code::PolicyInputInvalid) => {
                self.add_dropped(finding, UNPARSEABLE, error.summary());
                return Ok(());
            }
            decided => decided?,
        };
        if let Some(broken) = decided.violations().first() {
            self.add_dropped(
                finding,
                &broken.rule,
                broken.because.clone().unwrap_or_default(),
            );
            return Ok(());
        }
        // As the policy saw it, trimmed, and with what the policy does not read.
        let mut kept = decided.verdict().input["finding"].clone();
        for key in ["rationale", "proposals"] {
            if !finding[key].is_null() {
                kept[key] = finding[key].clone();
            }
        }
        self.kept.push(kept);
        Ok(())
    }

    pub fn cap(&mut self, most: usize) {
        self.capped = self.kept.len().saturating_sub(most);
        self.kept.truncate(most);
    }
}
