//! Runs the approver command for one request.

use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use approval_core::{Channel, Decider, Decision, RequestId, Responder, SessionId};
use process_group::ProcessGroup;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};

use crate::{
    protocol::{SubmittedOutcome, trim_to_option},
    request::WaitingRequest,
    settings::ApproverSettings,
};

const MAX_OUTPUT_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApproverError {
    #[error("cannot run the command: {0}")]
    Io(#[from] io::Error),
    #[error("the command timed out after {0} ms")]
    Timeout(u64),
    #[error("the command ended with {0}")]
    ExitStatus(ExitStatus),
    #[error("the command printed more than {MAX_OUTPUT_BYTES} bytes")]
    OutputTooLong,
    // The parser's message would quote the output, which may hold a secret.
    #[error(
        "the output is not one JSON object with `outcome` and optional `reason` and `approver`"
    )]
    MalformedOutput(#[from] serde_json::Error),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ApproverInput<'a> {
    id: &'a RequestId,
    session_id: &'a SessionId,
    tool_name: &'a str,
    action: Option<&'a RawValue>,
    reason: Option<String>,
}

/// An unknown key may be a condition on the grant, so it is an error.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ApproverOutput {
    outcome: SubmittedOutcome,
    reason: Option<String>,
    approver: Option<String>,
}

/// Dropping the future kills the command and its children.
pub(crate) async fn run_approver(
    settings: &ApproverSettings,
    request: &WaitingRequest,
) -> Result<Decision, ApproverError> {
    let mut input = serde_json::to_vec(&ApproverInput {
        id: &request.id,
        session_id: &request.session_id,
        tool_name: &request.tool_name,
        action: request.action.as_deref(),
        reason: request.format_reason(),
    })
    .map_err(io::Error::from)?;
    input.push(b'\n');
    let output =
        timeout(Duration::from_millis(settings.timeout_ms), run_command(&settings.command, &input));
    let output = output.await.unwrap_or(Err(ApproverError::Timeout(settings.timeout_ms)))?;
    Ok(parse_output(&output)?)
}

async fn run_command(arguments: &[String], input: &[u8]) -> Result<Vec<u8>, ApproverError> {
    let (program, arguments) =
        arguments.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let mut command = Command::new(program);
    // In the workspace, a relative path or an import would resolve to a file that the agent controls.
    command.args(arguments).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped());
    let (group, mut child) = ProcessGroup::spawn(&mut command)?;
    let (mut stdin, stdout) = child
        .stdin
        .take()
        .zip(child.stdout.take())
        .ok_or(io::Error::other("no pipe was opened"))?;
    let write_input = async move {
        if let Err(error) = stdin.write_all(input).await {
            tracing::debug!(%error, "the approver did not read its whole input");
        }
        Ok(())
    };
    let read_output = async {
        let mut output = Vec::new();
        stdout.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut output).await?;
        if output.len() > MAX_OUTPUT_BYTES { Err(ApproverError::OutputTooLong) } else { Ok(output) }
    };
    let wait_for_exit = async move {
        let status = child.wait().await?;
        // A background child would keep the pipes open.
        drop(group);
        if status.success() { Ok(()) } else { Err(ApproverError::ExitStatus(status)) }
    };
    let ((), output, ()) = tokio::try_join!(write_input, read_output, wait_for_exit)?;
    Ok(output)
}

fn parse_output(output: &[u8]) -> serde_json::Result<Decision> {
    let output = output.strip_prefix("\u{feff}".as_bytes()).unwrap_or(output);
    // A derived struct also accepts an array.
    serde_json::from_slice::<Map<String, Value>>(output)?;
    let ApproverOutput { outcome, reason, approver } = serde_json::from_slice(output)?;
    let reason = trim_to_option(reason);
    Ok(Decision {
        responder: Some(Responder { via: Channel::Command, name: trim_to_option(approver) }),
        feedback: reason.clone().filter(|_| outcome == SubmittedOutcome::Rejected),
        reason,
        ..Decision::new(outcome.into(), Decider::Approver)
    })
}
