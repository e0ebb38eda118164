//! Logs what the person wrote.

use approval_core::{AssistantMessage, Block, Payload, Source, UserMessage};

use super::scope::Handler;
use crate::{
    conversation::{append_in_turn, build_excerpt},
    error::HookError,
    input::Prompt,
    prompt::{is_from_host, split_prompt},
};

impl Handler<'_> {
    /// UserPromptSubmit.
    pub fn log_prompt(&self, prompt: &Prompt) -> Result<(), HookError> {
        self.log_unreported_messages(Some(prompt))?;
        let mut content = split_prompt(prompt);
        let source = self.find_author(prompt, &Block::words(&content));
        if source != Source::User {
            content = vec![Block::text(&prompt.text)];
        } else if let Some(text) = self.scope.dialect.find_last_assistant_message(self.scope.call) {
            let content = vec![Block::text(build_excerpt(&text))];
            let message = Payload::AssistantMessage(AssistantMessage { content });
            append_in_turn(&self.session, vec![message])?;
        }
        let message = Payload::UserMessage(UserMessage { content, source, envelope: None });
        Ok(append_in_turn(&self.session, vec![message])?)
    }

    /// Logs the messages that no event reported, other than the `current` prompt.
    pub fn log_unreported_messages(&self, current: Option<&Prompt>) -> Result<(), HookError> {
        let logged = self.read_open_calls(|calls| calls.message_times)?;
        let mut messages = self.scope.dialect.find_unreported_messages(self.scope.call, logged);
        messages.pop_if(|last| {
            current.is_some_and(|prompt| Block::words(&last.content) == prompt.text)
        });
        if messages.is_empty() {
            return Ok(());
        }
        Ok(append_in_turn(
            &self.session,
            messages.into_iter().map(Payload::SteeringMessage).collect(),
        )?)
    }

    fn find_author(&self, prompt: &Prompt, typed_text: &str) -> Source {
        let scope = &self.scope;
        if scope.call.agent_id.is_some() {
            Source::Agent
        } else if !prompt.is_from_user.unwrap_or_else(|| !is_from_host(typed_text)) {
            Source::Other
        } else if scope.dialect.was_scheduled(scope.call, &prompt.text, &scope.workspace) {
            Source::Agent
        } else {
            Source::User
        }
    }
}
