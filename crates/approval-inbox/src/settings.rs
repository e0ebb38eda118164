//! The settings under `approval` that say who else may answer, and who is notified.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use url::Url;

const DEFAULT_APPROVER_TIMEOUT_MS: u64 = 300_000;

/// The settings of an [`Inbox`](crate::Inbox).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct InboxSettings {
    /// `approval.approver`.
    pub approver: Option<ApproverSettings>,
    /// `approval.notify`.
    pub notify: NotifySettings,
    /// `approval.inboxWaitMs`: how long to wait for the panel when the host has no prompt open.
    pub wait_ms: u64,
}

/// A command that is consulted when a request is left to the person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApproverSettings {
    /// The program and its arguments. It runs in `/`, without a shell.
    #[serde(deserialize_with = "deserialize_command")]
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
    /// How long it may run, in milliseconds. It is then killed, and has given no answer.
    #[serde(default = "get_default_timeout", deserialize_with = "deserialize_timeout")]
    #[schemars(range(min = 1))]
    pub timeout_ms: u64,
}

impl ApproverSettings {
    /// Runs `command` with the default timeout of five minutes.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        Self { command, timeout_ms: DEFAULT_APPROVER_TIMEOUT_MS }
    }
}

const fn get_default_timeout() -> u64 {
    DEFAULT_APPROVER_TIMEOUT_MS
}

fn deserialize_command<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let command = Vec::<String>::deserialize(input)?;
    match command.first() {
        Some(program) if program.contains('/') && !program.starts_with('/') => {
            Err(de::Error::custom(format_args!(
                "the approver's program {program:?} must be an absolute path or a name in PATH"
            )))
        }
        Some(program) if !program.trim().is_empty() => Ok(command),
        _ => Err(de::Error::custom("the approver's command must start with a program")),
    }
}

fn deserialize_timeout<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    match u64::deserialize(input)? {
        0 => Err(de::Error::custom("the approver's timeoutMs must be at least 1")),
        timeout_ms => Ok(timeout_ms),
    }
}

/// Where to send a notification when a request starts to wait for the person.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    /// Whether to show a desktop notification.
    pub desktop: bool,
    /// An HTTP or HTTPS URL to POST to, such as an ntfy topic or a Slack webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub url: Option<WebhookUrl>,
}

impl NotifySettings {
    /// Whether any notification is configured.
    pub fn is_enabled(&self) -> bool {
        self.desktop || self.url.is_some()
    }
}

/// An HTTP or HTTPS URL. Its path is a credential, so `Debug` prints only the host.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WebhookUrl(pub(crate) Url);

impl TryFrom<String> for WebhookUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err("the notification's url must be an http:// or https:// URL"),
        }
    }
}

impl From<WebhookUrl> for String {
    fn from(url: WebhookUrl) -> Self {
        url.0.into()
    }
}

impl fmt::Debug for WebhookUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebhookUrl").field("host", &self.0.host_str()).finish_non_exhaustive()
    }
}
