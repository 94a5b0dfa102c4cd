//! The syntax of the policy language: text to a spanned tree, and text to formatted text.
//! It knows nothing of types, YAML or files.

pub mod ast;
mod expression;
mod format;
mod item;
mod literal;
mod node;
mod parse;
mod reader;
mod syntax_error;
mod type_name;

pub use format::{format, tokens};
pub use literal::duration_millis;
#[doc(hidden)]
pub use parse::parse_type;
pub use parse::{parse, parse_embedded, parse_expression};
pub use syntax_error::SyntaxError;

/// How deep brackets, operators and conditionals may nest. `policy.pest` holds the same number.
pub const MAX_NESTING: usize = 128;
/// Of a file or one expression. Parsing takes up to 250 bytes of memory for each.
const MAX_BYTES: usize = 1 << 20;
/// Reading stops after this many syntax errors.
pub const MAX_MISTAKES: usize = 1000;
