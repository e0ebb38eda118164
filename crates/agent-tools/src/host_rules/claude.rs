//! The `permissions` of Claude Code, and of Qwen Code, which has the same format.

use std::path::{Path, PathBuf};

use approval_core::Action;
use command_screen::{Rule, RuleList};
use serde_json::Value;

use super::{
    collector::{ALL_TOOLS, AllowRule, COMMAND_LINE, Collector},
    environment::HostEnvironment,
};

/// Qwen Code's other names for tools, each with Claude Code's name.
const QWEN_TOOL_ALIASES: &[(&str, &[&str])] = &[
    ("Bash", &["Shell", "ShellTool", "run_shell_command"]),
    ("Read", &["ReadFile", "read_file"]),
    ("Edit", &["EditFile", "edit", "replace"]),
    ("Write", &["WriteFile", "write_file"]),
    ("Grep", &["SearchFiles", "grep_search"]),
    ("Glob", &["FindFiles", "glob"]),
    ("LS", &["ListFiles", "list_directory"]),
    ("WebFetch", &["web_fetch"]),
    ("Agent", &["task", "agent"]),
];

struct SettingsFile {
    path: PathBuf,
    /// Whether it is user-level or managed, and not a project's.
    is_trusted: bool,
}

pub(super) fn load_claude_code(
    collector: &mut Collector,
    action: &Action,
    environment: &HostEnvironment,
) {
    let primary = environment
        .get_path_variable("CLAUDE_CONFIG_DIR", action)
        .or_else(|| environment.join_home(".claude"));
    let user_directories = environment.list_user_directories(primary);
    let managed = environment.get_system_path(
        "etc/claude-code",
        "Library/Application Support/ClaudeCode",
        "Program Files/ClaudeCode",
    );
    let trusted = |path| SettingsFile { path, is_trusted: true };
    // In increasing precedence, which only the sandbox settings depend on.
    let mut files: Vec<_> =
        user_directories.iter().map(|directory| trusted(directory.join("settings.json"))).collect();
    files.extend(list_project_files(
        action,
        environment,
        ".claude",
        &["settings.json", "settings.local.json"],
    ));
    files.push(trusted(managed.join("managed-settings.json")));
    files.extend(
        collector
            .list_files(&managed.join("managed-settings.d"), ".json", ALL_TOOLS)
            .into_iter()
            .map(trusted),
    );
    files.extend(
        user_directories.iter().map(|directory| trusted(directory.join("remote-settings.json"))),
    );
    for file in files {
        let Some(settings) = collector.read_json(&file.path) else { continue };
        add_permissions(collector, &settings, &file, str::to_owned);
        let sandbox = &mut collector.sandbox;
        sandbox.is_enabled = settings["sandbox"]["enabled"].as_bool().or(sandbox.is_enabled);
        sandbox.allows_sandboxed_commands = settings["sandbox"]["autoAllowBashIfSandboxed"]
            .as_bool()
            .or(sandbox.allows_sandboxed_commands);
        // The agent can write to the workspace, so a file there never widens what is read.
        if file.is_trusted && !file.path.starts_with(&action.workspace) {
            let directories = settings["permissions"]["additionalDirectories"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            collector.additional_directories.extend(
                directories.map(|directory| {
                    environment.expand_path(Path::new(directory), &action.workspace)
                }),
            );
        }
    }
    for option in ["--settings", "--managed-settings"] {
        for value in environment.list_option_values(option) {
            add_command_line_settings(collector, value, &action.workspace);
        }
    }
    if cfg!(target_os = "macos") {
        check_managed_profile(
            collector,
            Path::new("/Library/Managed Preferences/com.anthropic.claudecode.plist"),
        );
    }
}

/// `value` is JSON, or the path of a file.
fn add_command_line_settings(collector: &mut Collector, value: &str, workspace: &Path) {
    let is_inline = value.trim_start().starts_with('{');
    let path = if is_inline { COMMAND_LINE.into() } else { workspace.join(value) };
    let settings = match is_inline {
        true => collector.parse_json(value, &path),
        false if path.exists() => collector.read_json(&path),
        // The host has read it, and it may have been temporary.
        false => return collector.add_failure(ALL_TOOLS, &path, "the file does not exist"),
    };
    if let Some(settings) = settings {
        add_permissions(
            collector,
            &settings,
            &SettingsFile { path, is_trusted: false },
            str::to_owned,
        );
    }
}

/// A property list, binary or not, spells its keys in ASCII.
fn check_managed_profile(collector: &mut Collector, path: &Path) {
    let has_key =
        |bytes: &[u8], key: &str| bytes.windows(key.len()).any(|window| window == key.as_bytes());
    if std::fs::read(path)
        .is_ok_and(|bytes| has_key(&bytes, "permissions") && has_key(&bytes, "ask"))
    {
        collector.add_failure(ALL_TOOLS, path, "it is a configuration profile with ask rules");
    }
}

pub(super) fn load_qwen(collector: &mut Collector, action: &Action, environment: &HostEnvironment) {
    let primary = environment
        .get_path_variable("QWEN_HOME", action)
        .or_else(|| environment.join_home(".qwen"));
    let system = environment.get_system_path(
        "etc/qwen-code",
        "Library/Application Support/QwenCode",
        "ProgramData/qwen-code",
    );
    let user_paths = environment
        .list_user_directories(primary)
        .into_iter()
        .map(|directory| directory.join("settings.json"));
    let moved_paths = ["QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"]
        .map(|name| environment.get_path_variable(name, action));
    let paths = user_paths
        .chain(["settings.json", "system-defaults.json"].map(|name| system.join(name)))
        .chain(moved_paths.into_iter().flatten());
    let files = paths.map(|path| SettingsFile { path, is_trusted: true });
    for file in files.chain(list_project_files(action, environment, ".qwen", &["settings.json"])) {
        if let Some(settings) = collector.read_json(&file.path) {
            add_permissions(collector, &settings, &file, translate_qwen_rule);
        }
    }
}

fn translate_qwen_rule(rule: &str) -> String {
    let (name, specifier) = rule.split_at(rule.find('(').unwrap_or(rule.len()));
    let name = QWEN_TOOL_ALIASES
        .iter()
        .find(|(_, aliases)| aliases.contains(&name.trim()))
        .map_or(name, |(name, _)| name);
    match specifier.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')) {
        // Qwen Code takes a command with no wildcard as a prefix, and a domain with its subdomains.
        Some(command) if name == "Bash" && !command.contains('*') => format!("Bash({command} *)"),
        Some(_) if name == "WebFetch" => name.to_owned(),
        _ => format!("{name}{specifier}"),
    }
}

fn list_project_files(
    action: &Action,
    environment: &HostEnvironment,
    directory_name: &str,
    file_names: &[&str],
) -> Vec<SettingsFile> {
    let directories = environment
        .list_project_directories(action)
        .into_iter()
        .map(|directory| directory.join(directory_name));
    let paths = directories
        .filter(|directory| directory.exists())
        .flat_map(|directory| file_names.iter().map(move |name| directory.join(name)));
    paths.map(|path| SettingsFile { path, is_trusted: false }).collect()
}

fn add_permissions(
    collector: &mut Collector,
    settings: &Value,
    file: &SettingsFile,
    translate: fn(&str) -> String,
) {
    let permissions = &settings["permissions"];
    if !permissions.is_object() && !permissions.is_null() {
        return collector.add_failure(ALL_TOOLS, &file.path, "`permissions` is not an object");
    }
    // A project's `/path` starts at the workspace, and any other file's at that file's own directory.
    let source_directory = file.path.parent().filter(|_| file.is_trusted);
    for (key, list) in [("deny", RuleList::Deny), ("ask", RuleList::Ask)] {
        let texts = collector.list_strings(&permissions[key], &file.path);
        let mut rules: Vec<_> = texts
            .into_iter()
            .filter_map(|text| collector.parse_restriction(&translate(text), &file.path))
            .collect();
        Rule::bind_exceptions(&mut rules);
        for rule in rules {
            // A restriction on `/path` holds from the workspace as well as from its source.
            let other_directory = source_directory.or_else(|| file.path.ancestors().nth(2));
            let reanchored = other_directory
                .map(|directory| rule.clone().with_source_directory(directory))
                .filter(|other| *other != rule);
            reanchored
                .into_iter()
                .chain([rule])
                .for_each(|rule| collector.add_restriction(list, rule, &file.path));
        }
    }
    let allowed = permissions["allow"].as_array().into_iter().flatten().filter_map(Value::as_str);
    collector
        .allow_rules
        .extend(allowed.map(|text| {
            AllowRule::Unparsed(translate(text), source_directory.map(Path::to_owned))
        }));
}
