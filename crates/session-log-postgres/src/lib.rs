//! Keeps the logs of [`approval_core`] sessions in PostgreSQL.
//!
//! [`PostgresStore`] is a [`Store`](session_log::Store) that any number of processes and machines
//! can share. It also holds read-only [replicas](PostgresStore::append_replica) of logs that were
//! written elsewhere.
//!
//! ```no_run
//! use approval_core::{ApprovalPolicy, Header};
//! use session_log::Store;
//! use session_log_postgres::PostgresStore;
//!
//! let store = PostgresStore::connect("postgres://app@db.example.com/agents?sslmode=require")?;
//! let session = store.create(Header::new("demo".into(), store.now()))?;
//! session.set_policy(ApprovalPolicy::Never)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalog;
mod config;
mod control;
mod database;
mod error;
mod journal;
mod reader;
mod replica;
mod restrictions;
mod runtime;
mod store;

pub use self::{
    control::Subscription,
    database::Database,
    error::DatabaseError,
    replica::{LogTotals, ReplicaBatch, ReplicaError},
    store::PostgresStore,
};
