//! The YAML tree, and the checks of a mission and its expressions.

#![no_main]

use std::cell::RefCell;

use kittyc_compiler::Target;
use kittyc_fuzz::OneFile;

const PATH: &str = "m/mission.yaml";

thread_local!(static PROJECT: RefCell<OneFile> = RefCell::new(OneFile::new(PATH)));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let checked = PROJECT
        .with_borrow_mut(|project| project.holding(bytes).compile(&Target::Path(PATH.into())));
    assert_eq!(
        checked.value.is_none(),
        checked
            .diagnostics
            .iter()
            .any(|diagnostic| diagnostic.is_error())
    );
    for label in checked
        .diagnostics
        .iter()
        .flat_map(|diagnostic| &diagnostic.labels)
    {
        assert!(
            label
                .span
                .source
                .text()
                .get(label.span.range.clone())
                .is_some()
        );
    }
});
