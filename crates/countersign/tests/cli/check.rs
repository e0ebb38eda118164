//! `countersign check`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use crate::support::{CommandOutput, Sandbox, parse_json_lines};

const RULES: &str = "auto-approval:\n  rules: { allow: [cargo test], ask: [git push], deny: [terraform destroy] }\n";

fn list_decisions(ran: &CommandOutput) -> Vec<String> {
    let get_field = |line: &serde_json::Value, key| line[key].as_str().unwrap().to_owned();
    parse_json_lines(&ran.stdout)
        .iter()
        .map(|line| format!("{} by {}", get_field(line, "decision"), get_field(line, "by")))
        .collect()
}

#[test]
fn one_command_prints_its_decision_exits_0_only_on_allow_and_logs_nothing() {
    let sandbox = Sandbox::with_settings(RULES);
    for (command, decision, code) in [
        ("cat notes.txt", "allow by screen", 0),
        ("cargo test", "allow by rule", 0),
        ("git push", "pass by rule", 1),
        ("terraform destroy", "deny by rule", 1),
        ("touch made.txt", "pass by screen", 1),
        ("", "pass by screen", 1),
    ] {
        let ran = sandbox.run(&["check", command]);
        assert_eq!(
            (list_decisions(&ran), ran.code),
            (vec![decision.to_owned()], Some(code)),
            "{command}"
        );
    }
    assert!(sandbox.list_logs().is_empty() && !sandbox.workspace.join("made.txt").exists());
}

#[test]
fn a_batch_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let clean =
        "{\"command\":\"cat notes.txt\",\"kind\":\"extra\"}\n{\"command\":\"rm é\",\"cwd\":null}\n";
    let windows = format!("\u{feff}\r\n{}  \r\n", clean.replace('\n', "\r\n\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [clean.into(), clean.trim_end().into(), windows.into_bytes(), utf16] {
        fs::write(sandbox.root.join("batch"), &bytes).unwrap();
        for ran in [
            sandbox.run(&["check", "--batch", "../batch"]),
            sandbox.run_with_input(&["check", "--batch", "-"], &bytes),
        ] {
            assert_eq!(
                (list_decisions(&ran), ran.code),
                (vec!["allow by screen".into(), "pass by screen".into()], Some(0))
            );
        }
    }
}

#[test]
fn a_lines_cwd_is_its_workspace() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.workspace.join("sub")).unwrap();
    let read = format!("cat {}/notes.txt", sandbox.workspace.display());
    let batch = [".", "sub"]
        .map(|cwd| serde_json::json!({"command": read, "cwd": cwd}).to_string())
        .join("\n");
    assert_eq!(
        list_decisions(&sandbox.run_with_input(&["check", "--batch", "-"], batch)),
        ["allow by screen", "pass by screen"]
    );
}

#[test]
fn bad_lines_are_named_and_keep_the_results_in_step() {
    let sandbox = Sandbox::new();
    let huge = format!(r#"{{"command":"ls {}"}}"#, "a".repeat(16 << 20));
    let lines = [
        "ls",
        r#"["ls", null]"#,
        r#"{"cmd":"ls"}"#,
        r#"{"command":"ls","cwd":"missing"}"#,
        &huge,
        r#"{"command":"ls"}"#,
    ];
    let ran = sandbox.run_with_input(&["check", "--batch", "-"], lines.join("\n"));
    assert_eq!(ran.code, Some(2));
    assert_eq!(list_decisions(&ran), [vec!["pass by nobody"; 5], vec!["allow by screen"]].concat());
    insta::assert_snapshot!(sandbox.redact(&ran.stderr), @r#"
    countersign: -: line 1: expected {"command": "…"} with an optional "cwd"
    countersign: -: line 2: expected {"command": "…"} with an optional "cwd"
    countersign: -: line 3: expected {"command": "…"} with an optional "cwd": missing field `command` at column 12
    countersign: -: line 4: cannot use "[ROOT]/workspace/missing" as the workspace: No such file or directory (os error 2)
    countersign: -: line 5: it is longer than 16 MiB
    "#);
}

#[test]
fn each_line_is_answered_before_the_next_is_written() {
    let sandbox = Sandbox::new();
    let mut child = sandbox
        .command(&["check", "--batch", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for _ in 0..2 {
        input.write_all(b"{\"command\":\"ls\"}\n\n").unwrap();
        assert!(answers.next().unwrap().unwrap().contains("\"allow\""));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn nothing_is_allowed_with_auto_off_or_broken_settings() {
    let sandbox = Sandbox::with_settings("auto-approval:\n  enabled: false\n");
    assert_eq!(list_decisions(&sandbox.run(&["check", "ls"])), ["pass by screen"]);
    sandbox.write_settings("auto-approval:\n  enabled: [\n");
    let ran = sandbox.run(&["check", "ls"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""));
}

#[test]
fn a_project_section_and_rules_in_claude_code_syntax_apply() {
    let sandbox = Sandbox::new();
    let workspace = sandbox.workspace.display();
    sandbox.write_settings(&format!(
        "auto-approval:\n  rules: {{ deny: ['Read(notes.txt)'] }}\n\
         projects:\n  '{workspace}':\n    auto-approval: {{ rules: {{ allow: ['Bash(pnpm test:*)'] }} }}\n"
    ));
    let input = ["pnpm test", "ls", "cat notes.txt"]
        .map(|command| format!("{{\"command\":\"{command}\"}}\n"))
        .concat();
    let output = sandbox.run_with_input(&["check", "--batch", "-"], input.as_bytes());
    assert_eq!(list_decisions(&output), ["allow by rule", "allow by screen", "deny by rule"]);
}
