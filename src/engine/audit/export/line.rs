//! One event as a line of an export: its row, the bytes that were hashed, and its salted texts.

use std::collections::HashMap;

use serde_json::{Value, json, value::RawValue};

use crate::{
    Error, Result,
    engine::{
        id::{Hash, Salt},
        machine::Machine,
        record::{Record, Text},
    },
    text::json::{compact, is_rounded},
};

pub(crate) fn of<M: Machine>(record: &Record<M>) -> Value {
    let mut line = record.to_json(record.text());
    line["raw"] = hex::encode(&record.raw).into();
    line["texts"] = texts_of(record);
    line
}

pub(crate) fn texts_of<M: Machine>(record: &Record<M>) -> Value {
    let text = |text: &Text| json!({"salt": text.salt, "text": text.words});
    record.texts.iter().map(|slot| slot.as_ref().map(text)).collect()
}

/// The record with these bytes in hex, if these are its texts.
pub(crate) fn bare_record<M: Machine>(
    raw: &str,
    texts: &Value,
    previous: Hash,
) -> Result<Record<M>> {
    let raw = hex::decode(raw).map_err(|_| Error::damaged("`raw` is missing, or is not hex"))?;
    let text = |slot: &Value| match slot {
        Value::Null => Some(None),
        _ => Some(Some(Text {
            salt: Salt::from_hex(slot["salt"].as_str()?)?,
            words: slot["text"].as_str()?.into(),
        })),
    };
    let texts = texts.as_array().and_then(|slots| slots.iter().map(text).collect());
    let record = Record::from_raw(
        previous,
        raw,
        texts.ok_or_else(|| Error::damaged("`texts` is malformed"))?,
    )?;
    let seq = record.seq();
    if !record.texts_match() {
        return Err(Error::damaged(format!(
            "event {seq} has text that does not match its commitment"
        )));
    }
    Ok(record)
}

/// The record that a line stands for, if all its readable fields are what `raw` and `texts` give.
pub(crate) fn record<M: Machine>(line: &Value, previous: Hash) -> Result<Record<M>> {
    let record = bare_record(line["raw"].as_str().unwrap_or("?"), &line["texts"], previous)?;
    let (seq, expected) = (record.seq(), of(&record));
    if *line == expected {
        return Ok(record);
    }
    let names =
        [&expected, line].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    Err(Error::damaged(
        match { names }.find(|name| line.get(name) != expected.get(name)).map(String::as_str) {
            Some("hash") => format!(
                "event {seq} does not have the hash that the chain gives; it or the line before was changed"
            ),
            name => format!(
                "the `{}` of event {seq} is not what its bytes give",
                name.unwrap_or_default()
            ),
        },
    ))
}

/// [`record`] compares rounded numbers. A line has to show the text's own digits, or else the
/// rounded ones, as release 0.1.0 wrote them.
pub(super) fn check_digits<M: Machine>(line: &[u8], record: &Record<M>) -> Result<()> {
    let Some((name, text)) = record.respelt_text() else { return Ok(()) };
    let fields: HashMap<String, &RawValue> =
        serde_json::from_slice(line).map_err(Error::damaged)?;
    let shown = fields.get(name).map_or("", |field| field.get());
    if compact(shown) == compact(text.get()) || !is_rounded(shown) {
        return Ok(());
    }
    Err(Error::damaged(format!(
        "the `{name}` of event {} is not what its bytes give",
        record.seq()
    )))
}
