//! Delegation's events in words.

use super::events::{
    DelegationAction, DelegationFact, DelegationOutcome, DelegationReading, Ruling,
};

pub(crate) fn reading(read: &DelegationReading) -> String {
    let what = if read.action == DelegationAction::Grant { "grant" } else { "revocation" };
    format!("a {what} of {}", read.capabilities.join(" and "))
}

pub(super) fn input(fact: &DelegationFact, action: &str) -> String {
    match fact {
        DelegationFact::Rule { id, sender, ruling } => {
            let verb = match ruling {
                Ruling::Commit { .. } => "commit",
                Ruling::Discard => "discard",
                Ruling::Revoke => "revoke",
            };
            format!("{sender} asks to {verb} {id}")
        }
        DelegationFact::Answer { card, sender, approves } => {
            format!("{sender} asks to {} {card}", if *approves { "approve" } else { "deny" })
        }
        DelegationFact::Authorize { capability, scope, card, .. } => {
            let card = card.map(|card| format!(", with {card}")).unwrap_or_default();
            format!("the agent asks for {capability} in scope {scope}{card}: {action}")
        }
    }
}

pub(super) fn outcome(outcome: &DelegationOutcome) -> String {
    use DelegationOutcome::*;
    let capability = outcome.capability();
    match outcome {
        Held { id, sender, expires_at, .. } => {
            format!("{id}: {capability}, from {sender}, is held until {expires_at}")
        }
        Repeated { id, sender, .. } => format!("{id}: {sender} grants {capability} again"),
        Committed { id, sender, mode, scope, .. } => {
            format!("{id}: {sender} committed {capability}, in scope {scope}, mode {mode}")
        }
        Discarded { id, sender, .. } => format!("{id}: {sender} discarded {capability}"),
        Revoked { id, sender, .. } => format!("{id}: {sender} revoked {capability}"),
        CardRaised { card, id, expires_at, .. } => {
            format!("{card}: {capability} under {id}, open until {expires_at}")
        }
        CardApproved { card, sender, .. } => {
            format!("{card}: {sender} approved this one {capability}")
        }
        CardDenied { card, sender, .. } => format!("{card}: {sender} denied this {capability}"),
        CardVoided { card, .. } => format!("{card} is void"),
        Authorized { id, card: Some(card), .. } => {
            format!("{capability} is authorised once, by {id} and {card}")
        }
        Authorized { id, .. } => format!("{capability} is authorised by {id}, which is standing"),
        NotAuthorized { code, .. } => format!("{capability}: {code} — {}", code.reason()),
    }
}
