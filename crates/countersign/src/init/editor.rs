//! `init zed` and `init jetbrains`.

use std::io::Write;

use anyhow::ensure;
use host_setup::{Editor, Setup};

use super::{Mode, finish_edit};

pub(super) fn configure(
    editor: Editor,
    setup: &Setup,
    mode: Mode,
    agent: &[String],
    output: &mut impl Write,
) -> anyhow::Result<()> {
    let file = editor.read_config(setup)?;
    let edit = if mode == Mode::Undo {
        editor.remove_proxies(&file, setup)
    } else if let Some(edit) = editor.add_proxies(&file, setup, agent)? {
        edit
    } else {
        let hint =
            format!("name it, as in: countersign init {} --apply -- opencode acp", editor.name());
        ensure!(mode == Mode::Show, "no agent was found in {:?} or on PATH; {hint}", file.path());
        writeln!(output, "No agent was found, so this example uses OpenCode; {hint}")?;
        editor.add_proxies(&file, setup, &["opencode".into(), "acp".into()])?.unwrap_or_default()
    };
    if finish_edit(&file, &edit, mode, output)? && mode == Mode::Apply {
        let suffix = Editor::NAME_SUFFIX;
        writeln!(
            output,
            "In the editor, start a thread with an agent whose name ends in{suffix}."
        )?;
    }
    Ok(())
}
