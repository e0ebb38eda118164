//! The pages that need no source files, one at a time, for any program.

use schemars::Schema;

use crate::{Error, cli, page::Page, settings};

/// The reference page of a command line. A command or option with no help is an error.
pub fn command_page(command: clap::Command) -> Result<String, Error> {
    finish_page(cli::build_page(command))
}

/// The reference page of a settings file. A key with no description is an error.
pub fn settings_page(schema: &Schema) -> Result<String, Error> {
    finish_page(settings::build_page(schema))
}

fn finish_page(page: Page) -> Result<String, Error> {
    match page.undocumented() {
        [] => Ok(page.into_text()),
        undocumented => Err(Error::Undocumented(undocumented.to_vec())),
    }
}
