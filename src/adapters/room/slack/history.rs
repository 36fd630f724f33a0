//! Reading what the socket did not bring, from the channel's history and its threads.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Exchange,
    blocks::STATUS,
    bookmark::Ts,
    events::{has_block, thread_of},
};
use crate::{adapters::room::RoomResult, engine::Seq, system::mutex::locked};

/// Slack lists new replies only under their parents. After a silence, parents this old are looked at.
const LOOK_BACK_SECS: i64 = 24 * 3600;
/// Something can be said while the pages are read, so each read overlaps the last.
const OVERLAP_SECS: i64 = 60;

pub(super) type Messages = BTreeMap<Ts, Value>;

/// The messages that an approval rests on, each with its thread if it is in one.
type Words = Vec<(Ts, Option<Ts>)>;

impl Exchange<'_, '_> {
    /// `was_listening` says that the socket has been open since the last read.
    pub(super) fn read_history(&mut self, grounds: &[Seq], was_listening: bool) -> RoomResult<()> {
        let (read_to, words) = (self.bookmark.read_to.clone(), self.words_among(grounds)?);
        let since = read_to.minus_secs(OVERLAP_SECS);
        let cards = || self.bookmark.cards.values().filter(|it| it.is_open);
        let mut threads: BTreeSet<Ts> =
            cards().filter(|it| grounds.contains(&it.post)).map(|it| it.root.clone()).collect();
        threads.extend(words.iter().filter_map(|(_, thread)| thread.clone()));
        threads.extend(self.bookmark.sending.as_ref().and_then(|it| it.thread.clone()));
        let read_afresh = threads.clone();
        let start = if was_listening { since.clone() } else { since.minus_secs(LOOK_BACK_SECS) };
        let anchors = cards().map(|it| &it.root).chain(words.iter().map(|(ts, _)| ts));
        let oldest = anchors.chain([&start]).min().unwrap_or(&start).minus_secs(1);

        let mut messages = self.fetch("conversations.history", ("oldest", &oldest))?;
        let mut newest = messages.keys().next_back().cloned();
        for (ts, parent) in messages.iter().filter(|(_, it)| it["reply_count"].is_u64()) {
            let latest = Ts::of(&parent["latest_reply"]);
            // A card's thread is read before its own approval is used. There may be a hundred.
            let trusts_the_socket = was_listening && self.is_card(parent);
            let may_have_news = match &latest {
                Some(latest) => {
                    *latest > read_to && !trusts_the_socket
                        || *latest > since && !self.recorder.has(&self.slack.key(latest))?
                }
                None => parent["reply_count"] != 0,
            };
            threads.extend(may_have_news.then(|| ts.clone()));
            newest = newest.max(latest);
        }
        for root in &threads {
            let replies =
                self.replies(root, messages.get(root).filter(|_| !read_afresh.contains(root)))?;
            messages.extend(replies.into_iter().filter(|(_, it)| thread_of(it).is_some()));
        }
        locked(&self.slack.fetched_threads).clear();
        if self.saved.is_none() && !self.has_lost_its_bookmark && self.has_a_sent_card(&messages)? {
            // A card is saved before it is recorded, so the bookmark was deleted, and its votes cannot be checked.
            self.recorder.gap()?;
        }
        if self.has_lost_its_bookmark {
            self.bookmark.distrusted_to = messages.keys().next_back().cloned();
        }

        // When a reaction was added is unknown. They come first, so that any no is the later word.
        self.read_reactions(&messages, &words, &threads)?;
        for (ts, message) in &messages {
            self.hear_queued(Some(ts))?;
            // An edit has a key of its own, so it is recorded once however late it is found.
            match Ts::of(&message["edited"]["ts"]).filter(|_| !self.is_own(message)) {
                Some(at) if self.recorder.is_since_attach(at.time())? => {
                    self.edit(message, Some(at))?
                }
                None if *ts > since || thread_of(message).is_some() => self.message(message)?,
                _ => {}
            }
        }
        for (ts, _) in words {
            if messages
                .get(&ts)
                .is_none_or(|it| !it["edited"].is_null() || it["subtype"] == "tombstone")
            {
                self.retract(Some(ts))?;
            }
        }
        (self.bookmark.read_to, self.bookmark.sending) =
            (newest.map_or(read_to.clone(), |it| it.max(read_to)), None);
        self.save()
    }

    fn is_card(&self, message: &Value) -> bool {
        self.is_own(message) && has_block(message, STATUS)
    }

    fn has_a_sent_card(&mut self, messages: &Messages) -> RoomResult<bool> {
        for (ts, message) in messages {
            if self.is_card(message)
                && self.recorder.is_since_attach(ts.time())?
                && self.recorder.has(&self.slack.key(ts))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// With `parent`, what a failed read fetched will do, if the parent has not changed since.
    fn replies(&mut self, root: &Ts, parent: Option<&Value>) -> RoomResult<Messages> {
        let fetched = &self.slack.fetched_threads;
        if let Some((_, replies)) = locked(fetched).get(root).filter(|it| Some(&it.0) == parent) {
            return Ok(replies.clone());
        }
        let replies = self.fetch("conversations.replies", ("ts", root))?;
        locked(fetched).extend(parent.map(|it| (root.clone(), (it.clone(), replies.clone()))));
        Ok(replies)
    }

    fn fetch(&mut self, method: &'static str, (name, ts): (&str, &Ts)) -> RoomResult<Messages> {
        let fields = [("channel", self.slack.channel.as_str()), (name, ts.as_str())];
        let messages =
            self.slack.api.messages(method, &fields, &self.recorder.release_for_call())?;
        Ok(messages.into_iter().filter_map(|it| Some((Ts::of(&it["ts"])?, it))).collect())
    }

    fn words_among(&mut self, grounds: &[Seq]) -> RoomResult<Words> {
        let (session, mut words) = (self.recorder.ledger.session()?, Vec::new());
        for seq in grounds {
            let record = session.record(*seq)?;
            let Some(input) = record.event.input() else { continue };
            let thread = input
                .fact
                .extended_message()
                .and_then(|it| self.slack.ts_in(it.thread.as_deref()?));
            words.extend(
                input.key.as_deref().and_then(|key| self.slack.ts_in(key)).map(|ts| (ts, thread)),
            );
        }
        Ok(words)
    }

    /// Those on open cards, on weftlog's other posts and on `words`. `threads` have been read.
    fn read_reactions(
        &mut self,
        messages: &Messages,
        words: &Words,
        threads: &BTreeSet<Ts>,
    ) -> RoomResult<()> {
        let on = |ts: &Ts| -> Vec<(&str, &str)> {
            let all =
                messages.get(ts).and_then(|it| it["reactions"].as_array()).into_iter().flatten();
            all.flat_map(|it| {
                it["users"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|user| user.as_str().zip(it["name"].as_str()))
            })
            .collect()
        };
        for (ts, card) in self
            .bookmark
            .cards
            .clone()
            .iter()
            .filter(|(ts, it)| it.is_open && (it.root == **ts || threads.contains(&it.root)))
        {
            let standing: Vec<String> =
                on(ts).iter().map(|(user, name)| format!("{user}:{name}")).collect();
            card.reactions
                .keys()
                .filter(|it| !standing.contains(it))
                .try_for_each(|it| self.remove_reaction(ts, it))?;
        }
        for (ts, message) in messages.iter().filter(|(_, it)| it["reactions"].is_array()) {
            let is_watched = match self.bookmark.cards.get(ts) {
                Some(card) => card.is_open,
                None => {
                    self.is_own(message) && !has_block(message, STATUS)
                        || words.iter().any(|(own, _)| own == ts)
                }
            };
            if is_watched && self.recorder.has(&self.slack.key(ts))? {
                on(ts)
                    .into_iter()
                    .try_for_each(|(user, name)| self.reaction(ts, user, name, None))?;
            }
        }
        Ok(())
    }
}
