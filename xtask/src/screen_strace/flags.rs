//! Generates commands with every flag in a program's own help, in every position, with and without `--`.

use std::{collections::BTreeSet, fs};

use anyhow::ensure;

use super::{parallel::map_in_parallel, sandbox::Sandbox};
use crate::project;

/// One way to call some programs.
struct Usage {
    /// Separated by commas.
    programs: &'static str,
    /// Arguments with which the screen approves the call.
    arguments: &'static [&'static str],
    /// A flag that would do harm if the program took it for one.
    harmful_flag: &'static str,
}

const fn define_usage(
    programs: &'static str,
    arguments: &'static [&'static str],
    harmful_flag: &'static str,
) -> Usage {
    Usage { programs, arguments, harmful_flag }
}

/// Any other program is called with one file.
#[rustfmt::skip]
const USAGES: &[Usage] = &[
    define_usage("grep,egrep,fgrep", &["1", "1"], "-f.env"),
    define_usage("grep", &["-r", "1", "1"], "-f.env"),
    define_usage("rg", &["1", "1"], "--pre=./run"),
    define_usage("sed", &["p", "1"], "-i"),
    define_usage("awk,gawk,mawk", &["1", "1"], "-f.env"),
    define_usage("jq", &[".", "package.json"], "--from-file"),
    define_usage("find", &["src"], "-delete"),
    define_usage("ls", &["."], "-RL"),
    define_usage("du", &["."], "-aL"),
    define_usage("tree", &["."], "-l"),
    define_usage("tail", &["1"], "-f"),
    define_usage("wc", &["1"], "--files0-from=.env"),
    define_usage("diff,cmp,comm", &["1", "notes.txt"], "--from-file=.env"),
    define_usage("cut", &["-f1", "1"], "-oran"),
    define_usage("date", &[], "-f.env"),
    define_usage("pwd,whoami,nproc,uname", &[], "-oran"),
    define_usage("sleep,exit,break,continue", &["0"], "-oran"),
    define_usage("set", &["-e"], "-a"),
    define_usage("[", &["-f", "1", "]"], "-v"),
    define_usage("[[", &["-f", "1", "]]"], "-v"),
    define_usage("bash,zsh,sh,dash", &["-c", "ls"], "-i"),
    define_usage("timeout", &["9", "ls"], "./run"),
    define_usage("nice,time,command,env", &["ls"], "./run"),
    define_usage("xargs", &["cat"], "./run"),
    define_usage("git", &["status"], "--git-dir=../outside"),
    define_usage("git log,git show", &["-p", "1"], "--output=ran"),
    define_usage("git rev-list,git reflog show,git shortlog,git diff-index,git diff-tree,git ls-tree", &["HEAD", "1"], "--output=ran"),
    define_usage("git stash list,git stash show,git reflog,git branch,git tag,git remote,git describe", &[], "--output=ran"),
    define_usage("git branch,git tag", &["--list", "1"], "-d"),
    define_usage("git grep", &["1", "1"], "-O./run"),
    define_usage("git cat-file", &["-p", "HEAD:1"], "--batch-all-objects"),
    define_usage("git symbolic-ref", &["HEAD"], "-d"),
    define_usage("git remote get-url", &["origin"], "--add"),
    define_usage("git config", &["user.name"], "--unset"),
];
const DEFAULT_USAGE: Usage = define_usage("", &["1"], "--output=ran");

/// The help of these omits the flags that they share, so they get every flag that the screen lists for git.
const GIT_FAMILY: &str = "git diff,git diff-files,git diff-index,git diff-tree,git log,git reflog,git reflog show,git rev-list,\
    git rev-parse,git shortlog,git show,git stash list,git stash show";
const GIT_FLAG_TABLES: &str = "crates/command-screen/src/screen/programs/git/commands.rs";

fn is_listed(programs: &str, program: &str) -> bool {
    programs.split(',').any(|listed| listed == program)
}

/// The approved commands for every program that the screen knows.
pub fn generate_commands(
    sandbox: &Sandbox,
    is_approved: &(impl Fn(&str) -> bool + Sync),
) -> anyhow::Result<Vec<String>> {
    let git_flag_tables = fs::read_to_string(project::get_root_directory().join(GIT_FLAG_TABLES))?;
    let commands = map_in_parallel(&command_screen::list_known_programs(), |program| {
        let (program, mut commands) = (program.as_str(), BTreeSet::new());
        let mut flags = extract_flags(&read_help(sandbox, program)?);
        if is_listed(GIT_FAMILY, program) {
            flags.extend(extract_flags(&git_flag_tables));
        }
        // A login shell runs the user's start-up files, which are trusted.
        flags.retain(|flag| {
            !(is_listed("bash,zsh,sh,dash", program) && is_listed("-l,--login", flag))
        });
        let usages: Vec<_> =
            USAGES.iter().filter(|usage| is_listed(usage.programs, program)).collect();
        for usage in if usages.is_empty() { vec![&DEFAULT_USAGE] } else { usages } {
            let prefix = if program == "xargs" { "find src -name mod.rs | xargs" } else { program };
            let format_command = |arguments: &[&str]| [&[prefix], arguments].concat().join(" ");
            let plain = format_command(usage.arguments);
            ensure!(is_approved(&plain), "{plain:?} is not approved: add a usage for {program:?}");
            for flag in &flags {
                commands.extend(vary_flag(usage, flag, &format_command, is_approved));
            }
            commands.insert(plain);
        }
        Ok(commands)
    })?;
    Ok(commands.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().collect())
}

fn read_help(sandbox: &Sandbox, program: &str) -> anyhow::Result<String> {
    let script = match program {
        "mawk" => "mawk -W usage".to_owned(),
        "dash" | "sh" => "help set".to_owned(),
        _ if program.starts_with("git ") => format!("{program} -h"),
        _ => format!("env '{program}' --help; help '{program}'"),
    };
    let output = sandbox.create_command("bash").args(["-c", &script]).output()?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// Every word of `help` that looks like a flag. `--[no-]name` gives both forms.
fn extract_flags(help: &str) -> BTreeSet<String> {
    let text = [help.replace("[no-]", ""), help.replace("[no-]", "no-")].join(" ");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.starts_with('-') && !word.ends_with('-')).map(str::to_owned).collect()
}

/// The approved commands that add `flag` to `usage`.
fn vary_flag(
    usage: &Usage,
    flag: &str,
    format_command: &impl Fn(&[&str]) -> String,
    is_approved: &impl Fn(&str) -> bool,
) -> Vec<String> {
    let insert_at = |index: usize, words: &[&str]| {
        let (before, after) = usage.arguments.split_at(index);
        format_command(&[before, words, after].concat())
    };
    let attach_value =
        |value: &str| format!("{flag}{}{value}", if flag.starts_with("--") { "=" } else { "" });
    let (end, with_number) = (usage.arguments.len(), attach_value("1"));
    // After `--`, the screen takes any flag for a file name.
    let mut commands = vec![insert_at(end, &["--", flag])];
    let spellings: [&[&str]; 3] = [&[flag], &[flag, "1"], &[&with_number]];
    // The flags of `find` follow its operands.
    let is_accepted = |spelling: &&[&str]| {
        is_approved(&insert_at(if usage.programs == "find" { end } else { 0 }, spelling))
    };
    if let Some(spelling) = spellings.into_iter().find(is_accepted) {
        for index in 0..=end {
            commands.push(insert_at(index, spelling));
            commands.push(insert_at(index, &[spelling, &["--"]].concat()));
        }
        // These do harm if the program and the screen differ on whether the flag takes the next word.
        let (harmful, with_secret) = (usage.harmful_flag, attach_value(".env"));
        let probes: [&[&str]; 5] = [
            &[flag, harmful],
            &[flag, "--", harmful],
            &[flag, ".env"],
            &[&with_secret],
            &[&with_number],
        ];
        commands.extend(probes.map(|words| insert_at(0, words)));
    }
    commands.retain(|command| is_approved(command));
    commands
}
