//! Imports run one way, between the top-level modules of each crate. Cargo sees to that between crates.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::project::REPOSITORY;

const CRATE_ROOTS: [&str; 5] = [
    "grammar/src/lib.rs",
    "compiler/src/lib.rs",
    "engine/src/lib.rs",
    "runtime/src/lib.rs",
    "cli/main.rs",
];

/// For each top-level module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn tokens_of(file: &Path) -> Vec<TokenTree> {
    let stream: TokenStream = fs::read_to_string(file).unwrap().parse().unwrap();
    stream.into_iter().collect()
}

/// The files of a module, without its tests, which may use the whole crate.
fn source_files(path: &Path) -> Vec<PathBuf> {
    let name = path.file_stem().unwrap().to_string_lossy();
    if name.ends_with("tests") {
        return vec![];
    }
    if path.is_file() {
        let is_rust = path.extension().is_some_and(|ending| ending == "rs");
        return Vec::from_iter(is_rust.then(|| path.to_owned()));
    }
    let entries = fs::read_dir(path).unwrap();
    entries
        .flat_map(|entry| source_files(&entry.unwrap().path()))
        .collect()
}

/// The first name of each path in `{a::b, c}`.
fn first_names(list: TokenStream) -> Vec<String> {
    let tokens: Vec<TokenTree> = list.into_iter().collect();
    let paths = tokens.split(|token| token.to_string() == ",");
    paths
        .filter_map(|path| path.first())
        .map(TokenTree::to_string)
        .collect()
}

/// The names that follow `crate::`.
fn names_from_root(tokens: &[TokenTree]) -> Vec<String> {
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match (token, &tokens[at + 1..]) {
            (TokenTree::Group(group), _) => {
                let inner: Vec<TokenTree> = group.stream().into_iter().collect();
                names.extend(names_from_root(&inner));
            }
            (TokenTree::Ident(word), [TokenTree::Punct(_), TokenTree::Punct(_), next, ..])
                if word == "crate" =>
            {
                match next {
                    TokenTree::Group(list) if list.delimiter() == Delimiter::Brace => {
                        names.extend(first_names(list.stream()));
                    }
                    name => names.push(name.to_string()),
                }
            }
            _ => {}
        }
    }
    names
}

/// For each item that a crate's root passes on with `use`, the module that it comes from.
fn re_exports(root: &Path) -> BTreeMap<String, String> {
    let text = fs::read_to_string(root).unwrap();
    let statement = regex::Regex::new(r"use (?:crate::|self::)?(\w+)::([^;]+);").unwrap();
    let name = regex::Regex::new(r"(\w+)\s*(?:[,}]|$)").unwrap();
    let mut modules = BTreeMap::new();
    for found in statement.captures_iter(&text) {
        for item in name.captures_iter(&found[2]) {
            modules.insert(item[1].to_owned(), found[1].to_owned());
        }
    }
    modules
}

fn imports_of(root: &str) -> Imports {
    let root = Path::new(REPOSITORY).join(root);
    let re_exports = re_exports(&root);
    let mut imports = Imports::new();
    for entry in fs::read_dir(root.parent().unwrap()).unwrap() {
        let path = entry.unwrap().path();
        if path == root || path.extension().is_some_and(|extension| extension != "rs") {
            continue;
        }
        let module = path.file_stem().unwrap().to_string_lossy().into_owned();
        let mut used = BTreeSet::new();
        for file in source_files(&path) {
            for name in names_from_root(&tokens_of(&file)) {
                used.insert(re_exports.get(&name).cloned().unwrap_or(name));
            }
        }
        used.remove(&module);
        imports.insert(module, used);
    }
    imports
}

/// Takes away, again and again, the modules that import none that is left. What remains is in a circle, or above one.
fn modules_in_circles(mut imports: Imports) -> Imports {
    loop {
        let left: BTreeSet<String> = imports.keys().cloned().collect();
        for used in imports.values_mut() {
            used.retain(|module| left.contains(module));
        }
        imports.retain(|_, used| !used.is_empty());
        if imports.len() == left.len() {
            return imports;
        }
    }
}

#[test]
fn no_top_level_modules_import_each_other_in_a_circle() {
    for root in CRATE_ROOTS {
        assert_eq!(
            modules_in_circles(imports_of(root)),
            Imports::new(),
            "in {root}"
        );
    }
}

#[test]
fn the_runtimes_features_know_nothing_of_each_other() {
    let features = ["lanes", "gate", "glossary", "retrospective"];
    let imports = imports_of("runtime/src/lib.rs");
    for feature in features {
        assert!(
            imports[feature].contains("context"),
            "the imports of `{feature}` were not read"
        );
        for other in features {
            assert!(
                !imports[feature].contains(other),
                "`{feature}` imports `{other}`"
            );
        }
    }
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let mut imports = imports_of("runtime/src/lib.rs");
    // `host` names `crate::Project`, which the crate's root passes on from `project`.
    imports
        .get_mut("project")
        .unwrap()
        .insert("host".to_owned());
    assert!(modules_in_circles(imports)["host"].contains("project"));
}
