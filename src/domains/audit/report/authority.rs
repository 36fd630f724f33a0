//! Who could approve as a period began, and each change to that.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Result,
    domains::{
        access::{Forbidden, TokenCreated, TokenRevoked},
        audit::{Query, query::bound},
        common::{Fact, Ledger, Outcome, Row, Session, describe},
        policy::{Effect, POLICY_CHANGE, Policy},
        requests::{StoredRequest, Used},
    },
    engine::{Principal, Sender, Seq},
    text::excerpt::or_none,
    time::Timestamp,
};

const KINDS: [&str; 6] = [
    "policy.applied",
    "token",
    "access.forbidden",
    "delegation.committed",
    "delegation.revoked",
    "ledger.resumed",
];

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Authority {
    /// Who could approve what, as the period began.
    pub approvers: Vec<Panel>,
    /// The tokens that were on record then.
    pub tokens: Vec<String>,
    /// Each change of policy, tokens or delegations within the period.
    pub authority_changes: Vec<AuthorityChange>,
    /// How many forbidden requests were recorded within it, by caller.
    pub forbidden: BTreeMap<String, u64>,
    #[serde(skip)]
    policies: BTreeMap<Seq, Policy>,
    /// By name, whether every token that has had it was bound to a person.
    #[serde(skip)]
    is_personal: BTreeMap<String, bool>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
pub(super) struct Panel {
    pub of: String,
    /// Such as "2, none of them the asker".
    pub needs: String,
    pub people: BTreeSet<Sender>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct AuthorityChange {
    pub seq: Seq,
    pub at: Timestamp,
    pub kind: &'static str,
    pub what: String,
    /// For a policy, what it did to who can approve.
    pub approvers: Vec<String>,
}

pub(super) fn names<'a>(people: impl IntoIterator<Item = &'a Sender>) -> String {
    people.into_iter().map(Sender::as_str).collect::<Vec<_>>().join(", ")
}

fn panels(policy: &Policy) -> Vec<Panel> {
    let panel = |of: String, quorum: u32, is_distinct: bool, list: Option<&[String]>| {
        let distinct = if is_distinct { ", not the asker" } else { "" };
        Panel { of, needs: format!("{quorum}{distinct}"), people: policy.members(list) }
    };
    let (concierge, mut all) = (policy.concierge(), Vec::new());
    let (default, is_distinct) =
        (policy.requests().and_then(|it| it.approvers.as_deref()), concierge.distinct_approver);
    for rule in policy.request_rules() {
        let (name, is_distinct) = (&rule.name, is_distinct || rule.distinct_approver == Some(true));
        let approvers = rule.approvers.as_deref().or(default);
        all.extend((rule.then == Effect::Ask).then(|| {
            panel(format!("rule `{name}`"), rule.quorum.unwrap_or(1), is_distinct, approvers)
        }));
        all.extend(rule.break_glass.as_deref().map(|list| Panel {
            needs: "only a reason".into(),
            ..panel(format!("overriding `{name}`"), 0, false, Some(list))
        }));
    }
    all.extend(
        policy.requests().map(|_| panel("any other request".into(), 1, is_distinct, default)),
    );
    for (name, action) in &policy.settings().actions {
        all.extend(
            action
                .approvers
                .as_deref()
                .map(|list| panel(format!("action `{name}`"), 1, is_distinct, Some(list))),
        );
    }
    let relays =
        || panel("relayed commands".into(), 1, is_distinct, Some(&concierge.allowed_senders));
    all.extend(policy.concierge_is_on().then(relays));
    let operators = BTreeSet::from_iter(policy.operators());
    all.extend((!operators.is_empty()).then(|| Panel {
        of: "delegations".into(),
        needs: "1".into(),
        people: operators,
    }));
    all
}

fn panel_changes(before: &[Panel], after: &[Panel]) -> Vec<String> {
    let gone = before.iter().filter(|old| after.iter().all(|it| it.of != old.of));
    let changed = after.iter().filter(|it| !before.contains(it)).map(|new| {
        let Some(old) = before.iter().find(|it| it.of == new.of) else {
            return format!(
                "{} is new, and needs {} from {}",
                new.of,
                new.needs,
                or_none(names(&new.people))
            );
        };
        let added = new.people.difference(&old.people).map(|it| format!("{it} added"));
        let removed = old.people.difference(&new.people).map(|it| format!("{it} removed"));
        let needs =
            (old.needs != new.needs).then(|| format!("needs {} (was {})", new.needs, old.needs));
        format!("{}: {}", new.of, added.chain(removed).chain(needs).collect::<Vec<_>>().join(", "))
    });
    changed.chain(gone.map(|old| format!("{} is gone", old.of))).collect()
}

impl Authority {
    pub(super) fn policy_of(&self, seq: Seq) -> Policy {
        self.policies.get(&seq).cloned().unwrap_or_default()
    }

    /// Such a token can speak only as its own person, so what it enters is that person's word.
    pub(super) fn is_bound_to_a_person(&self, actor: &str) -> bool {
        matches!(Principal::from(actor.to_owned()), Principal::Token(name) if self.is_personal.get(&name) == Some(&true))
    }
}

impl Ledger {
    pub(super) fn authority(&mut self, period: &Query, head: Seq) -> Result<Authority> {
        let session = self.session()?;
        let ((first, since), (end, until)) =
            (bound(period.since.as_ref(), session)?, bound(period.until.as_ref(), session)?);
        let is_before = |row: &Row| {
            first.is_some_and(|it| row.seq() < it) || since.is_some_and(|it| row.recorded_at() < it)
        };
        let is_after = |row: &Row| {
            end.is_some_and(|it| row.seq() >= it) || until.is_some_and(|it| row.recorded_at() >= it)
        };
        let (mut found, mut tokens, mut current) =
            (Authority::default(), BTreeMap::new(), Vec::new());
        let query = Query {
            kinds: KINDS.map(Into::into).into(),
            until: Some(head.next().into()),
            ..Query::default()
        };
        for row in self.query(&query)? {
            let (row, mut approvers) = (row?, Vec::new());
            let is_opening = is_before(&row) || found.policies.is_empty();
            if let Some(policy) = row.record.policy()? {
                approvers =
                    panel_changes(&std::mem::replace(&mut current, panels(&policy)), &current);
                is_opening.then(|| found.approvers = panels(&policy));
                found.policies.insert(row.seq(), policy);
            }
            let fact = row.event().fact();
            if let Some(token) = fact.and_then(Fact::extension::<TokenCreated>) {
                *found.is_personal.entry(token.name.clone()).or_insert(true) &=
                    token.person.is_some();
                is_opening.then(|| tokens.insert(token.name.clone(), token.words()));
            } else if let Some(TokenRevoked { name, .. }) =
                fact.and_then(Fact::extension).filter(|_| is_opening)
            {
                tokens.remove(name);
            } else if is_opening && matches!(fact, Some(Fact::Resumed {})) {
                tokens.clear();
            }
            match fact.and_then(Fact::extension::<Forbidden>) {
                _ if is_opening || is_after(&row) => {}
                Some(Forbidden { name, .. }) => {
                    *found.forbidden.entry(name.clone()).or_default() += 1
                }
                None => {
                    let (seq, at, kind, what) =
                        (row.seq(), row.recorded_at(), row.kind(), describe::event(&row));
                    found.authority_changes.push(AuthorityChange {
                        seq,
                        at,
                        kind,
                        what,
                        approvers,
                    });
                }
            }
        }
        for change in found.authority_changes.iter_mut().filter(|it| it.kind == "policy.applied") {
            if let Some(request) = request_behind(self.session()?, change.seq)? {
                let people = or_none(names(request.ballots.iter().map(|it| &it.person)));
                change.what = format!(
                    "{} (asked by {} in {}, approved by {people})",
                    change.what, request.call.sender, request.id
                );
            }
        }
        Ok(Authority { tokens: tokens.into_values().collect(), ..found })
    }
}

/// A guarded policy is applied right after the commit that lets its request through.
fn request_behind(session: &Session, applied: Seq) -> Result<Option<StoredRequest>> {
    for seq in (1..applied.0).rev() {
        let event = session.record(Seq(seq))?.event;
        if let Some(used) = event.outcome().and_then(Outcome::extension::<Used>) {
            let request = StoredRequest::find(&session.past(), used.request)?;
            return Ok(request.filter(|it| it.call.name == POLICY_CHANGE));
        }
        if event.fact().is_some_and(|fact| !matches!(fact, Fact::Posted(_))) {
            break;
        }
    }
    Ok(None)
}
