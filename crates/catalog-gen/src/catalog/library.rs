//! Finds the workspace's library crates, and the items that each exports.

use std::{
    fs,
    path::{Path, PathBuf},
};

use syn::UseTree;

use super::source::{self, Item};
use crate::Error;

pub(super) struct Library {
    pub name: String,
    pub description: String,
    /// The crate's root first.
    modules: Vec<Module>,
}

struct Module {
    /// The names of the modules from the crate's root to this one.
    path: Vec<String>,
    file: syn::File,
}

/// A name that a crate exports.
pub(super) struct Export {
    /// Its path from the crate's root.
    pub path: String,
    /// `None` if another crate or a macro defines it.
    pub item: Option<Item>,
}

impl Library {
    /// Every published crate under `crates` that has a library and no binary, by name.
    pub fn find_all(crates: &Path) -> Result<Vec<Self>, Error> {
        let mut libraries = Vec::new();
        for entry in fs::read_dir(crates).map_err(Error::io(crates))? {
            let directory = entry.map_err(Error::io(crates))?.path();
            if directory.join("src/lib.rs").exists() && !directory.join("src/main.rs").exists() {
                libraries.extend(Self::read(&directory)?);
            }
        }
        libraries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(libraries)
    }

    fn read(directory: &Path) -> Result<Option<Self>, Error> {
        let path = directory.join("Cargo.toml");
        let text = fs::read_to_string(&path).map_err(Error::io(&path))?;
        let manifest: toml::Table = text.parse().map_err(Error::syntax(&path))?;
        let get_key = |key: &str| manifest.get("package")?.get(key);
        if get_key("publish").and_then(toml::Value::as_bool) == Some(false) {
            return Ok(None);
        }
        let [name, description] = ["name", "description"]
            .map(|key| get_key(key).and_then(toml::Value::as_str).unwrap_or_default().to_owned());
        let mut modules = Vec::new();
        read_modules(&directory.join("src"), Vec::new(), &mut modules)?;
        Ok(Some(Self { name, description, modules }))
    }

    /// The exported names, in the order of the crate's root.
    pub fn list_exports(&self) -> Vec<Export> {
        let mut exports = Vec::new();
        self.collect_exports(&[], "", &mut exports);
        exports
    }

    fn get_module(&self, path: &[String]) -> Option<&Module> {
        self.modules.iter().find(|module| module.path == path)
    }

    /// Adds what the module at `path` exports, with `prefix` before each name.
    fn collect_exports(&self, path: &[String], prefix: &str, exports: &mut Vec<Export>) {
        let Some(module) = self.get_module(path) else { return };
        for item in &module.file.items {
            match item {
                syn::Item::Mod(child) if source::is_exported(&child.vis, &child.attrs) => {
                    let name = child.ident.to_string();
                    self.collect_exports(
                        &join_path(path, &name),
                        &format!("{prefix}{name}::"),
                        exports,
                    );
                }
                syn::Item::Use(import) if source::is_exported(&import.vis, &import.attrs) => {
                    self.collect_reexports(path, &import.tree, prefix, exports);
                }
                _ => exports.extend(source::parse_public_item(item).map(|item| Export {
                    path: format!("{prefix}{}", item.name),
                    item: Some(self.add_members(module, item)),
                })),
            }
        }
    }

    /// Adds the names in `tree`, which is relative to the module at `path`.
    fn collect_reexports(
        &self,
        path: &[String],
        tree: &UseTree,
        prefix: &str,
        exports: &mut Vec<Export>,
    ) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                let path = match step.ident.to_string().as_str() {
                    "crate" => Vec::new(),
                    "self" => path.to_vec(),
                    "super" => path[..path.len().saturating_sub(1)].to_vec(),
                    name => join_path(path, name),
                };
                return self.collect_reexports(&path, &step.tree, prefix, exports);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.collect_reexports(path, tree, prefix, exports));
            }
            UseTree::Glob(_) => return self.collect_exports(path, prefix, exports),
            UseTree::Name(leaf) => (leaf.ident.to_string(), &leaf.ident),
            UseTree::Rename(leaf) => (leaf.ident.to_string(), &leaf.rename),
        };
        let mut candidates = Vec::new();
        self.collect_exports(path, "", &mut candidates);
        let item = candidates
            .into_iter()
            .find(|export| export.path == name)
            .and_then(|export| export.item);
        exports.push(Export { path: format!("{prefix}{alias}"), item });
    }

    /// Adds the members of `item`'s `impl` blocks, which may be in any module that does not define
    /// another type of that name.
    fn add_members(&self, owner: &Module, mut item: Item) -> Item {
        let others =
            self.modules.iter().filter(|module| !source::defines_type(&module.file, &item.name));
        let members: Vec<_> = [owner]
            .into_iter()
            .chain(others.filter(|module| module.path != owner.path))
            .flat_map(|module| source::parse_impl_members(&module.file, &item.name))
            .collect();
        item.members.extend(members);
        item
    }
}

fn join_path(path: &[String], name: &str) -> Vec<String> {
    path.iter().cloned().chain([name.to_owned()]).collect()
}

/// Adds the module at `path` and its descendants, other than tests.
fn read_modules(
    source_directory: &Path,
    path: Vec<String>,
    modules: &mut Vec<Module>,
) -> Result<(), Error> {
    let stem = source_directory.join(path.iter().collect::<PathBuf>());
    let file_path = match stem.with_extension("rs") {
        _ if path.is_empty() => stem.join("lib.rs"),
        sibling if sibling.exists() => sibling,
        _ => stem.join("mod.rs"),
    };
    let text = fs::read_to_string(&file_path).map_err(Error::io(&file_path))?;
    let file =
        syn::parse_file(&text).map_err(|error| Error::syntax(&file_path)(error.to_string()))?;
    let children: Vec<_> = (file.items.iter())
        .filter_map(|item| match item {
            syn::Item::Mod(child)
                if child.content.is_none() && !source::is_test_only(&child.attrs) =>
            {
                Some(join_path(&path, &child.ident.to_string()))
            }
            _ => None,
        })
        .collect();
    modules.push(Module { path, file });
    children.into_iter().try_for_each(|child| read_modules(source_directory, child, modules))
}
