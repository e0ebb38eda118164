//! Auto / Ask / Never, and the selector that shows it.

use agent_client_protocol_schema::v1::{SessionConfigOption, SessionConfigSelectOption};
use approval_core::{ApprovalPolicy, AutoApproval, AutoSwitch, Payload, PolicySwitch, State};

/// The selector's `configId`, and the name of the slash command.
pub const SELECTOR_ID: &str = "countersign";

/// How a session's requests are answered, from the least strict to the strictest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ApprovalMode {
    #[default]
    Auto,
    Ask,
    Never,
}

impl ApprovalMode {
    const ALL: [Self; 3] = [Self::Auto, Self::Ask, Self::Never];

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name))
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Auto => "Auto",
            Self::Ask => "Ask",
            Self::Never => "Never",
        }
    }

    pub const fn description(self) -> &'static str {
        match self {
            Self::Auto => "What is plainly safe goes ahead, and you are asked about the rest.",
            Self::Ask => "You are asked about every request.",
            Self::Never => "Every request is rejected, and you are not asked.",
        }
    }

    /// The effective mode of a session in `state`.
    pub fn from_state(state: &State, default_policy: ApprovalPolicy) -> Self {
        match (state.resolve_approval(default_policy).value, state.resolve_auto().value) {
            (ApprovalPolicy::Never, _) => Self::Never,
            (ApprovalPolicy::Ask, AutoApproval::Off) => Self::Ask,
            (ApprovalPolicy::Ask, AutoApproval::On) => Self::Auto,
        }
    }

    /// The mode that the session's own overrides set, whatever the configured default is.
    pub fn from_overrides(state: &State) -> Self {
        Self::from_state(state, ApprovalPolicy::Ask)
    }

    /// The switches that bring `state` to this mode. None is logged needlessly: an `ask` would
    /// override an operator's later `never`.
    pub fn build_switches(self, state: &State, default_policy: ApprovalPolicy) -> Vec<Payload> {
        let switch_policy = |policy| Payload::PolicySwitch(PolicySwitch { policy, source: None });
        let auto = match self {
            Self::Never if Self::from_overrides(state) == Self::Never => return Vec::new(),
            Self::Never => return vec![switch_policy(ApprovalPolicy::Never)],
            Self::Auto => AutoApproval::On,
            Self::Ask => AutoApproval::Off,
        };
        let mut switches = Vec::new();
        if state.resolve_auto().value != auto {
            switches.push(Payload::AutoSwitch(AutoSwitch { auto }));
        }
        if Self::from_state(state, default_policy) == Self::Never {
            switches.push(switch_policy(ApprovalPolicy::Ask));
        }
        switches
    }

    /// The selector, showing this mode. `blocker` is why Auto has no effect, if that is so.
    pub fn build_selector(self, blocker: Option<&str>, details: &[String]) -> SessionConfigOption {
        let choices = Self::ALL.map(|mode| {
            let description = blocker.filter(|_| mode == Self::Auto).unwrap_or(mode.description());
            SessionConfigSelectOption::new(mode.name().to_ascii_lowercase(), mode.name())
                .description(description)
        });
        let description = format!(
            "How Countersign answers the agent's permission requests. {}",
            details.join(" ")
        );
        let value = self.name().to_ascii_lowercase();
        SessionConfigOption::select(SELECTOR_ID, "Countersign", value, choices.to_vec())
            .description(description.trim_end())
    }
}
