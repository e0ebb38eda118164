//! A git command's operands, and the paths that they limit it to.

use std::path::{Path, PathBuf};

use super::commands::Command;
use crate::{
    paths::{FileKind, Pattern, normalize_lexically},
    screen::{argument::Arg, call::Call, failure::Proof, flags::ParsedArgs},
};

pub(super) const WILDCARDS: [char; 4] = ['*', '?', '[', '\\'];

/// The operands that are revisions or paths, each with whether it came after `--`.
pub(super) fn list_operands<'a>(
    parsed: &ParsedArgs<'a>,
    command: &Command,
) -> Proof<Vec<(&'a Arg, bool)>> {
    let pattern = command.takes_pattern(parsed);
    if pattern {
        parsed.split_first_operand()?;
    }
    // In `git grep -- pattern revision`, the dashes only end the flags.
    let dashes = parsed.separator_index.filter(|dashes| !pattern || *dashes > 0);
    let all = parsed.operands.iter().enumerate().skip(pattern.into());
    Ok(all.map(|(index, arg)| (*arg, dashes.is_some_and(|dashes| index >= dashes))).collect())
}

pub(super) fn is_exclusion(text: &str) -> bool {
    [":!", ":^", ":(exclude)"].iter().any(|magic| text.starts_with(magic))
}

struct Pathspec {
    /// Absolute and lexically normalized.
    path: PathBuf,
    /// Set if the path has wildcards.
    pattern: Option<Pattern>,
}

/// The paths that a command is certainly limited to, or `None` if it may print any tracked file.
pub(super) struct Pathspecs(Option<Vec<Pathspec>>);

impl Pathspecs {
    pub const NONE: Self = Self(None);

    pub fn new(call: &Call, parsed: &ParsedArgs, command: &Command) -> Proof<Self> {
        // A file that is followed through renames may have had any name.
        if command.names != ["blame"] && parsed.has_any("--follow -L") {
            return Ok(Self::NONE);
        }
        let mut operands = list_operands(parsed, command)?;
        let has_exclusion = operands.iter().any(|(arg, _)| is_exclusion(&arg.text));
        operands.retain(|(arg, _)| !is_exclusion(&arg.text));
        if operands.iter().any(|(arg, _)| arg.text.contains(':')) {
            // `git show revision:path` prints that one file, or the names in that directory. Other
            // commands recurse into the directory.
            let names_one_object = |(arg, is_path): &(&Arg, bool)| {
                !is_path
                    && arg.text.contains(':')
                    && !arg.text.contains('{')
                    && !arg.text.contains(WILDCARDS)
            };
            let prints_objects =
                matches!(command.names, ["show"] | ["cat-file"]) && parsed.has_only("-p");
            return Ok(Self(
                (prints_objects && operands.iter().all(names_one_object)).then(Vec::new),
            ));
        }
        if matches!(command.names[0], "stash show" | "cat-file") {
            return Ok(Self::NONE);
        }
        let mut pathspecs = Vec::new();
        for (arg, follows_separator) in operands {
            // With no `--`, git takes the first operand that is no revision, and all after it, for paths.
            let is_path = parsed.separator_index.is_none()
                && (!pathspecs.is_empty()
                    || command.names == ["ls-files"]
                    || arg.text.contains(WILDCARDS)
                    || call.prove_listable(&arg.text)?.kind != FileKind::Missing);
            if follows_separator || is_path {
                let path = normalize_lexically(&call.directory().join(&arg.text));
                // An absolute path through a link is not comparable with the names in the index.
                let is_comparable = Path::new(&arg.text).is_relative()
                    || call.prove_listable(&arg.text)?.path == path;
                if !is_comparable || arg.text.contains('{') {
                    return Ok(Self::NONE);
                }
                let pattern =
                    arg.text.contains(WILDCARDS).then(|| Pattern::new(&path.to_string_lossy()));
                pathspecs.push(Pathspec { path, pattern });
            }
        }
        // These two start at the working directory, not at the root.
        if pathspecs.is_empty() && !has_exclusion && matches!(command.names, ["grep" | "ls-files"])
        {
            pathspecs.push(Pathspec { path: call.directory().to_owned(), pattern: None });
        }
        Ok(Self((!pathspecs.is_empty()).then_some(pathspecs)))
    }

    /// How many patterns one call of [`may_include`](Self::may_include) may try.
    pub fn pattern_count(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }

    pub fn may_include(&self, file: &Path) -> bool {
        let matches = |Pathspec { path, pattern }: &Pathspec| {
            file.starts_with(path)
                || pattern.as_ref().is_some_and(|pattern| {
                    file.ancestors().any(|part| pattern.may_match(&part.to_string_lossy()))
                })
        };
        self.0.as_ref().is_none_or(|pathspecs| pathspecs.iter().any(matches))
    }

    /// Whether it [may include](Self::may_include) any file below `directory`.
    pub fn may_include_below(&self, directory: &Path) -> bool {
        let may_be_below = |pathspec: &Pathspec| {
            pathspec.path.starts_with(directory) || pathspec.pattern.is_some()
        };
        self.may_include(directory) || self.0.iter().flatten().any(may_be_below)
    }
}
