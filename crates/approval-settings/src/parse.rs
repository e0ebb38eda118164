//! Parses a settings file: strictly in our sections, and not at all in other programs'.

use guardian::NoJudge;

use crate::{
    document::{Node, parse_yaml},
    error::{SettingsError, suggest_choice},
    file::SettingsFile,
    layer::{AutoApprovalLayer, SettingsLayer},
    lint, project,
};

impl SettingsFile {
    /// Parses the text of a `settings.yaml`.
    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        parse_layer(text).map(Self::from)
    }
}

/// Parses the user's or the managed file.
pub(crate) fn parse_layer(text: &str) -> Result<SettingsLayer, SettingsError> {
    let text = text.trim_start_matches('\u{feff}');
    let mut layer: SettingsLayer = parse_yaml(text)?;
    let document: Node = parse_yaml(text)?;
    lint::check_document(&document, text)?;
    layer.has_allow_list = document.get(&["auto-approval", "rules", "allow"]).is_some();

    check_judge(&layer, &AutoApprovalLayer::default(), &document)?;
    for entry in document.get(&["projects"]).map_or(&[][..], Node::entries) {
        let directories = entry.value.get(&["readableDirectories"]).map_or(&[][..], Node::items);
        let directories =
            directories.iter().map(|node| (node.as_str().unwrap_or_default(), node.line));
        for (directory, line) in [(entry.key.as_str(), entry.line)].into_iter().chain(directories) {
            project::check_directory(directory)
                .map_err(|message| SettingsError::new(Some(line), message))?;
        }
        if let Some(project) = layer.projects.get(&entry.key) {
            check_judge(&layer, &project.auto_approval, &entry.value)?;
        }
    }
    Ok(layer)
}

/// Checks that `file`, with `project` applied, selects a judge that exists. `owner` is the node
/// whose `auto-approval` section an error refers to.
fn check_judge(
    file: &SettingsLayer,
    project: &AutoApprovalLayer,
    owner: &Node,
) -> Result<(), SettingsError> {
    let mut section = AutoApprovalLayer {
        judge_provider: file.auto_approval.judge_provider.clone(),
        judge_model: file.auto_approval.judge_model.clone(),
        ..AutoApprovalLayer::default()
    };
    section.apply_layer(project);
    let layer = SettingsLayer {
        auto_approval: section,
        providers: file.providers.clone(),
        ..SettingsLayer::default()
    };
    let message = match SettingsFile::from(layer).for_guardian().judge() {
        Err(NoJudge::UnknownProvider { name, known }) => {
            let suggestion = suggest_choice(&name, &known);
            format!("`{name}` is neither built in nor under `providers`; {suggestion}")
        }
        Err(error @ NoJudge::NoModel(_)) => error.to_string(),
        _ => return Ok(()),
    };
    let line = owner.get(&["auto-approval", "judgeProvider"]).map(|node| node.line);
    Err(SettingsError::new(line, message))
}
