//! Tests of the real binary, each in a home and a workspace of its own.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod check;
mod doctor;
mod eval;
mod frame;
mod fuzz_hook;
mod fuzz_log;
mod history;
mod hook;
mod init;
mod judge_server;
mod log_checks;
mod log_prune;
mod log_read;
mod panel;
mod precedents;
mod proxy;
mod review;
mod settings;
mod support;
