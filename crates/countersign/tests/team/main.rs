//! The team server and its machines, as real processes on a throwaway PostgreSQL server.
//! `cargo xtask postgres` runs them.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod access;
mod approvals;
mod crashes;
mod harness;
mod logs;
#[allow(dead_code, reason = "the CLI's tests use the rest")]
#[path = "../cli/support.rs"]
mod support;
