//! The queries that precedents use.

use std::path::Path;

use approval_core::Action;

use super::Fixture;
use crate::{
    GitFileState, PartInput, UnprovenPart, find_unproven_parts, get_git_file_state,
    is_ordinary_path, read_git_facts,
};

fn find_parts(fixture: &Fixture, command: &str) -> Option<Vec<UnprovenPart>> {
    find_unproven_parts(
        &Action::shell(command, fixture.workspace()),
        &fixture.rules,
        &fixture.surroundings,
    )
}

#[test]
#[rustfmt::skip]
fn unproven_parts_are_listed_with_everything_around_them_proved() {
    let mut fixture = Fixture::new();
    fixture.rules.ask = vec!["git push".parse().unwrap()];
    for (command, expected) in [
        ("ls | head", Some("")),
        ("cd src && timeout 9 go test ./... 2>&1 | tail -5 && git status", Some("go test ./...")),
        ("git add . && git -C src commit -m \"$(cat <<'E'\nFix\nE\n)\" && git status", Some("git add .;git commit -m Fix")),
        ("bash -lc 'make && make'", Some("make")),
        ("bash run.sh", Some("bash run.sh")),
        ("touch a && cat a", Some("touch a;cat a")),
        ("make > out", None), ("bash -c 'make > out'", None), ("make $X", None), ("make &", None), ("cd .. && make", None), ("source a; make", None),
        ("cat .env", None), ("bat .env", None), ("git -C src push", None), ("cat ../home/.config/countersign/settings.yaml", None),
    ] {
        let format_parts = |parts: Vec<UnprovenPart>| parts.iter().map(|part| part.words.join(" ")).collect::<Vec<_>>().join(";");
        assert_eq!(find_parts(&fixture, command).map(format_parts).as_deref(), expected, "{command}");
    }
}

#[test]
fn a_part_carries_its_directory_variables_input_and_rule() {
    let mut fixture = Fixture::new();
    fixture.set_allow_rules(&["git commit"]);
    let parts = find_parts(&fixture, "CI=1 git -C src commit -F - <<'E'\nFix\nE").unwrap();
    let expected = UnprovenPart {
        words: ["git", "commit", "-F", "-"].map(String::from).into(),
        variables: vec![("CI".into(), "1".into())],
        directory: fixture.workspace().join("src").canonicalize().unwrap(),
        input: PartInput::Text("Fix\n".into()),
        has_glob_matches: false,
        allow_rule: Some("git commit".into()),
    };
    assert_eq!(parts, [expected]);
    for command in [
        "echo a | python3",
        "python3 < README.md",
        "echo a | (python3)",
        "{ python3; } <<< a",
        "echo a | bash -c python3",
    ] {
        assert_eq!(
            find_parts(&fixture, command).unwrap()[0].input,
            PartInput::Unknown,
            "{command}"
        );
    }
}

#[test]
fn git_state_and_ordinary_paths_are_reported() {
    let fixture = Fixture::new();
    fixture.run_script("touch -t 200101010000 README.md; git add README.md; echo a >> list.txt; git remote add origin https://example.com/a.git");
    let (workspace, surroundings) = (fixture.workspace(), &fixture.surroundings);
    let states = ["README.md", "list.txt", ".env"]
        .map(|file| get_git_file_state(&workspace, Path::new(file), surroundings));
    assert_eq!(states, [GitFileState::Unmodified, GitFileState::Modified, GitFileState::Untracked]);
    let facts = read_git_facts(&workspace.join("src"), surroundings).unwrap();
    assert_eq!(
        (facts.remote_urls, facts.is_on_branch),
        (vec!["https://example.com/a.git".into()], true)
    );
    let action = Action::shell("", &workspace);
    let is_ordinary =
        |path: &str| is_ordinary_path(Path::new(path), &workspace, &action, surroundings);
    assert_eq!(
        ["src", "new/a.rs", ".git/hooks", "..", "twin"].map(is_ordinary),
        [true, true, false, false, false]
    );
}
