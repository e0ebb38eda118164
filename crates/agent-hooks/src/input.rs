//! The hook input format that Claude Code, Codex and Qwen Code share.

use std::{
    borrow::Cow,
    fmt,
    io::{BufReader, Read},
    path::PathBuf,
};

use approval_core::{CallId, SessionId, json};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use crate::{error::InputError, transcript::Transcript};

/// Maximum size of one hook input, or of one line from the dsh plugin.
pub const MAX_INPUT_BYTES: u64 = 16 << 20;

/// How much of an oversized input is scanned, without being kept, for its session and event.
const MAX_SCAN_BYTES: u64 = 256 << 20;

/// The fields that every event has.
#[derive(Clone)]
pub struct Call {
    pub session_id: SessionId,
    /// Where the tool would run. It follows Claude Code's `cd` and Codex's `workdir`.
    pub cwd: PathBuf,
    pub transcript_path: Option<PathBuf>,
    pub permission_mode: Option<String>,
    /// Present inside a subagent.
    pub agent_id: Option<String>,
    pub model: Option<String>,
}

impl Call {
    pub fn open_transcript(&self) -> Option<Transcript> {
        Transcript::open(self.transcript_path.as_deref()?)
    }
}

pub enum Event {
    UserPromptSubmit(Prompt),
    PreToolUse(Tool),
    PermissionRequest(Tool),
    /// PostToolUse or PostToolUseFailure: the call ran.
    ToolFinished {
        tool: Tool,
        output: ToolOutput,
    },
    /// The host's own reviewer refused the call.
    PermissionDenied {
        tool: Tool,
        reason: String,
    },
    PostToolBatch(Vec<BatchEntry>),
    Interrupt {
        is_rejection_by_user: bool,
    },
    Stop,
    SessionEnd,
}

/// A message that the model is about to get in the user's role.
pub struct Prompt {
    pub text: String,
    /// What the person typed, before Qwen Code expanded pastes and file references.
    pub submitted_text: Option<String>,
    /// `None` if the host does not say who wrote it.
    pub is_from_user: Option<bool>,
}

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub input: Value,
    /// PermissionRequest has none.
    pub call_id: Option<CallId>,
    /// Whether Codex derived this call from another, as it does for a patch sent through the shell.
    pub is_nested: bool,
    /// Whether lone surrogates were replaced in the input, so that it may differ from what runs.
    pub is_repaired: bool,
}

pub enum ToolOutput {
    Success(Option<Box<RawValue>>),
    Failure(String),
}

/// What the model is told about one call of a batch.
#[derive(Deserialize)]
pub struct BatchEntry {
    #[serde(rename = "tool_use_id")]
    pub call_id: CallId,
    #[serde(rename = "tool_response")]
    pub response: Option<Box<RawValue>>,
}

/// Every field of every event. `flatten` and `tag` would buffer the whole input as a tree.
#[derive(Deserialize)]
struct Fields {
    session_id: SessionId,
    cwd: PathBuf,
    hook_event_name: String,
    transcript_path: Option<PathBuf>,
    permission_mode: Option<String>,
    agent_id: Option<String>,
    model: Option<String>,
    prompt: Option<String>,
    submitted_prompt: Option<String>,
    #[serde(default, deserialize_with = "json::deserialize")]
    source: Value,
    tool_name: Option<String>,
    #[serde(default, deserialize_with = "json::deserialize")]
    tool_input: Value,
    tool_use_id: Option<CallId>,
    /// Qwen Code's id for the call, which unlike its `tool_use_id` is the same in every event.
    tool_call_id: Option<CallId>,
    parent_tool_use_id: Option<IgnoredAny>,
    tool_response: Option<Box<RawValue>>,
    #[serde(default)]
    tool_calls: Vec<BatchEntry>,
    error: Option<String>,
    reason: Option<String>,
}

/// An input that cannot be handled, with what could still be read of it.
pub struct InvalidInput {
    pub error: InputError,
    pub envelope: Envelope,
}

/// The fields that say where an input belongs.
#[derive(Default)]
pub struct Envelope {
    pub session_id: Option<String>,
    pub event_name: Option<String>,
    pub tool_name: Option<String>,
}

pub fn read_call(mut reader: impl Read) -> Result<(Call, Event), InvalidInput> {
    let mut bytes = Vec::new();
    let read = reader.by_ref().take(MAX_INPUT_BYTES).read_to_end(&mut bytes);
    let parsed = read.map_err(InputError::Read).and_then(|_| parse_call(decode_text(&bytes)?));
    parsed.map_err(|error| {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        InvalidInput { error, envelope: scan_envelope(bytes.chain(reader).take(MAX_SCAN_BYTES)) }
    })
}

/// Checks the size and encoding of what was read up to [`MAX_INPUT_BYTES`], and removes a BOM.
pub fn decode_text(bytes: &[u8]) -> Result<&str, InputError> {
    if bytes.len() as u64 >= MAX_INPUT_BYTES {
        return Err(InputError::TooLarge { limit_mebibytes: MAX_INPUT_BYTES >> 20 });
    }
    let text = str::from_utf8(bytes).map_err(InputError::Encoding)?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

fn parse_call(text: &str) -> Result<(Call, Event), InputError> {
    let repaired = json::replace_lone_surrogates(text);
    let fields: Fields = serde_json::from_str(&repaired)
        .map_err(|source| InputError::Json { expected: "a hook call", source })?;
    if fields.session_id.as_str().is_empty() {
        return Err(InputError::MissingField("session_id"));
    }
    if !fields.cwd.is_absolute() {
        return Err(InputError::RelativeDirectory(fields.cwd));
    }
    let build_tool = || {
        let name = fields.tool_name.filter(|name| !name.is_empty());
        Ok::<_, InputError>(Tool {
            name: name.ok_or(InputError::MissingField("tool_name"))?,
            input: fields.tool_input,
            call_id: fields.tool_call_id.or(fields.tool_use_id),
            is_nested: fields.parent_tool_use_id.is_some(),
            is_repaired: repaired != text,
        })
    };
    let event = match fields.hook_event_name.as_str() {
        "UserPromptSubmit" => Event::UserPromptSubmit(Prompt {
            text: fields.prompt.ok_or(InputError::MissingField("prompt"))?,
            submitted_text: fields.submitted_prompt,
            is_from_user: match &fields.source {
                Value::Null => None,
                source if source == "sdk" => None,
                source => Some(source == "user"),
            },
        }),
        "PreToolUse" => Event::PreToolUse(build_tool()?),
        "PermissionRequest" => Event::PermissionRequest(build_tool()?),
        "PostToolUse" => Event::ToolFinished {
            tool: build_tool()?,
            output: ToolOutput::Success(fields.tool_response),
        },
        "PostToolUseFailure" => Event::ToolFinished {
            tool: build_tool()?,
            output: ToolOutput::Failure(fields.error.unwrap_or_default()),
        },
        "PermissionDenied" => Event::PermissionDenied {
            tool: build_tool()?,
            reason: fields.reason.unwrap_or_default(),
        },
        "PostToolBatch" => Event::PostToolBatch(fields.tool_calls),
        "Interrupt" => Event::Interrupt {
            is_rejection_by_user: fields.source == "user"
                && fields.reason.as_deref() == Some("permission_denied"),
        },
        "Stop" => Event::Stop,
        "SessionEnd" => Event::SessionEnd,
        _ => return Err(InputError::UnsupportedEvent(fields.hook_event_name)),
    };
    let call = Call {
        session_id: fields.session_id,
        cwd: fields.cwd,
        transcript_path: fields.transcript_path,
        permission_mode: fields.permission_mode,
        agent_id: fields.agent_id,
        model: fields.model,
    };
    Ok((call, event))
}

/// Reads the envelope's fields up to the first syntax error. Other values are skipped unchecked.
fn scan_envelope(reader: impl Read) -> Envelope {
    let mut envelope = Envelope::default();
    let mut deserializer = serde_json::Deserializer::from_reader(BufReader::new(reader));
    if let Err(error) = deserializer.deserialize_map(&mut envelope) {
        tracing::debug!(category = ?error.classify(), "the scan of an invalid input ended early");
    }
    envelope
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a hook call")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "session_id" => self.session_id = map.next_value()?,
                "hook_event_name" => self.event_name = map.next_value()?,
                "tool_name" => self.tool_name = map.next_value()?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// The text that a tool's response has for the model, or else its JSON.
pub fn extract_response_text(response: &RawValue) -> Cow<'_, str> {
    let Ok(value) = json::parse(response.get()) else { return response.get().into() };
    let qwen_error = &value["response_parts"][0]["functionResponse"]["response"]["error"];
    let parts = [&value, &value["stdout"], &value["stderr"], &value["llmContent"], qwen_error];
    let texts: Vec<&str> = parts.into_iter().filter_map(Value::as_str).collect();
    if texts.is_empty() {
        return response.get().into();
    }
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n").into()
}
