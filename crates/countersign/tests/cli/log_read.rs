//! `log list`, `log show` and `log stats`.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use approval_core::{Action, Operation};
use serde_json::{Value, json};

use crate::{
    history::{LogFixture, build_dsh_log, log_action, log_request},
    support::{CommandOutput, Sandbox, parse_json_lines},
};

fn create_session_tree() -> (Sandbox, LogFixture) {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    fixture.write_session_tree();
    (sandbox, fixture)
}

fn run_log(sandbox: &Sandbox, args: &[&str], variables: &[(&str, &str)]) -> CommandOutput {
    let mut command = sandbox.command(&[&["log"], args].concat());
    command.env("TZ", "UTC0").envs(variables.iter().copied());
    CommandOutput::capture(command, "")
}

fn read_text(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = run_log(sandbox, args, &[]);
    assert_eq!(output.code, Some(0), "{output:?}");
    sandbox.redact(&output.stdout)
}

fn read_json(sandbox: &Sandbox, args: &[&str]) -> Value {
    serde_json::from_str(&read_text(sandbox, &[args, &["--json"]].concat())).unwrap()
}

#[test]
fn the_tables_count_a_parents_requests_once() {
    let (sandbox, _) = create_session_tree();
    insta::assert_snapshot!(read_text(&sandbox, &["list"]), @r"
    SESSION  LAST ACTIVE          AGENT     SEEN  ALLOWED  STOPPED  POLICY              WORKSPACE
    child    2024-01-01 00:00:27  opencode     1        0        0  never (inherited)   /code/shop
    main     2024-01-01 00:00:24  opencode     7        3        3  never (own switch)  /code/shop
    fork     2024-01-01 00:00:23  opencode     1        1        0  ask (default)       /code/shop
    ");
    insta::assert_snapshot!(read_text(&sandbox, &["stats"]), @r"
    Sessions              3
    Seen                  9  5 allowed-once, 2 rejected, 1 cancelled, 1 unavailable
    Allowed               4  without asking you
    Stopped for you       3  1 allowed by you
    Judge failures        1
    Prompts saved         4  44% of those seen: 1 by rule, 2 by screen, 1 by judge
    Reviews               3  median 300 ms, p95 900 ms
    Tokens             4200  4000 in, 3600 of them cached, 200 out
    Decided by policy     1  under `never`
    Compared with you     1  1 stopped that you allowed
    ");
    insta::assert_snapshot!(read_text(&sandbox, &["show", "main"]), @r"
    Session    main
    Agent      opencode
    Workspace  /code/shop
    Started    2024-01-01 00:00:00
    Policy     never (own switch)
    File       [ROOT]/state/sessions/main.jsonl

    TIME                 OUTCOME       BY      ACTION
    2024-01-01 00:00:01  allowed-once  screen  cat notes.txt
    2024-01-01 00:00:03  allowed-once  rule    cargo check
    2024-01-01 00:00:05  allowed-once  judge   touch made.txt
                                               [low·auth:low·3 steps] The risk is low.
                                               stat_path build: a directory
    2024-01-01 00:00:08  allowed-once  human   rm -rf build
                                               [high·auth:low·3 steps] The risk is high.
                                               stat_path build: a directory
    2024-01-01 00:00:11  rejected      human   make deploy
                                               [no verdict] The review ended: timeout.
                                               stat_path build: a directory
    2024-01-01 00:00:14  unavailable   host    git push
                                               It is left to you.
    2024-01-01 00:00:17  cancelled     host    npm ci
                                               [no verdict] The review ended: interrupted.
                                               stat_path build: a directory
    ");
    insta::assert_snapshot!(read_text(&sandbox, &["show", "chi"]), @r"
    Session    child
    Parent     main
    Agent      opencode
    Workspace  /code/shop
    Started    2024-01-01 00:00:25
    Policy     never (inherited)
    File       [ROOT]/state/sessions/child.jsonl

    TIME                 OUTCOME       BY      ACTION
    2024-01-01 00:00:26  rejected      policy  pwd
    ");
}

#[test]
fn scripts_get_the_same_as_json() {
    let (sandbox, _) = create_session_tree();
    assert_eq!(
        read_json(&sandbox, &["stats"]),
        json!({
            "sessions": 3, "seen": 9, "allowed": 4, "stopped": 3, "judgeFailures": 1,
            "inProgress": 0, "unfinished": 0, "allowedByPerson": 1, "promptsSaved": 4, "heldByShadow": 0,
            "outcomes": { "allowed-once": 5, "rejected": 2, "cancelled": 1, "unavailable": 1 },
            "by": { "rule": 1, "screen": 2, "precedent": 0, "judge": 1, "human": 2, "approver": 0, "policy": 1, "host": 2, "nobody": 0, "unrecorded": 0 },
            "reviews": 3, "reviewMs": { "median": 300, "p95": 900 },
            "tokens": { "input": 4000, "output": 200, "cached": 3600 }, "errors": [],
            "precedentsSet": 0, "observed": 0, "agreement": { "agreed": 0, "personAllowed": 1, "personRejected": 0 },
        })
    );
    assert_eq!(read_json(&sandbox, &["stats", "fork", "child", "fork"])["seen"], 2);
    assert_eq!(read_json(&sandbox, &["stats", "--since", "7d"])["seen"], 0);

    let listed = read_json(&sandbox, &["list", "--limit", "1"]);
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!([&listed[0]["id"], &listed[0]["parent"]], ["child", "main"]);
    assert_eq!(listed[0]["policy"], json!({ "value": "never", "origin": "delegation" }));

    let shown = &parse_json_lines(&read_text(&sandbox, &["show", "main", "--json"]))[3];
    let fields = ["summary", "outcome", "by", "badge"].map(|name| &shown[name]);
    assert_eq!(fields, ["rm -rf build", "allowed-once", "human", "[high·auth:low·3 steps]"]);
}

#[test]
fn a_request_is_in_progress_only_while_its_writer_lives() {
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session("busy", "codex");
    log_request(&session, "make").log_review_start();
    log_request(&session, "make install").log_review_start().log_verdict("high", "deny", 1);
    let outcomes = || {
        let lines = parse_json_lines(&read_text(&sandbox, &["show", "busy", "--json"]));
        lines.into_iter().map(|line| line["outcome"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(outcomes(), ["reviewing", "waiting"]);
    assert!(read_text(&sandbox, &["list"]).contains(" live "));
    drop(session);
    assert_eq!(outcomes(), ["unfinished", "unfinished"]);
    let stats = read_json(&sandbox, &["stats"]);
    assert_eq!([&stats["inProgress"], &stats["unfinished"], &stats["stopped"]], [0, 2, 1]);
}

#[test]
fn dshs_requests_are_named_by_their_tool_calls() {
    let sandbox = Sandbox::new();
    let directory = sandbox.workspace.join("dsh/--code--/from-dsh");
    fs::create_dir_all(&directory).unwrap();
    fs::write(directory.join("session.jsonl"), build_dsh_log()).unwrap();
    insta::assert_snapshot!(read_text(&sandbox, &["show", "dsh/--code--/from-dsh/session.jsonl"]), @r#"
    Session  from-dsh
    Agent    dsh
    Started  2024-01-01 00:00:00
    Policy   ask (default)
    File     dsh/--code--/from-dsh/session.jsonl

    TIME                 OUTCOME       BY      ACTION
    2024-01-01 00:00:00  allowed-once  -       echo hi > /tmp/hi
                                               escalate sandbox
    2024-01-01 00:00:00  rejected      -       write {"file_path":"a.md"}
    "#);
    let stats = read_json(&sandbox, &["stats", "dsh"]);
    assert_eq!(
        [&stats["seen"], &stats["allowed"], &stats["promptsSaved"], &stats["by"]["unrecorded"]],
        [2, 1, 0, 2]
    );

    fs::rename(sandbox.workspace.join("dsh"), sandbox.home.join("sessions")).unwrap();
    assert!(read_text(&sandbox, &["show", "from-dsh"]).contains("echo hi"));
}

#[test]
fn a_damaged_log_is_reported_and_hides_nothing_else() {
    let (sandbox, fixture) = create_session_tree();
    fixture.corrupt_line("main", "make deploy");
    fs::write(fixture.get_path("junk"), b"\xff\x00junk\n").unwrap();
    for command in ["list", "stats"] {
        let output = run_log(&sandbox, &[command], &[]);
        assert!(
            output.stderr.contains("main.jsonl: line 13") && output.stderr.contains("junk.jsonl"),
            "{output:?}"
        );
    }
    let stats = read_json(&sandbox, &["stats"]);
    assert_eq!((&stats["seen"], stats["errors"].as_array().unwrap().len()), (&json!(6), 2));
    // Its switch to `never` came after the damage, so `ask` would be a wrong answer.
    let main = &read_json(&sandbox, &["list"])[2];
    assert_eq!(
        (&main["id"], &main["policy"], main["error"].is_string()),
        (&json!("main"), &Value::Null, true)
    );

    let shown = run_log(&sandbox, &["show", "main"], &[]);
    assert!(
        shown.code == Some(2)
            && shown.stdout.contains("rm -rf build")
            && shown.stderr.contains("line 13"),
        "{shown:?}"
    );
}

#[test]
fn a_name_that_matches_no_log_or_several_is_an_error() {
    let (sandbox, fixture) = create_session_tree();
    fixture.start_session("mainly", "codex");
    for (name, cause) in [
        ("nothing", "there is no session"),
        ("", "there is no session"),
        ("ma", "matches 2 logs"),
        ("notes.txt", "not a session header"),
    ] {
        for command in ["show", "stats"] {
            let output = run_log(&sandbox, &[command, name], &[]);
            assert!(output.code == Some(2) && output.stderr.contains(cause), "{output:?}");
        }
    }
}

#[test]
fn with_no_logs_there_is_nothing_to_count_and_no_store_is_created() {
    let sandbox = Sandbox::new();
    assert!(read_text(&sandbox, &["list"]).starts_with("No session has been logged."));
    assert_eq!(read_json(&sandbox, &["list"]), json!([]));
    assert!(read_text(&sandbox, &["stats"]).contains("0% of those seen"));
    assert_eq!(read_text(&sandbox, &["prune", "--older-than", "1d"]), "Nothing to remove.\n");
    assert!(!sandbox.home.join("sessions").exists());
}

#[test]
fn logged_text_cannot_drive_the_terminal() {
    const CONTROL_TEXT: &str = "a\u{1b}]0;x\u{7}\u{9b}2J\r\n\u{7f}\u{202e}\u{e0041}z";
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session(CONTROL_TEXT, CONTROL_TEXT);
    log_request(&session, CONTROL_TEXT)
        .log_event("review/referral", json!({ "reason": CONTROL_TEXT }))
        .log_decision("rejected", "human");
    drop(session);
    fs::write(sandbox.home.join(format!("sessions/{CONTROL_TEXT}.jsonl")), CONTROL_TEXT).unwrap();
    for args in
        [&["list"][..], &["stats"], &["show", "a"], &["prune", "--older-than=1d", "--dry-run"]]
    {
        for format in [&[][..], &["--json"]] {
            let CommandOutput { stdout, stderr, code } =
                run_log(&sandbox, &[args, format].concat(), &[]);
            let printed = stdout + &stderr;
            assert!(
                code == Some(0) && printed.chars().all(|c| matches!(c, '\n' | ' '..='~')),
                "{printed:?}"
            );
        }
    }
    assert!(
        read_text(&sandbox, &["show", "a"])
            .contains(r"a\u{1b}]0;x\u{7}\u{9b}2J\r\n\u{7f}\u{202e}\u{e0041}z")
    );
    assert_eq!(read_json(&sandbox, &["show", "a"])["summary"], CONTROL_TEXT);
}

#[test]
fn no_color_wins_over_a_request_for_colour() {
    let (sandbox, _) = create_session_tree();
    let is_coloured =
        |variables: &[_]| run_log(&sandbox, &["show", "main"], variables).stdout.contains('\u{1b}');
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let (sandbox, _) = create_session_tree();
    for args in [&["list"][..], &["stats", "--json"], &["show", "main"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(&[&["log"], args].concat()).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{args:?}");
    }
}

#[test]
fn following_shows_each_step_once_and_ends_with_its_reader() {
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session("busy", "codex");
    let request = log_request(&session, "make").log_review_start();
    let mut command = sandbox.command(&["log", "show", "busy", "--follow", "--json"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next = || parse_json_lines(&lines.next().unwrap().unwrap())[0]["outcome"].clone();
    assert_eq!(next(), "reviewing");
    let request = request.log_verdict("high", "deny", 1);
    assert_eq!(next(), "waiting");
    request.log_decision("rejected", "human");
    assert_eq!(next(), "rejected");
    drop(lines);
    assert!(child.wait().unwrap().success());
}

#[test]
fn format_2_shows_responders_precedents_observed_calls_and_context() {
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session("s", "claude-code");
    let context =
        json!({ "user": "dev", "machine": "laptop", "release": "0.2.0", "defaultPolicy": "ask" });
    session.log_event("approval/context", context);
    let verdict = json!({ "risk_level": "low", "user_authorization": "high", "outcome": "allow", "rationale": "Routine.", "precedent": true });
    let tokens = json!({ "input": 1, "output": 1, "cached": 0 });
    let review =
        json!({ "verdict": verdict, "steps": 1, "model": "m", "durationMs": 1, "tokens": tokens });
    log_request(&session, "npm test")
        .log_event("guardian/review", review)
        .log_decision("allowed-once", "judge");
    let decided = json!({ "outcome": "allowed-once", "by": "precedent", "precedent": "r2" });
    log_request(&session, "npm test").log_event("approval/decided", decided);
    let responder = json!({ "via": "command", "name": "on-call" });
    let decided = json!({ "outcome": "allowed-once", "by": "approver", "responder": responder });
    log_request(&session, "make deploy").log_event("approval/decided", decided);
    let answered = json!({ "outcome": "rejected", "responder": { "via": "terminal" }, "feedback": "Not yet." });
    log_request(&session, "git push")
        .log_event("approval/decided", json!({ "outcome": "unavailable", "by": "host" }))
        .log_event("approval/answered", answered);
    session.log_event("approval/observed", json!({ "toolName": "Glob", "mode": "auto" }));
    drop(session);

    insta::assert_snapshot!(read_text(&sandbox, &["show", "s"]), @r"
    Session    s
    Agent      claude-code
    Workspace  /code/shop
    User       dev
    Machine    laptop
    Release    0.2.0
    Started    2024-01-01 00:00:00
    Policy     ask (default)
    Observed   1 call; --observed lists them
    File       [ROOT]/state/sessions/s.jsonl

    TIME                 OUTCOME       BY      ACTION
    2024-01-01 00:00:02  allowed-once  judge   npm test
                                               [low·auth:high·1 step] Routine.
    2024-01-01 00:00:05  allowed-once  precedent  npm test
                                               precedent from the review of r2 at 2024-01-01 00:00:02: npm test
    2024-01-01 00:00:07  allowed-once  approver  make deploy
                                               answered by on-call via command
    2024-01-01 00:00:09  rejected      human   git push
                                               answered via terminal
                                               feedback: Not yet.
    ");
    let records = parse_json_lines(&read_text(&sandbox, &["show", "s", "--observed", "--json"]));
    assert_eq!([&records[1]["precedent"], &records[1]["context"]["user"]], ["r2", "dev"]);
    assert_eq!([&records[3]["outcome"], &records[3]["loggedOutcome"]], ["rejected", "unavailable"]);
    assert_eq!([&records[4]["outcome"], &records[4]["hostMode"]], ["observed", "auto"]);
    let stats = read_json(&sandbox, &["stats"]);
    let counts = ["seen", "allowed", "stopped", "promptsSaved", "precedentsSet", "observed"];
    assert_eq!(counts.map(|name| &stats[name]), [4, 2, 2, 2, 1, 1]);
}

#[test]
fn a_finished_session_keeps_the_policy_that_it_ran_under() {
    let sandbox = Sandbox::with_settings("approval: {policy: never}");
    let fixture = LogFixture::new(&sandbox);
    log_request(&fixture.start_session("a", "codex"), "ls").log_decision("allowed-once", "screen");
    log_request(&fixture.start_session("b", "codex"), "ls").log_decision("rejected", "policy");
    fixture
        .start_session("c", "codex")
        .log_event("approval/context", json!({ "defaultPolicy": "never" }));
    let _live = fixture.start_session("d", "codex");
    let list_policies = || {
        let sessions = read_json(&sandbox, &["list"]);
        [3, 2, 1, 0].map(|index| sessions[index]["policy"]["value"].clone())
    };
    assert_eq!(list_policies(), ["ask", "never", "never", "never"]);
    assert!(read_text(&sandbox, &["show", "a"]).contains("ask (default)"));
    sandbox.write_settings("approval: {policy: ask}");
    assert_eq!(list_policies(), ["ask", "never", "never", "ask"]);
}

#[test]
fn credentials_that_a_log_holds_in_clear_are_never_printed() {
    const TOKEN: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session("s", "codex");
    let command = format!("GH_TOKEN={TOKEN} psql postgres://app:Dummy123pw@db/x");
    let action =
        Action { arguments: json!({ "password": "Dummy123pw" }), ..Action::shell(&command, "/") };
    log_action(&session, action)
        .log_event("review/referral", json!({ "reason": command }))
        .log_event(
            "approval/decided",
            json!({ "outcome": "rejected", "by": "human", "reason": command }),
        );
    let dsh_log = build_dsh_log().replace("echo hi", &command);
    fs::write(sandbox.workspace.join("dsh.jsonl"), &dsh_log).unwrap();
    fs::write(sandbox.workspace.join("bad.jsonl"), dsh_log.replace("rejected", TOKEN)).unwrap();
    for arguments in
        [["show", "s"], ["show", "dsh.jsonl"], ["verify", "bad.jsonl"], ["list", "bad.jsonl"]]
    {
        for format in [&[][..], &["--json"]] {
            let output = run_log(&sandbox, &[&arguments[..], format].concat(), &[]);
            let text = output.stdout + &output.stderr;
            assert!(text.contains("[masked]"), "{text}");
            assert!(!text.contains(TOKEN) && !text.contains("Dummy123pw"), "{text}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_huge_request_is_read_within_twenty_times_its_size() {
    const REQUEST_BYTES: usize = 4 << 20;
    let sandbox = Sandbox::new();
    let arguments = format!("[{}0]", r#"{"a":0},"#.repeat(REQUEST_BYTES / 8));
    let action =
        json!(Action { arguments: "ARGUMENTS".into(), ..Action::new(Operation::Other, "/") });
    let log =
        build_dsh_log().replace(r#""reason":"escalate sandbox""#, &format!(r#""action":{action}"#));
    fs::write(sandbox.workspace.join("huge.jsonl"), log.replace(r#""ARGUMENTS""#, &arguments))
        .unwrap();
    for command in ["show", "show --json", "stats", "list", "verify"] {
        let limit_kib = 20 * REQUEST_BYTES / 1024;
        let script =
            format!(r#"ulimit -d {limit_kib} && exec "$0" log {command} huge.jsonl >/dev/null"#);
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_countersign")])
            .current_dir(&sandbox.workspace);
        // Each thread's stack counts towards the limit.
        shell.env_clear().env("COUNTERSIGN_HOME", &sandbox.home).env("RAYON_NUM_THREADS", "2");
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{command}: {output:?}");
    }
}
