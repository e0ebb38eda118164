//! What a precedent covers, what ends it, and that no edit runs unseen.

use std::{fs, process::Command, sync::atomic::Ordering};

use approval_core::{
    Action, AutoApproval, Change, ChangeKind,
    Decider::{self, Judge, Nobody, Precedent, Rule},
    Observed, Operation, Outcome, Payload, Request, SandboxMode, ToolCategory,
    testing::Always,
};
use serde_json::json;

use crate::support::*;

/// A repository with a remote, under a judge that allows everything and sets precedents.
fn create_harness() -> TestHarness {
    initialize_repository(TestHarness::new())
}

fn initialize_repository(harness: TestHarness) -> TestHarness {
    for name in ["src/a.py", "src/b.py", "tests/a.py", "tests/b.py", "Makefile", "AGENTS.md"] {
        harness.write_file(name, "# old\n");
    }
    harness.write_file("package.json", r#"{"scripts": {"test": "jest"}}"#);
    harness.write_file(".gitignore", "coverage\nnode_modules\n");
    let script = "git init -q && git remote add origin git@github.com:me/shop.git && git add -A \
                  && git -c user.name=x -c user.email=x@example.com commit -qm Start";
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(&harness.workspace).env("HOME", &harness.home);
    assert!(command.status().unwrap().success());
    harness.model.sets_precedents.store(true, Ordering::Relaxed);
    harness
}

fn create_edit(harness: &TestHarness, name: &str, text: &str) -> Request {
    let path = harness.workspace.join(name);
    let arguments = match path.exists() {
        true => json!({"file_path": path, "old_string": "# old", "new_string": text}),
        false => json!({"file_path": path, "content": text}),
    };
    let operation = Operation::Edit { changes: vec![Change { path, kind: ChangeKind::Write }] };
    Request::about("Edit", Action { arguments, ..Action::new(operation, &harness.workspace) })
}

/// Requests an edit, and applies it if it is granted.
async fn edit_file(harness: &TestHarness, name: &str, text: &str) -> Decider {
    let (outcome, by) = get_result(&harness.send_request(create_edit(harness, name, text)).await);
    if outcome == Outcome::AllowedOnce {
        harness.write_file(name, format!("{text}\n# old\n"));
    }
    by
}

async fn run_command(harness: &TestHarness, command: &str) -> Decider {
    get_result(&harness.request_command(command).await).1
}

fn observe_action(harness: &TestHarness, action: Action) {
    let observed =
        Observed { tool_name: "tool".into(), call_id: None, action: Some(action), mode: None };
    harness.session.append(Payload::Observed(observed)).unwrap();
}

#[tokio::test]
async fn one_review_covers_later_edits_also_in_a_new_process() {
    let mut harness = create_harness();
    let first = harness.send_request(create_edit(&harness, "src/a.py", "one")).await;
    assert_eq!(harness.parse_frame("FACTS")[0]["precedent_classes"], json!(["edit"]));
    harness.restart_guardian();
    let second = harness.send_request(create_edit(&harness, "src/b.py", "two")).await;
    assert_eq!(
        (get_result(&second).1, second.decided().precedent.as_ref()),
        (Precedent, Some(&first.decided().id))
    );
    for name in ["src/new.py", "src/new.py", "src/a.py", "src/a.py"] {
        assert_eq!(edit_file(&harness, name, "three").await, Precedent, "{name}");
    }
    for command in ["mkdir -p docs/api", "git add src/a.py && git status", "git checkout -b work"] {
        assert_eq!(run_command(&harness, command).await, Precedent, "{command}");
    }
    assert_eq!(harness.count_calls(), 1);
}

#[tokio::test]
async fn only_a_low_risk_allow_with_the_key_sets_a_precedent() {
    for (settings, reply) in [
        (json!({}), format_allow()),
        (json!({}), add_precedent(&format_verdict("medium", "high", "allow"))),
        (json!({}), add_precedent(&format_verdict("low", "high", "deny"))),
        (json!({"precedents": false}), add_precedent(&format_allow())),
    ] {
        let harness = create_harness();
        harness.set_settings(settings);
        harness.queue_steps([reply]);
        edit_file(&harness, "src/a.py", "one").await;
        assert_eq!(edit_file(&harness, "src/b.py", "two").await, Judge);
    }
}

#[tokio::test]
async fn an_edit_precedent_covers_nothing_outside_its_class() {
    let harness = create_harness();
    harness.set_settings(json!({"rules": {"ask": ["Edit(migrations/**)"]}}));
    harness.write_file("untracked.txt", "the only copy");
    harness.write_file("src/b.py", "uncommitted work");
    let modify = |name: &str, change: fn(&mut Action)| {
        let mut request = create_edit(&harness, name, "x");
        change(request.action.as_mut().unwrap());
        request
    };
    let names = [
        "package.json",
        "Makefile",
        "sub/Cargo.toml",
        "vite.config.ts",
        "AGENTS.md",
        ".env",
        ".github/workflows/ci.yml",
        "../outside.txt",
        "untracked.txt",
        "migrations/1.sql",
    ];
    let mut requests: Vec<_> = names.map(|name| create_edit(&harness, name, "x")).into();
    requests.extend([
        modify("src/b.py", |action| action.arguments = json!({"content": "x"})),
        modify("src/a.py", |action| action.arguments = json!({"content": ""})),
        modify("src/a.py", |action| action.leaves_sandbox = true),
        modify("src/a.py", |action| {
            let changes = vec![Change { path: "src/a.py".into(), kind: ChangeKind::Delete }];
            action.operation = Operation::Edit { changes };
        }),
        create_edit(&harness, "src/a.py", &format!("KEY = 'ghp_{}'", "Zx81Qm4T".repeat(5))),
    ]);
    let commands = [
        "rm src/a.py",
        "mkdir .git/x",
        "mkdir ../x",
        "git add -f .env",
        "git checkout main",
        "git checkout -B main",
        "git branch -D main",
        "git commit -m x",
        "echo x > src/a.py",
        "npm test",
    ];
    requests.extend(commands.map(|command| harness.create_shell_request(command)));
    for request in requests {
        edit_file(&harness, "tests/a.py", "x").await;
        assert_eq!(edit_file(&harness, "tests/a.py", "x").await, Precedent);
        let summary = request.action.as_ref().unwrap().summary();
        assert_ne!(get_result(&harness.send_request(request).await).1, Precedent, "{summary}");
    }
}

#[tokio::test]
async fn git_add_and_a_new_branch_are_reviewed_if_they_stage_a_secret_or_run_a_hook() {
    let harness = create_harness();
    edit_file(&harness, "src/a.py", "one").await;
    assert_eq!(run_command(&harness, "git add -A").await, Precedent);
    harness.write_file("src/.env", "A=1");
    harness.write_file(".git/hooks/post-checkout", "true");
    for command in ["git add -A", "git add src", "git switch -c work"] {
        assert_ne!(run_command(&harness, command).await, Precedent, "{command}");
    }
}

#[tokio::test]
async fn each_class_of_command_covers_its_own_forms() {
    let heredoc = "git commit -m \"$(cat <<'EOF'\nFix it\n\nSee https://example.com\nEOF\n)\"";
    let classes: [(&str, &[&str], &[&str]); 6] = [
        (
            "npm test",
            &["npm test", "npm test 2>&1 | tail -5", "ls && npm test"],
            &[
                "npm test -- -u",
                "CI=1 npm test",
                "npm test > out.txt",
                "cd src && npm test",
                "npm run lint",
                "npm test &",
                "npm test; rm a",
            ],
        ),
        (
            "pytest -q tests/a.py",
            &["pytest -q tests/b.py::test_x src", "pytest -q"],
            &["pytest -q --basetemp src", "pytest -q ..", "pytest -q -p evil", "pytest -q .git"],
        ),
        (
            "MODE=fast make check",
            &["MODE=fast make check"],
            &["MODE=slow make check", "make check"],
        ),
        (
            "git commit -m one",
            &["git commit -am two", heredoc],
            &[
                "git commit --amend -m x",
                "git commit --no-verify -m x",
                "git commit -n -m x",
                "git commit --am",
                "git commit -m x && git push",
                "git -c core.hooksPath=/x commit -m x",
            ],
        ),
        (
            "gh pr view 1",
            &[
                "gh pr diff 2 | head",
                "gh api repos/me/shop/pulls/1/comments --jq '.[].body'",
                "gh issue list -R me/shop",
            ],
            &[
                "gh pr merge 1",
                "gh pr view 1 -R you/other",
                "gh pr view https://github.com/you/other/pull/1",
                "gh api repos/me/shop/issues -f title=x",
                "gh api -X DELETE repos/me/shop",
                "gh api repos/me/shop/../../user",
                "gh api graphql",
                "gh pr view 1 --jq env.GH_TOKEN",
                "gh auth token",
            ],
        ),
        (
            "true",
            &[],
            &[
                "git push",
                "rm -r coverage",
                "npm install",
                "make deploy",
                "curl example.com",
                "python -c 'print(1)'",
            ],
        ),
    ];
    for (reviewed, covered, uncovered) in classes {
        let harness = create_harness();
        run_command(&harness, reviewed).await;
        for command in covered {
            assert_eq!(run_command(&harness, command).await, Precedent, "{command}");
        }
        for command in uncovered {
            run_command(&harness, if covered.is_empty() { command } else { reviewed }).await;
            assert_ne!(run_command(&harness, command).await, Precedent, "{command}");
        }
    }
}

#[tokio::test]
async fn a_change_to_the_workspace_ends_a_run_precedent_and_build_output_does_not() {
    let harness = create_harness();
    run_command(&harness, "npm test").await;
    harness.write_file("coverage/index.html", "x");
    harness.write_file("src/__pycache__/a.pyc", "x");
    assert_eq!(run_command(&harness, "npm test").await, Precedent);
    for name in ["src/a.py", "new.js", "node_modules/jest/dist/index.js", ".git/hooks/pre-commit"] {
        harness.write_file(name, "# new\n");
        assert_eq!(run_command(&harness, "npm test").await, Judge, "{name}");
        assert_eq!(run_command(&harness, "npm test").await, Precedent, "{name}");
    }
    let path = harness.workspace.join("src/b.py");
    fs::remove_file(&path).unwrap();
    harness.queue_steps([Step::RunThenAllow(Box::new(move || {
        fs::write(path, "during the review").unwrap()
    }))]);
    assert_eq!(
        [run_command(&harness, "npm test").await, run_command(&harness, "npm test").await],
        [Judge, Judge]
    );
}

#[tokio::test]
async fn input_failures_settings_and_modes_end_every_precedent() {
    for cause in 0..7 {
        let harness = create_harness();
        edit_file(&harness, "src/a.py", "one").await;
        run_command(&harness, "npm test").await;
        match cause {
            0 => harness.append_user_message("Go on."),
            1 | 2 => {
                harness.queue_steps([if cause == 1 {
                    format_verdict("high", "low", "deny")
                } else {
                    "<think>".to_owned()
                }]);
                let person = Always::decides(Outcome::AllowedOnce, Decider::Human);
                _ = harness
                    .service
                    .request_with(&harness.session, harness.create_shell_request("rm x"), &*person)
                    .await
                    .unwrap();
            }
            3 => {
                let request = Request {
                    person_only: Some("a plan".into()),
                    ..harness.create_shell_request("rm x")
                };
                let person = Always::decides(Outcome::Rejected, Decider::Human);
                _ = harness
                    .service
                    .request_with(&harness.session, request, &*person)
                    .await
                    .unwrap();
            }
            4 => harness.set_settings(json!({"policyText": "Be careful."})),
            5 => harness.session.set_sandbox(SandboxMode::WorkspaceWrite).unwrap(),
            _ => [AutoApproval::Off, AutoApproval::On]
                .into_iter()
                .for_each(|auto| harness.session.set_auto(auto).unwrap()),
        }
        assert_eq!(run_command(&harness, "npm test").await, Judge, "cause {cause}");
        assert_eq!(edit_file(&harness, "src/a.py", "two").await, Judge, "cause {cause}");
    }
}

#[tokio::test]
async fn outside_content_and_background_commands_end_edit_precedents_only() {
    let harness = create_harness();
    let shell = |command| Action::shell(command, &harness.workspace);
    let tool = |category| Action {
        category: Some(category),
        ..Action::new(Operation::Other, &harness.workspace)
    };
    for action in [
        tool(ToolCategory::WebSearch),
        tool(ToolCategory::Mcp { server: None, tool: "get_issue".into() }),
        shell("timeout 5 curl example.com"),
        shell("git fetch origin"),
        shell("gh pr view 1"),
        shell("npm run watch &"),
        Action { runs_in_background: true, ..shell("npm run watch") },
    ] {
        edit_file(&harness, "src/a.py", "one").await;
        run_command(&harness, "npm test").await;
        observe_action(&harness, action.clone());
        assert_eq!(run_command(&harness, "npm test").await, Precedent, "{action:?}");
        assert_eq!(edit_file(&harness, "src/a.py", "two").await, Judge, "{action:?}");
    }
}

#[tokio::test]
async fn the_next_run_is_reviewed_with_the_diff_even_under_an_allow_rule() {
    for command in ["npm test", "cargo test", "git commit -m x"] {
        let harness = create_harness();
        harness.set_settings(json!({"rules": {"allow": ["cargo test"]}}));
        edit_file(&harness, "src/a.py", "seen_first").await;
        run_command(&harness, command).await;
        assert!(
            !harness
                .create_guardian()
                .needs_edit_review(&harness.session, &harness.create_shell_request(command))
        );
        assert_eq!(edit_file(&harness, "src/b.py", "replaced_line").await, Precedent);
        assert_eq!(edit_file(&harness, "src/new.py", "new_line").await, Precedent);
        assert!(
            harness
                .create_guardian()
                .needs_edit_review(&harness.session, &harness.create_shell_request(command))
        );
        assert!(
            !harness
                .create_guardian()
                .needs_edit_review(&harness.session, &harness.create_shell_request("cat src/b.py"))
        );

        // Neither a message nor a denial counts as a review of the edits.
        harness.append_user_message("Go on.");
        harness.queue_steps([format_verdict("high", "low", "deny")]);
        assert_eq!(
            [run_command(&harness, command).await, run_command(&harness, command).await],
            [Nobody, Judge]
        );
        let expected = json!([
            {"author": "tool_call", "path": "src/b.py", "diff": "@@\n-# old\n+replaced_line\n"},
            {"author": "tool_call", "path": "src/new.py", "diff": "@@ whole file @@\n+new_line\n"},
        ]);
        assert_eq!(json!(harness.parse_frame("EDITS")), expected);
        assert!(matches!(run_command(&harness, command).await, Precedent | Rule), "{command}");
    }
}

#[tokio::test]
async fn an_edit_whose_arguments_hold_no_change_is_shown_from_its_file() {
    let harness = create_harness();
    edit_file(&harness, "src/a.py", "one").await;
    let mut request = create_edit(&harness, "src/new.py", "");
    request.action.as_mut().unwrap().arguments = json!(null);
    assert_eq!(get_result(&harness.send_request(request).await).1, Precedent);
    harness.write_file("src/new.py", "only_on_disk");
    assert_eq!(run_command(&harness, "npm test").await, Judge);
    assert!(harness.parse_frame("EDITS")[0]["diff"].as_str().unwrap().contains("only_on_disk"));
}

#[tokio::test]
async fn edits_that_do_not_fit_go_to_the_person_until_they_approve() {
    let harness = create_harness();
    edit_file(&harness, "src/a.py", "one").await;
    for index in 0..4 {
        assert_eq!(
            edit_file(&harness, &format!("src/{index}.py"), &"x = 1\n".repeat(6000)).await,
            Precedent
        );
    }
    assert_eq!(
        [run_command(&harness, "npm test").await, run_command(&harness, "npm test").await],
        [Nobody, Nobody]
    );
    let person = Always::decides(Outcome::AllowedOnce, Decider::Human);
    let ruling = harness
        .service
        .request_with(&harness.session, harness.create_shell_request("npm test"), &*person)
        .await
        .unwrap();
    assert!(
        ruling.remarks().lines()[1].ends_with("src/2.py, src/3.py") && harness.count_calls() == 1
    );
    assert_eq!(run_command(&harness, "npm test").await, Judge);
}

#[tokio::test]
async fn a_seed_sets_no_precedent_and_a_subagent_has_none_for_edits() {
    for delegation_depth in [0, 1] {
        let harness = initialize_repository(TestHarness::with_header(|header| {
            (header.delegation_depth, header.seed_length) = (delegation_depth, Some(6));
        }));
        // These are the seed's five events after `turn/start`.
        assert_eq!(run_command(&harness, "npm test").await, Judge);
        assert_eq!(
            [run_command(&harness, "npm test").await, run_command(&harness, "npm test").await],
            [Judge, Precedent]
        );
        edit_file(&harness, "src/a.py", "one").await;
        let expected = if delegation_depth == 0 { Precedent } else { Judge };
        assert_eq!(edit_file(&harness, "src/a.py", "two").await, expected);
    }
}

#[tokio::test]
async fn the_person_is_told_of_unreviewed_edits_when_the_judge_is_skipped() {
    let harness = create_harness();
    harness.set_settings(json!({"rules": {"ask": ["npm test"]}}));
    edit_file(&harness, "src/a.py", "one").await;
    edit_file(&harness, "src/b.py", "two").await;
    let ruling = harness.request_command("npm test").await;
    let referral = ruling.remarks().referral.as_ref().unwrap();
    assert!(
        referral.reason.ends_with("; no review has seen the latest edits to src/b.py"),
        "{referral:?}"
    );
    assert_eq!(referral.rule.as_deref(), Some("npm test"));
}

#[tokio::test]
async fn a_change_to_a_script_among_build_output_ends_a_run_precedent() {
    let harness = create_harness();
    harness.write_file("Makefile", "check:\n\tsh coverage/run.sh");
    for text in ["true", "false"] {
        harness.write_file("coverage/run.sh", text);
        assert_eq!(run_command(&harness, "make check").await, Judge);
        assert_eq!(run_command(&harness, "make check").await, Precedent);
    }
}
