//! What rules can reach beyond the hot state: earlier events, and finished items by key.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Result,
    domains::{
        common::machine::{Archive, Lookup},
        gate::{Room, Verb},
        mail::{ItemId, MailId},
        requests::{Digest, RequestId},
    },
    engine::{ArchiveKey, Sender, Seq, decode, encode},
    time::Day,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Key {
    /// This message has had its one attempt as an ask.
    Asked(Seq),
    /// This message has been used as a yes.
    Affirmed(Seq),
    /// weftlog has answered this message itself, so the agent need not.
    Answered(Seq),
    Usage(Day),
    Page(Queue, u64),
    Mail(MailId),
    Item(ItemId),
    Guest(Sender),
    Request(RequestId),
    /// The latest request for this very call that had to wait.
    Call(Digest),
    /// The request that this input was counted as a yes to.
    Vote(Seq),
    /// Who has asked a question in the thread of this event, which nobody else has spoken after.
    Question(Seq),
    /// A rule has let a call through: the agent, its session, and the rule.
    Passed(String, Option<String>, String),
    Topic(String),
    /// When this sender was told that the id may have been reused.
    Queried(Seq, Sender),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Queue {
    Inbox,
    Outbox(Verb),
    WatchResults,
    Outgoing,
    OutgoingTo(Room),
    Topics,
}

impl ArchiveKey for Key {
    fn not_before(&self) -> Seq {
        match self {
            Self::Asked(seq)
            | Self::Affirmed(seq)
            | Self::Answered(seq)
            | Self::Vote(seq)
            | Self::Question(seq)
            | Self::Queried(seq, _) => *seq,
            Self::Request(RequestId(seq)) => *seq,
            Self::Mail(MailId(seq)) | Self::Item(ItemId(seq)) => *seq,
            Self::Usage(_)
            | Self::Page(..)
            | Self::Guest(_)
            | Self::Call(_)
            | Self::Passed(..)
            | Self::Topic(_) => Seq(0),
        }
    }
}

pub(crate) fn get<T: DeserializeOwned>(lookup: &Lookup, key: &Key) -> Result<Option<T>> {
    lookup.archived(key)?.map(|bytes| decode("an archived item", &bytes)).transpose()
}

pub(crate) fn put<T: Serialize>(archive: &mut Archive, key: Key, value: &T) {
    archive.put(key, encode(value));
}

pub(crate) fn is_marked(lookup: &Lookup, key: &Key) -> Result<bool> {
    Ok(lookup.archived(key)?.is_some())
}

pub(crate) fn mark(archive: &mut Archive, key: Key) {
    archive.put(key, Vec::new());
}
