//! The other end of the dsh plugin. The two exchange lines of JSON, and only this end decides.

mod channel;
mod events;
mod model;

use std::{
    io::{BufRead, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use agent_tools::{Agent, CallContext};
use approval_core::{CallId, Directory, Outcome, Request, SandboxMode, SessionId, ToolCall, json};
use approval_settings::LiveSettings;
use serde::Deserialize;
use serde_json::json;

use self::{channel::Channel, model::DshModel};
use crate::{
    approvals::{Approvals, Fallback, restrict_without_log},
    context::{BEHIND_PROXY, HookContext},
    dialect::can_rely_on_proxy,
    error::{HookError, InputError, format_causes},
    reply::{Diagnostic, Reply},
    transcript::trace_error,
};

const PATCH_FILE_NAME: &str = "cordis.patch.yml";

const ESCALATION_PREFIX: &str = "escalate sandbox to ";

/// The plugin's first line.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PluginRequest {
    header: DshHeader,
    tool_name: String,
    call_id: Option<CallId>,
    reason: Option<String>,
    /// The tool calls of the model's current step.
    calls: Vec<ToolCall>,
    /// The session's current directory, which the model can move from dsh 0.2.1 on.
    working_directory: Option<PathBuf>,
    /// Set while the session's tools run on another machine.
    execution_host: Option<String>,
    #[serde(default)]
    has_queued_message: bool,
    sandbox_mode: Option<SandboxMode>,
    settings_file: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DshHeader {
    id: SessionId,
    cwd: PathBuf,
    #[serde(default)]
    delegation_depth: u32,
}

/// Answers one request of the dsh plugin, which writes `input` and reads `output`.
pub fn answer_dsh(
    context: &HookContext,
    input: impl BufRead + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<Option<Diagnostic>, HookError> {
    let channel = Arc::new(Channel::new(input, output));
    let received: PluginRequest = channel.receive("from the dsh plugin")?;
    if !received.header.cwd.is_absolute() {
        return Err(InputError::RelativeDirectory(received.header.cwd).into());
    }
    let left_to_proxy = || format!("left to the proxy, since {BEHIND_PROXY} is set");
    if context.is_behind_proxy() && can_rely_on_proxy(context) {
        return Ok(Some(Diagnostic(left_to_proxy())));
    }
    let request = build_request(context, &received)?;
    let mut context = context.clone();
    let mut settings = context.settings.for_workspace(&received.header.cwd);
    for path in list_dsh_settings_files(received.settings_file.as_deref()) {
        settings = settings.with_host_file(&path);
        context.surroundings.own_paths.push(path);
    }
    let find_denial = || {
        let reply = restrict_without_log(&settings, &context.surroundings, &request, true);
        reply.filter(|reply| matches!(reply, Reply::Deny(_)))
    };
    let reply = if context.is_behind_proxy() {
        find_denial().unwrap_or_else(|| Reply::AbstainBecause(left_to_proxy()))
    } else {
        run_request(&context, &settings, &channel, &received, request.clone()).or_else(|error| {
            tracing::warn!(error = format_causes(&error), "the request cannot be logged");
            find_denial().ok_or(error)
        })?
    };
    match reply {
        Reply::Allow => channel.send(&json!({"outcome": Outcome::AllowedOnce}))?,
        Reply::Deny(_) => channel.send(&json!({"outcome": Outcome::Rejected}))?,
        Reply::Abstain | Reply::AbstainBecause(_) | Reply::Refuse(_) | Reply::Ask(_) => {}
    }
    Ok(reply.into_diagnostic())
}

/// The files in which dsh may hold an `auto-approval` section, in rising precedence, given its
/// `settings.documentPath`. They need not exist.
///
/// From 0.1.7 that path is a profile's patch file, and dsh renames `settings.yaml` without importing
/// the section. Its restrictions must keep applying.
pub fn list_dsh_settings_files(document_path: Option<&Path>) -> Vec<PathBuf> {
    let Some(path) = document_path else { return Vec::new() };
    let profiles = path.ancestors().nth(2).filter(|directory| directory.ends_with("profiles"));
    match profiles.and_then(Path::parent).filter(|_| path.ends_with(PATCH_FILE_NAME)) {
        Some(home) => vec![
            home.join("settings.yaml.imported"),
            home.join("settings.yaml"),
            path.to_owned(),
            home.join(PATCH_FILE_NAME),
        ],
        None => vec![path.to_owned()],
    }
}

fn run_request(
    context: &HookContext,
    settings: &LiveSettings,
    channel: &Arc<Channel>,
    received: &PluginRequest,
    request: Request,
) -> Result<Reply, HookError> {
    let DshHeader { id, cwd, delegation_depth } = &received.header;
    let Some(session) = context.open_session(id, "dsh", cwd)? else { return Ok(Reply::Abstain) };
    events::copy_new_events(channel, &session, *delegation_depth > 0)?;
    if let Some(mode) = received.sandbox_mode
        && session.with_state(|state| state.overrides().sandbox) != Some(mode)
    {
        session.set_sandbox(mode)?;
    }
    let model = DshModel { channel: channel.clone(), settings: settings.clone() };
    let create_model = Box::new(move || Some(Arc::new(model) as _));
    let approvals = Approvals::new(
        context,
        session,
        settings.clone(),
        create_model,
        Box::new(|_, _| None),
        false,
    );
    approvals.finish_request(approvals.start_request(request)?, Fallback::HostPrompt)
}

fn build_request(context: &HookContext, received: &PluginRequest) -> Result<Request, InputError> {
    let PluginRequest { header, tool_name, call_id, reason, .. } = received;
    let escalation = reason.as_ref().and_then(|reason| reason.strip_prefix(ESCALATION_PREFIX));
    let calls: Vec<_> =
        received.calls.iter().filter(|call| Some(&call.call_id) == call_id.as_ref()).collect();
    // The model chooses its calls' ids. If two have the same id, either may be the pending one.
    let mut request = match calls[..] {
        [call] if call.name == *tool_name => {
            let input = json::parse(&call.arguments).map_err(|source| InputError::Json {
                expected: "a call with JSON arguments",
                source,
            })?;
            let mut call_context = CallContext::new(&header.cwd);
            // dsh resolves a relative `workdir` against the canonical path.
            let directory = received.working_directory.as_ref().unwrap_or(&header.cwd);
            call_context.directory = trace_error(directory.canonicalize())
                .filter(|_| directory.is_absolute())
                .map_or(Directory::Unknown, Directory::Known);
            call_context.home_directory = context.environment.home_directory().map(Into::into);
            call_context.leaves_sandbox = escalation.is_some();
            Agent::Dsh.build_request(tool_name, input, &call_context)
        }
        _ => Request::new(tool_name),
    };
    // A local escalation reads `MODE: justification`, and a remote one `MODE on HOST in DIRECTORY: …`.
    let is_remote = received.execution_host.is_some()
        || escalation
            .is_some_and(|text| text.split(':').next().is_some_and(|mode| mode.contains(' ')))
        || request.action.as_ref().is_some_and(|action| !action.arguments["host"].is_null());
    if is_remote {
        request.person_only =
            Some("it runs on another machine, whose files cannot be checked".into());
    } else if received.has_queued_message {
        request.person_only =
            Some("a message of yours is queued, and dsh has not logged it yet".into());
    }
    request.call_id.clone_from(call_id);
    request.reason.clone_from(reason);
    Ok(request)
}
