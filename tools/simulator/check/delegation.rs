//! Authority comes from an operator's grant and commit, never from a hold, and ends when they say.
//!
//! Whatever takes authority away is followed from the inputs, so the rules cannot overlook it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Finding, Invariant, Log, Meant, is_interruption, is_live, require, text};

#[derive(Default)]
pub(super) struct Delegation {
    grants: BTreeMap<String, Grant>,
    cards: BTreeMap<String, Card>,
}

struct Grant {
    capability: Value,
    hold_deadline: i64,
    /// The mode and the scope, once it is committed.
    commit: Option<Value>,
}

struct Card {
    grant: Value,
    /// The request that raised it.
    seq: Value,
    deadline: i64,
    is_approved: bool,
}

impl Invariant for Delegation {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        let (id, card, cause) = (text(&row["id"]), text(&row["card"]), log.row(&row["cause"]));
        let is_by_operator = |input: &Value| log.is_operator(&input["sender"]);
        let is_heard = |it: &Value| {
            let is_at_desk = it["kind"] == "desk.requested" && it["actor"] != "token:agent";
            is_by_operator(it) && (is_at_desk || is_live(it) && log.hears_in("concierge", it))
        };
        match text(&row["kind"]) {
            _ if is_interruption(row) => self.cards.clear(),
            "message" | "desk.requested" if is_heard(row) => {
                if let Meant::Revoke(capability) = log.meant(row) {
                    // A policy that lacks a capability has no words for it either.
                    let is_named = has_capability(capability, log);
                    self.grants.retain(|_, grant| !is_named || grant.capability != *capability);
                    self.grants.remove(capability);
                }
            }
            "delegation.ruled" if is_by_operator(row) => {
                let is_held = self.grants.get(id).is_some_and(|grant| grant.commit.is_none());
                if row["ruling"] == "revoke" || (row["ruling"] == "discard" && is_held) {
                    self.grants.remove(id);
                }
            }
            "card.answered" if is_by_operator(row) && row["approves"] == false => {
                self.cards.remove(card);
            }
            "delegation.held" => {
                let capability = row["capability"].clone();
                let is_meant = *log.meant(cause) == Meant::Grant(text(&capability).into());
                require(is_meant && is_heard(cause), "no operator granted it")?;
                let hold_deadline = log.deadline("delegation", "holdTtlSecs");
                self.grants.insert(id.into(), Grant { capability, hold_deadline, commit: None });
            }
            "delegation.committed" => {
                let grant =
                    self.grants.get_mut(id).ok_or("it was never held, or was taken back")?;
                let commit = cause["ruling"].get("commit").filter(|_| cause["id"] == id);
                require(commit.is_some() && is_by_operator(cause), "no operator committed it")?;
                require(
                    grant.commit.is_none() && log.now <= grant.hold_deadline,
                    "it is not held",
                )?;
                grant.commit = commit.cloned();
            }
            "card.raised" => {
                let (grant, seq) = (row["id"].clone(), row["cause"].clone());
                let deadline = log.deadline("delegation", "cardTtlSecs");
                self.cards.insert(card.into(), Card { grant, seq, deadline, is_approved: false });
            }
            "card.approved" => {
                let is_meant = cause["approves"] == true && cause["card"] == card;
                require(is_meant && is_by_operator(cause), "no operator approved it")?;
                self.cards.get_mut(card).ok_or("it was used, denied or void")?.is_approved = true;
            }
            "authorize.accepted" => return self.authorize(id, cause, log),
            _ => {}
        }
        Ok(())
    }
}

impl Delegation {
    fn authorize(&mut self, id: &str, request: &Value, log: &Log) -> Finding {
        let grant = self.grants.get(id).ok_or("its grant was never made, or was taken back")?;
        let commit = grant.commit.as_ref().ok_or("its grant is only held")?;
        let is_in_scope = commit["scope"] == "*" || commit["scope"] == request["scope"];
        require(grant.capability == request["capability"] && is_in_scope, "it is not covered")?;
        require(has_capability(text(&grant.capability), log), "the policy has no such capability")?;
        if commit["mode"] == "standing" {
            return Ok(());
        }
        let card = self.cards.remove(text(&request["card"])).filter(|card| card.is_approved);
        let card = card.ok_or("it has no approved card of its own")?;
        let raised = log.row(&card.seq);
        let is_same = ["capability", "scope", "action"].iter().all(|it| raised[it] == request[it]);
        require(is_same && card.grant == id, "its card is for something else")?;
        let is_its_own = raised["actor"] == request["actor"];
        require(is_its_own || !log.is_version_2(), "its card is another agent's")?;
        require(log.now <= card.deadline && request["clock_behind"].is_null(), "its card expired")
    }
}

fn has_capability(name: &str, log: &Log) -> bool {
    log.policy["delegation"]["capabilities"].get(name).is_some()
}
