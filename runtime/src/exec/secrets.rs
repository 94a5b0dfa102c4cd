//! The values of environment variables with secret-looking names, which are masked in what children print.

use std::cmp::Reverse;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::files;

const MASK: &str = "***";
/// A shorter value, such as `1` or `true`, would be found all over ordinary text.
const SHORTEST_BYTES: usize = 8;

/// A name is secret-looking if one of its words is among these.
const WORDS: [&str; 10] = [
    "APIKEY",
    "CREDENTIAL",
    "CREDENTIALS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PGPASSWORD",
    "SECRET",
    "SECRETS",
    "TOKEN",
];
/// These count only as the last of several words. `PWD` alone is the current folder.
const LAST_WORDS: [&str; 5] = ["AUTH", "KEY", "PASS", "PAT", "PWD"];
/// A name with one of these endings says where a secret is, or is a key of another kind.
const HARMLESS_ENDINGS: [&str; 8] = [
    "_DIR",
    "_FILE",
    "_PATH",
    "CACHE_KEY",
    "IDEMPOTENCY_KEY",
    "ISSUE_KEY",
    "PROJECT_KEY",
    "PUBLIC_KEY",
];

#[derive(Clone, Default)]
pub struct Secrets {
    /// The longest first, so that none is left half masked.
    values: Vec<String>,
}

impl Secrets {
    pub fn among<'v>(variables: impl Iterator<Item = (&'v String, &'v String)>) -> Secrets {
        let mut values = Vec::new();
        for value in variables.filter_map(|(name, value)| secret_in(name, value)) {
            // A diff puts a sign in front of each line of a key, and JSON escapes quotes.
            for line in value
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= SHORTEST_BYTES)
            {
                let in_json = serde_json::Value::from(line).to_string();
                values.push(in_json[1..in_json.len() - 1].to_owned());
                values.push(line.to_owned());
            }
        }
        values.sort_by_key(|value| Reverse(value.len()));
        values.dedup();
        Secrets { values }
    }

    /// Without the values that stand in one of these texts.
    pub fn except_those_in<'t>(&self, texts: impl Iterator<Item = &'t String> + Clone) -> Secrets {
        let mut values = self.values.clone();
        values.retain(|value| !texts.clone().any(|text| text.contains(value)));
        Secrets { values }
    }

    pub fn mask(&self, text: &mut String) {
        for value in &self.values {
            if text.contains(value) {
                *text = text.replace(value, MASK);
            }
        }
    }

    pub fn masked(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.mask(&mut text);
        text
    }

    /// Writes stars over the secrets in a file, since whoever reads it later may not have these variables.
    /// The file keeps its length, so that a reader who is following it keeps their place.
    pub fn mask_file(&self, path: &Path) -> io::Result<()> {
        const BLOCK_BYTES: usize = 1 << 20;

        let Some(longest) = self.values.first() else {
            return Ok(());
        };
        let file = files::open_with(File::options().read(true).write(true), path)?;
        let length = file.metadata()?.len() as usize;
        for start in (0..length).step_by(BLOCK_BYTES) {
            // Blocks overlap, so that no secret is split between two.
            let mut block = vec![0; (BLOCK_BYTES + longest.len()).min(length - start)];
            file.read_exact_at(&mut block, start as u64)?;
            for value in &self.values {
                for found in memchr::memmem::find_iter(&block, value) {
                    file.write_all_at("*".repeat(value.len()).as_bytes(), (start + found) as u64)?;
                }
            }
        }
        Ok(())
    }
}

/// The whole value of a variable with a secret-looking name, or the password in an address.
fn secret_in<'v>(name: &str, value: &'v str) -> Option<&'v str> {
    if looks_secret(name) {
        return Some(value);
    }
    let (_, after_scheme) = value.split_once("://")?;
    let (login, _) = after_scheme.split('/').next()?.rsplit_once('@')?;
    Some(login.split_once(':')?.1)
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let last_word = name.rsplit_once('_').map_or("", |(_, last)| last);
    let has_secret_word =
        name.split('_').any(|word| WORDS.contains(&word)) || LAST_WORDS.contains(&last_word);
    has_secret_word && !HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
