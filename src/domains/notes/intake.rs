//! From a message or a note to an input.

use super::entry::{Content, Entry, Message, NoteData};
use crate::{
    Result,
    domains::{
        common::{Draft, Fact, Intake, IntakeContext, mask},
        gate::{Persona, Room, Utterance, read},
        policy::Policy,
    },
    engine::{Bytes, Sender, Source},
    system::files::random,
};

#[derive(Clone, Debug)]
pub(crate) enum EntryAsk {
    Append(Entry),
    /// A message that is kept, and asks for and authorises nothing.
    Overhear(Entry),
}

impl Intake for EntryAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        match self {
            // They are masked as they are drafted, since entries also come in bulk.
            Self::Append(_) | Self::Overhear(_) => Vec::new(),
        }
    }

    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>> {
        let state = cx.session.state();
        Ok(Some(match self {
            Self::Append(entry) => entry_draft(&state.policy, entry.or_in(&state.default_room()))?,
            Self::Overhear(entry) => history_draft(&state.policy, entry)?,
        }))
    }
}

pub(crate) fn entry_draft(policy: &Policy, entry: Entry) -> Result<Draft> {
    entry.validate()?;
    let Entry { mut content, at, key, .. } = entry;
    let is_masked = match &mut content {
        Content::Note { data: NoteData { json: text, .. }, .. }
        | Content::Message(Message { body: text, .. }) => mask(policy, text),
    };
    let draft = match content {
        Content::Note { topic, data } => {
            let topic = topic.trim().to_owned();
            Draft::new(Source::Operator, Fact::Note { topic }).with_text(data.json)
        }
        Content::Message(Message { sender, body, to, room }) => {
            let to = to.map(|to| addressee(policy, &to));
            let to = to.or_else(|| read::leading_mention(&body, policy.vocabulary()));
            let to = Sender::new("to", to.as_deref().unwrap_or("*"))?;
            let (reading, stop) =
                read::message_and_stop(&body, Some(to.as_str()), policy.vocabulary());
            let utterance = Utterance {
                sender: Sender::new("sender", &sender)?,
                to,
                room: room.map_or(Ok(policy.default_room()), |room| Room::new("room", &room))?,
                draw: reading.typed.as_ref().map(|_| random().map(Bytes)).transpose()?,
                reading,
            };
            Draft::new(Source::Room, Fact::message(utterance, stop)).with_text(body)
        }
    };
    Ok(Draft { at, key, is_masked, ..draft })
}

/// The same as history, which asks for nothing and authorises nothing.
pub(crate) fn history_draft(policy: &Policy, entry: Entry) -> Result<Draft> {
    Ok(Draft { source: Source::Import, ..entry_draft(policy, entry)? })
}

/// Spells a persona as the policy does, so that `@loom-daemon` and `loom_daemon` are one.
fn addressee(policy: &Policy, to: &str) -> String {
    let personas = [Persona::Concierge, Persona::Daemon, Persona::Requests]
        .map(|it| policy.persona(it).to_string());
    let mentioned = read::leading_mention(to.trim(), policy.vocabulary());
    mentioned.filter(|name| personas.contains(name)).unwrap_or_else(|| to.to_owned())
}
