//! Registers `countersign hook` with Claude Code, Codex and Qwen Code, which share one format.

use std::path::Path;

use agent_hooks::{HookEntry, Host};
use approval_settings::Pin;
use jsonc_parser::cst::CstObject;
use serde_json::{Map, Value, json};

use crate::{
    codex::{CODEX_REQUIREMENTS_PATH, CodexConfig},
    error::Error,
    hook_command::HookCommand,
    json_file::{JsonFile, Syntax, convert_to_cst, is_empty_container, set_property},
    mode::CLAUDE_MANAGED_SETTINGS_PATH,
    setup::{Edit, Setup},
};

const SECTION: &str = "hooks";

/// The matchers that the last release wrote for `PostToolUse`.
const OBSOLETE_MATCHERS: [&str; 2] = ["AskUserQuestion", "request_user_input"];

/// Codex ignores the whole file if it has any other top-level key.
const CODEX_KEYS: [&str; 2] = ["description", SECTION];

/// The file that holds a host's hooks.
#[derive(Debug)]
pub struct HookFile<'a> {
    host: Host,
    setup: &'a Setup,
    file: JsonFile,
}

/// A handler that runs Countersign.
#[derive(Debug)]
pub struct InstalledHook {
    /// The host's name for the event.
    pub event: &'static str,
    /// The index of its group, and its own index in that group.
    pub position: (usize, usize),
    command: HookCommand,
    handler: CstObject,
    group: CstObject,
}

impl<'a> HookFile<'a> {
    /// Reads the user's file.
    pub fn read(host: Host, setup: &'a Setup) -> Result<Self, Error> {
        let (variable, default, name) = match host {
            Host::ClaudeCode => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            Host::Codex => ("CODEX_HOME", ".codex", "hooks.json"),
            Host::Qwen => ("QWEN_HOME", ".qwen", "settings.json"),
        };
        let path = setup.locate_directory(Some(variable), default)?.join(name);
        let syntax = match host {
            Host::ClaudeCode => Syntax::Json,
            Host::Codex => Syntax::JsonWithoutBom,
            Host::Qwen => Syntax::JsonWithComments,
        };
        let file = JsonFile::read(path, syntax)?;
        let value = file.to_value();
        let mut keys = value.as_object().into_iter().flat_map(Map::keys);
        if let Some(key) =
            keys.find(|key| host == Host::Codex && !CODEX_KEYS.contains(&key.as_str()))
        {
            return Err(file.create_error(format!("Codex does not accept the key {key:?}")));
        }
        Ok(Self { host, setup, file })
    }

    /// The underlying file, to save it.
    pub fn file(&self) -> &JsonFile {
        &self.file
    }

    /// The hook entries for an administrator's file. They pin nothing, since they serve every user.
    pub fn build_managed_entries(host: Host, setup: &Setup) -> Result<Value, Error> {
        Ok(build_entries(host, &HookCommand::format(&setup.program, host, &[])?))
    }

    /// The administrator's file for `host`, and the programs with which its hooks run Countersign.
    pub fn list_managed_programs(
        host: Host,
        setup: &Setup,
    ) -> Result<Option<(&'static Path, Vec<String>)>, Error> {
        let (path, value) = match host {
            Host::ClaudeCode => {
                let path = Path::new(CLAUDE_MANAGED_SETTINGS_PATH);
                (path, JsonFile::read(path.to_owned(), Syntax::Json)?.to_value())
            }
            Host::Codex => {
                let path = Path::new(CODEX_REQUIREMENTS_PATH);
                (path, CodexConfig::read_path(path.to_owned())?.value)
            }
            Host::Qwen => return Ok(None),
        };
        let groups =
            host.hook_entries().iter().filter_map(|entry| value[SECTION][entry.event].as_array());
        let handlers = groups.flatten().filter_map(|group| group["hooks"].as_array()).flatten();
        let commands =
            handlers.filter_map(|handler| HookCommand::parse(&read_command(handler)?, host, setup));
        Ok(Some((path, commands.map(|command| command.program).collect())))
    }

    /// Adds the missing entries, and updates the program and the pins of the existing ones.
    pub fn add_hooks(&self) -> Result<Edit, Error> {
        let pins = self.setup.environment.list_pins()?;
        let invocation = HookCommand::format(&self.setup.program, self.host, &pins)?;
        // Every event must reach the same settings and log.
        let located = self.list_hooks().into_iter().find(|hook| hook.command.sets_location);
        let default_command = located.map_or_else(|| invocation.clone(), |hook| hook.command.text);

        let mut edit =
            Edit { entries: build_entries(self.host, &default_command), ..Edit::default() };
        for entry in self.host.hook_entries() {
            let mut is_installed = false;
            for hook in self.list_event_hooks(entry.event) {
                let command = hook.command.replace_invocation(&invocation);
                if command.is_none() {
                    edit.preserved.push(entry.event.to_owned());
                }
                let command = command.unwrap_or_else(|| hook.command.text.clone());
                if hook.has_obsolete_matcher() && hook.has_siblings() {
                    // The matcher must stay for the other handlers.
                    let mut handler = hook.handler.to_serde_value().unwrap_or_default();
                    handler["command"] = command.into();
                    hook.handler.remove();
                    self.append_group(entry.event, &build_group(entry, handler))?;
                } else {
                    hook.update(entry, &command);
                }
                is_installed = true;
            }
            if !is_installed {
                self.append_group(
                    entry.event,
                    &build_group(entry, entry.build_handler(&default_command)),
                )?;
            }
        }
        Ok(edit)
    }

    /// Removes each handler whose command is what `add_hooks` writes, and the containers left empty.
    pub fn remove_hooks(&self) -> Edit {
        let mut edit = Edit::default();
        for hook in self.list_hooks() {
            if !hook.command.is_generated() {
                edit.preserved.push(hook.event.to_owned());
                continue;
            }
            hook.handler.remove();
            if is_empty_container(hook.group.get("hooks").and_then(|handlers| handlers.value())) {
                hook.group.remove();
            }
            let groups = self.file.get_section(SECTION).and_then(|section| section.get(hook.event));
            if let Some(groups) = groups.filter(|groups| is_empty_container(groups.value())) {
                groups.remove();
            }
            self.file.remove_section_if_empty(SECTION);
        }
        edit
    }

    /// Every handler that runs Countersign for one of the host's entries.
    pub fn list_hooks(&self) -> Vec<InstalledHook> {
        self.host
            .hook_entries()
            .iter()
            .flat_map(|entry| self.list_event_hooks(entry.event))
            .collect()
    }

    fn list_event_hooks(&self, event: &'static str) -> Vec<InstalledHook> {
        let groups = self.file.get_section(SECTION).and_then(|section| section.array_value(event));
        let mut hooks = Vec::new();
        for (group_index, group) in groups.iter().flat_map(|groups| groups.elements()).enumerate() {
            let Some(group) = group.as_object() else { continue };
            let handlers = group.array_value("hooks").map(|handlers| handlers.elements());
            hooks.extend(handlers.into_iter().flatten().enumerate().filter_map(
                |(index, handler)| {
                    let command = HookCommand::parse(
                        &read_command(&handler.to_serde_value()?)?,
                        self.host,
                        self.setup,
                    )?;
                    let (handler, group) = (handler.as_object()?, group.clone());
                    Some(InstalledHook {
                        event,
                        position: (group_index, index),
                        command,
                        handler,
                        group,
                    })
                },
            ));
        }
        hooks
    }

    fn append_group(&self, event: &str, group: &Value) -> Result<(), Error> {
        let groups = self.file.get_or_create_section(SECTION)?.array_value_or_create(event);
        let groups = groups
            .ok_or_else(|| self.file.create_error(format!("{SECTION}.{event} is not an array")))?;
        groups.append(convert_to_cst(group));
        Ok(())
    }
}

impl InstalledHook {
    /// The program that the command starts.
    pub fn program(&self) -> &str {
        &self.command.program
    }

    /// The locations that the command pins.
    pub fn pins(&self) -> &[Pin] {
        &self.command.pins
    }

    /// Whether the entry is from the last release: it pins nothing, or has that release's matcher.
    pub fn is_outdated(&self) -> bool {
        self.command.pins.is_empty() && !self.command.sets_location || self.has_obsolete_matcher()
    }

    /// The group's matcher, if it excludes some tools.
    pub fn get_matcher(&self) -> Option<String> {
        let matcher = self.group.get("matcher")?.to_serde_value()?;
        matcher.as_str().filter(|matcher| !["", "*", ".*"].contains(matcher)).map(str::to_owned)
    }

    fn has_obsolete_matcher(&self) -> bool {
        self.event == "PostToolUse"
            && self.command.pins.is_empty()
            && self.get_matcher().is_some_and(|matcher| OBSOLETE_MATCHERS.contains(&&*matcher))
    }

    fn has_siblings(&self) -> bool {
        self.group.array_value("hooks").is_some_and(|handlers| handlers.elements().len() > 1)
    }

    fn update(&self, entry: &HookEntry, command: &str) {
        if let Some(matcher) = self.group.get("matcher").filter(|_| self.has_obsolete_matcher()) {
            matcher.remove();
        }
        // A field that is missing from an entry of this release was removed by the user.
        if self.is_outdated() {
            let fields = entry.build_handler(command);
            let fields = fields.as_object().into_iter().flatten();
            for (key, value) in fields.filter(|(key, _)| self.handler.get(key).is_none()) {
                set_property(&self.handler, key, value);
            }
        }
        if command == self.command.text {
            return;
        }
        match shlex::split(command).filter(|_| self.handler.get("args").is_some()).as_deref() {
            Some([program, arguments @ ..]) => {
                set_property(&self.handler, "command", &json!(program));
                set_property(&self.handler, "args", &json!(arguments));
            }
            _ => set_property(&self.handler, "command", &json!(command)),
        }
    }
}

/// A handler's command as shell text. With `args`, the host runs it without a shell.
fn read_command(handler: &Value) -> Option<String> {
    let command = handler["command"].as_str()?;
    match handler["args"].as_array() {
        Some(arguments) => {
            let words = [command].into_iter().chain(arguments.iter().filter_map(Value::as_str));
            // A command with a NUL byte cannot run.
            shlex::try_join(words).ok()
        }
        None => Some(command.to_owned()),
    }
}

fn build_group(entry: &HookEntry, handler: Value) -> Value {
    match entry.matcher {
        Some(matcher) => json!({"matcher": matcher, "hooks": [handler]}),
        None => json!({"hooks": [handler]}),
    }
}

fn build_entries(host: Host, command: &str) -> Value {
    let events = host.hook_entries().iter().map(|entry| {
        (entry.event.to_owned(), json!([build_group(entry, entry.build_handler(command))]))
    });
    json!({SECTION: Map::from_iter(events)})
}
