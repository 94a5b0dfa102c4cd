//! What happens when a task's turn comes: it is skipped, asked about, handed out or launched.

use std::collections::BTreeMap;

use kittyc_compiler::{Action, Significance};

use super::Driver;
use super::attempt::{Attempt, Launch, Work};
use super::event::{Completed, Effect, Event, Issued, Question, StepResult};
use super::plan::{Task, has_input, input_decision};
use super::prompt::PROMPT_FILE;
use crate::decisions::{AuditBand, AuditEffect, Stakes, word};
use crate::{Notice, Result, storage};

impl Driver<'_> {
    /// Records what becomes of the task, and returns an attempt if a command must now run.
    pub(super) fn begin(&self, task: Task) -> Result<Option<Launch>> {
        let (mission, step) = (&self.program.mission, self.step(&task));
        let mut events = Vec::new();
        if let Some(why) = self.reason_to_skip(&task, &mut events)? {
            self.skip(&task, why, events)?;
            return Ok(None);
        }
        if let Some(input) = self.with_run(|run| {
            step.reads_inputs
                .iter()
                .find(|name| !has_input(mission, run, name))
        })? {
            return self.record([self.ask_for(&task, input)]).map(|()| None);
        }
        self.ask_for_recommended_inputs(&task)?;
        if crate::exec::supervisor::is_interrupted() {
            return Ok(None);
        }
        match &step.action {
            Action::Approval { significance } => self
                .open_audit(&task, significance.as_ref(), events)
                .map(|()| None),
            Action::Retrospective => self.hold_retrospective(&task).map(|()| None),
            Action::Agent(_) if !self.passes_glossary(&task, &mut events)? => Ok(None),
            Action::Shell { .. } | Action::Agent(_) => self.issue(task, events),
        }
    }

    pub(super) fn skip(&self, task: &Task, why: String, mut events: Vec<Event>) -> Result<()> {
        events.push(Event::StepSkipped {
            step_id: task.id.clone(),
            why: why.clone(),
        });
        self.record(events)?;
        self.context.observer.notice(Notice::Skipped {
            id: &task.id,
            why: &why,
        });
        Ok(())
    }

    fn reason_to_skip(&self, task: &Task, events: &mut Vec<Event>) -> Result<Option<String>> {
        if let Some(when) = &self.step(task).when
            && self.evaluate(task, when, "", events)? == false
        {
            return Ok(Some(format!("`{}` is false", when.text)));
        }
        if let Some(why) = self.reason_to_keep_products(task, events)? {
            return Ok(Some(why));
        }
        self.reason_to_skip_package(task, events)
    }

    pub(super) fn ask_for(&self, task: &Task, name: &str) -> Event {
        Event::DecisionInputRequested(self.question_for_input(task, name))
    }

    pub(super) fn question_for_input(&self, task: &Task, name: &str) -> Question {
        let input = self.program.mission.input(name);
        let asked = input.and_then(|input| input.description.clone());
        Question {
            decision_id: input_decision(name),
            step_id: task.id.clone(),
            question: asked
                .unwrap_or_else(|| format!("What is `{name}`? The step `{}` needs it.", task.id)),
            options: input.map_or(vec![], |input| input.options.clone()),
            input_key: Some(name.to_owned()),
            ..Question::default()
        }
    }

    pub(crate) fn done_without_command(&self, task: &Task) -> Result<Event> {
        let (attempt, step_id) = (
            self.with_run(|run| run.step(&task.id).attempts)? + 1,
            task.id.clone(),
        );
        let output = self.step(task).keeps_output.then(String::new);
        Ok(Event::NextStepAutoCompleted(Completed {
            output,
            ..Completed::new(step_id, attempt, StepResult::Success)
        }))
    }

    fn open_audit(
        &self,
        task: &Task,
        stakes: Option<&Significance>,
        mut events: Vec<Event>,
    ) -> Result<()> {
        let step = self.step(task);
        let band = self.context.decide(&Stakes {
            scores: stakes.map(|stakes| stakes.dimensions.values().copied().collect()),
            hard_triggers: stakes.map_or(vec![], |stakes| stakes.hard_triggers.clone()),
        })?;
        let answers = self.context.decide(&AuditBand { band: band.value })?;
        events.extend(
            [band.verdict, answers.verdict].map(|verdict| Event::decided(Some(&task.id), verdict)),
        );
        if answers.value.is_empty() {
            self.record(events.into_iter().chain([self.done_without_command(task)?]))?;
            self.context.remark(&format!(
                "the audit `{}` passes unasked, as its significance is {}",
                task.id,
                word(band.value)
            ));
            return Ok(());
        }
        let can_go_back = step.rework.is_some()
            && self.with_run(|run| run.step(&task.id).failures)? + 1 < step.attempts;
        let effect = |effect| match effect {
            AuditEffect::Approves => Effect::Approves,
            AuditEffect::Rejects if can_go_back => Effect::SendsBack,
            AuditEffect::Rejects => Effect::EndsRun,
            AuditEffect::Waits => Effect::Waits,
        };
        let effects: BTreeMap<_, _> = answers
            .value
            .iter()
            .map(|answer| (answer.word.clone(), effect(answer.effect)))
            .collect();
        let rejections = answers
            .value
            .iter()
            .filter(|answer| answer.effect == AuditEffect::Rejects);
        let question = Question {
            decision_id: format!("audit:{}", task.id),
            step_id: task.id.clone(),
            question: step.title.clone(),
            details: step
                .description
                .as_ref()
                .map(|text| self.render(task, text, &mut events))
                .transpose()?,
            options: answers
                .value
                .iter()
                .map(|answer| answer.word.clone())
                .collect(),
            input_key: None,
            wants_note: rejections.map(|answer| answer.word.clone()).collect(),
            effects,
            also_holds: vec![],
        };
        self.record(
            events
                .into_iter()
                .chain([Event::DecisionInputRequested(question)]),
        )
    }

    fn issue(&self, task: Task, mut events: Vec<Event>) -> Result<Option<Launch>> {
        let step = self.step(&task);
        let number = self.with_run(|run| run.step(&task.id).attempts)? + 1;
        let mut attempt = Attempt::new(self, task, number);
        let (work, agent_id) = match &step.action {
            Action::Shell { command } => {
                (Some(Work::Command(command.clone())), Some("sh".to_owned()))
            }
            _ => match self.assignment(attempt.task.step)? {
                Some(assigned) => {
                    let name = assigned.agent.name.clone();
                    let work = Work::Agent {
                        agent: assigned.agent.clone(),
                        access: assigned.access,
                        model: assigned.model.map(str::to_owned),
                    };
                    (Some(work), Some(name))
                }
                None => (None, None),
            },
        };
        attempt.agent = agent_id.clone();
        let issued = Issued {
            step_id: attempt.task.id.clone(),
            attempt: number,
            agent_id,
            handed_out: work.is_none(),
            host: rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned(),
            raci: step.raci.clone(),
        };
        let refusal = self.enter_lanes(&attempt)?;
        attempt.env = self.environment(&attempt, &mut events)?;
        // Its folder is how a later kittyc knows that the attempt ran on this machine.
        let prompt = self.prompt(&attempt.task, &issued, &mut events)?;
        let (name, text) = prompt
            .as_ref()
            .map_or(("command", step_command(&step.action)), |prompt| {
                (PROMPT_FILE, prompt)
            });
        storage::write_scratch(&attempt.folder.join(name), text)?;
        self.back_up_products(&attempt)?;
        self.record(events.into_iter().chain([Event::NextStepIssued(issued)]))?;
        if refusal.is_some() {
            self.end(&attempt, refusal, &Default::default())?;
            return Ok(None);
        }
        Ok(work.map(|work| Launch { attempt, work }))
    }
}

fn step_command(action: &Action) -> &str {
    if let Action::Shell { command } = action {
        command
    } else {
        ""
    }
}
