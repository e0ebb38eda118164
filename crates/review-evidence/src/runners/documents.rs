//! Runners whose tasks are entries of a YAML, TOML or JSON file.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    error::MissingCode,
    programs::is_listed,
    step::{
        Plan, expand_template, get_parent, list_entries, list_operands, list_option_values,
        list_strings, matches_wildcard,
    },
};

const TASKFILE_NAMES: [&str; 6] = [
    "Taskfile.yml",
    "taskfile.yml",
    "Taskfile.yaml",
    "taskfile.yaml",
    "Taskfile.dist.yml",
    "Taskfile.dist.yaml",
];
const MISE_FILES: &str = "mise.toml .mise.toml mise.local.toml .mise.local.toml mise/config.toml .mise/config.toml \
    .config/mise.toml .config/mise/config.toml";
const MISE_TASK_DIRECTORIES: &str =
    "mise-tasks .mise-tasks mise/tasks .mise/tasks .config/mise/tasks";
const MAX_TASKFILES: usize = 64;
/// Sections below this index hold a file's settings, and the others its tasks.
const FIRST_TASK_INDEX: usize = 100;

/// A runner, its file, and the JSON pointer of the table of scripts in it.
const SCRIPT_TABLES: [(&str, &str, &str); 7] = [
    ("deno", "deno.json", "/tasks"),
    ("deno", "package.json", "/scripts"),
    ("composer", "composer.json", "/scripts"),
    ("poe", "pyproject.toml", "/tool/poe/tasks"),
    ("pdm", "pyproject.toml", "/tool/pdm/scripts"),
    ("hatch", "pyproject.toml", "/tool/hatch/envs/default/scripts"),
    ("pipenv", "Pipfile", "/scripts"),
];

/// The values of `key` in `value`, at any depth.
fn list_values_of<'a>(value: &'a Value, key: &str) -> Vec<&'a str> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| list_values_of(item, key)).collect(),
        Value::Object(map) => {
            let list = |(name, value): (&String, &'a Value)| {
                if name == key { list_strings(value) } else { list_values_of(value, key) }
            };
            map.iter().flat_map(list).collect()
        }
        _ => Vec::new(),
    }
}

/// The items of a list that are plain strings, or `value` if it is one.
fn list_plain_strings(value: &Value) -> Vec<&str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str).collect()
}

struct Taskfile {
    path: PathBuf,
    directory: PathBuf,
    document: Value,
}

/// go-task. Namespaces are ignored, so a name selects that task in every included file.
pub(super) fn plan_task(
    plan: &mut Plan,
    arguments: &[String],
    start: &Path,
) -> Result<(), MissingCode> {
    let named = list_option_values(arguments, &["-d", "--dir", "-t", "--taskfile"]);
    let location =
        named.iter().fold(start.to_owned(), |base, name| plan.files.locate_path(&base, name));
    let mut locations = vec![(location, None)];
    let mut taskfiles: Vec<Taskfile> = Vec::new();
    while let Some((location, directory)) = locations.pop() {
        let path = if plan.files.is_file(&location) {
            Some(location)
        } else {
            plan.files.find_upward(&location, &TASKFILE_NAMES)
        };
        let Some(path) = path.map(|path| plan.files.resolve_path(&path)) else { continue };
        if taskfiles.iter().any(|known| known.path == path) {
            continue;
        } else if taskfiles.len() == MAX_TASKFILES {
            return Err(MissingCode::LimitExceeded { limit: MAX_TASKFILES, unit: "taskfiles" });
        }
        let document = plan.read_document(&path)?;
        let directory = directory.unwrap_or_else(|| get_parent(&path).to_owned());
        for (index, key) in ["env", "vars", "dotenv", "includes"].into_iter().enumerate() {
            plan.show_value(&path, index, key, &document[key]);
            list_values_of(&document[key], "sh")
                .into_iter()
                .for_each(|text| plan.run_shell(text, &directory));
        }
        list_strings(&document["dotenv"])
            .into_iter()
            .for_each(|name| plan.show_configuration(directory.join(name)));
        for (_, (_, include)) in list_entries(&document["includes"]) {
            let name = include.as_str().or(include["taskfile"].as_str()).unwrap_or_default();
            if name.contains("://") || name.contains("{{") {
                return Err(MissingCode::UnknownLocation(name.to_owned()));
            }
            let included_directory = directory.join(include["dir"].as_str().unwrap_or_default());
            locations
                .push((plan.files.locate_path(get_parent(&path), name), Some(included_directory)));
        }
        taskfiles.push(Taskfile { path, directory, document });
    }
    let mut pending = list_operands(arguments, &["-d", "--dir", "-t", "--taskfile"]);
    pending.retain(|operand| !operand.contains('='));
    let mut visited = HashSet::new();
    if pending.is_empty() {
        pending.push("default");
    }
    while let Some(requested) = pending.pop() {
        for Taskfile { path, directory, document } in &taskfiles {
            for (index, (name, task)) in list_entries(&document["tasks"]) {
                let is_match = |name: &str| {
                    matches_wildcard(name, requested)
                        || requested.ends_with(&format!(":{name}"))
                        || requested.contains("{{")
                };
                let is_namespace_default =
                    name == "default" && taskfiles[0].document["includes"].get(requested).is_some();
                let is_selected = is_match(name)
                    || is_namespace_default
                    || list_strings(&task["aliases"]).into_iter().any(is_match);
                if !is_selected || !visited.insert((path, index)) {
                    continue;
                }
                plan.show_value(path, FIRST_TASK_INDEX + index, &format!("tasks.{name}"), task);
                pending.extend(
                    list_plain_strings(&task["deps"])
                        .into_iter()
                        .chain(list_values_of(task, "task")),
                );
                let evaluate = |expression: &str| match expression.trim_start_matches('.') {
                    "ROOT_DIR" => Some(taskfiles[0].directory.to_string_lossy().into_owned()),
                    "TASKFILE_DIR" => Some(get_parent(path).to_string_lossy().into_owned()),
                    "CLI_ARGS" => Some(
                        arguments
                            .iter()
                            .skip_while(|argument| *argument != "--")
                            .skip(1)
                            .cloned()
                            .collect::<Vec<_>>()
                            .join(" "),
                    ),
                    name => task["vars"][name]
                        .as_str()
                        .or(document["vars"][name].as_str())
                        .map(str::to_owned),
                };
                let directory = directory
                    .join(expand_template(task["dir"].as_str().unwrap_or_default(), evaluate));
                list_strings(&task["dotenv"])
                    .into_iter()
                    .for_each(|name| plan.show_configuration(directory.join(name)));
                let lists = [task, &task["cmds"], &task["status"], &task["preconditions"]];
                let nested =
                    ["cmd", "sh", "defer"].into_iter().flat_map(|key| list_values_of(task, key));
                for command in lists.into_iter().flat_map(list_plain_strings).chain(nested) {
                    plan.run_shell(expand_template(command, evaluate), &directory);
                }
            }
        }
    }
    Ok(())
}

pub(super) fn plan_mise(
    plan: &mut Plan,
    arguments: &[String],
    start: &Path,
) -> Result<(), MissingCode> {
    let directory =
        start.join(list_option_values(arguments, &["-C", "--cd"]).pop().unwrap_or_default());
    let mut pending: Vec<String> =
        list_operands(arguments, &["-C", "--cd"]).into_iter().map(str::to_owned).collect();
    if pending == ["run"] {
        pending.push("default".to_owned());
    }
    if let Some(position) = arguments
        .iter()
        .position(|argument| argument == "--")
        .filter(|_| pending.first().is_some_and(|first| is_listed("exec x", first)))
    {
        plan.run_shell(crate::shell::quote_words(&arguments[position + 1..]), &directory);
    }
    let mut roots = plan.list_ancestors(&directory);
    if roots.is_empty() {
        roots.push(directory);
    }
    let mut documents = Vec::new();
    for root in &roots {
        for path in MISE_FILES.split_ascii_whitespace().map(|name| root.join(name)) {
            let document = plan.read_document(&path)?;
            for (index, key) in ["env", "vars", "hooks", "task_config"].into_iter().enumerate() {
                plan.show_value(&path, index, key, &document[key]);
            }
            list_values_of(&document["env"], "source")
                .into_iter()
                .for_each(|name| plan.run_script(root.join(name), root));
            list_values_of(&document["env"], "file")
                .into_iter()
                .for_each(|name| plan.show_configuration(root.join(name)));
            list_strings(&document["hooks"])
                .into_iter()
                .for_each(|text| plan.run_shell(text, root));
            for name in list_strings(&document["task_config"]["includes"])
                .into_iter()
                .filter(|name| name.ends_with(".toml"))
            {
                let tasks = plan.read_document(&root.join(name))?;
                documents.push((root.join(name), root, serde_json::json!({"tasks": tasks})));
            }
            documents.push((path, root, document));
        }
    }
    let mut visited = HashSet::new();
    while let Some(requested) = pending.pop() {
        let requested = requested.split(' ').next().unwrap_or_default().to_owned();
        if !visited.insert(requested.clone()) {
            continue;
        }
        for (path, root, document) in &documents {
            for (index, (name, task)) in list_entries(&document["tasks"]) {
                if !list_strings(&task["alias"])
                    .into_iter()
                    .chain([&**name])
                    .any(|name| matches_wildcard(&requested, name))
                {
                    continue;
                }
                plan.show_value(path, FIRST_TASK_INDEX + index, &format!("tasks.{name}"), task);
                let dependencies = ["depends", "depends_post", "task", "tasks"]
                    .into_iter()
                    .flat_map(|key| list_values_of(task, key));
                pending.extend(dependencies.map(str::to_owned));
                let evaluate = |expression: &str| match expression.strip_prefix("vars.") {
                    Some(name) => document["vars"][name].as_str().map(str::to_owned),
                    None => is_listed("config_root cwd", expression)
                        .then(|| root.to_string_lossy().into_owned()),
                };
                let directory =
                    root.join(expand_template(task["dir"].as_str().unwrap_or_default(), evaluate));
                for command in [task, &task["run"]].into_iter().flat_map(list_plain_strings) {
                    plan.run_shell(expand_template(command, evaluate), &directory);
                }
                list_strings(&task["file"])
                    .into_iter()
                    .for_each(|name| plan.run_script(root.join(name), &directory));
            }
        }
        for root in &roots {
            let includes = documents
                .iter()
                .flat_map(|(.., document)| list_strings(&document["task_config"]["includes"]));
            for task_directory in MISE_TASK_DIRECTORIES.split(' ').chain(includes) {
                for suffix in ["", ".*", "/_default"] {
                    let pattern =
                        format!("{task_directory}/{}{suffix}", requested.replace(':', "/"));
                    for path in plan.files.expand_glob(root, &pattern)? {
                        if plan.files.is_file(&path) {
                            let text = plan.read_text(&path)?;
                            let headers = text
                                .lines()
                                .filter(|line| line.contains("MISE") && line.contains("depends"));
                            pending.extend(
                                headers
                                    .flat_map(|line| line.split('"').skip(1).step_by(2))
                                    .map(str::to_owned),
                            );
                            plan.run_script(path, root);
                        }
                    }
                }
            }
        }
    }
    Ok(())
}

/// Cargo's configuration sets aliases, variables and programs that wrap the compiler and the tests.
pub(super) fn plan_cargo(
    plan: &mut Plan,
    arguments: &[String],
    directory: &Path,
) -> Result<(), MissingCode> {
    let operands = list_operands(arguments, &["--config", "-Z", "--color"]);
    let subcommand =
        operands.iter().find(|operand| !operand.starts_with('+')).copied().unwrap_or_default();
    for name in list_option_values(arguments, &["--config"]) {
        plan.show_configuration(directory.join(name));
    }
    for root in plan.list_ancestors(directory) {
        for path in [".cargo/config.toml", ".cargo/config"].map(|name| root.join(name)) {
            let configuration = plan.read_document(&path)?;
            plan.show_configuration(path);
            for key in ["runner", "linker", "rustc", "rustc-wrapper", "rustc-workspace-wrapper"] {
                plan.run_shell(list_values_of(&configuration, key).join(" "), &root);
            }
            let alias = list_strings(&configuration["alias"][subcommand]).join(" ");
            let words: Vec<String> = alias.split_ascii_whitespace().map(str::to_owned).collect();
            if words.first().is_some_and(|first| first != subcommand) {
                plan.run_shell(format!("cargo {alias}"), directory);
            }
            // As in `xtask = "run --package xtask --"`, where that program is the task runner.
            for name in list_option_values(&words, &["-p", "--package", "--bin", "--manifest-path"])
                .into_iter()
                .filter(|_| alias.starts_with("run"))
            {
                let name = name.trim_end_matches("/Cargo.toml");
                for parent in ["", "crates", "tools"] {
                    plan.run_script(root.join(parent).join(name).join("src/main.rs"), directory);
                }
            }
        }
        if subcommand == "make" {
            plan_table(
                plan,
                &root.join("Makefile.toml"),
                "/tasks",
                &[&operands[..], &["default"]].concat(),
            )?;
        }
    }
    Ok(())
}

pub(super) fn plan_script_table(
    plan: &mut Plan,
    program: &str,
    arguments: &[String],
    directory: &Path,
) -> Result<(), MissingCode> {
    let operands = list_operands(arguments, &[]);
    if program == "deno" && operands.first() != Some(&"task") {
        return Ok(());
    }
    for (_, file, pointer) in SCRIPT_TABLES.iter().filter(|(name, ..)| *name == program) {
        if let Some(path) = plan.files.find_upward(directory, &[file]) {
            plan_table(plan, &path, pointer, &operands)?;
        }
    }
    if let ([subcommand, command @ ..], "pdm" | "hatch" | "pipenv") = (arguments, program)
        && subcommand == "run"
    {
        plan.run_shell(format!("env {}", crate::shell::quote_words(command)), directory);
    }
    Ok(())
}

/// Follows the scripts `names` in a table. A script refers to another by a string that starts with its name.
fn plan_table(
    plan: &mut Plan,
    path: &Path,
    pointer: &str,
    names: &[&str],
) -> Result<(), MissingCode> {
    let document = plan.read_document(path)?;
    let Some(table) = document.pointer(pointer) else { return Ok(()) };
    let (mut pending, mut visited) = (names.to_vec(), HashSet::new());
    // `_` holds the options that PDM gives every script.
    pending.push("_");
    while let Some(requested) = pending.pop() {
        for (index, (name, script)) in list_entries(table) {
            let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
            let hooked =
                hooked.map(|name| name.trim_start_matches(['_', '-']).trim_end_matches("-cmd"));
            if (name == requested || hooked == Some(requested)) && visited.insert(index) {
                plan.show_value(path, FIRST_TASK_INDEX + index, name, script);
                let commands = list_strings(script);
                pending.extend(
                    commands
                        .iter()
                        .filter_map(|command| command.trim_start_matches('@').split(' ').next()),
                );
                for command in commands.iter().copied().chain([&*commands.join(" ")]) {
                    plan.run_shell(command.trim_start_matches('@'), get_parent(path));
                }
            }
        }
    }
    Ok(())
}
