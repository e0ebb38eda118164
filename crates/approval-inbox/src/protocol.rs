//! The messages on a request's socket. A connection carries one JSON line in each direction.

use std::{
    fs::File,
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

use approval_core::{Outcome, RequestId, Responder, Timestamp};
use serde::{Deserialize, Serialize};

use crate::request::WaitingRequest;

/// The maximum length of a message for the agent, in bytes.
pub const MAX_FEEDBACK_BYTES: usize = 16 << 10;

pub(crate) const SOCKET_EXTENSION: &str = "sock";

/// A waiting request, as its process offers it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InboxEntry {
    /// Random, and valid only for this wait of this request. An answer must repeat it.
    pub nonce: String,
    /// When the wait began.
    pub waiting_since: Timestamp,
    /// The request.
    pub request: WaitingRequest,
}

/// The person's answer to one [`InboxEntry`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Submission {
    /// The id of the request that was shown.
    pub id: RequestId,
    /// The nonce of the entry that was shown.
    pub nonce: String,
    /// The answer.
    pub outcome: SubmittedOutcome,
    /// A message for the agent, of at most [`MAX_FEEDBACK_BYTES`].
    #[serde(default)]
    pub feedback: Option<String>,
}

/// The outcomes that a person or an approver can choose.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", try_from = "String")]
pub enum SubmittedOutcome {
    /// Allow this action once.
    AllowedOnce,
    /// Reject it.
    Rejected,
}

// The derived implementation would also accept `{"allowed-once": null}`.
impl TryFrom<String> for SubmittedOutcome {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.parse() {
            Ok(Outcome::AllowedOnce) => Ok(Self::AllowedOnce),
            Ok(Outcome::Rejected) => Ok(Self::Rejected),
            _ => Err(r#"outcome must be "allowed-once" or "rejected""#),
        }
    }
}

impl From<SubmittedOutcome> for Outcome {
    fn from(outcome: SubmittedOutcome) -> Self {
        match outcome {
            SubmittedOutcome::AllowedOnce => Self::AllowedOnce,
            SubmittedOutcome::Rejected => Self::Rejected,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ClientMessage {
    /// The reply is an [`InboxEntry`].
    Describe,
    /// The reply is [`ACCEPTED`], or the connection is closed.
    Answer { submission: Submission, responder: Responder },
}

pub(crate) const ACCEPTED: &[u8] = b"\"accepted\"\n";

/// A path to a socket that fits `sun_path`, whose limit is about 100 bytes.
pub(crate) struct SocketAddress {
    pub path: PathBuf,
    _directory: Option<File>,
}

impl SocketAddress {
    /// On Linux the directory is named by its descriptor, so its path may have any length.
    pub fn new(path: &Path) -> io::Result<Self> {
        match path.parent().zip(path.file_name()) {
            Some((directory, name)) if cfg!(target_os = "linux") => {
                let directory = File::open(directory)?;
                let path =
                    Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name);
                Ok(Self { path, _directory: Some(directory) })
            }
            _ => Ok(Self { path: path.to_owned(), _directory: None }),
        }
    }
}

/// `text` without surrounding white space, unless nothing else is left.
pub(crate) fn trim_to_option(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}
