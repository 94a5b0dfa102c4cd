//! Crashes, cut logs, failed writes, crowds and merges. `KITTYC_KILLS=1000` repeats each kill and full disk 250 times.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::lanes::{lane, with_packages};
use crate::project::{LOG, Project, RUN};
use crate::retrospective::{edge, with_proposals};
use crate::workspaces;

/// What goes wrong while a command runs.
#[derive(Clone, Copy)]
enum Mishap {
    /// At a seeded moment of its usual duration.
    Kill,
    /// No file may grow past a seeded part of the log's usual length.
    FullDisk,
}

/// Runs the command into a mishap again and again, and lets `finish` show what is left each time.
fn survive(
    mishap: Mishap,
    template: &Project,
    arguments: &str,
    finish: impl Fn(&Project) -> String,
) {
    /// The unit of `ulimit -f` in `sh`.
    const BLOCK_BYTES: f64 = 512.0;

    let undisturbed = template.copy();
    let start = Instant::now();
    assert!(undisturbed.spawn(arguments).wait().unwrap().success());
    let usual_duration = start.elapsed();
    let usual_blocks = undisturbed.read(LOG).len() as f64 / BLOCK_BYTES;
    let expected = finish(&undisturbed);
    let kills = std::env::var("KITTYC_KILLS").map_or(40, |kills| kills.parse().unwrap()) / 4;
    for seed in 0..kills {
        let project = template.copy();
        let share = fastrand::Rng::with_seed(seed).f64();
        match mishap {
            Mishap::Kill => {
                let mut child = project.spawn(arguments);
                std::thread::sleep(usual_duration.mul_f64(share));
                child.kill().and_then(|()| child.wait()).unwrap();
            }
            Mishap::FullDisk => {
                let blocks = (usual_blocks * share).floor();
                let ran = project.sh(&format!("ulimit -f {blocks}; kittyc {arguments}"));
                assert!(!ran.text.contains("panicked"), "seed {seed}: {}", ran.text);
            }
        }
        let written = project.read(LOG);
        project.json(0, "status");
        assert_eq!(finish(&project), expected, "seed {seed}");
        assert_eq!(
            project.expect(
                0,
                "find . -name '.kittyc-*' ! -path '*/runtime/*' ! -path './.git/*'"
            ),
            "",
            "seed {seed}"
        );
        assert!(
            project
                .read(LOG)
                .starts_with(&written[..written.rfind('\n').unwrap_or(0)]),
            "seed {seed}"
        );
    }
}

#[test]
fn a_killed_isolated_run_loses_no_work_and_merges_nothing_twice() {
    isolated_run_survives(Mishap::Kill);
}

#[test]
fn an_isolated_run_on_a_full_disk_loses_no_work_and_merges_nothing_twice() {
    isolated_run_survives(Mishap::FullDisk);
}

fn isolated_run_survives(mishap: Mishap) {
    // Each attempt leaves a file of its own and notes that outside git. A package adds its line to `list` once, which
    // makes the first two conflict if they start from the same commit.
    let implement = r#"
        touch $wp.$$ && echo $wp.$$ >> "$KITTYC_PROJECT_ROOT/../made"
        { grep -v '^[<=>]' list; echo $wp; } | sort -u > "$HOME.$wp" && mv "$HOME.$wp" list"#;
    let template = workspaces::planned(&["", "", "WP01"], implement);
    survive(mishap, &template, workspaces::SOFTWARE_DEV, |project| {
        let has_started = project.read(LOG).contains("MissionRunStarted");
        let go_on = if has_started {
            "resume --mission demo"
        } else {
            workspaces::SOFTWARE_DEV
        };
        project.expect(0, &format!("kittyc {go_on}"));

        project.expect(
            0,
            "for file in $(cat ../made); do git cat-file -e main:$file || exit; done",
        );
        project.expect(0, "git diff --quiet HEAD && git fsck --no-dangling");
        workspaces::assert_tidy(project);
        let merges = project.read(LOG).matches("WorkMerged").count();
        let lanes = ["WP01", "WP02", "WP03"].map(|package| lane(project, package));
        format!(
            "{merges} {lanes:?} {}",
            project.expect(0, "git show main:list | sort")
        )
    });
}

#[test]
fn a_killed_run_repeats_no_finished_or_once_step() {
    let step = |id: &str, more: &str| format!("id: {id}, run: echo {id} >> ran{more}");
    let steps = [
        step("a", ""),
        step("b", ", once: true, depends_on: a"),
        step("c", ""),
        step("d", ", depends_on: [b, c], verify: 'true'"),
    ];
    let template = Project::with_steps(&steps.each_ref().map(String::as_str), "max_parallel: 2");
    survive(
        Mishap::Kill,
        &template,
        "run mission.yaml --mission demo",
        |project| {
            let count = |id: &str| {
                project
                    .read("ran")
                    .lines()
                    .filter(|line| *line == id)
                    .count()
            };
            let finished: Vec<&str> = ["a", "b", "c", "d"]
                .into_iter()
                .filter(|id| project.has(LOG) && project.steps()[id]["state"] == "done")
                .collect();
            let is_paused = project.sh(RUN).status == 3;
            assert!(finished.iter().all(|id| count(id) == 1) && count("b") <= 1);
            project.expect(
                0,
                if is_paused {
                    "kittyc resume --rerun b"
                } else {
                    RUN
                },
            );
            project.expect(0, "kittyc replay --check >/dev/null; sort -u ran; kittyc status; kittyc retrospect summary | head -n 4")
        },
    );
}

#[test]
fn a_run_killed_in_an_item_a_round_or_a_call_ends_with_the_same_result() {
    run_of_items_rounds_and_a_call_survives(Mishap::Kill);
}

#[test]
fn a_run_of_items_rounds_and_a_call_on_a_full_disk_ends_with_the_same_result() {
    run_of_items_rounds_and_a_call_survives(Mishap::FullDisk);
}

fn run_of_items_rounds_and_a_call_survives(mishap: Mishap) {
    const RUN_IT: &str = "run . --mission demo --input issue=Wrong --jobs 2";
    survive(
        mishap,
        &Project::copy_of("tests/fix-issue"),
        RUN_IT,
        |project| {
            project.expect(0, &format!("kittyc {RUN_IT}"));
            let steps = project.steps();
            let states = steps
                .as_object()
                .unwrap()
                .iter()
                .map(|(id, step)| format!("{id} {}\n", step["state"]));
            String::from_iter(states)
                + &project.expect(
                    0,
                    "kittyc replay --check >/dev/null && cat db.state *.linted",
                )
        },
    );
}

#[test]
fn a_killed_move_has_happened_or_has_not() {
    survive(
        Mishap::Kill,
        &with_packages(),
        "move WP01 --to claimed",
        |project| {
            project.sh("kittyc move WP01 --to claimed");
            format!(
                "{} after {} rows",
                lane(project, "WP01"),
                project.rows().len()
            )
        },
    );
}

#[test]
fn a_killed_resolution_can_be_given_again() {
    let template = Project::with_steps(
        &["id: a, agent_profile: scribe-sally, critical_step: true, glossary_watch_terms: lane"],
        "",
    )
    .agent("cat > prompt");
    template.expect(3, RUN);
    survive(
        Mishap::Kill,
        &template,
        "glossary resolve lane column",
        |project| {
            project.expect(0, "{ kittyc resume || kittyc glossary resolve lane column && kittyc resume; } >/dev/null 2>&1; cat prompt")
        },
    );
}

#[test]
fn a_killed_synthesis_is_all_or_nothing() {
    let directive =
        |id: &str| json!({"kind": "synthesize_directive", "artifact_id": id, "body": id});
    let template = with_proposals(
        &json!([directive("one"), directive("two"), {"kind": "add_edge", "edge": edge("tactic:a")}]),
    );
    survive(
        Mishap::Kill,
        &template,
        "retrospect synthesize --apply",
        |project| {
            let applied =
                project.json(0, "retrospect summary")["summary"]["proposal_acceptance"]["applied"]
                    .as_u64()
                    .unwrap();
            let written = [
                "doctrine/directive/one.md",
                "doctrine/directive/two.md",
                "drg/edges.yaml",
            ]
            .map(|file| project.has(&format!(".kittify/{file}")));
            assert_eq!((applied % 3, written), (0, [applied == 3; 3]));
            project.expect(0, &format!("kittyc retrospect synthesize --apply >/dev/null; cat .kittify/drg/edges.yaml; grep -c proposal.applied {LOG}"))
        },
    );
}

#[test]
fn an_unfinished_synthesis_never_overwrites_an_edit() {
    const DIRECTIVE: &str = ".kittify/doctrine/directive/one.md";
    let start = || {
        with_proposals(
            &json!([{"kind": "synthesize_directive", "artifact_id": "one", "body": "one"}]),
        )
    };
    let written = start();
    let unwritten = start();
    let limit = written.read(LOG).len() / 512;
    written.expect(
        1,
        &format!("ulimit -f {limit}; kittyc retrospect synthesize --apply"),
    );
    written.expect(0, &format!("test -f {DIRECTIVE} && echo mine > {DIRECTIVE} && kittyc glossary list && grep -q proposal.applied {LOG}"));
    assert_eq!(written.read(DIRECTIVE), "mine\n");
    unwritten.expect(2, &format!("mkdir -p {DIRECTIVE}; kittyc retrospect synthesize --apply; rmdir {DIRECTIVE}; echo mine > {DIRECTIVE}; kittyc glossary list"));
    assert_eq!(unwritten.read(DIRECTIVE), "mine\n");
    unwritten.expect(
        0,
        &format!("mv {DIRECTIVE} aside && kittyc glossary list && grep -q one {DIRECTIVE}"),
    );
}

#[test]
fn init_adds_a_merge_driver_only_if_the_logs_have_none() {
    for (line, driver) in [
        ("data/*.jsonl merge=ours", "union"),
        ("# *.jsonl merge=ours", "union"),
        ("*.jsonl text", "union"),
        ("*.jsonl text merge=ours", "ours"),
        ("kitty-specs/** merge=ours", "ours"),
        ("/kitty-specs/*/*.events.jsonl merge=ours", "ours"),
    ] {
        let project = Project::new().file(".gitattributes", line);
        let said = project.expect(
            0,
            &format!("git init -q && kittyc init > /dev/null && git check-attr merge {LOG}"),
        );
        assert_eq!(said, format!("{LOG}: merge: {driver}\n"), "{line}");
    }
}

#[test]
fn a_log_cut_at_any_byte_opens_and_goes_on() {
    let project = Project::with_steps(
        &[
            "id: a, run: 'true'",
            "id: b, requires_inputs: x, run: 'true'",
        ],
        "",
    );
    project.expect(3, RUN);
    let log = project.read(LOG);
    let start = log.rmatch_indices('\n').nth(2).unwrap().0;
    let opened = kittyc_runtime::Project::find(&project.root).unwrap();
    let folder = kittyc_runtime::MissionFolder::select(&opened, Some("demo")).unwrap();
    for cut in start..log.len() {
        project.write(LOG, &log[..cut]);
        assert!(
            kittyc_runtime::status(&opened, &folder)
                .unwrap()
                .diagnostics
                .iter()
                .all(|warning| !warning.is_error())
        );
        if cut % 97 == 0 || log[cut - 1..=cut].contains('\n') {
            project.expect(0, "kittyc resume --input x=1");
            assert_eq!(
                project.rows().last().unwrap()["event_type"],
                "MissionRunCompleted"
            );
        }
    }
}

#[test]
fn a_write_that_fails_names_its_cause_and_can_be_retried() {
    let project = Project::with_steps(&["id: a, requires_inputs: x, run: touch ran"], "");
    project.expect(3, RUN);
    let log = project.read(LOG);
    let said = project.expect(
        1,
        &format!(
            "ulimit -f {}; kittyc answer {}",
            log.len() / 512 + 1,
            "y".repeat(9000)
        ),
    );
    assert!(
        said.contains("File too large") && project.read(LOG) == log,
        "{said}"
    );
    project.expect(0, "kittyc answer y && kittyc resume");
}

#[test]
fn a_thread_that_cannot_start_is_an_error_and_can_be_retried() {
    let project = Project::with_steps(&["id: a, run: echo a >> ran"], "");
    let said = project.expect(1, &format!("RUST_MIN_STACK={} {RUN}", 1_u64 << 60));
    assert!(
        said.contains("cannot start a thread") && !project.has("ran"),
        "{said}"
    );
    project.expect(0, "kittyc resume");
    assert_eq!(project.read("ran"), "a\n");
}

#[test]
fn eight_processes_at_once_give_each_step_one_owner_and_lose_no_row() {
    let steps: Vec<String> = (0..8)
        .map(|n| format!("id: s{n}, agent_profile: scribe-sally"))
        .collect();
    let project = Project::with_steps(
        &steps.iter().map(String::as_str).collect::<Vec<_>>(),
        "max_parallel: 8",
    );
    for n in 0..8 {
        project.write(&format!("kitty-specs/demo/tasks/WP0{n}.md"), "");
    }
    project.expect(3, RUN);
    let until_served = |arguments: &str| loop {
        let said: serde_json::Value = serde_json::from_str(
            &project
                .sh(&format!("kittyc {arguments} --mission demo --json"))
                .text,
        )
        .unwrap();
        if said["error_code"] != "RUN_BUSY" {
            break said;
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    std::thread::scope(|threads| {
        for n in 0..8 {
            threads.spawn(move || {
                assert_eq!(
                    until_served(&format!("next --agent a{n} --claim"))["kind"],
                    "step"
                );
                assert_eq!(
                    until_served(&format!("move WP0{n} --to claimed"))["transition_applied"],
                    true
                );
                until_served("resume");
            });
        }
    });
    let claims = project
        .rows()
        .into_iter()
        .filter(|row| row["event_type"] == "NextStepClaimed")
        .map(|row| row["payload"]["step_id"].to_string());
    let mut claims: Vec<String> = claims.collect();
    claims.sort();
    assert_eq!(
        claims,
        (0..8).map(|n| format!("\"s{n}\"")).collect::<Vec<_>>()
    );
    assert_eq!(
        project.json(0, "status")["missions"][0]["summary"]["claimed"],
        8
    );
}

#[test]
fn merged_clones_fork_one_run_and_keep_the_others() {
    let project = Project::with_steps(
        &["id: a, requires_inputs: x, env: {X: '${{ inputs.x }}'}, run: echo $X > got"],
        "",
    );
    project.expect(3, &format!("git init -qb main && kittyc init && {RUN}"));
    let go_on = |side: &str| {
        format!(
            "kittyc run hello --mission {side} && kittyc answer --mission demo {side} && git add . && git commit -qm {side}"
        )
    };
    project.expect(
        0,
        &format!(
            "git add . && git commit -qm Pause && git clone -q . ../clone && {} && cd ../clone && {}",
            go_on("ours"),
            go_on("theirs")
        ),
    );
    project.expect(0, "git pull -q --no-rebase --no-edit ../clone && kittyc status --mission ours && kittyc status --mission theirs");
    assert_eq!(
        project.json(2, "resume --mission demo")["error_code"],
        "RUN_FORKED"
    );
    let theirs = project
        .rows()
        .into_iter()
        .find(|row| row["payload"]["answer"] == "theirs")
        .unwrap();
    project.expect(
        0,
        &format!("kittyc resume --mission demo --keep {}", theirs["event_id"]),
    );
    assert_eq!(project.read("got"), "theirs\n");
    project.write(
        LOG,
        project
            .read(LOG)
            .lines()
            .rev()
            .map(|line| format!("{line}\n{line}\n"))
            .collect::<String>(),
    );
    assert_eq!(
        project.json(0, "status --mission demo")["missions"][0]["run"]["state"],
        "completed"
    );
}

/// Its runs have completed, paused at a limit in mid-round, failed and cleaned up, and reached a `stop`.
#[test]
fn a_project_stored_in_format_2_opens_and_goes_on() {
    let project = Project::copy_of("tests/stored/format-2");
    let said = project.expect(
        0,
        "kittyc check && kittyc status && kittyc status --mission paused && kittyc replay --check",
    );
    insta::assert_snapshot!(said);

    project.expect(
        0,
        "kittyc answer --mission paused 10 && kittyc resume --mission paused",
    );
    project.expect(0, "kittyc resume --mission failed");
    assert_eq!(project.read("b.txt.linted"), "2\n");
}

/// One item was merged after a pause. The other was refused, and its worktree is not in this checkout.
#[test]
fn a_stored_run_with_worktrees_opens_and_goes_on() {
    let project = Project::copy_of("tests/stored/format-2-worktrees").in_git();
    insta::assert_snapshot!(
        project.expect(0, "kittyc status --mission paused && kittyc replay --check")
    );

    project.expect(0, "kittyc resume --input reader=you");

    assert!(project.read("told.txt").contains("+++ b/a.txt\n"));
}

#[test]
fn stored_runs_that_are_canceled_open_and_come_to_their_end() {
    let project = Project::copy_of("tests/stored/format-2-canceled");
    project.expect(0, "kittyc check && kittyc replay --check");

    project.expect(0, "kittyc cancel --mission canceling --no-cleanup");

    for slug in ["canceled", "canceling"] {
        let why = project.expect(0, &format!("kittyc why --mission {slug}"));
        assert!(
            why.contains("was canceled by tester, with its clean-ups skipped: wrong branch"),
            "{why}"
        );
    }
}

/// `tests/stored/format-1` was written by version 0.1.0. Never write it again: add a folder for a new format.
#[test]
fn a_project_stored_by_the_first_release_opens_and_goes_on() {
    let project = Project::copy_of("tests/stored/format-1");
    insta::assert_snapshot!(project.expect(0, "kittyc check && kittyc status && kittyc glossary list && kittyc retrospect summary && kittyc replay --check"));
    project.expect(0, "kittyc answer approve && kittyc resume");
}
