//! Which posts have reached the room, when that room is outside the ledger.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::events::{Answerer, Carrier, RoomFact, Undelivered};
use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Backlog, Event, Fact, Lookup, Queue, by_id, push_recent},
        gate::{Summary, jobs},
    },
    engine::Seq,
    time::{Day, Timestamp},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub carrier: Carrier,
    pub daemon: Answerer,
    pub attached_at: Timestamp,
    /// The last try at reaching the room failed.
    pub is_lost: bool,
    outgoing: Backlog<Outgoing>,
    failed: VecDeque<(Seq, Undelivered)>,
    announced_on: Option<Day>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Outgoing {
    pub post: Seq,
    pub since: Timestamp,
}

impl Default for Delivery {
    fn default() -> Self {
        Self {
            carrier: Carrier::Embedded,
            daemon: Answerer::Weftlog,
            attached_at: Timestamp::default(),
            is_lost: false,
            outgoing: Backlog::new(Queue::Outgoing),
            failed: VecDeque::new(),
            announced_on: None,
        }
    }
}

impl Delivery {
    pub(crate) fn is_external(&self) -> bool {
        self.carrier != Carrier::Embedded
    }

    pub(crate) fn loom_answers(&self) -> bool {
        self.daemon == Answerer::Loom
    }

    pub(crate) fn oldest(&self) -> Option<Outgoing> {
        self.outgoing.front().front().copied()
    }

    pub(crate) fn outgoing_total(&self) -> u64 {
        self.outgoing.len()
    }

    pub(crate) fn outgoing(&self, lookup: &Lookup, after: Seq, limit: usize) -> Result<Vec<Seq>> {
        let mut posts = Vec::new();
        self.outgoing.visit(lookup, |outgoing| {
            posts.extend((outgoing.post > after).then_some(outgoing.post));
            posts.len() < limit
        })?;
        Ok(posts)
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
        let fact = match event.fact() {
            Some(Fact::Room(fact)) => fact,
            Some(Fact::Posted(_)) if self.is_external() => {
                self.outgoing.push(archive, Outgoing { post: event.seq, since: event.recorded_at });
                return Ok(());
            }
            // The original may have sent what is outgoing, and the copy may be far from its room.
            Some(Fact::Resumed {}) => {
                &RoomFact::Attached { carrier: Carrier::Embedded, daemon: Answerer::Weftlog }
            }
            _ => return Ok(()),
        };
        match *fact {
            RoomFact::Attached { carrier, daemon } => {
                (self.carrier, self.daemon) = (carrier, daemon);
                (self.attached_at, self.is_lost) = (event.recorded_at, false);
                self.outgoing.pop_while(archive, |_| carrier == Carrier::Embedded)?;
            }
            RoomFact::Lost {} => self.is_lost = true,
            RoomFact::Reached {} => self.is_lost = false,
            RoomFact::Sent { through } => {
                self.outgoing.pop_while(archive, |outgoing| outgoing.post <= through)?;
            }
            RoomFact::NotSent { post, reason } => {
                self.outgoing.take(archive, |outgoing| outgoing.post == post)?;
                push_recent(&mut self.failed, (post, reason));
            }
            RoomFact::Announced { .. } => self.announced_on = Some(event.recorded_at.day()),
            RoomFact::Retracted { .. } | RoomFact::Surveyed { .. } => {}
        }
        Ok(())
    }

    pub(crate) fn project(&self) -> Value {
        let waiting = self.outgoing.front().iter().map(|it| (it.post, json!({"since": it.since})));
        let failed = self.failed.iter().map(|(post, reason)| (post, json!({"reason": reason})));
        json!({
            "carrier": self.carrier,
            "daemon": self.daemon,
            "reachable": !self.is_lost,
            "outgoing": self.outgoing.len(),
            "oldest_outgoing": by_id(waiting),
            "failed": by_id(failed),
        })
    }
}

impl State {
    /// Whether a fact changes anything. The room is asked all the time, and most answers do not.
    pub(crate) fn is_news(&self, fact: &RoomFact, now: Timestamp) -> bool {
        let delivery = &self.delivery;
        match fact {
            RoomFact::Attached { carrier, daemon } => {
                (*carrier, *daemon) != (delivery.carrier, delivery.daemon)
            }
            RoomFact::Lost {} => !delivery.is_lost,
            RoomFact::Reached {} => delivery.is_lost,
            RoomFact::Sent { through } => delivery.oldest().is_some_and(|it| it.post <= *through),
            RoomFact::NotSent { post, .. } => {
                delivery.outgoing.front().iter().any(|it| it.post == *post)
            }
            RoomFact::Retracted { .. } => true,
            RoomFact::Announced { .. } => delivery.is_checkpoint_due(now),
            RoomFact::Surveyed { running, watches } => {
                !self.jobs.running.iter().eq(running) || !self.jobs.watches.iter().eq(watches)
            }
        }
    }

    /// What a digest would say after a survey.
    pub(crate) fn summary_after(&self, survey: &RoomFact) -> Summary {
        let mut state = self.clone();
        state.jobs.note_survey(survey);
        jobs::summary(&state)
    }
}
