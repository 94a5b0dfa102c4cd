//! Messages over standard input and output. One that is garbled is refused, and the next is read as usual.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{Receiver, sync_channel};

use gen_lsp_types::Notification;
use kittyc_compiler::limits;
use lsp_server::{ErrorCode, Message, RequestId};
use serde_json::{Value, json};

/// A longer line of a header is read in pieces.
const HEADER_LINE_BYTES: u64 = 4096;
/// An editor that sends faster than the server works has to wait, so that the queue cannot fill the memory.
const MOST_QUEUED: usize = 16;

pub type Incoming = Result<Message, Refusal>;

/// The error in a response.
pub struct Refusal {
    code: ErrorCode,
    message: String,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Refusal {
        Refusal {
            code,
            message: message.into(),
        }
    }
}

/// It ends when standard input does.
pub fn incoming() -> Receiver<Incoming> {
    let (sender, receiver) = sync_channel(MOST_QUEUED);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        std::iter::from_fn(|| read(&mut input)).try_for_each(|message| sender.send(message).ok())
    });
    receiver
}

fn read(input: &mut impl BufRead) -> Option<Incoming> {
    let length = content_length(input)?;
    let mut content = input.take(length);
    if length > limits::EDITOR_MESSAGE_BYTES as u64 {
        io::copy(&mut content, &mut io::sink()).ok()?;
        let message = format!(
            "this message is over the limit of {} MiB",
            limits::EDITOR_MESSAGE_BYTES / limits::MIB
        );
        return Some(Err(Refusal::new(ErrorCode::InvalidRequest, message)));
    }
    let mut body = Vec::new();
    content.read_to_end(&mut body).ok()?;
    if limits::has_too_many_values(&body) {
        let message = "this message has more than 1,000,000 values";
        return Some(Err(Refusal::new(ErrorCode::InvalidRequest, message)));
    }
    // Neovim sends a buffer's bytes as they are, UTF-8 or not.
    let message = serde_json::from_str(&String::from_utf8_lossy(&body));
    Some(message.map_err(|error| Refusal::new(ErrorCode::ParseError, error.to_string())))
}

/// Reads to the end of the next header that has a length.
fn content_length(input: &mut impl BufRead) -> Option<u64> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        let read = input.take(HEADER_LINE_BYTES).read_until(b'\n', &mut line);
        if read.ok()? == 0 {
            return None;
        }
        let line = String::from_utf8_lossy(&line).to_lowercase();
        if let Some((_, number)) = line.rsplit_once("content-length:") {
            length = number.trim().parse().ok();
        } else if line.trim().is_empty() && length.is_some() {
            return length;
        }
    }
}

/// There is no id for a message that could not be read.
pub fn respond(id: Option<RequestId>, answer: Result<Value, Refusal>) {
    send(&match answer {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(Refusal { code, message }) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": message}})
        }
    });
}

pub fn notify<N: Notification>(params: N::Params) {
    send(&json!({"jsonrpc": "2.0", "method": N::METHOD.as_str(), "params": params}));
}

fn send(message: &Value) {
    let body = message.to_string();
    let mut stdout = io::stdout().lock();
    // An editor that has gone also closes standard input, which ends the server.
    let _ = write!(stdout, "Content-Length: {}\r\n\r\n{body}", body.len())
        .and_then(|()| stdout.flush());
}
