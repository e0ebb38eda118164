//! The rows of `countersign_sessions`, and the names of their logs.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use approval_core::{Header, SessionId};
use parking_lot::Mutex;
use session_log::{Error, LineCodec, LogLocation};
use tokio_postgres::Row;

use crate::{control::lock_class, database::Database, error::DatabaseError, runtime::block_on};

/// SQL that is true if the row's writer is connected. Where it is not, the shared lock that this
/// takes blocks nobody, since that id is not locked again.
macro_rules! has_live_writer {
    () => {
        concat!(
            "coalesce(NOT pg_try_advisory_xact_lock_shared(",
            $crate::control::lock_class!(),
            ", writer), false)"
        )
    };
}
pub(crate) use has_live_writer;

/// SQL for the columns that [`SessionRow::from_row`] reads.
macro_rules! session_columns {
    () => {
        "key, machine, id, generation, header, event_count, checksum, epoch"
    };
}
pub(crate) use session_columns;

#[derive(Debug, Clone)]
pub(crate) struct SessionRow {
    pub key: i64,
    pub location: LogLocation,
    pub header_line: String,
    pub event_count: u64,
    pub checksum: u64,
    pub epoch: i64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct LogStatus {
    pub event_count: u64,
    pub is_live: bool,
}

impl SessionRow {
    pub fn from_row(row: &Row) -> Self {
        Self {
            key: row.get("key"),
            location: read_location(row),
            header_line: row.get("header"),
            event_count: row.get::<_, i64>("event_count").cast_unsigned(),
            checksum: row.get::<_, i64>("checksum").cast_unsigned(),
            epoch: row.get("epoch"),
        }
    }

    pub async fn find(
        database: &Database,
        machine: &str,
        id: &str,
        generation: i32,
    ) -> Result<Option<Self>, DatabaseError> {
        let select = concat!(
            "SELECT ",
            session_columns!(),
            " FROM countersign_sessions WHERE id_hash = sha256($1) AND machine = $2 AND generation = $3"
        );
        let row = database.query_optional(select, &[&id.as_bytes(), &machine, &generation]).await?;
        Ok(row.as_ref().map(Self::from_row))
    }

    /// The row of the log at `location`.
    pub fn load(database: &Database, location: &LogLocation) -> Result<Self, Error> {
        let name = location.to_string();
        let parts = match location {
            LogLocation::Session(id) => Some(("", id.as_str(), 0)),
            LogLocation::File(_) => parse_replica_name(&name),
        };
        let row = parts.map(|(machine, id, generation)| {
            block_on(Self::find(database, machine, id, generation))
        });
        row.transpose()?.flatten().ok_or_else(|| Error::NotFound(name.as_str().into()))
    }

    /// The log's name in error messages.
    pub fn format_name(&self) -> PathBuf {
        self.location.to_string().into()
    }

    pub fn decode_header(&self) -> Result<(LineCodec, Header), Error> {
        LineCodec::decode_header(&self.header_line, &self.format_name())
    }
}

/// A replica's name is `MACHINE:ID`, or `MACHINE#N:ID` for the Nth log with that id.
pub(crate) fn read_location(row: &Row) -> LogLocation {
    let id = String::from_utf8_lossy(row.get("id"));
    match (row.get("machine"), row.get::<_, i32>("generation")) {
        ("", _) => LogLocation::Session(SessionId::from(&*id)),
        (machine, 0) => LogLocation::File(format!("{machine}:{id}").into()),
        (machine, generation) => {
            LogLocation::File(format!("{machine}#{}:{id}", i64::from(generation) + 1).into())
        }
    }
}

fn parse_replica_name(name: &str) -> Option<(&str, &str, i32)> {
    let (prefix, id) = name.split_once(':')?;
    let (machine, number) = prefix.split_once('#').unwrap_or((prefix, "1"));
    // Text cannot hold NUL, and no machine's name does.
    let generation = number.parse::<i32>().ok()?.checked_sub(1)?;
    (!machine.is_empty() && !machine.contains('\0')).then_some((machine, id, generation))
}

/// The notification topic of the log with `key`.
pub(crate) fn format_topic(key: i64) -> String {
    format!("log/{key}")
}

/// Reads the length and liveness of logs, one at a time or from a snapshot of all.
#[derive(Debug, Clone)]
pub(crate) struct StatusSource {
    pub database: Database,
    cache: Option<Arc<StatusCache>>,
}

#[derive(Debug)]
struct StatusCache {
    max_age: Duration,
    snapshot: Mutex<Option<(Instant, HashMap<i64, LogStatus>)>>,
}

impl StatusSource {
    pub fn new(database: Database, max_age: Option<Duration>) -> Self {
        let cache =
            max_age.map(|max_age| Arc::new(StatusCache { max_age, snapshot: Mutex::default() }));
        Self { database, cache }
    }

    /// `None` if the log has been removed.
    pub fn get_status(&self, key: i64) -> Result<Option<LogStatus>, DatabaseError> {
        if let Some(StatusCache { max_age, snapshot }) = self.cache.as_deref() {
            let mut snapshot = snapshot.lock();
            snapshot.take_if(|(time, _)| time.elapsed() > *max_age);
            let (_, statuses) = match &mut *snapshot {
                Some(snapshot) => snapshot,
                empty => {
                    let statuses = self.load_all_statuses()?;
                    empty.insert((Instant::now(), statuses))
                }
            };
            if let Some(status) = statuses.get(&key) {
                return Ok(Some(*status));
            }
        }
        let select = concat!(
            "SELECT event_count, ",
            has_live_writer!(),
            " OR coalesce(live_until > now(), false) \
             FROM countersign_sessions WHERE key = $1"
        );
        Ok(block_on(self.database.query_optional(select, &[&key]))?.as_ref().map(read_status))
    }

    /// `pg_locks` is read once, since testing each lock could exhaust the server's lock table.
    fn load_all_statuses(&self) -> Result<HashMap<i64, LogStatus>, DatabaseError> {
        let select = concat!(
            "SELECT event_count, coalesce(live_until > now() OR writer IN ( \
                 SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' \
                 AND classid = ",
            lock_class!(),
            " AND objsubid = 2 \
                 AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) \
             ), false), key FROM countersign_sessions"
        );
        let rows = block_on(self.database.query(select, &[]))?;
        Ok(rows.iter().map(|row| (row.get("key"), read_status(row))).collect())
    }
}

fn read_status(row: &Row) -> LogStatus {
    LogStatus { event_count: row.get::<_, i64>(0).cast_unsigned(), is_live: row.get(1) }
}
