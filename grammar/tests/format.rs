//! The formatter keeps comments and meaning, and is idempotent.

#![allow(clippy::unwrap_used)]

use kittyc_grammar::{format, parse, tokens};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A space may become any blank space or comment, and `~` that or nothing.
const POLICY: &str = r#"enum E {~a~,~b~} union U by kind {~x {~n~:~[~Int~?~]~} y {~} }
let L~=~[~1~,~-~2~,~] override fn f~(~u~:~U~,~t~:~Text~?~)~->~Bool~=~match u {~x v~=>~v~.~n~.~any(~i~=>~i not in L~) y or _~=>~not (~t~?.~trim()~??~'//'~)~==~"\"" }
classify c~(~)~->~E {~r~:~a when 1~+~2~>~3 and true because "{1 + 1} {{" s~:~if false then a else let z~=~b~;~z otherwise }
require q~(~l~:~[~U~]~) {~e~:~each u in l~:~steps["a b"]~.~output~!=~none g~:~for x v~=~u~:~true }
extend k after r {~p~:~x a~,~x b on a~.~n~==~b~.~n } invariant i on c~:~result~==~a
test "t" {~let r~:~T~=~{~n~:~5m~} c()~==~a }"#;

fn without_spans(text: &str) -> String {
    let (items, errors) = parse(text);
    assert_eq!(errors, [], "{text}");
    format!("{items:?}")
        .split("span: ")
        .map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.'))
        .collect()
}

#[test]
fn the_standard_layout() {
    insta::assert_snapshot!(format(&POLICY.replace('~', "")).unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_layout_formats_to_the_same_meaning(choices in prop::collection::vec(0..12usize, 400)) {
        let gaps = ["", " ", "\t ", "\n", "\r\n\r\n\n", " // c\n", "\n  /// d \n\n", "//\n// e\n"];
        let mut choices = choices.into_iter().map(|choice| gaps.get(choice).copied().unwrap_or(""));
        // A rule's name stays with its colon, and a field with its dot.
        let text: String = POLICY.replace("~:", ":").replace(".~", ".").split('~').flat_map(|part| [part, choices.next().unwrap_or("")]).collect();
        let formatted = format(&text).unwrap();
        prop_assert_eq!(&format(&formatted).unwrap(), &formatted);
        prop_assert_eq!(without_spans(&formatted), without_spans(&POLICY.replace('~', "")));
        prop_assert_eq!(tokens(&formatted), tokens(&text));
        let comments = |text: &str| text.lines().filter_map(|line| Some(line.replace("'//'", "").split_once("//")?.1.trim().to_owned())).collect::<Vec<_>>();
        prop_assert_eq!(comments(&formatted), comments(&text));
    }

    #[test]
    fn damage_is_reported_in_the_authors_words(cut in 0..POLICY.len(), length in 0..12usize, noise in "[ -~é\n]{0,3}") {
        let mut text = POLICY.replace('~', " ");
        text.replace_range(cut..(cut + length).min(POLICY.len()), &noise);
        for error in parse(&text).1 {
            let expected = error.message.split(", found").next().unwrap_or_default();
            prop_assert!(text.get(error.span).is_some() && !(expected.starts_with("expected") && expected.contains('_')), "{}", error.message);
        }
    }
}

#[test]
fn the_branches_of_an_if_are_indented() {
    let text = "fn f(x: Int) -> Int =\n  if x > 1 then\n    1\n  else\n    3\n";
    assert_eq!(format(&text.replace("  ", "")).unwrap(), text);
}
