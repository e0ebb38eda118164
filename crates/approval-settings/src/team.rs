//! The `team:` section.

use std::fmt;

use guardian::VariableName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// The team server to which this machine sends its logs and its waiting requests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct TeamSettings {
    /// The server's address: HTTPS, or HTTP on loopback.
    #[schemars(with = "String")]
    pub url: TeamUrl,
    /// The environment variable that holds this machine's token.
    #[serde(default = "get_default_variable", deserialize_with = "deserialize_variable")]
    #[schemars(with = "String")]
    pub token_env: VariableName,
}

/// The address of a team server. It has no credentials, query or fragment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TeamUrl(Url);

impl TeamUrl {
    /// The address of `path`, which starts with `/`, below the server's own path.
    pub fn join_path(&self, path: &str) -> String {
        format!("{}{path}", self.0.as_str().trim_end_matches('/'))
    }

    /// Whether it is HTTP, and so on loopback.
    pub fn is_plaintext(&self) -> bool {
        self.0.scheme() == "http"
    }
}

impl TryFrom<String> for TeamUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text).map_err(
            |_| "team.url must be an address such as \"https://countersign.example.com\"",
        )?;
        let is_loopback = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        if !(url.scheme() == "https" || url.scheme() == "http" && is_loopback) {
            return Err(
                "team.url must use https, or http on loopback, since the server can approve actions",
            );
        }
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some()
        {
            return Err(
                "team.url must have no credentials, query or fragment; name the token's variable in tokenEnv",
            );
        }
        Ok(Self(url))
    }
}

impl From<TeamUrl> for String {
    fn from(url: TeamUrl) -> Self {
        url.to_string()
    }
}

impl fmt::Display for TeamUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.join_path(""))
    }
}

fn get_default_variable() -> VariableName {
    "COUNTERSIGN_TEAM_TOKEN".to_owned().try_into().expect("the default is a valid name")
}

fn deserialize_variable<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<VariableName, D::Error> {
    let name = String::deserialize(deserializer)?;
    // A token itself has only characters that a variable's name may have.
    let is_token = name.starts_with("countersign_") && name.len() > 64;
    let message = "tokenEnv must be the name of an environment variable, such as COUNTERSIGN_TEAM_TOKEN, and not the token";
    VariableName::try_from(name)
        .ok()
        .filter(|_| !is_token)
        .ok_or_else(|| serde::de::Error::custom(message))
}
