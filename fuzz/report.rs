//! A test runner's JUnit report, and what it prints.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    kittyc_runtime::fuzzing::read_test_report(kittyc_fuzz::on_disk(bytes), bytes);
});
