//! `repair`.

use std::{path::PathBuf, time::Duration};

use clap::Args;

use super::{
    App, Done,
    output::{BAD, CHANGED, GOOD, Output},
    succeed_if,
};
use crate::{
    domains::common::{Weftlog, describe},
    engine::{self, Seq, Stretch, repair_ledger},
};

/// Follows a report of damage.
pub(super) const HINT: &str =
    "`weftlog repair --output DIR` saves what a damaged ledger's directory still holds.";

/// Salvage a damaged ledger into a new directory, and say what is missing
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog repair --output repaired
  weftlog repair --ledger damaged --output repaired --json

The damaged ledger is only read. Exit 1 means that something acknowledged is, or may be, missing.")]
pub(super) struct Repair {
    /// Where to make the new ledger
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Repair {
    pub(super) fn run(self, app: &mut App) -> Done {
        let timeout = Duration::from_secs(app.globals.lock_timeout);
        let report =
            repair_ledger::<Weftlog>(&app.existing_path()?, &self.output, timeout, app.progress())?;
        let out = app.out();
        if out.is_json {
            out.json(&report);
        } else {
            print(out, &report);
        }
        succeed_if(report.ok)
    }
}

fn print(out: &mut Output, report: &engine::Repair) {
    let recovered = events(&[Stretch { first: Seq(1), last: report.recovered }]);
    match &report.ledger {
        Some(path) if report.ok => {
            out.styled(GOOD, format!("Recovered {recovered} to {path}. Nothing is missing."));
        }
        Some(path) => out.line(format!("Recovered {recovered} to {path}.")),
        None => out.styled(BAD, "No ledger was made, since the chain's first event is lost."),
    }
    if !report.missing.is_empty() {
        out.styled(BAD, format!("MISSING: {}.", events(&report.missing)));
    }
    if let Some(file) = &report.stranded_file {
        let stranded = events(&report.stranded);
        out.styled(CHANGED, format!("Cut off from the chain, and saved in {file}: {stranded}."));
    }
    if report.acknowledged.is_none() {
        let cause = "the journal and the head file are both unreadable";
        out.styled(BAD, format!("Later events may be missing: {cause}."));
    }
    if !report.without_text.is_empty() {
        let events = describe::numbers(&report.without_text);
        let sentence = "and so is any record of its erasure. The new ledger records one";
        out.styled(CHANGED, format!("The text of {events} is gone, {sentence}."));
    }
    report.problems.iter().for_each(|problem| out.styled(BAD, format!("FAILED: {problem}")));
    report.notes.iter().for_each(|note| out.line(note));
    if report.has_new_key {
        out.styled(CHANGED, "The old keys are damaged, so it has a new signing key.");
    }
    if report.ledger.is_some() {
        out.line("Its first write voids open echoes, nonces and cards. It has no server tokens.");
    }
}

/// Such as `events 3 to 9, 12`.
fn events(stretches: &[Stretch]) -> String {
    let name = |&Stretch { first, last }: &Stretch| {
        if first == last { first.to_string() } else { format!("{first} to {last}") }
    };
    let is_one = matches!(stretches, [only] if only.first == only.last);
    let names: Vec<String> = stretches.iter().map(name).collect();
    format!("{} {}", if is_one { "event" } else { "events" }, names.join(", "))
}
