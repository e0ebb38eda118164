//! Which classes of precedent an action needs. The host decides this, never the model.

mod edit;
mod git;
mod github;
mod run;

use approval_core::{Action, Operation, PrecedentClass, SandboxMode};
use command_screen::{Rules, Surroundings, find_unproven_parts};

use crate::{
    classification::Classification,
    effects::{Effects, may_run_code},
};

/// Classifies a call of `tool_name`. `sandbox` is the session's override. Blocks on file I/O.
pub fn classify_action(
    tool_name: &str,
    action: &Action,
    sandbox: Option<SandboxMode>,
    surroundings: &Surroundings,
) -> Classification {
    // A directory that was added for reads is not the workspace.
    let has_added_directories = !action.additional_directories.is_empty();
    let narrowed = has_added_directories
        .then(|| Action { additional_directories: Vec::new(), ..action.clone() });
    let action = narrowed.as_ref().unwrap_or(action);
    let mut classification = match &action.operation {
        Operation::Edit { changes } => edit::classify_changes(action, changes, surroundings),
        Operation::Shell { command } => classify_command(action, command, surroundings),
        _ => Classification {
            can_run_code: may_run_code(tool_name, action),
            ..Classification::default()
        },
    };
    let is_write =
        |class: &PrecedentClass| matches!(class, PrecedentClass::Edit | PrecedentClass::Commit);
    let is_forbidden_write =
        sandbox == Some(SandboxMode::ReadOnly) && classification.classes.iter().any(is_write);
    // The log holds a credential masked, so a later review could not be shown this action.
    let has_credential = || {
        let texts = [action.summary(), action.arguments.to_string()];
        texts.iter().any(|text| secret_detector::mask(text) != **text)
    };
    if is_forbidden_write
        || action.runs_in_background
        || (!classification.classes.is_empty() && has_credential())
    {
        classification.classes.clear();
    }
    classification
}

fn classify_command(action: &Action, command: &str, surroundings: &Surroundings) -> Classification {
    let unclassified = Classification { can_run_code: true, ..Classification::default() };
    if Effects::of_command(command).runs_in_background {
        return unclassified;
    }
    let Some(parts) = find_unproven_parts(action, &Rules::default(), surroundings) else {
        return Classification {
            classes: Vec::from_iter(run::classify_exact_text(action, command)),
            ..unclassified
        };
    };
    let (mut classes, mut run_parts) = (Vec::new(), Vec::new());
    for part in &parts {
        let class = match part.words.first().map_or("", String::as_str) {
            "git" => git::classify_git(part, action, surroundings),
            "gh" => github::is_remote_read(part, action, surroundings)
                .then_some(PrecedentClass::RemoteRead),
            "mkdir" => edit::creates_ordinary_directories(part, action, surroundings)
                .then_some(PrecedentClass::Edit),
            _ => {
                run_parts.push(part);
                continue;
            }
        };
        let Some(class) = class else { return unclassified };
        if !classes.contains(&class) {
            classes.push(class);
        }
    }
    let can_run_code = !run_parts.is_empty() || classes.contains(&PrecedentClass::Commit);
    let Some(run_classes) = run::classify_parts(&run_parts, action, command) else {
        return unclassified;
    };
    classes.extend(run_classes);
    Classification { classes, can_run_code, ..Classification::default() }
}
