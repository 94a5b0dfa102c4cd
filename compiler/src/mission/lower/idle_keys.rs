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
                    syntax.steps.untyped(),
                ];
                for field in refused {
                    let why = "kittyc carries out the retrospective itself";
                    self.report_idle_key(at, Code::FieldInvalid, field, why);
                }
                let ignored = [
                    syntax.uses.untyped(),
                    syntax.stop.untyped(),
                    syntax.until.untyped(),
                    syntax.on_failure.untyped(),
                    syntax.always.untyped(),
                    syntax.undoes.untyped(),
                    syntax.cwd.untyped(),
                    syntax.shell.untyped(),
                    syntax.limits.untyped(),
                    syntax.workspace.untyped(),
                    syntax.writes.untyped(),
                ];
                for field in ignored {
                    let why = "kittyc carries out the retrospective itself";
                    self.report_idle_key(at, Code::FieldNoEffect, field, why);
                }
            }
            Action::Shell { .. } => {
                for field in [syntax.prompt, syntax.prompt_template] {
                    let why = "only an agent's step has a prompt";
                    self.report_idle_key(at, Code::FieldNoEffect, field, why);
                }
            }
            Action::Approval { .. } if !syntax.rework.is_set() => {
                let why = "without `rework`, a rejection ends the run";
                self.report_idle_key(at, Code::FieldNoEffect, syntax.attempts, why);
            }
            Action::Approval { .. } | Action::Agent(_) => {}
        }
        self.check_idle_flow_keys(at, step);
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

    fn check_idle_flow_keys(&mut self, at: usize, step: &Step) {
        let syntax = self.syntax(at);
        let is_agent = matches!(step.action, Action::Agent(_));
        let is_stop = syntax.stop.is_set();
        let ends_the_mission = "a `stop` only ends the mission";
        // Each key, whether it has an effect, and why it would not.
        let keys = [
            (
                syntax.lanes.untyped(),
                step.for_each.is_some(),
                "it needs `for_each: work_packages`",
            ),
            (
                syntax.max_items.untyped(),
                syntax.has_items(),
                "it needs `for_each`",
            ),
            (
                syntax.max_parallel.untyped(),
                syntax.has_items() || syntax.has_body(),
                "it needs `for_each`, `steps` or `uses`",
            ),
            (
                syntax.rounds.untyped(),
                syntax.is_loop(),
                "it needs `until`; `until: round == 3` repeats a step three times",
            ),
            (
                syntax.with.untyped(),
                syntax.uses.is_set(),
                "it needs `uses`",
            ),
            (
                syntax.output.untyped(),
                syntax.steps.is_set(),
                "it is for a group; the type of a step's own output is its `returns`",
            ),
            (
                syntax.returns.untyped(),
                self.can_answer(at),
                "this step gives no answer",
            ),
            (
                syntax.stdin.untyped(),
                syntax.run.is_set(),
                "it is for a step with `run`",
            ),
            (
                syntax.backoff.untyped(),
                step.attempts > 1 || is_agent,
                "it is the wait between `attempts`, and there is only one",
            ),
            (syntax.ensures.untyped(), !is_stop, ends_the_mission),
            (syntax.verify.untyped(), !is_stop, ends_the_mission),
            (syntax.until.untyped(), !is_stop, ends_the_mission),
            (syntax.workspace.untyped(), !is_stop, ends_the_mission),
            (syntax.writes.untyped(), !is_stop, ends_the_mission),
            (
                syntax.on_failure.untyped(),
                !is_stop,
                "put it on the `uses` step that calls this mission",
            ),
        ];
        for (field, has_effect, why) in keys {
            if !has_effect {
                self.report_idle_key(at, Code::FieldNoEffect, field, why);
            }
        }
        if !syntax.steps.is_set() {
            let why = "it belongs at the top level, with no indentation, or beside the `steps` of a group";
            self.report_idle_key(at, Code::FieldInvalid, syntax.audit_steps, why);
        }
    }
}
