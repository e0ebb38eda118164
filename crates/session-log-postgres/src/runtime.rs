//! The runtime that drives the connections, so that callers need none.

use std::{future::poll_fn, pin::pin, sync::OnceLock, time::Duration};

use tokio::{
    runtime::{Builder, Handle, Runtime},
    task::coop::unconstrained,
    time::timeout,
};

use crate::error::DatabaseError;

const WORKER_COUNT: usize = 2;
const OPERATION_TIMEOUT: Duration = Duration::from_secs(30);

/// One runtime serves the whole process. It is never dropped, since that panics in async code.
pub(crate) fn get_runtime() -> Result<&'static Handle, DatabaseError> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime.handle());
    }
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(WORKER_COUNT).thread_name("postgres").enable_all();
    let mut created = Some(builder.build().map_err(DatabaseError::Runtime)?);
    let runtime = RUNTIME.get_or_init(|| created.take().expect("the closure runs once"));
    if let Some(duplicate) = created {
        duplicate.shutdown_background();
    }
    Ok(runtime.handle())
}

/// Runs one database operation on the calling thread, which may belong to another runtime.
pub(crate) fn block_on<T>(
    operation: impl Future<Output = Result<T, DatabaseError>>,
) -> Result<T, DatabaseError> {
    // The caller's task cannot yield, so its cooperative budget would never be renewed.
    futures_lite::future::block_on(unconstrained(run_operation(operation)))
}

/// Polls `operation` with a timeout, in the context of our runtime. A connection that the caller's
/// runtime drove would stall whenever that runtime's thread is blocked in a store call.
pub(crate) async fn run_operation<T>(
    operation: impl Future<Output = Result<T, DatabaseError>>,
) -> Result<T, DatabaseError> {
    let runtime = get_runtime()?;
    let mut operation = pin!(async { timeout(OPERATION_TIMEOUT, operation).await });
    let result = poll_fn(|context| {
        let _runtime = runtime.enter();
        operation.as_mut().poll(context)
    });
    result.await.unwrap_or(Err(DatabaseError::Timeout(OPERATION_TIMEOUT)))
}
