//! The four agents' streams. Each input is read as every one of them.

#![no_main]

use kittyc_compiler::StreamFormat::{Claude, Codex, Gemini, Opencode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = kittyc_fuzz::on_disk(bytes);
    for format in [Claude, Codex, Gemini, Opencode] {
        kittyc_runtime::fuzzing::read_stream(format, file, bytes);
    }
});
