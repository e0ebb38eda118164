//! Folds of a log other than its policy state.

use std::any::Any;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{Event, Header};

/// A fold that a session keeps up to date once [`project`](crate::Session::project) has asked for it.
pub trait Projection: Any + Send {
    /// The fold of no events.
    fn new(header: &Header) -> Self
    where
        Self: Sized;

    /// Folds the log's next event.
    fn apply(&mut self, event: &Event);

    /// `Some((name, self))` lets a journal save the fold, so that the next process need not replay
    /// the whole log. The name is fit for a file, and must change whenever the fold's meaning does.
    fn saved_as(&mut self) -> Option<(&'static str, &mut dyn Saved)> {
        None
    }
}

/// A value that can be saved as JSON. Every type that serde can write and read is one.
pub trait Saved {
    /// The value as JSON.
    fn save(&self) -> serde_json::Result<Box<RawValue>>;

    /// Becomes the value that was saved. On an error it stays as it is.
    fn restore(&mut self, saved: &RawValue) -> serde_json::Result<()>;
}

impl<T: Serialize + DeserializeOwned> Saved for T {
    fn save(&self) -> serde_json::Result<Box<RawValue>> {
        serde_json::value::to_raw_value(self)
    }

    fn restore(&mut self, saved: &RawValue) -> serde_json::Result<()> {
        serde_json::from_str(saved.get()).map(|value| *self = value)
    }
}
