//! Finds the name that was probably meant.

use std::sync::LazyLock;

use regex::Regex;

use crate::Span;

/// A name that stands for one that is not written yet. Every candidate would fit in its place.
pub(crate) const HOLE: &str = "kittyc_hole";

pub(crate) struct Nearest<'c> {
    pub name: &'c str,
    /// It is very close, and no other candidate is as close.
    pub certain: bool,
    /// It is the only candidate that is one slip of the fingers away, so it is safe to write in.
    pub is_slip: bool,
}

fn folded(name: &str) -> String {
    name.chars()
        .filter(|c| !matches!(c, '-' | '_' | ' '))
        .flat_map(char::to_lowercase)
        .collect()
}

pub(crate) fn nearest<'c>(
    written: &str,
    candidates: impl IntoIterator<Item = &'c str>,
) -> Option<Nearest<'c>> {
    const LONGEST_NAME: usize = 200;
    let plain = Some(folded(written)).filter(|plain| plain.len() <= LONGEST_NAME)?;
    let length = plain.chars().count();
    let reach = (length / 3).max(1);
    let mut close: Vec<(usize, &str)> = candidates
        .into_iter()
        .filter(|name| *name != written && name.len().abs_diff(written.len()) <= reach + 3)
        .map(|name| (folded(name), name))
        .filter(|(other, _)| other.chars().count().abs_diff(length) <= reach)
        .map(|(other, name)| (strsim::osa_distance(&plain, &other), name))
        .filter(|(distance, _)| *distance <= reach && *distance < length)
        .collect();
    close.sort();
    close.dedup();
    let (distance, name) = *close.first()?;
    let slip = match length {
        0..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    // `step-3` for `step-4` is as likely to be a step that is missing.
    let same_digits = written
        .matches(char::is_numeric)
        .eq(name.matches(char::is_numeric));
    let alone = close.get(1).is_none_or(|(next, _)| *next > distance);
    let has_rival = close[1..].iter().any(|(distance, _)| *distance <= 1);
    let certain = distance <= slip && alone && same_digits;
    Some(Nearest {
        name,
        certain,
        is_slip: certain && !has_rival && is_slip(written, name),
    })
}

/// Whether one letter is wrong, missing, extra or swapped. A part of one letter, as in `test-a`,
/// tells siblings apart, so a change to it is no slip.
fn is_slip(written: &str, meant: &str) -> bool {
    strsim::osa_distance(written, meant) == 1 && single_letters(written) == single_letters(meant)
}

/// The parts of a name that are one letter long: the `a` of `test-a`, `test1a` and `testA`.
fn single_letters(name: &str) -> Vec<&str> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\p{Lu}+\p{Ll}*|\p{Ll}+").expect("the pattern is valid"));
    PART.find_iter(name)
        .map(|part| part.as_str())
        .filter(|part| part.chars().count() == 1)
        .collect()
}

/// Whether `name` is already an item of the list that holds `span`, be it `[a, b]` or `- a` lines.
pub(crate) fn is_listed_beside(span: &Span, name: &str) -> bool {
    let text = span.source.text();
    let before = &text[..span.range.start];
    let after = &text[span.range.end..];
    let is_name = |item: &str| {
        let item = item.split('#').next().unwrap_or(item);
        item.trim()
            .trim_start_matches("- ")
            .trim_matches(['"', '\'', ' '])
            == name
    };
    let bracket_before = before
        .rfind(['[', ']'])
        .filter(|at| before[*at..].starts_with('['));
    if let Some(open) = bracket_before {
        let rest = after.split(']').next().unwrap_or(after);
        return before[open + 1..]
            .split(',')
            .chain(rest.split(','))
            .any(is_name);
    }
    let is_in_list = |line: &&str| {
        let line = line.trim();
        line.is_empty() || line.starts_with('#') || (line.starts_with('-') && !line.contains(": "))
    };
    let above = before.rsplit('\n').take_while(is_in_list);
    let below = after.split('\n').take_while(is_in_list);
    above.chain(below).any(is_name)
}

/// `token` with another name in it, keeping its quotes and adding them where the name needs them.
pub(crate) fn respell(token: &str, old: &str, new: &str) -> Option<String> {
    let plain = new
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./".contains(c))
        && !new.starts_with('-');
    if token.trim_matches(['"', '\'']) != old {
        return None;
    }
    Some(if plain {
        token.replacen(old, new, 1)
    } else {
        serde_json::Value::from(new).to_string()
    })
}
