//! Odd spellings and failing logs. None may end in a grant.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use approval_core::{
    ApprovalPolicy, Event, Header, Journal, JournalError, Projection, Seq, Session, SessionId,
    State, Timestamp, testing,
};
use serde_json::json;
use session_log::{Error, EventStream, Resume, Store};

use super::harness::*;
use crate::{router::Input, wire::Side};

/// Each spelling of one request, and whether it has only one reading.
fn list_spellings() -> Vec<(Vec<u8>, bool)> {
    let plain = build_shell_request(0, "s").to_string();
    let with = |from: &str, to: &str| plain.replacen(from, to, 1);
    let clear = [
        with("session/request_permission", r"session\/request_\u0070ermissio\u006E"),
        with("method", r"m\u0065thod"),
        format!(" \t{plain}\r"),
        format!("\u{feff}{plain}"),
        format!(r#"[{{"method":"other"}},{plain}]"#),
        with(",", ",\r"),
    ];
    let unclear = [
        with(r#""method""#, r#""method":"other","method""#),
        with(r#""params""#, r#""method":"other","params""#),
        with(r#""params""#, r#""method":"session/update","params""#),
        with("method", "Method"),
        format!(
            r#"{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"s","update":{{}}}},{}"#,
            &plain[1..]
        ),
        with(r#""sessionId":"s""#, r#""sessionId":"s","sessionId":"t""#),
        with(r#""sessionId":"s""#, r#""sessionId":7"#),
        with(r#""command""#, r#""command":"rm -r .","command""#),
        with(r#""command":"ls""#, r#""command":"ls \ud83d""#),
        with(r#""id":0,"#, ""),
        with(
            r#""options""#,
            &format!(r#""deep":{}{},"options""#, "[".repeat(50_000), "]".repeat(50_000)),
        ),
        with(r#""options""#, r#""n":NaN,"options""#),
        format!("{{}}{plain}"),
        format!("[[{plain}]]"),
        format!("noise\r{plain}"),
        format!("{plain} trailing"),
        json!({ "id": 0, "method": "session/request_permission", "params": [] }).to_string(),
    ];
    let not_utf8 = with(r#""command":"ls""#, "\"command\":\"ls \0\"")
        .bytes()
        .map(|byte| if byte == 0 { 0xff } else { byte })
        .collect();
    let lines = clear
        .into_iter()
        .map(|line| (line.into_bytes(), true))
        .chain(unclear.map(|line| (line.into_bytes(), false)));
    lines
        .chain([(not_utf8, false)])
        .map(|(line, clear)| ([&line[..], b"\n"].concat(), clear))
        .collect()
}

#[test]
fn no_spelling_slips_past_never_or_wins_a_grant_by_ambiguity() {
    for (line, clear) in list_spellings() {
        let shown = String::from_utf8_lossy(&line[..line.len().min(300)]);
        let harness = TestHarness::new();
        harness.open_session("session/new", "t");
        harness.bridge.handle_input(Input::Lines(Side::Agent, &line));
        assert_eq!(harness.run_until_idle().list_answers() == ["once"], clear, "{shown}");

        let harness = TestHarness::new();
        harness.open_session("session/new", "t");
        harness.select_mode("s", "never");
        harness.bridge.handle_input(Input::Lines(Side::Agent, &line));
        let output = harness.run_until_idle();
        assert!(
            !output.client.contains("request_") && !output.agent.contains("once"),
            "{shown}\n{output:?}"
        );
        assert_eq!(harness.send_from_client(build_choice(0, "once")).agent, "", "{shown}");
    }
}

#[test]
fn a_request_is_audited_even_if_its_batch_ends_the_turn() {
    let harness = TestHarness::new().with_judge(Judge::Waits);
    assert_eq!(
        harness
            .send_from_agent(json!([
                build_shell_request(0, "s"),
                build_response("s", json!({ "stopReason": "end_turn" }))
            ]))
            .list_answers(),
        ["cancelled"]
    );
    assert!(
        harness
            .list_event_names("s")
            .ends_with(&["approval/decided", "turn/end"].map(String::from))
    );
}

#[test]
fn a_log_that_another_proxy_holds_refuses_until_it_is_free() {
    let first = TestHarness::new();
    first.select_mode("s", "ask");
    let second = TestHarness::with_store(first.store.clone(), ApprovalPolicy::Ask);
    second.open_session("session/load", "s");
    let output = second.send_from_agent(build_shell_request(0, "s"));
    assert!(
        output.list_answers() == ["no"]
            && !output.asks_person()
            && output.client.contains("open in another program"),
        "{output:?}"
    );
    assert!(second.select_mode("s", "auto").client.contains("The switch failed"));

    first.shut_down();
    assert!(second.send_from_agent(build_shell_request(1, "s")).asks_person());
}

/// A store of one session, whose appends and syncs fail on demand.
#[derive(Clone, Default)]
struct FailingStore {
    full: Arc<AtomicBool>,
    unsyncable: Arc<AtomicBool>,
}

fn fail_if(flag: &AtomicBool) -> Result<(), JournalError> {
    if flag.load(Ordering::Relaxed) { Err(JournalError::new("no space left")) } else { Ok(()) }
}

impl Journal for FailingStore {
    fn is_blocking(&self) -> bool {
        false
    }

    fn append(&mut self, _: &[Event]) -> Result<(), JournalError> {
        fail_if(&self.full)
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        fail_if(&self.unsyncable)
    }

    fn replay(&mut self, _: &mut dyn Projection) -> Result<(), JournalError> {
        Ok(())
    }
}

impl Store for FailingStore {
    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn create(&self, header: Header) -> Result<Session, Error> {
        Ok(testing::session_on(header, self.clone()))
    }

    fn resume(&self, id: &SessionId, _: Resume) -> Result<Session, Error> {
        Err(Error::NotFound(id.clone()))
    }

    fn read(&self, id: &SessionId, _: Option<Seq>) -> Result<(Header, State), Error> {
        Err(Error::NotFound(id.clone()))
    }

    fn list(&self) -> Result<Vec<Result<Header, Error>>, Error> {
        Ok(Vec::new())
    }

    fn follow(&self, id: &SessionId, _: Seq) -> Result<EventStream, Error> {
        Err(Error::NotFound(id.clone()))
    }

    fn is_live(&self, id: &SessionId) -> Result<bool, Error> {
        Err(Error::NotFound(id.clone()))
    }

    fn remove(&self, id: &SessionId) -> Result<(), Error> {
        Err(Error::NotFound(id.clone()))
    }
}

fn start_on_failing_store(judge: Judge) -> (TestHarness, FailingStore) {
    let disk = FailingStore::default();
    let harness =
        TestHarness::with_store(Arc::new(disk.clone()), ApprovalPolicy::Ask).with_judge(judge);
    harness.open_session("session/new", "s");
    (harness, disk)
}

#[test]
fn a_decision_that_does_not_reach_the_disk_is_a_refusal_with_a_reason() {
    for (judge, on_sync) in [
        (Judge::Allows, false),
        (Judge::Allows, true),
        (Judge::Absent, false),
        (Judge::Absent, true),
    ] {
        let (harness, disk) = start_on_failing_store(judge);
        let fail =
            || if on_sync { &disk.unsyncable } else { &disk.full }.store(true, Ordering::Relaxed);
        let output = if let Judge::Allows = judge {
            fail();
            harness.send_from_agent(build_shell_request(0, "s"))
        } else {
            harness.send_from_agent(build_shell_request(0, "s"));
            fail();
            harness.send_from_client(build_choice(0, "always"))
        };
        assert!(
            output.list_answers() == ["no"] && output.client.contains("no space left"),
            "{output:?}"
        );
    }
}

#[test]
fn no_judge_decides_without_all_of_the_persons_words() {
    let (harness, disk) = start_on_failing_store(Judge::Allows);
    disk.full.store(true, Ordering::Relaxed);
    assert_eq!(harness.send_prompt("s", "Touch nothing.").parse_agent_messages().len(), 1);
    disk.full.store(false, Ordering::Relaxed);
    assert!(harness.send_from_agent(build_shell_request(0, "s")).asks_person());
}

#[test]
fn a_switch_to_never_or_ask_binds_on_a_full_disk() {
    for (mode, expected_answers) in [("never", &["no"][..]), ("ask", &[])] {
        let (harness, disk) = start_on_failing_store(Judge::Allows);
        disk.full.store(true, Ordering::Relaxed);
        let output = harness.send_prompt("s", &format!("/countersign {mode}"));
        assert!(output.client.contains("is in force, but"), "{output:?}");
        disk.full.store(false, Ordering::Relaxed);
        let output = harness.send_from_agent(build_shell_request(0, "s"));
        assert_eq!(output.list_answers(), expected_answers, "{mode}");
        assert_eq!(output.asks_person(), mode == "ask");
    }
}

#[test]
fn never_and_a_lost_message_bind_once_a_locked_log_is_free() {
    for (text, expected_answers) in [("/countersign never", &["no"][..]), ("Touch nothing.", &[])] {
        let first = TestHarness::new();
        let second = TestHarness::with_store(first.store.clone(), ApprovalPolicy::Ask);
        second.open_session("session/load", "s");
        second.send_prompt("s", text);
        first.shut_down();
        let output = second.send_from_agent(build_shell_request(0, "s"));
        assert_eq!(output.list_answers(), expected_answers, "{text}");
    }
}
