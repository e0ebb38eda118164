//! What the router asks its caller to do.

use std::sync::Arc;

use approval_core::text;

use super::backlog::Hold;
use crate::{
    approval_mode::ApprovalMode,
    store_call::{LogKey, LogOperation, RequestKey},
    wire::Side,
};

#[derive(Debug, Default)]
pub struct Effects {
    pub to_client: Vec<u8>,
    pub to_agent: Vec<u8>,
    pub store_calls: Vec<StoreCall>,
    pub host_calls: Vec<HostCall>,
    /// Requests that wait for an update. Each needs an `UpdateTimeout` input in case it never comes.
    pub timers: Vec<RequestKey>,
}

impl Effects {
    pub fn send(&mut self, to: Side, line: impl AsRef<[u8]>) {
        match to {
            Side::Client => self.to_client.extend_from_slice(line.as_ref()),
            Side::Agent => self.to_agent.extend_from_slice(line.as_ref()),
        }
    }

    pub fn warn(&mut self, message: &str) {
        self.host_calls.push(HostCall::Warn(text::visible_line(message).into_owned()));
    }
}

/// The calls of one `family` must be performed one at a time, in order.
#[derive(Debug)]
pub struct StoreCall {
    pub family: Arc<str>,
    pub log: LogKey,
    pub operation: LogOperation,
    /// To be input to the router with the call's reply.
    pub continuation: Option<Continuation>,
}

#[derive(Debug)]
pub struct Continuation {
    pub(super) session: Arc<str>,
    pub(super) hold: Hold,
    pub(super) step: NextStep,
}

/// What the router does with a store call's reply.
#[derive(Debug)]
pub enum NextStep {
    /// Sends the line to that side.
    Relay(Side, Vec<u8>),
    /// Sends the client's prompt to the agent, with the reply's notices and with `feedback`.
    RelayPrompt {
        line: Vec<u8>,
        feedback: Vec<String>,
    },
    /// Sends the agent's response that opened the session to the client, with the selector.
    RelayOpenResponse(Vec<u8>),
    /// Answers the client's `session/set_config_option`.
    AnswerSelector {
        raw_id: String,
        mode: ApprovalMode,
    },
    /// Answers `/countersign`. `mode` is `None` for `status`.
    AnswerCommand {
        raw_id: String,
        mode: Option<ApprovalMode>,
    },
    /// Refuses the request if the call failed.
    AwaitDecision(RequestKey),
    Nothing,
}

/// A call of a [`Host`](crate::Host) method.
#[derive(Debug)]
pub enum HostCall {
    Warn(String),
    AgentIs(Arc<str>),
    Rerouted,
}
