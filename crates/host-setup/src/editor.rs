//! Puts the proxy in front of an editor's agents. Each gets a second entry, and keeps its own.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::{
    error::Error,
    json_file::{JsonFile, Syntax, convert_to_cst, set_property},
    setup::{Edit, Setup, convert_to_utf8},
};

const SECTION: &str = "agent_servers";

/// Each agent's name, program, and the arguments that make it speak ACP.
const KNOWN_AGENTS: [(&str, &str, &[&str]); 4] = [
    ("OpenCode", "opencode", &["acp"]),
    ("Gemini CLI", "gemini", &["--acp"]),
    ("Claude", "claude-agent-acp", &[]),
    ("Codex", "codex-acp", &[]),
];

/// An editor that starts ACP agents.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Editor {
    /// Zed.
    Zed,
    /// The JetBrains IDEs.
    JetBrains,
}

impl Editor {
    /// The end of the name of each entry that runs the proxy.
    pub const NAME_SUFFIX: &str = " (Countersign)";

    /// The editor's name after `countersign init`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Zed => "zed",
            Self::JetBrains => "jetbrains",
        }
    }

    /// Reads the file that lists the editor's agents.
    pub fn read_config(self, setup: &Setup) -> Result<JsonFile, Error> {
        match self {
            Self::Zed => {
                let directory = setup.locate_directory(Some("XDG_CONFIG_HOME"), ".config")?;
                JsonFile::read(directory.join("zed/settings.json"), Syntax::Jsonc)
            }
            Self::JetBrains => {
                let directory = setup.locate_directory(None, ".jetbrains")?;
                JsonFile::read(directory.join("acp.json"), Syntax::Json)
            }
        }
    }

    /// The program of each entry that runs Countersign.
    pub fn list_programs(self, file: &JsonFile, setup: &Setup) -> Vec<String> {
        let entries = list_entries(file);
        let programs = entries.values().map(get_program);
        programs.filter(|program| setup.is_countersign(program)).map(str::to_owned).collect()
    }

    /// Adds a proxy entry for the agent that `command` starts. With no `command`, adds one for each of
    /// the editor's custom agents, or else for each known agent on `PATH`.
    ///
    /// An existing entry keeps everything but the path of Countersign. Returns `None` if there is
    /// neither an agent nor an existing entry.
    pub fn add_proxies(
        self,
        file: &JsonFile,
        setup: &Setup,
        command: &[String],
    ) -> Result<Option<Edit>, Error> {
        let mut entries = list_entries(file);
        let agents = find_agents(&entries, setup, command)?;
        if agents.is_empty() && self.list_programs(file, setup).is_empty() {
            return Ok(None);
        }
        let section = file.get_or_create_section(SECTION)?;
        for (name, entry) in &entries {
            let program = get_program(entry);
            let is_moved = Path::new(program).is_absolute()
                && setup.is_countersign(program)
                && name.ends_with(Self::NAME_SUFFIX)
                && (self.is_generated(name, &entries, setup)
                    || setup.find_executable(program).is_none());
            if let Some(entry) = section.object_value(name).filter(|_| is_moved) {
                set_property(&entry, "command", &json!(setup.program));
            }
        }
        let (mut edit, mut added) = (Edit::default(), Map::new());
        for (base_name, agent) in agents {
            let proxy = self.wrap_agent(agent, &setup.program);
            let own_name = format!("{base_name}{}", Self::NAME_SUFFIX);
            let existing = entries.iter().find(|(name, entry)| {
                let is_same_command = get_agent_command(entry) == get_agent_command(&proxy);
                // Two custom agents may differ in `env` alone, so each is matched by its name.
                let is_match = if entries.contains_key(&base_name) && command.is_empty() {
                    **name == own_name
                } else {
                    is_same_command
                };
                is_match && setup.is_countersign(get_program(entry))
            });
            if let Some((name, entry)) = existing {
                if entry["args"] != proxy["args"] {
                    edit.preserved.push(name.clone());
                }
                continue;
            }
            let numbered = (2..).map(|number| format!("{base_name} {number}{}", Self::NAME_SUFFIX));
            let mut names = [own_name].into_iter().chain(numbered);
            let name = names.find(|name| section.get(name).is_none()).unwrap_or_default();
            section.append(&name, convert_to_cst(&proxy));
            entries.insert(name.clone(), proxy.clone());
            added.insert(name, proxy);
        }
        Ok(Some(Edit { entries: json!({SECTION: added}), ..edit }))
    }

    /// Removes each entry that is exactly what [`add_proxies`](Self::add_proxies) writes.
    pub fn remove_proxies(self, file: &JsonFile, setup: &Setup) -> Edit {
        let (entries, mut edit) = (list_entries(file), Edit::default());
        for name in entries.keys().filter(|name| setup.is_countersign(get_program(&entries[*name])))
        {
            let property = file.get_section(SECTION).and_then(|section| section.get(name));
            match property.filter(|_| self.is_generated(name, &entries, setup)) {
                Some(property) => {
                    property.remove();
                    file.remove_section_if_empty(SECTION);
                }
                None => edit.preserved.push(name.clone()),
            }
        }
        edit
    }

    /// Whether the entry `name` is, apart from Countersign's directory, what `add_proxies` writes.
    fn is_generated(self, name: &str, entries: &Map<String, Value>, setup: &Setup) -> bool {
        let entry = &entries[name];
        let program = get_program(entry);
        let (Some(base_name), [agent, arguments @ ..]) =
            (name.strip_suffix(Self::NAME_SUFFIX), get_agent_command(entry))
        else {
            return false;
        };
        let unnumbered = match base_name.rsplit_once(' ') {
            Some((prefix, number)) if number.parse::<u32>().is_ok() => prefix,
            _ => base_name,
        };
        let is_proxy_of = |agent: Value| self.wrap_agent(agent, program) == *entry;
        let has_source = |name: &str| {
            entries.get(name).cloned().is_some_and(is_proxy_of)
                || name == derive_name(agent.as_str().unwrap_or_default())
                    && is_proxy_of(json!({"command": agent, "args": arguments}))
        };
        Path::new(program).is_absolute()
            && setup.is_countersign(program)
            && (has_source(base_name) || has_source(unnumbered))
    }

    /// `entry` with the proxy in front of its command. Its other fields, such as `env`, are kept.
    fn wrap_agent(self, mut entry: Value, program: &str) -> Value {
        let mut arguments = vec![json!("proxy"), json!("--"), entry["command"].clone()];
        arguments.extend(entry["args"].as_array().into_iter().flatten().cloned());
        entry["command"] = json!(program);
        entry["args"] = json!(arguments);
        if self == Self::Zed {
            entry["type"] = json!("custom");
        }
        entry
    }
}

/// The entries that have a command, by name.
fn list_entries(file: &JsonFile) -> Map<String, Value> {
    let mut entries = file.to_value()[SECTION].as_object().cloned().unwrap_or_default();
    entries.retain(|_, entry| entry["command"].is_string());
    entries
}

fn get_program(entry: &Value) -> &str {
    entry["command"].as_str().unwrap_or_default()
}

/// The words after `--` in a proxy's entry.
fn get_agent_command(entry: &Value) -> &[Value] {
    let arguments = entry["args"].as_array().map_or(&[][..], Vec::as_slice);
    arguments.splitn(2, |word| word == "--").nth(1).unwrap_or_default()
}

fn derive_name(program: &str) -> String {
    let stem = Path::new(program).file_stem().unwrap_or_default().to_string_lossy();
    let known = KNOWN_AGENTS.iter().find(|(_, known, _)| *known == stem);
    known.map_or(&*stem, |(name, ..)| name).to_owned()
}

fn find_agents(
    entries: &Map<String, Value>,
    setup: &Setup,
    command: &[String],
) -> Result<Map<String, Value>, Error> {
    // An editor started from the desktop may have a shorter PATH than this shell.
    if let Some((program, arguments)) = command.split_first() {
        let path =
            setup.find_executable(program).map_or_else(|| Ok(program.clone()), convert_to_utf8)?;
        return Ok(Map::from_iter([(
            derive_name(program),
            json!({"command": path, "args": arguments}),
        )]));
    }
    let mut custom = entries.clone();
    custom.retain(|_, entry| !setup.is_countersign(get_program(entry)));
    if !custom.is_empty() {
        return Ok(custom);
    }
    let installed = KNOWN_AGENTS.iter().filter_map(|(name, program, arguments)| {
        Some((name, setup.find_executable(program)?, arguments))
    });
    installed
        .map(|(name, path, arguments)| {
            Ok(((*name).to_owned(), json!({"command": convert_to_utf8(path)?, "args": arguments})))
        })
        .collect()
}
