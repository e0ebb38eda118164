//! What the screen still checks in a command that it cannot prove: the secrets that the command
//! would open, and what it may change for later parts.

use std::path::Path;

use super::{
    argument::Arg,
    call::Call,
    content::{Extent, scan_named_file},
    failure::{FailureKind, Proof, ProofFailure},
    filter::AllFiles,
    flags::list_contains,
    freshness::Effect,
    scope::{MAX_PATH_LENGTH, SYSCALL_STEPS, Scope},
    walk::Search,
};
use crate::part::PartInput;
use crate::paths::{FileKind, PathError, ResolvedPath, is_secret};

/// Programs whose purpose is to run the project's own code. A rule that allows one already trusts that
/// code with more than any later read could do.
const PROJECT_RUNNERS: &str = "bazel bun bundle cargo cmake ctest deno dotnet go gradle jest just make mise mix mvn \
    node npm npx php pnpm poetry pytest python python3 rake rspec ruby swift tox uv vitest yarn";
/// Programs that take a script as an argument, in which a path may appear anywhere.
const INTERPRETERS: &str =
    "awk bash bun dash deno eval gawk jq mawk node perl php python python3 ruby sed sh sqlite3 zsh";
/// Programs that search the working directory when they get no path.
const SEARCHERS: &str = "ack ag rg ugrep";
/// Programs that print or copy everything below a directory operand.
const RECURSIVE_READERS: &str = "7z cp diff egrep fgrep grep rsync scp tar zip";

fn runs_project_code(program: &str) -> bool {
    list_contains(PROJECT_RUNNERS, program) || program.starts_with("./")
}

/// What the program `name` may change that a later part of the command depends on.
pub(super) fn estimate_effect(name: &str, args: &[Arg]) -> Effect {
    let words: Vec<_> = args.iter().take(4).map(|arg| arg.text.as_str()).collect();
    match (name, words.as_slice()) {
        _ if runs_project_code(name) => Effect::Nothing,
        // Their hooks are project code.
        ("git", ["add" | "commit" | "push" | "fetch" | "branch" | "tag", ..])
        | ("git", ["checkout", "-b", _] | ["switch", "-c", _])
        | ("gh", ["pr", "create", ..]) => Effect::GitState,
        ("gh", ["api" | "search", ..])
        | ("gh", ["pr" | "issue" | "run" | "repo" | "release", "view" | "list", ..])
        | ("gh", ["pr", "diff" | "checks" | "status" | "comment", ..]) => Effect::Nothing,
        _ => Effect::Files,
    }
}

/// Proves that `call` opens no secret, apart from the words for which `is_named` is true. Returns
/// whether it opens one of those.
pub(super) fn check_named_secrets(call: &Call, is_named: impl Fn(&str) -> bool) -> Proof<bool> {
    let scans_content = !runs_project_code(call.name);
    let is_interpreter = list_contains(INTERPRETERS, call.name);
    let mut opens_named_secret = false;
    let script = match call.context.stdin {
        PartInput::Text(text) if is_interpreter => Some(text),
        _ => None,
    };
    for text in call.args.iter().map(|arg| &arg.text).chain(script) {
        for path in list_possible_paths(text, is_interpreter) {
            // In `revision:path`, the file need not exist.
            let is_in_revision = call.name == "git"
                && !text.contains(char::is_whitespace)
                && text.split_once(':').is_some_and(|(_, rest)| rest.ends_with(path))
                && may_print_git_objects(call.args);
            let result = match is_in_revision && is_secret(Path::new(path)) {
                true => {
                    Err(ProofFailure::at(path, PathError::Secret).with_kind(FailureKind::Secret))
                }
                false => {
                    check_not_secret(call.scope, call.directory(), Path::new(path), scans_content)
                }
            };
            match result {
                Err(failure)
                    if failure.kind == FailureKind::Secret
                        && (is_named(text) || is_named(path)) =>
                {
                    opens_named_secret = true;
                }
                result => result?,
            }
        }
    }
    Ok(opens_named_secret)
}

fn may_print_git_objects(args: &[Arg]) -> bool {
    args.iter().any(|arg| list_contains("archive cat-file diff grep log show", &arg.text))
}

/// The substrings of `word` that a program may take for a path: `--file=a`, `-fa`, `@a`, `a:/mount`.
fn list_possible_paths(word: &str, is_script: bool) -> impl Iterator<Item = &str> {
    let is_delimiter = move |c: char| {
        matches!(c, '=' | ':' | ',' | '@')
            || is_script && (c.is_whitespace() || "'\"`()[]<>;|&".contains(c))
    };
    let is_short_flag = word.starts_with('-') && !word.starts_with("--");
    let attached_values =
        (2..5).filter(move |_| is_short_flag).filter_map(|start| word.get(start..));
    let pieces = word.split(is_delimiter).filter(move |piece| piece.len() < word.len());
    [word]
        .into_iter()
        .chain(attached_values)
        .chain(pieces)
        .filter(|path| !path.is_empty() && path.len() <= MAX_PATH_LENGTH)
}

/// Proves that the absolute `path` is no secret, whether or not it exists, and has none below it.
pub(super) fn check_no_secret_below(scope: &Scope, path: &Path) -> Proof {
    let workspace = &scope.roots.workspace;
    let resolved = workspace
        .resolve_from(workspace.root(), path)
        .map_err(|error| scope.fail_at(path, error))?;
    scope.check_readable(workspace.root(), path, &resolved)?;
    check_not_secret(scope, workspace.root(), path, false)?;
    Search::of_text_files(scope, false).prove_root(resolved, "", AllFiles)
}

/// Proves that `path`, inside or outside the workspace, is not an existing secret.
fn check_not_secret(scope: &Scope, base: &Path, path: &Path, scans_content: bool) -> Proof {
    let fail = || {
        Err(ProofFailure::at(&path.to_string_lossy(), PathError::Secret)
            .with_kind(FailureKind::Secret))
    };
    scope.charge_steps(SYSCALL_STEPS)?;
    let Ok(resolved) = scope.roots.workspace.resolve_from(base, path) else {
        // `/proc/self/environ` is behind a link that depends on the process.
        return if path.iter().any(|name| name == "proc" || name == "environ") {
            fail()
        } else {
            Ok(())
        };
    };
    match resolved.kind {
        FileKind::Missing | FileKind::Special => Ok(()),
        FileKind::Directory => {
            let context =
                scope.roots.get_tree(&resolved.path).get_directory_context(&resolved.path);
            if context.is_in_key_store { fail() } else { Ok(()) }
        }
        FileKind::File { .. } if resolved.path.starts_with("/proc") => fail(),
        FileKind::File { size, hard_linked } => {
            // Build tools hard-link the programs and libraries that a project's runner is given.
            let kind = FileKind::File { size, hard_linked: hard_linked && scans_content };
            let resolved = ResolvedPath { kind, ..resolved };
            scope.check_readable(base, path, &resolved)?;
            scan_named_file(
                scope,
                &resolved,
                if scans_content { Extent::All } else { Extent::Nothing },
            )
        }
    }
}

/// Proves that no secret is below a directory that `call` may read recursively. The program's own
/// model has failed, so every file below an operand counts.
pub(super) fn check_recursive_reads(call: &Call) -> Proof {
    let has_word = |word: &str| call.args.iter().any(|arg| arg.text == word);
    let flags =
        || call.args.iter().map(|arg| arg.text.as_str()).filter(|text| text.starts_with('-'));
    let is_recursive_flag = |flag: &str| match flag.strip_prefix("--") {
        Some(name) => name.starts_with("rec") || name.starts_with("dir") || name.starts_with("der"),
        None => flag.contains(['r', 'R', 'd']),
    };
    let searches_by_default = list_contains(SEARCHERS, call.name)
        || (call.name.ends_with("grep") && flags().any(is_recursive_flag))
        || (call.name == "git" && (has_word("grep") || has_word("--no-index")))
        || (call.name == "find" && flags().any(|flag| flag.starts_with("-exec")));
    if !searches_by_default && !list_contains(RECURSIVE_READERS, call.name) {
        return Ok(());
    }
    let operands =
        call.args.iter().filter(|arg| !arg.text.starts_with('-') && !arg.text.is_empty());
    let mut roots: Vec<_> = operands.map(|arg| arg.text.as_str()).collect();
    // An operand that exists may still be the pattern or a flag's value, unless it is the last word.
    let ends_in_path = roots.len() > 1
        && matches!(call.args, [.., previous, last] if !previous.text.starts_with('-') && call.directory().join(&last.text).exists());
    if searches_by_default && !ends_in_path {
        roots.push(".");
    }
    // The last operand of a copy is only written.
    if list_contains("cp rsync scp", call.name) && !flags().any(|flag| flag.contains('t')) {
        roots.pop();
    }
    let follows_links = flags()
        .any(|flag| flag.contains(['R', 'L']) || flag.contains("follow") || flag.contains("--der"));
    let mut search = Search::of_text_files(call.scope, follows_links || call.name == "diff");
    for root in roots {
        if let Ok(resolved) =
            call.scope.roots.workspace.resolve_from(call.directory(), Path::new(root))
            && resolved.kind == FileKind::Directory
        {
            search.prove_root(resolved, root, AllFiles)?;
        }
    }
    Ok(())
}

/// For a `git` command that prints contents and has unknown flags, the same command without flags.
pub(super) fn strip_git_flags(call: &Call) -> Option<Vec<Arg>> {
    let index =
        call.args.iter().position(|arg| !arg.text.starts_with('-') && !arg.text.contains('='))?;
    let (subcommand, rest) = call.args[index..].split_first()?;
    let is_patch_flag = |arg: &Arg| {
        ["-p", "-u", "-U", "-L", "-c", "--cc", "--patch", "--unified", "--word-diff"]
            .iter()
            .any(|flag| arg.text.starts_with(flag))
    };
    let prints_contents = call.name == "git"
        && match subcommand.text.as_str() {
            "diff" | "show" | "whatchanged" | "format-patch" => true,
            "log" => rest.iter().any(is_patch_flag),
            _ => false,
        };
    let name = if list_contains("diff show", &subcommand.text) { &subcommand.text } else { "log" };
    let is_kept = |arg: &&Arg| {
        !arg.text.starts_with('-')
            || list_contains("-- --all --cached --staged", &arg.text)
            || arg.text[1..].parse::<u32>().is_ok()
    };
    let start = [name, "-p"].map(Arg::from_literal);
    prints_contents.then(|| start.into_iter().chain(rest.iter().filter(is_kept).cloned()).collect())
}
