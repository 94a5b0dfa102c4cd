//! The language server. It turns messages into questions for the compiler, and no message ends it but `exit`.

mod capabilities;
mod convert;
mod requests;
mod session;
mod transport;
mod workspace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use gen_lsp_types::{LspNotificationMethod, LspRequestMethod};
use lsp_server::{ErrorCode, Message, Request};
use serde_json::Value;

use self::session::Session;
use self::transport::{Incoming, Refusal};

/// Not every editor watches files, so the server looks for itself when it has nothing to do.
const IDLE: Duration = Duration::from_secs(1);

/// Where the server is in the protocol's life cycle.
enum Phase {
    Starting,
    Serving(Session),
    ShutDown,
}

/// Returns the exit status. The protocol asks for 1 after an `exit` that no `shutdown` came before.
pub fn serve() -> u8 {
    let incoming = transport::incoming();
    let mut phase = Phase::Starting;
    while let Some(message) = next_message(&incoming, &mut phase) {
        match message {
            Ok(Message::Request(request)) => {
                let id = request.id.clone();
                transport::respond(Some(id), answer(&mut phase, request));
            }
            Ok(Message::Notification(notification)) => {
                let method = LspNotificationMethod::from(notification.method.as_str());
                match (method, &mut phase) {
                    (LspNotificationMethod::Exit, Phase::ShutDown) => return 0,
                    (LspNotificationMethod::Exit, _) => return 1,
                    (method, Phase::Serving(session)) => session.hear(method, notification.params),
                    (_, Phase::Starting | Phase::ShutDown) => {}
                }
            }
            Ok(Message::Response(_)) => {}
            Err(refusal) => transport::respond(None, Err(refusal)),
        }
    }
    0
}

/// Publishes diagnostics while it waits. None once the editor has gone.
fn next_message(incoming: &Receiver<Incoming>, phase: &mut Phase) -> Option<Incoming> {
    let Phase::Serving(session) = phase else {
        return incoming.recv().ok();
    };
    // While keystrokes are queued, only the last is worth checking.
    if let Ok(queued) = incoming.try_recv() {
        return Some(queued);
    }
    loop {
        despite_panic(|| session.publish_diagnostics());
        match incoming.recv_timeout(IDLE) {
            Ok(message) => return Some(message),
            Err(RecvTimeoutError::Timeout) => despite_panic(|| session.use_idle_time()),
            Err(RecvTimeoutError::Disconnected) => return None,
        }
    }
}

/// A fault in one check must not take the server from the editor.
fn despite_panic(work: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(work));
}

fn answer(phase: &mut Phase, request: Request) -> Result<Value, Refusal> {
    let method = LspRequestMethod::from(request.method.as_str());
    match (&*phase, method) {
        (Phase::Starting, LspRequestMethod::Initialize) => {
            let session = Session::start(&request.params);
            let result = session.introduction();
            *phase = Phase::Serving(session);
            Ok(serde_json::json!(result))
        }
        (Phase::Starting, _) => Err(Refusal::new(
            ErrorCode::ServerNotInitialized,
            "send `initialize` first",
        )),
        (Phase::Serving(_), LspRequestMethod::Initialize) => Err(Refusal::new(
            ErrorCode::InvalidRequest,
            "`initialize` has been sent already",
        )),
        (Phase::Serving(_), LspRequestMethod::Shutdown) => {
            *phase = Phase::ShutDown;
            Ok(Value::Null)
        }
        (Phase::Serving(session), method) => {
            catch_unwind(AssertUnwindSafe(|| session.answer(method, request.params)))
                .unwrap_or_else(|_| {
                    Err(Refusal::new(
                        ErrorCode::InternalError,
                        "kittyc failed on this request",
                    ))
                })
        }
        (Phase::ShutDown, _) => Err(Refusal::new(
            ErrorCode::InvalidRequest,
            "only `exit` may follow `shutdown`",
        )),
    }
}
