//! A project keeps its names when a later kittyc gains the same ones.

use serde_json::json;

use super::*;
use crate::NoTree;
use crate::policy::value::Value;

/// A standard library of the future, which uses each of its new names itself.
const LATER_LIBRARY: &str = r#"
type Decimal { digits: Int }
enum Stage { item, round }
let item = "the library's"
fn round(number: Decimal) -> Int = number.digits
require changes(files: [Text]) { some_file: files != [] }
classify approval(approver: Text) -> Text { anyone: item + " " + text(round({ digits: 7 })) otherwise }
"#;

const PROJECT: &str = r#"
enum Decimal { comma, point }
enum Match { round, final }
let item = "the project's"
classify changes(mark: Decimal) -> Text { marked: text(mark) otherwise }
classify approval(stage: Match) -> Text { late: item otherwise }
extend approval { early: "too early" when stage == round }
"#;

fn linked() -> Policy {
    let library = Module::parse(Source::new(
        format!("{STDLIB_ROOT}/later.kitty"),
        LATER_LIBRARY.to_owned(),
    ));
    let project = Module::parse(Source::new("/project/own.kitty", PROJECT.to_owned()));
    let (policy, diagnostics) = check(&[&library, &project]);
    assert_eq!(diagnostics, []);
    policy
}

fn answer(call: Result<crate::Call, Box<Diagnostic>>) -> serde_json::Value {
    json!(call.unwrap().outcome(&NoTree).unwrap())["value"].take()
}

#[test]
fn a_project_and_the_library_each_keep_their_own_meaning_of_a_name() {
    let policy = linked();

    assert_eq!(
        answer(policy.call("changes", &json!({"mark": "comma"}))),
        "comma"
    );
    assert_eq!(
        answer(policy.call("approval", &json!({"stage": "round"}))),
        "too early"
    );
    assert_eq!(
        answer(policy.call("approval", &json!({"stage": "final"}))),
        "the project's"
    );
    assert_eq!(
        answer(policy.call_library("approval", &json!({"approver": "ada"}))),
        "the library's 7"
    );
}

/// A mission's scope of the future. Each of its names is a number.
struct LaterScope;

impl Surroundings for LaterScope {
    fn is_built_in(&self) -> bool {
        false
    }

    fn names(&self) -> Vec<&'static str> {
        vec!["item", "round", "previous"]
    }

    fn where_known(&self, _: &str) -> Option<&'static str> {
        None
    }

    fn path_length(&self, root: &str) -> Option<usize> {
        self.names().contains(&root).then_some(1)
    }

    fn resolve(&mut self, _: &[(&str, Span)], _: &mut Found) -> Option<Resolution> {
        Some(Resolution {
            parameter: 0,
            ty: Type::Int,
            is_present: false,
        })
    }

    fn mission_file(&self) -> Option<&Path> {
        None
    }

    fn warning_of_equality(&self, _: &Expr, _: &Value, _: Span) -> Option<Diagnostic> {
        None
    }

    fn unknown_name(&self, _: &str, _: &str, _: Span) -> Option<Diagnostic> {
        None
    }
}

#[test]
fn a_projects_constant_or_variant_wins_over_a_new_name_in_a_missions_scope() {
    let policy = linked();
    let text = r#"item == "the project's" and approval(round) == "too early" and previous == 3"#;
    let source = Source::new("/project/mission.yaml", text.to_owned());
    let mut found = Found::default();
    let mut scope = LaterScope;

    let condition = Body::new(&policy, &source, &mut found)
        .within(Placement::identity(), &mut scope)
        .expect(
            &kittyc_grammar::parse_expression(text).unwrap(),
            &Type::Bool,
        );

    assert_eq!(found.diagnostics, []);
    let evaluated = policy.evaluate(&condition, &[Value::Int(3)], &NoTree, &source.span(0..0));
    assert_eq!(evaluated.unwrap().0, Value::Bool(true));
}
