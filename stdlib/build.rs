//! Embeds every data file of this crate, so that adding one needs no change to the code.

use std::fmt::Write;
use std::path::{Path, PathBuf};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = PathBuf::from(std::env::var("CARGO_MANIFEST_DIR")?);
    let mut table = String::from("&[");
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| {
            ["kitty", "yaml", "md"]
                .iter()
                .any(|data| extension == *data)
        }) {
            writeln!(
                table,
                "({:?}, include_str!({path:?})),",
                path.strip_prefix(&root)?
            )?;
        }
    }
    println!("cargo::rerun-if-changed=.");
    Ok(std::fs::write(
        Path::new(&std::env::var("OUT_DIR")?).join("files.rs"),
        table + "]",
    )?)
}
