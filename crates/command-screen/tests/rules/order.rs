//! The order in which rules, the proof and the protection of Countersign's own files apply.

use approval_core::{Action, Directory};
use command_screen::ScreenLevel;
use serde_json::json;

use crate::support::{Fixture, Outcome::*};

fn create_fixture() -> Fixture {
    let fixture = Fixture::new(json!({
        "allow": ["cargo test", "git", "source env.sh", "./run.sh", "countersign", "touch"],
        "ask": ["git push", "cat docs/guide.md"],
        "deny": ["terraform destroy", "git push --force", "tac"],
    }));
    fixture.run_script(
        "git init -q . && git add README.md src && git -c user.name=t -c user.email=t@example.com commit -qm first
        mkdir -p odd src/deep ../home/.config/countersign/sessions && ln -s src/deep to-deep
        touch .env odd/a.txt odd/--pre=sh src/deep/mod.rs ../home/.config/countersign/settings.yaml",
    );
    fixture
}

#[test]
#[rustfmt::skip]
fn an_allow_rule_covers_its_own_part_only() {
    let fixture = create_fixture();
    fixture.assert_commands(AllowedByRule, &[
        "cargo test", "cargo 'test' -p x 2>&1 | tail", "cd src && timeout 60 cargo test", "bash -lc 'cargo test'", "./run.sh a",
        "source env.sh && cargo test", "cargo test; git commit -m 'terraform destroy'", "cargo test -p countersign",
    ]);
    fixture.assert_commands(Reviewed, &[
        "cargo test && rm -rf x", "cargo test > ~/.bashrc", "cargo test $(id)", "cargo test $X", "cargo testx", "cargo", "X=1 cargo test",
        "./cargo test", "sudo cargo test", "cd .. && cargo test", "cargo test | sort -o x", "cargo test &", "cargo test < .env",
        "source env.sh && ls", "cd odd && cargo test *",
    ]);
    assert_eq!(fixture.screen_call("Bash", &Action::shell("ls && cargo test", fixture.workspace())).rule(), Some("cargo test"));
}

#[test]
#[rustfmt::skip]
fn files_are_not_trusted_once_an_allowed_part_may_have_changed_them() {
    let mut fixture = create_fixture();
    fixture.rules.allow.push("ln".parse().expect("a rule"));
    fixture.assert_commands(Allowed, &[
        "cat README.md && ln -s a b", "ln -sv a b 2>&1 | tail -3 && echo done && ls", "git add . && git commit -m a", "echo y | ln -si src/*.rs docs",
        "git log -1 && cat README.md", "git show | git apply -R", "cargo test && git status && cat README.md", "./run.sh; cat README.md",
    ]);
    fixture.assert_commands(NotAllowed, &[
        "ln -s ../outside/notes.txt new && cat new", "ln -s .env new; wc < new", "ln -s .. new && cd new && cargo test", "touch ./--pre=sh; cargo test *.rs",
        "bash -c 'ln -s .env new' && cat new", "(sleep 1; cat new) | ln -s .env new", "for f in a b; do cat a; ln -s .env a; done",
        "git checkout other && grep -r x src", "ln -s .. new; cargo test; ls new/",
    ]);
    fixture.rules.allow = vec!["git config".parse().expect("a rule")];
    fixture.assert_commands(Allowed, &["git config user.name && git status"]);
    fixture.assert_commands(NotAllowed, &["git config core.fsmonitor x && git status"]);
    fixture.surroundings.search_path = vec![fixture.workspace().join("bin")];
    fixture.assert_commands(Allowed, &["echo a; git config a.b c"]);
    fixture.assert_commands(NotAllowed, &["git config -f bin/ls a.b c; ls"]);
}

#[test]
#[rustfmt::skip]
fn a_deny_rule_holds_under_quoting_nesting_and_known_wrappers() {
    let mut fixture = create_fixture();
    let commands = [
        "terraform destroy -auto-approve", "ls; 'terra'form de\\stroy", "/usr/bin/terraform destroy", "A=1 terraform destroy > x",
        "sudo -u root env A=1 timeout -k 1 5 nice terraform destroy", "bash -lc \"sh -c 'terraform destroy'\"", "eval terraform destroy",
        "echo \"$(terraform destroy)\"", "echo `terraform destroy`", "cat <(terraform destroy)", "echo ${a:-$(terraform destroy)}",
        "cat <<E\n$(terraform destroy)\nE", "bash <<'E'\nterraform destroy\nE", "echo 'terraform destroy' | sh", "f() { terraform destroy; }",
        "while true; do terraform destroy; done", "case a in a) terraform destroy;; esac", "terraform destroy\necho 'open", "{terraform,destroy}",
        "ls | xargs -n 1 terraform destroy", r"find . -exec terraform destroy \;", "env -S 'terraform destroy'", "ssh host terraform destroy",
        "terraform -chdir=x destroy", r"$'\x74erraform' destroy", "git -C src push --force", "tac README.md", "uv run terraform destroy",
        "terraform 2>&1 destroy", "time { terraform destroy; }", "bash -o pipefail -c tac", "terraform destroy \u{200b}", "! terraform destroy &",
    ];
    for level in [ScreenLevel::Reads, ScreenLevel::Off] {
        fixture.level = level;
        fixture.assert_commands(Denied, &commands);
    }
    let anywhere = Action { directory: Directory::Unknown, ..Action::shell("tac x", fixture.workspace()) };
    assert_eq!(fixture.screen_call("Bash", &anywhere).rule(), Some("tac"));
}

#[test]
#[rustfmt::skip]
fn what_a_restriction_might_cover_skips_the_judge() {
    let fixture = create_fixture();
    let long = format!("echo {}; terraform destroy", "a".repeat(70_000));
    let deep = format!("{}terraform destroy{}", "$(".repeat(20), ")".repeat(20));
    fixture.assert_commands(Asked, &[
        "git push", "cat docs/guide.md", "cargo test && git push origin", "terraform $ACTION", "$TOOL destroy", "eval \"$X\"", "cat x | sh",
        "doppler run -- terraform destroy", "for c in tac; do $c README.md; done", "cat docs/*.md", "/bin/ta? x", &long, &deep,
        "echo \"$(case a in a) terraform destroy;; esac)\"", "echo $((1<<2))\nmake\n2", "bash -c \"$X\"",
    ]);
    fixture.assert_commands(AllowedByScreen, &["echo terraform destroy", "grep tac README.md", "find . -name tac"]);
    fixture.assert_commands(Reviewed, &["terraform plan", "make \"$X\"", "cat > x <<'E'\nterraform destroy\nE", "bash x.sh", "make \"$(cat <<'E'\nit's (a\nE\n)\""]);
}

#[test]
fn with_the_screen_off_only_rules_approve() {
    let mut fixture = create_fixture();
    fixture.level = ScreenLevel::Off;
    fixture.assert_commands(Allowed, &["cargo test 2>&1", "cd src && bash -c 'cargo test'"]);
    fixture.assert_commands(NotAllowed, &["ls", "cd src", "cargo test | tail"]);
}

#[test]
#[rustfmt::skip]
fn own_files_always_go_to_the_person() {
    let mut fixture = create_fixture();
    fixture.run_script("ln -s ../home/.config/countersign ours");
    let commands = [
        "touch ~/.config/countersign/settings.yaml", "echo x >> \"$HOME\"/.config/countersign/settings.yaml", "touch ours/settings.yaml",
        "rm ../home/.config/counter*/sessions/a", "cd ~/.config && rm -r countersign/sessions", "dd of=ours/settings.yaml", "countersign panel",
        "sudo ./countersign log prune", "cat $COUNTERSIGN_HOME/x", "curl 'http://127.0.0.1:1/api/settings?token=a'", "bash -c 'rm ours/sessions/a'",
        "python3 - <<E\nopen(home + '/.config/countersign/settings.yaml')\nE", "rm ~/.con'fig'/countersign/{a,settings.yaml}",
        "rm -r ~/.config/countersign", "mv ours/ x",
    ];
    for level in [ScreenLevel::Reads, ScreenLevel::Off] {
        fixture.level = level;
        fixture.assert_commands(SelfAccess, &commands);
    }
}

#[test]
fn own_files_inside_the_workspace_are_not_searched() {
    let mut fixture = create_fixture();
    fixture.surroundings.own_paths = vec![fixture.workspace().join("src/deep")];
    fixture.assert_commands(SelfAccess, &["grep -r x src", "cat to-deep/mod.rs", "cat src/*/*"]);
}
