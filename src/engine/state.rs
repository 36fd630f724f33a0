//! What a machine's rules can see: the state, earlier events, and the archive.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    event::{Clock, Event},
    id::{Bytes, Seq},
    machine::{Lifecycle, Machine},
};
use crate::{Result, time::Timestamp};

/// The engine's part of every state.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Meta {
    pub id: Bytes<16>,
    pub clock: Clock,
    /// The oldest format that can hold every event so far.
    pub format: u16,
    /// The last event's `recorded_at`.
    pub now: Timestamp,
    /// That of the event before it.
    pub previous_now: Timestamp,
}

/// Names an item that has left the hot state.
pub(crate) trait ArchiveKey: Clone + Ord + Serialize + DeserializeOwned + Send {
    /// No earlier event can have written it, which spares most of the search.
    fn not_before(&self) -> Seq {
        Seq(0)
    }
}

/// The past, as `decide` reads it. What is absent here never existed.
pub(crate) trait Lookup<M: Machine> {
    fn event(&self, seq: Seq) -> Result<Option<Event<M>>>;
    fn archived(&self, key: &M::Key) -> Result<Option<Vec<u8>>>;
}

/// The past, as `apply` adds to it.
pub(crate) trait Archive<M: Machine>: Lookup<M> {
    fn put(&mut self, key: M::Key, value: Vec<u8>);
}

/// All that a decision may depend on, besides the input itself.
pub(crate) struct Context<'a, M: Machine> {
    pub state: &'a M::State,
    pub lookup: &'a dyn Lookup<M>,
    /// The input's number and its `recorded_at`.
    pub seq: Seq,
    pub now: Timestamp,
    pub clock_behind: bool,
}

// A derive would ask the same of the state.
impl<M: Machine> Copy for Context<'_, M> {}

impl<M: Machine> Clone for Context<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, M: Machine> Context<'a, M> {
    /// The context of a recorded input, given the state just before it.
    pub(crate) fn of(state: &'a M::State, lookup: &'a dyn Lookup<M>, event: &Event<M>) -> Self {
        let clock_behind = event.input().is_some_and(|input| input.clock_behind);
        Self { state, lookup, seq: event.seq, now: event.recorded_at, clock_behind }
    }
}

/// Folds one event into the state.
pub(crate) fn apply<M: Machine>(
    state: &mut M::State,
    archive: &mut dyn Archive<M>,
    event: &Event<M>,
) -> Result<()> {
    let meta: &mut Meta = state.as_mut();
    meta.previous_now = std::mem::replace(&mut meta.now, event.recorded_at);
    meta.format = meta.format.max(M::format(event));
    if let Some(Lifecycle::Created { id, clock, format }) = event.lifecycle() {
        (meta.id, meta.clock, meta.format) = (id, clock, meta.format.max(format));
    }
    M::apply(state, archive, event)
}
