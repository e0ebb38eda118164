//! Error messages and `tracing` output on standard error, with credentials masked.

use std::{
    env,
    io::{self, Write},
};

use approval_core::text;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

const FILTER_VARIABLE: &str = "COUNTERSIGN_LOG";

/// Libraries whose debug events contain request bodies or headers.
const HTTP_TARGETS: [&str; 5] = ["genai", "h2", "hyper", "reqwest", "rustls"];

/// Prints `tracing` events if `--verbose` or `COUNTERSIGN_LOG` asks for them. Otherwise no
/// subscriber exists, and an event costs one atomic load.
pub fn install_subscriber(verbose: bool) {
    let directives = env::var(FILTER_VARIABLE).unwrap_or_default();
    let mut filter = match directives.trim() {
        "" if !verbose => return,
        "" => Targets::new(),
        // A project can set this variable, so an invalid value must not stop a hook.
        directives => directives.parse().unwrap_or_else(|error| {
            print_error(&format!("{FILTER_VARIABLE} is ignored: {error}"));
            Targets::new()
        }),
    };
    if verbose && filter.default_level().is_none_or(|level| level < Level::DEBUG) {
        filter = filter.with_default(Level::DEBUG);
    }
    let filter = filter.with_targets(HTTP_TARGETS.map(|target| (target, Level::WARN)));
    let output = fmt::layer().with_writer(|| MaskedStderr).log_internal_errors(false);
    tracing_subscriber::registry().with(filter).with(output).init();
}

/// Prints `message` after the program's name.
pub fn print_error(message: &str) {
    if let Err(error) = MaskedStderr.write_all(format!("countersign: {message}\n").as_bytes()) {
        tracing::debug!(%error, "cannot write to standard error");
    }
}

/// Each write is one whole message, so no credential is split across two.
struct MaskedStderr;

impl Write for MaskedStderr {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        let decoded = String::from_utf8_lossy(message);
        io::stderr().write_all(text::visible(&secret_detector::mask(&decoded)).as_bytes())?;
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
