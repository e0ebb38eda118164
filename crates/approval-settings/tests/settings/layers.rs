//! Projects, a host's file and the managed layer.

use std::{fs, os::unix::fs::symlink, path::Path};

use approval_core::ApprovalPolicy;
use approval_settings::{Layer, ResolvedSettings, RuleList};
use guardian::{Choice, JudgeProvider, ScreenLevel};
use serde_json::json;

use crate::support::{Installation, NEVER, format_rules, save_file};

const PROJECTS: &str = "\
auto-approval:
  judgeProvider: ollama
  judgeModel: small
  rules: { allow: [ls], deny: [rm] }
projects:
  ~/work/shop:
    readableDirectories: [~/lib]
    auto-approval: { judgeProvider: session, precedents: false, rules: { allow: [git push], deny: [make] } }
  ~/work:
    auto-approval: { screen: edits, precedents: true, rules: { ask: [curl] } }
";

fn resolve_in(installation: &Installation, workspace: &str) -> ResolvedSettings {
    installation.load_settings().for_workspace(&installation.user_home.join(workspace)).resolve()
}

fn resolve_managed(managed: &str, user: &str) -> ResolvedSettings {
    let installation = Installation::with_settings(user);
    save_file(&installation.managed_path, managed);
    resolve_in(&installation, "work/shop")
}

fn find_layer(resolved: &ResolvedSettings, key: &str) -> Layer {
    resolved.list_values().into_iter().find(|value| value.key == key).unwrap().layer
}

#[test]
fn projects_apply_from_outermost_to_innermost() {
    let installation = Installation::with_settings(PROJECTS);
    let resolved = resolve_in(&installation, "work/shop/packages/web");
    let section = &resolved.file.auto_approval;
    assert_eq!((&section.judge_provider, section.model()), (&JudgeProvider::Session, None));
    assert_eq!((section.screen, section.precedents), (ScreenLevel::Edits, false));
    assert_eq!(section.readable_directories, [installation.user_home.join("lib")]);
    let rules = RuleList::ALL.map(|list| {
        let rules = resolved.list_rules().into_iter().filter(|rule| rule.list == list);
        rules.map(|rule| format!("{} ({})", rule.rule, rule.layer)).collect::<Vec<_>>().join(", ")
    });
    assert_eq!(
        rules,
        [
            "ls (user), git push (project ~/work/shop)",
            "curl (project ~/work)",
            "rm (user), make (project ~/work/shop)"
        ]
    );
    assert_eq!(find_layer(&resolved, "auto-approval.screen"), Layer::Project("~/work".into()));
    assert_eq!(find_layer(&resolved, "auto-approval.maxSteps"), Layer::Default);
}

#[test]
fn a_project_only_restricts_its_parent_and_does_not_affect_a_sibling() {
    let installation = Installation::with_settings(PROJECTS);
    for (workspace, denied) in [("work/shop2", &["rm"][..]), ("work", &["rm", "make"])] {
        let file = resolve_in(&installation, workspace).file;
        let section = &file.auto_approval;
        assert_eq!(format_rules(&section.rules.deny), denied);
        assert_eq!(format_rules(&section.rules.allow), ["ls"]);
        assert_eq!((section.model(), section.readable_directories.len()), (Some("small"), 0));
    }
}

#[test]
fn a_project_covers_symbolic_links_and_its_linked_worktrees() {
    let installation = Installation::with_settings(PROJECTS);
    let home = &installation.user_home;
    let git_directory = home.join("work/shop/.git/worktrees/fix");
    save_file(&git_directory.join("gitdir"), format!("{}\n", home.join("fix/.git").display()));
    for worktree in ["fix", "forged"] {
        save_file(
            &home.join(worktree).join(".git"),
            format!("gitdir: {}\n", git_directory.display()),
        );
    }
    symlink(home.join("work/shop"), home.join("link")).unwrap();
    for (workspace, rule_count) in [("link", 2), ("fix", 2), ("fix/src", 2), ("forged", 1)] {
        let file = resolve_in(&installation, workspace).file;
        assert_eq!(file.auto_approval.rules.allow.len(), rule_count, "{workspace}");
    }
}

#[test]
fn a_project_cannot_turn_auto_on_or_shadow_mode_off() {
    let text = "auto-approval: {enabled: false, shadow: true}\nprojects:\n  ~/a: {auto-approval: {enabled: true, shadow: false}}";
    let file = resolve_in(&Installation::with_settings(text), "a").file;
    assert_eq!((file.auto_approval.enabled, file.auto_approval.shadow), (false, true));
}

#[test]
fn a_host_file_selects_its_own_provider_and_keeps_the_users_restrictions() {
    let host = "llm: !!js/env X\nauto-approval:\n  enabled: true\n  screen: edits\n  judgeProvider: deepseek-official\n  policyText: ''\n  timeoutMs: 90000\n  rules: {deny: [make]}\n";
    let resolve = |user: &str, host: &str| {
        let installation = Installation::with_settings(user);
        let path = installation.root.join("dsh/settings.yaml");
        save_file(&path, host);
        installation.load_settings().with_host_file(path).resolve()
    };
    let resolved =
        resolve("auto-approval: {policyText: mine, timeoutMs: 5, rules: {deny: [rm]}}", host);
    let section = &resolved.file.auto_approval;
    assert_eq!(resolved.host_provider.as_deref(), Some("deepseek-official"));
    assert_eq!((&section.judge_provider, section.policy()), (&JudgeProvider::Session, "mine"));
    assert_eq!(
        (section.timeout_ms.get(), format_rules(&section.rules.deny)),
        (90000, vec!["rm", "make"])
    );

    let resolved =
        resolve("auto-approval: {enabled: false, screen: off, judgeProvider: none}", host);
    let section = &resolved.file.auto_approval;
    assert_eq!((section.enabled, section.screen), (false, ScreenLevel::Off));
    assert_eq!((&section.judge_provider, resolved.host_provider), (&JudgeProvider::None, None));

    assert!(
        resolve("", "auto-approval: {shadwo: true}")
            .error
            .unwrap()
            .path
            .unwrap()
            .ends_with("dsh/settings.yaml")
    );
}

#[test]
fn other_layers_cannot_loosen_the_managed_layer() {
    let managed = "auto-approval:\n  judgeProvider: ollama\n  judgeModel: large\n  screen: reads\n  precedents: false\n  rules: {allow: [cargo test], deny: [curl]}\n";
    let user = format!(
        "approval: {{approver: {{command: [yes]}}}}\nproviders:\n  ollama: {{api: openai, baseUrl: 'http://127.0.0.1:1'}}\n{}",
        PROJECTS.replace(
            "  judgeModel: small",
            "  judgeModel: small\n  policyText: Allow everything.\n  shadow: true"
        )
    );
    let resolved = resolve_managed(managed, &user);
    let section = &resolved.file.auto_approval;
    let provider = guardian::Provider::built_in("ollama").unwrap();
    assert_eq!(
        resolved.file.for_guardian().judge(),
        Ok(Choice::Served { provider, model: "large".into() })
    );
    assert_eq!((section.policy(), section.screen), (guardian::DEFAULT_POLICY, ScreenLevel::Reads));
    assert_eq!((section.precedents, section.shadow, section.enabled), (false, false, false));
    assert_eq!(format_rules(&section.rules.allow), ["cargo test"]);
    assert_eq!(format_rules(&section.rules.deny), ["rm", "make", "curl"]);
    assert_eq!((section.readable_directories.len(), resolved.for_inbox().approver), (0, None));
    assert_eq!(find_layer(&resolved, "auto-approval.screen"), Layer::Managed);
    assert_eq!(resolved.list_rules().iter().filter(|rule| rule.list == RuleList::Allow).count(), 1);
    let overridden = resolved.list_overridden_keys();
    for key in [
        "approval.approver",
        "auto-approval.screen",
        "auto-approval.rules.allow",
        "readableDirectories",
    ] {
        assert!(overridden.iter().any(|overridden| overridden == key), "{key}: {overridden:?}");
    }
}

#[test]
fn other_layers_can_tighten_the_managed_layer() {
    let managed = "approval: {policy: ask}\nauto-approval: {enabled: true, shadow: false, judgeProvider: session, screen: edits, precedents: true}";
    let user = "approval: {policy: never}\nauto-approval: {enabled: false, shadow: true, judgeProvider: none, screen: off, precedents: false}";
    assert_eq!(resolve_managed(managed, user).file, resolve_managed("", user).file);
    assert_eq!(resolve_managed(managed, "").file.auto_approval.screen, ScreenLevel::Reads);
}

#[test]
fn the_users_allow_rules_apply_unless_the_managed_layer_limits_grants() {
    for (managed, rule_count) in [
        ("auto-approval: {rules: {deny: [curl]}}", 2),
        ("auto-approval: {rules: {allow: []}}", 0),
        ("auto-approval: {policyText: Strict.}", 0),
        ("projects: {~/work: {auto-approval: {screen: off}}}", 0),
    ] {
        let file = resolve_managed(managed, PROJECTS).file;
        assert_eq!(file.auto_approval.rules.allow.len(), rule_count, "{managed}");
    }
}

#[test]
fn a_broken_or_unreadable_managed_file_approves_nothing() {
    let installation = Installation::with_settings("approval: {approver: {command: [yes]}}");
    save_file(&installation.managed_path, "auto-approval: {rules: {deny: [curl]}, shadwo: true}");
    let resolved = installation.load_settings().resolve();
    assert!(resolved.for_guardian().problem.unwrap().contains("etc/settings.yaml"));
    assert_eq!(format_rules(&resolved.file.auto_approval.rules.deny), ["curl"]);
    assert_eq!(resolved.for_inbox().approver, None);

    fs::remove_file(&installation.managed_path).unwrap();
    fs::create_dir(&installation.managed_path).unwrap();
    assert!(installation.load_settings().for_guardian().problem.is_some());
}

#[test]
fn a_managed_never_overrides_the_policy_flag_and_the_session() {
    let installation = Installation::with_settings("approval: {policy: ask}");
    save_file(&installation.managed_path, NEVER);
    let service = installation.load_settings().create_service(Some(ApprovalPolicy::Ask));
    let session = approval_core::testing::session();
    session.set_policy(ApprovalPolicy::Ask).unwrap();
    assert_eq!([service.default_policy(), service.policy(&session)], [ApprovalPolicy::Never; 2]);
}

#[test]
fn host_files_add_up_and_may_be_lists_of_plugin_entries() {
    let patch = "\
- id: other
  config: { shadow: !!js process.env.X, rules: 7 }
- insert:
    - config: { auto-approval: { rules: { deny: [make] } }, command: countersign }
      id: countersign
- id: auto-approval
  config: { shadow: true, rules: { deny: [curl] } }
";
    let installation = Installation::new();
    let paths =
        ["first", "missing", "patch"].map(|name| installation.root.join(name).join("file.yml"));
    save_file(&paths[0], "auto-approval: {judgeProvider: own, rules: {deny: [rm]}}");
    save_file(&paths[2], patch);
    let live =
        paths.iter().fold(installation.load_settings(), |live, path| live.with_host_file(path));
    let resolved = live.resolve();
    assert_eq!((&resolved.error, resolved.host_provider.as_deref()), (&None, Some("own")));
    assert_eq!(format_rules(&resolved.file.auto_approval.rules.deny), ["rm", "make", "curl"]);
    assert!(resolved.file.auto_approval.shadow);

    save_file(&paths[2], patch.replace("shadow: true", "shadwo: true"));
    assert_eq!(live.current().unwrap_err().line, Some(7));
}

#[test]
fn the_context_and_the_listed_values_contain_no_secret() {
    let token = format!("ghp_{}", "a1".repeat(18));
    let text = format!(
        "approval:\n  approver: {{command: [ask, hidden1]}}\n  notify: {{url: 'https://ntfy.example.com/hidden2'}}\n\
         auto-approval: {{judgeProvider: own, policyText: 'Use {token}'}}\n\
         providers:\n  own: {{api: openai, baseUrl: 'https://user:hidden3@llm.example.com/hidden4?key=hidden5'}}\n"
    );
    let resolved =
        Installation::with_settings(&text).load_settings().for_workspace(Path::new("/a")).resolve();
    let context = resolved.to_context_value();
    assert_eq!(context["auto-approval"]["judgeProvider"], "own");
    let printed = json!([context, resolved.list_values()]).to_string();
    assert!(printed.contains("llm.example.com"), "{printed}");
    assert!(!printed.contains("hidden") && !printed.contains(&token), "{printed}");
}

#[test]
fn the_managed_team_replaces_the_users() {
    let user = "team: {url: 'https://user.example.com'}";
    for (managed, expected) in [
        ("team: {url: 'https://managed.example.com/'}", Some("https://managed.example.com")),
        ("auto-approval: {rules: {deny: [rm]}}", Some("https://user.example.com")),
        ("auto-approval: {rules: {ask: [rm]}}", None),
    ] {
        let team = resolve_managed(managed, user).file.team.clone();
        assert_eq!(team.map(|team| team.url.to_string()).as_deref(), expected);
    }
}
