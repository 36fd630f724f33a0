//! Commits that end by themselves, and the standing delegations that satisfy a rule of requests.

use super::{Delegations, Grant, GrantState, refuse, rule};
use crate::{
    domains::{
        common::{Code, Context, Outcome},
        delegation::events::{
            ANY_SCOPE, Bounded, BoundedRuling, DelegationId, DelegationOutcome, Mode, Ruling,
        },
    },
    engine::Sender,
    time::Timestamp,
};

fn as_operator(cx: Context, id: DelegationId, sender: &Sender, ruling: &Ruling) -> Vec<Outcome> {
    if cx.policy().is_operator(sender) {
        rule(cx, id, sender, ruling)
    } else {
        refuse(Code::NotOperator)
    }
}

pub(crate) fn commit(
    cx: Context,
    id: DelegationId,
    sender: &Sender,
    ruling: &BoundedRuling,
) -> Vec<Outcome> {
    let BoundedRuling { mode, scope, secs, uses } = ruling.clone();
    let mut outcomes = as_operator(cx, id, sender, &Ruling::Commit { mode, scope });
    if outcomes.iter().all(|it| it.code().is_none()) && secs.or(uses).is_some() {
        outcomes.push(Bounded { id, until: secs.map(|secs| cx.now.plus_secs(secs)), uses }.into());
    }
    outcomes
}

/// Whoever discards what is already committed means to revoke it.
pub(crate) fn discard(cx: Context, id: DelegationId, sender: &Sender) -> Vec<Outcome> {
    match cx
        .state
        .delegations
        .grants
        .get(&id)
        .filter(|it| it.state(cx.now) == GrantState::Committed)
    {
        Some(grant) if cx.policy().is_operator(sender) => {
            super::revoke(cx, id, grant, sender, Some(&grant.room))
        }
        _ => as_operator(cx, id, sender, &Ruling::Discard),
    }
}

impl Grant {
    /// A clock that is behind would stretch its time.
    pub(super) fn is_in_force(&self, cx: Context) -> bool {
        self.state(cx.now) == GrantState::Committed && !(cx.clock_behind && self.until.is_some())
    }
}

impl Delegations {
    /// A delegation that needs no card for this action or tool. Its scope is that name, or all.
    pub(crate) fn standing(
        &self,
        capability: &str,
        name: &str,
        now: Timestamp,
    ) -> Option<DelegationId> {
        let covers = |(_, grant): &(&DelegationId, &Grant)| {
            grant.capability == capability
                && grant.mode == Mode::Standing
                && grant.state(now) == GrantState::Committed
                && [ANY_SCOPE, name].contains(&grant.scope.as_str())
        };
        self.grants.iter().find(covers).map(|(id, _)| *id)
    }

    /// What records one use of it.
    pub(crate) fn use_of(&self, id: DelegationId) -> Option<Outcome> {
        let Grant { capability, committed, .. } = self.grants.get(&id)?;
        let (capability, commit) = (capability.clone(), committed.as_ref()?.seq);
        Some(Outcome::Delegation(DelegationOutcome::Authorized {
            id,
            capability,
            card: None,
            commit,
            approval: None,
        }))
    }

    pub(super) fn apply_bounds(&mut self, outcome: &Outcome) {
        if let Some(&Bounded { id, until, uses }) = outcome.extension()
            && let Some(grant) = self.grants.get_mut(&id)
        {
            (grant.until, grant.uses_left) = (until, uses);
        } else if let Outcome::Delegation(DelegationOutcome::Authorized { id, .. }) = outcome
            && let Some(grant) = self.grants.get_mut(id)
        {
            grant.uses_left = grant.uses_left.map(|left| left.saturating_sub(1));
        }
    }
}
