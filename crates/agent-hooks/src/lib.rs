//! The hook and plugin protocols of terminal agents.
//!
//! A host starts one process for each event. [`answer_hook`] reads the event, appends it to the
//! session's log, runs a request if the event needs one, and writes the host's reply. No state is
//! kept outside the log. [`answer_dsh`] does the same for the DeepSeek Harness plugin.
//!
//! ```
//! use std::sync::Arc;
//!
//! use agent_hooks::{HookContext, Host, answer_hook};
//! use approval_settings::{Environment, Home};
//! use serde_json::json;
//! use session_log::JsonlStore;
//!
//! let (user, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let environment = Environment::new([("HOME", user.path())]);
//! let home = Home::locate(&environment)?;
//! let store = Arc::new(JsonlStore::new(home.sessions()));
//! let context = HookContext::new(environment, home, store);
//!
//! let input = json!({
//!     "session_id": "example", "cwd": workspace.path(), "hook_event_name": "PermissionRequest",
//!     "tool_name": "Bash", "tool_input": {"command": "pwd"},
//! });
//! let mut output = Vec::new();
//! answer_hook(Host::Codex, &context, input.to_string().as_bytes(), &mut output)?;
//! assert!(String::from_utf8(output)?.contains(r#""behavior":"allow""#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod approvals;
mod context;
mod conversation;
mod dialect;
mod dsh;
mod error;
mod handler;
mod hook;
mod host;
mod inbox;
mod input;
mod open_calls;
mod opencode;
mod prompt;
mod questions;
mod reply;
mod transcript;

pub use self::{
    context::{BEHIND_PROXY, HookContext},
    dsh::{answer_dsh, list_dsh_settings_files},
    error::{HookError, InputError},
    hook::answer_hook,
    host::{HookEntry, Host},
    opencode::{OPENCODE_PLUGIN, answer_opencode},
    reply::Diagnostic,
};
