//! The ledger's side of a room outside it: what is to be sent, and what an edit takes back.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    events::RoomFact,
    intake::RoomAsk,
    rules::{Delivery, Outgoing},
};
use crate::{
    Result,
    domains::{
        Ask,
        common::{ERASED, Fact, Ledger, PostDraft, Record, Request, Row, Session},
        gate::{GateAsk, Persona, Room},
        policy::Rules,
    },
    engine::Seq,
    time::Timestamp,
};

/// A page of posts ends early once their texts come to this much.
const PAGE_BYTES_MAX: usize = 4 << 20;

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
    /// The chat's id of the root of the thread that it belongs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// The input that it carries out or answers.
    #[serde(skip)]
    pub about: Seq,
    /// It follows a message in its own room.
    #[serde(skip)]
    pub is_an_answer: bool,
    #[serde(skip)]
    pub persona: Persona,
    #[serde(skip)]
    pub is_erased: bool,
}

impl Ledger {
    /// Posts the day's signed checkpoint, if the room has not had one.
    pub(crate) fn announce_checkpoint(&mut self) -> Result<()> {
        let now = self.now()?;
        if self.delivery()?.is_checkpoint_due(now) {
            let body = self.checkpoint()?.note;
            self.submit(RoomAsk::Announce { body }.into())?.ok();
        }
        Ok(())
    }

    pub(crate) fn delivery(&mut self) -> Result<&Delivery> {
        Ok(&self.session()?.state().delivery)
    }

    /// The posts after `after` that have not reached the room, oldest first.
    pub(crate) fn outgoing(
        &mut self,
        channel: Option<&Room>,
        after: Seq,
        limit: usize,
    ) -> Result<Vec<Post>> {
        let prefix = format!("weftlog-{}-", self.session()?.state().meta.id);
        let (session, mut posts, mut bytes) = (self.session()?, Vec::new(), 0);
        let Some(channel) = session.state().delivery.channel(channel) else { return Ok(posts) };
        for Outgoing { post: seq, cause, .. } in channel.outgoing(&session.past(), after, limit)? {
            let row = Row::new(session.record(seq)?, |quoted| session.record(quoted))?;
            let Some(Fact::Posted(posted)) = row.event().fact() else { continue };
            let body = row.text().unwrap_or(ERASED).to_owned();
            bytes += body.len();
            let answered = thread_of(session, cause, &posted.room)?;
            let is_an_answer = answered.is_some();
            let thread = if is_an_answer {
                answered
            } else {
                thread_of(session, posted.about, &posted.room)?
            }
            .flatten();
            posts.push(Post {
                seq,
                // After a restore, two copies of a ledger give one number to different posts.
                key: format!("{prefix}{seq}-{}", hex::encode(&row.record.hash.0[..4])),
                sender: posted.sender.to_string(),
                to: posted.to.to_string(),
                room: posted.room.to_string(),
                body,
                recorded_at: row.recorded_at(),
                thread,
                about: posted.about,
                is_an_answer,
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

/// For a message in this room, or a relay of one, its thread if it has one.
fn thread_of(session: &Session, seq: Seq, room: &Room) -> Result<Option<Option<String>>> {
    let record = (seq > Seq(0)).then(|| session.record(seq)).transpose()?;
    match record.as_ref().and_then(|it| it.event.fact()) {
        Some(Fact::Relay(relay)) => {
            thread_of(session, relay.origin.seq().filter(|it| *it < seq).unwrap_or_default(), room)
        }
        Some(fact) if fact.utterance().is_some_and(|it| it.room == *room) => {
            Ok(Some(fact.extended_message().and_then(|it| it.thread.clone())))
        }
        _ => Ok(None),
    }
}

impl Request {
    /// Whether it speaks in the room or acts on what was said there, and so needs all of that.
    ///
    /// `rules` is called only for a claim, so that other requests need no look at the ledger.
    pub(crate) fn needs_the_room(&self, rules: impl FnOnce() -> Result<Rules>) -> Result<bool> {
        Ok(match self.ask {
            _ if self.is_dry_run => false,
            Ask::Gate(
                GateAsk::Say { .. }
                | GateAsk::Echo { .. }
                | GateAsk::Relay { .. }
                | GateAsk::Narrate(_),
            ) => true,
            Ask::Gate(GateAsk::Claim { .. }) => rules()?.stops_reach_commands(),
            _ => false,
        })
    }
}

/// The post of the day's checkpoint, if this input asks for one.
pub(crate) fn announcement(input: &Record) -> Option<PostDraft> {
    let Fact::Room(RoomFact::Announced { room }) = input.event.fact()? else { return None };
    let text = "Today's signed checkpoint, for `weftlog verify --checkpoint`".into();
    let post = PostDraft::daemon(room, input.seq(), text);
    Some(post.followed_by(":\n", input, 0..input.text()?.len()))
}
