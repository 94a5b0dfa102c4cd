//! Values as they are spelt on disk: hashes, file names, YAML, Markdown and shell words.

use std::io::{self, BufRead};

pub use kittyc_compiler::quoted;
use sha2::{Digest, Sha256};

/// Enough of an error, or of a tool's input, to know it again.
pub const EXCERPT_BYTES: usize = 2000;

pub fn excerpt(text: &str) -> String {
    text[..text.floor_char_boundary(EXCERPT_BYTES)].to_owned()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    base16ct::lower::encode_string(&Sha256::digest(bytes))
}

pub fn sha256_of_stream(mut reader: impl BufRead) -> io::Result<String> {
    let mut hasher = Sha256::new();
    loop {
        let block = reader.fill_buf()?;
        if block.is_empty() {
            break;
        }
        hasher.update(block);
        let length = block.len();
        reader.consume(length);
    }
    Ok(base16ct::lower::encode_string(&hasher.finalize()))
}

/// Any text as one file name, by Spec Kitty's recipe. Different texts get different names.
pub fn safe_name(text: &str) -> String {
    let runs = text
        .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
        .filter(|run| !run.is_empty());
    let safe = runs
        .collect::<Vec<_>>()
        .join("_")
        .trim_matches(['.', '_'])
        .replace("..", "__");
    if safe != text || safe.len() > 128 || safe.is_empty() {
        return name_with_hash(&safe, text);
    }
    safe
}

/// The start of a name of ASCII characters, and a hash of the text that it stands for.
pub fn name_with_hash(name: &str, text: &str) -> String {
    format!("{}-{}", &name[..name.len().min(115)], &sha256(text)[..12])
}

/// YAML that Python's readers take as it was meant.
pub fn yaml(value: &impl serde::Serialize) -> String {
    let value = serde_json::json!(value);
    // JSON is YAML too.
    serde_saphyr::to_string(&value).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// Text that stays text in Markdown, whatever it holds.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// The text with each run of blank space, line breaks included, as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
