//! Projections as rows that can be compared: a row is one counter, one setting or one record.

use maud::{Markup, html};
use serde_json::{Map, Value};

use super::parts;
use crate::{engine::Diff, text::escape};

/// Each projection of `weftlog show`, with its rows by name.
pub(super) fn projections(all: &Value) -> impl Iterator<Item = (&str, Map<String, Value>)> {
    all.as_object()
        .into_iter()
        .flatten()
        .map(|(name, projection)| (name.as_str(), rows(projection)))
}

fn rows(projection: &Value) -> Map<String, Value> {
    let mut rows = Map::new();
    for (name, value) in projection.as_object().into_iter().flatten() {
        match value.as_object() {
            Some(items) => {
                rows.extend(items.iter().map(|(id, item)| (format!("{name} {id}"), item.clone())))
            }
            None => drop(rows.insert(name.clone(), value.clone())),
        }
    }
    rows
}

pub(super) fn label(name: &str) -> Markup {
    match name.split_once(' ') {
        Some(("recent", id)) if id.parse::<u64>().is_ok() => html! { "from event " (id) },
        Some((list, id)) => html! { (list.replace('_', " ")) ": " (escape::html(id)) },
        None => html! { (name.replace('_', " ")) },
    }
}

/// A row's value. In a record, the fields that differ from `other`'s are marked.
pub(super) fn cell(value: Option<&Value>, other: Option<&Value>) -> Markup {
    match value {
        None => html! { span.dim { "–" } },
        Some(Value::Object(fields)) => html! {
            span.record {
                @for (name, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
                    span.differs[other.is_some_and(|other| other[name] != *field)] {
                        span.dim { (escape::html(&name.replace('_', " "))) }
                        " " (parts::value(field))
                    }
                    " "
                }
            }
        },
        Some(scalar) => parts::value(scalar),
    }
}

/// The two states of a diff, with what is the same in both folded away.
pub(super) fn side_by_side(diff: &Diff, left: &Markup, right: &Markup) -> Markup {
    let (diff, left_out) = diff.within_windows();
    let (mut tables, mut same) = (Vec::new(), Vec::new());
    for (name, before) in projections(&diff.before) {
        let after = rows(&diff.after[name]);
        let names = before.keys().chain(after.keys().filter(|name| !before.contains_key(*name)));
        let (kept, changed): (Vec<_>, Vec<_>) =
            names.partition(|name| before.get(*name) == after.get(*name));
        if changed.is_empty() {
            same.push(name);
            continue;
        }
        let row = |name: &String| {
            let (old, new) = (before.get(name), after.get(name));
            html! {
                tr {
                    th scope="row" { (label(name)) }
                    td.old[old.is_some() && old != new] { (cell(old, new)) }
                    td.new[new.is_some() && old != new] { (cell(new, old)) }
                }
            }
        };
        tables.push(html! {
            section.card.flush.sides {
                table {
                    thead { tr { th { h3 { (name) } } th { (left) } th { (right) } } }
                    tbody { @for name in changed { (row(name)) } }
                }
                @if !kept.is_empty() {
                    details {
                        summary { (parts::count(kept.len() as u64, "unchanged row")) }
                        table { tbody { @for name in kept { (row(name)) } } }
                    }
                }
            }
        });
    }
    html! {
        @for table in tables { (table) }
        @if let Some(note) = left_out { p.dim { (note) } }
        @if !same.is_empty() { p.dim { "The same in both: " (same.join(", ")) "." } }
    }
}
