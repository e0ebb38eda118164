//! Bearer tokens. Only their hashes are stored.

use std::{fmt, str::FromStr};

use serde::Serialize;
use session_log_postgres::{Database, DatabaseError};
use sha2::{Digest, Sha256};

use crate::error::ServerError;

const TOKEN_PREFIX: &str = "countersign_";
const RANDOM_BYTES: usize = 32;
const MAX_NAME_LENGTH: usize = 100;

/// A token's SHA-256.
pub(crate) type TokenHash = [u8; 32];

/// What a token may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Append to its own logs, and wait for answers to its own requests.
    Machine,
    /// Read everything, and answer requests.
    Approver,
    /// Read everything.
    Viewer,
}

impl Role {
    /// The role's name on the command line and in the database.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Machine => "machine",
            Self::Approver => "approver",
            Self::Viewer => "viewer",
        }
    }
}

impl FromStr for Role {
    type Err = ServerError;

    fn from_str(text: &str) -> Result<Self, ServerError> {
        let mut roles = [Self::Machine, Self::Approver, Self::Viewer].into_iter();
        roles.find(|role| role.as_str() == text).ok_or(ServerError::InvalidRole)
    }
}

/// The name of a machine or a person. Tokens with the same name act as the same one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TokenName(String);

impl FromStr for TokenName {
    type Err = ServerError;

    fn from_str(text: &str) -> Result<Self, ServerError> {
        let is_allowed =
            |character: char| character.is_alphanumeric() || " .@_+-".contains(character);
        let is_valid = (1..=MAX_NAME_LENGTH).contains(&text.chars().count())
            && text.trim() == text
            && text.chars().all(is_allowed);
        if is_valid { Ok(Self(text.to_owned())) } else { Err(ServerError::InvalidName) }
    }
}

impl fmt::Display for TokenName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// A stored token, without its secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TokenInfo {
    /// Its number.
    pub id: i64,
    /// Its machine or person.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// When it was created, in RFC 3339.
    pub created_at: String,
    /// When it was revoked, in RFC 3339.
    pub revoked_at: Option<String>,
}

/// The tokens to revoke.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TokenSelector {
    /// One token.
    Id(i64),
    /// Every token with this name.
    Name(TokenName),
}

/// The holder of a valid token.
#[derive(Debug, Clone)]
pub(crate) struct Principal {
    pub name: String,
    pub role: Role,
}

/// Creates, lists and revokes tokens.
#[derive(Debug, Clone)]
pub struct TokenStore {
    pub(crate) database: Database,
}

impl TokenStore {
    /// Stores a new token, and returns its secret, which cannot be read again.
    pub async fn create_token(&self, name: &TokenName, role: Role) -> Result<String, ServerError> {
        let mut bytes = [0; RANDOM_BYTES];
        getrandom::fill(&mut bytes).map_err(ServerError::Random)?;
        let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let token = format!("{TOKEN_PREFIX}{digits}");
        let insert = "INSERT INTO countersign_tokens (name, role, hash) VALUES ($1, $2, $3)";
        self.database.query(insert, &[&name.0, &role.as_str(), &&hash_token(&token)[..]]).await?;
        Ok(token)
    }

    /// Every token, oldest first.
    pub async fn list_tokens(&self) -> Result<Vec<TokenInfo>, ServerError> {
        let select = r#"SELECT id, name, role,
                to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'),
                to_char(revoked_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')
            FROM countersign_tokens ORDER BY id"#;
        let rows = self.database.query(select, &[]).await?;
        rows.iter()
            .map(|row| {
                let role = row.get::<_, &str>(2).parse()?;
                Ok(TokenInfo {
                    id: row.get(0),
                    name: row.get(1),
                    role,
                    created_at: row.get(3),
                    revoked_at: row.get(4),
                })
            })
            .collect()
    }

    /// Revokes tokens from their next request on, in every instance. Returns their number.
    pub async fn revoke_tokens(&self, selector: &TokenSelector) -> Result<usize, ServerError> {
        let (id, name) = match selector {
            TokenSelector::Id(id) => (Some(id), None),
            TokenSelector::Name(name) => (None, Some(&name.0)),
        };
        let update = "UPDATE countersign_tokens SET revoked_at = now() \
            WHERE (id = $1 OR name = $2) AND revoked_at IS NULL RETURNING id";
        Ok(self.database.query(update, &[&id, &name]).await?.len())
    }

    pub(crate) async fn find_principal(
        &self,
        token: TokenHash,
    ) -> Result<Option<Principal>, DatabaseError> {
        let select =
            "SELECT name, role FROM countersign_tokens WHERE hash = $1 AND revoked_at IS NULL";
        let row = self.database.query_optional(select, &[&&token[..]]).await?;
        // A role of a later release grants nothing here.
        Ok(row.and_then(|row| {
            Some(Principal { name: row.get(0), role: row.get::<_, &str>(1).parse().ok()? })
        }))
    }
}

/// It is hashed here, so that no token reaches the database's own log.
fn hash_token(token: &str) -> TokenHash {
    Sha256::digest(token).into()
}

/// The hash of `text`, if it has the form of a token.
pub(crate) fn parse_token(text: &str) -> Option<TokenHash> {
    (text.strip_prefix(TOKEN_PREFIX)?.len() == 2 * RANDOM_BYTES).then(|| hash_token(text))
}
