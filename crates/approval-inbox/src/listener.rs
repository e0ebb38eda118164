//! The socket on which one waiting request takes its answer.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use approval_core::{Decider, Decision, Timestamp};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    time::timeout,
};
use uuid::Uuid;

use crate::{
    directory::{create_private_directory, generate_path},
    protocol::{
        ACCEPTED, ClientMessage, InboxEntry, MAX_FEEDBACK_BYTES, SOCKET_EXTENSION, SocketAddress,
        trim_to_option,
    },
    request::WaitingRequest,
};

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: usize = 16;
/// JSON escapes make a byte of feedback at most six bytes long.
const MAX_MESSAGE_BYTES: u64 = 8 * MAX_FEEDBACK_BYTES as u64;

/// Removes the socket's file on drop.
struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::debug!(path = ?self.0, %error, "cannot remove the inbox socket");
        }
    }
}

/// Offers `request` in `directory` until a client submits a matching answer.
pub(crate) async fn wait_for_submission(
    directory: &Path,
    request: &WaitingRequest,
) -> io::Result<Decision> {
    let (listener, _file) = bind_socket(directory)?;
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let entry = InboxEntry {
        nonce: Uuid::new_v4().simple().to_string(),
        waiting_since: Timestamp(elapsed.as_millis().try_into().unwrap_or(i64::MAX)),
        request: request.clone(),
    };
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                connections.push(timeout(CONNECTION_TIMEOUT, serve_connection(accepted?.0, &entry)));
            }
            Some(result) = connections.next() => match result.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(Some(decision)) => return Ok(decision),
                Ok(None) => {}
                Err(error) => tracing::debug!(%error, "an inbox connection failed"),
            }
        }
    }
}

fn bind_socket(directory: &Path) -> io::Result<(UnixListener, SocketFile)> {
    create_private_directory(directory)?;
    // A client deletes a socket that refuses connections, so it gets its name only once it listens.
    let temporary_path = generate_path(directory);
    let listener = UnixListener::bind(&SocketAddress::new(&temporary_path)?.path)?;
    let path = temporary_path.with_extension(SOCKET_EXTENSION);
    let mut file = SocketFile(temporary_path);
    fs::rename(&file.0, &path)?;
    file.0 = path;
    Ok((listener, file))
}

async fn serve_connection(
    mut stream: UnixStream,
    entry: &InboxEntry,
) -> io::Result<Option<Decision>> {
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(MAX_MESSAGE_BYTES)).read_until(b'\n', &mut line).await?;
    if line.is_empty() {
        // A liveness probe.
        return Ok(None);
    }
    let ClientMessage::Answer { submission, responder } = serde_json::from_slice(&line)? else {
        stream.write_all(&serde_json::to_vec(entry)?).await?;
        return Ok(None);
    };
    if submission.id != entry.request.id || submission.nonce != entry.nonce {
        return Err(io::Error::other("the answer's id or nonce belongs to another request"));
    }
    // There is no await from here to the caller, so an acknowledged answer is the one that wins.
    // The write fails if the client has timed out, which discards an answer that was reported as lost.
    stream.into_std()?.write_all(ACCEPTED)?;
    Ok(Some(Decision {
        responder: Some(responder),
        feedback: trim_to_option(submission.feedback),
        ..Decision::new(submission.outcome.into(), Decider::Human)
    }))
}
