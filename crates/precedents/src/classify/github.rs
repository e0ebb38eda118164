//! The remote read class: reading forms of `gh` on the project's own repository.

use std::path::Path;

use approval_core::Action;
use command_screen::{PartInput, Surroundings, UnprovenPart, paths};

use super::git::read_own_repository;
use crate::words::is_listed;

/// Commands, and their subcommands that only read.
const READING_COMMANDS: [(&str, &str); 7] = [
    ("pr", "view diff list checks status"),
    ("issue", "view list status"),
    ("run", "view list"),
    ("workflow", "view list"),
    ("release", "view list"),
    ("label", "list"),
    ("repo", "view"),
];
const FLAGS: &str = "--comments --name-only --patch --log --log-failed --required --verbose --draft --all --yaml \
    --exit-status";
const VALUE_OPTIONS: &str = "--json --template --limit -L --state -s --author -A --assignee --label -l --base -B --head \
    --branch -b --workflow --job -j --status --event --commit --milestone --color --attempt";
const API_FLAGS: &str = "--paginate --slurp --silent -i --include";
/// Path segments of the API under which credentials and private settings are.
const PRIVATE_SEGMENTS: &str = "secrets variables hooks keys secret-scanning";

pub(super) fn is_remote_read(
    part: &UnprovenPart,
    action: &Action,
    surroundings: &Surroundings,
) -> bool {
    let Some(facts) = read_own_repository(part, action, surroundings) else { return false };
    let repositories: Vec<String> =
        facts.remote_urls.iter().filter_map(|url| parse_repository(url)).collect();
    let is_own = |name: &str| repositories.iter().any(|own| own.eq_ignore_ascii_case(name));
    let words: Vec<&str> = part.words.iter().map(String::as_str).collect();
    let (command, arguments) = match words[1..] {
        ["api", ref arguments @ ..] => ("api", arguments),
        [command, subcommand, ref arguments @ ..]
            if READING_COMMANDS
                .iter()
                .any(|(name, reads)| *name == command && is_listed(reads, subcommand)) =>
        {
            (command, arguments)
        }
        _ => return false,
    };
    let is_api = command == "api";
    let mut arguments = arguments.iter().copied();
    while let Some(argument) = arguments.next() {
        let attached = argument.split_once('=').filter(|_| argument.starts_with("--"));
        let option = attached.map_or(argument, |(option, _)| option);
        let mut take_value =
            || attached.map(|(_, value)| value).or_else(|| arguments.next()).unwrap_or_default();
        let is_covered = match option {
            "--jq" | "-q" => !reads_environment(take_value()),
            "-X" | "--method" if is_api => take_value() == "GET",
            "-H" | "--header" if is_api => take_value().to_ascii_lowercase().starts_with("accept:"),
            _ if is_api => is_listed(API_FLAGS, argument) || is_own_endpoint(argument, is_own),
            "-R" | "--repo" => is_own(take_value()),
            "--search" | "-S" => is_local_search(take_value()),
            _ if is_listed(VALUE_OPTIONS, option) => !take_value().is_empty(),
            _ if argument.starts_with('-') => is_listed(FLAGS, argument),
            _ => match argument.strip_prefix("https://github.com/") {
                Some(path) => split_repository(path).is_some_and(|(name, _)| is_own(name)),
                None if command == "repo" => is_own(argument),
                // A number, a branch, a tag or a workflow.
                None => !argument.contains([':', '#']) && !argument.contains("github.com"),
            },
        };
        if !is_covered {
            return false;
        }
    }
    part.input == PartInput::Inherited
}

/// jq's `env` and `$ENV` would print `gh`'s own token.
fn reads_environment(filter: &str) -> bool {
    let mut names = filter.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    names.any(|name| name.eq_ignore_ascii_case("env"))
}

/// Whether a search query has no qualifier that widens it to other repositories.
fn is_local_search(query: &str) -> bool {
    let query = query.to_ascii_lowercase();
    !["repo:", "org:", "user:", "owner:"].iter().any(|qualifier| query.contains(qualifier))
}

fn is_own_endpoint(endpoint: &str, is_own: impl Fn(&str) -> bool) -> bool {
    let path = endpoint.split('?').next().unwrap_or(endpoint).trim_start_matches('/');
    let Some((name, rest)) = path.strip_prefix("repos/").and_then(split_repository) else {
        return false;
    };
    (is_own(name) || name == "{owner}/{repo}" || name == ":owner/:repo")
        && !rest.contains('%')
        && !paths::is_secret(Path::new(rest))
        && !rest.split('/').any(|segment| is_listed(PRIVATE_SEGMENTS, segment))
}

/// `owner/name` and the rest of `path`, unless a segment leads elsewhere.
fn split_repository(path: &str) -> Option<(&str, &str)> {
    let end = path.match_indices('/').nth(1).map_or(path.len(), |(index, _)| index);
    (!path.split('/').any(|segment| segment == "..")).then(|| path.split_at(end))
}

/// `owner/name` of a remote on github.com.
fn parse_repository(url: &str) -> Option<String> {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    let (authority, path) = address.split_once(if url.contains("://") { '/' } else { ':' })?;
    let host = authority.rsplit('@').next()?;
    // An SSH alias for a second account is usually named like `github-work` or `github.com-work`.
    (host == "github.com" || host.starts_with("github-") || host.starts_with("github.com-"))
        .then(|| path.trim_end_matches('/').trim_end_matches(".git").to_owned())
}
