//! Projections compared: between two positions, two ledgers, or two policies.

use serde_json::Value;

use super::{position::Position, what_if::WhatIf};
use crate::{
    Result,
    domains::{
        State,
        common::{Ledger, Lookup, Projection},
        policy::Policy,
    },
    engine::{Diff, Replay},
    time::Timestamp,
};

impl Ledger {
    pub(crate) fn diff(
        &mut self,
        from: &Position,
        to: &Position,
        projection: Option<Projection>,
    ) -> Result<Diff> {
        let session = self.session()?;
        let (from, to) = (from.point(session)?, to.point(session)?);
        self.diff_points(from, to, &view(projection))
    }

    /// Compares the state at the head with what it would be under another policy.
    pub(crate) fn diff_policy(
        &mut self,
        policy: Policy,
        projection: Option<Projection>,
    ) -> Result<(Diff, Replay)> {
        let what_if = WhatIf { policy: Some(policy), reread: false };
        self.diff_revision(what_if.revision(), &view(projection))
    }

    pub(crate) fn diff_against(
        &mut self,
        other: &mut Self,
        projection: Option<Projection>,
    ) -> Result<Diff> {
        self.diff_ledgers(other, &view(projection))
    }
}

fn view(projection: Option<Projection>) -> impl Fn(&State, &Lookup, Timestamp) -> Result<Value> {
    move |state, past, now| state.show(past, projection, now)
}
