//! Answers to a run's questions: which question is meant, who may answer it, and with what.

use kittyc_compiler::{Code, listed};

use super::turn::Turn;
use super::{audit, limits, senses};
use crate::event::{Answered, Event};
use crate::{Answer, Error, Question, QuestionKind, Result, Run};

fn invalid(message: String, help: impl Into<String>) -> Error {
    Error::new(Code::AnswerInvalid, message, help)
}

pub fn on_answer(turn: &mut Turn, name: Option<&str>, answer: &Answer) -> Result<()> {
    let question = turn.run.question_named(name)?;
    let note = answer.note.clone().filter(|note| !note.trim().is_empty());
    let id = &question.id;
    let value = match &question.kind {
        QuestionKind::Term(asked) => {
            let answer = Answer {
                note,
                ..answer.clone()
            };
            return senses::on_answer(turn, question, asked, answer);
        }
        QuestionKind::Approval { .. } | QuestionKind::Limit(_) if !answer.actor.is_person() => {
            let what = match question.kind {
                QuestionKind::Limit(_) => "a limit",
                _ => "an audit",
            };
            return Err(invalid(
                format!("`{id}` is {what}, which an agent cannot answer"),
                format!(
                    "a person must give `kittyc answer {id} VALUE`, without `--agent` and not from inside a step"
                ),
            ));
        }
        QuestionKind::Input { name, .. } if let Some(input) = turn.program.mission.input(name) => {
            turn.program.accept_input(input, &answer.value)
        }
        QuestionKind::Limit(reached) => limits::accept(reached, &answer.value),
        _ => offered_option(question, &answer.value),
    };
    let value = value.map_err(|wanted| {
        let message = format!("`{id}` takes {wanted}, not `{}`", answer.value.trim());
        invalid(message, "answer again")
    })?;
    let skips_retrospective =
        question.kind == QuestionKind::Retrospective && value == Question::SKIP_RETROSPECTIVE;
    if skips_retrospective && note.is_none() {
        return Err(invalid(
            format!("`{}` needs a reason", answer.value.trim()),
            "add `--note TEXT`",
        ));
    }
    if let QuestionKind::Approval { .. } = question.kind {
        audit::check_approver(turn, turn.task(&question.task)?, &answer.actor)?;
    }
    let answered = Answered {
        decision_id: id.clone(),
        answer: value,
        note,
    };
    turn.record_by(&answer.actor, Event::DecisionInputAnswered(answered));
    Ok(())
}

/// The option that was typed, in its own spelling, or else what the question takes.
fn offered_option(question: &Question, typed: &str) -> Result<String, String> {
    let options = question.options();
    match options
        .iter()
        .find(|option| option.eq_ignore_ascii_case(typed.trim()))
    {
        Some(option) => Ok((*option).to_owned()),
        None => Err(listed(options, "or")),
    }
}

impl Run {
    /// The open question that a person names. With no name, the only one that is open.
    pub fn question_named(&self, name: Option<&str>) -> Result<&Question> {
        if self.ending.is_some() || self.questions().len() == 0 {
            return Err(invalid(
                "no question is waiting for an answer".to_owned(),
                "`kittyc status` shows what the run waits for",
            ));
        }
        let mut meant: Vec<&Question> = self
            .questions()
            .filter(|question| name.is_none_or(|name| question.id.is_named_by(name)))
            .collect();
        if meant.is_empty()
            && let Some(name) = name
        {
            meant.extend(
                self.questions()
                    .filter(|question| question.id.is_loosely_named_by(name)),
            );
        }
        let message = match (&meant[..], name) {
            ([only], _) => return Ok(only),
            ([], Some(name)) => format!("`{name}` is not waiting for an answer"),
            _ => "several questions are open, so name the one that you answer".to_owned(),
        };
        let open = listed(self.questions().map(|question| &question.id), "and");
        Err(invalid(message, format!("waiting for an answer: {open}")))
    }
}
