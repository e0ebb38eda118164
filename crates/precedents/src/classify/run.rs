//! The run class: the same command of the project's own code, again.

use std::{fs, path::Path};

use approval_core::{Action, Directory, PrecedentClass};
use command_screen::{PartInput, UnprovenPart, paths};
use shell_syntax::{Script, find_simple_commands};

use crate::{effects::Effects, fingerprint::hash_metadata, words::is_listed};

/// Programs that build, test or run the project. Any other program's effect does not follow from the
/// workspace's contents, so an unchanged workspace says nothing about a second run.
const PROJECT_PROGRAMS: &str = "make gmake just task mise rake nox tox poe hatch pdm poetry uv pipenv bundle composer \
    npm npx pnpm yarn bun bunx deno node tsx ts-node tsc turbo nx vite biome prettier cargo rustc rustfmt go gofmt \
    python python3 ruby php perl sh bash zsh gradle mvn sbt dotnet swift xcodebuild mix cmake ctest ninja meson bazel \
    zig dart flutter cabal stack pre-commit black isort ruff golangci-lint vitest playwright";
/// Words in a subcommand or a task's name that mark an effect beyond the workspace, or a deletion.
const NON_ROUTINE_WORDS: &str = "install uninstall add remove rm delete update upgrade publish deploy release push \
    upload login link migrate drop reset destroy dlx";
/// Test runners and linters, which only check the paths that they are given.
const CHECKERS: [&str; 23] = [
    "pytest",
    "py.test",
    "unittest",
    "mypy",
    "pyright",
    "flake8",
    "pylint",
    "ruff check",
    "jest",
    "vitest",
    "mocha",
    "eslint",
    "stylelint",
    "node --test",
    "bun test",
    "deno test",
    "go test",
    "go vet",
    "golangci-lint run",
    "rspec",
    "rubocop",
    "phpunit",
    "shellcheck",
];
/// What may come before a checker's name.
const LAUNCHERS: [&str; 10] = [
    "",
    "python -m",
    "python3 -m",
    "uv run",
    "uv run python -m",
    "poetry run",
    "npx",
    "pnpm exec",
    "yarn",
    "bundle exec",
];
/// Options of checkers that take no value, so that a path after one is an operand.
const FLAGS: &str = "-- -v -vv -q -qq -x -s -xvs -xv -race -short -cover --verbose --quiet --strict --run --test \
    --runInBand --no-header";
/// Prefixes of options with which a checker changes the files that it is given.
const WRITING_OPTIONS: [&str; 8] =
    ["--fix", "--write", "--update", "--auto", "--add-noqa", "-u", "-a", "-A"];
/// What may surround a command whose parts the screen cannot tell apart.
const OUTPUT_FILTERS: &str = "head tail grep wc echo";

/// The run classes that `parts` need, or `None` if one of them is outside the class.
pub(super) fn classify_parts(
    parts: &[&UnprovenPart],
    action: &Action,
    command: &str,
) -> Option<Vec<PrecedentClass>> {
    let workspace = paths::resolve(&action.workspace, Path::new("")).ok()?;
    if parts.iter().any(|part| part.input != PartInput::Inherited) {
        return Some(vec![classify_exact_text(action, command)?]);
    }
    let mut classes = Vec::new();
    for part in parts {
        let checker_words = remove_path_operands(part, &workspace);
        if !is_project_command(&part.words, &part.directory, &workspace) {
            return None;
        }
        let directory = part.directory.strip_prefix(&workspace).ok()?;
        let words = checker_words.as_ref().unwrap_or(&part.words);
        let variables = part.variables.iter().map(|(name, value)| format!("{name}={value}"));
        let quoted =
            shlex::try_join(variables.collect::<Vec<_>>().iter().chain(words).map(String::as_str))
                .ok()?;
        let suffix = if checker_words.is_some() {
            " [PATH...]".to_owned()
        } else {
            format_file_versions(words, &part.directory)
        };
        let command = format!("cd {:?} && {quoted}{suffix}", Path::new(".").join(directory));
        classes.push(PrecedentClass::Run { command });
    }
    Some(classes)
}

/// The class of a command with a redirect, a variable or piped input, which covers only the same text.
pub(super) fn classify_exact_text(action: &Action, command: &str) -> Option<PrecedentClass> {
    let Directory::Known(directory) = &action.directory else { return None };
    let directory = &paths::resolve(directory, Path::new("")).ok()?;
    let workspace = paths::resolve(&action.workspace, Path::new("")).ok()?;
    let script = Script::tokenize(command);
    let words = script.words().map(|word| word.to_literal()).collect::<Option<Vec<_>>>()?;
    let commands = find_simple_commands(command);
    let runs: Vec<_> =
        commands.iter().filter(|words| !is_listed(OUTPUT_FILTERS, &words[0])).collect();
    let is_covered = script.lex_error.is_none()
        && script.nested.is_empty()
        && !runs.is_empty()
        && runs.iter().all(|words| is_project_command(words, directory, &workspace))
        && words.iter().all(|word| word == "/dev/null" || is_inside(word, directory, &workspace));
    let versions: String =
        runs.iter().map(|words| format_file_versions(words, directory)).collect();
    is_covered
        .then(|| PrecedentClass::Run { command: format!("in {directory:?}: {command}{versions}") })
}

fn is_project_command(words: &[String], directory: &Path, workspace: &Path) -> bool {
    let Some(program) = words.first() else { return false };
    let is_checker = count_checker_words(words).is_some();
    let is_non_routine = |word: &String| {
        let name = word.rsplit('/').next().unwrap_or(word);
        !word.starts_with('-')
            && name.split([':', '-', '_', '.']).any(|piece| is_listed(NON_ROUTINE_WORDS, piece))
    };
    let effects =
        Effects::of_command(&shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default());
    (is_checker || program.contains('/') || is_listed(PROJECT_PROGRAMS, program))
        && (is_checker || !words.iter().any(is_non_routine))
        // Inline code is no part of the project.
        && !words.get(1).is_some_and(|word| is_listed("-c -lc -e --eval -r", word) && !is_checker)
        && !effects.ends_edit_precedents()
        && words.iter().all(|word| is_inside(word, directory, workspace))
}

/// Whether `word`, or the value in it, leads to no secret and nowhere outside if it is taken as a path.
/// `directory` and `workspace` are resolved.
fn is_inside(word: &str, directory: &Path, workspace: &Path) -> bool {
    let is_path_inside = |text: &str| {
        let resolved = paths::resolve_from(directory, Path::new(text));
        !text.starts_with('~')
            && resolved.is_ok_and(|path| {
                path.strip_prefix(workspace).is_ok_and(|relative| !paths::is_secret(relative))
            })
    };
    let attached = word.strip_prefix('-').and_then(|option| option.get(1..));
    word.split(['=', ':']).chain([word]).chain(attached).all(is_path_inside)
}

/// The metadata of the files that `words` name. They may be build output, which the workspace's hash leaves out.
fn format_file_versions(words: &[String], directory: &Path) -> String {
    let files = words
        .iter()
        .filter_map(|word| fs::metadata(directory.join(word)).ok())
        .filter(fs::Metadata::is_file);
    files.map(|metadata| format!(" #{:016x}", hash_metadata(&metadata))).collect()
}

/// How many of the first `words` name a checker.
fn count_checker_words(words: &[String]) -> Option<usize> {
    let prefixes = LAUNCHERS
        .iter()
        .flat_map(|launcher| CHECKERS.map(|checker| format!("{launcher} {checker}")));
    prefixes.into_iter().find_map(|prefix| {
        let count = prefix.split_ascii_whitespace().count();
        words.get(..count)?.iter().eq(prefix.split_ascii_whitespace()).then_some(count)
    })
}

/// The words of a checker without its operands that are ordinary workspace paths. `None` for any other command.
fn remove_path_operands(part: &UnprovenPart, workspace: &Path) -> Option<Vec<String>> {
    let count = count_checker_words(&part.words)?;
    if part.words.iter().any(|word| WRITING_OPTIONS.iter().any(|option| word.starts_with(option))) {
        return None;
    }
    let is_path = |word: &str| {
        // pytest selects a test with `::`, and Go a tree of packages with `...`.
        let text = word.split("::").next().unwrap_or(word).trim_end_matches("/...");
        let resolved =
            paths::resolve_from(&part.directory, Path::new(text)).ok().filter(|path| path.exists());
        // A bare word may be a subcommand that a directory happens to be named after.
        let is_subcommand = is_listed("run watch init dev bench format", word);
        !word.starts_with(['-', '@'])
            && !is_subcommand
            && resolved.is_some_and(|path| {
                path.strip_prefix(workspace).is_ok_and(|relative| !paths::is_protected(relative))
            })
    };
    let mut kept = part.words[..count].to_vec();
    let mut follows_value_option = false;
    for word in &part.words[count..] {
        if follows_value_option || !is_path(word) {
            kept.push(word.clone());
        }
        follows_value_option =
            word.starts_with('-') && !word.contains('=') && !is_listed(FLAGS, word);
    }
    Some(kept)
}
