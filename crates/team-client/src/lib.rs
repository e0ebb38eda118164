//! Sends a machine's session logs to a team server, and relays its approvers' answers.
//!
//! No decision waits for this crate. Requests are logged locally, and a [`LogSender`] later copies
//! the new lines. The [`TeamAgent`] does that in the background, and also offers the local inbox's
//! waiting requests to the server. The futures need a tokio runtime with I/O and timers.

mod agent;
mod client;
mod cursor;
mod error;
pub mod protocol;
mod relay;
mod sender;

pub use self::{
    agent::{AgentLock, TeamAgent},
    client::TeamClient,
    cursor::SendProgress,
    error::Error,
    sender::LogSender,
};
