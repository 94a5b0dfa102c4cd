//! Reports keys that are valid on a step, but do nothing on this one.

use super::Lowering;
use crate::Code;
use crate::mission::ir::{Action, Step};

impl Lowering<'_> {
    pub(super) fn check_idle_keys(&mut self, at: usize, step: &Step) {
        let syntax = self.syntax(at);
        match step.action {
            Action::Retrospective => {
                let refused = [
                    syntax.run.untyped(),
                    syntax.when.untyped(),
                    syntax.verify.untyped(),
                    syntax.ensures.untyped(),
                    syntax.env.untyped(),
                    syntax.rework.untyped(),
                    syntax.for_each.untyped(),
                ];
                for field in refused {
                    let why = "kittyc carries out the retrospective itself";
                    self.report_idle_key(at, Code::FieldInvalid, field, why);
                }
            }
            Action::Shell { .. } => {
                for field in [syntax.prompt, syntax.prompt_template] {
                    let why = "a shell step has no prompt";
                    self.report_idle_key(at, Code::FieldNoEffect, field, why);
                }
            }
            Action::Approval { .. } if !syntax.rework.is_set() => {
                let why = "without `rework`, a rejection ends the run";
                self.report_idle_key(at, Code::FieldNoEffect, syntax.attempts, why);
            }
            Action::Approval { .. } | Action::Agent(_) => {}
        }
        if step.for_each.is_none() {
            self.report_idle_key(at, Code::FieldNoEffect, syntax.lanes, "it needs `for_each`");
        }
        if step.attempts == 1 {
            let why = "`attempts` counts the first try, so 1 leaves none for going back";
            self.report_idle_key(at, Code::FieldNoEffect, syntax.rework, why);
        }
        if step.title.contains("${{")
            && let Some(key) = syntax.title.key()
        {
            let message = "`${{ }}` has no effect here".to_owned();
            let idle = self.problem(at, Code::FieldNoEffect, message, key.range());
            self.report(idle.help("a title is plain text; `description` may hold expressions"));
        }
    }
}
