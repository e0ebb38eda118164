//! Authenticates a local panel's requests by token, `Host` and `Origin`.

use std::{
    fmt, io,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header},
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use subtle::ConstantTimeEq;
use url::Url;

const TICKET_LIFETIME: Duration = Duration::from_secs(60);

const SECURITY_HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// A request extension: the authenticated person, whose name is logged with their answers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResponderName(pub String);

/// The URL at which a reverse proxy exposes the panel. The proxy must strip its path, if it has one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublicUrl(Url);

/// The text is not a valid [`PublicUrl`].
#[derive(Debug, thiserror::Error)]
#[error("expected an http:// or https:// URL without credentials, query or fragment")]
pub struct PublicUrlError(#[source] Option<url::ParseError>);

impl FromStr for PublicUrl {
    type Err = PublicUrlError;

    fn from_str(text: &str) -> Result<Self, PublicUrlError> {
        let mut url = Url::parse(text).map_err(|error| PublicUrlError(Some(error)))?;
        let has_extras = !url.username().is_empty()
            || url.password().or(url.query()).or(url.fragment()).is_some();
        if has_extras || !matches!(url.scheme(), "http" | "https") {
            return Err(PublicUrlError(None));
        }
        // The page's links are relative.
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self(url))
    }
}

impl PublicUrl {
    fn matches_host(&self, host: &str) -> bool {
        let origin = self.0.origin().ascii_serialization();
        let with_port = self.0.host_str().zip(self.0.port_or_known_default());
        origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
            || with_port
                .is_some_and(|(name, port)| format!("{name}:{port}").eq_ignore_ascii_case(host))
    }
}

/// The secrets of one run of a panel on loopback. They are only in memory, and are sent in the query
/// and never in a cookie, which a browser would also send to every other port of the host.
pub struct TokenAccess {
    port: u16,
    public_url: Option<PublicUrl>,
    responder_name: Option<ResponderName>,
    token: String,
    ticket: String,
    ticket_expiry: Instant,
    is_ticket_used: AtomicBool,
}

impl TokenAccess {
    /// Generates the secrets for a panel on `127.0.0.1:port`.
    pub fn new(port: u16) -> io::Result<Self> {
        Ok(Self {
            port,
            public_url: None,
            responder_name: None,
            token: generate_secret()?,
            ticket: generate_secret()?,
            ticket_expiry: Instant::now() + TICKET_LIFETIME,
            is_ticket_used: AtomicBool::new(false),
        })
    }

    /// Also accepts the `Host` and `Origin` of `public_url`.
    #[must_use]
    pub fn with_public_url(self, public_url: Option<PublicUrl>) -> Self {
        Self { public_url, ..self }
    }

    /// Logs `name` with the answers of whoever holds the token.
    #[must_use]
    pub fn with_responder_name(self, name: Option<String>) -> Self {
        Self { responder_name: name.map(ResponderName), ..self }
    }

    /// The page's URL on loopback. It holds the token.
    pub fn format_local_url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// The page's URL behind the proxy. It holds the token.
    pub fn format_public_url(&self) -> Option<String> {
        self.public_url.as_ref().map(|PublicUrl(url)| format!("{url}?token={}", self.token))
    }

    /// The public URL as a QR code in block characters, for a terminal with a dark background.
    /// `None` also if the URL is too long for one.
    pub fn render_qr_code(&self) -> Option<String> {
        let code = QrCode::with_error_correction_level(self.format_public_url()?, EcLevel::L)
            .inspect_err(|error| tracing::warn!(%error, "cannot encode the public URL"))
            .ok()?;
        Some(code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build())
    }

    /// A URL that redirects to the page once, within a minute. Start a browser with this one, because
    /// every user of the machine can read a process's arguments.
    pub fn format_launch_url(&self) -> String {
        format!("http://127.0.0.1:{}/?ticket={}", self.port, self.ticket)
    }

    /// Requires the token on every route of `router`, its fallback included.
    pub fn protect(self, router: Router) -> Router {
        router.layer(middleware::from_fn_with_state(Arc::new(self), authenticate_request))
    }

    /// The response to send instead of serving `request`, if any.
    fn intercept_request(&self, request: &Request) -> Option<Response> {
        let refuse =
            |status: StatusCode, message: &'static str| Some((status, message).into_response());
        let headers = request.headers();
        let public_url = self.public_url.as_ref();
        // Any other name may be a web site that has pointed its DNS at this machine.
        let Some(host) = get_single_header(headers, header::HOST).filter(|host| {
            self.is_local_host(host) || public_url.is_some_and(|url| url.matches_host(host))
        }) else {
            return refuse(
                StatusCode::FORBIDDEN,
                "Wrong host. Open the address that the panel printed.",
            );
        };
        let needs_origin = headers.contains_key(header::ORIGIN)
            || !matches!(*request.method(), Method::GET | Method::HEAD);
        // A proxy may rewrite `Host` to the local one.
        let is_own_origin = get_single_header(headers, header::ORIGIN).is_some_and(|origin| {
            (self.is_local_host(host) && origin.strip_prefix("http://") == Some(host))
                || public_url.is_some_and(|url| url.0.origin().ascii_serialization() == origin)
        });
        if needs_origin && !is_own_origin {
            return refuse(StatusCode::FORBIDDEN, "Wrong origin. Use the panel's own page.");
        }
        if has_secret(request.uri(), "token", &self.token) {
            return None;
        }
        if self.is_local_host(host)
            && has_secret(request.uri(), "ticket", &self.ticket)
            && Instant::now() < self.ticket_expiry
            && !self.is_ticket_used.swap(true, Ordering::Relaxed)
        {
            return Some(Redirect::to(&self.format_local_url()).into_response());
        }
        refuse(
            StatusCode::UNAUTHORIZED,
            "The token is missing or out of date. Open the address that the panel printed.",
        )
    }

    fn is_local_host(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port.parse() == Ok(self.port)
    }
}

impl fmt::Debug for TokenAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenAccess").field("port", &self.port).finish_non_exhaustive()
    }
}

async fn authenticate_request(
    State(access): State<Arc<TokenAccess>>,
    mut request: Request,
    next: Next,
) -> Response {
    if let Some(response) = access.intercept_request(&request) {
        return add_security_headers(response).await;
    }
    if let Some(name) = &access.responder_name {
        request.extensions_mut().insert(name.clone());
    }
    next.run(request).await
}

pub(crate) async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The first value of `key` in the query, not decoded.
pub(crate) fn get_query_value<'a>(uri: &'a Uri, key: &str) -> Option<&'a str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

fn generate_secret() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn has_secret(uri: &Uri, key: &str, secret: &str) -> bool {
    get_query_value(uri, key).unwrap_or_default().as_bytes().ct_eq(secret.as_bytes()).into()
}

fn get_single_header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}
