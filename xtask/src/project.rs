//! The checkout, its builds, and running other programs.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};

/// The root of the checkout.
pub fn get_root_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
}

/// Cargo's output directory.
pub fn get_target_directory() -> PathBuf {
    get_root_directory().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Where installed peers and agents are kept between runs.
pub fn get_tools_directory() -> PathBuf {
    env::var_os("COUNTERSIGN_TOOLS")
        .map_or_else(|| get_target_directory().join("tools"), PathBuf::from)
}

/// The cargo that runs us, at the root of the checkout.
pub fn create_cargo_command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(get_root_directory());
    cargo
}

/// Builds a package's program in release mode and returns its path.
pub fn build_release(package: &str) -> anyhow::Result<PathBuf> {
    run_command(create_cargo_command().args([
        "build",
        "--release",
        "--locked",
        "--package",
        package,
    ]))?;
    Ok(get_target_directory().join("release").join(package))
}

/// The `countersign` program to test: the one `given`, else a fresh release build.
pub fn resolve_binary(given: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    given.map_or_else(|| build_release("countersign"), |path| Ok(path.canonicalize()?))
}

/// Runs a program to its end. Failing is an error.
pub fn run_command(command: &mut Command) -> anyhow::Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {:?}: is it installed?", command.get_program()))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// The same as [`run_command`], returning what the program printed.
pub fn capture_output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output
        .with_context(|| format!("cannot start {:?}: is it installed?", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Every crate that the selected package needs at run time, as `name vVERSION`.
pub fn list_dependencies(selection: &[&str]) -> anyhow::Result<BTreeSet<String>> {
    tree(&[selection, &["--edges", "normal"]].concat())
}

/// The crates that a package and its examples name, as `name vVERSION`.
pub fn list_direct_dependencies(package: &str) -> anyhow::Result<BTreeSet<String>> {
    tree(&["--package", package, "--edges", "normal,dev", "--depth", "1"])
}

fn tree(args: &[&str]) -> anyhow::Result<BTreeSet<String>> {
    let tree = capture_output(
        create_cargo_command().args(["tree", "--locked", "--prefix", "none"]).args(args),
    )?;
    Ok(tree.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect())
}
