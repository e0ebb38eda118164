//! Writes Countersign's reference pages and JSON Schemas from the real types.
//!
//! Descriptions are the doc comments, and the tables of precedence and attribution are what the
//! reducer returns when it is run. An item with no documentation is an error.
//!
//! [`command_page`] and [`settings_page`] make one page for any program. With the default `catalog`
//! feature, `Catalog::generate` makes all of Countersign's files in memory, `Catalog::write` saves
//! them, and `Catalog::check` compares them with what was saved.
#![cfg_attr(not(feature = "catalog"), allow(dead_code, reason = "the catalog uses the rest"))]

#[cfg(feature = "catalog")]
mod catalog;
mod cli;
mod error;
mod page;
mod schema;
mod settings;
mod single;

#[cfg(feature = "catalog")]
pub use catalog::{Catalog, Inputs};
pub use error::Error;
pub use single::{command_page, settings_page};
