//! The work package files of a mission: `tasks/WP*.md`, and the dependencies in their front matter.

use std::path::{Path, PathBuf};

use super::database::{Db, files_under, read};
use crate::graph::{Dependencies, cycle_path};
use crate::yaml::shape::Shape::{self, *};
use crate::yaml::shape::{TEXTS, optional, partial};
use crate::yaml::{self, Node};
use crate::{Checked, Code, Diagnostic, Span};

const FRONT_MATTER: Shape = partial!("a work package":
    optional("work_package_id", Text, ""),
    optional("title", Text, ""),
    optional("dependencies", TEXTS, ""),
    optional("subtasks", TEXTS, ""),
    optional("pre_review_test_scope", TEXTS, ""),
);

#[derive(Clone, Debug, Default)]
pub struct WorkPackage {
    pub id: String,
    pub title: String,
    pub path: PathBuf,
    pub dependencies: Vec<String>,
    pub subtasks: Vec<String>,
    pub test_scope: Vec<String>,
}

/// `WP01` of `WP01-login.md`.
pub fn id_of(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let digits = name
        .strip_prefix("WP")?
        .bytes()
        .take_while(u8::is_ascii_digit)
        .count();
    (digits > 0).then(|| &name[..2 + digits])
}

/// In dependency order. With mistakes they are still all there, so that `status` can show them.
pub fn read_all(db: &dyn Db, mission_folder: &Path) -> Checked<Vec<WorkPackage>> {
    let mut out = Vec::new();
    let mut packages: Vec<(WorkPackage, Span, Vec<Span>)> = Vec::new();
    for path in files_under(db, &mission_folder.join("tasks"), ".md", 0) {
        let Some((id, source)) = id_of(&path).and_then(|id| Some((id, read(db, &path, &mut out)?)))
        else {
            continue;
        };
        let front =
            yaml::read_front_matter(&source, FRONT_MATTER, Code::WorkPackageInvalid, &mut out);
        let declared = front.get("work_package_id");
        let at = source.span(declared.range.clone());
        if let Some(other) = declared.text().filter(|other| *other != id) {
            let differs = invalid(format!("the file is named `{id}`, but its id is `{other}`"))
                .at(at.clone(), "");
            out.push(differs.help("make the two agree"));
        }
        if let Some((_, first, _)) = packages.iter().find(|(package, ..)| package.id == id) {
            let twice =
                invalid(format!("two files are the work package `{id}`")).at(at, "again here");
            out.push(twice.at(first.clone(), "first here").help("renumber one"));
            continue;
        }
        let words = |list: &Node, between: &'static [char]| -> Vec<(String, Span)> {
            let each = list.items().iter().flat_map(|item| {
                item.text()
                    .unwrap_or("")
                    .split(between)
                    .map(move |word| (word.trim(), item))
            });
            each.filter(|(word, _)| !word.is_empty())
                .map(|(word, item)| (word.to_owned(), source.span(item.range.clone())))
                .collect()
        };
        let (dependencies, places) = words(front.get("dependencies"), &[',']).into_iter().unzip();
        let test_scope = words(front.get("pre_review_test_scope"), &[' ', '\t', '\n'])
            .into_iter()
            .map(|(word, _)| word)
            .collect();
        let (title, subtasks) = (front.get("title").string(), front.get("subtasks").strings());
        packages.push((
            WorkPackage {
                id: id.to_owned(),
                title,
                dependencies,
                subtasks,
                test_scope,
                path,
            },
            at,
            places,
        ));
    }
    let order = order(&packages, &mut out);
    Checked {
        value: Some(order.into_iter().map(|at| packages[at].0.clone()).collect()),
        diagnostics: out,
    }
}

fn invalid(message: String) -> Diagnostic {
    Diagnostic::new(Code::WorkPackageInvalid, message)
}

fn order(packages: &[(WorkPackage, Span, Vec<Span>)], out: &mut Vec<Diagnostic>) -> Vec<usize> {
    let ids: Vec<&str> = packages
        .iter()
        .map(|(package, ..)| package.id.as_str())
        .collect();
    let mut edges = Vec::new();
    for (at, (package, _, places)) in packages.iter().enumerate() {
        for (needed, place) in package.dependencies.iter().zip(places) {
            match ids.iter().position(|id| id == needed) {
                Some(needed) => edges.push((at, needed, place)),
                None => out.push(
                    Diagnostic::new(
                        Code::WorkPackageDependencyUnknown,
                        format!("there is no work package `{needed}`"),
                    )
                    .at(place.clone(), "")
                    .suggest(needed, ids.iter().copied().filter(|id| *id != package.id))
                    .help(format!(
                        "add `tasks/{needed}-TITLE.md`, or remove the dependency"
                    )),
                ),
            }
        }
    }
    let graph = Dependencies::new(ids.len(), edges.iter().map(|(from, to, _)| (*from, *to)));
    for cycle in graph.cycles() {
        let names: Vec<&str> = cycle.iter().map(|at| ids[*at]).collect();
        let message = format!(
            "`{}` can never start, since it depends on itself: {}",
            names[0],
            cycle_path(&names)
        );
        let mut problem =
            Diagnostic::new(Code::WorkPackageDependencyCycle, message).detail("cycle", &names);
        for (from, to) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let place = edges
                .iter()
                .find(|edge| (edge.0, edge.1) == (*from, *to))
                .map(|edge| edge.2.clone());
            problem = place.into_iter().fold(problem, |p, place| {
                p.at(place, format!("`{}` waits for `{}`", ids[*from], ids[*to]))
            });
        }
        out.push(problem.help("remove one of these dependencies"));
    }
    let mut order: indexmap::IndexSet<usize> = graph.order().into_iter().collect();
    order.extend(0..ids.len());
    order.into_iter().collect()
}
