//! Codex.

mod rollout;
mod script;

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use agent_tools::{
    Agent,
    host_rules::{HostDecision, HostEffect, RuleHost},
};
use approval_core::{
    Action, Decider, Directory, Operation, Outcome, Payload, Request, SessionId, Timestamp,
};
use serde_json::{Value, json};
use session_judge::{Route, SessionJudge, TerminalHost};
use shell_syntax::normalize_lexically;

use self::rollout::{
    find_item_status, find_last_message, find_latest_calls, find_session_meta, find_turn_context,
};
use super::{
    interface::{CallOrigin, Dialect, Mode},
    prediction::{is_read_only_call, is_read_only_command},
    process::list_ancestor_arguments,
};
use crate::{
    approvals::{GrantCheck, ModelFactory},
    context::HookContext,
    input::{Call, Tool},
    open_calls::{OpenCall, OpenCalls},
    questions::parse_codex_answers,
    transcript::{Transcript, parse_record},
};

const SHELL_TOOL: &str = "Bash";
const PATCH_TOOL: &str = "apply_patch";

pub struct Codex;

impl Dialect for Codex {
    fn agent(&self) -> Agent {
        Agent::Codex
    }

    fn rule_host(&self) -> RuleHost {
        RuleHost::Codex
    }

    /// Codex reports `bypassPermissions` under its approval policy `never`.
    fn classify_mode(&self, permission_mode: Option<&str>) -> Mode {
        match permission_mode {
            Some("bypassPermissions") => Mode::Unprompted,
            _ => Mode::Prompting,
        }
    }

    /// The model chooses the call's `cwd`, but Codex starts a hook in the session's own directory.
    fn find_workspace(&self, context: &HookContext) -> Option<PathBuf> {
        context.current_directory.clone().filter(|_| is_started_by_codex(context))
    }

    fn build_model_factory(
        &self,
        context: &HookContext,
        call: &Call,
        workspace: &Path,
    ) -> ModelFactory {
        let judge_context = context.build_judge_context(workspace);
        let (workspace, call) = (workspace.to_owned(), call.clone());
        let is_started_by_codex = is_started_by_codex(context);
        Box::new(move || {
            let judge = SessionJudge::for_terminal_host(
                judge_context,
                TerminalHost::Codex,
                Some(&workspace),
            )?;
            let provider = find_session_meta(&call)["model_provider"].as_str().map(Into::into);
            // The session may be on a local provider, and the default one must then not see it.
            if provider.is_none() && is_started_by_codex {
                return None;
            }
            judge.set_route(call.session_id, Route { model: call.model, provider });
            Some(Arc::new(judge))
        })
    }

    fn parse_answers(&self, input: &Value, result: &Value) -> Vec<Payload> {
        parse_codex_answers(input, result)
    }

    fn find_last_assistant_message(&self, call: &Call) -> Option<String> {
        find_last_message(call)
    }

    fn can_force_prompt(&self) -> bool {
        false
    }

    fn is_unattended(&self, _: &HookContext, call: &Call) -> bool {
        find_session_meta(call)["source"] == "exec" && self.is_prompt_for_person(call)
    }

    fn is_prompt_for_person(&self, call: &Call) -> bool {
        is_reviewer_user(&find_turn_context(call))
    }

    fn needs_no_approval(&self, request: &Request) -> bool {
        is_read_only_call(request)
    }

    fn find_added_directories(
        &self,
        _: &HookContext,
        call: &Call,
        workspace: &Path,
    ) -> Vec<PathBuf> {
        let meta = find_session_meta(call);
        let roots = meta["runtime_workspace_roots"].as_array().into_iter().flatten();
        let roots = roots.filter_map(Value::as_str).map(PathBuf::from);
        roots.filter(|root| root.is_absolute() && root != workspace).collect()
    }

    /// Only the approval mode of an MCP tool can be set there.
    fn read_host_arguments(&self, _: &HookContext, action: &Action) -> Vec<String> {
        let is_codex = |arguments: &Vec<String>| {
            let name = arguments.first().and_then(|program| program.rsplit('/').next());
            name.is_some_and(|name| name.starts_with("codex"))
        };
        if action.operation != Operation::Other {
            return Vec::new();
        }
        list_ancestor_arguments().find(is_codex).unwrap_or_default()
    }

    fn is_certain_to_prompt(
        &self,
        call: &Call,
        request: &Request,
        rule: Option<&HostDecision>,
    ) -> bool {
        let (Some(action), turn) = (&request.action, find_turn_context(call)) else { return false };
        let (policy, sandbox) = (&turn["approval_policy"], &turn["sandbox_policy"]["type"]);
        let can_prompt = policy.is_null() || policy == "on-request" || policy == "untrusted";
        let mode = self.classify_mode(call.permission_mode.as_deref());
        if mode != Mode::Prompting || !can_prompt || !is_reviewer_user(&turn) {
            return false;
        }
        let is_sandboxed =
            sandbox.is_null() || sandbox == "read-only" || sandbox == "workspace-write";
        match (rule, &action.operation) {
            (Some(rule), _) if rule.is_certain => rule.effect != HostEffect::Allow,
            (_, Operation::Shell { .. }) if policy == "untrusted" => !is_read_only_command(request),
            (_, Operation::Shell { command }) => {
                is_sandboxed && (action.leaves_sandbox || is_escalated(call, command))
            }
            (_, Operation::Edit { .. }) => policy == "untrusted" || sandbox == "read-only",
            _ => false,
        }
    }

    /// PermissionRequest adds keys to a command's input, and trims a patch.
    fn serialize_input(&self, tool: &Tool, call: &Call) -> String {
        let is_command = [SHELL_TOOL, PATCH_TOOL].contains(&tool.name.as_str());
        match tool.input["command"].as_str().filter(|_| is_command).map(str::trim) {
            Some(command) if tool.is_nested => json!({"command": command, "workdir": call.cwd}),
            Some(command) => json!({"command": command}),
            None => return tool.input.to_string(),
        }
        .to_string()
    }

    fn locate_call(
        &self,
        context: &HookContext,
        call: &Call,
        tool: &Tool,
        workspace: &Path,
        origin: CallOrigin,
    ) -> (Directory, bool) {
        let reported = Directory::Known(call.cwd.clone());
        let CallOrigin::PermissionRequest { is_direct } = origin else { return (reported, false) };
        match tool.name.as_str() {
            SHELL_TOOL => (find_command_directory(call, tool, workspace), true),
            // A patch that is sent through the shell applies in that command's directory, which
            // PermissionRequest does not report.
            PATCH_TOOL if !is_direct && !is_direct_patch(context, call, tool) => {
                (Directory::Unknown, false)
            }
            _ => (reported, false),
        }
    }

    /// Codex reports a message that is typed during a call only after that call, but adds it to its
    /// prompt history at once.
    fn build_grant_check(&self, context: &HookContext, call: &Call, _: CallOrigin) -> GrantCheck {
        let home = match context.environment.get_path("CODEX_HOME") {
            Some(directory) => Some(directory.to_owned()),
            None => context.environment.home_directory().map(|home| home.join(".codex")),
        };
        Box::new({
            let session_id = call.session_id.clone();
            move |session, decider| {
                if !matches!(decider, Decider::Judge | Decider::Precedent) {
                    return None;
                }
                let typed_time = find_last_typed_time(home.as_deref()?, &session_id)?;
                let logged_time = session
                    .project(|calls: &mut OpenCalls| calls.message_times.last_input)
                    .inspect_err(|error| tracing::warn!(%error, "cannot replay the log"));
                (Some(typed_time) > logged_time.unwrap_or_default())
                    .then_some("the person wrote a message that Codex has not delivered yet")
            }
        })
    }

    fn find_unreported_answer(
        &self,
        call: &Call,
        open_call: &OpenCall,
        is_interrupted: bool,
    ) -> Option<Outcome> {
        match find_item_status(call, &open_call.call_id).as_str() {
            Some("declined") => Some(Outcome::Rejected),
            Some("completed") => Some(Outcome::AllowedOnce),
            // A declined patch leaves no item, and an approved one is applied at once.
            _ => (is_interrupted && open_call.tool_name == PATCH_TOOL).then_some(Outcome::Rejected),
        }
    }
}

/// Codex puts a directory of its helpers on the `PATH` of what it starts. Any other caller is a
/// script of the user's, whose input is trusted.
fn is_started_by_codex(context: &HookContext) -> bool {
    let is_helper_directory = |directory: PathBuf| {
        directory.file_name().is_some_and(|name| {
            name == "codex-path" || name.as_encoded_bytes().starts_with(b"codex-arg0")
        })
    };
    context
        .environment
        .get("PATH")
        .is_some_and(|path| env::split_paths(path).any(is_helper_directory))
}

fn is_reviewer_user(turn_context: &Value) -> bool {
    turn_context["approvals_reviewer"].as_str().is_none_or(|reviewer| reviewer == "user")
}

/// The arguments of a call in the rollout, if it runs one command.
fn parse_command_arguments(item: &Value) -> Option<Value> {
    match item["arguments"].as_str() {
        Some(arguments) => parse_record(arguments.as_bytes()),
        None => script::parse_single_command(item["input"].as_str()?),
    }
}

fn has_command(arguments: &Value, command: &str) -> bool {
    arguments["cmd"] == command || arguments["command"] == command
}

/// Whether the model asked to run `command` outside the sandbox, which PreToolUse does not report.
/// Every call of its latest reply must be understood, since any of them could be this one.
fn is_escalated(call: &Call, command: &str) -> bool {
    let calls: Option<Vec<Value>> =
        find_latest_calls(call).iter().map(parse_command_arguments).collect();
    let mut matches =
        calls.iter().flatten().filter(|arguments| has_command(arguments, command)).peekable();
    matches.peek().is_some()
        && matches.all(|arguments| arguments["sandbox_permissions"] == "require_escalated")
}

/// Not every release of Codex reports a command's `workdir` as the call's `cwd`.
fn find_command_directory(call: &Call, tool: &Tool, workspace: &Path) -> Directory {
    let mut directories = vec![call.cwd.clone()];
    if let Some(command) = tool.input["command"].as_str()
        && tool.input["workdir"].is_null()
    {
        for arguments in find_latest_calls(call).iter().filter_map(parse_command_arguments) {
            if let Some(workdir) = arguments["workdir"].as_str()
                && has_command(&arguments, command)
            {
                directories.push(normalize_lexically(&workspace.join(workdir)));
            }
        }
    }
    directories.dedup();
    if directories.len() == 1 {
        Directory::Known(call.cwd.clone())
    } else {
        Directory::OneOf(directories)
    }
}

/// Whether the rollout shows that the model called `apply_patch` itself with this patch.
fn is_direct_patch(context: &HookContext, call: &Call, tool: &Tool) -> bool {
    let (calls, patch) = (find_latest_calls(call), tool.input["command"].as_str().map(str::trim));
    if calls.is_empty() {
        return !is_started_by_codex(context);
    }
    calls.iter().all(|item| item["name"] == PATCH_TOOL)
        && calls.iter().any(|item| item["input"].as_str().map(str::trim) == patch)
}

/// When the person last submitted a message in this session, rounded down to a second.
fn find_last_typed_time(codex_home: &Path, session_id: &SessionId) -> Option<Timestamp> {
    let history = Transcript::open(&codex_home.join("history.jsonl"))?;
    let entry = history.find_recent_records(session_id.as_str()).find(|entry| {
        // Slash commands and shell escapes never reach UserPromptSubmit.
        let is_message = entry["text"].as_str().is_some_and(|text| !text.starts_with(['/', '!']));
        is_message && entry["session_id"] == session_id.as_str()
    })?;
    Some(Timestamp(entry["ts"].as_i64()?.saturating_mul(1000)))
}
