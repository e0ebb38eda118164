//! The hook's side of the exchange with the dsh plugin.

use std::fs;

use serde_json::{Value, json};

use super::support::*;
use crate::support::{Sandbox, parse_json_lines};

/// What the hook prints when the plugin asks about `command` and then sends `replies`.
fn run_exchange(sandbox: &Sandbox, command: &str, fields: Value, replies: &[Value]) -> Vec<Value> {
    let mut question = json!({
        "header": {"id": "s", "cwd": sandbox.workspace},
        "toolName": "bash", "callId": "c", "reason": "escalate sandbox to danger-full-access: why",
        "calls": [{"callId": "c", "name": "bash", "arguments": json!({"command": command}).to_string()}],
        "settingsFile": sandbox.user.join("dsh.yaml"),
    });
    question.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let lines: String = [question].iter().chain(replies).map(|line| format!("{line}\n")).collect();
    parse_json_lines(&run_hook(sandbox, "dsh", lines).stdout)
}

fn parse_outcome(lines: &[Value]) -> &str {
    lines.last().unwrap()["outcome"].as_str().unwrap_or("next")
}

#[test]
fn events_are_copied_once_and_a_parents_prompt_is_not_the_persons() {
    let sandbox = Sandbox::new();
    let message =
        json!({"type": "user/message", "data": {"content": [], "source": {"kind": "user"}}});
    let child = json!({"header": {"id": "s", "cwd": sandbox.workspace, "delegationDepth": 1}});
    let first = run_exchange(&sandbox, "ls", child, &[json!(vec![&message; 64]), json!([message])]);
    let second = run_exchange(&sandbox, "ls", json!({}), &[json!([])]);
    assert_eq!([&first[0], &first[1], &second[0]].map(|line| &line["events"]["from"]), [0, 64, 65]);
    assert!(
        sandbox.read_events("user/message").iter().all(|data| data["source"]["kind"] == "agent")
    );
    assert_eq!(list_decisions(&sandbox), ["allowed-once screen"; 2]);
    assert_verifies(&sandbox);
}

#[test]
fn a_call_that_cannot_be_told_for_sure_is_not_screened() {
    let sandbox = Sandbox::with_settings("auto-approval:\n  judgeProvider: none\n");
    let call = |name| json!({"callId": "c", "name": name, "arguments": r#"{"command":"ls"}"#});
    for fields in [
        json!({"calls": [call("bash"), call("bash")]}),
        json!({"calls": [call("other")]}),
        json!({"callId": null}),
        json!({"reason": "a hook asked"}),
    ] {
        assert_eq!(
            parse_outcome(&run_exchange(&sandbox, "ls", fields.clone(), &[json!([])])),
            "next",
            "{fields}"
        );
    }
    assert_eq!(list_decisions(&sandbox), ["unavailable host"; 4]);
}

#[test]
fn only_a_whole_reply_of_the_lent_model_can_grant() {
    let verdict = json!({"risk_level": "low", "user_authorization": "high", "outcome": "allow", "rationale": "Fine."});
    let build_reply = |kind, finish| json!({"blocks": [{"type": kind, "text": verdict.to_string()}], "finish": {"kind": finish}});
    for (reply, expected) in [
        (build_reply("text", "stop"), "allowed-once"),
        (build_reply("reasoning", "stop"), "next"),
        (build_reply("text", "max-tokens"), "next"),
        (build_reply("text", "tool-calls"), "next"),
        (build_reply("text", "error"), "next"),
        (json!({"error": "no key"}), "next"),
        (
            json!({"blocks": [{"type": "text", "text": verdict.to_string()}], "finish": {"kind": "stop"}, "hasQueuedMessage": true}),
            "next",
        ),
    ] {
        let sandbox = Sandbox::new();
        assert_eq!(
            parse_outcome(&run_exchange(&sandbox, "rm x", json!({}), &[json!([]), reply.clone()])),
            expected,
            "{reply}"
        );
        assert_eq!(sandbox.read_events("guardian/review").len(), 1);
    }
}

#[test]
fn a_restriction_in_either_settings_file_holds() {
    for (ours, theirs, expected) in [
        ("{}", "{}", "allowed-once"),
        ("{enabled: false}", "{enabled: true}", "next"),
        ("{enabled: true}", "{enabled: false}", "next"),
        (
            "{screen: off, judgeProvider: none}",
            "{screen: edits, judgeProvider: deepseek-official}",
            "next",
        ),
        ("{rules: {deny: [ls]}}", "{rules: {allow: [ls]}}", "rejected"),
        ("{}", "{enabled: [}", "next"),
    ] {
        let sandbox = Sandbox::with_settings(&format!("auto-approval: {ours}"));
        fs::write(sandbox.user.join("dsh.yaml"), format!("llm: {{}}\nauto-approval: {theirs}"))
            .unwrap();
        assert_eq!(
            parse_outcome(&run_exchange(&sandbox, "ls", json!({}), &[json!([])])),
            expected,
            "{ours} {theirs}"
        );
        assert!(sandbox.read_events("guardian/review").is_empty());
    }
}

#[test]
fn the_result_of_a_question_is_the_persons_answer_unless_another_call_has_its_name() {
    let arguments =
        json!({"questions": [{"id": "q", "question": "Push?", "options": [{"label": "Yes"}]}]});
    let call = |name| json!({"type": "tool/call", "data": {"callId": "a", "name": name, "arguments": arguments.to_string()}});
    let (ask, bash) = (call("ask_user_question"), call("bash"));
    let text = json!({"answers": [{"id": "q", "selected": ["Yes"], "custom": "once"}]}).to_string();
    let result = json!({"type": "tool/result", "data": {"callId": "a", "content": [{"type": "text", "text": text}]}});
    let answer = json!({"question": "Push?", "chosen": ["Yes"], "typed": ["once"]});
    for (before, answers) in [
        (json!([ask]), vec![answer.clone()]),
        (json!([bash, result, ask]), vec![answer]),
        (json!([bash]), vec![]),
        (json!([ask, bash]), vec![]),
        (json!([bash, bash, result, ask]), vec![]),
    ] {
        let sandbox = Sandbox::new();
        run_exchange(&sandbox, "ls", json!({}), std::slice::from_ref(&before));
        run_exchange(&sandbox, "ls", json!({}), &[json!([result])]);
        assert_eq!(sandbox.read_events("user/answer"), answers, "{before}");
    }
}

#[test]
fn a_review_from_the_saved_folds_sees_what_one_from_the_log_does() {
    let sandbox = Sandbox::new();
    let event = |n: usize| {
        let kind = ["user/message", "assistant/message"][n % 2];
        json!({"type": kind, "data": {"content": [{"type": "text", "text": format!("{n} ").repeat(300)}], "source": {"kind": "user"}}})
    };
    let batches: Vec<_> = [0..64, 64..128, 128..150].map(|range| range.map(event).collect()).into();
    run_exchange(&sandbox, "ls", json!({}), &batches);
    let ask = || run_exchange(&sandbox, "rm x", json!({}), &[json!([]), json!({"error": "down"})]);
    let from_log = ask();
    let folds = sandbox.list_logs()[0].with_added_extension("folds");
    assert!(fs::read_dir(folds).unwrap().count() >= 2);
    assert!(from_log[1]["complete"]["text"].as_str().unwrap().contains("148 148"));
    assert_eq!(ask(), from_log);
}

#[test]
fn a_call_is_screened_in_the_sessions_current_directory() {
    let sandbox = Sandbox::with_settings("auto-approval:\n  judgeProvider: none\n");
    fs::create_dir(sandbox.workspace.join("sub")).unwrap();
    for (directory, expected) in [
        (sandbox.workspace.join("sub"), "allowed-once"),
        (sandbox.user.clone(), "next"),
        ("sub".into(), "next"),
    ] {
        let lines =
            run_exchange(&sandbox, "ls", json!({"workingDirectory": directory}), &[json!([])]);
        assert_eq!(parse_outcome(&lines), expected, "{directory:?}");
    }
}

#[test]
fn a_remote_call_or_a_queued_message_needs_the_person_and_deny_rules_still_hold() {
    let sandbox = Sandbox::with_settings("auto-approval:\n  rules: { allow: [ls], deny: [rm] }\n");
    for fields in [
        json!({"executionHost": "build-server"}),
        json!({"reason": "escalate sandbox to danger-full-access on build-server in /srv: why"}),
        json!({"hasQueuedMessage": true}),
    ] {
        for (command, expected) in [("ls", "next"), ("rm x", "rejected")] {
            let lines = run_exchange(&sandbox, command, fields.clone(), &[json!([])]);
            assert_eq!((lines.len() <= 2, parse_outcome(&lines)), (true, expected), "{fields}");
        }
    }
}

#[test]
fn restrictions_hold_in_each_place_where_a_later_dsh_keeps_its_settings() {
    let patch = "- id: countersign\n  config: { auto-approval: { rules: { deny: [ls] } } }\n- { id: x, disabled: !!js y }\n";
    for (name, contents) in [
        ("settings.yaml.imported", "theme: dark\nauto-approval: { rules: { deny: [ls] } }\n"),
        ("profiles/web/cordis.patch.yml", patch),
        ("cordis.patch.yml", patch),
    ] {
        let sandbox = Sandbox::new();
        let home = sandbox.user.join(".dsh");
        fs::create_dir_all(home.join("profiles/web")).unwrap();
        fs::write(home.join(name), contents).unwrap();
        let fields = json!({"settingsFile": home.join("profiles/web/cordis.patch.yml")});
        for (command, expected) in [("ls", "rejected"), ("pwd", "allowed-once")] {
            let lines = run_exchange(&sandbox, command, fields.clone(), &[json!([])]);
            assert_eq!(parse_outcome(&lines), expected, "{name}");
        }
    }
}
