//! Edits that preserve the rest of the file.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::Path,
};

use approval_settings::{EditError, LiveSettings, RuleList, SettingsEdit, replace_file};

use crate::support::{Installation, format_rules, save_file};

const BOM: &str = "\u{feff}";

fn add_rule(rule: &str, project: Option<&Path>) -> SettingsEdit {
    SettingsEdit::AddRule {
        list: RuleList::Allow,
        rule: rule.parse().unwrap(),
        project: project.map(Path::to_owned),
    }
}

fn remove_rule(rule: &str, project: Option<&Path>) -> SettingsEdit {
    SettingsEdit::RemoveRule {
        list: RuleList::Allow,
        rule: rule.parse().unwrap(),
        project: project.map(Path::to_owned),
    }
}

fn apply_edit(text: &str, edit: &SettingsEdit) -> Result<String, EditError> {
    let installation = Installation::with_settings(text);
    let path = &installation.home.settings;
    LiveSettings::new(path).edit(edit)?;
    Ok(fs::read_to_string(path).unwrap())
}

/// Each case must hold with either line ending, and with a byte order mark.
fn check_edits(edit: &SettingsEdit, cases: &[(&str, &str)]) {
    let mut failures = Vec::new();
    for (before, after) in cases {
        let mut variants = vec![
            (before.to_string(), after.to_string()),
            (format!("{BOM}{before}"), format!("{BOM}{after}")),
        ];
        if before.contains('\n') {
            variants.push((before.replace('\n', "\r\n"), after.replace('\n', "\r\n")));
        }
        for (before, after) in variants {
            let result = apply_edit(&before, edit).unwrap_or_else(|error| error.to_string());
            if result != after {
                failures.push(format!("{before:?}\n  became {result:?}\n     not {after:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_switch_changes_nothing_but_its_value() {
    #[rustfmt::skip]
    check_edits(&SettingsEdit::SetEnabled(false), &[
        ("", "auto-approval:\n  enabled: false\n"),
        ("# mine\n", "# mine\nauto-approval:\n  enabled: false\n"),
        ("---\n# mine\n", "---\n# mine\nauto-approval:\n  enabled: false\n"),
        ("other: {enabled: true}", "other: {enabled: true}\nauto-approval:\n  enabled: false\n"),
        ("other:\n  enabled: true\n\n# end\n", "other:\n  enabled: true\n\n# end\nauto-approval:\n  enabled: false\n"),
        ("auto-approval:\n  # enabled: true\nother: 1\n", "auto-approval:\n  enabled: false\n  # enabled: true\nother: 1\n"),
        ("auto-approval:\n  enabled: true   # é 配置\n", "auto-approval:\n  enabled: false   # é 配置\n"),
        ("\"auto-approval\":\n  'enabled': yes\n", "\"auto-approval\":\n  'enabled': false\n"),
        ("auto-approval: # a\n    shadow: true\n\n# b\nx: 1\n", "auto-approval: # a\n    shadow: true\n    enabled: false\n\n# b\nx: 1\n"),
        ("auto-approval:\n  policyText: |\n    enabled: true\n    # kept\n", "auto-approval:\n  policyText: |\n    enabled: true\n    # kept\n  enabled: false\n"),
        ("auto-approval:\n  policyText: |\n    no end", "auto-approval:\n  policyText: |\n    no end\n  enabled: false"),
        ("auto-approval: { enabled: true, shadow: true } # a\n", "auto-approval: { enabled: false, shadow: true } # a\n"),
        ("auto-approval: {}\n", "auto-approval: {enabled: false}\n"),
        ("auto-approval: ~\n", "auto-approval:\n  enabled: false\n"),
        ("{\"auto-approval\":{\"shadow\":true}}", "{\"auto-approval\":{\"shadow\":true, \"enabled\": false}}"),
        ("base: &b\n  maxSteps: 2\nauto-approval:\n  <<: *b\n", "base: &b\n  maxSteps: 2\nauto-approval:\n  <<: *b\n  enabled: false\n"),
        ("x: 1\n...\n", "x: 1\nauto-approval:\n  enabled: false\n...\n"),
        ("auto-approval:\n  enabled: off\n", "auto-approval:\n  enabled: off\n"),
    ]);
}

#[test]
fn an_added_rule_follows_the_style_of_its_list() {
    #[rustfmt::skip]
    check_edits(&add_rule("cargo test", None), &[
        ("", "auto-approval:\n  rules:\n    allow:\n      - cargo test\n"),
        ("auto-approval:\n  rules:\n    allow: []  # a\n", "auto-approval:\n  rules:\n    allow: [cargo test]  # a\n"),
        ("auto-approval:\n  rules: { deny: [\"x\"] }\n", "auto-approval:\n  rules: { deny: [\"x\"], allow: [cargo test] }\n"),
        ("auto-approval:\n  rules:\n    allow:\n    - a # b\n    # - c\n", "auto-approval:\n  rules:\n    allow:\n    - a # b\n    - cargo test\n    # - c\n"),
        ("auto-approval: {rules: {allow: ['cargo  test']}}", "auto-approval: {rules: {allow: ['cargo  test']}}"),
    ]);
    check_edits(
        &add_rule("touch a,b", None),
        &[(
            "auto-approval: {rules: {allow: [a]}}",
            "auto-approval: {rules: {allow: [a, \"touch a,b\"]}}",
        )],
    );
}

#[test]
fn a_rule_is_removed_however_it_is_written() {
    #[rustfmt::skip]
    check_edits(&remove_rule("cargo test", None), &[
        ("auto-approval:\n  rules:\n    allow: [cargo test]  # a\n", "auto-approval:\n  rules:\n    allow: []  # a\n"),
        ("auto-approval: {rules: {allow: [a, 'cargo  test', b, cargo test]}}", "auto-approval: {rules: {allow: [a, b]}}"),
        ("auto-approval:\n  rules:\n    allow:\n      - cargo test\n", "auto-approval:\n  rules:\n    allow: []\n"),
        ("auto-approval:\n  rules:\n    allow: # a\n      # b\n      - cargo test\n    # c\n    ask: [cargo test]\n", "auto-approval:\n  rules:\n    allow: # a\n      # b\n      []\n    # c\n    ask: [cargo test]\n"),
        ("auto-approval:\n  rules:\n    allow:\n    - a # b\n    - cargo test\n    # c\n\n# d\nx: 1\n", "auto-approval:\n  rules:\n    allow:\n    - a # b\n    # c\n\n# d\nx: 1\n"),
    ]);
}

#[test]
fn an_edit_that_would_reach_another_section_is_refused() {
    let shared = "auto-approval: &same\n  enabled: true\nother: *same\n";
    let error = apply_edit(shared, &SettingsEdit::SetEnabled(false)).unwrap_err();
    assert_eq!(error.to_string(), "the edit would change more than the requested value");
}

#[test]
fn a_rule_is_added_to_a_new_or_existing_project() {
    let existing = "# mine\nprojects:\n  \"~/my.shop\": # shop\n    readableDirectories: [/lib]\n";
    for text in [approval_settings::SETTINGS_TEMPLATE, "", "projects:\n  /other: {}\n", existing] {
        let installation = Installation::with_settings(text);
        let project = installation.user_home.join("my.shop");
        let live = installation.load_settings();
        let list_allowed = |workspace: &Path| {
            let file = installation.load_settings().for_workspace(workspace).current().unwrap();
            format_rules(&file.auto_approval.rules.allow).join(",")
        };
        for rule in ["make", "cargo test", "make"] {
            live.edit(&add_rule(rule, Some(&project))).unwrap();
        }
        assert_eq!(
            [list_allowed(&project), list_allowed(Path::new("/other"))],
            ["make,cargo test", ""]
        );
        assert_eq!(live.current().unwrap().projects.contains_key("~/my.shop"), text == existing);
        live.edit(&remove_rule("make", Some(&project))).unwrap();
        assert_eq!(list_allowed(&project), "cargo test");
    }
}

#[test]
fn a_deleted_file_is_not_replaced_by_an_edit() {
    let installation = Installation::with_settings("auto-approval: {rules: {deny: [rm]}}");
    installation.load_settings().current().unwrap();
    fs::remove_file(&installation.home.settings).unwrap();
    let result = installation.load_settings().edit(&SettingsEdit::SetEnabled(false));
    assert!(matches!(result, Err(EditError::Settings(_))), "{result:?}");
    assert!(!installation.home.settings.exists());
}

#[test]
fn replacing_a_file_keeps_its_owner_mode_and_hard_links() {
    let installation = Installation::new();
    let (path, link) = (installation.root.join("file"), installation.root.join("link"));
    save_file(&path, "first");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    if fs::metadata(&path).unwrap().uid() == 0 {
        chown(&path, Some(1234), Some(1235)).unwrap();
    }
    let get_attributes =
        || fs::metadata(&path).map(|file| (file.uid(), file.gid(), file.mode())).unwrap();
    let expected = get_attributes();
    replace_file(&path, "second").unwrap();
    fs::hard_link(&path, &link).unwrap();
    for text in ["a longer third", "4"] {
        replace_file(&path, text).unwrap();
        assert_eq!(
            (fs::read_to_string(&link).unwrap().as_str(), get_attributes()),
            (text, expected)
        );
    }
}
