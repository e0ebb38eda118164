//! Models behind an HTTP API.
//!
//! The wire formats are written here because a provider's turn must be sent back verbatim, and its
//! reply must be read under a size limit. A multi-provider client library allows neither.

mod call;
mod client;
mod endpoint;
mod error;
mod formats;

use std::sync::Arc;

use crate::{Model, Provider};

/// The model `name` at `provider`. Nothing is built or sent until its first call.
pub fn connect(provider: &Provider, name: &str, key: Option<String>) -> Arc<dyn Model> {
    Arc::new(client::HttpModel::new(provider, name, key))
}
