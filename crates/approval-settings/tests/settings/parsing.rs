//! What `settings.yaml` may contain, and its error messages.

use approval_core::ApprovalPolicy::Never;
use approval_settings::{SETTINGS_TEMPLATE, SettingsFile};
use guardian::{Choice, ScreenLevel};

use crate::support::FULL;

#[test]
fn every_key_is_read_however_the_file_was_saved() {
    let file = SettingsFile::parse(FULL).unwrap();
    let auto = &file.auto_approval;
    assert_eq!((file.approval.policy, auto.screen), (Never, ScreenLevel::Off));
    assert_eq!(
        (auto.enabled, auto.shadow, auto.timeout_ms.get(), auto.max_steps.get()),
        (false, true, 5000, 2)
    );
    assert_eq!(auto.policy(), "Allow tests.\nNothing else.");
    let provider = file.providers["local"].clone();
    assert_eq!(file.for_guardian().judge(), Ok(Choice::Served { provider, model: "3.5".into() }));
    let foreign = "theme: !!js/function >\n  () => 1\n7: !Ref [a, {b: .nan}]\nretry: {policy: never}\n\
                   rules: [semi]\ncachePolicy: !env {a: .inf}\nprovider: x\n~: c\n";
    for text in [
        format!("\u{feff}{}", FULL.replace('\n', "\r\n")),
        format!("---\n\n# mine\n{}\n\n...\n", FULL.trim_end()),
        format!("{foreign}{FULL}"),
        serde_json::to_string_pretty(&file).unwrap(),
    ] {
        assert_eq!(SettingsFile::parse(&text), Ok(file.clone()), "{text}");
    }
}

#[test]
fn empty_values_are_the_default() {
    for text in [
        "",
        "\u{feff}\r\n# nothing\n",
        "---\n",
        SETTINGS_TEMPLATE,
        "approval:\nauto-approval:\n  # enabled: false\nproviders:\n",
        "auto-approval:\n  judgeProvider: ''\n  judgeModel:\n  rules:\n",
        "auto-approval:\n  judgeProvider:\n  rules:\n    deny:\n",
    ] {
        assert_eq!(SettingsFile::parse(text), Ok(SettingsFile::default()), "{text}");
    }
}

#[test]
fn an_error_names_the_line_and_the_remedy() {
    let key = format!("sk-{}", "a1".repeat(20));
    let texts = [
        "auto-approval:\n  shadow: true\n  judgeModle: x\n",
        "auto-approval:\n  judge_provider: none\n",
        "auto-approval:\n  model: x\n",
        "auto-approval:\n  colour: x\n",
        "auto-approval:\n  rules:\n    denny: [rm]\n",
        "auto-approval:\n  rules:\n    deny: rm\n",
        "auto-approval:\n  screen: read\n",
        "auto-approval:\n  enabled: maybe\n",
        "auto-approval:\n  enabled:\n",
        "auto-approval:\n  maxSteps: 0\n",
        "auto-approval:\n  timeoutMs: 90s\n",
        "auto-approval:\n  timeoutMs: -1\n",
        "auto-approval:\n\n  judgeProvider: antropic\n",
        "auto-approval:\n  judgeProvider: openai\n",
        "auto-approval: true\n",
        "approval:\n  policy: Never\n",
        "approval:\n  policy:\n",
        "approval:\n  policy:never\n",
        "approval:\n  policy: never\n  policy: ask\n",
        "approval:\n  policy: never\napproval:\n  policy: ask\n",
        "approval:\n\tpolicy: never\n",
        "approval: {policy: never\n",
        "approval:\npolicy: never\n",
        "approval.policy: never\n",
        "a: 1\nAprovals:\n  policy: never\n",
        "auto_approval:\n  enabled: false\n",
        "auto-approval:\nenabled: false\n",
        "auto-approval:\nscreen: off\n",
        "auto-approval:\n\u{a0}\u{a0}enabled: false\n",
        "auto-approval:\nrules:\n  deny: [rm]\n",
        "a: 1\n---\napproval:\n  policy: never\n",
        "- approval\n",
        "providers:\n  a:\n    baseUrl: http://x\n",
        "providers:\n  a: { api: openai, baseUrl: 'localhost:8080' }\n",
        &format!("providers:\n  a: {{ api: openai, apiKey: {key} }}\n"),
        &format!("providers:\n  a: {{ api: openai, apiKeyEnv: {key} }}\n"),
        &format!("providers:\n  a: {{ api: {key} }}\n"),
        "auto-approval.shadow: true\n",
        "auto-approval:\n  rules:\ndeny: [rm]\n",
        "auto-approval:\n  rules:\n    deny: [git push\n      rm]\n",
        "editor:\n  auto-approval:\n    shadow: true\n",
        "projects:\n  work/shop: {}\n",
        "projects:\n~/shop:\n  auto-approval: {shadow: true}\n",
        "projects:\n  /shop:\n    auto-approval:\n      judgeProvider: nobody\n",
        "team: {url: 'http://example.com'}\n",
        "team: {url: 'https://me:Dummy123pw@example.com'}\n",
        &format!(
            "team: {{url: 'https://example.com', tokenEnv: countersign_{}}}\n",
            "a1".repeat(32)
        ),
        &format!("a: {}", "[".repeat(50_000)),
    ];
    let errors = texts.map(|text| SettingsFile::parse(text).expect_err(text).to_string());
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn a_mistyped_restriction_is_an_error() {
    let texts = [
        "auto-approval.enabled: false",
        "auto-approval.rules.deny: [rm]",
        "auto-approval.rules:\n  deny: [rm]",
        "auto_approval/screen: off",
        "AUTO_APPROVAL_ENABLED: false",
        "autoApprovalShadow: true",
        "auto-approve: false",
        "countersign.approval.policy: never",
        "countersign.shadow: true",
        "rules.deny: [rm]",
        "teams: {url: 'https://example.com'}",
        "team.url: https://example.com",
        "auto-approval:\n  rules.deny: [rm]",
        "auto-approval:\n  deny: [rm]",
        "auto-approval:\n  rules:\nask:\n  - git push",
        "Deny: rm",
        "denylist: [rm]",
        "Shadow: yes",
        "shadowMode: true",
        "enable: false",
        "precedents: false",
        "judge_provider: none",
        "rule:\n  ask: [rm]",
        "rules:\n  - deny: rm",
        "permissions:\n  deny: ['Bash(rm:*)']",
        "countersign:\n  approval:\n    policy: never",
        "auto:\n  enabled: false",
        "theme:\n  dark: true\n  approval:\n    policy: never",
        "“auto-approval”:\n  shadow: true",
        "auto\u{2011}approval:\n  shadow: true",
        "\u{200b}approval:\n  policy: never",
        "approval:\n  policy: “never”",
        "approval:\n  policy: never,",
        "approval:\n  shadow: true",
        "approver: {command: [ask]}",
        "auto-approval:\n  shadow: true,",
        "auto-approval:\n  shadow: true\n  shadow: false",
        "auto-approval:\n  rules:\n    deny: [rm]\n    deny: []",
        "auto-approval:\n  rules:\n    deny: [rm]\nauto-approval:\n  screen: reads",
        "auto-approval:\n  rules:\n    deny:\n      - git push\n        - rm",
        "auto-approval:\n  rules:\n    deny:\n      - \"git push\",",
        "auto-approval:\n  rules:\n    deny:\n      - git push,",
        "auto-approval:\n  rules:\n    deny: [“git push”]",
        "auto-approval:\n  policyText: |\n    Allow tests.\n    rules:\n      deny: [rm]",
        "project:\n  /shop:\n    auto-approval: {rules: {deny: [rm]}}",
        "projects:\n  /shop:\n    rules: {deny: [rm]}",
        "projects:\n  /shop:\n    approval: {policy: never}",
        "projects:\n  /shop:\n  auto-approval: {shadow: true}",
        "projects:\n  /shop: {auto-approval: {shadow: true}}\n  /shop: {}",
        "projects:\n  ~/work/*: {auto-approval: {shadow: true}}",
        "projects:\n  $HOME/shop: {auto-approval: {shadow: true}}",
        "projects:\n  /shop: {readableDirectories: [../lib]}",
        "provider:\n  openai: {api: openai, baseUrl: 'http://127.0.0.1:1'}",
    ];
    let accepted: Vec<_> =
        texts.into_iter().filter(|text| SettingsFile::parse(text).is_ok()).collect();
    assert_eq!(accepted, [""; 0]);
}

#[test]
fn other_programs_sections_are_ignored() {
    for text in [
        "telemetry:\n  enabled: false",
        "telemetry.enabled: false",
        &format!("{}1{}", "{rules: ".repeat(50), "}".repeat(50)),
        "firewall:\n  rules:\n    deny: [22]",
        "products: [a]\ntask: build\nmask: [a]\nterm: xterm",
        "key: !!binary aGk=\nset: !!set {a, b}\nwhen: 2027-01-01\nbig: 123456789012345678901234567890",
        "complex:\n  ? [a, b]\n  : c",
        "base: &base {a: 1}\nother: {<<: *base}",
    ] {
        assert_eq!(SettingsFile::parse(text), Ok(SettingsFile::default()), "{text}");
    }
}
