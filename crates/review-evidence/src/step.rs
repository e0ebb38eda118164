//! What a task runner would do, as a list of things to show and to follow.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{error::MissingCode, files::WorkspaceFiles};

/// Maximum size of a task file. Only the parts that run are shown.
const MAX_TASK_FILE_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) enum Step {
    /// Shows one part of a task file. Parts with the same `index` are the same part.
    ShowSection { path: PathBuf, index: usize, text: String },
    /// Shows a configuration file, if it exists, without the values of credentials.
    ShowConfiguration(PathBuf),
    /// Shows and follows a script, if it exists.
    RunScript { path: PathBuf, directory: PathBuf },
    /// Follows shell text that an earlier step has shown.
    RunShell { text: String, directory: PathBuf },
}

/// The steps of one call of a task runner.
pub(crate) struct Plan<'a> {
    pub files: &'a mut WorkspaceFiles,
    pub steps: Vec<Step>,
}

impl Plan<'_> {
    pub fn show_section(&mut self, path: &Path, index: usize, text: impl Into<String>) {
        self.steps.push(Step::ShowSection { path: path.to_owned(), index, text: text.into() });
    }

    /// Shows `value` as the part of a JSON, YAML or TOML file that `key` names.
    pub fn show_value(&mut self, path: &Path, index: usize, key: &str, value: &Value) {
        if !value.is_null() {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            self.show_section(path, index, format!("{key}: {text}"));
        }
    }

    pub fn show_configuration(&mut self, path: PathBuf) {
        self.steps.push(Step::ShowConfiguration(path));
    }

    pub fn run_script(&mut self, path: PathBuf, directory: &Path) {
        self.steps.push(Step::RunScript { path, directory: directory.to_owned() });
    }

    pub fn run_shell(&mut self, text: impl Into<String>, directory: &Path) {
        self.steps.push(Step::RunShell { text: text.into(), directory: directory.to_owned() });
    }

    /// Reads a task file, with CRLF as LF.
    pub fn read_text(&mut self, path: &Path) -> Result<String, MissingCode> {
        // A package may be called `credentials`. Only its manifest's scripts are shown.
        let is_manifest = self.files.resolve_path(path).ends_with("package.json");
        let read =
            if is_manifest { WorkspaceFiles::read_secret } else { WorkspaceFiles::read_whole };
        match read(self.files, path, MAX_TASK_FILE_BYTES) {
            Ok(text) => Ok(text.replace("\r\n", "\n")),
            Err(source) => Err(MissingCode::Unreadable { path: path.to_owned(), source }),
        }
    }

    /// Reads a TOML, YAML or JSON file, by its extension. A missing file reads as null.
    pub fn read_document(&mut self, path: &Path) -> Result<Value, MissingCode> {
        if !self.files.is_file(path) {
            return Ok(Value::Null);
        }
        let text = self.read_text(path)?;
        let (format, result) = match path.extension().and_then(|extension| extension.to_str()) {
            Some("json") => ("JSON", serde_json::from_str(&text).map_err(Into::into)),
            Some("yml" | "yaml") => ("YAML", serde_saphyr::from_str(&text).map_err(Into::into)),
            _ => ("TOML", toml::from_str(&text).map_err(Into::into)),
        };
        result.map_err(|source| MissingCode::InvalidSyntax {
            path: path.to_owned(),
            format,
            source,
        })
    }

    /// `directory` and its ancestors inside the workspace, nearest first.
    pub fn list_ancestors(&self, directory: &Path) -> Vec<PathBuf> {
        let directory = self.files.resolve_path(directory);
        let inside = directory.ancestors().take_while(|ancestor| self.files.is_inside(ancestor));
        inside.map(Path::to_owned).collect()
    }
}

pub(crate) fn get_parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The values of `options` in `arguments`, as `-C dir`, `-Cdir` or `--directory=dir`.
pub(crate) fn list_option_values<'a>(arguments: &'a [String], options: &[&str]) -> Vec<&'a str> {
    let own_arguments = arguments.iter().take_while(|argument| *argument != "--").enumerate();
    let find_value = |(index, argument): (usize, &'a String)| {
        options.iter().find_map(|option| match argument.strip_prefix(option)? {
            "" => arguments.get(index + 1).map(String::as_str),
            rest if option.len() == 2 => Some(rest.trim_start_matches('=')),
            rest => rest.strip_prefix('='),
        })
    };
    own_arguments.filter_map(find_value).collect()
}

/// The arguments before `--` that are neither options nor values of `value_options`.
pub(crate) fn list_operands<'a>(arguments: &'a [String], value_options: &[&str]) -> Vec<&'a str> {
    let mut operands = Vec::new();
    let mut own_arguments = arguments.iter().take_while(|argument| *argument != "--");
    while let Some(argument) = own_arguments.next() {
        if value_options.contains(&argument.as_str()) {
            own_arguments.next();
        } else if !argument.starts_with('-') {
            operands.push(argument.as_str());
        }
    }
    operands
}

/// Every string in `value`, at any depth.
pub(crate) fn list_strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(list_strings).collect(),
        Value::Object(map) => map.values().flat_map(list_strings).collect(),
        _ => Vec::new(),
    }
}

/// The entries of an object with their indexes, or none.
pub(crate) fn list_entries(value: &Value) -> impl Iterator<Item = (usize, (&String, &Value))> {
    value.as_object().into_iter().flatten().enumerate()
}

/// Whether `name` is `pattern`, in which `*` matches any text.
pub(crate) fn matches_wildcard(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((prefix, rest)) => {
            name.starts_with(prefix) && name.ends_with(rest.rsplit('*').next().unwrap_or(rest))
        }
        None => pattern == name,
    }
}

/// Replaces each `{{ expression }}` in `text` by what `evaluate` returns, or else by a substitution.
pub(crate) fn expand_template(text: &str, evaluate: impl Fn(&str) -> Option<String>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, tail)) = rest.split_once("{{")
        && let Some((expression, after)) = tail.split_once("}}")
    {
        expanded += before;
        expanded += &evaluate(expression.trim()).unwrap_or_else(|| "$(:)".to_owned());
        rest = after;
    }
    expanded + rest
}

/// A recipe without the `@`, `-` and `+` that make and just allow before a command.
pub(crate) fn strip_recipe_prefixes(recipe: &str) -> String {
    let lines = recipe.lines().map(|line| line.trim_start_matches([' ', '\t', '@', '-', '+']));
    lines.collect::<Vec<_>>().join("\n")
}
