//! Mutated copies of `settings.yaml`.

use std::{fs::File, io::Write, time::SystemTime};

use approval_core::ApprovalPolicy;
use approval_settings::{LiveSettings, SETTINGS_TEMPLATE, SettingsFile};
use mutator::{Mutator, fuzz};
use serde_json::{Value, json};

use crate::support::{FULL, NEVER};

fn create_corpus() -> [Value; 2] {
    [FULL, SETTINGS_TEMPLATE].map(|text| json!(SettingsFile::parse(text).unwrap()))
}

/// JSON is YAML too, and lets a mutation follow the structure.
fn mutate_settings(mutator: &mut Mutator, corpus: &[Value]) -> Vec<u8> {
    match mutator.below(4) {
        0 => {
            let sample = mutator.pick(corpus);
            mutator.structure(sample).into_bytes()
        }
        1 => mutator.lines(SETTINGS_TEMPLATE.as_bytes()),
        _ => mutator.lines(FULL.as_bytes()),
    }
}

#[test]
fn a_file_means_what_its_yaml_says_or_gets_a_printable_error() {
    let corpus = create_corpus();
    fuzz(300, &corpus, |mutator| {
        let text = String::from_utf8_lossy(&mutate_settings(mutator, &corpus)).into_owned();
        let parsed = SettingsFile::parse(&text);
        if !text.contains(['\r', '\u{feff}']) {
            let on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            assert_eq!(SettingsFile::parse(&on_windows).ok(), parsed.clone().ok(), "{text:?}");
        }
        let file = match parsed {
            Ok(file) => file,
            Err(error) => {
                let lines = text.split(['\n', '\r']).count() as u64;
                assert!(error.line.is_none_or(|line| line <= lines + 1), "{error}: {text:?}");
                assert!(!error.message.contains(char::is_control), "{error}: {text:?}");
                return false;
            }
        };
        if let Ok(plain) = serde_saphyr::from_str::<Value>(&text) {
            let (section, read) = (&plain["auto-approval"], &file.auto_approval);
            let denied = section["rules"]["deny"].as_array().map_or(0, Vec::len);
            assert_eq!(read.rules.deny.len(), denied, "{text:?}");
            assert!(section["enabled"] != false || !read.enabled, "{text:?}");
            assert!(section["shadow"] != true || read.shadow, "{text:?}");
            let never = file.approval.policy == ApprovalPolicy::Never;
            assert!(plain["approval"]["policy"] != "never" || never, "{text:?}");
        }
        assert_eq!(SettingsFile::parse(&json!(file).to_string()), Ok(file), "{text:?}");
        true
    });
}

#[test]
fn never_holds_under_any_mutation_of_the_rest_of_the_file() {
    let directory = tempfile::tempdir().unwrap();
    let (path, rest) = (directory.path().join("settings.yaml"), FULL.strip_prefix(NEVER).unwrap());
    fuzz(500, &[], |mutator| {
        let text = [NEVER.as_bytes(), &mutator.lines(rest.as_bytes())].concat();
        let mut file = File::create(&path).unwrap();
        file.write_all(&text).unwrap();
        // A fresh save would be waited for.
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let (live, escaped) = (LiveSettings::new(&path), text.escape_ascii());
        assert_eq!(live.policy(), ApprovalPolicy::Never, "{escaped}");
        assert_eq!(live.for_guardian().problem.is_some(), live.current().is_err(), "{escaped}");
        live.current().is_ok()
    });
}
