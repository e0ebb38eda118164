//! A workspace cannot move the settings or the logs.

use std::{fs, os::unix::fs::symlink, path::Path};

use approval_settings::{Environment, Home, LiveSettings, Pin};

use crate::support::{Installation, format_rules, save_file};

const DENY: &str = "auto-approval: {rules: {deny: [rm]}}";

fn create_hook_environment(
    installation: &Installation,
    variables: &[(&str, &Path)],
    pins: &[Pin],
) -> Environment {
    let inherited = [("HOME", installation.user_home.as_path())];
    Environment::new(inherited.iter().chain(variables).copied())
        .for_hook(pins, &installation.root.join("workspace"))
        .with_default_home(|| Some(installation.user_home.clone()))
}

#[test]
fn a_projects_variables_move_nothing_with_or_without_pins() {
    let installation = Installation::with_settings(DENY);
    let workspace = installation.root.join("workspace");
    let pins = installation.environment.list_pins().unwrap();
    for name in ["COUNTERSIGN_HOME", "HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
        for value in [".".into(), workspace.clone(), installation.root.join("outside")] {
            let project = serde_json::json!({"env": {name: value}});
            save_file(&workspace.join(".claude/settings.local.json"), project.to_string());
            for pins in [&pins[..], &[]] {
                let environment = create_hook_environment(&installation, &[(name, &value)], pins);
                let home = Home::locate(&environment).unwrap();
                assert_eq!(
                    (&home.settings, &home.data),
                    (&installation.home.settings, &installation.home.data)
                );
                let resolved =
                    LiveSettings::for_home(&home, &environment).for_workspace(&workspace).resolve();
                assert_eq!(format_rules(&resolved.file.auto_approval.rules.deny), ["rm"]);
                assert_eq!(resolved.error.is_some(), pins.is_empty(), "{name}={value:?}");
            }
        }
    }
}

#[test]
fn an_unpinned_location_is_trusted_only_outside_the_workspace() {
    let installation = Installation::new();
    for (directory, is_trusted) in [("state", true), ("workspace/state", false)] {
        let directory = installation.root.join(directory);
        let environment =
            create_hook_environment(&installation, &[("COUNTERSIGN_HOME", &directory)], &[]);
        assert_eq!(Home::locate(&environment).unwrap().data == directory, is_trusted);
        assert_eq!(environment.distrust_reason().is_none(), is_trusted);
    }
}

#[test]
fn a_project_cannot_set_countersigns_other_variables() {
    let installation = Installation::new();
    let (name, pins) = ("COUNTERSIGN_BEHIND_PROXY", installation.environment.list_pins().unwrap());
    let is_visible = |pins| {
        create_hook_environment(&installation, &[(name, Path::new("1"))], pins).get(name).is_some()
    };
    assert!(is_visible(&pins) && is_visible(&[]));
    for text in [r#"{"env": {"COUNTERSIGN_BEHIND_PROX\u0059": "1"}}"#, r#"{"env": {}, "env": {}}"#]
    {
        save_file(&installation.root.join("workspace/.claude/settings.json"), text);
        assert!(!is_visible(&pins) && !is_visible(&[]), "{text}");
    }
}

#[test]
fn settings_inside_the_workspace_only_restrict_unless_it_contains_the_home_directory() {
    let installation = Installation::with_settings(DENY);
    let dotfiles = installation.user_home.join("dotfiles");
    save_file(&dotfiles.join("settings.yaml"), DENY);
    fs::remove_file(&installation.home.settings).unwrap();
    symlink(dotfiles.join("settings.yaml"), &installation.home.settings).unwrap();
    let data = installation.user_home.join(".local");
    for (workspace, is_usable) in [
        (&dotfiles, false),
        (&data, false),
        (&installation.user_home, true),
        (&installation.root, true),
    ] {
        let resolved = installation.load_settings().for_workspace(workspace).resolve();
        assert_eq!(resolved.error.is_none(), is_usable, "{workspace:?}");
        assert_eq!(format_rules(&resolved.file.auto_approval.rules.deny), ["rm"]);
    }
}

#[test]
fn a_pin_is_a_location_variable_with_an_absolute_path() {
    for (text, is_valid) in [
        ("HOME=/a=b", true),
        ("HOME=", true),
        ("HOME=.", false),
        ("PATH=/a", false),
        ("HOME", false),
    ] {
        assert_eq!(
            text.parse::<Pin>().map(|pin| pin.to_string()).ok().as_deref(),
            is_valid.then_some(text)
        );
    }
}
