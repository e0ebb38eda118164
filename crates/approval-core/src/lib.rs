//! Decides whether an agent's action may go ahead, and records the decision before it takes effect.
//!
//! A [`Session`] is an append-only list of [`Event`]s over a [`Journal`]. Its [`State`] (open
//! turn, policy overrides, what the model was last told) is a fold of those events and nothing
//! else. A [`Service`] takes a [`Request`], logs `approval/asked`, consults its [`Answerer`]s in
//! order, logs and syncs `approval/decided`, and only then returns a [`Ruling`].
//!
//! The crate reads no clock, file or environment and needs no particular async runtime: time and
//! ids come from an [`Ambient`], and storage from a [`Journal`]. The `session-log` crate has both.
//!
//! ```
//! use approval_core::{ApprovalPolicy, Outcome, Request, Service, testing};
//!
//! let session = testing::session();
//! session.start_turn()?;
//! let service = Service::new(ApprovalPolicy::Ask);
//! let ruling = futures::executor::block_on(service.request(&session, Request::new("bash")))?;
//! // With nobody to answer, nothing is granted.
//! assert_eq!(ruling.outcome(), Outcome::Unavailable);
//! # Ok::<(), approval_core::Error>(())
//! ```

mod abort;
mod action;
mod answerer;
mod background;
mod chain;
mod consultation;
mod deferral;
mod error;
pub mod escalation;
mod event;
pub mod gate;
mod header;
mod ids;
mod journal;
pub mod json;
mod masking;
mod mutex;
pub mod preset;
mod projection;
pub mod prompt;
mod registry;
mod request;
mod restriction;
mod service;
mod session;
mod state;
mod surrogates;
pub mod testing;
pub mod text;
mod vocabulary;

pub use abort::AbortSignal;
pub use action::{Action, Change, ChangeKind, Directory, Operation, ToolCategory};
pub use answerer::{Answer, AnswerError, AnswerFuture, Answerer, Question, Remarks};
pub use background::unblock;
pub use deferral::Deferral;
pub use error::{Error, Violation};
pub use event::*;
pub use header::Header;
pub use ids::{AgentId, CallId, RequestId, Seq, SessionId, Timestamp};
pub use journal::{Ambient, HolderStatus, Journal, JournalError, MemoryJournal, SharedJournal};
pub use projection::{Projection, Saved};
pub use registry::{AnswererId, Place};
pub use request::{Grant, Request, Ruling};
pub use restriction::Restriction;
pub use service::Service;
pub use session::Session;
pub use state::{Origin, Overrides, Resolved, State, Strictness};
pub use vocabulary::{
    ApprovalPolicy, Authorization, AutoApproval, Channel, Decider, Outcome, RiskLevel, SandboxMode,
    UnknownWord, VerdictOutcome,
};
