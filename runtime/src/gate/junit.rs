//! Reads JUnit XML as real test runners write it.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use kittyc_compiler::limits::MIB;
use regex::Regex;
use roxmltree::{Document, Node, ParsingOptions};

use super::results::{Results, Status, TestCase, first_line};

/// What is known about the run that wrote a report.
pub struct Origin<'a> {
    /// The project's root and a slash. Some runners put it in names, which would tie a baseline to one machine.
    pub root: &'a str,
    pub command_succeeded: bool,
}

/// Each takes about 100 bytes of memory.
const MOST_TAGS: usize = 2_000_000;
/// Each test has a copy of the names of the suites around it.
const NAMES_BYTES: usize = 128 * MIB;
/// How far up the suites around a test are looked for.
const MOST_DEPTH: usize = 64;

/// Adds the tests of one report to `results`. The error says what is wrong with it, as in "is not XML".
pub fn read(xml: &str, origin: &Origin, results: &mut Results) -> Result<(), String> {
    let xml = without_terminal_codes(xml.trim_start_matches('\u{feff}').trim_start());
    if memchr::memchr_iter(b'<', xml.as_bytes()).count() > MOST_TAGS {
        return Err("has more than 2,000,000 tags".to_owned());
    }
    let options = ParsingOptions {
        allow_dtd: !may_define_entities(&xml),
        ..ParsingOptions::default()
    };
    let document = Document::parse_with_options(&xml, options)
        .map_err(|error| format!("is not XML: {error}"))?;
    let mut names_bytes = 0;
    let mut cases = Vec::new();
    for node in document.descendants() {
        let is_test = node.has_tag_name("testcase");
        let has_failed = || failure_of(node).is_some();
        if is_test && node.attribute("name").is_none() && !has_failed() {
            // pytest leaves the test that it was stopped in with no name and no result.
            results.was_interrupted = true;
        } else if is_test || (node.has_tag_name("testsuite") && has_failed()) {
            let case = test_case(node, origin);
            names_bytes += case.suite.len() + case.place.len();
            cases.push(case);
        }
        if names_bytes > NAMES_BYTES {
            return Err("has more than 128 MiB in the names of its tests".to_owned());
        }
    }
    // Names are unique in Go, so there a repeat is always a rerun.
    let is_go = document
        .descendants()
        .any(|node| node.attribute("name") == Some("go.version"));
    if is_go || origin.command_succeeded {
        drop_failures_that_were_rerun(&mut cases, is_go);
    }
    results.cases.extend(cases);
    results.has_report = true;
    Ok(())
}

/// A few entities can stand for gigabytes of text, and no test runner defines any.
fn may_define_entities(xml: &str) -> bool {
    static INNER_DTD: LazyLock<Regex> = LazyLock::new(|| {
        let prolog = r"(?s)^(\s|<\?.*?\?>|<!--.*?-->)*";
        let doctype = r#"<!DOCTYPE([^>\["']|"[^"]*"|'[^']*')*\["#;
        Regex::new(&format!("{prolog}{doctype}")).expect("the pattern is valid")
    });
    xml.contains("<!ENTITY") && INNER_DTD.is_match(xml)
}

/// Runners copy colour codes and other control characters into their reports, and XML allows none.
pub fn without_terminal_codes(text: &str) -> Cow<'_, str> {
    static CODES: LazyLock<Regex> = LazyLock::new(|| {
        let colour = r"(\x1b|&#0*27;|&#x0*1[bB];|#x1B)\[[0-9;]*[A-Za-z]";
        let control = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]";
        let reference = r"&#0*([0-8]|1[124-9]|2[0-9]|3[01]);|&#x0*([0-8bcefBCEF]|1[0-9a-fA-F]);";
        Regex::new(&format!("{colour}|{control}|{reference}")).expect("the pattern is valid")
    });
    CODES.replace_all(text, "")
}

fn failure_of<'a>(node: Node<'a, 'a>) -> Option<Node<'a, 'a>> {
    node.children()
        .find(|child| child.has_tag_name("failure") || child.has_tag_name("error"))
}

fn test_case(node: Node, origin: &Origin) -> TestCase {
    let skipped = node.children().find(|child| child.has_tag_name("skipped"));
    let failure = failure_of(node);
    let status = match (failure, skipped) {
        // node's runner reports the failure of a `todo` test, and does not count it.
        (_, Some(skipped)) if skipped.attribute("type") == Some("todo") => Status::Skipped,
        (Some(failure), _) if failure.has_tag_name("error") => Status::Error,
        (Some(_), _) => Status::Failed,
        (None, Some(_)) => Status::Skipped,
        (None, None) => Status::Passed,
    };
    let ancestors = || node.ancestors().take(MOST_DEPTH);
    let file = ancestors().find_map(|around| around.attribute("file"));
    let suites = ancestors().filter(|around| around.has_tag_name("testsuite"));
    let mut path: Vec<&str> = suites
        .filter_map(|suite| suite.attribute("name"))
        .chain(file)
        .collect();
    path.reverse();
    path.dedup();
    let mut names = vec![
        node.attribute("classname").unwrap_or_default(),
        node.attribute("name").unwrap_or_default(),
    ];
    names.retain(|name| !name.is_empty());
    let message = failure.map(|failure| {
        first_line(
            failure
                .attribute("message")
                .or(failure.text())
                .unwrap_or_default(),
        )
    });
    TestCase {
        suite: path.join(" > ").replace(origin.root, ""),
        name: names.join(".").replace(origin.root, ""),
        status,
        message: message.unwrap_or_default(),
        place: format!(
            "{}:{}",
            file.unwrap_or("unknown"),
            node.attribute("line").unwrap_or("?")
        ),
    }
}

/// Keeps only the last result of a test that failed and was run again. Unless every repeat is known
/// to be a rerun, only a later pass shows one.
fn drop_failures_that_were_rerun(cases: &mut Vec<TestCase>, repeats_are_reruns: bool) {
    let mut rerun = HashSet::new();
    cases.reverse();
    cases.retain(|case| {
        let identity = (case.suite.clone(), case.name.clone());
        if case.status.is_failure() && rerun.contains(&identity) {
            return false;
        }
        if repeats_are_reruns || case.status == Status::Passed {
            rerun.insert(identity);
        }
        true
    });
    cases.reverse();
}
