//! The tool gate, sandbox escalation and presets.

use std::sync::atomic::Ordering::SeqCst;

use approval_core::{
    Decider::*,
    Outcome::*,
    SandboxMode::*,
    escalation::{Escalation, EscalationError},
    gate::{Gate, Passage, Refusal},
    preset::{Permissions, PresetError, Presets},
    testing::Always,
    *,
};
use futures::executor::block_on;

use crate::support::*;

fn pass_through_gate(
    gate: Gate,
    service: Option<&Service>,
    session: &Session,
) -> Result<Passage, Refusal> {
    block_on(gate::pass(gate, service, session, Request::new("bash")))
}

#[test]
fn allowing_denying_and_a_missing_service_leave_no_audit() {
    let (service, session) = (create_allowing_service(), create_session_in_turn());
    assert!(matches!(pass_through_gate(Gate::Allow, None, &session), Ok(Passage::Unasked)));
    assert_eq!(
        pass_through_gate(Gate::Deny("no".into()), Some(&service), &session).unwrap_err(),
        Refusal::Denied("no".into())
    );
    assert_eq!(
        pass_through_gate(Gate::Ask, None, &session).unwrap_err(),
        Refusal::Unavailable("bash".into())
    );
    assert_eq!(list_event_names(&session), ["turn/start"]);
    assert!(matches!(
        pass_through_gate(Gate::Ask, Some(&service), &session),
        Ok(Passage::Granted(_))
    ));
}

#[test]
fn each_way_of_not_granting_has_its_own_refusal() {
    let bash = || "bash".to_owned();
    for (outcome, by, refusal) in [
        (Rejected, Human, Refusal::Declined(bash())),
        (Rejected, Rule, Refusal::Forbidden(bash())),
        (Rejected, Policy, Refusal::PromptsDisabled(bash())),
        (Cancelled, Human, Refusal::Cancelled(bash())),
        (Unavailable, Nobody, Refusal::Unavailable(bash())),
    ] {
        assert_eq!(
            pass_through_gate(
                Gate::Ask,
                Some(&create_service(Always::decides(outcome, by))),
                &create_session_in_turn()
            )
            .unwrap_err(),
            refusal
        );
    }
    assert!(matches!(
        pass_through_gate(Gate::Ask, Some(&create_allowing_service()), &testing::session()),
        Err(Refusal::Unrecorded { .. })
    ));

    let signal = AbortSignal::new();
    signal.abort();
    let aborted = Request { signal: Some(signal), ..Request::new("bash") };
    assert_eq!(
        block_on(gate::pass(
            Gate::Ask,
            Some(&create_allowing_service()),
            &create_session_in_turn(),
            aborted
        ))
        .unwrap_err(),
        Refusal::Aborted(bash())
    );
}

fn request_escalation(
    mode: SandboxMode,
    service: Option<&Service>,
    session: &Session,
) -> Result<SandboxMode, EscalationError> {
    let escalation = Escalation::from_arguments(Some(mode), Some(" to write a file "))?.unwrap();
    let request = Request::about("bash", Action::shell("touch x", "/project"));
    block_on(escalation.request(service, session, ReadOnly, request)).map(|widened| widened.mode())
}

#[test]
fn a_mode_and_a_justification_come_together() {
    assert_eq!(Escalation::from_arguments(None, None), Ok(None));
    assert_eq!(Escalation::from_arguments(None, Some("needed")), Err(EscalationError::MissingMode));
    for blank in [None, Some(" \n")] {
        assert_eq!(
            Escalation::from_arguments(Some(WorkspaceWrite), blank),
            Err(EscalationError::MissingJustification)
        );
    }
}

#[test]
fn an_escalation_must_be_strictly_wider_or_nobody_is_asked() {
    for &current in SandboxMode::ALL {
        for &requested in SandboxMode::ALL {
            let session = create_session_in_turn();
            session.set_sandbox(current).unwrap();
            let wider = matches!(
                (current, requested),
                (ReadOnly, WorkspaceWrite) | (ReadOnly | WorkspaceWrite, DangerFullAccess)
            );
            let expected = if wider {
                Ok(requested)
            } else {
                Err(EscalationError::NotWider { wanted: requested, current })
            };
            assert_eq!(
                request_escalation(requested, Some(&create_allowing_service()), &session),
                expected
            );
            assert_eq!(list_event_names(&session).len(), if wider { 4 } else { 2 });
            assert_eq!(
                session.state().overrides().sandbox,
                Some(current),
                "a grant widens one call only"
            );
        }
    }
}

#[test]
fn an_escalation_is_audited_with_its_reason_and_fails_closed() {
    let session = testing::session_on(
        Header { approval_policy: Some(ApprovalPolicy::Never), ..create_header() },
        MemoryJournal::default(),
    );
    session.start_turn().unwrap();
    assert_eq!(
        request_escalation(WorkspaceWrite, None, &session),
        Err(Refusal::Unavailable("bash".into()).into())
    );
    assert_eq!(
        request_escalation(WorkspaceWrite, Some(&create_allowing_service()), &session),
        Err(Refusal::PromptsDisabled("bash".into()).into())
    );
    let Payload::Asked(asked) = testing::events(&session).remove(1).payload else {
        panic!("nothing was asked")
    };
    assert_eq!(asked.reason.unwrap(), "escalate sandbox to workspace-write: to write a file");
    assert!(asked.action.unwrap().leaves_sandbox);
}

#[test]
fn a_preset_is_one_batch_of_what_changes_with_the_tightening_first() {
    let ((disk, session), presets, defaults) =
        (FakeDisk::with_session(), Presets::default(), Permissions::default());
    assert_eq!(presets.current(&session.state(), defaults), None);
    for name in ["danger-full-access", "danger-full-access", "workspace-write"] {
        presets.select(&session, defaults, name).unwrap();
        assert_eq!(presets.current(&session.state(), defaults), Some(name));
    }
    let (preset, policy, mode) = ("permission/preset", "approval/policy", "sandbox/mode");
    assert_eq!(list_event_names(&session)[1..], [preset, policy, mode, preset, mode, policy]);
    assert_eq!(disk.appends.load(SeqCst), 3);

    disk.full.store(true, SeqCst);
    assert!(matches!(
        presets.select(&session, defaults, "danger-full-access"),
        Err(PresetError::Log(_))
    ));
    let Overrides { approval, sandbox, .. } = session.state().overrides();
    assert_eq!(
        (approval, sandbox),
        (Some(ApprovalPolicy::Never), Some(SandboxMode::WorkspaceWrite))
    );
}

#[test]
fn among_equal_presets_the_chosen_one_is_current_unless_it_was_a_delegating_parents() {
    let defaults = Permissions::default();
    let presets =
        Presets::new(["first", "second"].map(|name| (name.to_owned(), defaults))).unwrap();
    let chosen = parse_events(&[r#"permission/preset {"preset":"second"}"#]);
    let seeded = Header { seed_length: Some(1), ..create_header() };
    for (header, expected) in [
        (create_header(), "second"),
        (seeded.clone(), "second"),
        (Header { sandbox_mode: Some(ReadOnly), ..create_header() }, "second"),
        (Header { sandbox_mode: Some(ReadOnly), ..seeded.clone() }, "first"),
        (Header { approval_policy: Some(ApprovalPolicy::Ask), ..seeded }, "first"),
    ] {
        assert_eq!(
            presets.current(&State::fold(&header, &chosen).unwrap(), defaults),
            Some(expected)
        );
    }
}

#[test]
fn unknown_reserved_and_repeated_preset_names_are_errors() {
    let error = Presets::default()
        .select(&create_session_in_turn(), Permissions::default(), "custom")
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"there is no preset named "custom": choose one of workspace-write, danger-full-access"#
    );
    for names in [["a", "a"], ["a", "custom"]] {
        assert!(Presets::new(names.map(|name| (name.to_owned(), Permissions::default()))).is_err());
    }
}
