//! What each message, reaction and click comes to. Only the plain text, the reactions and the clicks
//! of the workspace's own people can ask or approve, and a stop counts in any form.

use serde_json::Value;

use super::{
    Exchange,
    blocks::{APPROVE, DENY, REASON},
    bookmark::Ts,
    text,
};
use crate::{
    adapters::room::{
        RoomResult, addressee,
        recorder::{Kind, RoomMessage},
    },
    domains::{
        common::Fact,
        requests::{Replies, ReplyTarget},
        room::RoomFact,
    },
};

/// When an event from the socket happened.
pub(super) fn time_of(payload: &Value) -> Option<Ts> {
    [&payload["event"]["event_ts"], &payload["event"]["ts"], &payload["actions"][0]["action_ts"]]
        .into_iter()
        .find_map(Ts::of)
}

/// The root of the thread that a message replies in.
pub(super) fn thread_of(message: &Value) -> Option<Ts> {
    Ts::of(&message["thread_ts"]).filter(|_| message["thread_ts"] != message["ts"])
}

pub(super) fn has_block(message: &Value, id: &str) -> bool {
    message["blocks"].as_array().is_some_and(|blocks| blocks.iter().any(|it| it["block_id"] == id))
}

impl Exchange<'_, '_> {
    pub(super) fn hear(&mut self, payload: &Value) -> RoomResult<()> {
        let event = &payload["event"];
        match (event["type"].as_str(), event["subtype"].as_str()) {
            _ if payload["type"] == "block_actions" => self.click(payload),
            (Some("message"), Some("message_deleted")) => {
                self.retract(Ts::of(&event["deleted_ts"]))
            }
            (Some("message"), Some("message_changed")) => {
                let (new, old) = (&event["message"], &event["previous_message"]);
                match () {
                    _ if new["subtype"] == "tombstone" => self.retract(Ts::of(&new["ts"])),
                    // A link's preview and a thread's count change a message too.
                    _ if new["text"] == old["text"] || old.is_null() && new["edited"].is_null() => {
                        Ok(())
                    }
                    _ => self.edit(new, Ts::of(&new["edited"]["ts"]).or(time_of(payload))),
                }
            }
            (Some("message"), _) => self.message(event),
            (Some(kind @ ("reaction_added" | "reaction_removed")), _) => {
                let (Some(on), Some(user), Some(name)) = (
                    Ts::of(&event["item"]["ts"]),
                    event["user"].as_str(),
                    event["reaction"].as_str(),
                ) else {
                    return Ok(());
                };
                if kind == "reaction_added" {
                    self.reaction(&on, user, name, time_of(payload))
                } else {
                    self.remove_reaction(&on, &format!("{user}:{name}"))
                }
            }
            _ => Ok(()),
        }
    }

    pub(super) fn retract(&mut self, message: Option<Ts>) -> RoomResult<()> {
        Ok(message.map_or(Ok(()), |ts| self.recorder.retract(&self.slack.key(&ts), None))?)
    }

    pub(super) fn is_own(&self, message: &Value) -> bool {
        message["user"] == self.me.user
            || message["bot_id"].as_str().is_some_and(|it| Some(it) == self.me.bot.as_deref())
    }

    fn in_thread(&self, root: Option<&Ts>) -> Replies {
        let thread = root.map(|root| ReplyTarget::Key(self.slack.key(root)));
        Replies { to: thread.clone(), thread }
    }

    fn record(
        &mut self,
        message: &Value,
        id: String,
        at: Option<&Ts>,
        kind: Kind,
    ) -> RoomResult<()> {
        let Some(user) = message["user"].as_str().or(message["bot_id"].as_str()) else {
            return Ok(());
        };
        let written = message["text"].as_str().unwrap_or_default();
        let (to, body) = match text::without_mention(written, &self.me.user) {
            Some(words) => addressee::of(words.clone(), &words, &self.recorder.policy()?),
            None => (None, text::plain(written)),
        };
        let (sender, at, replies) = (
            format!("slack:{user}"),
            at.and_then(Ts::time),
            self.in_thread(thread_of(message).as_ref()),
        );
        Ok(self.recorder.message(RoomMessage { id, sender, to, body, at, kind, replies })?)
    }

    pub(super) fn message(&mut self, message: &Value) -> RoomResult<()> {
        let Some(ts) = Ts::of(&message["ts"]) else { return Ok(()) };
        let key = self.slack.key(&ts);
        if self.recorder.has(&key)? || !self.recorder.is_since_attach(ts.time())? {
            return Ok(());
        }
        if self.is_own(message) {
            let post = self.recorder.next_post()?.filter(|post| has_block(message, &post.key));
            return post
                .map_or(Ok(()), |post| self.arrive(&post, ts, thread_of(message), String::new()));
        }
        let is_plain = match message["subtype"].as_str() {
            None | Some("thread_broadcast") => true,
            Some("file_share" | "me_message" | "bot_message") => false,
            Some(_) => return Ok(()),
        };
        let is_forward = |it: &Value| it["is_share"] == true || it["is_msg_unfurl"] == true;
        let is_own_word = is_plain
            && ["bot_id", "app_id", "bot_profile", "workflow_id", "edited"]
                .iter()
                .all(|it| message[it].is_null())
            && !message["attachments"].as_array().is_some_and(|all| all.iter().any(is_forward))
            && self.bookmark.distrusted_to.as_ref().is_none_or(|it| ts > *it)
            && self.is_member(
                &message["user"],
                [&message["user_team"], &message["source_team"], &message["team"]],
            )?;
        self.record(message, key, Some(&ts), if is_own_word { Kind::Text } else { Kind::Aside })
    }

    /// `message` has the new text.
    pub(super) fn edit(&mut self, message: &Value, at: Option<Ts>) -> RoomResult<()> {
        let Some((ts, at)) = Ts::of(&message["ts"]).zip(at).filter(|_| !self.is_own(message))
        else {
            return Ok(());
        };
        let key = format!("{}:edit:{}", self.slack.key(&ts), at.as_str());
        if self.recorder.has(&key)? {
            return Ok(());
        }
        self.retract(Some(ts))?;
        self.record(message, key, Some(&at), Kind::Aside)
    }

    /// `at` is unknown for one that is found in the history.
    pub(super) fn reaction(
        &mut self,
        on: &Ts,
        user: &str,
        name: &str,
        at: Option<Ts>,
    ) -> RoomResult<()> {
        if user == self.me.user {
            return Ok(());
        }
        let (about, which) = (self.slack.key(on), format!("{user}:{name}"));
        let id = self.reaction_key(on, which, at.as_ref())?;
        if self.recorder.has(&id)? {
            return Ok(());
        }
        let root = self.bookmark.cards.get(on).map(|it| &it.root);
        let replies = Replies { to: Some(ReplyTarget::Key(about.clone())), ..self.in_thread(root) };
        let kind =
            if self.is_member(&user.into(), [])? { Kind::Reaction { about } } else { Kind::Aside };
        let body = text::plain(&format!(":{}:", name.split("::").next().unwrap_or(name)));
        Ok(self.recorder.message(RoomMessage {
            id,
            sender: format!("slack:{user}"),
            to: None,
            body,
            at: at.and_then(|it| it.time()),
            kind,
            replies,
        })?)
    }

    /// On a card, a reaction that is removed and added again is a new vote, with a new key.
    fn reaction_key(&mut self, on: &Ts, which: String, at: Option<&Ts>) -> RoomResult<String> {
        let stem = format!("{}:reaction:{which}", self.slack.key(on));
        let Some(card) = self.bookmark.cards.get_mut(on) else { return Ok(stem) };
        if let Some(key) = card.reactions.get(&which) {
            return Ok(key.clone());
        }
        let (mut key, mut earlier) = (format!("{stem}:{}", at.map_or("found", Ts::as_str)), 0);
        while self.recorder.has(&key)? {
            if at.is_some() {
                // A retry, of one that has since been removed.
                return Ok(key);
            }
            earlier += 1;
            key = format!("{stem}:found:{earlier}");
        }
        card.reactions.insert(which, key.clone());
        // Saved before it is recorded, so that no crash leaves a vote that cannot be taken back.
        self.save().map(|()| key)
    }

    pub(super) fn remove_reaction(&mut self, on: &Ts, which: &str) -> RoomResult<()> {
        let key = self.bookmark.cards.get_mut(on).and_then(|card| card.reactions.remove(which));
        Ok(key.map_or(Ok(()), |key| self.recorder.retract(&key, None))?)
    }

    /// It is recorded as the words that would have been typed. The ledger, and not the button, says which request it is on.
    fn click(&mut self, payload: &Value) -> RoomResult<()> {
        let (action, user) = (&payload["actions"][0], &payload["user"]["id"]);
        let on = Ts::of(&payload["container"]["message_ts"]).or(Ts::of(&payload["message"]["ts"]));
        let (Some(on), Some(at), Some(sender)) = (on, Ts::of(&action["action_ts"]), user.as_str())
        else {
            return Ok(());
        };
        let key = self.slack.key(&on);
        let sent = self.recorder.ledger.session()?.keyed(&key)?;
        let Some(&Fact::Room(RoomFact::Sent { through })) =
            sent.as_ref().and_then(|it| it.event.fact())
        else {
            return Ok(());
        };
        let Some((_, request)) =
            self.request_on_card(through)?.filter(|(_, it)| action["value"] == it.id)
        else {
            return Ok(());
        };
        let reason =
            payload["state"]["values"][REASON][REASON]["value"].as_str().unwrap_or_default();
        let body = match action["action_id"].as_str() {
            Some(APPROVE) => format!("approve {}", request.id),
            Some(DENY) => {
                format!("deny {} {}", request.id, text::without_ids(reason)).trim_end().into()
            }
            _ => return Ok(()),
        };
        let kind = if self.is_member(user, [&payload["user"]["team_id"]])?
            && payload["team"]["id"] == self.me.team
        {
            Kind::Text
        } else {
            Kind::Aside
        };
        let root = thread_of(&payload["message"]).unwrap_or(on);
        let replies =
            Replies { to: Some(ReplyTarget::Key(key.clone())), ..self.in_thread(Some(&root)) };
        let (id, sender) =
            (format!("{key}:click:{sender}:{}", at.as_str()), format!("slack:{sender}"));
        Ok(self.recorder.message(RoomMessage {
            id,
            sender,
            to: None,
            body,
            at: at.time(),
            kind,
            replies,
        })?)
    }
}
