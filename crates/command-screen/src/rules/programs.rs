//! Which arguments of a program are commands, and which are data.

use super::word::{ScannedWord, is_listed};

/// Programs that run a later argument as a command.
const WRAPPERS: &str = "builtin busybox bunx caffeinate chronic chrt command coproc doas env exec ionice ltrace nice \
    nocorrect noglob nohup npx parallel pkexec setsid stdbuf strace sudo taskset time timeout unbuffer unshare uvx watch xargs";
/// The same, after one operand such as a host or a file.
const WRAPPERS_WITH_OPERAND: &str = "chroot flock ssh function";
/// The same, after the subcommand `run`, `exec` or `dlx`.
const PACKAGE_RUNNERS: &str = "bundle npm pipenv pipx pnpm poetry uv yarn";
/// Programs that run a script, from an argument or else from their input.
pub(super) const SHELLS: &str = "ash bash csh dash fish ksh mksh nu sh su tcsh xonsh zsh";
/// Other programs that take shell text as an argument.
pub(super) const SHELL_TEXT_PROGRAMS: &str = "env eval flock parallel script ssh trap watch";
/// Programs that join their arguments into shell text.
pub(super) const JOINING_PROGRAMS: &str = "eval ssh watch";
pub(super) const POWERSHELLS: &str = "pwsh powershell cmd";
pub(super) const INTERPRETERS: &str = "python pypy node nodejs deno bun tsx ts-node perl ruby php lua luajit Rscript R julia \
    tclsh expect osascript awk gawk mawk nawk sed gsed";

/// Programs that run none of their arguments.
const DATA_PROGRAMS: &str = "[ [[ ag ack apt apt-get awk basename bat biome black brew cat cd chgrp chmod chown cmp code comm cp \
    curl cut declare df diff dirname dpkg du echo egrep eslint export false fgrep file find gawk gofmt grep gunzip gzip hash head \
    jest jq kill less ln local ls man mawk mkdir mktemp mocha more mv mypy nl open paste pgrep pip popd prettier printf ps pushd \
    pytest readlink realpath rg rm rmdir ruff rustfmt sed sha256sum sleep sort stat tail tar tee test touch tr tree true tsc type \
    uniq unlink unzip vitest wc wget whereis which yq zip";
/// Programs with subcommands that run none of their arguments.
#[rustfmt::skip]
const DATA_SUBCOMMANDS: &[(&str, &str)] = &[
    ("git", "add apply blame branch cat-file check-ignore checkout cherry-pick clean clone commit describe diff fetch grep init \
        log ls-files ls-tree merge mv notes pull push remote reset restore rev-list rev-parse revert rm shortlog show stash \
        status switch tag worktree"),
    ("gh", "api browse gist issue label pr release repo run search workflow"),
    ("cargo", "add bench build check clippy doc fmt info init install new nextest remove search test tree update"),
    ("go", "build doc fmt get list mod test vet"),
    ("npm pnpm yarn bun", "add ci i info install list ls outdated remove search test uninstall update view why"),
    ("docker podman", "build images inspect logs ps pull rm rmi stop tag"),
    ("kubectl", "describe get logs"),
];
/// Parts of the names of options that make one of those programs run a command.
const COMMAND_OPTION_PARTS: [&str; 8] =
    ["exec", "command", "program", "pager", "-pack", "--pre", "action", "--config"];
/// Options whose value is prose.
pub(super) const MESSAGE_OPTIONS: &str =
    "-m -am --message --body --title --description --notes --subject --comment";
/// Parts of the names of functions that start a process.
const SPAWN_FUNCTION_PARTS: [&str; 11] = [
    "system",
    "exec",
    "spawn",
    "popen",
    "process",
    "shell",
    "command",
    "passthru",
    "proc_open",
    "run(",
    "pty",
];

/// The most program names that are looked for in one command.
pub(super) const MAX_PROGRAM_COUNT: usize = 64;

/// The indexes of program names among `words`: the first word, and the one behind each known wrapper.
pub(super) fn find_program_indexes(words: &[ScannedWord]) -> Vec<usize> {
    let mut indexes = Vec::new();
    let (mut expects_program, mut pending_operand_count) = (true, 0);
    for (index, word) in words.iter().enumerate() {
        let previous = index.checked_sub(1).map(|previous| &words[previous]);
        if !expects_program {
            expects_program = is_listed("-exec -execdir -ok -okdir", &word.text)
                || is_listed("run exec dlx", &word.text)
                    && previous.is_some_and(|previous| previous.is_program_in(PACKAGE_RUNNERS));
            continue;
        }
        let is_setting =
            word.text.contains('=') || word.text.starts_with(|c: char| c.is_ascii_digit());
        if index > 0 && (word.text.starts_with(['-', '+']) || is_setting || word.text == "{") {
            continue;
        }
        // After an option such as `-u` this may be the option's value, so the search continues.
        let may_be_value = previous.is_some_and(|option| {
            option.is_option()
                && (option.text.len() == 2 || option.text.starts_with("--"))
                && !option.text.contains('=')
                && !is_listed("-- -0 -r -t -v", &option.text)
        });
        if pending_operand_count > 0 && !may_be_value {
            pending_operand_count -= 1;
            continue;
        }
        // `command -v name` only looks the name up.
        if index > 1
            && words[index - 2].text == "command"
            && words[index - 1].text.eq_ignore_ascii_case("-v")
        {
            expects_program = false;
            continue;
        }
        indexes.push(index);
        if indexes.len() > MAX_PROGRAM_COUNT {
            break;
        }
        pending_operand_count += usize::from(word.is_program_in(WRAPPERS_WITH_OPERAND));
        expects_program = may_be_value || pending_operand_count > 0 || word.is_program_in(WRAPPERS);
    }
    indexes
}

/// The first operand of the command `words`, past git's and make's `-C DIRECTORY`.
pub(super) fn find_subcommand_index(words: &[ScannedWord]) -> Option<usize> {
    (1..words.len()).find(|&index| {
        !words[index].text.starts_with(['-', '+'])
            && !is_listed("-C -c --git-dir --work-tree", &words[index - 1].text)
    })
}

/// Whether the command `words` is known to run none of its arguments.
pub(super) fn takes_only_data(words: &[ScannedWord]) -> bool {
    let program = &words[0];
    if program.text == "command" {
        return true;
    }
    let runs_option_value = words.iter().any(|word| {
        let name = word.text.split('=').next().unwrap_or_default();
        let is_command_option = COMMAND_OPTION_PARTS.iter().any(|part| name.contains(part));
        (word.text.starts_with("--") && is_command_option && !name.contains(' '))
            || (word.text == "-I" && program.is_program_in("tar"))
    });
    let has_data_subcommand = find_subcommand_index(words).is_some_and(|index| {
        words[..index].iter().all(|word| word.text != "-c")
            && DATA_SUBCOMMANDS.iter().any(|(programs, subcommands)| {
                program.is_program_in(programs) && is_listed(subcommands, &words[index].text)
            })
    });
    !runs_option_value && (program.is_program_in(DATA_PROGRAMS) || has_data_subcommand)
}

/// Whether `option` is a shell's `-c`, alone or in a cluster.
pub(super) fn is_script_option(option: &ScannedWord) -> bool {
    option.is_option() && !option.text.starts_with("--") && option.text.contains('c')
}

/// Whether the command `words` runs its standard input as shell text.
pub(super) fn runs_standard_input(words: &[ScannedWord]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    let is_input =
        |file: &ScannedWord| is_listed("- /dev/stdin /dev/fd/0 /proc/self/fd/0 ${_}", &file.text);
    let file =
        arguments.iter().find(|argument| !argument.is_option() && !argument.text.starts_with('+'));
    if program.is_program_in(SHELLS) {
        let has_script = arguments
            .iter()
            .any(|argument| is_script_option(argument) || argument.text == "--version");
        arguments.iter().any(|argument| argument.text == "-s")
            || (!has_script && file.is_none_or(is_input))
    } else {
        program.is_program_in("source .") && file.is_some_and(is_input)
    }
}

/// Whether `code`, given to the interpreter `program`, may start a process.
pub(super) fn may_spawn_process(program: &ScannedWord, code: &str) -> bool {
    if program.is_program_in("sed gsed") {
        return code.split([';', '\n']).map(str::trim).any(|command| {
            let flags = command.rsplit(['/', '|', '#']).next().unwrap_or_default();
            let after_address =
                flags.trim_start_matches(|c: char| c.is_ascii_digit() || ",$ ".contains(c));
            after_address.starts_with("e ")
                || (flags.contains('e') && flags.chars().all(|c| "egpiI".contains(c)))
        });
    }
    let lowercase = code.to_ascii_lowercase();
    SPAWN_FUNCTION_PARTS.iter().any(|part| lowercase.contains(part))
        || (program.is_program_in("perl ruby php julia bun")
            && ["`", "qx", "%x"].iter().any(|part| code.contains(part)))
        || (program.is_program_in("awk gawk mawk nawk perl") && code.contains('|'))
}
