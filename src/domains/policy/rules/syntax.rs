//! A policy's text to a tree of values, strictly enough that no line is silently lost.

use std::{collections::BTreeSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use crate::{Error, Result};

/// TOML's error quotes the whole line, which is no help once it is longer than this.
const QUOTING_ERROR_BYTES_MAX: usize = 600;

pub(super) fn tree(text: &str) -> Result<Value> {
    match text.trim_start().as_bytes() {
        [b'{', ..] => serde_json::from_str::<UniqueKeys>(text)
            .and_then(|_| serde_json::from_str(text))
            .map_err(|cause| Error::invalid(format!("bad JSON: {cause}"))),
        [b'`', ..] => Err(Error::invalid("remove the Markdown code fence around the policy")),
        [b'/', ..] => Err(Error::invalid("JSON has no comments, and TOML's start with `#`")),
        _ => toml::from_str(text).map_err(|cause| {
            let quoting = cause.to_string();
            match quoting.lines().next().filter(|_| quoting.len() > QUOTING_ERROR_BYTES_MAX) {
                Some(place) => Error::invalid(format!("{place}: {}", cause.message())),
                None => Error::invalid(quoting.trim_end()),
            }
        }),
    }
}

/// The key of a list that stands for a table. serde would take its items as the fields, in order.
pub(super) fn list_for_table(given: &Value, understood: &Value) -> Option<String> {
    understood.as_object()?.iter().find_map(|(key, understood)| match given.get(key)? {
        Value::Array(_) if understood.is_object() => Some(key.clone()),
        given => list_for_table(given, understood).map(|inner| format!("{key}.{inner}")),
    })
}

/// Any JSON in which no object repeats a key. serde_json would keep the last.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($scalar:ty)?))*) => {
        $(fn $method<E>(self $(, _: $scalar)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = BTreeSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` is repeated")));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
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
