//! Requests that one process leaves pending and another decides.

use crate::{Remarks, RequestId, Ruling};

/// The result of [`Service::request_or_defer`](crate::Service::request_or_defer).
#[derive(Debug)]
#[must_use = "the action may run only if a ruling grants it"]
#[allow(clippy::large_enum_variant, reason = "one value exists for each request")]
pub enum Deferral {
    /// The request was decided.
    Decided(Ruling),
    /// Every answerer passed, and the request is still pending.
    Deferred {
        /// The id of its audit pair.
        id: RequestId,
        /// What the answerers recorded.
        remarks: Remarks,
    },
}
