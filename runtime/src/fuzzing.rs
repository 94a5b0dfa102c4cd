//! The readers of other programs' output, for the fuzzers in `fuzz/`. Each takes any bytes, and must not panic.

use std::path::Path;

use kittyc_compiler::StreamFormat;

use crate::exec::agent::StreamReader;
use crate::exec::agent::entries::EntryReader;
use crate::exec::agent::tools::{self, Surroundings};
use crate::gate::{console, junit, results::Results};

/// Reads an agent's output as a run does, and as `kittyc logs` does.
pub fn read_stream(format: StreamFormat, file: &Path, content: &[u8]) {
    StreamReader::new(format).finish(file);
    EntryReader::new(format).read(&String::from_utf8_lossy(content));
}

/// Reads a test runner's output as a JUnit report, and as what it has printed.
pub fn read_test_report(file: &Path, content: &[u8]) {
    for command_succeeded in [false, true] {
        let origin = junit::Origin {
            root: "/project/",
            command_succeeded,
        };
        let _ = junit::read(
            &String::from_utf8_lossy(content),
            &origin,
            &mut Results::default(),
        );
        console::failures(file, command_succeeded);
    }
}

pub fn read_tool_call(folder: &Path, input: &[u8]) {
    let surroundings = Surroundings {
        cwd: folder.to_owned(),
        root: folder.to_owned(),
        checkout: folder.to_owned(),
        user_home: folder.to_owned(),
    };
    let _ = tools::read_call(input, &surroundings);
}
