//! Blocks and parts of the tail, put together from whichever copies of their chunks are good.
//!
//! sled writes a chunk again whenever it rewrites its leaf, and the old copy stays until its
//! segment is reused. So a damaged chunk often has an intact twin.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use super::{Evidence, Extent, Stored, pages};
use crate::engine::{
    machine::Machine,
    record::Record,
    store::kv::{CHUNK_BYTES_MAX, LENGTH_BYTES, Table},
};

/// The copies of each chunk of a value, newest first.
type Copies = BTreeMap<usize, Vec<Extent>>;

/// Visits each block, and each part of the tail, that can be had intact.
pub(super) fn each<M: Machine>(db: &Evidence, mut visit: impl FnMut(Stored, &[Record<M>])) {
    let mut entries = pages::entries(db);
    entries.retain(|entry| [Table::Block as u8, Table::Tail as u8].contains(&entry.key[0]));
    entries.sort_by_key(|entry| Reverse(entry.age));
    let mut values: BTreeMap<&[u8], Copies> = BTreeMap::new();
    for entry in &entries {
        if let Some((name, index)) = entry.key.split_last_chunk() {
            let copies = values.entry(name).or_default().entry(u16::from_be_bytes(*index).into());
            copies.or_default().push(entry.value.clone());
        }
    }
    for (name, mut copies) in values {
        for copies in copies.values_mut().filter(|copies| copies.len() > 1) {
            let mut seen = HashSet::new();
            copies.retain(|copy| seen.insert(blake3::hash(&db.read(copy.clone()))));
        }
        // A write that a crash cut short leaves another value under the same key.
        for first in copies.get(&0).into_iter().flatten() {
            let is_compressed = name[0] == Table::Block as u8;
            if let Some((stored, records)) = assemble(db, first, &copies, is_compressed) {
                visit(stored, &records);
            }
        }
    }
}

/// Tries the newest copy of every later chunk, and then each older copy in its place.
fn assemble<M: Machine>(
    db: &Evidence,
    first: &Extent,
    copies: &Copies,
    is_compressed: bool,
) -> Option<(Stored, Vec<Record<M>>)> {
    let length = u32::from_le_bytes(*db.read(first.clone()).first_chunk()?) as usize;
    let later = 1..(LENGTH_BYTES + length).div_ceil(CHUNK_BYTES_MAX);
    let later: Vec<&Vec<Extent>> = later.map(|index| copies.get(&index)).collect::<Option<_>>()?;
    let older = later.iter().enumerate().flat_map(|(index, copies)| {
        copies[1..].iter().map(move |copy| Some((index + 1, copy.clone())))
    });
    [None].into_iter().chain(older).find_map(|swap| {
        let newest = later.iter().map(|copies| copies[0].clone());
        let start = std::iter::once(first.start + LENGTH_BYTES..first.end);
        let mut extents: Vec<Extent> = start.chain(newest).collect();
        if let Some((index, copy)) = swap {
            extents[index] = copy;
        }
        let stored = Stored { extents, is_compressed };
        stored.read(db).map(|records| (stored, records))
    })
}
