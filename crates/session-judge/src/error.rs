//! Why a session judge gave no reply.

use std::{error::Error, io, iter, path::PathBuf};

use approval_core::{FailureKind, text::clip};
use guardian::ModelError;

/// The most bytes of an agent's own message that are kept.
const MAX_MESSAGE_BYTES: usize = 400;
/// How providers word a rate or usage limit.
const RATE_LIMIT_PHRASES: [&str; 8] = [
    "rate limit",
    "rate_limit",
    "rate-limit",
    "too many requests",
    "usage limit",
    "quota",
    "resource_exhausted",
    "resource has been exhausted",
];

pub(crate) type Result<T, E = SessionJudgeError> = std::result::Result<T, E>;

/// Why a session judge gave no reply.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionJudgeError {
    /// The model was offered a tool, or called one.
    #[error(
        "the judge may use no tools, but there was tool activity ({0}), so its review was discarded"
    )]
    ToolActivity(String),
    /// The provider refused the call because of a rate or usage limit.
    #[error("you have reached the provider's rate limit ({0})")]
    RateLimited(String),
    /// The agent reported another error.
    #[error("{0}")]
    Agent(String),
    /// The agent's process closed its streams. This holds its last line of diagnostics.
    #[error("it exited without answering ({0})")]
    Exited(String),
    /// The agent's output does not have the expected form.
    #[error("{0}")]
    Protocol(&'static str),
    /// A line, the reply, or all output of one call is too large.
    #[error("its output is larger than {limit_bytes} bytes")]
    OutputTooLarge {
        /// The limit that was exceeded.
        limit_bytes: usize,
    },
    /// The settings that remove the agent's tools had no effect.
    #[error(
        "the settings that remove its tools did not reach it, so it was not used; its launcher must pass its arguments and environment on"
    )]
    NotConfined,
    /// A private copy would send the review to another provider than the session uses.
    #[error(
        "{0}, which a private copy would not follow, so nothing was sent; a review needs judgeProvider here"
    )]
    ProviderOverridden(String),
    /// The private copy offers neither the session's model nor `judgeModel`.
    #[error(
        "neither the session's model nor judgeModel is in the agent's user-level configuration, and no other model may see the session"
    )]
    ModelUnavailable,
    /// `HOME` is not among the variables.
    #[error("HOME is not set")]
    NoHomeDirectory,
    /// The agent's configuration cannot be parsed.
    #[error("cannot parse {origin}")]
    InvalidConfig {
        /// The file or variable.
        origin: String,
        /// The parser's error.
        source: Box<dyn Error + Send + Sync>,
    },
    /// An operation on a file or process failed.
    #[error("cannot {operation} {path:?}")]
    Io {
        /// What was attempted.
        operation: &'static str,
        /// The file or program.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// The session's header cannot be read.
    #[error("cannot read the session's working directory")]
    Store(#[from] session_log::Error),
}

impl SessionJudgeError {
    /// The model used, or was offered, `tool`.
    pub fn from_tool_activity(tool: &str) -> Self {
        Self::ToolActivity(clip(tool, 100).into_owned())
    }

    /// An error that the agent reported with `message` and, if it gave one, the provider's HTTP `status`.
    pub fn from_agent_message(message: &str, status: Option<u64>) -> Self {
        let clipped = clip(message, MAX_MESSAGE_BYTES).into_owned();
        if is_rate_limit(message, status) {
            Self::RateLimited(clipped)
        } else {
            Self::Agent(clipped)
        }
    }

    /// The failure of the judge `model_name`. Agents retry for themselves, so it asks for no retry.
    pub fn to_model_error(&self, model_name: &str) -> ModelError {
        if let Self::ToolActivity(_) = self {
            return ModelError::new(FailureKind::ToolActivity, self.to_string());
        }
        let causes = iter::successors(Some(self as &dyn Error), |&error| error.source());
        let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        ModelError::new(FailureKind::Provider, format!("{model_name} could not review: {message}"))
    }

    pub(crate) fn from_io(
        operation: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { operation, path: path.into(), source }
    }
}

pub(crate) fn is_rate_limit(message: &str, status: Option<u64>) -> bool {
    let message = message.to_lowercase();
    status == Some(429) || RATE_LIMIT_PHRASES.iter().any(|phrase| message.contains(phrase))
}

/// Fails if the error that an agent is about to retry is a rate limit, which would outlast the review.
pub(crate) fn reject_rate_limit(message: &str, status: Option<u64>) -> Result<()> {
    if is_rate_limit(message, status) {
        Err(SessionJudgeError::from_agent_message(message, status))
    } else {
        Ok(())
    }
}
