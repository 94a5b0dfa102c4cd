//! Makes two occurrences of one fault read alike.

use std::sync::LazyLock;

use regex::Regex;

const SIGNATURE_BYTES: usize = 300;

/// The text without what differs between two occurrences of one fault.
pub fn normalized(text: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        // Unicode's own classes take milliseconds to compile.
        let rules = [
            (
                r"[0-9]{4}(-[0-9]{2}){2}[T ][0-9]{2}(:[0-9]{2}){2}(\.[0-9]+)?(Z|[+-][0-9]{2}:?[0-9]{2})?",
                "<TS>",
            ),
            (
                r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
                "<UUID>",
            ),
            (r#""[^"]*""#, "<STR>"),
            // An apostrophe inside a word opens nothing.
            (r"\B'[^']*'\B", "<STR>"),
            (r"#[0-9]+", "#<N>"),
            (
                r"[[:word:][:^ascii:].+/-]*/[[:word:][:^ascii:].+/-]+",
                "<PATH>",
            ),
            (r"\b(0x[[:xdigit:]]+|[[:xdigit:]]{8,})\b", "<HASH>"),
            (r"\b[0-9]+(\.[0-9]+)?", "<N>"),
            (r"\s+", " "),
        ];
        rules
            .into_iter()
            .filter_map(|(pattern, name)| Some((Regex::new(pattern).ok()?, name)))
            .collect()
    });
    let blanked = RULES.iter().fold(text.to_owned(), |text, (pattern, name)| {
        pattern.replace_all(&text, *name).into_owned()
    });
    // In JSON, the strings are all that tells one error from another.
    let is_json = text.trim_start().starts_with(['{', '[']) && text.contains("\":");
    if text.contains(['"', '\'']) && (is_json || !blanked.contains(char::is_lowercase)) {
        return normalized(&text.replace(['"', '\''], ""));
    }
    let text = blanked.trim();
    // Two long errors may start alike, as two test runs do, and differ only at the end.
    if text.len() > SIGNATURE_BYTES {
        format!(
            "{} ... {}",
            &text[..text.floor_char_boundary(SIGNATURE_BYTES / 2)],
            &text[text.ceil_char_boundary(text.len() - SIGNATURE_BYTES / 2)..]
        )
    } else {
        text.to_owned()
    }
}
