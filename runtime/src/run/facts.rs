//! Gathers what a mission's expression reads, and nothing else, and evaluates it.

use kittyc_compiler::{Code, Diagnostic, Expression, Fact, Input, InputKind};
use serde_json::{Value, json};

use super::Driver;
use super::event::Event;
use super::plan::{Task, has_input, task_id};
use super::state::Run;
use crate::Result;
use crate::decisions::{self, StepState};
use crate::log::row::{self, Class, Row};
use crate::parallel::locked;

impl Driver<'_> {
    /// The decisions that it calls are added to `events`.
    pub(super) fn evaluate(
        &self,
        task: &Task,
        expression: &Expression,
        output: &str,
        events: &mut Vec<Event>,
    ) -> Result<Value> {
        let given = expression
            .facts()
            .map(|fact| self.fact(task, fact, expression, output))
            .collect::<Result<Vec<_>>>()?;
        let evaluation = expression.evaluate(&self.program.policy, &given, self.context.project)?;
        events.extend(
            evaluation
                .decisions
                .into_iter()
                .map(|verdict| Event::decided(Some(&task.id), verdict)),
        );
        Ok(evaluation.value)
    }

    pub(crate) fn render(
        &self,
        task: &Task,
        template: &Expression,
        events: &mut Vec<Event>,
    ) -> Result<String> {
        Ok(self
            .evaluate(task, template, "", events)?
            .as_str()
            .unwrap_or_default()
            .to_owned())
    }

    pub(crate) fn input_text(&self, run: &Run, input: &Input) -> Option<String> {
        let slug = (input.name == Input::SLUG).then_some(&self.folder.slug);
        run.inputs
            .get(&input.name)
            .or(slug)
            .or(input.default.as_ref())
            .cloned()
    }

    fn fact(
        &self,
        task: &Task,
        fact: &Fact,
        expression: &Expression,
        output: &str,
    ) -> Result<Value> {
        let (mission, project) = (&self.program.mission, self.context.project);
        // Within a `for_each` group, a step means its turn for the same work package.
        let id = |step: &usize| {
            let (other, group) = (&mission.steps[*step], |step: &kittyc_compiler::Step| {
                step.for_each.as_ref().map(|each| each.group)
            });
            task.item
                .as_ref()
                .filter(|_| group(other) == group(self.step(task)))
                .map_or_else(|| other.id.clone(), |item| task_id(&other.id, item))
        };
        Ok(match fact {
            Fact::OwnOutput => output.into(),
            Fact::Input(name) => self
                .with_run(|run| {
                    let input = mission.input(name)?;
                    let text = self.input_text(run, input)?;
                    Some(if input.kind == InputKind::String {
                        text.into()
                    } else {
                        text.parse().unwrap_or(Value::String(text))
                    })
                })?
                .unwrap_or_default(),
            Fact::Output(step) => {
                match self
                    .with_run(|run| (run.state_of(&id(step)), run.step(&id(step)).output.clone()))?
                {
                    (StepState::Done, None) => {
                        let lost = Diagnostic::new(
                            Code::PolicyEvaluationFailed,
                            format!(
                                "the output of `{}` was not kept, as nothing read it then",
                                id(step)
                            ),
                        );
                        return Err(lost
                            .at(expression.span.clone(), "")
                            .help(format!(
                                "`kittyc resume --rerun {}` runs it again",
                                id(step)
                            ))
                            .into());
                    }
                    (_, output) => json!(output),
                }
            }
            Fact::State(step) => json!(self.with_run(|run| run.state_of(&id(step)))?),
            Fact::Attempts(step) => json!(self.with_run(|run| run.step(&id(step)).attempts)?),
            Fact::WorkPackage => {
                json!(
                    self.board()?
                        .fact(project, task.item.as_deref().unwrap_or_default())?
                )
            }
            Fact::WorkPackages => {
                let board = self.board()?;
                json!(
                    board
                        .packages
                        .keys()
                        .map(|id| board.fact(project, id))
                        .collect::<Result<Vec<_>>>()?
                )
            }
            Fact::Events => json!(self.events()?),
            Fact::Mission => json!(decisions::Mission {
                key: mission.key.clone(),
                slug: self.folder.slug.clone(),
                dir: project.relative(&self.folder.documents(project)),
                inputs: self.with_run(|run| mission
                    .inputs
                    .iter()
                    .map(|input| input.name.clone())
                    .filter(|name| has_input(mission, run, name))
                    .collect())?,
                change_mode: self.folder.meta_text("change_mode"),
            }),
        })
    }

    fn events(&self) -> Result<Vec<decisions::Event>> {
        let mut events = Vec::new();
        let mut add = |row: &Row| {
            let is_move = row.class() == Class::Lane;
            let r#type = [row.event_type, row.event_name, row.r#type, row.kind]
                .into_iter()
                .find_map(|name| name.string());
            #[derive(serde::Deserialize)]
            struct Payload {
                step_id: Option<String>,
            }
            events.push(decisions::Event {
                r#type: r#type
                    .filter(|_| !is_move)
                    .unwrap_or_else(|| "lane".to_owned()),
                name: if is_move {
                    row.to_lane.string()
                } else {
                    row.name.string()
                },
                at: row.time(),
                step: row
                    .payload
                    .parse()
                    .and_then(|payload: Payload| payload.step_id),
                work_package: row.wp_id.string(),
            });
        };
        locked(&self.journal).rows(&mut add)?;
        row::scan_file(
            &self
                .folder
                .documents(self.context.project)
                .join("mission-events.jsonl"),
            |row| {
                add(row);
                Ok(())
            },
        )?;
        Ok(events)
    }
}
