//! What each of safehoused's messages comes to. Anyone in the room can write any envelope, so
//! `from` counts only where the Matrix `sender` bears it out.

use serde_json::Value;

use crate::{
    Result,
    adapters::room::{
        recorder::{Kind, Recorder, RoomMessage},
        text,
    },
    domains::{policy::Policy, room::Answerer},
    time::Timestamp,
};

pub(super) struct Reader {
    pub policy: Policy,
    /// safehoused's own Matrix account.
    pub user_id: String,
    pub daemon: Answerer,
}

pub(super) fn time_of(message: &Value) -> Option<Timestamp> {
    Timestamp::from_millis(message["ts"].as_i64()?).ok()
}

impl Reader {
    pub(super) fn record(
        &self,
        recorder: &mut Recorder,
        message: &Value,
        at: Option<Timestamp>,
    ) -> Result<()> {
        let (envelope, is_new) = (&message["envelope"], recorder.is_since_attach(at)?);
        let [Some(id), Some(sender)] = ["event_id", "sender"].map(|it| message[it].as_str()) else {
            return Ok(());
        };
        let [Some(from), Some(body)] = ["from", "body"].map(|it| envelope[it].as_str()) else {
            return if is_new { recorder.unreadable(sender) } else { Ok(()) };
        };
        let mut to = envelope["to"].as_str().filter(|to| *to != "*");
        let (concierge, daemon) =
            (&self.policy.concierge().persona, &self.policy.chatops().persona);
        let (sender, body, kind) = if sender != self.user_id {
            let words = text::without_reply_fallback(body);
            // safehoused passes an edit on unmarked, but for the star that clients put before it.
            let is_edit = words.trim_start().starts_with("* ");
            let is_own_word = from == sender && envelope["type"] == "chat" && !is_edit;
            match text::after_mention(words, &self.user_id) {
                // An envelope can name any persona, and so can a malformed sender.
                _ if !sender.starts_with('@') => (sender, words, Kind::History),
                // Every persona posts through the account, so only a stop to it is surely ours.
                Some(words) => {
                    to = Some(concierge);
                    (sender, words, Kind::Aside)
                }
                None => (sender, words, if is_own_word { Kind::Text } else { Kind::Aside }),
            }
        } else if from == concierge || (from == daemon && self.daemon == Answerer::Weftlog) {
            let post = recorder.next_post()?.filter(|_| is_new);
            let post = post.filter(|post| post.sender == from && post.body.trim() == body.trim());
            return post.map_or(Ok(()), |post| recorder.arrived(post.seq, id, at));
        } else if from == daemon && to == Some(concierge) {
            (from, body, Kind::Text)
        } else {
            (if from.starts_with('@') { sender } else { from }, body, Kind::History)
        };
        if text::is_heartbeat(body) {
            return Ok(());
        }
        let (id, sender, to, body) = (id.into(), sender.into(), to.map(Into::into), body.into());
        let kind = if is_new { kind } else { Kind::History };
        recorder.message(RoomMessage {
            id,
            sender,
            to,
            body,
            at,
            kind,
            replies: Default::default(),
        })
    }
}
