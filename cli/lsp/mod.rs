//! The language server. It turns messages into questions for the compiler, and no message ends it but `exit`.

mod convert;
mod requests;
mod transport;
mod workspace;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use lsp_server::{ErrorCode, Message, Request};
use serde_json::{Value, json};

use self::workspace::Workspace;

/// Not every editor watches files, so the server looks for itself when it has nothing to do.
const IDLE: Duration = Duration::from_secs(1);

fn capabilities() -> Value {
    json!({
        "textDocumentSync": {"openClose": true, "change": 1, "save": true},
        "completionProvider": {"triggerCharacters": [".", "[", "("]},
        "hoverProvider": true, "definitionProvider": true, "referencesProvider": true, "renameProvider": {"prepareProvider": true},
        "documentSymbolProvider": true, "documentFormattingProvider": true, "codeActionProvider": {"codeActionKinds": ["quickfix"]},
    })
}

fn send(message: Value) {
    let body = message.to_string();
    let mut stdout = std::io::stdout().lock();
    // An editor that has gone also closes standard input, which ends the server.
    let _ = write!(stdout, "Content-Length: {}\r\n\r\n{body}", body.len())
        .and_then(|()| stdout.flush());
}

fn refuse(id: Value, code: ErrorCode, message: &str) {
    send(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": message}}));
}

fn respond(workspace: &mut Workspace, Request { id, method, params }: Request) {
    let answer = catch_unwind(AssertUnwindSafe(|| match method.as_str() {
        "initialize" => Some(Ok(
            json!({"capabilities": capabilities(), "serverInfo": {"name": "kittyc", "version": env!("CARGO_PKG_VERSION")}}),
        )),
        _ => requests::answer(workspace, &method, &params),
    }));
    match answer {
        Ok(Some(Ok(result))) => send(json!({"jsonrpc": "2.0", "id": id, "result": result})),
        Ok(Some(Err(refusal))) => refuse(json!(id), ErrorCode::RequestFailed, &refusal),
        Ok(None) => refuse(json!(id), ErrorCode::MethodNotFound, &method),
        Err(_) => refuse(
            json!(id),
            ErrorCode::InternalError,
            "kittyc failed on this request",
        ),
    }
}

pub fn serve() {
    let incoming = transport::incoming();
    let mut workspace = Workspace::default();
    loop {
        // While keystrokes are queued, only the last is worth checking.
        let next = incoming.try_recv().or_else(|_| {
            for params in
                catch_unwind(AssertUnwindSafe(|| workspace.changed_diagnostics())).unwrap_or_default()
            {
                send(
                    json!({"jsonrpc": "2.0", "method": "textDocument/publishDiagnostics", "params": params}),
                );
            }
            incoming.recv_timeout(IDLE)
        });
        match next {
            Ok(Ok(Message::Request(request))) => respond(&mut workspace, request),
            Ok(Ok(Message::Notification(notice))) if notice.method == "exit" => break,
            Ok(Ok(Message::Notification(notice))) => {
                workspace.notice(&notice.method, &notice.params)
            }
            Ok(Ok(Message::Response(_))) => {}
            Ok(Err(garbled)) => refuse(Value::Null, ErrorCode::ParseError, &garbled),
            Err(RecvTimeoutError::Timeout) => workspace.reread_disk(),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
}
