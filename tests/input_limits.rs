//! Input that is too large, or that would never end. Each is refused under a cap on memory and time.

use crate::project::{DONE, LOG, MISTAKE, Project, REFUSED, RUN};

/// No refusal may take more than 1 GB of address space, or 60 seconds of CPU even in a debug build.
const CAPPED: &str = "ulimit -v 1000000; ulimit -t 60;";
const FAILED_TO_READ: i32 = 1;

fn repeated(item: &str, count: usize) -> String {
    vec![item; count].join(",")
}

#[test]
fn a_pipe_among_the_files_that_kittyc_finds_is_an_error() {
    for (file, command) in [
        (".kittify/policy/team.kitty", "check"),
        (".kittify/kittyc.yaml", "run mission.yaml"),
        (".kittify/check-baseline.json", "check"),
        (".kittify/glossaries/team_domain.yaml", "glossary list"),
        ("kitty-specs/demo/tasks/WP01.md", "check"),
        (
            "kitty-specs/demo/meta.json",
            "run mission.yaml --mission demo",
        ),
        (LOG, "status"),
        (LOG, "run mission.yaml --mission demo"),
        (".gitattributes", "init"),
    ] {
        let project = Project::with_steps(&["id: a, run: 'true'"], "");
        project.expect(
            DONE,
            &format!("mkdir -p $(dirname {file}) && mkfifo {file}"),
        );
        let said = project.expect(FAILED_TO_READ, &format!("kittyc {command}"));
        assert!(said.contains("not a regular file"), "{file}: {said}");
    }
}

#[test]
fn a_link_to_a_device_is_an_error() {
    let project = Project::new();
    project.expect(
        DONE,
        "mkdir .kittify/policy && ln -s /dev/zero .kittify/policy/team.kitty",
    );
    let said = project.expect(FAILED_TO_READ, "kittyc check");
    assert!(said.contains("not a regular file"), "{said}");
}

#[test]
fn a_step_that_puts_a_pipe_in_place_of_its_output_holds_nothing_up() {
    let replace =
        "for file in $(find .kittify/runtime -name 'step.std*'); do rm $file; mkfifo $file; done";
    let project =
        Project::with_steps(&["id: a, run: sh replace.sh"], "").file("replace.sh", replace);
    project.expect(DONE, RUN);
    project.expect(DONE, "kittyc logs a");
}

#[test]
fn a_pipe_that_the_user_names_is_read() {
    let project = Project::with_steps(&["id: a, run: touch ran"], "")
        .file("input.json", r#"{"targets": ["tests"]}"#)
        .file("team.kitty", "let READY = true\n");
    for (file, command) in [
        ("mission.yaml", "check /dev/stdin"),
        ("mission.yaml", "graph /dev/stdin"),
        ("mission.yaml", "run /dev/stdin"),
        ("mission.yaml", "glossary check /dev/stdin"),
        ("input.json", "eval budget --input /dev/stdin"),
        ("team.kitty", "fmt --check /dev/stdin"),
    ] {
        project.expect(DONE, &format!("cat {file} | kittyc {command}"));
    }
    assert!(project.has("ran"));
}

#[test]
fn a_pipe_that_the_user_names_is_never_replaced() {
    let project = Project::with_steps(&["id: a, run: 'true'"], "");
    project.expect(DONE, &format!("{RUN} && mkfifo pipe.kitty"));
    let said = project.expect(
        FAILED_TO_READ,
        "echo 'let   A = 1' > pipe.kitty & kittyc fmt pipe.kitty",
    );
    assert!(said.contains("not a regular file"), "{said}");
    project.expect(DONE, "kittyc ui --export pipe.kitty & grep -qi '</html>' pipe.kitty && wait && test -p pipe.kitty");
}

#[test]
fn the_streams_of_a_step_are_blocking() {
    let check = "use Fcntl; exit grep { fcntl($_, F_GETFL, 0) & O_NONBLOCK } STDIN, STDOUT, STDERR";
    let project = Project::with_steps(&["id: a, stdin: text, run: perl check.pl"], "")
        .file("check.pl", check);
    project.expect(DONE, RUN);
}

#[test]
fn input_that_never_ends_is_refused() {
    for command in [
        "check /dev/zero",
        "eval budget --input /dev/zero",
        "eval budget",
        "glossary check /dev/zero",
        "hook",
    ] {
        let said =
            Project::new().expect(MISTAKE, &format!("{CAPPED} kittyc {command} < /dev/zero"));
        assert!(said.contains("over the limit of"), "{command}: {said}");
    }
}

#[test]
fn a_decision_with_too_many_violations_is_refused() {
    let policy = "conflicts pairs(texts: [Text]) { same: a, b on a == b }";
    let project = Project::new().file(".kittify/policy/team.kitty", policy);
    let long_text = format!("{:?}", "a".repeat(20_000));
    for texts in [repeated("\"a\"", 1000), repeated(&long_text, 300)] {
        project.write("input.json", format!("{{\"texts\": [{texts}]}}"));
        let said = project.expect(
            REFUSED,
            &format!("{CAPPED} kittyc eval pairs --input input.json --json"),
        );
        assert!(said.contains("broken more than 100,000 times"), "{said}");
    }
}

#[test]
fn json_with_too_many_values_is_refused() {
    let numbers = repeated("1", 1_000_001);
    let project = Project::new()
        .file("input.json", format!("{{\"targets\": [{numbers}]}}"))
        .file(
            "call.json",
            format!(r#"{{"tool_name": "Other", "tool_input": [{numbers}]}}"#),
        );
    for command in ["eval budget --input input.json", "hook < call.json"] {
        let said = project.expect(MISTAKE, &format!("{CAPPED} kittyc {command}"));
        assert!(said.contains("more than 1,000,000 values"), "{said}");
    }
    project.write(
        "kitty-specs/demo/meta.json",
        format!("{{\"own\": [{numbers}]}}"),
    );
    let said = project.expect(MISTAKE, &format!("{CAPPED} kittyc check"));
    assert!(said.contains("over the limit of 1 MiB"), "{said}");
}

#[test]
fn commas_in_a_text_are_no_values() {
    let text = ",".repeat(1_000_001);
    let project = Project::new().file("input.json", format!(r#"{{"targets": ["\"{text}"]}}"#));
    project.expect(DONE, "kittyc eval budget --input input.json");
}

#[test]
fn a_tool_call_that_names_too_many_files_is_refused() {
    let paths = repeated("\"a\"", 10_001);
    let call =
        format!(r#"{{"tool_name": "read_many_files", "tool_input": {{"paths": [{paths}]}}}}"#);
    let said = Project::new()
        .file("call.json", call)
        .expect(MISTAKE, "kittyc hook < call.json");
    assert!(said.contains("more than 10,000 files"), "{said}");
}

#[test]
fn too_many_glossary_conflicts_are_counted_and_not_listed() {
    let project = Project::new()
        .file(
            ".kittify/glossaries/team_domain.yaml",
            "terms: [{surface: lane, definition: Old, status: deprecated}]",
        )
        .file("spec.md", "lane ".repeat(100_001));
    let refusal = project.json(MISTAKE, "glossary check spec.md");
    assert_eq!(refusal["error_code"], "LIMIT_EXCEEDED");
    let said = project.expect(DONE, "kittyc glossary check spec.md");
    assert!(said.contains("100001 conflicts"), "{said}");
}

#[test]
fn a_test_report_that_would_fill_the_memory_is_not_read() {
    let megabyte = "x".repeat(1 << 20);
    let entities = format!(
        r#"<!DOCTYPE a [<!ENTITY e "{megabyte}">]><testsuite><testcase name="{}"/></testsuite>"#,
        "&e;".repeat(10_000)
    );
    let repeated_name = format!(
        r#"<testsuite name="{megabyte}">{}</testsuite>"#,
        r#"<testcase name="a"/>"#.repeat(10_000)
    );
    let elements = format!("<testsuite>{}</testsuite>", "<a/>".repeat(2_000_000));
    let project = Project::new().file(
        ".kittify/kittyc.yaml",
        "review: {command: 'cp report.xml {output_file}; exit 1'}",
    );
    for (report, cause) in [
        (entities, "DTD"),
        (repeated_name, "names of its tests"),
        (elements, "2,000,000 tags"),
    ] {
        project.write("report.xml", report);
        let said = project.expect(DONE, &format!("{CAPPED} kittyc gate ."));
        assert!(said.contains(cause), "{said}");
    }
}
