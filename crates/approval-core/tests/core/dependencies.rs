//! The crate stays small to depend on.

use std::{collections::BTreeSet, process::Command};

#[test]
fn a_default_build_has_at_most_30_crates() {
    let output = Command::new(env!("CARGO"))
        .args([
            "tree",
            "--offline",
            "--package=approval-core",
            "--edges=normal,build",
            "--prefix=none",
        ])
        .env("CARGO_RESOLVER_FEATURE_UNIFICATION", "selected")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let crates: BTreeSet<Vec<&str>> =
        tree.lines().map(|line| line.split(' ').take(2).collect()).collect();
    assert!((10..=30).contains(&crates.len()), "{} crates: {crates:?}", crates.len());
}
