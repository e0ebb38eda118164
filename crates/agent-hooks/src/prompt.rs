//! Determines who wrote a prompt, and which parts of it were pasted.

use approval_core::Block;
use guardian::PASTED_ATTACHMENT_NAME;

use crate::input::Prompt;

const PASTE_TAG: &str = "pasted_content";

/// Hosts embed these in the messages of other agents and tasks, not always at the start.
const HOST_MARKERS: [&str; 5] = [
    "<task-notification>",
    "<teammate-message",
    "<cross-session-message",
    "<channel source=",
    "This session is being continued from a previous conversation",
];

/// The hosts' tags, such as `<subagent_notification>`, have one of these words in their names.
const HOST_TAG_WORDS: [&str; 16] = [
    "aborted",
    "agent",
    "bash",
    "command",
    "context",
    "hook",
    "instructions",
    "notification",
    "reminder",
    "scheduled",
    "session",
    "stdout",
    "subagent",
    "system",
    "task",
    "teammate",
];

/// The prompt's typed and pasted parts, in order.
pub fn split_prompt(prompt: &Prompt) -> Vec<Block> {
    match &prompt.submitted_text {
        Some(typed) if typed.trim() != prompt.text.trim() => {
            vec![Block::text(typed), build_paste(&prompt.text)]
        }
        _ => split_pastes(&prompt.text),
    }
}

fn build_paste(text: &str) -> Block {
    Block::Attachment { name: PASTED_ATTACHMENT_NAME.to_owned(), text: Some(text.to_owned()) }
}

/// Claude Code wraps a paste in tags that both carry a random id, so a paste cannot end itself.
fn split_pastes(text: &str) -> Vec<Block> {
    let (mut blocks, mut rest) = (Vec::new(), text);
    while let Some((typed, paste, tail)) = find_paste(rest) {
        if !typed.trim().is_empty() {
            blocks.push(Block::text(typed.trim()));
        }
        blocks.push(build_paste(paste.trim_matches(['\r', '\n'])));
        rest = tail.trim();
    }
    if blocks.is_empty() || !rest.is_empty() {
        blocks.push(Block::text(rest));
    }
    blocks
}

/// The text before, in and after the first paste.
fn find_paste(text: &str) -> Option<(&str, &str, &str)> {
    let (typed, rest) = text.split_once(&format!("<{PASTE_TAG}"))?;
    let (attributes, rest) = rest.split_once('>')?;
    let (paste, tail) = rest.split_once(&format!("</{PASTE_TAG}{attributes}>")).or_else(|| {
        // The last such tag, since the paste may contain one. No later paste can follow it.
        rest.rsplit_once(&format!("</{PASTE_TAG}>"))
    })?;
    Some((typed, paste, tail))
}

/// Whether `typed_text` is a host's own message, such as a task's result. A person's prompt may
/// start with a custom element too, but then has words outside it.
pub fn is_from_host(typed_text: &str) -> bool {
    if HOST_MARKERS.iter().any(|marker| typed_text.contains(marker)) {
        return true;
    }
    let text = typed_text.trim();
    let tag_name = text.strip_prefix('<').and_then(|rest| rest.split(['>', ' ', '\n']).next());
    let Some(name) = tag_name.filter(|name| name.contains(['-', '_'])) else { return false };
    name.split(['-', '_']).any(|word| HOST_TAG_WORDS.contains(&word))
        || text.ends_with(&format!("</{name}>"))
}
