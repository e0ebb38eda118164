//! A private ACP connection, with a new session for every call.

use approval_core::Tokens;
use guardian::Reply;
use serde_json::{Value, json};

use crate::{
    agent::{ModelCall, append_reply_text},
    error::{Result, SessionJudgeError},
    process::{PendingRequest, Process},
};

/// How one agent's sessions are kept from acting.
pub struct Confinement {
    /// The parameters of `session/new`.
    pub new_session: Value,
    /// Whether a new session shows that the confinement arrived. A launcher may clear the environment.
    pub is_effective: Box<dyn Fn(&Value) -> bool + Send + Sync>,
    /// Whether each model may belong to another provider, so that the default one will not do.
    pub has_several_providers: bool,
    /// Checks each notification for the agent's own signs of tool activity or a rate limit.
    pub check_notification: fn(&Value) -> Result<()>,
}

pub struct Connection {
    process: Process,
    confinement: Confinement,
    can_close: bool,
    /// The next call's session. It is opened ahead, since Claude starts a process for each.
    next_session: Option<PendingRequest>,
}

impl Connection {
    pub async fn open(mut process: Process, confinement: Confinement) -> Result<Self> {
        let client = json!({"name": "countersign", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
        let agent = process.call_method("initialize", params).await?;
        let can_close = agent["agentCapabilities"]["sessionCapabilities"]["close"].is_object();
        Ok(Self { process, confinement, can_close, next_session: None })
    }

    pub async fn call_model(&mut self, call: &ModelCall<'_>) -> Result<Reply> {
        let opening = match self.next_session.take() {
            Some(opening) => opening,
            None => self.open_session().await?,
        };
        let session = self.process.wait_for_response(opening, |_| Ok(())).await?;
        if !(self.confinement.is_effective)(&session) {
            return Err(SessionJudgeError::NotConfined);
        }
        let id = &session["sessionId"];
        self.select_model(&session, call).await?;

        let prompt = json!({"sessionId": id, "prompt": [{"type": "text", "text": call.text}]});
        let pending = self.process.send_request("session/prompt", prompt).await?;
        let mut reply = Reply::default();
        let callback = |message: &Value| {
            (self.confinement.check_notification)(message)?;
            apply_session_update(&message["params"], id, &mut reply)
        };
        let end = self.process.wait_for_response(pending, callback).await?;
        let truncated = match end["stopReason"].as_str() {
            Some("end_turn") => false,
            Some("max_tokens") => true,
            Some("max_turn_requests") => {
                return Err(SessionJudgeError::from_tool_activity("a tool call"));
            }
            Some(other) => {
                return Err(SessionJudgeError::from_agent_message(
                    &format!("its turn ended with {other:?}"),
                    None,
                ));
            }
            None => return Err(SessionJudgeError::Protocol("its turn had no stop reason")),
        };
        if self.can_close {
            self.process.send_request("session/close", json!({"sessionId": id})).await?;
        }
        self.next_session = Some(self.open_session().await?);
        Ok(Reply { truncated, tokens: parse_usage(&end["usage"]), ..reply })
    }

    async fn open_session(&mut self) -> Result<PendingRequest> {
        self.process.send_request("session/new", self.confinement.new_session.clone()).await
    }

    async fn select_model(&mut self, session: &Value, call: &ModelCall<'_>) -> Result<()> {
        let selector = find_config_option(session, "model");
        let (current, offered) = match selector {
            Some(selector) => {
                (&selector["currentValue"], list_choices(&selector["options"], "value"))
            }
            None => {
                let models = &session["models"];
                (&models["currentModelId"], list_choices(&models["availableModels"], "modelId"))
            }
        };
        let requested = [call.judge_model, call.route.model.as_deref()];
        let Some(model) = requested
            .into_iter()
            .flatten()
            .find(|model| current == model || offered.contains(model))
        else {
            return if self.confinement.has_several_providers {
                Err(SessionJudgeError::ModelUnavailable)
            } else {
                Ok(())
            };
        };
        let id = &session["sessionId"];
        if current != model {
            let (method, params) = if selector.is_some() {
                let params = json!({"sessionId": id, "configId": "model", "value": model});
                ("session/set_config_option", params)
            } else {
                ("session/set_model", json!({"sessionId": id, "modelId": model}))
            };
            self.process.call_method(method, params).await?;
        }
        Ok(())
    }
}

/// One of a new session's configuration options.
pub fn find_config_option<'a>(session: &'a Value, id: &str) -> Option<&'a Value> {
    session["configOptions"].as_array()?.iter().find(|option| option["id"] == id)
}

/// The `key` of each choice, also inside groups of choices.
fn list_choices<'a>(choices: &'a Value, key: &str) -> Vec<&'a str> {
    let flatten = |choice: &'a Value| match choice[key].as_str() {
        Some(value) => vec![value],
        None => list_choices(&choice["options"], key),
    };
    choices.as_array().into_iter().flatten().flat_map(flatten).collect()
}

/// Adds a notification's part of the reply to `reply`.
fn apply_session_update(params: &Value, session_id: &Value, reply: &mut Reply) -> Result<()> {
    let update = &params["update"];
    let text = update["content"]["text"].as_str().unwrap_or_default();
    match update["sessionUpdate"].as_str() {
        Some("tool_call" | "tool_call_update" | "subagent_update" | "plan") => {
            Err(SessionJudgeError::from_tool_activity(
                update["title"].as_str().unwrap_or("a tool call"),
            ))
        }
        Some("agent_message_chunk") if params["sessionId"] == *session_id => {
            // Gemini CLI starts the reply again when its stream breaks.
            if update["_meta"]["reset"] == true {
                reply.text.clear();
            }
            append_reply_text(reply, text)
        }
        _ => Ok(()),
    }
}

fn parse_usage(usage: &Value) -> Tokens {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    // Agents differ on whether `inputTokens` includes cached ones, but not on the total.
    let output = count("outputTokens");
    let input = count("totalTokens").saturating_sub(output).saturating_sub(count("thoughtTokens"));
    Tokens { input: input.max(count("inputTokens")), output, cached: count("cachedReadTokens") }
}
