//! `show`.

use clap::Args;
use serde_json::{Map, Value};

use super::{
    App, Done,
    output::{BOLD, Output, plain},
};
use crate::domains::{
    audit::operations as audit, common::operations::Operation, gate::BudgetReport,
};

#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:
  weftlog show budget
  weftlog show topic orders/7 --at yesterday
  weftlog show outbox --at turn:t1
  weftlog show --at '2026-03-04 10:00' --json")]
pub(super) struct Show {
    #[command(flatten)]
    operation: audit::Show,
}

impl Show {
    pub(super) fn run(self, app: &mut App) -> Done {
        let audit::Projections(state) = self.operation.run(app)?;
        match (&state, app.out()) {
            (Value::Object(fields), out) if !out.is_json => print_fields(out, "", fields),
            (_, out) => out.json(&state),
        }
        Ok(())
    }
}

fn print_fields(out: &mut Output, indent: &str, fields: &Map<String, Value>) {
    let width = fields.keys().map(String::len).max().unwrap_or(0);
    let deeper = format!("{indent}  ");
    for (name, value) in fields {
        let text = match value {
            Value::Object(inner) if !inner.is_empty() => {
                out.styled(BOLD, format!("{indent}{name}"));
                match as_table(inner) {
                    Some(rows) => out.table(&deeper, &rows),
                    None => print_fields(out, &deeper, inner),
                }
                continue;
            }
            Value::Object(_) => String::new(),
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
            scalar => plain(scalar),
        };
        out.line(format!("{indent}{name:<width$}  {}", if text.is_empty() { "-" } else { &text }));
    }
}

/// Objects that are keyed by a number or an id, and so all have the same fields.
fn as_table(items: &Map<String, Value>) -> Option<Vec<Vec<String>>> {
    let (key, first) = items.iter().next()?;
    let columns: Vec<&String> =
        first.as_object().filter(|_| key.ends_with(|c: char| c.is_ascii_digit()))?.keys().collect();
    let heading = ["ID".into()]
        .into_iter()
        .chain(columns.iter().map(|column| column.to_uppercase()))
        .collect();
    let row = |(key, item): (&String, &Value)| {
        let fields = item.as_object().filter(|fields| fields.keys().eq(columns.iter().copied()))?;
        Some([key.clone()].into_iter().chain(fields.values().map(plain)).collect())
    };
    [Some(heading)].into_iter().chain(items.iter().map(row)).collect()
}

pub(super) fn budget_line(budget: &BudgetReport) -> String {
    format!(
        "turns {}/{}, relays this turn {}/{}, narrations today {}/{}",
        budget.turns_used,
        budget.turns_max,
        budget.relays_this_turn,
        budget.relays_max_per_turn,
        budget.narrations_today,
        budget.narrations_max_per_day
    )
}
