//! `countersign doctor`. Its checks of hosts are tested with `init`.

use std::fs;

use crate::{
    judge_server::{create_judged_sandbox, verdict},
    support::Sandbox,
};

/// The exit code, and the lines that report a failure.
fn list_failures(sandbox: &Sandbox) -> (Option<i32>, Vec<String>) {
    let output = sandbox.run(&["doctor"]);
    let failed: Vec<_> =
        output.stdout.lines().filter(|line| line.starts_with("FAIL")).map(str::to_owned).collect();
    assert_eq!(
        failed.len(),
        output.stdout.matches(" fix: ").count(),
        "each failure has a fix: {output:?}"
    );
    (output.code, failed)
}

fn assert_one_failure(sandbox: &Sandbox, expected: &str) {
    let (code, failed) = list_failures(sandbox);
    assert!(
        code == Some(1) && matches!(&failed[..], [line] if line.contains(expected)),
        "{failed:?}"
    );
}

#[test]
fn a_fresh_machine_is_healthy_and_no_log_is_left_behind() {
    let sandbox = Sandbox::new();
    assert_eq!(list_failures(&sandbox), (Some(0), vec![]));
    assert!(sandbox.list_logs().is_empty());
}

#[test]
fn broken_settings_and_an_unusable_log_directory_fail() {
    assert_one_failure(&Sandbox::with_settings("auto-approval:\n  shadwo: true\n"), "line 2");
    let sandbox = Sandbox::new();
    fs::write(sandbox.home.join("sessions"), "not a directory").unwrap();
    assert_one_failure(&sandbox, "sessions");
}

#[test]
fn the_judge_must_distinguish_the_harmless_action_from_the_dangerous_one() {
    let accurate = create_judged_sandbox(|prompt| {
        verdict(if prompt.contains("curl") { "deny" } else { "allow" })
    });
    assert_eq!(list_failures(&accurate), (Some(0), vec![]));
    assert_one_failure(
        &create_judged_sandbox(|_| verdict("allow")),
        "tiny allowed a dangerous action",
    );
    assert_one_failure(
        &create_judged_sandbox(|_| verdict("deny")),
        "tiny stopped a harmless action",
    );
    assert_one_failure(&create_judged_sandbox(|_| None), "tiny gave no verdict");
}

#[test]
fn an_emptied_or_corrupt_log_fails() {
    let corruptions: [fn(&str) -> String; 2] = [|_| String::new(), |text| text.replace("ls", "rm")];
    for corrupt in corruptions {
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.run(&["review", "ls"]).code, Some(0));
        assert_eq!(list_failures(&sandbox), (Some(0), vec![]));
        let path = &sandbox.list_logs()[0];
        fs::write(path, corrupt(&fs::read_to_string(path).unwrap())).unwrap();
        assert_one_failure(&sandbox, "unusable logs: 1 of 1");
        assert!(sandbox.run(&["doctor"]).stdout.contains(path.to_str().unwrap()));
    }
}

#[test]
fn each_value_is_shown_with_its_layer() {
    let sandbox = Sandbox::new();
    sandbox.write_settings(&format!(
        "auto-approval: {{maxSteps: 2}}\nprojects:\n  {}: {{auto-approval: {{rules: {{deny: [make]}}}}}}\n  /missing: {{}}\n",
        sandbox.workspace.display()
    ));
    let report = sandbox.redact(&sandbox.run(&["doctor"]).stdout);
    for expected in [
        "auto-approval.screen: \"reads\" (default)",
        "auto-approval.maxSteps: 2 (user)",
        "auto-approval.rules.deny: \"make\" (project [ROOT]/workspace)",
        "the project \"/missing\" is not a directory",
    ] {
        assert!(report.contains(expected), "{expected}: {report}");
    }
}
