//! Posting, and keeping each card as its request stands.

use std::time::Duration;

use serde_json::Value;

use super::{
    Exchange, POST,
    api::error_of,
    blocks,
    bookmark::{self, Card, Ts},
};
use crate::{
    adapters::room::{RoomResult, Sending, web::Answer},
    domains::{
        common::{ERASED, Row},
        gate::Persona,
        requests::{
            RequestState, bound_to,
            view::{RequestKind, RequestView},
        },
        room::{Post, Undelivered},
    },
    engine::Seq,
};

const UPDATE: &str = "chat.update";
/// A tool's result may never be reported. This long after its deadline, its card is left as it is.
const RESULT_WAIT_SECS: u32 = 24 * 3600;
/// Errors that another try would meet again.
const REJECTIONS: [&str; 9] = [
    "msg_too_long",
    "msg_blocks_too_long",
    "invalid_blocks",
    "invalid_blocks_format",
    "no_text",
    "invalid_arguments",
    "cannot_reply_to_message",
    "thread_not_found",
    "restricted_action_thread_locked",
];

fn hash(blocks: &Value) -> String {
    blake3::hash(blocks.to_string().as_bytes()).to_string()
}

impl Exchange<'_, '_> {
    /// The number and the state of the request whose card this post is.
    pub(super) fn request_on_card(&mut self, post: Seq) -> RoomResult<Option<(Seq, RequestView)>> {
        let (now, session) = (self.recorder.ledger.now()?, self.recorder.ledger.session()?);
        let Some((id, true)) = bound_to(session.state(), &session.past(), post)? else {
            return Ok(None);
        };
        let view = RequestView::find(session, id, now)?
            .filter(|it| it.kind != RequestKind::Delegation || it.card == Some(post));
        Ok(view.map(|view| (id, view)))
    }

    /// What a notification shows has no markup either.
    fn write(
        &mut self,
        method: &'static str,
        place: Option<(&str, &Ts)>,
        text: &str,
        blocks: &Value,
    ) -> RoomResult<Option<Answer>> {
        let (slack, text, blocks) =
            (self.slack, blocks::pieces(text).remove(0), blocks.to_string());
        let mut fields = vec![
            ("channel", slack.channel.as_str()),
            ("text", &text),
            ("blocks", &blocks),
            ("parse", "none"),
            ("link_names", "false"),
        ];
        fields.extend(
            [("mrkdwn", "false"), ("unfurl_links", "false"), ("unfurl_media", "false")]
                .into_iter()
                .filter(|_| method == POST),
        );
        fields.extend(place.map(|(name, ts)| (name, ts.as_str())));
        let answer = slack.api.try_once(method, &fields, &self.recorder.release_for_call())?;
        // Slack takes a post a second, and 50 updates a minute.
        let gap = if method == POST { slack.post_gap } else { slack.post_gap.mul_f32(1.2) };
        slack.api.limit(method).hold_for(if answer.status == 429 {
            answer.retry_after(1).max(gap)
        } else {
            gap
        });
        Ok((answer.status != 429).then_some(answer))
    }

    pub(super) fn send(&mut self, post: &Post, was_listening: bool) -> RoomResult<Sending> {
        let mut thread = post.thread.as_deref().and_then(|key| self.slack.ts_in(key));
        let (text, blocks) = match self.request_on_card(post.seq)? {
            Some((_, request)) => {
                (post.body.clone(), blocks::card(&post.key, &post.body, &request))
            }
            None => {
                // News that nobody has asked for goes under its card.
                let card = self
                    .bookmark
                    .cards
                    .values()
                    .find(|it| it.request == post.about && !post.is_an_answer);
                thread = card.map(|it| it.root.clone()).or(thread);
                let user = post
                    .to
                    .strip_prefix("slack:")
                    .filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric()));
                let text = format!("{}: {}", post.sender, post.body);
                let blocks =
                    blocks::post(&post.key, &text, user.map(str::to_ascii_uppercase).as_deref());
                (text, blocks)
            }
        };
        // Slack would take a post twice, so after a lost answer it is looked for first.
        self.bookmark.sending = Some(bookmark::Sending { thread: thread.clone() });
        self.save()?;
        let sending =
            match self.write(POST, thread.as_ref().map(|it| ("thread_ts", it)), &text, &blocks)? {
                None => Sending::Later,
                Some(answer) if REJECTIONS.contains(&error_of(&answer)) => {
                    Sending::Never(Undelivered::Rejected)
                }
                Some(answer) => {
                    let Some(ts) = Ts::of(&self.slack.api.accepted(POST, answer)?["ts"]) else {
                        return Ok(Sending::Taken);
                    };
                    // A yes counts only after its echo, and an earlier one's event can come later.
                    if post.persona == Persona::Concierge {
                        self.read_history(&[], was_listening)?;
                    }
                    self.hear_queued(Some(&ts))?;
                    if !self.recorder.has(&self.slack.key(&ts))? {
                        self.arrive(post, ts, thread, hash(&blocks))?;
                    }
                    Sending::Taken
                }
            };
        self.bookmark.sending = None;
        self.save().map(|()| sending)
    }

    /// Records that a post is in the channel. `shown` is the hash of its blocks, if that is known.
    pub(super) fn arrive(
        &mut self,
        post: &Post,
        ts: Ts,
        thread: Option<Ts>,
        shown: String,
    ) -> RoomResult<()> {
        if let Some((request, _)) = self.request_on_card(post.seq)? {
            let (root, post_key) = (thread.unwrap_or(ts.clone()), post.key.clone());
            let card = Card {
                post: post.seq,
                post_key,
                request,
                root,
                is_open: true,
                shown,
                reactions: Default::default(),
            };
            self.bookmark.cards.entry(ts.clone()).or_insert(card);
            self.save()?;
        }
        Ok(self.recorder.arrived(post.seq, &self.slack.key(&ts), ts.time())?)
    }

    /// Updates the cards that have changed, as far as the rate limit allows. Says how long that holds up the rest.
    pub(super) fn refresh(&mut self) -> RoomResult<Option<Duration>> {
        // News that is still outgoing needs its card's thread.
        let (may_forget, mut held_for) = (self.recorder.next_post()?.is_none(), None);
        for (ts, mut card) in self.bookmark.cards.clone() {
            self.recorder.ledger.give_way();
            let Some((_, request)) = self.request_on_card(card.post)? else {
                self.bookmark.cards.remove(&ts);
                continue;
            };
            let (now, session) = (self.recorder.ledger.now()?, self.recorder.ledger.session()?);
            let row = Row::new(session.record(card.post)?, |quoted| session.record(quoted))?;
            let text = row.text().unwrap_or(ERASED);
            let blocks = blocks::card(&card.post_key, text, &request);
            card.is_open = request.state.is_open();
            if hash(&blocks) != card.shown && !self.update(&ts, text, &blocks)? {
                held_for = Some(self.slack.api.limit(UPDATE).left());
                break;
            }
            card.shown = hash(&blocks);
            let awaits_a_result = request.state == RequestState::Used
                && request.result.is_none()
                && request.kind != RequestKind::Delegation
                && now < request.expires_at.plus_secs(RESULT_WAIT_SECS);
            if card.is_open || awaits_a_result || !may_forget {
                self.bookmark.cards.insert(ts, card)
            } else {
                self.bookmark.cards.remove(&ts)
            };
        }
        self.save().map(|()| held_for)
    }

    /// Says whether that is done with. A card that Slack will not change still takes clicks, and the ledger judges them.
    fn update(&mut self, ts: &Ts, text: &str, blocks: &Value) -> RoomResult<bool> {
        if !self.slack.api.limit(UPDATE).left().is_zero() {
            return Ok(false);
        }
        let Some(answer) = self.write(UPDATE, Some(("ts", ts)), text, blocks)? else {
            return Ok(false);
        };
        let is_final = REJECTIONS
            .iter()
            .chain(&["message_not_found", "cant_update_message", "edit_window_closed"])
            .any(|it| *it == error_of(&answer));
        if is_final {
            tracing::warn!("Slack would not update a card: {}", error_of(&answer));
            return Ok(true);
        }
        self.slack.api.accepted(UPDATE, answer).map(|_| true)
    }
}
