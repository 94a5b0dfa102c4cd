use std::path::PathBuf;

use kittyc_compiler::{Code, Diagnostic, counted};
use kittyc_runtime::service::{Replayed, replay};
use kittyc_runtime::{Error, Result};

use crate::console::Console;
use crate::render::table;
use crate::views::decision;

#[derive(clap::Args)]
pub struct Args {
    /// Decide under the .kitty files of this folder, in place of .kittify/policy
    #[arg(long, value_name = "DIR")]
    policy: Option<PathBuf>,
    /// Exit with 4 if anything would change
    #[arg(long)]
    check: bool,
    /// The mission's folder under kitty-specs/, or its number or id. By default, every mission
    #[arg(long, value_name = "SLUG")]
    mission: Option<String>,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let project = super::here(console)?;
    let compiler = project.compiler();
    if let Some(absent) = args.policy.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(Error::new(
            Code::FileUnreadable,
            format!("there is no folder `{}`", absent.display()),
            "give `--policy` a folder of `.kitty` files",
        ));
    }
    let folder = args
        .policy
        .and_then(|folder| std::path::absolute(folder).ok());
    let policy = super::accept(
        console,
        compiler.policy_of(&compiler.policy_files(folder.as_deref())),
    )?;
    let folders = super::one_or_all(&project, args.mission.as_deref())?;
    let mut replay = replay(&project, &policy, &folders);
    let rows: Vec<_> = replay
        .changed
        .iter()
        .chain(&replay.undecidable)
        .map(row)
        .collect();
    if console.is_human() && !rows.is_empty() {
        console.say(table(&rows));
    }
    console.say(format!(
        "{} checked: {} would change, {} undecidable.",
        counted(replay.checked, "decision"),
        replay.changed.len(),
        replay.undecidable.len()
    ));
    console.add(&replay);
    console.report(replay.diagnostics.drain(..));
    if args.check && !replay.changed.is_empty() {
        let changed = Diagnostic::new(
            Code::ReplayChanged,
            format!(
                "this policy would change {}",
                counted(replay.changed.len(), "past decision")
            ),
        );
        return Err(changed.help("if that is meant, leave out `--check`").into());
    }
    Ok(())
}

fn row(entry: &Replayed) -> Vec<String> {
    let now = if entry.now.is_null() {
        "undecidable".to_owned()
    } else {
        decision::shown(&entry.now)
    };
    vec![
        entry.mission_slug.clone(),
        entry.event_id.clone(),
        entry.decision.clone(),
        format!("{} -> {now}", decision::shown(&entry.was)),
        format!("{} {}", entry.reason, entry.input),
    ]
}
