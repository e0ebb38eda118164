//! The override chain and notices, as scenarios.

use approval_core::{
    ApprovalPolicy::{Ask, Never},
    prompt::Cause,
    *,
};

use crate::support::*;

const TO_ASK: &str = r#"approval/policy {"policy":"ask"}"#;
const TO_NEVER: &str = r#"approval/policy {"policy":"never"}"#;
const DELEGATED_NEVER: &str = r#"approval/policy {"policy":"never","source":"delegation"}"#;
const TOLD_ASK: &str =
    r#"request/header {"header":{"system":"<!-- dsh-user-approval-policy:ask -->"}}"#;
const TOLD_NEVER: &str =
    r#"request/header {"header":{"system":"<!-- dsh-user-approval-policy:never -->"}}"#;
const PROSE: &str =
    r#"request/header {"header":{"system":"Approval prompts are disabled in this session"}}"#;
const NOTICE: &str = r#"user/message {"content":[{"type":"text","text":"The approval policy changed from \"ask\" to \"never\" (changed by the user)."}],"source":{"kind":"plugin","plugin":"user-approval"}}"#;

fn state(baseline: Option<ApprovalPolicy>, seed: u64, lines: &[&str]) -> State {
    State::fold(
        &Header { approval_policy: baseline, seed_length: Some(seed), ..create_header() },
        &parse_events(lines),
    )
    .unwrap()
}

#[test]
fn own_switch_beats_baseline_beats_seeded_switch_beats_default() {
    let check = |state: State, value, origin| {
        assert_eq!(state.resolve_approval(Ask), Resolved { value, origin })
    };
    check(state(None, 0, &[]), Ask, Origin::Default);
    check(state(None, 0, &[TO_ASK, TO_NEVER]), Never, Origin::OwnSwitch);
    check(state(None, 1, &[TO_NEVER]), Never, Origin::Seed);
    check(state(Some(Never), 1, &[TO_ASK]), Never, Origin::Delegation);
    check(state(Some(Never), 1, &[TO_NEVER, TO_ASK]), Ask, Origin::OwnSwitch);
    check(state(None, 1, &[TO_ASK, DELEGATED_NEVER]), Never, Origin::Delegation);
    assert_eq!(state(None, 0, &[]).overrides(), Overrides::default());
}

#[test]
fn a_one_call_grant_outranks_the_sandbox_override() {
    let state = state(None, 0, &[r#"sandbox/mode {"mode":"workspace-write"}"#]);
    let resolve = |granted| state.resolve_sandbox(granted, SandboxMode::ReadOnly);
    assert_eq!(
        resolve(None),
        Resolved { value: SandboxMode::WorkspaceWrite, origin: Origin::OwnSwitch }
    );
    let wide = SandboxMode::DangerFullAccess;
    assert_eq!(resolve(Some(wide)), Resolved { value: wide, origin: Origin::Grant });
}

#[test]
fn notices_and_their_causes() {
    let check = |state: State, default, expected: Option<(ApprovalPolicy, Cause)>| {
        assert_eq!(
            state.notice(default).map(|notice| (notice.new, notice.cause)),
            expected,
            "{state:?}"
        );
    };
    check(state(None, 0, &[TO_NEVER]), Ask, None);
    check(state(None, 0, &[PROSE]), Ask, None);
    check(state(None, 0, &[TOLD_NEVER, PROSE]), Ask, None);
    check(state(None, 0, &[TOLD_ASK, TO_NEVER, TO_ASK]), Ask, None);
    check(state(None, 0, &[TOLD_ASK, TO_NEVER, NOTICE]), Ask, None);
    check(state(None, 0, &[TO_ASK, TOLD_ASK]), Never, None);
    check(state(None, 0, &[TOLD_ASK, TO_NEVER, TO_ASK, TO_NEVER]), Ask, Some((Never, Cause::User)));
    check(state(None, 0, &[TOLD_ASK, TO_NEVER, NOTICE, TO_ASK]), Ask, Some((Ask, Cause::User)));
    check(state(None, 0, &[TOLD_ASK]), Never, Some((Never, Cause::Operator)));
    check(state(None, 0, &[TO_NEVER, NOTICE, TOLD_ASK]), Ask, Some((Never, Cause::Operator)));
    check(state(None, 2, &[TOLD_ASK, TO_NEVER]), Ask, Some((Never, Cause::Operator)));
    check(state(Some(Never), 2, &[TOLD_ASK, TO_NEVER]), Ask, Some((Never, Cause::Delegation)));
    check(state(None, 1, &[TOLD_ASK, DELEGATED_NEVER]), Ask, Some((Never, Cause::Delegation)));
    check(state(Some(Ask), 1, &[TOLD_ASK, TO_NEVER]), Ask, Some((Never, Cause::User)));
}

#[test]
fn the_last_marker_of_a_prompt_counts() {
    let (ask, never) = (prompt::section(Ask), prompt::section(Never));
    for (system, told) in
        [(format!("{ask}{never}{ask} tail"), Ask), (format!("{never}{ask}{never}"), Never)]
    {
        let line = format!("request/header {}", serde_json::json!({"header": {"system": system}}));
        assert_eq!(state(None, 0, &[&line]).told(), Some(told));
    }
}

#[test]
fn nobody_else_can_imitate_a_notice() {
    for source in [r#"{"kind":"user"}"#, r#"{"kind":"plugin","plugin":"other"}"#] {
        let imitation = NOTICE.replace(r#"{"kind":"plugin","plugin":"user-approval"}"#, source);
        assert_eq!(state(None, 0, &[TOLD_ASK, &imitation]).told(), Some(Ask));
    }
}

#[test]
fn a_fork_of_a_delegated_child_keeps_its_overrides_and_depth() {
    let child = Header {
        seed_length: Some(1),
        delegation_depth: 1,
        approval_policy: Some(Never),
        sandbox_mode: Some(SandboxMode::ReadOnly),
        cwd: Some("/project".into()),
        agent: Some("agent".into()),
        ..create_header()
    };
    let events = parse_events(&[r#"sandbox/mode {"mode":"danger-full-access"}"#]);
    let at = State::fold(&child, &events).unwrap();
    let fork = child.fork("fork".into(), Timestamp(1), &at);
    assert_eq!(State::fold(&fork, &events).unwrap().overrides(), at.overrides());
    assert_eq!(
        fork,
        Header {
            id: "fork".into(),
            created_at: Timestamp(1),
            parent_session: Some("test".into()),
            ..child
        }
    );
}

#[test]
fn an_unswitched_parent_gives_no_baseline() {
    let child = create_header().delegate("child".into(), Timestamp(0), &state(None, 0, &[]), None);
    assert_eq!(
        child,
        Header {
            id: "child".into(),
            parent_session: Some("test".into()),
            delegation_depth: 1,
            ..create_header()
        }
    );
}
