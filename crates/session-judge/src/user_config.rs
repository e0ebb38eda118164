//! Reads an agent's own settings, to carry its login and provider over to the judge and nothing else.

use std::{fmt::Debug, fs, io, path::Path};

use serde_json::Value;

use crate::error::{Result, SessionJudgeError};

/// A file's text. One that does not exist is empty.
pub fn read_text(path: &Path) -> Result<String> {
    match fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(SessionJudgeError::from_io("read", path)(error)),
    }
}

/// Parses JSON that may have comments. An empty `text` is `null`.
pub fn parse_json(text: &str, origin: impl Debug) -> Result<Value> {
    match jsonc_parser::parse_to_serde_value::<Option<Value>>(
        text.trim_start_matches('\u{feff}'),
        &Default::default(),
    ) {
        Ok(value) => Ok(value.unwrap_or_default()),
        Err(error) => Err(SessionJudgeError::InvalidConfig {
            origin: format!("{origin:?}"),
            source: error.into(),
        }),
    }
}

/// The object with those of `keys` that `settings` has.
pub fn select_keys(settings: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|&key| Some((key, settings.get(key)?.clone()))).collect()
}

/// Merges `overlay` into `base`, object by object.
pub fn merge_json(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(overlay)) => {
            for (key, value) in overlay {
                merge_json(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, overlay) => *base = overlay,
    }
}
