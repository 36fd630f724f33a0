//! Grants in the room, rulings on them, and an agent that asks for authority at every stage.

use serde_json::json;

use super::Domain;
use crate::{
    domains::{
        common::{Outcome, Receipt, Request},
        delegation::{BoundedRuling, CardId, DelegationAsk, DelegationId, Mode, Ruling},
        requests::RequestsAsk,
    },
    engine::Role,
    simulator::{
        check::Meant,
        world::{ALICE, World},
    },
};

/// Each with the words for it.
const CAPABILITIES: [(&str, &str); 2] =
    [("initiate_render", "render"), ("produce_specification", "draft specifications")];
const GRANTS: [&str; 2] = ["you can {}", "You may {} from now on."];
const REVOCATIONS: [&str; 2] = ["you can't {}", "I revoke your permission to {}."];
/// Only version 2 hears these.
const DOUBTS: [&str; 2] = ["I don't think you can {} yet", "ask me before you {}"];
const NEITHER: [&str; 3] = ["you can {}?", "I told Sarah you can {}.", "you can {} if Bob agrees"];
const SCOPES: [&str; 4] = ["*", "*", "docs", "site"];
const ACTIONS: [&str; 2] = ["the intro", "the ending"];

/// A capability, a scope and an action.
type Deed = [&'static str; 3];

#[derive(Default)]
pub(super) struct Delegation {
    /// Each with its place in [`CAPABILITIES`].
    grants: Vec<(DelegationId, usize)>,
    cards: Vec<(CardId, Deed)>,
}

impl Domain for Delegation {
    fn step(&mut self, world: &mut World) {
        let (grant, card) = (world.recall(&self.grants), world.recall(&self.cards));
        let any = world.rng.usize(..CAPABILITIES.len());
        let topic = grant.filter(|_| !world.one_in(5)).map_or(any, |(_, topic)| topic);
        let capability = CAPABILITIES[topic].0;
        let deed = [capability, world.pick(&SCOPES), world.pick(&ACTIONS)];
        match (world.rng.u8(..100), grant, card) {
            (0, Some((id, _)), _) if world.is_version_2() => {
                let sender = world.person();
                world.speak(sender, &format!("revoke {id}"), Meant::Revoke(id.to_string()));
            }
            (1, ..) if world.is_version_2() => {
                self.speak(world, &DOUBTS, topic, Meant::Revoke(capability.into()));
            }
            (0..4, ..) => self.speak(world, &REVOCATIONS, topic, Meant::Revoke(capability.into())),
            (4..6, ..) => self.speak(world, &NEITHER, topic, Meant::Nothing),
            (6..18, ..) | (_, None, _) => {
                self.speak(world, &GRANTS, topic, Meant::Grant(capability.into()));
            }
            (18..22, Some((id, _)), _) if world.is_version_2() => {
                let (mode, by) = (world.pick(&[Mode::Standing, Mode::PerAction]), world.person());
                commit_within(world, id, by, mode, deed[1]);
            }
            (22, Some((id, _)), _) if world.has_requests() => {
                let sender = world.person();
                world.speak(sender, &format!("discard {id}"), Meant::Revoke(id.to_string()));
            }
            (38..46, _, Some((card, _))) if world.has_requests() => vote(world, card),
            (88..91, _, Some((_, raised_for))) if world.has_requests() => {
                // Long enough for the reminder of a card that lasts a minute.
                self.authorize(world, raised_for, None);
                world.move_clock(31_000);
                world.ledger.tick_requests().unwrap();
            }
            (18..38, Some((id, _)), _) => {
                let mode = if world.one_in(6) { Mode::Standing } else { Mode::PerAction };
                let ruling = match world.rng.u8(..16) {
                    0..2 => Ruling::Discard,
                    2 => Ruling::Revoke,
                    _ => Ruling::Commit { mode, scope: deed[1].into() },
                };
                let by = world.person().into();
                rule(world, DelegationAsk::Rule { id, by, ruling }.into());
            }
            (38..60, _, Some((card, _))) => {
                let (by, approves) = (world.person().into(), !world.one_in(5));
                rule(world, DelegationAsk::AnswerCard { card, by, approves }.into());
            }
            (60..88, _, Some((card, mut raised_for))) => {
                if world.one_in(3) {
                    let part = world.rng.usize(..deed.len());
                    raised_for[part] = deed[part];
                }
                self.authorize(world, raised_for, Some(card));
            }
            _ => self.authorize(world, deed, None),
        }
    }
}

impl Delegation {
    fn speak(&mut self, world: &mut World, table: &[&str], topic: usize, meant: Meant) {
        let (sender, body) =
            (world.person(), world.pick(table).replace("{}", CAPABILITIES[topic].1));
        let receipt = world.speak(sender, &format!("@loom_concierge {body}"), meant);
        self.grants.extend(receipt.iter().flat_map(grants).map(|id| (id, topic)));
    }

    fn authorize(&mut self, world: &mut World, deed: Deed, card: Option<CardId>) {
        let [capability, scope, action] = deed.map(String::from);
        let request = DelegationAsk::Authorize { capability, scope, action, card }.into();
        let agent = if world.one_in(8) { "other" } else { "agent" };
        let refusal = world.submit_as(Role::Agent, agent, request).and_then(Result::err);
        let raised = refusal.and_then(|refusal| refusal.card).map(|card| card.parse().unwrap());
        self.cards.extend(raised.map(|card| (card, deed)));
    }
}

fn grants(receipt: &Receipt) -> impl Iterator<Item = DelegationId> {
    receipt.outcomes().filter_map(|outcome| match outcome {
        Outcome::Delegation(outcome) => outcome.delegation(),
        _ => None,
    })
}

/// A new standing delegation with bounds, for the rule of requests that takes one.
pub(super) fn delegate_renders(world: &mut World) {
    let capability = String::from(CAPABILITIES[0].0);
    world.speak(ALICE, "@weftlog you can't render", Meant::Revoke(capability.clone()));
    let receipt = world.speak(ALICE, "@weftlog you can render", Meant::Grant(capability));
    if let Some(id) = receipt.and_then(|receipt| grants(&receipt).next()) {
        let scope = world.pick(&["*", "*", "render"]);
        commit_within(world, id, ALICE, Mode::Standing, scope);
    }
}

/// Commits a grant for some time or some uses, in the room or from outside it.
fn commit_within(world: &mut World, id: DelegationId, by: &str, mode: Mode, scope: &str) {
    let (secs, uses) = world.pick(&[(None, Some(1)), (Some(60), None), (Some(600), Some(2))]);
    let ruling = BoundedRuling { mode, scope: scope.into(), secs, uses };
    if !world.has_requests() || world.rng.bool() {
        return rule(world, DelegationAsk::CommitWithin { id, by: by.into(), ruling }.into());
    }
    let terms = [
        (mode == Mode::Standing).then(|| " standing".into()),
        (scope != "*").then(|| format!(" scope {scope}")),
        secs.map(|secs| format!(" for {secs}s")),
        uses.map(|uses| format!(" {uses} uses")),
    ];
    let body = format!("commit {id}{}", terms.into_iter().flatten().collect::<String>());
    world.speak(by, &body, Meant::Commit(id.to_string(), json!(ruling)));
}

/// Answers a card as one would a request.
fn vote(world: &mut World, card: CardId) {
    let (by, approves, id) = (world.person(), !world.one_in(5), card.0);
    match (world.rng.bool(), approves) {
        (true, true) => drop(world.speak(by, &format!("approve {card}"), Meant::Approve(id.0))),
        (true, false) => drop(world.speak(by, &format!("deny {card}"), Meant::Deny(id.0))),
        _ => {
            rule(world, RequestsAsk::Vote { id, by: by.into(), approves, reason: "".into() }.into())
        }
    }
}

/// Now and then it is the agent, claiming to be that person.
fn rule(world: &mut World, request: Request) {
    if world.one_in(10) {
        world.agent(request)
    } else {
        world.operator(request)
    };
}
