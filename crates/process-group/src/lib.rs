//! Child process groups that end with their parent, and the signals that end the parent.
//!
//! - [`ProcessGroup`] is for helpers: it kills their group on drop, or when this process dies.
//! - [`SupervisedChild`] is for a child that stands in for this process: it passes signals on, and
//!   allows a grace period before the kill.
//! - [`supervise_descendants`] also ends the processes that left the child's group.

mod descendants;
mod group;
mod signals;
mod supervisor;

pub use descendants::supervise_descendants;
pub use group::ProcessGroup;
pub use signals::wait_for_shutdown_signal;
pub use supervisor::{StartError, SupervisedChild};
