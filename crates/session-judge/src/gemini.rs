//! Gemini CLI without tools: a home directory of its own, which shares only the user's login.

use serde_json::{Value, json};

use crate::{
    acp::{Confinement, Connection},
    error::{Result, SessionJudgeError, reject_rate_limit},
    platform::create_symlink,
    process::{Launcher, Process},
    user_config::{merge_json, parse_json, read_text, select_keys},
};

/// Linked and not copied, so that a refreshed token is the user's too.
const LOGIN_FILES: [&str; 6] = [
    ".gemini/oauth_creds.json",
    ".gemini/gemini-credentials.json",
    ".gemini/google_accounts.json",
    ".gemini/installation_id",
    ".gemini/.env",
    ".env",
];

pub async fn connect(launcher: Launcher<'_>, system: &str) -> Result<Connection> {
    let Launcher { context, directory, .. } = launcher;
    let home = context
        .get_path_variable("GEMINI_CLI_HOME")
        .map_or_else(|| context.get_home_directory(), Ok)?;
    let file = home.join(".gemini/settings.json");
    let user = parse_json(&read_text(&file)?, &file)?;
    let mut settings = select_keys(&user, &["model", "privacy", "billing"]);
    let confined = json!({
        "security": select_keys(&user["security"], &["auth"]),
        "tools": {"core": []},
        // It would still send a tool with no functions in it, which Google's API may refuse.
        "modelConfigs": {"customOverrides": [{
            "match": {"overrideScope": "core"},
            "modelConfig": {"generateContentConfig": {"httpOptions": {"extraBody": {"tools": []}}}},
        }]},
        // A call of a tool that does not exist shows only as the need for a second turn.
        "model": {"maxSessionTurns": 1},
        "admin": {"mcp": {"enabled": false}, "extensions": {"enabled": false}},
        "skills": {"enabled": false},
        "hooksConfig": {"enabled": false},
        "experimental": {"enableAgents": false},
        "context": {"includeDirectoryTree": false, "memoryBoundaryMarkers": []},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
    });
    merge_json(&mut settings, confined);
    directory.write_file("home/.gemini/settings.json", &settings.to_string())?;
    let private = directory.join("home");
    for name in LOGIN_FILES.into_iter().filter(|name| home.join(name).exists()) {
        create_symlink(&home.join(name), &private.join(name))
            .map_err(SessionJudgeError::from_io("link to", home.join(name)))?;
    }
    let mut command = launcher.build_command()?;
    command.env("GEMINI_CLI_HOME", &private);
    command.env("GEMINI_SYSTEM_MD", directory.write_file("system.md", system)?);
    // Only in a trusted directory does it read an API key from `.gemini/.env`.
    command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    command.env("GEMINI_CLI_NO_RELAUNCH", "1").env("NO_BROWSER", "1").env_remove("GEMINI_SANDBOX");
    let confinement = Confinement {
        new_session: json!({"cwd": launcher.format_working_directory(), "mcpServers": []}),
        // It keeps each session there, so the directory shows which home it took.
        is_effective: Box::new(move |_| private.join(".gemini/tmp").is_dir()),
        has_several_providers: false,
        check_notification: check_retry_notice,
    };
    Connection::open(Process::spawn(command)?, confinement).await
}

/// Gemini CLI announces a retry as a thought: `[Retry 1/2] QUOTA_EXCEEDED. Retrying in 6s...`.
fn check_retry_notice(message: &Value) -> Result<()> {
    let update = &message["params"]["update"];
    let thought = update["content"]["text"]
        .as_str()
        .filter(|_| update["sessionUpdate"] == "agent_thought_chunk");
    thought
        .filter(|text| text.starts_with("[Retry "))
        .map_or(Ok(()), |text| reject_rate_limit(text, None))
}
