//! The fold over the stored log: a snapshot, plus the events since.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, HashSet},
};

use super::facet::{Facet, facets};
use crate::{
    Result,
    event::{Event, Record, Seq, decode, encode, record_in},
    rules::{self, Archive, Key, Lookup, State},
    store::{Blocks, Caches, Term},
};

/// Raise it whenever the state, the archive or the facets change shape or meaning. A ledger with
/// caches of another version rebuilds them when it is opened.
pub(super) const CACHE_VERSION: u32 = 8;

const BLOCK_EVENTS: usize = 1024;
/// Long messages close a block early, which bounds the memory that reading one takes.
const BLOCK_BYTES: usize = 4 << 20;

type Archived = BTreeMap<Key, Vec<u8>>;

/// What the events since the last block have added to the archive and the index.
#[derive(Default)]
pub(crate) struct Unsealed {
    pub archived: Archived,
    /// With repeats. A list is quicker to fill than a set, and these are seldom looked for.
    terms: Vec<Term>,
    /// Each keyed write looks for one of these.
    keys: HashSet<Term>,
    events: usize,
    bytes: usize,
}

impl Unsealed {
    pub(crate) fn add(&mut self, record: &Record) {
        for term in facets(record).map(Facet::term) {
            if term.is_key() { _ = self.keys.insert(term) } else { self.terms.push(term) }
        }
        self.events += 1;
        let text_bytes = record.texts.iter().flatten().map(|text| text.words.len());
        self.bytes += record.raw.len() + text_bytes.sum::<usize>();
    }

    /// The caches of a block that ends here, with `state` after it.
    pub(crate) fn caches(&self, state: &State) -> Caches {
        let archived = self.archived.keys().map(|key| Facet::Archived(key).term());
        let mut terms: Vec<Term> =
            self.terms.iter().chain(&self.keys).copied().chain(archived).collect();
        terms.sort_unstable();
        terms.dedup();
        Caches { snapshot: encode(state), archive: encode(&self.archived), terms }
    }
}

/// The state at one position, and the way to the archive as it stood there.
#[derive(Default)]
pub(crate) struct Fold {
    pub state: State,
    /// How many blocks lie wholly before the position.
    sealed: usize,
    unsealed: Unsealed,
}

impl Fold {
    /// The fold of the first `sealed` blocks, from their last snapshot.
    pub(crate) fn after_blocks(blocks: &Blocks, sealed: usize) -> Result<Self> {
        let Some(last) = sealed.checked_sub(1) else { return Ok(Self::default()) };
        let state = decode("a snapshot", &blocks.snapshot(last)?)?;
        Ok(Self { state, sealed, unsealed: Unsealed::default() })
    }

    /// The fold of the log up to and including `seq`.
    pub(crate) fn through(blocks: &Blocks, seq: Seq) -> Result<Self> {
        let block = blocks.block_of(seq);
        let mut fold = Self::after_blocks(blocks, block)?;
        let sealed = (block < blocks.spans().len()).then(|| blocks.block(block)).transpose()?;
        let records = sealed.as_deref().unwrap_or(blocks.tail());
        for record in records.iter().take_while(|record| record.seq() <= seq) {
            fold.apply(blocks, &record.event)?;
        }
        Ok(fold)
    }

    pub(crate) fn apply(&mut self, blocks: &Blocks, event: &Event) -> Result<()> {
        let archived = &mut self.unsealed.archived;
        let mut past = Past { blocks, sealed: self.sealed, staged: &[], archived };
        rules::apply(&mut self.state, &mut past, event)
    }

    /// Folds in the next event, and notes it for the block that it will be sealed into.
    pub(super) fn push(&mut self, blocks: &Blocks, record: &Record) -> Result<()> {
        self.unsealed.add(record);
        self.apply(blocks, &record.event)
    }

    pub(super) fn unsealed_events(&self) -> usize {
        self.unsealed.events
    }

    pub(super) fn fills_a_block(&self) -> bool {
        self.unsealed.events >= BLOCK_EVENTS || self.unsealed.bytes >= BLOCK_BYTES
    }

    /// Closes the block, and gives its caches.
    pub(super) fn seal(&mut self) -> Caches {
        self.sealed += 1;
        std::mem::take(&mut self.unsealed).caches(&self.state)
    }

    pub(super) fn has_unsealed(&self, term: Term) -> bool {
        let Unsealed { keys, terms, .. } = &self.unsealed;
        if term.is_key() { keys.contains(&term) } else { terms.contains(&term) }
    }

    /// `staged` are events that have been folded in, and are not yet in `blocks`.
    pub(crate) fn past<'a>(&'a self, blocks: &'a Blocks, staged: &'a [Record]) -> impl Lookup {
        Past { blocks, sealed: self.sealed, staged, archived: &self.unsealed.archived }
    }
}

struct Past<'a, A> {
    blocks: &'a Blocks,
    sealed: usize,
    staged: &'a [Record],
    archived: A,
}

impl<A: Borrow<Archived>> Lookup for Past<'_, A> {
    fn event(&self, seq: Seq) -> Result<Option<Event>> {
        match record_in(self.staged, seq) {
            Some(record) => Ok(Some(record.event.clone())),
            None => Ok(self.blocks.record(seq)?.map(|record| record.event)),
        }
    }

    fn archived(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        if let Some(value) = self.archived.borrow().get(key) {
            return Ok(Some(value.clone()));
        }
        let among = self.blocks.block_of(key.not_before())..self.sealed;
        for block in self.blocks.find(Facet::Archived(key).term(), among)?.into_iter().rev() {
            let bytes = self.blocks.archive(block)?;
            // Borrowed, since all values but one are passed over.
            let archived: BTreeMap<Key, &[u8]> = decode("part of the archive", &bytes)?;
            if let Some(value) = archived.get(key) {
                return Ok(Some(value.to_vec()));
            }
        }
        Ok(None)
    }
}

impl Archive for Past<'_, &mut Archived> {
    fn put(&mut self, key: Key, value: Vec<u8>) {
        self.archived.insert(key, value);
    }
}

#[cfg(test)]
mod tests;
