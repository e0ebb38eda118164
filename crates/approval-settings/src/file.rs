//! The settings with every default filled in.

use std::collections::BTreeMap;

use approval_core::ApprovalPolicy;
use approval_inbox::{ApproverSettings, NotifySettings};
use guardian::{AutoApprovalSettings, Provider};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    layer::{ProjectSettings, SettingsLayer},
    team::TeamSettings,
};

/// Countersign's settings. Every key is optional, and other programs' sections are ignored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub struct SettingsFile {
    /// Whether requests are asked about, and who can answer them.
    pub approval: ApprovalSettings,
    /// What may be approved without you.
    pub auto_approval: AutoApprovalSettings,
    /// Your own model servers, by name. A name here hides a built-in provider of the same name.
    pub providers: BTreeMap<String, Provider>,
    /// Settings for the workspaces in a directory, by its absolute path. `~` is your home directory.
    pub projects: BTreeMap<String, ProjectSettings>,
    /// The team server to which this machine sends its logs and its waiting requests.
    pub team: Option<TeamSettings>,
}

/// Whether requests are asked about, and who can answer them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ApprovalSettings {
    /// The policy of every session that has none of its own.
    pub policy: ApprovalPolicy,
    /// A command that is consulted when a request is left to you.
    pub approver: Option<ApproverSettings>,
    /// Where to send a notification when a request starts to wait for you.
    pub notify: NotifySettings,
    /// How long to wait for an answer from the panel when the host has no prompt open, in milliseconds.
    pub inbox_wait_ms: u64,
}

impl SettingsFile {
    /// The part that a guardian needs.
    pub fn for_guardian(&self) -> guardian::Settings {
        guardian::Settings {
            auto_approval: self.auto_approval.clone(),
            providers: self.providers.clone(),
        }
    }
}

impl From<SettingsLayer> for SettingsFile {
    fn from(layer: SettingsLayer) -> Self {
        let SettingsLayer { approval, auto_approval: section, providers, projects, .. } = layer;
        let default = AutoApprovalSettings::default();
        Self {
            approval: ApprovalSettings {
                policy: approval.policy.unwrap_or_default(),
                approver: approval.approver,
                notify: approval.notify.unwrap_or_default(),
                inbox_wait_ms: approval.inbox_wait_ms.unwrap_or_default(),
            },
            auto_approval: AutoApprovalSettings {
                enabled: section.enabled.unwrap_or(default.enabled),
                judge_provider: section.judge_provider.unwrap_or_default(),
                judge_model: section.judge_model,
                policy_text: section.policy_text,
                timeout_ms: section.timeout_ms.unwrap_or(default.timeout_ms),
                max_steps: section.max_steps.unwrap_or(default.max_steps),
                screen: section.screen.unwrap_or(default.screen),
                shadow: section.shadow.unwrap_or(default.shadow),
                precedents: section.precedents.unwrap_or(default.precedents),
                rules: section.rules,
                readable_directories: layer.readable_directories,
            },
            providers,
            projects,
            team: layer.team,
        }
    }
}
