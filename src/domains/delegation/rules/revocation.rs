//! What an operator's words take away: delegations, holds and cards.

use super::{Card, CardState, Grant, GrantState, outcomes, revoke};
use crate::{
    domains::{
        common::{Context, Fact, Outcome},
        delegation::events::{
            CardId, DelegationAction, DelegationId, DelegationOutcome, EVERY_GRANT, EVERY_HOLD,
            NothingRevoked,
        },
        gate::{Force, Form, Room, Stance, Utterance, is_for_concierge},
    },
    engine::Sender,
};

/// Hears a revocation whomever it is addressed to, and a no as the answer to a hold.
pub(super) fn hear(cx: Context, fact: &Fact, message: &Utterance) -> Vec<Outcome> {
    let Utterance { sender, room, reading, .. } = message;
    let is_addressed =
        is_for_concierge(cx.policy(), message) || cx.policy().is_for_requests(message);
    let grants = &cx.state.delegations.grants;
    if let Some(read) =
        reading.delegation.as_ref().filter(|it| it.action == DelegationAction::Revoke)
    {
        let ended = act(cx, sender, room, &read.capabilities);
        let live = grants.iter().filter(|(_, grant)| grant.is_live(cx.now));
        let in_force: Vec<DelegationId> = live.map(|(id, _)| *id).collect();
        // It may be a slip, and silence would pass for success.
        let names_an_id = read.capabilities.iter().any(|it| it.parse::<DelegationId>().is_ok());
        if ended.is_empty() && (is_addressed || names_an_id) && !in_force.is_empty() {
            let missed = NothingRevoked { sender: sender.clone(), room: room.clone(), in_force };
            return vec![missed.into()];
        }
        return ended;
    }
    let is_reaction = fact.extended_message().filter(|it| it.form == Form::Reaction);
    let is_plain = fact.stop().is_none_or(|stop| stop.names.is_empty());
    let is_firm = fact.stop().is_some_and(|stop| stop.otherwise >= Force::Answer);
    let is_answered = |id: &DelegationId, hold: &Grant| match is_reaction {
        Some(reaction) => reaction.about == Some(id.0),
        None => is_addressed || is_firm && hold.is_new_hold(cx.policy(), cx.now),
    };
    let is_no = reading.reply.stance == Stance::No && is_plain;
    // A card is an approval of something that has not started, so a plain stop reaches it too.
    let is_stop = is_plain
        && is_reaction.is_none()
        && fact.stop().is_some_and(|it| it.otherwise == Force::Firm);
    let is_here = |card: &Card| grants.get(&card.delegation).is_some_and(|it| it.room == *room);
    let mut ended =
        discard(cx, sender, |id, hold| is_no && hold.room == *room && is_answered(id, hold));
    ended.extend(deny(cx, sender, |_, card| {
        is_stop && card.recorded == CardState::Approved && is_here(card)
    }));
    ended
}

/// Ends what `names` name: capabilities, or from reader version 2 on also ids and wildcards.
pub(super) fn act(cx: Context, sender: &Sender, room: &Room, names: &[String]) -> Vec<Outcome> {
    let has = |name: &str| names.iter().any(|own| own == name);
    let has_id =
        |id: &dyn ToString| cx.policy().rules().hears_every_revocation() && has(&id.to_string());
    let is_named =
        |id: &DelegationId, grant: &Grant| has(&grant.capability) || has_id(id) || has(EVERY_GRANT);
    let delegations = &cx.state.delegations;
    let live = delegations.grants.iter().filter(|(id, it)| it.is_live(cx.now) && is_named(id, it));
    let mut ended: Vec<Outcome> =
        live.flat_map(|(id, grant)| revoke(cx, *id, grant, sender, Some(room))).collect();
    ended.extend(discard(cx, sender, |id, hold| has(EVERY_HOLD) && !is_named(id, hold)));
    let is_void =
        |grant: &DelegationId| delegations.grants.get(grant).is_some_and(|it| is_named(grant, it));
    ended.extend(deny(cx, sender, |id, card| has_id(id) && !is_void(&card.delegation)));
    ended
}

fn deny(cx: Context, sender: &Sender, is_meant: impl Fn(&CardId, &Card) -> bool) -> Vec<Outcome> {
    let cards = cx.state.delegations.cards.iter();
    let cards = cards.filter(|(id, card)| card.is_open(cx.now) && is_meant(id, card));
    outcomes(cards.map(|(id, card)| DelegationOutcome::CardDenied {
        card: *id,
        capability: card.capability.clone(),
        sender: sender.clone(),
    }))
}

fn discard(
    cx: Context,
    sender: &Sender,
    is_meant: impl Fn(&DelegationId, &Grant) -> bool,
) -> Vec<Outcome> {
    let holds = cx.state.delegations.grants.iter();
    let holds = holds.filter(|(id, it)| it.state(cx.now) == GrantState::Held && is_meant(id, it));
    outcomes(holds.map(|(id, hold)| DelegationOutcome::Discarded {
        id: *id,
        capability: hold.capability.clone(),
        sender: sender.clone(),
    }))
}
