use kittyc_compiler::Target;
use kittyc_runtime::{
    Driver, Options, Project, Reply, Report, Reported, Result, Resume, Standing, Start, look,
};
use serde_json::json;

use super::Selector;
use super::run::{Steering, non_blank};
use crate::console::Console;
use crate::render::next;

/// Spec Kitty's status for a run that cannot go on.
const BLOCKED: u8 = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Your name. A step that you are given is yours alone
    #[arg(long, value_name = "NAME", value_parser = non_blank)]
    agent: Option<String>,
    /// How your step went. With neither this, --answer nor --claim, the command only looks
    #[arg(long, requires = "agent", value_parser = ["success", "failed", "blocked"])]
    result: Option<String>,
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
    steering: Steering,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open(console)?;
    let (agent, standing) = (args.agent.as_deref(), look(&project, &folder)?);
    if args.result.is_none() && args.answer.is_none() && !args.claim {
        show(console, &project, &standing, agent, true);
        return Ok(());
    }
    let options = Options {
        hands_out: true,
        ..args.steering.options()
    };
    let resume = Resume {
        ignore_changes: true,
        keeps_failures: true,
        ..Resume::default()
    };
    let driver = match standing.run_id {
        // A folder that Spec Kitty made says which mission it is for.
        None => Driver::start(
            &project,
            console,
            &Start {
                target: Target::Key(standing.key),
                slug: Some(folder.slug.clone()),
                resume,
            },
            options,
        )?,
        _ => Driver::resume(&project, console, &folder, &resume, options)?,
    };
    // Spec Kitty's agents send `--result success` with every answer, and mean no step by it.
    let reports = args.answer.is_none() || args.step.is_some();
    if let Some(value) = args.answer {
        let reply = Reply {
            answer: value,
            note: args.note.clone(),
        };
        let answered = driver.answer(args.decision_id.as_deref(), &reply, agent)?;
        console.add(json!({"answered": answered.decision_id, "answer": reply.answer}));
    }
    if let Some((result, agent)) = args.result.zip(args.agent.clone()).filter(|_| reports) {
        let result = match result.as_str() {
            "success" => Reported::Success,
            "failed" => Reported::Failed,
            _ => Reported::Blocked,
        };
        driver.report(&Report {
            agent,
            step: args.step,
            attempt: args.attempt,
            result,
            note: args.note,
        })?;
    }
    let standing = driver.drive_for(agent)?;
    console.report(next::errors(&standing));
    show(console, &project, &standing, agent, false);
    Ok(())
}

fn show(
    console: &Console,
    project: &Project,
    standing: &Standing,
    agent: Option<&str>,
    is_query: bool,
) {
    let fields = next::fields(project, standing, agent, is_query);
    if fields["kind"] == "blocked"
        && !matches!(standing.stops[0], kittyc_runtime::Stop::Interrupted)
    {
        console.exit_with(BLOCKED);
    }
    console.add(fields);
    if is_query {
        next::say_all(console, standing)
    } else {
        next::say(console, standing)
    }
}
