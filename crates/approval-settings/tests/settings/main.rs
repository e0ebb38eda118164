//! Tests of the public API, each in a temporary directory.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod editing;
mod fuzz;
mod layers;
mod locations;
mod parsing;
mod reloading;
mod support;
