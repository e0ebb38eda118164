//! `countersign hook`, given what the real hosts send.

mod actions;
mod answers;
mod dsh;
mod failures;
mod inbox;
pub mod overlap;
mod permission_request;
mod pre_tool_use;
mod prompts;
mod results;
mod support;
