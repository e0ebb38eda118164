//! One table for each agent.

pub mod claude_code;
pub mod codex;
mod definition;
pub mod dsh;
pub mod gemini;
pub mod opencode;
pub mod qwen;

pub use definition::{Table, parse_prefixed_mcp_name};
