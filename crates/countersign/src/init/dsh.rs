//! `init dsh`: unpacks the plugin, and has dsh add it to a profile.

use std::{fs, io::Write, path::Path, process::Command};

use crate::DSH_PLUGIN;
use anyhow::{Context, ensure};
use host_setup::{Setup, write_with_backup};
use serde_json::json;

use super::Mode;

const PACKAGE: &str = "dsh-countersign";

/// The file from which the plugin reads its command. A user's override of its `config` cannot drop it.
const PINS_FILE: &str = "pins.json";

pub(super) fn configure(
    setup: &Setup,
    mode: Mode,
    directory: &Path,
    profile: &str,
    output: &mut impl Write,
) -> anyhow::Result<()> {
    let directory_name =
        directory.to_str().with_context(|| format!("{directory:?} is not UTF-8"))?;
    let [verb, operand] =
        if mode == Mode::Undo { ["remove", PACKAGE] } else { ["add", directory_name] };
    let words = ["dsh", "plugin", "--profile", profile, verb, operand];
    let command_line = shlex::try_join(words)?;
    if mode != Mode::Undo {
        unpack_plugin(setup, directory)
            .with_context(|| format!("cannot unpack the plugin into {directory:?}"))?;
    }
    if mode == Mode::Show {
        return Ok(writeln!(
            output,
            "Unpacked the plugin. Add it with this command, or run this again with --apply:\n{command_line}"
        )?);
    }
    let status = Command::new(words[0]).args(&words[1..]).status();
    let status = status.with_context(|| {
        format!("cannot start dsh; put it on PATH, or run this yourself: {command_line}")
    })?;
    ensure!(status.success(), "`{command_line}` failed ({status}); it needs pnpm on PATH");
    let result = if mode == Mode::Undo { "Removed the plugin from" } else { "Added the plugin to" };
    Ok(writeln!(output, "{result} dsh's profile {profile:?}. Restart dsh.")?)
}

fn unpack_plugin(setup: &Setup, directory: &Path) -> anyhow::Result<()> {
    let pins = setup.environment.list_pins()?;
    let arguments: Vec<_> =
        pins.iter().flat_map(|pin| ["--pin".to_owned(), pin.to_string()]).collect();
    let pins = format!("{:#}\n", json!({"command": setup.program, "args": arguments}));
    for &(name, contents) in DSH_PLUGIN {
        let contents = if name == PINS_FILE { &pins } else { contents };
        let path = directory.join(name);
        if !fs::read(&path).is_ok_and(|existing| existing == contents.as_bytes()) {
            write_with_backup(&path, contents)?;
        }
    }
    Ok(())
}
