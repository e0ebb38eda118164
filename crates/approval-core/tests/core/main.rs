//! Scenarios and properties of the approval core, through its public API.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod answerers;
mod background;
mod consumers;
mod dependencies;
mod evidence;
mod fold;
mod invariants;
mod json;
mod masking;
mod model;
mod properties;
mod requests;
mod shapes;
mod support;
mod texts;
