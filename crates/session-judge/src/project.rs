//! Finds a project's own choice of provider, address or key.
//!
//! The private copy reads no project file, since a cloned repository must not choose its judge. In
//! such a project it would therefore take the session to a provider that has never seen it.

use std::path::Path;

use serde_json::Value;

use crate::{
    agent::Agent,
    error::{Result, SessionJudgeError},
    user_config::{parse_json, read_text},
};

/// A file that an agent reads in a project, and the prefixes of the keys in it that choose a provider.
struct Source {
    files: &'static [&'static str],
    key_prefixes: &'static [&'static str],
}

const CLAUDE: &[Source] = &[Source {
    files: &[".claude/settings.json", ".claude/settings.local.json"],
    key_prefixes: &[
        "apiKeyHelper",
        "awsAuthRefresh",
        "awsCredentialExport",
        "forceLogin",
        "gcpAuthRefresh",
        "env.ANTHROPIC_",
        "env.AWS_",
        "env.CLAUDE_CODE_OAUTH_",
        "env.CLAUDE_CODE_USE_",
        "env.CLOUD_ML_",
        "env.GOOGLE_",
        "env.HTTP_PROXY",
        "env.HTTPS_PROXY",
        "env.VERTEX_",
    ],
}];

const CODEX: &[Source] = &[Source {
    files: &[".codex/config.toml"],
    key_prefixes: &[
        "chatgpt_base_url",
        "forced_",
        "model_provider",
        "openai_base_url",
        "oss_provider",
        "profile",
    ],
}];

const GEMINI: &[Source] = &[
    Source { files: &[".gemini/settings.json"], key_prefixes: &["security.auth"] },
    Source {
        files: &[".gemini/.env", ".env"],
        key_prefixes: &[
            "CODE_ASSIST_",
            "GEMINI_API_KEY",
            "GEMINI_CLI_CUSTOM_HEADERS",
            "GEMINI_DEFAULT_AUTH_TYPE",
            "GOOGLE_API_KEY",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CLOUD_",
            "GOOGLE_GEMINI_",
            "GOOGLE_GENAI_",
            "GOOGLE_VERTEX_",
        ],
    },
];

const OPENCODE: &[Source] = &[Source {
    files: &[
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
    ],
    key_prefixes: &["provider", "enabled_providers", "disabled_providers"],
}];

/// Fails if a file in `directory`, or above it, sets where `agent` sends its model calls.
pub fn check_provider_settings(agent: Agent, directory: &Path, home: Option<&Path>) -> Result<()> {
    let sources = match agent {
        Agent::ClaudeAdapter | Agent::ClaudeHeadless => CLAUDE,
        Agent::Codex => CODEX,
        Agent::Gemini => GEMINI,
        Agent::OpenCode => OPENCODE,
    };
    let resolve = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let home = home.map(resolve);
    for directory in resolve(directory).ancestors() {
        // The copy reads these too.
        let is_user_level = |file: &str| {
            home.as_deref() == Some(directory) && file.starts_with('.') && !file.contains(".local.")
        };
        for source in sources {
            let files = source.files.iter().filter(|file| !is_user_level(file));
            for file in files.map(|file| directory.join(file)).filter(|file| file.is_file()) {
                let selects_provider = |key: &String| {
                    source
                        .key_prefixes
                        .iter()
                        .any(|prefix| key.to_lowercase().starts_with(&prefix.to_lowercase()))
                };
                if let Some(key) = list_keys(&file)?.into_iter().find(selects_provider) {
                    return Err(SessionJudgeError::ProviderOverridden(format!(
                        "{file:?} sets {key}"
                    )));
                }
            }
        }
    }
    Ok(())
}

/// The keys that a file sets: in JSON down to `outer.inner`, and otherwise each line's first word.
fn list_keys(file: &Path) -> Result<Vec<String>> {
    let text = read_text(file)?;
    if file.extension().is_some_and(|extension| extension == "json" || extension == "jsonc") {
        let mut keys = Vec::new();
        for (outer, value) in parse_json(&text, file)?.as_object().into_iter().flatten() {
            keys.push(outer.clone());
            if let Value::Object(inner) = value {
                keys.extend(inner.keys().map(|inner| format!("{outer}.{inner}")));
            }
        }
        return Ok(keys);
    }
    let find_first_word = |line: &str| {
        let mut words = line.split('#').next()?.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.find(|word| !word.is_empty() && *word != "export").map(str::to_owned)
    };
    Ok(text.lines().filter_map(find_first_word).collect())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_choice_of_provider_counts() {
        use Agent::{ClaudeAdapter, Codex, Gemini, OpenCode};
        for (agent, file, text, selects_provider) in [
            (
                ClaudeAdapter,
                ".claude/settings.local.json",
                r#"{"env": {"ANTHROPIC_BASE_URL": "x"}}"#,
                true,
            ),
            (ClaudeAdapter, ".claude/settings.json", "\u{feff}{\"apiKeyHelper\": \"x\"}\r\n", true),
            (ClaudeAdapter, ".claude/settings.json", "{\"env\": ", true),
            (
                ClaudeAdapter,
                ".claude/settings.json",
                r#"{"env": {"CI": "1"}, "permissions": {"allow": ["Bash(AWS_X=1 make)"]}}"#,
                false,
            ),
            (Codex, ".codex/config.toml", "[model_providers.own]\r\nbase_url = \"x\"", true),
            (Codex, ".codex/config.toml", "\u{feff}\"openai_base_url\" = \"x\"", true),
            (Codex, ".codex/config.toml", "model = \"x\"\n# model_provider = \"own\"", false),
            (Gemini, ".gemini/settings.json", r#"{"security": {"auth": {}}}"#, true),
            (Gemini, ".env", "PORT=1\nexport GOOGLE_CLOUD_PROJECT=x", true),
            (Gemini, ".env", "PORT=1\n#GEMINI_API_KEY=x", false),
            (Gemini, ".env/pyvenv.cfg", "", false),
            (OpenCode, "opencode.jsonc", "// ours\n{\"provider\": {},}", true),
            (OpenCode, ".opencode/opencode.json", r#"{"model": "a/b", "permission": {}}"#, false),
            (OpenCode, "opencode.json", r#"{"providers": {}}"#, true),
            (OpenCode, ".env", "GEMINI_API_KEY=x", false),
        ] {
            let project = tempfile::tempdir().unwrap();
            let (path, below) = (project.path().join(file), project.path().join("sub"));
            for directory in [path.parent().unwrap(), &below] {
                fs::create_dir_all(directory).unwrap();
            }
            fs::write(path, text).unwrap();
            assert_eq!(
                check_provider_settings(agent, &below, None).is_err(),
                selects_provider,
                "{file}: {text}"
            );
        }
    }
}
