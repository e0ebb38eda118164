//! Why a hook call produced no decision.

use std::{error::Error, io, iter, path::PathBuf, str::Utf8Error};

/// A hook call failed, and granted nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HookError {
    /// The host's input is invalid.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The session's log cannot be opened.
    #[error(transparent)]
    Store(#[from] session_log::Error),
    /// An event cannot be appended.
    #[error(transparent)]
    Session(#[from] approval_core::Error),
    /// The session's log cannot be replayed.
    #[error(transparent)]
    Journal(#[from] approval_core::JournalError),
    /// The reply cannot be written.
    #[error("cannot write the reply")]
    Output(#[source] io::Error),
    /// The runtime that waits for the inbox cannot be started.
    #[error("cannot start the async runtime")]
    Runtime(#[source] io::Error),
    /// A headless job has ended, in which these calls were stopped. It is reported as a failure because
    /// a failed SessionEnd is the only hook whose text `claude --print` prints.
    #[error("these calls did not run: {}", .0.join("; "))]
    Refusals(Vec<String>),
    /// The hook panicked.
    #[error("the hook panicked")]
    Panic,
}

/// What is wrong with a host's input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// Reading failed.
    #[error("cannot read the input")]
    Read(#[source] io::Error),
    /// It exceeds the size limit.
    #[error("the input is over the limit of {limit_mebibytes} MiB")]
    TooLarge {
        /// The limit.
        limit_mebibytes: u64,
    },
    /// It is not UTF-8.
    #[error("the input is not UTF-8")]
    Encoding(#[source] Utf8Error),
    /// It is not the JSON that was expected.
    #[error("the input is not {expected}")]
    Json {
        /// The kind of value that was expected.
        expected: &'static str,
        /// The parser's error.
        source: serde_json::Error,
    },
    /// A required field is missing or empty.
    #[error("the input's {0} is missing or empty")]
    MissingField(&'static str),
    /// The working directory is not absolute.
    #[error("the input's cwd, {0:?}, is not an absolute path")]
    RelativeDirectory(PathBuf),
    /// The event is not one that Countersign handles.
    #[error("the event {0:?} is not supported")]
    UnsupportedEvent(String),
}

/// `error` and its sources, separated by colons.
pub(crate) fn format_causes(error: &dyn Error) -> String {
    let causes = iter::successors(Some(error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
