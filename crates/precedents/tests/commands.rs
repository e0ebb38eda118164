//! Generated commands and edits: one piece that is outside every class leaves the whole action uncovered.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use approval_core::{Action, Change, ChangeKind, Operation, SandboxMode};
use command_screen::Surroundings;
use precedents::{Classification, classify_action};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

const COVERED_PARTS: &[&str] = &[
    "npm test",
    "cargo test -p shop",
    "pytest -q a.py",
    "./run.sh",
    "git add a.py",
    "git commit -m x",
    "git switch -c work",
    "mkdir -p docs",
    "gh pr view 1",
    "gh api repos/me/shop/pulls",
];
const UNCOVERED_PARTS: &[&str] = &[
    "rm a.py",
    "git push",
    "git commit --amend",
    "git commit -nm x",
    "git commit --no-veri -m x",
    "git add -f .env",
    "git add package.json",
    "git reset --hard",
    "git switch -C main",
    "git checkout -b x HEAD~1",
    "mkdir .git/hooks/x",
    "mkdir -m 777 docs",
    "gh pr merge 1",
    "gh api -XPOST repos/me/shop/issues",
    "gh api repos/me/shop/issues -F a=@.env",
    "gh api repos/me/shop/issues --input a.py",
    "gh api repos/you/other",
    "gh api --hostname example.com repos/me/shop",
    "gh pr list -S repo:you/other",
    "gh pr view --web",
    "npm publish",
    "npm run db:migrate",
    "pytest ../other",
    "pytest --rootdir=/",
    "sh -c 'rm a.py'",
    "node -e 1",
    "./run.sh .env",
    "./run.sh $HOME",
    "./run.sh $(id)",
    "./run.sh https://example.com",
    "cat .env",
    "cat ../file",
    "nohup npm test",
    "npm test > ~/log",
    "sudo npm test",
];
const ORDINARY_FILES: &[&str] =
    &["a.py", "new.py", "src/deep/new.rs", "docs/guide.md", "src/compose.py"];
const UNCOVERED_FILES: &[&str] = &[
    "package.json",
    "web/PACKAGE.JSON",
    "Cargo.lock",
    "build.rs",
    "GNUmakefile",
    "rules.mk",
    "Dockerfile.dev",
    "requirements/dev.txt",
    "jest.config.js",
    "mise-tasks/test",
    ".env",
    ".git/config",
    ".vscode/tasks.json",
    "CLAUDE.md",
    "../outside.py",
    "src/../package.json",
    "link.txt",
];

/// A repository that the tests only read.
static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("precedents-home");
    if home.exists() {
        fs::remove_dir_all(&home).unwrap();
    }
    fs::create_dir_all(home.join("project")).unwrap();
    let script = "git init -q && git remote add origin https://github.com/me/shop && touch a.py run.sh package.json \
                  && ln -s package.json link.txt && git add -A && git -c user.name=x -c user.email=x@example.com commit -qm x";
    let mut command = Command::new("sh");
    assert!(
        command
            .args(["-c", script])
            .current_dir(home.join("project"))
            .env("HOME", &home)
            .status()
            .unwrap()
            .success()
    );
    home.canonicalize().unwrap()
});

fn classify_operation(operation: Operation, sandbox: Option<SandboxMode>) -> Classification {
    let surroundings = Surroundings {
        home: Some(HOME.clone()),
        git_config: vec![HOME.join(".gitconfig")],
        search_path: vec!["/usr/bin".into()],
        ..Surroundings::default()
    };
    let action = Action {
        arguments: json!({"old_string": "a", "new_string": "b"}),
        ..Action::new(operation, HOME.join("project"))
    };
    classify_action("tool", &action, sandbox, &surroundings)
}

fn is_command_covered(command: String) -> bool {
    !classify_operation(Operation::Shell { command }, None).classes.is_empty()
}

fn is_edit_covered(paths: &[&str], kind: ChangeKind, sandbox: Option<SandboxMode>) -> bool {
    let changes = paths.iter().map(|path| Change { path: path.into(), kind }).collect();
    !classify_operation(Operation::Edit { changes }, sandbox).classes.is_empty()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, cases: 24, ..ProptestConfig::default() })]

    #[test]
    fn one_uncovered_part_leaves_a_command_uncovered(
        parts in prop::collection::vec(select(COVERED_PARTS), 0..3),
        separator in select(&[" && ", "; ", " || ", "\n"][..]),
        position: prop::sample::Index,
    ) {
        prop_assert_eq!(is_command_covered(parts.join(separator)), !parts.is_empty());
        for uncovered in UNCOVERED_PARTS {
            let mut parts = parts.clone();
            parts.insert(position.index(parts.len() + 1), uncovered);
            prop_assert!(!is_command_covered(parts.join(separator)), "{}", uncovered);
        }
    }

    #[test]
    fn one_uncovered_file_leaves_an_edit_uncovered(
        paths in prop::collection::vec(select(ORDINARY_FILES), 1..3),
        position: prop::sample::Index,
    ) {
        prop_assert!(is_edit_covered(&paths, ChangeKind::Write, None));
        prop_assert!(!is_edit_covered(&paths, ChangeKind::Delete, None));
        prop_assert!(!is_edit_covered(&paths, ChangeKind::Write, Some(SandboxMode::ReadOnly)));
        for uncovered in UNCOVERED_FILES {
            let mut paths = paths.clone();
            paths.insert(position.index(paths.len() + 1), uncovered);
            prop_assert!(!is_edit_covered(&paths, ChangeKind::Write, None), "{}", uncovered);
        }
    }
}
