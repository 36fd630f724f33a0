//! What the index knows an event by.

use super::machine::Record;
use crate::engine::{Sender, Seq, Term};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Facet<'a> {
    Kind(&'a str),
    Sender(&'a str),
    Turn(&'a str),
    Target(&'a str),
    /// A live message, by its sender and what `listen` prints of it.
    Spoken(&'a Sender, &'a str),
    /// A delegation, card, message or inbox item, by the input that made it.
    Subject(Seq),
    Topic(&'a str),
}

impl Facet<'_> {
    pub(crate) fn term(self) -> Term {
        match self {
            Self::Kind(kind) => Term::kind(kind),
            Self::Sender(sender) => Term::new(2, &[sender.as_bytes()]),
            Self::Turn(turn) => Term::new(3, &[turn.as_bytes()]),
            Self::Target(target) => Term::new(4, &[target.as_bytes()]),
            Self::Spoken(sender, text) => {
                Term::new(5, &[sender.as_str().as_bytes(), text.as_bytes()])
            }
            Self::Topic(topic) => Term::new(7, &[topic.as_bytes()]),
            Self::Subject(seq) => Term::new(6, &[&seq.0.to_le_bytes()]),
        }
    }
}

impl From<Facet<'_>> for Term {
    fn from(facet: Facet) -> Self {
        facet.term()
    }
}

pub(crate) fn facets(record: &Record) -> impl Iterator<Item = Facet<'_>> {
    let event = &record.event;
    let spoken = event.live_utterance().zip(record.spoken());
    let single = [
        event.topic().map(Facet::Topic),
        event.sender().map(|sender| Facet::Sender(sender.as_str())),
        event.turn().map(|turn| Facet::Turn(turn.as_str())),
        spoken.map(|(message, text)| Facet::Spoken(&message.sender, text)),
    ];
    single
        .into_iter()
        .flatten()
        .chain(event.targets().map(Facet::Target))
        .chain(event.subjects().map(Facet::Subject))
}
