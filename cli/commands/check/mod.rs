mod baseline;
mod fix;
mod scope;

use kittyc_compiler::{Code, Diagnostic, counted};
use kittyc_runtime::Result;
use serde_json::json;

use self::fix::Drafts;
use self::scope::Scope;
use crate::console::{Console, Format};

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or mission keys. By default, the whole project
    #[arg(value_name = "PATH or KEY")]
    targets: Vec<String>,
    /// How to print what is found
    #[arg(long, value_enum, default_value = "human")]
    pub format: Format,
    /// Also check each project in a subfolder of this git repository
    #[arg(long, conflicts_with = "write_baseline")]
    recursive: bool,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Correct each typo that can mean only one thing, and list the edits
    #[arg(long)]
    fix: bool,
    /// Accept today's mistakes, so that later checks report only new ones
    #[arg(long, conflicts_with_all = ["targets", "all"])]
    write_baseline: bool,
    /// Also report what the baseline and the `check` block of kittyc.yaml leave out
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let mut scope = Scope::resolve(console, &args.targets, args.all)?;
    if args.recursive {
        scope.add_projects_below(&super::here(console)?)?;
    }
    let mut findings = scope.check(&Drafts::default());
    if args.fix {
        let (drafts, edits) = fix::plan(&scope, &findings);
        drafts.save()?;
        findings = scope.check(&Drafts::default());
        for edit in &edits {
            let change = match edit.old.as_str() {
                "" => format!("added `{}`", edit.new.trim()),
                old => format!("`{old}` is now `{}`", edit.new),
            };
            console.say(format!(
                "{}:{}:{}: {change}",
                console.path(&edit.file),
                edit.line,
                edit.column
            ));
        }
        console.add(json!({"fixed": edits.len(), "edits": edits}));
        console.say(format!("Fixed {}.", counted(edits.len(), "mistake")));
    }
    if args.write_baseline {
        let path = baseline::write(&super::here(console)?.root, &findings.diagnostics)?;
        console.add(json!({"baseline": path, "in_baseline": findings.diagnostics.len()}));
        console.say(format!(
            "Wrote {}, with {}. Commit it.",
            console.path(&path),
            counted(findings.diagnostics.len(), "known mistake")
        ));
        return Ok(());
    }

    let found = findings.diagnostics.len();
    if !args.all {
        for root in scope.roots() {
            baseline::remove_known(root, &mut findings.diagnostics)?;
        }
    }
    let in_baseline = found - findings.diagnostics.len();
    console.add(json!({"files_checked": findings.files, "ignored": findings.ignored, "in_baseline": in_baseline}));

    let has_only_warnings =
        !findings.diagnostics.is_empty() && !findings.diagnostics.iter().any(Diagnostic::is_error);
    if args.deny_warnings && has_only_warnings {
        console.exit_with(Code::UsageInvalid.exit_status());
    }
    let fixable =
        if console.is_human() && !args.fix && findings.diagnostics.iter().any(fix::has_safe_fix) {
            fix::plan(&scope, &scope.check(&Drafts::default())).1.len()
        } else {
            0
        };
    let summary = summary(&findings.diagnostics, fixable);
    if findings.diagnostics.is_empty() && scope.has_folder() {
        console.say(format!("Checked {}.", counted(findings.files, "file")));
    }
    console.report(findings.diagnostics);
    let left_out = findings.ignored + in_baseline;
    if left_out > 0 {
        console.say(format!(
            "Left out {}, ignored or in the baseline. `--all` shows everything.",
            counted(left_out, "mistake")
        ));
    }
    console.say(summary);
    Ok(())
}

fn summary(diagnostics: &[Diagnostic], fixable: usize) -> String {
    let Some(gravest) = diagnostics
        .iter()
        .find(|diagnostic| diagnostic.is_error())
        .or(diagnostics.first())
    else {
        return "No mistakes.".to_owned();
    };
    let errors = diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error())
        .count();
    let can_fix = if fixable > 0 {
        format!(" `--fix` corrects {fixable}.")
    } else {
        String::new()
    };
    format!(
        "{} and {}.{can_fix} `kittyc explain {}` says more.",
        counted(errors, "error"),
        counted(diagnostics.len() - errors, "warning"),
        gravest.code.name()
    )
}
