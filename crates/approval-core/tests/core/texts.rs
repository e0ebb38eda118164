//! Every text that a model is shown, pinned.

use approval_core::{
    ApprovalPolicy, SandboxMode,
    escalation::EscalationError,
    gate::Refusal,
    prompt::{self, Cause, Notice},
};
use insta::assert_snapshot;

fn join_lines<T: ToString>(texts: impl IntoIterator<Item = T>) -> String {
    texts.into_iter().map(|text| text.to_string() + "\n").collect()
}

#[test]
fn prompt_sections() {
    assert_snapshot!(prompt::section(ApprovalPolicy::Ask), @"<!-- dsh-user-approval-policy:ask -->");
    assert_snapshot!(prompt::section(ApprovalPolicy::Never), @r"
    Approval prompts are disabled in this session: actions that require approval are rejected automatically — do not request sandbox escalation (do not set `sandbox_permissions`).
    <!-- dsh-user-approval-policy:never -->
    ");
}

#[test]
fn notices() {
    let notices = Cause::ALL.iter().map(|&cause| Notice {
        old: ApprovalPolicy::Ask,
        new: ApprovalPolicy::Never,
        cause,
    });
    assert_snapshot!(join_lines(notices), @r#"
    The approval policy changed from "ask" to "never" (changed by the user).
    The approval policy changed from "ask" to "never" (inherited from the delegating session).
    The approval policy changed from "ask" to "never" (changed by the operator/config).
    "#);
}

#[test]
fn refusals() {
    use Refusal::*;
    let of_tool = [Declined, PromptsDisabled, Forbidden, Cancelled, Aborted, Unavailable]
        .map(|refusal| refusal("bash".into()));
    let others = [
        Denied("the host's reason".into()),
        Unrecorded { tool: "bash".into(), cause: "the disk is full".into() },
    ];
    assert_snapshot!(join_lines(of_tool.iter().chain(&others)), @r#"
    Error: the user declined this use of "bash". Do not retry it; ask them how to proceed.
    Error: this use of "bash" needs approval, and approval prompts are disabled in this session.
    Error: one of the user's rules forbids this use of "bash".
    Error: the request to approve this use of "bash" was cancelled before anyone answered.
    Error: this use of "bash" was aborted before it started.
    Error: this use of "bash" needs approval, and there is nobody to ask.
    Error: the host's reason
    Error: this use of "bash" needs approval, and the request could not be recorded: the disk is full
    "#);
}

#[test]
fn escalation_errors() {
    use EscalationError::*;
    let not_wider =
        NotWider { wanted: SandboxMode::ReadOnly, current: SandboxMode::WorkspaceWrite };
    assert_snapshot!(join_lines([MissingJustification, MissingMode, not_wider]), @r#"
    Error: `sandbox_permissions` needs a `justification` that tells the user why.
    Error: `justification` goes with `sandbox_permissions`; give both or neither.
    Error: "read-only" is no wider than the current sandbox mode, "workspace-write"; leave out `sandbox_permissions`.
    "#);
}
