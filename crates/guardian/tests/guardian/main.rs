//! The guardian behind a real service, with scripted models.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod answers;
mod failures;
mod fuzz;
#[cfg(unix)]
mod lookups;
mod masking;
#[cfg(all(unix, feature = "git"))]
mod precedents;
#[cfg(unix)]
mod staleness;
mod support;
mod transcript;
mod verdicts;
