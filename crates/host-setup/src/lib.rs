//! Adds Countersign to the configuration files of editors and terminal agents, and inspects them.
//!
//! An edit preserves comments and layout, never removes what it did not write, and is saved after a
//! backup. A file that the host would parse differently is refused.

mod backup;
mod codex;
mod editor;
mod error;
mod hook_command;
mod hooks;
mod json_file;
mod mode;
mod opencode;
mod setup;

pub use self::{
    backup::write_with_backup,
    codex::{CODEX_REQUIREMENTS_PATH, CodexConfig, query_trusted_hooks},
    editor::Editor,
    error::Error,
    hooks::{HookFile, InstalledHook},
    json_file::{JsonFile, Syntax},
    mode::{
        CLAUDE_MANAGED_SETTINGS_PATH, HookBlocker, HostSettings, PermissionMode, ReviewCoverage,
    },
    opencode::{OpenCodePlugin, PluginStatus},
    setup::{Edit, Setup},
};
