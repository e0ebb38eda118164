//! Builds the release archive.

use std::{
    collections::BTreeMap,
    env::consts::{ARCH, OS},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use serde::Deserialize;

use crate::project;

/// Build the release archive: binary, completions, man pages, dsh plugin and licences
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args) -> anyhow::Result<()> {
    println!("{}", build_archive(&project::build_release("countersign")?)?.display());
    Ok(())
}

/// Returns the archive's path.
pub fn build_archive(binary: &Path) -> anyhow::Result<PathBuf> {
    let root = project::get_root_directory();
    let name = format!("countersign-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let staging = tempfile::tempdir()?;
    let directory = staging.path().join(&name);
    for part in ["completions", "man", "dsh-plugin"] {
        fs::create_dir_all(directory.join(part))?;
    }

    fs::copy(binary, directory.join("countersign"))?;
    for file in ["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE"] {
        fs::copy(root.join(file), directory.join(file))
            .with_context(|| format!("cannot copy {file}"))?;
    }
    for (shell, file) in
        [("bash", "countersign.bash"), ("zsh", "_countersign"), ("fish", "countersign.fish")]
    {
        fs::write(
            directory.join("completions").join(file),
            project::capture_output(Command::new(binary).args(["completions", shell]))?,
        )?;
    }
    clap_mangen::generate_to(countersign::command(), directory.join("man"))?;
    for (file, text) in countersign::DSH_PLUGIN {
        fs::write(directory.join("dsh-plugin").join(file), text)?;
    }
    fs::write(directory.join("THIRD-PARTY-LICENSES"), collect_third_party_licences()?)?;

    let archive = project::get_target_directory().join(format!("{name}.tar.gz"));
    project::run_command(
        Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(staging.path()).arg(&name),
    )?;
    Ok(archive)
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    source: Option<String>,
    manifest_path: PathBuf,
}

/// The licence texts of the crates that the binary is built from, each text once.
fn collect_third_party_licences() -> anyhow::Result<String> {
    let used = project::list_dependencies(&["--package", "countersign"])?;
    let metadata =
        ["metadata", "--locked", "--format-version", "1", "--filter-platform", "host-tuple"];
    let Metadata { packages } = serde_json::from_str(&project::capture_output(
        project::create_cargo_command().args(metadata),
    )?)?;
    let mut users = BTreeMap::<String, Vec<String>>::new();
    for Package { name, version, license, source, manifest_path } in packages {
        let crate_name = format!("{name} v{version}");
        if source.is_some() && used.contains(&crate_name) {
            let mut texts = read_licence_texts(
                manifest_path.parent().context("a manifest is in a directory")?,
            )?;
            if texts.is_empty() {
                texts.push(format!(
                    "Licensed under {}.\n",
                    license.with_context(|| format!("{name} names no licence"))?
                ));
            }
            texts
                .into_iter()
                .for_each(|text| users.entry(text).or_default().push(crate_name.clone()));
        }
    }
    Ok(users
        .iter()
        .map(|(text, crates)| format!("==== {} ====\n\n{text}\n", crates.join(", ")))
        .collect())
}

fn read_licence_texts(directory: &Path) -> anyhow::Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.path().is_file()
            && ["LICEN", "COPY", "NOTICE"].iter().any(|start| name.starts_with(start))
        {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).into_owned());
        }
    }
    Ok(texts)
}
