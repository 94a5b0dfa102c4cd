//! The policy parser, formatter, checker, prover and evaluator.

#![no_main]

use std::cell::RefCell;

use kittyc_compiler::{NoTree, Source, format_policy};
use kittyc_fuzz::OneFile;

const PATH: &str = "p.kitty";

thread_local!(static PROJECT: RefCell<OneFile> = RefCell::new(OneFile::new(PATH)));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let format = |text: &str| format_policy(&Source::new(PATH, text.to_owned())).value;
    if let Some(formatted) = format(text) {
        assert_eq!(format(&formatted), Some(formatted));
    }
    let policy = PROJECT
        .with_borrow_mut(|project| project.holding(text.as_bytes()).policy_of(&[PATH.into()]));
    policy.value.map(|policy| policy.run_tests(&NoTree));
});
