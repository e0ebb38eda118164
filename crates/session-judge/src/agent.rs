//! The supported agents, and one call of an agent's model.

use guardian::Reply;

use crate::error::{Result, SessionJudgeError};

/// The longest reply that is accepted. A verdict takes a few hundred bytes.
pub(crate) const MAX_REPLY_BYTES: usize = 1 << 20;

/// The agents whose model is proved harmless as a judge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agent {
    ClaudeAdapter,
    ClaudeHeadless,
    Codex,
    Gemini,
    OpenCode,
}

/// An agent that runs in a terminal, and whose program can be started as a judge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TerminalHost {
    /// `claude`.
    ClaudeCode,
    /// `codex`.
    Codex,
}

/// Where a session's own model calls go, as far as that is known.
#[derive(Debug, Clone, Default)]
pub struct Route {
    /// The model, as the agent names it.
    pub model: Option<String>,
    /// The provider, for an agent that names it apart from the model.
    pub provider: Option<String>,
}

/// One call of the model.
pub(crate) struct ModelCall<'a> {
    pub system: &'a str,
    pub text: &'a str,
    pub judge_model: Option<&'a str>,
    pub route: Route,
}

/// Appends `text` to `reply`, within [`MAX_REPLY_BYTES`].
pub(crate) fn append_reply_text(reply: &mut Reply, text: &str) -> Result<()> {
    if reply.text.len() + text.len() > MAX_REPLY_BYTES {
        return Err(SessionJudgeError::OutputTooLarge { limit_bytes: MAX_REPLY_BYTES });
    }
    reply.text.push_str(text);
    Ok(())
}
