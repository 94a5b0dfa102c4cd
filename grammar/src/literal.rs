//! The values of numbers, durations and quoted text.

use crate::SyntaxError;
use crate::ast::{Expr, ExprKind, Span, symbols};

const UNITS: [(&str, i64); 5] = [
    ("ms", 1),
    ("s", 1_000),
    ("m", 60_000),
    ("h", 3_600_000),
    ("d", 86_400_000),
];

/// Reads `90s` or `1h30m`. A number without a unit is not a duration.
pub fn duration_millis(text: &str) -> Option<i64> {
    let mut rest = text;
    let mut total: i64 = 0;
    loop {
        let (digits, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, scale) = UNITS.iter().find(|(unit, _)| tail.starts_with(unit))?;
        total = total.checked_add(digits.parse::<i64>().ok()?.checked_mul(*scale)?)?;
        rest = &tail[unit.len()..];
        if rest.is_empty() {
            return Some(total);
        }
    }
}

pub(crate) fn number(text: &str, span: Span) -> Result<ExprKind, SyntaxError> {
    let digits = text.replace('_', "");
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let too_large =
            |_| SyntaxError::new("this number is too large", span, "numbers have 64 bits");
        return digits.parse().map(ExprKind::Int).map_err(too_large);
    }
    if digits
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        let digits = Expr {
            kind: ExprKind::Text(digits),
            span: span.clone(),
        };
        return Ok(ExprKind::symbol_call(symbols::DECIMAL, span, vec![digits]));
    }
    duration_millis(&digits)
        .map(ExprKind::Millis)
        .ok_or_else(|| {
            SyntaxError::new(
                format!("`{text}` is neither a number nor a duration"),
                span,
                "a duration is a whole number with `ms`, `s`, `m`, `h` or `d`, such as `90s`",
            )
        })
}

/// Text in single quotes has no escapes, which suits regular expressions.
pub(crate) fn text(quoted: &str, start: usize) -> Result<String, SyntaxError> {
    let inner = &quoted[1..quoted.len() - 1];
    if quoted.starts_with('\'') {
        Ok(inner.to_owned())
    } else {
        unescape(inner, start + 1)
    }
}

pub(crate) fn unescape(written: &str, start: usize) -> Result<String, SyntaxError> {
    let mut text = String::with_capacity(written.len());
    let mut characters = written.char_indices();
    while let Some((at, character)) = characters.next() {
        text.push(match character {
            '\\' => match characters.next().map_or('\\', |(_, escaped)| escaped) {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                same @ ('\\' | '"' | '\'') => same,
                other => {
                    return Err(SyntaxError::new(
                        format!("`\\{other}` is not an escape"),
                        start + at..start + at + 1 + other.len_utf8(),
                        "write `\\\\` for a backslash, or use single quotes, which have no escapes",
                    ));
                }
            },
            plain => plain,
        });
    }
    Ok(text)
}
