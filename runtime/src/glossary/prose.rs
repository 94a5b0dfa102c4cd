//! Which parts of a Markdown text are prose, and the sentence around a word.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

use crate::encoding::one_line;

/// How far a sentence, a line or a path is followed on each side of a word.
const REACH_BYTES: usize = 320;

/// A slash also joins words in prose, as in "and/or". After one of these it makes a path.
const USUAL_FOLDERS: [&str; 14] = [
    "app",
    "bin",
    "cmd",
    "config",
    "crates",
    "docs",
    "internal",
    "kitty-specs",
    "lib",
    "packages",
    "pkg",
    "scripts",
    "src",
    "tests",
];

pub struct Prose<'t> {
    text: &'t str,
    /// All but code, comments, markup and the addresses of links, in order.
    stretches: Vec<Range<usize>>,
}

impl<'t> Prose<'t> {
    pub fn of(text: &'t str) -> Prose<'t> {
        let mut stretches = Vec::new();
        let mut is_skipping = false;
        for (event, range) in Parser::new(text).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    // Plain text and reStructuredText indent prose too, and code seldom ends as a sentence does.
                    let ends_as_sentence = text[range].trim_end().ends_with(['.', '?', '!']);
                    is_skipping = kind.is_fenced() || !ends_as_sentence;
                }
                Event::Start(Tag::HtmlBlock) => {
                    let block = text[range.clone()].trim_start();
                    is_skipping = ["<!--", "<pre", "<script", "<style"]
                        .iter()
                        .any(|start| block.starts_with(start));
                    if block.starts_with("<!--")
                        && let Some((_, after_comment)) = block.split_once("-->")
                    {
                        stretches.push(range.end - after_comment.len()..range.end);
                    }
                }
                Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock) => is_skipping = false,
                Event::Text(_) | Event::Html(_) if !is_skipping => stretches.push(range),
                _ => {}
            }
        }
        Prose { text, stretches }
    }

    /// Whether the word at this place is in a sentence, and not in code, a path or a name such as `os.replace()`.
    pub fn holds(&self, place: &Range<usize>) -> bool {
        let at = self
            .stretches
            .partition_point(|stretch| stretch.end <= place.start);
        let is_text = self
            .stretches
            .get(at)
            .is_some_and(|stretch| stretch.start <= place.start);
        is_text && !is_in_path_or_name(self.text, place)
    }
}

/// The text before a place and the text after it, as far as they are followed.
pub fn sides<'t>(text: &'t str, place: &Range<usize>) -> (&'t str, &'t str) {
    let start = text.ceil_char_boundary(place.start.saturating_sub(REACH_BYTES));
    let end = text.floor_char_boundary(place.end + REACH_BYTES);
    (&text[start..place.start], &text[place.end..end])
}

/// The place, widened on each side up to the first character that `is_edge` takes.
pub fn widened<'t>(text: &'t str, place: &Range<usize>, is_edge: impl Fn(char) -> bool) -> &'t str {
    let (before, after) = sides(text, place);
    let leading = before.rsplit(&is_edge).next().unwrap_or_default();
    let trailing = after.split(&is_edge).next().unwrap_or_default();
    &text[place.start - leading.len()..place.end + trailing.len()]
}

fn is_in_path_or_name(text: &str, place: &Range<usize>) -> bool {
    if text[place.end..].starts_with("()") {
        return true;
    }
    let is_edge = |c: char| !c.is_alphanumeric() && !"/\\._-~:".contains(c);
    let whole = widened(text, place, is_edge).trim_end_matches(['.', ':', '_']);
    // The word may have dots or slashes of its own, as `node.js` has.
    let word = &text[place.clone()];
    let Some((before, after)) = whole.split_once(word) else {
        return false;
    };
    let has_member = |part: &str| {
        let mut after_dots = part.split('.').skip(1);
        after_dots.any(|member| member.starts_with(|c: char| c.is_ascii_lowercase()))
    };
    let is_member =
        before.ends_with('.') && !before.ends_with("..") && word.starts_with(char::is_lowercase);
    let is_flag = before.starts_with("--") && !before.starts_with("---");
    let is_qualified = before.contains("::") || after.contains("::");
    if is_member || is_flag || is_qualified || has_member(before) || has_member(after) {
        return true;
    }
    if !before.contains(['/', '\\']) && !after.contains(['/', '\\']) {
        return false;
    }
    let first_folder = whole.split('/').next().unwrap_or_default();
    whole.starts_with(['/', '.', '~'])
        || whole.ends_with('/')
        || whole.contains(['\\', '_', ':'])
        || USUAL_FOLDERS.contains(&first_folder)
}

/// Whether the word stands alone in quotes. The text then talks about the word, and does not use it.
pub fn is_quoted_alone(text: &str, place: &Range<usize>) -> bool {
    let after = text[place.end..].trim_start_matches([',', '.']);
    text[..place.start].ends_with(['"', '“']) && after.starts_with(['"', '”'])
}

/// The sentence around a place, on one line.
pub fn sentence(text: &str, place: &Range<usize>) -> String {
    // The end of a sentence, a blank line, or the start of an item, a heading or a table's cell.
    static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| {
        let boundary = r"(?m-u)[.!?](\s|(?u:\u{a0}))|\n\s*\n|^[ \t]*([-*+>]|#+|\d+\.)[ \t]|\|";
        Regex::new(boundary).expect("the pattern is valid")
    });
    let (before, after) = sides(text, place);
    let reach = place.start - before.len()..place.end + after.len();
    let start = match BOUNDARY.find_iter(before).last() {
        Some(boundary) => reach.start + boundary.end(),
        None => reach.start,
    };
    let end = match BOUNDARY.find_at(&text[..reach.end], place.end) {
        Some(boundary) if boundary.as_str().starts_with(['.', '!', '?']) => boundary.start() + 1,
        Some(boundary) => boundary.start(),
        None => reach.end,
    };
    one_line(&text[start..end])
}
