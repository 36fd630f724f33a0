use super::*;
use crate::{
    domains::{
        delegation::{ANY_SCOPE, CardId, DelegationAsk, DelegationId, Mode, Ruling},
        policy::Policy,
    },
    engine::{Caller, Role},
};

fn delegated(policy: &str) -> Fixture {
    let mut it = Fixture::new(policy);
    let id = DelegationId(it.say("@loom_concierge you can render"));
    let ruling = Ruling::Commit { mode: Mode::PerAction, scope: ANY_SCOPE.into() };
    it.submit(DelegationAsk::Rule { id, by: ANN.into(), ruling }).unwrap();
    it
}

impl Fixture {
    fn authorize(&mut self, agent: &str, card: Option<CardId>) -> Verdict<Receipt> {
        let operator = self.ledger.caller.clone();
        self.ledger.caller = Caller::token(agent.into(), Role::Agent);
        let (capability, scope) = ("initiate_render".into(), ANY_SCOPE.into());
        let verdict = self.submit(DelegationAsk::Authorize {
            capability,
            scope,
            action: "intro".into(),
            card,
        });
        self.ledger.caller = operator;
        verdict
    }

    fn raise(&mut self, agent: &str) -> CardId {
        self.authorize(agent, None).unwrap_err().card.unwrap().parse().unwrap()
    }

    fn approve(&mut self, card: CardId) -> Verdict<Receipt> {
        self.submit(DelegationAsk::AnswerCard { card, by: ANN.into(), approves: true })
    }
}

#[test]
fn a_card_is_good_only_for_the_agent_that_raised_it() {
    for (policy, is_bound) in [("rules = 1", false), ("", true)] {
        let mut it = delegated(policy);
        let card = it.raise("writer");
        it.approve(card).unwrap();
        assert_eq!(it.authorize("other", Some(card)).is_err(), is_bound);
        assert_eq!(it.authorize("writer", Some(card)).is_ok(), is_bound);
    }
}

#[test]
fn a_flood_of_cards_is_refused_and_evicts_nobodys() {
    let mut it = delegated("");
    let (card, own) = (it.raise("writer"), it.raise("flood"));
    let codes: Vec<Code> =
        (0..300).map(|_| it.authorize("flood", None).unwrap_err().code).collect();
    assert_eq!((codes[254], codes[255]), (Code::ApprovalRequired, Code::TooManyCards));
    it.raise("writer");
    it.approve(card).unwrap();
    it.approve(own).unwrap();
    it.authorize("writer", Some(card)).unwrap();
    it.assert_verifies();
}

#[test]
fn a_card_is_denied_in_the_room_by_its_id() {
    let mut it = delegated("");
    let (card, other) = (it.raise("writer"), it.raise("writer"));
    it.say(&format!("deny {card}"));
    assert_eq!(it.approve(card).unwrap_err().code, Code::CardSettled);
    it.approve(other).unwrap();
}

#[test]
fn an_approved_card_ends_with_a_stop_or_with_its_approvers_authority() {
    let mut it = delegated("");
    let [stopped, orphaned] = [(); 2].map(|()| it.raise("writer"));
    it.approve(stopped).unwrap();
    it.say("stop");
    assert_eq!(it.authorize("writer", Some(stopped)).unwrap_err().code, Code::ApprovalRequired);

    it.approve(orphaned).unwrap();
    let without_ann: Policy = "delegation.operators = ['bo']".parse().unwrap();
    it.submit(Request::apply_policy(without_ann.allow([ANN, "bo"]).unwrap())).unwrap();
    assert_eq!(it.authorize("writer", Some(orphaned)).unwrap_err().code, Code::ApprovalRequired);
    it.say("@loom_concierge pause rendering");
    assert_eq!(it.authorize("writer", None).unwrap_err().code, Code::NotDelegated);
    it.assert_verifies();
}
