use kittyc_runtime::Result;
use kittyc_runtime::service::Inspection;
use serde_json::json;

use super::Selector;
use crate::console::Console;
use crate::render::{harmless, harmless_patch};
use crate::views::changes;

#[derive(clap::Args)]
pub struct Args {
    /// A step, or a group, list or loop for all the steps in it. By default, every step
    #[arg(value_name = "STEP")]
    step: Option<String>,
    /// List the files, without their lines
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    selector: Selector,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open_or_latest(console)?;
    let inspection = Inspection::open(&project, &folder)?;
    let task = args
        .step
        .map(|name| inspection.task_named(&name))
        .transpose()?;
    let id = task.as_ref().map(|task| &task.id);
    let mut diffs = inspection.diffs(id, usize::MAX);
    let is_recorded = !diffs.is_empty();
    diffs.retain(|diff| !diff.files.is_empty());
    console.add(json!({"mission_slug": folder.slug, "step_id": id, "is_recorded": is_recorded, "diffs": diffs}));
    if !console.is_human() {
        return Ok(());
    }
    // Standard output holds only the patch, so that it can be piped.
    let tell = |text: String| console.progress.print(&format!("{}\n", harmless(&text)));
    match &task {
        Some(task) if !is_recorded => tell(changes::why_not_recorded(&inspection, task)),
        Some(task) if diffs.is_empty() => tell(format!("`{}` has changed no file.", task.id)),
        None if diffs.is_empty() => tell("No changes are recorded for this run.".to_owned()),
        _ => {}
    }
    for diff in &diffs {
        if !args.stat
            && let Some(patch) = &diff.patch
        {
            console.write(&harmless_patch(patch));
            continue;
        }
        console.say(format!(
            "`{}`: {}",
            diff.step_id,
            changes::totals(&diff.files)
        ));
        console.say(changes::file_list(&diff.files, usize::MAX));
        if !args.stat {
            tell("The lines are not here: the step ran in another checkout, or its files have been pruned.".to_owned());
        }
    }
    for diff in &diffs {
        if inspection
            .run()
            .task(&diff.step_id)
            .state
            .open_attempt()
            .is_some()
        {
            tell(format!(
                "`{}` is at work again. This is as its last attempt left it.",
                diff.step_id
            ));
        }
    }
    Ok(())
}
