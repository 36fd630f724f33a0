//! Edits a JSON document in place. Printing it afresh would reflow the user's layout,
//! round long numbers and drop repeated keys.

use std::collections::BTreeMap;

use serde_json::{Value, json, value::RawValue};

use super::line_ending;
use crate::{Error, Result};

/// Appends `item` to the array that `keys` lead to, making whatever is missing on the way.
pub(in crate::adapters) fn push(text: &str, keys: &[&str], item: Value) -> Result<String> {
    let mut container = text.trim();
    for (depth, key) in keys.iter().enumerate() {
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(container).map_err(|_| expected("an object", &keys[..depth]))?;
        let Some(member) = members.get(*key) else {
            let inner = keys[depth + 1..].iter().rev();
            let value = inner.fold(json!([item]), |value, key| json!({ *key: value }));
            return Ok(insert(text, container, depth, Some(key), &value));
        };
        container = member.get();
    }
    if !container.starts_with('[') {
        return Err(expected("an array", keys));
    }
    Ok(insert(text, container, keys.len(), None, &item))
}

/// Takes out the member or the item that `path` leads to, with its comma.
pub(in crate::adapters) fn remove(text: &str, path: &[String]) -> Option<String> {
    let mut value = text.trim();
    for step in path {
        value = match value.starts_with('[') {
            true => serde_json::from_str::<Vec<&RawValue>>(value)
                .ok()?
                .get(step.parse::<usize>().ok()?)?
                .get(),
            false => {
                serde_json::from_str::<BTreeMap<String, &RawValue>>(value).ok()?.get(step)?.get()
            }
        };
    }
    let start = value.as_ptr().addr() - text.as_ptr().addr();
    let (mut head, tail) = (&text[..start], &text[start + value.len()..]);
    if let Some(key) = head.trim_end().strip_suffix(':') {
        head = &key[..key.trim_end().strip_suffix('"')?.rfind('"')?];
    }
    Some(match (head.trim_end().strip_suffix(','), tail.trim_start().strip_prefix(',')) {
        (Some(head), _) => [head, tail].concat(),
        (_, Some(tail)) => [head, tail.trim_start()].concat(),
        _ => [head.trim_end(), tail.trim_start()].concat(),
    })
}

fn expected(kind: &str, keys: &[&str]) -> Error {
    let place = if keys.is_empty() { "the top level".to_owned() } else { keys.join(".") };
    Error::invalid(format!("{place} is not {kind}"))
}

/// Adds a last member to `container`, an object or array that is a slice of `text`.
fn insert(text: &str, container: &str, depth: usize, key: Option<&str>, value: &Value) -> String {
    let start = container.as_ptr().addr() - text.as_ptr().addr();
    let close = start + container.len() - 1;
    let (head, tail) = (text[..close].trim_end(), &text[close..]);
    let space = &text[head.len()..close];
    let empty = head.len() == start + 1;
    let label = key.map(|key| format!("{}: ", json!(key))).unwrap_or_default();
    if !empty && !container.contains('\n') {
        return format!("{head}, {label}{value}{space}{tail}");
    }

    let (eol, unit) = (line_ending(text), indent_unit(text));
    let mut member = String::new();
    for line in format!("{label}{value:#}").lines() {
        let bare = line.trim_start();
        let level = depth + 1 + (line.len() - bare.len()) / 2;
        member.extend([eol, &unit.repeat(level), bare]);
    }
    if empty {
        format!("{head}{member}{eol}{}{tail}", unit.repeat(depth))
    } else {
        format!("{head},{member}{space}{tail}")
    }
}

fn indent_unit(text: &str) -> &str {
    let mut indents =
        text.lines().filter_map(|line| line.split_once('"')).map(|(before, _)| before);
    indents.find(|indent| !indent.is_empty() && indent.trim().is_empty()).unwrap_or("  ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_new_item_is_written() {
        for (before, after) in [
            ("{}", "{\n  \"a\": {\n    \"b\": [\n      7\n    ]\n  }\n}"),
            (r#"{"a":{"b":[1]}}"#, r#"{"a":{"b":[1, 7]}}"#),
            (
                r#" {"z": 1.50, "z": "\u00e9}é", "a": { "n": 123456789012345678901234 } } "#,
                r#" {"z": 1.50, "z": "\u00e9}é", "a": { "n": 123456789012345678901234, "b": [7] } } "#,
            ),
            (
                "{\r\n\t\"a\": {\r\n\t\t\"b\": [ ]\r\n\t}\r\n}\r\n",
                "{\r\n\t\"a\": {\r\n\t\t\"b\": [\r\n\t\t\t7\r\n\t\t]\r\n\t}\r\n}\r\n",
            ),
            (
                "{\n \"a\": {\n  \"c\": [1, 2]\n }\n}\n",
                "{\n \"a\": {\n  \"c\": [1, 2],\n  \"b\": [\n   7\n  ]\n }\n}\n",
            ),
        ] {
            assert_eq!(push(before, &["a", "b"], json!(7)).unwrap(), after);
        }
    }

    #[test]
    fn a_wrong_shape_is_named() {
        for (text, message) in [
            ("[]", "the top level is not an object"),
            (r#"{"a": null}"#, "a is not an object"),
            (r#"{"a": {"b": {}}}"#, "a.b is not an array"),
        ] {
            assert_eq!(push(text, &["a", "b"], json!(7)).unwrap_err().to_string(), message);
        }
    }
}
