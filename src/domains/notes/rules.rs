//! The fold of topics. Each is a stream, whose version is the count of its notes.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Backlog, Event, Fact, Key, Lookup, Queue, archive},
    },
    engine::Seq,
};

/// There can be any number, so all that is hot is the end of the list of their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Topics(Backlog<String>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Topic {
    pub version: u64,
    /// Its last note.
    pub seq: Seq,
}

impl Default for Topics {
    fn default() -> Self {
        Self(Backlog::new(Queue::Topics))
    }
}

impl Topic {
    /// One that has no note is at version 0.
    pub(crate) fn find(lookup: &Lookup, name: &str) -> Result<Self> {
        archive::get(lookup, &Key::Topic(name.into())).map(Option::unwrap_or_default)
    }
}

impl Event {
    pub(crate) fn topic(&self) -> Option<&str> {
        if let Some(Fact::Note { topic }) = self.fact() { Some(topic) } else { None }
    }
}

impl Topics {
    /// Whether listing them is too quick to hold anyone up.
    pub(crate) fn are_few(&self) -> bool {
        self.0.len() <= 64
    }

    pub(crate) fn project(&self, lookup: &Lookup) -> Result<Value> {
        let mut names = Vec::new();
        self.0.visit(lookup, |name| (names.push(name.clone()), true).1)?;
        let row = |name: String| Topic::find(lookup, &name).map(|topic| (name, json!(topic)));
        names.into_iter().map(row).collect::<Result<Map<_, _>>>().map(Into::into)
    }
}

pub(super) fn apply(state: &mut State, archive: &mut Archive, event: &Event) -> Result<()> {
    let Some(name) = event.topic() else { return Ok(()) };
    let version = Topic::find(archive, name)?.version + 1;
    if version == 1 {
        state.topics.0.push(archive, name.into());
    }
    archive::put(archive, Key::Topic(name.into()), &Topic { version, seq: event.seq });
    Ok(())
}
