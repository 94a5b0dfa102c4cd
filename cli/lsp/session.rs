//! The time between `initialize` and `shutdown`: it gives each message its type, and passes it on.

use gen_lsp_types::{
    InitializeResult, LogMessageNotification, LogMessageParams, LspNotificationMethod,
    LspRequestMethod, MessageType, PublishDiagnosticsNotification, ServerInfo,
};
use lsp_server::ErrorCode;
use serde_json::{Value, from_value, json};

use super::capabilities::Editor;
use super::requests::Requests;
use super::transport::{self, Refusal};
use super::workspace::Workspace;

pub struct Session {
    editor: Editor,
    workspace: Workspace,
}

impl Session {
    pub fn start(initialize_params: &Value) -> Session {
        Session {
            editor: Editor::with(&initialize_params["capabilities"]),
            workspace: Workspace::default(),
        }
    }

    pub fn introduction(&self) -> InitializeResult {
        InitializeResult {
            capabilities: self.editor.offer(),
            server_info: Some(ServerInfo {
                name: "kittyc".to_owned(),
                version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            }),
        }
    }

    pub fn answer(&self, method: LspRequestMethod, params: Value) -> Result<Value, Refusal> {
        use LspRequestMethod::*;

        let requests = Requests {
            workspace: &self.workspace,
            editor: &self.editor,
        };
        Ok(match method {
            TextDocumentCompletion => json!(requests.completion(typed(params)?)),
            TextDocumentHover => json!(requests.hover(typed(params)?)),
            TextDocumentDefinition => json!(requests.definition(typed(params)?)),
            TextDocumentReferences => json!(requests.references(typed(params)?)),
            TextDocumentPrepareRename => json!(requests.prepare_rename(typed(params)?)),
            TextDocumentRename => json!(requests.rename(typed(params)?)?),
            TextDocumentDocumentSymbol => json!(requests.symbols(typed(params)?)),
            TextDocumentFormatting => json!(requests.formatting(typed(params)?)),
            TextDocumentCodeAction => json!(requests.quick_fixes(typed(params)?)),
            other => return Err(Refusal::new(ErrorCode::MethodNotFound, other.as_str())),
        })
    }

    /// A notification gets no response, so one that cannot be read is reported in the editor's log.
    pub fn hear(&mut self, method: LspNotificationMethod, params: Value) {
        use LspNotificationMethod::*;

        let workspace = &mut self.workspace;
        let heard = match method {
            TextDocumentDidOpen => from_value(params).map(|opened| workspace.open(opened)),
            TextDocumentDidChange => from_value(params).map(|changed| workspace.change(changed)),
            TextDocumentDidClose => from_value(params).map(|closed| workspace.close(closed)),
            TextDocumentDidSave | WorkspaceDidChangeWatchedFiles => {
                workspace.disk_has_changed();
                Ok(())
            }
            _ => Ok(()),
        };
        if let Err(error) = heard {
            transport::notify::<LogMessageNotification>(LogMessageParams {
                kind: MessageType::Error,
                message: format!("kittyc cannot read this `{}`: {error}", method.as_str()),
            });
        }
    }

    pub fn use_idle_time(&mut self) {
        self.workspace.use_idle_time();
    }

    pub fn publish_diagnostics(&mut self) {
        for params in self.workspace.changed_diagnostics() {
            transport::notify::<PublishDiagnosticsNotification>(params);
        }
    }
}

fn typed<Params: serde::de::DeserializeOwned>(params: Value) -> Result<Params, Refusal> {
    from_value(params).map_err(|error| Refusal::new(ErrorCode::InvalidParams, error.to_string()))
}
