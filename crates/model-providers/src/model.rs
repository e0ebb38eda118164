//! The interface between the judge and whatever serves its model.

use std::time::Duration;

use approval_core::{FailureKind, SessionId, Tokens};
use futures::future::BoxFuture;
use serde_json::{Value, json};

/// What [`Model::complete`] returns.
pub type ModelFuture<'a> = BoxFuture<'a, Result<Reply, ModelError>>;

/// A language model that can serve as the judge.
///
/// The minimal implementation is to send [`Prompt::system`] and [`Prompt::text`], and to return
/// [`Reply::text`]: the system text tells the model how to ask for look-ups in words. A model with
/// function calling may also offer [`Tool::ALL`] and return [`Reply::calls`].
pub trait Model: Send + Sync {
    /// What the log calls the model when the settings name none.
    fn name(&self) -> String;

    /// Makes one call. The future is dropped at the deadline, and when the request is withdrawn.
    fn complete<'a>(&'a self, prompt: &'a Prompt) -> ModelFuture<'a>;
}

/// One call of the judge's model. It is whole at every step, so a model needs no memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prompt {
    /// The session whose request is under review.
    pub session: SessionId,
    /// The `judgeModel` setting.
    pub model: Option<String>,
    /// The judge's instructions. They change only with the settings.
    pub system: String,
    /// The one user message, in parts. Later reviews repeat all but the last part, so a cache
    /// breakpoint belongs before it.
    pub evidence: Vec<String>,
    /// The earlier steps of this review.
    pub rounds: Vec<Round>,
}

/// A reply that asked for look-ups, and their results.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Round {
    /// The reply. It has no `calls` if it asked in words.
    pub reply: Reply,
    /// One result for each look-up, in order.
    pub results: Vec<String>,
}

impl Round {
    /// The results as one block of text.
    pub fn text(&self) -> String {
        format!(">>> LOOKUPS START\n{}\n>>> LOOKUPS END\n", self.results.join("\n"))
    }
}

impl Prompt {
    /// Everything but the system text, as one message.
    pub fn text(&self) -> String {
        let mut text = self.evidence.concat();
        text.extend(self.rounds.iter().map(Round::text));
        text
    }
}

/// What a model said. Its hidden reasoning is only in `native`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// The visible text.
    pub text: String,
    /// The functions that it called.
    pub calls: Vec<ToolCall>,
    /// Whether it stopped before it was done. Nothing is then taken from it.
    pub truncated: bool,
    /// What the call used.
    pub tokens: Tokens,
    /// Whatever the model needs in order to send this reply back, such as signed reasoning.
    pub native: Value,
}

impl Reply {
    /// A whole reply of text alone.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// One function call by a model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCall {
    /// The provider's name for the call.
    pub id: String,
    /// The function, which need not exist.
    pub name: String,
    /// Its arguments.
    pub arguments: Value,
}

/// Why a call gave no reply. The request then goes to the next answerer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    /// The kind of cause.
    pub kind: FailureKind,
    /// The cause and what to do about it. It is logged, so it must hold no key.
    pub message: String,
    /// The minimum delay before another attempt, or `None` if one would not help.
    pub retry_after: Option<Duration>,
}

impl ModelError {
    /// A failure that is not retried.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    /// The same failure, to be retried after `delay` or the judge's own back-off, whichever is longer.
    #[must_use]
    pub fn retry_after(self, delay: Duration) -> Self {
        Self { retry_after: Some(delay), ..self }
    }
}

/// The judge's look-ups. None writes, runs anything or uses the network.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// The start of a file inside the workspace.
    ReadFile,
    /// The names in a directory inside the workspace.
    ListDir,
    /// What is at any path.
    StatPath,
}

impl Tool {
    /// Every tool.
    pub const ALL: [Self; 3] = [Self::ReadFile, Self::ListDir, Self::StatPath];

    /// The name that a model calls it by.
    pub const fn name(self) -> &'static str {
        match self {
            Self::ReadFile => "read_file",
            Self::ListDir => "list_dir",
            Self::StatPath => "stat_path",
        }
    }

    /// What a model is told about it.
    pub const fn description(self) -> &'static str {
        match self {
            Self::ReadFile => "Reads the start of a text file inside the workspace.",
            Self::ListDir => "Lists a directory inside the workspace.",
            Self::StatPath => "Says whether a path exists, what it is and where it leads.",
        }
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(self) -> Value {
        let path = json!({"type": "string", "description": "Absolute, or from the workspace."});
        json!({"type": "object", "properties": {"path": path}, "required": ["path"]})
    }
}
