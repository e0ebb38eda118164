//! Copies a log's new lines to the server.

use std::path::Path;

use crate::{
    client::TeamClient,
    cursor::{LogFile, SendProgress},
    error::Error,
    protocol::EventsQuery,
};

const BATCH_BYTES: usize = 1 << 20;

/// Sends log files. Several senders may work on one log at once: the server stores each line once.
#[derive(Debug, Clone)]
pub struct LogSender {
    client: TeamClient,
    progress: SendProgress,
}

impl LogSender {
    /// A sender that records its progress in `progress`.
    pub fn new(client: TeamClient, progress: SendProgress) -> Self {
        Self { client, progress }
    }

    /// Sends the unacknowledged lines of the log at `path`, and returns their number. On success the
    /// server has committed every complete line. It reads the file on the calling thread.
    pub async fn send_log(&self, path: &Path) -> Result<u64, Error> {
        if !self.progress.has_unsent_events(path)? {
            return Ok(0);
        }
        self.send_with_liveness(path, test_liveness(path)).await
    }

    pub(crate) fn progress(&self) -> &SendProgress {
        &self.progress
    }

    /// Sends at least one batch, so that the server learns whether the session is live.
    pub(crate) async fn send_with_liveness(&self, path: &Path, live: bool) -> Result<u64, Error> {
        let Some(mut log) = LogFile::open(path)? else { return Ok(0) };
        let generation = self.progress.load_generation(path)?;
        let mut start =
            self.progress.load_cursor(&log).map_or_else(|| log.create_start_cursor(), Ok)?;
        let (mut sent_count, mut stored_count, mut has_restarted) = (0, None, false);
        loop {
            let mut body = log.header.clone();
            let end = log.read_lines(start, BATCH_BYTES, &mut body)?;
            match stored_count.filter(|_| end == start) {
                Some(stored) if stored > end.event_count => {
                    return Err(Error::Truncated { local: end.event_count, stored });
                }
                Some(_) => return Ok(sent_count),
                None => log.sync()?,
            }
            let query = EventsQuery { generation, from: start.event_count, live };
            let stored = self.client.send_events(query, body).await?;
            if stored < end.event_count {
                // The server's retention has removed the log, or its database was restored.
                if std::mem::replace(&mut has_restarted, true) {
                    let message = format!("it stored {stored} of {} events", end.event_count);
                    return Err(Error::Refused { status: 200, message });
                }
                (start, sent_count, stored_count) = (log.create_start_cursor()?, 0, None);
                continue;
            }
            // Behind the server, the cursor would hide a truncation from the next run.
            if stored == end.event_count {
                self.progress.save_cursor(&log, end)?;
            }
            sent_count += end.event_count - start.event_count;
            (start, stored_count) = (end, Some(stored));
        }
    }
}

pub(crate) fn test_liveness(path: &Path) -> bool {
    session_log::is_live(path).unwrap_or_else(|error| {
        tracing::debug!(%error, "cannot test whether the session is live");
        false
    })
}
