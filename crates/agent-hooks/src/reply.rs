//! What a hook tells its host.

use std::fmt;

use approval_core::{
    Decided, Outcome, Remarks,
    text::{clip, visible_line},
};
use secret_detector::mask;
use serde_json::{Value, json};

/// Every message for the host's screen or model contains this, so that the hook recognizes its own
/// refusals in PostToolBatch.
pub const PRODUCT_NAME: &str = "Countersign";

const MAX_REASON_BYTES: usize = 2 << 10;

/// One line for the host's debug log that says why no decision was returned. It belongs on stderr.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic(pub(crate) String);

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// No output: the host decides.
    Abstain,
    /// No output, for this reason.
    AbstainBecause(String),
    Allow,
    /// A deny rule, the policy or a responder rejected the call, with this message for the model.
    Deny(String),
    /// The call needs a person and none can be asked. The message is for the model and the screen.
    Refuse(String),
    /// The person is to be asked, and shown this message.
    Ask(String),
}

/// The events that take a decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecisionEvent {
    PreToolUse,
    PermissionRequest,
}

impl Reply {
    pub fn deny(reason: &str) -> Self {
        Self::Deny(format!("Rejected by {PRODUCT_NAME}: {}", format_reason(reason)))
    }

    pub fn refuse(reason: &str) -> Self {
        Self::Refuse(format!(
            "{PRODUCT_NAME} blocked this call, because it needs the user's approval and no prompt \
             can be shown for it: {}",
            format_reason(reason)
        ))
    }

    pub fn ask(reason: &str) -> Self {
        Self::Ask(format!("{PRODUCT_NAME}: {}", format_reason(reason)))
    }

    /// The reply for a grant or a rejection.
    pub fn from_decided(decided: &Decided) -> Option<Self> {
        match decided.outcome {
            Outcome::AllowedOnce => Some(Self::Allow),
            Outcome::Rejected => {
                let reason = decided.reason.as_deref().unwrap_or("it is not allowed");
                let feedback = decided.feedback.as_deref().filter(|feedback| *feedback != reason);
                Some(Self::deny(&match feedback {
                    Some(feedback) => format!("{reason}. Message: {feedback}"),
                    None => reason.to_owned(),
                }))
            }
            Outcome::Cancelled | Outcome::Unavailable => None,
        }
    }

    pub fn to_json(&self, event: DecisionEvent) -> Option<Value> {
        let (behavior, message) = match self {
            Self::Abstain | Self::AbstainBecause(_) => return None,
            Self::Allow => ("allow", None),
            Self::Deny(message) | Self::Refuse(message) => ("deny", Some(message.as_str())),
            // The host is about to prompt anyway, and takes no `ask` here.
            Self::Ask(message) if event == DecisionEvent::PermissionRequest => {
                return Some(json!({"systemMessage": message}));
            }
            Self::Ask(message) => ("ask", Some(message.as_str())),
        };
        let mut reply = json!({"hookSpecificOutput": match (event, message) {
            (DecisionEvent::PreToolUse, message) => json!({
                "hookEventName": "PreToolUse",
                "permissionDecision": behavior,
                "permissionDecisionReason": message.unwrap_or("Approved by Countersign"),
            }),
            (DecisionEvent::PermissionRequest, None) => {
                json!({"hookEventName": "PermissionRequest", "decision": {"behavior": behavior}})
            }
            (DecisionEvent::PermissionRequest, Some(message)) => json!({
                "hookEventName": "PermissionRequest",
                "decision": {"behavior": behavior, "message": message},
            }),
        }});
        if let Self::Refuse(message) = self {
            reply["systemMessage"] = message.as_str().into();
        }
        Some(reply)
    }

    pub fn into_diagnostic(self) -> Option<Diagnostic> {
        match self {
            Self::AbstainBecause(reason) => Some(Diagnostic(format_reason(&reason))),
            Self::Abstain | Self::Allow | Self::Deny(_) | Self::Refuse(_) | Self::Ask(_) => None,
        }
    }
}

/// Why a request was left to the person: the verdict or failure, and any referral.
pub fn describe_remarks(remarks: &Remarks) -> Option<String> {
    let lines = remarks.lines();
    (!lines.is_empty()).then(|| lines.join("; "))
}

/// A reason may quote the agent's or the judge's text.
pub fn format_reason(reason: &str) -> String {
    visible_line(&clip(&mask(reason), MAX_REASON_BYTES)).into_owned()
}
