//! Reads a file that the command line names. It may be a pipe or a device, unlike those that kittyc finds by itself.

use std::io::{self, ErrorKind};
use std::path::Path;

use kittyc_compiler::{Code, limits};
use kittyc_runtime::{Error, Result, open_named, read_within};

pub fn read(path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    let read = open_named(path).and_then(|file| read_within(file, most_bytes));
    read.map_err(|error| unreadable(path, &error, most_bytes))
}

pub const STDIN_NAME: &str = "<stdin>";

pub fn read_stdin(most_bytes: usize) -> Result<Vec<u8>> {
    read_within(io::stdin(), most_bytes)
        .map_err(|error| unreadable(Path::new(STDIN_NAME), &error, most_bytes))
}

fn unreadable(path: &Path, error: &io::Error, most_bytes: usize) -> Error {
    let message = format!("cannot read `{}`: {error}", path.display());
    if error.kind() == ErrorKind::FileTooLarge {
        let too_large = limits::exceeded(message, "file_bytes", most_bytes);
        return too_large.help("split it").into();
    }
    Error::new(Code::FileUnreadable, message, "name a text file")
}
