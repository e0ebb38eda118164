use std::fs;

use serde_json::{Value, json};

use super::{Panel, get_column, wait_until};
use crate::{
    history::{LogFixture, START_TIME, log_request},
    support::Sandbox,
};

fn format_cursor(row: &Value) -> String {
    format!("{}.{}.{}", row["time"], row["log"], row["seq"])
}

fn list_statuses(view: &Value) -> Vec<String> {
    get_column(&view["page"]["rows"], "status")
}

#[test]
fn the_statistics_are_those_of_log_stats_and_the_chart_adds_up_to_them() {
    let sandbox = Sandbox::new();
    LogFixture::new(&sandbox).write_session_tree();
    let view = Panel::start(&sandbox).get_view("");
    let stats: Value =
        serde_json::from_str(&sandbox.run(&["log", "stats", "--json"]).stdout).unwrap();
    for (name, value) in view["statistics"].as_object().unwrap() {
        assert_eq!(value, &stats[name], "{name}");
    }
    let bars = view["chart"]["bars"].as_array().unwrap();
    let totals = ["allowed", "stopped", "other"]
        .map(|part| bars.iter().map(|bar| bar[part].as_u64().unwrap()).sum::<u64>());
    assert_eq!(totals, [4, 3, 2]);
}

#[test]
fn a_short_word_is_not_found_in_a_sessions_id_or_the_directory_above_its_workspace() {
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session("15e3c2a9-7b15", "gemini");
    log_request(&session, "head -n 15").log_decision("rejected", "rule");
    log_request(&session, "ls").log_decision("rejected", "rule");
    let panel = Panel::start(&sandbox);
    for (words, count) in
        [("15", 1), ("c2a9-7b", 0), ("15E3C2", 2), ("code", 0), ("shop", 2), ("code/sh", 2)]
    {
        assert_eq!(panel.list_actions(&format!("search={words}")).len(), count, "{words}");
    }
}

#[test]
fn filters_and_search_narrow_the_list() {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    fixture.write_session_tree();
    let long = format!("echo {0} Nädel {0}", "hay ".repeat(5000));
    let session = fixture.start_session("other", "codex");
    log_request(&session, &long).log_decision("rejected", "rule");
    let panel = Panel::start(&sandbox);
    for (query, actions) in [
        ("show=allowed&session=main", &["touch made.txt", "cargo check", "cat notes.txt"][..]),
        ("show=stopped", &["git push", "make deploy", "rm -rf build"]),
        ("show=failed", &["make deploy"]),
        ("show=rejected&agent=opencode", &["pwd", "make deploy"]),
        ("by=screen", &["ls", "cat notes.txt"]),
        ("session=fork", &["ls"]),
        ("search=RISK+high", &["rm -rf build"]),
        ("search=%5Blow", &["touch made.txt"]),
        ("search=shop+push", &["git push"]),
        ("search=.*", &[]),
    ] {
        assert_eq!(panel.list_actions(query), actions, "{query}");
    }
    // The word is in the part of the command that is not kept in memory.
    let found = || panel.get_view("search=codex+N%C3%84DEL")["page"]["matching"].clone();
    assert_eq!(found(), 1);
    log_request(&session, &long).log_decision("rejected", "rule");
    wait_until(|| (found() == 2).then_some(()));

    let scope = &panel.get_view("session=child")["scope"];
    assert_eq!(json!([scope["policy"]["origin"], scope["parent"]]), json!(["delegation", "main"]));
}

#[test]
fn pages_hold_every_row_once_while_new_ones_arrive() {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    let sessions = ["a", "b"].map(|id| fixture.start_session(id, "codex"));
    for n in 0..120 {
        log_request(&sessions[n % 2], &n.to_string()).log_decision("rejected", "rule");
    }
    let panel = Panel::start(&sandbox);
    let (mut listed, mut query) = (Vec::new(), String::new());
    for _ in 0..3 {
        let rows = &panel.get_view(&query)["page"]["rows"];
        listed.extend(get_column(rows, "action"));
        query = format!("after={}", format_cursor(rows.as_array().unwrap().last().unwrap()));
        log_request(&sessions[0], "late").log_decision("rejected", "rule");
    }
    assert_eq!(listed, (0..120).rev().map(|n| n.to_string()).collect::<Vec<_>>());
}

#[test]
fn the_view_follows_the_logs_and_is_not_sent_again_while_they_are_unchanged() {
    let sandbox = Sandbox::new();
    let (fixture, panel) = (LogFixture::new(&sandbox), Panel::start(&sandbox));
    let version = format!("version={}", panel.get_view("")["version"].as_str().unwrap());
    assert_eq!(panel.get("/api/view", &version).status, 204);

    let session = fixture.start_session("s", "codex");
    let request = log_request(&session, "make").log_review_start();
    panel.wait_for_view(|view| list_statuses(view) == ["reviewing"]);
    assert_eq!(panel.get("/api/view", &version).status, 200);
    request.log_verdict("high", "deny", 1);
    panel.wait_for_view(|view| list_statuses(view) == ["waiting"]);
    drop(session);
    panel.wait_for_view(|view| list_statuses(view) == ["unfinished"]);

    fs::remove_file(fixture.get_path("s")).unwrap();
    log_request(&fixture.start_session("s", "codex"), "ls").log_decision("allowed-once", "screen");
    panel.wait_for_view(|view| list_statuses(view) == ["allowed-once"]);
    fs::remove_file(fixture.get_path("s")).unwrap();
    panel.wait_for_view(|view| list_statuses(view).is_empty() && view["problemCount"] == 0);
}

#[test]
fn a_row_opens_to_the_whole_request_with_hidden_characters_escaped() {
    let sandbox = Sandbox::new();
    let command = format!("echo \u{202e}\0{}", "x".repeat(50_000));
    let session = LogFixture::new(&sandbox).start_session("s", "co\u{200b}dex");
    log_request(&session, &command)
        .log_verdict("high", "deny", 1)
        .log_decision("allowed-once", "human");
    let panel = Panel::start(&sandbox);
    let row = &panel.get_view("")["page"]["rows"][0];
    assert_eq!([&row["agent"], &row["badge"]], [r"co\u{200b}dex", "[high·auth:low·3 steps]"]);
    assert!(row["action"].as_str().unwrap().len() < 500);

    let reply = panel.get("/api/request", &format!("log={}&seq={}", row["log"], row["seq"]));
    let request = &serde_json::from_str::<Value>(&reply.body).unwrap()["request"];
    assert_eq!(request["summary"], command.replace("\u{202e}\0", r"\u{202e}\u{0}"));
    assert_eq!([&request["by"], &request["review"]["lookups"][0]["path"]], ["human", "build"]);
    assert_eq!(panel.get("/api/request", "log=0&seq=999").status, 409);
}

#[test]
fn a_damaged_log_is_reported_until_it_is_repaired() {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    fixture.write_session_tree();
    let whole = fs::read(fixture.get_path("main")).unwrap();
    fixture.corrupt_line("main", "make deploy");
    let panel = Panel::start(&sandbox);
    let view = panel.get_view("");
    assert!(
        view["statistics"]["seen"] == 6
            && view["problems"][0].as_str().unwrap().contains("line 13"),
        "{view}"
    );
    fs::write(fixture.get_path("main"), whole).unwrap();
    panel.wait_for_view(|view| view["statistics"]["seen"] == 9 && view["problemCount"] == 0);
}

#[test]
fn clear_outlasts_a_restart_keeps_what_is_in_progress_and_touches_no_log() {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    fixture.write_session_tree();
    log_request(&fixture.start_session("crashed", "codex"), "abandoned");
    let session = fixture.start_session("busy", "codex");
    let pending = log_request(&session, "pending");
    let contents = || {
        sandbox
            .list_logs()
            .into_iter()
            .map(|path| (fs::read(&path).unwrap(), path))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = contents();

    assert_eq!(Panel::start(&sandbox).post("clear", &json!({})).status, 204);
    assert_eq!(contents(), before);
    pending.log_decision("rejected", "human");
    // This clock is years behind the panel's, and its requests are new all the same.
    log_request(&session, "later").log_decision("allowed-once", "screen");
    let panel = Panel::start(&sandbox);
    assert_eq!(panel.list_actions(""), ["later", "pending"]);
    assert_eq!(panel.get_view("")["statistics"]["seen"], 2);

    panel.post("restore", &json!({}));
    assert_eq!(panel.get_view("")["statistics"]["seen"], 12);
}

#[test]
fn the_first_releases_bookmarks_are_read_and_broken_ones_hide_nothing() {
    let sandbox = Sandbox::new();
    LogFixture::new(&sandbox).write_session_tree();
    let saved =
        format!(r#"{{"at":1,"logs":{{"main.jsonl@{START_TIME}":{{"decided":6,"events":17}}}}}}"#);
    fs::write(sandbox.home.join("panel.json"), &saved).unwrap();
    assert_eq!(Panel::start(&sandbox).list_actions(""), ["pwd", "ls", "npm ci"]);

    fs::write(sandbox.home.join("panel.json"), &saved[..20]).unwrap();
    let view = Panel::start(&sandbox).get_view("");
    assert!(
        view["statistics"]["seen"] == 9
            && view["problems"][0].as_str().unwrap().contains("panel.json"),
        "{view}"
    );
}
