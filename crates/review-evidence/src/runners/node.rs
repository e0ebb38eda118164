//! The scripts of `package.json` files that a JavaScript package manager would run.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{
    error::MissingCode,
    programs::is_listed,
    shell::quote_words,
    step::{
        Plan, get_parent, list_entries, list_operands, list_option_values, list_strings,
        matches_wildcard,
    },
};

const DIRECTORY_OPTIONS: [&str; 4] = ["--prefix", "-C", "--dir", "--cwd"];
const FILTER_OPTIONS: [&str; 4] = ["--workspace", "--filter", "-F", "--scope"];
const CONFIGURATION_FILES: [(&str, &str); 6] = [
    ("npm pnpm yarn bun", ".npmrc"),
    ("yarn", ".yarnrc"),
    ("yarn", ".yarnrc.yml"),
    ("bun", "bunfig.toml"),
    ("pnpm", "pnpm-workspace.yaml"),
    ("pnpm", ".pnpmfile.cjs"),
];
const INSTALL_COMMANDS: &str = "install i ci add update up upgrade rebuild link install-test it";
/// Scripts that a subcommand runs besides the one of its own name.
const IMPLIED_SCRIPTS: [(&str, &str); 5] = [
    (INSTALL_COMMANDS, "install prepublish prepare dependencies"),
    ("t tst it install-test", "test"),
    ("restart", "stop start"),
    ("publish", "prepublishOnly prepare pack"),
    ("pack", "prepare"),
];

pub(super) fn plan_scripts(
    plan: &mut Plan,
    program: &str,
    arguments: &[String],
    start: &Path,
) -> Result<(), MissingCode> {
    let mut directory = start.to_owned();
    for name in list_option_values(arguments, &DIRECTORY_OPTIONS) {
        if name.contains("${") {
            return Err(MissingCode::UnknownLocation(format!("the package in {name}")));
        }
        directory = plan.files.locate_path(start, name);
    }
    let mut operands = list_operands(arguments, &[DIRECTORY_OPTIONS, FILTER_OPTIONS].concat());
    match program {
        "node" => operands = list_option_values(arguments, &["--run"]),
        // These are built in, whatever the scripts are called.
        "bun" if operands.first().is_some_and(|first| is_listed("test build", first)) => {
            operands.truncate(1)
        }
        "yarn"
            if arguments
                .iter()
                .all(|argument| argument.starts_with("--frozen") || argument == "--immutable") =>
        {
            operands.push("install");
        }
        _ => {}
    }
    if operands.is_empty() {
        return Ok(());
    }
    let mut names: Vec<String> = operands.iter().map(|&operand| operand.to_owned()).collect();
    let subcommand = operands[0];
    let is_built_in = program == "bun" && is_listed("test build", subcommand);
    // Any operand may name a script, since an unknown option may take a value. This one nearly always does.
    let main_name = operands.iter().copied().find(|operand| !is_listed("run run-script", operand));
    for (_, implied) in
        IMPLIED_SCRIPTS.iter().filter(|(commands, _)| is_listed(commands, subcommand))
    {
        names.extend(implied.split(' ').map(str::to_owned));
    }
    let ancestors = plan.list_ancestors(&directory);
    for ancestor in &ancestors {
        let files = CONFIGURATION_FILES.iter().filter(|(programs, _)| is_listed(programs, program));
        files.for_each(|(_, name)| plan.show_configuration(ancestor.join(name)));
        if program == "turbo" {
            add_turbo_dependencies(plan, ancestor, &mut names)?;
        }
    }
    if program == "nx" {
        let targets = list_option_values(arguments, &["--target", "--targets"]).into_iter();
        let targets =
            targets.chain(operands.iter().copied()).flat_map(|word| word.split([':', ',']));
        names.extend(targets.map(str::to_owned));
    }
    // Outside the workspace, only the directory's own manifest counts: one further up is rarely the user's project.
    let candidates =
        ancestors.iter().chain([&directory]).map(|ancestor| ancestor.join("package.json"));
    let nearest = candidates.into_iter().find(|path| plan.files.is_file(path));
    let mut manifests = Vec::from_iter(nearest.filter(|_| !is_built_in));
    let selects_packages = |argument: &String| {
        let option = argument.split('=').next().unwrap_or_default();
        FILTER_OPTIONS.contains(&option)
            || is_listed("-w -ws --workspaces -r --recursive workspace workspaces", option)
    };
    if is_listed("turbo lerna nx", program)
        || is_listed(INSTALL_COMMANDS, subcommand)
        || arguments.iter().any(selects_packages)
    {
        manifests.extend(list_workspace_manifests(plan, &ancestors, arguments)?);
    }
    let passed_arguments =
        arguments.iter().position(|argument| argument == "--").map(|index| &arguments[index + 1..]);
    let mut has_script = false;
    for path in &manifests {
        let manifest = plan.read_document(path)?;
        for (index, (name, script)) in list_entries(&manifest["scripts"]) {
            let is_named = |name: &str| names.iter().any(|pattern| matches_wildcard(pattern, name));
            let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
            if is_named(name) || hooked.is_some_and(is_named) {
                let is_main = main_name == Some(name);
                has_script |= is_main;
                plan.show_value(path, index + 1, &format!("scripts.{name}"), script);
                plan.show_value(path, 0, "config", &manifest["config"]);
                let following = arguments
                    .iter()
                    .position(|argument| argument == name)
                    .map(|index| &arguments[index + 1..]);
                let following =
                    following.filter(|_| is_main && is_listed("pnpm yarn bun", program));
                let passed = quote_words(passed_arguments.or(following).unwrap_or_default());
                plan.run_shell(
                    format!("{} {passed}", script.as_str().unwrap_or_default()),
                    get_parent(path),
                );
            }
        }
        if subcommand == "start" && manifest["scripts"]["start"].is_null() {
            plan.run_script(get_parent(path).join("server.js"), get_parent(path));
        }
    }
    // `npm exec tsx x.ts` runs a program, and so does `yarn tsx x.ts` if there is no such script.
    let is_exec = is_listed("exec x dlx", subcommand);
    if is_exec
        || (!has_script
            && !is_built_in
            && is_listed("pnpm yarn bun", program)
            && !is_listed(INSTALL_COMMANDS, subcommand))
    {
        let position =
            arguments.iter().position(|argument| argument == subcommand).unwrap_or_default();
        let skipped = usize::from(is_exec || subcommand == "run");
        plan.run_shell(
            format!("npx {}", quote_words(arguments.get(position + skipped..).unwrap_or_default())),
            &directory,
        );
    }
    Ok(())
}

/// Adds to `names` the tasks that `turbo.json` runs first.
fn add_turbo_dependencies(
    plan: &mut Plan,
    root: &Path,
    names: &mut Vec<String>,
) -> Result<(), MissingCode> {
    let configuration = plan.read_document(&root.join("turbo.json"))?;
    let tasks = configuration.get("tasks").unwrap_or(&configuration["pipeline"]);
    let to_script_name = |task: &str| task.rsplit(['^', '#']).next().unwrap_or(task).to_owned();
    let mut index = 0;
    while let Some(name) = names.get(index).map(|name| to_script_name(name)) {
        let matching = list_entries(tasks).filter(|(_, (task, _))| to_script_name(task) == name);
        let dependencies = matching.flat_map(|(_, (_, task))| list_strings(&task["dependsOn"]));
        for dependency in dependencies.map(to_script_name).chain([name.clone()]) {
            if !names.contains(&dependency) {
                names.push(dependency);
            }
        }
        index += 1;
    }
    Ok(())
}

/// The manifests of the workspace's packages: those that `arguments` name exactly, or else all.
fn list_workspace_manifests(
    plan: &mut Plan,
    ancestors: &[PathBuf],
    arguments: &[String],
) -> Result<Vec<PathBuf>, MissingCode> {
    let mut manifests: Vec<(PathBuf, Value)> = Vec::new();
    for root in ancestors {
        for (file, key) in [
            ("package.json", "workspaces"),
            ("pnpm-workspace.yaml", "packages"),
            ("lerna.json", "packages"),
        ] {
            let document = plan.read_document(&root.join(file))?;
            for pattern in
                list_strings(&document[key]).into_iter().filter(|pattern| !pattern.starts_with('!'))
            {
                for path in plan.files.expand_glob(root, &format!("{pattern}/package.json"))? {
                    let manifest = plan.read_document(&path)?;
                    manifests.push((path, manifest));
                }
            }
        }
    }
    let mut filters = list_option_values(arguments, &FILTER_OPTIONS);
    filters.extend(list_option_values(arguments, &["-w", "workspace"]));
    let is_match = |filter: &str, (path, manifest): &(PathBuf, Value)| {
        manifest["name"] == filter || get_parent(path).ends_with(filter.trim_start_matches("./"))
    };
    let is_exact = |filter: &&str| manifests.iter().any(|package| is_match(filter, package));
    if !filters.is_empty() && filters.iter().all(is_exact) {
        manifests.retain(|package| filters.iter().any(|filter| is_match(filter, package)));
    }
    Ok(manifests.into_iter().map(|(path, _)| path).collect())
}
