//! Applies a session's precedents to one request. Every function here blocks on file I/O.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use approval_core::{Action, JournalError, Operation, PrecedentScope, RequestId, Session, text};
use command_screen::{ScreenLevel, Surroundings};
use precedents::{
    Classification, Precedents, UnreviewedEdit, classify_action, hash_text, hash_workspace,
    is_path_hashed,
};
use review_evidence::{WorkspaceFiles, gather_facts};

use crate::case::Case;

/// Maximum size of the list of unreviewed files in a referral.
const MAX_PATH_LIST_BYTES: usize = 500;

/// A precedent that covers a request.
pub(crate) struct Covering {
    /// The request whose review set it.
    pub review_id: RequestId,
    pub created_files: Vec<PathBuf>,
}

/// What precedents add to a review.
pub(crate) struct ReviewCoverage {
    /// What the review would cover if it set a precedent.
    pub scope: Option<PrecedentScope>,
    pub created_files: Vec<PathBuf>,
    /// The unreviewed edits, if the action can run them.
    pub edits: Vec<UnreviewedEdit>,
    pub has_background_command: bool,
}

/// Whether `action` could run an edit that a precedent granted and no review has seen.
pub(crate) fn needs_edit_review(
    session: &Session,
    tool_name: &str,
    action: &Action,
    surroundings: &Surroundings,
) -> bool {
    if !precedents::may_run_code(tool_name, action)
        || session.with_state(|state| state.last_precedent_edit().is_none())
    {
        return false;
    }
    let result = session.project(|fold: &mut Precedents| fold.has_unreviewed_precedent_edit());
    let has_edits = result.inspect_err(trace_fold_error).unwrap_or(true);
    has_edits && classify_action(tool_name, action, None, surroundings).can_run_code
}

/// The files of the unreviewed edits that precedents granted, for a person.
pub(crate) fn format_unreviewed_paths(session: &Session, workspace: &Path) -> String {
    let paths = session.project(|fold: &mut Precedents| {
        let edits = fold.unreviewed_edits().iter().filter(|edit| edit.is_by_precedent);
        edits.flat_map(|edit| edit.paths.clone()).collect::<BTreeSet<_>>()
    });
    let paths = paths.inspect_err(trace_fold_error).unwrap_or_default();
    let names =
        paths.iter().map(|path| path.strip_prefix(workspace).unwrap_or(path).to_string_lossy());
    text::clip(&names.collect::<Vec<_>>().join(", "), MAX_PATH_LIST_BYTES).into_owned()
}

pub(crate) fn find_covering_precedent(case: &Case) -> Option<Covering> {
    if !case.settings.auto_approval.precedents {
        return None;
    }
    let classification = classify_case(case);
    if classification.classes.is_empty() {
        return None;
    }
    let has_candidates =
        case.session.project(|fold: &mut Precedents| fold.has_candidates(&classification));
    if !has_candidates.inspect_err(trace_fold_error).ok()? {
        return None;
    }
    let settings = case.settings.compute_hash();
    let workspace_state = compute_workspace_state(case, &classification);
    let review_id = case.session.project(|fold: &mut Precedents| {
        fold.find_precedent(&case.action, &classification, &settings, workspace_state.as_deref())
            .cloned()
    });
    let review_id = review_id.inspect_err(trace_fold_error).ok()??;
    Some(Covering { review_id, created_files: classification.created_files })
}

/// Call before the evidence is gathered, so that a change during the review ends a run precedent.
pub(crate) fn prepare_review(case: &Case) -> Result<ReviewCoverage, JournalError> {
    let classification = classify_case(case);
    let (classes, edits, has_background_command) =
        case.session.project(|fold: &mut Precedents| {
            let edits = if classification.can_run_code { fold.unreviewed_edits() } else { &[] };
            (
                fold.list_classes(&classification).to_vec(),
                edits.to_vec(),
                fold.has_background_command(),
            )
        })?;
    let scope = (!classes.is_empty()).then(|| PrecedentScope {
        classes,
        settings: case.settings.compute_hash(),
        workspace_state: compute_workspace_state(case, &classification),
    });
    Ok(ReviewCoverage {
        scope,
        created_files: classification.created_files,
        edits,
        has_background_command,
    })
}

fn classify_case(case: &Case) -> Classification {
    let mut classification =
        classify_action(&case.tool_name, &case.action, case.get_sandbox(), &case.surroundings);
    let settings = &case.settings.auto_approval;
    // A precedent for a command relies on the screen's proof of the parts around it.
    let lacks_proof = settings.screen == ScreenLevel::Off
        && matches!(case.action.operation, Operation::Shell { .. });
    if !settings.precedents || settings.shadow || lacks_proof {
        classification.classes.clear();
        classification.created_files.clear();
    }
    classification
}

fn compute_workspace_state(case: &Case, classification: &Classification) -> Option<String> {
    if !classification.has_run_class() {
        return None;
    }
    let workspace = &case.action.workspace;
    let mut state = hash_workspace(workspace)?;
    // A script that the command runs may lie among build output, or in an added directory.
    let facts = gather_facts(
        &case.action,
        &mut WorkspaceFiles::new(&case.action, case.surroundings.clone()),
    );
    for record in &facts.records {
        if record["script"].as_str().is_some_and(|path| !is_path_hashed(workspace, Path::new(path)))
        {
            state = hash_text(&format!("{state}{record}"));
        }
    }
    facts.missing_code.is_none().then_some(state)
}

fn trace_fold_error(error: &JournalError) {
    tracing::warn!(%error, "cannot fold the session's precedents");
}
