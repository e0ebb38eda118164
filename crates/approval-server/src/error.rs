//! Failures of the server, and their HTTP replies.

use approval_audit::format_error;
use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use session_log_postgres::{DatabaseError, ReplicaError};

/// An operation of the server failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// The database failed.
    #[error(transparent)]
    Database(#[from] DatabaseError),
    /// The system has no randomness for a token.
    #[error("cannot generate a token: {0}")]
    Random(getrandom::Error),
    /// A token's name is invalid.
    #[error("a name has 1 to 100 letters, digits, spaces and characters of `.@_+-`")]
    InvalidName,
    /// A role is unknown.
    #[error("the role must be machine, approver or viewer")]
    InvalidRole,
}

/// A request was not served.
#[derive(Debug)]
pub(crate) struct HttpError(pub StatusCode, pub String);

impl HttpError {
    pub fn new(status: StatusCode, message: &str) -> Self {
        Self(status, message.to_owned())
    }
}

impl From<DatabaseError> for HttpError {
    fn from(error: DatabaseError) -> Self {
        tracing::error!(error = format_error(&error), "the database failed");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "The database is unavailable.")
    }
}

impl From<ReplicaError> for HttpError {
    fn from(error: ReplicaError) -> Self {
        match error {
            ReplicaError::Database(error) => error.into(),
            ReplicaError::RewrittenHistory(_) => Self(StatusCode::CONFLICT, error.to_string()),
            _ => Self(StatusCode::BAD_REQUEST, format_error(&error)),
        }
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let headers =
            [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::CACHE_CONTROL, "no-store")];
        let mut response = (self.0, headers, self.1).into_response();
        let (name, value) = match self.0 {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, header::HeaderValue::from_static(value));
        response
    }
}
