//! What a call may do to a session, going by its text alone. The fold cannot read the file system.

use approval_core::{Action, Operation, ToolCall, ToolCategory};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shell_syntax::{Script, Token, find_simple_commands};

use crate::words::{get_program_name, is_listed};

const NETWORK_PROGRAMS: &str = "curl wget http https xh aria2c lynx w3m links nc ncat netcat socat telnet ssh scp sftp \
    rsync ftp dig nslookup whois gh glab hub jira linear aws gcloud gsutil az kubectl helm terraform vercel heroku flyctl \
    psql mysql mongosh redis-cli grpcurl websocat claude codex gemini opencode Invoke-WebRequest Invoke-RestMethod iwr irm";
/// Programs, and their subcommands that use the network.
const NETWORK_SUBCOMMANDS: [(&str, &str); 2] = [
    ("git", "fetch pull push clone ls-remote submodule lfs"),
    (
        "npm pnpm yarn bun deno pip pip3 pipx uv poetry pdm conda cargo go gem bundle composer brew apt apt-get dnf apk \
         docker podman",
        "install i ci add get view info search update upgrade outdated audit download fetch pull sync dlx publish",
    ),
];
/// Programs whose arguments are text or paths, and never a command or a URL to fetch.
const TEXT_PROGRAMS: &str = "echo printf grep egrep rg sed cat head tail ls mkdir which wc jq";
/// Programs that leave a process running.
const DETACHING_PROGRAMS: &str = "nohup setsid disown coproc tmux screen daemonize pm2 systemd-run at crontab Start-Process Start-Job";
/// Tools that only keep the agent's notes, ask the person, or inspect a call that was already made.
const INERT_TOOLS: &str = "todowrite todoread todo_write write_todos taskcreate taskget tasklist taskupdate taskstop \
    update_plan askuserquestion ask_user_question request_user_input question toolsearch enterplanmode exitplanmode";
/// Parts of the names of tools that return outside content, for calls that have no action.
const OUTSIDE_TOOL_NAMES: [&str; 6] = ["mcp", "fetch", "web", "browser", "http", "url"];
/// How deep a command inside an argument, as in `sh -c`, is searched.
const MAX_NESTING: usize = 4;

/// What ends edit and commit precedents.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Effects {
    /// Its result may hold text from outside the machine.
    pub returns_outside_content: bool,
    pub runs_in_background: bool,
}

/// Whether `action` may run a project's code, going by the kind of tool. Any shell command may.
pub fn may_run_code(tool_name: &str, action: &Action) -> bool {
    match (&action.operation, &action.category) {
        (Operation::Read { .. } | Operation::List { .. } | Operation::Edit { .. }, _) => false,
        (Operation::Shell { .. }, _) => true,
        (_, Some(ToolCategory::WebFetch { .. } | ToolCategory::WebSearch)) => false,
        (Operation::Other, _) => !is_listed(INERT_TOOLS, &tool_name.to_ascii_lowercase()),
    }
}

impl Effects {
    pub fn of_action(tool_name: &str, action: Option<&Action>) -> Self {
        let Some(action) = action else { return Self::of_tool_name(tool_name) };
        let effects = match (&action.operation, &action.category) {
            (Operation::Shell { command }, _) => Self::of_command(command),
            (_, Some(ToolCategory::ShellInput { text })) => Self::of_command(text),
            // An unknown tool, or a subagent, may have fetched anything.
            (Operation::Other, category) => Self {
                returns_outside_content: category.is_some() || may_run_code(tool_name, action),
                runs_in_background: false,
            },
            _ => Self::default(),
        };
        Self {
            runs_in_background: effects.runs_in_background || action.runs_in_background,
            ..effects
        }
    }

    /// For a call that is known only from the conversation.
    pub fn of_tool_call(call: &ToolCall) -> Self {
        let by_name = Self::of_tool_name(&call.name);
        // Most calls are reads and edits, whose arguments need no parsing.
        if !call.arguments.contains("\"command\"") && !call.arguments.contains("\"cmd\"") {
            return by_name;
        }
        let Ok(arguments) = serde_json::from_str::<Value>(&call.arguments) else {
            // The arguments were clipped, so the command is not known.
            return Self { returns_outside_content: true, ..by_name };
        };
        let command = match arguments.get("command").unwrap_or(&arguments["cmd"]) {
            Value::Array(words) => {
                words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
            }
            command => command.as_str().unwrap_or_default().to_owned(),
        };
        let effects = Self::of_command(&command);
        Self {
            returns_outside_content: effects.returns_outside_content
                || by_name.returns_outside_content,
            runs_in_background: effects.runs_in_background
                || arguments["run_in_background"] == true,
        }
    }

    fn of_tool_name(tool_name: &str) -> Self {
        let name = tool_name.to_ascii_lowercase();
        let first_word = name.split(' ').next().unwrap_or_default();
        let returns_outside_content =
            OUTSIDE_TOOL_NAMES.iter().any(|part| first_word.contains(part));
        Self { returns_outside_content, runs_in_background: false }
    }

    pub fn of_command(command: &str) -> Self {
        let mut effects = Self::default();
        effects.add_command(command, 0);
        effects
    }

    fn add_command(&mut self, command: &str, depth: usize) {
        let script = Script::tokenize(command);
        let mut tokens = script.nested.iter().flatten().chain(&script.tokens);
        self.runs_in_background |= tokens.any(|token| matches!(token, Token::Operator("&")));
        self.returns_outside_content |=
            depth == 0 && script.lex_error.is_some_and(|error| error.hides_commands());
        // A here-document is a commit's message, or else it may be a program.
        let is_commit = command.contains("git commit");
        self.returns_outside_content |=
            !is_commit && script.documents.iter().any(|text| text.contains("://"));
        for words in find_simple_commands(command) {
            let names: Vec<_> = words.iter().map(|word| get_program_name(word)).collect();
            let program = names.first().copied().unwrap_or_default();
            if is_listed(TEXT_PROGRAMS, program) {
                continue;
            }
            self.returns_outside_content |=
                NETWORK_SUBCOMMANDS.iter().any(|(programs, subcommands)| {
                    let mut following = names.iter().skip_while(|name| !is_listed(programs, name));
                    following.any(|name| is_listed(subcommands, name))
                });
            if program == "git" {
                continue;
            }
            self.runs_in_background |= is_listed(DETACHING_PROGRAMS, program)
                || words.iter().any(|word| word == "--detach")
                || (is_listed("docker podman docker-compose", program) && names.contains(&"-d"));
            for (index, word) in words.iter().enumerate() {
                let name = if index == 0 || word.starts_with('/') { names[index] } else { word };
                self.returns_outside_content |=
                    is_listed(NETWORK_PROGRAMS, name) || word.contains("://");
                if word.contains(' ') && depth < MAX_NESTING {
                    self.add_command(word, depth + 1);
                }
            }
        }
    }

    pub fn ends_edit_precedents(self) -> bool {
        self.returns_outside_content || self.runs_in_background
    }
}
