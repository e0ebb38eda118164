//! The recipes of a justfile that a call reaches.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use crate::{
    error::MissingCode,
    step::{
        Plan, expand_template, get_parent, list_operands, list_option_values, strip_recipe_prefixes,
    },
};

const FILE_NAMES: [&str; 4] = ["justfile", "Justfile", ".justfile", "JUSTFILE"];
const MAX_FILES: usize = 64;

/// A recipe with its attributes, or another statement.
struct Item {
    path: PathBuf,
    /// Where its commands run.
    directory: PathBuf,
    line_index: usize,
    text: String,
    /// `None` if this is no recipe.
    name: Option<String>,
    /// A recipe's parameters and dependencies.
    header: String,
    body: String,
}

#[derive(Default)]
struct Justfile {
    paths: Vec<PathBuf>,
    items: Vec<Item>,
    variables: HashMap<String, String>,
    aliases: HashMap<String, String>,
}

pub(super) fn plan_just(
    plan: &mut Plan,
    arguments: &[String],
    start: &Path,
) -> Result<(), MissingCode> {
    let operands = list_operands(arguments, &["-f", "--justfile", "-d", "--working-directory"]);
    // `just sub/build` uses the justfile of `sub`.
    let subdirectory = operands.first().and_then(|operand| operand.rsplit_once('/'));
    let start = start.join(subdirectory.map_or("", |(directory, _)| directory));
    let named = list_option_values(arguments, &["-f", "--justfile"]).pop();
    let named = named.map(|name| plan.files.locate_path(&start, name));
    let Some(path) = named.or_else(|| plan.files.find_upward(&start, &FILE_NAMES)) else {
        return Ok(());
    };
    let directory = list_option_values(arguments, &["-d", "--working-directory"]).pop();
    let directory = directory.map_or_else(|| get_parent(&path).to_owned(), |name| start.join(name));
    let mut justfile = Justfile::default();
    justfile.read_file(plan, &path, &directory)?;

    // Any operand may be a recipe, since which ones are arguments depends on the parameters.
    let mut pending: Vec<&str> =
        operands.iter().flat_map(|operand| operand.split([':', '/'])).collect();
    let is_recipe = |name: &&str| {
        justfile.aliases.contains_key(*name)
            || justfile.items.iter().any(|item| item.name.as_deref() == Some(name))
    };
    if !pending.iter().any(is_recipe) {
        let mut seen_paths = HashSet::new();
        let recipes = justfile.items.iter().filter(|item| item.name.is_some());
        let defaults =
            recipes.filter(|item| seen_paths.insert(&item.path) || item.text.contains("[default"));
        pending.extend(defaults.filter_map(|item| item.name.as_deref()));
    }
    let mut by_name = HashMap::<&str, Vec<&Item>>::new();
    for item in &justfile.items {
        by_name.entry(item.name.as_deref().unwrap_or_default()).or_default().push(item);
    }
    // The empty name selects the statements that are no recipes.
    pending.push("");
    while let Some(name) = pending.pop() {
        let name = justfile.aliases.get(name).map_or(name, String::as_str);
        for item in by_name.remove(name).into_iter().flatten() {
            pending
                .extend(item.header.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_'));
            plan.show_section(&item.path, item.line_index, &item.text);
            let evaluate = |expression: &str| match expression {
                "justfile_directory()" | "source_directory()" => Some(".".to_owned()),
                "just_executable()" => Some("just".to_owned()),
                _ => justfile.variables.get(expression).cloned().or_else(|| {
                    // A parameter.
                    let is_parameter = item.header.contains(expression) && operands.len() > 1;
                    is_parameter.then(|| operands[1..].join(" "))
                }),
            };
            let working_directory = find_quoted(&item.text, "working-directory");
            let working_directory = working_directory
                .or(justfile.variables.get("working-directory").map(String::as_str));
            let directory = if item.text.contains("no-cd") {
                start.clone()
            } else {
                item.directory.join(working_directory.unwrap_or_default())
            };
            plan.run_shell(
                strip_recipe_prefixes(&expand_template(&item.body, evaluate)),
                &directory,
            );
            for command in item.text.split('`').skip(1).step_by(2).filter(|_| item.name.is_none()) {
                plan.run_shell(command, &directory);
            }
        }
    }
    Ok(())
}

impl Justfile {
    fn read_file(
        &mut self,
        plan: &mut Plan,
        path: &Path,
        directory: &Path,
    ) -> Result<(), MissingCode> {
        let resolved = plan.files.resolve_path(path);
        if !plan.files.is_file(path) || self.paths.contains(&resolved) {
            return Ok(());
        }
        if self.paths.len() == MAX_FILES {
            return Err(MissingCode::LimitExceeded { limit: MAX_FILES, unit: "justfiles" });
        }
        self.paths.push(resolved);
        let text = plan.read_text(path)?.replace("\\\n", " ");
        let mut lines = text.lines().enumerate().peekable();
        let mut attributes = String::new();
        while let Some((line_index, line)) = lines.next() {
            if line.starts_with('[') {
                attributes.extend([line, "\n"]);
                continue;
            } else if line.trim().is_empty() || line.starts_with('#') {
                continue;
            }
            let mut body = String::new();
            while let Some((_, next)) =
                lines.next_if(|(_, next)| next.is_empty() || next.starts_with([' ', '\t']))
            {
                body.extend(["\n", next]);
            }
            let mut item = Item {
                path: path.to_owned(),
                directory: directory.to_owned(),
                line_index,
                text: format!("{}{line}{}", std::mem::take(&mut attributes), body.trim_end()),
                name: None,
                header: String::new(),
                body: String::new(),
            };
            let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
            if let Some((left, right)) = line.split_once(":=") {
                self.add_assignment(plan, left, right.trim(), directory);
            } else if keyword == "set" && rest.starts_with("dotenv") {
                plan.show_configuration(directory.join(".env"));
            } else if let ("import" | "import?", Some(name)) = (keyword, find_quoted(line, "")) {
                self.read_file(plan, &plan.files.locate_path(get_parent(path), name), directory)?;
            } else if matches!(keyword, "mod" | "mod?") && !line.contains(':') {
                let name = find_quoted(line, "").unwrap_or(rest.trim());
                let base = get_parent(path).join(name);
                let inside = FILE_NAMES.iter().chain(&["mod.just"]).map(|file| base.join(file));
                for candidate in inside.chain([base.clone(), base.with_added_extension("just")]) {
                    self.read_file(plan, &candidate, get_parent(&candidate))?;
                }
            } else if let Some(end) = line.find([' ', ':']).filter(|_| line.contains(':')) {
                item.name = Some(line[..end].trim_start_matches('@').to_owned());
                item.header = line[end..].split(" #").next().unwrap_or_default().to_owned();
                item.body = body;
            }
            self.items.push(item);
        }
        Ok(())
    }

    fn add_assignment(&mut self, plan: &mut Plan, left: &str, value: &str, directory: &Path) {
        let name = left.split_ascii_whitespace().last().unwrap_or_default().to_owned();
        let literal = find_quoted(value, "");
        if left.starts_with("alias ") {
            self.aliases.insert(name, value.rsplit(':').next().unwrap_or(value).to_owned());
        } else if name.starts_with("dotenv-") {
            plan.show_configuration(directory.join(literal.unwrap_or(".env")));
        } else if name == "shell" {
            plan.run_shell(value.replace(['[', ']', ','], " "), directory);
        } else if let Some(literal) = literal.filter(|literal| literal.len() + 2 == value.len()) {
            self.variables.insert(name, literal.to_owned());
        }
    }
}

/// The first quoted string after `marker` in `text`.
fn find_quoted<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.split_once(marker)?.1.split(['"', '\'']).nth(1)
}
