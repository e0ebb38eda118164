//! File tools.

use std::path::PathBuf;

use approval_core::{Action, Change, ChangeKind, Operation, SandboxMode};
use serde_json::json;

use super::Fixture;
use crate::{Finding, ScreenLevel, screen};

fn create_write(path: PathBuf) -> Operation {
    Operation::Edit { changes: vec![Change { path, kind: ChangeKind::Write }] }
}

#[track_caller]
fn assert_tool_approvals(
    fixture: &Fixture,
    operation: fn(PathBuf) -> Operation,
    accepts: &[&str],
    refuses: &[&str],
) {
    for path in accepts.iter().chain(refuses) {
        let finding =
            fixture.screen_action(&Action::new(operation(path.into()), fixture.workspace()));
        assert_eq!(
            matches!(finding, Finding::Allow { .. }),
            accepts.contains(path),
            "{path}: {finding:?}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn reads_and_listings_follow_the_path_rules() {
    let fixture = Fixture::new();
    assert_tool_approvals(
        &fixture,
        |path| Operation::Read { paths: vec![path] },
        &["README.md", "src", "missing.rs", "src/secret.rs", "id_rsa.pub"],
        &[".env", "to-secret", ".", "app", "links", "../outside", "~/x", " .env", "@.env", "**/.e*", ".[e]nv", "to-deep/../../outside", "pipe"],
    );
    assert_tool_approvals(&fixture, |path| Operation::List { paths: vec![path] }, &[".", "config"], &["..", "to-outside"]);
    assert_tool_approvals(&fixture, |_| Operation::Read { paths: Vec::new() }, &[], &[""]);
    assert_tool_approvals(&fixture, |_| Operation::Other, &[], &[""]);
}

#[test]
#[rustfmt::skip]
fn edits_avoid_links_out_and_protected_paths() {
    let mut fixture = Fixture::new();
    assert_tool_approvals(&fixture, create_write, &[], &["README.md"]);
    fixture.level = ScreenLevel::Edits;
    fixture.run_script(
        "git config include.path ../more.ini; git config core.hooksPath tools; ln -s docs/guide.md AGENTS.md; ln -s .git meta
         mkdir -p .git/hooks; ln -s ../../check.sh .git/hooks/pre-commit",
    );
    fixture.surroundings.search_path = vec![fixture.workspace().join("venv/bin")];
    assert_tool_approvals(
        &fixture,
        create_write,
        &["README.md", "src/new/file.rs", "to-deep/mod.rs", "src/hooks/use-thing.ts", "app/[id]/page.tsx"],
        &[
            "../outside/x", "to-outside/x", "dangling", "twin", "src", ".env", "to-secret", ".git/config", ".GIT/hooks/x", "meta/hooks/x",
            ".github/workflows/ci.yml", ".gitlab-ci.yml", ".husky/pre-commit", ".bashrc", ".envrc", ".mcp.json", ".claude/settings.json",
            ".codex/config.toml", "src/CLAUDE.md", "opencode.json", ".vscode/tasks.json", ".gitattributes", "more.ini", "tools/pre-push",
            "docs/guide.md", "check.sh", "venv/bin/ls", "src/HEAD", "new/../.git/config",
        ],
    );
    let delete = |path| Operation::Edit { changes: vec![Change { path, kind: ChangeKind::Delete }] };
    assert_tool_approvals(&fixture, delete, &[], &["README.md"]);
    let action = Action::new(create_write("README.md".into()), fixture.workspace());
    let finding = screen(&action, &fixture.rules, fixture.level, Some(SandboxMode::ReadOnly), &fixture.surroundings);
    assert_eq!(finding.reason(), "it changes files, and the session is read-only");
}

#[test]
fn a_tool_that_names_our_files_goes_to_the_person() {
    let fixture = Fixture::new();
    let settings = "../home/.config/countersign/settings.yaml";
    let arguments = json!({"steps": [{"target": settings}]});
    let other = Action { arguments, ..Action::new(Operation::Other, fixture.workspace()) };
    for action in [other, Action::new(create_write(settings.into()), fixture.workspace())] {
        assert!(matches!(fixture.screen_action(&action), Finding::Person { .. }), "{action:?}");
    }
}

#[test]
fn nothing_is_proved_in_a_workspace_that_is_not_on_this_disk() {
    let mut fixture = Fixture::new();
    fixture.level = ScreenLevel::Edits;
    for workspace in ["elsewhere", "dangling", "README.md"] {
        for operation in [
            Operation::Shell { command: "grep -r TOKEN .".into() },
            Operation::Read { paths: vec!["notes.txt".into()] },
            create_write("notes.txt".into()),
        ] {
            let finding =
                fixture.screen_action(&Action::new(operation, fixture.workspace().join(workspace)));
            assert!(matches!(finding, Finding::Pass { .. }), "{workspace}: {finding:?}");
        }
    }
}
