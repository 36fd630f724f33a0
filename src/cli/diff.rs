//! `diff`.

use std::path::PathBuf;

use clap::Args;
use serde_json::Value;

use super::{
    App, Done,
    output::{BAD, BOLD, CHANGED, GOOD, Output},
    replay::print_divergences,
    succeed_if,
};
use crate::{
    domains::{
        audit::operations::{Compare, Compared},
        common::operations::{Host, Operation},
    },
    engine::Relation,
    text::count,
};

#[derive(Args)]
#[command(after_help = "Examples:
  weftlog diff turn:t1^ turn:t1
  weftlog diff --against backup.jsonl
  weftlog diff --policy stricter.toml --projection relays")]
pub(super) struct Diff {
    #[command(flatten)]
    compare: Compare,
    /// Compare this ledger with another ledger or export
    #[arg(long, value_name = "LEDGER", conflicts_with_all = ["from", "policy", "topic"])]
    against: Option<PathBuf>,
}

impl Diff {
    pub(super) fn run(self, app: &mut App) -> Done {
        let compared = match &self.against {
            Some(path) => {
                let mut other = app.open(path)?;
                let diff = app.ledger()?.diff_against(&mut other, self.compare.projection)?;
                Compared { diff, verdicts: None }
            }
            None => self.compare.run(app)?,
        };
        let out = app.out();
        if out.is_json {
            out.json(&compared);
        } else {
            print(out, &compared.diff);
            compared
                .verdicts
                .iter()
                .for_each(|it| print_divergences(out, &it.divergences, &it.flips));
        }
        succeed_if(compared.diff.is_empty())
    }
}

pub(super) fn print(out: &mut Output, diff: &crate::engine::Diff) {
    let (diff, left_out) = diff.within_windows();
    for change in &diff.changes {
        let path = change["path"].as_str().unwrap_or_default();
        let (old, new) = (diff.before.pointer(path).unwrap_or(&Value::Null), &change["value"]);
        match change["op"].as_str() {
            Some("add") => out.styled(GOOD, format!("+ {path}  {}", brief(new))),
            Some("remove") => out.styled(BAD, format!("- {path}  {}", brief(old))),
            _ => out.styled(CHANGED, format!("~ {path}  {} → {}", brief(old), brief(new))),
        }
    }
    left_out.into_iter().for_each(|note| out.line(note));
    let first = diff.first_divergence.unwrap_or_default();
    let shared = count(first.previous().0, "event");
    let changes = count(diff.changes.len() as u64, "change");
    let sentence = match diff.relation {
        Some(Relation::Identical) => "The two ledgers are identical.".into(),
        Some(Relation::Prefix) => format!(
            "{changes}. This ledger is a prefix of the other, which goes on from event {first}."
        ),
        Some(Relation::Extension) => format!(
            "{changes}. The other ledger is a prefix of this one, which goes on from event {first}."
        ),
        Some(Relation::Forked) => {
            format!("{changes}. The ledgers forked at event {first}, after {shared} in common.")
        }
        Some(Relation::Unrelated) => {
            format!("{changes}. The ledgers are unrelated: they differ from event 1.")
        }
        None if diff.is_empty() => "No differences.".into(),
        None if diff.first_divergence.is_some() => {
            format!("{changes}; the two first part at event {first}.")
        }
        None => format!("{changes}."),
    };
    out.styled(BOLD, sentence);
}

fn brief(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, field)| !field.is_null());
            set.map(|(name, field)| format!("{name}={}", brief(field)))
                .collect::<Vec<_>>()
                .join(" ")
        }
        Value::String(text) if !text.is_empty() && !text.contains(' ') => text.clone(),
        other => other.to_string(),
    }
}
