//! The git commands that only read. All are built in, so no alias can override one.

use crate::screen::repository::config::RepositoryAccess;
use crate::screen::{
    argument::Arg,
    failure::{Proof, ProofFailure, require},
    flags::{Flags, ParsedArgs, list_contains},
};

/// Where a command that prints files takes them from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ContentSource {
    /// The index and the working tree.
    Tracked,
    /// What differs between two commits, or between one and what is tracked.
    Comparison,
    /// All of the commits that it is given, or what is tracked.
    Search,
    /// One file, in the working tree or in the commits that it is given.
    Blame,
    /// The one object that it is given.
    Object,
    /// The changes in one commit, or what differs between two.
    Trees,
    /// The changes in the commits that it is given.
    Commits,
    /// The same, and in their ancestors.
    Log,
    /// The changes in the commits of reflogs.
    Reflog,
    /// The changes in one stash.
    Stash,
    /// The changes in every stash.
    Stashes,
}

impl ContentSource {
    fn from_command(command: &str) -> Self {
        match command {
            "diff" | "diff-index" => Self::Comparison,
            "grep" => Self::Search,
            "blame" => Self::Blame,
            "cat-file" => Self::Object,
            "diff-tree" => Self::Trees,
            "show" => Self::Commits,
            "log" | "rev-list" => Self::Log,
            "reflog show" => Self::Reflog,
            "stash show" => Self::Stash,
            "stash list" => Self::Stashes,
            _ => Self::Tracked,
        }
    }
}

pub(in crate::screen) struct Command {
    pub names: &'static [&'static str],
    pub flags: &'static [Flags],
    /// Its access level when it has no flags.
    access: RepositoryAccess,
    pub validate_operands: fn(&ParsedArgs) -> Proof,
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests run the examples"))]
    pub accepts: &'static [&'static str],
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests run the examples"))]
    pub refuses: &'static [&'static str],
}

impl Command {
    pub fn get_access(&self, parsed: &ParsedArgs) -> RepositoryAccess {
        let has_any_of = |table: Flags| parsed.flags.iter().any(|(flag, _)| table.contains(flag));
        let compares = self.flags.iter().any(|table| table.switches == SUMMARY.switches);
        match () {
            () if !compares => self.access,
            () if has_any_of(PATCH) => RepositoryAccess::Contents,
            () if has_any_of(SUMMARY) => RepositoryAccess::Summary,
            () if has_any_of(COMPARING) => self.access.max(RepositoryAccess::Summary),
            () => self.access,
        }
    }

    /// Whether its first operand is a pattern to search for.
    pub fn takes_pattern(&self, parsed: &ParsedArgs) -> bool {
        self.names == ["grep"] && !parsed.has_any("-e")
    }
}

/// The subcommand for `name` and optionally the first of `args`, and the remaining arguments.
pub(super) fn find_command<'a>(
    name: &str,
    args: &'a [Arg],
) -> Proof<(&'static Command, ContentSource, &'a [Arg])> {
    let find_by_name = |name: &str, args| {
        let command = COMMANDS.iter().find(|command| command.names.contains(&name))?;
        Some((command, ContentSource::from_command(name), args))
    };
    if let Some((second, rest)) = args.split_first()
        && list_contains("stash worktree reflog remote", name)
        && let Some(found) = find_by_name(&format!("{name} {}", second.require_exact()?), rest)
    {
        return Ok(found);
    }
    let unknown = || ProofFailure::at(name, "is not a git command that is known to only read");
    find_by_name(name, args).filter(|_| !name.contains(' ')).ok_or_else(unknown)
}

/// These replace a patch with a summary.
const SUMMARY: Flags = Flags::switches(
    "-s --compact-summary --name-only --name-status --no-patch --numstat --quiet --raw --shortstat --summary",
)
.optional("--stat --dirstat");

/// These print a patch, or reveal its contents.
const PATCH: Flags = Flags::switches("-m -p -W --binary --cc --check --function-context --patch --patch-with-stat --patience --histogram --minimal")
    .values("-G -L -S")
    .optional("-U --unified --word-diff --color-words --color-moved")
.attached("--diff-algorithm");

/// These change how files are compared.
const COMPARING: Flags = Flags::switches(
    "-a -b -R -w -z --exit-code --follow --full-index --ignore-all-space --ignore-blank-lines --ignore-cr-at-eol \
     --ignore-space-at-eol --ignore-space-change --no-ext-diff --no-prefix --no-renames --no-textconv --pickaxe-regex --text",
)
.optional("-C -M --find-copies --find-renames --ignore-submodules --relative")
.attached("--diff-filter --stat-width");

/// These choose commits and say how to print them.
const COMMITS: Flags = Flags::switches(
    "-NUM -E -F -g -i --abbrev-commit --all --all-match --ancestry-path --author-date-order --boundary --cherry-mark \
     --cherry-pick --count --date-order --extended-regexp --first-parent --fixed-strings --full-history --graph \
     --invert-grep --left-only --left-right --merges --no-abbrev-commit --no-color --no-decorate --no-merges --no-notes \
     --not --oneline --parents --regexp-ignore-case --relative-date --reverse --right-only --simplify-by-decoration \
     --source --topo-order --walk-reflogs",
)
.values("--after --author --before --committer --date --grep --since --until")
.numbers("-n --max-count --skip")
.optional("--abbrev --branches --color --decorate --no-walk --pretty --remotes --tags")
.attached("--format --max-parents --min-parents");

const LOG: &[Flags] = &[COMMITS, SUMMARY, PATCH, COMPARING];

/// These make `branch` and `tag` list, whatever the operands. One without `=` takes the next word, which
/// is then only a commit's name.
const LISTING: Flags =
    Flags::switches("--list").optional("--contains --merged --no-contains --no-merged --points-at");
const REFERENCES: Flags =
    Flags::switches("--no-color --no-column").values("--format --sort").optional("--color");

#[rustfmt::skip]
pub(in crate::screen) const COMMANDS: &[Command] = &[
    Command {
        names: &["status"],
        flags: &[Flags::switches("-b -s -z --ahead-behind --branch --long --no-renames --short --show-stash")
            .optional("-u --ignore-submodules --ignored --porcelain --untracked-files")],
        access: RepositoryAccess::Worktree,
        validate_operands: accept_any_operands,
        accepts: &["git status", "git status -sb -uno src", "git status --porcelain=v2 .env"],
        refuses: &["git status -v", "git status ../outside"],
    },
    Command {
        names: &["diff"],
        flags: &[SUMMARY, PATCH, COMPARING, Flags::switches("--cached --merge-base --no-color --oneline --staged").optional("--abbrev --color")],
        access: RepositoryAccess::Contents,
        validate_operands: accept_any_operands,
        accepts: &["git diff", "git diff main...HEAD --stat", "git diff -U5 --cached HEAD~1 -- src ':!*.lock' '*.rs'"],
        refuses: &[
            "git diff --output=out", "git diff --out=out", "git diff --ext-diff", "git diff --no-index a .env", "git diff -O.env",
            "git diff /dev/null .env", "git diff ../outside/notes.txt README.md", "git diff -- .env", "git diff -S --no-index a b",
            "git diff --submodule=diff", "git diff config ../work/src", "git diff HEAD:.env HEAD:README.md",
        ],
    },
    Command {
        names: &["log", "rev-list", "reflog show", "stash list"],
        flags: LOG,
        access: RepositoryAccess::History,
        validate_operands: accept_any_operands,
        accepts: &[
            "git log --oneline -10 main..HEAD", "git log -n 3 --format='%h %s' --author=me -- .env", "git log -p --follow README.md",
            "git rev-list --count '@{u}..HEAD'", "git stash list", "git log -L1,5:src/main.rs", "git reflog show -5 HEAD",
        ],
        refuses: &[
            "git log --output=out", "git log --show-signature", "git log --format=%GG", "git log --pretty='%+G?'", "git log -p .env",
            "git log -p -- '.en*'", "git log -L1,5:.env", "git log --grep -L1,5:.env", "git log --stdin", "git log --remerge-diff",
            "git log -p -- ':(icase).ENV'", "git stash", "git stash drop", "git stash list --output=x", "git 'stash list'",
            "git stash list -- --output=../outside/file", "git reflog show -- --output=x", "git log -p --diff-filter src",
        ],
    },
    Command {
        names: &["stash show"],
        flags: &[SUMMARY, PATCH, COMPARING, Flags::switches("--no-color")],
        access: RepositoryAccess::Contents,
        validate_operands: accept_any_operands,
        accepts: &["git stash show -p 'stash@{0}'"],
        refuses: &["git stash show --include-untracked", "git stash show -u"],
    },
    Command {
        names: &["diff-tree", "diff-index", "diff-files"],
        flags: &[SUMMARY, PATCH, COMPARING, Flags::switches("-r --cached --no-color --no-commit-id --root")],
        access: RepositoryAccess::Contents,
        validate_operands: accept_any_operands,
        accepts: &["git diff-tree --no-commit-id --name-only -r HEAD"],
        refuses: &["git diff-tree --stdin"],
    },
    Command {
        names: &["show"],
        flags: LOG,
        access: RepositoryAccess::Contents,
        validate_operands: accept_any_operands,
        accepts: &["git show", "git show abc123 --stat --format=%h", "git show main:src/main.rs"],
        refuses: &[
            "git show HEAD:.env", "git show :.env", "git show :0:.env", "git show -s HEAD:config/server.key", "git show --textconv",
            "git show 'HEAD@{1:00}:.env'", "git show HEAD:./.env", "git show HEAD:../x", "git show HEAD:.ssh/config",
        ],
    },
    Command {
        names: &["reflog"],
        flags: &[COMMITS],
        access: RepositoryAccess::History,
        validate_operands: |parsed| require_max_operands(parsed, 0),
        accepts: &["git reflog -10 --date=iso"],
        refuses: &["git reflog expire --all", "git reflog delete 'HEAD@{0}'"],
    },
    Command {
        names: &["shortlog"],
        flags: &[Flags::switches("-e -n -s --all --email --no-merges --numbered --summary").attached("--since --until")],
        access: RepositoryAccess::History,
        validate_operands: accept_any_operands,
        accepts: &["git shortlog -sn HEAD"],
        refuses: &["git shortlog --output=out"],
    },
    Command {
        names: &["blame"],
        flags: &[Flags::switches("-e -f -l -n -p -s -t -w --line-porcelain --porcelain").values("-L").optional("-C -M").attached("--date")],
        access: RepositoryAccess::Contents,
        validate_operands: accept_any_operands,
        accepts: &["git blame -L 1,5 src/main.rs"],
        refuses: &["git blame .env", "git blame --contents .env README.md", "git blame -S .env README.md", "git blame -- README.md --output=../outside/file"],
    },
    Command {
        names: &["grep"],
        flags: &[Flags::switches(
            "-a -c -E -F -h -H -i -I -l -L -n -o -p -P -q -v -w -W --and --break --cached --count --extended-regexp \
             --files-with-matches --fixed-strings --full-name --heading --ignore-case --line-number --name-only --no-color --not --or",
        )
        .values("-e")
        .numbers("-A -B -C -m --max-count --max-depth")
        .optional("--color")],
        access: RepositoryAccess::Contents,
        validate_operands: accept_any_operands,
        accepts: &["git grep -n .env", "git grep -e a -e b HEAD -- src"],
        refuses: &["git grep -Osh x", "git grep --no-index x", "git grep --untracked x", "git grep -f .env", "git grep -e x .env"],
    },
    Command {
        names: &["cat-file"],
        flags: &[Flags::switches("-e -p -s -t")],
        access: RepositoryAccess::Contents,
        validate_operands: accept_any_operands,
        accepts: &["git cat-file -p HEAD:README.md"],
        refuses: &["git cat-file -p HEAD:.env", "git cat-file --batch", "git cat-file --filters HEAD:README.md"],
    },
    Command {
        names: &["ls-files"],
        flags: &[Flags::switches(
            "-c -d -i -m -o -s -t -u -v -z --cached --deleted --directory --eol --error-unmatch --exclude-standard --full-name \
             --ignored --modified --others --stage --unmerged",
        )],
        access: RepositoryAccess::Worktree,
        validate_operands: accept_any_operands,
        accepts: &["git ls-files '*.rs'", "git ls-files -o --exclude-standard"],
        refuses: &["git ls-files -X .env", "git ls-files ../outside"],
    },
    Command {
        names: &["describe"],
        flags: &[Flags::switches("--all --always --contains --exact-match --long --tags").values("--match").optional("--abbrev --dirty")],
        access: RepositoryAccess::Worktree,
        validate_operands: accept_any_operands,
        accepts: &["git describe --tags --abbrev=0"],
        refuses: &["git describe --broken"],
    },
    Command {
        names: &["ls-tree"],
        flags: &[Flags::switches("-d -l -r -t -z --full-name --full-tree --long --name-only")],
        access: RepositoryAccess::History,
        validate_operands: accept_any_operands,
        accepts: &["git ls-tree -r --name-only HEAD src"],
        refuses: &["git ls-tree HEAD ../outside"],
    },
    Command {
        names: &["rev-parse"],
        flags: &[Flags::switches(
            "-q --absolute-git-dir --git-common-dir --git-dir --is-bare-repository --is-inside-work-tree --is-shallow-repository \
             --quiet --show-cdup --show-prefix --show-toplevel --symbolic-full-name --verify",
        )
        .values("--git-path")
        .optional("--abbrev-ref --short")],
        access: RepositoryAccess::History,
        validate_operands: accept_any_operands,
        accepts: &["git rev-parse --abbrev-ref HEAD", "git rev-parse --show-toplevel"],
        refuses: &["git rev-parse --resolve-git-dir /x"],
    },
    Command {
        names: &["merge-base", "show-ref", "name-rev", "cherry", "count-objects", "check-ignore", "worktree list"],
        flags: &[Flags::switches("-H -q -v --all --fork-point --heads --is-ancestor --name-only --porcelain --quiet --tags --verify")],
        access: RepositoryAccess::History,
        validate_operands: accept_any_operands,
        accepts: &["git merge-base main HEAD", "git check-ignore -v .env", "git worktree list"],
        refuses: &["git worktree add x", "git worktree prune", "git check-ignore --stdin"],
    },
    Command {
        names: &["for-each-ref"],
        flags: &[LISTING, REFERENCES, Flags::NONE.numbers("--count")],
        access: RepositoryAccess::History,
        validate_operands: accept_any_operands,
        accepts: &["git for-each-ref --sort=-committerdate --format='%(refname)' refs/heads"],
        refuses: &["git for-each-ref --format='%(signature)'", "git for-each-ref --sort=signature"],
    },
    Command {
        names: &["branch"],
        flags: &[LISTING, REFERENCES, Flags::switches("-a -r -v --all --remotes --show-current --verbose")],
        access: RepositoryAccess::History,
        validate_operands: require_list_mode,
        accepts: &["git branch -avv", "git branch --show-current", "git branch --list 'fix/*'", "git branch -r --contains abc"],
        refuses: &["git branch new", "git branch -v new", "git branch -D main", "git branch -m x", "git branch --sort --list x"],
    },
    Command {
        names: &["tag"],
        flags: &[LISTING, REFERENCES, Flags::switches("-l").optional("-n")],
        access: RepositoryAccess::History,
        validate_operands: require_list_mode,
        accepts: &["git tag", "git tag -l 'v1.*' --sort=-v:refname"],
        refuses: &["git tag v1", "git tag -d v1", "git tag -v v1", "git tag --sort=x v1"],
    },
    Command {
        names: &["symbolic-ref"],
        flags: &[Flags::switches("-q --quiet --short")],
        access: RepositoryAccess::History,
        validate_operands: |parsed| require_max_operands(parsed, 1),
        accepts: &["git symbolic-ref --short HEAD"],
        refuses: &["git symbolic-ref HEAD refs/heads/x", "git symbolic-ref -d HEAD"],
    },
    Command {
        names: &["remote"],
        flags: &[Flags::switches("-v --verbose")],
        access: RepositoryAccess::History,
        validate_operands: |parsed| require_max_operands(parsed, 0),
        accepts: &["git remote -v"],
        refuses: &["git remote set-url origin x", "git remote show origin", "git remote -v update"],
    },
    Command {
        names: &["remote get-url"],
        flags: &[Flags::switches("--all --push")],
        access: RepositoryAccess::History,
        validate_operands: |parsed| require_max_operands(parsed, 1),
        accepts: &["git remote get-url origin"],
        refuses: &["git remote get-url origin x"],
    },
    Command {
        names: &["config"],
        flags: &[Flags::switches("--get --local")],
        access: RepositoryAccess::History,
        validate_operands: require_public_setting,
        accepts: &["git config user.name", "git config --get remote.origin.url"],
        refuses: &["git config user.name x", "git config --list", "git config github.token", "git config edit", "git config -f .env a.b"],
    },
];

fn accept_any_operands(_: &ParsedArgs) -> Proof {
    Ok(())
}

fn require_max_operands(parsed: &ParsedArgs, count: usize) -> Proof {
    match parsed.operands.get(count) {
        Some(extra) => {
            Err(ProofFailure::at(&extra.text, "is an operand that may change the repository"))
        }
        None => parsed.operands.iter().try_for_each(|operand| operand.require_exact().map(drop)),
    }
}

fn require_list_mode(parsed: &ParsedArgs) -> Proof {
    let is_listing = parsed.flags.iter().any(|(flag, _)| *flag == "-l" || LISTING.contains(flag));
    if is_listing { Ok(()) } else { require_max_operands(parsed, 0) }
}

/// The user's own configuration is searched too, and may hold tokens.
fn require_public_setting(parsed: &ParsedArgs) -> Proof {
    require_max_operands(parsed, 1)?;
    let (key, _) = parsed.split_first_operand()?;
    let is_safe =
        list_contains("user.name user.email core.hooksPath core.autocrlf init.defaultBranch", key)
            || ["remote.", "branch."].iter().any(|section| key.starts_with(section));
    require(is_safe && parsed.tail.len() == 1, key, "is a setting that may hold a secret")
}
