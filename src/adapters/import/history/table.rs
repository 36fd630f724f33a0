//! History in CSV or JSON Lines.

use std::path::Path;

use serde_json::{Map, Value};

use super::{
    HistoryOptions, Imported, Item, Visit,
    identity::{self, Namer},
    skip,
};
use crate::{
    Error, Result,
    adapters::import::{
        columns::Columns,
        json,
        row::Row,
        rows::{Layout, Rows},
        source::Source,
    },
    domains::notes::Content,
    text::excerpt::quoted,
};

const OWN_FIELDS: [&str; 9] =
    ["kind", "sender", "body", "to", "room", "at", "key", "topic", "data"];

pub(super) fn each(
    source: &Source,
    layout: &Layout,
    options: &HistoryOptions,
    visit: Visit,
) -> Result<()> {
    let mut rows = Rows::open(source, &options.file, layout.clone())?;
    let mut namer = Namer::new(source)?;
    // Rows with no time have only their senders and the file's name to tell them from another's.
    let file_name = Path::new(source.name()).file_stem().unwrap_or_default().to_string_lossy();
    while let Some((line, mut row)) = rows.next()? {
        if row.kind.as_deref().is_some_and(|kind| kind != "message") {
            visit(Item::Skipped(skip::SYSTEM))?;
            continue;
        }
        row.room = options.room.clone().or(row.room);
        let mut entry = rows.entry(line, row)?;
        let Content::Message(message) = &entry.content else { continue };
        let id = match (entry.key.take(), entry.at) {
            (Some(key), _) => identity::id("key", &[&key]),
            (None, Some(at)) => namer.dated(message, at)?,
            (None, None) => namer.undated(message, &file_name),
        };
        visit(Item::Message(Imported { id, entry }))?;
    }
    Ok(())
}

/// Another tool's JSON Lines have other names and more fields, so they are read as columns are.
pub(super) fn row_from_json(line: &str) -> Result<Row> {
    let fields: Map<String, Value> = json::object(line)?;
    if fields.keys().all(|name| OWN_FIELDS.contains(&name.as_str())) {
        return Row::from_json(line);
    }
    let (names, values): (Vec<_>, Vec<_>) =
        fields.into_iter().filter(|(_, value)| !value.is_null()).unzip();
    let columns = Columns::new(&names);
    columns.check()?;
    let cells = values.into_iter().enumerate().map(|(place, value)| match value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ if !columns.is_read(place) => Ok(String::new()),
        _ if names[place] == "data" => Ok(value.to_string()),
        _ => Err(Error::Invalid(format!("{} is not text", quoted(&names[place])))),
    });
    columns.row(cells.collect::<Result<_>>()?)
}
