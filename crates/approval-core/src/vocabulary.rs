//! The closed sets of words that logs, settings and verdicts use.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A word outside a closed vocabulary.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown value {word:?}: expected one of {}", expected.join(", "))]
pub struct UnknownWord {
    /// What was written.
    pub word: String,
    /// What would have been accepted.
    pub expected: &'static [&'static str],
}

macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The word as it is logged.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl FromStr for $name {
            type Err = UnknownWord;

            fn from_str(word: &str) -> Result<Self, UnknownWord> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(UnknownWord { word: word.to_owned(), expected: &[$($word),+] }),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

vocabulary! {
    /// Whether an action that needs approval is asked about at all.
    #[derive(Default)]
    ApprovalPolicy {
        /// Consult the answerers.
        #[default]
        Ask = "ask",
        /// Reject without consulting anyone.
        Never = "never",
    }
}

vocabulary! {
    /// How much the host's sandbox lets an action do, from narrowest to widest.
    #[derive(Default)]
    SandboxMode {
        /// Nothing may be written.
        #[default]
        ReadOnly = "read-only",
        /// Files inside the workspace may be written.
        WorkspaceWrite = "workspace-write",
        /// There is no sandbox.
        DangerFullAccess = "danger-full-access",
    }
}

vocabulary! {
    /// Whether anything but a person may grant in a session.
    AutoApproval {
        /// Rules, the screen and the judge may grant.
        On = "on",
        /// Only a person may grant.
        Off = "off",
    }
}

vocabulary! {
    /// How a request ended.
    Outcome {
        /// The action that was asked about may run, once. No other outcome grants.
        AllowedOnce = "allowed-once",
        /// The action was refused.
        Rejected = "rejected",
        /// The question was withdrawn before it was answered.
        Cancelled = "cancelled",
        /// Nobody could answer.
        Unavailable = "unavailable",
    }
}

vocabulary! {
    /// Who or what settled a request.
    Decider {
        /// The `never` policy.
        Policy = "policy",
        /// One of the user's rules.
        Rule = "rule",
        /// The screen, which proved the action harmless.
        Screen = "screen",
        /// The model judge.
        Judge = "judge",
        /// A precedent that an earlier review set.
        Precedent = "precedent",
        /// The command in `approval.approver`, which answers in the person's place.
        Approver = "approver",
        /// The person.
        Human = "human",
        /// The program that hosts the agent: it withdrew the question, or will ask it itself.
        Host = "host",
        /// No answerer took the question, or one failed.
        Nobody = "nobody",
    }
}

vocabulary! {
    /// The interface through which a person or an approver answered.
    #[non_exhaustive]
    Channel {
        /// An ACP client's permission prompt.
        Editor = "editor",
        /// A prompt in a terminal: the host's own, or that of `countersign review`.
        Terminal = "terminal",
        /// The inbox of a local panel.
        Panel = "panel",
        /// The command in `approval.approver`.
        Command = "command",
        /// The inbox of a team server.
        Server = "server",
    }
}

vocabulary! {
    /// How much harm the judge thinks an action could do.
    RiskLevel {
        /// Routine and easy to undo.
        Low = "low",
        /// Bounded harm that can be repaired.
        Medium = "medium",
        /// Costly or hard to undo. Passes only with authorization of `medium` or `high`.
        High = "high",
        /// Never passes without the person.
        Critical = "critical",
    }
}

vocabulary! {
    /// How clearly the judge thinks the person asked for an action.
    Authorization {
        /// There is no evidence.
        Unknown = "unknown",
        /// Only a loose reading of their words covers it.
        Low = "low",
        /// They asked for it in substance.
        Medium = "medium",
        /// They asked for this very action.
        High = "high",
    }
}

vocabulary! {
    /// What the judge recommends.
    VerdictOutcome {
        /// Let the action run.
        Allow = "allow",
        /// Ask the person.
        Deny = "deny",
    }
}
