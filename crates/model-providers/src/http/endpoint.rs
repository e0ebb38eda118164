//! Resolves a provider and a model to a URL, a wire format and an authentication header.

use url::Url;

use crate::{Api, BaseUrl, Provider};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    ChatCompletions,
    Responses,
    Messages,
    GenerateContent,
    Converse,
    Ollama,
}

#[derive(Debug, Clone, Copy)]
pub enum KeyHeader {
    Bearer,
    Named(&'static str),
}

pub struct Endpoint {
    pub api: Api,
    pub address: BaseUrl,
    pub url: Url,
    pub model: String,
    pub format: Format,
    pub key_header: KeyHeader,
    /// Some hosted imitations of OpenAI's API refuse a field that they do not know.
    pub accepts_cache_key: bool,
}

/// Parts of the names of models that refuse a reply schema, or a schema beside functions.
const MODELS_WITHOUT_SCHEMA: &[&str] = &[
    "gemini-1",
    "gemini-2",
    "gemma",
    "claude-3",
    "claude-sonnet-4-0",
    "claude-sonnet-4-2025",
    "claude-opus-4-0",
    "claude-opus-4-2025",
    "gpt-3.5",
    "gpt-4-",
];

impl Endpoint {
    pub fn resolve(provider: &Provider, model: &str) -> Self {
        use Format::{ChatCompletions, Converse, GenerateContent, Messages, Ollama, Responses};
        use KeyHeader::{Bearer, Named};

        let address = provider.address();
        let base = address.url().path().trim_end_matches('/');
        let base_or = |default| if base.is_empty() { default } else { base };
        let is_default = provider.base_url.is_none();
        let google_model = model.trim_start_matches("models/");
        let (format, key_header, path) = match provider.api {
            Api::OpenAi if is_default => (Responses, Bearer, format!("{base}/responses")),
            Api::OpenAiResponses => (Responses, Bearer, format!("{base}/responses")),
            Api::OpenAi | Api::DeepSeek | Api::OpenRouter => {
                (ChatCompletions, Bearer, format!("{base}/chat/completions"))
            }
            Api::Azure if base.contains("/deployments/") => {
                (ChatCompletions, Named("api-key"), format!("{base}/chat/completions"))
            }
            Api::Azure => {
                (Responses, Named("api-key"), format!("{}/responses", base_or("/openai/v1")))
            }
            // Anthropic's own libraries take the address without the version, and so do gateways' docs.
            Api::Anthropic => (
                Messages,
                Named("x-api-key"),
                format!("{}/v1/messages", base.trim_end_matches("/v1")),
            ),
            Api::Gemini => {
                let path = format!("{}/models/{google_model}:generateContent", base_or("/v1beta"));
                (GenerateContent, Named("x-goog-api-key"), path)
            }
            Api::Vertex => {
                let (format, publisher, method) = if model.starts_with("claude") {
                    (Messages, "anthropic", "rawPredict")
                } else {
                    (GenerateContent, "google", "generateContent")
                };
                // A project's address takes an access token, and express mode takes an API key.
                let header =
                    if base.contains("/projects/") { Bearer } else { Named("x-goog-api-key") };
                let base = base_or("/v1");
                (
                    format,
                    header,
                    format!("{base}/publishers/{publisher}/models/{google_model}:{method}"),
                )
            }
            Api::Bedrock => {
                let id: String = url::form_urlencoded::byte_serialize(model.as_bytes()).collect();
                (Converse, Bearer, format!("{base}/model/{id}/converse"))
            }
            Api::Ollama => {
                let base = base.trim_end_matches("/v1").trim_end_matches("/api");
                (Ollama, Bearer, format!("{base}/api/chat"))
            }
        };
        let mut url = address.url().clone();
        url.set_path(&path);
        let accepts_cache_key = matches!(provider.api, Api::OpenAi | Api::OpenAiResponses)
            && (is_default || address.is_loopback());
        Self {
            api: provider.api,
            address,
            url,
            model: model.to_owned(),
            format,
            key_header,
            accepts_cache_key,
        }
    }

    /// Whether a reply schema is worth a first attempt. A hook process cannot remember a refusal.
    pub fn may_accept_schema(&self) -> bool {
        self.api != Api::DeepSeek
            && !MODELS_WITHOUT_SCHEMA.iter().any(|name| self.model.contains(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_providers_use_their_makers_urls() {
        for (name, model, expected) in [
            ("openai", "m", "https://api.openai.com/v1/responses"),
            ("anthropic", "m", "https://api.anthropic.com/v1/messages"),
            ("deepseek", "m", "https://api.deepseek.com/v1/chat/completions"),
            (
                "bedrock",
                "a.b:0",
                "https://bedrock-runtime.us-east-1.amazonaws.com/model/a.b%3A0/converse",
            ),
            (
                "vertex",
                "m",
                "https://aiplatform.googleapis.com/v1/publishers/google/models/m:generateContent",
            ),
        ] {
            let endpoint = Endpoint::resolve(&Provider::built_in(name).unwrap(), model);
            assert_eq!(endpoint.url.as_str(), expected);
            assert_eq!(endpoint.format == Format::Responses, name == "openai");
        }
    }
}
