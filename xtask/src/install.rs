//! Tests each way to install Countersign, outside the checkout.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};

use crate::{dist, project};

/// Try the archive and the libraries' dependency limits; with --full, every way to install
#[derive(clap::Args)]
pub struct Args {
    /// Also try `cargo install --git`, `cargo package`, and each library's example in a new project.
    /// These use the last commit, and take several minutes
    #[arg(long)]
    full: bool,
    /// Put this binary in the archive and do not build one
    #[arg(long)]
    binary: Option<PathBuf>,
}

const LIBRARIES: [&str; 5] =
    ["approval-core", "session-log", "guardian", "acp-bridge", "catalog-gen"];

pub fn run(args: Args) -> anyhow::Result<()> {
    check_excluded_dependencies(&["--package", "approval-core"], &["tokio", "async-io", "mio"])?;
    check_excluded_dependencies(
        &["--package", "guardian", "--no-default-features"],
        &["rustls", "native-tls", "reqwest", "hyper"],
    )?;
    check_excluded_dependencies(&["--package", "acp-bridge"], &["guardian"])?;
    check_excluded_dependencies(
        &["--package", "command-screen", "--no-default-features"],
        &["gix-odb", "tokio"],
    )?;

    let outside = tempfile::tempdir()?;
    let outside = outside.path();
    project::run_command(
        Command::new("tar")
            .arg("-xzf")
            .arg(dist::build_archive(&project::resolve_binary(args.binary)?)?)
            .arg("--strip-components=1")
            .current_dir(outside),
    )?;
    for file in
        ["man/countersign.1", "completions/_countersign", "dsh-plugin/package.json", "LICENSE-MIT"]
    {
        ensure!(outside.join(file).is_file(), "the archive lacks {file}");
    }
    check_review_command(&outside.join("countersign"))?;

    if args.full {
        let checkout = format!("file://{}", project::get_root_directory().display());
        let install =
            ["install", "--locked", "--git", &checkout, "countersign", "--root", "installed"];
        project::run_command(create_cargo_command(outside).args(install))?;
        check_review_command(&outside.join("installed/bin/countersign"))?;
        project::run_command(project::create_cargo_command().args([
            "package",
            "--workspace",
            "--locked",
        ]))?;
        for library in LIBRARIES {
            run_example_standalone(library, outside)
                .with_context(|| format!("using {library} alone"))?;
        }
    }
    println!("every tested installation works");
    Ok(())
}

/// Cargo in a directory outside the checkout, with one build directory for all such runs.
fn create_cargo_command(directory: &Path) -> Command {
    let mut cargo = project::create_cargo_command();
    cargo
        .current_dir(directory)
        .env("CARGO_TARGET_DIR", project::get_target_directory().join("outside"));
    cargo
}

fn check_excluded_dependencies(selection: &[&str], excluded: &[&str]) -> anyhow::Result<()> {
    for dependency in project::list_dependencies(selection)? {
        let name = dependency.split(' ').next().unwrap_or_default();
        ensure!(!excluded.contains(&name), "{} pulls in {dependency}", selection.join(" "));
    }
    Ok(())
}

fn check_review_command(binary: &Path) -> anyhow::Result<()> {
    let (home, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let mut review = Command::new(binary);
    review
        .args(["review", "ls", "git push --force"])
        .env_clear()
        .env("COUNTERSIGN_HOME", home.path());
    let output = review.current_dir(&workspace).output()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let decided =
        stdout.contains("allowed-once by screen") && stdout.contains("unavailable  by nobody");
    ensure!(
        output.status.code() == Some(1) && decided,
        "{binary:?} did not review the two commands as expected: {output:?}"
    );
    Ok(())
}

/// Runs a library's first example as the program of a new project, with only the dependencies that it names.
fn run_example_standalone(library: &str, outside: &Path) -> anyhow::Result<()> {
    let crates = project::get_root_directory().join("crates");
    let examples =
        fs::read_dir(crates.join(library).join("examples"))?.map(|entry| Ok(entry?.path()));
    let example = examples
        .collect::<anyhow::Result<Vec<_>>>()?
        .into_iter()
        .min()
        .context("it has no example")?;
    let source = fs::read_to_string(example)?;

    let name = format!("uses-{library}");
    project::run_command(
        create_cargo_command(outside).args(["new", "--quiet", "--vcs", "none", &name]),
    )?;
    let new = outside.join(name);
    fs::write(new.join("src/main.rs"), &source)?;
    let is_used =
        |dependency: &&str| source.contains(&format!("{}::", dependency.replace('-', "_")));
    for workspace_crate in LIBRARIES.into_iter().filter(is_used) {
        project::run_command(
            create_cargo_command(&new)
                .args(["add", "--quiet", "--path"])
                .arg(crates.join(workspace_crate)),
        )?;
    }
    for dependency in project::list_direct_dependencies(library)? {
        let (name, version) = dependency.split_once(" v").context("a dependency has a version")?;
        if is_used(&name) && !LIBRARIES.contains(&name) {
            let features = match name {
                "tokio" => "full",
                "agent-client-protocol" => "stdio",
                "clap" | "serde" => "derive",
                _ => "",
            };
            project::run_command(create_cargo_command(&new).args([
                "add",
                "--quiet",
                &format!("{name}@{version}"),
                "--features",
                features,
            ]))?;
        }
    }
    project::run_command(
        create_cargo_command(&new).args(["run", "--quiet"]).stdin(std::process::Stdio::null()),
    )
}
