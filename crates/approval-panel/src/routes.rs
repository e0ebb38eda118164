//! The panel's HTTP interface.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use approval_audit::format_error;
use approval_core::{Seq, text::visible};
use approval_inbox::{RequestQueue, Submission};
use axum::{
    Extension, Json, Router,
    extract::{Query, State},
    http::{StatusCode, Uri, header},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use crate::{
    access::{ResponderName, add_security_headers, get_query_value},
    action_view::InboxCard,
    assets::render_asset,
    controls::LocalControls,
    dashboard::Dashboard,
    error::PanelError,
    listing::Filter,
    settings_view::SettingsChange,
};

#[derive(Clone)]
pub(crate) struct RouterState {
    pub dashboard: Arc<Mutex<Dashboard>>,
    /// Outside the dashboard's lock, so that reading the logs never delays an answer.
    pub queue: Arc<dyn RequestQueue>,
}

/// JSON whose strings are all escaped for display, or 204.
struct ApiReply(Option<Value>);

type Controls = Extension<Arc<LocalControls>>;
type ApiResult = Result<ApiReply, PanelError>;

pub(crate) fn build_router(state: RouterState, controls: Option<Arc<LocalControls>>) -> Router {
    let mut router = Router::new()
        .route("/api/inbox", get(get_inbox))
        .route("/api/answer", post(post_answer))
        .route("/api/view", get(get_view))
        .route("/api/request", get(get_request));
    if let Some(controls) = controls {
        router = router
            .route("/api/settings", post(post_settings))
            .route("/api/clear", post(post_clear))
            .route("/api/restore", post(post_restore))
            .route("/api/dismiss", post(post_dismiss))
            .layer(Extension(controls));
    }
    router
        .fallback_service(get(get_asset))
        .layer(middleware::map_response(add_security_headers))
        .with_state(state)
}

async fn get_asset(uri: Uri) -> Response {
    match render_asset(uri.path(), get_query_value(&uri, "token")) {
        Some((media_type, text)) => ([(header::CONTENT_TYPE, media_type)], text).into_response(),
        None => (StatusCode::NOT_FOUND, "There is no such page.").into_response(),
    }
}

#[derive(Deserialize)]
struct PollQuery {
    /// The version that the page already has.
    version: Option<String>,
    /// The browser's IANA time zone.
    zone: Option<String>,
}

async fn get_inbox(State(state): State<RouterState>, Query(query): Query<PollQuery>) -> ApiResult {
    let entries = state.queue.list_entries().await?;
    let mut hasher = DefaultHasher::new();
    entries.iter().for_each(|entry| entry.nonce.hash(&mut hasher));
    let version = format!("{:x}", hasher.finish());
    if query.version.as_ref() == Some(&version) {
        return Ok(ApiReply(None));
    }
    let reply = spawn_blocking(move || {
        let cards: Vec<_> = entries.iter().map(|entry| InboxCard::new(entry)).collect();
        json!({ "version": version, "cards": cards })
    });
    Ok(ApiReply(Some(reply.await?)))
}

async fn post_answer(
    State(state): State<RouterState>,
    responder: Option<Extension<ResponderName>>,
    Json(submission): Json<Submission>,
) -> ApiResult {
    let name = responder.map(|Extension(ResponderName(name))| name);
    state.queue.submit_answer(submission, name).await?;
    Ok(ApiReply(None))
}

async fn get_view(
    State(state): State<RouterState>,
    Query(filter): Query<Filter>,
    Query(query): Query<PollQuery>,
) -> ApiResult {
    let reply = state.with_dashboard(move |dashboard| {
        let zone = query.zone.and_then(|name| {
            TimeZone::get(&name).inspect_err(|error| tracing::debug!(%error, "unknown zone")).ok()
        });
        let zone = zone.unwrap_or_else(TimeZone::system);
        dashboard.build_view(&filter, &zone, query.version.as_deref())
    });
    reply.await.map(ApiReply)
}

#[derive(Deserialize)]
struct RequestQuery {
    log: u32,
    seq: Seq,
}

async fn get_request(
    State(state): State<RouterState>,
    Query(query): Query<RequestQuery>,
) -> ApiResult {
    let detail = state.with_dashboard(move |dashboard| dashboard.load_detail(query.log, query.seq));
    Ok(ApiReply(Some(detail.await?)))
}

async fn post_settings(
    State(state): State<RouterState>,
    controls: Controls,
    Json(change): Json<SettingsChange>,
) -> ApiResult {
    state
        .with_dashboard(move |dashboard| controls.change_settings(&mut dashboard.index, change))
        .await?;
    Ok(ApiReply(None))
}

async fn post_clear(State(state): State<RouterState>, controls: Controls) -> ApiResult {
    state.with_dashboard(move |dashboard| controls.clear_rows(&mut dashboard.index)).await?;
    Ok(ApiReply(None))
}

async fn post_restore(State(state): State<RouterState>, controls: Controls) -> ApiResult {
    state.with_dashboard(move |_| controls.restore_rows()).await?;
    Ok(ApiReply(None))
}

#[derive(Deserialize)]
struct DismissBody {
    key: Option<String>,
}

async fn post_dismiss(
    State(state): State<RouterState>,
    controls: Controls,
    Json(body): Json<DismissBody>,
) -> ApiResult {
    state.with_dashboard(move |_| controls.set_dismissed(body.key)).await?;
    Ok(ApiReply(None))
}

impl RouterState {
    /// Runs `callback`, which blocks on the store and on files, off the runtime's threads.
    async fn with_dashboard<T: Send + 'static>(
        self,
        callback: impl FnOnce(&mut Dashboard) -> Result<T, PanelError> + Send + 'static,
    ) -> Result<T, PanelError> {
        spawn_blocking(move || callback(&mut self.dashboard.lock())).await?
    }
}

impl IntoResponse for ApiReply {
    fn into_response(self) -> Response {
        let Some(mut value) = self.0 else { return StatusCode::NO_CONTENT.into_response() };
        escape_strings(&mut value);
        Json(value).into_response()
    }
}

impl IntoResponse for PanelError {
    fn into_response(self) -> Response {
        (StatusCode::CONFLICT, visible(&format_error(&self)).into_owned()).into_response()
    }
}

/// Applied to a whole reply, so that no field can be missed.
fn escape_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = visible(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(escape_strings),
        Value::Object(fields) => fields.values_mut().for_each(escape_strings),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
