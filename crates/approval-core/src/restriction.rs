//! Changes that forbid automatic grants, and therefore apply even if they cannot be logged.

use crate::{ApprovalPolicy, AutoApproval, AutoSwitch, MessageLost, Payload, PolicySwitch};

/// A restriction that a store keeps outside the log, so that it survives a failed append, a
/// truncated log and the log's removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Restriction {
    /// The approval policy is `never`.
    Never,
    /// The Auto switch is off.
    AutoOff,
    /// A message of the person's is missing from the log.
    MessageLost,
}

impl Restriction {
    /// Every restriction.
    pub const ALL: &'static [Self] = &[Self::Never, Self::AutoOff, Self::MessageLost];

    /// The restriction that applies if `payload` is lost.
    pub fn required_by(payload: &Payload) -> Option<Self> {
        match payload {
            Payload::PolicySwitch(switch) if switch.policy == ApprovalPolicy::Never => {
                Some(Self::Never)
            }
            Payload::AutoSwitch(switch) if switch.auto == AutoApproval::Off => Some(Self::AutoOff),
            _ => payload.is_user_input().then_some(Self::MessageLost),
        }
    }

    /// The restriction that a store can discard once `payload` is synced.
    pub fn cleared_by(payload: &Payload) -> Option<Self> {
        match payload {
            Payload::PolicySwitch(switch) if switch.policy == ApprovalPolicy::Ask => {
                Some(Self::Never)
            }
            Payload::AutoSwitch(switch) if switch.auto == AutoApproval::On => Some(Self::AutoOff),
            Payload::MessageLost(_) => Some(Self::MessageLost),
            _ => None,
        }
    }

    /// The event that logs this restriction.
    pub fn to_payload(self) -> Payload {
        match self {
            Self::Never => {
                Payload::PolicySwitch(PolicySwitch { policy: ApprovalPolicy::Never, source: None })
            }
            Self::AutoOff => Payload::AutoSwitch(AutoSwitch { auto: AutoApproval::Off }),
            Self::MessageLost => Payload::MessageLost(MessageLost {
                reason: "a message could not be written to the log".to_owned(),
            }),
        }
    }
}
