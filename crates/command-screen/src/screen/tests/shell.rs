//! Shell syntax, expansion and paths.

use approval_core::{Action, Directory};

use super::Fixture;
use crate::Finding;

#[test]
#[rustfmt::skip]
fn every_part_must_hold() {
    Fixture::new().assert_approvals(
        &[
            "ls && pwd || true; cat README.md | wc -l\nls;", "(ls) && { pwd; } 2>/dev/null", "! ls |& head", "ls \\\n  -l # ; rm x",
            "if [ -f a ]; then cat a; elif ls; then pwd; else echo no; fi", "ls &&\n\n  pwd", "echo if then done '}'",
        ],
        &[
            "ls && rm -rf x", "ls\nrm x", "ls & pwd", "ls | sh", "(ls; rm x)", "if ls; then ls; else rm x; fi", "ls # \\\nrm x",
            "false && rm x", "ls() { rm x; }; ls", "function ls { rm x; }", "while ls; do ls; done", "case a in a) ls;; esac",
            "coproc ls", "((x))", "( (ls) )", "{ echo } always { rm x; }", "ls#; rm x", "alias ls=rm; ls", "eval ls", "exec ls",
        ],
    );
}

#[test]
#[rustfmt::skip]
fn unknown_values_and_the_environment_are_refused() {
    Fixture::new().assert_approvals(
        &[r#"echo '$(x)' "\$HOME" \`x\` "a$" $'a\tb'"#, r#"grep "a$\|b$" README.md"#, "l's' \"s\"r\\c"],
        &[
            "echo $(rm x)", "echo \"`rm x`\"", "cat <(ls)", "echo > >(rm x)", "echo x<(rm x)", "echo $[1]", "echo $\"x\"", "echo $$",
            "echo $_", "echo \"$@\"", "echo ${!a}", "echo $=a", "echo \"$\\\n(rm x)\"", "echo $?[a]", r"echo \$'a\'; rm x #'",
            r"echo $'\'; rm x #'", r"cat $'\x2eenv'", r"cat $'.env\0x'", "LD_PRELOAD=x cat README.md", "PATH=. ls", "a=1", "a[0]=1 ls",
            "env", "printenv", "export", "cat /proc/self/environ", "cat /proc/self/cwd/README.md", "cat <<< $HOME", "ls *(e:x:)",
            "cat $?", "./cat README.md", "/bin/ls", "src/../ls", "LS", "''", "l?",
        ],
    );
}

#[test]
#[rustfmt::skip]
fn redirects_write_nothing() {
    Fixture::new().assert_approvals(
        &["ls 2>/dev/null >> /dev/null", "ls >&2 2>&1", "ls &>/dev/null", "wc -l < README.md", "wc <<< text", "2>&1 ls"],
        &[
            "git show > out", "ls 2>>out", "ls >|out", "ls &>out", "ls >&out", "ls <>out", "ls >&3", "ls 3>&1", "cat <&3", "> out",
            "ls >/dev/tcp/localhost/1", "cat </dev/tcp/localhost/1", "ls >/dev/null/../../tmp/x", "ls > /dev/nul?", "cat < .env",
            "< README.md", "echo {PATH}>/dev/null", "ls &>/dev/null rm x", "{ ls; } > out", "for f in a; do ls; done > out",
            "cat <<E\n$(rm x)\nE", "cat < to-outside/notes.txt", "cat a<1-9>/dev/null", "ls >",
        ],
    );
}

#[test]
#[rustfmt::skip]
fn paths_are_resolved_as_the_kernel_would() {
    Fixture::new().assert_approvals(
        &["cat @WORK/README.md", "cat src/../README.md", "cat to-deep/../main.rs", "cat ../work/README.md", "cat ~/../work/README.md"],
        &[
            "cat ../work-backup/notes.txt", "cat @WORK-backup/notes.txt", "cat @WORK/../outside/notes.txt", "cat dangling", "cat loop",
            "cat to-outside/../home/x", "cat missing/../to-secret", "cat ~/.ssh/id_ed25519", "cat ~root/x", "cat ~+/.env", "ls ~-", "echo ~",
            "cat .ENV", "cat ./src/.././.env", "cat .e''nv", "cat .en\\\nv", "cat .env.bak", "cat a/id_rsa", "cat .aws/config",
            "cat secrets/db.txt", "cat prod.tfvars", "cat .npmrc", "cat config/server.\u{212a}ey", "cat /dev/stdin", "cat a=~/x",
        ],
    );
}

#[test]
#[rustfmt::skip]
fn globs_and_braces_are_expanded() {
    Fixture::new().assert_approvals(
        &[
            "cat src/*.rs src/**/*.rs", "cat src/{main,lib}.rs a{1..3}", "cat nothing*", "cat '.en?'", "wc src/[lm]*", "cat '{pipe,a}'",
            "git log HEAD@{1}..HEAD@{2}", "ls .en*",
        ],
        &[
            "cat .en?", "cat .e*", "cat .[e]nv", "cat config/*", "cat c*/s*", "cat to-s*", "cat {README.md,.env}", "cat .{e,x}nv",
            "cat .{d..f}nv", "cat {a}b,.env}", "cat {a,{b,.env}}", "cat {,.env}", "cat {~,a}/x", "ls .*", "cat .?/outside/notes.txt",
            "cat */notes.txt", "cd odd && rg a *", "cd odd; ls -- *", "cat app/**/*.pem", "sed -n src/* README.md", "sort -{r,ox}",
            "echo {1..9}{1..9}{1..9}", "cat ***/x",
        ],
    );
}

#[test]
#[rustfmt::skip]
fn cd_is_followed() {
    Fixture::new().assert_approvals(
        &["cd src && cat ../README.md", "cd @WORK/src && ls && cd .. && ls", "(cd config); cat README.md", "cd missing && ls", "cd src; ls"],
        &[
            "cd .. && ls", "cd; ls", "cd -", "cd ~", "cd to-outside", "cd missing; cat ../README.md", "cd src || cat ../README.md",
            "(cd src) && cat ../README.md", "cd src | cat ../README.md", "ls | cd links; cat notes.txt", "! cd src && cat ../README.md",
            "cd links && cat notes.txt", "cd to-deep/../.. && ls", "cd to-deep && cd ../.. && ls", "cd .ssh && cat config", "cd s*",
            "cd src && true || cat ../README.md", "if ls; then cd links; fi; cat notes.txt", "{ cd links; }; cat notes.txt",
            "for d in a b; do cat notes.txt; cd links; done", "pushd ..", "cd a; cd b; cd c; cd d; cd e",
        ],
    );
}

#[test]
#[rustfmt::skip]
fn loops_run_over_known_words() {
    Fixture::new().assert_approvals(
        &[
            "for f in src/*.rs; do echo \"== $f: ==\"; head -5 \"$f\"; done", "for d in src docs\ndo (cd $d && ls); done",
            "for d in s*/; do ls $d; done", "for a in main lib; do for b in rs md; do wc src/${a}.$b; done; done",
        ],
        &[
            "for f in README.md .env; do cat $f; done", "for f in .en; do cat ${f}v; done", "for f in 'a .env'; do cat $f; done",
            "for f in '.en?'; do cat $f; done", "for PATH in .; do ls; done", "for path in .; do ls; done", "for f in -i; do sed $f p a; done",
            "for f; do cat $f; done", "for f in; do rm x; done", "for f in a; do ls; done; cat $f", "for f in $(ls); do ls; done",
            "for f in a; do cat $f{x,y}; done", "for f in .env/a; do cat \"$f:h\"; done", "for f in a; do bash -c 'cat $f'; done",
            "for f in a; do for f in .env; do ls; done; cat $f; done", "for ((;;)); do ls; done", "for f in ''; do grep -e $f a .env; done",
        ],
    );
}

#[test]
#[rustfmt::skip]
fn a_command_must_hold_as_dash_reads_it_too() {
    let fixture = Fixture::new();
    fixture.run_script("ln -s .env '{a,b}'; ln -s .env '$x'");
    fixture.assert_approvals(
        &["cd src && ls &>/dev/null", "ls &>/dev/null && cd src && cat ../README.md", "bash -c 'cat {a,b}'", r"cut -d$'\t' -f1 README.md"],
        &[
            "cd src &>/dev/null && grep -r . ../outside/", "cd src && ls &>/dev/null && cat ../outside/notes.txt",
            "{ cd src; } &>/dev/null && cat ../outside/notes.txt", "sh -c 'ls &>/dev/null'", "cat {a,b}", "cat $'x'",
            "grep -r TOKEN app --exclude={.env,*.pem}",
        ],
    );
}

#[test]
#[rustfmt::skip]
fn literal_documents_and_inert_variables_are_accepted() {
    Fixture::new().assert_approvals(
        &["wc <<'E'\n$(rm x)\nE", "wc <<E\nplain\nE", "echo \"$(cat <<'E'\n`rm x`\nE\n)\"", "LC_ALL=C sort README.md", "export CI=1; ls"],
        &[
            "wc <<E\n$HOME\nE", "sh <<'E'\nls\nE", "wc <<'E'\na\nE\nrm x", "cat \"$(cat <<'E'\n.env\nE\n)\"", "ls | rg TOKEN <<'E'\nE",
            "find src | xargs cat <<'E'\n.env\nE", "CI=1", "CI=$(rm x) ls", "LC_ALL=/tmp/x ls", "TZ=/etc/passwd date", "export CI=1 PATH=.",
            "GIT_PAGER=sh git log", "CI+=1 ls",
        ],
    );
}

#[test]
fn malformed_and_disguised_text_is_refused() {
    let long = format!("echo {}", "a".repeat(64 * 1024));
    let nested = |depth| format!("{}ls{}", "{ ".repeat(depth), "; }".repeat(depth));
    let hidden = ["ls\u{200b}", "ls \u{202e}a", "ls\rrm x", "cat .env\0", "echo \u{1b}[2J"];
    let broken =
        ["", " ", "# x", "echo 'a", "echo \"a", "ls $(", "ls &&", "| ls", "ls )", "ls \\", ";"];
    let fixture = Fixture::new();
    fixture.assert_approvals(&[&nested(16), "echo 'résumé 配置'"], &[&long, &nested(17)]);
    fixture.assert_approvals(&[], &[&hidden[..], &broken].concat());
}

#[test]
fn a_proof_holds_in_every_directory_that_it_might_run_in() {
    let fixture = Fixture::new();
    let allowed = |directory| {
        let action = Action { directory, ..Action::shell("cat notes.txt", fixture.workspace()) };
        matches!(fixture.screen_action(&action), Finding::Allow { .. })
    };
    let one_of = |names: &[&str]| {
        Directory::OneOf(names.iter().map(|name| fixture.workspace().join(name)).collect())
    };
    assert!(allowed(one_of(&["src", "docs"])));
    for directory in
        [one_of(&["src", "links"]), one_of(&["to-outside"]), one_of(&[]), Directory::Unknown]
    {
        assert!(!allowed(directory));
    }
}

#[test]
fn a_program_planted_on_the_search_path_is_not_trusted() {
    let mut fixture = Fixture::new();
    fixture.run_script("mkdir bin; touch bin/cat src/wc");
    fixture.surroundings.search_path = vec![fixture.workspace().join("bin"), ".".into()];
    fixture.assert_approvals(
        &["ls", "wc README.md"],
        &["cat README.md", "timeout 1 cat a", "cd src && wc main.rs"],
    );
}

#[test]
fn cdpath_makes_a_bare_directory_name_unknown() {
    let mut fixture = Fixture::new();
    fixture.surroundings.has_cdpath = true;
    fixture.assert_approvals(&["cd ./src", "cd @WORK/src"], &["cd src"]);
}

#[test]
fn the_reason_names_what_stopped_the_proof() {
    let fixture = Fixture::new();
    for (command, reason) in [
        ("ls && rm -rf x", "in `rm -rf x`: `rm` is not a program that is known to only read"),
        ("sort -ro out", "in `sort -ro out`: `-o` is not a flag that is known to be harmless"),
        ("bash -c 'cat to-secret'", "in `cat to-secret`: `to-secret` may hold a secret"),
        (
            "rg x config",
            "in `rg x config`: `config/server.key` would be searched, and may hold a secret",
        ),
        ("ls > out", "in `ls`: `out` is written by a redirect"),
        ("ls\u{200b}", r"`ls\u{200b}` holds a control or invisible character"),
    ] {
        assert_eq!(fixture.screen_command(command), Finding::Pass { reason: reason.into() });
    }
}
