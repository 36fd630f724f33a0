//! Work that outlives its command, and the daemon's narration of it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::budget;
use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Backlog, Code, Context, Event, Fact, Lookup, Outcome, Queue},
        gate::events::{
            CommandResult, Listing, Meter, Resolution, Room, Summary, Topic, Verb, Work,
        },
        room::RoomFact,
    },
    engine::Seq,
};

/// Jobs whose end nobody reports would pile up for ever, so past this the oldest are forgotten.
pub(crate) const TRACKED_MAX: usize = 500;
/// How many of each list a summary names.
const NAMED_MAX: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Jobs {
    /// Dispatches that succeeded and have not ended, oldest first.
    pub running: VecDeque<Work>,
    pub watches: VecDeque<Work>,
    unsaid: Backlog<WatchResult>,
    last_digest: Option<Summary>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct WatchResult {
    seq: Seq,
    number: u32,
    resolution: Resolution,
}

impl Default for Jobs {
    fn default() -> Self {
        let (running, watches, last_digest) = Default::default();
        Self { running, watches, unsaid: Backlog::new(Queue::WatchResults), last_digest }
    }
}

impl Jobs {
    pub(crate) fn unsaid_results(&self) -> u64 {
        self.unsaid.len()
    }

    /// The `watch.resolved` inputs that are still to be narrated, oldest first.
    pub(crate) fn unsaid(&self, lookup: &Lookup) -> Result<Vec<(Seq, u32, Resolution)>> {
        let mut results = Vec::new();
        self.unsaid.visit(lookup, |result| {
            results.push((result.seq, result.number, result.resolution));
            true
        })?;
        Ok(results)
    }

    pub(crate) fn note_survey(&mut self, fact: &RoomFact) {
        if let RoomFact::Surveyed { running, watches } = fact {
            (self.running, self.watches) = (running.clone().into(), watches.clone().into());
        }
    }

    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event) -> Result<()> {
        match event.fact() {
            Some(Fact::Room(fact)) => self.note_survey(fact),
            Some(Fact::JobEnded { number, .. }) => forget(&mut self.running, &number.to_string()),
            Some(&Fact::WatchResolved { number, resolution }) => {
                forget(&mut self.watches, &number.to_string());
                self.unsaid.push(archive, WatchResult { seq: event.seq, number, resolution });
            }
            _ => {}
        }
        match event.outcome() {
            Some(Outcome::CommandFinished { command, result: CommandResult::Ok, .. }) => {
                let work = Work { command: command.clone(), since: event.recorded_at, repo: None };
                match command.verb {
                    Verb::Dispatch => track(&mut self.running, work),
                    Verb::Watch => track(&mut self.watches, work),
                    Verb::Cancel => forget(&mut self.running, swept_issue(command.target())),
                    _ => {}
                }
            }
            Some(Outcome::DigestNarrated { summary, .. }) => {
                self.last_digest = Some((**summary).clone());
            }
            Some(Outcome::WatchNarrated { result, .. }) => {
                self.unsaid.pop_while(archive, |unsaid| unsaid.seq <= *result)?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn track(list: &mut VecDeque<Work>, work: Work) {
    if list.iter().all(|tracked| tracked.command != work.command) {
        if list.len() == TRACKED_MAX {
            list.pop_front();
        }
        list.push_back(work);
    }
}

fn forget(list: &mut VecDeque<Work>, number: &str) {
    list.retain(|work| work.command.target() != number);
}

/// The `9` of `sweep-issue-9-1`; any other id stands for itself.
fn swept_issue(id: &str) -> &str {
    id.strip_prefix("sweep-issue-").and_then(|rest| rest.split('-').next()).unwrap_or(id)
}

pub(crate) fn summary(state: &State) -> Summary {
    fn listing(work: impl Iterator<Item = Work>, total: u64) -> Listing {
        Listing { first: work.take(NAMED_MAX).collect(), total }
    }
    let State { jobs, outbox, .. } = state;
    let as_work = |order: &crate::domains::gate::rules::outbox::Order| Work {
        command: order.command.clone(),
        since: order.accepted_at,
        repo: None,
    };
    let started = outbox.started.values().map(|(order, _)| as_work(order));
    Summary {
        running: listing(jobs.running.iter().cloned(), jobs.running.len() as u64),
        queued: listing(outbox.waiting().into_iter().map(as_work), outbox.waiting_total()),
        unfinished: listing(started, outbox.started.len() as u64),
        watches: listing(jobs.watches.iter().cloned(), jobs.watches.len() as u64),
    }
}

/// No outcome means that there is nothing new to say.
pub(super) fn narrate(cx: Context, topic: Topic, room: &Room) -> Result<Vec<Outcome>> {
    if let Some(code) = cx.standstill() {
        return Ok(vec![Outcome::Refused { code }]);
    }
    let (jobs, room) = (&cx.state.jobs, room.clone());
    let is_lost = cx.state.delivery.is_lost_in(&room);
    let narration = match topic {
        Topic::NextWatch => {
            jobs.unsaid.front().front().map(|&WatchResult { seq, number, resolution }| {
                Outcome::WatchNarrated { result: seq, number, resolution, room }
            })
        }
        Topic::Digest | Topic::ForcedDigest => Some(summary(cx.state))
            .filter(|now| topic == Topic::ForcedDigest || jobs.last_digest.as_ref() != Some(now))
            .map(|summary| Outcome::DigestNarrated { summary: Box::new(summary), room }),
    };
    let Some(narration) = narration else { return Ok(Vec::new()) };
    if is_lost {
        return Ok(vec![Outcome::Refused { code: Code::TransportUnavailable }]);
    }
    let charge = budget::charge(cx, Meter::Narrations)?;
    let narration = (!charge.is_refused()).then_some(narration);
    Ok(charge.outcome().into_iter().chain(narration).collect())
}
