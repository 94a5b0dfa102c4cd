//! Answers to a run's questions: which question is meant, who may answer it, and with what.

use kittyc_compiler::{Code, Diagnostic, listed};

use super::turn::Turn;
use super::{audit, limits};
use crate::event::glossary::{Resolved, SenseUpdated};
use crate::event::{Answered, Event};
use crate::{Answer, Error, Question, QuestionKind, Result, Run, Work};

fn invalid(message: String, help: impl Into<String>) -> Error {
    Error::new(Code::AnswerInvalid, message, help)
}

pub fn on_answer(turn: &mut Turn, name: Option<&str>, answer: &Answer) -> Result<()> {
    let question = turn.run.question_named(name)?;
    let note = answer.note.clone().filter(|note| !note.trim().is_empty());
    let id = &question.id;
    let value = match &question.kind {
        QuestionKind::Term { term, senses } => {
            // The glossary is written first. After a crash, `resume` finds the term settled and asks no more.
            let answer = Answer {
                value: chosen_sense(term, senses, &answer.value)?,
                note,
                ..answer.clone()
            };
            turn.start(
                &question.task,
                Work::SettleTerm {
                    question: question.clone(),
                    answer,
                },
            );
            return Ok(());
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

/// The definition that an answer gives a term. A number picks one of the senses, and other text is a sense of its own.
pub fn chosen_sense(term: &str, senses: &[String], answer: &str) -> Result<String> {
    let chosen = match Question::sense_number(answer) {
        Some(number) => number
            .checked_sub(1)
            .and_then(|at| senses.get(at))
            .map(String::as_str),
        None => Some(answer.trim()).filter(|own_words| !own_words.is_empty()),
    };
    if let Some(sense) = chosen {
        return Ok(sense.to_owned());
    }
    let mut unclear = Diagnostic::new(Code::AnswerInvalid, format!("say what `{term}` means"));
    for (number, sense) in (1..).zip(senses) {
        unclear = unclear.note(format!("{number}. {sense}"));
    }
    let help = if senses.is_empty() {
        "give its definition"
    } else {
        "give a sense's number, or a definition of your own"
    };
    Err(unclear.help(help).into())
}

pub fn on_term_settled(turn: &mut Turn, question: &Question, answer: &Answer) -> Result<()> {
    for event in term_settled(question, answer) {
        turn.record_by(&answer.actor, event);
    }
    Ok(())
}

/// The events that close a question about a term, once the glossary has the answer's definition.
pub fn term_settled(question: &Question, answer: &Answer) -> Vec<Event> {
    let QuestionKind::Term { term, senses } = &question.kind else {
        return vec![];
    };
    let mut events = Vec::new();
    if !senses.contains(&answer.value) {
        let reason = answer
            .note
            .as_deref()
            .unwrap_or("none of the senses applied");
        events.push(Event::GlossarySenseUpdated(SenseUpdated {
            term_surface: term.clone(),
            before: senses.clone(),
            after: answer.value.clone(),
            reason: reason.to_owned(),
            actor_id: answer.actor.actor_id.clone(),
        }));
    }
    events.push(Event::GlossaryClarificationResolved(Resolved {
        conflict_id: question.id.clone(),
        term_surface: term.clone(),
        selected_sense: answer.value.clone(),
        actor_id: answer.actor.actor_id.clone(),
        resolution_mode: answer.mode,
    }));
    events
}
