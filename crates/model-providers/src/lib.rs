//! The judge's model interface, and its clients for hosted and local providers.

#[cfg(feature = "http")]
mod http;
mod model;
mod provider;

#[cfg(feature = "http")]
pub use http::connect;
pub use model::{Model, ModelError, ModelFuture, Prompt, Reply, Round, Tool, ToolCall};
pub use provider::{Api, BaseUrl, Provider, ProviderError, VariableName, built_in_names};
