//! Why a proof failed.

use std::fmt::Display;

use approval_core::text::{clip, visible_line};
use shell_syntax::SyntaxError;

/// Maximum number of bytes of the agent's text in one quotation.
const MAX_QUOTED_BYTES: usize = 120;

pub(crate) type Proof<T = ()> = Result<T, ProofFailure>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// The screen cannot prove it. An `allow` rule may still cover it.
    Unproved,
    /// It may print a secret, or a file that the user hid from the agent.
    Secret,
    /// A `deny` or `ask` rule may match.
    Restricted,
    /// It accesses Countersign's own files.
    SelfAccess,
}

#[derive(Debug)]
pub(crate) struct ProofFailure {
    pub kind: FailureKind,
    reason: String,
    /// The innermost simple command that failed.
    command: Option<String>,
}

impl ProofFailure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { kind: FailureKind::Unproved, reason: reason.into(), command: None }
    }

    /// A failure that quotes the agent's `text`, followed by `reason`.
    pub fn at(text: &str, reason: impl Display) -> Self {
        Self::new(format!("{} {reason}", quote_text(text)))
    }

    pub fn self_access(text: &str) -> Self {
        Self::at(text, "names Countersign's own settings, logs or panel")
            .with_kind(FailureKind::SelfAccess)
    }

    pub fn with_kind(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    pub fn with_command(mut self, format_command: impl FnOnce() -> String) -> Self {
        self.command.get_or_insert_with(format_command);
        self
    }

    pub fn has_command(&self) -> bool {
        self.command.is_some()
    }

    pub fn is_self_access(&self) -> bool {
        self.kind == FailureKind::SelfAccess
    }

    pub fn into_reason(self) -> String {
        match self.command.as_deref().map(quote_text) {
            Some(command) if !self.reason.starts_with(&command) => {
                format!("in {command}: {}", self.reason)
            }
            _ => self.reason,
        }
    }
}

impl From<SyntaxError> for ProofFailure {
    fn from(error: SyntaxError) -> Self {
        Self::new(error.to_string())
    }
}

/// Fails at `text` with `reason` unless `condition` is true.
pub(crate) fn require(condition: bool, text: &str, reason: &str) -> Proof {
    if condition { Ok(()) } else { Err(ProofFailure::at(text, reason)) }
}

pub(crate) fn quote_text(text: &str) -> String {
    format!("`{}`", visible_line(&clip(text, MAX_QUOTED_BYTES)))
}
