//! A SQLite file for people who think in SQL: the events, the actions, and each projection.

use std::path::Path;

use rusqlite::{Connection, types::Value as Sql};
use serde_json::Value;

use super::{actions::Action, position::Position, query::Query};
use crate::{
    Result,
    domains::common::{Ledger, Record, Row},
    engine::{Seq, sql},
};

const TABLES: &str = "
    PRAGMA journal_mode = OFF;
    BEGIN;
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, recorded_at TEXT, at TEXT, kind TEXT, source TEXT, actor TEXT,
        cause INTEGER, sender TEXT, room TEXT, turn TEXT, command TEXT, code TEXT, body TEXT,
        hash TEXT, json TEXT
    );";
const COLUMNS: [&str; 14] = [
    "seq",
    "recorded_at",
    "at",
    "kind",
    "source",
    "actor",
    "cause",
    "sender",
    "room",
    "turn",
    "command",
    "code",
    "body",
    "hash",
];

impl Ledger {
    pub(super) fn write_sqlite(&mut self, path: &Path, with_text: bool) -> Result<Seq> {
        self.finish_any_purge()?;
        let head = self.head()?;
        let projections = self.show(None, Some(&head.into()))?;
        let database = sql(Connection::open(path))?;
        sql(database.execute_batch(TABLES))?;
        let through_head = Query { until: Some(Position::Seq(head.next())), ..Query::default() };
        for row in self.query(&through_head)? {
            let row = if with_text { row? } else { without_text(row?.record) };
            let mut fields = row.to_json();
            let json = Sql::Text(serde_json::to_string(&row).map_err(crate::Error::invalid)?);
            // One column holds the text, whatever the event calls it.
            fields["body"] = row.text().into();
            let cells = COLUMNS.iter().map(|name| cell(&fields[name])).chain([json]);
            insert(&database, "events", cells.collect())?;
        }
        sql(
            database.execute(&format!("CREATE TABLE actions ({})", Action::COLUMNS.join(", ")), [])
        )?;
        self.actions(&through_head, false, |action| {
            let action = serde_json::json!(action);
            insert(
                &database,
                "actions",
                Action::COLUMNS.iter().map(|name| cell(&action[name])).collect(),
            )
        })?;
        for (name, projection) in projections.as_object().into_iter().flatten() {
            sql(database
                .execute(&format!("CREATE TABLE [{name}] (path TEXT PRIMARY KEY, value)"), []))?;
            insert_leaves(&database, name, "", projection)?;
        }
        sql(database.execute_batch("CREATE INDEX events_by_kind ON events (kind); COMMIT"))?;
        sql(database.close().map_err(|(_, cause)| cause)).map(|()| head)
    }
}

fn without_text(mut record: Record) -> Row {
    record.texts.fill(None);
    Row::bare(record)
}

fn cell(value: &Value) -> Sql {
    match value {
        Value::Null => Sql::Null,
        Value::Bool(flag) => Sql::Integer((*flag).into()),
        Value::String(text) => Sql::Text(text.clone()),
        other => other.as_i64().map_or_else(|| Sql::Text(other.to_string()), Sql::Integer),
    }
}

fn insert(database: &Connection, table: &str, cells: Vec<Sql>) -> Result<()> {
    let statement = format!("INSERT INTO [{table}] VALUES ({})", vec!["?"; cells.len()].join(","));
    let mut statement = sql(database.prepare_cached(&statement))?;
    sql(statement.execute(rusqlite::params_from_iter(cells))).map(drop)
}

/// A row for each value, under its JSON Pointer.
fn insert_leaves(database: &Connection, table: &str, path: &str, value: &Value) -> Result<()> {
    let Value::Object(fields) = value else {
        return insert(database, table, vec![Sql::Text(path.into()), cell(value)]);
    };
    fields.iter().try_for_each(|(name, field)| {
        let name = name.replace('~', "~0").replace('/', "~1");
        insert_leaves(database, table, &format!("{path}/{name}"), field)
    })
}
