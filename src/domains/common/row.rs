//! An event as callers see it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::{
    code::Code,
    fact::Fact,
    machine::{Event, Record},
    outcome::Outcome,
    provenance::{Arrival, Provenance},
};
use crate::{
    Result,
    domains::{
        common::Session,
        gate::{Posted, Quote},
        requests::Call,
    },
    engine::Seq,
    time::Timestamp,
};

/// What stands for erased text within other text.
pub(crate) const ERASED: &str = "[erased]";

/// One event. Its JSON form, described by `schema/event.json`, has every field.
#[derive(Clone, Debug)]
pub struct Row {
    pub(crate) record: Record,
    /// A post's whole text, with what it quotes filled in.
    spliced: Option<String>,
    pub(crate) provenance: Provenance,
    /// A note's place in its topic.
    pub(crate) version: Option<u64>,
    /// What a policy changed in the one before it.
    pub(crate) changes: Option<Vec<String>>,
}

impl Row {
    /// The event with nothing but its own text.
    pub(crate) fn bare(record: Record) -> Self {
        Self {
            record,
            spliced: None,
            provenance: Provenance::default(),
            version: None,
            changes: None,
        }
    }

    /// `fetch` gets the earlier events that it quotes or tells of.
    pub(crate) fn new(
        record: Record,
        mut fetch: impl FnMut(Seq) -> Result<Record>,
    ) -> Result<Self> {
        let (Some(quote), Some(own)) = (quote_of(&record.event), record.text()) else {
            let provenance = Provenance::of(&record.event, fetch)?;
            return Ok(Self { provenance, ..Self::bare(record) });
        };
        let quoted = fetch(quote.of)?;
        let part = quoted
            .text()
            .and_then(|text| text.get(quote.start_byte as usize..quote.end_byte as usize));
        let (before, after) =
            own.split_at_checked(quote.insert_at_byte as usize).unwrap_or((own, ""));
        let spliced = Some([before, part.unwrap_or(ERASED), after].concat());
        Ok(Self { spliced, ..Self::bare(record) })
    }

    /// The event with all that other events say of it.
    pub(crate) fn told(session: &Session, record: Record) -> Result<Self> {
        let before = record
            .event
            .topic()
            .map(|topic| session.version_before(topic, record.seq()))
            .transpose()?;
        let (version, changes) = (before.map(|it| it + 1), session.changes_by(&record)?);
        Ok(Self { version, changes, ..Self::new(record, |seq| session.record(seq))? })
    }

    /// Its place in the log.
    pub fn seq(&self) -> Seq {
        self.record.seq()
    }

    /// Such as `message` or `relay.accepted`.
    pub fn kind(&self) -> &'static str {
        self.record.event.kind()
    }

    /// The ledger's time for it.
    pub fn recorded_at(&self) -> Timestamp {
        self.record.event.recorded_at
    }

    /// Who said it, or whom it concerns.
    pub fn sender(&self) -> Option<&str> {
        self.record.event.sender().map(|sender| sender.as_str())
    }

    /// Its text, if it has any that was not erased. This is untrusted: escape it for display.
    pub fn text(&self) -> Option<&str> {
        self.spliced.as_deref().or(self.record.text())
    }

    /// A note's place in its topic, from 1.
    pub fn version(&self) -> Option<u64> {
        self.version
    }

    /// The command that an outcome concerns, such as `dispatch 42`.
    pub fn command(&self) -> Option<String> {
        self.outcome()?.command().map(ToString::to_string)
    }

    /// The code, if it is a refusal.
    pub fn code(&self) -> Option<Code> {
        self.outcome()?.code()
    }

    /// Who wrote an input. An outcome has nobody.
    pub(crate) fn actor(&self) -> String {
        self.event().input().map(|input| input.actor.to_string()).unwrap_or_default()
    }

    /// How a person's message reached the ledger.
    pub(crate) fn arrival(&self) -> Option<Arrival> {
        self.event().input().filter(|input| input.fact.utterance().is_some()).map(Arrival::of)
    }

    pub(crate) fn event(&self) -> &Event {
        &self.record.event
    }

    pub(crate) fn outcome(&self) -> Option<&Outcome> {
        self.event().outcome()
    }

    /// Each of its texts, by name.
    pub(crate) fn texts(&self) -> impl Iterator<Item = (&'static str, Option<&str>)> {
        let names = self.event().text_names().iter().enumerate();
        names.map(|(slot, name)| {
            (*name, if slot == 0 { self.text() } else { self.record.text_at(slot) })
        })
    }

    /// The same object that `query --format jsonl` prints. A `Value` rounds a note's numbers past
    /// 64 bits; serialising the row, or [`Self::text`], keeps them.
    pub fn to_json(&self) -> Value {
        let mut json = self.record.to_json(self.text());
        self.version.into_iter().for_each(|version| json["version"] = version.into());
        self.changes.iter().for_each(|changes| json["changes"] = changes.clone().into());
        json
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.record.with_exact_numbers(self.to_json()).serialize(serializer)
    }
}

impl JsonSchema for Row {
    fn schema_name() -> Cow<'static, str> {
        "Event".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "description": "schema/event.json has each kind's own fields.",
            "required": ["seq", "recorded_at", "at", "kind", "source", "hash"],
            "properties": {
                "seq": {"type": "integer"},
                "recorded_at": {"type": "string"},
                "at": {"type": "string"},
                "kind": {"type": "string"},
                "source": {"type": "string"},
                "hash": {"type": "string"},
        "version": {"type": "integer"},
            },
        })
    }
}

pub(crate) fn quote_of(event: &Event) -> Option<Quote> {
    match event.fact()? {
        Fact::Posted(Posted { quote, .. }) => quote.filter(|quote| quote.of < event.seq),
        _ => None,
    }
}

/// Shows a policy, a note's data and a call's arguments as the JSON that they are, and not as strings.
pub(super) fn parse_embedded_json(fact: &Fact, row: &mut Map<String, Value>) {
    let field = match fact {
        Fact::PolicyApplied { .. } => row.get_mut("policy"),
        Fact::Note { .. } => row.get_mut("data"),
        _ if fact.extension::<Call>().is_some() => row.get_mut("args"),
        _ => None,
    };
    if let Some(field) = field
        && let Some(Ok(parsed)) = field.as_str().map(serde_json::from_str)
    {
        *field = parsed;
    }
}
