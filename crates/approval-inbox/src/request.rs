//! The description of a request that leaves its process.

use approval_core::{
    Action, Asked, Header, Operation, Question, Remarks, RequestId, SessionId, text::visible_line,
};
use secret_detector::{mask, mask_may_hide_code};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const MASKED_PHRASE_WARNING: &str = "Several adjacent words are masked as a credential, and may \
    hide part of the action. The agent's own prompt shows them.";

/// A request that waits for the person, with its credentials masked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WaitingRequest {
    /// The id of its audit pair.
    pub id: RequestId,
    /// Its session.
    pub session_id: SessionId,
    /// The agent that asks.
    pub agent: Option<String>,
    /// The session's workspace.
    pub workspace: Option<String>,
    /// The tool that would run.
    pub tool_name: String,
    /// The command or the affected paths, or else the tool's name.
    pub summary: String,
    /// The whole [`Action`] as JSON. It stays serialized, which bounds the memory for a large one.
    pub action: Option<Box<RawValue>>,
    /// The reason that came with the request.
    pub request_reason: Option<String>,
    /// Why it was left to the person: the review, a rule, or a restriction on the tool.
    pub remarks: Vec<String>,
}

impl WaitingRequest {
    /// Describes the request that was logged as `asked` in the session with `header`.
    pub fn new(header: &Header, asked: &Asked, remarks: &Remarks) -> Self {
        let Asked { id, tool_name, action, reason, .. } = asked;
        Self::from_parts(header, id, tool_name, action.as_ref(), reason.as_deref(), remarks.lines())
    }

    /// Describes the request that an answerer was given.
    pub fn from_question(question: &Question<'_>) -> Self {
        let request = question.request();
        let mut remarks = question.remarks().lines();
        if remarks.is_empty() {
            remarks.extend(question.person_only().map(|reason| visible_line(reason).into_owned()));
        }
        Self::from_parts(
            question.session().header(),
            question.id(),
            &request.tool_name,
            request.action.as_ref(),
            request.reason.as_deref(),
            remarks,
        )
    }

    fn from_parts(
        header: &Header,
        id: &RequestId,
        tool_name: &str,
        action: Option<&Action>,
        reason: Option<&str>,
        mut remarks: Vec<String>,
    ) -> Self {
        let json = action.and_then(|action| {
            serde_json::to_string(action)
                .inspect_err(|error| tracing::warn!(%id, %error, "cannot serialize the action"))
                .ok()
        });
        if json.as_deref().is_some_and(mask_may_hide_code) {
            remarks.push(MASKED_PHRASE_WARNING.to_owned());
        }
        let workspace = header.cwd.as_ref().or(action.map(|action| &action.workspace));
        let summary = action.filter(|action| action.operation != Operation::Other);
        Self {
            id: id.clone(),
            session_id: header.id.clone(),
            agent: header.agent.clone(),
            workspace: workspace.map(|path| path.display().to_string()),
            tool_name: mask(tool_name).into_owned(),
            summary: mask(&summary.map_or_else(|| tool_name.to_owned(), Action::summary)).into(),
            action: json.and_then(|json| {
                RawValue::from_string(mask(&json).into_owned())
                    .inspect_err(|error| tracing::warn!(%id, %error, "cannot mask the action"))
                    .ok()
            }),
            request_reason: reason.map(|reason| mask(reason).into_owned()),
            remarks: remarks.iter().map(|remark| mask(remark).into_owned()).collect(),
        }
    }

    /// The remarks, one to a line, or else the reason that came with the request.
    pub(crate) fn format_reason(&self) -> Option<String> {
        if self.remarks.is_empty() {
            return self.request_reason.clone();
        }
        Some(self.remarks.join("\n"))
    }
}
