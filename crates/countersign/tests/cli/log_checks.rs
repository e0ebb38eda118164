//! `log state` and `log verify`.

use std::fs;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Sandbox, parse_json_lines};

/// Writes a log in dsh's format, whose model was told `ask`, and returns its name.
fn write_dsh_log(sandbox: &Sandbox, header: &str, later: &[(&str, Value)]) -> &'static str {
    let request_header =
        ("request/header", json!({"header": {"system": "<!-- dsh-user-approval-policy:ask -->"}}));
    let mut text =
        format!("{{\"type\":\"session\",\"version\":0,\"id\":\"s\",\"createdAt\":0{header}}}\n");
    for (seq, (name, data)) in [&request_header].into_iter().chain(later).enumerate() {
        text += &format!("{}\n", json!({"type": name, "seq": seq, "time": 0, "data": data}));
    }
    fs::write(sandbox.workspace.join("session.jsonl"), text).unwrap();
    "session.jsonl"
}

fn read_state(sandbox: &Sandbox, log: &str) -> Value {
    let output = sandbox.run(&["log", "state", log, "--json"]);
    assert_eq!((output.code, &*output.stderr), (Some(0), ""));
    serde_json::from_str(&output.stdout).unwrap()
}

fn format_notice(cause: &str) -> String {
    format!("The approval policy changed from \"ask\" to \"never\" ({cause}).")
}

#[test]
fn state_takes_its_default_from_the_settings_and_never_calls_it_an_override() {
    let sandbox = Sandbox::new();
    let log = write_dsh_log(&sandbox, "", &[]);
    let mut expected = json!({
        "events": 1, "approvalOverride": null, "approvalPolicy": "ask", "sandboxOverride": null, "notice": null
    });
    assert_eq!(read_state(&sandbox, log), expected);

    sandbox.write_settings("approval:\n  policy: never\n");
    expected["approvalPolicy"] = json!("never");
    expected["notice"] = json!(format_notice("changed by the operator/config"));
    assert_eq!(read_state(&sandbox, log), expected);

    sandbox.write_settings("approval:\n  policy: nevr\n");
    let output = sandbox.run(&["log", "state", log, "--json"]);
    assert_eq!((output.code, &*output.stdout), (Some(2), ""));
}

#[test]
fn state_follows_the_override_chain() {
    let sandbox = Sandbox::new();
    let baselines = r#","seedLength":2,"approvalPolicy":"never","sandboxMode":"read-only""#;
    let log = write_dsh_log(&sandbox, baselines, &[("approval/policy", json!({"policy": "ask"}))]);
    assert_eq!(
        read_state(&sandbox, log),
        json!({
            "events": 2, "approvalOverride": "never", "approvalPolicy": "never", "sandboxOverride": "read-only",
            "notice": format_notice("inherited from the delegating session")
        })
    );
    assert_snapshot!(sandbox.run(&["log", "state", log]).stdout, @r#"
    Events           2
    Approval policy  never (inherited)
    Sandbox mode     read-only (inherited)
    Notice due       The approval policy changed from "ask" to "never" (inherited from the delegating session).
    "#);
}

#[test]
fn damage_is_named_and_made_harmless_and_yields_no_state() {
    let sandbox = Sandbox::new();
    let log = write_dsh_log(&sandbox, "", &[("approval/policy", json!({"policy": "\u{1b}[2J"}))]);
    for (command, code) in [("state", 2), ("verify", 1)] {
        let output = sandbox.run(&["log", command, log]);
        assert_eq!((output.code, &*output.stdout), (Some(code), ""));
        assert!(
            output.stderr.contains("session.jsonl: line 3: invalid approval/policy"),
            "{output:?}"
        );
        assert!(!output.stderr.contains('\u{1b}'));
    }
}

#[test]
fn a_torn_line_is_left_out_and_left_alone() {
    let sandbox = Sandbox::new();
    let log = write_dsh_log(&sandbox, "", &[]);
    let path = sandbox.workspace.join(log);
    let torn = fs::read_to_string(&path).unwrap() + "{\"type\":\"appro";
    fs::write(&path, &torn).unwrap();
    let output = sandbox.run(&["log", "state", log, "--json"]);
    assert_eq!(parse_json_lines(&output.stdout)[0]["events"], 1);
    assert!(output.stderr.contains("unterminated"));
    assert_snapshot!(sandbox.run(&["log", "verify", log]).stdout, @"session.jsonl: intact (1 event; dsh's format has no checksums, so an edit may not show; its unterminated last line was left out)");
    assert_eq!(fs::read_to_string(&path).unwrap(), torn);
}

#[test]
fn verify_finds_an_edit_by_id_by_file_and_among_all() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        assert_eq!(sandbox.run(&["review", "rm notes.txt"]).code, Some(1));
    }
    let path = sandbox.list_logs().remove(0);
    let (file, id) = (path.to_str().unwrap(), path.file_stem().unwrap().to_str().unwrap());
    let argument_lists: [&[&str]; 4] = [&[id], &[file], &[], &[sandbox.home.to_str().unwrap()]];
    let verify =
        |arguments: &[&str]| sandbox.run(&[&["log", "verify", "--json"], arguments].concat());
    assert!(argument_lists.iter().all(|arguments| verify(arguments).code == Some(0)));

    let text = fs::read_to_string(&path).unwrap();
    let line = text.lines().position(|line| line.contains("\"unavailable\"")).unwrap() + 1;
    fs::write(&path, text.replace("\"unavailable\"", "\"rejected\"")).unwrap();
    for arguments in argument_lists {
        let output = verify(arguments);
        let mut damaged = parse_json_lines(&output.stdout);
        damaged.retain(|report| report["status"] != "intact");
        assert_eq!((output.code, damaged.len()), (Some(1), 1));
        assert_eq!((&damaged[0]["file"], &damaged[0]["line"]), (&json!(file), &json!(line)));
    }
    assert!(sandbox.run(&["log", "verify"]).stdout.ends_with("1 of 2 logs intact.\n"));
}

#[test]
fn what_is_not_there_is_an_error_and_not_a_pass() {
    let sandbox = Sandbox::new();
    for command in ["state", "verify"] {
        for name in ["missing.jsonl", "."] {
            let output = sandbox.run(&["log", command, name]);
            assert!(output.code == Some(2) && output.stderr.contains(name), "{output:?}");
        }
    }
}
