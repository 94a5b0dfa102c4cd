//! Sizes past which kittyc refuses at once, and does not run out of time or memory later.

use crate::{Code, Diagnostic};

pub const MIB: usize = 1 << 20;
pub const SOURCE_BYTES: usize = 16 * MIB;
pub const LOG_LINE_BYTES: usize = 16 * MIB;
pub const STEP_OUTPUT_BYTES: usize = MIB;
pub(crate) const NESTING: usize = kittyc_grammar::MAX_NESTING;
pub(crate) const YAML_NODES: usize = 1_000_000;
pub(crate) const YAML_TEXT_BYTES: usize = 64 * MIB;

pub fn exceeded(message: String, name: &str, limit: usize) -> Diagnostic {
    Diagnostic::new(Code::LimitExceeded, message).detail("limit", name).detail("maximum", limit)
}
