//! The language server. It turns messages into questions for the compiler, and no message ends it but `exit`.

mod convert;
mod requests;
mod workspace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use kittyc_compiler::Code;
use kittyc_runtime::{Error, Result};
use lsp_server::{Connection, ErrorCode, Message, Notification, Response};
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

pub fn serve() -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let broken = |error: &dyn std::fmt::Display| {
        Error::new(
            Code::IoFailed,
            format!("the editor's connection broke: {error}"),
            "start `kittyc lsp` from an editor",
        )
    };
    let (id, _) = connection.initialize_start().map_err(|error| broken(&error))?;
    let send = |message: Message| _ = connection.sender.send(message);
    send(Response::new_ok(id, json!({"capabilities": capabilities(), "serverInfo": {"name": "kittyc", "version": env!("CARGO_PKG_VERSION")}})).into());
    let mut workspace = Workspace::default();
    loop {
        match connection.receiver.recv_timeout(IDLE) {
            Ok(Message::Request(request)) => {
                let answer = catch_unwind(AssertUnwindSafe(|| {
                    requests::answer(&mut workspace, &request.method, &request.params)
                }));
                send(Message::Response(match answer {
                    Ok(Some(Ok(result))) => Response::new_ok(request.id, result),
                    Ok(Some(Err(refusal))) => {
                        Response::new_err(request.id, ErrorCode::RequestFailed as i32, refusal)
                    }
                    Ok(None) => {
                        Response::new_err(request.id, ErrorCode::MethodNotFound as i32, request.method)
                    }
                    Err(_) => Response::new_err(
                        request.id,
                        ErrorCode::InternalError as i32,
                        "kittyc failed on this request".to_owned(),
                    ),
                }));
            }
            Ok(Message::Notification(notice)) if notice.method == "exit" => break,
            Ok(Message::Notification(notice)) => workspace.notice(&notice.method, &notice.params),
            Ok(Message::Response(_)) => {}
            Err(error) if error.is_timeout() => workspace.reread_disk(),
            Err(_) => break,
        }
        // While keystrokes are queued, only the last is worth checking.
        if connection.receiver.is_empty() {
            for params in
                catch_unwind(AssertUnwindSafe(|| workspace.changed_diagnostics())).unwrap_or_default()
            {
                send(Notification::new("textDocument/publishDiagnostics".to_owned(), params).into());
            }
        }
    }
    drop(connection);
    threads.join().map_err(|error| broken(&error))
}
