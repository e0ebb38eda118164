//! Determines what a tool call would do, in the context of its session.

use agent_tools::{CallContext, HumanOnlyReason, Interpretation};
use approval_core::{Action, Directory, Observed, Operation, Payload};
use serde_json::Value;

use super::state::Router;
use crate::{
    dialect::CallReport,
    permission_options::PermissionOptions,
    tool_call::{CallState, LOGGED_INPUT_BYTES},
};

/// The id of the plan mode in every known agent.
const PLAN_MODE: &str = "plan";
/// A call that the agent ran unasked is interpreted only up to this size.
const MAX_OBSERVED_BYTES: usize = 1 << 20;

/// Why only a person may grant a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum GrantBlocker {
    #[error(transparent)]
    Tool(#[from] HumanOnlyReason),
    #[error("the agent does not offer exactly one way to allow it once")]
    NoSingleGrant,
    #[error("the request is too large or too malformed to read")]
    Unreadable,
    #[error("the session's workspace is not known")]
    NoWorkspace,
    #[error("the editor gave the agent settings that may ask about this")]
    ClientRules,
    #[error("earlier updates to this call may have been forgotten")]
    Evicted,
    #[error("too many requests are pending")]
    TooManyPending,
}

/// What a call would do, as far as that is known.
#[derive(Default)]
pub struct CallAnalysis {
    pub action: Option<Action>,
    pub blocker: Option<GrantBlocker>,
    pub reason: Option<String>,
}

impl Router {
    /// `earlier` is `call` without the request's own fields. `options` is `None` if there is no request.
    pub(super) fn analyze_call(
        &self,
        id: &str,
        call: &CallState,
        earlier: Option<&CallState>,
        options: Option<&PermissionOptions>,
    ) -> CallAnalysis {
        let Some(session) = self.sessions.get(id) else {
            return CallAnalysis { blocker: Some(GrantBlocker::NoWorkspace), ..Default::default() };
        };
        let workspace = session.setup.workspace.as_ref().unwrap_or(&self.agent_directory);
        let session_directory = session.directory.as_ref().unwrap_or(workspace);
        let mode = self.find_agent_mode(id);
        let mut context = CallContext::new(workspace);
        context.directory = Directory::Known(session_directory.clone());
        context.home_directory.clone_from(&self.home_directory);
        context.additional_directories.clone_from(&session.setup.additional_directories);
        context.is_plan_mode = mode == Some(PLAN_MODE);

        let parsed_earlier = earlier.map_or(Some(None), |earlier| earlier.parse().map(Some));
        let (interpretation, blocker) = match call.parse().zip(parsed_earlier) {
            Some((call, earlier)) => {
                let interpretation = self.dialect.interpret_call(&CallReport {
                    call,
                    earlier,
                    options,
                    context,
                    session_directory,
                    agent_directory: &self.agent_directory,
                    shell_directories: &session.shell_directories,
                });
                let reason = match &interpretation {
                    Some(interpretation) => interpretation.human_only,
                    None => Some(HumanOnlyReason::NoAction),
                };
                (interpretation, reason.map(GrantBlocker::Tool))
            }
            None => {
                let interpretation = call
                    .to_uninterpreted_arguments()
                    .map(|arguments| Interpretation::new(Operation::Other, arguments, &context));
                (interpretation, Some(GrantBlocker::Unreadable))
            }
        };
        let Some(Interpretation { mut action, reason, .. }) = interpretation else {
            return CallAnalysis { blocker, ..Default::default() };
        };
        action.mode = mode.map(str::to_owned);
        let session_blocker = if session.setup.workspace.is_none() {
            action.directory = Directory::Unknown;
            Some(GrantBlocker::NoWorkspace)
        } else if session.setup.has_client_rules {
            Some(GrantBlocker::ClientRules)
        } else {
            (session.has_evicted_call && earlier.is_none()).then_some(GrantBlocker::Evicted)
        };
        CallAnalysis { action: Some(action), blocker: blocker.or(session_blocker), reason }
    }

    /// The `approval/observed` of a call that the agent ran without asking.
    pub(super) fn build_observation(&self, id: &str, call: &CallState) -> Payload {
        let mut action = None;
        if call.byte_count() <= MAX_OBSERVED_BYTES {
            action = self.analyze_call(id, call, None, None).action;
        }
        // `tool/call` has the clipped arguments. A clipped command could pass for a harmless one.
        action.take_if(|action| {
            matches!(&action.operation, Operation::Shell { command } if command.len() > LOGGED_INPUT_BYTES)
        });
        if let Some(action) = &mut action
            && call.byte_count() > LOGGED_INPUT_BYTES
        {
            action.arguments = Value::Null;
        }
        Payload::Observed(Observed {
            tool_name: call.tool_name(),
            call_id: Some(call.logged_id()),
            action,
            mode: self.find_agent_mode(id).map(str::to_owned),
        })
    }

    /// The agent's permission mode in session `id`. A subagent with none has its parent's.
    fn find_agent_mode(&self, id: &str) -> Option<&str> {
        self.list_ancestors(id).find_map(|session| session.options.mode.as_deref())
    }
}
