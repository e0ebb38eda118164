//! Handles each event of the shared hook format.

mod messages;
mod permission_request;
mod pre_tool_use;
mod results;
mod scope;

pub use self::scope::{CallScope, Handler};
