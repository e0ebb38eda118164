//! How saves, deletions and broken files take effect, in a running process and in a new one.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, SystemTime},
};

use approval_core::ApprovalPolicy::{Ask, Never};
use approval_settings::SettingsFile;

use crate::support::{FULL, Installation, NEVER, format_rules, save_file};

#[test]
fn a_save_applies_at_once_even_with_the_same_size_and_time() {
    let installation = Installation::new();
    let live = installation.load_settings();
    assert_eq!(*live.current().unwrap(), SettingsFile::default());
    for (word, policy) in [("never", Never), ("ask  ", Ask), ("never", Never)] {
        save_file(live.path(), format!("approval:\n  policy: {word}\n"));
        assert_eq!(live.policy(), policy);
    }
    fs::write(live.path(), "approval:\n  policy: ask  \n").unwrap();
    assert_eq!(live.policy(), Ask);
}

#[test]
fn a_broken_file_keeps_its_restrictions_until_it_is_repaired() {
    let installation = Installation::new();
    let live = installation.load_settings();
    save_file(live.path(), FULL);
    assert_eq!(live.for_guardian().problem, None);
    let utf16: Vec<u8> = "\u{feff}a: 1".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for broken in [
        b"approval: [".to_vec(),
        b"approval: {policy: ask, x: 1}".to_vec(),
        utf16,
        vec![b'#'; 2 << 20],
    ] {
        save_file(live.path(), broken);
        let current = live.for_guardian();
        assert!(current.problem.unwrap().contains(&live.current().unwrap_err().to_string()));
        let rules = &current.settings.auto_approval.rules;
        assert_eq!(
            (live.policy(), rules.allow.len(), rules.deny[0].as_str()),
            (Never, 0, "terraform destroy")
        );
    }
    save_file(live.path(), "approval:\n  policy: ask\n");
    assert_eq!((live.policy(), live.for_guardian()), (Ask, guardian::Current::default()));
}

#[test]
fn a_file_that_is_broken_from_the_start_still_says_never() {
    for (text, policy) in [
        ("approval:\n  policy: never\nx: [", Never),
        ("x: [\r\napproval:\r\n  policy:\r\n    'never' # sure\r\n", Never),
        ("{\"x\": [, \"approval\": {\"policy\": \"never\"}}", Never),
        ("p: &p never\napproval: {policy: *p}\nauto-approval: {x: 1}", Never),
        ("approval:\n  polcy: NEVER\n", Never),
        ("approval: never\n", Never),
        ("aproval:\n  policy: never\n", Never),
        ("approval:\npolicy: never\n", Never),
        ("approval_policy: never\n", Never),
        ("auto-approval:\n  policy: never\n", Never),
        ("\u{feff}a\0p\0p\0r\0o\0v\0a\0l\0:\0 \0n\0e\0v\0e\0r\0", Never),
        ("approval:\n  policy: ask # or never\nx: [", Ask),
        ("approval:\n  # policy: never\nx: [", Ask),
        ("approval: {}\nretry:\n  policy: never\nx: [", Ask),
        ("auto-approval:\n  x: 1\n  policyText: |\n    Our policy: never push.\n", Ask),
    ] {
        let installation = Installation::new();
        let live = installation.load_settings();
        save_file(live.path(), text);
        assert!(live.current().is_err(), "{text}");
        assert_eq!(live.policy(), policy, "{text}");
    }
}

#[test]
fn an_emptied_or_deleted_file_loosens_nothing_during_the_grace_period() {
    let installation = Installation::new();
    let live = installation.load_settings();
    save_file(live.path(), NEVER);
    assert_eq!(live.policy(), Never);
    // A time ahead of ours keeps the change recent, however slowly this test runs.
    let touch = |path: &Path| {
        File::open(path).unwrap().set_modified(SystemTime::now() + Duration::from_millis(1900))
    };
    fs::write(live.path(), "").unwrap();
    touch(live.path()).unwrap();
    assert_eq!((live.policy(), live.current().is_err()), (Never, true));
    fs::remove_file(live.path()).unwrap();
    touch(live.path().parent().unwrap()).unwrap();
    assert_eq!((live.policy(), live.current().is_err()), (Never, true));
    save_file(live.path(), "");
    assert_eq!((live.policy(), live.current().is_ok()), (Ask, true));
}

#[test]
fn no_moment_of_a_save_in_place_loosens_a_never() {
    let installation = Installation::new();
    let live = installation.load_settings();
    let (first, rest) = ("auto-approval:\n  shadow: false\n", NEVER);
    save_file(live.path(), [first, rest].concat());
    assert_eq!(live.policy(), Never);
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..300 {
                let mut file = File::create(live.path()).unwrap();
                file.write_all(first.as_bytes()).unwrap();
                thread::yield_now();
                file.write_all(rest.as_bytes()).unwrap();
            }
            done.store(true, Ordering::Relaxed);
        });
        while !done.load(Ordering::Relaxed) {
            assert_eq!(live.policy(), Never);
        }
    });
}

#[test]
fn an_unreadable_path_is_an_error() {
    let installation = Installation::new();
    let live = installation.load_settings();
    fs::create_dir_all(live.path().parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("unmounted/settings.yaml", live.path()).unwrap();
    assert!(live.current().unwrap_err().message.contains("dangling symbolic link"));
    fs::remove_file(live.path()).unwrap();
    fs::create_dir(live.path()).unwrap();
    assert!(live.current().unwrap_err().message.contains("not a regular file"));
}

#[test]
fn a_new_process_keeps_the_restrictions_of_the_last_valid_file() {
    let project = "projects:\n  /shop: {auto-approval: {rules: {deny: [make]}}}\n";
    let installation = Installation::with_settings(&format!("{FULL}{project}"));
    installation.load_settings().current().unwrap();
    let path = &installation.home.settings;
    let corruptions: [&dyn Fn(); 2] =
        [&|| save_file(path, "approval: ["), &|| fs::remove_file(path).unwrap()];
    for corrupt in corruptions {
        corrupt();
        let resolved = installation.load_settings().for_workspace(Path::new("/shop")).resolve();
        let rules = &resolved.file.auto_approval.rules;
        assert!(resolved.error.is_some());
        assert_eq!(resolved.file.approval.policy, Never);
        assert_eq!(format_rules(&rules.deny), ["terraform destroy", "make"]);
        assert_eq!((format_rules(&rules.ask), rules.allow.len()), (vec!["git push"], 0));
    }
}

#[test]
fn a_deleted_file_stays_an_error_until_a_file_exists_again() {
    let installation = Installation::new();
    let (running, path) = (installation.load_settings(), &installation.home.settings);
    running.current().unwrap();
    save_file(path, "auto-approval: {enabled: false}");
    installation.load_settings().current().unwrap();
    // With its directory gone too, the deletion has no recent mtime.
    fs::remove_dir_all(path.parent().unwrap()).unwrap();
    for live in [&running, &installation.load_settings()] {
        assert!(live.current().unwrap_err().message.contains("disappeared"));
    }
    save_file(path, "");
    assert_eq!(*running.current().unwrap(), SettingsFile::default());
}

#[test]
fn deleting_a_file_of_default_values_is_not_an_error() {
    let installation = Installation::with_settings(approval_settings::SETTINGS_TEMPLATE);
    installation.load_settings().current().unwrap();
    fs::remove_dir_all(installation.home.settings.parent().unwrap()).unwrap();
    assert_eq!(*installation.load_settings().current().unwrap(), SettingsFile::default());
}

#[test]
fn a_first_load_waits_for_a_save_in_progress() {
    let prefix = "auto-approval:\n  shadow: false\n";
    for partial in [None, Some(""), Some(prefix)] {
        let installation = Installation::with_settings(NEVER);
        let path = &installation.home.settings;
        let started = SystemTime::now();
        partial.map_or_else(|| fs::remove_file(path), |text| fs::write(path, text)).unwrap();
        thread::scope(|scope| {
            let reader = scope.spawn(|| installation.load_settings().resolve());
            thread::sleep(Duration::from_millis(50));
            save_file(path, [prefix, NEVER].concat());
            // A loaded machine can stretch the save beyond the interval that is covered.
            let is_covered = started.elapsed().unwrap() < Duration::from_millis(200);
            let policy = reader.join().unwrap().file.approval.policy;
            assert!(policy == Never || !is_covered, "{partial:?}");
        });
    }
}

#[test]
fn a_misplaced_deny_list_applies_while_it_is_an_error() {
    let installation = Installation::with_settings("auto-approval:\n  rules:\ndeny: [rm, 'a |']\n");
    let resolved = installation.load_settings().resolve();
    assert_eq!(resolved.error.unwrap().line, Some(3));
    assert_eq!(format_rules(&resolved.file.auto_approval.rules.deny), ["rm"]);
}

#[test]
fn a_file_with_the_extension_yml_is_an_error() {
    let installation = Installation::new();
    save_file(&installation.home.settings.with_extension("yml"), NEVER);
    assert!(installation.load_settings().current().unwrap_err().message.contains(".yml"));
}
