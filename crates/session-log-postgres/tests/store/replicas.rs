//! Copies of other machines' logs.

use std::{fs, time::Duration};

use approval_core::{Header, Payload, Timestamp};
use session_log::{JsonlStore, LogLocation, Store};
use session_log_postgres::{PostgresStore, ReplicaBatch, ReplicaError};

use crate::{create_session, start_store};

/// The lines of a log file with the session id `s` and one message for each of `texts`.
fn write_log(texts: &[&str]) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    let store = JsonlStore::new(directory.path());
    let session = store.create(Header::new("s".into(), Timestamp(1))).unwrap();
    texts.iter().for_each(|text| session.append(Payload::user_message(*text)).unwrap());
    fs::read_to_string(store.path(session.id())).unwrap().lines().map(str::to_owned).collect()
}

async fn append_lines(
    store: &PostgresStore,
    machine: &str,
    log: &[String],
    range: std::ops::Range<usize>,
) -> Result<u64, ReplicaError> {
    let lines: Vec<&str> = log[1..][range.clone()].iter().map(String::as_str).collect();
    let first_seq = range.start as u64;
    let batch = ReplicaBatch {
        machine,
        generation: 0,
        header: &log[0],
        first_seq,
        lines: &lines,
        live_duration: Duration::ZERO,
    };
    store.append_replica(batch).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_line_is_stored_once_and_history_cannot_be_rewritten() {
    let (_server, _, store) = start_store();
    let (log, rewritten) =
        (write_log(&["a", "b", "c", "d"]), write_log(&["x", "b", "c", "d", "e"]));
    for (range, expected_count) in [(1..2, 0), (0..2, 2), (0..1, 2), (3..4, 2), (1..3, 3)] {
        assert_eq!(append_lines(&store, "one", &log, range).await.unwrap(), expected_count);
    }
    let (first, second) = tokio::join!(
        append_lines(&store, "one", &log, 3..4),
        append_lines(&store, "one", &log, 2..4)
    );
    assert_eq!([first.unwrap(), second.unwrap()], [4, 4]);
    for (range, expected_line) in [(0..5, 2), (4..5, 6)] {
        let result = append_lines(&store, "one", &rewritten, range).await;
        assert!(
            matches!(result, Err(ReplicaError::RewrittenHistory(line)) if line == expected_line),
            "{result:?}"
        );
    }
    assert_eq!(append_lines(&store, "two", &rewritten, 0..5).await.unwrap(), 5);
    for (name, event_count) in [("one:s", 4), ("two:s", 5)] {
        assert_eq!(
            store.verify_log(&LogLocation::File(name.into())).unwrap().state.events(),
            event_count
        );
    }
    assert!(store.list().unwrap().is_empty());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn retention_removes_only_idle_replicas() {
    let (server, url, store) = start_store();
    let log = write_log(&["a"]);
    drop(create_session(&store, "s"));
    append_lines(&store, "old", &log, 0..1).await.unwrap();
    server
        .run_sql(&url, "UPDATE countersign_sessions SET updated_at = now() - interval '2 days'")
        .unwrap();
    append_lines(&store, "new", &log, 0..1).await.unwrap();
    assert_eq!(store.remove_idle_replicas(Duration::from_hours(24)).await.unwrap(), 1);
    let mut names: Vec<_> =
        store.list_logs().unwrap().into_iter().map(|name| name.unwrap().to_string()).collect();
    names.sort();
    assert_eq!(names, ["new:s", "s"]);
    assert_eq!(server.run_sql(&url, "SELECT count(*) FROM countersign_events").unwrap(), "1");
}
