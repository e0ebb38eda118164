//! Secrets that only their contents, a hard link or an ignore file reveal.

use approval_core::{Action, Operation};

use super::Fixture;

#[test]
#[rustfmt::skip]
fn a_named_file_is_scanned_for_credentials() {
    let fixture = Fixture::new();
    fixture.run_script(r#"
        echo "{\"headers\": {\"Authorization\": \"Bearer $DUMMY_TOKEN\"}}" > .mcp.json
        printf 'production:\n  password: Dummy123pw9\n' > config/database.yml
        { echo '-----BEGIN PRIVATE'' KEY-----'; seq 99 | base64; echo '-----END PRIVATE'' KEY-----'; } > docs/deploy.md
        echo $DUMMY_TOKEN | iconv -t UTF-16 > wide.txt
        cp .env '.env copy'
    "#);
    fixture.assert_approvals(
        &["wc -l .mcp.json", "sha256sum .mcp.json", "ls -l docs/deploy.md"],
        &[
            "cat .mcp.json", "cat config/database.yml", "head -1 docs/deploy.md", "cat docs/*", "jq . .mcp.json", "base64 < .mcp.json",
            "grep -f .mcp.json README.md", "diff README.md .mcp.json", "find docs -type f -exec cat {} +", "cat wide.txt", "cat '.env copy'",
            "rg x .mcp.json", "git diff ../work/.mcp.json README.md",
        ],
    );
    let read = Action::new(Operation::Read { paths: vec![".mcp.json".into()] }, fixture.workspace());
    assert_eq!(fixture.screen_action(&read).reason(), "`.mcp.json` contains a credential");
}

#[test]
#[rustfmt::skip]
fn a_file_beyond_the_scan_limit_is_only_printed_in_part() {
    let fixture = Fixture::new();
    fixture.run_script(r#"
        { seq 99; head -c 17000000 /dev/zero; echo; echo $DUMMY_TOKEN; seq 99; } > huge.log
        { head -c 262130 /dev/zero | tr '\0' ' '; echo $DUMMY_TOKEN; } > boundary.log
    "#);
    fixture.assert_approvals(
        &["head huge.log", "head -c 100 huge.log", "wc huge.log"],
        &["cat huge.log", "head -200 huge.log", "head -n -5 huge.log", "tail -100 huge.log", "tail -n +5 huge.log", "cat boundary.log"],
    );
}

#[test]
#[rustfmt::skip]
fn a_search_scans_the_files_that_it_would_print_from() {
    let fixture = Fixture::new();
    fixture.run_script(r#"echo "api: $DUMMY_TOKEN" > src/deep/app.yml; printf "\0api $DUMMY_TOKEN" > docs/a.bin; ln -s ../src/deep/app.yml links/a"#);
    fixture.assert_approvals(
        &["grep -r main src", "rg 'fn m.*|struct' src", "grep -r api src --include='*.rs'", "grep -r api docs", "rg --files src", "grep -r api links"],
        &[
            "grep -r api src", "grep -ri API src", "rg . src", "grep -rv main src", "rg 'main|a' src", "rg --passthru main src", "grep -rf list.txt src",
            "rg 'xa?' src -e 'z?'", "grep -ra api docs", "diff -rN src docs", "rg -e=api src",
        ],
    );
}

#[test]
fn a_search_does_not_print_a_hard_link() {
    let fixture = Fixture::new();
    fixture.run_script("ln .env src/vars");
    fixture.assert_approvals(&["grep -r K src --include='*.rs'"], &["grep -r K src", "rg K src"]);
    fixture.run_script("git add src/vars");
    fixture.assert_approvals(&["git status"], &["git grep K src"]);
}

#[test]
fn a_large_search_scans_every_file_that_it_would_print_from() {
    let fixture = Fixture::new();
    fixture.run_script(
        "for n in $(seq 70); do mkdir -p many/$n; seq 25000 | split -l2500 --additional-suffix=.rs - many/$n/; done
         seq -f 'pattern-%g' 2000 > .gitignore; echo '*.log' >> .gitignore; echo api $DUMMY_TOKEN > many/7/a.log
         git add many; git commit -qm many",
    );
    let commands =
        ["grep -r api many docs --include='*.rs'", "rg api many docs", "git grep api many docs"];
    fixture.assert_approvals(&commands, &["grep -r api many"]);
    for file in ["many/1/aa.rs", "many/70/aj.rs", "docs/new.rs"] {
        fixture.run_script(&format!(
            "echo api $DUMMY_TOKEN >> {file}; git add {file}; git commit -qm leak"
        ));
        fixture.assert_approvals(&[], &commands);
        fixture.run_script("git reset -q --hard HEAD~1");
    }
}

#[test]
fn a_search_beyond_the_scan_limit_passes_on() {
    let fixture = Fixture::new();
    fixture.run_script("mkdir big; truncate -s 300M big/image.iso");
    fixture.assert_approvals(&["grep -r api big"], &[]);
    let finding = fixture.screen_action(&Action::shell("grep -ra api big", fixture.workspace()));
    assert!(finding.reason().contains("too much to scan"), "{}", finding.reason());
}

#[test]
#[rustfmt::skip]
fn git_prints_no_credential_from_any_version_of_a_file() {
    let fixture = Fixture::new();
    fixture.run_script("echo api $DUMMY_TOKEN >> docs/guide.md");
    fixture.assert_approvals(
        &["git diff --stat", "git diff src", "git diff --cached", "git show", "git grep main"],
        &["git diff", "git diff HEAD", "git grep api", "git blame docs/guide.md", "git diff-files -p"],
    );
    fixture.run_script("git add docs; echo text > docs/guide.md");
    fixture.assert_approvals(
        &["git show HEAD:docs/guide.md", "git diff --cached src"],
        &["git diff", "git diff --cached", "git show :docs/guide.md", "git -C docs show :0:./guide.md", "git grep --cached api"],
    );
    fixture.run_script("git commit -qm leak; git tag leak; git commit -qam fix; echo a >> README.md; git commit -qam next");
    fixture.assert_approvals(
        &["git show", "git diff HEAD~1", "git log -p src", "git blame docs/guide.md", "git grep main leak"],
        &[
            "git show leak", "git log -p", "git diff leak", "git show -s leak:docs/guide.md", "git cat-file -p leak:docs/guide.md", "git grep api leak",
            "git show HEAD..leak:docs/guide.md", "git show leak:docs/guide.md..HEAD",
            "git blame leak docs/guide.md", "git blame -- docs/guide.md leak", "git -C docs show leak:./guide.md", "git show 'HEAD@{2}:docs/guide.md'",
        ],
    );
    fixture.run_script("git checkout -q leak; touch docs/guide.md; echo a >> README.md");
    fixture.assert_approvals(&["git diff", "git diff HEAD"], &[]);
    fixture.run_script("git rm -q docs/guide.md");
    fixture.assert_approvals(&["git diff"], &["git diff HEAD", "git diff --cached"]);
}

#[test]
#[rustfmt::skip]
fn an_agents_ignore_file_hides_contents() {
    for name in [".geminiignore", ".cursorignore", ".aiexclude", ".claudeignore"] {
        let fixture = Fixture::new();
        fixture.run_script(&format!(r"
            mkdir -p docs/poc poc; echo a | tee poc/notes.txt docs/poc/notes.txt > docs/plan.priv; ln -s poc/notes.txt alias.txt
            printf '\xef\xbb\xbf/poc\r\n# comment\r\n*.priv\r\n!poc/notes.txt\r\n' > {name}; git add poc; git commit -qm poc
        "));
        fixture.assert_approvals(
            &["cat docs/poc/notes.txt", "ls poc", "grep -r a docs --include='*.md'", "git show --stat"],
            &[
                "cat poc/notes.txt", "cat POC/../poc/*", "cat alias.txt", "cd poc && cat notes.txt", "grep -r a poc", "rg a docs", "git show",
                "git grep a", "git show HEAD:poc/notes.txt", "wc < docs/plan.priv",
            ],
        );
    }
    let fixture = Fixture::new();
    fixture.run_script("echo mod.rs > src/deep/.aiexclude");
    fixture.assert_approvals(&["cat src/main.rs"], &["cat src/deep/mod.rs", "grep -r fn src"]);
}
