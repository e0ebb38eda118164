//! One record of the transcript. A session may hold over a thousand short ones, so each is kept small.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::budget::BudgetCategory;
use crate::judge::record;

/// The size of a record's keys, and of the gap marker before it.
const RECORD_OVERHEAD: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Author {
    User,
    UserChoice,
    UserDecision,
    Pasted,
    Assistant,
    ToolCall,
    ToolOutput,
    Attachment,
    Injected,
    Replayed,
    ParentAgent,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub author: Author,
    pub category: BudgetCategory,
    /// About how many bytes it adds to a prompt.
    pub size: usize,
    pub follows_gap: bool,
    source: Option<Box<EntrySource>>,
    /// Encoded when first shown: a replay of a long log drops most entries unseen.
    line: Option<Box<str>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct EntrySource {
    /// One more key and value for the record.
    label: Option<(Cow<'static, str>, String)>,
    text: String,
    /// Another length of `text`: more of an assistant's message, for when the person answers it, or
    /// less of a paste, for when typed text needs its budget.
    alternate_text: Option<String>,
}

impl Entry {
    pub fn new(author: Author, category: BudgetCategory, text: String) -> Self {
        let size = record::estimate_encoded_length(&text) + RECORD_OVERHEAD;
        let source = Some(Box::new(EntrySource { label: None, text, alternate_text: None }));
        Self { author, category, size, follows_gap: false, source, line: None }
    }

    pub fn with_label(mut self, key: &'static str, value: &str) -> Self {
        if let Some(source) = &mut self.source {
            let value = record::clip_to_budget(value, 128);
            self.size += value.len();
            source.label = Some((key.into(), value));
        }
        self
    }

    /// Keeps `text` as the alternate, if it differs from the entry's own.
    pub fn with_alternate_text(mut self, text: String) -> Self {
        if let Some(source) = self.source.as_mut().filter(|source| source.text != text) {
            source.alternate_text = Some(text);
        }
        self
    }

    /// Replaces the text by the alternate, and says whether there was one.
    pub fn use_alternate_text(&mut self) -> bool {
        let Some(text) = self.source.as_mut().and_then(|source| source.alternate_text.take())
        else {
            return false;
        };
        *self =
            Self { follows_gap: self.follows_gap, ..Self::new(self.author, self.category, text) };
        true
    }

    pub fn get_or_encode_line(&mut self) -> &str {
        if let (None, Some(source)) = (&self.line, &mut self.source) {
            let mut record = json!({"author": self.author});
            if let Some((key, value)) = &source.label {
                record[&**key] = value.as_str().into();
            }
            // Not called "text", so that only what the person typed is the text of a user's record.
            let key = match self.author {
                Author::UserChoice => "agent_option",
                Author::UserDecision => "agent_request",
                _ => "text",
            };
            record[key] = std::mem::take(&mut source.text).into();
            self.line = Some(record::encode_line(&record).into());
            self.source.take_if(|source| source.alternate_text.is_none());
        }
        self.line.as_deref().unwrap_or_default()
    }
}
