//! Splits a text into the words and signs that terms are made of.

use std::ops::Range;

/// What stands between a token and the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    None,
    Space,
    Paragraph,
}

/// Scripts without spaces have a token for each character.
pub fn is_in_word(character: char) -> bool {
    character == '_'
        || (character.is_alphanumeric() && !('\u{2e80}'..'\u{ac00}').contains(&character))
}

/// Words and single signs, in lower case.
pub fn for_each_token(text: &str, mut visit: impl FnMut(&[u8], Range<usize>, Gap)) {
    // This moves no byte. Other letters may change their length, so they are lowered token by token.
    let text = text.to_ascii_lowercase();
    let bytes = text.as_bytes();
    let mut at = 0;
    let mut is_spaced = false;
    let mut newlines = 0;
    while let Some(first) = text[at..].chars().next() {
        let start = at;
        at += first.len_utf8();
        if first.is_whitespace() {
            is_spaced = true;
            newlines += usize::from(first == '\n');
            continue;
        }
        let mut is_ascii = first.is_ascii();
        // At the edge of a word, `_` is Markdown's emphasis.
        if first != '_' && is_in_word(first) {
            at += bytes[at..]
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
                .count();
            if bytes.get(at).is_some_and(|byte| !byte.is_ascii()) {
                is_ascii = false;
                at += text[at..]
                    .find(|c| !is_in_word(c))
                    .unwrap_or(text.len() - at);
            }
            at -= bytes[start..at]
                .iter()
                .rev()
                .take_while(|byte| **byte == b'_')
                .count();
        }
        let mut token = &bytes[start..at];
        let lowered;
        if !is_ascii {
            lowered = text[start..at].to_lowercase().replace('’', "'");
            token = lowered.as_bytes();
        }
        visit(
            token,
            start..at,
            if newlines > 1 {
                Gap::Paragraph
            } else if is_spaced {
                Gap::Space
            } else {
                Gap::None
            },
        );
        is_spaced = false;
        newlines = 0;
    }
}
