//! Runs blocking calls off the async runtime's threads, whichever runtime that is.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::Arc,
    thread,
};

use crate::{abort::AbortSignal, mutex::Mutex};

/// Runs `operation` on a separate thread, and completes with its result. Use it for a store's
/// methods in async code. Dropping the future does not stop a started operation.
///
/// # Panics
///
/// If `operation` panics.
pub async fn unblock<R: Send + 'static>(operation: impl FnOnce() -> R + Send + 'static) -> R {
    let (output, finished) = (Arc::new(Mutex::new(None)), AbortSignal::new());
    let (thread_output, thread_finished) = (output.clone(), finished.clone());
    spawn_thread(move || {
        let result = panic::catch_unwind(AssertUnwindSafe(operation));
        *thread_output.lock() = Some(result);
        thread_finished.abort();
    });
    finished.aborted().await;
    let result = output.lock().take().expect("the output is stored before the signal fires");
    result.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs `job` on a new thread, or on this one if the system cannot create a thread.
pub(crate) fn spawn_thread(job: impl FnOnce() + Send + 'static) {
    let job = Arc::new(Mutex::new(Some(job)));
    let run_job = move || {
        let job = job.lock().take();
        if let Some(job) = job {
            job();
        }
    };
    if let Err(error) = thread::Builder::new().name("approval-io".into()).spawn(run_job.clone()) {
        tracing::warn!(%error, "cannot spawn an I/O thread; blocking the caller");
        run_job();
    }
}
