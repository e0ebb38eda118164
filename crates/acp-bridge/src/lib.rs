//! Answers the permission requests of the Agent Client Protocol (ACP) through an
//! [`approval_core::Service`], so that each is decided once and logged before it takes effect.
//!
//! - [`proxy`] runs between an editor and any ACP agent. It relays each line byte for byte unless
//!   it must change it, records the conversation, determines what each request would do, and asks
//!   the editor only what the service's answerers pass on.
//! - [`ClientAnswerer`] is for authors of agents: it puts a service's questions to the agent's own
//!   client. `examples/agent.rs` uses it with the official Rust SDK.

mod agent_options;
mod approval_mode;
mod bridge;
mod call_tracker;
mod client_answerer;
mod content;
mod dialect;
mod form;
mod host;
mod json;
mod logs;
mod markdown;
mod message_buffer;
mod messages;
mod permission_options;
mod proxy;
mod router;
#[cfg(test)]
mod scenarios;
mod store_call;
mod tool_call;
mod wire;

pub use client_answerer::{Client, ClientAnswerer};
pub use host::{Config, Host, Notices};
pub use proxy::{Error, proxy};
pub use wire::MAX_LINE_BYTES;
