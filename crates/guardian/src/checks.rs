//! The checks that need no model: rules, the screen and precedents.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use approval_core::{Action, SandboxMode};
use command_screen::{Finding, Rules, ScreenLevel, Surroundings, screen_tool_call};

use crate::{
    case::Case,
    coverage::{self, Covering},
    nested_rules::check_nested_commands,
    settings::Settings,
};

/// For how long a preview stands for the files that it read.
const PREVIEW_LIFETIME: Duration = Duration::from_millis(50);

/// The result of the checks that need no model.
pub(crate) enum Check {
    Finding(Finding),
    Precedent(Covering),
}

/// What the rules and the screen said of a case just before its request was made.
pub(crate) struct Preview {
    tool_name: String,
    action: Action,
    settings: Arc<Settings>,
    sandbox: Option<SandboxMode>,
    time: Instant,
    pub finding: Finding,
}

impl Preview {
    /// Blocks on file I/O.
    pub fn new(case: &Case) -> Self {
        Self {
            tool_name: case.tool_name.clone(),
            action: case.action.clone(),
            settings: case.settings.clone(),
            sandbox: case.get_sandbox(),
            finding: screen_case(case),
            time: Instant::now(),
        }
    }

    /// The finding, if it is recent and about the same action under the same settings.
    fn into_finding(self, case: &Case) -> Option<Finding> {
        let is_current = self.time.elapsed() < PREVIEW_LIFETIME
            && (&self.tool_name, &self.action) == (&case.tool_name, &case.action)
            && (&self.settings, self.sandbox) == (&case.settings, case.get_sandbox());
        is_current.then_some(self.finding)
    }
}

/// Blocks on file I/O. If `is_blocked`, nothing may grant, so only restrictions are checked.
pub(crate) fn check_case(case: &Case, is_blocked: bool, preview: Option<Preview>) -> Check {
    let Case { session, tool_name, action, settings, surroundings, .. } = case;
    if is_blocked {
        let (rules, sandbox) = (&settings.auto_approval.rules, case.get_sandbox());
        return Check::Finding(screen_tool_call(
            tool_name,
            action,
            rules,
            ScreenLevel::Off,
            sandbox,
            surroundings,
        ));
    }
    let previewed = preview.and_then(|preview| preview.into_finding(case));
    match previewed.unwrap_or_else(|| screen_case(case)) {
        Finding::Allow { rule: Some(_), .. }
            if coverage::needs_edit_review(session, tool_name, action, surroundings) =>
        {
            Check::Finding(Finding::Pass {
                reason: "an allow rule covers it, but it may run unreviewed edits".into(),
            })
        }
        finding @ Finding::Pass { .. } => coverage::find_covering_precedent(case)
            .map_or(Check::Finding(finding), Check::Precedent),
        finding => Check::Finding(finding),
    }
}

fn screen_case(case: &Case) -> Finding {
    let Case { tool_name, action, settings, surroundings, .. } = case;
    let (rules, level) = (&settings.auto_approval.rules, settings.auto_approval.screen);
    screen_with_nested_commands(tool_name, action, rules, level, case.get_sandbox(), surroundings)
}

/// Applies the rules and the screen to `action`, and the rules to the scripts and recipes that it runs.
pub(crate) fn screen_with_nested_commands(
    tool_name: &str,
    action: &Action,
    rules: &Rules,
    level: ScreenLevel,
    sandbox: Option<SandboxMode>,
    surroundings: &Arc<Surroundings>,
) -> Finding {
    match screen_tool_call(tool_name, action, rules, level, sandbox, surroundings) {
        unproved @ (Finding::Pass { .. } | Finding::Allow { rule: Some(_), .. }) => {
            check_nested_commands(tool_name, action, rules, surroundings).unwrap_or(unproved)
        }
        finding => finding,
    }
}
