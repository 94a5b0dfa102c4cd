use std::path::Path;

use kittyc_compiler::{BUILT_IN_KEYS, Code, Target, stdlib_files};
use kittyc_runtime::{Error, LOG_FILE, Result, read_text, write_atomically};
use serde_json::json;

use crate::console::Console;

#[derive(clap::Args)]
pub struct Args {
    /// The new mission's key. By default, `hello`, or with --from, `our-` and that mission's key
    key: Option<String>,
    /// Copy this built-in mission, to edit it
    #[arg(long, value_name = "KEY", value_parser = BUILT_IN_KEYS.to_vec())]
    from: Option<String>,
}

fn built_in_file(name: &str) -> &'static str {
    stdlib_files()
        .iter()
        .find(|(file, _)| *file == name)
        .map_or("", |(_, text)| text)
}

fn copy_of(original: &str, key: &str) -> String {
    let text = built_in_file(&format!("missions/{original}/mission.yaml"));
    let header = format!(
        "  key: {}\n  # With this, the copy can go on in a folder of `{original}`, and the team's command templates\n  \
         # for `{original}` still replace a step's `prompt`.\n  based_on: {original}\n",
        json!(key)
    );
    text.replacen(&format!("  key: {original}\n"), &header, 1)
}

pub fn run(Args { key, from }: Args, console: &Console) -> Result<()> {
    let default_key = from
        .as_ref()
        .map_or("hello".to_owned(), |original| format!("our-{original}"));
    let key = key.unwrap_or(default_key);
    let project = super::here(console)?;
    if !key.starts_with(char::is_alphanumeric)
        || !key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    {
        return Err(Error::new(
            Code::UsageInvalid,
            format!("`{key}` cannot name a folder"),
            "use letters, digits, `-` and `_`",
        ));
    }
    let mission = project
        .root
        .join(".kittify/missions")
        .join(&key)
        .join("mission.yaml");
    if mission.exists()
        || project
            .compiler()
            .locate(&Target::Key(key.clone()), &mut vec![])
            .is_some()
    {
        return Err(Error::new(
            Code::UsageInvalid,
            format!("there is already a mission `{key}`"),
            "give `kittyc init` another key",
        ));
    }
    let mut files = Vec::new();
    if let Some(original) = &from {
        files.push((mission, copy_of(original, &key)));
    } else {
        files.push((
            mission,
            built_in_file("init/mission.yaml").replacen("KEY", &json!(key).to_string(), 1),
        ));
        let policy = project.root.join(".kittify/policy/tone.kitty");
        if !policy.exists() {
            files.push((policy, built_in_file("init/tone.kitty").to_owned()));
        }
    }
    let attributes = project.root.join(".gitattributes");
    files.extend(with_union_merge(&attributes)?.map(|text| (attributes, text)));
    for (path, text) in &files {
        write_atomically(path, text)?;
        console.say(format!("wrote {}", console.path(path)));
    }
    console.add(json!({"mission_key": key, "files": files.iter().map(|(path, _)| path).collect::<Vec<_>>()}));
    let flags = if from.is_some() {
        "--agent claude --input goal=TEXT"
    } else {
        "--verbose"
    };
    console.say(format!(
        "To run it:\n  {}",
        console.command(&format!("kittyc run {key} {flags}"))
    ));
    Ok(())
}

/// Logs merge by keeping the rows of both sides. None if they have a merge driver already.
fn with_union_merge(attributes: &Path) -> Result<Option<String>> {
    let mut text = match read_text(attributes) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            return Err(Error::io("read", attributes, &error));
        }
        read => read.unwrap_or_default(),
    };
    if text
        .trim_start_matches('\u{feff}')
        .lines()
        .any(gives_logs_a_driver)
    {
        return Ok(None);
    }
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    Ok(Some(
        text + &format!("kitty-specs/**/{LOG_FILE} merge=union\n"),
    ))
}

fn gives_logs_a_driver(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let Some(pattern) = words.next().filter(|pattern| !pattern.starts_with('#')) else {
        return false;
    };
    // Git matches a pattern without a slash at any depth.
    let pattern = if pattern.contains('/') {
        pattern.trim_start_matches('/').to_owned()
    } else {
        format!("**/{pattern}")
    };
    let glob = globset::GlobBuilder::new(&pattern)
        .literal_separator(true)
        .build();
    words.any(|attribute| attribute.starts_with("merge="))
        && glob.is_ok_and(|glob| {
            glob.compile_matcher()
                .is_match(format!("kitty-specs/any/{LOG_FILE}"))
        })
}
