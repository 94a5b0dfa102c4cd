//! Inputs that a step can do without, but should have.

use kittyc_compiler::{Action, Code, Diagnostic, Fact};

use super::Driver;
use super::event::{Actor, Answered, Event};
use super::plan::{Task, has_input};
use crate::parallel::locked;
use crate::{Reply, Result, quoted};

impl Driver<'_> {
    /// Asks on a terminal for each that the step's prompt reads, and otherwise warns. The run never
    /// pauses for one, and each is brought up once.
    pub(super) fn ask_for_recommended_inputs(&self, task: &Task) -> Result<()> {
        let Action::Agent(brief) = &self.step(task).action else {
            return Ok(());
        };
        // A team's template hides which inputs the step's own prompt reads, but a first step needs them all.
        let needs_all = self.program.options.steps[task.step].has_team_template
            && self.step(task).depends_on.is_empty();
        for name in &self.program.options.recommended_inputs {
            let mut facts = brief
                .prompt
                .iter()
                .chain(&brief.expected_output)
                .flat_map(|text| text.facts());
            let is_read =
                needs_all || facts.any(|fact| matches!(fact, Fact::Input(read) if read == name));
            let is_missing =
                is_read && !self.with_run(|run| has_input(&self.program.mission, run, name))?;
            if !is_missing {
                continue;
            }
            let is_first_time = locked(&self.inputs_brought_up).insert(name.clone());
            if !is_first_time {
                continue;
            }
            let was_answered = self.ask_for_recommended(task, name)?;
            if !was_answered {
                let warning = Diagnostic::new(
                    Code::InputNotGiven,
                    format!(
                        "`{name}` is not given, so the step `{}` must do without it",
                        task.id
                    ),
                )
                .help(format!("add `--input {}`", quoted(name) + "=TEXT"))
                .detail("input", name);
                self.context.warn(&warning);
            }
        }
        Ok(())
    }

    /// Whether the input has a value afterwards.
    fn ask_for_recommended(&self, task: &Task, name: &str) -> Result<bool> {
        // A question is put only while no step runs.
        if !self.with_run(|run| run.active.is_empty())? {
            return Ok(false);
        }
        let Some(input) = self.program.mission.input(name) else {
            return Ok(false);
        };
        let question = self.question_for_input(task, name);
        while let Some(reply) = self.context.observer.ask(&question) {
            let answer = match input.accept(&reply.answer) {
                Ok(answer) => answer,
                Err(wanted) => {
                    self.context.remark(&format!("`{name}` takes {wanted}"));
                    continue;
                }
            };
            let answered = Answered {
                decision_id: question.decision_id.clone(),
                reply: Reply { answer, note: None },
            };
            locked(&self.journal).append(|_, batch| {
                batch.event(Event::DecisionInputRequested(question));
                batch.event_by(
                    &Actor::of(self.context.project, None),
                    Event::DecisionInputAnswered(answered),
                );
                Ok(())
            })?;
            return Ok(true);
        }
        Ok(false)
    }
}
