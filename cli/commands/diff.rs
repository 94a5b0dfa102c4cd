use kittyc_compiler::limits::MIB;
use kittyc_runtime::Result;
use kittyc_runtime::service::Inspection;
use serde_json::json;

use super::Selector;
use crate::console::Console;
use crate::render::harmless;
use crate::views::changes;

/// A little more than is ever kept of a diff.
const PATCH_BYTES: usize = 17 * MIB;

#[derive(clap::Args)]
pub struct Args {
    /// A step, or a group, list or loop for all the steps in it
    #[arg(value_name = "STEP")]
    step: String,
    /// List the files, without their lines
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    selector: Selector,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let (project, folder) = args.selector.open_or_latest(console)?;
    let inspection = Inspection::open(&project, &folder)?;
    let task = inspection.task_named(&args.step)?;
    let mut diffs = inspection.diffs(&task.id, PATCH_BYTES);
    let is_recorded = !diffs.is_empty();
    diffs.retain(|diff| !diff.files.is_empty());
    console.add(json!({"mission_slug": folder.slug, "step_id": task.id, "is_recorded": is_recorded, "diffs": diffs}));
    if !console.is_human() {
        return Ok(());
    }
    // Standard output holds only the patch, so that it can be piped.
    let tell = |text: String| console.progress.print(&format!("{}\n", harmless(&text)));
    if !is_recorded {
        tell(changes::why_not_recorded(&inspection, &task));
    } else if diffs.is_empty() {
        tell(format!("`{}` has changed no file.", task.id));
    }
    for diff in &diffs {
        match diff.patch.as_ref().filter(|_| !args.stat) {
            Some(patch) => console.write(&harmless(patch)),
            None => {
                console.say(format!(
                    "`{}`: {}",
                    diff.step_id,
                    changes::totals(&diff.files)
                ));
                console.say(changes::file_list(&diff.files, usize::MAX));
            }
        }
        if diff.patch.is_none() && !args.stat {
            tell("The lines are not here: the step ran in another checkout, or its files have been pruned.".to_owned());
        }
    }
    if is_recorded
        && inspection
            .run()
            .task(&task.id)
            .state
            .open_attempt()
            .is_some()
    {
        tell(format!(
            "`{}` is at work again. This is as its last attempt left it.",
            task.id
        ));
    }
    Ok(())
}
