//! Authenticates each request, and checks its role and rate.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use approval_panel::ResponderName;
use axum::{
    extract::{Request, State},
    http::{Method, StatusCode, header},
    middleware::Next,
    response::Response,
};

use crate::{
    error::HttpError,
    rate_limit::RateLimiter,
    tokens::{Role, TokenStore, parse_token},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// The clients of a group of routes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    Machines,
    People,
}

#[derive(Debug, Clone)]
pub(crate) struct AccessControl {
    pub tokens: TokenStore,
    pub limiter: Arc<RateLimiter>,
    pub audience: Audience,
}

/// No cookie is used, so another site cannot make a browser send a token.
pub(crate) async fn authorize_request(
    State(access): State<AccessControl>,
    mut request: Request,
    next: Next,
) -> Result<Response, HttpError> {
    let create_token_error = || {
        let message = "The token is missing, unknown or revoked. In a browser, add ?token=YOUR_TOKEN to the address.";
        HttpError::new(StatusCode::UNAUTHORIZED, message)
    };
    let token = find_token(&request).and_then(parse_token).ok_or_else(create_token_error)?;
    if !access.limiter.admit_request(token, Instant::now()) {
        return Err(HttpError::new(StatusCode::TOO_MANY_REQUESTS, "The request rate is exceeded."));
    }
    let principal = access.tokens.find_principal(token).await?;
    access.limiter.record_validity(token, principal.is_some(), Instant::now());
    let principal = principal.ok_or_else(create_token_error)?;
    let is_allowed = match (access.audience, principal.role) {
        (Audience::Machines, Role::Machine) | (Audience::People, Role::Approver) => true,
        (Audience::People, Role::Viewer) => matches!(*request.method(), Method::GET | Method::HEAD),
        (Audience::Machines, Role::Approver | Role::Viewer) | (Audience::People, Role::Machine) => {
            false
        }
    };
    if !is_allowed {
        let message = format!("A token with the role {} cannot do this.", principal.role.as_str());
        return Err(HttpError(StatusCode::FORBIDDEN, message));
    }
    request.extensions_mut().insert(ResponderName(principal.name.clone()));
    request.extensions_mut().insert(principal);
    let response = tokio::time::timeout(REQUEST_TIMEOUT, next.run(request)).await;
    response.map_err(|_| {
        HttpError::new(StatusCode::GATEWAY_TIMEOUT, "The request took longer than 60 seconds.")
    })
}

/// The panel's page can send its token only in the query.
fn find_token(request: &Request) -> Option<&str> {
    match request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '))
    {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Some(token.trim()),
        _ => request.uri().query()?.split('&').find_map(|pair| pair.strip_prefix("token=")),
    }
}
