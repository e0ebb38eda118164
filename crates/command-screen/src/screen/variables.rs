//! Environment variables that load no code, name no file and select no deployment.

use super::{
    failure::{Proof, ProofFailure},
    flags::{is_digits, list_contains},
};

/// A name and a value.
pub(super) type Variable = (String, String);

/// Inert with any short alphanumeric value.
const SWITCHES: &str = "CARGO_INCREMENTAL CARGO_TERM_COLOR CARGO_TERM_QUIET CI CLICOLOR CLICOLOR_FORCE COLORTERM \
    DO_NOT_TRACK FORCE_COLOR GH_NO_UPDATE_NOTIFIER GH_PROMPT_DISABLED GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT GOARCH GOOS \
    NODE_DISABLE_COLORS NODE_NO_WARNINGS NO_COLOR NO_UPDATE_NOTIFIER PYTHONDONTWRITEBYTECODE PYTHONHASHSEED \
    PYTHONUNBUFFERED PYTHONUTF8 PY_COLORS RUST_BACKTRACE";
const COUNTS: &str = "CARGO_BUILD_JOBS COLUMNS GOMAXPROCS LINES OMP_NUM_THREADS RUST_TEST_THREADS";

/// Parses `NAME=value`, if setting that variable is inert.
pub(super) fn parse_inert_assignment(assignment: &str) -> Proof<Variable> {
    match assignment.split_once('=') {
        Some((name, value)) if is_inert(name, value) => Ok((name.to_owned(), value.to_owned())),
        _ => Err(ProofFailure::at(assignment, "sets a variable that is not known to be inert")),
    }
}

fn is_inert(name: &str, value: &str) -> bool {
    let consists_of = |punctuation: &str| {
        value.len() <= 128
            && value.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
    };
    match name {
        "LANG" | "LC_ALL" | "LC_COLLATE" => list_contains("C POSIX C.UTF-8 en_US.UTF-8", value),
        "TERM" => list_contains("dumb xterm xterm-256color", value),
        "TZ" => consists_of("_+-/") && !value.starts_with('/'),
        "PAGER" | "GIT_PAGER" | "GH_PAGER" => matches!(value, "" | "cat"),
        // Any other value may select the credentials and the database of a deployment.
        "NODE_ENV" | "RAILS_ENV" | "RACK_ENV" | "MIX_ENV" => value == "test",
        // `1` runs the C compiler.
        "CGO_ENABLED" => value == "0",
        "RUST_LOG" => consists_of("_:=,-"),
        _ if list_contains(COUNTS, name) => is_digits(value) && value.len() <= 4,
        _ => list_contains(SWITCHES, name) && consists_of(""),
    }
}
