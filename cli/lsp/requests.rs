//! The answer to each request.

use std::path::Path;
use std::sync::Arc;

use kittyc_compiler::{Compiler, Source};
use serde_json::{Value, json};

use super::convert::{self, location, offset, range};
use super::workspace::Workspace;
use crate::target;

const COMPLETION_PROPERTY: u8 = 10;
const COMPLETION_VALUE: u8 = 12;
const SYMBOL_FUNCTION: u8 = 12;
const SYMBOL_STRUCT: u8 = 23;

struct Request<'a> {
    compiler: &'a Compiler,
    path: &'a Path,
    source: Arc<Source>,
    offset: usize,
    params: &'a Value,
}

/// None for a method that the server does not have. Where there is nothing to say, the answer is null.
pub fn answer(
    workspace: &mut Workspace,
    method: &str,
    params: &Value,
) -> Option<Result<Value, String>> {
    let handler: fn(&Request) -> Option<Result<Value, String>> =
        match method.strip_prefix("textDocument/").unwrap_or(method) {
            "shutdown" => |_| None,
            "completion" => |request| request.completion().map(Ok),
            "hover" => |request| {
                let (span, text) = request.compiler.hover(request.path, request.offset)?;
                Some(Ok(
                    json!({"range": range(&span), "contents": {"kind": "markdown", "value": text}}),
                ))
            },
            "definition" => |request| {
                location(
                    &request
                        .compiler
                        .mention_at(request.path, request.offset)?
                        .definition,
                )
                .map(Ok)
            },
            "references" => |request| request.references().map(Ok),
            "prepareRename" => |request| {
                Some(Ok(range(
                    request.compiler.renamable(request.path, request.offset)?,
                )))
            },
            "rename" => |request| {
                let edits = request.compiler.rename(
                    request.path,
                    request.offset,
                    request.params["newName"]
                        .as_str()?
                        .trim_matches(['"', '\'']),
                );
                Some(edits.map(|edits| {
                    convert::edits(edits.iter().map(|(span, text)| (span, text.as_str())))
                }))
            },
            "documentSymbol" => |request| Some(Ok(request.symbols())),
            "formatting" => |request| request.formatting().map(Ok),
            "codeAction" => |request| Some(Ok(request.quick_fixes())),
            _ => return None,
        };
    let answer = workspace.file(params).and_then(|(path, compiler)| {
        let source = compiler.source(&path).value?;
        handler(&Request {
            compiler,
            path: &path,
            offset: offset(&source, &params["position"]),
            source,
            params,
        })
    });
    Some(answer.unwrap_or(Ok(Value::Null)))
}

impl Request<'_> {
    fn completion(&self) -> Option<Value> {
        let (word, completions) = self.compiler.completions(self.path, self.offset)?;
        let has_colon = self.source.text()[word.range.end..].starts_with(':');
        let item = |completion: &kittyc_compiler::Completion| {
            let text = if completion.is_key && !has_colon {
                format!("{}: ", completion.label)
            } else {
                completion.label.clone()
            };
            let kind = if completion.is_key {
                COMPLETION_PROPERTY
            } else {
                COMPLETION_VALUE
            };
            json!({"label": completion.label, "kind": kind, "documentation": completion.doc, "textEdit": {"range": range(&word), "newText": text}})
        };
        Some(completions.iter().map(item).collect())
    }

    fn references(&self) -> Option<Value> {
        let definition = &self.compiler.mention_at(self.path, self.offset)?.definition;
        let places = self.compiler.references(self.path, self.offset);
        Some(
            places
                .iter()
                .filter(|place| {
                    *place != definition || self.params["context"]["includeDeclaration"] != false
                })
                .filter_map(location)
                .collect(),
        )
    }

    fn symbols(&self) -> Value {
        let symbol = |symbol: &kittyc_compiler::Symbol| {
            let kind = if symbol.is_type {
                SYMBOL_STRUCT
            } else {
                SYMBOL_FUNCTION
            };
            json!({"name": symbol.name, "detail": symbol.detail, "kind": kind, "range": range(&symbol.span), "selectionRange": range(&symbol.span)})
        };
        self.compiler
            .symbols(self.path)
            .iter()
            .map(symbol)
            .collect()
    }

    fn formatting(&self) -> Option<Value> {
        let formatted = target::format(&self.source).value?;
        let edit = json!({"range": range(&self.source.span(0..self.source.text().len())), "newText": formatted});
        Some(Vec::from_iter((formatted != self.source.text()).then_some(edit)).into())
    }

    fn quick_fixes(&self) -> Value {
        let [start, end] =
            ["start", "end"].map(|end| offset(&self.source, &self.params["range"][end]));
        let first_line = self.source.position(start).0;
        let last_line = self.source.position(end).0;
        let action = |diagnostic: &kittyc_compiler::Diagnostic| {
            let fix = diagnostic
                .fix
                .as_ref()
                .filter(|fix| (first_line..=last_line).contains(&fix.span.line()))?;
            Some(json!({
                "title": format!("Change to {}", fix.replacement), "kind": "quickfix", "isPreferred": fix.safe,
                "diagnostics": [convert::diagnostic(diagnostic)?], "edit": convert::edits([(&fix.span, fix.replacement.as_str())]),
            }))
        };
        self.compiler
            .diagnostics_in(self.path)
            .iter()
            .filter_map(action)
            .collect()
    }
}
