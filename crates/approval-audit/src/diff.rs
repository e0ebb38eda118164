//! Renders an edit's arguments as diffs, for the person who must approve it.

use std::{collections::HashSet, time::Duration};

use approval_core::{Action, Operation};
use serde::Serialize;
use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};

const CONTEXT_LINES: usize = 3;
/// After this, the diff is still correct but not minimal.
const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

const PATH_KEYS: &[&str] = &["file_path", "filePath", "filepath", "notebook_path", "path"];
const REPLACEMENT_KEYS: &[(&str, &str)] = &[
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_str", "new_str"),
];
const CONTENT_KEYS: &[&str] = &["content", "file_text", "new_source", "insert_text"];
const PATCH_KEYS: &[&str] = &["diff", "unified_diff", "patch"];
const PATCH_START: &str = "*** Begin Patch";

/// The changes to one file, or one patch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// The file. A patch names its files in its own lines.
    pub path: Option<String>,
    /// The lines, in order.
    pub lines: Vec<DiffLine>,
}

/// One line of a [`FileDiff`], without its marker and line feed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct DiffLine {
    /// Its role.
    pub kind: DiffLineKind,
    /// Its text.
    pub text: String,
}

/// The role of a [`DiffLine`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DiffLineKind {
    /// It describes the lines that follow.
    Header,
    /// It is unchanged.
    Context,
    /// It is added.
    Added,
    /// It is removed.
    Removed,
}

/// Every change that the arguments of an edit describe, in any agent's format. No file is read.
/// The result is empty for other actions, and for a format that is not known.
pub fn build_diffs(action: &Action) -> Vec<FileDiff> {
    match action.operation {
        Operation::Edit { .. } => collect_diffs(&action.arguments, None),
        _ => Vec::new(),
    }
}

/// Every match is shown and not only the first, so that a harmless argument cannot hide another.
fn collect_diffs(value: &Value, path: Option<&str>) -> Vec<FileDiff> {
    match value {
        Value::String(text) if text.trim_start().starts_with(PATCH_START) => {
            vec![FileDiff { path: None, lines: classify_patch_lines(text) }]
        }
        Value::Array(items) => items.iter().flat_map(|item| collect_diffs(item, path)).collect(),
        Value::Object(fields) => {
            let path = PATH_KEYS.iter().find_map(|key| fields.get(*key)?.as_str()).or(path);
            let mut diffs =
                vec![FileDiff { path: path.map(str::to_owned), lines: build_lines(fields) }];
            diffs.retain(|diff| !diff.lines.is_empty());
            let mut known_changes = HashSet::new();
            for (key, value) in fields.iter().filter(|(key, _)| !is_file_text(key)) {
                // Codex maps each path to its change.
                let mut nested =
                    collect_diffs(value, if key.starts_with('/') { Some(key) } else { path });
                // An ACP agent sends one edit both as its content and as its input.
                nested.retain(|diff| !known_changes.contains(&diff.list_changes()));
                known_changes.extend(nested.iter().map(FileDiff::list_changes));
                diffs.append(&mut nested);
            }
            diffs
        }
        _ => Vec::new(),
    }
}

impl FileDiff {
    /// What it changes, whatever its context lines. A patch names its files in its header lines.
    fn list_changes(&self) -> (Option<String>, Vec<DiffLine>) {
        let lines = self.lines.iter().filter(|line| match line.kind {
            DiffLineKind::Added | DiffLineKind::Removed => true,
            DiffLineKind::Header => self.path.is_none(),
            DiffLineKind::Context => false,
        });
        (self.path.clone(), lines.cloned().collect())
    }
}

fn is_file_text(key: &str) -> bool {
    CONTENT_KEYS.contains(&key)
        || REPLACEMENT_KEYS.iter().any(|keys| key == keys.0 || key == keys.1)
}

fn build_lines(fields: &Map<String, Value>) -> Vec<DiffLine> {
    let get_text = |key: &str| fields.get(key).and_then(Value::as_str);
    let is_true = |key: &str| fields.get(key) == Some(&Value::Bool(true));
    let mut lines = Vec::new();
    for (old_key, new_key) in REPLACEMENT_KEYS {
        let Some(new_text) = get_text(new_key) else { continue };
        if is_true("replace_all") || is_true("replaceAll") {
            lines.push(DiffLine::new(DiffLineKind::Header, "Every occurrence is replaced"));
        }
        lines.extend(compare_texts(get_text(old_key).unwrap_or_default(), new_text));
    }
    for content in CONTENT_KEYS.iter().filter_map(|key| get_text(key)) {
        lines.push(DiffLine::new(DiffLineKind::Header, "New text; what it replaces is not shown"));
        lines.extend(compare_texts("", content));
    }
    let patches = PATCH_KEYS.iter().filter_map(|key| get_text(key));
    let patches = patches.filter(|text| !text.trim_start().starts_with(PATCH_START));
    lines.extend(patches.flat_map(classify_patch_lines));
    lines
}

fn compare_texts(old_text: &str, new_text: &str) -> Vec<DiffLine> {
    let [old_lines, new_lines] =
        [old_text, new_text].map(|text| text.split_terminator('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old_lines, &new_lines);
    let mut lines = Vec::new();
    for (index, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        lines.extend((index > 0).then(|| DiffLine::new(DiffLineKind::Header, "…")));
        for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let kind = match change.tag() {
                ChangeTag::Equal => DiffLineKind::Context,
                ChangeTag::Insert => DiffLineKind::Added,
                ChangeTag::Delete => DiffLineKind::Removed,
            };
            lines.push(DiffLine::new(kind, change.value()));
        }
    }
    if !old_text.is_empty() && old_text.ends_with('\n') != new_text.ends_with('\n') {
        lines.push(DiffLine::new(DiffLineKind::Header, "The final line feed changes"));
    }
    lines
}

fn classify_patch_lines(patch: &str) -> Vec<DiffLine> {
    let classify_line = |line: &str| match line.split_at_checked(1) {
        Some(("+", text)) => DiffLine::new(DiffLineKind::Added, text),
        Some(("-", text)) => DiffLine::new(DiffLineKind::Removed, text),
        Some((" ", text)) => DiffLine::new(DiffLineKind::Context, text),
        _ => DiffLine::new(DiffLineKind::Header, line),
    };
    let texts: Vec<_> = patch.split_terminator('\n').collect();
    let mut lines: Vec<_> = texts.iter().copied().map(classify_line).collect();
    for (index, [old_name, new_name, hunk]) in texts.array_windows().enumerate() {
        if old_name.starts_with("--- ") && new_name.starts_with("+++ ") && hunk.starts_with("@@ ") {
            lines[index] = DiffLine::new(DiffLineKind::Header, old_name);
            lines[index + 1] = DiffLine::new(DiffLineKind::Header, new_name);
        }
    }
    lines
}

impl DiffLine {
    fn new(kind: DiffLineKind, text: &str) -> Self {
        Self { kind, text: text.to_owned() }
    }
}
