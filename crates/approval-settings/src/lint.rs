//! Finds restrictions that are valid YAML but would be ignored: misspelt, misplaced or folded.

use crate::{
    document::{Entry, Node},
    error::{SettingsError, is_similar, normalize_key},
};

const SECTIONS: [&str; 5] = ["approval", "auto-approval", "providers", "projects", "team"];

/// Top-level names under which a restriction is meant for Countersign rather than another program.
const SECTION_SYNONYMS: [&str; 12] = [
    "auto",
    "automode",
    "autoreview",
    "config",
    "default",
    "defaults",
    "guardian",
    "judge",
    "permission",
    "permissions",
    "policy",
    "settings",
];

/// Checks a document whose own sections have already been deserialized without error.
pub(crate) fn check_document(document: &Node, text: &str) -> Result<(), SettingsError> {
    for entry in document.entries().iter().filter(|entry| !SECTIONS.contains(&entry.key.as_str())) {
        if let Some(message) = describe_misplaced_entry(entry) {
            return Err(SettingsError::new(Some(entry.line), message));
        }
    }
    let projects = document.get(&["projects"]).map_or(&[][..], Node::entries);
    let owners = [document].into_iter().chain(projects.iter().map(|project| &project.value));
    owners
        .filter_map(|owner| owner.get(&["auto-approval"]))
        .try_for_each(|section| check_scalars(section, text))
}

/// Checks that no scalar in an `auto-approval` section has absorbed the lines below it.
pub(crate) fn check_scalars(section: &Node, text: &str) -> Result<(), SettingsError> {
    let lists = ["ask", "deny"].into_iter().filter_map(|list| section.get(&["rules", list]));
    for rule in lists.flat_map(Node::items) {
        let source = text.get(rule.range.clone()).unwrap_or_default().trim();
        if source.contains(['\n', '\r']) && !source.starts_with(['"', '\'']) {
            let message = "this rule continues on the next line; add the missing comma, align the `-` of each item, or quote the rule";
            return Err(SettingsError::new(Some(rule.line), message));
        }
    }
    let Some(policy) = section.get(&["policyText"]) else { return Ok(()) };
    let is_setting = |line: &str| {
        let line = line.split('#').next().unwrap_or_default();
        let (key, value) = line.split_once(':').unwrap_or_default();
        match (key.trim(), value.trim()) {
            ("rules", value) => value.is_empty() || value.starts_with('{'),
            ("deny" | "ask", value) => value.starts_with('['),
            ("enabled" | "precedents", "false") | ("shadow", "true") | ("screen", "off") => true,
            _ => false,
        }
    };
    if policy.as_str().unwrap_or_default().lines().any(is_setting) {
        let message = "`policyText` contains a line that looks like a setting; indent that line as far as `policyText`, or reword it";
        return Err(SettingsError::new(Some(policy.line), message));
    }
    Ok(())
}

/// The error message for a top-level entry that is not one of our sections but was meant for us.
fn describe_misplaced_entry(entry: &Entry) -> Option<String> {
    let Entry { key, value, .. } = entry;
    // Text copied from a web page is indented with no-break spaces, which YAML treats as part of the key.
    if key.starts_with(|character: char| character.is_whitespace() && !character.is_ascii()) {
        return Some("this line is indented with no-break spaces; use plain ones".to_owned());
    }
    let name = normalize_key(key);
    if name.ends_with("policy") && is_never(value) {
        let remedy = "write `approval:` with `policy: never` indented below it";
        return Some(format!("`{key}` is not read here; {remedy}"));
    }
    let is_rules = is_variant_of(key, "rules") && contains_restriction(value);
    if let Some(parent) = find_expected_parent(key, value).or(is_rules.then_some("auto-approval")) {
        return Some(format!("`{key}` belongs under `{parent}:`; indent it there"));
    }
    if let Some(section) = SECTIONS[..2].iter().find(|section| is_similar(key, section)) {
        return Some(format!("unknown section `{key}`; did you mean `{section}`?"));
    }
    let segments: Vec<_> =
        key.split(['.', '/', ':', ' ']).filter(|part| !part.is_empty()).collect();
    if let [first, .., last] = segments[..]
        && (SECTIONS[..4].iter().any(|section| is_similar(first, section))
            || first == "team"
            || (is_own_name(first) || is_variant_of(first, "rules"))
                && (is_restriction(last, value) || contains_restriction(value)))
    {
        return Some(format!(
            "`{key}` is read as one key; write each of its parts on its own line, indented below the one before"
        ));
    }
    if name.starts_with("autoapprov") || is_own_name(key) && contains_restriction(value) {
        return Some(format!("unknown section `{key}`; did you mean `auto-approval`?"));
    }
    if is_variant_of(key, "team") && value.get(&["url"]).is_some() {
        return Some(format!("unknown section `{key}`; did you mean `team`?"));
    }
    if is_similar(key, "tokenEnv") {
        return Some(format!("`{key}` belongs under `team:`; indent it there"));
    }
    let has_grandchild =
        |name| value.entries().iter().any(|child| child.value.get(&[name]).is_some());
    if is_similar(key, "projects")
        && (contains_restriction(value) || has_grandchild("auto-approval"))
    {
        return Some(format!("unknown section `{key}`; did you mean `projects`?"));
    }
    if is_similar(key, "providers") && has_grandchild("api") {
        return Some(format!("unknown section `{key}`; did you mean `providers`?"));
    }
    let nested = find_nested_section(value)?;
    Some(if key.starts_with(['/', '~']) {
        format!("`{key}` belongs under `projects:`; indent it there")
    } else {
        format!("`{}` is not read under `{key}`; remove its indentation", nested.key)
    })
}

/// The section under which `key: value` would be a restriction, or a setting that only we have.
fn find_expected_parent(key: &str, value: &Node) -> Option<&'static str> {
    let name = normalize_key(key);
    let is_list = ["deny", "ask"].iter().any(|list| {
        let suffix = name.strip_prefix(list);
        suffix.is_some_and(|suffix| ["", "list", "rules", "commands"].contains(&suffix))
    }) || name == "denied"
        || is_variant_of(key, "deny");
    if is_list {
        let has_rules = !value.items().is_empty()
            || value.as_str().is_some_and(|text| !["true", "false"].contains(&text));
        return has_rules.then_some("auto-approval.rules");
    }
    let is_approver = is_similar(key, "approver") && value.get(&["command"]).is_some();
    if is_approver || name.ends_with("policy") && is_never(value) {
        return Some("approval");
    }
    let is_one_of = |values: &[&str]| {
        value.as_str().is_some_and(|text| values.contains(&normalize_key(text).as_str()))
    };
    let is_off = is_one_of(&["false", "off", "no"]);
    let restricts = ["enabled", "screen", "precedents"]
        .iter()
        .any(|switch| is_variant_of(key, switch) && is_off)
        || (is_variant_of(key, "shadow") || name == "shadowmode")
            && is_one_of(&["true", "on", "yes"])
        || is_variant_of(key, "screen") && is_one_of(&["reads"])
        || ["judgeProvider", "judgeModel", "policyText"].iter().any(|own| is_similar(key, own));
    restricts.then_some("auto-approval")
}

fn is_restriction(key: &str, value: &Node) -> bool {
    find_expected_parent(key, value).is_some()
}

fn contains_restriction(node: &Node) -> bool {
    node.items().iter().any(contains_restriction)
        || node.entries().iter().any(|entry| {
            is_restriction(&entry.key, &entry.value) || contains_restriction(&entry.value)
        })
}

/// One of our sections, with a restriction in it, at any depth below `node`.
fn find_nested_section(node: &Node) -> Option<&Entry> {
    node.entries().iter().find_map(|entry| {
        let is_ours = if entry.key == "approval" {
            entry.value.get(&["policy"]).is_some_and(is_never)
        } else {
            is_similar(&entry.key, "auto-approval") && contains_restriction(&entry.value)
        };
        if is_ours { Some(entry) } else { find_nested_section(&entry.value) }
    })
}

fn is_never(value: &Node) -> bool {
    value.as_str().is_some_and(|text| normalize_key(text) == "never")
}

fn is_own_name(key: &str) -> bool {
    let name = normalize_key(key);
    name.contains("approv") || is_similar(key, "countersign") || SECTION_SYNONYMS.contains(&&*name)
}

/// Whether `key` is the short word `name`, apart from case, punctuation and one edit.
fn is_variant_of(key: &str, name: &str) -> bool {
    strsim::osa_distance(&normalize_key(key), name) <= 1
}
