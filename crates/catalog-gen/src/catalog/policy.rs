//! Tables of precedence and attribution. Only their inputs are written here: every result is what
//! the reducer returns.

use std::fmt::Display;

use approval_core::{
    ApprovalPolicy::{self, Ask, Never},
    Event, Header, Origin, Payload, PolicySwitch, PromptHeader, RequestHeader, Resolved,
    SandboxMode::{self, DangerFullAccess, ReadOnly, WorkspaceWrite},
    SandboxSwitch, Seq, State, SwitchSource, Timestamp, Violation,
    prompt::{self, Cause, Notice},
};

use crate::page::{Page, format_code};

pub(crate) fn build_page() -> Result<Page, Violation> {
    let mut page = Page::new(
        "Policy",
        "Which policy is in force, and what the model is told. Each result is the reducer's own output.",
    );
    page.add_paragraph(
        "A *baseline* is a value in the header of a delegated session. The *seed* is the events that \
         were copied from the parent; later events are the session's *own*.",
    );
    add_approval_table(&mut page)?;
    add_sandbox_table(&mut page)?;
    add_children_table(&mut page)?;
    add_attribution_table(&mut page)?;
    Ok(page)
}

fn add_approval_table(page: &mut Page) -> Result<(), Violation> {
    page.add_heading(2, "Precedence of the approval policy");
    page.add_paragraph(format!("The configured default is `{Ask}`."));
    let mut rows = Vec::new();
    for baseline in [None, Some(Ask), Some(Never)] {
        for seeded in [None, Some(Ask), Some(Never)] {
            for own in [None, Some(Ask), Some(Never)] {
                let header = Header { approval_policy: baseline, ..create_header() };
                let state =
                    fold_scenario(header, seeded.map(create_switch), own.map(create_switch))?;
                let (found, effective) = (state.overrides().approval, state.resolve_approval(Ask));
                rows.push([
                    format_cell(baseline),
                    format_cell(seeded),
                    format_cell(own),
                    format_cell(found),
                    format_resolved(effective),
                ]);
            }
        }
    }
    page.add_table(
        ["Baseline", "Last seeded switch", "Last own switch", "Override", "In force"],
        rows,
    );
    Ok(())
}

fn add_sandbox_table(page: &mut Page) -> Result<(), Violation> {
    page.add_heading(2, "Precedence of the sandbox mode");
    page.add_paragraph(format!("The configured default is `{ReadOnly}`. The last column is for one call that was granted `{DangerFullAccess}`."));
    let switch = |mode: SandboxMode| Payload::SandboxSwitch(SandboxSwitch { mode, source: None });
    let mut rows = Vec::new();
    for baseline in [None, Some(ReadOnly)] {
        for seeded in [None, Some(DangerFullAccess)] {
            for own in [None, Some(WorkspaceWrite)] {
                let header = Header { sandbox_mode: baseline, ..create_header() };
                let state = fold_scenario(header, seeded.map(switch), own.map(switch))?;
                let [plain, granted] = [None, Some(DangerFullAccess)]
                    .map(|grant| format_resolved(state.resolve_sandbox(grant, ReadOnly)));
                rows.push([
                    format_cell(baseline),
                    format_cell(seeded),
                    format_cell(own),
                    plain,
                    granted,
                ]);
            }
        }
    }
    page.add_table(
        ["Baseline", "Last seeded switch", "Last own switch", "In force", "With a grant"],
        rows,
    );
    Ok(())
}

fn add_children_table(page: &mut Page) -> Result<(), Violation> {
    page.add_heading(2, "What a child inherits");
    page.add_paragraph(format!(
        "The first three columns describe the parent. The configured default is `{Ask}`."
    ));
    let mut rows = Vec::new();
    for (baseline, seeded, own) in [
        (None, None, None),
        (None, None, Some(Never)),
        (None, Some(Never), None),
        (Some(Never), Some(Ask), None),
        (Some(Never), None, Some(Ask)),
    ] {
        let parent = Header { approval_policy: baseline, ..create_header() };
        let state =
            fold_scenario(parent.clone(), seeded.map(create_switch), own.map(create_switch))?;
        let fork = parent.fork("fork".into(), Timestamp(0), &state);
        let fork = fold_scenario(fork, seeded.into_iter().chain(own).map(create_switch), None)?;
        let delegate = fold_scenario(
            parent.delegate("delegate".into(), Timestamp(0), &state, None),
            None,
            None,
        )?;
        let [fork, delegate] =
            [fork, delegate].map(|child| format_resolved(child.resolve_approval(Ask)));
        rows.push([format_cell(baseline), format_cell(seeded), format_cell(own), fork, delegate]);
    }
    page.add_table(
        [
            "Baseline",
            "Last seeded switch",
            "Last own switch",
            "In a fork",
            "In a delegated session",
        ],
        rows,
    );
    Ok(())
}

/// Something that a log says about the approval policy.
#[derive(Clone, Copy)]
enum Step {
    Prompt(ApprovalPolicy),
    Switch(ApprovalPolicy),
    Delegation(ApprovalPolicy),
    Noticed(ApprovalPolicy),
}

impl Step {
    fn payload(&self) -> Payload {
        match *self {
            Self::Prompt(policy) => Payload::RequestHeader(RequestHeader {
                header: PromptHeader { system: Some(prompt::section(policy).to_owned()) },
            }),
            Self::Switch(policy) => create_switch(policy),
            Self::Delegation(policy) => Payload::PolicySwitch(PolicySwitch {
                policy,
                source: Some(SwitchSource::Delegation),
            }),
            Self::Noticed(new) => {
                Payload::UserMessage(Notice { old: Ask, new, cause: Cause::User }.message())
            }
        }
    }

    fn list(steps: &[Self]) -> String {
        let words = steps.iter().map(|step| match step {
            Self::Prompt(policy) => format!("prompt says `{policy}`"),
            Self::Switch(policy) => format!("switch to `{policy}`"),
            Self::Delegation(policy) => format!("delegation's switch to `{policy}`"),
            Self::Noticed(policy) => format!("notice of `{policy}`"),
        });
        if steps.is_empty() { NONE.to_owned() } else { words.collect::<Vec<_>>().join(", ") }
    }
}

fn add_attribution_table(page: &mut Page) -> Result<(), Violation> {
    use Step::{Delegation, Noticed, Prompt, Switch};
    page.add_heading(2, "Attribution");
    page.add_paragraph("The notice that is due before the model's next step.");
    let scenarios: [(_, _, &[Step], &[Step]); 13] = [
        (Ask, None, &[], &[Switch(Never)]),
        (Ask, None, &[], &[Prompt(Ask)]),
        (Ask, None, &[], &[Prompt(Ask), Switch(Never)]),
        (Ask, None, &[], &[Prompt(Ask), Switch(Never), Switch(Ask)]),
        (Ask, None, &[], &[Prompt(Ask), Switch(Never), Noticed(Never)]),
        (Ask, None, &[], &[Prompt(Ask), Switch(Never), Noticed(Never), Switch(Ask)]),
        (Ask, None, &[], &[Switch(Never), Prompt(Ask)]),
        (Never, None, &[], &[Prompt(Ask)]),
        (Never, None, &[], &[Switch(Ask), Prompt(Ask)]),
        (Ask, None, &[Prompt(Ask), Switch(Never)], &[]),
        (Ask, Some(Never), &[Prompt(Ask), Switch(Never)], &[]),
        (Ask, Some(Never), &[Prompt(Never)], &[Switch(Ask)]),
        (Ask, None, &[Prompt(Ask)], &[Delegation(Never)]),
    ];
    let mut rows = Vec::new();
    for (default, baseline, seed, own) in scenarios {
        let header = Header { approval_policy: baseline, ..create_header() };
        let state =
            fold_scenario(header, seed.iter().map(Step::payload), own.iter().map(Step::payload))?;
        let notice = state.notice(default).map_or(NONE.to_owned(), |notice| notice.to_string());
        rows.push([
            format_code(default),
            format_cell(baseline),
            Step::list(seed),
            Step::list(own),
            notice,
        ]);
    }
    page.add_table(["Default", "Baseline", "Seed", "Own events", "Notice"], rows);
    Ok(())
}

fn create_header() -> Header {
    Header::new("scenario".into(), Timestamp(0))
}

fn create_switch(policy: ApprovalPolicy) -> Payload {
    Payload::PolicySwitch(PolicySwitch { policy, source: None })
}

fn fold_scenario(
    header: Header,
    seed: impl IntoIterator<Item = Payload>,
    own: impl IntoIterator<Item = Payload>,
) -> Result<State, Violation> {
    let seed: Vec<Payload> = seed.into_iter().collect();
    let header = Header { seed_length: Some(seed.len() as u64), ..header };
    let event = |(payload, seq)| Event { seq: Seq(seq), time: Timestamp(0), payload };
    State::fold(&header, &seed.into_iter().chain(own).zip(0..).map(event).collect::<Vec<_>>())
}

const NONE: &str = "none";

fn format_cell(value: Option<impl Display>) -> String {
    value.map_or(NONE.to_owned(), format_code)
}

fn format_resolved(Resolved { value, origin }: Resolved<impl Display>) -> String {
    let origin = match origin {
        Origin::Grant => "grant",
        Origin::OwnSwitch => "own switch",
        Origin::Delegation => "baseline",
        Origin::Seed => "seed",
        Origin::Default => "default",
    };
    format!("`{value}` ({origin})")
}
