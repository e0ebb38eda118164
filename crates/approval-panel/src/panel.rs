//! Assembles the panel from its data sources.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use approval_inbox::RequestQueue;
use approval_settings::LiveSettings;
use axum::Router;
use command_screen::Surroundings;
use parking_lot::{Mutex, MutexGuard};
use session_log::Store;

use crate::{
    controls::LocalControls,
    dashboard::Dashboard,
    index::LogIndex,
    routes::{RouterState, build_router},
    state_file::StateFile,
};

/// A team's logs can take many seconds to read, so its page shows those that have been read so far.
const TEAM_LOAD_BUDGET: Duration = Duration::from_millis(200);

/// The data sources of a [`Panel`].
#[derive(Clone)]
pub struct PanelConfig {
    /// The logs to show. The panel never writes to them.
    pub store: Arc<dyn Store>,
    /// The requests that the inbox lists and answers.
    pub queue: Arc<dyn RequestQueue>,
    /// The settings to show and edit.
    pub settings: LiveSettings,
    /// The machine, as the screen sees it. It is used to confirm that a suggested rule would apply.
    pub surroundings: Surroundings,
    /// The file that records what Clear and Dismiss have hidden. Several panels may share it.
    pub state_path: PathBuf,
}

/// The panel's state. Clones share it.
#[derive(Clone)]
pub struct Panel {
    state: RouterState,
    controls: Option<Arc<LocalControls>>,
}

impl Panel {
    /// Creates a panel. Nothing is read until the first request or [`preload_logs`](Self::preload_logs).
    pub fn new(config: PanelConfig) -> Self {
        let PanelConfig { store, queue, settings, surroundings, state_path } = config;
        let controls =
            LocalControls { settings, surroundings, state_file: StateFile::new(state_path) };
        Self::from_parts(store, queue, Some(Arc::new(controls)))
    }

    /// Creates a panel that reads and writes no local file: it has the list, the statistics and the
    /// inbox, and no settings, suggested rules, Clear or Dismiss. Its only POST route is `/api/answer`.
    pub fn for_team(store: Arc<dyn Store>, queue: Arc<dyn RequestQueue>) -> Self {
        Self::from_parts(store, queue, None)
    }

    fn from_parts(
        store: Arc<dyn Store>,
        queue: Arc<dyn RequestQueue>,
        controls: Option<Arc<LocalControls>>,
    ) -> Self {
        let index = LogIndex::new(store, controls.is_none().then_some(TEAM_LOAD_BUDGET));
        let dashboard = Arc::new(Mutex::new(Dashboard::new(index, controls.clone())));
        Self { state: RouterState { dashboard, queue }, controls }
    }

    /// Reads the logs, so that the first request need not. It blocks.
    pub fn preload_logs(&self) {
        let mut dashboard = self.state.dashboard.lock();
        dashboard.refresh_logs();
        while dashboard.index.unloaded_count() > 0 {
            MutexGuard::bump(&mut dashboard);
            dashboard.refresh_logs();
        }
    }

    /// The page at `/` and its API under `/api/`, without authentication. It needs a tokio runtime.
    pub fn into_router(self) -> Router {
        build_router(self.state, self.controls)
    }
}

impl fmt::Debug for PanelConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PanelConfig").field("state_path", &self.state_path).finish_non_exhaustive()
    }
}

impl fmt::Debug for Panel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Panel").finish_non_exhaustive()
    }
}
