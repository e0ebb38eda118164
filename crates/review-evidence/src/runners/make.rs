//! The rules of a makefile that a set of goals reaches.

mod expansion;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use self::expansion::{MAX_EXPANSIONS, UNKNOWN, expand_text, find_top_level, split_reference};
use crate::{
    error::MissingCode,
    shell::split_assignment,
    step::{Plan, list_operands, list_option_values, matches_wildcard, strip_recipe_prefixes},
};

const MAX_MAKEFILES: usize = 64;
/// How many of a conditionally assigned variable's values are followed.
const MAX_VARIANTS: usize = 4;
const DIRECTORY_OPTIONS: [&str; 2] = ["-C", "--directory"];
const FILE_OPTIONS: [&str; 3] = ["-f", "--file", "--makefile"];

/// A rule, or a line outside any rule.
#[derive(Default)]
struct Item {
    path: PathBuf,
    line_index: usize,
    text: String,
    /// The text before the colon. `None` if this is no rule.
    targets: Option<String>,
    prerequisites: String,
    recipe: Vec<String>,
}

#[derive(Default)]
struct Makefile {
    paths: Vec<PathBuf>,
    items: Vec<Item>,
    /// Every value that each variable is assigned.
    variables: HashMap<String, Vec<String>>,
}

pub(super) fn plan_make(
    plan: &mut Plan,
    arguments: &[String],
    start: &Path,
) -> Result<(), MissingCode> {
    let mut directory = start.to_owned();
    for name in list_option_values(arguments, &DIRECTORY_OPTIONS) {
        if name.contains("${") {
            return Err(MissingCode::UnknownLocation(format!("the makefile in {name}")));
        }
        directory = plan.files.locate_path(&directory, name);
    }
    let named = list_option_values(arguments, &FILE_OPTIONS);
    let mut paths: Vec<_> =
        named.iter().map(|name| plan.files.locate_path(&directory, name)).collect();
    if paths.is_empty() {
        let defaults = ["GNUmakefile", "makefile", "Makefile"].map(|name| directory.join(name));
        paths.extend(defaults.into_iter().find(|path| plan.files.is_file(path)));
    }
    let mut makefile = Makefile::default();
    makefile.assign("MAKE", "make", false);
    makefile.assign("CURDIR", &directory.to_string_lossy(), false);
    let mut goals = Vec::new();
    for operand in list_operands(
        arguments,
        &[&DIRECTORY_OPTIONS[..], &FILE_OPTIONS, &["-I", "-o", "-W"]].concat(),
    ) {
        match split_assignment(operand) {
            Some((name, value)) => makefile.assign(&name, &value, false),
            // The value of `-j`.
            None if operand.parse::<u32>().is_ok() => {}
            None => goals.push(operand.to_owned()),
        }
    }
    for path in paths {
        makefile.read_file(plan, &path, &directory)?;
    }
    let selected = makefile.select_rules(goals, &directory);
    for (index, item) in makefile.items.iter().enumerate() {
        if item.targets.is_some() && !selected.contains(&index) {
            continue;
        }
        plan.show_section(&item.path, item.line_index, &item.text);
        let mut commands = HashSet::new();
        for variant in 0..MAX_VARIANTS {
            for command in makefile.list_commands(item, variant) {
                if commands.insert(command.clone()) {
                    plan.run_shell(command, &directory);
                }
            }
        }
    }
    Ok(())
}

impl Makefile {
    fn assign(&mut self, name: &str, value: &str, is_append: bool) {
        let values = self.variables.entry(name.to_owned()).or_default();
        match values.last_mut().filter(|_| is_append) {
            Some(last) => last.extend([" ", value]),
            None => values.push(value.to_owned()),
        }
    }

    fn read_file(
        &mut self,
        plan: &mut Plan,
        path: &Path,
        directory: &Path,
    ) -> Result<(), MissingCode> {
        if !plan.files.is_file(path) || self.paths.iter().any(|known| known == path) {
            return Ok(());
        }
        if self.paths.len() == MAX_MAKEFILES {
            return Err(MissingCode::LimitExceeded { limit: MAX_MAKEFILES, unit: "makefiles" });
        }
        self.paths.push(path.to_owned());
        // `include .env` is common, and that file's values are secret.
        if path.file_name().is_some_and(|name| command_screen::paths::is_secret(Path::new(name))) {
            plan.show_configuration(path.to_owned());
            return Ok(());
        }
        let text = plan.read_text(path)?.replace("\\\n", " ");
        let mut open_rule: Option<usize> = None;
        let mut lines = text.lines().enumerate();
        while let Some((line_index, line)) = lines.next() {
            let trimmed = line.trim();
            let (keyword, rest) = trimmed.split_once([' ', '\t']).unwrap_or((trimmed, ""));
            let is_conditional =
                matches!(keyword, "ifeq" | "ifneq" | "ifdef" | "ifndef" | "else" | "endif");
            let prefix = self
                .variables
                .get(".RECIPEPREFIX")
                .and_then(|values| values.last()?.chars().next());
            let recipe_line = line.strip_prefix(prefix.unwrap_or('\t'));
            if let (Some(index), Some(command)) = (open_rule, recipe_line) {
                self.items[index].text.extend(["\n", line]);
                self.items[index].recipe.push(command.to_owned());
                continue;
            }
            if trimmed.is_empty() || trimmed.starts_with('#') {
                continue;
            }
            let mut item = Item {
                path: path.to_owned(),
                line_index,
                text: line.to_owned(),
                ..Item::default()
            };
            if let (true, Some(index)) = (is_conditional, open_rule) {
                self.items[index].text.extend(["\n", line]);
                // It may instead enclose the rules that follow, so it is also an item of its own.
                self.items.push(item);
                continue;
            }
            open_rule = None;
            let statement = trimmed.trim_start_matches("export ").trim_start_matches("override ");
            let statement = statement.split(" #").next().unwrap_or(statement);
            if let Some(name) = statement.strip_prefix("define ") {
                let body =
                    lines.by_ref().map(|(_, line)| line).take_while(|line| line.trim() != "endef");
                let body = body.collect::<Vec<_>>().join("\n");
                self.assign(name.trim_matches([' ', '=', ':']), &body, false);
                item.text = format!("{line}\n{body}\nendef");
            } else if matches!(keyword, "include" | "-include" | "sinclude") {
                self.read_includes(plan, rest, path, directory)?;
            } else if let Some(position) =
                find_top_level(statement, b":=").filter(|_| !is_conditional)
            {
                let (left, right) = statement.split_at(position);
                if let Some(value) = right.trim_start_matches(':').strip_prefix('=') {
                    let value = if left.ends_with('!') {
                        format!("$(shell {value})")
                    } else {
                        value.to_owned()
                    };
                    self.assign(
                        left.trim_end_matches([' ', '\t', '+', '?', '!']),
                        value.trim(),
                        left.ends_with('+'),
                    );
                } else {
                    let right = right.trim_start_matches(':');
                    let (prerequisites, command) = right.split_once(';').unwrap_or((right, ""));
                    // A target-specific variable.
                    if let Some((name, value)) = prerequisites.split_once('=') {
                        let name = name.trim_end_matches([' ', ':', '+', '?']).rsplit(' ').next();
                        self.assign(name.unwrap_or_default(), value.trim(), false);
                    }
                    item.targets = Some(left.to_owned());
                    item.prerequisites = prerequisites.replace(['|', ':'], " ");
                    item.recipe.push(command.to_owned());
                    open_rule = Some(self.items.len());
                }
            }
            self.items.push(item);
        }
        Ok(())
    }

    fn read_includes(
        &mut self,
        plan: &mut Plan,
        names: &str,
        from: &Path,
        directory: &Path,
    ) -> Result<(), MissingCode> {
        let names = self.expand(names, 0, &HashMap::new());
        for name in names.split_ascii_whitespace().take_while(|name| !name.starts_with('#')) {
            // A computed prefix is nearly always the including file's directory.
            let (base, pattern) = match name.strip_prefix(UNKNOWN) {
                Some(rest) => (crate::step::get_parent(from), rest.trim_start_matches('/')),
                None => (directory, name),
            };
            if pattern.is_empty() || pattern.contains('$') {
                return Err(MissingCode::UnknownLocation(format!(
                    "a file that {} includes",
                    from.display()
                )));
            }
            // Compilers write these, and they hold only prerequisites.
            if !pattern.ends_with(".d") {
                for path in plan.files.expand_glob(base, pattern)? {
                    self.read_file(plan, &path, directory)?;
                }
            }
        }
        Ok(())
    }

    /// The words of `text` under every variant of its variables.
    fn expand_names(&self, text: &str) -> Vec<String> {
        let mut names = Vec::new();
        for variant in 0..if text.contains('$') { MAX_VARIANTS } else { 1 } {
            let expanded = self.expand(text, variant, &HashMap::new());
            names.extend(
                expanded
                    .split_ascii_whitespace()
                    .map(|name| name.trim_start_matches("./").to_owned()),
            );
        }
        names
    }

    /// The indexes of the rules that `goals` may run. A name that cannot be expanded may be any rule.
    fn select_rules(&self, mut goals: Vec<String>, directory: &Path) -> HashSet<usize> {
        let mut by_name = HashMap::<String, Vec<usize>>::new();
        let mut patterns = Vec::new();
        let mut first_target = None;
        for (index, item) in self.items.iter().enumerate() {
            for target in self.expand_names(item.targets.as_deref().unwrap_or_default()) {
                if target.contains(['%', '$']) {
                    patterns.push((to_wildcard(&target), index));
                } else if target != ".PHONY" {
                    let is_special = target.starts_with('.') && !target.contains('/');
                    first_target = first_target.or((!is_special).then(|| target.clone()));
                    // Special targets and suffix rules apply to every goal.
                    let is_global = is_special
                        && (target.matches('.').count() > 1
                            || !target.contains(char::is_lowercase));
                    by_name
                        .entry(if is_global { String::new() } else { target })
                        .or_default()
                        .push(index);
                }
            }
        }
        if goals.is_empty() {
            goals.extend(first_target);
            let defaults = self.variables.get(".DEFAULT_GOAL").into_iter().flatten();
            goals.extend(defaults.flat_map(|goal| self.expand_names(goal)));
        }
        // Make first remakes the makefiles themselves.
        let makefiles = self.paths.iter().filter_map(|path| path.strip_prefix(directory).ok());
        goals.extend(
            makefiles.map(|path| path.to_string_lossy().into_owned()).chain([String::new()]),
        );
        let (mut selected, mut visited) = (HashSet::new(), HashSet::new());
        while let Some(goal) = goals.pop() {
            if !visited.insert(goal.clone()) {
                continue;
            }
            let mut indexes = by_name.get(&goal).cloned().unwrap_or_default();
            let is_open = goal.contains(['%', '$', '*']);
            if is_open {
                let pattern = to_wildcard(&goal);
                let matching = by_name.iter().filter(|(name, _)| matches_wildcard(&pattern, name));
                indexes.extend(matching.flat_map(|(_, indexes)| indexes));
            }
            let matching =
                patterns.iter().filter(|(pattern, _)| is_open || matches_wildcard(pattern, &goal));
            indexes.extend(matching.map(|(_, index)| index));
            for index in indexes.into_iter().filter(|index| selected.insert(*index)) {
                goals.extend(self.expand_names(&self.items[index].prerequisites));
            }
        }
        selected
    }

    /// The shell text that `item` may run: a rule's recipe, or the `$(shell …)` calls of another line.
    fn list_commands(&self, item: &Item, variant: usize) -> Vec<String> {
        let calls = item.text.match_indices("$(shell ").take(MAX_EXPANSIONS);
        let calls = calls.filter_map(|(start, _)| split_reference(&item.text[start + 1..]));
        let calls = calls.map(|(call, _)| call.trim_start_matches("shell "));
        let Some(targets) = &item.targets else {
            // `$(eval …)` may define any rule.
            let is_evaluated = item.text.contains("$(eval ");
            let evaluated = is_evaluated.then(|| {
                self.expand(&item.text.replace("$(eval ", "$(strip "), variant, &HashMap::new())
            });
            let evaluated = evaluated.map(|text| strip_recipe_prefixes(&text));
            let assigned = item.text.split_once("!=").map(|(_, command)| command);
            let shell = item
                .text
                .strip_prefix("SHELL")
                .map(|rest| rest.trim_start_matches([' ', ':', '?', '=']));
            return calls
                .chain(assigned)
                .chain(shell)
                .map(|text| self.expand(text, variant, &HashMap::new()))
                .chain(evaluated)
                .collect();
        };
        let prerequisites =
            self.expand(&item.prerequisites, variant, &HashMap::new()).replace('%', "*");
        let first_word =
            |text: &str| text.split_ascii_whitespace().next().unwrap_or_default().to_owned();
        let automatic = HashMap::from([
            (
                "@".to_owned(),
                first_word(&self.expand(targets, variant, &HashMap::new())).replace('%', "*"),
            ),
            ("<".to_owned(), first_word(&prerequisites)),
            ("*".to_owned(), "*".to_owned()),
            ("^".to_owned(), prerequisites),
        ]);
        let expanded = item.recipe.iter().map(String::as_str).chain(calls);
        let expanded = expanded.map(|line| self.expand(line, variant, &automatic));
        vec![strip_recipe_prefixes(&expanded.collect::<Vec<_>>().join("\n"))]
    }

    fn expand(&self, text: &str, variant: usize, locals: &HashMap<String, String>) -> String {
        expand_text(text, &self.variables, variant, locals)
    }
}

/// A name with `%` or an unknown part, as a pattern for [`matches_wildcard`].
fn to_wildcard(name: &str) -> String {
    if name.contains("${") { "*".to_owned() } else { name.replace(UNKNOWN, "*").replace('%', "*") }
}
