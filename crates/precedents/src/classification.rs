//! The result of classifying an action.

use std::path::PathBuf;

use approval_core::PrecedentClass;

/// What precedents could do for one action.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Classification {
    /// The classes that together cover the whole action. Empty if no precedent can cover it.
    pub classes: Vec<PrecedentClass>,
    /// Whether it can run the project's code.
    pub can_run_code: bool,
    /// The resolved paths of the files that it creates.
    pub created_files: Vec<PathBuf>,
    /// Files that it changes and git cannot restore. `classes` holds only if the session created them.
    pub unrecoverable_files: Vec<PathBuf>,
}

impl Classification {
    /// Whether a precedent for it depends on [`hash_workspace`](crate::hash_workspace).
    pub fn has_run_class(&self) -> bool {
        self.classes.iter().any(|class| matches!(class, PrecedentClass::Run { .. }))
    }
}
