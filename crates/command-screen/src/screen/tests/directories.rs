//! Directories beside the workspace, and surroundings that are unknown.

use approval_core::{Action, Change, ChangeKind, Operation};

use super::Fixture;
use crate::{Finding, ScreenLevel, Surroundings};

#[track_caller]
fn assert_approvals_in(fixture: &Fixture, template: &Action, accepts: &[&str], refuses: &[&str]) {
    for command in accepts.iter().chain(refuses) {
        let operation = Operation::Shell { command: (*command).into() };
        let finding = fixture.screen_action(&Action { operation, ..template.clone() });
        assert_eq!(
            matches!(finding, Finding::Allow { .. }),
            accepts.contains(command),
            "{command}: {finding:?}"
        );
    }
}

fn is_edit_approved(fixture: &Fixture, path: &str) -> bool {
    let changes = vec![Change { path: path.into(), kind: ChangeKind::Write }];
    matches!(
        fixture.screen_action(&Action::new(Operation::Edit { changes }, fixture.workspace())),
        Finding::Allow { .. }
    )
}

#[test]
#[rustfmt::skip]
fn git_in_a_larger_repository_prints_only_the_workspaces_files() {
    let mut fixture = Fixture::new();
    fixture.run_script("echo a >> src/lib.rs; git commit -qam second; echo b >> src/main.rs");
    let action = Action::shell("", fixture.workspace().join("src"));
    assert_approvals_in(
        &fixture, &action,
        &["git status", "git log --stat", "git diff", "git diff HEAD~1", "git show", "git log -p .", "git grep fn", "git show HEAD:src/lib.rs", "git ls-files | xargs wc"],
        &["git log -p", "git show HEAD:README.md", "git diff ../README.md", "git grep text ..", "git grep text ':!a'", "git -C .. status", "cat ../README.md"],
    );
    fixture.run_script("echo c >> README.md");
    assert_approvals_in(&fixture, &action, &["git diff ."], &["git diff", "git diff HEAD"]);
    fixture.surroundings.home = Some(fixture.workspace());
    assert_approvals_in(&fixture, &action, &["ls"], &["git status"]);
}

#[test]
#[rustfmt::skip]
fn a_linked_worktree_counts_as_the_main_checkout_does() {
    let mut fixture = Fixture::new();
    fixture.set_allow_rules(&["npm test", "git commit"]);
    fixture.level = ScreenLevel::Edits;
    fixture.run_script("
        git worktree add -q ../linked; git worktree add -q .claude/worktrees/a; cp .env ../linked
        mkdir .git/worktrees/forged; echo \"$PWD/../outside/.git\" > .git/worktrees/forged/gitdir
    ");
    fixture.assert_approvals(
        &[
            "cat ../linked/README.md", "cd ../linked && git diff && npm test", "git -C ../linked commit -m a",
            "cd .claude/worktrees/a && git status && npm test",
        ],
        &["cat ../linked/.env", "grep -r TOKEN ../linked", "cat ../outside/notes.txt", "ls ../linked/.."],
    );
    let paths = [".claude/worktrees/a/src/lib.rs", ".claude/worktrees/a/.github/ci.yml", ".claude/worktrees/a/.git", ".claude/worktrees/b/a.rs"];
    assert_eq!(paths.map(|path| is_edit_approved(&fixture, path)), [true, false, false, false]);
    let action = Action::shell("", fixture.workspace().join("../linked"));
    assert_approvals_in(&fixture, &action, &["cat ../work/README.md"], &["cat ../work/.env", "cd ../work && npm test"]);
}

#[test]
#[rustfmt::skip]
fn added_directories_count_for_reads_and_git_only() {
    let mut fixture = Fixture::new();
    fixture.set_allow_rules(&["npm test"]);
    fixture.level = ScreenLevel::Edits;
    fixture.run_script("cd ../work-backup; git init -q; git add .; git commit -qm a; echo TOKEN=1 > .env");
    let added = vec![fixture.workspace().join("../work-backup"), "/".into()];
    let accepts = ["cat ../work-backup/notes.txt", "git -C ../work-backup log -p", "cd ../work-backup && ls"];
    let refuses = ["cat ../work-backup/.env", "cd ../work-backup && npm test", "cat ../outside/notes.txt"];
    let action = Action { additional_directories: added.clone(), ..Action::shell("", fixture.workspace()) };
    assert_approvals_in(&fixture, &action, &accepts, &refuses);
    fixture.assert_approvals(&[], &accepts);
    fixture.surroundings.readable_directories = added;
    fixture.assert_approvals(&accepts, &refuses);
    assert!(!is_edit_approved(&fixture, "../work-backup/notes.txt"));
}

#[test]
#[rustfmt::skip]
fn default_surroundings_assume_nothing() {
    let mut fixture = Fixture::new();
    fixture.surroundings = Surroundings::default();
    fixture.level = ScreenLevel::Edits;
    fixture.run_script("mkdir -p .venv/bin; touch .venv/bin/wc ../outside/sort docs/ls; chmod +x .venv/bin/wc ../outside/sort");
    fixture.assert_approvals(
        &["cat README.md", "ls", "cd ./src && ls"],
        &["wc README.md", "sort README.md", "cd src && ls", "git status", "cat ~/a"],
    );
    assert!(!is_edit_approved(&fixture, "README.md"));
    assert!(matches!(fixture.screen_command("touch ~/.config/countersign/settings.yaml"), Finding::Person { .. }));
}
