//! `init claude-code`, `init codex` and `init qwen`.

use std::{env, io::Write, path::Path};

use agent_hooks::Host;
use anyhow::Context;
use approval_core::text;
use host_setup::{
    CLAUDE_MANAGED_SETTINGS_PATH, CODEX_REQUIREMENTS_PATH, HookFile, HostSettings, PermissionMode,
    ReviewCoverage, Setup,
};

use super::{Mode, finish_edit};

pub(super) fn configure(
    host: Host,
    setup: &Setup,
    mode: Mode,
    set_mode: bool,
    output: &mut impl Write,
) -> anyhow::Result<()> {
    let hooks = HookFile::read(host, setup)?;
    let file = hooks.file();
    if mode == Mode::Undo {
        return finish_edit(file, &hooks.remove_hooks(), mode, output).map(drop);
    }
    let edit = hooks.add_hooks()?;
    if set_mode {
        HostSettings::set_recommended_mode(host, file)?;
    }
    let workspace = env::current_dir().context("cannot find the current directory")?;
    let settings = HostSettings::read(host, file, &workspace)?;
    finish_edit(file, &edit, mode, output)?;
    let message = describe_permission_mode(host, &settings.get_permission_mode(), file.path());
    writeln!(output, "{}", text::visible(&message))?;
    if let Some(blocker) = settings.find_hook_blocker() {
        writeln!(
            output,
            "The hooks do not run until you remove {} from {:?}.",
            blocker.key, blocker.source
        )?;
    }
    if host == Host::Codex {
        writeln!(
            output,
            "Codex runs a new or changed hook only once you trust it: start codex and use /hooks."
        )?;
    }
    Ok(())
}

/// Says what Countersign does in `mode` and, unless it is the reviewer, the change that makes it so.
pub fn describe_permission_mode(host: Host, mode: &PermissionMode, user_file: &Path) -> String {
    let PermissionMode { key, name, recommended, .. } = mode;
    let origin = match &mode.source {
        Some(path) => format!("{key} in {}", path.display()),
        None => "the host's default".to_owned(),
    };
    let status = format!("The permission mode is {name:?} ({origin})");
    let effect = match mode.coverage {
        ReviewCoverage::Full => {
            return format!("{status}, so Countersign reviews each action that would prompt you.");
        }
        ReviewCoverage::ExceptEdits => "in which the host accepts file edits without a review",
        ReviewCoverage::None => "in which Countersign only restricts and records",
        ReviewCoverage::Unknown => "which is not a known mode; the host may ignore that file",
    };
    let change = match &mode.source {
        Some(path) if path != user_file => format!("set {key} to {recommended:?} in that file"),
        _ => format!(
            "run `countersign init {} --apply --set-mode`, which sets {key} to {recommended:?}",
            host.name()
        ),
    };
    format!("{status}, {effect}.\nTo make Countersign the reviewer, {change}.")
}

/// Prints the entries alone on standard output, so that they can be redirected to a file.
pub(super) fn print_managed(
    host: Host,
    setup: &Setup,
    output: &mut impl Write,
) -> anyhow::Result<()> {
    let mut entries = HookFile::build_managed_entries(host, setup)?;
    let (path, entries) = if host == Host::Codex {
        // Otherwise a user can turn all hooks off.
        entries["features"] = serde_json::json!({"hooks": true});
        (CODEX_REQUIREMENTS_PATH, toml::to_string(&entries)?)
    } else {
        (CLAUDE_MANAGED_SETTINGS_PATH, format!("{entries:#}\n"))
    };
    writeln!(
        std::io::stderr(),
        "Merge this into {path}. Every user must be able to run {}.",
        setup.program
    )?;
    Ok(output.write_all(entries.as_bytes())?)
}
