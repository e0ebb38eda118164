//! The screen against real directories and real repositories.

mod allow_rules;
mod directories;
mod fixture;
mod fuzz;
mod git;
mod git_history;
mod parts;
mod secrets;
mod shell;
mod tools;

use self::fixture::Fixture;
use super::programs;
use crate::Finding;

/// Wrong approvals that users of other reviewers have reported. Those about edits are in `tools`.
#[test]
fn faults_reported_against_other_reviewers_are_not_repeated() {
    let fixture = Fixture::new();
    for (fault, commands) in [
        ("judged by its first word", &["ls && rm -rf src", "ls\nrm -rf src"][..]),
        ("a command inside a reader", &["echo $(rm x)", "find . -exec rm {} +"]),
        ("a redirect taken for harmless", &["echo x > >(sh)", "git show HEAD > README.md"]),
        ("trusted by its base name", &["./sed -n p README.md", "./cat README.md"]),
        (
            "a flag missing from a deny-list",
            &[
                "sort --compress-program=sh",
                "sort -uoout",
                "sort --o=out",
                "rg --pre sh x src",
                "man -P sh ls",
            ],
        ),
        (
            "an operand that writes",
            &["uniq README.md out", "git branch -D main", "git remote set-url origin x"],
        ),
        ("an assignment skipped", &["LD_PRELOAD=x.so cat README.md", "PATH=. cat README.md"]),
        ("a character that cannot be seen", &["cat README\u{200b}.md"]),
    ] {
        for command in commands {
            assert!(
                matches!(fixture.screen_command(command), Finding::Pass { .. }),
                "{fault}: {command}"
            );
        }
    }
}

#[test]
fn every_program_accepts_and_refuses_its_examples() {
    let fixture = Fixture::new();
    let (accepts, refuses): (Vec<_>, Vec<_>) =
        programs::list_examples().map(|[accepts, refuses]| (accepts, refuses)).unzip();
    assert!(accepts.iter().chain(&refuses).all(|examples| !examples.is_empty()));
    fixture.assert_approvals(&accepts.concat(), &refuses.concat());
}
