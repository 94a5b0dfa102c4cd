use kittyc_runtime::{Reply, Result, answer, look};
use serde_json::json;

use super::Selector;
use crate::console::Console;
use crate::render::next;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    override_usage = "kittyc answer [OPTIONS] [DECISION] <VALUE>"
)]
pub struct Args {
    /// The question, such as input:channel or audit:sign-off, if several are open; then the answer
    #[arg(required = true, num_args = 1..=2, value_name = "VALUE")]
    words: Vec<String>,
    /// Why. After a rejection, the step that is reworked is told this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// Answer as this agent. An audit takes no such answer
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    selector: Selector,
}

pub fn run(mut args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open(console)?;
    let reply = Reply {
        answer: args.words.pop().unwrap_or_default(),
        note: args.note,
    };
    let question = answer(
        &project,
        &folder,
        args.words.first().map(String::as_str),
        &reply,
        args.agent.as_deref(),
    )?;
    console
        .add(json!({"mission_slug": folder.slug, "answered": question.decision_id, "answer": reply.answer}));
    console.say(format!(
        "Recorded the answer to `{}`.",
        question.decision_id
    ));
    next::say_all(console, &look(&project, &folder)?);
    Ok(())
}
