//! Predicts which calls a host's built-in rules run with no prompt. This proves nothing: it only
//! saves the review of such a call.

use std::path::Path;

use approval_core::{Action, Operation, Request};
use shell_syntax::{RedirectKind, Script, Token, Word, normalize_lexically};

/// Programs that Claude Code runs with no prompt, on paths in the workspace.
const READ_ONLY_PROGRAMS: &str = "base64 basename cat cd cmp comm cut date df diff dirname du echo \
    file find free grep head hostname id ls nl od pgrep printf ps pwd readlink realpath rg seq \
    sha256sum sleep sort stat strings tac tail test tr tree true type uname uptime wc which whoami";

const READ_ONLY_GIT_COMMANDS: &str =
    "blame describe diff grep log ls-files reflog rev-list rev-parse shortlog show status";

/// Prefixes of the options with which those programs write or run something.
const WRITING_OPTIONS: [&str; 7] =
    ["-delete", "-exec", "-ok", "-fprint", "-fls", "--output", "--pre"];

/// Whether `request` is a shell command of read-only programs that names nothing outside the workspace.
pub fn is_read_only_command(request: &Request) -> bool {
    let Some(action @ Action { operation: Operation::Shell { command }, .. }) = &request.action
    else {
        return false;
    };
    let script = Script::tokenize(command);
    let is_plain = |token: &Token| match token {
        Token::Word(word) => !word.is_assignment(),
        Token::Operator(operator) => ["&&", "||", "|", ";", "\n"].contains(operator),
        Token::Redirect(redirect) => {
            let target = redirect.target.written.as_str();
            match redirect.kind {
                RedirectKind::Read => is_in_workspace(target.as_ref(), action),
                RedirectKind::Duplicate => target == "1",
                _ => target == "/dev/null",
            }
        }
        Token::Keyword(_) => false,
    };
    !action.leaves_sandbox
        && script.lex_error.is_none()
        && script.nested.is_empty()
        && script.tokens.iter().all(is_plain)
        && script.commands().all(|words| is_read_only_invocation(&words, action))
}

fn is_read_only_invocation(words: &[&Word], action: &Action) -> bool {
    if words.first().is_some_and(|program| program.written == "echo") {
        return true;
    }
    let to_text = |word: &&Word| Some(shell_syntax::chars_to_string(&word.to_chars()?));
    let Some(words) = words.iter().map(to_text).collect::<Option<Vec<_>>>() else { return false };
    let is_listed = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
    let is_known = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["git", "branch" | "tag" | "remote", ref options @ ..] => {
            options.iter().all(|option| is_listed("-a -l -r -v -vv --list --show-current", option))
        }
        ["git", "stash" | "worktree", "list", ..] | ["git", "config", "--get", ..] => true,
        ["git", subcommand, ..] => is_listed(READ_ONLY_GIT_COMMANDS, subcommand),
        ["sed", "-n", script, ..] => script.ends_with('p') && !words.contains(&"-i".to_owned()),
        ["sort", ref arguments @ ..] => !arguments.contains(&"-o"),
        ["node" | "python" | "python3", "--version"] | ["docker", "ps", ..] => true,
        [program, ..] => is_listed(READ_ONLY_PROGRAMS, program),
        [] => false,
    };
    is_known
        && words.iter().all(|word| {
            is_in_workspace(word.as_ref(), action)
                && !WRITING_OPTIONS.iter().any(|option| word.starts_with(option))
        })
}

/// Whether `request` is a read-only command, a read, or a tool with no effect outside the agent.
pub fn is_read_only_call(request: &Request) -> bool {
    request.action.as_ref().is_some_and(|action| match action.operation {
        Operation::Shell { .. } => is_read_only_command(request),
        Operation::Read { .. } | Operation::List { .. } => true,
        Operation::Other => is_builtin_tool(request),
        Operation::Edit { .. } => false,
    })
}

/// Whether `request` is about one of the host's own tools that neither runs commands, touches files
/// nor reaches the network. Few of them prompt.
pub fn is_builtin_tool(request: &Request) -> bool {
    let is_uncategorized =
        |action: &Action| action.operation == Operation::Other && action.category.is_none();
    request.person_only.is_none() && request.action.as_ref().is_some_and(is_uncategorized)
}

/// The programs that a mode which accepts edits treats as edits.
const EDITING_PROGRAMS: [&str; 7] = ["cp", "mkdir", "mv", "rm", "rmdir", "sed", "touch"];

/// Whether a mode that accepts edits would run `action` with no prompt.
pub fn is_accepted_edit(action: &Action) -> bool {
    let is_edit = |words: &Vec<String>| {
        words.first().is_some_and(|program| EDITING_PROGRAMS.contains(&program.as_str()))
            && words.iter().all(|word| is_in_workspace(word.as_ref(), action))
    };
    match &action.operation {
        Operation::Edit { changes } => {
            changes.iter().all(|change| is_in_workspace(&change.path, action))
        }
        Operation::Shell { command } => {
            shell_syntax::find_simple_commands(command).iter().all(is_edit)
        }
        Operation::Read { .. } | Operation::List { .. } | Operation::Other => false,
    }
}

fn is_in_workspace(path: &Path, action: &Action) -> bool {
    let roots = || action.additional_directories.iter().chain([&action.workspace]);
    !path.starts_with("~")
        && action.directory.candidates().unwrap_or_default().iter().all(|directory| {
            let resolved = normalize_lexically(&directory.join(path));
            roots().any(|root| resolved.starts_with(root))
        })
}
