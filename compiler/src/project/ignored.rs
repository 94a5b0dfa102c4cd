//! The `check` block of `kittyc.yaml`: the paths and codes that a project does not want reported.

use std::path::Path;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};

use crate::yaml::Node;
use crate::{Code, Diagnostic, Source};

#[derive(Debug, Default)]
pub struct Ignored {
    paths: Vec<GlobMatcher>,
    codes: Vec<Code>,
}

impl Ignored {
    pub fn read(source: &Arc<Source>, block: &Node, out: &mut Vec<Diagnostic>) -> Ignored {
        let mut ignored = Ignored::default();
        let invalid = |item: &Node, message: String| {
            Diagnostic::new(Code::ConfigInvalid, message).at(source.span(item.range.clone()), "")
        };
        for item in block.get("ignore_paths").items() {
            let Some(pattern) = item.text() else { continue };
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            match GlobBuilder::new(pattern).literal_separator(true).build() {
                Ok(glob) => ignored.paths.push(glob.compile_matcher()),
                Err(error) => out.push(
                    invalid(item, format!("this is not a glob: {}", error.kind()))
                        .help("write one such as `kitty-specs/0*`"),
                ),
            }
        }
        for item in block.get("ignore_codes").items() {
            let Some(name) = item.text() else { continue };
            match Code::ALL.iter().find(|code| code.name() == name) {
                Some(code) => ignored.codes.push(*code),
                None => out.push(
                    invalid(item, format!("there is no code `{name}`"))
                        .suggest(name, Code::ALL.iter().map(|code| code.name()))
                        .help("copy it from the brackets in a message"),
                ),
            }
        }
        ignored
    }

    pub fn covers(&self, root: &Path, diagnostic: &Diagnostic) -> bool {
        let is_in_ignored_file = diagnostic
            .file()
            .is_some_and(|file| self.covers_path(root, file));
        self.codes.contains(&diagnostic.code) || is_in_ignored_file
    }

    /// A glob that matches a folder covers everything in it.
    pub fn covers_path(&self, root: &Path, path: &Path) -> bool {
        let is_ignored = |path: &Path| self.paths.iter().any(|glob| glob.is_match(path));
        path.strip_prefix(root)
            .is_ok_and(|below| below.ancestors().any(is_ignored))
    }
}
