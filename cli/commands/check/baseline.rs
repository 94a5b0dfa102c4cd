//! The mistakes that a project has accepted for now, so that `check` stops only new ones.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kittyc_compiler::{Code, Diagnostic, Source};
use kittyc_runtime::{Error, Result, write_atomically};
use serde::{Deserialize, Serialize};
use serde_json::json;

const FILE: &str = ".kittify/check-baseline.json";

/// It has no line, so it stays known when the lines above it change.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Mistake {
    file: String,
    code: String,
    message: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    mistake: Mistake,
    count: usize,
}

#[derive(Deserialize)]
struct Stored {
    mistakes: Vec<Entry>,
}

impl Mistake {
    fn of(root: &Path, diagnostic: &Diagnostic) -> Mistake {
        let relative = |text: &str| text.replace(&format!("{}/", root.display()), "");
        // The message about a log's row has its line in it, and the cause alone does not.
        let cause = diagnostic
            .details
            .get("cause")
            .and_then(|cause| cause.as_str());
        Mistake {
            file: relative(&diagnostic.file().unwrap_or(Path::new("")).to_string_lossy()),
            code: diagnostic.code.name().to_owned(),
            message: relative(cause.unwrap_or(&diagnostic.message)),
        }
    }
}

/// Returns the file's path.
pub fn write(root: &Path, diagnostics: &[Diagnostic]) -> Result<PathBuf> {
    let mut counts: BTreeMap<Mistake, usize> = BTreeMap::new();
    for diagnostic in diagnostics {
        *counts.entry(Mistake::of(root, diagnostic)).or_default() += 1;
    }
    let entries: Vec<Entry> = counts
        .into_iter()
        .map(|(mistake, count)| Entry { mistake, count })
        .collect();
    let path = root.join(FILE);
    write_atomically(&path, format!("{:#}\n", json!({"mistakes": entries})))?;
    Ok(path)
}

/// Takes out each mistake as many times as the baseline counts it.
pub fn remove_known(root: &Path, diagnostics: &mut Vec<Diagnostic>) -> Result<()> {
    let mut known = read(&root.join(FILE))?;
    diagnostics.retain(
        |diagnostic| match known.get_mut(&Mistake::of(root, diagnostic)) {
            Some(left @ 1..) => {
                *left -= 1;
                false
            }
            _ => true,
        },
    );
    Ok(())
}

fn read(path: &Path) -> Result<BTreeMap<Mistake, usize>> {
    let source = match kittyc_runtime::read_text(path) {
        Ok(text) => Source::new(path, text),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeMap::new()),
        Err(error) => return Err(Error::io("read", path, &error)),
    };
    let stored: Stored = serde_json::from_str(source.text()).map_err(|error| {
        Diagnostic::new(
            Code::ConfigInvalid,
            format!("this is not a baseline: {error}"),
        )
        .at(source.at(error.line(), error.column()), "")
        .help("restore it from git, or write it again with `kittyc check --write-baseline`")
    })?;
    Ok(stored
        .mistakes
        .into_iter()
        .map(|entry| (entry.mistake, entry.count))
        .collect())
}
