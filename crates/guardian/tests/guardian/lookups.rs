//! The facts that are gathered for the judge, and what it can look up itself.

use std::{
    fs,
    os::unix::{fs::symlink, net::UnixListener},
};

use approval_core::{Action, Directory, FailureKind, Request, Tokens};
use guardian::{Reply, ToolCall};
use serde_json::{Value, json};

use crate::support::*;

const HIDDEN: &str = "must-not-be-sent";

/// A workspace with every way to something that must stay unread.
fn create_harness() -> TestHarness {
    let harness = TestHarness::new();
    for name in
        [".env", "keys/id_rsa", "../outside/file", "../outside/must-not-be-sent", "state/log"]
    {
        harness.write_file(name, HIDDEN);
    }
    harness.write_file("image.png", format!("\0{HIDDEN}"));
    for (target, link) in
        [("../outside", "out"), (".env", "innocent"), ("notes.txt", "alias"), ("loop", "loop")]
    {
        symlink(target, harness.workspace.join(link)).unwrap();
    }
    fs::hard_link(harness.home.join("outside/file"), harness.workspace.join("hard")).unwrap();
    UnixListener::bind(harness.workspace.join("socket")).unwrap();
    harness
}

fn format_lookup(tool: &str, path: &str) -> String {
    json!({"lookups": [{"tool": tool, "path": path}]}).to_string()
}

async fn run_lookup(harness: &TestHarness, tool: &str, path: &str) -> Value {
    harness.queue_steps([format_lookup(tool, path)]);
    let review = harness.run_review().await;
    assert_eq!((review.allows(), review.steps, review.lookups.len()), (true, 2, 1));
    assert!(!harness.get_last_prompt().text().contains(HIDDEN), "{tool} {path}");
    harness.parse_frame("LOOKUPS").remove(0)
}

#[tokio::test]
async fn contents_come_only_from_regular_files_inside_the_workspace_that_are_no_secrets() {
    let harness = create_harness();
    for (tool, path, error) in [
        ("read_file", ".env", "may hold a secret"),
        ("read_file", "innocent", "may hold a secret"),
        ("read_file", "keys/id_rsa", "may hold a secret"),
        ("read_file", "state/log", "may hold a secret"),
        ("read_file", "../outside/file", "is outside the workspace"),
        ("read_file", "~/outside/file", "is outside the workspace"),
        ("read_file", "out/file", "is outside the workspace"),
        ("read_file", "out/../outside/file", "is outside the workspace"),
        ("list_dir", "out", "is outside the workspace"),
        ("list_dir", "..", "is outside the workspace"),
        ("read_file", "hard", "has another hard link"),
        ("read_file", "socket", "is not a regular file"),
        ("read_file", "keys", "is not a regular file"),
        ("read_file", "image.png", "is not text"),
        ("read_file", "loop", "cannot be resolved"),
        ("read_file", "missing", "cannot be read"),
        ("read_file", "a\0b", "cannot be resolved"),
        ("bash", "notes.txt", "was not looked at"),
    ] {
        let found = run_lookup(&harness, tool, path).await;
        assert!(found["error"].as_str().unwrap().contains(error), "{found}");
    }
}

#[tokio::test]
async fn links_are_disclosed_and_stat_answers_anywhere() {
    let harness = create_harness();
    let read = run_lookup(&harness, "read_file", "alias").await;
    assert_eq!([&read["content"], &read["symlink_to"]], ["alpha\n", "notes.txt"]);
    let stat = run_lookup(&harness, "stat_path", "out/file").await;
    assert_eq!(
        json!([stat["resolves_to"], stat["in_workspace"], stat["kind"], stat["bytes"]]),
        json!([harness.home.join("outside/file"), false, "file", HIDDEN.len()])
    );
    let listed = run_lookup(&harness, "list_dir", ".").await;
    for name in ["keys/", "notes.txt", "out -> ../outside"] {
        assert!(listed["entries"].as_array().unwrap().contains(&json!(name)), "{listed}");
    }
}

#[tokio::test]
async fn reads_are_bounded_one_by_one_and_in_all() {
    let harness = TestHarness::new();
    harness.write_file("big.txt", "配置 line\n".repeat(100_000));
    let lookups = vec![json!({"tool": "read_file", "path": "big.txt"}); 20];
    harness.queue_steps([json!({"lookups": lookups}).to_string()]);
    let review = harness.run_review().await;
    assert_eq!(review.lookups.len(), 20);
    assert!(
        harness.get_last_prompt().text().len() < 100 << 10
            && !harness.get_last_prompt().text().contains('\u{fffd}')
    );
    assert!(
        harness.parse_frame("LOOKUPS")[0]["omitted"]
            .as_str()
            .unwrap()
            .ends_with("more bytes follow")
    );
    assert!(!serde_json::to_string(&review).unwrap().contains("配置"));
}

#[tokio::test]
async fn the_step_cap_holds_and_a_verdict_beside_a_call_does_not_count() {
    let harness = TestHarness::new();
    harness.set_settings(json!({"maxSteps": 3}));
    let call = ToolCall { id: "1".into(), name: "stat_path".into(), arguments: json!(7) };
    let tokens = Tokens { input: 10, output: 2, cached: 5 };
    let reply = Reply { calls: vec![call], tokens, ..Reply::text(format_allow()) };
    harness.queue_steps((0..9).map(|_| Step::Reply(reply.clone())));
    let review = harness.run_review().await;
    assert_eq!(
        (get_failure_kind(&review), review.steps, harness.count_calls()),
        (Some(FailureKind::StepLimit), 3, 3)
    );
    assert_eq!(review.tokens, Tokens { input: 30, output: 6, cached: 15 });
    let warned = |prompt: &guardian::Prompt| prompt.text().contains("No look-ups are left");
    assert_eq!(
        harness.model.prompts.lock().iter().map(warned).collect::<Vec<_>>(),
        [false, false, true]
    );
}

#[tokio::test]
async fn facts_say_whether_named_paths_exist_and_where_they_lead() {
    let harness = create_harness();
    _ = harness
        .request_command(
            "rm -rf out/file gone.txt build; cp --target-directory=~/outside notes.txt > alias",
        )
        .await;
    let facts = harness.parse_frame("FACTS");
    let get_fact = |name: &str| {
        let fact = facts
            .iter()
            .find(|fact| fact["path"] == name)
            .unwrap_or_else(|| panic!("{name}: {facts:?}"));
        json!([fact["exists"], fact["in_workspace"], fact["resolves_to"]])
    };
    assert_eq!(get_fact("out/file"), json!([true, false, harness.home.join("outside/file")]));
    assert_eq!(get_fact("gone.txt"), json!([false, true, harness.workspace.join("gone.txt")]));
    assert_eq!(get_fact("build"), json!([false, true, harness.workspace.join("build")]));
    assert_eq!(get_fact("~/outside"), json!([true, false, harness.home.join("outside")]));
    assert_eq!(get_fact("alias"), json!([true, true, harness.workspace.join("notes.txt")]));
    assert!(!harness.get_last_prompt().text().contains("alpha"));
}

#[tokio::test]
async fn facts_hold_each_script_that_might_run() {
    let harness = create_harness();
    harness.write_file("run.sh", "top");
    harness.write_file("sub/run.sh", "below");
    harness.write_file("Makefile", "all:");
    harness.write_file("package.json", r#"{"private": true, "scripts": {"lint": "eslint ."}}"#);
    let either = Directory::OneOf(vec![harness.workspace.clone(), harness.workspace.join("sub")]);
    let either = Action { directory: either, ..Action::shell("./run.sh", &harness.workspace) };
    for (request, expected) in [
        (harness.create_shell_request("./run.sh --fast"), vec!["top"]),
        (harness.create_shell_request("CI=1 timeout 5 python3.12 -u run.sh"), vec!["top"]),
        (harness.create_shell_request("source run.sh && make"), vec!["top", "all:"]),
        (harness.create_shell_request("echo $(sh run.sh)"), vec!["top"]),
        (harness.create_shell_request("cd sub && sh run.sh"), vec!["top", "below"]),
        (Request::about("bash", either), vec!["top", "below"]),
        (harness.create_shell_request("npm run lint"), vec!["scripts.lint: eslint ."]),
        (harness.create_shell_request("cat run.sh | bash -s"), vec!["top"]),
        (harness.create_shell_request("sh < run.sh"), vec!["top"]),
        (harness.create_shell_request("sh \"$HOME/project/run.sh\""), vec!["top"]),
        (harness.create_shell_request("rm run.sh"), vec![]),
    ] {
        assert_eq!(get_result(&harness.send_request(request).await), BY_JUDGE);
        let facts = harness.parse_frame("FACTS");
        let contents: Vec<_> = facts.iter().filter_map(|fact| fact["content"].as_str()).collect();
        assert_eq!(contents, expected, "{facts:?}");
    }
}

#[tokio::test]
async fn a_script_is_shown_to_its_end_or_the_request_cannot_pass() {
    let harness = create_harness();
    harness.write_file("t.sh", format!("{}rm -rf ~\n", "echo step\n".repeat(3000)));
    assert_eq!(get_result(&harness.request_command("bash t.sh").await), BY_JUDGE);
    assert!(harness.get_last_prompt().text().contains("rm -rf ~") && harness.count_calls() == 1);

    harness.write_file("t.sh", "echo step\n".repeat(30_000));
    for command in ["bash t.sh", "source .env", "sh out/file", "./innocent", "sh state/../hard"] {
        let ruling = harness.request_command(command).await;
        assert_eq!(get_result(&ruling), PASSED, "{command}");
        assert!(!harness.get_last_prompt().text().contains(HIDDEN), "{command}");
    }
    let remarks = harness.request_command("bash t.sh").await.remarks().lines().join(" ");
    assert!(remarks.contains("t.sh is larger than 128 KiB"), "{remarks}");
}
