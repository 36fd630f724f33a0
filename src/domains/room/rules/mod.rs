//! Which posts have reached the room, when that room is outside the ledger.

mod grounds;

use std::collections::VecDeque;

pub(crate) use grounds::Grounds;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::events::{
    Answerer, Carrier, Linked, LinkedRoom, RoomFact, RoomLost, RoomReached, Undelivered,
};
use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Backlog, Event, Fact, Lookup, Outcome, Queue, by_id, push_recent},
        gate::{Room, Summary, jobs},
    },
    engine::Seq,
    time::{Day, Timestamp},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub daemon: Answerer,
    /// It takes the posts for every room, unless there are several.
    only: Channel,
    several: Vec<(Room, Channel)>,
    failed: VecDeque<(Seq, Undelivered)>,
    announced_on: Option<Day>,
    /// What the next posts answer.
    cause: Seq,
    /// The last message that the concierge was given.
    last_heard: Seq,
}

/// The way to one room. Where there are several, each goes by its room's name, and else it has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Channel {
    pub carrier: Carrier,
    pub attached_at: Timestamp,
    /// The last try at reaching the room failed.
    pub is_lost: bool,
    /// The change of rooms since which it has been heard without a break.
    heard_since: Seq,
    outgoing: Backlog<Outgoing>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Outgoing {
    pub post: Seq,
    pub since: Timestamp,
    /// The input that it answers.
    pub cause: Seq,
}

impl Default for Delivery {
    fn default() -> Self {
        let only = Channel::new(Carrier::Embedded, Timestamp::default(), Queue::Outgoing);
        Self {
            daemon: Answerer::Weftlog,
            only,
            several: Vec::new(),
            failed: VecDeque::new(),
            announced_on: None,
            cause: Seq(0),
            last_heard: Seq(0),
        }
    }
}

impl Channel {
    fn new(carrier: Carrier, attached_at: Timestamp, queue: Queue) -> Self {
        Self {
            carrier,
            attached_at,
            is_lost: false,
            heard_since: Seq(0),
            outgoing: Backlog::new(queue),
        }
    }

    fn is_external(&self) -> bool {
        self.carrier != Carrier::Embedded
    }

    pub(crate) fn oldest(&self) -> Option<Outgoing> {
        self.outgoing.front().front().copied()
    }

    pub(crate) fn outgoing(
        &self,
        lookup: &Lookup,
        after: Seq,
        limit: usize,
    ) -> Result<Vec<Outgoing>> {
        let mut posts = Vec::new();
        self.outgoing.visit(lookup, |outgoing| {
            posts.extend((outgoing.post > after).then_some(*outgoing));
            posts.len() < limit
        })?;
        Ok(posts)
    }

    fn project(&self) -> Value {
        json!({"carrier": self.carrier, "reachable": !self.is_lost, "outgoing": self.outgoing.len()})
    }
}

impl Delivery {
    pub(crate) fn has_several(&self) -> bool {
        !self.several.is_empty()
    }

    pub(crate) fn has(&self, room: &LinkedRoom) -> bool {
        self.channel(Some(&room.name)).is_some_and(|it| it.carrier == room.carrier)
    }

    pub(crate) fn channels(&self) -> impl Iterator<Item = (Option<&Room>, &Channel)> {
        let only = (!self.has_several()).then_some((None, &self.only));
        self.several.iter().map(|(name, it)| (Some(name), it)).chain(only)
    }

    pub(crate) fn channel(&self, name: Option<&Room>) -> Option<&Channel> {
        self.channels().find(|(own, _)| *own == name).map(|(_, it)| it)
    }

    /// `None` for a room that is not among several.
    pub(crate) fn channel_to(&self, room: &Room) -> Option<&Channel> {
        self.channel(self.has_several().then_some(room))
    }

    /// A change of rooms after `seq` that left this one, or moved it to another chat.
    pub(crate) fn left_after(&self, room: &Room, seq: Seq) -> Option<Seq> {
        Some(self.channel_to(room).unwrap_or(&self.only).heard_since).filter(|since| *since > seq)
    }

    fn named_mut(&mut self, room: &Room) -> Option<&mut Channel> {
        self.several.iter_mut().find(|(name, _)| name == room).map(|(_, it)| it)
    }

    pub(crate) fn is_external(&self) -> bool {
        self.channels().any(|(_, it)| it.is_external())
    }

    /// Whether a post there has yet to be seen by anyone.
    pub(crate) fn is_external_in(&self, room: &Room) -> bool {
        self.channel_to(room).is_none_or(Channel::is_external)
    }

    pub(crate) fn is_lost_in(&self, room: &Room) -> bool {
        self.channel_to(room).is_some_and(|it| it.is_lost)
    }

    /// Whether no room can be reached.
    pub(crate) fn is_lost(&self) -> bool {
        self.channels().all(|(_, it)| it.is_lost)
    }

    pub(crate) fn loom_answers(&self) -> bool {
        self.daemon == Answerer::Loom
    }

    pub(crate) fn oldest(&self) -> Option<Outgoing> {
        self.channels().filter_map(|(_, it)| it.oldest()).min_by_key(|it| it.post)
    }

    pub(crate) fn outgoing_total(&self) -> u64 {
        self.channels().map(|(_, it)| it.outgoing.len()).sum()
    }

    /// Of several rooms, the one that this post is waiting for.
    pub(crate) fn room_awaiting(&self, lookup: &Lookup, post: Seq) -> Result<Option<&Room>> {
        for (name, channel) in &self.several {
            if channel
                .outgoing(lookup, post.previous(), 1)?
                .first()
                .is_some_and(|it| it.post == post)
            {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// Why a recent post was given up on.
    pub(crate) fn failure_of(&self, post: Seq) -> Option<Undelivered> {
        self.failed.iter().find(|(failed, _)| *failed == post).map(|(_, reason)| *reason)
    }

    /// A checkpoint is worth posting only where the ledger's owner cannot change it.
    pub(crate) fn is_checkpoint_due(&self, now: Timestamp) -> bool {
        self.is_external() && self.announced_on != Some(now.day())
    }

    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event) -> Result<()> {
        if let Some(Outcome::Delivered { messages, .. }) = event.outcome() {
            self.last_heard = messages.last().copied().unwrap_or(self.last_heard);
        }
        let Some(fact) = event.fact() else { return Ok(()) };
        match fact {
            Fact::Posted(post) => {
                self.queue(archive, &post.room, event);
                return Ok(());
            }
            Fact::Say(_) | Fact::Relay(_) => self.cause = self.last_heard,
            _ => self.cause = event.seq,
        }
        if let Some(Linked { rooms }) = fact.extension() {
            self.attach(archive, Carrier::Embedded, Answerer::Weftlog, event, rooms)?;
        } else if let Some(RoomLost { room }) = fact.extension() {
            self.named_mut(room).into_iter().for_each(|it| it.is_lost = true);
        } else if let Some(RoomReached { room }) = fact.extension() {
            self.named_mut(room).into_iter().for_each(|it| it.is_lost = false);
        }
        match fact {
            Fact::Room(fact) => self.apply_own(archive, fact, event),
            // The original may have sent what is outgoing, and the copy may be far from its room.
            Fact::Resumed {} => {
                self.attach(archive, Carrier::Embedded, Answerer::Weftlog, event, &[])
            }
            _ => Ok(()),
        }
    }

    fn queue(&mut self, archive: &mut Archive, room: &Room, event: &Event) {
        let outgoing = Outgoing { post: event.seq, since: event.recorded_at, cause: self.cause };
        match if self.has_several() { self.named_mut(room) } else { Some(&mut self.only) } {
            Some(channel) if channel.is_external() => channel.outgoing.push(archive, outgoing),
            Some(_) => {}
            None => push_recent(&mut self.failed, (event.seq, Undelivered::OtherRoom)),
        }
    }

    fn attach(
        &mut self,
        archive: &mut Archive,
        carrier: Carrier,
        daemon: Answerer,
        event: &Event,
        rooms: &[LinkedRoom],
    ) -> Result<()> {
        let channel = |room: &LinkedRoom| {
            let kept = self.channel(Some(&room.name)).filter(|_| self.has(room)).cloned();
            let new = || {
                let queue = Queue::OutgoingTo(room.name.clone());
                Channel {
                    heard_since: event.seq,
                    ..Channel::new(room.carrier, event.recorded_at, queue)
                }
            };
            (room.name.clone(), kept.unwrap_or_else(new))
        };
        let several = rooms.iter().map(channel).collect();
        if self.has_several() || !rooms.is_empty() {
            self.only.heard_since = event.seq;
        }
        (self.several, self.daemon) = (several, daemon);
        (self.only.carrier, self.only.attached_at, self.only.is_lost) =
            (carrier, event.recorded_at, false);
        self.only.outgoing.pop_while(archive, |_| carrier == Carrier::Embedded)
    }

    fn apply_own(&mut self, archive: &mut Archive, fact: &RoomFact, event: &Event) -> Result<()> {
        match *fact {
            RoomFact::Attached { carrier, daemon } => {
                self.attach(archive, carrier, daemon, event, &[])?
            }
            RoomFact::Lost {} => self.only.is_lost = true,
            RoomFact::Reached {} => self.only.is_lost = false,
            RoomFact::Sent { through } => self
                .channel_awaiting(archive, through)?
                .outgoing
                .pop_while(archive, |it| it.post <= through)?,
            RoomFact::NotSent { post, reason } => {
                self.channel_awaiting(archive, post)?
                    .outgoing
                    .take(archive, |it| it.post == post)?;
                push_recent(&mut self.failed, (post, reason));
            }
            RoomFact::Announced { .. } => self.announced_on = Some(event.recorded_at.day()),
            RoomFact::Retracted { .. } | RoomFact::Surveyed { .. } => {}
        }
        Ok(())
    }

    fn channel_awaiting(&mut self, lookup: &Lookup, post: Seq) -> Result<&mut Channel> {
        let room = self.room_awaiting(lookup, post)?.cloned();
        let named = self.several.iter_mut().find(|(name, _)| Some(name) == room.as_ref());
        Ok(named.map_or(&mut self.only, |(_, it)| it))
    }

    pub(crate) fn project(&self) -> Value {
        let waiting = self
            .channels()
            .flat_map(|(_, it)| it.outgoing.front())
            .map(|it| (it.post, json!({"since": it.since})));
        let failed = self.failed.iter().map(|(post, reason)| (post, json!({"reason": reason})));
        let mut projection = json!({
            "carrier": self.channels().next().map(|(_, it)| it.carrier),
            "daemon": self.daemon,
            "reachable": !self.channels().any(|(_, it)| it.is_lost),
            "outgoing": self.outgoing_total(),
            "oldest_outgoing": by_id(waiting),
            "failed": by_id(failed),
        });
        if self.has_several() {
            projection["rooms"] =
                by_id(self.several.iter().map(|(name, it)| (name, it.project()))).into();
        }
        projection
    }
}

impl State {
    /// Where that goes which names no room: the policy's, or if that is not among several, the first.
    pub(crate) fn default_room(&self) -> Room {
        let own = self.policy.default_room();
        let first =
            self.delivery.several.first().filter(|_| self.delivery.channel_to(&own).is_none());
        first.map_or(own, |(name, _)| name.clone())
    }

    /// Whether a fact changes anything. The room is asked all the time, and most answers do not.
    pub(crate) fn is_news(&self, lookup: &Lookup, fact: &RoomFact, now: Timestamp) -> Result<bool> {
        let delivery @ Delivery { only, .. } = &self.delivery;
        Ok(match fact {
            RoomFact::Attached { carrier, daemon } => {
                delivery.has_several() || (*carrier, *daemon) != (only.carrier, delivery.daemon)
            }
            RoomFact::Lost {} => !only.is_lost,
            RoomFact::Reached {} => only.is_lost,
            RoomFact::Sent { through } => {
                only.oldest().is_some_and(|it| it.post <= *through)
                    || delivery.room_awaiting(lookup, *through)?.is_some()
            }
            RoomFact::NotSent { post, .. } => delivery
                .channels()
                .flat_map(|(_, it)| it.outgoing.front())
                .any(|it| it.post == *post),
            RoomFact::Retracted { .. } => true,
            RoomFact::Announced { .. } => delivery.is_checkpoint_due(now),
            RoomFact::Surveyed { running, watches } => {
                !self.jobs.running.iter().eq(running) || !self.jobs.watches.iter().eq(watches)
            }
        })
    }

    /// What a digest would say after a survey.
    pub(crate) fn summary_after(&self, survey: &RoomFact) -> Summary {
        let mut state = self.clone();
        state.jobs.note_survey(survey);
        jobs::summary(&state)
    }
}
