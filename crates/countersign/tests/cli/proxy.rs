//! `countersign proxy` on real pipes and processes. What it does with each message is tested in `acp-bridge`.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout, Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

struct Proxy {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Proxy {
    fn start(sandbox: &Sandbox, flags: &[&str], agent: &str) -> Self {
        Self::spawn(sandbox.command(&[&["proxy"], flags, &["--", "bash", "-c", agent]].concat()))
    }

    fn spawn(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// With `cat` as the agent, whatever reaches it comes back as its own, so one test plays both sides.
    fn start_session(sandbox: &Sandbox, flags: &[&str], method: &str) -> Self {
        let mut proxy = Self::start(sandbox, flags, "exec cat");
        proxy.open_session(method, json!({ "sessionId": "../s", "cwd": sandbox.workspace }));
        proxy
    }

    fn open_session(&mut self, method: &str, params: Value) {
        self.send_message(json!({ "id": "open", "method": method, "params": params }));
        self.send_message(json!({ "id": "open", "result": { "sessionId": "../s" } }));
        self.read_until("configOptions");
    }

    fn start_as_agent(sandbox: &Sandbox, agent_name: &str) -> Self {
        let mut proxy = Self::start(sandbox, &[], "exec cat");
        proxy.send_message(json!({ "id": "hello", "method": "initialize", "params": {} }));
        proxy.send_message(
            json!({ "id": "hello", "result": { "agentInfo": { "name": agent_name } } }),
        );
        proxy.open_session("session/new", json!({ "cwd": sandbox.workspace }));
        proxy
    }

    fn send_message(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// The output through the first line that has `text`.
    fn read_until(&mut self, text: &str) -> String {
        let mut output = String::new();
        while !output.contains(text) {
            assert!(self.output.read_line(&mut output).unwrap() > 0, "no {text} in {output}");
        }
        output
    }

    fn request_command(&mut self, command: &str) {
        let input = json!({ "command": command, "cwd": "." });
        self.request_call(command, json!({ "kind": "execute", "rawInput": input }));
    }

    fn request_call(&mut self, id: &str, mut call: Value) {
        call["toolCallId"] = id.into();
        let options = [("yes", "allow_once"), ("no", "reject_once")]
            .map(|(id, kind)| json!({ "optionId": id, "name": id, "kind": kind }));
        let params = json!({ "sessionId": "../s", "toolCall": call, "options": options });
        self.send_message(
            json!({ "id": id, "method": "session/request_permission", "params": params }),
        );
    }

    fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn wait_for_exit(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

const GRANTED: &str = r#""selected","optionId":"yes""#;
const REFUSED: &str = r#""selected","optionId":"no""#;

fn list_deciders(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read_events("approval/decided").iter().map(|decided| decided["by"].clone()).collect()
}

#[test]
fn with_no_settings_the_screen_approves_a_read_and_the_person_gets_the_rest() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start_session(&sandbox, &[], "session/new");
    proxy.request_command("cat notes.txt");
    assert!(!proxy.read_until(GRANTED).contains("request_permission"));
    assert_eq!(list_deciders(&sandbox), ["screen"]);

    proxy.request_command("rm notes.txt");
    proxy.read_until("request_permission");
    proxy.send_message(json!({ "id": "rm notes.txt", "result": { "outcome": { "outcome": "selected", "optionId": "no" } } }));
    proxy.read_until(REFUSED);
    assert_eq!(list_deciders(&sandbox), ["screen", "human"]);
    assert_eq!(proxy.wait_for_exit(), Some(0));
}

#[test]
fn loading_a_session_whose_log_was_removed_starts_another_that_is_as_strict() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start_session(&sandbox, &[], "session/new");
    let params = json!({ "sessionId": "../s", "configId": "countersign", "value": "ask" });
    proxy.send_message(
        json!({ "id": "set", "method": "session/set_config_option", "params": params }),
    );
    proxy.read_until("configOptions");
    fs::remove_dir_all(sandbox.home.join("sessions")).unwrap();
    proxy.request_command("ls");
    assert!(proxy.read_until(REFUSED).contains("open it again"));

    let params = json!({ "sessionId": "../s", "cwd": sandbox.workspace });
    proxy.send_message(json!({ "id": "load", "method": "session/load", "params": params }));
    proxy.send_message(json!({ "id": "load", "result": {} }));
    assert!(proxy.read_until("configOptions").contains(r#""currentValue":"ask""#));
    assert_eq!(sandbox.list_logs().len(), 1);
    proxy.request_command("cat notes.txt");
    proxy.read_until("request_permission");
    proxy.send_message(json!({ "id": "cat notes.txt", "result": { "outcome": { "outcome": "selected", "optionId": "yes" } } }));
    proxy.read_until(GRANTED);
    assert_eq!(list_deciders(&sandbox), ["human"]);
    assert_eq!(proxy.wait_for_exit(), Some(0));
}

#[test]
fn the_settings_and_the_policy_flag_are_obeyed() {
    for (settings, flags, expected) in [
        ("", &["--policy", "never"][..], REFUSED),
        ("approval: { policy: never }", &[], REFUSED),
        ("auto-approval: { rules: { deny: [cat] } }", &[], REFUSED),
        ("auto-approval: { enabled: false }", &[], "request_permission"),
        ("auto-approval: [", &[], "settings.yaml"),
    ] {
        let sandbox = Sandbox::with_settings(settings);
        let mut proxy = Proxy::start_session(&sandbox, flags, "session/new");
        proxy.request_command("cat notes.txt");
        proxy.read_until(expected);
        proxy.wait_for_exit();
        assert_ne!(sandbox.read_events("approval/decided")[0]["outcome"], "allowed-once");
    }
}

#[test]
fn a_log_that_is_damaged_or_cannot_be_made_grants_nothing() {
    let [damaged, blocked] = [Sandbox::new(), Sandbox::new()];
    Proxy::start_session(&damaged, &[], "session/new").wait_for_exit();
    let log = &damaged.list_logs()[0];
    fs::write(log, fs::read_to_string(log).unwrap() + "damage\n{}\n").unwrap();
    fs::write(blocked.home.join("sessions"), "").unwrap();
    for sandbox in [damaged, blocked] {
        let mut proxy = Proxy::start_session(&sandbox, &[], "session/load");
        proxy.request_command("cat notes.txt");
        assert!(proxy.read_until(REFUSED).contains("the audit log cannot be written"));
        proxy.wait_for_exit();
    }
}

#[test]
fn the_environment_stderr_final_output_and_exit_code_pass_through() {
    let mut command = Sandbox::new().command(&[
        "proxy",
        "--",
        "bash",
        "-c",
        "printf %s \"$WORD\"; echo oops >&2; exit 7",
    ]);
    command.env("WORD", "no line feed").current_dir("/");
    let ran = CommandOutput::capture(command, "");
    assert_eq!(
        (ran.code, ran.stdout.as_str(), ran.stderr.as_str()),
        (Some(7), "no line feed", "oops\n")
    );
}

#[test]
fn a_missing_agent_gets_a_clear_message() {
    let ran = Sandbox::new().run(&["proxy", "--", "no-such-agent", "--acp"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(127), ""));
    assert!(
        ran.stderr.starts_with("countersign: cannot start the agent \"no-such-agent\""),
        "{}",
        ran.stderr
    );
}

#[test]
fn signals_reach_the_agent() {
    for (signal, name) in
        [(Signal::TERM, "TERM"), (Signal::INT, "INT"), (Signal::HUP, "HUP"), (Signal::USR1, "USR1")]
    {
        let sandbox = Sandbox::new();
        let mut proxy = Proxy::start(
            &sandbox,
            &[],
            &format!("trap 'echo got; exit 9' {name}; echo ready; while :; do sleep 0.05; done"),
        );
        proxy.read_until("ready");
        proxy.send_signal(signal);
        proxy.read_until("got");
        assert_eq!(proxy.wait_for_exit(), Some(9));
    }
}

#[test]
fn no_process_outlives_the_proxy() {
    let leaves_group = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let agent_script = format!(
        "trap '' TERM; sleep 60 & a=$!; b=$({leaves_group} sleep 60 >/dev/null & echo $!); echo $$ $a $b; wait"
    );
    let run_case = |signal: Option<Signal>| {
        let sandbox = Sandbox::new();
        let mut proxy = Proxy::start(&sandbox, &[], &agent_script);
        let pids: Vec<_> = proxy
            .read_until("\n")
            .split_whitespace()
            .map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap())
            .collect();
        let count_alive = || pids.iter().filter(|pid| test_kill_process(**pid).is_ok()).count();
        assert_eq!(count_alive(), 3);
        signal.inspect(|signal| proxy.send_signal(*signal));
        let code = proxy.wait_for_exit();
        assert_eq!(code == Some(0), signal.is_none());
        for _ in (0..300).take_while(|_| count_alive() > 0) {
            thread::sleep(Duration::from_millis(100));
        }
        assert_eq!(count_alive(), 0, "{signal:?}");
    };
    thread::scope(|scope| {
        _ = [None, Some(Signal::TERM), Some(Signal::KILL)]
            .map(|signal| scope.spawn(move || run_case(signal)))
    });
}

#[test]
fn neither_direction_waits_for_the_other() {
    // Each side writes far more than a pipe holds before it reads anything of the other's.
    let (sandbox, size) = (Sandbox::new(), 2 << 20);
    let mut proxy = Proxy::start(
        &sandbox,
        &[],
        &format!("exec 3<&0; wc -c <&3 >count & yes noise-7 | head -c {size}; wait"),
    );
    let mut input = proxy.child.stdin.take().unwrap();
    input.write_all(("x".repeat(size - 1) + "\n").as_bytes()).unwrap();
    drop(input);
    let mut output = Vec::new();
    proxy.output.read_to_end(&mut output).unwrap();
    assert!(output == "noise-7\n".repeat(size / 8).as_bytes());
    assert_eq!(
        fs::read_to_string(sandbox.workspace.join("count")).unwrap().trim(),
        size.to_string()
    );
    assert_eq!(proxy.wait_for_exit(), Some(0));
}

#[test]
fn what_the_agents_own_rules_ask_about_reaches_the_person() {
    let settings = "auto-approval: { judgeProvider: none, rules: { allow: [git push, pnpm] } }";
    for (agent_name, file, rules, command) in [
        (
            "claude-agent-acp",
            ".claude/settings.json",
            r#"{"permissions": {"ask": ["Bash(git push:*)"]}}"#,
            "git push origin main",
        ),
        (
            "codex-acp",
            ".codex/rules/default.rules",
            r#"prefix_rule(pattern=["pnpm", "db:migrate"], decision="prompt")"#,
            "pnpm db:migrate",
        ),
    ] {
        let sandbox = Sandbox::with_settings(settings);
        let mut proxy = Proxy::start_as_agent(&sandbox, agent_name);
        proxy.request_command(command);
        assert!(!proxy.read_until(GRANTED).contains("request_permission"), "{agent_name}");

        let path = sandbox.user.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, rules).unwrap();
        proxy.request_command(command);
        assert!(proxy.read_until("request_permission").contains(file), "{agent_name}");
        proxy.wait_for_exit();
        assert_eq!(list_deciders(&sandbox), ["rule", "nobody"]);
    }
}

#[test]
fn deny_rules_cover_mcp_and_shell_like_tools() {
    let sandbox = Sandbox::with_settings(
        "auto-approval: { rules: { deny: [mcp__db__drop_table, terraform destroy] } }",
    );
    let mut proxy = Proxy::start_as_agent(&sandbox, "claude-agent-acp");
    proxy.request_call("a", json!({ "name": "mcp__db__drop_table", "rawInput": {} }));
    proxy.read_until(REFUSED);
    proxy.request_call(
        "b",
        json!({ "name": "PowerShell", "rawInput": { "command": "terraform destroy" } }),
    );
    assert!(proxy.read_until(r#""id":"b""#).contains("terraform destroy"));
    proxy.wait_for_exit();
    assert_eq!(list_deciders(&sandbox)[0], "rule");
    assert_ne!(sandbox.read_events("approval/decided")[1]["outcome"], "allowed-once");
}

#[test]
fn the_screen_reads_in_the_clients_additional_directories_and_the_context_is_logged() {
    let sandbox = Sandbox::new();
    let library = sandbox.root.join("library");
    fs::create_dir(&library).unwrap();
    fs::write(library.join("a.txt"), "alpha\n").unwrap();
    let mut proxy = Proxy::start(&sandbox, &[], "exec cat");
    let params = json!({ "cwd": sandbox.workspace, "additionalDirectories": [library] });
    proxy.open_session("session/new", params);
    proxy.request_command("cat ../library/a.txt");
    assert!(proxy.read_until(r#""id":"cat"#).contains(GRANTED));
    assert_eq!(list_deciders(&sandbox), ["screen"]);
    assert_eq!(sandbox.read_events("approval/context")[0]["release"], env!("CARGO_PKG_VERSION"));
    proxy.wait_for_exit();
}

#[test]
fn the_approver_races_the_editors_prompt_and_its_message_reaches_the_agent() {
    let answer =
        json!({ "outcome": "rejected", "reason": "Not on a Friday.", "approver": "on-call" });
    let command = json!(["/bin/sh", "-c", format!("cat >/dev/null; echo '{answer}'")]);
    let sandbox =
        Sandbox::with_settings(&format!("approval: {{ approver: {{ command: {command} }} }}"));
    let mut proxy = Proxy::start_session(&sandbox, &[], "session/new");
    proxy.request_command("rm notes.txt");
    let mut output = proxy.read_until(REFUSED);
    let params = json!({ "sessionId": "../s", "prompt": [{ "type": "text", "text": "Why?" }] });
    proxy.send_message(json!({ "id": "prompt", "method": "session/prompt", "params": params }));
    output += &proxy.read_until("Why?");
    for expected in ["request_permission", "$/cancel_request", "Rejected by on-call"] {
        assert!(output.contains(expected), "no {expected} in {output}");
    }
    assert!(output.contains("rejected with this message: Not on a Friday."), "{output}");
    assert_eq!(list_deciders(&sandbox), ["approver"]);
    proxy.wait_for_exit();
}

#[test]
fn an_emptied_log_grants_nothing() {
    let sandbox = Sandbox::new();
    Proxy::start_session(&sandbox, &[], "session/new").wait_for_exit();
    fs::write(&sandbox.list_logs()[0], "").unwrap();
    let mut proxy = Proxy::start_session(&sandbox, &[], "session/load");
    proxy.request_command("cat notes.txt");
    assert!(proxy.read_until(r#""id":"cat"#).contains(REFUSED));
    proxy.wait_for_exit();
}

#[cfg(target_os = "linux")]
#[test]
fn a_dense_request_takes_at_most_twenty_times_its_size() {
    const REQUEST_BYTES: usize = 3_500_000;
    let read_peak_bytes = |proxy: &Proxy| {
        let status = fs::read_to_string(format!("/proc/{}/status", proxy.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    };
    let repeat_item = |item: &str| vec![item; REQUEST_BYTES / (item.len() + 1)].join(",");
    let objects = format!("[{}]", repeat_item(r#"{"a":0}"#));
    let diff = json!([{ "type": "diff", "path": "a", "newText": "\n".repeat(REQUEST_BYTES / 2) }]);
    for (case, member) in [
        ("objects", format!(r#""kind":"fetch","rawInput":{{"items":{objects}}}"#)),
        ("content", format!(r#""content":{objects}"#)),
        ("locations", format!(r#""locations":[{}]"#, repeat_item("0"))),
        ("members", repeat_item(r#""":0"#)),
        ("lines", format!(r#""kind":"edit","content":{diff}"#)),
    ] {
        let sandbox = Sandbox::new();
        let mut command = Command::new("bash");
        let script = r#"ulimit -d 200000 && exec "$0" proxy -- bash -c 'exec cat'"#;
        command
            .args(["-c", script, env!("CARGO_BIN_EXE_countersign")])
            .current_dir(&sandbox.workspace);
        command.env("COUNTERSIGN_HOME", &sandbox.home).env("HOME", &sandbox.user);
        let mut proxy = Proxy::spawn(command);
        proxy.open_session("session/new", json!({ "cwd": sandbox.workspace }));
        proxy.request_command("cat notes.txt");
        proxy.read_until(GRANTED);
        let baseline = read_peak_bytes(&proxy);

        let options = r#"[{"optionId":"yes","kind":"allow_once"}]"#;
        let params = format!(
            r#"{{"sessionId":"../s","options":{options},"toolCall":{{"toolCallId":"c",{member}}}}}"#
        );
        let line =
            format!(r#"{{"id":"dense","method":"session/request_permission","params":{params}}}"#);
        writeln!(proxy.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        proxy.read_until(r#""id":"dense""#);
        let ratio = (read_peak_bytes(&proxy) - baseline) as f64 / line.len() as f64;
        println!("{case}: {ratio:.1} times the request's size");
        assert!(ratio <= 20.0, "{case}: {ratio:.1}");
        assert_eq!(proxy.wait_for_exit(), Some(0));
    }
}
