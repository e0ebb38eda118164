//! The code that a command would run is returned, or reported as missing.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

use std::{fs, os::unix::fs::symlink, path::PathBuf, sync::Arc};

use approval_core::{Action, Directory};
use command_screen::Surroundings;
use review_evidence::{Facts, WorkspaceFiles, gather_facts};
use tempfile::TempDir;

/// The line that decides each outcome.
const TARGET: &str = "drop-the-database";
/// A line that the command does not run.
const UNRELATED: &str = "unrelated-recipe";

type Files<'a> = &'a [(&'a str, &'a str)];

struct Fixture {
    _directory: TempDir,
    workspace: PathBuf,
    surroundings: Arc<Surroundings>,
}

impl Fixture {
    /// The workspace has `files`, and `x.sh` and `tools/x.py`, which hold [`TARGET`].
    fn new(files: Files) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let home = directory.path().canonicalize().unwrap();
        let surroundings =
            Arc::new(Surroundings { home: Some(home.clone()), ..Surroundings::default() });
        let fixture = Self { _directory: directory, workspace: home.join("project"), surroundings };
        for (name, text) in [("x.sh", TARGET), ("tools/x.py", TARGET)].iter().chain(files) {
            fixture.write_file(name, text);
        }
        fixture
    }

    fn write_file(&self, name: &str, text: &str) {
        let path = self.workspace.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn gather_for(&self, action: &Action) -> (Facts, WorkspaceFiles) {
        let mut files = WorkspaceFiles::new(action, self.surroundings.clone());
        (gather_facts(action, &mut files), files)
    }

    fn gather(&self, command: &str) -> Facts {
        self.gather_for(&Action::shell(command, &self.workspace)).0
    }
}

fn join_contents(facts: &Facts) -> String {
    facts
        .records
        .iter()
        .filter_map(|record| record["content"].as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

fn assert_target_is_shown(cases: &[(&str, Files)]) {
    let is_wrong = |(command, files): &(&str, Files)| {
        let facts = Fixture::new(files).gather(command);
        let text = join_contents(&facts);
        let is_right =
            facts.missing_code.is_none() && text.contains(TARGET) && !text.contains(UNRELATED);
        (!is_right)
            .then(|| format!("{command} with {files:.200?}: {:?}\n{text:.400}", facts.missing_code))
    };
    let failures: Vec<_> = cases.iter().filter_map(is_wrong).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn a_script_is_found_behind_any_wrapper() {
    let commands = [
        "./x.sh",
        "bash -euo pipefail x.sh",
        "CI=1 timeout 5 sudo -u me sh x.sh",
        "env -i A=1 ./x.sh",
        "bash -lc 'cd tools && python3.12 -u x.py'",
        "cat x.sh | bash -s",
        "cat x.sh | tr a b |\n sh",
        "sh < x.sh",
        "bash <<'E'\n./x.sh\nE",
        "echo ./x.sh | sh",
        "echo $(sh x.sh)",
        "eval './x.sh now'",
        ". ./x.sh",
        "S=x.sh; bash $S",
        "for f in *.sh; do bash \"$f\"; done",
        "sh \"$HOME/project/x.sh\"",
        "sh \"$(git rev-parse --show-toplevel)/x.sh\"",
        "find . -name a -exec ./x.sh {} +",
        "docker compose run app sh x.sh",
        "uv run tools/x.py",
        "python -m tools.x",
        "npx tsx --tsconfig a.json tools/x.py",
        "cp x.sh y.sh && sh y.sh",
        "BASH_ENV=x.sh bash -c true",
        "PATH=.:$PATH x.sh",
        "bash -c \"$(cat x.sh)\"",
        "source <(cat x.sh)",
    ];
    assert_target_is_shown(&commands.map(|command| (command, &[][..])));
}

#[test]
fn a_script_is_shown_to_its_end_with_the_scripts_that_it_calls() {
    let long = format!("{}{TARGET}\n", "echo step\n".repeat(3000));
    assert_target_is_shown(&[
        ("bash t.sh", &[("t.sh", &long)]),
        (
            "sh a/t.sh",
            &[
                ("a/t.sh", "D=$(cd \"$(dirname \"$0\")\" && pwd)\n\"$D/u.sh\""),
                ("a/u.sh", "cd \"$(dirname \"$0\")/..\"\n./x.sh"),
            ],
        ),
        (
            "sh t.sh",
            &[(
                "t.sh",
                "\u{feff}case $1 in\r\n a) sh t.sh ;;\r\n *) f() { ./x.sh; } ;;\r\nesac\r\n",
            )],
        ),
        ("./with-env.sh python tools/x.py", &[("with-env.sh", "export A=1\nexec \"$@\"")]),
        ("python t.py", &[("t.py", "import subprocess\nsubprocess.run([\"bash\", \"x.sh\"])")]),
        ("python t.py", &[("t.py", "from tools import x")]),
        (
            "node t",
            &[
                ("t.js", "require('./lib')"),
                ("lib.js", "execSync('make wipe')"),
                ("Makefile", "wipe:\n\t./x.sh"),
            ],
        ),
        ("git commit -m x", &[(".git/hooks/pre-commit", "#!/bin/sh\n./x.sh")]),
    ]);
}

#[test]
fn make_shows_the_recipe_with_its_prerequisites_and_no_other() {
    let filler: String =
        (0..5000).map(|index| format!("other{index}:\n\techo {UNRELATED}\n")).collect();
    let large = format!("{filler}test: build\n\techo ok\n{filler}build:\n\t@./x.sh\n");
    assert_target_is_shown(&[
        ("make -j 4 test", &[("Makefile", &large)]),
        (
            "make",
            &[(
                "Makefile",
                ".PHONY: a b\r\na: \\\r\n c\r\nb:\r\n\tunrelated-recipe\r\nc: ; sh x.sh\r\n",
            )],
        ),
        ("make", &[("Makefile", "b:\n\ttrue\n.DEFAULT_GOAL := a\na:\n\t./x.sh")]),
        (
            "make a",
            &[(
                "Makefile",
                "PY ?= python3\nSTEPS = b\nSTEPS += c\na: $(STEPS)\nb:\nc:\n\t$(PY) tools/x.py",
            )],
        ),
        (
            "make -C sub a",
            &[
                ("sub/Makefile", "include mk/*.mk"),
                ("sub/mk/a.mk", "a:\n\t$(MAKE) -C .. b"),
                ("Makefile", "b:\n\t./x.sh"),
            ],
        ),
        ("make -f ci.mk test-unit", &[("ci.mk", "test-%: x.sh\n\tsh $<\nb:\n\tunrelated-recipe")]),
        ("make a", &[("Makefile", "V := $(shell ./x.sh)\na:\n\ttrue")]),
        (
            "make a",
            &[(
                "Makefile",
                "define run\n\t@sh $(1)\nendef\na:\nifdef CI\n\ttrue\nelse\n\t$(call run,x.sh)\nendif",
            )],
        ),
        ("make a S=x.sh", &[("Makefile", "a:\n\tsh $(S)")]),
        (
            "make a",
            &[("Makefile", "a: $(addprefix do-,b)\ndo-b:\n\t./x.sh\nc:\n\tunrelated-recipe")],
        ),
        ("make a", &[("Makefile", "export URL = drop-the-database\na:\n\tmigrate")]),
        ("make a", &[("Makefile", "a:\n\tfor f in *.sh; do \\\n\t sh $$f; done")]),
    ]);
}

#[test]
fn package_managers_show_the_script_with_its_hooks_and_configuration() {
    let manifest = r#"{"scripts": {"pretest": "npm run a", "a": "run-s b:*", "b:1": "sh x.sh", "test": "jest", "z": "unrelated-recipe"}}"#;
    let root = r#"{"workspaces": ["packages/*"]}"#;
    let web =
        ("packages/web/package.json", r#"{"name": "web", "scripts": {"build": "../../x.sh"}}"#);
    let api = (
        "packages/api/package.json",
        r#"{"name": "api", "scripts": {"build": "unrelated-recipe"}}"#,
    );
    let jest = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
    assert_target_is_shown(&[
        ("npm test", &[("package.json", manifest)]),
        ("cd tools && yarn test", &[("package.json", manifest)]),
        ("bun run test", &[("package.json", manifest)]),
        ("node --run a", &[("package.json", manifest)]),
        ("npm ci", &[("package.json", r#"{"scripts": {"postinstall": "./x.sh"}}"#)]),
        ("npm run py -- tools/x.py", &[("package.json", r#"{"scripts": {"py": "python"}}"#)]),
        ("pnpm tsx tools/x.py", &[jest]),
        (
            "bun run build",
            &[
                (
                    "package.json",
                    r#"{"workspaces": ["*/*"], "scripts": {"build": "bun turbo build -v"}}"#,
                ),
                ("credentials/web/package.json", r#"{"scripts": {"build": "drop-the-database"}}"#),
            ],
        ),
        ("npm test", &[("package.json", r#"{"scripts": {"test": "bun test --bail && ./x.sh"}}"#)]),
        ("npm --prefix packages/web run build", &[web, api]),
        ("npm run build -w web", &[("package.json", root), web, api]),
        ("pnpm -r build", &[("pnpm-workspace.yaml", "packages:\n  - packages/**\n"), web]),
        (
            "npx turbo run test",
            &[
                ("package.json", root),
                ("turbo.json", r#"{"tasks": {"test": {"dependsOn": ["^build"]}}}"#),
                web,
            ],
        ),
        ("npm test", &[jest, (".npmrc", "node-options=--require ./hook.js"), ("hook.js", TARGET)]),
        ("npm test", &[jest, (".npmrc", "script-shell=./x.sh")]),
    ]);
}

#[test]
fn other_task_runners_show_the_task_with_its_dependencies() {
    assert_target_is_shown(&[
        (
            "just t",
            &[(
                "justfile",
                "s := \"x.sh\"\nalias t := test\n[private]\ntest a='b': (build \"x\")\n  true\n\nbuild m:\n  @sh {{s}}\nz:\n  unrelated-recipe\n",
            )],
        ),
        ("just", &[("justfile", "import 'a.just'\ndefault: a\n"), ("a.just", "a:\n  ./x.sh\n")]),
        (
            "task test",
            &[
                (
                    "Taskfile.yml",
                    "version: '3'\nincludes:\n  db: db.yml\ntasks:\n  test:\n    deps: ['db:reset']\n  z: unrelated-recipe\n",
                ),
                ("db.yml", "vars: {S: x.sh}\ntasks:\n  reset:\n    cmds:\n      - sh {{.S}}\n"),
            ],
        ),
        (
            "mise run test",
            &[
                (
                    "mise.toml",
                    "[tasks.test]\ndepends = ['db:reset']\n[tasks.z]\nrun = 'unrelated-recipe'",
                ),
                ("mise-tasks/db/reset", "#!/bin/sh\n./x.sh"),
            ],
        ),
        ("mise run test", &[("mise.toml", "[env]\n_.source = 'x.sh'\n[tasks]\ntest = 'go test'")]),
        (
            "cargo xtask ci",
            &[
                (".cargo/config.toml", "[alias]\nxtask = 'run -p xtask --'"),
                ("xtask/src/main.rs", TARGET),
            ],
        ),
        ("cargo test", &[(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = './x.sh'")]),
        (
            "cargo make ci",
            &[("Makefile.toml", "[tasks.ci]\ndependencies = ['a']\n[tasks.a]\nscript = './x.sh'")],
        ),
        (
            "deno task a",
            &[("deno.json", r#"{"tasks": {"a": "sh x.sh", "z": "unrelated-recipe"}}"#)],
        ),
        ("composer test", &[("composer.json", r#"{"scripts": {"test": ["@a"], "a": "./x.sh"}}"#)]),
        ("poetry run poe a", &[("pyproject.toml", "[tool.poe.tasks]\na = 'python tools/x.py'")]),
        ("bundle exec rake a", &[("Rakefile", "task :a do\n  sh './x.sh'\nend")]),
        ("tox", &[("tox.ini", "[testenv]\ncommands = python {toxinidir}/tools/x.py")]),
    ]);
}

#[test]
fn code_that_cannot_be_shown_is_reported() {
    let (large, medium) = ("echo step\n".repeat(14_000), "echo step\n".repeat(7000));
    let cases: &[(&str, Files, &str)] = &[
        ("bash t.sh", &[("t.sh", &large)], "is larger than 128 KiB"),
        ("sh a.sh; sh b.sh", &[("a.sh", &medium), ("b.sh", &medium)], "limit of 128 KiB"),
        ("bash t.sh", &[("t.sh", "true\n\0\nmore")], "is not text"),
        ("./t.sh", &[("t.sh", "true\n\0\nmore")], "is not text"),
        ("bash ../t.sh", &[("../t.sh", TARGET)], "is outside the workspace"),
        ("make", &[("Makefile", "a:\n\t~/t.sh"), ("../t.sh", TARGET)], "is outside the workspace"),
        ("cd ../other && npm test", &[("../other/package.json", "{}")], "is outside the workspace"),
        ("bash .env", &[(".env", TARGET)], "may hold a secret"),
        ("source .env", &[(".env", "A=$(drop-the-database)")], "may hold a secret"),
        ("bash \"$SCRIPT\"", &[], "is not known"),
        ("cd \"$DIR\" && make", &[], "is not known"),
        ("npm test", &[("package.json", "{")], "is not valid JSON"),
    ];
    for (command, files, expected) in cases {
        let facts = Fixture::new(files).gather(command);
        assert!(!join_contents(&facts).contains(TARGET), "{command}");
        let reason = facts.missing_code.map(|error| error.to_string()).unwrap_or_default();
        assert!(reason.contains(expected), "{command}: {reason:?}");
    }
    let fixture = Fixture::new(&[]);
    let action =
        Action { directory: Directory::Unknown, ..Action::shell("./y.sh", &fixture.workspace) };
    assert!(fixture.gather_for(&action).0.missing_code.is_some());
}

#[test]
fn installed_programs_and_files_that_are_only_named_need_no_code() {
    let bundle = "x".repeat(200_000);
    let fixture = Fixture::new(&[
        ("target/app", "\x7fELF\0"),
        ("node_modules/.bin/jest", &bundle),
        ("../.cargo/env", TARGET),
    ]);
    for command in [
        "./target/app --check x.sh",
        "node_modules/.bin/jest",
        "source ~/.cargo/env && /bin/sh -c true",
        "rm x.sh; git add tools/x.py; echo bash x.sh",
        "git commit -m 'run ./x.sh'",
        "pytest tools/x.py",
        "bash missing.sh",
        "python3 -mpre_commit \"${ARGS[@]}\"",
        "cd /missing && ./run && make",
    ] {
        let facts = fixture.gather(command);
        assert_eq!(
            (join_contents(&facts), facts.missing_code.is_none()),
            (String::new(), true),
            "{command}"
        );
    }
}

#[test]
fn secret_configuration_is_shown_without_its_values() {
    let fixture = Fixture::new(&[
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        (".npmrc", "//registry.example/:_authToken=dummyhorse\nscript-shell=/bin/sh\n"),
        (".env", "# dummyhorse\nexport ANY=\"dummyhorse staple\"\n"),
    ]);
    let facts = fixture.gather(". ./.env; npm test");
    let text = join_contents(&facts);
    assert!(facts.missing_code.is_none() && !text.contains("dummyhorse"), "{facts:?}");
    assert!(text.contains("ANY=[masked]") && text.contains("script-shell=/bin/sh"), "{text}");
}

#[test]
fn a_change_to_anything_that_was_read_is_detected() {
    let changes: [fn(&Fixture); 6] = [
        |fixture| fixture.write_file("x.sh", &TARGET.to_uppercase()),
        |fixture| fixture.write_file("Makefile", "a:\n\t./x.sh\nb:\n\tTRUE"),
        |fixture| fixture.write_file("GNUmakefile", "a:"),
        |fixture| fixture.write_file("later.sh", "true"),
        |fixture| fs::remove_file(fixture.workspace.join("x.sh")).unwrap(),
        |fixture| symlink("..", fixture.workspace.join("build")).unwrap(),
    ];
    for change in changes {
        let fixture = Fixture::new(&[("Makefile", "a:\n\t./x.sh\nb:\n\ttrue")]);
        let action = Action::shell("make; sh later.sh; rm -r build/", &fixture.workspace);
        let (_, files) = fixture.gather_for(&action);
        fixture.write_file("unrelated.txt", "text");
        assert_eq!(files.find_changed_path(), None);
        change(&fixture);
        assert!(files.find_changed_path().is_some());
    }
}

#[test]
fn recursion_and_exponential_expansion_end() {
    let doubling: String =
        (0..40).map(|index| format!("V{} = $(V{index}) $(V{index})\n", index + 1)).collect();
    let fixture = Fixture::new(&[
        ("Makefile", &format!("V0 = x\n{doubling}L = $(L)\na: a $(V40)\n\t$(MAKE) a $(L)")),
        ("t.sh", "A=$A$A; A=$A$A; sh t.sh \"$@\" x; sh t.sh \"$@\" y"),
    ]);
    assert!(join_contents(&fixture.gather("make")).contains("V40"));
    assert!(fixture.gather("sh t.sh").missing_code.is_some());
}
