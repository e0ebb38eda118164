//! Tests of the stores and the reader, on real files and real processes.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod checkpoint;
mod corruption;
mod crashes;
mod dsh;
mod dsh_formats;
mod excerpt;
mod files;
mod folds;
mod fuzz;
mod reader;
mod restrictions;
mod sharing;
mod support;

use session_log::{JsonlStore, MemoryStore, conformance};

#[test]
fn the_memory_store_conforms() {
    conformance::run(MemoryStore::new);
}

#[test]
fn the_jsonl_store_conforms() {
    let fixture = tempfile::tempdir().unwrap();
    let mut roots = (0..).map(|number| fixture.path().join(format!("{number}/sessions")));
    conformance::run(|| JsonlStore::new(roots.next().unwrap()));
}
