//! Maps each agent's tool calls to approval requests, and reads the agent's own permission rules.
//!
//! Each [`Agent`] has one table, which the proxy and the hooks share, so a call means the same at
//! every entry point. The tables perform no I/O: the caller supplies a [`CallContext`].
//!
//! ```
//! use agent_tools::{Agent, CallContext};
//! use approval_core::Operation;
//! use serde_json::json;
//!
//! let context = CallContext::new("/work/shop");
//! let request = Agent::ClaudeCode.build_request("Bash", json!({"command": "ls"}), &context);
//! assert_eq!(request.action.unwrap().operation, Operation::Shell { command: "ls".into() });
//!
//! let request = Agent::ClaudeCode.build_request("ExitPlanMode", json!({"plan": "…"}), &context);
//! assert!(request.person_only.is_some());
//! ```

mod agent;
mod context;
pub mod host_rules;
mod interpretation;
mod patch;
mod paths;
mod tables;
mod tool;

pub use agent::Agent;
pub use context::CallContext;
pub use interpretation::Interpretation;
pub use paths::resolve_directories;
pub use tables::parse_prefixed_mcp_name;
pub use tool::HumanOnlyReason;
