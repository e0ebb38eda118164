//! The agent's own model as the judge: a second, private copy of the agent that has no tools.
//!
//! An agent is supported only if `interop/session-judge.test.mjs` proves that its model can do nothing
//! there, under a user configuration that allows everything.

mod acp;
mod agent;
mod claude;
mod codex;
mod context;
mod error;
mod gemini;
mod judge;
mod opencode;
mod platform;
mod private_directory;
mod process;
mod project;
mod user_config;

pub use agent::{Route, TerminalHost};
pub use context::JudgeContext;
pub use error::SessionJudgeError;
pub use judge::SessionJudge;
pub use process::INSIDE_JUDGE;
