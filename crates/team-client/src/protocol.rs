//! The HTTP interface between a machine and the server. Each request has a machine's bearer token.

use std::time::Duration;

use approval_inbox::Submission;
use serde::{Deserialize, Serialize};

/// `POST`, with an [`EventsQuery`]. The body is a log's header line, then consecutive event lines.
/// The reply is an [`EventsReply`], or 409 if the lines contradict the stored history.
pub const EVENTS_PATH: &str = "/team/v1/events";
/// `POST` of an [`InboxEntry`](approval_inbox::InboxEntry). The reply is a [`RemoteAnswer`], or 204
/// after [`WAIT_TIMEOUT`].
pub const WAIT_PATH: &str = "/team/v1/wait";
/// `POST` of a [`WaitResult`].
pub const FINISH_PATH: &str = "/team/v1/finish";
/// `GET`. The reply is the machine's name, as text.
pub const IDENTITY_PATH: &str = "/team/v1/identity";

/// The maximum body of [`EVENTS_PATH`]: the longest line of a log, and its header.
pub const MAX_EVENTS_BYTES: usize = session_log::MAX_LINE_BYTES + (1 << 20);
/// The maximum body of every other request.
pub const MAX_BODY_BYTES: usize = 2 << 20;
/// How long the server holds a request to [`WAIT_PATH`].
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a session counts as live after a batch that says so.
pub const LIVE_DURATION: Duration = Duration::from_secs(60);

/// The position of a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventsQuery {
    /// How many earlier logs with this session id the machine has pruned.
    pub generation: i32,
    /// The seq of the first event line.
    pub from: u64,
    /// Whether a process has the session open.
    pub live: bool,
}

/// The server's state after a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventsReply {
    /// How many of the log's events are committed.
    pub event_count: u64,
}

/// An approver's answer to a waiting request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteAnswer {
    /// The answer, bound to one wait of one request.
    pub submission: Submission,
    /// The name of the approver's token.
    pub responder: Option<String>,
}

/// The end of a wait.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitResult {
    /// The entry's nonce.
    pub nonce: String,
    /// Whether the remote answer was the first. Otherwise the request was answered locally or withdrawn.
    pub is_accepted: bool,
}
