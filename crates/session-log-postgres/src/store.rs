//! [`Store`] on PostgreSQL.

use std::{
    collections::BTreeSet,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use approval_core::{
    Ambient, Event, EventKind, Header, Restriction, Seq, Session, SessionId, State, Timestamp,
};
use session_log::{
    Corruption, Error, EventStream, LineCodec, LogLocation, LogReader, Resume, Store, Summary,
    SystemAmbient, build_excerpt,
};

use crate::{
    catalog::{
        SessionRow, StatusSource, format_topic, has_live_writer, read_location, session_columns,
    },
    control::ControlConnection,
    database::Database,
    error::DatabaseError,
    journal::{PostgresJournal, WriterLock, durable_commit_mode},
    reader::{LogDecoder, PostgresReader, read_page},
    restrictions::{load_restrictions, save_restriction},
    runtime::{block_on, get_runtime},
};

const MIGRATIONS: &[&str] = &[include_str!("../migrations/1.sql")];
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Keeps sessions in PostgreSQL 14 or later. Clones share the connections.
///
/// A decision is committed before it is returned. A session has one writer across all machines, and
/// one whose process has lost its connection cannot append again. Calls block, and need no runtime.
#[derive(Debug, Clone)]
pub struct PostgresStore {
    statuses: StatusSource,
}

impl PostgresStore {
    /// Connects to a libpq URL, and creates or migrates the tables.
    ///
    /// `sslmode` and `sslrootcert` select TLS, which always verifies the certificate and host name.
    pub fn connect(url: &str) -> Result<Self, DatabaseError> {
        let database = Database::new(url)?;
        block_on(database.migrate("sessions", MIGRATIONS))?;
        Ok(Self { statuses: StatusSource::new(database, None) })
    }

    /// A view whose log readers learn of new events from one query for all logs, at most `max_age`
    /// late. It suits a caller that polls thousands of readers.
    #[must_use]
    pub fn with_status_cache(&self, max_age: Duration) -> Self {
        Self { statuses: StatusSource::new(self.database().clone(), Some(max_age)) }
    }

    /// The store's connections.
    pub fn database(&self) -> &Database {
        &self.statuses.database
    }

    fn load_row(&self, id: &SessionId) -> Result<SessionRow, Error> {
        SessionRow::load(self.database(), &LogLocation::Session(id.clone()))
    }

    fn open_reader(&self, row: &SessionRow) -> Result<PostgresReader, Error> {
        PostgresReader::new(self.statuses.clone(), row, None)
    }

    fn read_prefix(
        &self,
        id: &SessionId,
        last: Seq,
        callback: impl FnMut(Event),
    ) -> Result<Summary, Error> {
        let row = self.load_row(id)?;
        if last.0 >= row.event_count {
            return Err(Error::InvalidBoundary { boundary: last, events: row.event_count });
        }
        let mut reader = self.open_reader(&row)?;
        reader.read_until(last.0 + 1, callback)?;
        Ok(reader.into_summary())
    }

    fn create_session(&self, header: Header, seed: &[Event]) -> Result<Session, Error> {
        let insert = concat!(
            "WITH created AS ( \
                 INSERT INTO countersign_sessions (machine, id, generation, header, event_count, checksum, writer) \
                 VALUES ('', $1, 0, $2, cardinality($3::text[]), $4, $5) ON CONFLICT DO NOTHING \
                 RETURNING ",
            session_columns!(),
            " \
             ), inserted AS ( \
                 INSERT INTO countersign_events \
                 SELECT key, number - 1, line FROM created, unnest($3) WITH ORDINALITY AS seed (line, number) \
             ) SELECT *, set_config('synchronous_commit', ",
            durable_commit_mode!(),
            ", true) FROM created"
        );
        let state = State::fold(&header, seed)?;
        let (mut codec, header_line) = LineCodec::encode_header(&header)?;
        let lines =
            seed.iter().map(|event| codec.encode_event(event)).collect::<Result<Vec<_>, _>>()?;
        let connection = block_on(self.database().control.get_connection())?;
        let (id, checksum) = (header.id.as_str().as_bytes(), codec.checksum().cast_signed());
        let row = block_on(self.database().query_optional(
            insert,
            &[&id, &header_line, &lines, &checksum, &connection.writer_id],
        ))?;
        let row = row.ok_or_else(|| Error::AlreadyExists(header.id.clone()))?;
        let lock = WriterLock {
            database: self.database().clone(),
            connection,
            row: SessionRow::from_row(&row),
        };
        self.start_session(lock, header, codec, state)
    }

    fn start_session(
        &self,
        lock: WriterLock,
        header: Header,
        codec: LineCodec,
        state: State,
    ) -> Result<Session, Error> {
        let restrictions = load_restrictions(self.database(), &header.id)?;
        let journal = PostgresJournal::new(lock, header.id.clone(), codec, restrictions);
        Ok(Session::new(header, state, Box::new(journal), Arc::new(SystemAmbient)))
    }

    /// Claims the session unless it has a live writer, or does not exist.
    fn try_lock(
        &self,
        id: &SessionId,
        connection: Arc<ControlConnection>,
    ) -> Result<Option<WriterLock>, Error> {
        // It is durable, so that a crash of the server cannot give one epoch to two writers.
        let claim = concat!(
            "UPDATE countersign_sessions SET writer = $2, epoch = epoch + 1 \
             WHERE id_hash = sha256($1) AND machine = '' AND NOT ",
            has_live_writer!(),
            " \
             RETURNING ",
            session_columns!(),
            ", set_config('synchronous_commit', ",
            durable_commit_mode!(),
            ", true)"
        );
        let row = block_on(
            self.database()
                .query_optional(claim, &[&id.as_str().as_bytes(), &connection.writer_id]),
        )?;
        Ok(row.map(|row| WriterLock {
            database: self.database().clone(),
            connection,
            row: SessionRow::from_row(&row),
        }))
    }
}

impl Store for PostgresStore {
    fn now(&self) -> Timestamp {
        SystemAmbient.now()
    }

    fn create(&self, header: Header) -> Result<Session, Error> {
        let mut seed = Vec::new();
        if let Some(parent) = &header.parent_session
            && let Some(last) = header.seed_length.and_then(|length| length.checked_sub(1))
        {
            self.read_prefix(parent, Seq(last), |event| seed.push(event))?;
        }
        self.create_session(header, &seed)
    }

    fn resume(&self, id: &SessionId, how: Resume) -> Result<Session, Error> {
        let started = Instant::now();
        let lock = loop {
            if let Some(lock) =
                self.try_lock(id, block_on(self.database().control.get_connection())?)?
            {
                break lock;
            }
            // A session that was created or released just after the attempt is tried again.
            if self.is_live(id)? {
                if started.elapsed() >= how.wait {
                    return Err(Error::Locked(id.clone()));
                }
                thread::sleep(LOCK_POLL_INTERVAL);
            }
        };
        let mut reader = self.open_reader(&lock.row)?;
        reader.read_to_end(&lock.row)?;
        let LogDecoder { header, codec, state, .. } = reader.decoder;
        how.recover(self.start_session(lock, header, codec, state)?, false)
    }

    fn read(&self, id: &SessionId, through: Option<Seq>) -> Result<(Header, State), Error> {
        let summary = match through {
            Some(last) => self.read_prefix(id, last, drop)?,
            None => self.verify_log(&self.locate_log(id))?,
        };
        Ok((summary.header, summary.state))
    }

    /// Replicas are not sessions of this store: [`list_logs`](Store::list_logs) includes them.
    fn list(&self) -> Result<Vec<Result<Header, Error>>, Error> {
        let select =
            concat!("SELECT ", session_columns!(), " FROM countersign_sessions WHERE machine = ''");
        let rows = block_on(self.database().query(select, &[]))?;
        Ok(rows.iter().map(|row| Ok(SessionRow::from_row(row).decode_header()?.1)).collect())
    }

    fn follow(&self, id: &SessionId, from: Seq) -> Result<EventStream, Error> {
        let row = self.load_row(id)?;
        let mut decoder = LogDecoder::new(&row)?;
        let (database, runtime) = (self.database().clone(), get_runtime()?);
        let mut subscription = Some(block_on(database.subscribe(format_topic(row.key)))?);
        Ok(Box::pin(async_stream::try_stream! {
            while let Some(mut waiting) = subscription.take() {
                let (database, key, next) = (database.clone(), row.key, decoder.state.events());
                // The consumer may have no runtime. If it drops the stream, the task ends at its next wake-up.
                let (sender, receiver) = tokio::sync::oneshot::channel();
                runtime.spawn(async move {
                    while !sender.is_closed() {
                        match poll_lines(&database, key, next).await {
                            Ok(Some(lines)) if lines.is_empty() => waiting.wait_for_change().await,
                            result => return drop(sender.send((result, waiting))),
                        }
                    }
                });
                let (result, waiting) = receiver.await.map_err(Error::backend("follow the log"))?;
                let Some(lines) = result? else { break };
                subscription = Some(waiting);
                for line in lines {
                    let event = decoder.decode_line(&line)?;
                    if event.seq >= from {
                        yield event;
                    }
                }
            }
        }))
    }

    fn is_live(&self, id: &SessionId) -> Result<bool, Error> {
        let select = concat!(
            "SELECT ",
            has_live_writer!(),
            " FROM countersign_sessions WHERE id_hash = sha256($1) AND machine = ''"
        );
        let row = block_on(self.database().query_optional(select, &[&id.as_str().as_bytes()]))?;
        row.map(|row| row.get(0)).ok_or_else(|| Error::NotFound(id.clone()))
    }

    fn remove(&self, id: &SessionId) -> Result<(), Error> {
        let connection = block_on(self.database().control.get_connection())?;
        let Some(lock) = self.try_lock(id, connection)? else {
            self.load_row(id)?;
            return Err(Error::Locked(id.clone()));
        };
        let mut reader = self.open_reader(&lock.row)?;
        match reader.read_to_end(&lock.row) {
            Err(error @ Error::Damaged { .. }) => tracing::warn!(%error, "removing a corrupt log"),
            result => result?,
        }
        for restriction in Restriction::ALL
            .iter()
            .filter(|restriction| reader.state().has_restriction(**restriction))
        {
            self.record_restriction(id, *restriction)?;
        }
        let delete = "WITH removed AS (DELETE FROM countersign_sessions WHERE key = $1 AND epoch = $2 RETURNING key), \
            lines AS (DELETE FROM countersign_events WHERE session IN (SELECT key FROM removed)) \
            SELECT pg_notify('countersign', $3) FROM removed";
        let SessionRow { key, epoch, .. } = lock.row;
        let removed =
            block_on(self.database().query_optional(delete, &[&key, &epoch, &format_topic(key)]))?;
        removed.map(drop).ok_or_else(|| Error::Locked(id.clone()))
    }

    fn delegate_with_excerpt(&self, parent: &Session, child: SessionId) -> Result<Session, Error> {
        let (header, events) = build_excerpt(parent, child, self.now())?;
        self.create_session(header, &events)
    }

    fn record_restriction(&self, id: &SessionId, restriction: Restriction) -> Result<(), Error> {
        Ok(save_restriction(self.database(), id, restriction)?)
    }

    fn read_restrictions(&self, id: &SessionId) -> Result<BTreeSet<Restriction>, Error> {
        Ok(load_restrictions(self.database(), id)?)
    }

    fn read_events(&self, id: &SessionId, from: Seq, limit: usize) -> Result<Vec<Event>, Error> {
        let row = self.load_row(id)?;
        let end = row.event_count.min(from.0.saturating_add(limit as u64));
        let (mut codec, mut events) = (row.decode_header()?.0, Vec::new());
        // The line before `from` supplies the running checksum.
        let mut next = from.0.saturating_sub(1);
        while from.0 < end && next < end {
            let create_error = |seq, corruption| Error::Damaged {
                path: row.format_name(),
                line: seq + 2,
                corruption,
            };
            let lines = block_on(read_page(self.database(), row.key, next))?;
            if lines.is_empty() {
                return Err(create_error(
                    next,
                    Corruption::Truncated { found: next, written: row.event_count },
                ));
            }
            for line in lines.iter().take((end - next) as usize) {
                if next < from.0 {
                    let checksum = read_checksum(line)
                        .ok_or_else(|| create_error(next, Corruption::Checksum))?;
                    codec = codec.with_checksum(checksum);
                } else {
                    events.push(
                        codec
                            .decode_event(line)
                            .map_err(|corruption| create_error(next, corruption))?,
                    );
                }
                next += 1;
            }
        }
        Ok(events)
    }

    /// The most recently written come first.
    fn list_logs(&self) -> Result<Vec<Result<LogLocation, Error>>, Error> {
        let select =
            "SELECT machine, id, generation FROM countersign_sessions ORDER BY updated_at DESC";
        Ok(block_on(self.database().query(select, &[]))?
            .iter()
            .map(|row| Ok(read_location(row)))
            .collect())
    }

    fn open_log(
        self: Arc<Self>,
        location: &LogLocation,
        kinds: &[EventKind],
    ) -> Result<Box<dyn LogReader>, Error> {
        let row = SessionRow::load(self.database(), location)?;
        Ok(Box::new(PostgresReader::new(self.statuses.clone(), &row, Some(kinds))?))
    }

    fn get_log_revision(&self, location: &LogLocation) -> Result<u64, Error> {
        let row = SessionRow::load(self.database(), location)?;
        Ok(row.checksum)
    }

    fn verify_log(&self, location: &LogLocation) -> Result<Summary, Error> {
        let row = SessionRow::load(self.database(), location)?;
        let mut reader = self.open_reader(&row)?;
        reader.read_to_end(&row)?;
        Ok(reader.into_summary())
    }
}

/// The lines from `from` on, or `None` if the log has been removed.
async fn poll_lines(
    database: &Database,
    key: i64,
    from: u64,
) -> Result<Option<Vec<String>>, DatabaseError> {
    // This restores LISTEN after a lost connection.
    database.control.get_connection().await?;
    let lines = read_page(database, key, from).await?;
    let exists = "SELECT FROM countersign_sessions WHERE key = $1";
    let is_removed = lines.is_empty() && database.query_optional(exists, &[&key]).await?.is_none();
    Ok((!is_removed).then_some(lines))
}

/// The `sum` that ends each line of the log format.
fn read_checksum(line: &str) -> Option<u64> {
    u64::from_str_radix(line.strip_suffix("\"}")?.rsplit_once('"')?.1, 16).ok()
}
