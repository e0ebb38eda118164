//! The settings in force, as the page shows them, and the changes that it can request.

use std::path::Path;

use approval_audit::format_error;
use approval_core::ApprovalPolicy;
use approval_settings::{LayerRule, ResolvedSettings, RuleList, SettingValue};
use command_screen::{Rule, ScreenLevel};
use guardian::JudgeProvider;
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SettingsView {
    path: String,
    file_exists: bool,
    /// While there is one, only the restrictions below are in force.
    error: Option<String>,
    auto: bool,
    shadow: bool,
    judge: String,
    screen: ScreenLevel,
    pub policy: ApprovalPolicy,
    rules: Vec<LayerRule>,
    values: Vec<SettingValue>,
}

impl SettingsView {
    pub fn new(path: &Path, resolved: &ResolvedSettings) -> Self {
        let section = &resolved.file.auto_approval;
        let judge = match (&section.judge_provider, section.model()) {
            _ if resolved.error.is_some() => "none".to_owned(),
            _ if resolved.file.for_guardian().judge().is_err() => "none".to_owned(),
            (JudgeProvider::Session, None) => "each agent's own model".to_owned(),
            (JudgeProvider::Session, Some(model)) => format!("{model}, through each agent"),
            (JudgeProvider::Named(provider), Some(model)) => format!("{model} at {provider}"),
            (provider, _) => provider.to_string(),
        };
        Self {
            path: path.display().to_string(),
            file_exists: resolved.file_exists,
            error: resolved.error.as_ref().map(|error| format_error(error)),
            auto: section.enabled && resolved.error.is_none(),
            shadow: section.shadow,
            judge,
            screen: section.screen,
            policy: resolved.file.approval.policy,
            rules: [resolved.list_rules(), resolved.list_project_rules()].concat(),
            values: resolved.list_values(),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum SettingsChange {
    Auto(bool),
    Shadow(bool),
    /// Only a suggested rule can be added: `key` names the suggestion, and `rule` is what was shown.
    AddRule {
        key: String,
        rule: Rule,
    },
    RemoveRule {
        list: RuleList,
        rule: Rule,
        project: Option<String>,
    },
}
