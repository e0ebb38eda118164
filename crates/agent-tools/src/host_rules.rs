//! The permission rules that the user gave the agent itself.
//!
//! A hook's or a proxy's grant overrides a host's ask rule, so such a request must stay with the
//! person. These rules only ever restrict, which is why files in the workspace may supply them.

mod claude;
mod codex;
mod collector;
mod environment;
mod gemini;
mod opencode;
mod starlark;

use std::path::{Path, PathBuf};

use approval_core::{Action, Operation, Request, text::visible_line};
use command_screen::{
    Certainty, RuleList, Rules, Surroundings, find_restriction, paths::resolve, predict_allow_rule,
};

use self::collector::Collector;
pub use self::environment::HostEnvironment;

/// Claude Code's tools that need no permission.
const UNPROMPTED_CLAUDE_TOOLS: &[&str] = &[
    "Agent",
    "CronList",
    "EnterPlanMode",
    "ListAgents",
    "ListMcpResourcesTool",
    "LSP",
    "Task",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TaskUpdate",
    "TodoWrite",
    "ToolSearch",
    "WaitForMcpServers",
];

/// An agent whose own permission rules can be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuleHost {
    /// Claude Code, and its ACP adapter.
    ClaudeCode,
    /// Codex, and its ACP adapter.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// OpenCode, versions 1 and 2.
    OpenCode,
    /// Qwen Code.
    Qwen,
}

impl RuleHost {
    fn display_name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::OpenCode => "OpenCode",
            Self::Qwen => "Qwen Code",
        }
    }
}

/// What a host's rule does with a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostEffect {
    /// The host refuses it.
    Deny,
    /// The host asks the person.
    Ask,
    /// The host runs it. This is never a reason for a grant.
    Allow,
}

/// The strictest of a host's rules that matches a request.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostDecision {
    /// What the rule does.
    pub effect: HostEffect,
    /// False if the rule only might match, or cannot be interpreted.
    pub is_certain: bool,
    /// One line that names the rule and, for a restriction, its file.
    pub reason: String,
}

/// A host's rules for one workspace.
#[derive(Debug, Clone)]
pub struct HostRules {
    host: RuleHost,
    collected: Collector,
}

impl HostRules {
    /// Reads the rules of `host` that apply to `action`. A file or rule that cannot be interpreted
    /// becomes a restriction on the tools that it may be about.
    pub fn load(host: RuleHost, action: &Action, environment: &HostEnvironment) -> Self {
        let mut collected = Collector::default();
        match host {
            RuleHost::ClaudeCode => claude::load_claude_code(&mut collected, action, environment),
            RuleHost::Qwen => claude::load_qwen(&mut collected, action, environment),
            RuleHost::Codex => codex::load(&mut collected, action, environment),
            RuleHost::Gemini => gemini::load(&mut collected, action, environment),
            RuleHost::OpenCode => opencode::load(&mut collected, action, environment),
        }
        Self { host, collected }
    }

    /// Marks `request` as person-only if the host would or might ask about it or deny it.
    pub fn restrict(&self, request: &mut Request, surroundings: &Surroundings) {
        if request.person_only.is_none() {
            request.person_only =
                self.find_restriction(request, surroundings).map(|decision| decision.reason);
        }
    }

    /// What the rules do with `request`, if any of them matches.
    pub fn evaluate(&self, request: &Request, surroundings: &Surroundings) -> Option<HostDecision> {
        self.find_restriction(request, surroundings)
            .or_else(|| self.find_allow_rule(request, surroundings))
    }

    /// Whether the host, in its default mode, would run `request` without a prompt. This is a best
    /// effort that may save a review, and is never a reason for a grant.
    /// `decision` is what [`evaluate`](Self::evaluate) returned for it.
    pub fn runs_unasked(&self, request: &Request, decision: Option<&HostDecision>) -> bool {
        match decision {
            Some(decision) => decision.effect == HostEffect::Allow,
            None => self.host == RuleHost::ClaudeCode && self.is_unprompted_in_claude_code(request),
        }
    }

    /// The directories that user-level and managed settings add to every session.
    pub fn additional_directories(&self) -> &[PathBuf] {
        &self.collected.additional_directories
    }

    /// The `deny` or `ask` rule that matches `request`, or might.
    pub fn find_restriction(
        &self,
        request: &Request,
        surroundings: &Surroundings,
    ) -> Option<HostDecision> {
        let find = |rules: &Rules| {
            let is_empty = rules.deny.is_empty() && rules.ask.is_empty();
            if is_empty {
                None
            } else {
                find_restriction(&request.tool_name, request.action.as_ref(), rules, surroundings)
            }
        };
        let host = self.host.display_name();
        if let Some(found) = find(&self.collected.restrictions) {
            let source = self.collected.find_source(&found);
            return Some(HostDecision {
                effect: if found.list == RuleList::Deny {
                    HostEffect::Deny
                } else {
                    HostEffect::Ask
                },
                is_certain: found.certainty == Certainty::Certain,
                reason: visible_line(&format!("{} ({host}'s own, in {source})", found.describe()))
                    .into_owned(),
            });
        }
        let failure =
            self.collected.failures.iter().find(|failure| find(&failure.scope).is_some())?;
        let reason = format!(
            "{host}'s own rules in {} cannot be interpreted: {}",
            failure.source, failure.cause
        );
        Some(HostDecision {
            effect: HostEffect::Ask,
            is_certain: false,
            reason: visible_line(&reason).into_owned(),
        })
    }

    fn find_allow_rule(
        &self,
        request: &Request,
        surroundings: &Surroundings,
    ) -> Option<HostDecision> {
        let rules = Rules { allow: self.collected.parse_allow_rules(), ..Rules::default() };
        let action = request.action.as_ref().filter(|_| !rules.allow.is_empty())?;
        let rule = predict_allow_rule(&request.tool_name, action, &rules, surroundings)?;
        let reason =
            format!("the allow rule `{rule}` matches ({}'s own)", self.host.display_name());
        Some(HostDecision {
            effect: HostEffect::Allow,
            is_certain: true,
            reason: visible_line(&reason).into_owned(),
        })
    }

    fn is_unprompted_in_claude_code(&self, request: &Request) -> bool {
        let Some(action) = &request.action else { return false };
        let roots = || {
            [&action.workspace]
                .into_iter()
                .chain(&action.additional_directories)
                .chain(self.additional_directories())
        };
        let is_inside = |path: &PathBuf| {
            resolve(&action.workspace, path).is_ok_and(|path| {
                roots().any(|root| {
                    resolve(root, Path::new("")).is_ok_and(|root| path.starts_with(root))
                })
            })
        };
        match &action.operation {
            Operation::Read { paths } | Operation::List { paths } => paths.iter().all(is_inside),
            Operation::Shell { .. } => {
                self.collected.sandbox.allows_commands() && !action.leaves_sandbox
            }
            Operation::Edit { .. } => false,
            Operation::Other => UNPROMPTED_CLAUDE_TOOLS.contains(&request.tool_name.as_str()),
        }
    }
}
