//! Decides what becomes of each line: a function from an [`Input`] to effects.
//!
//! The router performs no I/O and reads no clock. A line that needs a store call's result holds its
//! session's *family* (a top-level session and its subagents) until that result is input. The
//! family's later lines wait in a backlog, and all other traffic continues.
//!
//! Each module uses only those before it in this order: `backlog`, `effects`, `conversation`,
//! `pending`, `state`, `sessions`, `interpretation`, `requests`, `switches`, `prompts`, `forms`,
//! `answers`, `updates`, `exchanges`, `sequencing`, `dispatch`.

mod answers;
mod backlog;
mod conversation;
mod dispatch;
mod effects;
mod exchanges;
mod forms;
mod interpretation;
mod pending;
mod prompts;
mod requests;
mod sequencing;
mod sessions;
mod state;
mod switches;
mod updates;

pub use self::{
    dispatch::Input,
    effects::{HostCall, StoreCall},
    state::Router,
};
