//! Claude Code without tools: through its ACP adapter, or headless.
//!
//! The user's settings stay loaded, because they may hold the login and the provider's address.
//! Safe mode drops all else that they bring: hooks, instructions, plugins and MCP servers.

use approval_core::Tokens;
use guardian::Reply;
use serde_json::{Map, Value, json};

use crate::{
    acp::{Confinement, Connection},
    agent::{ModelCall, append_reply_text},
    error::{Result, SessionJudgeError, reject_rate_limit},
    process::{Launcher, Process},
};

/// The adapter's notification that carries one of Claude Code's own messages.
const RAW_MESSAGE_METHOD: &str = "_claude/sdkMessage";

const FLAGS: [&str; 3] = ["safe-mode", "strict-mcp-config", "disable-slash-commands"];

/// The agent under review can send messages to the user's other sessions, and must not reach this one.
fn build_settings() -> Value {
    json!({"crossSessionInbound": "refuse", "disableAllHooks": true})
}

const ENVIRONMENT: [(&str, &str); 5] = [
    // Otherwise `@/some/file` in the text under review is replaced by that file, tools or no tools.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_FILE_MENTIONS", "1"),
    ("CLAUDE_CODE_DISABLE_ADVISOR_TOOL", "1"),
    ("CLAUDE_CODE_DISABLE_TERMINAL_TITLE", "1"),
    ("CLAUDE_CODE_EFFORT_LEVEL", "low"),
];

pub async fn connect(launcher: Launcher<'_>, system: &str) -> Result<Connection> {
    let options = json!({
        "tools": [],
        "settingSources": ["user"],
        "settings": build_settings(),
        "persistSession": false,
        // Or it would spend a model call on naming each session.
        "title": "Countersign review",
        "promptSuggestions": false,
        "allowDangerouslySkipPermissions": false,
        "extraArgs": Map::from_iter(FLAGS.map(|flag| (flag.into(), Value::Null))),
        "env": Map::from_iter(ENVIRONMENT.map(|(name, value)| (name.into(), value.into()))),
    });
    let forwarded = json!([{"type": "system", "subtype": "init"}, {"type": "system", "subtype": "api_retry"}, {"type": "assistant"}]);
    let meta = json!({"systemPrompt": system, "claudeCode": {"options": options, "emitRawSDKMessages": forwarded}});
    let confinement = Confinement {
        new_session: json!({"cwd": launcher.format_working_directory(), "mcpServers": [], "_meta": meta}),
        // All of it travels in the request, where no launcher can drop it.
        is_effective: Box::new(|_| true),
        has_several_providers: false,
        check_notification: |message| {
            if message["method"] == RAW_MESSAGE_METHOD {
                check_message(&message["params"]["message"])
            } else {
                Ok(())
            }
        },
    };
    Connection::open(Process::spawn(launcher.build_command()?)?, confinement).await
}

/// One call, in a `claude --print` of its own.
pub async fn call_headless(launcher: Launcher<'_>, call: &ModelCall<'_>) -> Result<Reply> {
    let mut command = launcher.build_command()?;
    command.envs(ENVIRONMENT).env_remove("CLAUDECODE");
    command.args(["--print", "--verbose", "--output-format=stream-json", "--tools", ""]);
    command.args([
        "--setting-sources=user",
        "--no-session-persistence",
        "--permission-mode=dontAsk",
    ]);
    command.args(FLAGS.map(|flag| format!("--{flag}")));
    command.arg(format!("--settings={}", build_settings()));
    command
        .arg("--system-prompt-file")
        .arg(launcher.directory.write_file("system.md", call.system)?);
    command.args(call.judge_model.map(|model| format!("--model={model}")));
    let mut process = Process::spawn(command)?;
    process.write_input(call.text).await?;
    process.close_input();
    loop {
        let message = process.read_object().await?;
        check_message(&message)?;
        if message["type"] == "result" {
            return parse_result(&message);
        }
    }
}

/// Fails if one of Claude Code's messages shows that the model has a tool, has called one, or is rate limited.
fn check_message(message: &Value) -> Result<()> {
    if message["subtype"] == "init"
        && let Some(tool) = message["tools"].get(0)
    {
        return Err(SessionJudgeError::from_tool_activity(&format!("it was offered {tool}")));
    }
    if message["subtype"] == "api_retry" || message["type"] == "assistant" {
        let text = message["message"]["content"][0]["text"]
            .as_str()
            .filter(|_| message["error"] == "rate_limit");
        reject_rate_limit(
            text.or(message["error"].as_str()).unwrap_or_default(),
            text.map(|_| 429).or(message["error_status"].as_u64()),
        )?;
    }
    let mut blocks = message["message"]["content"].as_array().into_iter().flatten();
    match blocks.find(|block| block["type"].as_str().is_some_and(|kind| kind.contains("tool_"))) {
        Some(call) => Err(SessionJudgeError::from_tool_activity(
            call["name"].as_str().unwrap_or("a tool call"),
        )),
        None => Ok(()),
    }
}

fn parse_result(result: &Value) -> Result<Reply> {
    let text = result["result"].as_str().unwrap_or_default();
    if result["is_error"] != false || result["subtype"] != "success" {
        let cause =
            if text.is_empty() { result["subtype"].as_str().unwrap_or("it failed") } else { text };
        return Err(SessionJudgeError::from_agent_message(
            cause,
            result["api_error_status"].as_u64(),
        ));
    }
    let count = |name: &str| result["usage"][name].as_u64().unwrap_or(0);
    let cached = count("cache_read_input_tokens");
    let uncached = count("input_tokens").saturating_add(count("cache_creation_input_tokens"));
    let tokens =
        Tokens { input: uncached.saturating_add(cached), output: count("output_tokens"), cached };
    let mut reply =
        Reply { truncated: result["stop_reason"] == "max_tokens", tokens, ..Reply::default() };
    append_reply_text(&mut reply, text)?;
    Ok(reply)
}
