//! Turns pest's lists of rules into the words that an author would use.

use pest::error::{Error, ErrorVariant, InputLocation};

use crate::MAX_NESTING;
use crate::ast::Span;
use crate::node::Rule;

#[derive(Clone, Debug, PartialEq)]
pub struct SyntaxError {
    pub message: String,
    pub span: Span,
    pub help: Option<String>,
    /// The name and size of the limit that was passed.
    pub limit: Option<(&'static str, usize)>,
}

impl SyntaxError {
    pub(crate) fn new(message: impl Into<String>, span: Span, help: &str) -> Self {
        SyntaxError {
            message: message.into(),
            span,
            help: Some(help.to_owned()),
            limit: None,
        }
    }

    pub(crate) fn too_deep(span: Span) -> Self {
        let message = format!("this is nested deeper than the limit of {MAX_NESTING}");
        SyntaxError {
            limit: Some(("nesting", MAX_NESTING)),
            ..Self::new(message, span, "move a part of it into a function")
        }
    }

    pub(crate) fn too_long(at: usize) -> Self {
        let long = Self::new(
            "this is over the limit of 1 MiB for a policy or an expression",
            at..at,
            "split it",
        );
        SyntaxError {
            limit: Some(("policy_bytes", crate::MAX_BYTES)),
            ..long
        }
    }

    /// `text` ends where the parser was stopped, and `error` counts from `offset`.
    pub(crate) fn from_pest(error: &Error<Rule>, text: &str, offset: usize) -> Self {
        let at = offset + position(error);
        let found = token_at(&text[at..]);
        // With nothing left, the caret belongs after the last token and not on some later line.
        let span = if found.is_empty() {
            end_of_code(text)..end_of_code(text)
        } else {
            at..at + found.len()
        };
        let expected = match &error.variant {
            ErrorVariant::ParsingError {
                positives,
                negatives,
            } if !negatives.contains(&Rule::too_deep) => expectation(positives),
            _ => return Self::too_deep(span),
        };
        let message = match found {
            "" => format!("expected {expected} after this"),
            _ => format!("expected {expected}, found `{found}`"),
        };
        SyntaxError {
            message,
            span,
            help: advice(found, &expected).map(str::to_owned),
            limit: None,
        }
    }
}

pub(crate) fn position(error: &Error<Rule>) -> usize {
    match error.location {
        InputLocation::Pos(at) | InputLocation::Span((at, _)) => at,
    }
}

fn end_of_code(text: &str) -> usize {
    let mut code = text.trim_end();
    while let Some((above, _)) = code
        .rsplit_once('\n')
        .filter(|(_, last)| last.trim().starts_with("//"))
    {
        code = above.trim_end();
    }
    code.len()
}

fn token_at(rest: &str) -> &str {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let in_symbol = |c: char| "=!<>&|?-".contains(c);
    let length = match rest.chars().next() {
        None | Some('\n' | '\r') => Some(0),
        Some(first) if in_word(first) => rest.find(|c| !in_word(c)),
        Some(first) if in_symbol(first) => rest.find(|c| !in_symbol(c)),
        Some(quote @ ('"' | '\'')) => {
            let line = rest.lines().next().unwrap_or(rest);
            Some(line[1..].find(quote).map_or(1, |close| close + 2))
        }
        Some(first) => Some(first.len_utf8()),
    };
    &rest[..length.unwrap_or(rest.len())]
}

const NOTHING_MORE: &str = "nothing more";
const AN_EXPRESSION: &str = "an expression";
const A_DECLARATION: &str = "a declaration";

fn expectation(rules: &[Rule]) -> String {
    let mut words: Vec<String> = Vec::new();
    for word in rules.iter().filter_map(|rule| describe(*rule)) {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    if words.len() > 1 {
        words.retain(|word| word != NOTHING_MORE);
    }
    // These take in the keywords and names that can start them.
    for whole in [A_DECLARATION, AN_EXPRESSION] {
        if words.iter().any(|word| word == whole) {
            words.retain(|word| word == whole || ["`)`", "`]`", "`}`"].contains(&word.as_str()));
        }
    }
    match words.split_last() {
        None => "an operator".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

/// None for what could merely have continued the thing before.
fn describe(rule: Rule) -> Option<String> {
    use Rule::*;
    let words = match rule {
        operator | member | dot | arguments | key | question | semicolon | kw_or | too_deep
        | wording => {
            return None;
        }
        EOI => NOTHING_MORE,
        item_start | enumeration | record_type | union_type | constant | function | test
        | invariant | decision | extension => A_DECLARATION,
        expr | value | argument | element | statement | negate | kw_not | reference => {
            AN_EXPRESSION
        }
        named_rule | rule_start => "a rule (`name: ...`)",
        name | word | binder | pair => "a name",
        field | record_entry => "a field (`name: ...`)",
        parameter => "a parameter (`name: Type`)",
        enum_variant | union_variant => "a variant",
        type_name => "a type",
        arm | pattern => "a pattern",
        text | template => "text in double quotes",
        condition => "`when`",
        reason => "`because`",
        arrow => "`->` and the type of the result",
        colon => "`:`",
        comma => "`,`",
        embed_end => "`}}`",
        equals => "`=`",
        fat_arrow => "`=>`",
        lbrace | fields => "`{`",
        lbracket => "`[`",
        lparen | parameters => "`(`",
        quote => "a closing `\"`",
        rbrace => "`}`",
        rbracket => "`]`",
        rparen => "`)`",
        other => {
            return format!("{other:?}")
                .strip_prefix("kw_")
                .map(|keyword| format!("`{keyword}`"));
        }
    };
    Some(words.to_owned())
}

fn advice(found: &str, expected: &str) -> Option<&'static str> {
    Some(match found {
        "&&" | "&" => "write `and`",
        "||" | "|" => "write `or`",
        "!" => "write `not`",
        "=" | "===" if !expected.contains("`:`") && !expected.contains("`->`") => {
            "compare with `==`"
        }
        _ if found.starts_with(char::is_numeric) && expected == "text in double quotes" => {
            "a list has no index; use `first()`, `last()` or `find`"
        }
        "#" => "a comment starts with `//`",
        "\"" | "'" => "text must be closed on the line where it starts",
        "“" | "”" | "‘" | "’" => "use straight quotes",
        "(" | "[" if !expected.contains(AN_EXPRESSION) => {
            "in a call, write `(` straight after the name"
        }
        _ if expected.contains(A_DECLARATION) => {
            "a declaration starts with `let`, `fn`, `enum`, `type`, `union`, `precedence`, `classify`, \
             `conflicts`, `require`, `extend`, `override`, `test` or `invariant`"
        }
        _ => return None,
    })
}
