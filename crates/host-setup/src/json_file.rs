//! Edits another program's JSON configuration, and preserves its comments and layout.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstNode, CstObject, CstRootNode},
};
use serde_json::Value;

use crate::{
    backup::{find_backup, write_with_backup},
    error::Error,
};

const BOM: &str = "\u{feff}";

/// The JSON dialect that a host parses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Syntax {
    /// Standard JSON.
    Json,
    /// Standard JSON, for a host that rejects a byte order mark. Saving removes one.
    JsonWithoutBom,
    /// JSON with comments.
    JsonWithComments,
    /// JSON with comments and trailing commas.
    Jsonc,
}

/// A JSON file, with any edits that have not been saved.
#[derive(Debug)]
pub struct JsonFile {
    path: PathBuf,
    syntax: Syntax,
    original: String,
    root: CstRootNode,
}

impl JsonFile {
    /// Reads and checks a file. One that does not exist reads as empty.
    pub fn read(path: PathBuf, syntax: Syntax) -> Result<Self, Error> {
        let original = read_text(&path)?;
        let options = ParseOptions {
            allow_comments: matches!(syntax, Syntax::JsonWithComments | Syntax::Jsonc),
            allow_trailing_commas: syntax == Syntax::Jsonc,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let body = original.strip_prefix(BOM).unwrap_or(&original);
        let root = match CstRootNode::parse(body, &options) {
            Ok(root) => root,
            Err(error) => return Err(Error::InvalidFile { path, source: error.into() }),
        };
        let file = Self { path, syntax, original, root };
        match file.root.value() {
            Some(value) if value.as_object().is_none() => {
                Err(file.create_error("its top-level value is not an object"))
            }
            Some(value) => match find_ambiguity(&value) {
                Some(message) => Err(file.create_error(message)),
                None => Ok(file),
            },
            None => Ok(file),
        }
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The current contents. `Null` for an empty file.
    pub fn to_value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    /// Whether the file starts with a byte order mark that its host rejects.
    pub fn has_unsupported_bom(&self) -> bool {
        self.syntax == Syntax::JsonWithoutBom && self.original.starts_with(BOM)
    }

    /// Whether there are edits to save.
    pub fn is_modified(&self) -> bool {
        self.root.to_string() != self.original.strip_prefix(BOM).unwrap_or(&self.original)
    }

    /// Sets `key` in the top-level object `section`.
    pub fn set_value(&self, section: &str, key: &str, value: &Value) -> Result<(), Error> {
        set_property(&self.get_or_create_section(section)?, key, value);
        Ok(())
    }

    /// Writes the file, and returns the backup of its old contents, if it existed.
    pub fn save(&self) -> Result<Option<PathBuf>, Error> {
        if read_text(&self.path)? != self.original {
            return Err(Error::ConcurrentEdit(self.path.clone()));
        }
        let body = self.root.to_string();
        let with_bom = format!("{BOM}{body}");
        let keeps_bom = match self.syntax {
            // An undo restores every byte, including a mark that an earlier save removed.
            Syntax::JsonWithoutBom => {
                self.is_modified() && find_backup(&self.path, with_bom.as_bytes()).is_some()
            }
            _ => self.original.starts_with(BOM),
        };
        write_with_backup(&self.path, if keeps_bom { &with_bom } else { &body })
    }

    pub(crate) fn get_section(&self, name: &str) -> Option<CstObject> {
        self.root.object_value()?.object_value(name)
    }

    /// The top-level object `name`. Another value under that key is an error, and is not replaced.
    pub(crate) fn get_or_create_section(&self, name: &str) -> Result<CstObject, Error> {
        let section =
            self.root.object_value_or_create().and_then(|root| root.object_value_or_create(name));
        section.ok_or_else(|| self.create_error(format!("{name:?} is not an object")))
    }

    /// Removes the top-level object `name` if it contains nothing, not even a comment.
    pub(crate) fn remove_section_if_empty(&self, name: &str) {
        let section = self.root.object_value().and_then(|root| root.get(name));
        if let Some(section) = section.filter(|section| is_empty_container(section.value())) {
            section.remove();
        }
    }

    pub(crate) fn create_error(&self, message: impl Into<String>) -> Error {
        Error::InvalidFile { path: self.path.clone(), source: message.into().into() }
    }
}

/// The text of `path`, or an empty string if it does not exist.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    let read = || {
        // Opening a FIFO would block.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        fs::read_to_string(path)
    };
    match read() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        text => {
            text.map_err(|source| Error::Io { operation: "read", path: path.to_owned(), source })
        }
    }
}

/// Describes the first construct that JSON parsers disagree on.
fn find_ambiguity(node: &CstNode) -> Option<String> {
    if let Some(object) = node.as_object() {
        let mut keys = HashSet::new();
        for property in object.properties() {
            match property.name()?.decoded_value() {
                Ok(key) if keys.contains(&key) => {
                    return Some(format!("the key {key:?} occurs twice"));
                }
                Ok(key) => keys.insert(key),
                Err(error) => return Some(format!("a key cannot be decoded: {error}")),
            };
        }
    }
    if node.as_string_lit().is_some() && node.to_string().contains(|character| character < ' ') {
        return Some("a string contains an unescaped control character".to_owned());
    }
    if node.is_whitespace() && node.to_string().contains(|character| !" \t\r\n".contains(character))
    {
        return Some(
            "it contains whitespace that JSON does not allow, such as a no-break space".to_owned(),
        );
    }
    node.children().iter().find_map(find_ambiguity)
}

/// Whether `value` is an object or array that contains nothing, not even a comment.
pub(crate) fn is_empty_container(value: Option<CstNode>) -> bool {
    value.is_some_and(|value| {
        matches!(value.to_string().split_whitespace().collect::<String>().as_str(), "{}" | "[]")
    })
}

/// Sets a property, and leaves its text unchanged if it already has `value`.
pub(crate) fn set_property(object: &CstObject, key: &str, value: &Value) {
    match object.get(key) {
        Some(property) if property.to_serde_value().as_ref() == Some(value) => {}
        Some(property) => property.set_value(convert_to_cst(value)),
        None => drop(object.append(key, convert_to_cst(value))),
    }
}

pub(crate) fn convert_to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(convert_to_cst).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), convert_to_cst(value))).collect(),
        ),
    }
}
