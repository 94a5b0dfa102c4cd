//! Reads the editor's messages. One that is garbled is passed on as such, and the next is read as usual.

use std::io::{BufRead, Read};
use std::sync::mpsc::{Receiver, channel};

use lsp_server::Message;

pub type Incoming = Result<Message, String>;

/// It ends when standard input does.
pub fn incoming() -> Receiver<Incoming> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut input = std::io::stdin().lock();
        std::iter::from_fn(|| read(&mut input)).try_for_each(|message| sender.send(message).ok())
    });
    receiver
}

fn read(input: &mut impl BufRead) -> Option<Incoming> {
    let mut length = None;
    let length = loop {
        let mut line = Vec::new();
        input
            .read_until(b'\n', &mut line)
            .ok()
            .filter(|read| *read > 0)?;
        let line = String::from_utf8_lossy(&line).to_lowercase();
        match (line.rsplit_once("content-length:"), length) {
            (Some((_, number)), _) => length = number.trim().parse().ok(),
            (None, Some(length)) if line.trim().is_empty() => break length,
            _ => {}
        }
    };
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).ok()?;
    // Neovim sends a buffer's bytes as they are, UTF-8 or not.
    Some(serde_json::from_str(&String::from_utf8_lossy(&body)).map_err(|error| error.to_string()))
}
