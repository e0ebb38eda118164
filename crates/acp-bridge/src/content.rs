//! Converts ACP content blocks to the blocks of the log.

use approval_core::{Block, text::clip};

use crate::json::Json;

/// Maximum length of the typed text of one logged message.
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_ATTACHMENT_BYTES: usize = 4 << 10;
const MAX_BLOCK_COUNT: usize = 1024;

/// One message, as the log keeps it.
#[derive(Debug, Default)]
pub struct LoggedContent {
    pub blocks: Vec<Block>,
    /// Whether `blocks` holds all of the author's own text.
    pub is_complete: bool,
}

/// Converts the array `content`. Only `text` blocks are the author's own words.
pub fn convert_content(content: Option<Json<'_>>) -> LoggedContent {
    let Some(items) = content.and_then(Json::parse_array) else { return LoggedContent::default() };
    let mut logged =
        LoggedContent { blocks: Vec::new(), is_complete: items.len() <= MAX_BLOCK_COUNT };
    let mut text_length = 0;
    for item in items.iter().take(MAX_BLOCK_COUNT) {
        let block = item.to_object();
        let (kind, text) = (block.get_text("type"), block.get_text("text"));
        if kind.as_deref() == Some("text")
            && let Some(text) = &text
        {
            let limit = MAX_TEXT_BYTES.saturating_sub(text_length).max(MAX_ATTACHMENT_BYTES);
            text_length += text.len();
            logged.is_complete &= text.len() <= limit;
            logged.blocks.push(Block::text(clip(text, limit)));
            continue;
        }
        // A malformed block may hold words that a lenient agent passes to its model.
        logged.is_complete &= kind.as_deref().is_some_and(|kind| kind != "text");
        let resource = block.get_object("resource");
        let name = (resource.get_text("uri").or_else(|| block.get_text("uri")))
            .or_else(|| block.get_text("mimeType"))
            .or(kind);
        let [name, text] = [name, resource.get_text("text")]
            .map(|text| Some(clip(&text?, MAX_ATTACHMENT_BYTES).into_owned()));
        logged.blocks.push(Block::Attachment { name: name.unwrap_or_default(), text });
    }
    logged
}
