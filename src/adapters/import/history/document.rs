//! Reads a JSON file of any size, one record at a time.

use std::{
    cell::Cell,
    fmt,
    io::{self, BufReader, Read},
    ops::ControlFlow,
};

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, error::Category, value::RawValue};

use super::{Item, Reading, Visit};
use crate::{
    Error, Result,
    adapters::import::{
        Options, at_line, json,
        lines::LINE_BYTES_MAX,
        source::{BUFFER_BYTES, Source},
    },
};

/// The tool that wrote a file.
pub(super) enum Export {
    Slack,
    Discord { channel: Option<String> },
    Element,
    Matrix,
}

impl Export {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Slack => "slack",
            Self::Discord { .. } => "discord",
            Self::Element => "element",
            Self::Matrix => "matrix",
        }
    }
}

enum Part<'a> {
    /// A field of the top-level object, other than a list of records.
    Field(&'a str, &'a str),
    /// The start of a list, with the name of its field.
    List(&'a str),
    /// An item of the top-level array, or of `messages` or `chunk`.
    Record(&'a str),
}

/// Reads no further than it must, which is usually the first record.
pub(super) fn recognise(source: &Source, options: &Options) -> Result<Option<Export>> {
    let (mut list, mut first, mut channel, mut is_room) = (None, None, None, false);
    walk(source, options, false, &mut |part| {
        match part {
            Part::Field("channel", json) => channel = serde_json::from_str::<Value>(json).ok(),
            Part::Field(name, _) => is_room |= name == "room_name",
            Part::List(name) => list = Some(name.to_owned()),
            Part::Record(json) => first = first.take().or_else(|| Some(json.to_owned())),
        }
        let in_messages = list.as_deref() == Some("messages");
        let is_settled = first.is_some() && (!in_messages || is_room || channel.is_some());
        Ok(if is_settled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    let first: Value = first.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    let has = |field| first.get(field).is_some();
    Ok(match (list.as_deref(), channel) {
        (Some("chunk"), _) => Some(Export::Matrix),
        (Some("messages"), Some(Value::Object(channel))) => {
            let name = channel.get("name").and_then(Value::as_str).map(str::to_owned);
            Some(Export::Discord { channel: name })
        }
        (Some("messages"), _) if is_room || has("event_id") => Some(Export::Element),
        _ if has("event_id") => Some(Export::Matrix),
        _ if has("ts") && has("type") => Some(Export::Slack),
        _ => None,
    })
}

/// Passes on what `read` makes of each record.
pub(super) fn each(
    source: &Source,
    options: &Options,
    read: &dyn Fn(&str) -> Reading,
    visit: Visit,
) -> Result<()> {
    each_record(source, options, &mut |json| visit(read(json).unwrap_or_else(Item::Skipped)))
}

pub(super) fn each_record(
    source: &Source,
    options: &Options,
    visit: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<()> {
    let mut number = 0_u64;
    walk(source, options, true, &mut |part| {
        if let Part::Record(json) = part {
            number += 1;
            visit(json).map_err(|error| error.within(format_args!("record {number}")))?;
        }
        Ok(ControlFlow::Continue(()))
    })
}

type VisitPart<'a> = &'a mut dyn FnMut(Part) -> Result<ControlFlow<()>>;

/// Walks the file's first value, or with `to_end` every value: pages can be joined with `cat`.
fn walk(source: &Source, options: &Options, to_end: bool, visit: VisitPart) -> Result<()> {
    let allowance = Cell::new(LINE_BYTES_MAX);
    let text = Rationed { text: source.text(options)?, allowance: &allowance };
    let mut parser =
        serde_json::Deserializer::from_reader(BufReader::with_capacity(BUFFER_BYTES, text));
    let mut walker = Walker { visit, allowance: &allowance, stopped: None };
    let mut parsed = (&mut walker).deserialize(&mut parser);
    while to_end && parsed.is_ok() && parser.end().is_err() {
        parsed = (&mut walker).deserialize(&mut parser);
    }
    walker.stopped.unwrap_or_else(|| {
        parsed.map_err(|error| match error.classify() {
            Category::Io => Error::invalid(json::cause(&error)),
            Category::Eof => at_line(
                error.line() as u64,
                "the JSON ends too soon; the file is empty or cut short",
            ),
            _ => at_line(
                error.line() as u64,
                format_args!(
                    "not valid JSON at column {}: {}",
                    error.column(),
                    json::cause(&error)
                ),
            ),
        })
    })
}

/// Fails once one record has taken more than its allowance, so none can fill the memory.
struct Rationed<'a, R> {
    text: R,
    allowance: &'a Cell<usize>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.text.read(buffer)?;
        let left = self.allowance.get().checked_sub(read).ok_or_else(|| {
            io::Error::other("a record is longer than 7 MiB; the limit for a message is 1 MiB")
        })?;
        self.allowance.set(left);
        Ok(read)
    }
}

struct Walker<'a> {
    visit: VisitPart<'a>,
    allowance: &'a Cell<usize>,
    /// Why the visitor stopped the walk. serde can only be stopped by an error of its own type.
    stopped: Option<Result<()>>,
}

impl Walker<'_> {
    fn pass<E: de::Error>(&mut self, part: Part) -> Result<(), E> {
        self.allowance.set(LINE_BYTES_MAX);
        match (self.visit)(part) {
            Ok(ControlFlow::Continue(())) => Ok(()),
            outcome => {
                self.stopped = Some(outcome.map(drop));
                Err(E::custom("stopped"))
            }
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Walker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Walker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(record) = items.next_element::<Box<RawValue>>()? {
            self.pass(Part::Record(record.get()))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            match &*name {
                "messages" | "chunk" => {
                    self.pass(Part::List(&name))?;
                    fields.next_value_seed(&mut *self)?;
                }
                _ => self.pass(Part::Field(&name, fields.next_value::<Box<RawValue>>()?.get()))?,
            }
        }
        Ok(())
    }
}
