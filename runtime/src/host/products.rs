//! What a mission's folder holds of the documents and work packages that its steps produce.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kittyc_compiler::{Files, Product, Program, find_package_paths};
use kittyc_engine::ProductState;
use kittyc_engine::facts::DocumentFacts;
use regex::Regex;

use crate::error::OrFail;
use crate::{Disk, Project, Result, encoding, files};

pub fn state_of(
    project: &Project,
    program: &Program,
    documents: &Path,
    product: &Product,
) -> Result<ProductState> {
    let path = documents.join(product.name());
    let is_present = match product {
        Product::WorkPackages => has_work_packages(documents),
        Product::Document(_) if path.is_dir() => {
            let entries = Disk.list(&path).or_fail("read", &path)?;
            entries.iter().any(|(name, _)| !name.starts_with('.'))
        }
        Product::Document(name) if path.exists() => {
            let text = read_text(&path).or_fail("read", &path)?;
            let facts = facts_of(&text, is_copy_of_template(project, program, name, &text));
            return Ok(ProductState::Document(facts));
        }
        Product::Document(_) => false,
    };
    Ok(if is_present {
        ProductState::Present
    } else {
        ProductState::Missing
    })
}

fn has_work_packages(documents: &Path) -> bool {
    let list = |folder: &Path| Disk.list(folder).unwrap_or_default();
    let has_text = |path: &Path| read_text(path).is_ok_and(|text| !text.trim().is_empty());
    find_package_paths(&list, documents)
        .iter()
        .any(|package| has_text(&package.path))
}

/// Keeps each document that an attempt is about to write over, in case a person had begun it.
pub fn back_up(documents: &Path, products: &[Product], attempt_folder: &Path) -> Result<()> {
    for product in products {
        let document = documents.join(product.name());
        if document.is_file() {
            let copy =
                attempt_folder.join(format!("earlier-{}", encoding::safe_name(product.name())));
            files::copy(&document, &copy).or_fail("write", &copy)?;
        }
    }
    Ok(())
}

/// Spec Kitty starts `spec.md` as a copy of `spec-template.md`, which a team may have rewritten.
fn is_copy_of_template(project: &Project, program: &Program, name: &str, text: &str) -> bool {
    let Some((stem, ending)) = name.rsplit_once('.') else {
        return false;
    };
    let key = program
        .options
        .based_on
        .as_ref()
        .unwrap_or(&program.mission.key);
    let kittify = project.root.join(".kittify");
    let in_home = || Some(Path::new(project.variable("HOME")?).join(".kittify"));
    let home = project
        .variable("SPEC_KITTY_HOME")
        .map(PathBuf::from)
        .or_else(in_home);
    let roots = [kittify.join("overrides"), kittify].into_iter().chain(home);
    roots
        .flat_map(|root| [root.join("missions").join(key), root])
        .filter_map(|folder| {
            read_text(&folder.join(format!("templates/{stem}-template.{ending}"))).ok()
        })
        .any(|template| template.split_whitespace().eq(text.split_whitespace()))
}

fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(&Disk.read(path)?).replace('\u{feff}', ""))
}

fn facts_of(document: &str, is_copy_of_template: bool) -> DocumentFacts {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?s)<!--.*?-->").expect("the pattern is valid"));
    // Words in square brackets, unless they are a link.
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[[^\[\]]{3,}\]($|[^(\[:])").expect("the pattern is valid"));
    let text = COMMENT.replace_all(document, "");
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let title = lines.iter().find_map(|line| line.strip_prefix("# "));
    DocumentFacts {
        title: encoding::excerpt(title.unwrap_or_default()),
        lines: lines.len(),
        placeholder_lines: lines
            .iter()
            .filter(|line| PLACEHOLDER.is_match(line))
            .count(),
        is_copy_of_template,
    }
}
