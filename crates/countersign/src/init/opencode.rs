//! `init opencode`: writes or removes the plugin file.

use std::io::Write;

use host_setup::{OpenCodePlugin, PluginStatus, Setup};

use super::Mode;

const PERMISSION_ADVICE: &str = r#"Restart OpenCode (version 2: also run `opencode service restart`).
OpenCode runs every tool unasked by default, and Countersign then only restricts and records.
To make it the reviewer, add this to opencode.json:
  "permission": { "bash": "ask", "edit": "ask", "webfetch": "ask" }"#;

pub(super) fn configure(setup: &Setup, mode: Mode, output: &mut impl Write) -> anyhow::Result<()> {
    let plugin = OpenCodePlugin::locate(setup)?;
    let path = plugin.path().display();
    let (message, backups) = match (mode, plugin.inspect()?) {
        (Mode::Undo, PluginStatus::Absent | PluginStatus::Foreign) => {
            (format!("Nothing to undo in {path}"), Vec::new())
        }
        (Mode::Undo, _) => (format!("Removed {path}"), plugin.uninstall()?),
        (_, PluginStatus::Current) => (format!("Already set up in {path}"), Vec::new()),
        (Mode::Show, _) => {
            (format!("Run this again with --apply to write the plugin to {path}"), Vec::new())
        }
        (Mode::Apply, _) => (
            format!(
                "Wrote {path}. To take it back, run this again with --undo.\n{PERMISSION_ADVICE}"
            ),
            plugin.install()?,
        ),
    };
    writeln!(output, "{message}")?;
    for backup in backups {
        writeln!(output, "The previous contents are in {}", backup.display())?;
    }
    Ok(())
}
