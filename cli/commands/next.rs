use kittyc_engine::{ReportedResult, Stop};
use kittyc_runtime::Result;
use kittyc_runtime::service::{NextKind, NextRequest, next};
use serde_json::json;

use super::Selector;
use super::run_flags::{PolicyFlags, non_blank};
use crate::console::Console;
use crate::views::next::NextFields;
use crate::views::stops;
use crate::watcher::Watcher;

/// Spec Kitty's exit status for a run that cannot go on.
const BLOCKED: u8 = 1;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("reporter").args(["agent", "step"]).multiple(true)))]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Your name. A step that you are given is yours alone. Without a name, you only report on --step
    #[arg(long, value_name = "NAME", value_parser = non_blank)]
    agent: Option<String>,
    /// How your step went. With neither this, --answer nor --claim, the command only looks
    #[arg(long, requires = "reporter", value_enum)]
    result: Option<StepResult>,
    /// The step that the result is for. Needed when several are out
    #[arg(long, requires = "result")]
    step: Option<String>,
    /// The attempt that the result is for. A stale one is refused
    #[arg(long, requires = "result", value_name = "N")]
    attempt: Option<u32>,
    /// Take a step without reporting on one
    #[arg(long, requires = "agent", conflicts_with = "result")]
    claim: bool,
    /// Answer the open question
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    answer: Option<String>,
    /// The question that the answer is for. Needed when several are open
    #[arg(long, requires = "answer", value_name = "ID")]
    decision_id: Option<String>,
    /// Your last message: the step's output, why it failed, or a note on the answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StepResult {
    Success,
    Failed,
    Blocked,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open(console)?;
    let request = NextRequest {
        agent: args.agent,
        result: args.result.map(|result| match result {
            StepResult::Success => ReportedResult::Success,
            StepResult::Failed => ReportedResult::Failed,
            StepResult::Blocked => ReportedResult::Blocked,
        }),
        step: args.step,
        attempt: args.attempt,
        claims: args.claim,
        answer: args.answer,
        question: args.decision_id,
        note: args.note,
        options: args.policy.options(),
    };
    let watcher = Watcher::new(console);
    let response = next(&watcher.caller(&project, None), &folder, &request);
    if let Some(question) = response.answered {
        console.add(json!({"answered": question.id, "answer": request.answer}));
    }
    let view = response.view?;
    let agent = request.agent.as_deref();
    let fields = NextFields::new(console, &project, &view, agent);
    if request.only_looks() {
        console.add(fields.into_query());
        stops::say_all(console, &view);
        return Ok(());
    }

    let action = view.next_action(agent);
    // An interruption has an exit status of its own.
    if action.kind == NextKind::Blocked && !matches!(action.stop, Stop::Interrupted) {
        console.exit_with(BLOCKED);
    }
    stops::report_errors(console, &view);
    console.add(fields);
    stops::say_pauses(console, &view);
    Ok(())
}
