//! Turns, messages and tool calls. They are read in each of dsh's shapes and written in its first.

use serde::{Deserialize, Serialize};

use crate::CallId;

/// The agent began to work. Approval can be asked only inside a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TurnStart {
    /// The turn's number, from 1.
    pub turn: u64,
}

/// The agent stopped working.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TurnEnd {
    /// The turn's number.
    pub turn: u64,
    /// Why it ended.
    pub reason: EndReason,
}

/// Why a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum EndReason {
    /// The agent finished.
    Completed,
    /// The person stopped it.
    Aborted,
    /// The agent failed.
    Error,
    /// The model reached its token limit.
    MaxTokens,
    /// The prompt was refused.
    Rejected,
    /// The writer stopped before the turn did.
    Interrupted,
    /// A reason that this release does not know.
    #[serde(other)]
    Other,
}

/// The model's system prompt was set. Its last policy marker is what the model knows of the policy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RequestHeader {
    /// What is sent ahead of the conversation.
    pub header: PromptHeader,
}

/// What is sent to the model ahead of the conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PromptHeader {
    /// The system prompt, or the part of it that the writer knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
}

/// One part of a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Block {
    /// Words of the message's author.
    Text {
        /// The words.
        text: String,
    },
    /// A file, link or image that came with the message. Its author did not write it.
    Attachment {
        /// Its name, address or media type.
        name: String,
        /// Its text, possibly clipped.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    },
    /// Hidden reasoning, a tool call, or a kind that this release does not know.
    #[serde(other)]
    Other,
}

impl Block {
    /// A block of words.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    /// The words in `blocks`, without attachments, one block to a line.
    pub fn words(blocks: &[Self]) -> String {
        let words = blocks.iter().filter_map(|block| match block {
            Self::Text { text } => Some(text.as_str()),
            Self::Attachment { .. } | Self::Other => None,
        });
        words.collect::<Vec<_>>().join("\n")
    }
}

/// Who wrote a message that has the user's role.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Source {
    /// The person. In a delegated session's own events, dsh also marks the parent agent's prompt so.
    User,
    /// A part of the host.
    Plugin {
        /// Its name. Policy notices come from `user-approval`.
        #[serde(default)]
        plugin: String,
    },
    /// The agent, repeating its history of a session that was never logged here.
    Replay,
    /// Another agent.
    Agent,
    /// Not known to be the person.
    #[default]
    #[serde(other)]
    Other,
}

/// A message in the user's role: at a turn's start, or in its middle as `steering/message`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UserMessage {
    /// What the model was sent.
    pub content: Vec<Block>,
    /// Who wrote it.
    #[serde(default)]
    pub source: Source,
    /// Present when the host added text of its own to `content`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub envelope: Option<Envelope>,
}

/// Separates an author's part of a message from what the host added.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// The author's part.
    #[serde(default)]
    pub display_content: Vec<Block>,
}

impl UserMessage {
    /// A message of plain words.
    pub fn new(source: Source, text: impl Into<String>) -> Self {
        Self { content: vec![Block::text(text)], source, envelope: None }
    }

    /// The blocks that `source` is the author of.
    pub fn authored(&self) -> &[Block] {
        self.envelope.as_ref().map_or(&self.content, |envelope| &envelope.display_content)
    }
}

/// A whole message from the agent's model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "shapes::Assistant")]
#[cfg_attr(feature = "schema", schemars(!try_from))]
pub struct AssistantMessage {
    /// Its content.
    pub content: Vec<Block>,
}

/// The agent's model called a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    /// Names the call.
    pub call_id: CallId,
    /// The tool.
    pub name: String,
    /// The arguments as JSON text, possibly clipped.
    pub arguments: String,
}

/// A tool call ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", try_from = "shapes::Result")]
#[cfg_attr(feature = "schema", schemars(!try_from))]
pub struct ToolResult {
    /// The call.
    pub call_id: CallId,
    /// Its output, possibly clipped.
    pub content: Vec<Block>,
    /// Whether it failed or was refused.
    pub is_error: bool,
}

/// Later dsh releases nest under `message` what the first ones keep at the top.
mod shapes {
    use serde::Deserialize;

    use super::{AssistantMessage, Block, CallId, ToolResult};

    #[derive(Deserialize)]
    pub struct Message<T> {
        content: Vec<T>,
    }

    #[derive(Deserialize)]
    pub struct Assistant {
        content: Option<Vec<Block>>,
        message: Option<Message<Block>>,
    }

    impl TryFrom<Assistant> for AssistantMessage {
        type Error = &'static str;

        fn try_from(shape: Assistant) -> std::result::Result<Self, Self::Error> {
            let content = shape.content.or(shape.message.map(|message| message.content));
            Ok(Self { content: content.ok_or("missing field `content`")? })
        }
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    pub struct Result {
        #[serde(alias = "toolCallId")]
        call_id: Option<CallId>,
        #[serde(default)]
        content: Vec<Block>,
        #[serde(default)]
        is_error: bool,
        message: Option<ResultMessage>,
    }

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a tool result's message")]
    enum ResultMessage {
        /// From dsh's format 4, the message is the result.
        #[serde(rename_all = "camelCase")]
        Direct {
            tool_call_id: CallId,
            content: Vec<Block>,
            #[serde(default)]
            is_error: bool,
        },
        /// Before that, its first block is.
        Nested(Message<Result>),
    }

    impl TryFrom<Result> for ToolResult {
        type Error = &'static str;

        fn try_from(mut shape: Result) -> std::result::Result<Self, Self::Error> {
            let nested = match shape.message.take() {
                Some(ResultMessage::Direct { tool_call_id, content, is_error }) => {
                    return Ok(Self { call_id: tool_call_id, content, is_error });
                }
                Some(ResultMessage::Nested(message)) => message.content.into_iter().next(),
                None => None,
            };
            let Result { call_id, content, is_error, .. } = nested.unwrap_or(shape);
            Ok(Self { call_id: call_id.ok_or("missing field `callId`")?, content, is_error })
        }
    }
}
