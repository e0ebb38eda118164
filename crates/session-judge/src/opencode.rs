//! OpenCode without tools: a configuration of its own, which keeps only the user's providers.

use std::path::Path;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    acp::{Confinement, Connection, find_config_option},
    context::JudgeContext,
    error::{Result, reject_rate_limit},
    process::{Launcher, Process},
    user_config::{merge_json, parse_json, read_text, select_keys},
};

/// The OpenCode agent that we define. Its own permissions outrank all others.
const AGENT: &str = "countersign-judge";

const PROVIDER_KEYS: [&str; 5] =
    ["provider", "providers", "model", "enabled_providers", "disabled_providers"];

const SWITCHES: [&str; 7] = [
    "OPENCODE_PURE",
    "OPENCODE_DISABLE_PROJECT_CONFIG",
    "OPENCODE_DISABLE_CLAUDE_CODE",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_AUTOCOMPACT",
    "OPENCODE_DISABLE_FILEWATCHER",
];

/// In version 2 tools are plugins, and a denied `skill` is still offered. This list keeps the built-in
/// plugins, except those that bring tools or instructions, and a provider that runs an agent of its own.
const VERSION_2_PLUGINS: [&str; 11] = [
    "-*",
    "opencode.*",
    "-opencode.tool.*",
    "-opencode.tools",
    "-opencode.tools.*",
    "-opencode.skill",
    "-opencode.config.skill",
    "-opencode.config.instruction",
    "-opencode.config.mcp",
    "-opencode.config.reference",
    "-opencode.provider.claude-agent",
];

pub async fn connect(launcher: Launcher<'_>, system: &str) -> Result<Connection> {
    let Launcher { context, directory, .. } = launcher;
    let user = read_user_settings(context)?;
    directory.write_file(
        "config/opencode/opencode.json",
        &select_keys(&user, &PROVIDER_KEYS).to_string(),
    )?;
    let prompt = format!("{{file:{}}}", directory.write_file("system.md", system)?.display());
    let mut confined = json!({
        "default_agent": AGENT,
        "agent": {
            AGENT: {"mode": "primary", "prompt": prompt, "permission": {"*": "deny"}},
            "title": {"disable": true},
        },
        "share": "disabled",
        "snapshot": false,
    });
    let mut command = build_private_command(launcher)?;
    if is_version_2(launcher).await? {
        confined["plugins"] = json!(VERSION_2_PLUGINS);
        command.env("OPENCODE_DB", copy_credentials(launcher).await?);
    } else {
        // `~/.opencode` is read regardless, so its servers are disabled by name.
        let servers = user["mcp"].as_object().into_iter().flat_map(|servers| servers.keys());
        confined["mcp"] = servers.map(|name| (name, json!({"enabled": false}))).collect();
        command.env("OPENCODE_DB", ":memory:").env("OPENCODE_PERMISSION", r#"{"*":"deny"}"#);
        command.env("OPENCODE_PRINT_LOGS", "1").env("OPENCODE_LOG_LEVEL", "ERROR");
    }
    command.env("OPENCODE_CONFIG_CONTENT", confined.to_string());
    let confinement = Confinement {
        new_session: json!({"cwd": launcher.format_working_directory(), "mcpServers": []}),
        is_effective: Box::new(|session| {
            find_config_option(session, "mode").is_some_and(|mode| mode["currentValue"] == AGENT)
        }),
        has_several_providers: true,
        check_notification: |message| {
            let error = &message["params"]["update"]["_meta"]["opencode/retry"]["error"];
            reject_rate_limit(
                error["message"].as_str().unwrap_or_default(),
                error["status"].as_u64(),
            )
        },
    };
    Connection::open(Process::spawn(command)?, confinement).await
}

fn build_private_command(launcher: Launcher) -> Result<Command> {
    let mut command = launcher.build_command()?;
    command.envs(SWITCHES.map(|name| (name, "1")));
    command.env("XDG_CONFIG_HOME", launcher.directory.join("config"));
    // It would download its plugin kit into every new configuration directory.
    command.env("npm_config_offline", "true");
    for name in
        ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTO_SHARE"]
    {
        command.env_remove(name);
    }
    Ok(command)
}

async fn is_version_2(launcher: Launcher<'_>) -> Result<bool> {
    let mut command = build_private_command(launcher)?;
    command.arg("--version");
    let output = Process::capture_output(command, "").await?;
    // Version 1 prints `1.19.6`, and version 2 `opencode v2.2.5`.
    Ok(output
        .lines()
        .any(|line| line.starts_with("opencode v") && !line.starts_with("opencode v1.")))
}

/// Returns the database for a version 2 copy. Logins are stored there with the sessions, and the copy
/// cannot share the user's: their server would resume an interrupted review with all its tools.
async fn copy_credentials(launcher: Launcher<'_>) -> Result<String> {
    let in_memory = || Ok(":memory:".to_owned());
    let Some(index) = launcher.command_line.iter().rposition(|word| word == "acp") else {
        return in_memory();
    };
    let build_auth_command = |action: &str| {
        let mut command = build_private_command(Launcher {
            command_line: &launcher.command_line[..index],
            ..launcher
        })?;
        command.args(["auth", action, "--standalone"]);
        Result::<_>::Ok(command)
    };
    let exported = Process::capture_output(build_auth_command("export")?, "").await?;
    let mut credentials = parse_json(&exported, "opencode auth export")?;
    let Some(entries) = credentials.as_array_mut().filter(|entries| !entries.is_empty()) else {
        return in_memory();
    };
    // A refresh by the copy would invalidate the user's own token.
    for refresh_token in entries.iter_mut().filter_map(|entry| entry.pointer_mut("/value/refresh"))
    {
        *refresh_token = "".into();
    }
    let database = launcher.directory.join("opencode.db").to_string_lossy().into_owned();
    let mut import = build_auth_command("import")?;
    import.env("OPENCODE_DB", &database);
    Process::capture_output(import, &credentials.to_string()).await?;
    Ok(database)
}

/// The user's own configuration, merged in OpenCode's order. A project's is left out: a cloned
/// repository must not choose the server that judges it.
fn read_user_settings(context: &JudgeContext) -> Result<Value> {
    let home = context.get_home_directory()?;
    let global = context
        .get_path_variable("XDG_CONFIG_HOME")
        .unwrap_or(home.join(".config"))
        .join("opencode");
    let list_files =
        |directory: &Path| ["opencode.json", "opencode.jsonc"].map(|name| directory.join(name));
    let mut files = vec![global.join("config.json")];
    files.extend(list_files(&global));
    files.extend(context.get_path_variable("OPENCODE_CONFIG"));
    files.extend(list_files(&home.join(".opencode")));
    files.extend(
        context
            .get_path_variable("OPENCODE_CONFIG_DIR")
            .iter()
            .flat_map(|directory| list_files(directory)),
    );
    let mut settings = json!({});
    for file in files {
        let text =
            make_file_references_absolute(&read_text(&file)?, file.parent().unwrap_or(&home));
        merge_json(&mut settings, parse_json(&text, &file)?);
    }
    let inline = context.get_text_variable("OPENCODE_CONFIG_CONTENT").unwrap_or_default();
    merge_json(&mut settings, parse_json(inline, "OPENCODE_CONFIG_CONTENT")?);
    Ok(settings)
}

/// Makes each `{file:PATH}` absolute. A relative one starts at `directory`.
fn make_file_references_absolute(text: &str, directory: &Path) -> String {
    let mut parts = text.split("{file:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, rest| {
        let prefix = if rest.starts_with(['/', '~']) {
            String::new()
        } else {
            format!("{}/", directory.display())
        };
        format!("{text}{{file:{prefix}{rest}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_files_are_found_from_the_private_directory() {
        assert_eq!(
            make_file_references_absolute(
                "{file:./a} {file:/b} {file:~/c} {env:D}",
                Path::new("/config")
            ),
            "{file:/config/./a} {file:/b} {file:~/c} {env:D}"
        );
    }
}
