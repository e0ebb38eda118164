//! One request with everything that its checks read, in a form that can move to another thread.

use std::sync::Arc;

use approval_core::{Action, Request, SandboxMode, Session};
use command_screen::Surroundings;

use crate::settings::Settings;

pub(crate) struct Case {
    pub session: Session,
    pub tool_name: String,
    pub reason: Option<String>,
    /// The request's action, with the settings' readable directories added.
    pub action: Action,
    pub settings: Arc<Settings>,
    pub surroundings: Arc<Surroundings>,
}

impl Case {
    /// `None` if `request` has no action.
    pub fn new(
        session: &Session,
        request: &Request,
        settings: &Arc<Settings>,
        surroundings: &Arc<Surroundings>,
    ) -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            session: session.clone(),
            tool_name: request.tool_name.clone(),
            reason: request.reason.clone(),
            action: add_readable_directories(request.action.as_ref()?, settings),
            settings: settings.clone(),
            surroundings: surroundings.clone(),
        }))
    }

    /// The session's sandbox override.
    pub fn get_sandbox(&self) -> Option<SandboxMode> {
        self.session.with_state(|state| state.overrides().sandbox)
    }
}

pub(crate) fn add_readable_directories(action: &Action, settings: &Settings) -> Action {
    let mut action = action.clone();
    let readable = &settings.auto_approval.readable_directories;
    action.additional_directories.extend(readable.iter().cloned());
    action
}
