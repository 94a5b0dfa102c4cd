//! Keeps text from being taken for a command by a CI runner that reads kittyc's output.
//!
//! GitHub Actions obeys a line that starts with `::`, even after spaces. It and other runners also obey
//! `##[`, `##vso[` and `##teamcity[` anywhere in a line. A backslash in the marker leaves it readable and harmless.

const MARKERS_BEFORE_BRACKET: [&str; 3] = ["##", "##vso", "##teamcity"];
const LONGEST_MARKER: usize = 10;

/// Guards one stream. It remembers the end of what has passed, since a marker may come in two pieces.
#[derive(Default)]
pub struct CiGuard {
    last_characters: String,
    /// The line so far is one colon, after any spaces.
    is_after_leading_colon: bool,
}

impl CiGuard {
    pub fn pass(&mut self, text: &str) -> String {
        let mut guarded = String::with_capacity(text.len());
        // The other stream may have ended the line meanwhile, so each piece counts as the start of one.
        let mut is_line_blank = true;
        for character in text.chars() {
            let ends_marker = match character {
                ':' => self.is_after_leading_colon,
                '[' => ends_in_marker(&self.end_after(&guarded)),
                _ => false,
            };
            if ends_marker {
                guarded.push('\\');
            }
            guarded.push(character);
            self.is_after_leading_colon = is_line_blank && character == ':';
            is_line_blank = match character {
                '\n' | '\r' | '\u{2028}' | '\u{2029}' => true,
                _ => is_line_blank && character.is_whitespace(),
            };
        }
        self.last_characters = self.end_after(&guarded);
        guarded
    }

    /// The end of the stream once this text has passed too.
    fn end_after(&self, text: &str) -> String {
        let joined = self.last_characters.clone() + end_of(text);
        end_of(&joined).to_owned()
    }
}

/// Enough of the end of a text to hold any marker.
fn end_of(text: &str) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(LONGEST_MARKER))..]
}

/// Guards a text that is printed whole.
pub fn guarded(text: &str) -> String {
    CiGuard::default().pass(text)
}

/// Whether a `[` after this text would complete a marker.
pub fn ends_in_marker(text: &str) -> bool {
    MARKERS_BEFORE_BRACKET
        .iter()
        .any(|marker| text.ends_with(marker))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_broken_wherever_the_text_is_split() {
        let text = "é\n \t::error::no\na::b ##vso[task.complete]\n##[group]";
        for (split, _) in text.char_indices() {
            let mut guard = CiGuard::default();
            let guarded = guard.pass(&text[..split]) + &guard.pass(&text[split..]);
            assert!(guarded.contains(" \t:\\:error"), "{guarded}");
            assert!(
                guarded.ends_with("##vso\\[task.complete]\n##\\[group]"),
                "{guarded}"
            );
            assert_eq!(guarded.replace('\\', ""), text);
        }
    }

    #[test]
    fn colons_inside_a_line_stay() {
        let text = "std::fs::read # [a] ## b\n";
        assert_eq!(guarded(text), text);
    }
}
