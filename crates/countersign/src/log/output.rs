//! Tables and JSON for a terminal. Text from a log is escaped here.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
    sync::LazyLock,
};

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use approval_core::{Origin, Resolved, Timestamp, text::visible_line};
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Serialize;
use session_log::Error;
use unicode_width::UnicodeWidthStr;

use crate::diagnostics;

pub const DIM: Style = Style::new().dimmed();
/// A wider cell overflows its own line instead of widening the column.
const MAX_COLUMN_WIDTH: usize = 48;

pub fn open_stdout() -> impl Write {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// `text` in `style`, if standard output takes colour: a terminal does, unless NO_COLOR is set.
pub fn apply_style(style: Style, text: impl Display) -> String {
    static USES_COLOUR: LazyLock<bool> =
        LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
    if *USES_COLOUR { format!("{style}{text}{style:#}") } else { text.to_string() }
}

pub fn print_warning(message: &str) {
    diagnostics::print_error(&visible_line(message));
}

/// The error's message, followed by what the user can do about it.
pub fn describe_error(error: &Error) -> String {
    let advice = match error {
        Error::Damaged { .. } => "; restore the log from a copy, or move it away to start afresh",
        Error::NotALog { .. } => "; give the path of a session log",
        Error::UnsupportedVersion { .. } => "; open it with a newer release",
        Error::Changed(_) => "; run the command again",
        Error::Io { .. } => "; check the path, its permissions and the disk",
        _ => "",
    };
    approval_audit::format_error(error) + advice
}

/// Prints a warning for each error, in a stable order, and returns the messages.
pub fn report_errors(errors: &[Error]) -> Vec<String> {
    errors.iter().map(describe_error).sorted().inspect(|message| print_warning(message)).collect()
}

/// `value` as one line of JSON. JSON permits some controls and direction marks unescaped; they are
/// escaped too, which changes nothing for a parser.
pub fn format_json_line(value: &impl Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string(value)?;
    if visible_line(&text) == text {
        return Ok(text + "\n");
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.split_inclusive(|_| true) {
        if visible_line(character) == character {
            escaped.push_str(character);
        } else {
            escaped.extend(character.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    Ok(escaped + "\n")
}

/// To the second, in the local time zone.
pub fn format_time(time: Timestamp) -> String {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    match jiff::Timestamp::from_millisecond(time.0) {
        Ok(time) => ZONE.to_datetime(time).strftime("%F %T").to_string(),
        Err(_) => time.0.to_string(),
    }
}

/// A session's setting and its origin.
pub fn format_setting(setting: Option<Resolved<impl Display>>) -> String {
    let Some(Resolved { value, origin }) = setting else { return "unknown (damaged)".to_owned() };
    let origin = match origin {
        Origin::Grant => "one call",
        Origin::OwnSwitch => "own switch",
        Origin::Delegation | Origin::Seed => "inherited",
        Origin::Default => "default",
    };
    format!("{value} ({origin})")
}

pub fn format_count(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Writes `rows` in aligned columns, under `titles` if there are any. Numbers are right-aligned.
pub fn write_table<const N: usize>(
    output: &mut impl Write,
    titles: Option<[&str; N]>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows: Vec<[String; N]> =
        rows.into_iter().map(|row| row.map(|cell| visible_line(&cell).into_owned())).collect();
    let titles = titles.map(|titles| titles.map(str::to_owned));
    let columns: [(usize, bool); N] = std::array::from_fn(|index| {
        let widths = titles.iter().chain(&rows).map(|row| row[index].width());
        let width = widths.filter(|width| *width <= MAX_COLUMN_WIDTH).max().unwrap_or(0);
        (width, rows.iter().all(|row| row[index].bytes().all(|byte| byte.is_ascii_digit())))
    });
    let format_row = |row: &[String; N]| {
        let cells = row.iter().zip(columns).map(|(cell, (width, is_number))| {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if is_number { format!("{padding}{cell}  ") } else { format!("{cell}{padding}  ") }
        });
        cells.collect::<String>().trim_end().to_owned()
    };
    if let Some(titles) = &titles {
        writeln!(output, "{}", apply_style(DIM, format_row(titles)))?;
    }
    rows.iter().try_for_each(|row| writeln!(output, "{}", format_row(row)))
}
