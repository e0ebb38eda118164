//! The whole action of a request, as the inbox and an opened row show it.

use approval_audit::{FileDiff, RequestRecord, build_diffs};
use approval_core::{Action, Directory, Operation, RequestId, SessionId, Timestamp};
use approval_inbox::InboxEntry;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ActionView {
    tool: String,
    summary: String,
    diffs: Vec<FileDiff>,
    /// Indented JSON, unless the arguments only repeat the summary.
    arguments: Option<String>,
    directory: Option<Directory>,
    leaves_sandbox: bool,
    runs_in_background: bool,
    request_reason: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InboxCard<'a> {
    id: &'a RequestId,
    nonce: &'a str,
    session: &'a SessionId,
    agent: Option<&'a str>,
    workspace: Option<&'a str>,
    time: Timestamp,
    remarks: &'a [String],
    action: ActionView,
}

impl ActionView {
    fn new(
        tool: &str,
        summary: &str,
        action: Option<&Action>,
        arguments: Option<&Value>,
        request_reason: Option<&str>,
    ) -> Self {
        let is_redundant = |arguments: &Value| match arguments {
            Value::Object(fields) => fields.values().all(|value| value == summary),
            other => other.is_null(),
        };
        let arguments = arguments.filter(|arguments| !is_redundant(arguments));
        Self {
            tool: tool.to_owned(),
            summary: summary.to_owned(),
            diffs: action.map(build_diffs).unwrap_or_default(),
            arguments: arguments.map(|arguments| format!("{arguments:#}")),
            directory: action.map(|action| action.directory.clone()),
            leaves_sandbox: action.is_some_and(|action| action.leaves_sandbox),
            runs_in_background: action.is_some_and(|action| action.runs_in_background),
            request_reason: request_reason.map(str::to_owned),
        }
    }

    pub fn from_record(record: &RequestRecord) -> Self {
        let (asked, action) = (&record.asked, record.asked.action.as_ref());
        let is_opaque = action.is_some_and(|action| action.operation == Operation::Other);
        let summary =
            if is_opaque { asked.tool_name.as_str().into() } else { record.format_summary() };
        Self::new(&asked.tool_name, &summary, action, record.arguments(), asked.reason.as_deref())
    }
}

impl<'a> InboxCard<'a> {
    pub fn new(InboxEntry { nonce, waiting_since, request }: &'a InboxEntry) -> Self {
        let json = request.action.as_deref().map(|action| action.get());
        let action = json.and_then(|json| {
            serde_json::from_str::<Action>(json)
                .inspect_err(
                    |error| tracing::debug!(kind = ?error.classify(), "unknown action format"),
                )
                .ok()
        });
        let mut view = ActionView::new(
            &request.tool_name,
            &request.summary,
            action.as_ref(),
            action.as_ref().map(|action| &action.arguments),
            request.request_reason.as_deref(),
        );
        if action.is_none() {
            // Another release may have sent it, and the person must still see all of it.
            view.arguments = json.map(str::to_owned);
        }
        Self {
            id: &request.id,
            nonce,
            session: &request.session_id,
            agent: request.agent.as_deref(),
            workspace: request.workspace.as_deref(),
            time: *waiting_since,
            remarks: &request.remarks,
            action: view,
        }
    }
}
