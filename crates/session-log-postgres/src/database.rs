//! The connection pool, notifications and schema migrations.

use std::{collections::HashSet, fmt, sync::Arc};

use approval_core::{Restriction, SessionId};
use deadpool_postgres::{Manager, Pool, Runtime};
use parking_lot::Mutex;
use tokio_postgres::{Row, error::SqlState, types::ToSql};

use crate::{
    config::{CONNECT_TIMEOUT, parse_url},
    control::{Control, Subscription, lock_class},
    error::DatabaseError,
    runtime::run_operation,
};

const POOL_SIZE: usize = 16;

/// A pool of up to 16 connections, and one more for locks and notifications. Clones share them.
///
/// Other crates can keep their own tables through it.
#[derive(Clone)]
pub struct Database {
    pool: Pool,
    pub(crate) control: Arc<Control>,
    /// The restrictions that wait for the database to be reachable again.
    pub(crate) unsaved_restrictions: Arc<Mutex<HashSet<(SessionId, Restriction)>>>,
}

impl Database {
    pub(crate) fn new(url: &str) -> Result<Self, DatabaseError> {
        let (config, tls) = parse_url(url).map_err(DatabaseError::Config)?;
        let pool = Pool::builder(Manager::new(config.clone(), tls.clone()))
            .max_size(POOL_SIZE)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_TIMEOUT))
            .build()
            .map_err(|error| DatabaseError::Config(error.into()))?;
        Ok(Self {
            pool,
            control: Arc::new(Control::new(config, tls)),
            unsaved_restrictions: Arc::default(),
        })
    }

    /// Runs one statement as its own transaction, with a timeout of 30 seconds.
    pub async fn query(
        &self,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>, DatabaseError> {
        run_operation(async {
            let client = self.pool.get().await?;
            Ok(client.query(&client.prepare_cached(sql).await?, parameters).await?)
        })
        .await
    }

    /// The same as [`query`](Self::query), for a statement that returns at most one row.
    pub async fn query_optional(
        &self,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Option<Row>, DatabaseError> {
        Ok(self.query(sql, parameters).await?.pop())
    }

    /// Subscribes to `topic`. Subscribe first, then read the state, so that no change is missed.
    pub async fn subscribe(&self, topic: String) -> Result<Subscription, DatabaseError> {
        run_operation(self.control.subscribe(topic)).await
    }

    /// Notifies the subscribers of `topic` in every process, in the background.
    pub fn publish(&self, topic: String) {
        self.control.publish(topic);
    }

    /// Applies those of `migrations` that the database lacks, in one transaction. Several processes
    /// may do so at once. A current schema needs no privilege other than reading.
    pub async fn migrate(
        &self,
        component: &'static str,
        migrations: &[&str],
    ) -> Result<(), DatabaseError> {
        run_operation(self.apply_migrations(component, migrations)).await
    }

    async fn apply_migrations(
        &self,
        component: &'static str,
        migrations: &[&str],
    ) -> Result<(), DatabaseError> {
        const READ_VERSION: &str =
            "SELECT coalesce(max(version), 0) FROM countersign_migrations WHERE component = $1";
        let list_pending = |row: Row| {
            let found = row.try_get::<_, i32>(0)? as usize;
            let supported = migrations.len();
            migrations.get(found..).ok_or(DatabaseError::NewerSchema {
                component,
                found,
                supported,
            })
        };
        let mut client = self.pool.get().await?;
        match client.query_one(READ_VERSION, &[&component]).await {
            Ok(row) => {
                if list_pending(row)?.is_empty() {
                    return Ok(());
                }
            }
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {}
            Err(error) => return Err(error.into()),
        }
        let transaction = client.transaction().await?;
        let setup = concat!(
            "SELECT pg_advisory_xact_lock(",
            lock_class!(),
            ", 0); \
             CREATE TABLE IF NOT EXISTS countersign_migrations ( \
                 component text NOT NULL, version integer NOT NULL, PRIMARY KEY (component, version))"
        );
        transaction.batch_execute(setup).await?;
        let pending = list_pending(transaction.query_one(READ_VERSION, &[&component]).await?)?;
        let first_version = (migrations.len() - pending.len() + 1) as i32;
        for (version, migration) in (first_version..).zip(pending) {
            tracing::info!(component, version, "migrating the schema");
            transaction.batch_execute(migration).await?;
            let record = "INSERT INTO countersign_migrations VALUES ($1, $2)";
            transaction.execute(record, &[&component, &version]).await?;
        }
        Ok(transaction.commit().await?)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Database")
            .field("pool", &self.pool.status())
            .finish_non_exhaustive()
    }
}
