//! What macOS does differently, as far as it can be brought about on Linux, and what agents leave behind.

use std::collections::BTreeSet;

use crate::project::{DONE, Project, REFUSED, RUN};

#[test]
fn many_parallel_steps_run_under_a_low_limit_on_open_files() {
    // No item ends before all have started.
    let step = "id: a, for_each: inputs.items, max_parallel: 70, timeout: 60s, run: sh wait.sh";
    let project = Project::with_steps(
        &[step],
        "max_parallel: 70\ninputs: [{name: items, type: '[Int]', required: true}]",
    )
    .file(
        "wait.sh",
        "echo >> started; until [ $(wc -l < started) -ge 70 ]; do sleep 0.5; done",
    );
    let items = Vec::from_iter(0..70);
    project.expect(
        DONE,
        &format!("ulimit -Sn 256; {RUN} --input 'items={items:?}'"),
    );
}

#[test]
fn steps_whose_ids_differ_only_in_case_keep_their_output_apart() {
    let project = Project::with_steps(
        &["id: build, run: echo lower", "id: Build, run: echo upper"],
        "",
    );
    project.expect(DONE, RUN);
    let outputs = project
        .expect(DONE, "find .kittify/runtime -name step.stdout")
        .to_lowercase();
    assert_eq!(BTreeSet::from_iter(outputs.lines()).len(), 2);
    assert_eq!(
        project.expect(DONE, "kittyc logs Build 2> /dev/null"),
        "upper\n"
    );
}

#[test]
fn the_output_that_an_earlier_release_kept_under_a_capital_is_found() {
    let project = Project::with_steps(&["id: Build, run: echo upper; exit 1"], "");
    project.expect(REFUSED, RUN);
    project.expect(DONE, "cd .kittify/runtime/kittyc/0* && mv Build-* Build");
    assert_eq!(
        project.expect(DONE, "kittyc logs Build 2> /dev/null"),
        "upper\n"
    );
}

#[test]
fn an_empty_git_folder_is_no_repository() {
    let project = Project::with_steps(&["id: a, run: 'true'"], "");
    project.expect(DONE, "mkdir .git ../.git ../new");
    project.expect(DONE, RUN);
    project.expect(DONE, "cd ../new && kittyc init");
    assert!(project.has("../new/.kittify/missions/hello/mission.yaml"));
    assert_eq!(project.expect(DONE, "find .git ../.git -mindepth 1"), "");
}

#[test]
fn an_empty_git_folder_does_not_hide_the_repository_around_it() {
    let project = Project::with_steps(&["id: a, run: 'true'"], "");
    project.expect(DONE, "git init -q .. && mkdir .git");
    project.expect(DONE, RUN);
    assert!(project.has("../.git/kittyc/project/kitty-specs/demo"));
}
