//! The answer to each request. Where there is nothing to say, it is none.

use std::path::PathBuf;
use std::sync::Arc;

use gen_lsp_types::{
    BaseSymbolInformation, CodeAction, CodeActionKind, CodeActionParams, CompletionItem,
    CompletionItemKind, CompletionParams, DefinitionParams, DocumentFormattingParams,
    DocumentSymbol, DocumentSymbolParams, DocumentSymbolResponse, Hover, HoverParams, Location,
    MarkupContent, PrepareRenameParams, Range, ReferenceParams, RenameParams, SymbolInformation,
    SymbolKind, TextDocumentIdentifier, TextDocumentPositionParams, TextEdit, WorkspaceEdit,
};
use kittyc_compiler::{Compiler, Completion, Diagnostic, Source, Symbol};
use lsp_server::ErrorCode;

use super::capabilities::Editor;
use super::convert::{self, location, range};
use super::transport::Refusal;
use super::workspace::Workspace;
use crate::target;

pub struct Requests<'a> {
    pub workspace: &'a Workspace,
    pub editor: &'a Editor,
}

/// A file that is kittyc's.
struct Document<'a> {
    compiler: &'a Compiler,
    path: PathBuf,
    source: Arc<Source>,
}

impl Requests<'_> {
    fn document(&self, id: &TextDocumentIdentifier) -> Option<Document<'_>> {
        let path = convert::path(&id.uri)?;
        let compiler = self.workspace.compiler_of(&path)?;
        let source = compiler.source(&path).value?;
        Some(Document {
            compiler,
            path,
            source,
        })
    }

    /// The document, and the cursor's offset in it.
    fn cursor(&self, at: &TextDocumentPositionParams) -> Option<(Document<'_>, usize)> {
        let document = self.document(&at.text_document)?;
        let offset = convert::offset(&document.source, at.position);
        Some((document, offset))
    }

    pub fn completion(&self, params: CompletionParams) -> Option<Vec<CompletionItem>> {
        let (document, offset) = self.cursor(&params.text_document_position_params)?;
        let (word, completions) = document.compiler.completions(&document.path, offset)?;
        let has_colon = document.source.text()[word.range.end..].starts_with(':');
        let item = |completion: Completion| {
            let mut new_text = completion.label.clone();
            if completion.is_key && !has_colon {
                new_text += ": ";
            }
            let kind = if completion.is_key {
                CompletionItemKind::Property
            } else {
                CompletionItemKind::Value
            };
            CompletionItem {
                label: completion.label,
                kind: Some(kind),
                documentation: Some(completion.doc.into()),
                text_edit: Some(TextEdit::new(range(&word), new_text).into()),
                ..Default::default()
            }
        };
        Some(completions.into_iter().map(item).collect())
    }

    /// The text uses so little Markdown that it serves as plain text too.
    pub fn hover(&self, params: HoverParams) -> Option<Hover> {
        let (document, offset) = self.cursor(&params.text_document_position_params)?;
        let (span, text) = document.compiler.hover(&document.path, offset)?;
        Some(Hover {
            contents: MarkupContent::new(self.editor.hover_format.clone(), text).into(),
            range: Some(range(&span)),
        })
    }

    pub fn definition(&self, params: DefinitionParams) -> Option<Location> {
        let (document, offset) = self.cursor(&params.text_document_position_params)?;
        let mention = document.compiler.mention_at(&document.path, offset)?;
        location(&mention.definition)
    }

    pub fn references(&self, params: ReferenceParams) -> Option<Vec<Location>> {
        let (document, offset) = self.cursor(&params.text_document_position_params)?;
        let mention = document.compiler.mention_at(&document.path, offset)?;
        let mut places = document.compiler.references(&document.path, offset);
        if !params.context.include_declaration {
            places.retain(|place| *place != mention.definition);
        }
        Some(places.iter().filter_map(location).collect())
    }

    pub fn prepare_rename(&self, params: PrepareRenameParams) -> Option<Range> {
        let (document, offset) = self.cursor(&params.text_document_position_params)?;
        document
            .compiler
            .renamable(&document.path, offset)
            .map(range)
    }

    pub fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>, Refusal> {
        let Some((document, offset)) = self.cursor(&params.text_document_position_params) else {
            return Ok(None);
        };
        let new_name = params.new_name.trim_matches(['"', '\'']);
        let edits = document
            .compiler
            .rename(&document.path, offset, new_name)
            .map_err(|reason| Refusal::new(ErrorCode::RequestFailed, reason))?;
        let edits = edits.iter().map(|(span, text)| (span, text.as_str()));
        Ok(Some(convert::edits(edits)))
    }

    #[expect(
        deprecated,
        reason = "the protocol's structs still have a `deprecated` field"
    )]
    pub fn symbols(&self, params: DocumentSymbolParams) -> Option<DocumentSymbolResponse> {
        let document = self.document(&params.text_document)?;
        let symbols = document.compiler.symbols(&document.path).into_iter();
        let kind = |symbol: &Symbol| {
            if symbol.is_type {
                self.editor.type_symbol
            } else {
                SymbolKind::Function
            }
        };
        let nested = |symbol: Symbol| DocumentSymbol {
            kind: kind(&symbol),
            range: range(&symbol.span),
            selection_range: range(&symbol.span),
            name: symbol.name,
            detail: Some(symbol.detail),
            tags: None,
            deprecated: None,
            children: None,
        };
        let flat = |symbol: Symbol| SymbolInformation {
            location: Location::new(params.text_document.uri.clone(), range(&symbol.span)),
            base_symbol_information: BaseSymbolInformation {
                kind: kind(&symbol),
                name: symbol.name,
                tags: None,
                container_name: None,
            },
            deprecated: None,
        };
        Some(if self.editor.takes_nested_symbols {
            Vec::from_iter(symbols.map(nested)).into()
        } else {
            Vec::from_iter(symbols.map(flat)).into()
        })
    }

    pub fn formatting(&self, params: DocumentFormattingParams) -> Option<Vec<TextEdit>> {
        let source = self.document(&params.text_document)?.source;
        let formatted = target::format(&source).value?;
        if formatted == source.text() {
            return Some(vec![]);
        }
        let whole_file = source.span(0..source.text().len());
        Some(vec![TextEdit::new(range(&whole_file), formatted)])
    }

    pub fn quick_fixes(&self, params: CodeActionParams) -> Option<Vec<CodeAction>> {
        let wanted_kinds = params.context.only;
        let is_wanted = wanted_kinds.is_none_or(|kinds| kinds.contains(&CodeActionKind::QuickFix));
        if !self.editor.takes_code_actions || !is_wanted {
            return None;
        }
        let document = self.document(&params.text_document)?;
        let lines = params.range.start.line..=params.range.end.line;
        let action = |diagnostic: &Diagnostic| {
            let fix = diagnostic.fix.as_ref()?;
            if !lines.contains(&range(&fix.span).start.line) {
                return None;
            }
            Some(CodeAction {
                title: format!("Change to {}", fix.replacement),
                kind: Some(CodeActionKind::QuickFix),
                is_preferred: Some(fix.safe),
                diagnostics: Some(vec![convert::diagnostic(diagnostic)?]),
                edit: Some(convert::edits([(&fix.span, fix.replacement.as_str())])),
                ..Default::default()
            })
        };
        let diagnostics = document.compiler.diagnostics_in(&document.path);
        Some(diagnostics.iter().filter_map(action).collect())
    }
}
