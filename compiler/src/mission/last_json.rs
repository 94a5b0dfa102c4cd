//! Finds an agent's answer among its prose.
//!
//! Whatever looks like an answer and comes last is the answer, even if it is malformed. An earlier one is only
//! a draft, and to fall back on it could turn a refusal into an approval.

use serde::de::IgnoredAny;

/// What the answer looks like, going by its type.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Object,
    List,
    /// A number, a `Bool` or a variant.
    Word,
    Text,
}

/// Markdown's marks around a value, and the end of a sentence.
const DECORATION: [char; 6] = [' ', '\t', '\r', '`', '*', '.'];

/// None if the whole message is to be read: it is JSON itself, or holds none.
pub fn last_json(message: &str, wanted: Wanted) -> Option<&str> {
    if is_json(message) {
        return None;
    }
    let mut last = None;
    let mut rest = message;
    while let Some(block) = next_block(rest) {
        last = last_in_prose(block.prose_before, wanted).or(last);
        if block.language.eq_ignore_ascii_case("json")
            || (block.language.is_empty() && holds_json(block.text))
        {
            last = Some(block.text);
        }
        rest = block.rest;
    }
    last_in_prose(rest, wanted).or(last)
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn holds_json(text: &str) -> bool {
    is_json(text) || starts_like_json(text.trim_start())
}

/// A fenced block of Markdown.
struct Block<'m> {
    prose_before: &'m str,
    language: &'m str,
    text: &'m str,
    rest: &'m str,
}

/// A block that is never closed goes on to the end.
fn next_block(message: &str) -> Option<Block<'_>> {
    let (prose_before, opening, inside) = split_at_fence(message)?;
    let (text, _, rest) = split_at_fence(inside).unwrap_or((inside, "", ""));
    let language = opening.trim().trim_start_matches('`').trim();
    Some(Block {
        prose_before,
        language,
        text,
        rest,
    })
}

/// The text before the first fence, the fence's line, and the text after it.
fn split_at_fence(text: &str) -> Option<(&str, &str, &str)> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let words = line.trim_start();
        if words.starts_with("```") && !words.trim_start_matches('`').contains('`') {
            return Some((&text[..start], line, &text[start + line.len()..]));
        }
        start += line.len();
    }
    None
}

fn last_in_prose(prose: &str, wanted: Wanted) -> Option<&str> {
    match wanted {
        Wanted::Object => last_in_brackets(prose, '{'),
        Wanted::List => last_in_brackets(prose, '['),
        Wanted::Word => {
            last_line(prose).filter(|line| is_json(line) || !line.contains([' ', '!', '?', ':']))
        }
        Wanted::Text => last_line(prose).filter(|line| line.starts_with('"') && is_json(line)),
    }
}

/// Without a label such as `Answer:` before it.
fn last_line(prose: &str) -> Option<&str> {
    let line = prose.trim_end().lines().last()?.trim_matches(DECORATION);
    match line.split_once(':') {
        Some((_, value)) if !is_json(line) => Some(value.trim_matches(DECORATION)),
        _ => Some(line),
    }
}

/// The last value that opens with this bracket and is no part of another.
fn last_in_brackets(prose: &str, bracket: char) -> Option<&str> {
    let mut last = None;
    let mut position = 0;
    while let Some(distance) = prose[position..].find(['{', '[']) {
        let start = position + distance;
        let (before, rest) = prose.split_at(start);
        // `args["key"]` and `args[0]` are code.
        let is_an_index = rest.starts_with('[')
            && before.ends_with(|c: char| c.is_alphanumeric() || "_])".contains(c));
        let value = if is_an_index {
            None
        } else if starts_like_json(rest) {
            Some(up_to_closing_bracket(rest))
        } else {
            plain_list_on_its_own(before, rest)
        };
        if rest.starts_with(bracket) {
            last = value.or(last);
        }
        position = start + value.map_or(1, str::len);
    }
    last
}

fn starts_like_json(text: &str) -> bool {
    match text.split_at_checked(1) {
        Some(("{", inside)) => inside.trim_start().starts_with(['"', '}']),
        Some(("[", inside)) => inside.trim_start().starts_with(['"', '{']),
        _ => false,
    }
}

/// A list such as `[]` or `[1]`. Markdown has these as check boxes and footnotes, so it counts only if it has a
/// line to itself, or the rest of a line after a colon.
fn plain_list_on_its_own<'p>(before: &str, rest: &'p str) -> Option<&'p str> {
    let before = before.trim_end_matches([' ', '\t', '`', '*']);
    if !rest.starts_with('[') || !(before.is_empty() || before.ends_with(['\n', ':'])) {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
    let is_valid = values.next()?.is_ok();
    let (list, after) = rest.split_at(values.byte_offset());
    let after = after.trim_start_matches(DECORATION);
    (is_valid && (after.is_empty() || after.starts_with('\n'))).then_some(list)
}

/// The text up to the bracket that closes its first one, or all of it if there is none.
fn up_to_closing_bracket(text: &str) -> &str {
    let mut depth = 0;
    let mut is_in_string = false;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' if is_in_string => _ = characters.next(),
            '"' => is_in_string = !is_in_string,
            '{' | '[' if !is_in_string => depth += 1,
            '}' | ']' if !is_in_string && depth == 1 => return &text[..=at],
            '}' | ']' if !is_in_string => depth -= 1,
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(message: &str, wanted: Wanted) -> Option<&str> {
        last_json(message, wanted).map(str::trim)
    }

    #[test]
    fn a_malformed_answer_does_not_give_way_to_a_draft() {
        for (message, answer) in [
            (
                r#"First {"ok": true}. Final: {"ok": false,}"#,
                r#"{"ok": false,}"#,
            ),
            (
                "```json\n{\"ok\": true}\n```\nMy answer: {\"ok\": false}",
                r#"{"ok": false}"#,
            ),
            (
                r#"So: {"ok": false, was: {"ok": true}}"#,
                r#"{"ok": false, was: {"ok": true}}"#,
            ),
            (r#"{"ok": true} or rather {"ok": fa"#, r#"{"ok": fa"#),
            ("{\"ok\": true}\n```json\n{\"ok\": fa", r#"{"ok": fa"#),
        ] {
            assert_eq!(found(message, Wanted::Object), Some(answer));
        }
    }

    #[test]
    fn brackets_of_prose_and_code_are_no_answer() {
        for (message, answer) in [
            ("[\"a.rs\"]\n\nNext:\n- [ ] fix it", Some(r#"["a.rs"]"#)),
            (r#"They are ["a]"]; x["key"] fails"#, Some(r#"["a]"]"#)),
            ("Answer: `[]`.\n[1] A footnote, see [2].", Some("[]")),
            ("[3, 4]\n```rust\nlet a = [\"x\"];\n```", Some("[3, 4]")),
            ("I could not.\n- [ ] get access", None),
            ("I failed: args[0] is missing", None),
        ] {
            assert_eq!(found(message, Wanted::List), answer, "{message}");
        }
    }

    #[test]
    fn a_single_value_stands_on_the_last_line() {
        assert_eq!(found("I counted them.\n3", Wanted::Word), Some("3"));
        assert_eq!(
            found("It crashes.\n\nKind: **bug**.", Wanted::Word),
            Some("bug")
        );
        assert_eq!(found("There are 3, I think", Wanted::Word), None);
        assert_eq!(found("Two lines\nof text", Wanted::Text), None);
        assert_eq!(
            found("Here it is:\n\"a: b\"", Wanted::Text),
            Some("\"a: b\"")
        );
    }
}
