//! Everything that a log can hold.

mod answer;
mod approval;
mod context;
mod conversation;
mod observation;
mod review;
mod scope;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

pub use self::{
    answer::*, approval::*, context::*, conversation::*, observation::*, review::*, scope::*,
};
use crate::{Decider, Outcome, Seq, Timestamp, json};

/// One entry of a session's log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    /// Its index in the log.
    pub seq: Seq,
    /// When it was appended.
    pub time: Timestamp,
    /// What happened.
    pub payload: Payload,
}

/// Whether an event is shown to the agent's model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// Kept for the record and never shown to the agent's model.
    LogOnly,
    /// Part of the conversation that the agent's model sees.
    ModelVisible,
}

/// An event of a type that this release does not know. It is kept and otherwise ignored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct UnknownEvent {
    #[serde(skip)]
    name: String,
    pub(crate) data: Value,
}

impl UnknownEvent {
    /// The event's `data`.
    pub fn data(&self) -> &Value {
        &self.data
    }
}

macro_rules! events {
    ($($name:literal => $variant:ident($data:ty), $visibility:ident;)+) => {
        /// An event's type and data. It serializes as the `data` alone.
        #[derive(Debug, Clone, PartialEq, Eq, Serialize)]
        #[serde(untagged)]
        #[allow(clippy::large_enum_variant, reason = "the large variants are the common ones")]
        pub enum Payload {
            $(#[doc = concat!("`", $name, "`")] $variant($data),)+
            /// Any other type. Only [`Payload::decode`] makes one, so it cannot pose as a known type.
            Unknown(UnknownEvent),
        }

        /// The event types that this release knows.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum EventKind {
            $(#[doc = concat!("`", $name, "`")] $variant,)+
        }

        impl EventKind {
            /// Every known type.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The type with this logged name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }

            /// The name that is logged as the event's `type`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            /// Whether the agent's model sees events of this type.
            pub const fn visibility(self) -> Visibility {
                match self {
                    $(Self::$variant => Visibility::$visibility,)+
                }
            }

            /// The JSON Schema of this type's `data`, as a reference into `generator`.
            #[cfg(feature = "schema")]
            pub fn schema(self, generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                match self {
                    $(Self::$variant => generator.subschema_for::<$data>(),)+
                }
            }
        }

        impl Payload {
            fn decode_unbounded(name: &str, data: &str) -> Result<Self, serde_json::Error> {
                Ok(match name {
                    $($name => Self::$variant(serde_json::from_str(data)?),)+
                    _ => Self::Unknown(UnknownEvent { name: name.to_owned(), data: json::parse(data)? }),
                })
            }

            /// The event's type, if it is a known one.
            pub fn kind(&self) -> Option<EventKind> {
                match self {
                    $(Self::$variant(_) => Some(EventKind::$variant),)+
                    Self::Unknown(_) => None,
                }
            }

            /// The name that is logged as the event's `type`.
            pub fn name(&self) -> &str {
                match self {
                    $(Self::$variant(_) => $name,)+
                    Self::Unknown(event) => &event.name,
                }
            }
        }
    };
}

events! {
    "turn/start" => TurnStart(TurnStart), LogOnly;
    "turn/end" => TurnEnd(TurnEnd), LogOnly;
    "request/header" => RequestHeader(RequestHeader), LogOnly;
    "user/message" => UserMessage(UserMessage), ModelVisible;
    "steering/message" => SteeringMessage(UserMessage), ModelVisible;
    "user/answer" => UserAnswer(UserAnswer), LogOnly;
    "user/lost" => MessageLost(MessageLost), LogOnly;
    "assistant/message" => AssistantMessage(AssistantMessage), ModelVisible;
    "tool/call" => ToolCall(ToolCall), LogOnly;
    "tool/result" => ToolResult(ToolResult), ModelVisible;
    "approval/asked" => Asked(Asked), LogOnly;
    "approval/decided" => Decided(Decided), LogOnly;
    "approval/answered" => Answered(Answered), LogOnly;
    "approval/observed" => Observed(Observed), LogOnly;
    "approval/context" => RequestContext(RequestContext), LogOnly;
    "approval/policy" => PolicySwitch(PolicySwitch), LogOnly;
    "sandbox/mode" => SandboxSwitch(SandboxSwitch), LogOnly;
    "permission/auto" => AutoSwitch(AutoSwitch), LogOnly;
    "permission/preset" => PresetChoice(PresetChoice), LogOnly;
    "review/start" => ReviewStart(ReviewStart), LogOnly;
    "guardian/review" => Review(Review), LogOnly;
    "review/scope" => ReviewScope(ReviewScope), LogOnly;
    "review/referral" => Referral(Referral), LogOnly;
}

impl Payload {
    /// Parses the JSON text of an event's `data`. An unknown `name` is kept, not refused. An
    /// action's arguments are parsed with [`json::parse`], which bounds their size in memory.
    pub fn decode(name: &str, data: &str) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct RawData<'a> {
            #[serde(borrow)]
            action: Option<RawAction<'a>>,
        }
        #[derive(Deserialize)]
        struct RawAction<'a> {
            #[serde(borrow)]
            arguments: Option<&'a RawValue>,
        }
        if matches!(EventKind::from_name(name), Some(EventKind::Asked | EventKind::Observed))
            && json::exceeds_budget(data)
            && let Some(RawAction { arguments: Some(arguments) }) =
                serde_json::from_str::<RawData<'_>>(data)?.action
        {
            let bounded = json::parse(arguments.get())?.to_string();
            let start = arguments.get().as_ptr().addr() - data.as_ptr().addr();
            let (before, after) = (&data[..start], &data[start + arguments.get().len()..]);
            return Self::decode_unbounded(name, &[before, &bounded, after].concat());
        }
        Self::decode_unbounded(name, data)
    }

    /// A message that the person typed.
    pub fn user_message(text: impl Into<String>) -> Self {
        Self::UserMessage(UserMessage::new(Source::User, text))
    }

    /// The `request/header` that logs the model's system prompt.
    pub fn system_prompt(text: impl Into<String>) -> Self {
        Self::RequestHeader(RequestHeader { header: PromptHeader { system: Some(text.into()) } })
    }

    /// Whether this is input from the person that can change what they authorize: a message, an
    /// answer to the agent's question, a lost message, a rejection, or feedback on a request.
    pub fn is_user_input(&self) -> bool {
        match self {
            Self::UserMessage(message) | Self::SteeringMessage(message) => {
                message.source == Source::User
            }
            Self::UserAnswer(_) | Self::MessageLost(_) => true,
            Self::Decided(Decided {
                by: Some(Decider::Human | Decider::Approver),
                outcome,
                feedback,
                ..
            })
            | Self::Answered(Answered { outcome, feedback, .. }) => {
                *outcome == Outcome::Rejected || feedback.is_some()
            }
            _ => false,
        }
    }
}
