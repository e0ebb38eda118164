//! Resolves command-line arguments to logs.

use std::{path::Path, sync::Arc};

use anyhow::{Context, bail, ensure};
use approval_audit::{AuditReader, find_logs_by_prefix, scan_logs};
use itertools::Itertools;
use jiff::{Span, ZonedDateTime};
use session_log::{Error, JsonlStore, LogLocation, Store};
use session_log_postgres::PostgresStore;

use super::output::report_errors;
use crate::app::App;

/// The logs that a command reads.
pub struct LogSource {
    pub store: Arc<dyn Store>,
    /// The same store, unless the logs are in a database.
    local_store: Option<Arc<JsonlStore>>,
}

impl LogSource {
    pub fn open(app: &App, database_url: Option<&str>) -> anyhow::Result<Self> {
        Ok(match database_url {
            Some(url) => Self { store: Arc::new(PostgresStore::connect(url)?), local_store: None },
            None => Self { store: app.store.clone(), local_store: Some(app.store.clone()) },
        })
    }

    pub fn is_local(&self) -> bool {
        self.local_store.is_some()
    }

    /// The log that `name` means: a session's id, a file, or the start of exactly one session's id.
    pub fn resolve_log(&self, name: &str) -> anyhow::Result<LogLocation> {
        if let Some(local) = &self.local_store {
            let candidates = [local.path(&name.into()), name.into()];
            if let Some(path) = candidates.into_iter().find(|path| path.exists() && !path.is_dir())
            {
                return Ok(LogLocation::File(path));
            }
        } else {
            // A replica's name starts with its machine.
            let replica = LogLocation::File(name.into());
            match self.store.get_log_revision(&replica) {
                Err(error) if error.is_not_found() => {}
                revision => return Ok(revision.map(|_| replica)?),
            }
        }
        match find_logs_by_prefix(&self.store, name)?.as_slice() {
            [] => bail!(
                "there is no session or log file {name:?}; `countersign log list` shows the sessions"
            ),
            [location] => Ok(location.clone()),
            locations => bail!(
                "{name:?} matches {} logs, such as {}; give more of the id, or the file",
                locations.len(),
                locations.iter().take(2).join(" and "),
            ),
        }
    }

    /// The logs that `names` mean, each once, or else all of Countersign's.
    pub fn resolve_logs(
        &self,
        names: &[String],
    ) -> anyhow::Result<Vec<Result<LogLocation, Error>>> {
        if names.is_empty() {
            return Ok(self.store.list_logs()?);
        }
        let mut listing = Vec::new();
        for name in names {
            // A directory in the current one may have a session's name.
            if let Some(local) = &self.local_store
                && Path::new(name).is_dir()
                && !local.path(&name.as_str().into()).exists()
            {
                listing.extend(JsonlStore::new(name).list_logs()?);
            } else {
                listing.push(Ok(self.resolve_log(name)?));
            }
        }
        let (locations, errors): (Vec<_>, Vec<_>) = listing.into_iter().partition_result();
        let locations = locations.into_iter().unique_by(|location| match location {
            LogLocation::File(path)
                if self.is_local()
                    && let Ok(path) = path.canonicalize() =>
            {
                LogLocation::File(path)
            }
            other => other.clone(),
        });
        Ok(locations.map(Ok).chain(errors.into_iter().map(Err)).collect())
    }

    /// Applies `read_log` to the logs that `names` mean. Returns the results and the warnings printed.
    pub fn scan_named_logs<T: Send>(
        &self,
        names: &[String],
        read_log: impl Fn(AuditReader) -> (T, Result<(), Error>) + Sync,
    ) -> anyhow::Result<(Vec<T>, Vec<String>)> {
        let scan = scan_logs(&self.store, self.resolve_logs(names)?, read_log);
        let warnings = report_errors(&scan.errors);
        ensure!(
            names.is_empty() || !scan.results.is_empty() || warnings.is_empty(),
            "no log could be read; check the paths"
        );
        Ok((scan.results, warnings))
    }
}

/// For clap: the time that lies an age such as `30d` in the past.
pub fn parse_age(age: &str) -> anyhow::Result<approval_core::Timestamp> {
    let span = age.parse::<Span>().ok().filter(|span| !span.is_negative());
    let span = span.context("write a number and a unit, such as 90min, 12h, 30d, 2w, 6mo or 1y")?;
    let time = ZonedDateTime::now().checked_sub(span).context("the age is too large")?;
    Ok(approval_core::Timestamp(time.timestamp().as_millisecond()))
}
