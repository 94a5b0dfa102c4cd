//! Runs the examples in the manual and in the `explain` pages, and the projects under `examples/`.
//!
//! A block with `title="PATH"` is written to that file. In a `console` block, each `$` line is run, and the lines
//! under it must appear in its output in that order; `...` stands for anything. With `example="NAME"`, the block
//! starts in a copy of that example, and with `project="NAME"` in a copy of that folder of `tests/`. A `diff` block
//! edits its file. A script in `tests/stand-ins/` plays the agent.

use std::fs;
use std::path::Path;

use kittyc_compiler::Code;
use regex::Regex;

use crate::project::{PAUSED, Project, REPOSITORY};

/// Returns the output of the last command.
fn follow(page: &str, name: &str) -> String {
    let project = Project::new();
    let mut output = String::new();
    for block in page.split("\n```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap_or((block, ""));
        if let Some((_, title)) = info.split_once("title=") {
            let file = title.trim_matches('"');
            if info.starts_with("diff") {
                apply_diff(&project, file, body);
            } else {
                project.write(file, format!("{body}\n"));
            }
        }
        if let Some((_, folder)) = info.split_once("project=") {
            project.expect(
                0,
                &format!("cp -R '{REPOSITORY}/tests'/{folder}/. . && git init -q"),
            );
            project.commit();
        }
        if let Some((_, example)) = info.split_once("example=") {
            copy_example(&project, example.trim_matches('"'));
        }
        for session in format!("\n{body}")
            .split("\n$ ")
            .skip(1)
            .filter(|_| info.starts_with("console"))
        {
            let (command, expected) = session.split_once('\n').unwrap_or((session, ""));
            output = project
                .sh(&format!(
                    "PATH='{REPOSITORY}/tests/stand-ins':$PATH; {command}"
                ))
                .text;
            let mut actual = output.lines();
            for line in expected.lines() {
                let pattern = Regex::new(&format!(
                    "^{}$",
                    regex::escape(line).replace(r"\.\.\.", ".*")
                ))
                .unwrap();
                assert!(
                    actual.any(|actual| pattern.is_match(actual)),
                    "{name}: `{command}` should say\n{line}\nbut says\n{output}"
                );
            }
            let is_silent_failure =
                expected.is_empty() && name.ends_with(".md") && output.contains("error");
            assert!(!is_silent_failure, "{name}: `{command}` says\n{output}");
        }
    }
    output
}

fn apply_diff(project: &Project, file: &str, diff: &str) {
    let side = |other_sign: char| {
        let lines = diff.lines().filter(|line| !line.starts_with(other_sign));
        Vec::from_iter(lines.map(|line| &line[1..])).join("\n")
    };
    let (before, after) = (side('+'), side('-'));
    let text = project.read(file);
    assert_eq!(
        text.matches(&before).count(),
        1,
        "{file} should have\n{before}"
    );
    project.write(file, text.replace(&before, &after));
}

/// Without what an earlier run in the checkout has left there.
fn copy_example(project: &Project, name: &str) {
    project.expect(0, &format!("cp -R '{REPOSITORY}/examples/{name}'/. . && rm -rf kitty-specs .kittify/runtime .kittify/missions .kittify/drg"));
}

fn pages() -> impl Iterator<Item = std::path::PathBuf> {
    let manual = fs::read_dir(Path::new(REPOSITORY).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let manual = manual.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    manual.chain([Path::new(REPOSITORY).join("README.md")])
}

#[test]
fn the_manual_is_true() {
    for path in pages() {
        follow(&fs::read_to_string(&path).unwrap(), path.to_str().unwrap());
    }
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let mut words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        words.retain(|c| c.is_alphanumeric() || " -_".contains(c));
        words.replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn links_in_the_manual_lead_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    for path in pages() {
        for found in link.captures_iter(&fs::read_to_string(&path).unwrap()) {
            let target = match &found[1] {
                "" => path.clone(),
                file => path.with_file_name(file),
            };
            let has_anchor = found.get(2).is_none_or(|anchor| {
                let page = fs::read_to_string(&target).unwrap_or_default();
                anchors(&page).iter().any(|known| known == anchor.as_str())
            });
            assert!(
                target.exists() && has_anchor,
                "{} has {}",
                path.display(),
                &found[0]
            );
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(Path::new(REPOSITORY).join("README.md")).unwrap();
    for page in pages().filter(|page| !page.ends_with("README.md")) {
        let name = page.file_name().unwrap().display();
        assert!(readme.contains(&format!("(docs/{name})")), "{name}");
    }
}

#[test]
fn every_code_has_a_page_whose_example_causes_it() {
    for code in Code::ALL {
        let output = follow(code.page(), code.name());
        assert!(
            output.contains(&format!("[{}]", code.name())),
            "the example of {} says\n{output}",
            code.name()
        );
    }
}

/// An example, a file that its run writes, and what that starts with.
const RESULTS: &[(&str, &str, &str)] = &[
    (
        "release-notes",
        "NOTES.md",
        "# Release notes\n\n- Add an example\n",
    ),
    ("fix-issue", "greet.sh", "echo \"Hello\""),
    (
        "review-panel",
        "findings.json",
        r#"[{"file":"login.py","problem":"A name with a quote breaks the query"},{"file":"login.py","problem":"SQL injection"}]"#,
    ),
    (
        "backlog",
        "done.txt",
        "A visitor can log in\nA member can log out\n",
    ),
    (
        "upgrade-dependencies",
        "versions.txt",
        "parser 1.9\nlogger 1.4\n",
    ),
    ("upgrade-dependencies", "UPGRADES.md", "Upgraded: logger\n"),
    ("release", "PUBLISHED.md", "The greeting"),
];

#[test]
fn every_example_checks_passes_its_tests_and_runs() {
    for example in fs::read_dir(Path::new(REPOSITORY).join("examples")).unwrap() {
        let project = Project::new();
        let example = example.unwrap().path();
        copy_example(&project, example.file_name().unwrap().to_str().unwrap());
        project.expect(
            0,
            "git init -q && git add . && git commit -qm 'Add an example'",
        );
        project.expect(
            0,
            "kittyc check --deny-warnings && kittyc fmt --check && kittyc test",
        );
        if example.ends_with("release") || example.ends_with("mission-rules") {
            project.expect(PAUSED, "kittyc run .");
            project.expect(0, "kittyc answer audit:approval approve && kittyc resume");
        } else {
            project.expect(0, "kittyc run .");
        }
        for (_, file, text) in RESULTS.iter().filter(|(name, ..)| example.ends_with(name)) {
            assert!(
                project.read(file).starts_with(text),
                "`{file}` holds {}",
                project.read(file)
            );
        }
    }
}

#[test]
fn what_init_writes_runs_as_it_stands() {
    let project = Project::new();
    project.expect(
        0,
        "kittyc init && kittyc check --deny-warnings && kittyc fmt --check && kittyc test",
    );
    assert!(
        project
            .expect(0, "kittyc run hello --verbose --mode autonomous")
            .contains("| Hello, world")
    );
    project.expect(2, "kittyc init");
    project.expect(0, "kittyc init second");
    assert_eq!(
        project.read(".gitattributes"),
        "kitty-specs/**/status.events.jsonl merge=union\n"
    );
}
