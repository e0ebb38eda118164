//! The command line.

use clap::{Arg, Command};

use crate::page::{Page, format_code};

pub(crate) fn build_page(command: Command) -> Page {
    let mut page = Page::new("Command line", "Every command and option. Each also takes `--help`.");
    let mut command = command.disable_help_subcommand(true);
    command.build();
    describe_command(&mut page, &mut command);
    page
}

fn describe_command(page: &mut Page, command: &mut Command) {
    let name = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
    page.add_heading(2, format_code(&name));
    let about = command.get_long_about().or(command.get_about()).map(ToString::to_string);
    page.add_docs(format_code(&name), about.as_deref());
    let usage = command.render_usage().to_string();
    let usages: Vec<&str> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
    page.add_code_block("text", &usages.join("\n"));

    let arguments =
        command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help");
    let rows: Vec<_> = arguments.map(|arg| build_argument_row(page, &name, arg)).collect();
    page.add_table(["Argument", "Meaning"], rows);
    let rows = command.get_subcommands().filter(|inner| !inner.is_hide_set()).map(|inner| {
        let anchor = format!("{name} {}", inner.get_name()).replace(' ', "-");
        let about = inner.get_about().map(ToString::to_string).unwrap_or_default();
        [format!("[`{}`](#{anchor})", inner.get_name()), about]
    });
    page.add_table(["Command", "Does"], rows);
    if let Some(more) = command.get_after_long_help().or(command.get_after_help()) {
        page.add_code_block("text", &more.to_string());
    }
    for inner in command.get_subcommands_mut().filter(|inner| !inner.is_hide_set()) {
        describe_command(page, inner);
    }
}

fn build_argument_row(page: &mut Page, command: &str, arg: &Arg) -> [String; 2] {
    let short = arg.get_short().filter(|_| arg.get_long().is_some());
    let syntax = format!("{}{arg}", short.map(|short| format!("-{short}, ")).unwrap_or_default());
    let help = arg.get_long_help().or(arg.get_help()).map(ToString::to_string);
    let mut meaning = page.render_docs(format!("`{command} {arg}`"), help.as_deref());
    if arg.get_action().takes_values() {
        for value in arg.get_possible_values().iter().filter(|value| !value.is_hide_set()) {
            let help = value.get_help().map(|help| format!(": {help}")).unwrap_or_default();
            meaning += &format!("<br>`{}`{help}", value.get_name());
        }
        for default in arg.get_default_values() {
            meaning += &format!("<br>Default: `{}`", default.to_string_lossy());
        }
    }
    [format_code(syntax), meaning]
}
