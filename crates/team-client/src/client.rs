//! The HTTP client of one machine.

use std::time::Duration;

use approval_core::text;
use approval_inbox::InboxEntry;
use approval_settings::{Environment, TeamSettings, TeamUrl};
use reqwest::{
    Client, RequestBuilder, Response, StatusCode,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
    redirect,
};

use crate::{
    error::Error,
    protocol::{
        EVENTS_PATH, EventsQuery, EventsReply, FINISH_PATH, IDENTITY_PATH, RemoteAnswer, WAIT_PATH,
        WAIT_TIMEOUT, WaitResult,
    },
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// The pauses before each retry of a request that met a rate limit or a restarting server.
const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(2)];
const MAX_MESSAGE_BYTES: usize = 400;

/// A connection to the team server, authenticated as this machine. Clones share it.
#[derive(Debug, Clone)]
pub struct TeamClient {
    http: Client,
    url: TeamUrl,
}

impl TeamClient {
    /// A client with the token that `settings` names in `environment`. It sends nothing yet.
    pub fn new(settings: &TeamSettings, environment: &Environment) -> Result<Self, Error> {
        let variable = settings.token_env.as_str();
        let token = environment.get(variable).and_then(|token| token.to_str());
        // The error would add nothing to the variable's name.
        let authorization =
            token.and_then(|token| HeaderValue::try_from(format!("Bearer {}", token.trim())).ok());
        let mut authorization =
            authorization.ok_or_else(|| Error::MissingToken(variable.to_owned()))?;
        authorization.set_sensitive(true);
        let mut builder = Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, authorization)]))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT);
        if settings.url.is_plaintext() {
            // It is on loopback, so it needs neither a proxy nor the system's certificates.
            builder = builder.no_proxy().tls_certs_only([]);
        }
        Ok(Self { http: builder.build()?, url: settings.url.clone() })
    }

    /// The name under which the server stores this machine's logs.
    pub async fn fetch_machine_name(&self) -> Result<String, Error> {
        read_message(send_request(self.http.get(self.url.join_path(IDENTITY_PATH))).await?).await
    }

    /// Sends one batch, and returns how many of the log's events are committed.
    pub async fn send_events(&self, query: EventsQuery, body: Vec<u8>) -> Result<u64, Error> {
        let EventsQuery { generation, from, live } = query;
        let url = format!(
            "{}?generation={generation}&from={from}&live={live}",
            self.url.join_path(EVENTS_PATH)
        );
        let response = send_request(self.http.post(url).body(body)).await?;
        Ok(response.json::<EventsReply>().await?.event_count)
    }

    /// Offers `entry` to the approvers for about [`WAIT_TIMEOUT`].
    pub async fn wait_for_answer(&self, entry: &InboxEntry) -> Result<Option<RemoteAnswer>, Error> {
        let request =
            self.http.post(self.url.join_path(WAIT_PATH)).json(entry).timeout(2 * WAIT_TIMEOUT);
        let response = send_request(request).await?;
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(None);
        }
        Ok(Some(response.json().await?))
    }

    /// Withdraws an entry, and tells its approver whether the answer was the first.
    pub async fn finish_wait(&self, result: &WaitResult) -> Result<(), Error> {
        send_request(self.http.post(self.url.join_path(FINISH_PATH)).json(result)).await.map(drop)
    }
}

/// Every request is idempotent, so each may be repeated.
async fn send_request(request: RequestBuilder) -> Result<Response, Error> {
    for delay in RETRY_DELAYS {
        let Some(attempt) = request.try_clone() else { break };
        let result = check_status(attempt.send().await).await;
        match &result {
            Err(Error::Refused { status: 429 | 502..=504, .. }) => {}
            Err(Error::Transport(error)) if !error.is_timeout() => {}
            _ => return result,
        }
        tracing::debug!(error = ?result.err(), ?delay, "retrying a request to the team server");
        tokio::time::sleep(delay).await;
    }
    check_status(request.send().await).await
}

async fn check_status(response: reqwest::Result<Response>) -> Result<Response, Error> {
    let response = response?;
    if response.status().is_success() {
        return Ok(response);
    }
    Err(Error::Refused {
        status: response.status().as_u16(),
        message: read_message(response).await?,
    })
}

/// The start of a text body, escaped for display.
async fn read_message(mut response: Response) -> Result<String, Error> {
    let chunk = response.chunk().await?.unwrap_or_default();
    Ok(text::visible_line(&text::clip(&String::from_utf8_lossy(&chunk), MAX_MESSAGE_BYTES))
        .into_owned())
}
