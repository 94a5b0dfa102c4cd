//! What the editor has said that it understands, and what the server offers in return.

use gen_lsp_types::{
    CodeActionClientCapabilities, CodeActionKind, CodeActionOptions, CompletionOptions,
    DocumentSymbolClientCapabilities, HoverClientCapabilities, MarkupKind,
    RenameClientCapabilities, RenameOptions, ServerCapabilities, SymbolKind, TextDocumentSyncKind,
    TextDocumentSyncOptions,
};
use serde::Deserialize;
use serde_json::Value;

/// The protocol lets a server use each of these only after the editor has announced it.
pub struct Editor {
    pub hover_format: MarkupKind,
    pub prepares_renames: bool,
    pub takes_code_actions: bool,
    pub takes_nested_symbols: bool,
    /// The kind of symbol that a type is shown as. The first version of the protocol has no `Struct`.
    pub type_symbol: SymbolKind,
}

impl Editor {
    /// Each capability is read by itself, so that one which an editor has got wrong costs no other.
    pub fn with(capabilities: &Value) -> Editor {
        let documents = &capabilities["textDocument"];
        let hover = HoverClientCapabilities::deserialize(&documents["hover"]).unwrap_or_default();
        let rename =
            RenameClientCapabilities::deserialize(&documents["rename"]).unwrap_or_default();
        let code_action =
            CodeActionClientCapabilities::deserialize(&documents["codeAction"]).unwrap_or_default();
        let symbols = DocumentSymbolClientCapabilities::deserialize(&documents["documentSymbol"])
            .unwrap_or_default();
        // The editor lists its formats with the one that it prefers first.
        let preferred_format = hover.content_format.unwrap_or_default().into_iter().next();
        let symbol_kinds = symbols.symbol_kind.and_then(|kinds| kinds.value_set);
        Editor {
            hover_format: preferred_format.unwrap_or(MarkupKind::PlainText),
            prepares_renames: rename.prepare_support == Some(true),
            takes_code_actions: code_action.code_action_literal_support.is_some(),
            takes_nested_symbols: symbols.hierarchical_document_symbol_support == Some(true),
            type_symbol: match symbol_kinds {
                Some(_) => SymbolKind::Struct,
                None => SymbolKind::Class,
            },
        }
    }

    pub fn offer(&self) -> ServerCapabilities {
        let whole_documents = TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::Full),
            save: Some(true.into()),
            ..Default::default()
        };
        let completion = CompletionOptions {
            trigger_characters: Some([".", "[", "("].map(String::from).into()),
            ..Default::default()
        };
        let mut offer = ServerCapabilities {
            text_document_sync: Some(whole_documents.into()),
            completion_provider: Some(completion),
            hover_provider: Some(true.into()),
            definition_provider: Some(true.into()),
            references_provider: Some(true.into()),
            rename_provider: Some(true.into()),
            document_symbol_provider: Some(true.into()),
            document_formatting_provider: Some(true.into()),
            ..Default::default()
        };
        if self.prepares_renames {
            let with_preparation = RenameOptions {
                prepare_provider: Some(true),
                ..Default::default()
            };
            offer.rename_provider = Some(with_preparation.into());
        }
        if self.takes_code_actions {
            let quick_fixes = CodeActionOptions {
                code_action_kinds: Some(vec![CodeActionKind::QuickFix]),
                ..Default::default()
            };
            offer.code_action_provider = Some(quick_fixes.into());
        }
        offer
    }
}
