//! The public API, on the memory store and the JSONL store alike.

#![allow(clippy::unwrap_used, reason = "test helpers")]

use std::sync::Arc;

use approval_audit::{
    AuditReader, DiffLineKind, RequestStatus, Statistics, Verification, build_diffs,
    find_idle_sessions, find_logs_by_prefix, verify_log,
};
use approval_core::{
    Action, Decider, EndReason, Header, Operation, Outcome, Payload, Request, Service, Session,
    Timestamp, testing::Always,
};
use futures::executor::block_on;
use serde_json::{Value, json};
use session_log::{JsonlStore, MemoryStore, Store};

fn run_on_each_store(test: impl Fn(Arc<dyn Store>)) {
    test(Arc::new(MemoryStore::new()));
    let directory = tempfile::tempdir().unwrap();
    test(Arc::new(JsonlStore::new(directory.path())));
}

fn start_session(store: &Arc<dyn Store>, id: &str) -> Session {
    let session = store.create(Header::new(id.into(), store.now())).unwrap();
    session.start_turn().unwrap();
    session
}

fn open_reader(store: &Arc<dyn Store>, id: &str) -> AuditReader {
    AuditReader::open(store, &find_logs_by_prefix(store, id).unwrap()[0]).unwrap()
}

/// Returns the request's id.
fn log_request(session: &Session, outcome: Outcome, by: Decider) -> String {
    let action =
        Action { arguments: json!({ "command": "make" }), ..Action::shell("make", "/code") };
    let request = Request::about("bash", action);
    let (service, answerer) = (Service::new(Default::default()), Always::decides(outcome, by));
    let ruling = block_on(service.request_with(session, request, &*answerer)).unwrap();
    ruling.decided().id.to_string()
}

fn count_requests(mut reader: AuditReader) -> Statistics {
    let mut statistics = Statistics::default();
    reader.visit_records(|record| statistics.add_request(&record.get_metrics())).unwrap();
    statistics
}

#[test]
fn reader_continues_as_the_log_grows_and_a_fork_counts_only_its_own_requests() {
    run_on_each_store(|store| {
        let session = start_session(&store, "main");
        let mut reader = open_reader(&store, "main").without_shell_arguments();
        assert!(reader.next().is_none() && reader.is_live());
        log_request(&session, Outcome::AllowedOnce, Decider::Screen);
        let record = reader.next().unwrap().unwrap();
        assert_eq!((record.command(), record.arguments()), (Some("make"), None));
        assert!(open_reader(&store, "main").next().unwrap().unwrap().arguments().is_some());
        log_request(&session, Outcome::AllowedOnce, Decider::Approver);
        session.end_turn(EndReason::Completed).unwrap();
        let fork = store.fork(&"main".into(), "mainly".into(), None).unwrap();
        fork.start_turn().unwrap();
        log_request(&fork, Outcome::Rejected, Decider::Rule);

        let statistics = count_requests(open_reader(&store, "main"));
        assert_eq!((statistics.seen, statistics.allowed, statistics.stopped), (2, 1, 1));
        assert_eq!(count_requests(open_reader(&store, "mainl")).seen, 1);
        assert_eq!(find_logs_by_prefix(&store, "ma").unwrap().len(), 2);
        let report = verify_log(&store, Ok(reader.log().location().clone()));
        assert!(
            matches!(report.verification, Verification::Intact { notes, .. } if notes == ["live"])
        );
    });
}

#[test]
fn answer_at_the_hosts_prompt_is_the_outcome_even_in_the_next_turn() {
    run_on_each_store(|store| {
        let session = start_session(&store, "s");
        let id = log_request(&session, Outcome::Unavailable, Decider::Host);
        let mut reader = open_reader(&store, "s");
        assert!(reader.next().is_none());
        assert!(reader.list_open_records().next().unwrap().is_at_host_prompt);
        session.end_turn(EndReason::Completed).unwrap();
        session.start_turn().unwrap();
        let answer = json!({ "id": id, "outcome": "rejected", "responder": { "via": "terminal" }, "feedback": "No." });
        session.append(Payload::decode("approval/answered", &answer.to_string()).unwrap()).unwrap();
        let record = reader.next().unwrap().unwrap();
        assert_eq!(record.status, RequestStatus::Decided(Outcome::Rejected));
        assert_eq!((record.decider(), record.feedback()), (Some(Decider::Human), Some("No.")));
    });
}

#[test]
fn unanswered_requests_are_released_so_that_memory_is_bounded() {
    let store: Arc<dyn Store> = Arc::new(MemoryStore::new());
    let session = start_session(&store, "s");
    for _ in 0..100 {
        log_request(&session, Outcome::Unavailable, Decider::Host);
    }
    let mut reader = open_reader(&store, "s");
    assert_eq!((reader.by_ref().count(), reader.list_open_records().count()), (68, 32));
}

#[test]
fn only_sessions_that_are_idle_and_unchanged_are_removed() {
    run_on_each_store(|store| {
        let _live = start_session(&store, "live");
        drop([start_session(&store, "idle"), start_session(&store, "resumed")]);
        assert!(find_idle_sessions(&store, Timestamp(0)).unwrap().results.is_empty());
        let sessions = find_idle_sessions(&store, Timestamp(i64::MAX)).unwrap().results;
        drop(store.resume(&"resumed".into(), Default::default()).unwrap());
        assert_eq!(sessions.len(), 3);
        for mut session in sessions {
            let id = session.summary.id.clone();
            assert_eq!(session.remove_from(&*store).unwrap(), id.as_str() == "idle", "{id}");
        }
        assert_eq!(store.list().unwrap().len(), 2);
    });
}

fn format_diffs(arguments: Value) -> Vec<String> {
    let action = Action { arguments, ..Action::new(Operation::Edit { changes: Vec::new() }, "/") };
    let diffs = build_diffs(&action).into_iter().map(|diff| {
        let lines = diff.lines.iter().filter_map(|line| match line.kind {
            DiffLineKind::Added => Some(format!(" +{}", line.text)),
            DiffLineKind::Removed => Some(format!(" -{}", line.text)),
            DiffLineKind::Context | DiffLineKind::Header => None,
        });
        diff.path.unwrap_or_default() + &lines.collect::<String>()
    });
    diffs.collect()
}

#[test]
fn every_agents_edit_format_becomes_a_diff() {
    let patch = "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** End Patch";
    for (arguments, expected) in [
        (json!({ "file_path": "a", "old_string": "k\nx", "new_string": "k\ny" }), &["a -x +y"][..]),
        (json!({ "filePath": "a", "content": "x\ny\n" }), &["a +x +y"]),
        (
            json!({ "file_path": "a", "edits": [{ "old_string": "x", "new_string": "" }] }),
            &["a -x"],
        ),
        (json!({ "files": [{ "path": "a", "oldText": "x", "newText": "y" }] }), &["a -x +y"]),
        (
            json!({ "files": [{ "path": "a", "oldText": "x", "newText": "y" }], "input": { "filepath": "a", "diff": "@@\n-x\n+y" } }),
            &["a -x +y"],
        ),
        (json!({ "command": patch }), &[" -x +y"]),
        (
            json!({ "changes": { "/a": { "unified_diff": "--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y" } } }),
            &["/a -x +y"],
        ),
        (json!({ "path": "a", "old_str": "x", "new_str": "y", "content": "z" }), &["a -x +y +z"]),
        (json!({ "unknown": 1 }), &[]),
    ] {
        assert_eq!(format_diffs(arguments.clone()), expected, "{arguments}");
    }
}
