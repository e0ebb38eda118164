//! The Codex adapter. It asks only about what its sandbox forbids, and its titles are summaries.

use agent_tools::{Agent, HumanOnlyReason};
use approval_core::Directory;

use super::{
    diffs,
    report::{CallReport, DialectResult},
};
use crate::{json::Object, tool_call::ToolKind};

/// The shells that Codex runs commands with. At any other path, the program may be the model's own.
const SYSTEM_SHELLS: [&str; 6] =
    ["/bin/bash", "/bin/zsh", "/bin/sh", "/usr/bin/bash", "/usr/bin/zsh", "/usr/bin/sh"];

pub fn find_parent_session(session: &str) -> Option<&str> {
    session.rsplit_once(":subagent:").map(|(parent, _)| parent)
}

pub fn interpret_call(report: &CallReport<'_>) -> DialectResult {
    let call = &report.call;
    match call.state.kind {
        _ if call.has_argument("permissions") || report.offers_option("allow_permissions_turn") => {
            Err(HumanOnlyReason::OutlastsCall)
        }
        _ if call.has_argument("serverName") || report.offers_option("accept") => {
            Err(HumanOnlyReason::Question)
        }
        _ if report.offers_option("implement_plan") => Err(HumanOnlyReason::ModeSwitch),
        ToolKind::Execute => interpret_command(report),
        ToolKind::Edit => diffs::interpret_diffs(report),
        _ => Err(HumanOnlyReason::NoAction),
    }
}

fn interpret_command(report: &CallReport<'_>) -> DialectResult {
    let call = &report.call;
    let (command, is_ambiguous) =
        unquote_command(call.get_text("command").ok_or(HumanOnlyReason::NoAction)?);
    let mut input = call.input.clone();
    input["command"] = command.into();
    let directory = if call.has_argument("cwd") {
        report.context.directory.clone()
    } else {
        Directory::Unknown
    };
    let mut interpretation =
        Agent::Codex.interpret_call("Bash", input, &report.build_context(directory));
    interpretation.action.arguments = call.input.clone();
    if is_ambiguous {
        interpretation.require_human(HumanOnlyReason::Ambiguous);
    }
    Ok(interpretation)
}

/// The command, and whether `received` has another interpretation.
///
/// Codex quotes the command as the argument of `bash -lc`. The adapter's release 2.18 sends all of
/// that. Earlier ones remove the shell, but the quotes only if there is one pair, so what is left
/// may be one quoted word, or a command that looks like one.
fn unquote_command(received: &str) -> (String, bool) {
    if let Some([shell, flag, command]) = shell_syntax::split_literal_words(received).as_deref()
        && SYSTEM_SHELLS.contains(&shell.as_str())
        && matches!(flag.as_str(), "-lc" | "-c")
        && !command.starts_with(['-', '+'])
    {
        return (command.clone(), false);
    }
    let inner = match shlex::split(received).as_deref() {
        Some([inner]) if received.contains(['\'', '"']) => inner.clone(),
        _ => return (received.to_owned(), false),
    };
    // A command that itself looked like this would need several pairs too, and come quoted twice.
    let needs_several_pairs =
        inner.contains('^') || (inner.contains(['\'', '\\']) && inner.contains(['$', '`', '!']));
    let is_quoted_by_codex =
        needs_several_pairs && shlex::try_quote(&inner).is_ok_and(|quoted| quoted == received);
    // Run as received, this could only be a program that `PATH` does not have.
    let is_inert = inner.chars().all(|c| c.is_alphanumeric() || " ._-,".contains(c));
    (inner, !is_quoted_by_codex && !is_inert)
}

/// Only `request_user_input` has this metadata on its fields.
pub fn find_free_text_target(key: &str, field: &Object<'_>) -> Option<String> {
    let metadata = field.get_object("_meta").get_object("codex");
    let question = metadata.get_text("questionId").unwrap_or(key.into());
    (metadata.get("isSecret")?.raw() == "false").then(|| question.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_command_is_ambiguous_unless_it_has_one_interpretation() {
        for (received, command, is_ambiguous) in [
            ("cat 'my notes.txt'", "cat 'my notes.txt'", false),
            (r#""echo 'a' "'$HOME > d.txt'"#, "echo 'a' $HOME > d.txt", false),
            ("/bin/bash -lc 'cat *.txt'", "cat *.txt", false),
            (r#"/bin/bash -lc "echo 'a' "'$HOME > d.txt'"#, "echo 'a' $HOME > d.txt", false),
            ("sub/bash -lc ls", "sub/bash -lc ls", false),
            ("/bin/bash -lc ls; id", "/bin/bash -lc ls; id", false),
            (r#"/bin/bash -lc "ls $X""#, r#"/bin/bash -lc "ls $X""#, false),
            ("'cat notes.txt'", "cat notes.txt", false),
            // As received, the first runs `x` in the directory `cat sub`, and the second runs `id`.
            ("'cat sub/x'", "cat sub/x", true),
            (r#""cat '"$(id)"'""#, "cat '$(id)'", true),
        ] {
            assert_eq!(unquote_command(received), (command.into(), is_ambiguous), "{received}");
        }
    }
}
