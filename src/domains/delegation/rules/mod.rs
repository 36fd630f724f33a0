//! Delegation. Words only ever hold a grant; authority comes from an operator's commit alone.
//!
//! The relay gate never reads this state, so no delegation can lift an echo, a yes or a nonce.

mod bounds;
mod revocation;
mod view;

use std::collections::BTreeMap;

pub(crate) use bounds::{commit, discard};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use view::{CardView, GrantView};

use super::events::{
    ANY_SCOPE, CardId, DelegationAction, DelegationFact, DelegationId, DelegationOutcome,
    DelegationReading, Mode, NothingRevoked, Ruling,
};
use crate::{
    Result,
    domains::{
        State,
        common::{Archive, Code, Context, Event, Fact, Input, Key, Outcome, RECENT_MAX, mark},
        gate::{Form, Room, Utterance, is_for_concierge},
        policy::{Policy, Rules},
    },
    engine::{Sender, Seq},
    time::Timestamp,
};

/// Bounds what an agent that keeps asking can pile up. Past it, finished cards are forgotten.
const CARDS_MAX: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Delegations {
    /// All that are held or committed, and the latest that are not.
    pub grants: BTreeMap<DelegationId, Grant>,
    pub cards: BTreeMap<CardId, Card>,
    /// The agent of the request whose outcomes are being folded.
    asking_agent: String,
}

/// An operator's part in a delegation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Act {
    pub by: Sender,
    pub seq: Seq,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub capability: String,
    pub scope: String,
    pub mode: Mode,
    pub hold_expires_at: Timestamp,
    room: Room,
    pub granted: Act,
    pub committed: Option<Act>,
    pub ended: Option<(GrantState, Act)>,
    /// The limits of its commit.
    pub until: Option<Timestamp>,
    pub uses_left: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GrantState {
    Held,
    Committed,
    Discarded,
    Expired,
    Revoked,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Card {
    pub delegation: DelegationId,
    /// Who raised it.
    pub agent: String,
    pub capability: String,
    pub scope: String,
    pub expires_at: Timestamp,
    pub answered: Option<Act>,
    recorded: CardState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CardState {
    Pending,
    Approved,
    Denied,
    Used,
    Voided,
    Expired,
}

impl Grant {
    pub(crate) fn state(&self, now: Timestamp) -> GrantState {
        match self {
            Self { ended: Some((state, _)), .. } => *state,
            _ if self.uses_left == Some(0) || self.until.is_some_and(|until| now > until) => {
                GrantState::Expired
            }
            Self { committed: Some(_), .. } => GrantState::Committed,
            _ if (self.granted.at..=self.hold_expires_at).contains(&now) => GrantState::Held,
            _ => GrantState::Expired,
        }
    }

    fn is_live(&self, now: Timestamp) -> bool {
        matches!(self.state(now), GrantState::Held | GrantState::Committed)
    }

    fn is_new_hold(&self, policy: &Policy, now: Timestamp) -> bool {
        self.state(now) == GrantState::Held
            && now <= self.granted.at.plus_secs(policy.concierge().echo_ttl_secs)
    }
}

impl Card {
    pub(crate) fn state(&self, now: Timestamp) -> CardState {
        if self.is_unsettled() && now > self.expires_at {
            CardState::Expired
        } else {
            self.recorded
        }
    }

    fn is_open(&self, now: Timestamp) -> bool {
        self.is_unsettled() && now <= self.expires_at
    }

    fn is_unsettled(&self) -> bool {
        matches!(self.recorded, CardState::Pending | CardState::Approved)
    }
}

fn refuse(code: Code) -> Vec<Outcome> {
    vec![Outcome::Refused { code }]
}

fn outcomes(decided: impl IntoIterator<Item = DelegationOutcome>) -> Vec<Outcome> {
    decided.into_iter().map(Outcome::Delegation).collect()
}

/// Acts on a revocation or a grant of an operator's, whatever else the message asks for. `at` is
/// the room's time for it.
pub(crate) fn hear(cx: Context, fact: &Fact, message: &Utterance, at: Timestamp) -> Vec<Outcome> {
    let (policy, Utterance { sender, room, reading, .. }) = (cx.policy(), message);
    // Whoever has a part in a delegation can end it, even after ceasing to be an operator.
    let has_a_part = |grant: &Grant| {
        grant.is_live(cx.now)
            && grant.committed.iter().chain([&grant.granted]).any(|it| it.by == *sender)
    };
    let may_revoke = policy.is_operator(sender)
        || policy.rules().hears_every_revocation()
            && cx.state.delegations.grants.values().any(has_a_part);
    if !may_revoke || !(policy.concierge_hears_in(room) || policy.hears_requests_in(room)) {
        return Vec::new();
    }
    let is_text = fact.extended_message().is_none_or(|message| message.form == Form::Text);
    let read = reading.delegation.as_ref().filter(|_| {
        is_text && (is_for_concierge(policy, message) || policy.is_for_requests(message))
    });
    let acted = |read| act(cx, sender, room, read, at);
    if !policy.rules().hears_every_revocation() {
        return read.map(acted).unwrap_or_default();
    }
    match read.filter(|read| read.action == DelegationAction::Grant) {
        Some(grant) if policy.is_operator(sender) => acted(grant),
        Some(_) => Vec::new(),
        None => revocation::hear(cx, fact, message),
    }
}

/// What an operator's grant or revocation comes to. It is answered in `room`.
pub(crate) fn act(
    cx: Context,
    sender: &Sender,
    room: &Room,
    read: &DelegationReading,
    at: Timestamp,
) -> Vec<Outcome> {
    let policy = cx.policy();
    let live = cx.state.delegations.grants.iter().filter(|(_, grant)| grant.is_live(cx.now));
    // Taking authority away is always safe, so it works even where granting does not.
    if read.action == DelegationAction::Revoke {
        return revocation::act(cx, sender, room, &read.capabilities);
    }
    let mut named = live.filter(|(_, grant)| read.capabilities.contains(&grant.capability));
    let is_recent = cx.now <= at.plus_secs(policy.concierge().max_message_age_secs);
    let known = read.capabilities.first().filter(|capability| policy.has_capability(capability));
    let is_on = cx.standstill().is_none() || policy.requests().is_some() && !cx.clock_behind;
    let Some(capability) = known.filter(|_| is_recent && is_on).cloned() else {
        return Vec::new();
    };
    let (sender, room) = (sender.clone(), room.clone());
    outcomes([match named.find(|(_, grant)| grant.scope == ANY_SCOPE) {
        Some((&id, grant)) => DelegationOutcome::Repeated {
            id,
            capability,
            sender,
            is_committed: grant.committed.is_some(),
            room,
        },
        None => {
            let expires_at = cx.now.plus_secs(policy.settings().delegation.hold_ttl_secs);
            DelegationOutcome::Held {
                id: DelegationId(cx.seq),
                capability,
                sender,
                expires_at,
                room,
            }
        }
    }])
}

fn revoke(
    cx: Context,
    id: DelegationId,
    grant: &Grant,
    sender: &Sender,
    room: Option<&Room>,
) -> Vec<Outcome> {
    let (capability, sender, room) = (grant.capability.clone(), sender.clone(), room.cloned());
    let revoked = outcomes([DelegationOutcome::Revoked { id, capability, sender, room }]);
    [revoked, void_cards(cx, |card| card.delegation == id && cx.now <= card.expires_at)].concat()
}

pub(crate) fn void_cards(cx: Context, is_void: impl Fn(&Card) -> bool) -> Vec<Outcome> {
    let open =
        cx.state.delegations.cards.iter().filter(|(_, card)| card.is_unsettled() && is_void(card));
    outcomes(open.map(|(&card, Card { capability, .. })| DelegationOutcome::CardVoided {
        card,
        capability: capability.clone(),
    }))
}

pub(super) fn decide(cx: Context, fact: &DelegationFact, input: &Input) -> Vec<Outcome> {
    match fact {
        DelegationFact::Rule { sender, .. } | DelegationFact::Answer { sender, .. }
            if !cx.policy().is_operator(sender) =>
        {
            refuse(Code::NotOperator)
        }
        DelegationFact::Rule { id, sender, ruling } => rule(cx, *id, sender, ruling),
        DelegationFact::Answer { card, sender, approves } => answer(cx, *card, sender, *approves),
        DelegationFact::Authorize { capability, scope, card, is_cards_action } => {
            authorize(cx, input.actor.name(), capability, scope, card.filter(|_| *is_cards_action))
        }
    }
}

fn rule(cx: Context, id: DelegationId, sender: &Sender, ruling: &Ruling) -> Vec<Outcome> {
    let Some(grant) = cx.state.delegations.grants.get(&id) else {
        return refuse(Code::DelegationUnknown);
    };
    let (capability, by) = (grant.capability.clone(), sender.clone());
    match (ruling, grant.state(cx.now)) {
        (Ruling::Revoke, GrantState::Held | GrantState::Committed) => {
            revoke(cx, id, grant, sender, None)
        }
        (Ruling::Discard, GrantState::Held) => {
            outcomes([DelegationOutcome::Discarded { id, capability, sender: by }])
        }
        (Ruling::Commit { .. }, GrantState::Held) if cx.clock_behind => refuse(Code::ClockBehind),
        (Ruling::Commit { .. }, GrantState::Held) if is_refused_as_suspended(cx, &capability) => {
            refuse(Code::DelegationSuspended)
        }
        (Ruling::Commit { mode, scope }, GrantState::Held) => {
            outcomes([DelegationOutcome::Committed {
                id,
                capability,
                sender: by,
                mode: *mode,
                scope: scope.clone(),
            }])
        }
        (_, GrantState::Committed) => refuse(Code::DelegationCommitted),
        (_, GrantState::Expired) => refuse(Code::DelegationExpired),
        (_, GrantState::Discarded | GrantState::Revoked) => refuse(Code::DelegationEnded),
    }
}

fn is_refused_as_suspended(cx: Context, capability: &str) -> bool {
    cx.policy().rules().refuses_suspended_delegations() && !cx.policy().has_capability(capability)
}

pub(crate) fn answer(cx: Context, card: CardId, sender: &Sender, approves: bool) -> Vec<Outcome> {
    let Some(found) = cx.state.delegations.cards.get(&card) else {
        return refuse(Code::CardUnknown);
    };
    let (capability, sender) = (found.capability.clone(), sender.clone());
    match (found.state(cx.now), approves) {
        (CardState::Pending, true) if cx.clock_behind => refuse(Code::ClockBehind),
        (CardState::Pending, true) if is_refused_as_suspended(cx, &capability) => {
            refuse(Code::DelegationSuspended)
        }
        (CardState::Pending, true) => {
            outcomes([DelegationOutcome::CardApproved { card, capability, sender }])
        }
        // An approval can be taken back for as long as it is unused.
        (CardState::Pending | CardState::Approved, false) => {
            outcomes([DelegationOutcome::CardDenied { card, capability, sender }])
        }
        (CardState::Expired, _) => refuse(Code::CardExpired),
        _ => refuse(Code::CardSettled),
    }
}

/// `offered` is a card that was raised for this very action.
fn authorize(
    cx: Context,
    agent: &str,
    capability: &str,
    scope: &str,
    offered: Option<CardId>,
) -> Vec<Outcome> {
    let Delegations { grants, cards, .. } = &cx.state.delegations;
    let refused =
        |code, card| DelegationOutcome::NotAuthorized { code, capability: capability.into(), card };
    let committed = grants.iter().filter_map(|(&id, grant)| {
        let covers =
            grant.capability == capability && (grant.scope == ANY_SCOPE || grant.scope == scope);
        let commit = grant.committed.as_ref().filter(|_| covers && grant.is_in_force(cx))?;
        Some((id, grant.mode, commit.seq))
    });
    let committed: Vec<_> = committed.filter(|_| cx.policy().has_capability(capability)).collect();
    let authorized = |id, commit, card, approval| {
        outcomes([DelegationOutcome::Authorized {
            id,
            capability: capability.into(),
            card,
            commit,
            approval,
        }])
    };
    if let Some(&(id, _, commit)) = committed.iter().find(|(_, mode, _)| *mode == Mode::Standing) {
        return authorized(id, commit, None, None);
    }
    let Some(&(latest, ..)) = committed.last() else {
        return outcomes([refused(Code::NotDelegated, None)]);
    };
    if cx.clock_behind {
        return outcomes([refused(Code::ClockBehind, None)]);
    }
    let is_bound = cx.policy().rules().binds_cards_to_agents();
    let has_authority =
        |card: &Card| card.answered.as_ref().is_some_and(|act| cx.policy().is_operator(&act.by));
    let fits = |card: &&Card| card.scope == scope && (!is_bound || card.agent == agent);
    if let Some(card) = offered.and_then(|card| cards.get(&card)).filter(fits)
        && let Some(&(id, _, commit)) = committed.iter().find(|(id, ..)| *id == card.delegation)
    {
        match card.state(cx.now) {
            CardState::Approved if !is_bound || has_authority(card) => {
                return authorized(id, commit, offered, card.answered.as_ref().map(|act| act.seq));
            }
            CardState::Pending => return outcomes([refused(Code::ApprovalRequired, offered)]),
            _ => {}
        }
    }
    let open = cards.values().filter(|card| card.agent == agent && card.is_open(cx.now));
    if is_bound && open.count() >= CARDS_MAX {
        return outcomes([refused(Code::TooManyCards, None)]);
    }
    let (card, expires_at) =
        (CardId(cx.seq), cx.now.plus_secs(cx.policy().settings().delegation.card_ttl_secs));
    let raised = DelegationOutcome::CardRaised {
        card,
        id: latest,
        capability: capability.into(),
        scope: scope.into(),
        expires_at,
    };
    outcomes([raised, refused(Code::ApprovalRequired, Some(card))])
}

impl Delegations {
    /// Whether a grant has just been proposed there, so that a no may be its answer.
    pub(crate) fn has_new_hold_in(&self, room: &Room, policy: &Policy, now: Timestamp) -> bool {
        self.grants.values().any(|grant| grant.room == *room && grant.is_new_hold(policy, now))
    }

    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event, rules: Rules) {
        if let Some(input @ Input { fact: Fact::Delegation(_), .. }) = event.input() {
            input.actor.name().clone_into(&mut self.asking_agent);
        }
        if event.outcome().and_then(Outcome::extension::<NothingRevoked>).is_some() {
            mark(archive, Key::Answered(event.commit()));
        }
        event.outcome().into_iter().for_each(|outcome| self.apply_bounds(outcome));
        let Some(Outcome::Delegation(outcome)) = event.outcome() else { return };
        let now = event.recorded_at;
        let act = |by: &Sender| Act { by: by.clone(), seq: event.commit(), at: now };
        if let DelegationOutcome::Held { .. }
        | DelegationOutcome::Repeated { .. }
        | DelegationOutcome::Discarded { .. }
        | DelegationOutcome::CardDenied { .. }
        | DelegationOutcome::Revoked { room: Some(_), .. } = outcome
        {
            mark(archive, Key::Answered(event.commit()));
        }
        let grant = outcome.delegation().and_then(|id| self.grants.get_mut(&id));
        let card = outcome.card().and_then(|card| self.cards.get_mut(&card));
        match (outcome, grant, card) {
            (DelegationOutcome::Held { id, capability, sender, expires_at, room }, ..) => {
                let ended: Vec<_> = self
                    .grants
                    .iter()
                    .filter(|(_, grant)| !grant.is_live(now))
                    .map(|(id, _)| *id)
                    .collect();
                for old in ended.iter().rev().skip(RECENT_MAX) {
                    self.grants.remove(old);
                }
                let grant = Grant {
                    capability: capability.clone(),
                    scope: ANY_SCOPE.into(),
                    mode: Mode::default(),
                    hold_expires_at: *expires_at,
                    room: room.clone(),
                    granted: act(sender),
                    committed: None,
                    ended: None,
                    until: None,
                    uses_left: None,
                };
                self.grants.insert(*id, grant);
            }
            (DelegationOutcome::Committed { sender, mode, scope, .. }, Some(grant), _) => {
                (grant.committed, grant.mode, grant.scope) =
                    (Some(act(sender)), *mode, scope.clone());
            }
            (DelegationOutcome::Discarded { sender, .. }, Some(grant), _) => {
                grant.ended = Some((GrantState::Discarded, act(sender)))
            }
            (DelegationOutcome::Revoked { sender, .. }, Some(grant), _) => {
                grant.ended = Some((GrantState::Revoked, act(sender)))
            }
            (DelegationOutcome::CardRaised { card, id, capability, scope, expires_at }, ..) => {
                self.make_room_for_card(now, rules);
                let (capability, scope, recorded) =
                    (capability.clone(), scope.clone(), CardState::Pending);
                self.cards.insert(
                    *card,
                    Card {
                        delegation: *id,
                        agent: self.asking_agent.clone(),
                        capability,
                        scope,
                        expires_at: *expires_at,
                        answered: None,
                        recorded,
                    },
                );
            }
            (DelegationOutcome::CardApproved { sender, .. }, _, Some(card)) => {
                (card.recorded, card.answered) = (CardState::Approved, Some(act(sender)))
            }
            (DelegationOutcome::CardDenied { sender, .. }, _, Some(card)) => {
                (card.recorded, card.answered) = (CardState::Denied, Some(act(sender)))
            }
            (DelegationOutcome::CardVoided { .. }, _, Some(card)) => {
                card.recorded = CardState::Voided
            }
            (DelegationOutcome::Authorized { .. }, _, Some(card)) => {
                card.recorded = CardState::Used
            }
            _ => {}
        }
    }

    /// An expired hold can be neither revoked nor discarded, so no change of clock may revive it.
    pub(super) fn settle_expiry(&mut self, before: Timestamp, after: Timestamp) {
        for grant in self.grants.values_mut() {
            if [before, after].iter().any(|time| grant.state(*time) == GrantState::Expired) {
                grant.hold_expires_at = Timestamp::default();
                grant.until = grant.until.map(|_| Timestamp::default());
            }
        }
    }

    fn make_room_for_card(&mut self, now: Timestamp, rules: Rules) {
        if rules.binds_cards_to_agents() {
            let mut excess = (self.cards.len() + 1).saturating_sub(CARDS_MAX);
            return self.cards.retain(|_, card| {
                let is_forgotten = excess > 0 && !card.is_open(now);
                excess -= usize::from(is_forgotten);
                !is_forgotten
            });
        }
        let worth = |card: &Card| match card.state(now) {
            CardState::Approved => 2,
            CardState::Pending => 1,
            _ => 0,
        };
        let least = self.cards.iter().min_by_key(|(_, card)| worth(card)).map(|(id, _)| *id);
        if let Some(id) = least.filter(|_| self.cards.len() >= CARDS_MAX) {
            self.cards.remove(&id);
        }
    }
}

pub(super) fn apply(state: &mut State, archive: &mut Archive, event: &Event) -> Result<()> {
    if let Some(Fact::ClockCorrected {}) = event.fact() {
        state.delegations.settle_expiry(state.meta.previous_now, state.meta.now);
    }
    state.delegations.apply(archive, event, state.policy.rules());
    Ok(())
}
