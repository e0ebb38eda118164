//! Answers from another machine.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::{
    harness::{ChildGuard, Instance, Machine, Team, wait_until},
    support::CommandOutput,
};

fn start_review(machine: &Machine, command: &str) -> ChildGuard {
    let mut review = machine.create_command(&["review", command]);
    ChildGuard(review.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap())
}

fn wait_for_cards(server: &Instance, token: &str, count: usize) -> Vec<Value> {
    wait_until("the inbox's cards", || {
        server.fetch_json("/api/inbox", token)["cards"]
            .as_array()
            .filter(|cards| cards.len() == count)
            .cloned()
    })
}

fn submit_answer(server: &Instance, token: &str, card: &Value, outcome: &str) -> u16 {
    let answer = json!({"id": card["id"], "nonce": card["nonce"], "outcome": outcome, "feedback": "From the train."});
    server.send_request("POST", "/api/answer", token, answer.to_string()).0
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_approver_answers_through_another_instance_and_is_logged() {
    let team = Team::start();
    let [machine_side, approver_side] = [(); 2].map(|()| team.start_instance(&[]));
    let (approver, viewer) =
        (team.create_token("approver", "Ana Lima"), team.create_token("viewer", "vera"));
    for (name, outcome, exit_code) in [("one", "allowed-once", 0), ("two", "rejected", 1)] {
        let machine = team.create_machine(name, &machine_side.url, 120_000);
        let mut review = start_review(&machine, "make deploy");
        let card = &wait_for_cards(&approver_side, &viewer, 1)[0];
        assert!(
            card.to_string().contains("make deploy") && card["agent"] == format!("{name}: review"),
            "{card}"
        );
        let mut other_request = card.clone();
        other_request["id"] = json!("other");
        assert_eq!(submit_answer(&approver_side, &approver, &other_request, "allowed-once"), 409);
        assert_eq!(submit_answer(&approver_side, &viewer, card, "allowed-once"), 403);
        assert_eq!(submit_answer(&approver_side, &machine.token, card, "allowed-once"), 403);
        assert!(machine.sandbox.read_events("approval/decided").is_empty());

        assert_eq!(submit_answer(&approver_side, &approver, card, outcome), 204);
        assert_eq!(submit_answer(&machine_side, &approver, card, "allowed-once"), 409);
        assert_eq!(review.0.wait().unwrap().code(), Some(exit_code));
        let [decided] = &machine.sandbox.read_events("approval/decided")[..] else {
            panic!("expected one decision")
        };
        assert_eq!(
            json!([decided["outcome"], decided["responder"], decided["feedback"]]),
            json!([outcome, {"via": "server", "name": "Ana Lima"}, "From the train."])
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_withdrawn_request_leaves_the_inbox_and_another_machine_cannot_touch_an_entry() {
    let team = Team::start();
    let (server, approver) = (team.start_instance(&[]), team.create_token("approver", "ana"));
    let (machine, other) =
        (team.create_machine("one", &server.url, 120_000), team.create_token("machine", "two"));
    let review = start_review(&machine, "make");
    let card = &wait_for_cards(&server, &approver, 1)[0];
    let entry = team.run_sql("SELECT entry FROM countersign_waiting_requests");
    assert_eq!(server.send_request("POST", "/team/v1/wait", &other, entry).0, 409);
    server.send_request(
        "POST",
        "/team/v1/finish",
        &other,
        json!({"nonce": card["nonce"], "isAccepted": true}).to_string(),
    );
    assert_eq!(server.fetch_json("/api/inbox", &approver)["cards"][0], *card);

    drop(review);
    wait_for_cards(&server, &approver, 0);
    assert_eq!(submit_answer(&server, &approver, card, "allowed-once"), 409);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_the_server_down_local_decisions_work_and_nothing_else_is_granted() {
    let team = Team::start();
    let url = team.start_instance(&[]).url.clone();
    let machine = team.create_machine("laptop", &url, 300);
    assert_eq!(
        CommandOutput::capture(machine.create_command(&["review", "ls", "make"]), "").code,
        Some(1)
    );
    let outcomes: Vec<_> = machine
        .sandbox
        .read_events("approval/decided")
        .iter()
        .map(|data| data["outcome"].clone())
        .collect();
    assert_eq!(outcomes, ["allowed-once", "unavailable"]);
    assert_eq!(machine.push_logs().code, Some(2));

    let _server = team.start_instance_at(url.trim_start_matches("http://"), &[]);
    wait_until("the agent's retry", || {
        (team.run_command(&["log", "export"]).stdout.lines().count() == 2).then_some(())
    });
}
