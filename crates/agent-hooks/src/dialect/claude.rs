//! Claude Code.

mod host_state;

use std::{
    cell::OnceCell,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use agent_tools::{Agent, host_rules::RuleHost};
use approval_core::{Action, Operation, Payload, Request, Source, Timestamp, UserMessage};
use serde_json::Value;
use session_judge::{SessionJudge, TerminalHost};
use shell_syntax::normalize_lexically;

use self::host_state::{CommandLine, StatusFile};
use super::{
    interface::{CallOrigin, Dialect, Mode, PromptState, ReviewTime},
    prediction::{is_builtin_tool, is_read_only_command},
};
use crate::{
    approvals::{GrantCheck, ModelFactory},
    context::HookContext,
    input::Call,
    open_calls::MessageTimes,
    questions::parse_claude_answers,
    transcript::{join_text_blocks, parse_record, trace_error},
};

/// Tools with which the model writes a prompt that comes back later, as if typed.
const SCHEDULING_TOOLS: [&str; 2] = ["CronCreate", "ScheduleWakeup"];

/// A shorter scheduled prompt must equal the whole message, so that scheduling one common word does
/// not attribute all of the person's messages to the agent.
const MIN_EMBEDDED_PROMPT_BYTES: usize = 32;

/// How the result of a call starts when the person said no: in the main agent, and in a subagent.
const REJECTION_PREFIXES: [&str; 2] = [
    "The user doesn't want to proceed with this tool use.",
    "Permission for this tool use was denied.",
];
const FEEDBACK_SEPARATOR: &str = "he user said:\n";

#[derive(Default)]
pub struct ClaudeCode {
    command_line: OnceCell<Option<CommandLine>>,
}

impl ClaudeCode {
    fn read_command_line(&self, context: &HookContext) -> Option<&CommandLine> {
        self.command_line.get_or_init(|| CommandLine::read(context)).as_ref()
    }
}

impl Dialect for ClaudeCode {
    fn agent(&self) -> Agent {
        Agent::ClaudeCode
    }

    fn rule_host(&self) -> RuleHost {
        RuleHost::ClaudeCode
    }

    fn classify_mode(&self, permission_mode: Option<&str>) -> Mode {
        match permission_mode {
            None | Some("default" | "manual") => Mode::Prompting,
            Some("acceptEdits") => Mode::AcceptingEdits,
            Some("plan") => Mode::Planning,
            Some(_) => Mode::Unprompted,
        }
    }

    /// The input's `session_root_dir` is not used, since the model can move it.
    fn find_workspace(&self, context: &HookContext) -> Option<PathBuf> {
        context.environment.get_path("CLAUDE_PROJECT_DIR").map(Path::to_owned)
    }

    fn build_model_factory(
        &self,
        context: &HookContext,
        _: &Call,
        workspace: &Path,
    ) -> ModelFactory {
        let (context, workspace) = (context.build_judge_context(workspace), workspace.to_owned());
        Box::new(move || {
            let judge = SessionJudge::for_terminal_host(
                context,
                TerminalHost::ClaudeCode,
                Some(&workspace),
            )?;
            Some(Arc::new(judge))
        })
    }

    fn parse_answers(&self, input: &Value, result: &Value) -> Vec<Payload> {
        parse_claude_answers(input, result)
    }

    fn find_last_assistant_message(&self, call: &Call) -> Option<String> {
        let mut messages =
            call.open_transcript()?.find_recent_records("\"message\"").filter(|record| {
                let is_message = record["type"] == "assistant" || record["type"] == "user";
                is_message && record["message"].is_object() && record["isSidechain"] != true
            });
        let last = messages.next().filter(|record| record["type"] == "assistant")?;
        join_text_blocks(&last["message"]["content"])
    }

    /// With allow rules on the command line, only PermissionRequest shows what needs approval.
    fn choose_review_time(&self, context: &HookContext) -> ReviewTime {
        let has_allow_rules =
            self.read_command_line(context).is_some_and(CommandLine::has_allow_rules);
        if has_allow_rules { ReviewTime::AtPrompt } else { ReviewTime::BeforePrompt }
    }

    fn prompts_during_hook(&self) -> bool {
        true
    }

    fn find_prompt_state(&self, context: &HookContext, call: &Call) -> PromptState {
        // For a subagent, Claude Code waits for the hook before it prompts.
        if call.agent_id.is_some() {
            PromptState::Closed
        } else if let Some(status) = StatusFile::find(context, call) {
            PromptState::Monitored(Box::new(move || status.is_prompt_absent()))
        } else if self.read_command_line(context).is_none_or(CommandLine::has_client_prompt) {
            PromptState::Unmonitored
        } else {
            PromptState::Closed
        }
    }

    fn is_unattended(&self, context: &HookContext, _: &Call) -> bool {
        let entry_point = context.environment.get("CLAUDE_CODE_ENTRYPOINT");
        entry_point.is_some_and(|name| name.as_encoded_bytes().starts_with(b"sdk"))
            && self.read_command_line(context).is_some_and(|line| !line.has_prompt_tool())
    }

    fn needs_no_approval(&self, request: &Request) -> bool {
        let Some(action) = &request.action else { return false };
        match &action.operation {
            Operation::Shell { .. } => request.tool_name == "Bash" && is_read_only_command(request),
            Operation::Read { paths } | Operation::List { paths } => {
                paths.iter().all(|path| is_state_path(path))
            }
            Operation::Edit { changes } => changes.iter().all(|change| is_state_path(&change.path)),
            Operation::Other => is_builtin_tool(request),
        }
    }

    fn find_added_directories(
        &self,
        context: &HookContext,
        _: &Call,
        workspace: &Path,
    ) -> Vec<PathBuf> {
        let Some(command_line) = self.read_command_line(context) else { return Vec::new() };
        let resolve = |directory| normalize_lexically(&workspace.join(directory));
        command_line.list_added_directories().into_iter().map(resolve).collect()
    }

    fn read_host_arguments(&self, context: &HookContext, _: &Action) -> Vec<String> {
        self.read_command_line(context).map(|line| line.0.clone()).unwrap_or_default()
    }

    fn was_scheduled(&self, call: &Call, prompt: &str, workspace: &Path) -> bool {
        let has_prompt = |task: &Value| {
            task["prompt"].as_str().map(str::trim).is_some_and(|text| {
                text == prompt.trim()
                    || text.len() >= MIN_EMBEDDED_PROMPT_BYTES && prompt.contains(text)
            })
        };
        let schedules_prompt = |block: &Value| {
            SCHEDULING_TOOLS.iter().any(|name| block["name"] == *name)
                && has_prompt(&block["input"])
        };
        let is_in_transcript = call.open_transcript().is_some_and(|transcript| {
            transcript.find_records(&SCHEDULING_TOOLS).any(|record| {
                let blocks = record["message"]["content"].as_array();
                blocks.is_some_and(|blocks| blocks.iter().any(schedules_prompt))
            })
        });
        // Tasks that outlast a session are stored in the project, which anyone may have written.
        let path = workspace.join(".claude/scheduled_tasks.json");
        let stored = path.is_file().then(|| parse_record(&trace_error(fs::read(path))?)).flatten();
        is_in_transcript
            || stored.is_some_and(|stored| {
                stored["tasks"].as_array().is_some_and(|tasks| tasks.iter().any(has_prompt))
            })
    }

    /// Words added to a "Yes" in the dialog reach only the transcript. So do those added to a "No",
    /// unless the PostToolBatch hook is installed, and a prompt whose hook was killed or did not start.
    fn find_unreported_messages(&self, call: &Call, logged: MessageTimes) -> Vec<UserMessage> {
        let Some(transcript) = call.open_transcript() else { return Vec::new() };
        let get_record_time = |record: &Value| {
            let time: jiff::Timestamp = record["timestamp"].as_str()?.parse().ok()?;
            Some(Timestamp(time.as_millisecond()))
        };
        let is_answer = |record: &Value| {
            let source = record["permissionDecision"]["source"].as_str();
            record["type"] == "user" && source.is_some_and(|source| source.starts_with("user_"))
        };
        let answers = transcript.find_recent_records("\"source\":\"user_").filter(is_answer);
        let feedback = answers
            .take_while(|record| get_record_time(record) > logged.last_input)
            .filter_map(|record| {
                let content = &record["message"]["content"];
                let text = match record["permissionDecision"]["decision"] == "accept" {
                    true => join_text_blocks(content)?,
                    false => self.parse_rejection(content[0]["content"].as_str()?)??.to_owned(),
                };
                Some((get_record_time(&record), UserMessage::new(Source::User, text)))
            });
        let is_prompt = |record: &Value| {
            let is_from_person =
                record["origin"]["kind"].as_str().is_none_or(|kind| kind == "human");
            record["type"] == "user" && record["isSidechain"] != true && is_from_person
        };
        // Either time precedes the prompt's hook.
        let get_submit_time =
            |record: &Value| record["sentAtMs"].as_i64().map(Timestamp).or(get_record_time(record));
        let prompts = transcript
            .find_recent_records("\"promptSource\"")
            .filter(is_prompt)
            .take_while(|record| get_submit_time(record) > logged.last_prompt)
            .filter_map(|record| {
                let content = &record["message"]["content"];
                let text =
                    content.as_str().map(Into::into).or_else(|| join_text_blocks(content))?;
                // No event says who wrote it, so it can restrict and cannot authorize.
                Some((get_record_time(&record), UserMessage::new(Source::Replay, text)))
            });
        let mut messages: Vec<_> = feedback.chain(prompts).collect();
        messages.reverse();
        messages.sort_by_key(|(time, _)| *time);
        messages.into_iter().map(|(_, message)| message).collect()
    }

    fn build_grant_check(
        &self,
        context: &HookContext,
        call: &Call,
        origin: CallOrigin,
    ) -> GrantCheck {
        let is_prompt_open = origin != CallOrigin::ToolUse;
        let status = is_prompt_open.then(|| StatusFile::find(context, call)).flatten();
        Box::new(move |_, _| {
            let is_answered = status.as_ref().is_some_and(StatusFile::has_prompt_closed);
            is_answered.then_some("the person answered the host's prompt during the review")
        })
    }

    fn parse_rejection<'a>(&self, response: &'a str) -> Option<Option<&'a str>> {
        let rest = REJECTION_PREFIXES.iter().find_map(|prefix| response.strip_prefix(prefix))?;
        Some(rest.split_once(FEEDBACK_SEPARATOR).map(|(_, feedback)| feedback.trim()))
    }
}

/// Whether `path` is among Claude Code's plans, memory, saved tool output or scratch files.
fn is_state_path(path: &Path) -> bool {
    let text = normalize_lexically(path).to_string_lossy().into_owned();
    ["/.claude/plans/", "/.claude/projects/", "/tmp/claude-"].iter().any(|part| text.contains(part))
}
