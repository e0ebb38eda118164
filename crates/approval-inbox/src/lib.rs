//! Lets a panel or an approver command answer a request that is left to the person.
//!
//! An [`Inbox`] runs inside the process that holds the request, which stays the only writer of the
//! decision. While the request waits, the inbox listens on a Unix socket in a private directory,
//! runs the approver command and sends the notifications. A [`SocketQueue`] is the other end: it
//! lists the waiting requests of every process, and submits answers.
//!
//! The futures need a tokio runtime with I/O and timers.
//!
//! ```
//! use std::sync::Arc;
//!
//! use approval_core::{ApprovalPolicy, Decider, Place, Request, Service, testing};
//! use approval_inbox::{ApproverSettings, Inbox, InboxSettings};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let approver = ApproverSettings::new(["echo", r#"{"outcome": "rejected"}"#]);
//! let settings = InboxSettings { approver: Some(approver), ..InboxSettings::default() };
//! let directory = tempfile::tempdir()?;
//! let service = Service::new(ApprovalPolicy::Ask);
//! service.add(Place::PERSON, Arc::new(Inbox::new(directory.path(), move || settings.clone())));
//!
//! let session = testing::session();
//! session.start_turn()?;
//! let ruling = service.request(&session, Request::new("deploy")).await?;
//! assert_eq!(ruling.decided().by, Some(Decider::Approver));
//! # Ok(())
//! # }
//! ```

mod approver;
mod directory;
mod inbox;
mod listener;
mod notification;
mod presence;
mod protocol;
mod queue;
mod request;
mod settings;

pub use self::{
    inbox::{Inbox, RacingAnswerer},
    notification::{Notification, NotificationError},
    presence::PanelPresence,
    protocol::{InboxEntry, MAX_FEEDBACK_BYTES, Submission, SubmittedOutcome},
    queue::{QueueError, RequestQueue, SocketQueue},
    request::WaitingRequest,
    settings::{ApproverSettings, InboxSettings, NotifySettings, WebhookUrl},
};
