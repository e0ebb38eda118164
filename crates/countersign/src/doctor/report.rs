//! Prints each result of `doctor` immediately, since the judge may be slow.

use std::{
    fmt::Display,
    io::{self, Write},
};

use approval_core::text;

#[derive(Default)]
pub struct Report {
    pub has_failure: bool,
}

impl Report {
    pub fn add_success(&self, subject: &str, finding: impl Display) {
        print_finding("ok", subject, finding);
    }

    /// Something that works, but that the user may not expect.
    pub fn add_note(&self, subject: &str, finding: impl Display) {
        print_finding("note", subject, finding);
    }

    pub fn add_failure(&mut self, subject: &str, finding: impl Display, fix: impl Display) {
        self.has_failure = true;
        print_finding("FAIL", subject, format_args!("{finding:#}\nfix: {fix}"));
    }
}

fn print_finding(status: &str, subject: &str, finding: impl Display) {
    let finding = finding.to_string();
    let finding =
        text::visible(&secret_detector::mask(&finding)).replace('\n', &format!("\n{:18}", ""));
    // The exit code is the verdict, so a closed pipe must not change it.
    if let Err(error) = writeln!(io::stdout(), "{status:<6}{subject:<12}{finding}") {
        tracing::debug!(%error, "cannot print a finding");
    }
}
