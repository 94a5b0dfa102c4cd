//! Reads an answer at the terminal. It never blocks for long, since the answer may come from elsewhere.

use std::io::stdin;
use std::time::Duration;

use kittyc_compiler::listed;
use kittyc_runtime::{Question, Reply, has_input};
use rustix::termios::{QueueSelector, tcflush};

use crate::progress::Progress;
use crate::render::one_line;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const ESCAPE: u8 = 0x1b;
/// A terminal holds no longer line.
const LINE_BYTES: usize = 4096;

/// None leaves the question for later. An answer is always typed out, so a stray key approves nothing.
pub fn read_reply(
    progress: &Progress,
    question: &Question,
    is_moot: &dyn Fn() -> bool,
) -> Option<Reply> {
    // What was typed while the steps ran was not meant for this.
    let _ = tcflush(stdin(), QueueSelector::IFlush);
    let wanted = match question.options.as_slice() {
        [] if question.term().is_some() => "Its definition".to_owned(),
        _ if question.term().is_some() => "A number, or your own definition".to_owned(),
        [] => question.input_key.as_deref().unwrap_or("answer").to_owned(),
        options => format!("Type {}", listed(options, "or")),
    };
    let prompt = format!("{} (empty to answer later)", one_line(&wanted));
    let answer = read_line(progress, &prompt, is_moot)?;
    if answer.trim().is_empty() {
        return None;
    }
    let mut note = None;
    if question
        .wants_note
        .iter()
        .any(|word| word.eq_ignore_ascii_case(answer.trim()))
    {
        note = Some(read_line(progress, "Note", is_moot)?);
    }
    Some(Reply { answer, note })
}

/// None after Ctrl-D, or once the line is no longer wanted.
fn read_line(progress: &Progress, prompt: &str, is_moot: &dyn Fn() -> bool) -> Option<String> {
    progress.print(&format!("{prompt}: "));
    let terminal = stdin();
    while !is_moot() {
        // The terminal edits the line, and hands it over whole.
        match has_input(&terminal, LOOK_EVERY) {
            Ok(false) => continue,
            Ok(true) => {}
            Err(_) => break,
        }
        let mut buffer = [0; LINE_BYTES];
        let length = rustix::io::read(&terminal, &mut buffer).unwrap_or(0);
        match buffer[..length].strip_suffix(b"\n") {
            Some(line) if line.contains(&ESCAPE) => progress.print(&format!(
                "The arrow keys do not work here; Backspace, Ctrl-W and Ctrl-U do. Type it again.\n{prompt}: "
            )),
            Some(line) => return Some(String::from_utf8_lossy(line).into_owned()),
            None => break,
        }
    }
    // Half an answer must not reach the shell, or the next question.
    let _ = tcflush(&terminal, QueueSelector::IFlush);
    progress.print("\n");
    None
}
