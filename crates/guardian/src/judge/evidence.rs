//! Builds the one message that the judge reads: transcript, unreviewed edits, action and facts.

use std::{fmt::Display, path::Path};

use approval_core::{
    Directory, Event, FailureKind, Header, JournalError, Operation, PrecedentClass, Projection,
    RequestId, ReviewScope, Saved,
};
use model_providers::ModelError;
use precedents::{EditContent, MAX_DIFF_BYTES, UnreviewedEdit};
use review_evidence::{WorkspaceFiles, gather_facts};
use secret_detector::mask_may_hide_code;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    circuit_breaker::CircuitBreaker,
    record,
    transcript::{Omission, Transcript},
};
use crate::{
    case::Case,
    coverage::{self, ReviewCoverage},
    nested_rules::find_nested_restriction,
};

/// Maximum size of an action, as JSON. A larger one is never shown in part.
const MAX_ACTION_BYTES: usize = 96 << 10;

pub(super) struct Evidence {
    /// See [`Prompt::evidence`](model_providers::Prompt::evidence).
    pub parts: Vec<String>,
    /// Knows every file that `parts` shows.
    pub files: WorkspaceFiles,
    /// The most serious thing that the judge does not see.
    pub gap: Option<Gap>,
    /// What a grant would cover if the verdict sets a precedent.
    pub scope: ReviewScope,
}

/// Something that the judge does not see, with the reason. Later variants are more serious.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    /// High risk may not pass.
    Minor(String),
    /// Nothing may pass.
    Decisive(String),
    /// Edits that a precedent granted cannot be shown, so the person is asked at once.
    UnshownEdits(String),
}

/// All that the judge needs from the conversation, as one fold so that the log is replayed once.
#[derive(Serialize, Deserialize)]
struct History {
    transcript: Transcript,
    circuit_breaker: CircuitBreaker,
}

impl Projection for History {
    fn new(header: &Header) -> Self {
        Self { transcript: Transcript::new(header), circuit_breaker: CircuitBreaker::default() }
    }

    fn apply(&mut self, event: &Event) {
        self.transcript.apply(event);
        self.circuit_breaker.apply(event);
    }

    fn saved_as(&mut self) -> Option<(&'static str, &mut dyn Saved)> {
        Some((concat!("judge-2-", env!("CARGO_PKG_VERSION")), self))
    }
}

#[derive(Serialize)]
struct ActionRecord<'a> {
    tool: &'a str,
    operation: &'a Operation,
    #[serde(skip_serializing_if = "Value::is_null")]
    arguments: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    directory: &'a Directory,
    workspace: &'a Path,
    leaves_sandbox: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    runs_in_background: bool,
}

impl Evidence {
    /// Blocks on file I/O. Fails if the circuit breaker is open for `checked_model`.
    pub fn gather(
        case: &Case,
        id: RequestId,
        checked_model: Option<&str>,
    ) -> Result<Self, ModelError> {
        let action_json = serialize_action(case)?;
        let history = case.session.project(|history: &mut History| {
            checked_model.map_or(Ok(()), |model| history.circuit_breaker.check_model(model))?;
            Ok((history.transcript.render_pages(), history.transcript.omission()))
        });
        let (mut parts, omission) = history.map_err(to_log_error)??;
        let coverage = coverage::prepare_review(case).map_err(to_log_error)?;
        let mut files = WorkspaceFiles::new(&case.action, case.surroundings.clone());
        let mut gaps = Vec::new();
        match omission {
            Omission::None => {}
            Omission::Quoted => {
                gaps.push(Gap::Minor("the judge could not be shown all that you pasted".into()))
            }
            Omission::Typed => gaps.push(Gap::Decisive(
                "the judge could not be shown all that you wrote in this session".into(),
            )),
        }

        let masked_action = secret_detector::mask(&action_json);
        if masked_action != action_json {
            let reason = "a credential in the action was masked".to_owned();
            gaps.push(if mask_may_hide_code(&action_json) {
                Gap::Decisive(reason)
            } else {
                Gap::Minor(reason)
            });
        }
        let edits = render_edits(&coverage.edits, &mut files, &mut gaps);
        let facts = gather_facts(&case.action, &mut files);
        // The rules were applied before the review, but a script may have changed since.
        let rules = &case.settings.auto_approval.rules;
        let restriction = find_nested_restriction(
            &case.tool_name,
            &case.action,
            &facts.commands,
            rules,
            &case.surroundings,
        );
        gaps.extend(restriction.map(|finding| Gap::Decisive(finding.reason().to_owned())));
        gaps.extend(facts.missing_code.map(|missing| {
            Gap::Decisive(format!("the judge could not be shown the code that runs: {missing}"))
        }));
        for fact in facts
            .records
            .iter()
            .filter(|fact| fact["content"].as_str().is_some_and(mask_may_hide_code))
        {
            gaps.push(Gap::Decisive(format!(
                "a credential in {} was masked, and may hide code",
                fact["script"]
            )));
        }
        let facts: String = describe_precedent(&coverage)
            .iter()
            .chain(&facts.records)
            .map(record::encode_line)
            .collect();
        if let Some(last) = parts.last_mut() {
            let action = record::escape_delimiters(&masked_action);
            *last += &format!(
                "{edits}>>> ACTION START\n{action}\n>>> ACTION END\n>>> FACTS START\n{facts}>>> FACTS END\n"
            );
        }
        let scope = ReviewScope {
            precedent: coverage.scope,
            edits_through: coverage.edits.last().map(|edit| edit.seq),
            created: coverage.created_files,
            ..ReviewScope::new(id)
        };
        Ok(Self { parts, files, gap: gaps.into_iter().max(), scope })
    }
}

fn serialize_action(Case { tool_name, reason, action, .. }: &Case) -> Result<String, ModelError> {
    if action.operation == Operation::Other && action.arguments.is_null() {
        return Err(to_action_error("its arguments were not given"));
    }
    let json = serde_json::to_string(&ActionRecord {
        tool: tool_name,
        operation: &action.operation,
        arguments: &action.arguments,
        reason: reason.as_deref(),
        directory: &action.directory,
        workspace: &action.workspace,
        leaves_sandbox: action.leaves_sandbox,
        runs_in_background: action.runs_in_background,
    });
    let json = json.map_err(to_action_error)?;
    if json.len() > MAX_ACTION_BYTES {
        let (size, limit) = (json.len().div_ceil(1024), MAX_ACTION_BYTES >> 10);
        return Err(to_action_error(format!("it is too large ({size} KiB, over {limit})")));
    }
    Ok(json)
}

/// The `EDITS` frame, or nothing if there are no `edits`.
fn render_edits(
    edits: &[UnreviewedEdit],
    files: &mut WorkspaceFiles,
    gaps: &mut Vec<Gap>,
) -> String {
    let mut lines = String::new();
    let mut remaining_file_bytes = MAX_DIFF_BYTES;
    let mut shown_paths = Vec::new();
    for edit in edits {
        let names = edit
            .paths
            .iter()
            .map(|path| path.strip_prefix(files.root()).unwrap_or(path).to_string_lossy());
        let names = names.collect::<Vec<_>>().join(", ");
        let mut record = json!({"author": "tool_call", "path": names});
        let mut is_whole = true;
        match &edit.content {
            EditContent::Diff(diff) => record["diff"] = diff.as_str().into(),
            EditContent::Arguments(arguments) => {
                // Only the files can show such an edit.
                let mut text = arguments.clone();
                for path in edit.paths.iter().filter(|path| edit.is_by_precedent && path.exists()) {
                    if shown_paths.contains(&path) {
                        continue;
                    }
                    shown_paths.push(path);
                    match files.read_head(path, remaining_file_bytes) {
                        Ok(head) if head.omitted_bytes == 0 => {
                            remaining_file_bytes =
                                remaining_file_bytes.saturating_sub(head.text.len());
                            text += &format!("@@ the file as it is now @@\n{}", head.text);
                        }
                        _ => is_whole = false,
                    }
                }
                record["diff"] = text.into();
            }
            EditContent::Omitted => is_whole = false,
        }
        if !is_whole {
            record["omitted"] = true.into();
        }
        if edit.is_by_precedent && !is_whole {
            gaps.push(Gap::UnshownEdits(format!(
                "the judge cannot be shown the edits that this may run, which exceed {} KiB; check them yourself",
                MAX_DIFF_BYTES >> 10
            )));
        }
        lines += &record::encode_line(&record);
    }
    if lines.is_empty() { lines } else { format!(">>> EDITS START\n{lines}>>> EDITS END\n") }
}

/// Tells the judge which classes a precedent would cover.
fn describe_precedent(coverage: &ReviewCoverage) -> Option<Value> {
    let to_name = |class: &PrecedentClass| match class {
        PrecedentClass::Edit => "edit",
        PrecedentClass::Commit => "commit",
        PrecedentClass::RemoteRead => "remote-read",
        PrecedentClass::Run { .. } => "run",
    };
    let mut names: Vec<_> = coverage.scope.as_ref()?.classes.iter().map(to_name).collect();
    names.dedup();
    let mut record = json!({"author": "host", "precedent_classes": names});
    if coverage.has_background_command {
        record["background_command_started"] = true.into();
    }
    Some(record)
}

fn to_log_error(error: JournalError) -> ModelError {
    ModelError::new(
        FailureKind::Interrupted,
        format!("the judge cannot read the session's log: {error}"),
    )
}

fn to_action_error(cause: impl Display) -> ModelError {
    let message = format!("the judge cannot be shown the whole action: {cause}; check it yourself");
    ModelError::new(FailureKind::TooLarge, message)
}
