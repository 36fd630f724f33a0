//! JSON with nothing lost. `serde_json::Value` rounds numbers past 64 bits, respells others, and
//! keeps only the last of two equal keys.

use std::{collections::BTreeSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

/// A decimal number of up to this many digits survives a trip through a float.
const FLOAT_DIGITS: usize = 15;

/// The strings, numbers and other bytes of valid JSON, in order.
fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json;
    std::iter::from_fn(move || {
        let bytes = rest.as_bytes();
        let length = match *bytes.first()? {
            b'"' => {
                let mut end = 1;
                while bytes.get(end).is_some_and(|byte| *byte != b'"') {
                    end += 1 + usize::from(bytes[end] == b'\\');
                }
                end + 1
            }
            b'-' | b'0'..=b'9' => {
                bytes.iter().take_while(|it| b"0123456789+-.eE".contains(it)).count()
            }
            _ => 1,
        };
        let token;
        (token, rest) = rest.split_at_checked(length)?;
        Some(token)
    })
}

fn numbers(json: &str) -> impl Iterator<Item = &str> {
    tokens(json).filter(|token| matches!(token.as_bytes()[0], b'-' | b'0'..=b'9'))
}

/// Whether a `Value` would spell any number of this valid JSON differently.
pub(crate) fn is_respelt(json: &str) -> bool {
    numbers(json).any(|number| {
        number.parse::<Value>().ok().is_none_or(|parsed| *parsed.to_string() != *number)
    })
}

/// Whether a `Value` may hold another amount for any of them.
pub(crate) fn is_rounded(json: &str) -> bool {
    let is_long = |number: &&str| number.bytes().filter(u8::is_ascii_digit).count() > FLOAT_DIGITS;
    numbers(json).filter(is_long).any(is_respelt)
}

/// Valid JSON as `Value` prints it, but with each number as it was written.
pub(crate) fn compact(json: &str) -> String {
    let spell = |token: &str| match token.contains('\\').then(|| token.parse::<Value>()) {
        Some(Ok(text)) => text.to_string(),
        _ => token.to_owned(),
    };
    tokens(json).filter(|token| !token.trim_ascii().is_empty()).map(spell).collect()
}

/// Fails if an object repeats a key.
pub(crate) fn parse_strictly(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str::<UniqueKeys>(json).and_then(|_| json.parse())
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
    use super::*;

    #[test]
    fn only_numbers_are_looked_at() {
        let json = r#"{ "a 1.0": "\u00e9\" 2.50", "b": [19876543210987654321, 1.50, true, 1e2] }"#;
        assert_eq!(
            compact(json),
            r#"{"a 1.0":"é\" 2.50","b":[19876543210987654321,1.50,true,1e2]}"#
        );
        assert!(is_respelt(json) && is_rounded(json));
        assert!(is_respelt("1.50") && !is_rounded("1.50"));
        assert!(!is_respelt(r#"{"1.50":[false,-3,0.25,18446744073709551615]}"#));
    }
}
