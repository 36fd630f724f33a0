//! The fold of requests. Each is in the archive, and only the deadlines of open ones are hot.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Event, Fact, Key, Lookup, Outcome, archive, mark},
        delegation::{CardId, DelegationOutcome},
        gate::{Command, CommandResult, DropReason, Room},
        policy::Effect,
        requests::events::*,
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Requests {
    /// Each open request, by the time of its reminder or its deadline.
    pub(super) open: BTreeSet<(Timestamp, RequestId)>,
    /// The reminders and deadlines of delegations' cards.
    pub(super) card_alarms: BTreeSet<(Timestamp, CardId)>,
    open_by_asker: BTreeMap<String, u32>,
    pub pending_total: u64,
    /// Each person's latest yes, which a doubt soon after takes back.
    pub(super) last_votes: BTreeMap<Sender, (RequestId, Timestamp)>,
    /// The latest card, which a bare yes or no may be meant for.
    pub(super) last_card: Option<(RequestId, Timestamp)>,
    /// The latest `ledger.resumed`.
    pub(super) restored: Option<(Seq, Timestamp)>,
    /// The posts about these that follow in this commit are their cards.
    awaits_cards: BTreeSet<RequestId>,
    /// Set while a tool call's outcomes are folded. A request that it uses or reopens moves there.
    calling_session: Option<Option<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredRequest {
    pub id: RequestId,
    pub command: Command,
    pub call: Call,
    /// Where it was asked for, and then the other rooms that have its card.
    pub rooms: Vec<Room>,
    pub verdict: Effect,
    pub rules: Vec<String>,
    pub asked_at: Timestamp,
    pub expires_at: Timestamp,
    pub(super) remind_at: Option<Timestamp>,
    pub(super) recorded: RequestState,
    pub ballots: Vec<Ballot>,
    /// The input that got it approved, which for an action is its id in the outbox.
    pub approval: Option<Seq>,
    /// Its `command.accepted`.
    pub accepted: Option<Seq>,
    pub is_overridden: bool,
    pub is_observed: bool,
    pub cards: Vec<Seq>,
    pub ending: Option<Ending>,
    pub result: Option<CommandResult>,
}

/// A yes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ballot {
    pub sender: Sender,
    /// The person behind that account when it was cast.
    pub person: Sender,
    pub room: Option<Room>,
    pub seq: Seq,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub reason: DropReason,
    pub sender: Option<Sender>,
    pub rules: Vec<String>,
    /// The input that ended it.
    pub seq: Seq,
}

impl StoredRequest {
    pub(crate) fn new(opened: &Opened, now: Timestamp) -> Self {
        let Opened { request: id, command, call, rooms, verdict, rules, expires_at } =
            opened.clone();
        Self {
            id,
            command,
            call,
            rooms,
            verdict,
            rules,
            expires_at,
            asked_at: now,
            remind_at: Some(halfway(now, expires_at)),
            recorded: RequestState::Pending,
            ballots: Vec::new(),
            approval: None,
            accepted: None,
            is_overridden: false,
            is_observed: false,
            cards: Vec::new(),
            ending: None,
            result: None,
        }
    }

    pub(crate) fn find(lookup: &Lookup, id: RequestId) -> Result<Option<Self>> {
        archive::get(lookup, &Key::Request(id))
    }

    /// A deadline holds before any event says so.
    pub(crate) fn state(&self, now: Timestamp) -> RequestState {
        let has_lapsed = self.recorded.is_open() && now > self.expires_at;
        if has_lapsed { RequestState::Expired } else { self.recorded }
    }

    pub(crate) fn is_approved(&self) -> bool {
        self.recorded == RequestState::Approved
    }

    /// Its id in the outbox, while it waits there.
    pub(crate) fn order(&self) -> Option<Seq> {
        self.approval.filter(|_| self.is_approved() && !self.call.is_tool)
    }

    pub(crate) fn room(&self) -> &Room {
        &self.rooms[0]
    }

    pub(crate) fn has_word_of(&self, sender: &Sender) -> bool {
        self.call.agent.is_none() && self.call.sender == *sender
            || self.ballots.iter().any(|ballot| ballot.sender == *sender)
    }

    /// Where it was asked for, has a card, or has a yes from.
    pub(crate) fn heard_in(&self) -> impl Iterator<Item = &Room> {
        self.rooms.iter().chain(self.ballots.iter().filter_map(|it| it.room.as_ref()))
    }

    fn due(&self) -> (Timestamp, RequestId) {
        (self.remind_at.unwrap_or(self.expires_at), self.id)
    }

    fn end(&mut self, ending: Ending) {
        (self.recorded, self.ending) = (RequestState::after(ending.reason), Some(ending));
    }
}

/// Who has a question open in the thread of this event.
pub(super) fn questioner(lookup: &Lookup, thread: Seq) -> Result<Option<Sender>> {
    archive::get(lookup, &Key::Question(thread)).map(Option::flatten)
}

fn halfway(start: Timestamp, end: Timestamp) -> Timestamp {
    start.plus_secs(u32::try_from((end.secs() - start.secs()) / 2).unwrap_or(0))
}

/// An agent and a person of one name do not share an allowance.
fn asker_key(call: &Call) -> String {
    call.agent.as_ref().map_or(format!("person {}", call.sender), |it| format!("agent {it}"))
}

impl Requests {
    pub(crate) fn open_total(&self) -> u64 {
        self.open.len() as u64
    }

    pub(super) fn open_of(&self, call: &Call) -> u32 {
        self.open_by_asker.get(&asker_key(call)).copied().unwrap_or(0)
    }

    /// Oldest first.
    pub(crate) fn open_ids(&self) -> Vec<RequestId> {
        let mut ids: Vec<RequestId> = self.open.iter().map(|(_, id)| *id).collect();
        ids.sort_unstable();
        ids
    }

    pub(crate) fn all_open(&self, lookup: &Lookup) -> Result<Vec<StoredRequest>> {
        self.open_ids()
            .into_iter()
            .filter_map(|id| StoredRequest::find(lookup, id).transpose())
            .collect()
    }

    /// A [`Tick`] has something to do once this has passed.
    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        let firsts = [self.open.first().map(|it| it.0), self.card_alarms.first().map(|it| it.0)];
        firsts.into_iter().flatten().min()
    }

    fn put(&mut self, archive: &mut Archive, request: &StoredRequest) {
        if request.recorded.is_open() {
            self.open.insert(request.due());
            *self.open_by_asker.entry(asker_key(&request.call)).or_default() += 1;
            self.pending_total += u64::from(!request.is_approved());
        }
        if request.recorded != RequestState::Pending {
            self.awaits_cards.remove(&request.id);
        }
        archive::put(archive, Key::Request(request.id), request);
    }

    fn update(
        &mut self,
        archive: &mut Archive,
        id: RequestId,
        change: impl FnOnce(&mut StoredRequest),
    ) -> Result<()> {
        let Some(mut request) = StoredRequest::find(archive, id)? else { return Ok(()) };
        if self.open.remove(&request.due()) {
            self.pending_total -= u64::from(!request.is_approved());
            let key = asker_key(&request.call);
            match self.open_by_asker.get_mut(&key) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.open_by_asker.remove(&key)),
            }
        }
        change(&mut request);
        self.put(archive, &request);
        Ok(())
    }

    fn apply_own(&mut self, archive: &mut Archive, event: &Event, outcome: &Outcome) -> Result<()> {
        let (now, seq) = (event.recorded_at, event.commit());
        let calling_session = self.calling_session.clone();
        let follow_caller = |it: &mut StoredRequest| {
            calling_session.into_iter().for_each(|session| it.call.session = session);
        };
        if let Some(opened @ Opened { request: id, call, verdict, .. }) = outcome.extension() {
            if *verdict == Effect::Ask || !call.is_tool {
                archive::put(archive, Key::Call(call.digest), id);
            }
            self.awaits_cards.insert(*id);
            self.put(archive, &StoredRequest::new(opened, now));
        } else if let Some(VoteCounted { request, sender, person, room, .. }) =
            outcome.extension().cloned()
        {
            self.last_votes.insert(person.clone(), (request, now));
            archive::put(archive, Key::Vote(seq), &request);
            // So that no agent can offer the same words as the yes to an echo.
            mark(archive, Key::Affirmed(seq));
            self.update(archive, request, |it| {
                it.ballots.push(Ballot { sender, person, room, seq, at: now })
            })?;
        } else if let Some(VoteWithdrawn { request, vote, .. }) = outcome.extension() {
            self.update(archive, *request, |it| it.ballots.retain(|ballot| ballot.seq != *vote))?;
        } else if let Some(Approved { request, votes, expires_at, .. }) = outcome.extension() {
            self.update(archive, *request, |it| {
                (it.recorded, it.approval) = (RequestState::Approved, Some(seq));
                (it.expires_at, it.remind_at) = (*expires_at, None);
                it.ballots.retain(|ballot| votes.contains(&ballot.seq));
            })?;
        } else if let Some(Reopened { request, .. }) = outcome.extension() {
            self.update(archive, *request, |it| {
                follow_caller(it);
                (it.recorded, it.approval) = (RequestState::Pending, None)
            })?;
        } else if let Some(Used { request, rules, observed, call_id, .. }) = outcome.extension() {
            call_id.iter().for_each(|it| archive::put(archive, Key::Call(*it), request));
            let mut passed = Vec::new();
            self.update(archive, *request, |it| {
                follow_caller(it);
                (it.recorded, it.is_observed) = (RequestState::Used, observed.is_some());
                passed.extend(rules.iter().filter_map(|rule| it.call.passed(rule)));
            })?;
            passed.into_iter().for_each(|key| mark(archive, key));
        } else if let Some(Ended { request, reason, sender, rules, .. }) =
            outcome.extension().cloned()
        {
            self.update(archive, request, |it| it.end(Ending { reason, sender, rules, seq }))?;
        } else if let Some(Overridden { request, .. }) = outcome.extension() {
            self.update(archive, *request, |it| it.is_overridden = true)?;
        } else if let Some(Reminded { request, .. }) = outcome.extension() {
            self.awaits_cards.insert(*request);
            self.update(archive, *request, |it| it.remind_at = None)?;
        } else if let Some(Reported { request, result, .. }) = outcome.extension() {
            self.update(archive, *request, |it| it.result = Some(*result))?;
        } else if let Some(CardDue { card, has_expired }) = outcome.extension() {
            self.card_alarms.retain(|(due, it)| it != card || !has_expired && *due >= now);
        } else if let Some(IdQueried { id, sender }) = outcome.extension() {
            archive::put(archive, Key::Queried(*id, sender.clone()), &now);
        }
        Ok(())
    }

    /// Follows an action through the outbox.
    fn apply_outbox(
        &mut self,
        archive: &mut Archive,
        event: &Event,
        outcome: &Outcome,
    ) -> Result<()> {
        match outcome {
            Outcome::CommandAccepted { command, .. } if let Some(id) = command.request() => {
                self.update(archive, id, |it| it.accepted = Some(event.seq))
            }
            Outcome::CommandFinished { command, result, .. }
                if let Some(id) = command.request() =>
            {
                self.update(archive, id, |it| {
                    (it.recorded, it.result) = (RequestState::Used, Some(*result))
                })
            }
            _ if let Some(dropped) = outcome.dropped()
                && let Some(id) = dropped.command.request() =>
            {
                let ending = Ending {
                    reason: dropped.reason,
                    sender: None,
                    rules: Vec::new(),
                    seq: event.commit(),
                };
                self.update(archive, id, |it| {
                    if it.order() == Some(dropped.id) {
                        it.end(ending);
                    }
                })
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn apply(state: &mut State, archive: &mut Archive, event: &Event) -> Result<()> {
    let (State { requests, policy, .. }, now) = (state, event.recorded_at);
    match (event.fact(), event.outcome()) {
        (Some(Fact::Posted(post)), _) if requests.awaits_cards.contains(&RequestId(post.about)) => {
            requests.last_card = Some((RequestId(post.about), now));
            requests.update(archive, RequestId(post.about), |it| it.cards.push(event.seq))
        }
        (Some(Fact::Posted(_)), _) => Ok(()),
        (Some(fact), _) => {
            requests.awaits_cards.clear();
            if let Some((message, said)) = fact.request_message().zip(fact.utterance())
                && let Some(thread) = message.thread
            {
                let asker = questioner(archive, thread)?;
                if message.is_question || asker.is_some_and(|it| it != said.sender) {
                    archive::put(
                        archive,
                        Key::Question(thread),
                        &message.is_question.then_some(&said.sender),
                    );
                }
            }
            requests.calling_session =
                fact.extension::<Call>().filter(|it| it.is_tool).map(|it| it.session.clone());
            if let Fact::Resumed {} = fact {
                requests.restored = Some((event.seq, now));
            }
            if let Fact::PolicyApplied { .. } = fact {
                requests.last_votes.retain(|person, _| policy.takes_part_in_requests(person));
            }
            let readings = fact.extension::<Review>().into_iter().flat_map(|it| &it.readings);
            readings.filter(|(_, it)| it.basis == policy.basis()).try_for_each(|(id, reading)| {
                requests.update(archive, *id, |it| it.call.reading = reading.clone())
            })
        }
        (_, Some(Outcome::Delegation(DelegationOutcome::CardRaised { card, expires_at, .. }))) => {
            let alarms = [halfway(now, *expires_at), *expires_at].map(|due| (due, *card));
            requests.card_alarms.extend(alarms.into_iter().filter(|_| policy.requests().is_some()));
            Ok(())
        }
        (_, Some(Outcome::Delegation(DelegationOutcome::NotAuthorized { .. }))) => Ok(()),
        (_, Some(Outcome::Delegation(outcome))) => {
            requests.card_alarms.retain(|(_, card)| Some(*card) != outcome.card());
            Ok(())
        }
        (_, Some(outcome)) => {
            requests.apply_outbox(archive, event, outcome)?;
            requests.apply_own(archive, event, outcome)
        }
        (None, None) => Ok(()),
    }
}
