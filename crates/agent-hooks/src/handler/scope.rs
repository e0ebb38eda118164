//! What the handlers of all events share.

use std::path::PathBuf;

use agent_tools::{
    CallContext,
    host_rules::{HostEnvironment, HostRules},
};
use approval_core::{CallId, Request, Session, ToolCall};

use crate::{
    approvals::Approvals,
    context::HookContext,
    conversation::build_excerpt,
    dialect::{CallOrigin, Dialect, Mode},
    error::HookError,
    input::{Call, Tool},
    open_calls::OpenCalls,
};

/// One hook call, apart from its session's log.
pub struct CallScope<'a> {
    pub context: &'a HookContext,
    pub dialect: &'a dyn Dialect,
    pub call: &'a Call,
    pub workspace: PathBuf,
}

/// One hook call with its session's log open.
pub struct Handler<'a> {
    pub scope: CallScope<'a>,
    pub session: Session,
}

impl CallScope<'_> {
    pub fn mode(&self) -> Mode {
        self.dialect.classify_mode(self.call.permission_mode.as_deref())
    }

    pub fn is_question_tool(&self, tool_name: &str) -> bool {
        tool_name == self.dialect.agent().question_tool()
    }

    pub fn build_request(&self, tool: &Tool, origin: CallOrigin) -> Request {
        let mut context = CallContext::new(&self.workspace);
        (context.directory, context.leaves_sandbox) =
            self.dialect.locate_call(self.context, self.call, tool, &self.workspace, origin);
        context.home_directory = self.context.environment.home_directory().map(Into::into);
        context.is_plan_mode = self.mode() == Mode::Planning;
        let mut request =
            self.dialect.agent().build_request(&tool.name, tool.input.clone(), &context);
        request.call_id.clone_from(&tool.call_id);
        if let Some(action) = &mut request.action {
            action.mode.clone_from(&self.call.permission_mode);
        }
        if tool.is_repaired {
            request.person_only.get_or_insert_with(|| "its input is not valid Unicode".into());
        }
        request
    }

    /// Reads the host's own rules and added directories, and applies them to `request`.
    pub fn apply_host_rules(&self, request: &mut Request) -> Option<HostRules> {
        let action = request.action.as_mut()?;
        let environment = &self.context.environment;
        let variables = environment.iter();
        let environment =
            HostEnvironment::new(environment.home_directory().map(Into::into), variables)
                .with_arguments(self.dialect.read_host_arguments(self.context, action));
        let rules = HostRules::load(self.dialect.rule_host(), action, &environment);
        action.additional_directories.extend_from_slice(rules.additional_directories());
        let added = self.dialect.find_added_directories(self.context, self.call, &self.workspace);
        action.additional_directories.extend(added);
        rules.restrict(request, &self.context.surroundings);
        Some(rules)
    }

    pub fn build_tool_call(&self, tool: &Tool, call_id: CallId) -> ToolCall {
        let arguments = build_excerpt(&self.dialect.serialize_input(tool, self.call));
        let mut call = ToolCall { call_id, name: tool.name.clone(), arguments };
        // The session masks once more, and the fingerprint must match what it logs.
        call.arguments = secret_detector::mask(&call.arguments).into_owned();
        call
    }
}

impl Handler<'_> {
    pub fn create_approvals(&self, origin: CallOrigin) -> Approvals {
        let CallScope { context, dialect, call, workspace } = &self.scope;
        Approvals::new(
            context,
            self.session.clone(),
            context.settings.for_workspace(workspace),
            dialect.build_model_factory(context, call, workspace),
            dialect.build_grant_check(context, call, origin),
            call.agent_id.is_some(),
        )
    }

    pub fn read_open_calls<R>(
        &self,
        callback: impl FnOnce(&OpenCalls) -> R,
    ) -> Result<R, HookError> {
        Ok(self.session.project(|calls: &mut OpenCalls| callback(calls))?)
    }
}
