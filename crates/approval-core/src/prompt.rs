//! What the agent's model is told about the approval policy. These texts are protocol.

use std::fmt;

use crate::{ApprovalPolicy, Block, Source, UserMessage};

/// The plugin name under which notices are logged.
pub const NOTICE_PLUGIN: &str = "user-approval";

const NOTICE_OPENING: &str = "The approval policy changed from \"";
/// The wording of recent dsh releases, which is read and never written.
const DSH_NOTICE_OPENING: &str = "The user changed the approval policy from \"";

macro_rules! marker {
    ($policy:literal) => {
        concat!("<!-- dsh-user-approval-policy:", $policy, " -->")
    };
}

/// The section of the system prompt that states `policy`.
pub const fn section(policy: ApprovalPolicy) -> &'static str {
    match policy {
        ApprovalPolicy::Ask => marker!("ask"),
        ApprovalPolicy::Never => concat!(
            "Approval prompts are disabled in this session: actions that require approval are rejected automatically",
            " — do not request sandbox escalation (do not set `sandbox_permissions`).\n",
            marker!("never"),
        ),
    }
}

/// The policy named by the last marker in a system prompt. Prose says nothing.
pub(crate) fn find_last_marker(system: &str) -> Option<ApprovalPolicy> {
    let markers =
        [(marker!("ask"), ApprovalPolicy::Ask), (marker!("never"), ApprovalPolicy::Never)];
    let found =
        markers.into_iter().filter_map(|(marker, policy)| Some((system.rfind(marker)?, policy)));
    found.max().map(|(_, policy)| policy)
}

/// The new policy that `message` announces, if it is a notice. Only our plugin's messages are.
pub(crate) fn parse_notice(message: &UserMessage) -> Option<ApprovalPolicy> {
    if !matches!(&message.source, Source::Plugin { plugin } if plugin == NOTICE_PLUGIN) {
        return None;
    }
    let words = Block::words(&message.content);
    let rest = [NOTICE_OPENING, DSH_NOTICE_OPENING]
        .into_iter()
        .find_map(|opening| words.strip_prefix(opening))?;
    match rest.split_once("\" to \"")?.1.split_once('"')?.0 {
        "ask" | "ask the user for approval" => Some(ApprovalPolicy::Ask),
        "never" | "never ask the user for approval" => Some(ApprovalPolicy::Never),
        _ => None,
    }
}

/// Why the policy is no longer what the model was told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The session has a switch of its own, later than any of its own `request/header`s.
    User,
    /// The policy comes from the delegating session.
    Delegation,
    /// Anything else, such as a changed default.
    Operator,
}

impl Cause {
    /// Every cause, in order of precedence.
    pub const ALL: &'static [Self] = &[Self::User, Self::Delegation, Self::Operator];
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::User => "changed by the user",
            Self::Delegation => "inherited from the delegating session",
            Self::Operator => "changed by the operator/config",
        })
    }
}

/// Tells the model that the policy changed. It displays as the text to send.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Notice {
    /// What the model was last told.
    pub old: ApprovalPolicy,
    /// The effective policy.
    pub new: ApprovalPolicy,
    /// Why they differ.
    pub cause: Cause,
}

impl Notice {
    /// The message that logs this notice as delivered.
    pub fn message(&self) -> UserMessage {
        UserMessage::new(Source::Plugin { plugin: NOTICE_PLUGIN.to_owned() }, self.to_string())
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{NOTICE_OPENING}{}\" to \"{}\" ({}).", self.old, self.new, self.cause)
    }
}
