//! Connects the bridge to the settings, the judge, the agent's own rules and the inbox.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use acp_bridge::Notices;
use agent_tools::{
    Agent,
    host_rules::{HostEnvironment, HostRules, RuleHost},
};
use approval_core::{Answerer, Request, SessionId, text};
use approval_inbox::Inbox;
use approval_settings::LiveSettings;
use guardian::{Guardian, NoJudge, Surroundings};
use session_judge::{JudgeContext, Route, SessionJudge};

use crate::app::App;

pub struct ProxyHost {
    pub guardian: Arc<Guardian>,
    pub notices: Notices,
    settings: LiveSettings,
    judge_context: JudgeContext,
    inbox: Inbox,
    surroundings: Surroundings,
    agent_environment: HostEnvironment,
    /// The command that starts the agent.
    agent_command: Vec<OsString>,
    /// Set once the agent has named itself, if it is one whose model can be a judge.
    session_judge: OnceLock<Arc<SessionJudge>>,
}

impl ProxyHost {
    pub fn new(app: &App, agent_command: Vec<OsString>) -> Self {
        let surroundings = app.read_surroundings();
        let arguments = agent_command.iter().map(|word| word.to_string_lossy().into_owned());
        Self {
            guardian: app.create_guardian(),
            notices: Notices::default(),
            settings: app.settings.clone(),
            judge_context: app.build_judge_context(),
            inbox: app.create_inbox(),
            agent_environment: HostEnvironment::new(surroundings.home.clone(), env::vars_os())
                .with_arguments(arguments.collect()),
            surroundings,
            agent_command,
            session_judge: OnceLock::new(),
        }
    }

    pub fn close_session_judge(&self) {
        if let Some(judge) = self.session_judge.get() {
            judge.close();
        }
    }
}

impl acp_bridge::Host for ProxyHost {
    fn auto_off(&self) -> Option<String> {
        describe_blocker(&self.settings)
    }

    fn find_auto_approval_blocker(&self, workspace: &Path) -> Option<String> {
        describe_blocker(&self.settings.for_workspace(workspace))
    }

    fn details(&self) -> Vec<String> {
        let Ok(file) = self.settings.current() else { return Vec::new() };
        let judge = match self.guardian.judge_name() {
            Ok(name) => format!("The judge is {name}."),
            Err(reason) => format!("Only rules and the screen approve: {reason}."),
        };
        let shadow =
            file.auto_approval.shadow.then(|| "Shadow mode is on, so you are always asked.".into());
        [judge].into_iter().chain(shadow).collect()
    }

    fn home_directory(&self) -> Option<PathBuf> {
        self.surroundings.home.clone()
    }

    fn apply_agent_rules(&self, agent: Agent, request: &mut Request) {
        let Some((host, action)) = RuleHost::for_agent(agent).zip(request.action.as_mut()) else {
            return;
        };
        let rules = HostRules::load(host, action, &self.agent_environment);
        action.additional_directories.extend_from_slice(rules.additional_directories());
        rules.restrict(request, &self.surroundings);
    }

    fn wrap_editor_prompt(&self, editor_prompt: Arc<dyn Answerer>) -> Arc<dyn Answerer> {
        Arc::new(self.inbox.race(editor_prompt))
    }

    fn agent_is(&self, name: &str) {
        if let Some(judge) =
            SessionJudge::for_acp_agent(self.judge_context.clone(), name, &self.agent_command)
        {
            self.guardian.lend_model(self.session_judge.get_or_init(|| Arc::new(judge)).clone());
        } else if self.guardian.judge_name() == Err(NoJudge::NotLent) {
            self.notices.tell_once(format!(
                "There is no judge: {} is not proved safe to lend its own model. Only rules and the screen approve until you set auto-approval.judgeProvider.",
                text::visible_line(name)
            ));
        }
    }

    fn rerouted(&self) {
        if let Some(judge) = self.session_judge.get() {
            judge.mark_provider_overridden();
        }
    }

    fn session_uses(&self, session: &SessionId, model: &str) {
        if let Some(judge) = self.session_judge.get() {
            let route = Route { model: Some(model.into()), provider: None };
            judge.set_route(session.clone(), route);
        }
    }

    fn warn(&self, text: &str) {
        print_warning(text);
    }
}

/// Why `settings` allow no automatic approval, as a sentence for the selector.
fn describe_blocker(settings: &LiveSettings) -> Option<String> {
    let current = settings.for_guardian();
    let blocker = current.find_auto_approval_blocker()?;
    Some(match current.problem {
        Some(_) => format!("Auto is off until the settings are fixed: {blocker}"),
        None => format!("{blocker} (auto-approval.enabled)."),
    })
}

/// Editors keep an agent's stderr in their logs.
pub fn print_warning(text: &str) {
    if let Err(error) = writeln!(io::stderr(), "countersign: {text}") {
        tracing::debug!(%error, "cannot write a warning to stderr");
    }
}
