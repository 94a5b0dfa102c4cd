//! A mission's inputs: checking those that are given, and asking for those that are not.

use std::collections::BTreeMap;

use kittyc_compiler::{Action, Code, Diagnostic, Fact, Program, listed};

use super::turn::Turn;
use crate::event::{Answered, Event};
use crate::{Answer, Error, Notice, Question, QuestionId, QuestionKind, Result, Task, Work};

/// The given values in their standard spelling, or an error for each that the mission cannot take.
pub fn accepted_inputs(
    program: &Program,
    given: &[(String, String)],
) -> Result<BTreeMap<String, String>> {
    let mission = &program.mission;
    let mut accepted = BTreeMap::new();
    let mut problems = Vec::new();
    for (name, value) in given {
        let invalid = |message| Diagnostic::new(Code::InputInvalid, message).detail("input", name);
        let Some(input) = mission.input(name) else {
            let known = mission.inputs.iter().map(|input| input.name.as_str());
            let unknown = invalid(format!("this mission has no input `{name}`"))
                .suggest(name, known.clone())
                .help(format!("it has {}", listed(known, "and")));
            problems.push(unknown);
            continue;
        };
        match program.accept_input(input, value) {
            Ok(value) if accepted.get(name).is_some_and(|first| *first != value) => {
                problems
                    .push(invalid(format!("`{name}` is given two values")).help("give it once"));
            }
            Ok(value) => {
                accepted.insert(name.clone(), value);
            }
            Err(wanted) => {
                problems.push(
                    invalid(format!("`{name}` cannot be `{value}`")).help(format!("give {wanted}")),
                );
            }
        }
    }
    if problems.is_empty() {
        Ok(accepted)
    } else {
        Err(Error(problems))
    }
}

pub fn ask_for(turn: &mut Turn, task: &Task, name: &str) {
    turn.record(Event::DecisionInputRequested(question_for(
        turn, task, name,
    )));
}

fn question_for(turn: &Turn, task: &Task, name: &str) -> Question {
    let input = turn.program.mission.input(name);
    let description = input.and_then(|input| input.description.clone());
    let mut text = description
        .unwrap_or_else(|| format!("What is `{name}`? The step `{}` needs it.", task.id));
    let options = input.map_or(vec![], |input| input.options.clone());
    if let Some(ty) = turn
        .program
        .options
        .input_types
        .get(name)
        .filter(|_| options.is_empty())
    {
        text += &format!(" (JSON of the type `{}`)", ty.name);
    }
    Question {
        id: QuestionId::of_input(name),
        task: task.id.clone(),
        text,
        kind: QuestionKind::Input {
            name: name.to_owned(),
            options,
        },
    }
}

/// An input that the task's prompt reads and can do without, if one has no value and has not been brought up.
pub fn recommended_and_missing<'a>(turn: &Turn<'a>, task: &Task) -> Option<&'a str> {
    let step = turn.step(task);
    let Action::Agent(brief) = &step.action else {
        return None;
    };
    // A team's template hides which inputs the step's own prompt reads, but a first step needs them all.
    let needs_all =
        turn.program.options.steps[task.step].has_team_template && step.depends_on.is_empty();
    let is_read = |name: &str| {
        let texts = brief.prompt.iter().chain(&brief.expected_output);
        let mut facts = texts.flat_map(|text| text.facts());
        needs_all || facts.any(|fact| matches!(fact, Fact::Input(read) if read == name))
    };
    let recommended = turn.program.options.recommended_inputs.iter();
    recommended.map(String::as_str).find(|name| {
        is_read(name)
            && !turn.run.has_input(&turn.program.mission, name)
            && !turn.state.has_brought_up(name)
    })
}

/// The run never pauses for a recommended input, and a question is put only while nothing else is at work.
pub fn offer(turn: &mut Turn, task: &Task, name: &str) {
    if turn.run.open_attempt_count() > 0 || turn.state.has_jobs() {
        turn.tell(Notice::InputNotGiven {
            task: task.id.clone(),
            name: name.to_owned(),
        });
    } else {
        turn.start(&task.id, Work::OfferInput(question_for(turn, task, name)));
    }
}

pub fn on_offered(turn: &mut Turn, question: &Question, answer: Option<&Answer>) -> Result<()> {
    let QuestionKind::Input { name, .. } = &question.kind else {
        return Ok(());
    };
    let Some((answer, input)) = answer.zip(turn.program.mission.input(name)) else {
        turn.tell(Notice::InputNotGiven {
            task: question.task.clone(),
            name: name.clone(),
        });
        return Ok(());
    };
    match turn.program.accept_input(input, &answer.value) {
        Ok(value) => {
            turn.record(Event::DecisionInputRequested(question.clone()));
            let answered = Answered {
                decision_id: question.id.clone(),
                answer: value,
                note: None,
            };
            turn.record_by(&answer.actor, Event::DecisionInputAnswered(answered));
        }
        Err(wanted) => {
            turn.tell(Notice::Refused {
                reason: format!("`{name}` takes {wanted}"),
            });
            turn.start(&question.task, Work::OfferInput(question.clone()));
        }
    }
    Ok(())
}
