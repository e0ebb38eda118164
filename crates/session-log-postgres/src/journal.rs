//! A session's writer. It holds no connection: each append checks its lock in the same statement.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use approval_core::{Event, Journal, JournalError, Payload, Projection, Restriction, SessionId};
use session_log::{Error, LineCodec};

use crate::{
    catalog::{SessionRow, StatusSource, format_topic, has_live_writer},
    control::ControlConnection,
    database::Database,
    error::DatabaseError,
    reader::PostgresReader,
    restrictions::{clear_restriction, save_restriction},
    runtime::{block_on, get_runtime},
};

/// Rules and the screen usually decide within this time, and the request then takes one round trip.
const COALESCING_DELAY: Duration = Duration::from_millis(1);
const RELEASE_RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// SQL for the `synchronous_commit` of a durable transaction, even on a server that turns it off.
macro_rules! durable_commit_mode {
    () => {
        "replace(current_setting('synchronous_commit'), 'off', 'on')"
    };
}
pub(crate) use durable_commit_mode;

/// The claim on a session's row. Dropping it lets another writer resume the session.
pub(crate) struct WriterLock {
    pub database: Database,
    /// Its advisory lock is what keeps the claim valid.
    pub connection: Arc<ControlConnection>,
    pub row: SessionRow,
}

impl Drop for WriterLock {
    fn drop(&mut self) {
        let (database, key, epoch) = (self.database.clone(), self.row.key, self.row.epoch);
        let release = move || {
            let database = database.clone();
            async move {
                let update = "UPDATE countersign_sessions SET writer = NULL WHERE key = $1 AND epoch = $2 \
                    RETURNING set_config('synchronous_commit', 'off', true), pg_notify('countersign', $3)";
                database.query(update, &[&key, &epoch, &format_topic(key)]).await.map(drop)
            }
        };
        // A closed connection has already released the claim.
        if self.connection.client.is_closed() {
            return;
        }
        if let Err(error) = block_on(release())
            && let Ok(runtime) = get_runtime()
        {
            tracing::warn!(?error, "cannot release the session; retrying in the background");
            let connection = self.connection.clone();
            runtime.spawn(async move {
                while !connection.client.is_closed() && release().await.is_err() {
                    tokio::time::sleep(RELEASE_RETRY_INTERVAL).await;
                }
            });
        }
    }
}

pub(crate) struct PostgresJournal {
    lock: WriterLock,
    id: SessionId,
    codec: LineCodec,
    /// Whether everything appended has been flushed to the server's disk.
    is_synced: bool,
    /// Set once a write has failed, since it may have been committed nevertheless.
    is_fenced: bool,
    saved_restrictions: BTreeSet<Restriction>,
    /// Saved restrictions that the next sync makes obsolete.
    cleared_restrictions: BTreeSet<Restriction>,
}

impl PostgresJournal {
    pub fn new(
        lock: WriterLock,
        id: SessionId,
        codec: LineCodec,
        saved_restrictions: BTreeSet<Restriction>,
    ) -> Self {
        let cleared_restrictions = BTreeSet::new();
        Self {
            lock,
            id,
            codec,
            is_synced: true,
            is_fenced: false,
            saved_restrictions,
            cleared_restrictions,
        }
    }

    /// Commits `lines` if this is still the writer. A durable commit also flushes all earlier ones.
    fn commit_lines(
        &mut self,
        lines: &[String],
        codec: LineCodec,
        is_durable: bool,
    ) -> Result<(), Error> {
        let append = concat!(
            "WITH claimed AS ( \
                 UPDATE countersign_sessions \
                 SET event_count = event_count + cardinality($4::text[]), checksum = $5, updated_at = now() \
                 WHERE key = $1 AND epoch = $2 AND event_count = $3 AND ",
            has_live_writer!(),
            " RETURNING key \
             ), inserted AS ( \
                 INSERT INTO countersign_events \
                 SELECT key, $3 + number - 1, line FROM claimed, unnest($4) WITH ORDINALITY AS batch (line, number) \
             ) SELECT set_config('synchronous_commit', CASE WHEN $6 THEN ",
            durable_commit_mode!(),
            " ELSE 'off' END, true) \
             FROM claimed"
        );
        let WriterLock { database, row, .. } = &mut self.lock;
        if self.is_fenced {
            return Err(DatabaseError::LostLock.into());
        }
        let (event_count, checksum) =
            (row.event_count.cast_signed(), codec.checksum().cast_signed());
        let result = block_on(database.query_optional(
            append,
            &[&row.key, &row.epoch, &event_count, &lines, &checksum, &is_durable],
        ));
        // With no connection, nothing was sent.
        self.is_fenced = !matches!(result, Ok(Some(_)) | Err(DatabaseError::Pool(_)));
        result?.ok_or(DatabaseError::LostLock)?;
        row.event_count += lines.len() as u64;
        (row.checksum, self.codec, self.is_synced) = (codec.checksum(), codec, is_durable);
        database.publish(format_topic(row.key));
        Ok(())
    }
}

impl Journal for PostgresJournal {
    fn append(&mut self, events: &[Event]) -> Result<(), JournalError> {
        let mut codec = self.codec;
        let lines =
            events.iter().map(|event| codec.encode_event(event)).collect::<Result<Vec<_>, _>>()?;
        // A sync always follows a decision, and then needs no round trip of its own.
        let is_durable = events.iter().any(|event| matches!(event.payload, Payload::Decided(_)));
        self.commit_lines(&lines, codec, is_durable)?;
        let cleared = events.iter().filter_map(|event| Restriction::cleared_by(&event.payload));
        self.cleared_restrictions
            .extend(cleared.filter(|cleared| self.saved_restrictions.contains(cleared)));
        Ok(())
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        if !self.is_synced {
            self.commit_lines(&[], self.codec, true)?;
        }
        while let Some(restriction) = self.cleared_restrictions.pop_first() {
            match clear_restriction(&self.lock.database, &self.id, restriction) {
                Ok(()) => drop(self.saved_restrictions.remove(&restriction)),
                Err(error) => tracing::warn!(?error, ?restriction, "the restriction stays saved"),
            }
        }
        Ok(())
    }

    fn replay(&mut self, projection: &mut dyn Projection) -> Result<(), JournalError> {
        let WriterLock { database, row, .. } = &self.lock;
        let mut reader = PostgresReader::new(StatusSource::new(database.clone(), None), row, None)?;
        Ok(reader.read_until(row.event_count, |event| projection.apply(&event))?)
    }

    fn get_coalescing_delay(&self) -> Option<Duration> {
        Some(COALESCING_DELAY)
    }

    fn save_restriction(&mut self, restriction: Restriction) -> Result<(), JournalError> {
        self.cleared_restrictions.remove(&restriction);
        self.saved_restrictions.insert(restriction);
        save_restriction(&self.lock.database, &self.id, restriction).map_err(JournalError::new)
    }

    fn load_restrictions(&mut self) -> BTreeSet<Restriction> {
        &self.saved_restrictions - &self.cleared_restrictions
    }
}
