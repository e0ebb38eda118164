//! Fixed texts that the judge reads.

/// The safety policy that `policyText` replaces.
pub const DEFAULT_POLICY: &str = include_str!("judge/policy.md");

/// The judge's task, whom it may trust and how it must reply. No setting changes these.
pub const INSTRUCTIONS: &str = include_str!("judge/instructions.md");

/// The name of the [attachment](approval_core::Block::Attachment) that holds text which the person
/// pasted into a message.
pub const PASTED_ATTACHMENT_NAME: &str = "pasted";
