//! One tool call, as the agent's updates describe it.

use std::{borrow::Cow, path::PathBuf, sync::Arc};

pub use agent_client_protocol_schema::v1::ToolKind;
use approval_core::{Block, CallId, ToolCall, ToolResult, text::clip};
use serde::{Deserialize, de::value::StrDeserializer};
use serde_json::{Map, Value, json};

use crate::json::{Json, Object};

/// How much of a call's arguments `tool/call` keeps. `approval/asked` has them whole.
pub const LOGGED_INPUT_BYTES: usize = 8 << 10;
const LOGGED_OUTPUT_BYTES: usize = 4 << 10;
/// A call larger than this is not parsed, and so goes to the person.
const MAX_PARSED_BYTES: usize = 4 << 20;
/// The same for nesting. The log could not read back arguments that are nested much deeper.
const MAX_DEPTH: usize = 64;
/// The same for the items of `content` or `locations`.
const MAX_ITEM_COUNT: usize = 4096;
/// How much of each field of an unparsed call `approval/asked` keeps, within the log's line limit.
const MAX_UNPARSED_FIELD_BYTES: usize = 8 << 20;

/// The latest value of each field. Large ones stay JSON text until a request needs them.
#[derive(Debug, Clone, Default)]
pub struct CallState {
    pub id: Arc<str>,
    /// The tool's own name, if the agent's dialect gives one.
    pub name: Option<String>,
    pub title: String,
    pub kind: ToolKind,
    pub raw_input: Option<Arc<str>>,
    pub raw_content: Option<Arc<str>>,
    raw_locations: Option<Arc<str>>,
}

/// A call with its JSON fields parsed.
#[derive(Debug)]
pub struct ParsedCall<'a> {
    pub state: &'a CallState,
    pub input: Value,
    pub content: Vec<Value>,
    pub locations: Vec<PathBuf>,
}

impl CallState {
    pub fn new(id: &str, name: Option<String>) -> Self {
        Self { id: id.into(), name, ..Self::default() }
    }

    /// Takes each field that `update` has, as a client would.
    pub fn merge(&mut self, update: &Object<'_>) {
        for (key, value) in update.iter().filter(|(_, value)| value.raw() != "null") {
            match key {
                "title" => self.title = value.to_text().unwrap_or_default().into(),
                "kind" => {
                    let name = value.to_text().unwrap_or_default();
                    let deserializer = StrDeserializer::<serde_json::Error>::new(&name);
                    self.kind = ToolKind::deserialize(deserializer).unwrap_or_default();
                }
                "rawInput" => self.raw_input = Some(value.raw().into()),
                "content" if value.is_array() => self.raw_content = Some(value.raw().into()),
                "locations" => self.raw_locations = Some(value.raw().into()),
                _ => {}
            }
        }
    }

    pub fn byte_count(&self) -> usize {
        let fields = [&self.raw_input, &self.raw_content, &self.raw_locations];
        self.id.len()
            + self.title.len()
            + self.name.as_ref().map_or(0, String::len)
            + fields.into_iter().flatten().map(|raw| raw.len()).sum::<usize>()
    }

    pub fn parse_arguments(&self) -> Object<'_> {
        self.raw_input.as_deref().and_then(Object::parse).unwrap_or_default()
    }

    pub fn find_command(&self) -> Option<Cow<'_, str>> {
        self.parse_arguments().get_text("command")
    }

    /// `None` if the call exceeds a limit, or has a location with no path.
    pub fn parse(&self) -> Option<ParsedCall<'_>> {
        if self.byte_count() > MAX_PARSED_BYTES {
            return None;
        }
        let input = self.raw_input.as_deref().map_or(Some(Value::Null), parse_value)?;
        let content = match self.raw_content.as_deref().map(parse_value) {
            None => Vec::new(),
            Some(Some(Value::Array(items))) if items.len() <= MAX_ITEM_COUNT => items,
            Some(_) => return None,
        };
        let locations = match self.raw_locations.as_deref() {
            Some(raw) => Json::parse(raw)?.parse_array()?,
            None => Vec::new(),
        };
        if locations.len() > MAX_ITEM_COUNT {
            return None;
        }
        let parse_path = |item: Json<'_>| Some(PathBuf::from(&*item.to_object().get_text("path")?));
        let locations = locations.into_iter().map(parse_path).collect::<Option<_>>()?;
        Some(ParsedCall { state: self, input, content, locations })
    }

    /// All that the agent sent about the call, for one that no dialect can interpret. `None` if it
    /// sent only an id.
    pub fn to_uninterpreted_arguments(&self) -> Option<Value> {
        let mut fields = Map::new();
        if !self.title.is_empty() {
            fields.insert("title".into(), clip(&self.title, MAX_UNPARSED_FIELD_BYTES).into());
        }
        for (key, raw) in [
            ("rawInput", &self.raw_input),
            ("content", &self.raw_content),
            ("locations", &self.raw_locations),
        ] {
            let Some(raw) = raw else { continue };
            let value = (raw.len() <= MAX_PARSED_BYTES).then(|| parse_value(raw)).flatten();
            let value = value.unwrap_or_else(|| clip(raw, MAX_UNPARSED_FIELD_BYTES).into());
            fields.insert(key.into(), value);
        }
        (!fields.is_empty() || self.name.is_some()).then_some(fields.into())
    }

    /// The tool's name in logs. A title is the model's text, so it is never used.
    pub fn tool_name(&self) -> String {
        match self.name.as_deref().filter(|name| !name.is_empty()) {
            Some(name) => clip(name, 256).into(),
            None => json!(self.kind).as_str().unwrap_or_default().to_owned(),
        }
    }

    pub fn logged_id(&self) -> CallId {
        clip(&self.id, 1024).as_ref().into()
    }

    pub fn to_call_event(&self) -> ToolCall {
        let format_title = || json!({ "title": self.title }).to_string().into();
        let arguments = self.raw_input.as_deref().map_or_else(format_title, Cow::Borrowed);
        ToolCall {
            call_id: self.logged_id(),
            name: self.tool_name(),
            arguments: clip(&arguments, LOGGED_INPUT_BYTES).into(),
        }
    }

    /// The call's result. `output` is the last update's `rawOutput`.
    pub fn to_result_event(&self, output: Option<Json<'_>>, is_error: bool) -> ToolResult {
        let items = self.raw_content.as_deref().and_then(Json::parse).map(Json::to_array);
        let texts: Vec<_> = (items.iter().flatten())
            .filter_map(|item| item.to_object().get_object("content").get_text("text"))
            .collect();
        let text = match output {
            Some(output) if texts.is_empty() || output.raw().starts_with('"') => {
                output.to_text().unwrap_or(output.raw().into())
            }
            _ => texts.join("\n").into(),
        };
        ToolResult {
            call_id: self.logged_id(),
            content: vec![Block::text(clip(&text, LOGGED_OUTPUT_BYTES))],
            is_error,
        }
    }
}

/// Parses `raw` in bounded memory. `None` if it is invalid or nested deeper than `MAX_DEPTH`.
fn parse_value(raw: &str) -> Option<Value> {
    approval_core::json::parse(raw)
        .inspect_err(|error| tracing::debug!(column = error.column(), "cannot parse a tool call"))
        .ok()
        .filter(|value| measure_depth(value) <= MAX_DEPTH)
}

fn measure_depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(measure_depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(measure_depth).max().unwrap_or(0),
        _ => 0,
    }
}

impl ParsedCall<'_> {
    /// A member of `rawInput` that is a string.
    pub fn get_text(&self, key: &str) -> Option<&str> {
        self.input.get(key)?.as_str()
    }

    /// Whether `rawInput` has the member `key`, and it is not `null`.
    pub fn has_argument(&self, key: &str) -> bool {
        !self.input[key].is_null()
    }

    pub fn has_input(&self) -> bool {
        self.input.as_object().map_or(!self.input.is_null(), |members| !members.is_empty())
    }
}
