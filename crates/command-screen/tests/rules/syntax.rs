//! Which texts are rules.

use command_screen::{Rule, Rules};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::support::Fixture;

#[test]
#[rustfmt::skip]
fn a_rule_that_cannot_match_is_an_error_that_names_the_cause() {
    let cases: &[(&str, &[&str])] = &[
        ("first words", &["", " ", "cargo *", "rm*", "git push:*", "a && b", "a | b", "a > b", "A=1 make", "echo $X", "'open", "{a,b}", "# a", "a # b", "git push;"]),
        ("typographic", &["“git push”", "‘rm’", "git push –force", "git\u{a0}push", "git\u{200b} push", "Bash(“git push”)", "git push …"]),
        ("separator", &["git push,", "git push, rm -rf", "Bash(rm:*),", "Bash(rm:*), Bash(curl:*)"]),
        ("program name", &["'git push'", "- git push", "^git push", "git,rm", "mcp:db", "https://example.com", "Bash(\"git push\")"]),
        ("known tool", &["Bahs(rm:*)", "Shell(rm)", "WebFecth", "Cd(~/x)"]),
        ("closing parenthesis", &["Bash(rm:*", "Bash rm -rf", "Bash: rm", "Read .env", "Bash(rm) -rf"]),
        ("empty", &["Bash()", "Read( )"]),
        ("at the end", &["Bash(git:* push)"]),
        ("by name", &["Bash(command:rm *)", "Read(file_path:.env)"]),
        ("gitignore", &["Read([a)", "Read(\".env\")", "Read($DIR/x)", "Read(.env:*)", "Read(.env, .envrc)"]),
        ("domain:HOST", &["WebFetch(example.com)", "WebFetch(domain:https://example.com)", "WebFetch(domain:example.com/a)", "WebFetch(domain:a:80)"]),
        ("mcp__SERVER", &["mcp__", "mcp__db__", "mcp__db drop"]),
        ("PARAMETER:VALUE", &["WebSearch(cats)", "mcp__db(drop)"]),
    ];
    for (cause, texts) in cases {
        for text in *texts {
            let message = text.parse::<Rule>().map_or_else(|error| error.to_string(), |rule| format!("{rule:?}"));
            assert!(message.contains("cannot match") && message.contains(cause), "{text:?}: {message}");
        }
    }
}

#[test]
fn a_form_that_only_restricts_is_an_error_in_allow() {
    for text in ["*", "mcp__*", "Bash(run_in_background:true)", "Read(!a)", "Bash(curl * | sh)"] {
        assert!(serde_json::from_value::<Rules>(json!({"deny": [text]})).is_ok(), "{text}");
        assert!(serde_json::from_value::<Rules>(json!({"allow": [text]})).is_err(), "{text}");
    }
}

#[test]
fn a_rule_keeps_its_text_and_gives_its_prefix() {
    for (text, words) in [
        (" git commit -m 'a *,' ", &["git", "commit", "-m", "a *,"][..]),
        ("bash(git push:*)", &["git", "push"]),
        ("Bash (timeout:*)", &["timeout"]),
        ("Rscript", &["Rscript"]),
        ("bash", &["bash"]),
        ("Bash(git * main)", &[]),
        ("Read(./Finance (2024)/**)", &[]),
    ] {
        let rule: Rule = text.parse().expect(text);
        assert_eq!(
            (rule.as_str(), rule.words()),
            (text, &words.iter().map(ToString::to_string).collect::<Vec<_>>()[..])
        );
    }
    assert_eq!(
        serde_json::from_value::<Rules>(json!({"allow": null})).expect("no rules"),
        Rules::default()
    );
    assert!(serde_json::from_value::<Rules>(json!({"denied": []})).is_err());
}

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "git", "push", "rm", "-rf", "-é", "--", "-", "-I", "-c", "-C", "xargs", "find", "-exec", "{}", "sh", "ssh", "env", "cp", "grep", "python", "pwsh", "cd", "*", "**",
    "|", ";", "'", "\"", "$X", "$(", ")", "<<E\n", ">", "=", "+a:b", "a/..", "~", "é", "''", "kubectl", "alias", "docker", "run",
];

#[test]
fn no_rule_or_command_causes_a_panic_and_a_plain_command_matches_itself() {
    let fixture = std::cell::RefCell::new(Fixture::new(json!({})));
    let generate_text = || {
        prop::collection::vec(prop::sample::select(FRAGMENTS), 1..7)
            .prop_map(|words| words.join(" "))
    };
    let config = ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |(pattern in generate_text(), command in generate_text())| {
        let mut fixture = fixture.borrow_mut();
        let forms = [pattern.clone(), format!("Bash({pattern})"), "Read(private/**)".into(), "Edit(*.sql)".into(), "git push -f".into()];
        fixture.rules.deny = forms.iter().filter_map(|text| text.parse().ok()).collect();
        let workspace = fixture.workspace();
        fixture.screen_call("Bash", &approval_core::Action::shell(&command, &workspace));
        if pattern.parse::<Rule>().is_ok_and(|rule| !rule.words().is_empty()) {
            let finding = fixture.screen_call("Bash", &approval_core::Action::shell(&pattern, &workspace));
            prop_assert!(finding.rule().is_some(), "{finding:?}");
        }
    });
}
