//! Who is in command, when only the programs above kittyc can tell.

use serde_json::{Value, json};

use crate::project::{DONE, PAUSED, Project};

const RUN: &str = "kittyc run mission.yaml --mission demo";

fn without_charter() -> Project {
    Project::with_steps(&[], "").file(".kittify/charter/charter.md", "")
}

fn source_signal(project: &Project) -> Value {
    project.json(DONE, "retrospect show")["record"]["mode"]["source_signal"].take()
}

#[test]
fn cron_means_autonomous_behind_a_shell_and_a_script() {
    let project = without_charter().file("nightly.sh", format!("#!/bin/sh\n{RUN}; exit $?\n"));

    project.expect(DONE, "chmod +x nightly.sh && cp /bin/sh ../cron");
    project.expect(
        DONE,
        r#"../cron -c "sh -c './nightly.sh; exit \$?'; exit \$?""#,
    );

    assert_eq!(
        source_signal(&project),
        json!({"kind": "parent_process", "evidence": "cron"})
    );
}

#[test]
fn a_ci_variable_means_autonomous_unless_it_says_no() {
    without_charter().expect(PAUSED, &format!("CI=false {RUN}"));
    without_charter().expect(PAUSED, &format!("CI=true {RUN} --mode hic"));
    let project = without_charter();

    project.expect(DONE, &format!("CI=false GITLAB_CI=true {RUN}"));

    assert_eq!(source_signal(&project)["evidence"], "CI");
}

#[test]
fn an_invariant_about_the_parent_is_still_proved() {
    let policy = r#"invariant cron_is_unattended on mode:
  charter != none or flag != none or env != none or parent != "cron" or result == autonomous
"#;
    let project = Project::new().file(".kittify/policy/team.kitty", policy);

    project.expect(DONE, "kittyc check --deny-warnings");
}
