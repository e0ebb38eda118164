//! For authors of ACP agents: an answerer that asks the client.

use std::collections::HashSet;

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind, RequestPermissionRequest, ToolCallUpdate,
    ToolCallUpdateFields,
};
use approval_core::{
    Action, Answer, AnswerError, AnswerFuture, Answerer, CallId, Question, SessionId, text,
};
use futures::future::BoxFuture;
use parking_lot::RwLock;
use serde_json::{Value, json};

use crate::{json::Json, markdown, messages, permission_options::PermissionOptions};

/// An agent's connection to its client. It exchanges JSON values, so that it fits any release of any SDK.
pub trait Client: Send + Sync {
    /// Sends `session/request_permission` with `params`, and returns the response's `result`.
    /// The future is dropped if the request is withdrawn.
    fn request_permission(&self, params: Value) -> BoxFuture<'_, Result<Value, AnswerError>>;
}

/// Offers allow-once and reject-once to an ACP client.
///
/// It passes on a session that it does not [own](Self::own), which may belong to another
/// connection, and on a request with no call id, which a client could not attach to anything.
/// An error from the client, or an option that was not offered, ends the request as `unavailable`.
#[derive(Debug)]
pub struct ClientAnswerer<C> {
    client: C,
    owned: RwLock<HashSet<SessionId>>,
}

impl<C: Client> ClientAnswerer<C> {
    /// An answerer that owns no session yet.
    pub fn new(client: C) -> Self {
        Self { client, owned: RwLock::default() }
    }

    /// Asks the client about this session from now on. The client must know it by the same id.
    pub fn own(&self, session: SessionId) {
        self.owned.write().insert(session);
    }

    /// Stops asking the client about this session.
    pub fn disown(&self, session: &SessionId) {
        self.owned.write().remove(session);
    }
}

impl<C: Client> Answerer for ClientAnswerer<C> {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async move {
            let session = question.session().id();
            let is_owned = self.owned.read().contains(session);
            let Some(call) = question.request().call_id.as_ref().filter(|_| is_owned) else {
                return Ok(Answer::Pass);
            };
            let options = vec![
                PermissionOption::new("allow-once", "Allow once", PermissionOptionKind::AllowOnce),
                PermissionOption::new("reject-once", "Reject", PermissionOptionKind::RejectOnce),
            ];
            let raw_options = serde_json::to_string(&options)?;
            let tool_call = build_tool_call(call, question);
            let params = RequestPermissionRequest::new(session.to_string(), tool_call, options);
            let result = self.client.request_permission(json!(params)).await?.to_string();
            let options =
                PermissionOptions::parse(&serde_json::from_str::<Vec<Json<'_>>>(&raw_options)?);
            Ok(Answer::Decide(options.parse_decision(serde_json::from_str(&result)?)))
        })
    }
}

/// Only the fields set here replace what the agent has told the client about the call.
fn build_tool_call(id: &CallId, question: &Question<'_>) -> ToolCallUpdate {
    let summary = question.request().action.as_ref().map(Action::summary);
    let note = markdown::format_prompt_note(&question.remarks(), summary.as_deref(), false);
    let fields = ToolCallUpdateFields::new()
        .title(summary.as_deref().map(|summary| text::visible(summary).into_owned()))
        .content(note.map(|note| vec![messages::build_call_content(&note)]));
    ToolCallUpdate::new(id.to_string(), fields)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use approval_core::{ApprovalPolicy, Decider, Outcome, Place, Request, Service, testing};

    use super::*;

    struct ScriptedClient(Option<&'static str>);

    impl Client for ScriptedClient {
        fn request_permission(&self, params: Value) -> BoxFuture<'_, Result<Value, AnswerError>> {
            let kinds: Vec<_> = params["options"]
                .as_array()
                .unwrap()
                .iter()
                .map(|option| &option["kind"])
                .collect();
            assert_eq!(
                (kinds, &params["toolCall"]["toolCallId"]),
                (vec![&json!("allow_once"), &json!("reject_once")], &json!("c"))
            );
            Box::pin(async {
                Ok(messages::build_permission_result(Some(self.0.ok_or("the client is gone")?)))
            })
        }
    }

    #[test]
    fn it_asks_only_about_calls_in_its_own_sessions() {
        for (owned, call, choice, outcome, by) in [
            (true, Some("c"), Some("allow-once"), Outcome::AllowedOnce, Decider::Human),
            (true, Some("c"), Some("reject-once"), Outcome::Rejected, Decider::Human),
            (true, Some("c"), Some("allow-always"), Outcome::Unavailable, Decider::Nobody),
            (true, Some("c"), None, Outcome::Unavailable, Decider::Nobody),
            (false, Some("c"), Some("allow-once"), Outcome::Rejected, Decider::Host),
            (true, None, Some("allow-once"), Outcome::Rejected, Decider::Host),
        ] {
            let (session, service) = (testing::session(), Service::new(ApprovalPolicy::Ask));
            let answerer = Arc::new(ClientAnswerer::new(ScriptedClient(choice)));
            answerer.own(session.id().clone());
            if !owned {
                answerer.disown(session.id());
            }
            service.add(Place::PERSON, answerer);
            service.add(Place::PERSON, testing::Always::decides(Outcome::Rejected, Decider::Host));
            session.start_turn().unwrap();
            let request = Request { call_id: call.map(Into::into), ..Request::new("bash") };
            let ruling = futures::executor::block_on(service.request(&session, request)).unwrap();
            assert_eq!((ruling.outcome(), ruling.decided().by), (outcome, Some(by)));
        }
    }
}
