//! `query` and `actions`.

use std::time::Duration;

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    App, Done,
    output::{BAD, BOLD, Output, PLAIN, note, plain, shortened},
};
use crate::{
    domains::{
        audit::{
            Action, Query,
            operations::{ListActions, Selection, each_action, require_topic_or_log},
        },
        common::{Row, describe, operations::Host},
    },
    text::escape,
};

const CSV_COLUMNS: [&str; 15] = [
    "seq",
    "recorded_at",
    "at",
    "kind",
    "source",
    "sender",
    "to",
    "room",
    "turn",
    "command",
    "code",
    "body",
    "hash",
    "topic",
    "version",
];
/// A table is for looking through; `jsonl` and `csv` have whole texts.
const DETAIL_COLUMNS_MAX: usize = 240;
/// Columns are aligned within this many rows, which bounds memory.
const TABLE_ROWS_MAX: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Table,
    Jsonl,
    Csv,
    /// One array, which `--json` selects
    #[value(skip)]
    Array,
}

#[derive(Args)]
struct Formatting {
    /// How to print the rows [default: table]
    #[arg(long, value_enum)]
    format: Option<Format>,
}

impl Formatting {
    fn resolve(self, app: &App) -> Format {
        if app.globals.json { Format::Array } else { self.format.unwrap_or_default() }
    }
}

/// Prints rows as they come, in any format but a table.
struct Stream {
    format: Format,
    columns: &'static [&'static str],
    rows: u64,
}

impl Stream {
    fn start(out: &mut Output, format: Format, columns: &'static [&'static str]) -> Self {
        if format == Format::Csv {
            out.csv(columns);
        }
        Self { format, columns, rows: 0 }
    }

    fn push(&mut self, out: &mut Output, row: &impl Serialize) {
        match self.format {
            Format::Csv => {
                let row = json!(row);
                out.csv(self.columns.iter().map(|column| plain(&row[column])))
            }
            Format::Array => {
                out.raw(&format!("{}{}", if self.rows == 0 { "[" } else { "," }, escape::json(row)))
            }
            Format::Jsonl | Format::Table => out.json(row),
        }
        self.rows += 1;
    }

    fn finish(self, out: &mut Output) {
        if self.format == Format::Array {
            out.raw(if self.rows == 0 { "[]\n" } else { "]\n" });
        }
    }
}

/// List events, oldest first
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog query --kind relay --since yesterday
  weftlog query --sender @alice:example.org --grep '(?i)deploy' --format csv
  weftlog query --since head~20 --follow")]
pub(super) struct Find {
    /// Of this kind, or of this family: `nonce` matches `nonce.issued`; may be repeated
    #[arg(long, value_delimiter = ',')]
    kind: Vec<String>,
    /// From this sender
    #[arg(long, allow_hyphen_values = true)]
    sender: Option<String>,
    /// Notes of this topic
    #[arg(long, allow_hyphen_values = true)]
    topic: Option<String>,
    /// Within this turn
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// With text that matches this regular expression
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Stop after this many
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print only how many there are
    #[arg(long, conflicts_with = "follow")]
    count: bool,
    /// Keep printing events as they are appended
    #[arg(long, conflicts_with = "until")]
    follow: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    formatting: Formatting,
}

impl Find {
    pub(super) fn run(self, app: &mut App) -> Done {
        require_topic_or_log(app, "query", self.topic.as_deref())?;
        let (query, format) = (self.selection.query(app)?, self.formatting.resolve(app));
        let mut query = Query {
            kinds: self.kind,
            sender: self.sender,
            topic: self.topic,
            turn: self.turn,
            grep: self.grep,
            ..query
        };
        // An array that never ends is of no use to a reader.
        let format = if self.follow && format == Format::Array { Format::Jsonl } else { format };
        let (limit, mut found, mut stream) = (self.limit.unwrap_or(u64::MAX), 0, None);
        let (ledger, out) = app.ledger_and_out()?;
        if !self.count {
            ledger.progress = Box::new(|_, _| ());
        }
        loop {
            let mut rows = ledger.query(&query)?;
            query.after = query.after.max(rows.last_seq());
            if !self.count {
                stream.get_or_insert_with(|| Stream::start(out, format, &CSV_COLUMNS));
            }
            while found < limit
                && !out.is_closed()
                && let Some(row) = rows.next()
            {
                match (row?, &mut stream) {
                    (_, None) => {}
                    (row, Some(_)) if format == Format::Table => print_row(out, &row, found == 0),
                    (row, Some(stream)) if format == Format::Csv => {
                        stream.push(out, &csv_fields(&row))
                    }
                    (row, Some(stream)) => stream.push(out, &row),
                }
                found += 1;
            }
            ledger.release();
            out.flush();
            if !self.follow || found == limit || out.is_closed() {
                break;
            }
            // A position relative to the head must not move on with it.
            query.since = query.since.filter(|since| {
                matches!(
                    since,
                    crate::domains::audit::Position::Time(_)
                        | crate::domains::audit::Position::Seq(_)
                )
            });
            ledger.wait_for_head(query.after, Duration::MAX)?;
        }
        if found == 0 && query.topic.is_some_and(|topic| topic.contains('*')) {
            note(
                "note: --topic takes one whole name, with no wildcard; `weftlog show topics` lists them",
            );
        }
        match stream {
            Some(stream) => stream.finish(app.out()),
            None => app.out().line(found),
        }
        Ok(())
    }
}

/// CSV has one column for text, whatever the event calls it.
fn csv_fields(row: &Row) -> Value {
    let mut json = row.to_json();
    json["body"] = json!(row.text());
    json
}

/// An action with its lists as text, for a spreadsheet.
pub(super) fn flat(mut action: Value) -> Value {
    for name in ["approvers", "rules"] {
        let items: Vec<String> = action[name].as_array().into_iter().flatten().map(plain).collect();
        action[name] = items.join(", ").into();
    }
    action
}

fn print_row(out: &mut Output, row: &Row, is_first: bool) {
    if is_first {
        out.styled(BOLD, format!("{:>7}  {:<19}  {:<20}  DETAIL", "SEQ", "AT (UTC)", "KIND"));
    }
    let (at, detail) =
        (row.event().at().utc().naive_utc(), shortened(&describe::event(row), DETAIL_COLUMNS_MAX));
    let line = format!("{:>7}  {:.19}  {:<20}  {detail}", row.seq(), at.to_string(), row.kind());
    out.styled(if row.code().is_some() { BAD } else { PLAIN }, line);
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  weftlog actions --since 2026-03-01 --format csv > actions.csv"
)]
pub(super) struct Actions {
    #[command(flatten)]
    operation: ListActions,
    #[command(flatten)]
    formatting: Formatting,
}

impl Actions {
    pub(super) fn run(self, app: &mut App) -> Done {
        const SHOWN: [&str; 9] = [
            "id",
            "accepted_at",
            "command",
            "route",
            "asker",
            "approver",
            "confirmer",
            "result",
            "entered_by",
        ];
        let (query, format) = (self.operation.selection.query(app)?, self.formatting.resolve(app));
        let running = app.running_commands()?;
        let (ledger, out) = app.ledger_and_out()?;
        let mut stream = Stream::start(out, format, &Action::COLUMNS);
        let mut table = vec![SHOWN.map(str::to_uppercase).to_vec()];
        each_action(ledger, &running, (&query, self.operation.has_calls(&query)), |mut action| {
            if let Some(reason) = action.drop_reason.filter(|_| format == Format::Table) {
                action.result += &format!(" ({reason})");
            }
            let approvers: Vec<&str> = action.approvers.iter().map(|it| it.as_str()).collect();
            let (approvers, mut action) = (approvers.join(", "), json!(action));
            match format {
                Format::Table if !approvers.is_empty() => action["approver"] = approvers.into(),
                Format::Csv => action = flat(action),
                _ => {}
            }
            if format != Format::Table {
                stream.push(out, &action);
                return Ok(());
            }
            if action["proposed_by_agent"] == true {
                action["asker"] = format!("the agent, citing {}", plain(&action["asker"])).into();
            }
            // A call that rules let through was in no room.
            if action["entered_by"].is_null() && !action["room"].is_null() {
                action["entered_by"] = "the chat".into();
            }
            if table.len() > TABLE_ROWS_MAX {
                out.table("", &table);
                table.truncate(1);
            }
            table.push(SHOWN.iter().map(|column| plain(&action[column])).collect());
            Ok(())
        })?;
        if format == Format::Table {
            app.out().table("", &table)
        } else {
            stream.finish(app.out())
        }
        Ok(())
    }
}
