//! The public API of each library crate, as its source declares it.

use super::{library::Library, source::Item};
use crate::page::{Page, format_code};

/// The crate whose API is in `api.md` itself.
pub(super) const CORE_CRATE: &str = "approval-core";

/// The pages by file name: `api.md`, which also lists the others, and one for each other crate.
pub(super) fn build_pages(libraries: &[Library]) -> Vec<(String, Page)> {
    let get_file_name = |library: &Library| match library.name.as_str() {
        CORE_CRATE => "api.md".to_owned(),
        name => format!("api-{name}.md"),
    };
    let build_page = |library: &Library| {
        let mut page =
            Page::new(&format!("API of `{}`", library.name), format!("{}.", library.description));
        if library.name == CORE_CRATE {
            let rows = libraries.iter().map(|other| {
                [format!("[`{}`]({})", other.name, get_file_name(other)), other.description.clone()]
            });
            page.add_table(["Library", "Purpose"], rows);
        }
        describe_exports(&mut page, library);
        (get_file_name(library), page)
    };
    libraries.iter().map(build_page).collect()
}

fn describe_exports(page: &mut Page, library: &Library) {
    page.add_paragraph(format!(
        "`cargo doc --open -p {}` also shows examples and trait implementations.",
        library.name
    ));
    page.add_heading(2, "Items");
    let mut defined_elsewhere = Vec::new();
    for export in library.list_exports() {
        match &export.item {
            Some(item) => describe_item(page, &library.name, &export.path, item),
            None => defined_elsewhere.push(format_code(export.path)),
        }
    }
    if !defined_elsewhere.is_empty() {
        page.add_heading(2, "Re-exports and macro-generated types");
        page.add_paragraph(defined_elsewhere.join(", "));
    }
}

fn describe_item(page: &mut Page, crate_name: &str, path: &str, item: &Item) {
    // The signature of a type with members says no more than a heading can.
    match item.signature.strip_suffix(&format!(" {}", item.name)) {
        Some(keyword) if !keyword.contains(' ') => {
            page.add_heading(3, format_code(format!("{keyword} {path}")))
        }
        _ => {
            page.add_heading(3, format_code(path));
            page.add_code_block("rust", &item.signature);
        }
    }
    page.add_docs(format!("{crate_name}: {path}"), Some(&item.docs));
    let build_row = |member: &Item| {
        let docs =
            page.render_docs(format!("{crate_name}: {path}::{}", member.name), Some(&member.docs));
        [format_code(&member.signature), docs]
    };
    let rows: Vec<_> = item.members.iter().map(build_row).collect();
    page.add_table(["Member", "Meaning"], rows);
}
