//! A typed answer in an agent's last message. One that is accepted must read the same from its own JSON.

#![no_main]

use kittyc_compiler::{Program, Target};
use kittyc_fuzz::OneFile;

const PATH: &str = "m/mission.yaml";
const MISSION: &str = r#"
policy: |
  enum Kind { bug, question }
  type Finding { kind: Kind, line: Int?, score: Decimal, reason: NonBlank, at: Time?, took: Duration? }
  type Review { findings: [Finding], is_approved: Bool }
steps:
  - {id: record, title: A, run: make, returns: Review}
  - {id: list, title: A, run: make, returns: "[Text]"}
  - {id: word, title: A, run: make, returns: Kind}
  - {id: number, title: A, run: make, returns: "Decimal?"}
  - {id: text, title: A, run: make, returns: Text}
  - {id: retrospective, title: Retrospective}
"#;

fn program() -> Program {
    let mut project = OneFile::new(PATH);
    let compiler = project.holding(MISSION.as_bytes());
    compiler.compile(&Target::Path(PATH.into())).value.unwrap()
}

thread_local!(static PROGRAM: Program = program());

libfuzzer_sys::fuzz_target!(|message: &str| {
    PROGRAM.with(|program| {
        let policy = &program.policy;
        let steps = program.options.steps.iter();
        for ty in steps.filter_map(|step| step.flow.returns.as_ref()) {
            if let Ok(value) = ty.parse_message(policy, message, "the answer") {
                let json = ty.json_text(policy, &value);
                assert_eq!(ty.parse(policy, &json, "the answer"), Ok(value));
            }
        }
    });
});
