//! The managed layer, which other layers can only tighten.

use guardian::{JudgeProvider, ScreenLevel};

use crate::layer::SettingsLayer;

/// The administrator's settings file. No environment variable moves it.
pub const MANAGED_SETTINGS_PATH: &str = "/etc/countersign/settings.yaml";

/// Removes from `merged` each value that would loosen `managed`, then applies `managed`.
pub(crate) fn apply_managed_layer(merged: &mut SettingsLayer, managed: &SettingsLayer) {
    let (user, bounds) = (&mut merged.auto_approval, &managed.auto_approval);
    let fixes_judge = bounds.judge_provider.is_some()
        || bounds.judge_model.is_some()
        || bounds.policy_text.is_some();
    let disables_judge = user.judge_provider == Some(JudgeProvider::None);
    if fixes_judge {
        // Any one of these could make the judge allow everything.
        (user.judge_provider, user.judge_model, user.policy_text) = (None, None, None);
        merged.providers.clear();
    }
    // An allow rule bypasses the screen and the judge.
    let limits_grants = fixes_judge || bounds.screen.is_some() || managed.has_allow_list;
    if limits_grants {
        user.rules.allow.clear();
    }
    // An approver command or a server of the user's choice could grant whatever the managed layer leaves to the person.
    let requires_person = !bounds.rules.ask.is_empty()
        || bounds.enabled == Some(false)
        || bounds.shadow == Some(true);
    if limits_grants || requires_person {
        (merged.approval.approver, merged.team) = (None, None);
    }
    if bounds.screen.is_some() {
        merged.readable_directories.clear();
    }
    // Shadow mode lets the person approve what a deny rule rejects. Auto off asks as often, but does not.
    if user.shadow == Some(true) && !bounds.rules.deny.is_empty() && bounds.shadow != Some(true) {
        (user.shadow, user.enabled) = (None, Some(false));
    }
    let screen =
        bounds.screen.map(|widest| select_narrower(widest, user.screen.unwrap_or_default()));
    let disables_precedents = user.precedents == Some(false);

    merged.apply_layer(managed);
    let effective = &mut merged.auto_approval;
    effective.screen = screen.or(effective.screen);
    if disables_precedents {
        effective.precedents = Some(false);
    }
    if disables_judge {
        (effective.judge_provider, effective.judge_model) = (Some(JudgeProvider::None), None);
    }
}

fn select_narrower(first: ScreenLevel, second: ScreenLevel) -> ScreenLevel {
    match (first, second) {
        (ScreenLevel::Off, _) | (_, ScreenLevel::Edits) => first,
        _ => second,
    }
}
