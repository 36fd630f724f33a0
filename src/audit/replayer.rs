//! Feeding recorded inputs through `decide` again, from the first event, with no cache trusted.

use std::{cell::RefCell, collections::VecDeque};

use super::{reread::reread, scratch::Scratch};
use crate::{
    Error, Ledger, Policy, Result, Seq,
    event::{Body, Event, Fact, Outcome, Record, record_in},
    ledger::Unsealed,
    rules::{self, Archive, Context, Key, Lookup, State},
};

/// Relays cite recent messages, so a few chunks spare nearly every trip back to the store.
const CHUNKS_KEPT: usize = 8;

/// How to replay. The default decides history as it was.
#[derive(Clone, Debug, Default)]
pub(crate) struct WhatIf {
    /// Stands in for every recorded policy.
    pub policy: Option<Policy>,
    /// Read every text again.
    pub reread: bool,
}

impl WhatIf {
    pub(crate) fn is_hypothetical(&self) -> bool {
        self.policy.is_some() || self.reread
    }
}

/// One commit, decided again.
pub(super) struct Decided<'a> {
    pub input: &'a Record,
    pub recorded: Vec<&'a Outcome>,
    pub replayed: &'a [Outcome],
    /// The state just before the input.
    pub state: &'a State,
    pub past: &'a Past<'a>,
}

pub(super) struct Replayer {
    what_if: WhatIf,
    /// Whether the substitute policy reads text differently from the one that it replaces.
    reads_differently: bool,
    pub state: State,
    /// What the last chunk added to the archive.
    pub unsealed: Unsealed,
    scratch: Scratch,
    chunks: VecDeque<Vec<Record>>,
}

impl Replayer {
    pub(super) fn new(what_if: WhatIf) -> Self {
        let (state, unsealed, scratch, chunks) = Default::default();
        Self { what_if, reads_differently: false, state, unsealed, scratch, chunks }
    }

    /// Replays the next chunk. A what-if carries its own outcomes forward; a plain replay carries
    /// the recorded ones, so that one wrong verdict is reported once.
    pub(super) fn run(
        &mut self,
        ledger: &mut Ledger,
        records: Vec<Record>,
        mut visit: impl FnMut(Decided) -> Result<()>,
    ) -> Result<()> {
        let before = records.first().map_or(Seq(0), |record| record.seq().previous());
        self.scratch.extend(std::mem::take(&mut self.unsealed).archived, before)?;
        self.chunks.truncate(CHUNKS_KEPT - 1);
        self.chunks.push_front(records);
        let ledger = RefCell::new(ledger);
        let mut next = 0;
        while next < self.chunks[0].len() {
            self.adapt(next)?;
            let Self { state, unsealed, scratch, chunks, what_if, reads_differently } = self;
            let (record, later) = (&chunks[0][next], &chunks[0][next + 1..]);
            let Some(input) = record.event.input() else {
                return Err(Error::damaged(format!(
                    "event {} is an outcome with no input",
                    record.seq()
                )));
            };
            let recorded: Vec<&Outcome> =
                later.iter().map_while(|record| record.event.outcome()).collect();
            let commit = &chunks[0][next..=next + recorded.len()];
            next += commit.len();

            let rereading = (what_if.reread || *reads_differently).then(|| state.policy.clone());
            let mut past = Past { ledger: &ledger, chunks, scratch, unsealed, rereading };
            let replayed = rules::decide(Context::of(state, &past, &record.event), input)?;
            visit(Decided { input: record, recorded, replayed: &replayed, state, past: &past })?;
            if what_if.is_hypothetical() {
                rules::apply(state, &mut past, &record.event)?;
                for outcome in replayed {
                    let Event { seq, recorded_at, .. } = record.event;
                    let body = Body::Outcome { cause: seq, outcome };
                    rules::apply(
                        state,
                        &mut past,
                        &Event { commitments: Vec::new(), seq, recorded_at, body },
                    )?;
                }
            } else {
                commit
                    .iter()
                    .try_for_each(|record| rules::apply(state, &mut past, &record.event))?;
            }
        }
        Ok(())
    }

    /// Changes an input of the newest chunk to what it would have been.
    fn adapt(&mut self, index: usize) -> Result<()> {
        let record = &mut self.chunks[0][index];
        if let (Some(substitute), Body::Input(input)) =
            (&self.what_if.policy, &mut record.event.body)
            && let Fact::PolicyApplied { policy } = &mut input.fact
        {
            let recorded = Policy::recorded(policy)?;
            let substitute = substitute.replacing(&recorded)?;
            self.reads_differently = !substitute.reads_like(&recorded);
            *policy = substitute.to_json().to_string();
        } else if self.what_if.reread || self.reads_differently {
            reread(record, &self.state);
        }
        Ok(())
    }

    /// The events of the last chunk.
    pub(super) fn records(&self) -> &[Record] {
        self.chunks.front().map_or(&[], Vec::as_slice)
    }

    /// Reads the state and the archive as replay has left them.
    pub(super) fn inspect<T>(
        &mut self,
        ledger: &mut Ledger,
        read: impl FnOnce(&State, &dyn Lookup) -> T,
    ) -> T {
        let Self { state, unsealed, scratch, chunks, .. } = self;
        read(
            state,
            &Past { ledger: &RefCell::new(ledger), chunks, scratch, unsealed, rereading: None },
        )
    }
}

/// Gets an event that is no longer among the chunks.
trait Fetch {
    fn fetch(&self, seq: Seq) -> Result<Record>;
}

impl Fetch for RefCell<&mut Ledger> {
    fn fetch(&self, seq: Seq) -> Result<Record> {
        self.borrow_mut().fetch(seq)
    }
}

pub(super) struct Past<'a> {
    ledger: &'a dyn Fetch,
    chunks: &'a VecDeque<Vec<Record>>,
    scratch: &'a Scratch,
    unsealed: &'a mut Unsealed,
    /// The policy to read a fetched message under, when readings are being replaced.
    rereading: Option<Policy>,
}

impl Past<'_> {
    pub(super) fn record(&self, seq: Seq) -> Result<Record> {
        if let Some(record) = self.chunks.iter().find_map(|chunk| record_in(chunk, seq)) {
            return Ok(record.clone());
        }
        let mut record = self.ledger.fetch(seq)?;
        if let Some(policy) = self.rereading.clone() {
            reread(&mut record, &State { policy, ..State::default() });
        }
        Ok(record)
    }
}

impl Lookup for Past<'_> {
    fn event(&self, seq: Seq) -> Result<Option<Event>> {
        (seq > Seq(0)).then(|| self.record(seq).map(|record| record.event)).transpose()
    }

    fn archived(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        self.unsealed
            .archived
            .get(key)
            .map_or_else(|| self.scratch.get(key), |value| Ok(Some(value.clone())))
    }
}

impl Archive for Past<'_> {
    fn put(&mut self, key: Key, value: Vec<u8>) {
        self.unsealed.archived.insert(key, value);
    }
}
