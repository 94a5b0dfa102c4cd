use std::collections::BTreeSet;
use std::path::Path;

use kittyc_compiler::{BUILT_IN_KEYS, Code, Program, Target, TestResult, listed};
use kittyc_engine::testing::play;
use kittyc_runtime::{Error, Project, Result};
use serde_json::json;

use crate::console::Console;
use crate::target;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests with this in their name, or those of this mission file or folder
    filter: Option<String>,
    /// Run the tests of the standard library and the built-in missions too, with this project's changes to them
    #[arg(long)]
    stdlib: bool,
}

/// The tests that have been run.
#[derive(Default)]
struct Results {
    /// Each with the key of its mission, if it is a mission's.
    tests: Vec<(Option<String>, TestResult)>,
    /// For each mission whose tests all ran, its key and the steps that none of them reached.
    unreached: Vec<(String, Vec<String>)>,
}

pub fn run(args: Args, console: &Console) -> Result<()> {
    let mut results = Results::default();
    match args
        .filter
        .as_deref()
        .filter(|filter| names_a_mission(Path::new(filter)))
    {
        Some(path) => {
            let (project, target) = target::resolve(console, path)?;
            let program = super::accept(console, project.compiler().compile_for_tests(&target))?;
            results.add_mission(&project, &program, "");
        }
        None => test_project(console, &args, &mut results)?,
    }
    if results.tests.is_empty()
        && let Some(filter) = args.filter
    {
        return Err(if names_a_mission(Path::new(&filter)) {
            Error::new(
                Code::UsageInvalid,
                format!("`{filter}` has no tests"),
                "add some under `tests`",
            )
        } else {
            Error::new(
                Code::UsageInvalid,
                format!("no test has `{filter}` in its name"),
                "leave it out to run them all",
            )
        });
    }
    results.report(console);
    Ok(())
}

fn names_a_mission(path: &Path) -> bool {
    let is_yaml = path.extension().is_some_and(|ending| {
        ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml")
    });
    (is_yaml && path.exists()) || path.join("mission.yaml").is_file()
}

fn test_project(console: &Console, args: &Args, results: &mut Results) -> Result<()> {
    let project = super::here(console)?;
    let compiler = project.compiler();
    let policy = super::accept(console, compiler.policy())?;
    let filter = args.filter.as_deref().unwrap_or("");
    let missions = compiler.missions_with_tests();
    // A project's `extend` may rightly change what the built-in tests expect.
    let with_stdlib =
        args.stdlib || (compiler.policy_files(None).is_empty() && missions.is_empty());
    let is_chosen = |test: &TestResult| {
        (with_stdlib || !test.span.source.is_builtin()) && test.name.contains(filter)
    };
    results.tests.extend(
        policy
            .run_tests(&project)
            .into_iter()
            .filter(is_chosen)
            .map(|test| (None, test)),
    );
    let built_in = BUILT_IN_KEYS
        .iter()
        .filter(|_| with_stdlib)
        .map(|key| Target::Key((*key).to_owned()));
    for target in built_in.chain(missions.into_iter().map(Target::Path)) {
        // Warnings are for `check`, and one broken mission does not hide the others' results.
        let compiled = compiler.compile_for_tests(&target);
        match compiled.value {
            Some(program) => results.add_mission(&project, &program, filter),
            None => console.report(
                compiled
                    .diagnostics
                    .into_iter()
                    .filter(|mistake| mistake.is_error()),
            ),
        }
    }
    Ok(())
}

impl Results {
    fn add_mission(&mut self, project: &Project, program: &Program, filter: &str) {
        let mut tests = program.policy.run_tests_in(&program.path, project);
        tests.retain(|test| test.name.contains(filter));
        let mut reached = BTreeSet::new();
        for test in program
            .options
            .tests
            .iter()
            .filter(|test| test.name.contains(filter))
        {
            let played = play(program, test);
            reached.extend(played.reached);
            tests.push(TestResult {
                name: test.name.clone(),
                span: test.span.clone(),
                failures: played.failures,
            });
        }
        let key = &program.mission.key;
        self.tests
            .extend(tests.into_iter().map(|test| (Some(key.clone()), test)));
        if !filter.is_empty() || program.options.tests.is_empty() {
            return;
        }
        // A called mission has tests of its own.
        let steps = program
            .mission
            .order
            .iter()
            .filter(|at| program.options.steps[**at].unit == 0);
        let unreached: Vec<String> = steps
            .filter(|at| !reached.contains(*at))
            .map(|at| program.mission.steps[*at].id.clone())
            .collect();
        if !unreached.is_empty() {
            self.unreached.push((key.clone(), unreached));
        }
    }

    fn report(self, console: &Console) {
        let mut rows = Vec::new();
        for (key, test) in &self.tests {
            let has_passed = test.failures.is_empty();
            let verdict = if has_passed { "ok" } else { "FAILED" };
            console.say(match key {
                Some(key) => format!("{verdict:6} {key}: {}", test.name),
                None => format!("{verdict:6} {}", test.name),
            });
            rows.push(json!({
                "name": test.name,
                "mission_key": key,
                "passed": has_passed,
                "file": test.span.path(),
                "line": test.span.line(),
            }));
        }
        let passed = self
            .tests
            .iter()
            .filter(|(_, test)| test.failures.is_empty())
            .count();
        let failed = self.tests.len() - passed;
        let unreached = self
            .unreached
            .iter()
            .map(|(key, steps)| json!({"mission_key": key, "steps": steps}));
        console.add(json!({"passed": passed, "failed": failed, "tests": rows, "unreached": Vec::from_iter(unreached)}));
        console.report(self.tests.into_iter().flat_map(|(_, test)| test.failures));
        for (key, steps) in &self.unreached {
            console.say(format!(
                "No test of `{key}` reaches {}.",
                listed(steps, "or")
            ));
        }
        console.say(format!("{passed} passed, {failed} failed"));
    }
}
