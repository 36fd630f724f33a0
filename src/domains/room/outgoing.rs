//! The ledger's side of a room outside it: what is to be sent, and what an edit takes back.

use schemars::JsonSchema;
use serde::Serialize;

use super::{events::RoomFact, intake::RoomAsk, rules::Delivery};
use crate::{
    Result,
    domains::{
        Ask,
        common::{ERASED, Fact, Ledger, PostDraft, Record, Request, Row},
        gate::{GateAsk, Persona},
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
            let body = self.checkpoint()?;
            self.submit(RoomAsk::Announce { body }.into())?.ok();
        }
        Ok(())
    }

    pub(crate) fn delivery(&mut self) -> Result<&Delivery> {
        Ok(&self.session()?.state().delivery)
    }

    /// The posts after `after` that have not reached the room, oldest first.
    pub(crate) fn outgoing(&mut self, after: Seq, limit: usize) -> Result<Vec<Post>> {
        let prefix = format!("weftlog-{}-", self.session()?.state().meta.id);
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
