use kittyc_runtime::{Explained, Result, why};
use serde_json::{Value, json};

use crate::console::Console;
use crate::render::decision;

#[derive(clap::Args)]
pub struct Args {
    /// Left out: the mode, and whatever holds the run up
    #[arg(value_name = "STEP, WP or DECISION")]
    subject: Option<String>,
    #[command(flatten)]
    selector: super::Selector,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open(console)?;
    let why = why(&project, &folder, args.subject.as_deref())?;
    console.add(json!({"mission_slug": folder.slug, "explanation": why.sentences, "decisions": why.decisions.iter().map(fields).collect::<Vec<_>>()}));
    why.sentences
        .iter()
        .for_each(|sentence| console.say(sentence));
    for Explained { verdict, trace, .. } in &why.decisions {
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

fn fields(explained: &Explained) -> Value {
    let mut fields = json!({"event_id": explained.event_id, "rule": null, "value": null, "source": null, "trace": explained.trace});
    json!(explained.verdict)
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(name, value)| fields[name] = value.clone());
    fields
}
