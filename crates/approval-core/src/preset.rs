//! Named pairs of sandbox mode and approval policy.

use crate::{
    ApprovalPolicy, Error, Payload, PolicySwitch, PresetChoice, SandboxMode, SandboxSwitch,
    Session, State,
};

/// The name shown when a session's settings match no preset. No preset may have it.
pub const CUSTOM: &str = "custom";

/// A sandbox mode and an approval policy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Permissions {
    /// The sandbox mode.
    pub sandbox: SandboxMode,
    /// The approval policy.
    pub approval: ApprovalPolicy,
}

impl Permissions {
    /// The permissions in force in `state`, where `self` holds the defaults.
    fn resolve(self, state: &State) -> Self {
        Self {
            sandbox: state.resolve_sandbox(None, self.sandbox).value,
            approval: state.resolve_approval(self.approval).value,
        }
    }
}

/// A preset could not be defined or selected.
#[derive(Debug, Clone, thiserror::Error)]
pub enum PresetError {
    /// The name is [`CUSTOM`], or is used twice.
    #[error("the preset name {0:?} is reserved or already taken")]
    NameTaken(String),
    /// The table has no such name.
    #[error("there is no preset named {name:?}: choose one of {}", known.join(", "))]
    Unknown {
        /// The name asked for.
        name: String,
        /// The names in the table.
        known: Vec<String>,
    },
    /// The selection could not be logged. Only the switches in it that tighten apply.
    #[error(transparent)]
    Log(#[from] Error),
}

/// An ordered table of presets. Offer it only if the host really enforces its sandbox.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Presets(Vec<(String, Permissions)>);

impl Default for Presets {
    /// `workspace-write`, which asks, and `danger-full-access`, which never does.
    fn default() -> Self {
        let pairs = [
            (SandboxMode::WorkspaceWrite, ApprovalPolicy::Ask),
            (SandboxMode::DangerFullAccess, ApprovalPolicy::Never),
        ];
        Self(
            pairs
                .map(|(sandbox, approval)| (sandbox.to_string(), Permissions { sandbox, approval }))
                .into(),
        )
    }
}

impl Presets {
    /// A table of `entries`, in that order.
    pub fn new(
        entries: impl IntoIterator<Item = (String, Permissions)>,
    ) -> Result<Self, PresetError> {
        let mut table = Self(Vec::new());
        for (name, permissions) in entries {
            if name == CUSTOM || table.get(&name).is_some() {
                return Err(PresetError::NameTaken(name));
            }
            table.0.push((name, permissions));
        }
        Ok(table)
    }

    /// The names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// What the preset `name` sets.
    pub fn get(&self, name: &str) -> Option<Permissions> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, permissions)| *permissions)
    }

    /// The preset in force: the last one chosen if it still matches, else the first that matches.
    /// `None` is shown as [`CUSTOM`].
    pub fn current(&self, state: &State, defaults: Permissions) -> Option<&str> {
        let effective = defaults.resolve(state);
        let list_matching = || {
            self.0
                .iter()
                .filter(|(_, permissions)| *permissions == effective)
                .map(|(name, _)| name.as_str())
        };
        list_matching()
            .find(|name| Some(*name) == state.chosen_preset())
            .or_else(|| list_matching().next())
    }

    /// Selects the preset `name`, logging only what changes, as one batch.
    pub fn select(
        &self,
        session: &Session,
        defaults: Permissions,
        name: &str,
    ) -> Result<(), PresetError> {
        let build_error = || PresetError::Unknown {
            name: name.to_owned(),
            known: self.names().map(str::to_owned).collect(),
        };
        let requested = self.get(name).ok_or_else(build_error)?;
        Ok(session.append_with(|state| {
            let current = defaults.resolve(state);
            let choice = (self.current(state, defaults) != Some(name))
                .then(|| Payload::PresetChoice(PresetChoice { preset: name.to_owned() }));
            let sandbox = (requested.sandbox != current.sandbox).then_some(Payload::SandboxSwitch(
                SandboxSwitch { mode: requested.sandbox, source: None },
            ));
            let approval = (requested.approval != current.approval).then_some(
                Payload::PolicySwitch(PolicySwitch { policy: requested.approval, source: None }),
            );
            // A power cut can still tear the one write, so whatever tightens goes before whatever loosens.
            let batch = if requested.sandbox > current.sandbox {
                [choice, approval, sandbox]
            } else {
                [choice, sandbox, approval]
            };
            batch.into_iter().flatten().collect()
        })?)
    }
}
