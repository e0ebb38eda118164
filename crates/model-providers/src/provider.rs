//! Where a model is served, and which variable holds its key.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// A model server.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Provider {
    /// The wire format that it speaks.
    pub api: Api,
    /// Its address, up to and including the version, such as `http://127.0.0.1:8080/v1`. The
    /// default is the address of the API's maker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub base_url: Option<BaseUrl>,
    /// The environment variable that holds its key. Without one, no key is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub api_key_env: Option<VariableName>,
}

/// A wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// With a `baseUrl`, OpenAI's chat completions, which most other servers speak too. Without one,
    /// OpenAI's Responses API.
    OpenAi,
    /// OpenAI's Responses API.
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    /// Azure OpenAI. It needs a `baseUrl`.
    Azure,
    /// Amazon Bedrock's Converse API, with a Bedrock API key.
    Bedrock,
    /// Gemini and Claude models on Google's Vertex AI.
    Vertex,
    /// Anthropic's messages.
    Anthropic,
    /// Google's `generateContent`.
    Gemini,
    /// DeepSeek's chat completions.
    DeepSeek,
    /// OpenRouter's chat completions.
    OpenRouter,
    /// Ollama's own chat API.
    Ollama,
}

const BUILT_IN: [(&str, Api, Option<&str>); 8] = [
    ("openai", Api::OpenAi, Some("OPENAI_API_KEY")),
    ("anthropic", Api::Anthropic, Some("ANTHROPIC_API_KEY")),
    ("gemini", Api::Gemini, Some("GEMINI_API_KEY")),
    ("deepseek", Api::DeepSeek, Some("DEEPSEEK_API_KEY")),
    ("openrouter", Api::OpenRouter, Some("OPENROUTER_API_KEY")),
    ("bedrock", Api::Bedrock, Some("AWS_BEARER_TOKEN_BEDROCK")),
    ("vertex", Api::Vertex, Some("VERTEX_API_KEY")),
    ("ollama", Api::Ollama, None),
];

/// The names of the built-in providers.
pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, ..)| *name)
}

impl Provider {
    /// The built-in provider of this name. Only these imply a key's variable.
    pub fn built_in(name: &str) -> Option<Self> {
        let (_, api, key) = BUILT_IN.iter().find(|(built_in, ..)| *built_in == name)?;
        let api_key_env = key.map(|key| VariableName(key.to_owned()));
        Some(Self { api: *api, base_url: None, api_key_env })
    }

    /// `baseUrl`, or the address of the API's maker.
    pub fn address(&self) -> BaseUrl {
        let default = match self.api {
            Api::OpenAi | Api::OpenAiResponses => "https://api.openai.com/v1",
            // Each resource has its own host. The reserved domain never resolves.
            Api::Azure => "https://azure.invalid",
            Api::Bedrock => "https://bedrock-runtime.us-east-1.amazonaws.com",
            Api::Vertex => "https://aiplatform.googleapis.com/v1",
            Api::Anthropic => "https://api.anthropic.com/v1",
            Api::Gemini => "https://generativelanguage.googleapis.com/v1beta",
            Api::DeepSeek => "https://api.deepseek.com/v1",
            Api::OpenRouter => "https://openrouter.ai/api/v1",
            Api::Ollama => "http://127.0.0.1:11434",
        };
        let parse = || BaseUrl(Url::parse(default).expect("the built-in addresses are valid"));
        self.base_url.clone().unwrap_or_else(parse)
    }
}

/// A value that is not what its setting needs. The value is not repeated, since it may hold a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    /// Not an HTTP address.
    #[error("baseUrl must be an http or https address, such as \"http://127.0.0.1:8080/v1\"")]
    BaseUrl,
    /// Not a variable's name.
    #[error(
        "apiKeyEnv must be the name of an environment variable, such as MY_API_KEY, and not the key"
    )]
    VariableName,
}

/// An HTTP address. It prints as its origin alone, since the rest may hold a key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BaseUrl(Url);

impl BaseUrl {
    /// The whole address.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Whether it is on this machine.
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => {
                address.to_canonical().is_loopback() || address.is_unspecified()
            }
            None => false,
        }
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = ProviderError;

    fn try_from(text: String) -> Result<Self, ProviderError> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or(ProviderError::BaseUrl)
    }
}

impl From<BaseUrl> for String {
    fn from(address: BaseUrl) -> Self {
        address.0.into()
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.origin().ascii_serialization())
    }
}

impl fmt::Debug for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The name of an environment variable.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct VariableName(String);

impl VariableName {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for VariableName {
    type Error = ProviderError;

    fn try_from(name: String) -> Result<Self, ProviderError> {
        let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        // Some keys are spelled like names, and messages repeat the name.
        let is_key = name.len() >= 32 && name.contains(|c: char| c.is_ascii_lowercase());
        if is_identifier && !is_key { Ok(Self(name)) } else { Err(ProviderError::VariableName) }
    }
}
