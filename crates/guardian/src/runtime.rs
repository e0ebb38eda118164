//! Runs reviews under any executor, and keeps file I/O off the threads of a Tokio runtime.

use std::{future, io, pin::pin, thread};

use parking_lot::Mutex;
use tokio::{
    runtime::{Builder, Handle},
    sync::oneshot,
};

/// The Tokio runtime that drives a review's timers and sockets when the caller has none. It starts
/// on first use, so that a request that needs no review starts no thread.
#[derive(Default)]
pub(crate) struct LazyRuntime {
    /// Dropping the sender stops the runtime's thread.
    started: Mutex<Option<(Handle, oneshot::Sender<()>)>>,
}

impl LazyRuntime {
    /// Polls `task` in the context of the caller's runtime, or else of this one.
    pub async fn run_task<T>(&self, task: impl Future<Output = T>) -> io::Result<T> {
        let handle = Handle::try_current().or_else(|_| self.get_or_start())?;
        let mut task = pin!(task);
        let polled = future::poll_fn(|context| {
            let _guard = handle.enter();
            task.as_mut().poll(context)
        });
        Ok(polled.await)
    }

    fn get_or_start(&self) -> io::Result<Handle> {
        let mut started = self.started.lock();
        if let Some((handle, _)) = &*started {
            return Ok(handle.clone());
        }
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (stop_sender, stop_receiver) = oneshot::channel();
        thread::Builder::new().name("guardian".into()).spawn(move || {
            runtime.block_on(stop_receiver).unwrap_or_default();
            // A review that timed out may have left a blocking task waiting for input.
            runtime.shutdown_background();
        })?;
        *started = Some((handle.clone(), stop_sender));
        Ok(handle)
    }
}

/// Runs `task` on Tokio's blocking pool, or inline under another executor. `None` if it panicked
/// on the pool.
pub(crate) async fn run_blocking<T: Send + 'static>(
    task: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let Ok(runtime) = Handle::try_current() else { return Some(task()) };
    let result = runtime.spawn_blocking(task).await;
    result
        .inspect_err(|error| tracing::error!(panic = error.is_panic(), "blocking task failed"))
        .ok()
}
