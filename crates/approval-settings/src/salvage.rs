//! Recovers the restrictions of a broken file, which stay in force while nothing is granted.

use std::collections::HashSet;

use approval_core::ApprovalPolicy;
use guardian::Rule;

use crate::{
    document::{Node, parse_yaml},
    error::{is_similar, normalize_key},
    layer::{AutoApprovalLayer, RuleList, SettingsLayer},
};

const RESTRICTIVE_LISTS: [RuleList; 2] = [RuleList::Ask, RuleList::Deny];

/// The `never`, deny rules and ask rules of the `previous` versions and of the broken `bytes`.
pub(crate) fn collect_restrictions(bytes: &[u8], previous: &[&SettingsLayer]) -> SettingsLayer {
    // Without its zero bytes, UTF-16 is readable enough for this.
    let text = String::from_utf8_lossy(bytes);
    let text = text.replace(['\0', '\u{feff}', char::REPLACEMENT_CHARACTER], "");
    let salvaged = salvage_layer(&text);

    let mut restrictions = SettingsLayer::default();
    for layer in previous.iter().copied().chain([&salvaged]) {
        if layer.approval.policy == Some(ApprovalPolicy::Never) {
            restrictions.approval.policy = layer.approval.policy;
        }
        // The audit trail continues, and only people answer through the server.
        restrictions.team = restrictions.team.or_else(|| layer.team.clone());
        add_restrictive_rules(&mut restrictions.auto_approval, &layer.auto_approval);
        for (key, project) in &layer.projects {
            let target = restrictions.projects.entry(key.clone()).or_default();
            add_restrictive_rules(&mut target.auto_approval, &project.auto_approval);
        }
    }
    restrictions
}

fn add_restrictive_rules(target: &mut AutoApprovalLayer, source: &AutoApprovalLayer) {
    for list in RESTRICTIVE_LISTS {
        let rules = list.get_mut(&mut target.rules);
        let known: HashSet<&str> = rules.iter().map(Rule::as_str).collect();
        let new = list.get(&source.rules).iter().filter(|rule| !known.contains(rule.as_str()));
        let new: Vec<Rule> = new.cloned().collect();
        rules.extend(new);
    }
}

fn salvage_layer(text: &str) -> SettingsLayer {
    let document = parse_yaml::<Node>(text).unwrap_or_else(|error| {
        tracing::debug!(%error, "no rules can be recovered from the broken settings file");
        Node::default()
    });
    let mut layer = SettingsLayer::default();
    if document.get(&["approval", "policy"]).and_then(Node::as_str) == Some("never")
        || contains_never_policy(text)
    {
        layer.approval.policy = Some(ApprovalPolicy::Never);
    }
    salvage_rules(&document, &mut layer.auto_approval);
    for project in document.get(&["projects"]).map_or(&[][..], Node::entries) {
        let target = layer.projects.entry(project.key.clone()).or_default();
        salvage_rules(&project.value, &mut target.auto_approval);
    }
    layer
}

/// Collects each `deny` and `ask` list that is reached through our own keys, at any indentation.
fn salvage_rules(node: &Node, target: &mut AutoApprovalLayer) {
    for entry in node.entries() {
        let name = normalize_key(entry.key.rsplit('.').next().unwrap_or_default());
        if let Some(list) = RESTRICTIVE_LISTS.into_iter().find(|list| list.as_str() == name) {
            let texts = entry.value.items().iter().chain([&entry.value]).filter_map(Node::as_str);
            // An exception such as `Read(!x)` loosens its list. An invalid rule is already reported.
            let rules = texts.filter(|text| !text.contains("(!")).flat_map(str::parse::<Rule>);
            list.get_mut(&mut target.rules).extend(rules);
        } else if name == "rules" || is_similar(&name, "auto-approval") || name == "approval" {
            salvage_rules(&entry.value, target);
        }
    }
}

/// Searches for `never` as the value of a key like `policy`, outside comments and outside other
/// programs' sections. `text` need not be valid YAML.
fn contains_never_policy(text: &str) -> bool {
    let is_policy_key = |word: &str| {
        is_similar(word, "approval")
            || is_similar(word, "policy")
            || word.ends_with("approvalpolicy")
    };
    let (mut in_own_section, mut after_key) = (false, false);
    for line in text.to_lowercase().split(['\n', '\r']) {
        let line = line.split('#').next().unwrap_or(line);
        let mut is_top_level = line.starts_with(|character: char| !character.is_whitespace());
        for item in line.split([',', '}']) {
            let words = item.split(|character: char| !character.is_alphanumeric());
            let mut words = words.filter(|word| !word.is_empty()).peekable();
            while let Some(word) = words.next() {
                if word == "never" && in_own_section && after_key && words.peek().is_none() {
                    return true;
                }
                after_key = is_policy_key(word);
                in_own_section = is_similar(word, "approval")
                    || if is_top_level { after_key } else { in_own_section };
                is_top_level = false;
            }
        }
    }
    false
}
