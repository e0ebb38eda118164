//! Failures of the database itself.

use std::time::Duration;

/// The database could not be used. No message contains the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DatabaseError {
    /// The URL or its TLS settings are invalid.
    #[error("the database URL is invalid")]
    Config(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// No connection is available.
    #[error("cannot connect to the database")]
    Pool(#[from] deadpool_postgres::PoolError),
    /// A statement or its connection failed.
    #[error(transparent)]
    Query(#[from] tokio_postgres::Error),
    /// The database did not reply.
    #[error("the database did not reply within {0:?}")]
    Timeout(Duration),
    /// The runtime's threads could not be started.
    #[error("cannot start the database runtime")]
    Runtime(#[source] std::io::Error),
    /// A later release has migrated the database.
    #[error(
        "the {component} schema has version {found}, and this release supports up to {supported}"
    )]
    NewerSchema {
        /// The set of tables.
        component: &'static str,
        /// Its version in the database.
        found: usize,
        /// The number of migrations that this release has.
        supported: usize,
    },
    /// The session's lock was lost, or an earlier write has an unknown result.
    #[error("this process is no longer the session's writer")]
    LostLock,
}

impl From<DatabaseError> for session_log::Error {
    fn from(error: DatabaseError) -> Self {
        Self::backend("use PostgreSQL")(error)
    }
}
