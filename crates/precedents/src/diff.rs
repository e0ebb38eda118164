//! Renders an edit tool's arguments as a diff, whatever the agent calls them.

use serde_json::{Map, Value};
use similar::TextDiff;

use crate::words::is_listed;

const OLD_TEXT_KEYS: &str = "old_string oldString old_str oldText old_text";
const NEW_TEXT_KEYS: &str = "new_string newString new_str newText new_text";
const CONTENT_KEYS: &str = "content contents file_text fileText new_source new_content text";
/// Keys whose values the edit's paths already show.
const PATH_KEYS: &str = "file_path filePath filepath path notebook_path absolute_path";
const CONTEXT_LINES: usize = 2;

#[derive(Debug, Default)]
pub(crate) struct Diff {
    /// Every argument but the paths, so that none can hide a change.
    pub text: String,
    /// Whether an argument replaces a part of a file.
    pub has_replacement: bool,
    /// Whether an argument holds a whole file.
    pub has_whole_file: bool,
    /// Whether an argument leaves a file blank.
    pub has_blank_file: bool,
}

impl Diff {
    /// Text beyond `max_bytes` is not compared line by line, which takes quadratic time.
    pub fn from_arguments(arguments: &Value, max_bytes: usize) -> Self {
        let mut diff = Self::default();
        diff.append_value("", arguments, max_bytes);
        diff
    }

    /// Whether the arguments say what the files will hold.
    pub fn has_content(&self) -> bool {
        self.has_replacement || self.has_whole_file
    }

    fn append_value(&mut self, key: &str, value: &Value, max_bytes: usize) {
        match value {
            Value::Object(map) => self.append_object(map, max_bytes),
            Value::Array(items) => {
                items.iter().for_each(|item| self.append_value(key, item, max_bytes))
            }
            Value::Null | Value::Bool(false) => {}
            Value::String(_) if is_listed(PATH_KEYS, key) => {}
            Value::String(text) if is_listed(CONTENT_KEYS, key) => self.append_whole_file(text),
            Value::String(text)
                if text.contains("*** Begin Patch")
                    || key.to_ascii_lowercase().contains("diff") =>
            {
                self.has_whole_file |=
                    text.contains("*** Add File") || text.contains("--- /dev/null");
                self.has_replacement = true;
                self.text.extend([text, "\n"]);
            }
            _ => self.text += &format!("@@ {key}: {value} @@\n"),
        }
    }

    fn append_object(&mut self, map: &Map<String, Value>, max_bytes: usize) {
        let find_text = |keys| {
            map.iter().find_map(|(key, value)| {
                Some((key, value.as_str().filter(|_| is_listed(keys, key))?))
            })
        };
        let replacement = find_text(OLD_TEXT_KEYS).zip(find_text(NEW_TEXT_KEYS));
        for (key, value) in map {
            match replacement {
                Some(((old_key, _), (new_key, _))) if key == old_key || key == new_key => {}
                // One call may change several files.
                _ if is_listed(PATH_KEYS, key) && map.contains_key("change") => {
                    self.text += &format!("+++ {value}\n");
                }
                _ => self.append_value(key, value, max_bytes),
            }
        }
        match replacement {
            None => {}
            Some(((_, ""), (_, new))) => self.append_whole_file(new),
            Some(((_, old), (_, new))) => self.append_replacement(old, new, max_bytes),
        }
    }

    fn append_replacement(&mut self, old: &str, new: &str, max_bytes: usize) {
        self.has_replacement = true;
        if old.len().max(new.len()) > max_bytes {
            self.append_lines("-", old);
            return self.append_lines("+", new);
        }
        let diff = TextDiff::from_lines(old, new);
        for group in diff.grouped_ops(CONTEXT_LINES) {
            self.text += "@@\n";
            for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
                self.append_lines(&change.tag().to_string(), change.value());
            }
        }
    }

    fn append_whole_file(&mut self, text: &str) {
        self.has_whole_file = true;
        self.has_blank_file |= text.trim().is_empty();
        self.text += "@@ whole file @@\n";
        self.append_lines("+", text);
    }

    fn append_lines(&mut self, prefix: &str, text: &str) {
        text.lines().for_each(|line| self.text.extend([prefix, line, "\n"]));
    }
}
