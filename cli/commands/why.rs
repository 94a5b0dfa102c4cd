use kittyc_engine::TaskId;
use kittyc_runtime::Result;
use kittyc_runtime::service::{Explained, QuestionRecord, explain};
use serde_json::{Value, json};

use crate::console::Console;
use crate::render::quotation;
use crate::views::{decision, why};

const OUTPUT_LINES: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    /// What to explain. By default, the mode, and whatever holds the run up
    #[arg(value_name = "STEP, WP or DECISION")]
    subject: Option<String>,
    #[command(flatten)]
    selector: super::Selector,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open_or_latest(console)?;
    let explanation = explain(&project, &folder, args.subject.as_deref())?;
    let mut sentences: Vec<String> = explanation.findings.iter().map(why::sentence).collect();
    let answered = &explanation.answered;
    sentences.extend(
        answered
            .iter()
            .filter_map(|(_, question)| why::about_answer(question)),
    );
    let decisions: Vec<Value> = explanation.decisions.iter().map(decision_fields).collect();
    console.add(json!({
        "mission_slug": folder.slug,
        "explanation": sentences,
        "decisions": decisions,
        "answers": Vec::from_iter(answered.iter().map(answer_fields)),
        "last_outputs": explanation.last_outputs,
    }));
    for sentence in &sentences {
        console.say(sentence);
    }
    for output in &explanation.last_outputs {
        console.say(format!(
            "\nThe last output of `{}`:\n{}",
            output.step_id,
            quotation(&output.text, OUTPUT_LINES)
        ));
    }
    for Explained { verdict, trace, .. } in &explanation.decisions {
        console.say(format!(
            "\n`{}` was given {}",
            verdict.decision, verdict.input
        ));
        decision::say_outcome(console, &verdict.outcome);
        decision::say_trace(console, trace);
        if trace.is_empty() {
            console.say("  The policy has changed since, so its other rules cannot be shown.");
        }
    }
    Ok(())
}

fn answer_fields((task, question): &(TaskId, QuestionRecord)) -> Value {
    let answer = question.answer.as_ref();
    json!({
        "step_id": task,
        "decision_id": question.id,
        "at": question.closed_at,
        "by": answer.map(|answer| &answer.by),
        "answer": answer.map(|answer| &answer.value),
        "note": answer.map(|answer| &answer.note),
    })
}

fn decision_fields(explained: &Explained) -> Value {
    // A decision that lists violations has no rule, value or source, and they stay null.
    let mut fields = json!({
        "event_id": explained.event_id,
        "rule": null,
        "value": null,
        "source": null,
        "trace": explained.trace,
    });
    if let Value::Object(verdict) = json!(explained.verdict) {
        for (name, value) in verdict {
            fields[name] = value;
        }
    }
    fields
}
