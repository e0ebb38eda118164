//! The web panel and inbox, as an axum [`Router`](axum::Router) over any
//! [`Store`](session_log::Store) and [`RequestQueue`](approval_inbox::RequestQueue).
//!
//! [`Panel::into_router`] does no authentication, and its routes grant actions. Wrap it with
//! [`TokenAccess::protect`], or with your own middleware that inserts a [`ResponderName`].
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use approval_inbox::SocketQueue;
//! use approval_panel::{Panel, PanelConfig, TokenAccess};
//! use approval_settings::LiveSettings;
//! use session_log::JsonlStore;
//!
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let panel = Panel::new(PanelConfig {
//!     store: Arc::new(JsonlStore::new("/srv/agent/sessions")),
//!     queue: Arc::new(SocketQueue::new("/srv/agent/inbox")),
//!     settings: LiveSettings::new("/srv/agent/settings.yaml"),
//!     surroundings: Default::default(),
//!     state_path: "/srv/agent/panel.json".into(),
//! });
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! let access = TokenAccess::new(listener.local_addr()?.port())?;
//! println!("{}", access.format_local_url());
//! axum::serve(listener, access.protect(panel.into_router())).await?;
//! # Ok(())
//! # }
//! ```

mod access;
mod action_view;
mod agent_view;
mod assets;
mod chart;
mod controls;
mod dashboard;
mod error;
mod index;
mod listing;
mod panel;
mod routes;
mod row;
mod search;
mod settings_view;
mod state_file;

pub use self::{
    access::{PublicUrl, PublicUrlError, ResponderName, TokenAccess},
    agent_view::{AgentSnapshot, AgentView},
    panel::{Panel, PanelConfig},
};
