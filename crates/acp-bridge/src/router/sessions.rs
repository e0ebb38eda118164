//! Maps ACP's sessions onto logs: new, reopened, forked and delegated.

use std::{
    mem,
    path::{Path, PathBuf},
    sync::Arc,
};

use approval_core::{
    Action, EndReason, Observed, Operation, Payload, Source, UserMessage, text::clip,
};
use serde_json::json;

use super::{
    backlog::Cause,
    conversation::{Conversation, SessionSetup},
    effects::NextStep,
    state::Router,
};
use crate::{
    content::convert_content,
    json::{Json, Object},
    store_call::{LogKey, LogOperation, LogSpec, Origin, UserInput},
};

/// How many idle sessions that the client did not open may keep their logs open.
const MAX_IDLE_CHILD_COUNT: usize = 256;
/// How many of the person's messages are kept for an idle session of the same family.
const MAX_INHERITED_INPUT_COUNT: usize = 64;

/// ACP requires absolute paths, and any other is ignored.
fn parse_directory(path: Json<'_>) -> Option<PathBuf> {
    path.to_text().map(|path| PathBuf::from(&*path)).filter(|path| path.is_absolute())
}

/// Reads the `params` of a request that opens a session.
pub fn parse_setup(params: &Object<'_>) -> SessionSetup {
    let additional = params.get_array("additionalDirectories");
    SessionSetup {
        workspace: params.get("cwd").and_then(parse_directory),
        additional_directories: additional.into_iter().filter_map(parse_directory).collect(),
        has_client_rules: has_claude_ask_rules(params),
    }
}

/// The Claude adapter takes settings from the client, as an object or as the path of a file.
fn has_claude_ask_rules(params: &Object<'_>) -> bool {
    let options = params.get_object("_meta").get_object("claudeCode").get_object("options");
    let extra_settings = options.get_object("extraArgs").get("settings");
    let all_settings = [options.get("settings"), options.get("managedSettings"), extra_settings];
    all_settings.into_iter().flatten().any(|settings| {
        let ask_rules = settings.to_object().get_object("permissions").get_array("ask");
        settings.to_text().is_some() || !ask_rules.is_empty()
    })
}

/// The start of subagent `id`, for its parent's log. The agents report no tool call for it, and the
/// precedent fold must know that another session may run the parent's edits.
fn build_subagent_observation(id: &str, workspace: &Path, mode: Option<String>) -> Payload {
    let action = Action {
        arguments: json!({ "sessionId": clip(id, 1024) }),
        runs_in_background: true,
        ..Action::new(Operation::Other, workspace)
    };
    Payload::Observed(Observed {
        tool_name: "subagent".into(),
        call_id: None,
        action: Some(action),
        mode,
    })
}

impl Router {
    /// Ensures that session `id` is tracked. If nobody has announced it, it begins here.
    pub(super) fn get_or_create_session(&mut self, id: &str) -> Arc<str> {
        if !self.sessions.contains_key(id) {
            match self.dialect.find_parent_session(id).and_then(|id| self.find_session_id(id)) {
                Some(parent) => self.create_child(&parent, id),
                None => {
                    self.evict_idle_child();
                    self.insert_session(id, Origin::Reopened);
                }
            }
        }
        let last_used = self.increment_counter();
        if let Some(session) = self.sessions.get_mut(id) {
            session.last_used = last_used;
        }
        self.find_session_id(id).unwrap_or_else(|| id.into())
    }

    /// Tracks session `id`, unless it is tracked already.
    pub(super) fn insert_session(&mut self, id: &str, origin: Origin) -> Arc<str> {
        if let Some(id) = self.find_session_id(id) {
            return id;
        }
        let (id, key) = (Arc::<str>::from(id), self.increment_counter());
        let mut session = Conversation::new(id.clone(), LogKey(key), origin);
        session.last_used = key;
        if let Some(parent) = session.parent().and_then(|parent| self.sessions.get(parent)) {
            session.family = parent.family.clone();
            session.setup = parent.setup.clone();
            session.directory.clone_from(&parent.directory);
            session.shell_directories = parent.shell_directories.clone();
            session.options.model.clone_from(&parent.options.model);
        }
        self.sessions.insert(id.clone(), session);
        self.register_log(&id);
        id
    }

    /// Passes on the session's current origin, workspace and model.
    pub(super) fn register_log(&mut self, id: &Arc<str>) {
        let Some(session) = self.sessions.get(id) else { return };
        let spec = LogSpec {
            session: id.clone(),
            agent: self.agent_name.clone(),
            workspace: session.setup.workspace.clone(),
            origin: session.origin.clone(),
        };
        self.call_store(id, LogOperation::Register(spec));
        self.report_model(id);
    }

    pub(super) fn report_model(&mut self, id: &str) {
        if let Some(model) = self.sessions.get(id).and_then(|session| session.options.model.clone())
        {
            self.call_store(id, LogOperation::ReportModel(model));
        }
    }

    /// An agent may start any number of subagents, and never says that one has ended permanently.
    fn evict_idle_child(&mut self) {
        let idle_children = self.sessions.iter().filter(|(_, session)| {
            (session.parent().is_some() || session.is_unannounced()) && session.is_idle()
        });
        if idle_children.clone().count() >= MAX_IDLE_CHILD_COUNT
            && let Some((id, _)) = idle_children.min_by_key(|(_, session)| session.last_used)
        {
            self.remove_session(&id.clone(), EndReason::Completed);
        }
    }

    fn create_child(&mut self, parent_id: &Arc<str>, id: &str) {
        // The child's log starts with an excerpt of the parent's, which must be current.
        self.flush_inherited_inputs(parent_id);
        self.end_turn_if_idle(parent_id);
        let last_used = self.increment_counter();
        let Some(parent) = self.sessions.get_mut(parent_id) else { return };
        parent.last_used = last_used;
        let (parent_key, is_replayed) = (parent.log, parent.is_replaying);
        if !is_replayed {
            let workspace = parent.setup.workspace.as_ref().unwrap_or(&self.agent_directory);
            let observation =
                build_subagent_observation(id, workspace, parent.options.mode.clone());
            parent.queue_agent_events([observation]);
        }
        let agent_events = mem::take(&mut parent.agent_events);
        self.call_store(parent_id, LogOperation::Append { agent_events });
        self.evict_idle_child();
        self.insert_session(id, Origin::ChildOf(parent_id.clone(), parent_key));
        if !is_replayed {
            self.call_store(id, LogOperation::Open { reopen: false });
        }
    }

    /// Handles a `subagent_update`.
    pub(super) fn update_subagent(&mut self, parent: &Arc<str>, update: &Object<'_>) {
        let Some(id) = update.get_text("sessionId") else { return };
        if !self.sessions.contains_key(&*id) {
            self.create_child(parent, &id);
        }
        let id = self.get_or_create_session(&id);
        if let Some(child) =
            self.sessions.get_mut(&id).filter(|child| child.parent() == Some(parent))
        {
            child.directory =
                update.get("cwd").and_then(parse_directory).or(child.directory.take());
            child.queue_agent_events([]);
            self.mark_dirty(&id);
        }
    }

    /// Handles a `session_message`: a subagent's task, which its parent wrote and the person did not.
    pub(super) fn record_agent_message(&mut self, id: &Arc<str>, update: &Object<'_>) {
        let content = convert_content(update.get("content")).blocks;
        if let Some(session) = self.sessions.get_mut(id).filter(|session| session.is_recording())
            && update.get_text("recipientSessionId").as_deref() == Some(id)
            && !content.is_empty()
        {
            let message = UserMessage { content, source: Source::Agent, envelope: None };
            session.queue_agent_events([Payload::UserMessage(message)]);
            self.mark_dirty(id);
        }
    }

    /// Logs the person's `input` in session `id` and in the rest of its family, then runs `step`.
    ///
    /// A session with no pending request gets it just before its next one, so that disk use does
    /// not grow with the number of finished subagents.
    pub(super) fn record_user_input(
        &mut self,
        id: &Arc<str>,
        input: UserInput,
        add_notices: bool,
        step: NextStep,
    ) {
        let Some(family) = self.sessions.get(id).map(|session| session.family.clone()) else {
            return;
        };
        let input = Arc::new(input);
        let mut busy_relatives = Vec::new();
        for (relative_id, relative) in &mut self.sessions {
            if relative.family != family || relative_id == id {
                continue;
            }
            if relative.inherited_inputs.len() >= MAX_INHERITED_INPUT_COUNT {
                let loss = UserInput::lost("too many messages arrived while the session was idle");
                relative.inherited_inputs = vec![Arc::new(loss)];
            }
            relative.inherited_inputs.push(input.clone());
            busy_relatives.extend((!relative.is_idle()).then(|| relative_id.clone()));
        }
        for relative in busy_relatives.iter().chain([id]) {
            self.flush_inherited_inputs(relative);
        }
        if let Some(operation) = self.build_input_operation(id, input, add_notices) {
            self.call_store_then(id, operation, Cause::UserInput, step);
        }
    }

    pub(super) fn flush_inherited_inputs(&mut self, id: &str) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        for input in mem::take(&mut session.inherited_inputs) {
            if let Some(operation) = self.build_input_operation(id, input, false) {
                self.call_store(id, operation);
            }
        }
    }

    fn build_input_operation(
        &mut self,
        id: &str,
        input: Arc<UserInput>,
        add_notices: bool,
    ) -> Option<LogOperation> {
        let session = self.sessions.get_mut(id)?;
        session.has_open_turn = true;
        let agent_events = session.take_agent_events();
        Some(LogOperation::RecordInput { agent_events, input, add_notices })
    }

    /// Session `id`, its subagents, and theirs.
    pub(super) fn list_session_tree(&self, id: &Arc<str>) -> Vec<Arc<str>> {
        let mut tree = vec![id.clone()];
        let mut index = 0;
        while let Some(parent) = tree.get(index).cloned() {
            let children = self
                .sessions
                .iter()
                .filter(|(child, session)| session.parent() == Some(&parent) && *child != id);
            tree.extend(children.map(|(child, _)| child.clone()));
            index += 1;
        }
        tree
    }

    /// Session `id`, its parent, and so on.
    pub(super) fn list_ancestors(&self, id: &str) -> impl Iterator<Item = &Conversation> {
        let get_parent = |session: &&Conversation| self.sessions.get(session.parent()?);
        std::iter::successors(self.sessions.get(id), get_parent).take(self.sessions.len())
    }

    /// Ends the turn of session `id`, whatever is still pending in it.
    pub(super) fn abandon_turn(&mut self, id: &str, reason: EndReason) {
        if let Some(session) = self.sessions.get_mut(id) {
            (session.prompt_count, session.end_reason) = (0, reason);
            session.requests.clear();
        }
        self.end_turn_if_idle(id);
    }

    /// Stops tracking session `id`, and closes its log so that another process can open it.
    pub(super) fn remove_session(&mut self, id: &str, reason: EndReason) {
        self.abandon_turn(id, reason);
        self.call_store(id, LogOperation::Close);
        self.sessions.remove(id);
    }
}
