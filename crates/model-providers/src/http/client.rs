//! What all wire formats share: the HTTP exchange, the key, and falling back to fewer features.

use std::{
    borrow::Cow,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use approval_core::FailureKind;
use reqwest::{Client, Response, redirect};
use secret_detector::MASK;
use tokio::sync::OnceCell;

use super::{
    call::{Call, Features},
    endpoint::{Endpoint, KeyHeader},
    error::RequestError,
    formats,
};
use crate::{Api, Model, ModelError, ModelFuture, Prompt, Provider, Reply};

/// A host that drops packets should not delay a prompt for the whole deadline.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The largest reply body that is read, reasoning included.
const MAX_REPLY_BYTES: usize = 2 << 20;

/// A shorter key is a placeholder such as `ollama`, and masking it would garble ordinary words.
const MIN_MASKED_KEY_BYTES: usize = 8;

pub struct HttpModel {
    provider: Provider,
    endpoint: Endpoint,
    key: Option<String>,
    client: OnceCell<Client>,
    /// Reduced once the server has refused a request and accepted it with fewer features.
    features: Mutex<Features>,
}

impl HttpModel {
    pub fn new(provider: &Provider, model: &str, key: Option<String>) -> Self {
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let endpoint = Endpoint::resolve(provider, model);
        let features =
            if endpoint.may_accept_schema() { Features::All } else { Features::NoSchema };
        Self {
            provider: provider.clone(),
            endpoint,
            key,
            client: OnceCell::new(),
            features: features.into(),
        }
    }

    /// What to do, if the variable that should hold the key is unset or empty.
    fn describe_missing_key(&self) -> Option<String> {
        let name = self.provider.api_key_env.as_ref().filter(|_| self.key.is_none())?.as_str();
        Some(format!("set {name} in the environment that starts Countersign"))
    }

    fn get_maskable_key(&self) -> Option<&str> {
        self.key.as_deref().filter(|key| key.len() >= MIN_MASKED_KEY_BYTES)
    }

    /// `prompt` without this provider's key, whose shape may be one that no detector recognises.
    fn mask_key<'a>(&self, prompt: &'a Prompt) -> Cow<'a, Prompt> {
        let Some(key) = self.get_maskable_key() else { return Cow::Borrowed(prompt) };
        let mut prompt = prompt.clone();
        let results = prompt.rounds.iter_mut().flat_map(|round| &mut round.results);
        for text in prompt.evidence.iter_mut().chain(results).chain([&mut prompt.system]) {
            *text = text.replace(key, MASK);
        }
        Cow::Owned(prompt)
    }

    async fn build_client(&self) -> Result<Client, RequestError> {
        // A redirect would carry the transcript, and perhaps the key, to an address nobody chose.
        let mut builder =
            Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        if self.endpoint.address.is_loopback() {
            builder = builder.no_proxy();
            // Loading the system's certificates takes longer than the rest of a review.
            if self.endpoint.url.scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
        }
        let built = tokio::task::spawn_blocking(|| builder.build()).await;
        Ok(built.map_err(|error| RequestError::Malformed(error.to_string()))??)
    }

    async fn send_request(
        &self,
        prompt: &Prompt,
        features: Features,
    ) -> Result<Reply, RequestError> {
        let client = self.client.get_or_try_init(|| self.build_client()).await?;
        let call = Call { endpoint: &self.endpoint, prompt, features };
        let mut request = client.post(self.endpoint.url.clone()).json(&formats::build_body(&call));
        if self.provider.api == Api::Anthropic {
            request = request.header("anthropic-version", "2023-06-01");
        }
        if let Some(key) = &self.key {
            request = match self.endpoint.key_header {
                KeyHeader::Bearer => request.bearer_auth(key),
                KeyHeader::Named(name) => request.header(name, key),
            };
        }
        let mut response = request.send().await?;
        let body = read_body(&mut response).await?;
        if !response.status().is_success() {
            let body = String::from_utf8_lossy(&body).into_owned();
            return Err(RequestError::from_status(response.status(), response.headers(), body));
        }
        let body = serde_json::from_slice(&body)
            .map_err(|_| RequestError::Malformed("its answer is not JSON".into()))?;
        formats::parse_reply(self.endpoint.format, &body)
    }

    /// Sends the request again with fewer features if the server refuses them, and once more after a transient stop.
    async fn request_reply(&self, prompt: &Prompt) -> Result<Reply, RequestError> {
        let lock_features = || self.features.lock().unwrap_or_else(PoisonError::into_inner);
        let mut features = *lock_features();
        let mut has_retried_stop = false;
        loop {
            let error = match self.send_request(prompt, features).await {
                Ok(reply) => {
                    *lock_features() = features;
                    return Ok(reply);
                }
                Err(error) => error,
            };
            if matches!(error, RequestError::Interrupted(_)) && !has_retried_stop {
                has_retried_stop = true;
            } else {
                features = error.find_fallback(features).ok_or(error)?;
            }
            tracing::debug!(address = %self.endpoint.address, ?features, "repeating the judge's request");
        }
    }
}

async fn read_body(response: &mut Response) -> Result<Vec<u8>, RequestError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            let limit = MAX_REPLY_BYTES >> 20;
            return Err(RequestError::Malformed(format!(
                "its answer is over the limit of {limit} MiB"
            )));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

impl Model for HttpModel {
    fn name(&self) -> String {
        self.endpoint.model.clone()
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt) -> ModelFuture<'a> {
        Box::pin(async move {
            let (address, missing_key) = (&self.endpoint.address, self.describe_missing_key());
            if self.provider.api == Api::Azure && self.provider.base_url.is_none() {
                let message =
                    "api azure needs a baseUrl, such as https://RESOURCE.openai.azure.com";
                return Err(ModelError::new(FailureKind::Provider, message));
            }
            // A server on this machine seldom needs a key, and says so if it does.
            if let Some(advice) = missing_key.as_ref().filter(|_| !address.is_loopback()) {
                let message = format!("the judge has no key; {advice}");
                return Err(ModelError::new(FailureKind::Provider, message));
            }
            let result = self.request_reply(&self.mask_key(prompt)).await;
            let mut reply = result.map_err(|error| {
                error.into_model_error(address, self.key.as_deref(), missing_key.as_deref())
            })?;
            if let Some(key) = self.get_maskable_key() {
                reply.text = reply.text.replace(key, MASK);
            }
            Ok(reply)
        })
    }
}
