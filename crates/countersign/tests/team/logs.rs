//! Sending logs, and reading them from the database.

use std::{fs, thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    harness::{Team, wait_until},
    support::{CommandOutput, parse_json_lines},
};

#[test]
#[ignore = "needs PostgreSQL"]
fn the_log_commands_print_the_same_from_the_database() {
    let team = Team::start();
    let server = team.start_instance(&[]);
    let machine = team.create_machine("laptop", &server.url, 0);
    for command in ["ls", "make 'nul\0'", "cat notes.txt"] {
        machine.run_offline_hook(command);
        assert_eq!(machine.push_logs().code, Some(0));
    }
    assert!(machine.push_logs().stdout.starts_with("Sent 0 events"));
    let path = machine.sandbox.list_logs()[0].display().to_string();
    let commands: [&[&str]; 8] = [
        &["list"],
        &["list", "--json"],
        &["show", "same"],
        &["show", "sa", "--json"],
        &["stats"],
        &["verify"],
        &["export"],
        &["state", "same"],
    ];
    for command in commands {
        let arguments = [&["log"], command].concat();
        let (local, remote) = (machine.sandbox.run(&arguments), team.run_command(&arguments));
        assert_eq!((local.code, remote.code), (Some(0), Some(0)), "{remote:?}");
        assert_eq!(remote.stdout, local.stdout.replace(&path, "laptop:same"));
    }
    let exported = parse_json_lines(&team.run_command(&["log", "export"]).stdout);
    assert_eq!((exported.len(), &exported[0]["sessionId"]), (3, &json!("same")));

    team.run_sql("UPDATE countersign_events SET line = replace(line, 'notes', 'other')");
    assert_eq!(team.run_command(&["log", "verify"]).code, Some(1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_machines_may_use_one_session_id_but_neither_can_rewrite_its_history() {
    let team = Team::start();
    let server = team.start_instance(&[]);
    let machines = ["one", "two"].map(|name| team.create_machine(name, &server.url, 0));
    for (machine, command) in machines.iter().zip(["ls", "pwd"]) {
        machine.run_offline_hook(command);
        assert_eq!(machine.push_logs().code, Some(0));
    }
    assert!(team.run_command(&["log", "show", "same"]).stderr.contains("one:same and two:same"));
    assert!(team.run_command(&["log", "show", "two:same"]).stdout.contains("pwd"));

    let read_lines = || team.run_sql("SELECT line FROM countersign_events ORDER BY session, seq");
    let (stored, path) = (read_lines(), &machines[0].sandbox.list_logs()[0]);
    let original = fs::read_to_string(path).unwrap();
    let truncated = &original[..=original.trim_end().rfind('\n').unwrap()];
    let replaced = fs::read_to_string(&machines[1].sandbox.list_logs()[0]).unwrap();
    for (text, expected) in
        [(&*replaced, "contradicts the stored history"), (truncated, "the server has stored")]
    {
        fs::write(path, text).unwrap();
        for output in [machines[0].push_logs(), machines[0].push_logs()] {
            assert!(output.code == Some(1) && output.stderr.contains(expected), "{output:?}");
        }
    }
    // A lost cursor, and a copy with other line ends, repeat the transfer and store nothing.
    fs::remove_dir_all(machines[0].sandbox.home.join("team")).unwrap();
    fs::write(path, format!("\u{feff}{}", original.replace('\n', "\r\n\r\n"))).unwrap();
    assert_eq!(machines[0].push_logs().code, Some(0));
    assert_eq!(read_lines(), stored);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn prune_keeps_what_is_unsent_and_a_pruned_id_can_be_used_again() {
    let team = Team::start();
    let server = team.start_instance(&[]);
    let machine = team.create_machine("laptop", &server.url, 0);
    let prune_logs = || {
        thread::sleep(Duration::from_millis(5));
        let output =
            machine.sandbox.run(&["log", "prune", "--older-than", "0s", "--yes", "--json"]);
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        (
            report["removed"].as_array().unwrap().len(),
            report["unsent"].as_array().map_or(0, Vec::len),
        )
    };
    for _ in 0..2 {
        machine.run_offline_hook("ls");
        assert_eq!((prune_logs(), machine.push_logs().code), ((0, 1), Some(0)));
        machine.run_offline_hook("pwd");
        assert_eq!((prune_logs(), machine.push_logs().code), ((0, 1), Some(0)));
        assert_eq!(prune_logs(), (1, 0));
    }
    let exported = parse_json_lines(&team.run_command(&["log", "export"]).stdout);
    let files: Vec<_> = exported.iter().map(|request| request["file"].as_str().unwrap()).collect();
    assert_eq!(files, ["laptop#2:same", "laptop#2:same", "laptop:same", "laptop:same"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_hook_sends_in_the_background_and_the_panel_shows_it() {
    let team = Team::start();
    let (server, viewer) = (team.start_instance(&[]), team.create_token("viewer", "vera"));
    let machine = team.create_machine("laptop", &server.url, 0);
    for request_count in [1, 2] {
        let output = CommandOutput::capture(
            machine.create_command(&["hook", "claude-code"]),
            machine.format_hook_input("ls"),
        );
        assert!(output.stdout.contains("\"allow\""), "{output:?}");
        let get_count = || server.fetch_json("/api/view", &viewer)["statistics"]["allowed"].clone();
        wait_until("the request in the panel", || (get_count() == request_count).then_some(()));
    }
    let metrics = server.send_request("GET", "/metrics", &viewer, "").1;
    assert!(
        metrics.contains("\ncountersign_machines 1\n") && metrics.contains("{code=\"200\"}"),
        "{metrics}"
    );
    let report = CommandOutput::capture(machine.create_command(&["doctor"]), "");
    assert!(
        report.code == Some(0) && report.stdout.contains("knows this machine as laptop"),
        "{report:?}"
    );
    assert_eq!(machine.sandbox.run(&["doctor"]).code, Some(1));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn retention_removes_an_idle_log_and_a_resumed_one_is_sent_whole() {
    let team = Team::start();
    let server = team.start_instance(&[]);
    let machine = team.create_machine("laptop", &server.url, 0);
    machine.run_offline_hook("ls");
    assert_eq!(machine.push_logs().code, Some(0));
    team.run_sql("UPDATE countersign_sessions SET updated_at = now() - interval '31 days'");
    let _second = team.start_instance(&["--retention", "30d"]);
    wait_until("the removal", || {
        (team.run_sql("SELECT count(*) FROM countersign_events") == "0").then_some(())
    });
    machine.run_offline_hook("pwd");
    assert_eq!(machine.push_logs().code, Some(0));
    assert_eq!(team.run_command(&["log", "export"]).stdout.lines().count(), 2);
}
