//! Equivalent spellings of the options and subcommands that restrictions commonly name.
//!
//! The tables make matching more precise in both directions. An option that they lack is compared
//! by the conservative heuristics in `comparison.rs`.

use super::word::is_listed;

/// For a program or subcommand, its options separated by commas. Each option lists its spellings,
/// and ends in `=` if it takes a value.
#[rustfmt::skip]
const OPTIONS: &[(&str, &str)] = &[
    ("git", "-C =, -c =, --git-dir =, --work-tree =, --namespace =, --config-env =, --attr-source =, -P --no-pager, \
        -p --paginate, --bare, --no-optional-locks, --literal-pathspecs, --no-replace-objects"),
    ("git add", "-f --force, -A --all --no-ignore-removal, -u --update, -p --patch, -n --dry-run, -N --intent-to-add"),
    ("git branch", "-d --delete, -f --force, -m --move, -c --copy, -a --all, -r --remotes, -l --list, -u --set-upstream-to ="),
    ("git checkout", "-f --force, -b =, -B =, -p --patch, -m --merge, -d --detach, -t --track, -2 --ours, -3 --theirs"),
    ("git clean", "-f --force, -d, -x, -X, -n --dry-run, -i --interactive, -q --quiet, -e --exclude ="),
    ("git commit", "-n --no-verify, -a --all, --amend, --no-edit, -m --message =, -F --file =, -C --reuse-message =, \
        -c --reedit-message =, -s --signoff, -S --gpg-sign, --no-gpg-sign, -q --quiet, -v --verbose, --author =, --allow-empty"),
    ("git config", "--global, --system, --local, -f --file =, -l --list, -e --edit"),
    ("git merge", "--no-verify, -n --no-stat, -m =, -s --strategy =, -X --strategy-option =, --squash, --no-ff, --ff-only"),
    ("git pull", "-r --rebase, -f --force, --no-verify, -n --no-stat"),
    ("git push", "-f --force, -d --delete, -u --set-upstream, -n --dry-run, -o --push-option =, --no-verify, --tags, \
        --follow-tags, --all --branches, --mirror, --prune, --force-with-lease, --force-if-includes, --repo =, -q --quiet, \
        -v --verbose, --atomic, --porcelain, --progress"),
    ("git rebase", "-i --interactive, -x --exec =, -f --force-rebase --no-ff, --no-verify, -n --no-stat, --onto ="),
    ("git reset", "--hard, --soft, --mixed, --merge, --keep, -q --quiet, -p --patch"),
    ("git restore", "-S --staged, -W --worktree, -s --source =, -p --patch"),
    ("git rm", "-f --force, -r, --cached, -n --dry-run"),
    ("git stash", "-u --include-untracked, -a --all, -m --message =, -k --keep-index, -p --patch"),
    ("git switch", "-f --force --discard-changes, -c --create =, -C --force-create =, -d --detach"),
    ("git tag", "-d --delete, -f --force, -a --annotate, -m --message =, -l --list, -s --sign"),
    ("rm", "-r -R --recursive, -f --force, -d --dir, -i, -I, -v --verbose, --no-preserve-root"),
    ("cp", "-r -R --recursive, -f --force, -a --archive, -t --target-directory =, -n --no-clobber"),
    ("mv", "-f --force, -t --target-directory =, -n --no-clobber"),
    ("ln", "-s --symbolic, -f --force, -t --target-directory ="),
    ("chmod", "-R --recursive, -f --silent --quiet, -v --verbose"),
    ("chown", "-R --recursive, -f --silent --quiet, -v --verbose"),
    ("grep", "-r -R --recursive --dereference-recursive, -e --regexp =, -f --file =, -i --ignore-case"),
    ("sed", "-i --in-place, -n --quiet --silent, -e --expression =, -f --file =, -E -r --regexp-extended"),
    ("kill", "-9 -KILL -SIGKILL -kill, -s --signal -n ="),
    ("pkill", "-9 -KILL -SIGKILL -kill, --signal =, -f --full"),
    ("rsync", "--delete --del --delete-before --delete-during --delete-delay --delete-after --delete-excluded, -d --dirs, \
        -e --rsh =, -n --dry-run, -a --archive, -r --recursive"),
    ("curl", "-X --request =, -d --data --data-raw --data-binary --data-ascii --data-urlencode --json =, -F --form --form-string =, \
        -T --upload-file =, -k --insecure, -o --output =, -O --remote-name, -H --header =, -u --user =, -L --location, \
        -s --silent, -S --show-error, -f --fail, -I --head, -i --include, -K --config =, -x --proxy =, -b --cookie ="),
    ("wget", "-O --output-document =, -q --quiet, -r --recursive, --post-data =, --post-file ="),
    ("npm", "-g --global, -f --force, -D --save-dev, -w --workspace =, -C --prefix =, -y --yes, -s --silent, --location ="),
    ("pnpm", "-g --global, -F --filter =, -C --dir =, -r --recursive, -D --save-dev, -w --workspace-root"),
    ("yarn", "--cwd =, -D --dev"),
    ("pip", "-U --upgrade, -r --requirement =, -e --editable =, -i --index-url =, -y --yes, --user"),
    ("cargo", "-p --package =, -F --features =, -r --release, -q --quiet, -f --force, -C =, -Z =, --config =, --manifest-path ="),
    ("docker", "-H --host =, --context =, --config =, -f --force, -a --all"),
    ("docker run", "-v --volume =, -p --publish =, -e --env =, -u --user =, -w --workdir =, --net --network =, -d --detach, \
        -i --interactive, -t --tty, --privileged, --rm, --name =, --mount ="),
    ("docker compose", "-f --file =, -p --project-name =, --profile =, --env-file =, -v --volumes, -d --detach"),
    ("kubectl", "-n --namespace =, --context =, --kubeconfig =, -A --all-namespaces, --all, -f --filename =, --force, \
        -l --selector =, -o --output ="),
    ("helm", "-n --namespace =, --kube-context =, -f --values =, --force"),
    ("gh", "-R --repo =, -t --title =, -b --body =, -y --yes"),
    ("gh api", "-X --method =, -f --raw-field =, -F --field =, -H --header =, -q --jq ="),
    ("aws", "--profile =, --region =, --output =, --endpoint-url =, --query ="),
    ("terraform", "-auto-approve, -destroy, -var =, -target =, -out ="),
];

/// Options that stand for several others.
const SHORTHANDS: &[(&str, &str, &str)] =
    &[("git branch", "-D", "-d -f"), ("git branch", "-M", "-m -f"), ("git branch", "-C", "-c -f")];

/// Options that may have the effect of others.
const IMPLICATIONS: &[(&str, &str, &str)] = &[
    ("git push", "--mirror", "-f -d --all --tags"),
    ("git push", "--prune", "-d"),
    ("git push", "--force-with-lease", "-f"),
    ("git push", "--follow-tags", "--tags"),
    ("cp", "-a", "-r"),
    ("rsync", "-a", "-r"),
    ("npm", "--location", "-g"),
    ("docker run", "--mount", "-v"),
    ("kill", "-s", "-9"),
    ("pkill", "--signal", "-9"),
    ("curl", "-d", "-X"),
    ("curl", "-F", "-X"),
    ("curl", "-T", "-X"),
    ("gh api", "-f", "-X"),
    ("gh api", "-F", "-X"),
];

/// For a program, groups of operands that mean the same.
#[rustfmt::skip]
const OPERAND_ALIASES: &[(&str, &str)] = &[
    ("npm", "install i in add, uninstall un rm remove r unlink, run run-script, test t tst, exec x, update up upgrade"),
    ("pnpm", "install i, remove rm un uninstall, run run-script, test t, update up upgrade"),
    ("bun", "install i, add a, remove rm"),
    ("cargo", "build b, check c, run r, test t, remove rm"),
    ("docker", "rm remove"),
    ("helm", "uninstall delete del un"),
    ("kubectl", "namespace namespaces ns, pod pods po, deployment deployments deploy, service services svc, secret secrets, \
        node nodes no, configmap configmaps cm, persistentvolumeclaim persistentvolumeclaims pvc"),
];

/// Leading operands that can be left out: `pnpm run build` is `pnpm build`.
#[rustfmt::skip]
const OPTIONAL_SUBCOMMANDS: &[(&str, &str)] = &[
    ("npm", "run"), ("pnpm", "run recursive multi m"), ("yarn", "run global npm"), ("bun", "run"),
    ("docker", "container image buildx"), ("podman", "container image"),
];

/// Programs whose first operand is a subcommand.
const SUBCOMMAND_PROGRAMS: &str = "git cargo go npm pnpm yarn bun pip uv poetry terraform tofu kubectl helm docker \
    podman brew apt apt-get systemctl gh aws";
/// Programs whose second operand is a subcommand too.
const NESTED_SUBCOMMAND_PROGRAMS: &str = "gh aws";
/// Programs whose long options have one dash, and that take no clusters.
const SINGLE_DASH_PROGRAMS: &str = "terraform tofu terragrunt packer go find java openssl";

/// Any other subcommand of git may be an alias.
const GIT_SUBCOMMANDS: &str = "add am annotate apply archive bisect blame branch bundle cat-file check-attr check-ignore \
    checkout cherry cherry-pick clean clone commit commit-tree config count-objects describe diff diff-files diff-index \
    diff-tree difftool fetch filter-branch filter-repo for-each-ref format-patch fsck gc grep hash-object help init lfs log \
    ls-files ls-remote ls-tree maintenance merge merge-base merge-file merge-tree mergetool mv name-rev notes prune pull push \
    range-diff read-tree rebase reflog remote repack replace rerere reset restore rev-list rev-parse revert rm shortlog show \
    show-branch show-ref sparse-checkout stash status submodule switch symbolic-ref tag update-index update-ref var \
    verify-commit verify-tag version whatchanged worktree write-tree";

/// One option of a program.
#[derive(Debug, Clone, Copy)]
pub(super) struct OptionSpec(&'static str);

impl OptionSpec {
    pub fn spellings(self) -> impl Iterator<Item = &'static str> {
        self.0.split_ascii_whitespace().filter(|spelling| *spelling != "=")
    }

    pub fn canonical_name(self) -> &'static str {
        self.spellings().next().unwrap_or(self.0)
    }

    pub fn takes_value(self) -> bool {
        self.0.ends_with('=')
    }
}

/// What is known about a program's arguments at one position in a command.
#[derive(Debug, Clone)]
pub(super) struct Grammar {
    pub program: String,
    /// The program, followed by its subcommand once that has been read.
    command: String,
}

fn look_up(table: &[(&str, &'static str)], key: &str) -> &'static str {
    table.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value)
}

impl Grammar {
    pub fn new(program: &str) -> Self {
        let program = program.to_ascii_lowercase();
        Self { command: program.clone(), program }
    }

    pub fn enter_subcommand(&mut self, subcommand: &str) {
        if self.count_subcommand_levels() > 0 {
            self.command = format!("{} {subcommand}", self.program);
        }
    }

    pub fn is_command(&self, command: &str) -> bool {
        self.command == command
    }

    /// Whether the tables describe the program.
    pub fn is_known(&self) -> bool {
        !look_up(OPTIONS, &self.program).is_empty() || !self.takes_clusters()
    }

    pub fn takes_clusters(&self) -> bool {
        !is_listed(SINGLE_DASH_PROGRAMS, &self.program)
    }

    pub fn count_subcommand_levels(&self) -> usize {
        usize::from(is_listed(SUBCOMMAND_PROGRAMS, &self.program))
            + usize::from(is_listed(NESTED_SUBCOMMAND_PROGRAMS, &self.program))
    }

    pub fn options(&self) -> impl Iterator<Item = OptionSpec> + use<> {
        // Only git rejects its global options after the subcommand.
        let global = if self.program == "git" { "" } else { look_up(OPTIONS, &self.program) };
        let specs = look_up(OPTIONS, &self.command).split(',').chain(global.split(','));
        specs.filter(|spec| !spec.is_empty()).map(OptionSpec)
    }

    pub fn find_option(&self, spelling: &str) -> Option<OptionSpec> {
        self.options().find(|spec| spec.spellings().any(|known| known == spelling))
    }

    pub fn expand_shorthand(&self, spelling: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.find_related(SHORTHANDS, spelling).split_ascii_whitespace()
    }

    pub fn list_implied_options(&self, name: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.find_related(IMPLICATIONS, name).split_ascii_whitespace()
    }

    fn find_related(&self, table: &[(&str, &str, &'static str)], name: &str) -> &'static str {
        let row = table.iter().find(|(command, option, _)| {
            *option == name && (*command == self.command || *command == self.program)
        });
        row.map_or("", |(.., related)| related)
    }

    pub fn canonicalize_operand<'a>(&self, operand: &'a str) -> &'a str {
        let mut groups = look_up(OPERAND_ALIASES, &self.program).split(',');
        let group = groups.find(|group| is_listed(group, operand));
        group.and_then(|group| group.split_ascii_whitespace().next()).unwrap_or(operand)
    }

    pub fn is_optional_subcommand(&self, operand: &str) -> bool {
        is_listed(look_up(OPTIONAL_SUBCOMMANDS, &self.program), operand)
    }

    /// Whether the subcommand `actual` may run the subcommand `expected`.
    pub fn may_be_alias(&self, actual: &str, expected: &str) -> bool {
        match self.program.as_str() {
            "git" => !is_listed(GIT_SUBCOMMANDS, actual),
            // npm takes any unambiguous abbreviation.
            "npm" => actual.len() > 1 && expected.starts_with(actual),
            _ => false,
        }
    }
}
