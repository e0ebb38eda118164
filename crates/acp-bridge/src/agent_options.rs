//! The agent's own config options, which share one list with Countersign's selector.

use agent_client_protocol_schema::v1::{
    SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption,
};

use crate::json::{self, Json, Object};

/// One of the two selectors that ACP had before config options.
#[derive(Debug, PartialEq, Eq)]
pub struct LegacySelector {
    /// The id and category of its config option.
    id: &'static str,
    name: &'static str,
    /// Its member in the response that opens a session.
    state_key: &'static str,
    list_key: &'static str,
    current_key: &'static str,
    item_key: &'static str,
    pub method: &'static str,
    pub parameter: &'static str,
}

pub const MODE: LegacySelector = LegacySelector {
    id: "mode",
    name: "Mode",
    state_key: "modes",
    list_key: "availableModes",
    current_key: "currentModeId",
    item_key: "id",
    method: "session/set_mode",
    parameter: "modeId",
};

pub const MODEL: LegacySelector = LegacySelector {
    id: "model",
    name: "Model",
    state_key: "models",
    list_key: "availableModels",
    current_key: "currentModelId",
    item_key: "modelId",
    method: "session/set_model",
    parameter: "modelId",
};

/// A legacy selector as a config option. An editor that sees any config option ignores the legacy ones.
#[derive(Debug)]
struct TranslatedSelector {
    selector: &'static LegacySelector,
    current: String,
    choices: Vec<SessionConfigSelectOption>,
}

impl TranslatedSelector {
    fn parse(selector: &'static LegacySelector, result: &Object<'_>) -> Option<Self> {
        let state = result.get_object(selector.state_key);
        let parse_choice = |item: Json<'_>| {
            let item = item.to_object();
            let value = item.get_text(selector.item_key)?.into_owned();
            let name = item.get_text("name").map_or_else(|| value.clone(), String::from);
            let description = item.get_text("description").map(String::from);
            Some(SessionConfigSelectOption::new(value, name).description(description))
        };
        let items = state.get_array(selector.list_key);
        Some(Self {
            selector,
            current: state.get_text(selector.current_key)?.into(),
            choices: items.into_iter().filter_map(parse_choice).collect(),
        })
    }

    fn to_config_option(&self) -> SessionConfigOption {
        let mut choices = self.choices.clone();
        if !choices.iter().any(|choice| *choice.value.0 == *self.current) {
            choices.push(SessionConfigSelectOption::new(self.current.clone(), &self.current));
        }
        let category = if *self.selector == MODE {
            SessionConfigOptionCategory::Mode
        } else {
            SessionConfigOptionCategory::Model
        };
        let LegacySelector { id, name, .. } = *self.selector;
        SessionConfigOption::select(id, name, self.current.clone(), choices).category(category)
    }
}

/// The agent's own options for one session. Every list that goes to the editor must hold them all.
#[derive(Debug, Default)]
pub struct AgentOptions {
    /// The agent's `configOptions`, as it wrote them.
    raw_list: Option<String>,
    translated: Vec<TranslatedSelector>,
    pub model: Option<String>,
    /// The agent's permission mode.
    pub mode: Option<String>,
}

impl AgentOptions {
    /// Reads the `result` of the response that opens a session.
    pub fn read_open_response(&mut self, result: &Object<'_>) {
        let translated: Vec<_> = [&MODE, &MODEL]
            .into_iter()
            .filter_map(|selector| TranslatedSelector::parse(selector, result))
            .collect();
        for item in &translated {
            *self.get_value_mut(item.selector) = Some(item.current.clone());
        }
        match result.get("configOptions").filter(|list| !list.to_array().is_empty()) {
            Some(list) => {
                self.translated.clear();
                self.replace_list(list);
            }
            None if self.raw_list.is_none() && !translated.is_empty() => {
                self.translated = translated
            }
            None => {}
        }
    }

    /// Takes a new array of the agent's `configOptions`.
    pub fn replace_list(&mut self, list: Json<'_>) {
        let options: Vec<_> = list.to_array().into_iter().map(Json::to_object).collect();
        for selector in [&MODE, &MODEL] {
            let find_by = |key| {
                options.iter().find(|option| option.get_text(key).as_deref() == Some(selector.id))
            };
            if let Some(option) = find_by("id").or_else(|| find_by("category")) {
                self.translated.retain(|item| item.selector != selector);
                *self.get_value_mut(selector) = option.get_text("currentValue").map(String::from);
            }
        }
        self.raw_list = Some(list.raw().to_owned());
    }

    /// The legacy selector that `config_id` stands for.
    pub fn find_translated(&self, config_id: &str) -> Option<&'static LegacySelector> {
        self.translated.iter().map(|item| item.selector).find(|selector| selector.id == config_id)
    }

    /// Records a legacy selector's new value, and returns whether the editor's list changed.
    pub fn set_legacy_value(&mut self, selector: &LegacySelector, value: &str) -> bool {
        *self.get_value_mut(selector) = Some(value.to_owned());
        let changed = self
            .translated
            .iter_mut()
            .find(|item| item.selector == selector && item.current != value);
        changed.map(|item| value.clone_into(&mut item.current)).is_some()
    }

    /// The whole array, with Countersign's `selector` last.
    pub fn format_list(&self, selector: Option<SessionConfigOption>) -> String {
        let translated = self.translated.iter().map(TranslatedSelector::to_config_option);
        json::extend_array(self.raw_list.as_deref(), translated.chain(selector))
    }

    fn get_value_mut(&mut self, selector: &LegacySelector) -> &mut Option<String> {
        if *selector == MODE { &mut self.mode } else { &mut self.model }
    }
}
