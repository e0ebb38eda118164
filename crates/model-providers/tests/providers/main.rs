//! Each provider's wire format and documented errors, against a server on loopback.

#![allow(clippy::unwrap_used, reason = "a failed unwrap fails the test")]

mod errors;
mod formats;
mod support;
