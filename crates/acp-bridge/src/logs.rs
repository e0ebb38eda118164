//! The store calls. Everything here blocks, so it runs on neither a relay thread nor a runtime worker.

mod entry;
mod executor;
mod locator;

pub use executor::LogExecutor;
