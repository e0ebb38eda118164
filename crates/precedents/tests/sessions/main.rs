//! Generated sessions, checked against a second statement of the rules.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod cases;
mod properties;
mod simulation;
mod steps;
