//! A parallel map over the machine's cores.

use std::{num::NonZero, panic, thread};

/// The results of `callback` on each of `items`, in no particular order, or the first error.
pub fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    callback: impl Fn(&T) -> anyhow::Result<R> + Sync,
) -> anyhow::Result<Vec<R>> {
    let (thread_count, callback) =
        (thread::available_parallelism().map_or(1, NonZero::get), &callback);
    thread::scope(|scope| {
        let spawn_worker = |offset| {
            scope.spawn(move || {
                items
                    .iter()
                    .skip(offset)
                    .step_by(thread_count)
                    .map(callback)
                    .collect::<anyhow::Result<Vec<_>>>()
            })
        };
        let mut results = Vec::new();
        for worker in (0..thread_count).map(spawn_worker).collect::<Vec<_>>() {
            results.extend(worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?);
        }
        Ok(results)
    })
}
