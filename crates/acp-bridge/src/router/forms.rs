//! The agent's requests that are not for permission. The person's answers to a form are logged, so
//! that the judge knows what they agreed to.

use approval_core::Payload;

use super::{effects::NextStep, pending::insert_id, state::Router};
use crate::{
    form::{self, Form},
    store_call::UserInput,
    wire::{Id, Message, Side},
};

/// How many unanswered forms are remembered.
const MAX_FORM_COUNT: usize = 64;

impl Router {
    pub(super) fn route_agent_request(&mut self, method: &str, message: &Message<'_>) {
        self.effects.send(Side::Client, message.bytes);
        let Some(id) = message.id().map(Id::from) else { return };
        self.forms.retain(|(earlier, _)| *earlier != id);
        if method == form::METHOD {
            let params = message.params();
            let session = params.get_text("sessionId").and_then(|id| self.find_session_id(&id));
            if let Some(session) = session {
                let form = Form::parse(session, &params, message.bytes.len(), self.dialect);
                self.forms.push_front((id.clone(), form));
            }
        }
        // Its answer may be a "no", which the judge would not see.
        if self.forms.len() > MAX_FORM_COUNT
            && let Some((_, oldest)) = self.forms.pop_back()
        {
            self.record_lost_input(&oldest.session, "too many forms are unanswered");
        }
        insert_id(&mut self.agent_ids.others, id);
    }

    pub(super) fn find_form(&self, id: &Id) -> Option<&Form> {
        self.forms.iter().find(|(form_id, _)| form_id == id).map(|(_, form)| form)
    }

    /// Relays the client's `response` to such a request, once the answers in it are logged.
    pub(super) fn relay_client_response(&mut self, id: &Id, response: &Message<'_>) {
        let index = self.forms.iter().position(|(form_id, _)| form_id == id);
        let form = index.and_then(|index| self.forms.remove(index)).map(|(_, form)| form);
        let form = form.filter(|form| self.sessions.contains_key(&form.session));
        let Some((form, result)) = form.zip(response.result()) else {
            return self.effects.send(Side::Agent, response.bytes);
        };
        let input = match form.parse_answers(&result.to_object()) {
            None => UserInput::lost("the form is too long for its answer to be logged"),
            Some(answers) if answers.is_empty() => {
                return self.effects.send(Side::Agent, response.bytes);
            }
            Some(answers) => UserInput {
                events: answers.into_iter().map(Payload::UserAnswer).collect(),
                loss: None,
            },
        };
        let step = NextStep::Relay(Side::Agent, response.bytes.to_vec());
        self.record_user_input(&form.session, input, false, step);
        self.end_turn_if_idle(&form.session);
    }
}
