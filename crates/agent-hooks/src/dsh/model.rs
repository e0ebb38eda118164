//! dsh's own model, which the plugin calls for us.

use std::sync::Arc;

use approval_core::{FailureKind, Tokens, text::clip};
use approval_settings::LiveSettings;
use guardian::{Model, ModelError, ModelFuture, Prompt, Reply};
use serde::Deserialize;
use serde_json::json;

use super::channel::Channel;
use crate::error::{HookError, format_causes};

const MODEL_NAME: &str = "dsh's own model";

/// Maximum length of the provider's text in an error message.
const MAX_ERROR_BYTES: usize = 400;

pub struct DshModel {
    pub channel: Arc<Channel>,
    pub settings: LiveSettings,
}

/// The plugin's reply, in dsh's own terms.
#[derive(Deserialize)]
#[serde(untagged)]
enum Completion {
    Threw {
        error: String,
    },
    Streamed {
        blocks: Vec<Block>,
        #[serde(default)]
        usage: Usage,
        finish: Finish,
        #[serde(default, rename = "hasQueuedMessage")]
        has_queued_message: bool,
    },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Block {
    Text {
        text: String,
    },
    ToolCall {
        name: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Finish {
    Stop,
    MaxTokens,
    ToolCalls,
    #[serde(alias = "aborted")]
    Error {
        failure: Failure,
    },
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

impl Model for DshModel {
    fn name(&self) -> String {
        MODEL_NAME.into()
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt) -> ModelFuture<'a> {
        let (system, text, provider) =
            (&prompt.system, prompt.text(), self.settings.resolve().host_provider);
        let call = json!({"complete": {"provider": provider, "model": prompt.model, "system": system, "text": text}});
        let channel = self.channel.clone();
        Box::pin(async move {
            let exchange = tokio::task::spawn_blocking(move || {
                channel.send(&call)?;
                Ok(channel.receive("a completion")?)
            });
            let completion = exchange.await.unwrap_or(Err(HookError::Panic));
            convert_completion(
                completion.map_err(|error| build_provider_error(&format_causes(&error)))?,
            )
        })
    }
}

fn convert_completion(completion: Completion) -> Result<Reply, ModelError> {
    let (blocks, usage, finish) = match completion {
        Completion::Threw { error } => return Err(build_provider_error(&error)),
        Completion::Streamed { has_queued_message: true, .. } => {
            return Err(ModelError::new(
                FailureKind::Interrupted,
                "you wrote a message during the review",
            ));
        }
        Completion::Streamed { blocks, usage, finish, .. } => (blocks, usage, finish),
    };
    let mut reply_text = String::new();
    for block in blocks {
        match block {
            Block::Text { text } => reply_text.push_str(&text),
            Block::ToolCall { name } => return Err(build_tool_activity_error(&name)),
            Block::Other => {}
        }
    }
    let truncated = match finish {
        Finish::Stop => false,
        Finish::MaxTokens => true,
        Finish::ToolCalls => return Err(build_tool_activity_error("a tool call")),
        Finish::Error { failure } => return Err(build_provider_error(&failure.message)),
    };
    let Usage { input_tokens, output_tokens: output, cache_read_tokens: cached } = usage;
    let tokens = Tokens { input: input_tokens.saturating_add(cached), output, cached };
    Ok(Reply { truncated, tokens, ..Reply::text(reply_text) })
}

/// dsh retries by itself, so the error is not marked as retryable.
fn build_provider_error(message: &str) -> ModelError {
    ModelError::new(
        FailureKind::Provider,
        format!("{MODEL_NAME} failed: {}", clip(message, MAX_ERROR_BYTES)),
    )
}

fn build_tool_activity_error(tool_name: &str) -> ModelError {
    let message =
        format!("{MODEL_NAME} showed tool activity ({})", clip(tool_name, MAX_ERROR_BYTES));
    ModelError::new(FailureKind::ToolActivity, message)
}
