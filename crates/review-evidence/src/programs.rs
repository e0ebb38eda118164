//! What a program does with its arguments, as far as running code is concerned.

use std::path::Path;

const SHELLS: &str = "sh bash dash zsh ksh ash mksh fish";
const INTERPRETERS: &str = "python pypy node nodejs deno bun tsx ts-node vite-node zx ruby perl php lua luajit \
    Rscript julia pwsh powershell osascript groovy elixir tclsh expect";
/// Programs that run a file named by `-f`, or their input.
const FILE_OPTION_INTERPRETERS: &str = "psql sqlite mysql mariadb duckdb awk gawk mawk";
/// Programs that never run an argument as a command.
const NON_EXECUTING: &str = "echo printf cat head tail wc ls stat file grep egrep fgrep rg sed diff cmp sort uniq \
    cut tr rm rmdir mkdir touch chmod chown tee test [ [[ which type gh shellcheck shfmt prettier eslint ruff \
    black gofmt dirname basename realpath readlink curl wget tar zip unzip jq case read";
/// Programs that run the command in their arguments, after options and operands of their own.
const WRAPPERS: &str = "env sudo doas exec command builtin time timeout nice nohup setsid stdbuf xargs watch npx \
    bunx pnpx cross-env cross-env-shell dotenv concurrently nodemon parallel flock su hyperfine xvfb-run";
const SCRIPT_EXTENSIONS: &str = "sh bash zsh py js mjs cjs ts mts cts rb pl php lua ps1 sql";
/// Files that set up an installed tool. They are the user's own, like a program on `PATH`.
const SETUP_FILES: &str = ".bashrc .bash_profile .zshrc .zprofile .profile .cargo/env nvm.sh asdf.sh conda.sh \
    sdkman-init.sh bin/activate /etc/os-release /etc/profile";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProgramKind {
    Shell,
    Interpreter,
    FileOptionInterpreter,
    NonExecuting,
    Wrapper,
    Unknown,
}

pub(crate) fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == name)
}

/// The last component of a command's first word.
pub(crate) fn get_program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Ignores a version suffix, as in `python3.12`.
pub(crate) fn classify_program(name: &str) -> ProgramKind {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let lists = [
        (SHELLS, ProgramKind::Shell),
        (INTERPRETERS, ProgramKind::Interpreter),
        (FILE_OPTION_INTERPRETERS, ProgramKind::FileOptionInterpreter),
        (NON_EXECUTING, ProgramKind::NonExecuting),
        (WRAPPERS, ProgramKind::Wrapper),
    ];
    let found = lists.into_iter().find(|(list, _)| is_listed(list, name));
    found.map_or(ProgramKind::Unknown, |(_, kind)| kind)
}

pub(crate) fn has_script_extension(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(_, extension)| is_listed(SCRIPT_EXTENSIONS, extension))
}

pub(crate) fn is_setup_file(path: &Path) -> bool {
    SETUP_FILES.split_ascii_whitespace().any(|suffix| path.ends_with(suffix))
}

/// Whether a package manager installed `path`, so that it is a dependency and not the project's code.
pub(crate) fn is_installed_package(path: &Path) -> bool {
    let is_virtual_environment = |directory: &Path| directory.join("pyvenv.cfg").is_file();
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
        || path.ancestors().nth(2).is_some_and(is_virtual_environment)
}

/// Whether a file that is executed directly is run by a shell, going by its `#!` line.
pub(crate) fn is_shell_script(text: &str) -> bool {
    let Some(shebang) = text.lines().next().and_then(|line| line.strip_prefix("#!")) else {
        return true;
    };
    let mut names = shebang.split_ascii_whitespace().map(get_program_name);
    names.any(|name| classify_program(name) == ProgramKind::Shell)
}

/// The code that an interpreter's arguments select.
#[derive(Debug, Default)]
pub(crate) struct Invocation<'a> {
    /// Files that options load, such as `--require`.
    pub preloads: Vec<&'a str>,
    pub inline_code: Option<&'a str>,
    /// The module of `python -m`.
    pub module: Option<&'a str>,
    /// The script, then its arguments. After `inline_code` or `module`, only arguments.
    pub operands: &'a [String],
}

pub(crate) fn parse_invocation<'a>(program: &str, arguments: &'a [String]) -> Invocation<'a> {
    let is_shell = classify_program(program) == ProgramKind::Shell;
    let is_python = program.starts_with("py");
    let mut invocation = Invocation::default();
    let mut rest = arguments;
    while let [argument, tail @ ..] = rest {
        let (option, attached) = argument
            .split_once('=')
            .map_or((&**argument, None), |(name, value)| (name, Some(value)));
        let is_subcommand = matches!((program, option), ("deno" | "bun", "run") | ("tsx", "watch"));
        if !option.starts_with(['-', '+']) && !is_subcommand {
            break;
        }
        rest = tail;
        let mut take_value = || attached.or_else(|| rest.split_off_first().map(String::as_str));
        let is_short =
            |letter| !option.starts_with("--") && !is_subcommand && option.contains(letter);
        if option == "-" || (is_shell && is_short('s')) {
            return invocation;
        } else if (is_shell && is_short('c'))
            || (is_python && is_short('c') && option.ends_with('c'))
            || (!is_shell && matches!(option, "-e" | "--eval" | "--print" | "-Command"))
            || matches!((program, option), ("node" | "bun", "-p") | ("php", "-r"))
            || (matches!(program, "perl" | "ruby") && is_short('e') && option.ends_with('e'))
        {
            invocation.inline_code = take_value();
            break;
        } else if let Some(module) =
            option.strip_prefix("-m").filter(|rest| is_python && !rest.is_empty())
        {
            invocation.module = Some(module);
            break;
        } else if is_python && is_short('m') && option.ends_with('m') {
            invocation.module = take_value();
            break;
        } else if is_listed("--require --import --loader --preload --rcfile --init-file", option)
            || (!is_shell && option == "-r")
        {
            invocation.preloads.extend(take_value());
        } else if (is_shell && (is_short('o') || is_short('O')))
            || (!is_shell
                && is_listed("-W -X -I -C -P --project --tsconfig --config --env-file", option)
                && !(is_python && matches!(option, "-I" | "-P")))
        {
            take_value();
        }
    }
    Invocation { operands: rest, ..invocation }
}
