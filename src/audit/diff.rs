//! Projections compared: between two positions, two ledgers, or two policies.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Position, Replay, WhatIf, position::show_fold};
use crate::{Ledger, Policy, Projection, Result, Seq, event::Hash, ledger::Fold};

/// How one state differs from another.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Diff {
    /// RFC 6902 operations that turn the first state into the second.
    pub changes: Vec<Value>,
    /// The first event at which the two part.
    pub first_divergence: Option<Seq>,
    /// For two ledgers, how the first stands to the second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) relation: Option<Relation>,
    /// The first state, for showing what a change replaces.
    #[serde(skip)]
    pub(crate) before: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Relation {
    Identical,
    /// It is a prefix of the other.
    Prefix,
    /// The other is a prefix of it.
    Extension,
    Forked,
    /// They share not even their first event.
    Unrelated,
}

impl Diff {
    fn new(before: Value, after: &Value, first_divergence: Option<Seq>) -> Self {
        let changes =
            json_patch::diff(&before, after).iter().map(|operation| json!(operation)).collect();
        Self { changes, first_divergence, relation: None, before }
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.first_divergence.is_none()
    }
}

impl Ledger {
    /// Compares one projection, or all of them, at two positions.
    pub fn diff(
        &mut self,
        from: &Position,
        to: &Position,
        projection: Option<Projection>,
    ) -> Result<Diff> {
        let (before, after) =
            (self.show(projection, Some(from))?, self.show(projection, Some(to))?);
        let session = self.session()?;
        let (from, to) = (from.resolve(session)?, to.resolve(session)?);
        let first =
            (before != after).then(|| first_change(self, from.min(to), from.max(to), projection));
        Ok(Diff::new(before, &after, first.transpose()?.flatten()))
    }

    /// Compares the state at the head with what it would be under another policy.
    pub(crate) fn diff_policy(
        &mut self,
        policy: Policy,
        projection: Option<Projection>,
    ) -> Result<(Diff, Replay)> {
        let (replay, mut replayer) =
            self.replay_as(WhatIf { policy: Some(policy), reread: false }, |_| true)?;
        let after =
            replayer.inspect(self, |state, past| state.show(past, projection, state.now))?;
        let before = self.show(projection, Some(&Seq(replay.events).into()))?;
        let first = replay.divergences.first().map(|divergence| divergence.seq);
        Ok((Diff::new(before, &after, first), replay))
    }

    /// Compares two ledgers at their heads. Only one is locked at a time, so they may be the same.
    pub(crate) fn diff_against(
        &mut self,
        other: &mut Self,
        projection: Option<Projection>,
    ) -> Result<Diff> {
        let at_head = |ledger: &mut Self| {
            let found = ledger
                .head()
                .and_then(|head| Ok((head, ledger.show(projection, Some(&head.into()))?)));
            ledger.release();
            found
        };
        other.release();
        let ((own_head, before), (other_head, after)) = (at_head(self)?, at_head(other)?);
        // Each hash covers the one before, so the events that they share are a prefix.
        let (mut shared, mut unknown_through) = (0, own_head.min(other_head).0);
        while shared < unknown_through {
            let probe = shared.midpoint(unknown_through + 1);
            if self.hash_at(probe)? == other.hash_at(probe)? {
                shared = probe
            } else {
                unknown_through = probe - 1
            }
        }
        let relation = match (shared == own_head.0, shared == other_head.0) {
            (true, true) => Relation::Identical,
            (true, false) => Relation::Prefix,
            (false, true) => Relation::Extension,
            (false, false) if shared == 0 => Relation::Unrelated,
            (false, false) => Relation::Forked,
        };
        let first = (relation != Relation::Identical).then_some(Seq(shared + 1));
        Ok(Diff { relation: Some(relation), ..Diff::new(before, &after, first) })
    }

    fn hash_at(&mut self, seq: u64) -> Result<Hash> {
        self.fetch(Seq(seq)).map(|record| record.hash)
    }
}

/// The first event after `from`, up to `to`, that changes the projection. Whole blocks that leave
/// it as it was are passed over by their snapshots.
fn first_change(
    ledger: &mut Ledger,
    from: Seq,
    to: Seq,
    projection: Option<Projection>,
) -> Result<Option<Seq>> {
    let show = |ledger: &mut Ledger, fold: &Fold| {
        ledger.give_way();
        show_fold(ledger.session()?, fold, projection, None)
    };
    let (mut fold, mut start) = (ledger.fold_through(from)?, from);
    let before = show(ledger, &fold)?;
    let blocks = ledger.session()?.blocks();
    for block in blocks.block_of(from)..blocks.block_of(to) {
        let after_block = Fold::after_blocks(ledger.session()?.blocks(), block + 1)?;
        if show(ledger, &after_block)? != before {
            break;
        }
        (fold, start) = (after_block, ledger.session()?.blocks().spans()[block].last);
    }
    let mut records = ledger.records();
    for seq in (start.next().0..=to.0).map(Seq) {
        let event = records.get(seq)?.event;
        fold.apply(records.ledger.session()?.blocks(), &event)?;
        if show(records.ledger, &fold)? != before {
            return Ok(Some(seq));
        }
    }
    Ok(None)
}
