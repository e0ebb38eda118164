//! Checks Countersign's own files.

use std::path::Path;

use approval_core::{ApprovalPolicy, Header, text};
use approval_settings::{Layer, MANAGED_SETTINGS_PATH, ResolvedSettings};
use itertools::Itertools;
use rayon::prelude::*;
use session_log::{Store, SystemAmbient};

use super::report::Report;
use crate::app::App;

const SETTINGS: &str = "settings";
const LOGS: &str = "logs";

pub fn check_settings(app: &App, workspace: &Path, report: &mut Report) -> ResolvedSettings {
    let mut settings = app.settings.for_workspace(workspace);
    // The current directory is often not a workspace, so this is not a failure.
    if let Err(error) = settings.check_location() {
        report.add_note(
            SETTINGS,
            format_args!("nothing is auto-approved in {}: {error}", workspace.display()),
        );
        settings = app.settings.clone();
    }
    let (resolved, path) = (settings.resolve(), app.home.settings.display());
    match &resolved.error {
        Some(error) if !resolved.file_exists && error.path.as_ref() == Some(&app.home.settings) => {
            report.add_failure(SETTINGS, error, "`countersign init` restores the last valid settings; until then nothing is auto-approved");
        }
        Some(error) => report.add_failure(
            SETTINGS,
            error,
            "correct the file; until then nothing is auto-approved",
        ),
        None if resolved.file_exists => report.add_success(SETTINGS, path),
        None => report.add_success(
            SETTINGS,
            format_args!("the defaults; `countersign init` writes them to {path}"),
        ),
    }
    if resolved.error.is_none() && Path::new(MANAGED_SETTINGS_PATH).exists() {
        report.add_success(SETTINGS, format_args!("the managed layer is {MANAGED_SETTINGS_PATH}"));
    }
    print_values(&resolved, report);

    let (approval, auto_approval) = (&resolved.file.approval, &resolved.file.auto_approval);
    for (applies, note) in [
        (
            approval.policy == ApprovalPolicy::Never,
            "the policy is `never`: every request is rejected",
        ),
        (!auto_approval.enabled, "Auto is off: only you can approve"),
        (
            auto_approval.shadow && auto_approval.enabled,
            "shadow mode is on: reviews are recorded, and you are always asked",
        ),
    ] {
        if applies {
            report.add_note(SETTINGS, note);
        }
    }
    let overridden = resolved.list_overridden_keys();
    if !overridden.is_empty() {
        report.add_note(
            SETTINGS,
            format_args!("the managed layer overrides your {}", overridden.join(", ")),
        );
    }
    for key in resolved.file.projects.keys() {
        if !settings.locate_project(key).is_some_and(|directory| directory.is_dir()) {
            report.add_note(
                SETTINGS,
                format_args!(
                    "the project {key:?} is not a directory, so its settings apply nowhere"
                ),
            );
        }
    }
    resolved
}

/// Prints each value and rule with its layer. While a file is broken, only the restrictions apply.
fn print_values(resolved: &ResolvedSettings, report: &Report) {
    const MAX_VALUE_BYTES: usize = 100;
    let values = resolved.list_values().into_iter().filter(|value| match value.layer {
        Layer::Default => resolved.error.is_none() && !value.value.is_null(),
        _ => true,
    });
    let values = values.map(|value| (value.key, value.value.to_string(), value.layer));
    let rules = resolved.list_rules().into_iter().map(|rule| {
        let key = format!("auto-approval.rules.{}", rule.list.as_str());
        (key, format!("{:?}", rule.rule.as_str()), rule.layer)
    });
    let lines = values.chain(rules).map(|(key, value, layer)| {
        format!(
            "{key}: {} ({layer})",
            text::visible_line(&text::clip(&secret_detector::mask(&value), MAX_VALUE_BYTES))
        )
    });
    let lines = lines.collect_vec().join("\n");
    if !lines.is_empty() {
        report.add_success("values", lines);
    }
}

pub fn check_logs(app: &App, report: &mut Report) {
    const MAX_LISTED_LOGS: usize = 10;
    let (store, id) = (&app.store, SystemAmbient::fresh_session_id());
    let created = store.create(Header::new(id.clone(), store.now())).map(drop);
    if let Err(error) = created.and_then(|()| store.remove(&id)) {
        let fix = "make the directory writable, free some space, or set COUNTERSIGN_HOME; until then nothing is granted";
        return report.add_failure(LOGS, anyhow::Error::from(error), fix);
    }
    let paths = store.walk().collect_vec();
    let log_count = paths.len();
    let errors: Vec<String> = paths
        .into_par_iter()
        .filter_map(|path| {
            let verify_log = |path| -> anyhow::Result<()> {
                session_log::verify(&path)?;
                // A session cannot resume from a log that it cannot append to.
                rustix::fs::access(&path, rustix::fs::Access::WRITE_OK)
                    .map_err(|error| anyhow::anyhow!("cannot write {path:?}: {error}"))
            };
            path.map_err(Into::into).and_then(verify_log).err().map(|error| format!("{error:#}"))
        })
        .collect();
    if errors.is_empty() {
        let root = store.root().display();
        return report.add_success(
            LOGS,
            format_args!("{root} can be written, and its logs are intact ({log_count})"),
        );
    }
    let listed = errors.iter().sorted().take(MAX_LISTED_LOGS).join("\n");
    report.add_failure(
        LOGS,
        format_args!("unusable logs: {} of {log_count}\n{listed}", errors.len()),
        "restore or move each one away (`countersign log verify` lists all); until then nothing is granted in its session",
    );
}
