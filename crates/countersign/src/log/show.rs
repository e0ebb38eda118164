//! `countersign log show`.

use std::{
    collections::HashMap,
    io::{self, Write},
    mem,
    process::ExitCode,
    time::Duration,
};

use anstyle::{AnsiColor, Style};
use approval_audit::{AuditReader, RequestRecord, RequestStatus, SessionSummary};
use approval_core::{Decider, Origin, Outcome, Seq, text::visible_line};
use itertools::Itertools;

use super::{
    output::{self, DIM, apply_style},
    source::LogSource,
};
use crate::{app::App, platform};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

/// Show a session's requests, how each was decided, and why
#[derive(clap::Args)]
pub struct Args {
    /// A session's id or the start of it, or a log file, dsh's too
    #[arg(value_name = "SESSION|FILE")]
    session: String,
    /// Keep showing requests as they are logged
    #[arg(long, short)]
    follow: bool,
    /// Also show the tool calls that the host decided itself
    #[arg(long)]
    observed: bool,
    /// Print one JSON object for each request, a line each
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, app: &App, source: &LogSource) -> anyhow::Result<ExitCode> {
    let location = source.resolve_log(&args.session)?;
    let mut reader = AuditReader::open(&source.store, &location)?;
    let mut stdout = output::open_stdout();
    let mut formatter = EntryFormatter { args: &args, printed: HashMap::new(), hidden_count: 0 };

    let (mut entries, mut result) = formatter.read_entries(&mut reader)?;
    if !args.json {
        let summary = reader.summarize_session(app.settings.policy());
        write_summary(&mut stdout, summary, formatter.hidden_count)?;
        if entries.is_empty() && !args.follow {
            let qualifier = if result.is_ok() { "" } else { " before the damage" };
            writeln!(stdout, "\nIt has no requests{qualifier}.")?;
        } else {
            let titles = format!("{:19}  {:12}  {:6}  ACTION", "TIME", "OUTCOME", "BY");
            writeln!(stdout, "\n{}", apply_style(DIM, titles))?;
        }
    }
    loop {
        entries.iter().try_for_each(|entry| stdout.write_all(entry.as_bytes()))?;
        stdout.flush()?;
        result?;
        if !args.follow || platform::wait_for_stdout_close(FOLLOW_INTERVAL) {
            return Ok(ExitCode::SUCCESS);
        }
        (entries, result) = formatter.read_entries(&mut reader)?;
    }
}

struct EntryFormatter<'a> {
    args: &'a Args,
    /// The state in which each open record was last printed.
    printed: HashMap<Seq, (RequestStatus, Option<Decider>)>,
    /// Observed calls that were not printed.
    hidden_count: u64,
}

impl EntryFormatter<'_> {
    /// The text of each record that is new or has changed, in the order asked, and whether the log
    /// could be read to its end.
    fn read_entries(
        &mut self,
        reader: &mut AuditReader,
    ) -> anyhow::Result<(Vec<String>, Result<(), session_log::Error>)> {
        let get_state = |record: &RequestRecord| (record.status, record.decider());
        let (printed, mut entries) = (mem::take(&mut self.printed), Vec::new());
        let result = reader.visit_records(|record| {
            if record.status == RequestStatus::Observed && !self.args.observed {
                self.hidden_count += 1;
            } else if printed.get(&record.seq) != Some(&get_state(record)) {
                let text = match self.args.json {
                    true => output::format_json_line(record),
                    false => Ok(format_entry(record)),
                };
                entries.push((record.seq, text));
            }
        });
        self.printed
            .extend(reader.list_open_records().map(|record| (record.seq, get_state(record))));
        entries.sort_by_key(|(seq, _)| *seq);
        Ok((entries.into_iter().map(|(_, text)| text).try_collect()?, result))
    }
}

fn write_summary(
    writer: &mut impl Write,
    summary: SessionSummary,
    hidden_count: u64,
) -> io::Result<()> {
    let auto = summary.auto.filter(|auto| auto.origin != Origin::Default);
    let observed = format!("{}; --observed lists them", output::format_count(hidden_count, "call"));
    let rows = [
        ("Session", Some(summary.id.to_string() + if summary.live { " (live)" } else { "" })),
        ("Parent", summary.parent.map(|id| id.to_string())),
        ("Agent", summary.agent),
        ("Workspace", summary.workspace),
        ("User", summary.user),
        ("Machine", summary.machine),
        ("Release", summary.release),
        ("Started", Some(output::format_time(summary.created_at))),
        ("Policy", Some(output::format_setting(summary.policy))),
        ("Auto", auto.is_some().then(|| output::format_setting(auto))),
        ("Sandbox", summary.sandbox.is_some().then(|| output::format_setting(summary.sandbox))),
        ("Observed", (hidden_count > 0).then_some(observed)),
        ("File", Some(summary.file)),
    ];
    let rows = rows.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    output::write_table(writer, None, rows)
}

/// The columns have fixed widths, since a followed log has no last row to measure.
fn format_entry(record: &RequestRecord) -> String {
    use RequestStatus::{Decided, Observed, Reviewing, Unfinished, Waiting};
    let style = match record.status {
        Decided(Outcome::AllowedOnce) => AnsiColor::Green.on_default(),
        Decided(Outcome::Rejected) => AnsiColor::Red.on_default(),
        Decided(Outcome::Unavailable) | Waiting => AnsiColor::Yellow.on_default(),
        Reviewing => AnsiColor::Blue.on_default(),
        Decided(Outcome::Cancelled) | Unfinished | Observed => Style::new(),
    };
    let mut text = format!(
        "{:19}  {}  {:6}  {}\n",
        output::format_time(record.time),
        apply_style(style, format_args!("{:12}", record.status.as_str())),
        record.decider().map_or("-", Decider::as_str),
        visible_line(&record.format_summary()),
    );
    for note in list_notes(record).iter().filter(|note| !note.trim().is_empty()) {
        text += &format!("{:43}{}\n", "", apply_style(DIM, visible_line(note.trim_matches(' '))));
    }
    text
}

fn list_notes(record: &RequestRecord) -> Vec<String> {
    let explanation = record.explain_status();
    let overridden_review = record.review.as_ref().filter(|_| explanation.badge.is_none());
    let mut notes = vec![format!("{} {}", explanation.badge.unwrap_or_default(), explanation.text)];
    notes.extend(
        overridden_review
            .map(|review| format!("earlier review: {} {}", review.badge(), review.explanation())),
    );
    for lookup in record.review.iter().flat_map(|review| &review.lookups) {
        notes.push(format!("{} {}: {}", lookup.tool, lookup.path, lookup.summary));
    }
    for shadow in record.referrals.iter().filter_map(|referral| referral.shadow) {
        notes.push(format!("shadow mode held back: {} by {}", shadow.outcome, shadow.by));
    }
    if let Some(id) = record.decided().and_then(|decided| decided.precedent.as_ref()) {
        let source = record.precedent.as_ref();
        let source =
            source.map(|link| format!(" at {}: {}", output::format_time(link.time), link.summary));
        notes.push(format!("precedent from the review of {id}{}", source.unwrap_or_default()));
    }
    if let Some(responder) = record.responder() {
        let name = responder.name.as_ref().map(|name| format!(" by {name}")).unwrap_or_default();
        notes.push(format!("answered{name} via {}", responder.via));
    }
    notes.extend(record.feedback().map(|feedback| format!("feedback: {feedback}")));
    notes.extend(
        record.host_mode.as_ref().map(|mode| format!("decided by the host in mode {mode}")),
    );
    notes
}
