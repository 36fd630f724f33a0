//! `report`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{
    Done,
    app::App,
    output::{BAD, BOLD, GOOD, Output, note, plain, shortened},
    proofs::read_keys,
    query::flat,
    succeed_if,
};
use crate::{
    domains::{
        audit::{
            Action,
            report::{self, MakeReport},
        },
        common::operations::{Host, Operation},
    },
    engine::OutputFile,
    server::console,
};

/// A terminal is for looking through. The other forms have whole texts.
const CELL_COLUMNS_MAX: usize = 80;
const LAST_CELL_COLUMNS_MAX: usize = 2000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    /// A row for each action, with its exceptions
    Csv,
}

#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:
  weftlog report --since 2026-01-01 --until 2026-04-01 --match deploy --param env=prod
  weftlog report --since 2026-01-01 --checkpoint april.txt --key ledger.vkey --html q1.html
  weftlog report --format csv > actions.csv")]
pub(super) struct Report {
    #[command(flatten)]
    operation: MakeReport,
    /// How to print it
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Also write it as a page that stands alone and prints
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Report {
    pub(super) fn run(mut self, app: &mut App) -> Done {
        read_keys(app, &mut self.operation.anchoring)?;
        let report = self.operation.run(app)?;
        if let Some(path) = &self.html {
            let ledger = app.ledger()?;
            // The file may be a pipe with a slow reader.
            ledger.release();
            OutputFile::write(path, &ledger.dir, console::report_file(&report).as_bytes())?;
        }
        match app.out() {
            out if out.is_json => out.json(&report),
            out if self.format == Format::Csv => print_csv(out, &report),
            out => print_text(out, &report),
        }
        succeed_if(report.ok)
    }
}

fn print_csv(out: &mut Output, report: &report::Report) {
    out.csv(Action::COLUMNS.iter().chain(&["exceptions"]));
    for action in &report.rows {
        let fields = flat(json!(action));
        out.csv(
            Action::COLUMNS
                .iter()
                .map(|name| plain(&fields[name]))
                .chain([report.kinds_of(action.seq).join(" ")]),
        );
    }
    out.flush();
    note(&report.finding());
}

fn print_text(out: &mut Output, report: &report::Report) {
    out.styled(BOLD, format!("{}, as of {}", report.scope, report.made_at));
    out.styled(if report.ok { GOOD } else { BAD }, report.finding());
    for report::Section { title, columns, rows, if_empty } in report.sections() {
        out.line("");
        out.styled(BOLD, title);
        let cut = |(index, cell): (usize, &String)| {
            shortened(
                cell,
                if index + 1 < columns.len() { CELL_COLUMNS_MAX } else { LAST_CELL_COLUMNS_MAX },
            )
        };
        match (columns, &rows[..]) {
            (_, []) => out.line(format!("  {if_empty}")),
            ([], _) => rows.iter().flatten().for_each(|line| out.line(format!("  {line}"))),
            _ => {
                let heading = columns.iter().map(|it| it.to_uppercase()).collect();
                let rows = rows.iter().map(|row| row.iter().enumerate().map(cut).collect());
                out.table("  ", &Vec::from_iter([heading].into_iter().chain(rows)));
            }
        }
    }
    if let Some((checkpoint, _)) = report.checkpoint() {
        out.line("");
        out.styled(BOLD, "Checkpoint");
        checkpoint.lines().for_each(|line| out.line(format!("  {line}").trim_end()));
    }
}
