//! The source text that has been gathered, within its size limits.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{error::MissingCode, programs::is_listed};

/// Maximum size of the code that decides an action's outcome.
pub(crate) const MAX_CODE_BYTES: usize = 128 << 10;
/// Maximum size of the modules that this code imports.
const MAX_OPTIONAL_BYTES: usize = 24 << 10;
/// What a file adds to a prompt besides its text.
const RECORD_OVERHEAD: usize = 128;

/// Variables and runner settings whose values select code to run, and are not credentials.
const CODE_SETTINGS: &str = "path node_options node_path bash_env env shell ld_preload ld_library_path \
    dyld_insert_libraries pythonpath pythonstartup rubyopt perl5opt script_shell scriptshell nodeoptions shell_emulator \
    git onload_script pnpmfile global_pnpmfile ignore_scripts yarnpath yarn_path init_module";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SourceKind {
    /// A whole file.
    Script,
    /// The parts of a task file that the action uses.
    Excerpt,
    /// A configuration file with its values withheld.
    Redacted,
}

#[derive(Debug)]
struct Source {
    path: PathBuf,
    kind: SourceKind,
    sections: BTreeMap<usize, String>,
}

#[derive(Debug, Default)]
pub(crate) struct Sources {
    sources: Vec<Source>,
    required_bytes: usize,
    optional_bytes: usize,
    has_omitted_imports: bool,
}

impl Sources {
    /// Adds code that the judge must see.
    pub fn add_required(
        &mut self,
        path: &Path,
        kind: SourceKind,
        index: usize,
        text: &str,
    ) -> Result<(), MissingCode> {
        let size = self.get_added_size(path, kind, index, text);
        if self.required_bytes + size > MAX_CODE_BYTES {
            return Err(MissingCode::LimitExceeded { limit: MAX_CODE_BYTES >> 10, unit: "KiB" });
        }
        self.required_bytes += size;
        self.insert_section(path, kind, index, text);
        Ok(())
    }

    /// Adds a whole imported module if it fits, and says whether it did.
    pub fn add_optional(&mut self, path: &Path, text: &str) -> bool {
        let size = self.get_added_size(path, SourceKind::Script, 0, text);
        let fits = self.optional_bytes + size <= MAX_OPTIONAL_BYTES;
        if fits {
            self.optional_bytes += size;
            self.insert_section(path, SourceKind::Script, 0, text);
        }
        self.has_omitted_imports |= !fits;
        fits
    }

    fn find_source(&self, path: &Path, kind: SourceKind) -> Option<usize> {
        self.sources.iter().position(|source| source.path == path && source.kind == kind)
    }

    fn get_added_size(&self, path: &Path, kind: SourceKind, index: usize, text: &str) -> usize {
        match self.find_source(path, kind) {
            Some(found) if self.sources[found].sections.contains_key(&index) => 0,
            Some(_) => text.len() + 1,
            None => text.len() + RECORD_OVERHEAD,
        }
    }

    fn insert_section(&mut self, path: &Path, kind: SourceKind, index: usize, text: &str) {
        let found = self.find_source(path, kind).unwrap_or_else(|| {
            self.sources.push(Source { path: path.to_owned(), kind, sections: BTreeMap::new() });
            self.sources.len() - 1
        });
        self.sources[found].sections.entry(index).or_insert_with(|| text.to_owned());
    }

    pub fn into_records(self) -> Vec<Value> {
        let to_record = |Source { path, kind, sections }| {
            let content = sections.into_values().collect::<Vec<_>>().join("\n");
            let mut record = json!({"author": "tool_output", "script": path.to_string_lossy()});
            match kind {
                SourceKind::Script => {}
                SourceKind::Excerpt => record["shown"] = "the parts that this action uses".into(),
                SourceKind::Redacted => record["shown"] = "without secret values".into(),
            }
            record["content"] = content.into();
            record
        };
        let omission =
            json!({"author": "host", "omitted": "more modules that these scripts import"});
        let records = self.sources.into_iter().map(to_record);
        records.chain(self.has_omitted_imports.then_some(omission)).collect()
    }
}

/// The name and value of a line such as `export NAME=value`, `name = value` or `name: value`.
fn split_setting(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let line = line.strip_prefix("export ").unwrap_or(line);
    let (name, value) = line.split_once('=').or_else(|| line.split_once(": "))?;
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-./:@[]".contains(c);
    name.trim().chars().all(is_name).then(|| (name.trim(), value.trim()))
}

fn selects_code(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('-', "_");
    is_listed(CODE_SETTINGS, name.trim_start_matches("npm_config_"))
}

/// The values in a configuration file that select code to run.
pub(crate) fn list_code_settings(text: &str) -> impl Iterator<Item = &str> {
    let settings = text.lines().filter_map(split_setting);
    settings.filter(|(name, _)| selects_code(name)).map(|(_, value)| value)
}

/// A file of settings without the values that may be secret, and whether that hides no shell command.
pub(crate) fn redact_settings(text: &str) -> (String, bool) {
    let (mut redacted, mut hides_no_command) = (String::new(), true);
    let lines = text.lines().map(str::trim);
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        redacted += &match split_setting(line) {
            Some((name, _)) if selects_code(name) => format!("{line}\n"),
            Some((name, value)) => {
                let parsed = crate::shell::parse_shell(&format!("name={value}"));
                hides_no_command &= parsed.commands.iter().all(|command| command.words.is_empty());
                format!("{name}={}\n", secret_detector::MASK)
            }
            None => {
                hides_no_command = false;
                format!("{}\n", secret_detector::MASK)
            }
        };
    }
    (redacted, hides_no_command)
}
