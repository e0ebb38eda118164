//! Keeps the logs of [`approval_core`] sessions, in memory or as crash-safe JSONL files.
//!
//! A [`Store`] creates, resumes, forks and delegates sessions, and lets each have one writer.
//! [`Reader`], [`inspect`] and [`verify`] read any log file by its path, whether this crate or
//! DeepSeek Harness (dsh) wrote it. They take no lock and never change it.
//!
//! ```
//! use approval_core::{ApprovalPolicy, Header};
//! use session_log::{JsonlStore, Resume, Store};
//!
//! let directory = tempfile::tempdir()?;
//! let store = JsonlStore::new(directory.path());
//! let session = store.create(Header::new("demo".into(), store.now()))?;
//! session.set_policy(ApprovalPolicy::Never)?;
//! drop(session);
//!
//! let session = store.resume(&"demo".into(), Resume::default())?;
//! assert_eq!(session.state().overrides().approval, Some(ApprovalPolicy::Never));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod ambient;
#[cfg(feature = "conformance")]
pub mod conformance;
mod error;
mod excerpt;
mod follow;
mod format;
mod jsonl;
mod log_reader;
mod memory;
mod paged_reader;
mod platform;
mod read;
mod resume;
mod store;
mod verify;

pub use ambient::SystemAmbient;
pub use error::{Corruption, Error};
pub use excerpt::build_excerpt;
pub use follow::poll_changes;
pub use format::{FORMAT_VERSION, Format, LineCodec, MAX_LINE_BYTES};
pub use jsonl::{JsonlStore, is_live, remove_log};
pub use log_reader::{LogLocation, LogReader};
pub use memory::MemoryStore;
pub use read::{Reader, Summary, inspect};
pub use resume::{OpenTurn, Resume};
pub use store::{EventStream, Seed, Store};
pub use verify::verify;
