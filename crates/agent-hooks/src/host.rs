//! The hosts that call `countersign hook`, and the entries that register it with each.

use serde_json::{Value, json};

/// Maximum time a hook waits at an open prompt for an answer from the inbox.
pub(crate) const PROMPT_TIMEOUT_SECONDS: u32 = 24 * 60 * 60;

/// The host's timeout for a hook that may run a review or wait for the approver.
const REVIEW_TIMEOUT_SECONDS: u32 = 60 * 60;

const REVIEW_STATUS: &str = "Countersign is reviewing";

/// A terminal agent with command hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// Claude Code.
    ClaudeCode,
    /// Codex.
    Codex,
    /// Qwen Code.
    Qwen,
}

/// One entry of a host's hook configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookEntry {
    /// The host's name for the event.
    pub event: &'static str,
    /// The tools that the entry applies to. `None` means all.
    pub matcher: Option<&'static str>,
    /// How long the host lets the hook run. `None` leaves the host's default.
    pub timeout_seconds: Option<u32>,
    /// What the host shows while the hook runs.
    pub status_message: Option<&'static str>,
    /// Whether no request can be decided without the entry. The others complete the log, or make
    /// rules bind where the host does not prompt.
    pub is_required: bool,
}

impl HookEntry {
    const fn new(event: &'static str) -> Self {
        Self {
            event,
            matcher: None,
            timeout_seconds: None,
            status_message: None,
            is_required: false,
        }
    }

    const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    const fn with_timeout(self, seconds: u32) -> Self {
        Self { timeout_seconds: Some(seconds), ..self }
    }

    const fn with_review_status(self) -> Self {
        Self { status_message: Some(REVIEW_STATUS), ..self.with_timeout(REVIEW_TIMEOUT_SECONDS) }
    }

    /// The handler object that runs `command`.
    ///
    /// It has no `onFailure`: a hook that fails answers for itself, and a missing binary must leave
    /// the host's own prompt.
    pub fn build_handler(&self, command: &str) -> Value {
        let mut handler = json!({"type": "command", "command": command});
        if let Some(seconds) = self.timeout_seconds {
            handler["timeout"] = seconds.into();
        }
        if let Some(message) = self.status_message {
            handler["statusMessage"] = message.into();
        }
        handler
    }
}

const CLAUDE_CODE_ENTRIES: &[HookEntry] = &[
    HookEntry::new("UserPromptSubmit").required(),
    HookEntry::new("PreToolUse").with_review_status(),
    HookEntry::new("PermissionRequest").required().with_timeout(PROMPT_TIMEOUT_SECONDS),
    HookEntry::new("PermissionDenied"),
    HookEntry::new("PostToolUse"),
    HookEntry::new("PostToolUseFailure"),
    HookEntry::new("PostToolBatch"),
    HookEntry::new("Interrupt"),
    HookEntry::new("SessionEnd"),
];

const CODEX_ENTRIES: &[HookEntry] = &[
    HookEntry::new("UserPromptSubmit").required(),
    HookEntry::new("PreToolUse").with_timeout(REVIEW_TIMEOUT_SECONDS),
    HookEntry::new("PermissionRequest").required().with_review_status(),
    HookEntry::new("PostToolUse"),
    HookEntry::new("Interrupt"),
    HookEntry::new("Stop"),
];

const QWEN_ENTRIES: &[HookEntry] = &[
    HookEntry::new("UserPromptSubmit").required(),
    HookEntry::new("PreToolUse").with_timeout(QWEN_TIMEOUT_SECONDS),
    HookEntry::new("PermissionRequest")
        .required()
        .with_review_status()
        .with_timeout(QWEN_TIMEOUT_SECONDS),
    HookEntry::new("PostToolUse"),
    HookEntry::new("PostToolUseFailure"),
    HookEntry::new("PostToolBatch"),
];

/// Qwen Code reads a `timeout` of 1000 or more as milliseconds.
const QWEN_TIMEOUT_SECONDS: u32 = 900;

impl Host {
    /// The host's name after `countersign hook` and `countersign init`, and in a log's header.
    pub const fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Qwen => "qwen",
        }
    }

    /// The entries that the host's configuration needs.
    pub const fn hook_entries(self) -> &'static [HookEntry] {
        match self {
            Self::ClaudeCode => CLAUDE_CODE_ENTRIES,
            Self::Codex => CODEX_ENTRIES,
            Self::Qwen => QWEN_ENTRIES,
        }
    }
}
