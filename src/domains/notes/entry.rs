//! What people and programs append: messages and notes.

use serde_json::Value;

use crate::{
    Error, Result,
    domains::{
        gate::Room,
        requests::{Replies, ReplyTarget},
    },
    engine::{NAME_BYTES_MAX, Seq, checked_name},
    text::json,
    time::Timestamp,
};

/// The most text that one message, note or result may hold.
pub(crate) const TEXT_BYTES_MAX: usize = 1 << 20;
/// The deepest nesting of JSON in a note, a row or a policy.
pub(crate) const JSON_LEVELS_MAX: usize = 64;

/// Something to append, with its optional time and idempotency key.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub(crate) content: Content,
    pub(crate) at: Option<Timestamp>,
    pub(crate) key: Option<String>,
    pub(crate) replies: Replies,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Content {
    Message(Message),
    Note { topic: String, data: NoteData },
}

/// A note's JSON as it is recorded.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NoteData {
    pub json: String,
    /// If so, `json` is empty, since printing it could overflow the stack.
    is_too_deep: bool,
}

impl NoteData {
    /// Each number keeps the digits that it is written with.
    pub(crate) fn parse(text: &str) -> serde_json::Result<Self> {
        let plain = Self::from(text.parse::<Value>()?);
        Ok(if json::is_respelt(text) { Self { json: json::compact(text), ..plain } } else { plain })
    }
}

impl From<Value> for NoteData {
    fn from(data: Value) -> Self {
        let is_too_deep = exceeds_levels(&data, JSON_LEVELS_MAX);
        Self { json: if is_too_deep { String::new() } else { data.to_string() }, is_too_deep }
    }
}

/// Release 0.1.0 recorded `1.50` as `1.5`, and the same note under its key is still a duplicate.
pub(crate) fn is_same_data(recorded: &str, given: &str) -> bool {
    let is_respelling = || given.parse::<Value>().is_ok_and(|it| *it.to_string() == *recorded);
    recorded == given || !json::is_rounded(given) && is_respelling()
}

/// Something that a person said in a room.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub(crate) sender: String,
    pub(crate) body: String,
    pub(crate) to: Option<String>,
    pub(crate) room: Option<String>,
}

impl Message {
    /// A message in the default room, to whoever its body opens by mentioning, or else to everyone.
    pub fn new(sender: impl Into<String>, body: impl Into<String>) -> Self {
        Self { sender: sender.into(), body: body.into(), to: None, room: None }
    }

    /// Addresses it to a persona or a person.
    #[must_use]
    pub fn to(self, addressee: impl Into<String>) -> Self {
        Self { to: Some(addressee.into()), ..self }
    }

    /// Says it in another room.
    #[must_use]
    pub fn room(self, room: impl Into<String>) -> Self {
        Self { room: Some(room.into()), ..self }
    }
}

impl From<Message> for Entry {
    fn from(message: Message) -> Self {
        Self {
            content: Content::Message(message),
            at: None,
            key: None,
            replies: Replies::default(),
        }
    }
}

impl Entry {
    /// Any JSON that is worth keeping beside the decisions. No rule reads it.
    pub fn note(topic: impl Into<String>, data: Value) -> Self {
        Self {
            content: Content::Note { topic: topic.into(), data: data.into() },
            at: None,
            key: None,
            replies: Replies::default(),
        }
    }

    /// When the room says that it was sent.
    #[must_use]
    pub fn at(self, time: Timestamp) -> Self {
        Self { at: Some(time), ..self }
    }

    /// Makes appending it again a duplicate, for the life of the ledger.
    #[must_use]
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Makes a message a reply to this event, such as the card of a request.
    #[must_use]
    pub fn reply_to(self, event: Seq) -> Self {
        Self { replies: Replies { to: Some(ReplyTarget::Event(event)), thread: None }, ..self }
    }

    /// A message that names no room is said in this one.
    pub(crate) fn or_in(mut self, usual: &Room) -> Self {
        if let Content::Message(message) = &mut self.content {
            message.room.get_or_insert_with(|| usual.to_string());
        }
        self
    }

    /// About how much memory it takes.
    pub(crate) fn rough_bytes(&self) -> usize {
        match &self.content {
            Content::Message(message) => size_of::<Self>() + message.body.len(),
            Content::Note { data, .. } => size_of::<Self>() + data.json.len(),
        }
    }

    /// Checks every limit, so that a file can be rejected before any of it is written.
    pub(crate) fn validate(&self) -> Result<()> {
        if self.key.as_ref().is_some_and(|key| key.is_empty() || key.len() > NAME_BYTES_MAX) {
            return Err(Error::invalid(format!("`key` must have 1 to {NAME_BYTES_MAX} bytes")));
        }
        match &self.content {
            Content::Message(Message { sender, body, to, room }) => {
                checked_name("sender", sender)?;
                to.as_deref().map(|to| checked_name("to", to)).transpose()?;
                room.as_deref().map(|room| checked_name("room", room)).transpose()?;
                check_text("body", body)
            }
            Content::Note { topic, data } => {
                checked_name("topic", topic)?;
                if data.is_too_deep {
                    let cause = format!("`data` is nested deeper than {JSON_LEVELS_MAX} levels");
                    return Err(Error::Invalid(cause));
                }
                check_text("data", &data.json)
            }
        }
    }
}

pub(crate) fn check_text(field: &str, text: &str) -> Result<()> {
    if text.len() > TEXT_BYTES_MAX {
        let cause = format!("`{field}` has {} bytes; the limit is 1 MiB", text.len());
        return Err(Error::Invalid(cause));
    }
    Ok(())
}

pub(crate) fn exceeds_levels(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => true,
        Value::Array(items) => items.iter().any(|item| exceeds_levels(item, levels - 1)),
        Value::Object(fields) => fields.values().any(|field| exceeds_levels(field, levels - 1)),
        _ => false,
    }
}
