//! Finds the recipes that a task runner would run.

mod documents;
mod just;
mod make;
mod node;

use std::path::Path;

use crate::{
    error::MissingCode,
    programs::is_listed,
    step::{Plan, get_parent, list_operands, list_option_values},
};

const NODE_RUNNERS: &str = "npm pnpm yarn bun node turbo lerna nx run-s run-p npm-run-all";
const OTHER_RUNNERS: &str =
    "make gmake just task go-task mise cargo deno composer poe pdm hatch pipenv git";

/// Runners whose task file is shown whole: the program, its option that names a file, and the default names.
#[rustfmt::skip]
const WHOLE_FILE_RUNNERS: &[(&str, &str, &[&str])] = &[
    ("rake", "-f", &["Rakefile", "rakefile", "Rakefile.rb"]),
    ("nox", "-f", &["noxfile.py"]),
    ("tox", "-c", &["tox.ini", "tox.toml"]),
    ("invoke", "--collection", &["tasks.py"]),
    ("inv", "--collection", &["tasks.py"]),
    ("fab", "--collection", &["fabfile.py"]),
    ("gulp", "--gulpfile", &["gulpfile.js", "gulpfile.mjs", "gulpfile.ts"]),
    ("grunt", "--gruntfile", &["Gruntfile.js"]),
    ("mage", "-d", &["magefile.go"]),
];

pub(crate) fn is_task_runner(program: &str) -> bool {
    is_listed(NODE_RUNNERS, program)
        || is_listed(OTHER_RUNNERS, program)
        || WHOLE_FILE_RUNNERS.iter().any(|(name, ..)| *name == program)
}

/// Whether this call does nothing but run what a task file says.
pub(crate) fn needs_task_file(program: &str, arguments: &[String]) -> bool {
    let subcommand = arguments.first().map_or("", String::as_str);
    let is_query = matches!(subcommand, "--version" | "--help");
    let runs_script =
        is_listed("npm pnpm yarn mise", program) && is_listed("run test start", subcommand);
    runs_script || (is_listed("make gmake just task", program) && !is_query)
}

/// Adds to `plan` what `program ARGUMENTS` would run from `directory`.
pub(crate) fn plan_task(
    plan: &mut Plan,
    program: &str,
    arguments: &[String],
    directory: &Path,
) -> Result<(), MissingCode> {
    match program {
        "make" | "gmake" => make::plan_make(plan, arguments, directory),
        "just" => just::plan_just(plan, arguments, directory),
        "task" | "go-task" => documents::plan_task(plan, arguments, directory),
        "mise" => documents::plan_mise(plan, arguments, directory),
        "cargo" => documents::plan_cargo(plan, arguments, directory),
        "deno" | "composer" | "poe" | "pdm" | "hatch" | "pipenv" => {
            documents::plan_script_table(plan, program, arguments, directory)
        }
        "git" => plan_git_hooks(plan, arguments, directory),
        _ if is_listed(NODE_RUNNERS, program) => {
            node::plan_scripts(plan, program, arguments, directory)
        }
        _ => plan_whole_file(plan, program, arguments, directory),
    }
}

fn plan_whole_file(
    plan: &mut Plan,
    program: &str,
    arguments: &[String],
    directory: &Path,
) -> Result<(), MissingCode> {
    for (_, option, names) in WHOLE_FILE_RUNNERS.iter().filter(|(name, ..)| *name == program) {
        let named = list_option_values(arguments, &[option]).pop().map(|name| directory.join(name));
        let Some(path) = named.or_else(|| plan.files.find_upward(directory, names)) else {
            continue;
        };
        let root = get_parent(&path).to_owned();
        if program == "tox" && plan.files.is_file(&path) {
            let text = plan.read_text(&path)?.replace("{toxinidir}", ".").replace("commands =", "");
            plan.run_shell(text, &root);
        }
        plan.run_script(path, &root);
        if program == "rake" {
            for pattern in ["rakelib/*.rake", "lib/tasks/**/*.rake"] {
                for path in plan.files.expand_glob(&root, pattern)? {
                    plan.run_script(path, &root);
                }
            }
        }
    }
    Ok(())
}

/// The repository's own hooks, which run with the command.
fn plan_git_hooks(
    plan: &mut Plan,
    arguments: &[String],
    directory: &Path,
) -> Result<(), MissingCode> {
    let hooks: &[&str] = match list_operands(arguments, &["-C", "-c"]).first() {
        Some(&"commit") => &["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"],
        Some(&"push") => &["pre-push"],
        Some(&("checkout" | "switch")) => &["post-checkout"],
        Some(&("merge" | "pull")) => &["pre-merge-commit", "post-merge"],
        _ => return Ok(()),
    };
    let directory = list_option_values(arguments, &["-C"])
        .iter()
        .fold(directory.to_owned(), |base, name| base.join(name));
    let facts = command_screen::read_git_facts(&directory, plan.files.surroundings());
    for hooks_directory in facts.into_iter().flat_map(|facts| facts.hook_directories) {
        // Hooks outside the workspace are the user's own, and husky's `_` only dispatches to its parent.
        if plan.files.is_inside(&hooks_directory) && !hooks_directory.ends_with("_") {
            hooks.iter().for_each(|hook| plan.run_script(hooks_directory.join(hook), &directory));
        }
    }
    for root in plan.list_ancestors(&directory) {
        for hooks_directory in [".git/hooks", ".husky"] {
            hooks
                .iter()
                .for_each(|hook| plan.run_script(root.join(hooks_directory).join(hook), &root));
        }
    }
    Ok(())
}
