//! The effective settings of one session, and the layer that each value comes from.

use std::{collections::HashSet, fmt, sync::Arc};

use approval_inbox::InboxSettings;
use guardian::{Current, JudgeProvider, Rule, ScreenLevel};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{
    error::SettingsError,
    file::SettingsFile,
    layer::{RuleList, SettingsLayer},
    managed::apply_managed_layer,
};

/// The origin of a value.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Layer {
    /// No file sets the value.
    Default,
    /// The user's `settings.yaml`.
    User,
    /// The entry with this key under the user's `projects:`.
    Project(String),
    /// The host's own settings file.
    Host,
    /// The administrator's file.
    Managed,
}

impl fmt::Display for Layer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => formatter.write_str("default"),
            Self::User => formatter.write_str("user"),
            Self::Project(key) => write!(formatter, "project {key}"),
            Self::Host => formatter.write_str("host"),
            Self::Managed => formatter.write_str("managed"),
        }
    }
}

/// A value other than a rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SettingValue {
    /// The dotted key, such as `auto-approval.screen`.
    pub key: String,
    /// The value, without any part that may be a secret.
    pub value: Value,
    /// The layer that sets it.
    pub layer: Layer,
}

/// A rule, with its list and layer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LayerRule {
    /// The list that it is in.
    pub list: RuleList,
    /// The rule.
    pub rule: Rule,
    /// The layer that sets it.
    pub layer: Layer,
}

/// The settings of one session at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResolvedSettings {
    /// The effective values. A broken file contributes only its `never`, deny rules and ask rules.
    pub file: Arc<SettingsFile>,
    /// Why nothing may be granted automatically.
    pub error: Option<SettingsError>,
    /// The host's own provider that the host's file selects. `judgeProvider` is then `session`.
    pub host_provider: Option<String>,
    /// Whether the user's `settings.yaml` exists.
    pub file_exists: bool,
    /// From lowest to highest.
    layers: Vec<(Layer, Arc<SettingsLayer>)>,
}

impl ResolvedSettings {
    pub(crate) fn merge_layers(
        layers: Vec<(Layer, Arc<SettingsLayer>)>,
        error: Option<SettingsError>,
        file_exists: bool,
    ) -> Self {
        let (mut merged, mut managed) = (SettingsLayer::default(), SettingsLayer::default());
        let mut host_choice = None;
        for (name, layer) in &layers {
            match name {
                Layer::Managed => managed.apply_layer(layer),
                Layer::Host => {
                    apply_host_layer(&mut merged, layer);
                    host_choice = layer.auto_approval.judge_provider.as_ref().or(host_choice);
                }
                _ => merged.apply_layer(layer),
            }
        }
        apply_managed_layer(&mut merged, &managed);

        let mut host_provider = None;
        if let Some(choice @ JudgeProvider::Named(name)) = host_choice
            && merged.auto_approval.judge_provider.as_ref() == Some(choice)
            && managed.auto_approval.judge_provider.is_none()
            && !merged.providers.contains_key(name)
        {
            host_provider = Some(name.clone());
            merged.auto_approval.judge_provider = Some(JudgeProvider::Session);
        }
        if let Some((_, user)) = layers.iter().find(|(name, _)| *name == Layer::User) {
            merged.projects.clone_from(&user.projects);
        }
        Self { file: Arc::new(merged.into()), error, host_provider, file_exists, layers }
    }

    /// What a guardian needs.
    pub fn for_guardian(&self) -> Current {
        let problem =
            self.error.as_ref().map(|error| format!("nothing is auto-approved because of {error}"));
        Current { settings: Arc::new(self.file.for_guardian()), problem }
    }

    /// What an inbox needs. While there is an `error`, no approver command is consulted.
    pub fn for_inbox(&self) -> InboxSettings {
        let approval = &self.file.approval;
        InboxSettings {
            approver: approval.approver.clone().filter(|_| self.error.is_none()),
            notify: approval.notify.clone(),
            wait_ms: approval.inbox_wait_ms,
        }
    }

    /// Each effective value other than the rules, with the highest layer that sets it so.
    pub fn list_values(&self) -> Vec<SettingValue> {
        let layers: Vec<_> = self.list_layer_values().collect();
        let defaults = flatten_sections(json!(SettingsFile::default()));
        let mut values = Vec::new();
        for (key, value) in flatten_sections(json!(self.file)) {
            let setter = layers.iter().rev().find(|(_, values)| values.get(&key) == Some(&value));
            let layer = match setter {
                Some((layer, _)) => (*layer).clone(),
                None if defaults.get(&key) == Some(&value) => Layer::Default,
                None if self.host_provider.is_some() && key.ends_with("Provider") => Layer::Host,
                // Only the managed layer derives a value that no file contains.
                None => Layer::Managed,
            };
            values.push(SettingValue { value: redact_value(&key, value), key, layer });
        }
        for (layer, settings) in &self.layers {
            let effective = &self.file.auto_approval.readable_directories;
            let directories = settings.readable_directories.iter();
            values.extend(directories.filter(|path| effective.contains(path)).map(|path| {
                let (key, value) =
                    ("readableDirectories".to_owned(), path.to_string_lossy().into());
                SettingValue { key, value, layer: layer.clone() }
            }));
        }
        values
    }

    /// Each rule in force.
    pub fn list_rules(&self) -> Vec<LayerRule> {
        let allowed: HashSet<_> =
            self.file.auto_approval.rules.allow.iter().map(Rule::as_str).collect();
        let rules = self.layers.iter().flat_map(|(layer, settings)| {
            list_layer_rules(layer.clone(), &settings.auto_approval.rules)
        });
        rules
            .filter(|rule| rule.list != RuleList::Allow || allowed.contains(rule.rule.as_str()))
            .collect()
    }

    /// The rules of every entry under the user's `projects:`, whether or not it applies here.
    pub fn list_project_rules(&self) -> Vec<LayerRule> {
        let projects = self.file.projects.iter();
        projects
            .flat_map(|(key, project)| {
                list_layer_rules(Layer::Project(key.clone()), &project.auto_approval.rules)
            })
            .collect()
    }

    /// The keys that the user's file sets and the managed layer overrides.
    pub fn list_overridden_keys(&self) -> Vec<String> {
        let layers = self.layers.iter().filter(|(layer, _)| *layer != Layer::Managed).cloned();
        let unmanaged = Self::merge_layers(layers.collect(), None, self.file_exists);
        let effective = flatten_sections(json!(self.file));
        let set_keys: HashSet<_> = unmanaged
            .list_layer_values()
            .flat_map(|(_, values)| values)
            .map(|(key, _)| key)
            .collect();
        let mut keys: Vec<_> = flatten_sections(json!(unmanaged.file))
            .into_iter()
            .filter(|(key, value)| set_keys.contains(key) && effective.get(key) != Some(value))
            .map(|(key, _)| key)
            .collect();
        let (requested, effective) = (&unmanaged.file.auto_approval, &self.file.auto_approval);
        let allowed: HashSet<_> = effective.rules.allow.iter().map(Rule::as_str).collect();
        if requested.rules.allow.iter().any(|rule| !allowed.contains(rule.as_str())) {
            keys.push("auto-approval.rules.allow".to_owned());
        }
        if !effective.readable_directories.starts_with(&requested.readable_directories) {
            keys.push("readableDirectories".to_owned());
        }
        keys
    }

    /// The effective settings for `approval/context`, with the keys of `settings.yaml` and no secret.
    pub fn to_context_value(&self) -> Value {
        let section = &self.file.auto_approval;
        let mut value = json!({
            "approval": { "policy": self.file.approval.policy },
            "auto-approval": section,
        });
        let name = section.judge_provider.as_str();
        if let Some(provider) = self.file.providers.get(name) {
            // `BaseUrl` displays its origin only.
            let origin = provider.base_url.as_ref().map(ToString::to_string);
            value["providers"] = json!({ name: { "api": provider.api, "baseUrl": origin } });
        }
        if !section.readable_directories.is_empty() {
            let directories =
                section.readable_directories.iter().map(|path| path.to_string_lossy());
            value["readableDirectories"] = directories.collect();
        }
        if let Some(error) = &self.error {
            value["error"] = error.to_string().into();
        }
        mask_strings(&mut value);
        value
    }

    fn list_layer_values(&self) -> impl Iterator<Item = (&Layer, Map<String, Value>)> {
        self.layers.iter().map(|(layer, settings)| {
            let mut values = flatten_sections(json!(settings));
            values.retain(|_, value| !value.is_null());
            (layer, values)
        })
    }
}

/// A host's file cannot turn on a judge, screen or precedents that the user turned off.
fn apply_host_layer(merged: &mut SettingsLayer, host: &SettingsLayer) {
    let (user, mut host) = (&mut merged.auto_approval, host.auto_approval.clone());
    if user.judge_provider == Some(JudgeProvider::None) {
        (host.judge_provider, host.judge_model) = (None, None);
    }
    host.screen.take_if(|_| user.screen == Some(ScreenLevel::Off));
    host.precedents.take_if(|_| user.precedents == Some(false));
    user.apply_layer(&host);
}

fn list_layer_rules(layer: Layer, rules: &guardian::Rules) -> impl Iterator<Item = LayerRule> {
    let rules = RuleList::ALL
        .into_iter()
        .flat_map(|list| list.get(rules).iter().map(move |rule| (list, rule)));
    rules.map(move |(list, rule)| LayerRule { list, rule: rule.clone(), layer: layer.clone() })
}

/// The values of `approval`, `auto-approval` and `team` by dotted key, without the rules.
fn flatten_sections(file: Value) -> Map<String, Value> {
    let sections = ["approval", "auto-approval", "team"].into_iter().flat_map(|section| {
        let values = file[section].as_object().into_iter().flatten();
        let values = values.filter(|(key, _)| *key != "rules");
        values.map(move |(key, value)| (format!("{section}.{key}"), value.clone()))
    });
    sections.collect()
}

/// A webhook URL is a secret, and an approver's arguments may hold one.
fn redact_value(key: &str, mut value: Value) -> Value {
    if key == "approval.notify"
        && let Some(url) = value.get_mut("url").filter(|url| !url.is_null())
    {
        *url = secret_detector::MASK.into();
    }
    if let Some(Value::Array(command)) = value.get_mut("command") {
        command.truncate(1);
    }
    mask_strings(&mut value);
    value
}

fn mask_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = secret_detector::mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask_strings),
        Value::Object(fields) => fields.values_mut().for_each(mask_strings),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
