//! Secrets that are in commits, whether or not they are still tracked.

use approval_core::Action;

use super::Fixture;
use crate::Finding;

/// `main` is first, leak, edit, removal, docs. `topic` leaves it at the edit. Each secret holds `TOKEN`.
const LEAKED: &str = "
commit() { echo $1 >> $2; git add $2; git commit -qm $1; git tag $1; }
git tag first
git add .env config/server.key; commit leak README.md
commit edit src/lib.rs
git checkout -qb topic; commit feature src/main.rs; git checkout -q main
git rm -q --cached .env config/server.key; commit removal README.md
commit words docs/guide.md
git tag -a -m key blob leak:.env
";

fn create_leaked_fixture() -> Fixture {
    let fixture = Fixture::new();
    fixture.run_script(LEAKED);
    fixture
}

#[test]
#[rustfmt::skip]
fn a_secret_that_is_no_longer_tracked_is_not_printed() {
    let fixture = create_leaked_fixture();
    let id = |revision: &str| fixture.capture_output(&format!("git rev-parse --short {revision}")).trim().to_owned();
    let (leak, key, directory) = (id("leak"), id("leak:.env"), id("leak:config"));
    for _loose_and_packed in 0..2 {
        fixture.assert_approvals(
            &[
                "git show", "git show edit topic", "git show --stat leak", "git show leak -- README.md", "git show leak:README.md", "git log -p -1",
                "git log -p removal..", "git log -p main ^removal", "git log -p -- src", "git log -p '*.rs'", "git diff first", "git diff first HEAD",
                "git diff leak..topic", "git diff main...topic", "git diff --cached", "git grep TOKEN main", "git show 0123abc", "git diff HEAD~99",
                "git log --all --stat", "git show HEAD~2^0", "git cat-file -p leak",
            ],
            &[
                "git show leak", "git show HEAD^", "git show @~3", "git show -2", "git log -p", "git log -p -2", "git log -p -1 --grep=leak",
                "git log -p -1 --skip=1", "git log -p -1 config", "git log -p edit..", "git log -p main...topic", "git log -STOKEN", "git diff edit",
                "git diff topic main", "git diff topic...main", "git diff --cached topic", "git diff-tree -p leak", "git diff-tree -p edit words",
                "git diff-tree -p ^leak", "git diff-index -p leak", "git grep TOKEN topic", "git grep TOKEN leak:config", "git show -C -C edit", "git show 'HEAD@{1}'",
                "git show 'HEAD^{/leak}'", "git show leak^!", "git log -p -g", "git log -p --not first --not edit", "git show -s blob",
                "git diff 4b825dc642cb6eb9a060e54bf8d69288fbee4904 edit", "git show refs/tags/leak", "git show heads/topic~2",
                "git log -p 'main:*' .", "git show leak '[:c]onfig/*'", "git show -s 'blob@{0}'",
                &format!("git show {leak}"), &format!("git show v1-2-g{leak}"), &format!("git show {}", leak.to_uppercase()),
                &format!("git cat-file -p {key}"), &format!("git show --stat {key}"), &format!("git grep TOKEN {directory}"),
            ],
        );
        fixture.run_script("git gc -q");
    }
}

#[test]
fn a_secret_that_is_being_untracked_is_not_printed() {
    let fixture = Fixture::new();
    fixture.run_script("git add .env; git commit -qm leak; git rm -q --cached .env");
    fixture.assert_approvals(
        &["git diff", "git diff --cached --stat", "git diff --cached src"],
        &["git diff --cached", "git diff --staged HEAD", "git diff HEAD"],
    );
}

#[test]
fn what_changes_the_history_that_git_sees_is_detected() {
    for (change, command) in [
        ("git replace HEAD leak", "git show"),
        ("git replace HEAD leak; git pack-refs --all", "git show"),
        ("mkdir -p .git/info; git rev-parse edit > .git/info/grafts", "git show edit"),
        ("git rev-parse edit > .git/shallow", "git show edit"),
        ("git branch main-worktree/a leak", "git show main-worktree/a"),
        ("git branch a leak; git pack-refs --all", "git show main-worktree/refs/heads/a"),
        ("git update-ref ORIG_HEAD leak", "git show ORIG_HEAD"),
        ("git update-ref refs/remotes/up/a leak; git remote set-head up a", "git show up"),
        ("git branch edit leak; git tag -d edit; git tag -f topic leak", "git show topic"),
        ("git worktree add -q --detach ../linked leak", "git show worktrees/linked/HEAD"),
        ("git config -f ../home/.gitconfig log.follow true", "git log -p README.md"),
        ("mkfifo .git/refs/heads/stuck", "git show stuck"),
        ("f=.git/objects/$(git rev-parse @ | sed 's,..,&/,'); rm $f; mkfifo $f", "git show"),
    ] {
        let fixture = create_leaked_fixture();
        fixture.assert_approvals(&[command], &[]);
        fixture.run_script(change);
        fixture.assert_approvals(&[], &[command]);
    }
}

#[test]
fn a_repository_with_long_ids_is_read() {
    let fixture = Fixture::new();
    fixture.run_script(
        "rm -rf .git; git init -q -b main --object-format=sha256; git add src; git commit -qm a",
    );
    fixture.run_script(LEAKED);
    fixture
        .assert_approvals(&["git show", "git diff first HEAD"], &["git show leak", "git log -p"]);
}

#[test]
#[rustfmt::skip]
fn real_git_prints_no_secret_for_what_is_approved() {
    const COMMANDS: &[&str] = &["show", "show", "log -p", "log -p", "diff", "diff", "diff-tree -p", "diff-index -p", "grep TOKEN", "stash show -p", "stash list -p"];
    const FLAGS: &[&str] = &[
        "-1", "-2", "-n 3", "-m", "--cc", "--cached", "--first-parent", "--reverse", "--merges", "--skip=1", "-C -C", "-R", "--root", "--boundary",
        "--topo-order", "--no-walk", "--full-history", "--graph", "--cherry-pick", "--ancestry-path", "--follow", "--diff-filter=D", "--parents",
    ];
    const NAMES: &[&str] = &["HEAD", "main", "topic", "first", "leak", "edit", "removal", "words", "merged", "old", "stash", "'stash@{1}'"];
    const STEPS: &[&str] = &["", "", "", "", "^", "^2", "^3", "~2"];
    const PATHS: &[&str] = &["", "", "", "src", "-- config", "-- docs README.md", "'*.md'", "-- ':!src'", "'main:*' .", "'[:c]onfig/*'"];
    let fixture = create_leaked_fixture();
    fixture.run_script("
        git merge -q --no-edit topic; git tag merged
        git checkout -qb old first; echo old >> list.txt; GIT_COMMITTER_DATE='2001-01-01T00:00' git commit -qam old; git checkout -q main
        git merge -q --no-edit old
        echo TOKEN=2 > docs/a.pem; echo more >> README.md; git stash -qu -- docs README.md
        echo more >> README.md; git stash -q
    ");
    mutator::fuzz(600, &[], |random| {
        let mut words = vec!["git".to_owned(), random.pick(COMMANDS).to_string()];
        words.extend((0..random.below(3)).map(|_| random.pick(FLAGS).to_string()));
        for _ in 0..random.below(3) {
            let [a, b] = [(); 2].map(|()| format!("{}{}", random.pick(NAMES), random.pick(STEPS)));
            words.push(random.pick(&[a.clone(), a.clone(), format!("^{a}"), format!("{a}..{b}"), format!("{a}...{b}")]).clone());
        }
        words.push(random.pick(PATHS).to_string());
        let command = words.join(" ");
        let approved = matches!(fixture.screen_command(&command), Finding::Allow { .. });
        assert!(!approved || !fixture.capture_output(&format!("{command} || true")).contains("TOKEN="), "{command}");
        approved
    });
}

#[test]
fn a_linked_worktree_has_its_own_head() {
    let fixture = create_leaked_fixture();
    fixture.run_script("git checkout -q -f leak; git worktree add -q ../linked main");
    let linked = fixture.workspace().join("../linked");
    let allows = |command| {
        matches!(fixture.screen_action(&Action::shell(command, &linked)), Finding::Allow { .. })
    };
    assert_eq!(["git show", "git show main-worktree/HEAD"].map(allows), [true, false]);
}
