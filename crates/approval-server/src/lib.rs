//! The team server: tokens, log ingestion and remote approvals around the panel.
//!
//! All state is in PostgreSQL, so any number of instances can share one database.
//!
//! ```no_run
//! use approval_server::{Role, Server};
//! use session_log_postgres::PostgresStore;
//!
//! # async fn serve(store: PostgresStore) -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::open(store).await?;
//! println!("{}", server.tokens().create_token(&"ana".parse()?, Role::Approver).await?);
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8477").await?;
//! axum::serve(listener, server.into_router()).await?;
//! # Ok(())
//! # }
//! ```

mod access;
mod error;
mod machine_routes;
mod metrics;
mod queue;
mod rate_limit;
mod server;
mod tokens;

pub use self::{
    error::ServerError,
    server::Server,
    tokens::{Role, TokenInfo, TokenName, TokenSelector, TokenStore},
};
