//! Recording what a transport finds in the room.

use std::path::PathBuf;

use crate::{
    Error, Result,
    domains::{
        common::{Ledger, Request},
        gate::Room,
        notes::{Entry, EntryAsk, Message},
        policy::Policy,
        requests::{Replies, ReplyTarget},
        room::{Post, RoomAsk, RoomFact},
    },
    engine::{Principal, Sender, Seq},
    system::cancel::Cancel,
    time::Timestamp,
};

/// A message as the chat reports it.
pub(super) struct RoomMessage {
    /// The chat's id for it.
    pub id: String,
    /// As the chat's server vouches.
    pub sender: String,
    pub to: Option<String>,
    pub body: String,
    pub at: Option<Timestamp>,
    pub kind: Kind,
    pub replies: Replies,
}

/// What a message can do.
pub(super) enum Kind {
    /// Anything.
    Text,
    /// A caption, an edit, a notice or an emote, which can only stop or revoke.
    Aside,
    /// The same, for the event that has this id in the chat.
    Reaction { about: String },
    /// Nothing.
    History,
}

pub(crate) struct Recorder<'a> {
    pub ledger: &'a mut Ledger,
    /// Set if the room is one of several.
    pub room: Option<&'a Room>,
}

impl Recorder<'_> {
    /// Releases the ledger. A call to the room needs what this gives, so none is made under its lock.
    pub(super) fn release_for_call(&mut self) -> Cancel {
        self.ledger.release();
        self.ledger.cancel.clone()
    }

    pub(super) fn dir(&self) -> PathBuf {
        super::room_dir(self.ledger.dir.path(), self.room)
    }

    pub(super) fn policy(&mut self) -> Result<Policy> {
        self.ledger.policy()
    }

    /// Posts are sent one at a time, so this is the only one that can turn up in the room.
    pub(super) fn next_post(&mut self) -> Result<Option<Post>> {
        Ok(self.ledger.outgoing(self.room, Seq(0), 1)?.pop())
    }

    pub(super) fn attached_at(&mut self) -> Result<Timestamp> {
        Ok(self.ledger.delivery()?.channel(self.room).map(|it| it.attached_at).unwrap_or_default())
    }

    /// Whether an event has this id of the chat's.
    pub(super) fn has(&mut self, id: &str) -> Result<bool> {
        Ok(self.ledger.session()?.keyed(id)?.is_some())
    }

    /// Whether something was said after the ledger was linked to its room.
    pub(super) fn is_since_attach(&mut self, at: Option<Timestamp>) -> Result<bool> {
        let attached_at = self.attached_at()?;
        Ok(at.is_some_and(|at| at.secs() >= attached_at.secs()))
    }

    /// What the message with this id is on, since an edit of it does not say.
    pub(super) fn replies_of(&mut self, id: &str) -> Result<Replies> {
        let record = self.ledger.session()?.keyed(id)?;
        let message = record.as_ref().and_then(|it| it.event.fact()?.request_message());
        Ok(message
            .map(|it| Replies {
                to: it.reply_to.map(ReplyTarget::Event),
                thread: it.thread.map(ReplyTarget::Event),
            })
            .unwrap_or_default())
    }

    pub(super) fn message(&mut self, said: RoomMessage) -> Result<()> {
        let RoomMessage { id, sender, to, body, at, kind, replies } = said;
        let message =
            Message { sender: sender.clone(), body, to, room: self.room.map(ToString::to_string) };
        let entry = Entry { at, key: Some(id), replies, ..message.into() };
        let could_stop = !matches!(kind, Kind::History);
        let is_held = match kind {
            Kind::Text => self.write(EntryAsk::Append(entry)),
            Kind::Aside => self.write(RoomAsk::Aside { entry, about: None }),
            Kind::Reaction { about } => self.write(RoomAsk::Aside { entry, about: Some(about) }),
            Kind::History => self.write(EntryAsk::Overhear(entry)),
        }?;
        if could_stop && !is_held { self.unreadable(&sender) } else { Ok(()) }
    }

    /// Voids what is open. It belongs after all that was said before the part that went unheard,
    /// and before the bookmark moves past that part.
    pub(super) fn gap(&mut self) -> Result<()> {
        self.write(self.room.cloned().map_or(RoomAsk::Gap, RoomAsk::GapIn)).map(drop)
    }

    /// A message that cannot be read is a gap, if its sender could have said stop.
    pub(super) fn unreadable(&mut self, sender: &str) -> Result<()> {
        if self.policy()?.may_stop(&Sender::normalised(sender)) { self.gap() } else { Ok(()) }
    }

    pub(super) fn arrived(&mut self, post: Seq, id: &str, at: Option<Timestamp>) -> Result<()> {
        self.write(RoomAsk::Acknowledge { through: post, at, key: Some(id.into()) }).map(drop)
    }

    /// Notes an edit or a deletion. `editor` has to be its sender, as anyone can claim an edit.
    pub(super) fn retract(&mut self, id: &str, editor: Option<&str>) -> Result<()> {
        self.write(RoomAsk::Retract { key: id.into(), editor: editor.map(Into::into) }).map(drop)
    }

    /// Records how the last try at reaching the room went.
    pub(crate) fn tried(&mut self, is_lost: bool) -> Result<()> {
        match self.room.cloned() {
            Some(room) => self.write(RoomAsk::Tried { room, is_lost }).map(drop),
            None => self.note(if is_lost { RoomFact::Lost {} } else { RoomFact::Reached {} }),
        }
    }

    pub(crate) fn note(&mut self, fact: RoomFact) -> Result<()> {
        self.write(RoomAsk::Note(fact)).map(drop)
    }

    /// Says whether the ledger could hold it. The only refusal is a conflict of keys, which means
    /// that the event is recorded already.
    fn write(&mut self, ask: impl Into<Request>) -> Result<bool> {
        let chat = Principal::Chat(Box::new(self.ledger.caller.actor.clone()));
        let own = std::mem::replace(&mut self.ledger.caller.actor, chat);
        // What the room said is no part of the answer to whoever made this process catch up.
        let (masked_writes, written) = (self.ledger.masked_writes, self.ledger.submit(ask.into()));
        (self.ledger.caller.actor, self.ledger.masked_writes) = (own, masked_writes);
        match written {
            // One event that no ledger can hold must not keep out all those after it.
            Err(Error::Invalid(cause)) => {
                tracing::warn!("an event of the room was passed over: {cause}");
                Ok(false)
            }
            written => written.map(|_| true),
        }
    }
}
