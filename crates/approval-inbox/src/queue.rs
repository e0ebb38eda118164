//! The panel's end: lists the waiting requests and submits answers.

use std::{
    collections::HashMap,
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use approval_core::{Channel, Responder};
use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    time::timeout,
};

use crate::directory::list_files;
use crate::protocol::{
    ACCEPTED, ClientMessage, InboxEntry, MAX_FEEDBACK_BYTES, SOCKET_EXTENSION, SocketAddress,
    Submission,
};

/// A suspended process delays a listing by this much.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(1);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// The requests that wait for an answer, wherever their processes run.
pub trait RequestQueue: fmt::Debug + Send + Sync {
    /// Every waiting request, oldest first.
    fn list_entries(&self) -> BoxFuture<'_, Result<Vec<Arc<InboxEntry>>, QueueError>>;

    /// Delivers an answer from the person called `responder_name`. Success means that it was the
    /// first answer. The request's own process then logs the decision.
    fn submit_answer(
        &self,
        submission: Submission,
        responder_name: Option<String>,
    ) -> BoxFuture<'_, Result<(), QueueError>>;
}

/// A [`RequestQueue`] failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueueError {
    /// No waiting request has the submission's id and nonce.
    #[error("the request is no longer waiting: it was answered or withdrawn")]
    NotWaiting,
    /// The request's process did not acknowledge the answer in time.
    #[error("the request's process did not acknowledge the answer within {ANSWER_TIMEOUT:?}")]
    Timeout,
    /// The submission's feedback is too long.
    #[error("the message has {0} bytes, and the limit is {MAX_FEEDBACK_BYTES}")]
    FeedbackTooLong(usize),
    /// The queue could not be read.
    #[error("cannot list the waiting requests")]
    Backend(#[source] Box<dyn std::error::Error + Send + Sync>),
}

/// The requests of every [`Inbox`](crate::Inbox) on this machine that uses one directory.
#[derive(Debug)]
pub struct SocketQueue {
    directory: PathBuf,
    channel: Channel,
    /// By socket path. An entry never changes, so it is transferred once.
    cache: Mutex<HashMap<PathBuf, Arc<InboxEntry>>>,
}

impl SocketQueue {
    /// A queue over `directory`, which need not exist.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), channel: Channel::Panel, cache: Mutex::default() }
    }

    /// Has answers logged as given through `channel` instead of the panel, for a relay.
    #[must_use]
    pub fn with_channel(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    async fn fetch_entry(&self, path: &Path) -> io::Result<Arc<InboxEntry>> {
        let cached = self.cache.lock().get(path).cloned();
        match (connect_socket(path).await, cached) {
            (Err(error), _) if error.kind() == io::ErrorKind::ConnectionRefused => {
                // The process was killed.
                fs::remove_file(path)?;
                Err(error)
            }
            // A suspended process accepts nothing, so its backlog fills.
            (Err(error), Some(entry)) if error.kind() == io::ErrorKind::WouldBlock => Ok(entry),
            (Err(error), _) => Err(error),
            (Ok(_), Some(entry)) => Ok(entry),
            (Ok(stream), None) => {
                let reply = exchange_messages(stream, &ClientMessage::Describe);
                Ok(serde_json::from_slice(&timeout(DESCRIBE_TIMEOUT, reply).await??)?)
            }
        }
    }

    async fn refresh_cache(&self) -> Result<(), QueueError> {
        let paths = list_files(&self.directory, SOCKET_EXTENSION)
            .map_err(|error| QueueError::Backend(error.into()))?;
        let results = join_all(paths.iter().map(|path| self.fetch_entry(path))).await;
        let entries = paths.into_iter().zip(results).filter_map(|(path, result)| {
            let result =
                result.inspect_err(|error| tracing::debug!(?path, %error, "skipping a socket"));
            Some((path, result.ok()?))
        });
        *self.cache.lock() = entries.collect();
        Ok(())
    }

    fn find_socket(&self, submission: &Submission) -> Option<PathBuf> {
        let cache = self.cache.lock();
        cache
            .iter()
            .find(|(_, entry)| entry.nonce == submission.nonce)
            .map(|(path, _)| path.clone())
    }
}

impl RequestQueue for SocketQueue {
    fn list_entries(&self) -> BoxFuture<'_, Result<Vec<Arc<InboxEntry>>, QueueError>> {
        Box::pin(async {
            self.refresh_cache().await?;
            let mut entries: Vec<_> = self.cache.lock().values().cloned().collect();
            entries.sort_by(|a, b| (a.waiting_since, &a.nonce).cmp(&(b.waiting_since, &b.nonce)));
            Ok(entries)
        })
    }

    fn submit_answer(
        &self,
        submission: Submission,
        responder_name: Option<String>,
    ) -> BoxFuture<'_, Result<(), QueueError>> {
        Box::pin(async move {
            let feedback_length = submission.feedback.as_ref().map_or(0, String::len);
            if feedback_length > MAX_FEEDBACK_BYTES {
                return Err(QueueError::FeedbackTooLong(feedback_length));
            }
            if self.find_socket(&submission).is_none() {
                self.refresh_cache().await?;
            }
            let path = self.find_socket(&submission).ok_or(QueueError::NotWaiting)?;
            let responder = Responder { via: self.channel, name: responder_name };
            let message = ClientMessage::Answer { submission, responder };
            let reply = async { exchange_messages(connect_socket(&path).await?, &message).await };
            match timeout(ANSWER_TIMEOUT, reply).await {
                Ok(Ok(reply)) if reply == ACCEPTED => Ok(()),
                Ok(Ok(_)) => Err(QueueError::NotWaiting),
                Ok(Err(error)) => {
                    tracing::debug!(?path, %error, "cannot deliver the answer");
                    Err(QueueError::NotWaiting)
                }
                Err(_) => Err(QueueError::Timeout),
            }
        })
    }
}

async fn connect_socket(path: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(&SocketAddress::new(path)?.path).await
}

async fn exchange_messages(mut stream: UnixStream, message: &ClientMessage) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line).await?;
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).await?;
    Ok(reply)
}
