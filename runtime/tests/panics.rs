//! A program of its own, because a driver takes over the signals of its process.

use kittyc_compiler::Target;
use kittyc_runtime::{Driver, Notice, Observer, Options, Project, Resume, Silent, Start};

const FAULT: &str = "a fault in the step's thread";
const MISSION: &str =
    "steps: [{id: a, title: A, run: echo a >> ran}, {id: retrospective, title: R}]";

struct Faulty;

impl Observer for Faulty {
    fn notice(&self, notice: Notice) {
        if matches!(notice, Notice::Started { .. }) {
            std::panic::panic_any(FAULT);
        }
    }
}

#[test]
fn a_panic_in_a_step_ends_the_run_as_a_crash_does() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    std::fs::create_dir(root.join(".kittify")).unwrap();
    kittyc_runtime::write_atomically(&root.join("mission.yaml"), MISSION).unwrap();
    let run = |observer: &dyn Observer| {
        let project = Project::find(root).unwrap();
        let target = Target::Path("mission.yaml".into());
        let start = Start {
            target,
            slug: Some("demo".to_owned()),
            resume: Resume::default(),
        };
        Driver::start(&project, observer, &start, Options::default())
            .unwrap()
            .drive()
            .unwrap();
    };
    assert_eq!(
        std::panic::catch_unwind(|| run(&Faulty))
            .unwrap_err()
            .downcast_ref(),
        Some(&FAULT)
    );
    run(&Silent);
    assert_eq!(kittyc_runtime::read_text(&root.join("ran")).unwrap(), "a\n");
}
