//! `countersign init`: a first settings file, and each host's configuration.

mod dsh;
mod editor;
pub mod hooks;
mod opencode;

use std::{
    env, fs,
    io::{self, Write},
    process::ExitCode,
};

use agent_hooks::Host as HookHost;
use anyhow::{Context, ensure};
use approval_core::text;
use approval_settings::{SETTINGS_TEMPLATE, replace_file};
use host_setup::{Edit, Editor, JsonFile, Setup};

use crate::app::App;

/// The hosts, as a hint to the user.
pub const HOST_NAMES: &str = "zed|jetbrains|claude-code|codex|qwen|opencode|dsh";

/// Write a commented settings file, and show, apply or undo a host's configuration
///
/// An existing settings file is left as it is. A host's configuration is only shown unless you pass
/// --apply, which makes a backup, keeps all that is there, comments included, and can be run twice.
#[derive(clap::Args)]
pub struct Args {
    /// The editor or terminal agent to set up
    host: Option<Host>,
    /// Make the change
    #[arg(long, requires = "host", conflicts_with = "undo")]
    apply: bool,
    /// Remove what --apply added
    #[arg(long, requires = "host")]
    undo: bool,
    /// For Claude Code and Qwen Code: also set the permission mode in which Countersign is the reviewer
    #[arg(long, requires = "apply")]
    set_mode: bool,
    /// For Claude Code and Codex: only print the hooks for the administrator's settings
    #[arg(long, requires = "host", conflicts_with_all = ["apply", "undo"])]
    managed: bool,
    /// For dsh: the profile that gets the plugin
    #[arg(long, default_value = "web")]
    profile: String,
    /// For an editor: the agent's command. Default: the editor's custom agents, else known agents on PATH
    #[arg(last = true, requires = "host")]
    agent: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Host {
    /// The Zed editor
    Zed,
    /// JetBrains IDEs
    Jetbrains,
    /// Claude Code in a terminal
    ClaudeCode,
    /// Codex in a terminal
    Codex,
    /// Qwen Code in a terminal
    Qwen,
    /// OpenCode in a terminal
    Opencode,
    /// DeepSeek Harness
    Dsh,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Show,
    Apply,
    Undo,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        args.agent.is_empty() || matches!(args.host, Some(Host::Zed | Host::Jetbrains)),
        "only an editor takes an agent's command: omit what follows `--`"
    );
    ensure!(
        !args.set_mode || matches!(args.host, Some(Host::ClaudeCode | Host::Qwen)),
        "--set-mode is only for claude-code and qwen"
    );
    let (app, output) = (App::new()?, &mut io::stdout());
    let setup = create_setup(&app)?;
    if args.managed {
        match args.host {
            Some(Host::ClaudeCode) => hooks::print_managed(HookHost::ClaudeCode, &setup, output)?,
            Some(Host::Codex) => hooks::print_managed(HookHost::Codex, &setup, output)?,
            _ => anyhow::bail!("--managed is only for claude-code and codex"),
        }
        return Ok(ExitCode::SUCCESS);
    }
    let mode = match (args.apply, args.undo) {
        (_, true) => Mode::Undo,
        (true, _) => Mode::Apply,
        _ => Mode::Show,
    };
    if mode != Mode::Undo {
        create_settings_file(&app, output)?;
    }
    let configure_hooks =
        |host| hooks::configure(host, &setup, mode, args.set_mode, &mut io::stdout());
    let result = match args.host {
        Some(Host::Zed) => editor::configure(Editor::Zed, &setup, mode, &args.agent, output),
        Some(Host::Jetbrains) => {
            editor::configure(Editor::JetBrains, &setup, mode, &args.agent, output)
        }
        Some(Host::ClaudeCode) => configure_hooks(HookHost::ClaudeCode),
        Some(Host::Codex) => configure_hooks(HookHost::Codex),
        Some(Host::Qwen) => configure_hooks(HookHost::Qwen),
        Some(Host::Opencode) => opencode::configure(&setup, mode, output),
        Some(Host::Dsh) => {
            dsh::configure(&setup, mode, &app.home.dsh_plugin(), &args.profile, output)
        }
        None => Ok(writeln!(output, "Next: countersign init {HOST_NAMES}")?),
    };
    result.map_err(|error| match error.downcast_ref() {
        Some(host_setup::Error::InvalidFile { .. }) => {
            anyhow::anyhow!("{error:#}; the file is unchanged, correct it first")
        }
        _ => error,
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn create_setup(app: &App) -> anyhow::Result<Setup> {
    let canonical = env::current_exe()
        .and_then(fs::canonicalize)
        .context("cannot find this program's own path")?;
    // A link on PATH remains valid after an upgrade, while its target may not.
    let links = which::which_all("countersign").into_iter().flatten();
    let link = links
        .filter(|link| link.is_absolute())
        .find(|link| link.canonicalize().is_ok_and(|target| target == canonical));
    Ok(Setup::new(app.environment.clone(), link.unwrap_or(canonical))?)
}

/// If the file has disappeared, the defaults would drop its restrictions, so it is restored.
fn create_settings_file(app: &App, output: &mut impl Write) -> anyhow::Result<()> {
    let path = &app.home.settings;
    if path.symlink_metadata().is_ok() {
        return Ok(writeln!(output, "Kept your settings in {}", path.display())?);
    }
    let snapshot = app.settings.read_snapshot().filter(|bytes| !bytes.is_empty());
    let (text, message) = match &snapshot {
        Some(bytes) => (String::from_utf8_lossy(bytes), "Restored your last settings to"),
        None => (SETTINGS_TEMPLATE.into(), "Wrote the default settings to"),
    };
    replace_file(path, &text).with_context(|| format!("cannot write {path:?}"))?;
    Ok(writeln!(output, "{message} {}", path.display())?)
}

/// Prints or saves the edits to `file`, as `mode` says. Returns whether the file was written.
fn finish_edit(
    file: &JsonFile,
    edit: &Edit,
    mode: Mode,
    output: &mut impl Write,
) -> anyhow::Result<bool> {
    let path = file.path().display();
    let is_modified = file.is_modified() || mode != Mode::Undo && file.has_unsupported_bom();
    let is_saved = is_modified && mode != Mode::Show;
    let backup = if is_saved { file.save()? } else { None };
    match (mode, is_modified) {
        (Mode::Show, true) => {
            let entries = format!("{:#}", edit.entries);
            let entries = text::visible(&entries);
            writeln!(output, "Add this to {path}, or run this again with --apply:\n{entries}")?;
        }
        (Mode::Apply, true) => {
            writeln!(output, "Updated {path}. To take it back, run this again with --undo.")?;
        }
        (Mode::Show | Mode::Apply, false) => writeln!(output, "Already set up in {path}")?,
        (Mode::Undo, true) => writeln!(output, "Removed Countersign from {path}")?,
        (Mode::Undo, false) => writeln!(output, "Nothing to undo in {path}")?,
    }
    if let Some(backup) = backup {
        writeln!(output, "The previous contents are in {}", backup.display())?;
    }
    for name in &edit.preserved {
        let advice =
            if mode == Mode::Undo { " Remove it yourself if you no longer need it." } else { "" };
        writeln!(output, "Kept the entry {name:?}, which you wrote or changed.{advice}")?;
    }
    Ok(is_saved)
}
