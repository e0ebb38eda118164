//! The `countersign` program: settings file, wiring, hooks and panel.
//!
//! This library exists so that the reference pages and benchmarks can be made from the program's
//! real types. It has no stable API: use `approval-core`, `session-log`, `guardian` or `acp-bridge`.

mod app;
mod check;
mod cli;
mod diagnostics;
mod doctor;
mod dsh_ui;
mod eval;
mod hook;
mod init;
mod log;
mod panel;
mod platform;
mod proxy;
mod review;
mod serve;
mod team;
mod token;

pub use approval_settings as settings;
pub use cli::{command, main};
pub use dsh_ui::DSH_PLUGIN;
