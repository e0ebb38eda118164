//! What a repository's own files can make a read-only git command do.

use approval_core::Action;

use super::Fixture;
use crate::Finding;

#[test]
#[rustfmt::skip]
fn configuration_that_names_a_program_stops_the_commands_that_would_run_it() {
    let fixture = Fixture::new();
    fixture.run_script("cp .git/config ../clean");
    let (all, none) = (&["git status", "git diff", "git log -1", "git branch"][..], &[][..]);
    for (setting, accepts, refuses) in [
        ("core.fsmonitor x", none, all),
        ("core.pager x", none, all),
        ("pager.log x", none, all),
        ("core.someFutureKey x", none, all),
        ("core.worktree ../../outside", none, all),
        ("log.showSignature true", none, all),
        ("format.pretty %GS", none, all),
        ("gpg.ssh.program x", none, all),
        ("remote.origin.promisor true", none, all),
        ("blame.ignoreRevsFile .env", none, all),
        ("diff.external x", &["git status", "git log -1"], &["git diff", "git diff --stat", "git log -p", "git show"]),
        ("diff.a.textconv x", &["git status"], &["git show", "git blame README.md", "git log -Sx", "git stash show"]),
        ("filter.a.clean x", &["git log -1"], &["git status", "git diff", "git ls-files -m", "git describe --dirty"]),
        ("remote.origin.url https://me:pw@example.com/x", all, &["git remote -v", "git config remote.origin.url", "grep -r x .git", "cat .git/conf*"]),
        ("http.proxy me:pw@example.com:3128", all, &["grep -rn example.com .git", "cat .git/conf*"]),
        ("remote.origin.url ssh://git@example.com/x", &["git remote -v", "grep -r x .git", "cat .git/conf*"], none),
        ("core.fsmonitor false", all, none),
        ("core.hooksPath .husky", all, none),
        ("alias.status !x", all, none),
        ("filter.lfs.process 'git-lfs filter-process'", all, none),
    ] {
        fixture.run_script(&format!("cp ../clean .git/config; git config {setting}"));
        fixture.assert_approvals(accepts, refuses);
    }
}

#[test]
fn configuration_is_found_wherever_git_finds_it() {
    let bad = "printf '[core]\\nfsmonitor=x\\n' >";
    for change in [
        format!(
            "{bad} b; git config -f a include.path b; git config includeIf.onbranch:main.path ../a"
        ),
        format!("{bad} ../home/a; git config include.path '~/a'"),
        format!("{bad} .git/config.worktree"),
        format!("cp -r .git other; {bad} other/config; echo ../other > .git/commondir"),
        format!(
            "git init -q sub; git -C sub commit -qm a --allow-empty; git add sub; {bad} sub/.git/config"
        ),
        "printf '[include]\\npath=config' >> .git/config".into(),
        "rm .git/config; mkfifo .git/config".into(),
        "mkdir -p .git/hooks; touch .git/hooks/post-index-change".into(),
        "git config -f ../home/.gitconfig core.hooksPath docs; touch docs/post-index-change".into(),
        "git init -q --bare src".into(),
        "mkdir src/.git".into(),
        "git init -q ../outside; echo 'gitdir: ../../outside/.git' > src/.git".into(),
        "echo ../../../outside > .git/objects/info/alternates".into(),
        "git update-index --split-index".into(),
    ] {
        let fixture = Fixture::new();
        fixture.run_script(&change);
        let finding = fixture.screen_command("git -C src status");
        assert!(matches!(finding, Finding::Pass { .. }), "{change}: {finding:?}");
    }
}

#[test]
fn linked_worktrees_and_clean_submodules_are_read() {
    let fixture = Fixture::new();
    fixture.run_script(
        "git worktree add -q ../linked; git -c protocol.file.allow=always submodule add -q \"$PWD\" sub",
    );
    fixture.assert_approvals(&["git status", "git diff", "git -C sub log -p"], &[]);
    let status = |workspace| {
        fixture.screen_action(&Action::shell("git status", fixture.workspace().join(workspace)))
    };
    assert!(matches!(status("../linked"), Finding::Allow { .. }));
    assert!(matches!(status("sub"), Finding::Allow { .. }));
}

#[test]
#[rustfmt::skip]
fn tracked_secrets_are_not_printed() {
    let fixture = Fixture::new();
    fixture.run_script("touch -t 200101010000 config/server.key; git add config/server.key; git commit -qm key");
    // The id of the secret's own object, which is printed whatever the flags and paths.
    let by_id = "git show -s e5448e5 -- src";
    for version in 2..=4 {
        fixture.run_script(&format!("git update-index --index-version {version}"));
        fixture.assert_approvals(
            &[
                "git diff", "git show --stat", "git log --name-only", "git log -p src", "git grep x -- docs", "git diff HEAD -- '*.rs'",
                "git show HEAD:README.md", "git blame README.md", "git diff HEAD src/new.rs README.md", "git status",
            ],
            &[
                "git show", "git log -p", "git diff HEAD~1", "git diff --cached HEAD~1", "git grep x", "git grep -l x config", "git log -STOKEN",
                "git show --stat -p", "git show -- 'con*'", "git show -- ':!src'", "git diff HEAD:config HEAD:src", "git grep x HEAD:config",
                "git show HEAD:README.md HEAD", "git -C src show", "git grep -- src", "git log -p --follow README.md", by_id,
                "git ls-files | xargs cat", "git log -p config src", "git show 'config/server.k[e]y' src",
                "git ls-files 'config/server.ke?' src | xargs cat", "git show --stat --word-diff",
            ],
        );
    }
    fixture.run_script("echo more >> config/server.key");
    fixture.assert_approvals(&["git diff --stat", "git diff src"], &["git diff"]);
}

#[test]
#[rustfmt::skip]
fn untracked_files_in_a_stash_are_not_printed() {
    let fixture = Fixture::new();
    fixture.assert_approvals(&["git log --all -p"], &[]);
    fixture.run_script("echo more >> README.md; git stash -qu -- .env README.md; git pack-refs --all");
    fixture.assert_approvals(
        &[
            "git stash show -p", "git stash list -p", "git diff stash", "git show stash:README.md", "git log --all --stat",
            "git log -p", "git log -p src/stash.rs", "git log -p -- stash",
        ],
        &[
            "git log --all -p", "git log -p stash", "git show 'stash@{0}^3'", "git show -m refs/stash", "git show -3 stash", "git show HEAD..stash",
            "git diff HEAD stash^3", "git grep TOKEN stash^3", "git diff-tree -p -m stash", "git log --all -STOKEN",
        ],
    );
    fixture.run_script("git config stash.showIncludeUntracked true");
    fixture.assert_approvals(&["git stash show --stat"], &["git stash show -p"]);
}

#[test]
fn git_grep_does_not_follow_a_directory_that_became_a_link() {
    let fixture = Fixture::new();
    fixture.run_script("rm -r docs; ln -s ../outside docs");
    fixture.assert_approvals(&["git status"], &["git grep x"]);
}
