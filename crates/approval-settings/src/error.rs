//! The error for an unusable settings file, with its line and remedy.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use approval_core::text;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

/// A settings file cannot be used. The message never quotes the file's lines, which may hold keys.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct SettingsError {
    /// The file, unless text was parsed on its own.
    pub path: Option<PathBuf>,
    /// The line number of the error, from 1.
    pub line: Option<u64>,
    /// The cause and its remedy, on one line that is safe to display.
    pub message: String,
}

impl SettingsError {
    pub(crate) fn new(line: Option<u64>, message: impl AsRef<str>) -> Self {
        let message = secret_detector::mask(message.as_ref());
        let message = text::visible_line(&text::clip(&message, 600)).into_owned();
        Self { path: None, line, message }
    }

    /// The same error, naming the file.
    #[must_use]
    pub fn in_file(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.as_deref().unwrap_or("settings.yaml".as_ref()).display())?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl From<Error> for SettingsError {
    fn from(error: Error) -> Self {
        let line = error.location().map(|location| location.line()).filter(|line| *line > 0);
        let message = match error.original_error() {
            Error::SerdeUnknownField { field, expected, .. } => {
                format!("unknown key `{field}`; {}", suggest_choice(field, expected))
            }
            Error::SerdeUnknownVariant { variant, expected, .. } if variant == "~" => {
                format!("the value is missing; choose from {}", expected.join(", "))
            }
            Error::SerdeUnknownVariant { variant, expected, .. } => {
                format!("unknown value `{variant}`; {}", suggest_choice(variant, expected))
            }
            Error::SerdeMissingField { field, .. } => {
                format!("the key `{field}` is missing; add it")
            }
            Error::SerdeInvalidValue { expected, .. } if expected.contains("nonzero") => {
                "the number must be 1 or more".to_owned()
            }
            Error::InvalidScalar { ty: "boolean", .. } => "write true or false here".to_owned(),
            Error::InvalidScalar { ty: "u32" | "u64", .. } => {
                "write a whole number here, 1 or more, with no unit".to_owned()
            }
            Error::Unexpected { expected: "sequence start", .. } => {
                "write a list here, such as [\"cargo test\"]".to_owned()
            }
            Error::Unexpected { expected: "mapping start", .. } => {
                "write `key: value` lines here, with a space after each colon".to_owned()
            }
            Error::MultipleDocuments { .. } => {
                "the file holds more than one YAML document; remove the `---` between them"
                    .to_owned()
            }
            Error::Message { msg, .. } => msg.clone(),
            other => format!("{}; correct it and save", UserMessageFormatter.format_message(other)),
        };
        Self::new(line, message)
    }
}

/// Names the choice most similar to `word`, or all of them if none is similar.
pub(crate) fn suggest_choice(word: &str, choices: &[impl AsRef<str>]) -> String {
    let choices: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
    let similarity =
        |choice: &str| strsim::jaro_winkler(&normalize_key(word), &normalize_key(choice));
    let nearest = choices.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    let part = normalize_key(word);
    let containing =
        choices.iter().find(|choice| part.len() > 3 && normalize_key(choice).contains(&part));
    match nearest.filter(|nearest| similarity(nearest) > 0.75).or(containing) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("choose from {}", choices.join(", ")),
    }
}

/// Whether `word` is `name` apart from case, punctuation and up to two edits.
pub(crate) fn is_similar(word: &str, name: &str) -> bool {
    strsim::osa_distance(&normalize_key(word), &normalize_key(name)) <= 2
}

/// The first 64 letters and digits of `word`, in lower case.
pub(crate) fn normalize_key(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).take(64).collect()
}
