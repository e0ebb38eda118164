//! The set of generated files, and its directory on disk.

mod api;
mod events;
mod library;
mod policy;
mod source;
mod texts;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use schemars::Schema;

use self::library::Library;
use crate::{Error, cli, page::Page, settings};

/// What only the program knows. This crate does not depend on it.
#[derive(Debug, Clone)]
pub struct Inputs {
    /// The command line.
    pub command: clap::Command,
    /// The schema of the settings file.
    pub settings: Schema,
    /// The workspace's `crates` directory, for the signatures and doc comments of the API.
    pub crates: PathBuf,
}

/// Every generated file, by name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Catalog(BTreeMap<String, String>);

impl Catalog {
    /// Makes every file, or names everything that is undocumented.
    pub fn generate(inputs: &Inputs) -> Result<Self, Error> {
        let events = events::Events::new();
        let libraries = Library::find_all(&inputs.crates)?;
        let core = libraries.iter().find(|library| library.name == api::CORE_CRATE);
        let pages = [
            ("events.md", events.build_page()),
            ("policy.md", policy::build_page()?),
            ("texts.md", texts::build_page(&core.map(Library::list_exports).unwrap_or_default())?),
            ("settings.md", settings::build_page(&inputs.settings)),
            ("cli.md", cli::build_page(inputs.command.clone())),
        ];
        let mut pages = Vec::from(pages.map(|(name, page)| (name.to_owned(), page)));
        pages.extend(api::build_pages(&libraries));
        let schemas = [
            ("events.schema.json", events.build_line_schema()),
            ("settings.schema.json", settings::build_json_schema(&inputs.settings)),
        ];

        let mut index = Page::new("Reference", "These files are generated from the source.");
        let titles = pages.iter().map(|(name, page)| (name.as_str(), page.summary().to_owned()));
        let described = schemas.iter().map(|(name, schema)| {
            (*name, format!("JSON Schema: {}", schema["title"].as_str().unwrap_or_default()))
        });
        let rows =
            titles.chain(described).map(|(name, summary)| [format!("[{name}]({name})"), summary]);
        index.add_table(["File", "Holds"], rows);
        pages.push(("README.md".to_owned(), index));

        let undocumented: BTreeSet<String> =
            pages.iter().flat_map(|(_, page)| page.undocumented()).cloned().collect();
        if !undocumented.is_empty() {
            return Err(Error::Undocumented(undocumented.into_iter().collect()));
        }
        let pages = pages.into_iter().map(|(name, page)| (name, page.into_text()));
        let schemas =
            schemas.into_iter().map(|(name, schema)| (name.to_owned(), format!("{schema:#}\n")));
        Ok(Self(pages.chain(schemas).collect()))
    }

    /// The text of the file with this name.
    pub fn file(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Saves the files in `directory`, and deletes the pages there that an earlier catalog had.
    pub fn write(&self, directory: &Path) -> Result<(), Error> {
        fs::create_dir_all(directory).map_err(Error::io(directory))?;
        for path in self.list_stale_pages(directory)? {
            fs::remove_file(&path).map_err(Error::io(&path))?;
        }
        self.0.iter().try_for_each(|(name, text)| {
            let path = directory.join(name);
            fs::write(&path, text).map_err(Error::io(&path))
        })
    }

    /// Fails with [`Error::Drift`] if [`write`](Self::write) would change anything.
    pub fn check(&self, directory: &Path) -> Result<(), Error> {
        let mut drifted = self.list_stale_pages(directory)?;
        for (name, text) in &self.0 {
            let path = directory.join(name);
            if read_saved_text(&path)?.as_ref() != Some(text) {
                drifted.push(path);
            }
        }
        if drifted.is_empty() { Ok(()) } else { Err(Error::Drift(drifted)) }
    }

    /// Generated pages that are no longer part of the catalog. A person's files are never among them.
    fn list_stale_pages(&self, directory: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut paths = Vec::new();
        for entry in fs::read_dir(directory).into_iter().flatten() {
            let entry = entry.map_err(Error::io(directory))?;
            let (name, path) = (entry.file_name(), entry.path());
            if name.to_str().is_some_and(|name| name.ends_with(".md") && !self.0.contains_key(name))
                && read_saved_text(&path)?.is_some_and(|text| Page::is_generated(&text))
            {
                paths.push(path);
            }
        }
        Ok(paths)
    }
}

/// A file's text, with the line endings that git may have given it undone.
fn read_saved_text(path: &Path) -> Result<Option<String>, Error> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))),
        Err(source) if source.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(source) => Err(Error::io(path)(source)),
    }
}
