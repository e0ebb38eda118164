//! Assembles the routes and the background maintenance.

use std::{sync::Arc, time::Duration};

use approval_audit::format_error;
use approval_panel::Panel;
use axum::{Router, extract::DefaultBodyLimit, http::header, middleware, routing::get};
use session_log_postgres::{DatabaseError, PostgresStore};
use team_client::protocol::MAX_BODY_BYTES;

use crate::{
    access::{AccessControl, Audience, authorize_request},
    error::{HttpError, ServerError},
    machine_routes,
    metrics::{Metrics, count_response},
    queue::DatabaseQueue,
    tokens::TokenStore,
};

const MIGRATIONS: &[&str] = &[include_str!("../migrations/1.sql")];
/// The panel shows an event at most this long after its next poll would have.
const STATUS_CACHE_AGE: Duration = Duration::from_millis(250);
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(60);
/// The panel's index is kept current, so that a page need not wait for a backlog of events.
const PRELOAD_INTERVAL: Duration = Duration::from_secs(10);

/// One instance of the team server.
#[derive(Debug, Clone)]
pub struct Server {
    store: PostgresStore,
    queue: DatabaseQueue,
    panel: Panel,
}

impl Server {
    /// Creates or migrates the server's tables in the database of `store`.
    pub async fn open(store: PostgresStore) -> Result<Self, ServerError> {
        store.database().migrate("server", MIGRATIONS).await?;
        let queue = DatabaseQueue { database: store.database().clone() };
        let logs = Arc::new(store.with_status_cache(STATUS_CACHE_AGE));
        Ok(Self { panel: Panel::for_team(logs, Arc::new(queue.clone())), store, queue })
    }

    /// The server's tokens.
    pub fn tokens(&self) -> TokenStore {
        TokenStore { database: self.store.database().clone() }
    }

    /// Never completes. It keeps the panel's index current, drops expired waits, and removes the
    /// machines' logs that have had no event for `retention`.
    pub async fn run_maintenance(self, retention: Option<Duration>) {
        let preload_logs = async {
            loop {
                let panel = self.panel.clone();
                if let Err(error) = tokio::task::spawn_blocking(move || panel.preload_logs()).await
                {
                    tracing::error!(%error, "cannot index the logs");
                }
                tokio::time::sleep(PRELOAD_INTERVAL).await;
            }
        };
        let remove_old_rows = async {
            loop {
                if let Err(error) = self.remove_old_rows(retention).await {
                    tracing::error!(error = format_error(&error), "cannot remove old rows");
                }
                tokio::time::sleep(MAINTENANCE_INTERVAL).await;
            }
        };
        tokio::join!(preload_logs, remove_old_rows);
    }

    async fn remove_old_rows(&self, retention: Option<Duration>) -> Result<(), DatabaseError> {
        if let Some(retention) = retention {
            let log_count = self.store.remove_idle_replicas(retention).await?;
            tracing::info!(log_count, "applied the retention");
        }
        self.queue.remove_expired_entries().await
    }

    /// Every route, with authentication. Only `/healthz` needs no token.
    pub fn into_router(self) -> Router {
        let (tokens, limiter, metrics) = (self.tokens(), Arc::default(), Arc::<Metrics>::default());
        let authorize = |audience| {
            let access =
                AccessControl { tokens: tokens.clone(), limiter: Arc::clone(&limiter), audience };
            middleware::from_fn_with_state(access, authorize_request)
        };
        let Self { store, queue, panel } = self;
        let machines = machine_routes::build_router(store.clone(), queue.clone(), metrics.clone());
        let database = store.database().clone();
        let check_health = move || async move {
            database.query("SELECT 1", &[]).await.map(|_| "ok\n").map_err(HttpError::from)
        };
        let counters = metrics.clone();
        let render_metrics = move || async move {
            let text = counters.render_text(&store, &queue).await?;
            Ok::<_, HttpError>(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
        };
        panel
            .into_router()
            .route("/metrics", get(render_metrics))
            .layer(authorize(Audience::People))
            .merge(machines.route_layer(authorize(Audience::Machines)))
            .route("/healthz", get(check_health))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::map_response_with_state(metrics, count_response))
    }
}
