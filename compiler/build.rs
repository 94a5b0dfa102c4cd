//! Parses the standard library's policies once, since that would be most of every command's start-up.

#![allow(clippy::disallowed_methods)]

use std::fmt::Write;
use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut table = String::from("&[");
    for (name, text) in kittyc_stdlib::FILES
        .iter()
        .filter(|(name, _)| name.ends_with(".kitty"))
    {
        // A file with a mistake is left out, and so is reported at its line like any other.
        if let (items, errors) = kittyc_grammar::parse(text)
            && errors.is_empty()
        {
            writeln!(table, "({name:?}, &{:?}),", postcard::to_allocvec(&items)?)?;
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(std::fs::write(
        Path::new(&std::env::var("OUT_DIR")?).join("parsed_stdlib.rs"),
        table + "]",
    )?)
}
