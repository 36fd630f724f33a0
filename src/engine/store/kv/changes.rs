//! Keys, and what one write is to store under them.

use std::collections::BTreeSet;

use sled::IVec;

use super::{CHUNK_BYTES_MAX, LENGTH_BYTES};

/// The address of one value: a table, and two numbers that order it there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Key(pub Table, pub u64, pub u32);

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub(crate) enum Table {
    Archive = b'a',
    Block = b'b',
    Directory = b'd',
    Index = b'i',
    Snapshot = b's',
    Tail = b't',
    Manifest = b'u',
}

impl Key {
    pub(super) fn chunk(self, index: usize) -> Vec<u8> {
        let Self(table, major, minor) = self;
        let index = index as u16;
        [&[table as u8][..], &major.to_be_bytes(), &minor.to_be_bytes(), &index.to_be_bytes()]
            .concat()
    }
}

pub(super) type Chunk = (Vec<u8>, IVec);

/// Values that are stored all together or not at all, and others that they make needless.
///
/// A read that fails in the middle of a batch makes sled keep half of it. So the removals wait
/// for the next write, where they cannot take the only copy of an event. A crash may skip them.
#[derive(Default)]
pub(in crate::engine::store) struct Changes {
    pub(super) together: Vec<Chunk>,
    pub(super) early: Vec<Chunk>,

    pub(super) removals: BTreeSet<Vec<u8>>,
}

impl Changes {
    pub(in crate::engine::store) fn put(&mut self, key: Key, value: &[u8]) {
        let chunks = self.chunks(key, value);
        self.together.extend(chunks);
    }

    /// For a value that nothing refers to until the others are stored, so that it may go first.
    pub(in crate::engine::store) fn put_early(&mut self, key: Key, value: &[u8]) {
        let chunks = self.chunks(key, value);
        self.early.extend(chunks);
    }

    pub(in crate::engine::store) fn remove(&mut self, key: Key, value_bytes: usize) {
        for index in 0..(LENGTH_BYTES + value_bytes).div_ceil(CHUNK_BYTES_MAX) {
            self.removals.insert(key.chunk(index));
        }
    }

    fn chunks(&mut self, key: Key, value: &[u8]) -> Vec<Chunk> {
        let framed = [&(value.len() as u32).to_le_bytes(), value].concat();
        let chunks = framed.chunks(CHUNK_BYTES_MAX).enumerate();
        let chunks = chunks.map(|(index, chunk)| (key.chunk(index), chunk.into()));
        chunks.inspect(|(key, _)| _ = self.removals.remove(key)).collect()
    }
}
