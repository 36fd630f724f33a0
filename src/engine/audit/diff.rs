//! States compared: between two points, two ledgers, or history and a revision of it.

use std::cell::RefCell;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Decided, replay::Replay, replayer::Revision};
use crate::{
    Result,
    engine::{
        Event,
        fold::Fold,
        id::{Hash, Seq},
        ledger::Ledger,
        machine::Machine,
        state::Lookup,
    },
    time::Timestamp,
};

/// Part of a state as JSON, with its deadlines judged at a time.
pub(crate) type View<'a, M> =
    &'a dyn Fn(&<M as Machine>::State, &dyn Lookup<M>, Timestamp) -> Result<Value>;

/// The state just after an event.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub seq: Seq,
    /// When its deadlines are judged. The default is the event's own time.
    pub time: Option<Timestamp>,
}

impl From<Seq> for Point {
    fn from(seq: Seq) -> Self {
        Self { seq, time: None }
    }
}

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
    #[serde(skip)]
    pub(crate) after: Value,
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
    pub(crate) fn new(before: Value, after: Value, first_divergence: Option<Seq>) -> Self {
        let (mut changes, mut aligned) = (Vec::new(), before.clone());
        compare_lists("", &mut aligned, &after, &mut changes);
        changes.extend(json_patch::diff(&aligned, &after).iter().map(|operation| json!(operation)));
        Self { changes, first_divergence, relation: None, before, after }
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.first_divergence.is_none()
    }
}

/// Compares lists by their items, and makes them equal. By position, taking one name out would
/// seem to change every name after it.
fn compare_lists(path: &str, before: &mut Value, after: &Value, changes: &mut Vec<Value>) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            for (name, field) in before.iter_mut().filter(|(name, _)| after.contains_key(*name)) {
                let path = format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
                compare_lists(&path, field, &after[name], changes);
            }
        }
        (Value::Array(before), Value::Array(after)) if before != after => {
            let kept = before.iter().filter(|item| after.contains(item));
            if kept.eq(after.iter().filter(|item| before.contains(item))) {
                let gone = before.iter().enumerate().filter(|(_, item)| !after.contains(item));
                changes.extend(
                    gone.rev()
                        .map(|(at, _)| json!({"op": "remove", "path": format!("{path}/{at}")})),
                );
                let new = after.iter().enumerate().filter(|(_, item)| !before.contains(item));
                changes.extend(new.map(|(at, item)| json!({"op": "add", "path": format!("{path}/{at}"), "value": item})));
            } else {
                changes.push(json!({"op": "replace", "path": path, "value": after}));
            }
            before.clone_from(after);
        }
        _ => {}
    }
}

impl<M: Machine> Ledger<M> {
    /// Gives `read` the state at a point, and the time at which its deadlines are judged.
    pub(crate) fn read_at<T>(
        &mut self,
        point: Point,
        read: impl FnOnce(&M::State, &dyn Lookup<M>, Timestamp) -> Result<T>,
    ) -> Result<T> {
        let fold = self.fold_through(point.seq)?;
        let time = point.time.unwrap_or(fold.state.as_ref().now);
        read(&fold.state, &Yielding { ledger: RefCell::new(self), fold: &fold }, time)
    }

    /// Like [`Fold::through`], and lets others in between events.
    fn fold_through(&mut self, seq: Seq) -> Result<Fold<M>> {
        let blocks = self.session()?.blocks();
        let block = blocks.block_of(seq);
        let mut fold = Fold::after_blocks(blocks, block)?;
        for record in self.copy_block(block)?.iter().take_while(|record| record.seq() <= seq) {
            fold.apply(self.session()?.blocks(), &record.event)?;
            self.give_way();
        }
        Ok(fold)
    }

    /// Compares a view at two points.
    pub(crate) fn diff_points(&mut self, from: Point, to: Point, view: View<M>) -> Result<Diff> {
        let (before, after) = (self.read_at(from, view)?, self.read_at(to, view)?);
        let (earlier, later) = (from.seq.min(to.seq), from.seq.max(to.seq));
        let first = (before != after).then(|| first_change(self, earlier, later, view));
        Ok(Diff::new(before, after, first.transpose()?.flatten()))
    }

    /// Compares a view at the head with what it would be after a revision of history.
    pub(crate) fn diff_revision(
        &mut self,
        revision: Option<Box<dyn Revision<M>>>,
        view: View<M>,
        mut visit: impl FnMut(&Decided<M>) -> Result<()>,
    ) -> Result<(Diff, Replay)> {
        let (replay, mut replayer) = self.replay_as(revision, |it| visit(it).map(|()| true))?;
        let after = replayer.inspect(self, |state, past| view(state, past, state.as_ref().now))?;
        let before = self.read_at(Seq(replay.events).into(), view)?;
        let first = replay.divergences.first().map(|divergence| divergence.seq);
        Ok((Diff::new(before, after, first), replay))
    }

    /// Compares two ledgers at their heads. Only one is locked at a time, so they may be the same.
    pub(crate) fn diff_ledgers(&mut self, other: &mut Self, view: View<M>) -> Result<Diff> {
        let at_head = |ledger: &mut Self| {
            let found =
                ledger.head().and_then(|head| Ok((head, ledger.read_at(head.into(), view)?)));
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
        Ok(Diff { relation: Some(relation), ..Diff::new(before, after, first) })
    }

    fn hash_at(&mut self, seq: u64) -> Result<Hash> {
        self.fetch(Seq(seq)).map(|record| record.hash)
    }
}

/// The first event after `from`, up to `to`, that changes the view. Whole blocks that leave
/// it as it was are passed over by their snapshots.
fn first_change<M: Machine>(
    ledger: &mut Ledger<M>,
    from: Seq,
    to: Seq,
    view: View<M>,
) -> Result<Option<Seq>> {
    let show = |ledger: &mut Ledger<M>, fold: &Fold<M>| {
        ledger.give_way();
        view(&fold.state, &Yielding { ledger: RefCell::new(ledger), fold }, fold.state.as_ref().now)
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

/// A fold's past, which lets others in before each lookup, since a view can make very many.
struct Yielding<'a, M: Machine> {
    ledger: RefCell<&'a mut Ledger<M>>,
    fold: &'a Fold<M>,
}

impl<M: Machine> Yielding<'_, M> {
    fn look<T>(&self, look: impl FnOnce(&dyn Lookup<M>) -> Result<T>) -> Result<T> {
        let mut ledger = self.ledger.borrow_mut();
        ledger.give_way();
        look(&self.fold.past(ledger.session()?.blocks(), &[]))
    }
}

impl<M: Machine> Lookup<M> for Yielding<'_, M> {
    fn event(&self, seq: Seq) -> Result<Option<Event<M>>> {
        self.look(|past| past.event(seq))
    }

    fn archived(&self, key: &M::Key) -> Result<Option<Vec<u8>>> {
        self.look(|past| past.archived(key))
    }
}
