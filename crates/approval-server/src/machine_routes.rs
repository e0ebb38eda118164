//! The routes of [`team_client::protocol`].

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use approval_inbox::InboxEntry;
use axum::{
    Extension, Json, Router,
    body::{Body, HttpBody, to_bytes},
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use session_log_postgres::{PostgresStore, ReplicaBatch, ReplicaError};
use team_client::protocol::{
    EVENTS_PATH, EventsQuery, EventsReply, FINISH_PATH, IDENTITY_PATH, LIVE_DURATION,
    MAX_EVENTS_BYTES, WAIT_PATH, WaitResult,
};
use tokio::sync::Semaphore;

use crate::{error::HttpError, metrics::Metrics, queue::DatabaseQueue, tokens::Principal};

/// The total size of the batches that one instance holds at once. Further ones wait.
const MAX_BUFFERED_BYTES: usize = 256 << 20;

#[derive(Clone)]
struct MachineState {
    store: PostgresStore,
    queue: DatabaseQueue,
    metrics: Arc<Metrics>,
    buffer_budget: Arc<Semaphore>,
}

pub(crate) fn build_router(
    store: PostgresStore,
    queue: DatabaseQueue,
    metrics: Arc<Metrics>,
) -> Router {
    let buffer_budget = Arc::new(Semaphore::new(MAX_BUFFERED_BYTES));
    Router::new()
        .route(IDENTITY_PATH, get(async |Extension(machine): Extension<Principal>| machine.name))
        .route(EVENTS_PATH, post(post_events))
        .route(WAIT_PATH, post(post_wait))
        .route(FINISH_PATH, post(post_finish))
        .with_state(MachineState { store, queue, metrics, buffer_budget })
}

async fn post_events(
    State(state): State<MachineState>,
    Extension(machine): Extension<Principal>,
    Query(query): Query<EventsQuery>,
    body: Body,
) -> Result<Json<EventsReply>, HttpError> {
    let create_size_error =
        || HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "A batch may have at most 65 MiB.");
    let length = body.size_hint().upper().unwrap_or(MAX_EVENTS_BYTES as u64);
    if length > MAX_EVENTS_BYTES as u64 {
        return Err(create_size_error());
    }
    // The semaphore is never closed.
    let _permit = state.buffer_budget.acquire_many(length as u32).await;
    let bytes = to_bytes(body, MAX_EVENTS_BYTES).await.map_err(|error| {
        tracing::debug!(%error, "cannot read a batch");
        create_size_error()
    })?;
    let text = str::from_utf8(&bytes)
        .map_err(|_| HttpError::new(StatusCode::BAD_REQUEST, "The batch is not UTF-8."))?;
    // A blank line is invalid anyway, and millions of them would take far more memory than the body.
    const MIN_LINE_BYTES: usize = 32;
    let lines: Vec<&str> = text.lines().take(text.len() / MIN_LINE_BYTES + 2).collect();
    let (header, lines) = lines.split_first().unwrap_or((&"", &[]));
    let batch = ReplicaBatch {
        machine: &machine.name,
        generation: query.generation,
        header,
        first_seq: query.from,
        lines,
        live_duration: if query.live { LIVE_DURATION } else { Duration::ZERO },
    };
    let event_count = state.store.append_replica(batch).await.inspect_err(|error| {
        if matches!(error, ReplicaError::RewrittenHistory(_)) {
            tracing::warn!(machine = machine.name, %error, "refused a batch");
            state.metrics.rewritten_batches.fetch_add(1, Ordering::Relaxed);
        }
    })?;
    state.metrics.received_lines.fetch_add(lines.len() as u64, Ordering::Relaxed);
    Ok(Json(EventsReply { event_count }))
}

async fn post_wait(
    State(state): State<MachineState>,
    Extension(machine): Extension<Principal>,
    Json(entry): Json<InboxEntry>,
) -> Result<Response, HttpError> {
    Ok(match state.queue.wait_for_answer(&machine.name, entry).await? {
        Some(answer) => Json(answer).into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

async fn post_finish(
    State(state): State<MachineState>,
    Extension(machine): Extension<Principal>,
    Json(result): Json<WaitResult>,
) -> Result<StatusCode, HttpError> {
    state.queue.finish_wait(&machine.name, &result).await?;
    Ok(StatusCode::NO_CONTENT)
}
