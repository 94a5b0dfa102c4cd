//! The tool call that an agent puts to `kittyc hook`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    kittyc_runtime::fuzzing::read_tool_call(kittyc_fuzz::scratch_folder(), bytes);
});
