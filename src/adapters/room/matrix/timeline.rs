//! What each event of a Matrix room comes to. Only a person's own plain text can ask or approve,
//! and a stop counts in any form.

use serde_json::Value;

use crate::{
    Result,
    adapters::room::{
        addressee,
        recorder::{Kind, Recorder, RoomMessage},
        text,
    },
    domains::{
        policy::Policy,
        requests::{Replies, ReplyTarget},
    },
    time::Timestamp,
};

/// The field of its own posts in which weftlog puts their key.
pub(super) const KEY_FIELD: &str = "weftlog.key";

/// The events to ask for. The last two only end a wait for news, since the state is read apart.
pub(super) const TYPES: [&str; 8] = [
    "m.room.message",
    "m.sticker",
    "m.reaction",
    "m.room.redaction",
    "m.room.encrypted",
    "m.room.member",
    "m.room.encryption",
    "m.room.tombstone",
];

pub(super) struct Reader<'a> {
    /// weftlog's own account.
    pub me: &'a str,
    pub display_name: Option<String>,
    /// Set for events that were read with no bookmark.
    pub is_history: bool,
}

pub(super) fn time_of(event: &Value) -> Option<Timestamp> {
    Timestamp::from_millis(event["origin_server_ts"].as_i64()?).ok()
}

/// An edit carries the message's new content inside its own.
fn content_of(event: &Value) -> &Value {
    let content = &event["content"];
    let is_edit = content["m.relates_to"]["rel_type"] == "m.replace";
    content.get("m.new_content").filter(|new| is_edit && new["body"].is_string()).unwrap_or(content)
}

pub(super) fn mentions(event: &Value, user: &str) -> bool {
    let ids = content_of(event)["m.mentions"]["user_ids"].as_array();
    ids.is_some_and(|ids| ids.iter().any(|id| id == user))
}

impl Reader<'_> {
    pub(super) fn record(&self, recorder: &mut Recorder, event: &Value) -> Result<()> {
        let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
        let (Some(id), Some(sender)) = (event["event_id"].as_str(), event["sender"].as_str())
        else {
            return Ok(());
        };
        let (at, is_state) = (time_of(event), event.get("state_key").is_some());
        let is_old = self.is_history && !recorder.is_since_attach(at)?;
        let said = |kind, to, body| RoomMessage {
            id: id.into(),
            sender: sender.into(),
            to,
            body,
            at,
            kind,
            replies: replies(relation),
        };
        match event["type"].as_str().unwrap_or_default() {
            "m.room.member" if event["state_key"] == self.me && !self.is_history => {
                // Removed, and back before this read: what was said meanwhile may be hidden.
                let was_removed = ["leave", "ban"].iter().any(|it| content["membership"] == *it);
                if was_removed { recorder.gap() } else { Ok(()) }
            }
            _ if is_state => Ok(()),
            "m.room.redaction" => {
                // Room version 11 moved the field into the content.
                let redacted = event["redacts"].as_str().or(content["redacts"].as_str());
                redacted.map_or(Ok(()), |redacted| recorder.retract(redacted, None))
            }
            "m.room.encrypted" if !is_old => recorder.unreadable(sender),
            "m.reaction" if !is_old => match ["event_id", "key"].map(|it| relation[it].as_str()) {
                [Some(about), Some(key)] => {
                    recorder.message(said(Kind::Reaction { about: about.into() }, None, key.into()))
                }
                _ => Ok(()),
            },
            "m.room.message" | "m.sticker" => {
                if let Some(key) = content[KEY_FIELD].as_str().filter(|_| sender == self.me) {
                    let post = recorder.next_post()?.filter(|post| post.key == key);
                    return post.map_or(Ok(()), |post| recorder.arrived(post.seq, id, at));
                }
                let is_edit = relation["rel_type"] == "m.replace";
                let mut replies = replies(relation);
                if let Some(edited) = relation["event_id"].as_str().filter(|_| is_edit) {
                    recorder.retract(edited, Some(sender))?;
                    replies = recorder.replies_of(edited)?;
                }
                let Some(body) = words_of(event) else { return Ok(()) };
                let (to, body) = self.addressed(event, body, &recorder.policy()?);
                let is_plain = event["type"] == "m.room.message" && content["msgtype"] == "m.text";
                let kind = if is_old || sender == self.me {
                    Kind::History
                } else if is_plain && !is_edit && !self.is_history && at.is_some() {
                    Kind::Text
                } else {
                    Kind::Aside
                };
                recorder.message(RoomMessage { replies, ..said(kind, to, body) })
            }
            _ => Ok(()),
        }
    }

    /// Its addressee, if it mentions the account, and its words.
    fn addressed(&self, event: &Value, body: &str, policy: &Policy) -> (Option<String>, String) {
        let Some(words) = self.said_to_me(event, body) else {
            let html = content_of(event)["formatted_body"].as_str();
            let named = html.and_then(|html| text::with_opening_id(body, html));
            return (None, named.unwrap_or_else(|| body.into()));
        };
        addressee::of(words, body, policy)
    }

    /// The words of a message that mentions the account, without that mention.
    fn said_to_me(&self, event: &Value, body: &str) -> Option<String> {
        let after_mention = text::after_mention(body, self.me).map(String::from);
        if after_mention.is_some() || !mentions(event, self.me) {
            return after_mention;
        }
        let html = content_of(event)["formatted_body"].as_str();
        let label = html.and_then(|html| text::mention_label(html, self.me));
        // Every reply to the account mentions it, so there its name may be an ordinary word.
        let display_name = self.display_name.as_deref();
        let display_name =
            display_name.filter(|name| !is_reply(event) || body.starts_with(&format!("{name}:")));
        let words = text::without_mention(body, self.me, label.as_deref().or(display_name));
        Some(words.unwrap_or_else(|| body.into()))
    }
}

/// A message in a thread is on its root, unless its sender chose another message to reply to.
fn replies(relation: &Value) -> Replies {
    let key = |id: &Value| id.as_str().map(|id| ReplyTarget::Key(id.into()));
    let thread = key(&relation["event_id"]).filter(|_| relation["rel_type"] == "m.thread");
    let is_fallback = thread.is_some() && relation["is_falling_back"] == true;
    let chosen = key(&relation["m.in_reply_to"]["event_id"]).filter(|_| !is_fallback);
    Replies { to: chosen.or(thread.clone()), thread }
}

fn is_reply(event: &Value) -> bool {
    event["content"]["m.relates_to"]["m.in_reply_to"].is_object()
}

/// None for a message that was deleted, and for Loom's heartbeat.
fn words_of(event: &Value) -> Option<&str> {
    let content = content_of(event);
    let body = content["body"].as_str()?;
    let sent_by_agent = content["org.safehouse.envelope"]["body"].as_str();
    let words = if is_reply(event) { text::without_reply_fallback(body) } else { body };
    (!text::is_heartbeat(sent_by_agent.unwrap_or(body))).then_some(words)
}
