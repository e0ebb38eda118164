//! Matches an agent's actions against rules, and proves that they only read.
//!
//! ```
//! use approval_core::Action;
//! use command_screen::{Finding, Rules, ScreenLevel, Surroundings, screen};
//!
//! let surroundings = Surroundings::from_environment(|name| std::env::var_os(name));
//! let action = Action::shell("ls src | head", std::env::current_dir()?);
//! let finding = screen(&action, &Rules::default(), ScreenLevel::Reads, None, &surroundings);
//! assert!(matches!(finding, Finding::Allow { .. }));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! The default feature `git` adds the proof of read-only git commands.

#![cfg_attr(
    not(feature = "git"),
    expect(dead_code, reason = "only git commands use parts of `repository`")
)]

mod decision;
mod git_facts;
mod part;
pub mod paths;
mod platform;
mod queries;
mod rules;
mod screen;
mod surroundings;

pub use decision::*;
pub use git_facts::{GitFacts, GitFileState};
pub use part::{PartInput, UnprovenPart};
pub use queries::{find_unproven_parts, get_git_file_state, is_ordinary_path, read_git_facts};
pub use rules::*;
pub use screen::{ScreenLevel, list_known_programs};
pub use surroundings::Surroundings;
