//! What is known of a shell's directory and variables at one point of a script.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    slice,
};

use approval_core::Action;

use crate::{
    error::MissingCode,
    files::{PathKind, WorkspaceFiles},
    shell::COMPUTED,
    step::get_parent,
};

/// Maximum number of directories that a shell might be in.
const MAX_DIRECTORIES: usize = 64;
/// Maximum number of values of one variable, and of expansions of one word.
const MAX_VALUES: usize = 32;
/// A longer value is data, and counts as computed.
const MAX_VALUE_LENGTH: usize = 1024;

#[derive(Debug, Clone, Default)]
pub(super) struct Scope {
    /// Every directory that the shell might be in. A `cd` may fail or be in a subshell, so it only adds.
    pub directories: Vec<PathBuf>,
    /// Whether it might also be somewhere else.
    pub has_unknown_directory: bool,
    /// The script that is running.
    pub script: Option<PathBuf>,
    pub depth: usize,
    arguments: Vec<String>,
    /// Every value that each variable has been given.
    variables: HashMap<String, Vec<String>>,
    /// The destination and source of each earlier `cp`, `mv` or `ln`.
    copies: Vec<(PathBuf, PathBuf)>,
}

impl Scope {
    pub fn for_action(action: &Action) -> Self {
        let candidates = action.directory.candidates();
        Self {
            directories: candidates.unwrap_or(slice::from_ref(&action.workspace)).to_vec(),
            has_unknown_directory: candidates.is_none(),
            ..Self::default()
        }
    }

    /// The scope of a script or of nested shell text that this one starts.
    pub fn create_child(&self, script: Option<&Path>, arguments: &[String]) -> Self {
        let inherits_arguments = script.is_none() && arguments.is_empty();
        Self {
            script: script.or(self.script.as_deref()).map(Path::to_owned),
            arguments: if inherits_arguments { &self.arguments } else { arguments }.to_vec(),
            depth: self.depth + 1,
            ..self.clone()
        }
    }

    /// The scope of a recipe that runs in `directory`.
    pub fn create_child_in(&self, directory: &Path) -> Self {
        Self {
            directories: vec![directory.to_owned()],
            depth: self.depth + 1,
            variables: self.variables.clone(),
            copies: self.copies.clone(),
            ..Self::default()
        }
    }

    /// Takes over what a sourced script has set.
    pub fn adopt_variables(&mut self, child: Self) {
        self.variables = child.variables;
    }

    pub fn assign_variable(&mut self, name: &str, value: &str) {
        let expansions = self.expand_word(value);
        let values = self.variables.entry(name.to_owned()).or_default();
        for value in expansions {
            let is_kept = values.len() < MAX_VALUES && value.len() <= MAX_VALUE_LENGTH;
            let value = if is_kept { value } else { COMPUTED.to_owned() };
            if !values.contains(&value) {
                values.push(value);
            }
        }
    }

    /// `word` with each combination of its known variables' values.
    fn expand_word(&self, word: &str) -> Vec<String> {
        let (mut expansions, mut rest) = (vec![String::new()], word);
        while let Some((before, tail)) = rest.split_once("${")
            && let Some((name, after)) = tail.split_once('}')
        {
            let mut values = self.get_values(name).unwrap_or_else(|| vec![format!("${{{name}}}")]);
            if values.len() * expansions.len() > MAX_VALUES + 1 {
                values = vec![COMPUTED.to_owned()];
            }
            let extend = |start: &String| {
                values.iter().map(|value| format!("{start}{before}{value}")).collect::<Vec<_>>()
            };
            expansions = expansions.iter().flat_map(extend).collect();
            rest = after;
        }
        expansions.into_iter().map(|start| start + rest).collect()
    }

    fn get_values(&self, name: &str) -> Option<Vec<String>> {
        match (name, name.parse::<usize>()) {
            (_, Ok(0)) => Some(vec![self.script.as_ref()?.to_string_lossy().into_owned()]),
            (_, Ok(index)) => Some(vec![self.arguments.get(index - 1)?.clone()]),
            ("@", _) if !self.arguments.is_empty() => Some(self.arguments.clone()),
            ("PWD", _) => Some(vec![".".to_owned()]),
            _ => self.variables.get(name).cloned(),
        }
    }

    /// The commands that `words` may expand to. Variant `n` has the `n`th value of each word.
    pub fn expand_words(&self, words: &[String]) -> Vec<Vec<String>> {
        let expansions: Vec<_> = words.iter().map(|word| self.expand_word(word)).collect();
        let variable_words = words.iter().zip(&expansions).filter(|(word, _)| *word != "${@}");
        let variant_count = variable_words.map(|(_, values)| values.len()).max().unwrap_or(1);
        let create_variant = |variant: usize| {
            let mut expanded = Vec::new();
            for (index, (word, values)) in words.iter().zip(&expansions).enumerate() {
                let value = &values[variant.min(values.len() - 1)];
                if word == "${@}" {
                    expanded.extend(self.arguments.iter().cloned());
                } else if index == 0 && word.starts_with("${") && word.ends_with('}') {
                    // As in `$RUN test`, where `RUN` holds a program and its options.
                    expanded.extend(value.split_ascii_whitespace().map(str::to_owned));
                } else {
                    expanded.push(value.clone());
                }
            }
            expanded
        };
        (0..variant_count).map(create_variant).collect()
    }

    /// The paths that `word` may stand for, or `None` if its location is not known.
    pub fn resolve_word(
        &self,
        word: &str,
        files: &mut WorkspaceFiles,
    ) -> Result<Option<Vec<PathBuf>>, MissingCode> {
        let mut paths = Vec::new();
        for word in self.expand_word(word) {
            let word = word.replacen("${HOME}", "~", usize::from(word.starts_with("${HOME}")));
            // A computed prefix is nearly always the script's own directory or the project's root.
            let below_computed =
                word.strip_prefix(COMPUTED).and_then(|rest| rest.strip_prefix('/'));
            let bases = match below_computed {
                Some(_) => self.list_likely_bases(files),
                None => self.directories.clone(),
            };
            let relative = below_computed.unwrap_or(&word);
            if relative.contains("${") {
                return Ok(None);
            }
            let mut found = Vec::new();
            for base in &bases {
                found.extend(files.expand_glob(base, relative)?);
            }
            let is_guess = (below_computed.is_some() && self.script.is_none())
                || (self.has_unknown_directory
                    && !relative.starts_with(['/', '~'])
                    && relative.contains(['/', '.']));
            if is_guess && found.iter().all(|path| files.get_kind(path) == PathKind::Missing) {
                return Ok(None);
            }
            paths.extend(found);
        }
        let copied = self.copies.iter().filter(|(destination, _)| paths.contains(destination));
        let sources: Vec<_> = copied.map(|(_, source)| source.clone()).collect();
        Ok(Some([paths, sources].concat()))
    }

    fn list_likely_bases(&self, files: &WorkspaceFiles) -> Vec<PathBuf> {
        let ancestors = self.script.iter().flat_map(|script| get_parent(script).ancestors());
        let inside = ancestors.filter(|ancestor| files.is_inside(ancestor)).chain([files.root()]);
        inside.map(Path::to_owned).chain(self.directories.iter().cloned()).collect()
    }

    /// Where a program named without a slash may be found inside the workspace.
    pub fn list_path_candidates(&self, program: &str, files: &WorkspaceFiles) -> Vec<PathBuf> {
        let assigned = self.variables.get("PATH").into_iter().flatten();
        let assigned =
            assigned.flat_map(|value| value.split(':')).map(|entry| entry.replace(COMPUTED, "."));
        let inherited = files.surroundings().search_path.iter();
        let inherited =
            inherited.filter(|entry| entry.is_relative() || entry.starts_with(files.root()));
        let entries = assigned.map(PathBuf::from).chain(inherited.cloned());
        let candidates = entries.flat_map(|entry| {
            self.directories.iter().map(move |directory| directory.join(&entry).join(program))
        });
        candidates.filter(|path| files.is_inside(path)).collect()
    }

    pub fn change_directory(
        &mut self,
        target: Option<&String>,
        files: &mut WorkspaceFiles,
    ) -> Result<(), MissingCode> {
        let targets = match target.map_or("~", String::as_str) {
            "-" => return Ok(()),
            COMPUTED => {
                self.has_unknown_directory |= self.script.is_none();
                Some(self.list_likely_bases(files))
            }
            target => self.resolve_word(target, files)?,
        };
        self.has_unknown_directory |= targets.is_none();
        for target in targets.into_iter().flatten() {
            let target = files.resolve_path(&target);
            if files.get_kind(&target) == PathKind::Directory && !self.directories.contains(&target)
            {
                if self.directories.len() == MAX_DIRECTORIES {
                    return Err(MissingCode::LimitExceeded {
                        limit: MAX_DIRECTORIES,
                        unit: "directories",
                    });
                }
                self.directories.push(target);
            }
        }
        Ok(())
    }

    /// Notes that after `cp ARGUMENTS`, the destination holds a source's code.
    pub fn record_copy(&mut self, arguments: &[String], files: &WorkspaceFiles) {
        let operands: Vec<_> = arguments.iter().filter(|word| !word.starts_with('-')).collect();
        let [sources @ .., destination] = operands.as_slice() else { return };
        for directory in &self.directories {
            let destination = files.locate_path(directory, destination);
            for source in sources.iter().take(MAX_VALUES) {
                let source = files.locate_path(directory, source);
                let inside = destination.join(source.file_name().unwrap_or_default());
                self.copies.extend([(destination.clone(), source.clone()), (inside, source)]);
            }
        }
    }
}
