//! One layer of optional values, and how a higher layer overrides a lower one.

use std::{
    collections::BTreeMap,
    fmt,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
};

use approval_core::ApprovalPolicy;
use approval_inbox::{ApproverSettings, NotifySettings};
use guardian::{JudgeProvider, Provider, Rule, Rules, ScreenLevel};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, Visitor},
};

use crate::team::TeamSettings;

/// The values that one file, or one project in it, sets.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct SettingsLayer {
    pub approval: ApprovalLayer,
    pub auto_approval: AutoApprovalLayer,
    #[serde(skip)]
    pub providers: BTreeMap<String, Provider>,
    #[serde(skip)]
    pub projects: BTreeMap<String, ProjectSettings>,
    pub team: Option<TeamSettings>,
    /// A project's `readableDirectories`, as absolute paths.
    #[serde(skip)]
    pub readable_directories: Vec<PathBuf>,
    /// Whether `auto-approval.rules.allow` is written out, even as an empty list.
    #[serde(skip)]
    pub has_allow_list: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ApprovalLayer {
    #[serde(deserialize_with = "deserialize_non_null")]
    pub policy: Option<ApprovalPolicy>,
    pub approver: Option<ApproverSettings>,
    pub notify: Option<NotifySettings>,
    pub inbox_wait_ms: Option<u64>,
}

/// The keys of `auto-approval`, each optional. A key that is left out keeps its inherited value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct AutoApprovalLayer {
    /// `false` turns Auto off. `true` does not override an inherited `false`.
    #[serde(deserialize_with = "deserialize_non_null", skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Who serves the judge's model. Setting it also resets `judgeModel`.
    #[serde(deserialize_with = "deserialize_non_blank", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub judge_provider: Option<JudgeProvider>,
    /// The judge's model, as its provider names it.
    #[serde(deserialize_with = "deserialize_non_blank", skip_serializing_if = "Option::is_none")]
    pub judge_model: Option<String>,
    /// Replaces the safety policy.
    #[serde(deserialize_with = "deserialize_non_blank", skip_serializing_if = "Option::is_none")]
    pub policy_text: Option<String>,
    /// The timeout of one review, in milliseconds.
    #[serde(deserialize_with = "deserialize_non_null", skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<NonZeroU64>,
    /// The maximum number of model calls in one review.
    #[serde(deserialize_with = "deserialize_non_null", skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<NonZeroU32>,
    /// What the screen may approve with no model call.
    #[serde(deserialize_with = "deserialize_non_null", skip_serializing_if = "Option::is_none")]
    pub screen: Option<ScreenLevel>,
    /// `true` turns shadow mode on. `false` does not override an inherited `true`.
    #[serde(deserialize_with = "deserialize_non_null", skip_serializing_if = "Option::is_none")]
    pub shadow: Option<bool>,
    /// Whether one review may cover the routine requests that follow it.
    #[serde(deserialize_with = "deserialize_non_null", skip_serializing_if = "Option::is_none")]
    pub precedents: Option<bool>,
    /// Rules that are added to the inherited ones.
    #[serde(deserialize_with = "deserialize_or_default")]
    pub rules: Rules,
}

/// The settings of the workspaces in one directory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ProjectSettings {
    /// Directories outside the workspace in which the screen also approves reads.
    #[serde(deserialize_with = "deserialize_or_default")]
    pub readable_directories: Vec<String>,
    /// The project's own rules and judge settings.
    #[serde(rename = "auto-approval", deserialize_with = "deserialize_or_default")]
    pub auto_approval: AutoApprovalLayer,
}

/// One of the lists under `rules`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleList {
    /// `rules.allow`.
    Allow,
    /// `rules.ask`.
    Ask,
    /// `rules.deny`.
    Deny,
}

impl RuleList {
    /// Every list, from the least to the most restrictive.
    pub const ALL: [Self; 3] = [Self::Allow, Self::Ask, Self::Deny];

    /// The list's key in `settings.yaml`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }

    pub(crate) fn get(self, rules: &Rules) -> &[Rule] {
        match self {
            Self::Allow => &rules.allow,
            Self::Ask => &rules.ask,
            Self::Deny => &rules.deny,
        }
    }

    pub(crate) fn get_mut(self, rules: &mut Rules) -> &mut Vec<Rule> {
        match self {
            Self::Allow => &mut rules.allow,
            Self::Ask => &mut rules.ask,
            Self::Deny => &mut rules.deny,
        }
    }
}

impl SettingsLayer {
    /// Applies `upper` on top of this layer. `projects` is not merged.
    pub fn apply_layer(&mut self, upper: &Self) {
        if self.approval.policy != Some(ApprovalPolicy::Never) {
            override_value(&mut self.approval.policy, &upper.approval.policy);
        }
        override_value(&mut self.approval.approver, &upper.approval.approver);
        override_value(&mut self.approval.notify, &upper.approval.notify);
        override_value(&mut self.approval.inbox_wait_ms, &upper.approval.inbox_wait_ms);
        self.auto_approval.apply_layer(&upper.auto_approval);
        override_value(&mut self.team, &upper.team);
        self.providers.extend(upper.providers.clone());
        self.readable_directories.extend_from_slice(&upper.readable_directories);
        self.has_allow_list |= upper.has_allow_list;
    }
}

impl AutoApprovalLayer {
    /// Applies `upper` on top of this layer. Rules add up, and Auto off or shadow mode in either holds.
    pub(crate) fn apply_layer(&mut self, upper: &Self) {
        if self.enabled != Some(false) {
            override_value(&mut self.enabled, &upper.enabled);
        }
        if self.shadow != Some(true) {
            override_value(&mut self.shadow, &upper.shadow);
        }
        // A model name is only valid for its provider.
        if upper.judge_provider.is_some() && upper.judge_provider != self.judge_provider {
            self.judge_provider.clone_from(&upper.judge_provider);
            self.judge_model = None;
        }
        override_value(&mut self.judge_model, &upper.judge_model);
        override_value(&mut self.policy_text, &upper.policy_text);
        override_value(&mut self.timeout_ms, &upper.timeout_ms);
        override_value(&mut self.max_steps, &upper.max_steps);
        override_value(&mut self.screen, &upper.screen);
        override_value(&mut self.precedents, &upper.precedents);
        for list in RuleList::ALL {
            list.get_mut(&mut self.rules).extend_from_slice(list.get(&upper.rules));
        }
    }

    /// A layer with only this layer's deny and ask rules.
    pub(crate) fn to_restrictive_rules(&self) -> Self {
        let mut layer = Self::default();
        layer.rules.ask.clone_from(&self.rules.ask);
        layer.rules.deny.clone_from(&self.rules.deny);
        layer
    }
}

fn override_value<T: Clone>(lower: &mut Option<T>, upper: &Option<T>) {
    if upper.is_some() {
        lower.clone_from(upper);
    }
}

/// A section or list whose lines are all commented out is null.
fn deserialize_or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Not derived, since another program's top-level key may be null.
impl<'de> Deserialize<'de> for SettingsLayer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for SettingsLayer {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("sections such as `approval:` and `auto-approval:`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Option<String>>()? {
            match key.as_deref() {
                Some("approval") => self.approval = read_section(&mut map)?,
                Some("auto-approval") => self.auto_approval = read_section(&mut map)?,
                Some("providers") => self.providers = read_section(&mut map)?,
                Some("team") => self.team = map.next_value()?,
                Some("projects") => {
                    let projects: BTreeMap<_, Option<_>> = read_section(&mut map)?;
                    let projects = projects.into_iter();
                    self.projects =
                        projects.map(|(key, value)| (key, value.unwrap_or_default())).collect();
                }
                _ => IgnoredAny = map.next_value()?,
            }
        }
        Ok(self)
    }
}

fn read_section<'de, A: MapAccess<'de>, T: Deserialize<'de> + Default>(
    map: &mut A,
) -> Result<T, A::Error> {
    map.next_value::<Option<T>>().map(Option::unwrap_or_default)
}

/// `enabled:` with no value may be a half-typed restriction, so it is an error.
fn deserialize_non_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// dsh's settings page stores an unset text field as an empty string.
fn deserialize_non_blank<'de, D: Deserializer<'de>, T: for<'a> From<&'a str>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    Ok(text.as_deref().filter(|text| !text.trim().is_empty()).map(T::from))
}
