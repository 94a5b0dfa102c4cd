use std::time::Duration;

use indicatif::HumanBytes;
use kittyc_compiler::{Measure, counted};
use kittyc_runtime::service::{
    PruneMode, Pruning, Removable, RemovableKind, Retention, has_much_to_prune, prune,
};
use kittyc_runtime::{Project, Result};
use serde_json::json;

use crate::console::Console;
use crate::render::table;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the files of this many of the runs that ended last
    #[arg(long, value_name = "N", default_value_t = Retention::DEFAULT_LATEST)]
    keep: usize,
    /// Keep, instead, the files of the runs that ended within this time, such as 7d
    #[arg(long, value_name = "DURATION", conflicts_with = "keep", value_parser = duration)]
    older_than: Option<Duration>,
    /// Remove it. Without this, the command only shows what it would remove
    #[arg(long)]
    apply: bool,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let millis = Measure::Time
        .parse(text)
        .ok_or("write a number with its unit, such as 12h or 7d")?;
    Ok(Duration::from_millis(millis))
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let retention = args
        .older_than
        .map_or(Retention::Latest(args.keep), Retention::NewerThan);
    let mode = if args.apply {
        PruneMode::Apply
    } else {
        PruneMode::Preview
    };
    let pruning = prune(&project, retention, mode)?;
    console.add(json!({"applied": args.apply}));
    console.add(&pruning);
    say(console, &pruning, mode);
    Ok(())
}

/// A line for the end of another command, once old files have piled up.
pub fn offer(console: &Console, project: &Project) {
    if console.is_human() && has_much_to_prune(project) {
        console.say(console.command(
            "Many runs have left files in .kittify/runtime. `kittyc prune` shows what can go.",
        ));
    }
}

fn say(console: &Console, pruning: &Pruning, mode: PruneMode) {
    let all: Vec<&Removable> = pruning.removable.iter().collect();
    let (of_gate, of_runs): (Vec<&Removable>, Vec<&Removable>) = all
        .iter()
        .partition(|each| each.kind == RemovableKind::GateOutput);
    let mut rows = Vec::new();
    for removable in of_runs {
        let owner = removable
            .mission_slug
            .as_deref()
            .unwrap_or("(no mission here)");
        let mut row = vec![
            owner.to_owned(),
            console.path(&removable.path),
            size(&[removable]),
        ];
        if removable.kind == RemovableKind::Worktree {
            row.push("a worktree, with its branch and the files in it that git ignores".to_owned());
        }
        rows.push(row);
    }
    if let Some(folder) = of_gate.first().and_then(|first| first.path.parent()) {
        let what = format!(
            "{} in {}",
            counted(of_gate.len(), "folder"),
            console.path(folder)
        );
        rows.push(vec!["(the review gate)".to_owned(), what, size(&of_gate)]);
    }
    if !rows.is_empty() {
        console.say(table(&rows));
    }
    for kept in &pruning.kept_worktrees {
        console.say(format!(
            "Kept {}, on the branch {}, since {}.",
            console.path(&kept.path),
            kept.branch,
            kept.reason
        ));
    }
    if !pruning.kept_worktrees.is_empty() {
        console.say("To give such work up, use `git worktree remove --force PATH` and `git branch -D BRANCH`.");
    }
    if pruning.recent_runs > 0 {
        console.say(format!(
            "Kept the files and worktrees of {}; `--keep 0` takes those too.",
            counted(pruning.recent_runs, "recent run")
        ));
    }
    console.say(match (all.is_empty(), mode) {
        (true, _) => "There is nothing to remove.".to_owned(),
        (false, PruneMode::Apply) => format!("Removed {}.", size(&all)),
        (false, PruneMode::Preview) => {
            format!("This would remove {}. Add `--apply` to do so.", size(&all))
        }
    });
}

/// Such as "12 files, 3.40 KiB".
fn size(removables: &[&Removable]) -> String {
    let files: u64 = removables.iter().map(|each| each.files).sum();
    let bytes: u64 = removables.iter().map(|each| each.bytes).sum();
    format!("{}, {}", counted(files as usize, "file"), HumanBytes(bytes))
}
