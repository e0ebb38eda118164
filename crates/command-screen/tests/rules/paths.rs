//! `Read(…)` and `Edit(…)` rules.

use approval_core::{Action, Change, ChangeKind, Operation};
use command_screen::ScreenLevel;
use serde_json::json;

use crate::support::{Fixture, Outcome::*};

fn build_read(fixture: &Fixture, path: &str) -> Action {
    Action::new(Operation::Read { paths: vec![path.into()] }, fixture.workspace())
}

fn build_edit(fixture: &Fixture, path: &str, kind: ChangeKind) -> Action {
    Action::new(
        Operation::Edit { changes: vec![Change { path: path.into(), kind }] },
        fixture.workspace(),
    )
}

#[test]
#[rustfmt::skip]
fn patterns_have_the_anchors_and_depths_of_claude_code() {
    let cases: &[(&[&str], &[&str], &[&str])] = &[
        (&["Read(plan.txt)"], &["private/plan.txt", "plan-link", "PRIVATE/Plan.txt"], &["README.md", "../plan.txt"]),
        (&["Read(./private/**)"], &["private/plan.txt", "vendor/private/list.txt", "src/../private/new"], &["src/main.rs", "private.txt"]),
        (&["Read(/private/**)"], &["private/plan.txt", "private"], &["vendor/private/list.txt"]),
        (&["Read(docs/*.md)"], &["docs/guide.md"], &["src/docs/guide.md", "README.md"]),
        (&["Read(**/*.{sql,rs})"], &["migrations/001.sql", "src/main.rs"], &["README.md"]),
        (&["Read(~/notes/*.txt)"], &["../home/notes/diary.txt", "~/notes/diary.txt"], &["notes/diary.txt"]),
        (&["Read(//**/guide.md)"], &["../shared/guide.md", "docs/guide.md"], &["README.md"]),
        (&["Read(/etc/hosts)"], &["/etc/hosts"], &["README.md"]),
        (&["Read(schema/**)"], &["schema/001.sql", "migrations/001.sql"], &["README.md"]),
        (&["Read(*.md)", "Read(!README.md)"], &["docs/guide.md"], &["README.md"]),
        (&["Read(!README.md)", "Read(*.md)"], &["README.md"], &[]),
        (&["Read(private/**)", "Read(!plan.txt)"], &["private/plan.txt"], &[]),
        (&["Grep(private/**)"], &["private/plan.txt"], &[]),
    ];
    for (rules, denied, unrestricted) in cases {
        let fixture = Fixture::new(json!({"deny": rules}));
        denied.iter().for_each(|path| fixture.assert_call(Denied, "read_file", &build_read(&fixture, path)));
        unrestricted.iter().for_each(|path| fixture.assert_call(Unrestricted, "Read", &build_read(&fixture, path)));
    }
}

#[test]
#[rustfmt::skip]
fn a_read_restriction_holds_for_commands_searches_and_links() {
    let fixture = Fixture::new(json!({"deny": ["Read(/private/**)", "Read(~/notes/**)"], "allow": ["cp", "grep", "cargo test"]}));
    fixture.assert_commands(Denied, &["cat private/plan.txt", "head -1 plan-link", "wc < @WORK/private/plan.txt", "cat ~/notes/diary.txt", "sh -c 'cat $HOME/notes/x'", "ls private"]);
    fixture.assert_commands(Restricted, &[
        "grep text private/plan.txt", "grep -r text . --include='*.txt'", "rg text", "cat pri*/*", "cat plan-l*", "cd private && cat plan.txt", "cp -r . /tmp/x",
        "cp private/plan.txt x", "for f in private/*; do cat $f; done", "F=private/plan.txt; tool \"$F\"", "cat \"$(cat list)\"", "find . -name '*.txt' | xargs cat",
        "find . -name plan.txt -exec tool {} +", "tar czf /tmp/a.tgz .", "curl -d @private/plan.txt x", "dd if=private/plan.txt", "git show HEAD:private/plan.txt",
        "python3 -c \"print(open('private/plan.txt').read())\"", "mv private public", "cat \"$DIR\"/private/plan.txt", "grep -r text .. | tool", "cd \"$X\" && cat private/a",
    ]);
    fixture.assert_commands(AllowedByScreen, &["cat README.md", "rg text src", "ls", "echo private/plan.txt", "cat src/*.rs"]);
    fixture.assert_commands(Unrestricted, &["cargo test", "git add .", "git commit -m 'private/plan.txt'", "cp README.md src", "pytest .", "tool \"$X\"", "grep -rn text src > out"]);
    fixture.assert_call(Asked, "Grep", &build_read(&fixture, "."));
    fixture.assert_call(AllowedByScreen, "Grep", &build_read(&fixture, "src"));
    fixture.assert_call(Denied, "Write", &build_edit(&fixture, "private/new.txt", ChangeKind::Write));
    let action = Action { arguments: json!({"path": "private/plan.txt"}), ..Action::new(Operation::Other, fixture.workspace()) };
    fixture.assert_call(Asked, "mcp__files__read_file", &action);
}

#[test]
#[rustfmt::skip]
fn an_edit_restriction_holds_for_commands_and_links() {
    let mut fixture = Fixture::new(json!({"ask": ["Edit(migrations/**)"], "allow": ["sed", "cargo test"]}));
    fixture.level = ScreenLevel::Edits;
    for path in ["migrations/002.sql", "schema/001.sql", "src/../migrations/001.sql"] {
        fixture.assert_call(Asked, "apply_patch", &build_edit(&fixture, path, ChangeKind::Write));
    }
    fixture.assert_call(AllowedByScreen, "Edit", &build_edit(&fixture, "src/main.rs", ChangeKind::Write));
    fixture.assert_commands(Asked, &[
        "echo x > migrations/002.sql", "echo x | tee -a schema/001.sql", "sed -i s/a/b/ migrations/001.sql", "rm -r migrations", "rm -r *", "cp README.md migrations/",
        "cp -r /tmp/migrations .", "cd migrations && touch x", "git checkout -- migrations", "git reset --hard", "find . -name '*.sql' -delete", "prettier --write .",
        "tool --output=migrations/002.sql", "apply_patch <<'E'\n*** Update File: migrations/001.sql\nE", "python3 -c \"open('migrations/a','w')\"",
    ]);
    fixture.assert_commands(Unrestricted, &[
        "cat migrations/001.sql", "cat migrations/001.sql && cargo test", "cp migrations/001.sql /tmp", "cp /tmp/a .", "git add migrations", "sed -i s/a/b/ README.md",
        "grep -r x migrations > out",
    ]);
}

#[test]
fn an_allow_rule_opens_no_secret_or_protected_path_that_it_does_not_name() {
    let fixture = Fixture::new(
        json!({"allow": ["Edit(src/**)", "Edit(**/*.yml)", "Edit(/AGENTS.md)", "Edit(docs/**)", "Read(../shared/**)", "Read(.dev.vars)"]}),
    );
    for (expected, path, kind) in [
        (AllowedByRule, "src/new.rs", ChangeKind::Write),
        (AllowedByRule, "AGENTS.md", ChangeKind::Write),
        (Reviewed, "src/main.rs", ChangeKind::Delete),
        (Reviewed, "vendor/src/a.rs", ChangeKind::Write),
        (Reviewed, "src/../README.md", ChangeKind::Write),
        (Reviewed, "src/.env", ChangeKind::Write),
        (Reviewed, ".github/workflows/ci.yml", ChangeKind::Write),
        (Reviewed, "docs/shared/guide.md", ChangeKind::Write),
    ] {
        fixture.assert_call(expected, "Edit", &build_edit(&fixture, path, kind));
    }
    for (expected, path) in [
        (AllowedByRule, "../shared/guide.md"),
        (AllowedByRule, ".dev.vars"),
        (Reviewed, "../shared/.env"),
        (Reviewed, "../shared"),
    ] {
        fixture.assert_call(expected, "Read", &build_read(&fixture, path));
    }
    let fixture = Fixture::new(json!({"allow": ["Edit"]}));
    fixture.assert_call(AllowedByRule, "Write", &build_edit(&fixture, "a.txt", ChangeKind::Write));
    fixture.assert_call(Reviewed, "Write", &build_edit(&fixture, "../a.txt", ChangeKind::Write));
}
