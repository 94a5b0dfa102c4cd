//! What a scalar means, and where each character of its value stands in the file.

use super::{Kind, Node, Style};
use crate::source::Placement;

pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

pub fn integer(text: &str) -> Option<i64> {
    let whole = text
        .split_once('.')
        .filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
    whole.map_or(text, |(whole, _)| whole).trim().parse().ok()
}

/// What a YAML 1.1 reader would take this unquoted text for, if not text.
pub fn mistaken_for(text: &str) -> Option<&'static str> {
    if boolean(text).is_some() {
        return Some("a boolean");
    }
    if text == "=" {
        return Some("a special value");
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let digits =
        |part: &str, radix| !part.is_empty() && part.chars().all(|c| c.is_digit(radix) || c == '_');
    let base_sixty = |part: &str| part.split(':').all(|group| digits(group, 10));
    let is_number = match unsigned.split_once('.') {
        Some(("", "inf" | "Inf" | "INF" | "nan" | "NaN" | "NAN")) => true,
        Some(("", fraction)) => digits(fraction, 10),
        Some((whole, rest)) => {
            let fraction = ["e+", "e-", "E+", "E-"]
                .iter()
                .find_map(|e| rest.split_once(e))
                .map_or(rest, |p| p.0);
            base_sixty(whole) && (fraction.is_empty() || digits(fraction, 10))
        }
        None => match unsigned.strip_prefix('0') {
            Some(rest) if rest.starts_with('x') => digits(&rest[1..], 16),
            Some(rest) if rest.starts_with('b') => digits(&rest[1..], 2),
            Some(rest) => rest.is_empty() || digits(rest, 8),
            None => base_sixty(unsigned),
        },
    };
    let is_date =
        text.as_bytes().get(4) == Some(&b'-') && text.parse::<jiff::civil::DateTime>().is_ok();
    if is_number {
        Some("a number")
    } else {
        is_date.then_some("a date")
    }
}

impl Placement {
    pub(crate) fn of(node: &Node, file: &str) -> Self {
        let mut placement = Placement {
            jumps: vec![(0, node.range.start)],
            end: node.range.end,
        };
        let Kind::Scalar(value, style) = &node.kind else {
            return placement;
        };
        let written = &file[node.range.clone()];
        let quote = written
            .chars()
            .next()
            .filter(|first| *style == Style::Quoted && "\"'".contains(*first));
        let mut rest = &written[quote.map_or(0, char::len_utf8)..];
        // Blank space may be folded or added, but every other character has its own place, in order.
        for (offset, character) in value.char_indices().filter(|(_, c)| !c.is_whitespace()) {
            rest = skip_blank(rest, quote);
            let (from, to) = placement.jumps[placement.jumps.len() - 1];
            let at = node.range.end - rest.len();
            if at + from != to + offset {
                placement.jumps.push((offset, at));
            }
            let length = match (quote, rest.as_bytes()) {
                (Some('"'), [b'\\', b'x', ..]) => 4,
                (Some('"'), [b'\\', b'u', ..]) => 6,
                (Some('"'), [b'\\', b'U', ..]) => 10,
                (Some('"'), [b'\\', ..]) | (Some('\''), [b'\'', ..]) => 2,
                _ => character.len_utf8(),
            };
            rest = rest.get(length..).unwrap_or("");
        }
        placement
    }
}

fn skip_blank(mut rest: &str, quote: Option<char>) -> &str {
    loop {
        rest = rest.trim_start();
        let escaped = rest.strip_prefix('\\').filter(|_| quote == Some('"'));
        match escaped.and_then(|escaped| escaped.strip_prefix(['n', 'r', 't', ' ', '\n', '\r'])) {
            Some(after) => rest = after,
            None => return rest,
        }
    }
}
