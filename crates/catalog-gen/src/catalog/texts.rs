//! The fixed texts that a model is shown.

use std::fmt::{Debug, Display};

use approval_core::{
    ApprovalPolicy, SandboxMode,
    escalation::EscalationError,
    gate::Refusal,
    prompt::{self, Cause, Notice},
};

use super::library::Export;
use crate::{
    Error,
    page::{Page, format_code},
};

pub(crate) fn build_page(core_exports: &[Export]) -> Result<Page, Error> {
    let mut page = Page::new(
        "Model-visible texts",
        "The fixed texts that the agent's model and the judge are shown.",
    );

    page.add_heading(2, "Prompt sections");
    page.add_paragraph(
        "One of these belongs in the agent's system prompt. They are protocol, as are the notices.",
    );
    for policy in ApprovalPolicy::ALL {
        page.add_paragraph(format!("Under `{policy}`:"));
        page.add_code_block("text", prompt::section(*policy));
    }

    page.add_heading(2, "Notices");
    page.add_paragraph("[Policy](policy.md#attribution) shows when each is due.");
    let notice = |&cause| Notice { old: ApprovalPolicy::Ask, new: ApprovalPolicy::Never, cause };
    let notices =
        Cause::ALL.iter().map(|cause| (get_variant_name(cause), notice(cause).to_string()));
    describe_variants(&mut page, core_exports, "Cause", notices.collect())?;

    page.add_heading(2, "Results of a refused tool call");
    page.add_paragraph("Words in capitals stand for the call's own values.");
    let of_tool = [
        Refusal::Declined,
        Refusal::PromptsDisabled,
        Refusal::Forbidden,
        Refusal::Cancelled,
        Refusal::Aborted,
        Refusal::Unavailable,
    ];
    let refusals = of_tool.map(|refusal| refusal("TOOL".into())).into_iter().chain([
        Refusal::Denied("REASON".into()),
        Refusal::Unrecorded { tool: "TOOL".into(), cause: "CAUSE".into() },
    ]);
    describe_variants(&mut page, core_exports, "Refusal", refusals.map(create_example).collect())?;

    page.add_heading(2, "Results of a refused escalation");
    let errors = [
        EscalationError::MissingJustification,
        EscalationError::MissingMode,
        EscalationError::NotWider {
            wanted: SandboxMode::ReadOnly,
            current: SandboxMode::WorkspaceWrite,
        },
        EscalationError::Refused(Refusal::Declined("TOOL".into())),
    ];
    describe_variants(
        &mut page,
        core_exports,
        "EscalationError",
        errors.map(create_example).into(),
    )?;

    page.add_heading(2, "The judge's instructions");
    page.add_paragraph("No setting replaces these.");
    page.add_code_block("text", guardian::INSTRUCTIONS);
    page.add_heading(2, "The judge's built-in policy");
    page.add_paragraph("`auto-approval.policyText` replaces this.");
    page.add_code_block("text", guardian::DEFAULT_POLICY);
    Ok(page)
}

/// A variant's name, and the text that it shows.
type Example = (String, String);

fn create_example(value: impl Debug + Display) -> Example {
    (get_variant_name(&value), value.to_string())
}

fn get_variant_name(value: &impl Debug) -> String {
    format!("{value:?}").chars().take_while(|c| c.is_alphanumeric()).collect()
}

/// Lists the variants that the source declares, so that a new one cannot be left out.
fn describe_variants(
    page: &mut Page,
    exports: &[Export],
    name: &str,
    examples: Vec<Example>,
) -> Result<(), Error> {
    let item =
        exports.iter().filter_map(|export| export.item.as_ref()).find(|item| item.name == name);
    let members = &item.ok_or_else(|| Error::NoExample(name.to_owned()))?.members;
    for variant in members.iter().filter(|member| member.signature.starts_with(&member.name)) {
        let path = format!("{name}::{}", variant.name);
        let (_, text) = examples
            .iter()
            .find(|(name, _)| *name == variant.name)
            .ok_or_else(|| Error::NoExample(path.clone()))?;
        let docs = page.render_docs(&path, Some(&variant.docs));
        page.add_paragraph(format!("{}: {docs}", format_code(path)));
        page.add_code_block("text", text);
    }
    Ok(())
}
