//! Authority comes from an operator's grant and commit, never from a hold, and ends when they say.
//!
//! Whatever takes authority away is followed from the inputs, so the rules cannot overlook it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Finding, Invariant, Log, Meant, is_interruption, is_live, is_vote_form, millis, require, text,
    verb,
};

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
    /// The bounds of its commit.
    until: Option<i64>,
    uses_left: Option<u64>,
}

impl Grant {
    /// Its commit, if that holds now for this capability and scope.
    fn covering(&self, capability: &Value, scope: &str, log: &Log) -> Result<&Value, &'static str> {
        let commit = self.commit.as_ref().ok_or("its grant is only held")?;
        let is_in_scope = commit["scope"] == "*" || commit["scope"] == scope;
        require(self.capability == *capability && is_in_scope, "it is not covered")?;
        require(has_capability(text(capability), log), "the policy has no such capability")?;
        require(self.uses_left != Some(0), "its grant's uses are spent")?;
        require(self.until.is_none_or(|until| log.now <= until), "its grant's time is over")?;
        Ok(commit)
    }
}

struct Card {
    grant: Value,
    /// The request that raised it.
    seq: Value,
    deadline: i64,
    /// The input that approved it.
    approval: Option<Value>,
}

impl Invariant for Delegation {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        let (id, card, cause) = (text(&row["id"]), text(&row["card"]), log.row(&row["cause"]));
        let is_by_operator = |input: &Value| log.is_operator(&input["sender"]);
        let is_heard = |it: &Value| {
            let is_at_desk = it["kind"] == "desk.requested" && it["actor"] != "token:agent";
            let is_in_room = log.hears_in("concierge", it) || log.hears_requests_in(it);
            is_by_operator(it) && (is_at_desk || is_live(it) && is_in_room)
        };
        if let Some((card, false)) = card_answer(row, log) {
            self.cards.remove(&card);
        }
        match text(&row["kind"]) {
            _ if is_interruption(row) => {
                self.cards.clear();
                // Setting the clock back revives no grant.
                let before = millis(&log.rows[log.rows.len() - 2]["recorded_at"]);
                self.grants.retain(|_, grant| grant.until.is_none_or(|until| before <= until));
            }
            "room.retracted" => {
                self.cards.retain(|_, card| card.approval.as_ref() != Some(&row["message"]));
            }
            "delegation.revoked" => drop(self.grants.remove(id)),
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
            "delegation.held" => {
                let capability = row["capability"].clone();
                let is_meant = *log.meant(cause) == Meant::Grant(text(&capability).into());
                require(is_meant && is_heard(cause), "no operator granted it")?;
                let hold_deadline = log.deadline("delegation", "holdTtlSecs");
                let (commit, until, uses_left) = Default::default();
                self.grants.insert(
                    id.into(),
                    Grant { capability, hold_deadline, commit, until, uses_left },
                );
            }
            "delegation.committed" => {
                let grant =
                    self.grants.get_mut(id).ok_or("it was never held, or was taken back")?;
                let commit = match log.meant(cause) {
                    Meant::Commit(named, terms) if named == id && is_heard(cause) => terms,
                    _ if cause["id"] == id => {
                        cause["ruling"].get("commit").unwrap_or(&cause["ruling"])
                    }
                    _ => &Value::Null,
                };
                require(
                    commit["mode"].is_string() && is_by_operator(cause),
                    "no operator committed it",
                )?;
                require(
                    grant.commit.is_none() && log.now <= grant.hold_deadline,
                    "it is not held",
                )?;
                grant.until = commit["secs"].as_i64().map(|secs| log.now + secs * 1000);
                (grant.commit, grant.uses_left) = (Some(commit.clone()), commit["uses"].as_u64());
            }
            "card.raised" => {
                let (grant, seq) = (row["id"].clone(), row["cause"].clone());
                let deadline = log.deadline("delegation", "cardTtlSecs");
                self.cards.insert(card.into(), Card { grant, seq, deadline, approval: None });
            }
            "card.approved" => {
                require(
                    card_answer(cause, log) == Some((card.into(), true)),
                    "no operator approved it",
                )?;
                let card = self.cards.get_mut(card).ok_or("it was used, denied or void")?;
                card.approval = Some(row["cause"].clone());
            }
            "authorize.accepted" => return self.authorize(id, cause, log),
            _ => {}
        }
        Ok(())
    }
}

impl Delegation {
    /// Whether a grant lets an agent have this action or tool with no card.
    pub(super) fn has_standing(&self, capability: &Value, name: &str, log: &Log) -> bool {
        let mut commits = self.grants.values().flat_map(|it| it.covering(capability, name, log));
        commits.any(|commit| commit["mode"] == "standing")
    }

    fn authorize(&mut self, id: &str, request: &Value, log: &Log) -> Finding {
        let grant = self.grants.get_mut(id).ok_or("its grant was never made, or was taken back")?;
        // For a request, the scope is its name, and `requests` checks the capability.
        let commit = match log.commit().find(|row| row["kind"] == "request.used") {
            Some(used) => grant.covering(&grant.capability, verb(text(&used["command"])), log)?,
            None => grant.covering(&request["capability"], text(&request["scope"]), log)?,
        };
        let is_standing = commit["mode"] == "standing";
        require(
            grant.until.is_none() || request["clock_behind"].is_null(),
            "the clock was behind",
        )?;
        grant.uses_left = grant.uses_left.map(|left| left - 1);
        if is_standing {
            return Ok(());
        }
        let card = self.cards.remove(text(&request["card"])).filter(|card| card.approval.is_some());
        let card = card.ok_or("it has no approved card of its own")?;
        let raised = log.row(&card.seq);
        let is_same = ["capability", "scope", "action"].iter().all(|it| raised[it] == request[it]);
        require(is_same && card.grant == id, "its card is for something else")?;
        let is_its_own = raised["actor"] == request["actor"];
        require(is_its_own || !log.is_version_2(), "its card is another agent's")?;
        require(log.now <= card.deadline && request["clock_behind"].is_null(), "its card expired")
    }
}

/// The card that an operator answers with this input, and whether they approve.
fn card_answer(input: &Value, log: &Log) -> Option<(String, bool)> {
    let is_heard = || is_vote_form(input) && log.hears_requests_in(input);
    let answer = match (text(&input["kind"]), log.meant(input)) {
        ("card.answered", _) => (text(&input["card"]).into(), input["approves"] == true),
        ("vote.entered", _) => (format!("card-{}", input["id"]), input["approves"] == true),
        (_, Meant::Approve(card)) if is_heard() => (format!("card-{card}"), true),
        (_, Meant::Deny(card)) if is_heard() => (format!("card-{card}"), false),
        _ => return None,
    };
    log.is_operator(&input["sender"]).then_some(answer)
}

fn has_capability(name: &str, log: &Log) -> bool {
    log.policy["delegation"]["capabilities"].get(name).is_some()
}
