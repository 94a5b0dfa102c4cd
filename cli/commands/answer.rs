use kittyc_runtime::Result;
use kittyc_runtime::service::{AnswerRequest, answer_question, view};
use serde_json::json;

use super::Selector;
use crate::console::Console;
use crate::views::stops;
use crate::watcher::Watcher;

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
    let value = args.words.pop().unwrap_or_default();
    let request = AnswerRequest {
        question: args.words.pop(),
        value: value.clone(),
        note: args.note,
    };
    let watcher = Watcher::new(console);
    let caller = watcher.caller(&project, args.agent.as_deref());
    let question = answer_question(&caller, &folder, request)?;
    console.add(json!({"mission_slug": folder.slug, "answered": question.id, "answer": value}));
    console.say(format!("Recorded the answer to `{}`.", question.id));
    stops::say_all(console, &view(&project, &folder)?);
    Ok(())
}
