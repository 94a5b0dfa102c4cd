use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic, counted};
use kittyc_runtime::{Disk, Result, write_atomically};
use serde_json::json;

use crate::console::Console;
use crate::target::format;

#[derive(clap::Args)]
pub struct Args {
    /// Policy files, missions or folders. By default, .kittify/policy and the project's missions
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change nothing, and fail if a file would change
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let compiler = super::here(console)?.compiler();
    let files_in = |folder: Option<&Path>| {
        [
            compiler.policy_files(folder),
            compiler.missions_with_policy(folder),
        ]
        .concat()
    };
    let expand = |path: &PathBuf| {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        if path.is_dir() {
            files_in(Some(&path))
        } else {
            Disk::admit(&path);
            vec![path]
        }
    };
    let files = if args.paths.is_empty() {
        files_in(None)
    } else {
        args.paths.iter().flat_map(expand).collect()
    };
    let mut changed = Vec::new();
    for path in &files {
        let read = super::accept(console, compiler.source(path));
        let (formatted, source) =
            match read.and_then(|source| Ok((super::accept(console, format(&source))?, source))) {
                Ok(formatted) => formatted,
                Err(error) => {
                    console.report(error.0);
                    continue;
                }
            };
        if formatted == source.text() {
            continue;
        }
        changed.push(path);
        if args.check {
            let at = source
                .text()
                .bytes()
                .zip(formatted.bytes())
                .take_while(|(old, new)| old == new)
                .count();
            let unformatted =
                Diagnostic::new(Code::PolicyUnformatted, "this file is not formatted");
            console.report([unformatted
                .at(source.span(at..at), "the first difference")
                .help("run `kittyc fmt`")]);
        } else {
            write_atomically(path, source.byte_order_mark().to_owned() + &formatted)?;
        }
    }
    console.add(json!({"changed": changed}));
    console.say(format!(
        "{} of {} {}.",
        changed.len(),
        counted(files.len(), "file"),
        if args.check {
            "would change"
        } else {
            "changed"
        }
    ));
    Ok(())
}
