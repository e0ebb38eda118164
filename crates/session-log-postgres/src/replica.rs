//! Append-only copies of logs that are written on other machines.

use std::{path::Path, time::Duration};

use session_log::{Corruption, Error, LineCodec};

use crate::{
    catalog::{SessionRow, session_columns},
    error::DatabaseError,
    journal::durable_commit_mode,
    reader::read_page,
    store::PostgresStore,
};

/// How many replicas one statement removes.
const REMOVAL_BATCH_SIZE: i64 = 100;

/// Consecutive lines of a machine's log file, without their line ends.
#[derive(Debug, Clone, Copy)]
pub struct ReplicaBatch<'a> {
    /// The machine's name: not empty, and without `:` or `#`.
    pub machine: &'a str,
    /// How many earlier logs of this machine had the same session id.
    pub generation: i32,
    /// The log's first line.
    pub header: &'a str,
    /// The seq of the first of `lines`.
    pub first_seq: u64,
    /// The event lines. Those that are already stored are compared, and not stored again.
    pub lines: &'a [&'a str],
    /// How long from now the session counts as live.
    pub live_duration: Duration,
}

/// A batch was not stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplicaError {
    /// The line with this number, from 1, differs from the stored one or does not follow it.
    #[error("line {0} contradicts the stored history")]
    RewrittenHistory(u64),
    /// The machine's name, the header or a line is invalid.
    #[error(transparent)]
    Invalid(#[from] Error),
    /// The database failed.
    #[error(transparent)]
    Database(#[from] DatabaseError),
}

/// The size of a store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogTotals {
    /// Sessions and replicas.
    pub log_count: u64,
    /// Their events.
    pub event_count: u64,
    /// Machines that have a replica.
    pub machine_count: u64,
}

impl PostgresStore {
    /// Counts the logs, their events and their machines.
    pub async fn count_logs(&self) -> Result<LogTotals, DatabaseError> {
        let select = "SELECT count(*), coalesce(sum(event_count), 0)::bigint, count(DISTINCT nullif(machine, '')) \
            FROM countersign_sessions";
        let row = self.database().query_optional(select, &[]).await?;
        let get_count =
            |index| row.as_ref().map_or(0, |row| row.get::<usize, i64>(index).cast_unsigned());
        Ok(LogTotals {
            log_count: get_count(0),
            event_count: get_count(1),
            machine_count: get_count(2),
        })
    }

    /// Durably appends the new lines of `batch` to its replica, and returns the replica's event count.
    ///
    /// A batch that starts after the replica's end stores no line, so the count tells the sender
    /// where to resume.
    pub async fn append_replica(&self, batch: ReplicaBatch<'_>) -> Result<u64, ReplicaError> {
        let name = Path::new("the batch");
        if batch.machine.is_empty() || batch.machine.contains([':', '#']) || batch.generation < 0 {
            return Err(Error::backend("store a replica")(
                "the machine's name or the generation is invalid",
            )
            .into());
        }
        let (codec, header) = LineCodec::decode_header(batch.header, name)?;
        loop {
            let row = self.find_or_create_replica(&batch, header.id.as_str(), codec).await?;
            if row.header_line != batch.header {
                return Err(ReplicaError::RewrittenHistory(1));
            }
            let Some(stored_count) = row.event_count.checked_sub(batch.first_seq) else {
                return Ok(row.event_count);
            };
            let (stored, new) = batch.lines.split_at(batch.lines.len().min(stored_count as usize));
            self.compare_lines(row.key, batch.first_seq, stored).await?;

            let mut codec = codec.with_checksum(row.checksum);
            for (seq, line) in (row.event_count..).zip(new) {
                let corruption = match codec.decode_event(line) {
                    Ok(event) if event.seq.0 == seq => continue,
                    Ok(_) | Err(Corruption::Checksum) => {
                        return Err(ReplicaError::RewrittenHistory(seq + 2));
                    }
                    Err(corruption) => corruption,
                };
                return Err(
                    Error::Damaged { path: name.to_owned(), line: seq + 2, corruption }.into()
                );
            }
            // Otherwise a concurrent batch came first, and this one is compared with it.
            if self.commit_replica_lines(&row, new, codec, batch.live_duration).await? {
                return Ok(row.event_count + new.len() as u64);
            }
        }
    }

    /// Removes the replicas that have received no event for `retention`, and returns their number.
    pub async fn remove_idle_replicas(&self, retention: Duration) -> Result<u64, DatabaseError> {
        let delete = "WITH removed AS ( \
                DELETE FROM countersign_sessions WHERE key IN ( \
                    SELECT key FROM countersign_sessions \
                    WHERE machine <> '' AND extract(epoch FROM now() - updated_at)::float8 > $1 \
                    AND NOT coalesce(live_until > now(), false) LIMIT $2 FOR UPDATE SKIP LOCKED \
                ) RETURNING key \
            ), lines AS (DELETE FROM countersign_events WHERE session IN (SELECT key FROM removed)) \
            SELECT FROM removed";
        let mut removed_count = 0;
        loop {
            match self
                .database()
                .query(delete, &[&retention.as_secs_f64(), &REMOVAL_BATCH_SIZE])
                .await?
                .len()
            {
                0 => return Ok(removed_count),
                count => removed_count += count as u64,
            }
        }
    }

    async fn find_or_create_replica(
        &self,
        batch: &ReplicaBatch<'_>,
        id: &str,
        codec: LineCodec,
    ) -> Result<SessionRow, DatabaseError> {
        // The commit of its lines flushes this one.
        let insert = concat!(
            "INSERT INTO countersign_sessions (machine, id, generation, header, event_count, checksum) \
             VALUES ($1, $2, $3, $4, 0, $5) ON CONFLICT DO NOTHING \
             RETURNING ",
            session_columns!(),
            ", set_config('synchronous_commit', 'off', true)"
        );
        let (database, checksum) = (self.database(), codec.checksum().cast_signed());
        loop {
            if let Some(row) =
                SessionRow::find(database, batch.machine, id, batch.generation).await?
            {
                return Ok(row);
            }
            let row = database
                .query_optional(
                    insert,
                    &[&batch.machine, &id.as_bytes(), &batch.generation, &batch.header, &checksum],
                )
                .await?;
            if let Some(row) = row {
                return Ok(SessionRow::from_row(&row));
            }
        }
    }

    async fn compare_lines(
        &self,
        key: i64,
        mut seq: u64,
        mut lines: &[&str],
    ) -> Result<(), ReplicaError> {
        while !lines.is_empty() {
            let stored = read_page(self.database(), key, seq).await?;
            let equal_count =
                stored.iter().zip(lines).take_while(|(stored, sent)| stored == *sent).count();
            (seq, lines) = (seq + equal_count as u64, &lines[equal_count..]);
            if stored.is_empty() || equal_count < stored.len() && !lines.is_empty() {
                return Err(ReplicaError::RewrittenHistory(seq + 2));
            }
        }
        Ok(())
    }

    /// Returns `false` if the replica is no longer as `row` describes it.
    async fn commit_replica_lines(
        &self,
        row: &SessionRow,
        lines: &[&str],
        codec: LineCodec,
        live_duration: Duration,
    ) -> Result<bool, DatabaseError> {
        let append = concat!(
            "WITH claimed AS ( \
                 UPDATE countersign_sessions SET event_count = event_count + cardinality($3::text[]), checksum = $4, \
                     live_until = now() + make_interval(secs => $5), \
                     updated_at = CASE WHEN cardinality($3) > 0 THEN now() ELSE updated_at END \
                 WHERE key = $1 AND event_count = $2 RETURNING key \
             ), inserted AS ( \
                 INSERT INTO countersign_events \
                 SELECT key, $2 + number - 1, line FROM claimed, unnest($3) WITH ORDINALITY AS batch (line, number) \
             ) SELECT set_config('synchronous_commit', ",
            durable_commit_mode!(),
            ", true) FROM claimed"
        );
        let (event_count, checksum) =
            (row.event_count.cast_signed(), codec.checksum().cast_signed());
        let live_seconds = live_duration.as_secs_f64();
        let claimed = self
            .database()
            .query_optional(append, &[&row.key, &event_count, &lines, &checksum, &live_seconds])
            .await?;
        Ok(claimed.is_some())
    }
}
