//! Masks recognised credentials in an event before it is logged. Ids and directories stay, since
//! folds match on them.

use std::{borrow::Cow, path::PathBuf};

use secret_detector::{MASK, mask};
use serde_json::Value;

use crate::{
    Action, Asked, Block, Observed, Operation, Payload, PrecedentClass, ReviewResult, ToolCategory,
    json,
};

impl Payload {
    /// Masks recognised credentials in the event's texts. A session does this to all that it logs.
    pub fn mask_credentials(&mut self) {
        mask_payload(self);
    }
}

fn mask_payload(payload: &mut Payload) {
    match payload {
        Payload::RequestHeader(request) => mask_texts(&mut request.header.system),
        Payload::UserMessage(message) | Payload::SteeringMessage(message) => {
            mask_blocks(&mut message.content);
            if let Some(envelope) = &mut message.envelope {
                mask_blocks(&mut envelope.display_content);
            }
        }
        Payload::UserAnswer(answer) => {
            mask_text(&mut answer.question);
            mask_texts(answer.chosen.iter_mut().chain(&mut answer.typed));
        }
        Payload::MessageLost(lost) => mask_text(&mut lost.reason),
        Payload::AssistantMessage(message) => mask_blocks(&mut message.content),
        Payload::ToolCall(call) => mask_texts([&mut call.name, &mut call.arguments]),
        Payload::ToolResult(result) => mask_blocks(&mut result.content),
        // Some ACP agents name a call by its command.
        Payload::Asked(asked) => {
            mask_texts(asked.reason.iter_mut().chain([&mut asked.tool_name]));
            asked.action.iter_mut().for_each(mask_action);
        }
        Payload::ReviewScope(scope) => {
            scope.created.iter_mut().for_each(mask_path);
            for class in scope.precedent.iter_mut().flat_map(|precedent| &mut precedent.classes) {
                if let PrecedentClass::Run { command } = class {
                    mask_text(command);
                }
            }
        }
        Payload::Observed(observed) => {
            mask_text(&mut observed.tool_name);
            observed.action.iter_mut().for_each(mask_action);
        }
        Payload::Decided(decided) => mask_texts(
            [&mut decided.reason, &mut decided.rule, &mut decided.feedback].into_iter().flatten(),
        ),
        Payload::Answered(answered) => mask_texts(&mut answered.feedback),
        Payload::RequestContext(context) => mask_value(&mut context.settings),
        Payload::ReviewStart(start) => mask_text(&mut start.model),
        Payload::Review(review) => {
            mask_text(&mut review.model);
            match &mut review.result {
                ReviewResult::Judged { verdict, overruled } => {
                    mask_texts(overruled.iter_mut().chain([&mut verdict.rationale]));
                }
                ReviewResult::Failed { failure } => mask_text(&mut failure.message),
            }
            for lookup in &mut review.lookups {
                mask_texts([&mut lookup.tool, &mut lookup.path, &mut lookup.summary]);
            }
        }
        Payload::Referral(referral) => {
            mask_texts(referral.rule.iter_mut().chain([&mut referral.reason]));
        }
        Payload::Unknown(event) => mask_value(&mut event.data),
        Payload::TurnStart(_)
        | Payload::TurnEnd(_)
        | Payload::PolicySwitch(_)
        | Payload::SandboxSwitch(_)
        | Payload::AutoSwitch(_)
        | Payload::PresetChoice(_) => {}
    }
}

fn mask_action(action: &mut Action) {
    match &mut action.operation {
        Operation::Shell { command } => mask_text(command),
        Operation::Read { paths } | Operation::List { paths } => {
            paths.iter_mut().for_each(mask_path)
        }
        Operation::Edit { changes } => {
            changes.iter_mut().for_each(|change| mask_path(&mut change.path))
        }
        Operation::Other => {}
    }
    match &mut action.category {
        Some(ToolCategory::WebFetch { urls }) => mask_texts(urls),
        Some(ToolCategory::ShellInput { text }) => mask_text(text),
        Some(ToolCategory::WebSearch | ToolCategory::Mcp { .. }) | None => {}
    }
    mask_value(&mut action.arguments);
}

fn mask_blocks(blocks: &mut [Block]) {
    for block in blocks {
        match block {
            Block::Text { text } => mask_text(text),
            Block::Attachment { name, text } => mask_texts(text.iter_mut().chain([name])),
            Block::Other => {}
        }
    }
}

/// Masks the value's JSON text, in which a key such as `password` labels the string after it.
pub(crate) fn mask_value(value: &mut Value) {
    if value.is_null() {
        return;
    }
    if let Cow::Owned(masked) = mask(&value.to_string()) {
        *value = json::parse(&masked).unwrap_or_else(|error| {
            tracing::debug!(%error, "masked JSON does not parse; logging it as text");
            Value::from_iter([(json::COLLAPSED_KEY, masked)])
        });
    }
}

fn mask_texts<'a>(texts: impl IntoIterator<Item = &'a mut String>) {
    texts.into_iter().for_each(mask_text);
}

fn mask_path(path: &mut PathBuf) {
    if let Cow::Owned(masked) = mask(&path.to_string_lossy()) {
        *path = masked.into();
    }
}

fn mask_text(text: &mut String) {
    if let Cow::Owned(masked) = mask(text) {
        *text = masked;
    }
}

impl Asked {
    /// Whether the logged action has masked text. Two such actions may look equal and differ.
    pub fn is_masked(&self) -> bool {
        self.action.as_ref().is_some_and(contains_mask)
    }
}

impl Observed {
    /// Whether the logged action has masked text. Two such actions may look equal and differ.
    pub fn is_masked(&self) -> bool {
        self.action.as_ref().is_some_and(contains_mask)
    }
}

fn contains_mask(action: &Action) -> bool {
    let in_category = match &action.category {
        Some(ToolCategory::WebFetch { urls }) => urls.iter().any(|url| url.contains(MASK)),
        Some(ToolCategory::ShellInput { text }) => text.contains(MASK),
        _ => false,
    };
    in_category || action.summary().contains(MASK) || action.arguments.to_string().contains(MASK)
}
