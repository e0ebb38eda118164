//! Describes the paths that an action names, so that most reviews need no look-up.

use std::{
    path::{Path, PathBuf},
    slice,
};

use approval_core::{Action, Operation};
use serde_json::{Value, json};

use crate::{
    files::WorkspaceFiles,
    shell::{SimpleCommand, parse_shell},
};

const MAX_PATHS: usize = 24;
const MAX_DIRECTORIES: usize = 4;
/// A longer word is data, such as inline code.
const MAX_PATH_LENGTH: usize = 512;

/// Programs whose every operand is a path, so that it matters if one is missing.
const FILE_PROGRAMS: &[&str] = &["rm", "rmdir", "mv", "cp", "ln", "touch", "mkdir", "tee", "shred"];

/// One record for each path that `action` names.
pub(crate) fn describe_named_paths(action: &Action, files: &mut WorkspaceFiles) -> Vec<Value> {
    let directories = action.directory.candidates().unwrap_or(slice::from_ref(&action.workspace));
    let mut named = NamedPaths {
        files,
        directories: directories.iter().take(MAX_DIRECTORIES).cloned().collect(),
        paths: Vec::new(),
        has_overflowed: false,
    };
    let mut add_path = |path: &Path| named.add_path(&path.to_string_lossy(), true);
    match &action.operation {
        Operation::Read { paths } | Operation::List { paths } => {
            paths.iter().for_each(|path| add_path(path));
        }
        Operation::Edit { changes } => changes.iter().for_each(|change| add_path(&change.path)),
        Operation::Shell { command } => {
            parse_shell(command).commands.iter().for_each(|command| named.add_command(command));
        }
        Operation::Other => {
            let values = action.arguments.as_object().into_iter().flat_map(|map| map.values());
            values.filter_map(Value::as_str).for_each(|word| named.add_word(word, false));
        }
    }
    let NamedPaths { paths, has_overflowed, .. } = named;
    let describe_path = |(name, path): (String, PathBuf)| {
        let mut record = json!({"author": "host", "path": name});
        if let Err(error) = files.describe_path(&path, &mut record) {
            record["error"] = format!("the path {error}").into();
        }
        record
    };
    let overflow = json!({"author": "host", "omitted": "the action names more than this"});
    paths.into_iter().map(describe_path).chain(has_overflowed.then_some(overflow)).collect()
}

struct NamedPaths<'a> {
    files: &'a WorkspaceFiles,
    /// Every directory that a relative path might start at.
    directories: Vec<PathBuf>,
    paths: Vec<(String, PathBuf)>,
    has_overflowed: bool,
}

impl NamedPaths<'_> {
    fn add_command(&mut self, command: &SimpleCommand) {
        let program = command.words.first().map_or("", String::as_str);
        for (index, word) in command.words.iter().enumerate() {
            if index > 0 || word.contains('/') {
                self.add_word(word, FILE_PROGRAMS.contains(&program));
            }
        }
        let targets = command.input_file.iter().chain(&command.output_files);
        targets.filter(|target| *target != "/dev/null").for_each(|word| self.add_word(word, true));
        // A `cd` may fail or be in a subshell, so the earlier directories stay possible.
        if let ("cd" | "pushd", [_, .., target]) = (program, command.words.as_slice()) {
            let targets = self.locate_candidates(target);
            self.directories.extend(targets.into_iter().filter(|path| path.is_dir()));
            self.has_overflowed |= self.directories.len() > MAX_DIRECTORIES;
            self.directories.truncate(MAX_DIRECTORIES);
        }
    }

    /// Adds a word that may be a path, or an option whose value is one.
    fn add_word(&mut self, word: &str, is_operand: bool) {
        let word = word.split_once('=').map_or(word, |(_, value)| value).trim_start_matches('@');
        if word.is_empty()
            || word.len() > MAX_PATH_LENGTH
            || word.starts_with('-')
            || word.contains("://")
        {
            return;
        }
        // What a pattern or a variable stands for is not known, so "missing" would mislead.
        let below_home = word.trim_start_matches("${HOME}");
        let is_unexpanded = below_home.contains(['*', '?', '[', '{', '$', '`']);
        let looks_like_path = word.contains(['/', '.']) && !word.contains([' ', '\n']);
        self.add_path(word, (is_operand || looks_like_path) && !is_unexpanded);
    }

    /// Adds a path. Unless `is_certain` that `name` is a path, it counts only if it exists.
    fn add_path(&mut self, name: &str, is_certain: bool) {
        if self.paths.len() >= MAX_PATHS {
            self.has_overflowed = true;
            return;
        }
        for path in self.locate_candidates(name) {
            let is_new = self.paths.iter().all(|(_, known)| *known != path);
            if is_new && (is_certain || path.symlink_metadata().is_ok()) {
                self.paths.push((name.to_owned(), path));
            }
        }
    }

    fn locate_candidates(&self, name: &str) -> Vec<PathBuf> {
        self.directories.iter().map(|directory| self.files.locate_path(directory, name)).collect()
    }
}
