//! Codex without tools, through `codex app-server`.
//!
//! Its ACP adapter drives the same server, but can neither keep a thread out of the history nor
//! take every tool away. So behind the proxy too we speak to the server, which the adapter starts
//! for us as `codex-acp cli app-server`.

use approval_core::Tokens;
use guardian::Reply;
use serde_json::{Map, Value, json};

use crate::{
    agent::{ModelCall, append_reply_text},
    context::JudgeContext,
    error::{Result, SessionJudgeError, reject_rate_limit},
    process::{Launcher, Process},
    user_config::{merge_json, parse_json},
};

/// The features that bring tools, hooks or instructions.
const FEATURES: [&str; 20] = [
    "apps",
    "browser_use",
    "code_mode",
    "code_mode_host",
    "code_mode_only",
    "computer_use",
    "config_tools",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "request_permissions_tool",
    "shell_snapshot",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "view_image",
];

pub struct Connection {
    process: Process,
    cwd: String,
    models: Vec<String>,
    adapter_config: Value,
    adapter_provider: Option<String>,
}

pub async fn connect(launcher: Launcher<'_>) -> Result<Connection> {
    let context = launcher.context;
    if context
        .get_text_variable("DEFAULT_AUTH_REQUEST")
        .is_some_and(|request| request.contains("gateway"))
    {
        return Err(SessionJudgeError::ProviderOverridden(
            "DEFAULT_AUTH_REQUEST names a gateway".into(),
        ));
    }
    // A model's entry in the catalog gives it tools that no setting removes.
    let mut command = launcher.build_command()?;
    command.args(["debug", "models"]);
    let mut listing = Process::spawn(command)?;
    listing.close_input();
    let mut catalog = listing.read_object().await.map_err(|error| match error {
        SessionJudgeError::Exited(cause) => SessionJudgeError::Exited(format!(
            "it listed no models, and a launcher must pass its arguments on: {cause}"
        )),
        other => other,
    })?;
    let malformed = || SessionJudgeError::Protocol("its list of models is malformed");
    let mut models = Vec::new();
    for model in catalog["models"].as_array_mut().ok_or_else(malformed)? {
        let model = model.as_object_mut().ok_or_else(malformed)?;
        models.extend(model.get("slug").and_then(Value::as_str).map(str::to_owned));
        for key in ["apply_patch_tool_type", "tool_mode", "multi_agent_version"] {
            model.insert(key.into(), Value::Null);
        }
        model.insert("experimental_supported_tools".into(), json!([]));
        model.insert("supports_search_tool".into(), false.into());
    }
    let catalog = launcher.directory.write_file("models.json", &catalog.to_string())?;

    let mut command = launcher.build_command()?;
    command.args(["app-server", "-c"]);
    command.arg(format!("model_catalog_json={}", json!(catalog.to_string_lossy())));
    command.args(["-c", "features.plugins=false", "-c", "features.apps=false"]);
    let mut process = Process::spawn(command)?;
    let client = json!({"name": "countersign", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
    process.call_method("initialize", params).await?;
    Ok(Connection {
        process,
        cwd: launcher.format_working_directory(),
        models,
        adapter_config: read_adapter_route(context)?,
        adapter_provider: context.get_text_variable("MODEL_PROVIDER").map(str::to_owned),
    })
}

impl Connection {
    pub async fn call_model(&mut self, call: &ModelCall<'_>) -> Result<Reply> {
        let thread_id = self.start_thread(call).await?;
        let input = json!({"threadId": thread_id, "input": [{"type": "text", "text": call.text}]});
        let pending = self.process.send_request("turn/start", input).await?;
        let mut turn = Turn { thread_id: &thread_id, reply: Reply::default(), is_complete: false };
        self.process.wait_for_response(pending, |message| turn.apply_notification(message)).await?;
        while !turn.is_complete {
            turn.apply_notification(&self.process.receive_message().await?)?;
        }
        self.process.send_request("thread/unsubscribe", json!({"threadId": thread_id})).await?;
        Ok(turn.reply)
    }

    /// Servers and skills can only be switched off by name, and the user may add one at any time.
    async fn start_thread(&mut self, call: &ModelCall<'_>) -> Result<Value> {
        let user = self.process.call_method("config/read", json!({"cwd": self.cwd})).await?;
        let servers = user["config"]["mcp_servers"].as_object().into_iter().flat_map(Map::keys);
        let listed = self.process.call_method("skills/list", json!({"cwds": [self.cwd]})).await?;
        let skills = listed["data"][0]["skills"].as_array().into_iter().flatten();
        let mut config = self.adapter_config.clone();
        merge_json(
            &mut config,
            json!({
                "mcp_servers": Value::from_iter(servers.map(|name| (name, json!({"enabled": false})))),
                "skills": {
                    "include_instructions": false,
                    "config": Value::from_iter(skills.map(|skill| json!({"path": skill["path"], "enabled": false}))),
                },
                "features": Value::from_iter(FEATURES.map(|name| (name, false))),
                "agents": {"enabled": false},
                "tools": {"experimental_request_user_input": {"enabled": false}, "update_plan": {"enabled": false}},
                "web_search": "disabled",
                "notify": [],
                "project_doc_max_bytes": 0,
                "include_apps_instructions": false,
                "include_collaboration_mode_instructions": false,
                "include_environment_context": false,
                "include_permissions_instructions": false,
                "model_reasoning_effort": "low",
            }),
        );
        let provider = call.route.provider.clone().or_else(|| self.adapter_provider.clone());
        // The catalog is OpenAI's. What another provider offers, only the user knows.
        let effective_provider = provider.as_deref().or(user["config"]["model_provider"].as_str());
        let is_offered = |model: &&str| {
            effective_provider.is_some_and(|name| name != "openai")
                || self.models.iter().any(|slug| slug == model)
        };
        let params = json!({
            "model": call.judge_model.filter(is_offered).or(call.route.model.as_deref()),
            "modelProvider": provider,
            "cwd": self.cwd,
            "config": config,
            "baseInstructions": call.system,
            "developerInstructions": "",
            "environments": [],
            "ephemeral": true,
            "sandbox": "read-only",
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
            // Only the raw items show a call of a tool that does not exist.
            "experimentalRawEvents": true,
        });
        let mut started = self.process.call_method("thread/start", params).await?;
        if started["thread"]["ephemeral"] != true || started["thread"]["environments"] != json!([])
        {
            return Err(SessionJudgeError::Protocol(
                "this release of Codex cannot start a thread without tools and history",
            ));
        }
        Ok(started["thread"]["id"].take())
    }
}

/// The part of the adapter's `CODEX_CONFIG` that says where requests go.
fn read_adapter_route(context: &JudgeContext) -> Result<Value> {
    let config =
        parse_json(context.get_text_variable("CODEX_CONFIG").unwrap_or_default(), "CODEX_CONFIG")?;
    let is_route = |key: &str| {
        key == "model" || key.starts_with("model_provider") || key.ends_with("_base_url")
    };
    let entries = config.as_object().into_iter().flatten().filter(|(key, _)| is_route(key));
    Ok(entries.map(|(key, value)| (key, value.clone())).collect())
}

struct Turn<'a> {
    thread_id: &'a Value,
    reply: Reply,
    is_complete: bool,
}

impl Turn<'_> {
    fn apply_notification(&mut self, message: &Value) -> Result<()> {
        let params = &message["params"];
        if params["threadId"] != *self.thread_id {
            return Ok(());
        }
        let item = &params["item"];
        match (message["method"].as_str().unwrap_or_default(), item["type"].as_str()) {
            ("item/completed", Some("agentMessage")) if item["phase"] != "commentary" => {
                append_reply_text(&mut self.reply, item["text"].as_str().unwrap_or_default())?;
            }
            (_, Some(kind)) if !is_inert_item(kind, item) => {
                return Err(SessionJudgeError::from_tool_activity(
                    item["name"].as_str().unwrap_or(kind),
                ));
            }
            ("thread/tokenUsage/updated", None) => {
                let count = |name: &str| params["tokenUsage"]["total"][name].as_u64().unwrap_or(0);
                self.reply.tokens = Tokens {
                    input: count("inputTokens"),
                    output: count("outputTokens"),
                    cached: count("cachedInputTokens"),
                };
            }
            ("error", None) => {
                let (cause, status) = parse_turn_error(&params["error"]);
                reject_rate_limit(cause, status)?;
            }
            ("turn/completed", None) if params["turn"]["status"] == "completed" => {
                self.is_complete = true
            }
            ("turn/completed", None) => {
                let (cause, status) = parse_turn_error(&params["turn"]["error"]);
                return Err(SessionJudgeError::from_agent_message(cause, status));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Whether an item of type `kind` neither offers nor calls a tool. An unknown type may do either.
fn is_inert_item(kind: &str, item: &Value) -> bool {
    match kind {
        "additional_tools" => item["tools"].as_array().is_some_and(Vec::is_empty),
        // `configuration_update` records the reasoning effort, for models that can change it within a thread.
        "message" | "reasoning" | "userMessage" | "agentMessage" | "configuration_update" => true,
        _ => kind.to_ascii_lowercase().contains("compaction"),
    }
}

/// The message of a turn's error, and the provider's HTTP status.
fn parse_turn_error(error: &Value) -> (&str, Option<u64>) {
    let message = error["additionalDetails"]
        .as_str()
        .or(error["message"].as_str())
        .unwrap_or("its turn was interrupted");
    let status = match &error["codexErrorInfo"] {
        Value::String(kind) => {
            matches!(kind.as_str(), "usageLimitExceeded" | "rateLimitExceeded").then_some(429)
        }
        Value::Object(details) => {
            details.values().find_map(|detail| detail["httpStatusCode"].as_u64())
        }
        _ => None,
    };
    (message, status)
}
