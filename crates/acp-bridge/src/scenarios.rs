//! The bridge on scripted and recorded traffic, with no process, thread or clock.

mod dialects;
mod evidence;
mod faults;
mod forms;
mod fuzz;
mod harness;
mod observations;
mod relay;
mod remote_answers;
mod requests;
mod selector;
mod sessions;
mod slow_store;
mod traces;
