//! Checks that each configured host would call Countersign.

use std::path::Path;

use agent_hooks::{HookEntry, Host};
use approval_settings::{Environment, Home};
use host_setup::{
    CodexConfig, Editor, Error, HookFile, HostSettings, InstalledHook, OpenCodePlugin,
    PluginStatus, ReviewCoverage, Setup, query_trusted_hooks,
};
use itertools::Itertools;

use super::report::Report;
use crate::{
    app::App,
    init::{HOST_NAMES, hooks::describe_permission_mode},
};

pub fn check_hosts(app: &App, setup: &Setup, workspace: &Path, report: &mut Report) {
    let mut is_any_configured = app.home.dsh_plugin().exists();
    if is_any_configured {
        report.add_note("dsh", "the plugin is unpacked; `dsh plugin --profile NAME list` shows whether a profile has it");
    }
    let mut record_result =
        |name: &str, result: Result<bool, Error>, report: &mut Report| match result {
            Ok(is_configured) => is_any_configured |= is_configured,
            Err(error) => report.add_failure(
                name,
                anyhow::Error::from(error),
                format_args!("correct it, then run `countersign init {name}`"),
            ),
        };
    for editor in [Editor::Zed, Editor::JetBrains] {
        let result = editor.read_config(setup).map(|file| {
            let programs = editor.list_programs(&file, setup);
            check_programs(
                editor.name(),
                file.path(),
                programs.iter().map(String::as_str),
                setup,
                report,
            )
        });
        record_result(editor.name(), result, report);
    }
    for host in [Host::ClaudeCode, Host::Codex, Host::Qwen] {
        let result = check_hooks(host, app, setup, workspace, report);
        record_result(host.name(), result, report);
    }
    record_result("opencode", check_opencode_plugin(setup, report), report);
    if !is_any_configured {
        report
            .add_note("hosts", format_args!("none is set up; run `countersign init {HOST_NAMES}`"));
    }
}

/// Returns whether the plugin is installed.
fn check_opencode_plugin(setup: &Setup, report: &mut Report) -> Result<bool, Error> {
    let plugin = OpenCodePlugin::locate(setup)?;
    let path = plugin.path().display();
    match plugin.inspect()? {
        PluginStatus::Current => report.add_note(
            "opencode",
            format_args!(
                "the plugin is in {path}; it reviews the tools whose `permission` is `ask`"
            ),
        ),
        PluginStatus::Outdated => report.add_failure(
            "opencode",
            format_args!("{path} is for another release, program or location"),
            format_reapply_advice("opencode"),
        ),
        _ => return Ok(false),
    }
    Ok(true)
}

fn format_reapply_advice(host: &str) -> String {
    format!("run `countersign init {host} --apply`")
}

/// Checks the programs that a host's configuration starts, and returns whether there are any.
fn check_programs<'a>(
    host: &str,
    path: &Path,
    programs: impl Iterator<Item = &'a str>,
    setup: &Setup,
    report: &mut Report,
) -> bool {
    let (path, programs) = (path.display(), programs.collect_vec());
    // The shell expands these, so the program cannot be looked up here.
    let is_missing = |program: &&&str| {
        !program.starts_with(['~', '$']) && setup.find_executable(program).is_none()
    };
    match programs.iter().find(is_missing) {
        Some(program) => report.add_failure(
            host,
            format_args!("{path} starts {program:?}, which cannot be run"),
            format_reapply_advice(host),
        ),
        None if programs.is_empty() => {}
        None => report.add_success(host, format_args!("set up in {path}")),
    }
    !programs.is_empty()
}

/// Returns whether the host has any hook of ours.
fn check_hooks(
    host: Host,
    app: &App,
    setup: &Setup,
    workspace: &Path,
    report: &mut Report,
) -> Result<bool, Error> {
    let name = host.name();
    let file = HookFile::read(host, setup)?;
    let (hooks, path) = (file.list_hooks(), file.file().path());
    let is_configured =
        check_programs(name, path, hooks.iter().map(InstalledHook::program), setup, report);
    let is_managed =
        HookFile::list_managed_programs(host, setup)?.is_some_and(|(path, programs)| {
            check_programs(name, path, programs.iter().map(String::as_str), setup, report)
        });
    if !is_configured && !is_managed {
        return Ok(false);
    }
    let settings = HostSettings::read(host, file.file(), workspace)?;
    if is_managed && is_configured {
        let message = format!(
            "each call runs two hooks, the managed one and yours; run `countersign init {name} --undo`"
        );
        report.add_note(name, message);
    } else if is_configured {
        check_entries(host, &hooks, app, report);
        if let Some(blocker) = settings.find_hook_blocker() {
            let fix = format!("remove {} from {}", blocker.key, blocker.source.display());
            report.add_failure(name, "your hooks are disabled", fix);
        }
    }
    if file.file().has_unsupported_bom() {
        let message = format!("{} starts with a byte order mark, so it is ignored", path.display());
        report.add_failure(name, message, format_reapply_advice(name));
    } else if host == Host::Codex && is_configured {
        check_codex_trust(path, &hooks, setup, workspace, report)?;
    }
    let mode = settings.get_permission_mode();
    let message = describe_permission_mode(host, &mode, path);
    if mode.coverage == ReviewCoverage::Full {
        report.add_success(name, message);
    } else {
        report.add_note(name, message);
    }
    Ok(true)
}

fn check_entries(host: Host, hooks: &[InstalledHook], app: &App, report: &mut Report) {
    let (name, advice) = (host.name(), format_reapply_advice(host.name()));
    let entries = host.hook_entries().iter();
    let (required, optional): (Vec<&HookEntry>, Vec<&HookEntry>) = entries
        .filter(|entry| hooks.iter().all(|hook| hook.event != entry.event))
        .partition(|entry| entry.is_required);
    for entry in required {
        report.add_failure(name, format_args!("there is no {} hook", entry.event), &advice);
    }
    if hooks.iter().any(InstalledHook::is_outdated) {
        let message = "the hooks are from an earlier release: they work, but pin no paths, and your rules bind only where the host prompts";
        return report.add_note(name, format_args!("{message}; to upgrade them, {advice}"));
    }
    if !optional.is_empty() {
        let events = optional.iter().map(|entry| entry.event).collect_vec();
        report.add_note(
            name,
            format_args!("with no hook for {}; {advice}", describe_missing_events(&events)),
        );
    }
    for hook in hooks {
        if let Some(matcher) = hook.get_matcher() {
            report.add_note(
                name,
                format_args!("the {} hook sees only the tools that match {matcher:?}", hook.event),
            );
        }
    }
    let pinned_homes = hooks.iter().filter(|hook| !hook.pins().is_empty()).flat_map(|hook| {
        // The hook reports pins that locate nothing.
        Home::locate(&Environment::default().with_pins(hook.pins()))
    });
    let mut pinned_homes = pinned_homes.map(|home| (home.settings, home.data));
    if let Some((settings, data)) = pinned_homes
        .find(|(settings, data)| (settings, data) != (&app.home.settings, &app.home.data))
    {
        report.add_failure(
            name,
            format_args!(
                "the hooks use {} and {}, which are not the files checked here",
                settings.display(),
                data.display()
            ),
            format_args!("set the same HOME and COUNTERSIGN_HOME as they pin, or {advice}"),
        );
    }
}

fn describe_missing_events(events: &[&str]) -> String {
    let effects = [
        ("PreToolUse", "your rules bind only where the host prompts"),
        (
            "PostToolUse",
            "the judge sees neither tool output nor your answers to the agent's questions",
        ),
    ];
    let effects =
        effects.iter().filter(|(event, _)| events.contains(event)).map(|(_, effect)| *effect);
    format!(
        "{}, {}",
        events.join(", "),
        ["the log is incomplete"].into_iter().chain(effects).join(", and ")
    )
}

fn check_codex_trust(
    path: &Path,
    hooks: &[InstalledHook],
    setup: &Setup,
    workspace: &Path,
    report: &mut Report,
) -> Result<(), Error> {
    const FIX: &str = "start codex and use /hooks";
    let name = Host::Codex.name();
    let trusted =
        match setup.find_executable(name).map(|program| query_trusted_hooks(&program, workspace)) {
            Some(Ok(trusted)) => trusted,
            failed => {
                if let Some(Err(error)) = failed {
                    report.add_note(
                        name,
                        format_args!(
                            "{:#}; a changed hook may be untrusted",
                            anyhow::Error::from(error)
                        ),
                    );
                }
                CodexConfig::read(path)?.list_trusted_hooks()
            }
        };
    let is_trusted = |hook: &InstalledHook| {
        trusted.contains(&CodexConfig::format_hook_key(path, hook.event, hook.position))
    };
    let untrusted = Host::Codex.hook_entries().iter().filter(|entry| {
        let event_hooks = || hooks.iter().filter(|hook| hook.event == entry.event);
        event_hooks().next().is_some() && !event_hooks().any(is_trusted)
    });
    let untrusted = untrusted.collect_vec();
    if untrusted.iter().any(|entry| entry.is_required) {
        report.add_failure(name, "the hooks are not trusted, or not enabled, in Codex", FIX);
    } else if !untrusted.is_empty() {
        let events = untrusted.iter().map(|entry| entry.event).collect_vec();
        report.add_note(
            name,
            format_args!(
                "until Codex runs the hook for {}; {FIX}",
                describe_missing_events(&events)
            ),
        );
    }
    Ok(())
}
