//! Applies one row of a table to a tool's input.

use std::path::PathBuf;

use approval_core::{Action, Change, ChangeKind, Directory, Operation, Request, ToolCategory};
use serde_json::Value;

use crate::{
    context::CallContext,
    patch::list_patched_files,
    paths::{
        find_literal_prefix, list_interpretations, may_expand, pattern_may_escape,
        resolve_directories,
    },
    tool::{HumanOnlyReason, Keys, Tool},
};

/// Arguments with which a search tool filters file names.
const FILTER_KEYS: Keys = &["glob", "include", "include_pattern"];
/// Arguments that start a command in the background.
const BACKGROUND_KEYS: Keys = &["run_in_background", "is_background", "background"];

/// What a tool call would do.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interpretation {
    /// The action. It is present even when only a person may grant it, so that deny rules apply.
    pub action: Action,
    /// Why only a person may grant the call, if that is so.
    pub human_only: Option<HumanOnlyReason>,
    /// Why approval is needed, for the judge and the person.
    pub reason: Option<String>,
}

impl Interpretation {
    /// A call that performs `operation` in the circumstances that `context` describes.
    pub fn new(operation: Operation, arguments: Value, context: &CallContext) -> Self {
        let action = Action {
            arguments,
            directory: context.directory.clone(),
            leaves_sandbox: context.leaves_sandbox,
            additional_directories: context.additional_directories.clone(),
            ..Action::new(Operation::Other, &context.workspace)
        };
        let reason = context
            .is_plan_mode
            .then(|| "The session is in plan mode, where nothing is to be changed.".to_owned());
        let mut interpretation = Self { action, human_only: None, reason };
        interpretation.set_operation(operation, context);
        interpretation
    }

    /// Leaves the call to a person. An earlier reason takes precedence.
    pub fn require_human(&mut self, reason: HumanOnlyReason) {
        self.human_only.get_or_insert(reason);
    }

    /// The request to put to the approval service.
    pub fn into_request(self, tool_name: impl Into<String>) -> Request {
        Request {
            reason: self.reason,
            person_only: self.human_only.map(|reason| reason.to_string()),
            ..Request::about(tool_name, self.action)
        }
    }

    /// The paths that a file operation names.
    pub(crate) fn list_paths(&self) -> Vec<&PathBuf> {
        match &self.action.operation {
            Operation::Read { paths } | Operation::List { paths } => paths.iter().collect(),
            Operation::Edit { changes } => changes.iter().map(|change| &change.path).collect(),
            Operation::Shell { .. } | Operation::Other => Vec::new(),
        }
    }

    fn set_operation(&mut self, operation: Operation, context: &CallContext) {
        if context.is_plan_mode && matches!(operation, Operation::Edit { .. }) {
            self.require_human(HumanOnlyReason::EditInPlanMode);
        }
        self.action.operation = operation;
        // An absolute path means the same in every working directory.
        let paths = self.list_paths();
        let is_anchored = !paths.is_empty() && paths.iter().all(|path| path.is_absolute());
        if is_anchored && !matches!(self.action.directory, Directory::Known(_)) {
            self.action.directory = Directory::Known(context.workspace.clone());
        }
    }
}

/// Interprets `input` as the arguments of `tool`.
pub fn interpret(tool: Tool, input: Value, context: &CallContext) -> Interpretation {
    let mut reader = InputReader {
        input: &input,
        context,
        result: Interpretation::new(Operation::Other, Value::Null, context),
    };
    let operation = reader.read_operation(tool);
    let mut interpretation = reader.result;
    match operation {
        Ok(operation) => interpretation.set_operation(operation, context),
        Err(reason) => interpretation.require_human(reason),
    }
    interpretation.action.arguments = input;
    interpretation
}

/// Whether a flag in a tool's input is set. Hosts coerce strings and numbers, so only `false` is unset.
pub fn is_flag_set(flag: &Value) -> bool {
    !matches!(flag, Value::Null | Value::Bool(false))
}

struct InputReader<'a> {
    input: &'a Value,
    context: &'a CallContext,
    result: Interpretation,
}

impl<'a> InputReader<'a> {
    fn read_operation(&mut self, tool: Tool) -> Result<Operation, HumanOnlyReason> {
        Ok(match tool {
            Tool::Shell { directory } => {
                self.read_process_options(directory);
                Operation::Shell { command: self.require_text(&["command"])?.to_owned() }
            }
            Tool::ShellInput { text, directory } => {
                self.read_process_options(directory);
                let text = self.find_text(text)?.ok_or(HumanOnlyReason::NoAction)?.to_owned();
                self.categorize(ToolCategory::ShellInput { text })
            }
            Tool::Read { path } => {
                let path = self.require_text(path)?;
                Operation::Read { paths: self.expand_path(path) }
            }
            Tool::Search { path } => {
                let mut filters = FILTER_KEYS.iter().filter_map(|key| self.input[key].as_str());
                if filters.any(pattern_may_escape) {
                    self.result.require_human(HumanOnlyReason::Ambiguous);
                }
                Operation::Read { paths: self.read_search_roots(path)? }
            }
            Tool::Glob { path } => self.read_glob(path)?,
            Tool::List { path } => Operation::List { paths: self.read_search_roots(path)? },
            Tool::Write { path } => {
                let path = self.require_text(path)?;
                self.build_edit([(path, ChangeKind::Write)])
            }
            Tool::Patch { text } => {
                let files = list_patched_files(self.require_text(text)?);
                self.build_edit(files.ok_or(HumanOnlyReason::Ambiguous)?)
            }
            Tool::WebFetch { text } => {
                // The category is set first, so that a rule for the whole tool applies to any input.
                self.categorize(ToolCategory::WebFetch { urls: Vec::new() });
                let text = self.require_text(text)?;
                let urls = text.split_whitespace().filter(|word| word.contains("://"));
                let mut urls: Vec<String> = urls.map(str::to_owned).collect();
                if urls.is_empty() || self.input["url"] == text {
                    urls = vec![text.to_owned()];
                }
                self.categorize(ToolCategory::WebFetch { urls })
            }
            Tool::WebSearch => self.categorize(ToolCategory::WebSearch),
            Tool::HumanOnly(reason) => return Err(reason),
            Tool::Other if self.input.is_object() => Operation::Other,
            Tool::Other => return Err(HumanOnlyReason::NoAction),
        })
    }

    fn categorize(&mut self, category: ToolCategory) -> Operation {
        self.result.action.category = Some(category);
        Operation::Other
    }

    fn read_process_options(&mut self, directory_keys: Keys) {
        let values = directory_keys.iter().map(|key| &self.input[key]);
        let names = values.filter(|value| !value.is_null() && *value != "").map(Value::as_str);
        self.result.action.directory = resolve_directories(&self.context.directory, names);
        self.result.action.runs_in_background =
            BACKGROUND_KEYS.iter().any(|key| is_flag_set(&self.input[key]));
    }

    fn read_glob(&mut self, path_keys: Keys) -> Result<Operation, HumanOnlyReason> {
        let pattern = self.require_text(&["pattern"])?;
        let mut paths = self.read_search_roots(path_keys)?;
        if pattern_may_escape(pattern) {
            return Ok(Operation::Other);
        }
        if let Some(prefix) = find_literal_prefix(pattern) {
            paths.iter_mut().for_each(|path| path.push(prefix));
        }
        Ok(Operation::List { paths })
    }

    fn read_search_roots(&mut self, keys: Keys) -> Result<Vec<PathBuf>, HumanOnlyReason> {
        let root = self.find_text(keys)?.filter(|root| !root.is_empty()).unwrap_or(".");
        Ok(self.expand_path(root))
    }

    fn build_edit(&mut self, files: impl IntoIterator<Item = (&'a str, ChangeKind)>) -> Operation {
        let mut changes = Vec::new();
        for (text, kind) in files {
            changes.extend(self.expand_path(text).into_iter().map(|path| Change { path, kind }));
        }
        Operation::Edit { changes }
    }

    fn expand_path(&mut self, text: &str) -> Vec<PathBuf> {
        if may_expand(text) {
            self.result.require_human(HumanOnlyReason::Ambiguous);
        }
        list_interpretations(text, self.context)
    }

    /// An optional argument. A value of another type is an error, not an absent argument.
    fn find_text(&mut self, keys: Keys) -> Result<Option<&'a str>, HumanOnlyReason> {
        let input = self.input;
        let mut values = keys.iter().map(|key| &input[key]).filter(|value| !value.is_null());
        let Some(value) = values.next() else { return Ok(None) };
        // Each release of the agent reads one of the keys, and the call does not say which.
        if values.any(|other| other != value) {
            self.result.require_human(HumanOnlyReason::Ambiguous);
        }
        value.as_str().map(Some).ok_or(HumanOnlyReason::NoAction)
    }

    fn require_text(&mut self, keys: Keys) -> Result<&'a str, HumanOnlyReason> {
        let text = self.find_text(keys)?;
        text.filter(|text| !text.trim().is_empty()).ok_or(HumanOnlyReason::NoAction)
    }
}
