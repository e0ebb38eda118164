//! An ACP agent, on the official Rust SDK, that asks its client before it acts.
//!
//! It takes each prompt for a shell command, and says whether it would have run it. It runs nothing.
//! Give an editor this command as a custom agent, or try it with acpx:
//!
//! ```text
//! cargo build -p acp-bridge --example agent
//! acpx --agent target/debug/examples/agent --approve-all exec 'make test'
//! ```

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use acp_bridge::{Client, ClientAnswerer};
use agent_client_protocol::{
    self as acp, Agent, Stdio,
    schema::ProtocolVersion,
    v1::{ConnectionTo, schema as wire},
};
use approval_core::{
    AbortSignal, Action, AnswerError, ApprovalPolicy, EndReason, Header, Outcome, Place, Request,
    Service, Session,
};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use session_log::{MemoryStore, Store, SystemAmbient};

/// The SDK's connection, once there is one.
struct Editor(Arc<OnceLock<ConnectionTo<acp::Client>>>);

impl Client for Editor {
    fn request_permission(&self, params: Value) -> BoxFuture<'_, Result<Value, AnswerError>> {
        Box::pin(async move {
            let request: wire::RequestPermissionRequest = serde_json::from_value(params)?;
            let connection = self.0.get().ok_or("no client has connected")?;
            Ok(serde_json::to_value(connection.send_request(request).block_task().await?)?)
        })
    }
}

struct Example {
    store: MemoryStore,
    service: Service,
    answerer: Arc<ClientAnswerer<Editor>>,
    /// Each session, and the signal that `session/cancel` fires.
    sessions: Mutex<HashMap<wire::SessionId, (Session, AbortSignal)>>,
}

impl Example {
    fn open_session(
        &self,
        request: wire::NewSessionRequest,
    ) -> Result<wire::NewSessionResponse, AnswerError> {
        let header = Header {
            cwd: Some(request.cwd),
            ..Header::new(SystemAmbient::fresh_session_id(), self.store.now())
        };
        let session = self.store.create(header)?;
        let id = wire::SessionId::new(session.id().as_str());
        self.answerer.own(session.id().clone());
        self.sessions.lock().insert(id.clone(), (session, AbortSignal::new()));
        Ok(wire::NewSessionResponse::new(id))
    }

    async fn run_turn(
        &self,
        prompt: wire::PromptRequest,
        client: &ConnectionTo<acp::Client>,
    ) -> Result<wire::PromptResponse, AnswerError> {
        let (session, signal) = {
            let mut sessions = self.sessions.lock();
            let entry = sessions.get_mut(&prompt.session_id).ok_or("there is no such session")?;
            entry.1 = AbortSignal::new();
            entry.clone()
        };
        let Some(wire::ContentBlock::Text(command)) = prompt.prompt.first() else {
            return Err("the prompt must start with a command".into());
        };
        let send_update = |update| {
            client.send_notification(wire::SessionNotification::new(
                prompt.session_id.clone(),
                update,
            ))
        };

        session.start_turn()?;
        let call = format!("call-{}", session.state().events());
        send_update(wire::SessionUpdate::ToolCall(
            wire::ToolCall::new(call.clone(), &command.text).kind(wire::ToolKind::Execute),
        ))?;
        let action = Action::shell(&command.text, session.header().cwd.clone().unwrap_or_default());
        let request = Request {
            call_id: Some(call.into()),
            signal: Some(signal),
            ..Request::about("bash", action)
        };
        let outcome = self.service.request(&session, request).await?.outcome();
        session.end_turn(EndReason::Completed)?;

        let message = wire::TextContent::new(format!("The request ended as {outcome}."));
        send_update(wire::SessionUpdate::AgentMessageChunk(wire::ContentChunk::new(
            wire::ContentBlock::Text(message),
        )))?;
        Ok(wire::PromptResponse::new(if outcome == Outcome::Cancelled {
            wire::StopReason::Cancelled
        } else {
            wire::StopReason::EndTurn
        }))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> acp::Result<()> {
    let connection = Arc::new(OnceLock::new());
    let answerer = Arc::new(ClientAnswerer::new(Editor(connection.clone())));
    let service = Service::new(ApprovalPolicy::Ask);
    // A guardian, added at `Place::AUTOMATIC`, would be consulted first.
    service.add(Place::PERSON, answerer.clone());
    let example = Arc::new(Example {
        store: MemoryStore::new(),
        service,
        answerer,
        sessions: Mutex::default(),
    });
    let to_acp_error = |error: AnswerError| acp::Error::internal_error().data(error.to_string());

    Agent
        .v1()
        .on_receive_request(
            async |_: wire::InitializeRequest, responder, client| {
                _ = connection.set(client);
                responder.respond(wire::InitializeResponse::new(ProtocolVersion::V1))
            },
            acp::on_receive_request!(),
        )
        .on_receive_request(
            async |request: wire::NewSessionRequest, responder, _| {
                responder.respond_with_result(example.open_session(request).map_err(to_acp_error))
            },
            acp::on_receive_request!(),
        )
        .on_receive_request(
            async |prompt: wire::PromptRequest, responder, client: ConnectionTo<acp::Client>| {
                // The client's answer comes in through the loop that calls this handler, so it must not wait here.
                let (example, task) = (example.clone(), client.clone());
                client.spawn(async move {
                    responder.respond_with_result(
                        example.run_turn(prompt, &task).await.map_err(to_acp_error),
                    )
                })
            },
            acp::on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: wire::CancelNotification, _| {
                if let Some((_, signal)) = example.sessions.lock().get(&cancel.session_id) {
                    signal.abort();
                }
                Ok(())
            },
            acp::on_receive_notification!(),
        )
        .connect_to(Stdio::new())
        .await
}
