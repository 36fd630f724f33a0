//! The fields of one input, and the entry that they make.

use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, value::RawValue};

use super::json;
use crate::{
    Error, Result,
    domains::notes::{Content, Entry, Message, NoteData},
    text::excerpt::quoted,
    time::Timestamp,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Row {
    pub(super) kind: Option<String>,
    pub(super) sender: Option<String>,
    pub(super) body: Option<String>,
    pub(super) to: Option<String>,
    pub(super) room: Option<String>,
    pub(super) at: Option<Value>,
    pub(super) key: Option<String>,
    pub(super) topic: Option<String>,
    #[serde(default, deserialize_with = "even_if_null")]
    pub(super) data: Option<NoteData>,
}

fn even_if_null<'de, D: Deserializer<'de>>(field: D) -> Result<Option<NoteData>, D::Error> {
    let text = Box::<RawValue>::deserialize(field)?;
    NoteData::parse(text.get()).map(Some).map_err(|cause| de::Error::custom(json::cause(&cause)))
}

impl Row {
    pub(super) fn from_json(line: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Kind {
            kind: String,
        }
        // An outcome has unknown fields too, but its kind is what is wrong with it.
        json::object(line).map_err(|error| match json::object(line) {
            Ok(Kind { kind }) if kind != "message" && kind != "note" => not_an_input(&kind),
            _ => error,
        })
    }

    /// `at` is the row's own time, once parsed.
    pub(super) fn into_entry(self, at: Option<Timestamp>) -> Result<Entry> {
        let Self { kind, sender, body, to, room, key, topic, data, at: _ } = self;
        let content = match kind.as_deref().unwrap_or("message") {
            "message" => {
                forbid("message", &[("topic", topic.is_some()), ("data", data.is_some())])?;
                let (sender, body) = (require("sender", sender)?, require("body", body)?);
                Content::Message(Message { sender, body, to, room })
            }
            "note" => {
                let fields = [("sender", sender), ("body", body), ("to", to), ("room", room)];
                forbid("note", &fields.map(|(name, value)| (name, value.is_some())))?;
                Content::Note { topic: require("topic", topic)?, data: require("data", data)? }
            }
            other => return Err(not_an_input(other)),
        };
        let entry = Entry { content, at, key, replies: Default::default() };
        entry.validate()?;
        Ok(entry)
    }
}

pub(super) fn require<T>(field: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::Invalid(format!("`{field}` is missing")))
}

fn forbid(kind: &str, fields: &[(&str, bool)]) -> Result<()> {
    match fields.iter().find(|(_, is_present)| *is_present) {
        Some((field, _)) => {
            Err(Error::Invalid(format!("`{field}` is not a field of the `kind` {kind}")))
        }
        None => Ok(()),
    }
}

fn not_an_input(kind: &str) -> Error {
    Error::Invalid(format!("`kind` is {}; only a message or a note can be appended", quoted(kind)))
}
