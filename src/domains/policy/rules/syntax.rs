//! A policy's text to a tree of values, strictly enough that no line is silently lost.

use serde_json::Value;

use crate::{Error, Result, text::json};

/// TOML's error quotes the whole line, which is no help once it is longer than this.
const QUOTING_ERROR_BYTES_MAX: usize = 600;

pub(super) fn tree(text: &str) -> Result<Value> {
    match text.trim_start().as_bytes() {
        [b'{', ..] => {
            json::parse_strictly(text).map_err(|cause| Error::invalid(format!("bad JSON: {cause}")))
        }
        [b'`', ..] => Err(Error::invalid("remove the Markdown code fence around the policy")),
        [b'/', ..] => Err(Error::invalid("JSON has no comments, and TOML's start with `#`")),
        _ => toml::from_str(text).map(with_dates_as_text).map_err(|cause| {
            let quoting = cause.to_string();
            match quoting.lines().next().filter(|_| quoting.len() > QUOTING_ERROR_BYTES_MAX) {
                Some(place) => Error::invalid(format!("{place}: {}", cause.message())),
                None => Error::invalid(quoting.trim_end()),
            }
        }),
    }
}

/// JSON has no dates, so TOML's are taken as the text that they are written with.
fn with_dates_as_text(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(with_dates_as_text).collect(),
        toml::Value::Table(keys) => {
            keys.into_iter().map(|(key, it)| (key, with_dates_as_text(it))).collect()
        }
        scalar => serde_json::json!(scalar),
    }
}

/// The key of a list that stands for a table. serde would take its items as the fields, in order.
pub(super) fn list_for_table(given: &Value, understood: &Value) -> Option<String> {
    understood.as_object()?.iter().find_map(|(key, understood)| match given.get(key)? {
        Value::Array(_) if understood.is_object() => Some(key.clone()),
        Value::Array(items) => {
            items.iter().zip(understood.as_array()?).find_map(|(item, understood)| match item {
                Value::Array(_) if understood.is_object() => Some(key.clone()),
                item => list_for_table(item, understood).map(|inner| format!("{key}.{inner}")),
            })
        }
        given => list_for_table(given, understood).map(|inner| format!("{key}.{inner}")),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_in_a_long_line_gives_the_place_and_not_the_line() {
        let error = super::tree(&format!("\na = {}", "[".repeat(100_000))).unwrap_err().to_string();
        assert!(
            error.contains("line 2") && error.contains("depth") && error.len() < 200,
            "{error}"
        );
    }
}
