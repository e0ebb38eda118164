//! Why the panel refuses a request. The page shows the message.

use std::{error::Error, path::PathBuf};

use approval_inbox::QueueError;
use approval_settings::EditError;

pub(crate) const MAX_SEARCH_CHARS: usize = 200;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PanelError {
    #[error("its log has been removed or replaced")]
    RequestNotFound,
    #[error("the search is longer than {MAX_SEARCH_CHARS} characters")]
    SearchTooLong,
    #[error("that rule is no longer suggested")]
    RuleNotSuggested,
    #[error("a deny rule can be removed only in the settings file")]
    DenyRuleRemoval,
    #[error("cannot read {}, so nothing is hidden", path.display())]
    ReadState { path: PathBuf, source: std::io::Error },
    #[error("cannot write {}", path.display())]
    WriteState { path: PathBuf, source: Box<dyn Error + Send + Sync> },
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error(transparent)]
    Store(#[from] session_log::Error),
    #[error(transparent)]
    Pattern(#[from] regex::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}
