//! Sizes past which kittyc refuses at once, and does not run out of time or memory later.

use crate::{Code, Diagnostic};

pub const MIB: usize = 1 << 20;
pub const SOURCE_BYTES: usize = 16 * MIB;
pub const LOG_LINE_BYTES: usize = 16 * MIB;
pub const STEP_OUTPUT_BYTES: usize = MIB;
/// Of any other file that kittyc reads whole.
#[doc(hidden)]
pub const FILE_BYTES: usize = 64 * MIB;
/// Of one message to the language server. It holds a whole file, with JSON's escapes.
#[doc(hidden)]
pub const EDITOR_MESSAGE_BYTES: usize = 4 * SOURCE_BYTES;
pub(crate) const NESTING: usize = kittyc_grammar::MAX_NESTING;
/// Of a definition with all that it calls. This bounds the evaluator's stack.
pub(crate) const CALL_NESTING: usize = 2 * NESTING;
pub(crate) const YAML_NODES: usize = 1_000_000;
pub(crate) const YAML_TEXT_BYTES: usize = 64 * MIB;
/// Of one text or list that a policy builds.
pub(crate) const VALUE_BYTES: usize = 16 * MIB;
/// Of the broken rules in one answer of a `require` or a `conflicts`.
pub(crate) const VIOLATIONS: usize = 100_000;
/// Of all that those violations quote. It is about 32 MiB of text, or half a million small values.
pub(crate) const VIOLATIONS_WEIGHT: usize = 1 << 19;
/// Of JSON from outside that is parsed whole. A value takes many times the memory of its text.
#[doc(hidden)]
pub const JSON_VALUES: usize = 1_000_000;
/// A second or two of one evaluation.
pub(crate) const FUEL: usize = 100_000_000;
/// Of groups and calls inside each other.
pub(crate) const STEP_NESTING: usize = 16;
/// Of a mission that uses others, with a copy of their steps for each `uses`.
pub(crate) const STEPS_WITH_CALLS: usize = 20_000;
/// The default of `max_items`.
pub(crate) const ITEMS: usize = 100;
/// Of a type that an answer or an input has.
pub(crate) const TYPE_PARTS: usize = 10_000;
const MISTAKES: usize = kittyc_grammar::MAX_MISTAKES;

/// Lists only so many mistakes, but never lets warnings crowd out the error that refuses a file.
pub(crate) fn report(listed: &mut Vec<Diagnostic>, mistake: Diagnostic) {
    if listed.len() < MISTAKES {
        listed.push(mistake);
    } else if listed.len() == MISTAKES
        || (mistake.is_error() && !listed.last().is_some_and(Diagnostic::is_error))
    {
        listed.push(mistake.note(format!(
            "there are over {MISTAKES} mistakes here, and the rest are not listed"
        )));
    }
}

pub(crate) fn is_full(listed: &[Diagnostic]) -> bool {
    listed.len() > MISTAKES
}

/// Whether JSON has more than `JSON_VALUES` values, by a count of its commas and brackets outside strings.
#[doc(hidden)]
pub fn has_too_many_values(json: &[u8]) -> bool {
    if json.len() <= JSON_VALUES {
        return false;
    }
    let mut values = 1;
    let mut is_in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => values += 1,
            _ => {}
        }
    }
    values > JSON_VALUES
}

pub fn exceeded(message: String, name: &str, limit: usize) -> Diagnostic {
    Diagnostic::new(Code::LimitExceeded, message)
        .detail("limit", name)
        .detail("maximum", limit)
}
