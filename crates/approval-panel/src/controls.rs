//! The parts that only one person's panel has: settings, suggested rules, Clear and Dismiss.

use std::path::{Path, PathBuf};

use approval_audit::{SuggestedList, Suggestions, WorkspacePolicy, suggest_rules};
use approval_settings::{LiveSettings, RuleList, SettingsEdit};
use command_screen::Surroundings;

use crate::{
    error::PanelError,
    index::LogIndex,
    settings_view::SettingsChange,
    state_file::{HiddenState, StateFile},
};

pub(crate) struct LocalControls {
    pub settings: LiveSettings,
    pub surroundings: Surroundings,
    pub state_file: StateFile,
}

impl LocalControls {
    pub fn build_suggestions<'a>(
        &self,
        index: &'a LogIndex,
        hidden: &'a HiddenState,
    ) -> Suggestions<'a> {
        let logs = index.logs().iter();
        let visible_answers = logs.clone().flat_map(|log| {
            let workspace = log.reader.workspace();
            hidden.iter_visible_rows(log).filter_map(move |row| row.to_answered_request(workspace))
        });
        // A rejection restricts the offers even after a Clear.
        let all_answers = logs.flat_map(|log| {
            let workspace = log.reader.workspace();
            log.iter_rows().filter_map(move |row| row.to_answered_request(workspace))
        });
        let load_policy = |workspace: &Path| {
            let file = self.settings.for_workspace(workspace).resolve().file;
            let section = &file.auto_approval;
            WorkspacePolicy { rules: section.rules.clone(), screen: section.screen }
        };
        let is_dismissed = |key: &str| hidden.dismissed.contains(key);
        suggest_rules(visible_answers, all_answers, is_dismissed, load_policy, &self.surroundings)
    }

    pub fn change_settings(
        &self,
        index: &mut LogIndex,
        change: SettingsChange,
    ) -> Result<(), PanelError> {
        let edit = match change {
            SettingsChange::Auto(is_on) => SettingsEdit::SetEnabled(is_on),
            SettingsChange::Shadow(is_on) => SettingsEdit::SetShadow(is_on),
            SettingsChange::AddRule { key, rule } => {
                // The person may have rejected a matching command since the page was drawn.
                index.refresh_now();
                let hidden = self.state_file.load_state().unwrap_or_else(|error| {
                    tracing::debug!(?error, "nothing is hidden");
                    HiddenState::default()
                });
                let Suggestions { disagreements, habits, .. } =
                    self.build_suggestions(index, &hidden);
                let suggestion =
                    disagreements.into_iter().chain(habits).find(|item| item.key == key);
                let offer =
                    suggestion.and_then(|item| item.offer).filter(|offer| offer.rule == rule);
                let offer = offer.ok_or(PanelError::RuleNotSuggested)?;
                let list = match offer.list {
                    SuggestedList::Allow => RuleList::Allow,
                    SuggestedList::Ask => RuleList::Ask,
                };
                SettingsEdit::AddRule { list, rule, project: Some(offer.project.into()) }
            }
            SettingsChange::RemoveRule { list: RuleList::Deny, .. } => {
                return Err(PanelError::DenyRuleRemoval);
            }
            SettingsChange::RemoveRule { list, rule, project } => {
                SettingsEdit::RemoveRule { list, rule, project: project.map(PathBuf::from) }
            }
        };
        Ok(self.settings.edit(&edit)?)
    }

    pub fn clear_rows(&self, index: &mut LogIndex) -> Result<(), PanelError> {
        index.refresh_now();
        let now = index.store().now();
        self.state_file.update_state(|state| state.clear_rows(index.logs(), now))
    }

    pub fn restore_rows(&self) -> Result<(), PanelError> {
        self.state_file.update_state(HiddenState::restore_rows)
    }

    /// Dismisses the suggestion with `key`, or with `None` restores every dismissed one.
    pub fn set_dismissed(&self, key: Option<String>) -> Result<(), PanelError> {
        self.state_file.update_state(|state| match key {
            Some(key) => state.dismissed.extend([key]),
            None => state.dismissed.clear(),
        })
    }
}
