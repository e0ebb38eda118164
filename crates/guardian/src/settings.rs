//! What a user can configure, and which judge that selects.

use std::{
    collections::BTreeMap,
    fmt,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
    sync::Arc,
};

use command_screen::{Rule, Rules, ScreenLevel};
use model_providers::Provider;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::texts::DEFAULT_POLICY;

/// Everything that a [`Guardian`](crate::Guardian) can be told.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    /// What may be approved without the person.
    pub auto_approval: AutoApprovalSettings,
    /// The user's own model servers, by name.
    pub providers: BTreeMap<String, Provider>,
}

/// The settings as they stand at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Current {
    /// The settings. While there is a `problem`, only their restrictions.
    pub settings: Arc<Settings>,
    /// Why the settings cannot be trusted. Deny rules still apply, and nothing is granted.
    pub problem: Option<String>,
}

impl Current {
    /// Why the settings allow no automatic grant: they cannot be trusted, or `enabled` is false.
    pub fn find_auto_approval_blocker(&self) -> Option<&str> {
        let is_disabled = !self.settings.auto_approval.enabled;
        self.problem.as_deref().or(is_disabled.then_some("Auto is off in the settings"))
    }
}

impl From<Settings> for Current {
    fn from(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), problem: None }
    }
}

/// What may be approved without the person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AutoApprovalSettings {
    /// The master switch. While it is off, deny rules still apply and all else goes to the person.
    pub enabled: bool,
    /// Who serves the judge's model: a name under `providers`, a built-in provider, `session` for
    /// the agent's own model, or `none`.
    #[schemars(with = "Option<String>")]
    pub judge_provider: JudgeProvider,
    /// The judge's model, as its provider names it. `session` and a provider with a `baseUrl` can
    /// do without.
    pub judge_model: Option<String>,
    /// Replaces the built-in safety policy. The reply format and the trust rules stay.
    pub policy_text: Option<String>,
    /// The deadline of one review, in milliseconds. It covers queueing, look-ups and retries.
    pub timeout_ms: NonZeroU64,
    /// The most model calls in one review, not counting retries. At 1 the judge looks nothing up.
    pub max_steps: NonZeroU32,
    /// What the screen may approve with no model call.
    pub screen: ScreenLevel,
    /// Whether a review may cover the routine requests of its class that follow it.
    pub precedents: bool,
    /// Review and record what would have happened, but always ask.
    pub shadow: bool,
    /// Commands to allow, to ask about and to deny.
    #[serde(deserialize_with = "deserialize_rules")]
    pub rules: Rules,
    /// Absolute paths of directories that count as the workspace for reads. The settings file has
    /// them under `projects`.
    #[serde(skip)]
    pub readable_directories: Vec<PathBuf>,
}

impl Default for AutoApprovalSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            judge_provider: JudgeProvider::Session,
            judge_model: None,
            policy_text: None,
            timeout_ms: const { NonZeroU64::new(90_000).unwrap() },
            max_steps: const { NonZeroU32::new(4).unwrap() },
            screen: ScreenLevel::default(),
            precedents: true,
            shadow: false,
            rules: Rules::default(),
            readable_directories: Vec::new(),
        }
    }
}

impl AutoApprovalSettings {
    /// `judgeModel`, unless it is blank.
    pub fn model(&self) -> Option<&str> {
        trim_non_blank(self.judge_model.as_deref())
    }

    /// `policyText`, or the built-in policy if that is blank.
    pub fn policy(&self) -> &str {
        trim_non_blank(self.policy_text.as_deref()).unwrap_or(DEFAULT_POLICY)
    }
}

/// A `rules:` or one of its lists reads as null once its lines are all commented out.
fn deserialize_rules<'de, D: Deserializer<'de>>(from: D) -> Result<Rules, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Lists {
        allow: Option<Vec<Rule>>,
        ask: Option<Vec<Rule>>,
        deny: Option<Vec<Rule>>,
    }
    let Lists { allow, ask, deny } = Option::deserialize(from)?.unwrap_or_default();
    let [allow, ask, deny] = [allow, ask, deny].map(Option::unwrap_or_default);
    Ok(Rules { allow, ask, deny })
}

fn trim_non_blank(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !text.is_empty())
}

/// Who serves the judge's model.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<String>", into = "String")]
pub enum JudgeProvider {
    /// The model that the host [lends](crate::Guardian::lend_model).
    #[default]
    Session,
    /// Nobody: what the rules and the screen leave goes to the person.
    None,
    /// A name under `providers`, or else a built-in provider.
    Named(String),
}

impl JudgeProvider {
    /// The value as it is written in settings.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Session => "session",
            Self::None => "none",
            Self::Named(name) => name,
        }
    }
}

impl From<&str> for JudgeProvider {
    fn from(name: &str) -> Self {
        match name.trim() {
            "" | "session" => Self::Session,
            "none" => Self::None,
            name => Self::Named(name.to_owned()),
        }
    }
}

impl From<Option<String>> for JudgeProvider {
    fn from(name: Option<String>) -> Self {
        name.as_deref().unwrap_or_default().into()
    }
}

impl From<JudgeProvider> for String {
    fn from(provider: JudgeProvider) -> Self {
        provider.as_str().to_owned()
    }
}

impl fmt::Display for JudgeProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Why there is no judge.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoJudge {
    /// The user wants none.
    #[error("there is no judge, because judgeProvider is none")]
    Unwanted,
    /// The host has lent no model.
    #[error("there is no judge here; set auto-approval.judgeProvider to get one")]
    NotLent,
    /// The name is neither the user's nor built in.
    #[error("there is no provider named {name:?}; add it under providers, or choose from {}", known.join(", "))]
    UnknownProvider {
        /// What `judgeProvider` says.
        name: String,
        /// What it could say.
        known: Vec<String>,
    },
    /// A hosted provider has many models, and none was chosen.
    #[error("the provider {0:?} needs a model; set auto-approval.judgeModel")]
    NoModel(String),
    /// The crate was built without HTTP.
    #[error("this build reaches no provider; enable guardian's http feature, or lend a model")]
    NoHttp,
    /// The settings cannot be trusted.
    #[error("{0}")]
    Broken(String),
}

/// The judge that the settings select.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    /// The model that the host lends.
    Lent,
    /// A model behind an HTTP API.
    Served {
        /// The server.
        provider: Provider,
        /// The model's name there.
        model: String,
    },
}

impl Settings {
    /// A hash of every value, by which a precedent tells that the settings have changed.
    pub(crate) fn compute_hash(&self) -> String {
        let (auto, providers) = (&self.auto_approval, &self.providers);
        // `Debug` prints only the origin of a `baseUrl`, so the hash depends on no key.
        let text =
            format!("{} {:?} {providers:?}", serde_json::json!(auto), auto.readable_directories);
        precedents::hash_text(&text)
    }

    /// Which judge the settings select.
    pub fn judge(&self) -> Result<Choice, NoJudge> {
        let name = match &self.auto_approval.judge_provider {
            JudgeProvider::Session => return Ok(Choice::Lent),
            JudgeProvider::None => return Err(NoJudge::Unwanted),
            JudgeProvider::Named(name) => name,
        };
        let provider = self.providers.get(name).cloned().or_else(|| Provider::built_in(name));
        let provider = provider.ok_or_else(|| {
            let built_in = model_providers::built_in_names().chain(["session", "none"]);
            let known = self.providers.keys().cloned().chain(built_in.map(str::to_owned));
            NoJudge::UnknownProvider { name: name.clone(), known: known.collect() }
        })?;
        // A server of one's own often has one model, and ignores the name.
        let unnamed = provider.base_url.is_some().then_some("default");
        let model = self.auto_approval.model().or(unnamed);
        let model = model.ok_or_else(|| NoJudge::NoModel(name.clone()))?.to_owned();
        Ok(Choice::Served { provider, model })
    }
}
