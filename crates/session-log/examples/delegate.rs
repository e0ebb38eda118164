//! A subagent inherits its parent's `never`, and still has it after a restart.
//!
//! Run it with `cargo run -p session-log --example delegate`.

use std::{error::Error, fs};

use approval_core::{ApprovalPolicy, Header, Request, Service};
use session_log::{JsonlStore, Resume, Seed, Store};

fn main() -> Result<(), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let store = JsonlStore::new(directory.path());

    let parent = store.create(Header::new("parent".into(), store.now()))?;
    parent.set_policy(ApprovalPolicy::Never)?;
    // The child stops in the middle of a turn, and the parent loosens its own policy.
    store.delegate(&parent, "child".into(), Seed::Empty)?.start_turn()?;
    parent.set_policy(ApprovalPolicy::Ask)?;

    let child = store.resume(&"child".into(), Resume::default())?;
    child.start_turn()?;
    let service = Service::new(ApprovalPolicy::Ask);
    let ruling = futures::executor::block_on(service.request(&child, Request::new("bash")))?;
    println!("The child's request is {}. Its log:\n", ruling.outcome());

    let log = store.path(child.id());
    println!("{}", fs::read_to_string(&log)?);
    println!("{} events verified", session_log::verify(&log)?.state.events());
    Ok(())
}
