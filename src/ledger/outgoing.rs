//! The ledger's side of a room outside it: what is to be sent, and the hook that a link uses.

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Ask, ERASED, Facet, Ledger, Receipt, Refusal, Request, Row, Verdict};
use crate::{
    Code, Result, Seq, Timestamp,
    event::{Fact, Persona, Record, Sender},
    rules::{Delivery, Key, Rules, is_marked},
};

/// A page of posts ends early once their texts come to this much.
const PAGE_BYTES_MAX: usize = 4 << 20;

/// What connects a handle to the world outside. Each call leaves the ledger released while it waits.
pub(crate) trait RoomLink: Send + Sync {
    /// Commits a request, with whatever it needs of the room before and after.
    fn submit(&self, ledger: &mut Ledger, request: Request) -> Result<Verdict<Receipt>>;

    /// Carries messages in and posts out, if it is this handle's job and any may be waiting.
    fn tend(&self, ledger: &mut Ledger) -> Result<()>;

    /// Like [`Ledger::wait_for_change`], and tends the room meanwhile.
    fn pump(&self, ledger: &mut Ledger, seen: Seq, limit: Duration) -> Result<bool>;

    /// What went wrong when it last tried the room.
    fn trouble(&self) -> Option<String>;
}

/// Something that a persona said, and that has not reached the room.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Post {
    /// Its event, which is what to acknowledge.
    pub seq: Seq,
    /// No other post of any ledger has it, so a chat can use it to spot a repeat.
    pub key: String,
    /// The persona that says it.
    pub sender: String,
    /// `*` is everyone.
    pub to: String,
    pub room: String,
    /// Plain text, parts of which an agent or a program wrote.
    pub body: String,
    pub recorded_at: Timestamp,
    #[serde(skip)]
    pub persona: Persona,
    #[serde(skip)]
    pub is_erased: bool,
}

impl Ledger {
    pub(crate) fn use_room(&mut self, link: Arc<dyn RoomLink>) {
        self.link = Some(link);
    }

    pub(crate) fn tend_room(&mut self) -> Result<()> {
        self.link.clone().map_or(Ok(()), |link| link.tend(self))
    }

    pub(crate) fn delivery(&mut self) -> Result<&Delivery> {
        Ok(&self.session()?.state().delivery)
    }

    /// Refuses if the last try at reaching the room failed.
    pub(crate) fn require_room(&mut self) -> Result<Verdict<()>> {
        if !self.delivery()?.is_lost {
            return Ok(Ok(()));
        }
        let trouble = self.link.as_ref().and_then(|link| link.trouble());
        Ok(Err(Refusal::new(Code::TransportUnavailable).because(trouble)))
    }

    /// The live message that has this key, unless `editor` did not send it, or it is wholly spent
    /// and nothing rests on it.
    pub(crate) fn retractable(&mut self, key: &str, editor: Option<&str>) -> Result<Option<Seq>> {
        let is_it = |record: &Record| {
            let (input, message) = (record.event.input(), record.event.live_utterance());
            input.is_some_and(|input| input.key.as_deref() == Some(key))
                && message.is_some_and(|message| {
                    editor.is_none_or(|editor| message.sender == Sender::normalised(editor))
                })
        };
        let session = self.session()?;
        let Some(message) = session.find_last(Facet::IdempotencyKey(key), is_it)? else {
            return Ok(None);
        };
        let is_spent = is_marked(&session.past(), &Key::Affirmed(message.seq()))?;
        let matters = !is_spent || session.state().rests_on(&session.past(), message.seq())?;
        Ok(matters.then(|| message.seq()))
    }

    /// The posts after `after` that have not reached the room, oldest first.
    pub(crate) fn outgoing(&mut self, after: Seq, limit: usize) -> Result<Vec<Post>> {
        let prefix = format!("weftlog-{}-", self.session()?.state().id);
        let (session, mut posts, mut bytes) = (self.session()?, Vec::new(), 0);
        for seq in session.state().delivery.outgoing(&session.past(), after, limit)? {
            let row = Row::new(session.record(seq)?, |quoted| session.record(quoted))?;
            let Some(Fact::Posted(posted)) = row.event().fact() else { continue };
            let body = row.text().unwrap_or(ERASED).to_owned();
            bytes += body.len();
            posts.push(Post {
                seq,
                // After a restore, two copies of a ledger give one number to different posts.
                key: format!("{prefix}{seq}-{}", hex::encode(&row.record.hash.0[..4])),
                sender: posted.sender.to_string(),
                to: posted.to.to_string(),
                room: posted.room.to_string(),
                body,
                recorded_at: row.recorded_at(),
                persona: posted.persona,
                is_erased: row.text().is_none(),
            });
            if bytes > PAGE_BYTES_MAX {
                break;
            }
        }
        Ok(posts)
    }
}

impl Request {
    /// Whether it speaks in the room or acts on what was said there, and so needs all of that.
    ///
    /// `rules` is called only for a claim, so that other requests need no look at the ledger.
    pub(crate) fn needs_the_room(&self, rules: impl FnOnce() -> Result<Rules>) -> Result<bool> {
        Ok(match self.ask {
            _ if self.is_dry_run => false,
            Ask::Say { .. } | Ask::Echo { .. } | Ask::Relay { .. } | Ask::Narrate(_) => true,
            Ask::Claim { .. } => rules()?.stops_reach_commands(),
            _ => false,
        })
    }
}
