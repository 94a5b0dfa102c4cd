use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Compiler, Diagnostic, Fix, Target, counted};
use kittyc_runtime::{MissionFolder, Project, Result, check_log, write_atomically};
use serde_json::json;

use crate::console::{Console, Format};
use crate::target;

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders or mission keys. Left out: the whole project
    #[arg(value_name = "PATH or KEY")]
    targets: Vec<String>,
    #[arg(long, value_enum, default_value = "human")]
    pub format: Format,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Apply the fixes that have no other likely reading
    #[arg(long)]
    fix: bool,
}

/// A fix can bring to light a mistake that has a fix of its own.
const MOST_FIX_ROUNDS: usize = 8;

pub fn run(args: Args, console: &Console) -> Result<()> {
    let mut diagnostics = check(&args, console)?;
    let mut fixed = 0;
    for _ in 0..if args.fix { MOST_FIX_ROUNDS } else { 0 } {
        match apply_fixes(&diagnostics)? {
            0 => break,
            applied => fixed += applied,
        }
        diagnostics = check(&args, console)?;
    }
    let errors = diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.is_error())
        .count();
    let (warnings, fixable) = (diagnostics.len() - errors, safe_fixes(&diagnostics).count());
    let first_code = diagnostics
        .iter()
        .min_by_key(|diagnostic| !diagnostic.is_error())
        .map(|first| first.code.name());
    if args.deny_warnings && errors == 0 && warnings > 0 {
        console.exit_with(Code::UsageInvalid.exit_status());
    }
    console.report(diagnostics);
    if args.fix {
        console.add(json!({"fixed": fixed}));
        console.say(format!("Fixed {}.", counted(fixed, "mistake")));
    }
    let can_fix = if fixable > 0 {
        format!(" `--fix` corrects {fixable}.")
    } else {
        String::new()
    };
    console.say(first_code.map_or("No mistakes.".to_owned(), |code| {
        format!(
            "{} and {}.{can_fix} `kittyc explain {code}` says more.",
            counted(errors, "error"),
            counted(warnings, "warning")
        )
    }));
    Ok(())
}

fn check(args: &Args, console: &Console) -> Result<Vec<Diagnostic>> {
    let mut compilers: BTreeMap<PathBuf, Compiler> = BTreeMap::new();
    let mut diagnostics = Vec::new();
    if args.targets.is_empty() {
        let project = super::here(console)?;
        diagnostics = whole(&project, &project.compiler());
    }
    for argument in &args.targets {
        let (project, target) = target::resolve(console, argument)?;
        let compiler = compilers
            .entry(project.root.clone())
            .or_insert_with(|| project.compiler());
        let path = if let Target::Path(path) = &target {
            Some(project.root.join(path))
        } else {
            None
        };
        diagnostics.extend(match path {
            Some(path)
                if path.is_file() && path.extension().is_some_and(|ending| ending == "jsonl") =>
            {
                check_log(&project, &path)
            }
            Some(path) if path == project.root => whole(&project, compiler),
            Some(path) if path.is_dir() && compiler.locate(&target, &mut vec![]).is_none() => {
                under(&path, &project, compiler)
            }
            _ => compiler.check(&target),
        });
    }
    let mut seen = HashSet::new();
    diagnostics.retain(|d| {
        seen.insert((
            d.code,
            d.message.clone(),
            d.span()
                .map(|span| (span.path().to_owned(), span.range.clone())),
        ))
    });
    Ok(diagnostics)
}

fn whole(project: &Project, compiler: &Compiler) -> Vec<Diagnostic> {
    let logs = MissionFolder::all(project)
        .into_iter()
        .flat_map(|folder| check_log(project, &folder.log()));
    compiler.check_project().into_iter().chain(logs).collect()
}

/// The project's mistakes in that folder, and those of the missions in it that no tier reaches.
fn under(folder: &Path, project: &Project, compiler: &Compiler) -> Vec<Diagnostic> {
    let file = |d: &Diagnostic| {
        d.span()
            .map(|span| span.path().to_owned())
            .or_else(|| Some(d.details.get("file")?.as_str()?.into()))
    };
    let mut diagnostics = whole(project, compiler);
    diagnostics.retain(|diagnostic| file(diagnostic).is_some_and(|file| file.starts_with(folder)));
    diagnostics.extend(
        compiler
            .missions_under(folder)
            .into_iter()
            .flat_map(|path| compiler.check(&Target::Path(path))),
    );
    diagnostics
}

fn safe_fixes(diagnostics: &[Diagnostic]) -> impl Iterator<Item = &Fix> {
    diagnostics
        .iter()
        .filter_map(|diagnostic| diagnostic.fix.as_ref())
        .filter(|fix| fix.safe && !fix.span.source.is_builtin())
}

fn apply_fixes(diagnostics: &[Diagnostic]) -> Result<usize> {
    let mut by_file: BTreeMap<&Path, Vec<&Fix>> = BTreeMap::new();
    safe_fixes(diagnostics).for_each(|fix| by_file.entry(fix.span.path()).or_default().push(fix));
    let mut applied = 0;
    for (path, mut fixes) in by_file {
        fixes.sort_by_key(|fix| fix.span.range.start);
        fixes.dedup_by(|later, earlier| later.span.range.start < earlier.span.range.end);
        let source = &fixes[0].span.source;
        let mut text = source.text().to_owned();
        fixes
            .iter()
            .rev()
            .for_each(|fix| text.replace_range(fix.span.range.clone(), &fix.replacement));
        write_atomically(path, source.byte_order_mark().to_owned() + &text)?;
        applied += fixes.len();
    }
    Ok(applied)
}
