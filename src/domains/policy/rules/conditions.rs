//! What a rule asks of one value in a call's arguments.

use std::{borrow::Cow, cmp::Ordering};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::whole_pattern::WholePattern;
use crate::{Error, Result, text::secrets::REDACTED};

/// Every key that is given has to hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table such as `{ is = \"prod\" }`")]
pub(crate) struct Condition {
    /// It is this value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is: Option<Value>,
    /// It is one of these.
    #[serde(rename = "in", skip_serializing_if = "Option::is_none")]
    pub among: Option<Vec<Value>>,
    /// A regular expression that the whole string matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<WholePattern>,
    /// It is this path or one within it, once `..` is resolved. Links are not followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under: Option<String>,
    /// Some string in it, at any depth, has one of these texts, apart from case, quotes and backslashes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mentions: Option<Vec<String>>,
    /// The keys whose values `mentions` passes over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub except: Option<Vec<String>>,
    /// It is a greater number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<Number>,
    /// It is a smaller number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub below: Option<Number>,
    /// Whether there is no such value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent: Option<bool>,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    No,
    /// The value has another type, or is partly masked. It meets a `deny` or an `ask`, and no `allow`.
    Unsure,
    Yes,
}

impl From<Option<bool>> for Fit {
    fn from(holds: Option<bool>) -> Self {
        holds.map_or(Self::Unsure, |holds| if holds { Self::Yes } else { Self::No })
    }
}

impl Condition {
    pub(crate) fn fit(&self, value: Option<&Value>) -> Fit {
        let only_absent = Self { absent: self.absent, ..Self::default() };
        let value = match (value, self.absent) {
            (None, Some(true)) => return Fit::Yes,
            (None, _) | (Some(_), Some(true)) => return Fit::No,
            (Some(_), _) if *self == only_absent => return Fit::Yes,
            (Some(value), _) if let Some(texts) = &self.mentions => {
                let texts: Vec<Cow<str>> = texts.iter().map(|it| bare(it)).collect();
                return Some(mentions(value, &texts, self.except.as_deref().unwrap_or_default()))
                    .into();
            }
            (Some(value), _) if is_masked(value) => return Fit::Unsure,
            (Some(value), _) => value,
        };
        let compared = |limit, wanted| Some(compare(value.as_number()?, limit)? == wanted);
        let fits = [
            self.is.as_ref().map(|wanted| equals(value, wanted)),
            self.among.as_deref().map(|listed| is_among(value, listed)),
            self.matches.as_ref().map(|pattern| pattern.matches(value.as_str()?)),
            self.under.as_deref().map(|root| is_under(value.as_str()?, root)),
            self.above.as_ref().map(|limit| compared(limit, Ordering::Greater)),
            self.below.as_ref().map(|limit| compared(limit, Ordering::Less)),
        ];
        fits.into_iter().flatten().map(Fit::from).min().unwrap_or(Fit::Yes)
    }

    pub(super) fn check(&self, pointer: &str) -> Result<()> {
        let has_bad_escape = pointer.split('~').skip(1).any(|it| !it.starts_with(['0', '1']));
        if !(pointer.is_empty() || pointer.starts_with('/')) || has_bad_escape {
            return Err(Error::invalid("the key is a JSON Pointer, such as \"/env\""));
        }
        if *self == Self::default() {
            let cause =
                "give `is`, `in`, `matches`, `under`, `mentions`, `above`, `below` or `absent`";
            return Err(Error::invalid(cause));
        }
        if self.absent == Some(true) && *self != (Self { absent: Some(true), ..Self::default() }) {
            return Err(Error::invalid("a value that is `absent` can meet nothing else"));
        }
        let only_mentions = Self {
            mentions: self.mentions.clone(),
            except: self.except.clone(),
            ..Self::default()
        };
        let has_texts = self
            .mentions
            .as_ref()
            .is_some_and(|all| !all.is_empty() && all.iter().all(|it| !bare(it).is_empty()));
        if only_mentions != Self::default() && !(has_texts && *self == only_mentions) {
            return Err(Error::invalid(
                "`mentions` is a list of texts, and goes with `except` alone",
            ));
        }
        if self.under.as_deref().is_some_and(|root| root.is_empty() || steps(root).is_none()) {
            return Err(Error::invalid("`under` is a path with no `~`, such as \"/srv/app\""));
        }
        self.matches.iter().try_for_each(WholePattern::check)
    }
}

/// As a shell, or a file system that ignores case, may take it.
fn bare(text: &str) -> Cow<'_, str> {
    let changes = |byte: u8| matches!(byte, b'"' | b'\'' | b'\\' | b'\t' | b'\n' | b'A'..=b'Z');
    if !text.bytes().any(changes) && !text.contains("/./") && !text.contains("//") {
        return text.into();
    }
    text.replace(['"', '\'', '\\'], "")
        .replace(['\t', '\n'], " ")
        .to_ascii_lowercase()
        .replace("/./", "/")
        .replace("//", "/")
        .into()
}

fn mentions(value: &Value, texts: &[Cow<str>], except: &[String]) -> bool {
    match value {
        Value::String(own) => {
            // A text that starts with a space then matches at the start too.
            Some(format!(" {}", bare(own)))
                .is_some_and(|own| texts.iter().any(|it| own.contains(&**it)))
        }
        Value::Array(items) => items.iter().any(|it| mentions(it, texts, except)),
        Value::Object(fields) => {
            fields.iter().any(|(key, it)| !except.contains(key) && mentions(it, texts, except))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

fn is_masked(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(REDACTED),
        Value::Array(items) => items.iter().any(is_masked),
        Value::Object(fields) => fields.values().any(is_masked),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

fn equals(value: &Value, wanted: &Value) -> Option<bool> {
    match (value, wanted) {
        (Value::Number(own), Value::Number(wanted)) => compare(own, wanted).map(Ordering::is_eq),
        _ => (std::mem::discriminant(value) == std::mem::discriminant(wanted))
            .then(|| value == wanted),
    }
}

/// `None` if nothing in the list has the value's type.
fn is_among(value: &Value, listed: &[Value]) -> Option<bool> {
    let best = listed.iter().filter_map(|wanted| equals(value, wanted)).max();
    best.or(listed.is_empty().then_some(false))
}

fn compare(one: &Number, other: &Number) -> Option<Ordering> {
    match one.as_i128().zip(other.as_i128()) {
        Some((one, other)) => Some(one.cmp(&other)),
        None => one.as_f64()?.partial_cmp(&other.as_f64()?),
    }
}

/// `None` if that depends on a working or a home directory.
fn is_under(path: &str, root: &str) -> Option<bool> {
    (path.starts_with('/') == root.starts_with('/')).then_some(())?;
    Some(steps(path)?.starts_with(&steps(root)?))
}

fn steps(path: &str) -> Option<Vec<&str>> {
    (!path.starts_with('~') && !path.contains('\0')).then_some(())?;
    let mut steps = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => (steps.pop().is_some() || path.starts_with('/')).then_some(())?,
            name => steps.push(name),
        }
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Fit::*, *};

    #[test]
    fn a_value_that_cannot_be_judged_is_unsure() {
        let cases = [
            (json!({"is": "prod"}), Some(json!("prod")), Yes),
            (json!({"is": "prod"}), Some(json!("Prod")), No),
            (json!({"is": "prod"}), Some(json!(["prod"])), Unsure),
            (json!({"is": "prod"}), Some(json!(null)), Unsure),
            (json!({"is": "prod"}), Some(json!("a [redacted]")), Unsure),
            (json!({"is": "prod"}), None, No),
            (json!({"is": 5}), Some(json!(5.0)), Yes),
            (json!({"in": ["a", 1]}), Some(json!("b")), No),
            (json!({"in": ["a"]}), Some(json!(1)), Unsure),
            (json!({"matches": "a.*"}), Some(json!("a\nb")), Yes),
            (json!({"matches": "a|b"}), Some(json!("ab")), No),
            (json!({"above": 5, "below": 7}), Some(json!(6)), Yes),
            (json!({"above": 5}), Some(json!(5)), No),
            (json!({"above": 5}), Some(json!("6")), Unsure),
            (json!({"above": 9007199254740992_u64}), Some(json!(9007199254740993_u64)), Yes),
            (json!({"under": "/srv/app"}), Some(json!("/srv//app/./a/../b")), Yes),
            (json!({"under": "/srv/app"}), Some(json!("/srv/app/../etc")), No),
            (json!({"under": "/srv/app"}), Some(json!("/srv/apple")), No),
            (json!({"under": "/etc"}), Some(json!("/../etc/passwd")), Yes),
            (json!({"under": "/etc"}), Some(json!("passwd")), Unsure),
            (json!({"under": "src"}), Some(json!("src/../../x")), Unsure),
            (json!({"under": "."}), Some(json!("~/x")), Unsure),
            (json!({"absent": true}), None, Yes),
            (json!({"absent": true}), Some(json!(null)), No),
            (json!({"absent": false}), Some(json!("[redacted]")), Yes),
        ];
        for (written, value, expected) in cases {
            let condition: Condition = serde_json::from_value(written.clone()).unwrap();
            assert_eq!(condition.fit(value.as_ref()), expected, "{written} on {value:?}");
        }
    }
}
