//! Approves an agent's safe actions by user rules, a shell screen, precedents and a model judge.

mod answerer;
mod case;
mod checks;
mod coverage;
mod judge;
mod models;
mod nested_rules;
mod recording;
mod runtime;
mod settings;
mod texts;

pub use answerer::Guardian;
pub use command_screen::{
    Finding, Rule, RuleError, Rules, ScreenLevel, Surroundings, paths, screen, screen_tool_call,
    screen_tool_name,
};
pub use model_providers::{
    Api, BaseUrl, Model, ModelError, ModelFuture, Prompt, Provider, ProviderError, Reply, Round,
    Tool, ToolCall, VariableName,
};
pub use secret_detector::mask as mask_secrets;
pub use settings::{AutoApprovalSettings, Choice, Current, JudgeProvider, NoJudge, Settings};
pub use shell_syntax::find_simple_commands;
pub use texts::{DEFAULT_POLICY, INSTRUCTIONS, PASTED_ATTACHMENT_NAME};
