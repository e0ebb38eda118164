//! Who answers, under each switch and setting.

use std::sync::Arc;

use approval_core::{
    AbortSignal, Action, ApprovalPolicy, AutoApproval, Decider, FailureKind, Operation, Outcome,
    Request, Service, Shadow,
};
use guardian::{Current, NoJudge};
use serde_json::json;

use crate::support::*;

const COMMANDS: [&str; 5] = ["cat notes.txt", "make", "git push", "terraform destroy", "touch x"];

fn create_settings_with_rules(mut settings: serde_json::Value) -> Current {
    settings["rules"] =
        json!({"allow": ["make"], "ask": ["git push"], "deny": ["terraform destroy"]});
    create_settings(settings)
}

async fn request_all(harness: &TestHarness) -> Vec<RequestResult> {
    let mut results = Vec::new();
    for command in COMMANDS {
        results.push(get_result(&harness.request_command(command).await));
    }
    results
}

#[tokio::test]
async fn the_judge_reviews_only_what_rules_and_screen_leave() {
    let harness = TestHarness::new();
    *harness.current.lock() = create_settings_with_rules(json!({}));
    let by = |decider| (Outcome::AllowedOnce, decider);
    assert_eq!(
        request_all(&harness).await,
        [by(Decider::Screen), by(Decider::Rule), PASSED, DENIED, BY_JUDGE]
    );
    assert_eq!(harness.count_calls(), 1);
    assert_eq!(harness.list_logged_reviews()[0].model, "scripted");
}

#[tokio::test]
async fn with_auto_off_in_any_way_only_deny_rules_apply() {
    let switches: [fn(&TestHarness); 3] = [
        |harness| {
            *harness.current.lock() =
                create_settings_with_rules(json!({"enabled": false, "shadow": true}))
        },
        |harness| harness.current.lock().problem = Some("line 3 is broken".into()),
        |harness| harness.session.set_auto(AutoApproval::Off).unwrap(),
    ];
    for switch in switches {
        let harness = TestHarness::new();
        *harness.current.lock() = create_settings_with_rules(json!({}));
        switch(&harness);
        assert_eq!(request_all(&harness).await, [PASSED, PASSED, PASSED, DENIED, PASSED]);
        assert_eq!(harness.count_calls(), 0);
    }
}

#[tokio::test]
async fn a_request_for_the_person_or_with_no_action_calls_no_model() {
    let harness = TestHarness::new();
    let personal = Request {
        person_only: Some("it leaves plan mode".into()),
        ..harness.create_shell_request("touch x")
    };
    let blank = Request::about("tool", Action::new(Operation::Other, &harness.workspace));
    for request in [personal, Request::new("bash"), blank] {
        assert_eq!(get_result(&harness.send_request(request).await), PASSED);
    }
    assert_eq!(harness.count_calls(), 0);
}

#[tokio::test]
async fn shadow_mode_records_what_would_have_happened_and_asks() {
    let harness = TestHarness::new();
    *harness.current.lock() = create_settings_with_rules(json!({"shadow": true}));
    let mut shadows = Vec::new();
    for command in COMMANDS {
        let ruling = harness.request_command(command).await;
        assert_eq!(get_result(&ruling), PASSED);
        let shadow = ruling.remarks().referral.as_ref().unwrap().shadow;
        shadows.push(shadow.map(|Shadow { outcome, by }| (outcome, by)));
    }
    let by = |decider| Some((Outcome::AllowedOnce, decider));
    assert_eq!(
        shadows,
        [by(Decider::Screen), by(Decider::Rule), None, Some(DENIED), Some(BY_JUDGE)]
    );
    assert!(harness.list_logged_reviews()[0].allows());
}

#[tokio::test]
async fn a_verdict_does_not_outlive_the_settings_that_it_was_reached_under() {
    let broken = Current { problem: Some("broken".into()), ..Current::default() };
    for (later, expected) in [
        (create_settings(json!({})), BY_JUDGE),
        (broken, PASSED),
        (create_settings(json!({"enabled": false})), PASSED),
        (create_settings(json!({"shadow": true})), PASSED),
        (create_settings(json!({"judgeProvider": "none"})), PASSED),
        (create_settings(json!({"policyText": "Deny everything."})), PASSED),
        (create_settings(json!({"rules": {"ask": ["touch"]}})), PASSED),
        (create_settings(json!({"rules": {"deny": ["touch"]}})), DENIED),
    ] {
        let harness = TestHarness::new();
        let (slot, described) = (harness.current.clone(), format!("{later:?}"));
        harness.queue_steps([Step::RunThenAllow(Box::new(move || *slot.lock() = later))]);
        assert_eq!(get_result(&harness.request_command("touch x").await), expected, "{described}");
    }
}

#[tokio::test]
async fn switching_auto_off_or_aborting_ends_a_review_at_once_and_logs_it() {
    for abort in [false, true] {
        let (harness, signal) = (TestHarness::new(), AbortSignal::new());
        harness.queue_steps([Step::Hang]);
        let request =
            Request { signal: Some(signal.clone()), ..harness.create_shell_request("touch x") };
        let (ruling, ()) = tokio::join!(harness.send_request(request), async {
            harness.model.called.notified().await;
            if abort {
                signal.abort()
            } else {
                harness.session.set_auto(AutoApproval::Off).unwrap()
            }
        });
        assert_eq!(
            get_result(&ruling),
            if abort { (Outcome::Cancelled, Decider::Host) } else { PASSED }
        );
        let [review] = &harness.list_logged_reviews()[..] else { panic!("not exactly one review") };
        assert_eq!((get_failure_kind(review), review.steps), (Some(FailureKind::Interrupted), 1));
    }
}

#[tokio::test]
async fn a_model_can_be_lent_late_and_gets_the_configured_name() {
    let harness = TestHarness::new();
    let (guardian, service) = (harness.create_guardian(), Service::new(ApprovalPolicy::Ask));
    let ask = async || {
        service
            .request_with(&harness.session, harness.create_shell_request("touch x"), &guardian)
            .await
    };
    assert_eq!(guardian.judge_name(), Err(NoJudge::NotLent));
    assert_eq!(get_result(&ask().await.unwrap()), PASSED);

    guardian.lend_model(Arc::clone(&harness.model) as _);
    harness.set_settings(json!({"judgeModel": "small"}));
    assert_eq!(get_result(&ask().await.unwrap()), BY_JUDGE);
    assert_eq!(harness.get_last_prompt().model.as_deref(), Some("small"));
    assert_eq!(guardian.judge_name().unwrap(), "small");

    harness.set_settings(json!({"judgeProvider": "none"}));
    assert_eq!((get_result(&ask().await.unwrap()), harness.count_calls()), (PASSED, 1));
}

#[tokio::test]
async fn policy_text_replaces_the_policy_and_nothing_else() {
    assert!(guardian::DEFAULT_POLICY.len() <= 7000);
    let harness = TestHarness::new();
    for (text, policy) in
        [("Allow only tests.", "Allow only tests."), (" \n", guardian::DEFAULT_POLICY)]
    {
        harness.set_settings(json!({"policyText": text}));
        harness.run_review().await;
        assert_eq!(
            harness.get_last_prompt().system,
            format!("{}\n# Policy\n\n{policy}", guardian::INSTRUCTIONS)
        );
    }
}

#[tokio::test]
async fn settings_are_resolved_for_the_workspace_of_the_action() {
    let harness = TestHarness::new();
    harness.write_file("../shared/lib.txt", "beta");
    let (workspace, shared) = (harness.workspace.clone(), harness.home.join("shared"));
    let source = move |requested: Option<&std::path::Path>| {
        let mut settings = guardian::Settings::default();
        if requested == Some(&workspace) {
            settings.auto_approval.readable_directories.push(shared.clone());
        }
        Current::from(settings)
    };
    let guardian = guardian::Guardian::for_workspaces(source, harness.create_surroundings());
    let service = Service::new(ApprovalPolicy::Ask);
    harness.write_file("../other/file", "");
    for (workspace, expected) in
        [("project", (Outcome::AllowedOnce, Decider::Screen)), ("other", PASSED)]
    {
        let request = Request::about(
            "bash",
            Action::shell("cat ../shared/lib.txt", harness.home.join(workspace)),
        );
        assert_eq!(
            get_result(&service.request_with(&harness.session, request, &guardian).await.unwrap()),
            expected
        );
    }
}

#[test]
fn a_restriction_is_found_with_no_log_and_no_model() {
    let harness = TestHarness::new();
    *harness.current.lock() = create_settings_with_rules(json!({"enabled": false}));
    let rules = COMMANDS.map(|command| {
        Some(
            harness
                .create_guardian()
                .find_restriction(&harness.create_shell_request(command))?
                .rule()?
                .to_owned(),
        )
    });
    assert_eq!(
        rules.each_ref().map(Option::as_deref),
        [None, None, Some("git push"), Some("terraform destroy"), None]
    );
}

#[tokio::test]
async fn a_deny_or_ask_rule_holds_inside_the_scripts_and_recipes_that_a_command_runs() {
    let harness = TestHarness::new();
    harness.set_settings(json!({"rules": {"allow": ["npm"], "ask": ["git push"], "deny": ["terraform destroy", "npm publish"]}}));
    harness.write_file("d.sh", "TF=terraform\n$TF destroy -auto-approve");
    harness.write_file("arg.sh", "terraform \"$1\"");
    harness.write_file("env.sh", "terraform \"$STEP\"");
    harness.write_file("d.py", "import subprocess\nsubprocess.run(['terraform', 'destroy'])");
    harness.write_file(
        "Makefile",
        "down: up\n\t@terraform destroy\nup:\n\tterraform plan\nship:\n\tgit push origin",
    );
    harness.write_file(
        "package.json",
        r#"{"scripts": {"nuke": "make down", "rel": "npm publish", "test": "jest"}}"#,
    );
    harness.write_file("ok.sh", "# terraform destroy\n\"$CC\" -o \"$OUT\" a.c\ndocker run \"$IMAGE\" $(cat args)\ngit status");
    for command in [
        "bash d.sh",
        "sh arg.sh destroy",
        "sh env.sh",
        "python d.py",
        "make down",
        "make ship",
        "npm run nuke",
        "npm run rel",
    ] {
        let ruling = harness.request_command(command).await;
        assert_eq!((get_result(&ruling), harness.count_calls()), (PASSED, 0), "{command}");
        assert!(ruling.remarks().referral.as_ref().unwrap().rule.is_some(), "{command}");
        assert!(
            harness
                .create_guardian()
                .find_restriction(&harness.create_shell_request(command))
                .is_some(),
            "{command}"
        );
    }
    for command in ["sh ok.sh", "sh arg.sh plan", "make up", "npm test"] {
        assert_eq!(
            harness.request_command(command).await.outcome(),
            Outcome::AllowedOnce,
            "{command}"
        );
    }

    let path = harness.workspace.join("ok.sh");
    let change = move || std::fs::write(path, "terraform destroy").unwrap();
    harness.queue_steps([Step::RunThenAllow(Box::new(change))]);
    assert_eq!(get_result(&harness.request_command("sh ok.sh").await), PASSED);
}
