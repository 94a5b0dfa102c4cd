//! Answers that say what a term means.

use kittyc_compiler::{Code, Diagnostic};

use super::turn::Turn;
use crate::event::Event;
use crate::event::glossary::{Resolved, SenseUpdated};
use crate::{
    Answer, AnswerMode, Question, QuestionId, QuestionKind, Result, SenseReach, TermQuestion, Work,
};

pub fn on_answer(
    turn: &mut Turn,
    question: &Question,
    asked: &TermQuestion,
    mut answer: Answer,
) -> Result<()> {
    let (reach, typed) = SenseReach::split(&answer.value);
    answer.value = chosen_sense(asked, typed, answer.mode)?;
    match reach {
        SenseReach::Mission => record(turn, asked, &answer, reach),
        // The glossary is written first. After a crash, `resume` finds the term settled and asks no more.
        SenseReach::Project => turn.start(
            &question.task,
            Work::SettleTerm {
                question: question.clone(),
                answer,
            },
        ),
    }
    Ok(())
}

pub fn on_term_settled(turn: &mut Turn, question: &Question, answer: &Answer) -> Result<()> {
    if let QuestionKind::Term(asked) = &question.kind {
        record(turn, asked, answer, SenseReach::Project);
    }
    Ok(())
}

fn record(turn: &mut Turn, asked: &TermQuestion, answer: &Answer, reach: SenseReach) {
    for event in term_settled(asked, answer, reach) {
        turn.record_by(&answer.actor, event);
    }
}

/// The definition that an answer gives a term. A number picks one of the senses, and other text is a sense of its own.
pub fn chosen_sense(asked: &TermQuestion, typed: &str, mode: AnswerMode) -> Result<String> {
    let typed = typed.trim();
    let mut message = format!("say what `{}` means", asked.term);
    if let Some(number) = Question::sense_number(typed) {
        if let Some(sense) = number.checked_sub(1).and_then(|at| asked.senses.get(at)) {
            return Ok(sense.clone());
        }
        message = format!("`{}` has no sense {number}", asked.term);
    } else if asked.senses.iter().any(|sense| sense == typed) || !is_slip(typed, mode) {
        return Ok(typed.to_owned());
    } else if !typed.is_empty() {
        message = format!(
            "`{typed}` is no definition of `{}`; write one in a few words",
            asked.term
        );
    }
    let mut unclear = Diagnostic::new(Code::AnswerInvalid, message);
    for (number, sense) in (1..).zip(&asked.senses) {
        unclear = unclear.note(format!("{number}. {sense}"));
    }
    let help = if asked.senses.is_empty() {
        "give its definition"
    } else {
        "give a sense's number, or a definition of your own"
    };
    Err(unclear.help(help).into())
}

/// Whether the text is likelier to be meant for kittyc than as a definition.
fn is_slip(typed: &str, mode: AnswerMode) -> bool {
    const PUTTING_OFF: [&str; 6] = [
        "later",
        "answer later",
        "skip",
        "not sure",
        "no idea",
        "i don't know",
    ];

    let letters = typed.chars().filter(|c| c.is_alphabetic()).count();
    if letters < 2 || PUTTING_OFF.contains(&typed.to_lowercase().as_str()) {
        return true;
    }
    let is_number = |word: &str| Question::sense_number(word).is_some();
    match Vec::from_iter(typed.split_whitespace())[..] {
        // Such as `quit`. Some scripts put no spaces between their words.
        [word] => word.is_ascii() && matches!(mode, AnswerMode::Interactive),
        // Such as `here 2` and `1 please`.
        [first, second] => is_number(first) || is_number(second),
        _ => false,
    }
}

/// The events that close a question about a term. The answer's value is the definition.
pub fn term_settled(asked: &TermQuestion, answer: &Answer, reach: SenseReach) -> Vec<Event> {
    let mut events = Vec::new();
    if !asked.senses.contains(&answer.value) {
        let reason = answer
            .note
            .as_deref()
            .unwrap_or("none of the senses applied");
        events.push(Event::GlossarySenseUpdated(SenseUpdated {
            term_surface: asked.term.clone(),
            before: asked.senses.clone(),
            after: answer.value.clone(),
            reason: reason.to_owned(),
            actor_id: answer.actor.actor_id.clone(),
        }));
    }
    events.push(Event::GlossaryClarificationResolved(Resolved {
        conflict_id: QuestionId::of_term(&asked.term),
        term_surface: asked.term.clone(),
        selected_sense: answer.value.clone(),
        actor_id: answer.actor.actor_id.clone(),
        resolution_mode: answer.mode,
        is_for_this_mission: reach == SenseReach::Mission,
    }));
    events
}
