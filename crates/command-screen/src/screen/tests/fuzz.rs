//! Seeded random text: nothing panics or overflows the stack, and a second tokenizer agrees with ours.

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::{Fixture, programs};
use shell_syntax::{Script, Token};

use crate::Finding;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    " ", " ", " ", "\n", "\t", ";", "&", "&&", "|", "||", "(", ")", "{", "}", "[", "]", "<", ">", "<<", "<<E", "E", "2>&1", "'", "\"", "`", "\\",
    "\\\n", "$", "$(", "${", "$'", "$?", "$f", "#", "*", "?", "~", "=", ",", "..", "/", "-", "--", ":", "!", "é", "0", "a", "src", ".env",
    "echo ", "cat ", "cd ", "git show ", "sed ", "awk ", "rg -g", "find ", "bash -c ", "eval ", "if ", "then ", "fi", "for f in ", "do ", "done",
];

fn create_runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    })
}

fn generate_text(max_fragment_count: usize) -> impl Strategy<Value = String> {
    vec(select(FRAGMENTS), 0..max_fragment_count).prop_map(|fragments| fragments.concat())
}

fn create_fixture_with_deny_rule() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.rules.deny = vec!["rm -rf".parse().unwrap()];
    fixture
}

#[test]
fn mutated_examples_never_panic() {
    let fixture = create_fixture_with_deny_rule();
    let examples = programs::list_examples().flat_map(|examples| examples.concat());
    let mutated = (select(examples.collect::<Vec<_>>()), 0..80_usize, generate_text(6));
    let outcome = create_runner(3_000).run(&mutated, |(example, at, insert)| {
        let (start, end) = example.split_at(example.floor_char_boundary(at));
        prop_assert!(
            !fixture
                .screen_command(&[start, &insert, end].concat())
                .reason()
                .contains(char::is_control)
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn approved_text_splits_as_another_tokenizer_splits_it() {
    let fixture = Fixture::new();
    let compared_count = std::cell::Cell::new(0);
    let outcome = create_runner(4_000).run(&generate_text(8), |text| {
        let text = format!("echo {text}");
        // It gives redirects and continued lines another shape, and misreads `$'`.
        let comparable = ["<", ">", "|&", "\\\n", "$'"].iter().all(|part| !text.contains(part));
        if comparable && matches!(fixture.screen_command(&text), Finding::Allow { .. }) {
            compared_count.update(|count| count + 1);
            let theirs = brush_parser::tokenize_str(&text).unwrap();
            let script = Script::tokenize(&text);
            let ours = script.tokens.iter().map(|token| match token {
                Token::Word(word) => word.written.as_str(),
                Token::Keyword(text) | Token::Operator(text) => text,
                Token::Redirect(_) => "a redirect",
            });
            prop_assert_eq!(
                ours.collect::<Vec<_>>(),
                theirs.iter().map(|token| token.to_str()).collect::<Vec<_>>()
            );
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(
        compared_count.get() >= 500,
        "only {} of 4,000 texts were compared",
        compared_count.get()
    );
}

#[test]
fn long_repetition_ends_without_an_approval() {
    let fixture = create_fixture_with_deny_rule();
    #[rustfmt::skip]
    let units = [
        "(", "( ", "{ ", "$(", "\"$(", "${a:-", "$((", "<(", "`\\", "if ", "! ", "eval ", "sudo ", "time ", "bash -c ", "{a,b}", "{", "*/", "a/../",
        "for a in b c; do ", "cat <<E\n$(", "ls|", "cd a;", "xargs ", "find -exec ", "sh;", "[",
    ];
    for unit in units {
        let text = format!("{}rm x", unit.repeat(20_000 / unit.len()));
        assert!(!matches!(fixture.screen_command(&text), Finding::Allow { .. }), "{unit}");
    }
    let loops: String = ('a'..='n').map(|name| format!("for {name} in {{1..99}}; do ")).collect();
    let finding = fixture.screen_command(&format!("{loops} ls{}", "; done".repeat(14)));
    assert!(finding.reason().contains("too many"), "{finding:?}");
}
