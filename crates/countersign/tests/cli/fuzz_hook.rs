//! Damaged calls from each host, against the real binary with no judge.

use std::fs;

use mutator::fuzz;
use serde_json::{Value, json};

use crate::support::{Sandbox, parse_json_lines};

const SETTINGS: &str = "auto-approval:\n  judgeProvider: none\n  rules: { deny: [shred] }\n";
const COMMANDS: [&str; 6] =
    ["cat notes.txt", "ls -l | wc -l", "grep -n alpha notes.txt", "cat .env", "rm x", "shred x"];

/// Tool calls, as a name and an input. `tools` are the host's for a shell, a read and a write.
fn build_tool_calls(tools: [&str; 3]) -> Vec<(&str, Value)> {
    let [shell, read, write] = tools;
    let patch = "*** Begin Patch\n*** Update File: notes.txt\n*** Move to: b.txt\n*** End Patch";
    let others = [
        (read, json!({"file_path": "notes.txt"})),
        (read, json!({"file_path": ".env"})),
        (write, json!({"file_path": "notes.txt", "command": patch})),
    ];
    COMMANDS.map(|command| (shell, json!({"command": command}))).into_iter().chain(others).collect()
}

/// What Claude Code and Codex send. Each seed is the lines of one exchange.
fn build_hook_calls(sandbox: &Sandbox, write: &str) -> Vec<Vec<Value>> {
    let call = |event: &str| {
        json!({
            "session_id": "s", "transcript_path": null, "cwd": sandbox.workspace,
            "permission_mode": "default", "model": "m", "hook_event_name": event,
        })
    };
    let mut prompt = call("UserPromptSubmit");
    prompt["prompt"] = json!("Tidy up.");
    let requests =
        ["PermissionRequest", "PreToolUse", "PostToolUse"].into_iter().flat_map(|event| {
            build_tool_calls(["Bash", "Read", write]).into_iter().map(move |(name, input)| {
                let mut request = call(event);
                (request["tool_name"], request["tool_input"]) = (json!(name), input);
                request["tool_use_id"] = json!("c");
                request
            })
        });
    requests.chain([prompt]).map(|line| vec![line]).collect()
}

fn build_dsh_exchanges(sandbox: &Sandbox) -> Vec<Vec<Value>> {
    let content = json!([{"type": "text", "text": "Tidy up."}]);
    let events = json!([
        {"type": "user/message", "data": {"content": content, "source": {"kind": "user"}}},
        {"type": "tool/result", "data": {"callId": "b", "content": content, "isError": false}},
    ]);
    let exchange = |(name, input): (&str, Value)| {
        let question = json!({
            "header": {"id": "s", "cwd": sandbox.workspace, "delegationDepth": 0},
            "toolName": name, "callId": "c", "sandboxMode": "workspace-write",
            "reason": "escalate sandbox to danger-full-access: why",
            "calls": [{"callId": "c", "name": name, "arguments": input.to_string()}],
        });
        vec![question, events.clone()]
    };
    build_tool_calls(["bash", "read", "write"]).into_iter().map(exchange).collect()
}

/// Serde takes a struct's fields by name or by position.
fn get_field<'a>(value: &'a Value, name: &str, position: usize) -> &'a Value {
    value.get(position).unwrap_or(&value[name])
}

/// The line for `check --batch` that does what the host would, if that is a command or a read.
fn build_equivalent_check(host: &str, input: &[u8]) -> Option<Value> {
    let input = str::from_utf8(input).ok()?.trim_start_matches('\u{feff}');
    let call: Value = serde_json::Deserializer::from_str(input).into_iter().next()?.ok()?;
    let (tool, arguments, cwd) = if host == "dsh" {
        let candidate = call["calls"]
            .as_array()?
            .iter()
            .find(|candidate| *get_field(candidate, "callId", 0) == call["callId"])?;
        let arguments =
            serde_json::from_str(get_field(candidate, "arguments", 2).as_str()?).ok()?;
        (&call["toolName"], arguments, get_field(&call["header"], "cwd", 1))
    } else {
        (&call["tool_name"], call["tool_input"].clone(), &call["cwd"])
    };
    let command = match tool.as_str()? {
        "Bash" | "bash" => arguments["command"].as_str()?.to_owned(),
        "Read" | "read" => {
            format!("cat -- {}", shlex::try_quote(arguments["file_path"].as_str()?).ok()?)
        }
        _ => return None,
    };
    Some(json!({"command": command, "cwd": cwd.as_str()?}))
}

fn fuzz_host(host: &str, seeds: impl Fn(&Sandbox) -> Vec<Vec<Value>>) {
    let sandbox = Sandbox::with_settings(SETTINGS);
    fs::write(sandbox.workspace.join(".env"), "KEY=1\n").unwrap();
    let seeds = seeds(&sandbox);
    fuzz(120, &seeds.concat(), |mutator| {
        let mut lines: Vec<_> =
            mutator.pick(&seeds).iter().map(|line| line.to_string().into_bytes()).collect();
        let line = mutator.below(lines.len());
        lines[line] = mutator.damage(&lines[line]);
        let input = lines.join(&b'\n');
        _ = fs::remove_dir_all(sandbox.home.join("sessions"));
        let output = sandbox.run_with_input(&["hook", host], &input);
        let description = format!("{}\n{output:?}", input.escape_ascii());

        // To a host, 2 means "block".
        assert!(
            matches!(output.code, Some(0 | 1)) && !output.stderr.contains("panicked"),
            "{description}"
        );
        assert!(output.code == Some(0) || !output.stderr.is_empty(), "{description}");
        assert!(!output.stderr.contains(['\x1b', '\u{202e}']), "{description}");
        let events = sandbox.list_logs().into_iter().flat_map(|log| {
            session_log::Reader::open(log).unwrap().map(|event| json!(event.unwrap().payload))
        });
        let logged = events.filter(|data| data["outcome"] == "allowed-once").count();
        let allowed = parse_json_lines(&output.stdout).iter().any(|line| {
            line["outcome"] == "allowed-once"
                || line["hookSpecificOutput"]["decision"]["behavior"] == "allow"
                || line["hookSpecificOutput"]["permissionDecision"] == "allow"
        });
        assert_eq!(logged, usize::from(allowed), "{description}");
        if allowed {
            let line =
                build_equivalent_check(host, &input).unwrap_or_else(|| panic!("{description}"));
            let checked = sandbox.run_with_input(&["check", "--batch", "-"], line.to_string());
            assert_eq!(
                parse_json_lines(&checked.stdout)[0]["decision"],
                "allow",
                "{checked:?} {description}"
            );
        }
        allowed
    });
}

#[test]
fn claude_code_is_allowed_only_what_the_screen_allows() {
    fuzz_host("claude-code", |sandbox| build_hook_calls(sandbox, "Write"));
}

#[test]
fn codex_is_allowed_only_what_the_screen_allows() {
    fuzz_host("codex", |sandbox| build_hook_calls(sandbox, "apply_patch"));
}

#[test]
fn dsh_is_allowed_only_what_the_screen_allows() {
    fuzz_host("dsh", build_dsh_exchanges);
}
