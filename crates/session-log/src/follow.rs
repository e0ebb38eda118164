//! Polls a log for what other processes append.

use std::{task::Poll, time::Duration};

use approval_core::{Event, Session};
use futures_timer::Delay;

use crate::{Error, EventStream};

/// A writer may be another process, which has no way to wake this one.
const INTERVAL: Duration = Duration::from_millis(20);

/// Yields what `poll` gives until it gives `None` or an error, and sleeps whenever it is pending.
pub(crate) fn poll_into_stream(
    mut poll: impl FnMut() -> Result<Poll<Option<Event>>, Error> + Send + 'static,
) -> EventStream {
    Box::pin(async_stream::try_stream! {
        loop {
            match poll()? {
                Poll::Ready(Some(event)) => yield event,
                Poll::Ready(None) => break,
                Poll::Pending => Delay::new(INTERVAL).await,
            }
        }
    })
}

/// [Refreshes](Session::refresh) a shared session at a short interval, so that a waiting request
/// ends soon after another process decides or withdraws it. It needs no particular runtime, and
/// completes only if a refresh fails.
pub async fn poll_changes(session: Session) -> Error {
    loop {
        Delay::new(INTERVAL).await;
        if let Err(error) = session.refresh() {
            return error.into();
        }
    }
}
