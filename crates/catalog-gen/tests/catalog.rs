//! The catalog says what the source says, and fails where the source says nothing.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]
#![allow(dead_code, reason = "the settings types are here for their schemas")]

use std::{fs, path::Path};

use approval_core::EventKind;
use catalog_gen::{Catalog, Error, Inputs};
use clap::{Arg, Command};
use schemars::{JsonSchema, schema_for};
use tempfile::TempDir;

/// A host's settings.
#[derive(JsonSchema)]
struct Documented {
    /// How many [`Tries`](crate::Tries) to make.
    tries: Option<std::num::NonZeroU8>,
}

/// Inputs over a copy of two libraries, an unpublished crate and the binary.
fn create_inputs() -> (TempDir, Inputs) {
    let (source, copy) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), tempfile::tempdir().unwrap());
    for name in ["approval-core", "session-log", "mutator", "countersign"] {
        for entry in walkdir::WalkDir::new(source.join(name)).into_iter().map(Result::unwrap) {
            let target = copy.path().join(entry.path().strip_prefix(&source).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir(target).unwrap();
            } else {
                fs::copy(entry.path(), target).unwrap();
            }
        }
    }
    let depth = Arg::new("depth").long("depth").short('d').default_value("3").help("How deep");
    let command = Command::new("host")
        .about("Hosts")
        .subcommand(Command::new("dig").about("Digs").arg(depth));
    let inputs = Inputs { command, settings: schema_for!(Documented), crates: copy.path().into() };
    (copy, inputs)
}

#[test]
fn each_page_holds_what_its_source_says() {
    let catalog = Catalog::generate(&create_inputs().1).unwrap();
    for (file, line) in [
        ("settings.md", "| `tries` | integer from 1 | optional | How many `Tries` to make. |"),
        ("cli.md", "## `host dig`"),
        ("cli.md", "| `-d, --depth <depth>` | How deep<br>Default: `3` |"),
        ("events.md", "| [`user/message`](#usermessage) | model-visible | yes |"),
        ("events.md", "| [`approval/asked`](#approvalasked) | log-only | yes |"),
        ("api.md", "### `trait Answerer`"),
        ("api.md", "### `gate::pass`"),
        ("api.md", "### `struct Asked`"),
        ("api-session-log.md", "### `trait Store`"),
        ("texts.md", "<!-- dsh-user-approval-policy:never -->"),
        ("policy.md", "| `never` | `ask` | none | `never` | `never` (baseline) |"),
        ("policy.md", "| `never` | `ask` | none | `never` (baseline) | `never` (baseline) |"),
    ] {
        assert!(catalog.file(file).unwrap().lines().any(|has| has == line), "{file} lacks {line}");
    }
    assert!(catalog.file("api.md").unwrap().contains("async fn append_async("));
    assert!(!catalog.file("api.md").unwrap().contains("Ledger"), "a private type is listed");
    assert_eq!([catalog.file("api-mutator.md"), catalog.file("api-countersign.md")], [None; 2]);
    for kind in EventKind::ALL {
        assert!(catalog.file("events.md").unwrap().contains(&format!("### `{}`", kind.name())));
        assert!(catalog.file("events.schema.json").unwrap().contains(kind.name()));
    }
}

#[test]
fn every_undocumented_setting_and_option_is_named() {
    #[derive(JsonSchema)]
    struct Settings {
        bare: Mode,
    }
    /// A mode.
    #[derive(JsonSchema)]
    enum Mode {
        /// Described.
        Known,
        Silent,
        /// Described, unlike its field.
        #[schemars(untagged)]
        Shaped {
            size: u8,
        },
    }
    let (_crates, inputs) = create_inputs();
    let command = inputs.command.subcommand(Command::new("mute").arg(Arg::new("x").long("x")));
    let inputs = Inputs { command, settings: schema_for!(Settings), ..inputs };
    let Err(Error::Undocumented(items)) = Catalog::generate(&inputs) else { panic!("it passed") };
    assert_eq!(
        items,
        [
            "Mode.size",
            "Mode::\"Silent\"",
            "`host mute --x <x>`",
            "`host mute`",
            "the settings file",
            "the settings file.bare"
        ]
    );
}

/// Generates the catalog from a copy of the sources, in which `file` is edited.
fn generate_after_edit(file: &str, edit: impl FnOnce(String) -> String) -> Result<Catalog, Error> {
    let (crates, inputs) = create_inputs();
    let path = crates.path().join("approval-core/src").join(file);
    fs::write(&path, edit(fs::read_to_string(&path).unwrap())).unwrap();
    Catalog::generate(&inputs)
}

#[test]
fn an_undocumented_method_or_a_text_with_no_example_fails() {
    let added = "impl Service { pub fn quiet(&self) {} fn private(&self) {} }";
    let result = generate_after_edit("gate.rs", |text| text + added);
    assert!(
        matches!(result, Err(Error::Undocumented(items)) if items == ["approval-core: Service::quiet"])
    );

    let added = "pub enum Refusal {\n/// New.\nNovel,";
    let result = generate_after_edit("gate.rs", |text| text.replace("pub enum Refusal {", added));
    assert!(matches!(result, Err(Error::NoExample(item)) if item == "Refusal::Novel"));
}

#[test]
fn drift_is_named_and_writing_repairs_it() {
    let catalog = Catalog::generate(&create_inputs().1).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    catalog.write(directory.path()).unwrap();
    fs::write(path("api.md"), catalog.file("api.md").unwrap().replace('\n', "\r\n")).unwrap();
    fs::write(path("notes.md"), "A person's own.").unwrap();
    catalog.check(directory.path()).unwrap();

    fs::rename(path("cli.md"), path("old.md")).unwrap();
    fs::write(path("events.md"), "edited").unwrap();
    let Err(Error::Drift(files)) = catalog.check(directory.path()) else { panic!("it passed") };
    assert_eq!(files, ["old.md", "cli.md", "events.md"].map(path));

    catalog.write(directory.path()).unwrap();
    catalog.check(directory.path()).unwrap();
    assert!(path("notes.md").exists());
}

#[test]
fn a_single_page_needs_no_sources_and_refuses_gaps_too() {
    let command = |argument| clap::Command::new("host").about("Runs an agent").arg(argument);
    let described = command(clap::Arg::new("TASK").help("What to do"));
    assert!(catalog_gen::command_page(described).unwrap().contains("What to do"));
    let error = catalog_gen::command_page(command(clap::Arg::new("TASK"))).unwrap_err();
    assert!(error.to_string().contains("TASK"), "{error}");
}

#[test]
fn the_libraries_page_quotes_the_whole_example() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let example = fs::read_to_string(root.join("crates/guardian/examples/tool_loop.rs")).unwrap();
    let (_, code) = example.split_once("\n\n").unwrap();
    assert!(fs::read_to_string(root.join("docs/libraries.md")).unwrap().contains(code));
}
