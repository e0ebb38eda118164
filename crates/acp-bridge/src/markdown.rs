//! What the person reads in the editor. Editors render Markdown, and most of this is a model's text.

use std::borrow::Cow;

use approval_core::{
    Channel, Decided, Decider, Outcome, Remarks,
    text::{clip, visible, visible_line},
};

const MAX_LINE_BYTES: usize = 4 << 10;

/// One line of untrusted text that cannot become a link, an image or markup.
pub fn escape_line(text: &str) -> String {
    let text = clip(text, MAX_LINE_BYTES);
    let text = visible_line(&text);
    // Text between single backticks is already code, which is how the screen quotes a command.
    let is_plain = |prose: &str| {
        !prose.contains(['<', '*', '_', '~', '\\', '&'])
            && !["](", "][", "]:", "://", "www."].iter().any(|link| prose.contains(link))
    };
    let fence_length = measure_longest_fence(&text);
    let is_paired = text.matches('`').count().is_multiple_of(2) && fence_length <= 1;
    if is_paired && text.split('`').step_by(2).all(is_plain) {
        return text.into_owned();
    }
    let fence = "`".repeat(fence_length + 1);
    format!("{fence} {text} {fence}")
}

fn measure_longest_fence(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

pub fn format_progress(model: &str) -> String {
    format!("Countersign is reviewing this with {}…", escape_line(model))
}

/// What a forwarded prompt shows after the agent's own content. `action` is the command or the
/// files. It is included if it has invisible characters or if `always_show_action` is set.
pub fn format_prompt_note(
    remarks: &Remarks,
    action: Option<&str>,
    always_show_action: bool,
) -> Option<String> {
    let mut paragraphs: Vec<String> =
        remarks.lines().iter().map(|line| format!("Countersign: {}", escape_line(line))).collect();
    let code_block = match action.map(visible) {
        Some(Cow::Owned(code)) => Some(("This has invisible characters, spelled out here:", code)),
        Some(Cow::Borrowed(code)) if always_show_action => {
            Some(("The whole action is:", code.to_owned()))
        }
        _ => None,
    };
    paragraphs.extend(code_block.map(|(heading, code)| {
        let fence = "`".repeat(measure_longest_fence(&code).max(2) + 1);
        format!("{heading}\n{fence}\n{code}\n{fence}")
    }));
    (!paragraphs.is_empty()).then(|| paragraphs.join("\n\n"))
}

/// The note that a decision leaves on its tool call, unless it was made in the editor or withdrawn.
pub fn format_decision(decided: &Decided, remarks: &Remarks) -> Option<String> {
    let reason = escape_line(decided.reason.as_deref().unwrap_or("no reason was given"));
    let is_allowed = decided.outcome == Outcome::AllowedOnce;
    Some(match (&decided.responder, decided.by?) {
        _ if decided.outcome == Outcome::Cancelled => return None,
        (Some(responder), _) if responder.via == Channel::Editor => return None,
        (Some(responder), _) => {
            let verb = if is_allowed { "✓ Allowed" } else { "✗ Rejected" };
            let name = responder.name.as_deref().map(|name| format!(" by {}", escape_line(name)));
            let feedback =
                decided.feedback.as_deref().map(|text| format!(": {}", escape_line(text)));
            let [name, feedback] = [name, feedback].map(Option::unwrap_or_default);
            format!("{verb}{name} through Countersign ({}){feedback}", responder.via)
        }
        (None, Decider::Human) => return None,
        (None, _) if !is_allowed => format!("✗ Refused by Countersign: {reason}"),
        (None, by) => {
            let detail = match (&decided.precedent, &remarks.review) {
                (Some(review_id), _) => {
                    format!(", under review {}: {reason}", escape_line(review_id.as_str()))
                }
                (None, Some(review)) => format!(" {}", review.badge()),
                (None, None) => String::new(),
            };
            format!("✓ Auto-approved by Countersign ({by}){detail}")
        }
    })
}

#[cfg(test)]
mod tests {
    use approval_core::Decision;

    use super::*;

    #[test]
    fn untrusted_text_cannot_become_markup() {
        assert_eq!(
            escape_line("[high·auth:low·3 steps] It deletes files."),
            "[high·auth:low·3 steps] It deletes files."
        );
        assert_eq!(escape_line("`rm *` deletes"), "`rm *` deletes");
        assert_eq!(escape_line("![x](http://a/b)"), "` ![x](http://a/b) `");
        assert_eq!(escape_line("`` <img>\n# safe"), r"``` `` <img>\n# safe ```");
        let note =
            format_prompt_note(&Remarks::default(), Some("ls\u{202e}\n```\nsafe"), false).unwrap();
        assert!(note.ends_with("\n````\nls\\u{202e}\n```\nsafe\n````"), "{note}");
    }

    #[test]
    fn a_grant_by_precedent_names_its_review() {
        let decision = Decision {
            precedent: Some("r1".into()),
            ..Decision::new(Outcome::AllowedOnce, Decider::Precedent).because("the same command")
        };
        assert_eq!(
            format_decision(&decision.of("r2".into()), &Remarks::default()).unwrap(),
            "✓ Auto-approved by Countersign (precedent), under review r1: the same command"
        );
    }
}
