//! Events as JSON: the rows of a query and the lines of an export.

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Map, Value, json, value::RawValue};

use super::{event::Body, machine::Machine, record::Record};
use crate::text::json::is_respelt;

impl<M: Machine> Record<M> {
    /// `first_text` stands for its first text, which a caller may have added to.
    pub(crate) fn to_json(&self, first_text: Option<&str>) -> Value {
        let event = &self.event;
        let mut row = Map::with_capacity(16);
        let mut set = |name: &str, value: Value| row.insert(name.into(), value);
        set("seq", json!(event.seq));
        set("recorded_at", json!(event.recorded_at));
        set("at", json!(event.at()));
        set("kind", json!(event.kind()));
        let own = match &event.body {
            Body::Input(input) => {
                set("source", json!(input.source));
                set("actor", input.actor.to_string().into());
                input.actor.is_chat().then(|| set("from_chat", json!(true)));
                input.key.as_ref().map(|key| set("key", json!(key)));
                input.clock_behind.then(|| set("clock_behind", json!(true)));
                fields(&input.fact)
            }
            Body::Outcome { cause, outcome } => {
                set("source", json!("rules"));
                set("cause", json!(cause));
                fields(outcome)
            }
        };
        row.extend(own);
        for (slot, name) in event.text_names().iter().enumerate() {
            let text = if slot == 0 { first_text } else { self.text_at(slot) };
            row.insert((*name).into(), json!(text));
        }
        if let Some(fact) = event.fact() {
            M::adjust_json(fact, &mut row);
        }
        row.insert("hash".into(), json!(self.hash));
        row.into()
    }

    /// `fields` are its JSON, which a caller may have added to.
    pub(crate) fn with_exact_numbers(&self, fields: Value) -> ExactJson<'_> {
        ExactJson { fields, verbatim: self.respelt_text() }
    }

    /// A field whose numbers a `Value` would change, with its own text.
    pub(super) fn respelt_text(&self) -> Option<(&'static str, &RawValue)> {
        let (name, text) = (M::json_text(self.event.fact()?)?, self.text()?);
        Some((name, serde_json::from_str(text).ok()?)).filter(|_| is_respelt(text))
    }
}

/// An event's JSON, in which the numbers of a text that is JSON keep their digits.
pub(crate) struct ExactJson<'a> {
    fields: Value,
    verbatim: Option<(&'static str, &'a RawValue)>,
}

impl Serialize for ExactJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(((exact, text), fields)) = self.verbatim.zip(self.fields.as_object()) else {
            return self.fields.serialize(serializer);
        };
        let mut map = serializer.serialize_map(Some(fields.len()))?;
        for (name, value) in fields {
            if name == exact {
                map.serialize_entry(name, text)?
            } else {
                map.serialize_entry(name, value)?
            }
        }
        map.end()
    }
}

/// An outcome that may never have been recorded, as its kind and its own fields.
pub(crate) fn outcome_json<M: Machine>(outcome: &M::Outcome) -> Value {
    let kind = ("kind".to_owned(), json!(M::outcome_kind(outcome)));
    [kind].into_iter().chain(fields(outcome)).collect()
}

/// The fields inside serde's `{"Variant": {…}}`, or a domain's `{"Domain": {"Variant": {…}}}`.
fn fields(variant: &impl Serialize) -> Map<String, Value> {
    let mut value = json!(variant);
    while let Value::Object(fields) = value {
        if !fields.keys().next().is_some_and(|name| name.starts_with(char::is_uppercase)) {
            return fields;
        }
        value = fields.into_values().next().unwrap_or_default();
    }
    Map::new()
}
