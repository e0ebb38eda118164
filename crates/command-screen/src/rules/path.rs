//! The gitignore patterns of `Read(…)` and `Edit(…)` rules.

use std::{
    borrow::Cow,
    path::{Component, Path, PathBuf},
};

use approval_core::Action;

use super::error::RuleDefect;
use crate::paths::{normalize_lexically, resolve};

/// The directory that a pattern starts from.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Anchor {
    /// `//path`.
    Root,
    /// `~/path`.
    Home,
    /// `/path`: the directory of the rule's source, by default the workspace.
    Source(Option<PathBuf>),
    /// `path` or `./path`.
    Current,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Segment {
    Literal(String),
    Glob(String),
    /// `**`.
    AnyDepth,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct PathPattern {
    anchor: Anchor,
    segments: Vec<Segment>,
    /// The later `!` patterns of the same list.
    exceptions: Vec<PathPattern>,
}

impl PathPattern {
    pub fn parse(text: &str) -> Result<Self, RuleDefect> {
        let home_relative =
            ["~", "$HOME", "${HOME}"].iter().find_map(|home| text.strip_prefix(home));
        let (anchor, rest) = match home_relative {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => (Anchor::Home, rest),
            _ if text.starts_with("//") => (Anchor::Root, text),
            _ if text.starts_with('/') => (Anchor::Source(None), text),
            _ => (Anchor::Current, text),
        };
        let has_unsupported_part = rest.starts_with(['"', '\''])
            || rest.contains("${")
            || rest.ends_with(":*")
            || rest.contains(", ");
        if has_unsupported_part || (rest.starts_with('$') && rest.contains('/')) {
            return Err(RuleDefect::InvalidPath);
        }
        let names = rest.split('/').filter(|name| !matches!(*name, "" | "."));
        Ok(Self {
            anchor,
            segments: names.map(parse_segment).collect::<Result<_, _>>()?,
            exceptions: Vec::new(),
        })
    }

    pub fn set_source_directory(&mut self, directory: &Path) {
        if let Anchor::Source(source) = &mut self.anchor {
            *source = Some(directory.to_owned());
        }
    }

    pub fn add_exception(&mut self, exception: &Self) {
        if self.anchor == Anchor::Current && exception.anchor == Anchor::Current {
            self.exceptions.push(exception.clone());
        }
    }

    /// Whether the pattern spells out the file name of `path`.
    pub fn names_file(&self, path: &Path) -> bool {
        matches!(self.segments.last(), Some(Segment::Literal(name)) if path.ends_with(name))
    }

    /// The absolute patterns of an `allow` rule.
    pub fn anchor_for_allow(&self, action: &Action, home: Option<&Path>) -> PathMatcher {
        let base = match &self.anchor {
            Anchor::Root => Some(Path::new("/")),
            Anchor::Home => home,
            Anchor::Source(Some(source)) => Some(source.as_path()),
            Anchor::Source(None) | Anchor::Current => Some(action.workspace.as_path()),
        };
        let is_floating = self.anchor == Anchor::Current && self.segments.len() == 1;
        // A link below the anchor is not followed: the agent may have made it.
        let bases =
            base.into_iter().flat_map(|base| [normalize_lexically(base), resolve_or_keep(base)]);
        let patterns = bases.map(|base| join_pattern(&base, is_floating, &self.segments)).collect();
        PathMatcher { patterns, exceptions: Vec::new(), ignores_case: false }
    }

    /// The absolute patterns of a `deny` or `ask` rule.
    pub fn anchor_for_restriction(&self, anchors: &Anchors) -> PathMatcher {
        let root = [PathBuf::from("/")];
        let bases: Cow<[PathBuf]> = match &self.anchor {
            Anchor::Root => root.as_slice().into(),
            Anchor::Home if anchors.home.is_empty() => root.as_slice().into(),
            Anchor::Home => anchors.home.as_slice().into(),
            // `/etc/passwd` is commonly meant as an absolute path.
            Anchor::Source(Some(source)) => {
                vec![source.clone(), resolve_or_keep(source), "/".into()].into()
            }
            Anchor::Source(None) => [anchors.workspace.as_slice(), &root].concat().into(),
            Anchor::Current => anchors.current.as_slice().into(),
        };
        let is_floating = match self.anchor {
            Anchor::Current => matches!(self.segments.as_slice(), [_] | [_, Segment::AnyDepth]),
            Anchor::Home => anchors.home.is_empty(),
            Anchor::Root | Anchor::Source(_) => false,
        };
        let literal_prefix: PathBuf = self.segments.iter().map_while(Segment::as_literal).collect();
        let rest = &self.segments[literal_prefix.iter().count()..];
        let mut patterns = Vec::new();
        for base in bases.iter() {
            // A `/**/*.md` that is relative to its source must not cover the whole file system.
            if matches!(self.anchor, Anchor::Source(_))
                && base == "/"
                && literal_prefix.as_os_str().is_empty()
            {
                continue;
            }
            patterns.push(join_pattern(base, is_floating, &self.segments));
            let spelled = base.join(&literal_prefix);
            if spelled.exists() {
                patterns.push(join_pattern(&resolve_or_keep(&spelled), false, rest));
            }
        }
        patterns.dedup();
        patterns.iter_mut().flatten().for_each(Segment::make_lowercase);
        let exceptions =
            self.exceptions.iter().map(|exception| exception.anchor_for_restriction(anchors));
        PathMatcher { patterns, exceptions: exceptions.collect(), ignores_case: true }
    }
}

fn parse_segment(name: &str) -> Result<Segment, RuleDefect> {
    if name == "**" {
        return Ok(Segment::AnyDepth);
    }
    if !name.contains(['*', '?', '[', '{', '\\']) {
        return Ok(Segment::Literal(name.to_owned()));
    }
    // A leading `!` would negate the glob.
    let glob = if name.starts_with('!') { format!("\\{name}") } else { name.to_owned() };
    match fast_glob::validate(&glob) {
        Ok(()) => Ok(Segment::Glob(glob)),
        Err(error) => {
            tracing::debug!(%error, "invalid glob in a path rule");
            Err(RuleDefect::InvalidPath)
        }
    }
}

impl Segment {
    fn as_literal(&self) -> Option<&str> {
        if let Self::Literal(name) = self { Some(name) } else { None }
    }

    fn make_lowercase(&mut self) {
        if let Self::Literal(text) | Self::Glob(text) = self {
            *text = text.to_lowercase();
        }
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Literal(literal) => literal == name,
            // A directory such as `[id]` is usually meant as it is spelled.
            Self::Glob(glob) => glob == name || fast_glob::glob_match(glob, name),
            Self::AnyDepth => true,
        }
    }
}

fn list_names(path: &Path) -> impl Iterator<Item = Cow<'_, str>> {
    path.components().filter_map(|component| match component {
        Component::Normal(name) => Some(name.to_string_lossy()),
        _ => None,
    })
}

fn join_pattern(base: &Path, is_floating: bool, segments: &[Segment]) -> Vec<Segment> {
    let mut pattern: Vec<_> =
        list_names(base).map(|name| Segment::Literal(name.into_owned())).collect();
    pattern.extend(is_floating.then_some(Segment::AnyDepth));
    for segment in segments {
        if segment.as_literal() == Some("..") {
            pattern.pop_if(|last| *last == Segment::AnyDepth);
            pattern.pop();
        } else {
            pattern.push(segment.clone());
        }
    }
    pattern
}

/// `path` with its links resolved, or as it is spelled if they cannot be.
pub(super) fn resolve_or_keep(path: &Path) -> PathBuf {
    resolve(path, Path::new("")).unwrap_or_else(|error| {
        tracing::debug!(%error, "matching path rules against an unresolved path");
        normalize_lexically(path)
    })
}

/// The directories that restrictions start from, each as spelled and as resolved.
#[derive(Debug)]
pub(super) struct Anchors {
    home: Vec<PathBuf>,
    workspace: Vec<PathBuf>,
    current: Vec<PathBuf>,
}

impl Anchors {
    pub fn new(action: &Action, home: Option<&Path>) -> Self {
        let list_spellings = |path: &Path| {
            let mut spellings = vec![normalize_lexically(path), resolve_or_keep(path)];
            spellings.dedup();
            spellings
        };
        let workspace = list_spellings(&action.workspace);
        let others = action
            .directory
            .candidates()
            .unwrap_or_default()
            .iter()
            .chain(&action.additional_directories);
        let others = others
            .filter(|directory| **directory != action.workspace)
            .flat_map(|directory| list_spellings(directory));
        let current = workspace.iter().cloned().chain(others).collect();
        Self { home: home.map(list_spellings).unwrap_or_default(), workspace, current }
    }
}

/// A pattern in absolute form.
#[derive(Debug)]
pub(super) struct PathMatcher {
    patterns: Vec<Vec<Segment>>,
    exceptions: Vec<PathMatcher>,
    ignores_case: bool,
}

/// How far a path gets in a pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Mismatch,
    /// A path below it could match.
    Partial,
    /// It, or a directory above it, matches.
    Complete,
}

impl PathMatcher {
    /// Whether the absolute, normalized `path`, or a directory above it, matches.
    pub fn matches(&self, path: &Path) -> bool {
        // As in gitignore, an exception cannot reopen a file in a directory that is matched as a whole.
        let is_excepted = || {
            self.exceptions.iter().any(|exception| exception.matches(path))
                && path
                    .parent()
                    .is_none_or(|parent| self.measure_progress(parent) != Progress::Complete)
        };
        self.measure_progress(path) == Progress::Complete && !is_excepted()
    }

    pub fn may_match_below(&self, directory: &Path) -> bool {
        self.measure_progress(directory) > Progress::Mismatch
    }

    /// Whether the relative `path` could match from some unknown directory.
    pub fn may_match_relative(&self, path: &Path) -> bool {
        let names: Vec<_> = list_names(path).map(|name| name.to_lowercase()).collect();
        self.patterns.iter().any(|pattern| {
            let is_specific = |segment: &&Segment| {
                !matches!(segment, Segment::AnyDepth) && **segment != Segment::Glob("*".into())
            };
            pattern
                .iter()
                .rfind(is_specific)
                .is_some_and(|last| names.iter().any(|name| last.matches(name)))
        })
    }

    fn measure_progress(&self, path: &Path) -> Progress {
        let text = path.to_string_lossy();
        let text = if self.ignores_case { text.to_lowercase().into() } else { text };
        let names: Vec<_> = text.split('/').filter(|name| !name.is_empty()).collect();
        self.patterns
            .iter()
            .map(|pattern| match_segments(pattern, &names))
            .max()
            .unwrap_or(Progress::Mismatch)
    }
}

/// Matches by backtracking to the last `**` only, which takes at most `pattern.len() * names.len()` steps.
fn match_segments(pattern: &[Segment], names: &[&str]) -> Progress {
    let (mut segment_index, mut name_index) = (0, 0);
    let mut retry = None;
    loop {
        match (pattern.get(segment_index), names.get(name_index)) {
            (None, _) => return Progress::Complete,
            (Some(Segment::AnyDepth), _) => {
                segment_index += 1;
                retry = Some((segment_index, name_index));
            }
            (Some(_), None) => return Progress::Partial,
            (Some(segment), Some(name)) if segment.matches(name) => {
                (segment_index, name_index) = (segment_index + 1, name_index + 1);
            }
            _ => {
                let Some((after_any_depth, start)) = retry else { return Progress::Mismatch };
                (segment_index, name_index) = (after_any_depth, start + 1);
                retry = Some((segment_index, name_index));
            }
        }
    }
}
