//! Decides which routine requests an earlier review covers, as a fold of a session's log.
//!
//! [`classify_action`] says which classes of precedent an action needs. [`Precedents`] is the fold:
//! it holds the precedents in force and the edits that no review has seen. [`hash_workspace`]
//! detects a change to the workspace. The `guardian` crate puts the three together.

mod classification;
mod classify;
mod diff;
mod effects;
mod fingerprint;
mod fold;
mod unreviewed;
mod words;

pub use classification::Classification;
pub use classify::classify_action;
pub use effects::may_run_code;
pub use fingerprint::{hash_text, hash_workspace, is_path_hashed};
pub use fold::Precedents;
pub use unreviewed::{EditContent, MAX_DIFF_BYTES, UnreviewedEdit};
