//! The keys and values in sled's `db` file, current and superseded, read without sled.
//!
//! ```text
//! message  CRC (4) | kind (1) | body's length | segment's number | page | body
//! set      0 | key | value
//! leaf     next | merging child | is merging (1) | prefix length (1) | low | high
//!          | 0 | count | keys | values
//! ```
//!
//! Numbers have a variable length, and byte strings start with theirs. A key leaves out a prefix
//! that it shares with its page's low bound. A message is known by its shape and not by its CRC,
//! so that one bad byte does not cost the other values of a leaf.

use std::collections::HashMap;

use super::{Evidence, Extent};
use crate::engine::store::{
    kv::KEY_BYTES,
    sled_files::{SEGMENT_BYTES, take_number},
};

const CRC_BYTES: usize = 4;
const NODE: u8 = 8;
const LINK: u8 = 10;

/// When a message was written: its segment's number, then its offset.
pub(super) type Age = (u64, usize);

pub(crate) struct Entry {
    pub key: Vec<u8>,
    pub value: Extent,
    pub age: Age,
}

pub(crate) struct Message {
    page: u64,
    segment: u64,
    /// The low bound of a leaf. A set has none.
    low: Option<Vec<u8>>,
    /// Keys without their prefix.
    entries: Vec<(Vec<u8>, Extent)>,
    end: usize,
}

pub(super) fn entries(db: &Evidence) -> Vec<Entry> {
    let mut pages: HashMap<u64, Vec<(Age, Message)>> = HashMap::new();
    for base in (0..db.bytes).step_by(SEGMENT_BYTES) {
        let (bytes, mut from) = (db.read(base..db.bytes.min(base + SEGMENT_BYTES)), CRC_BYTES);
        while let Some(ahead) = bytes.get(from..).and_then(|it| memchr::memchr2(NODE, LINK, it)) {
            let at = from + ahead;
            from = at + 1;
            if let Some(message) = (Reader { bytes: &bytes, base, at }).message() {
                from = message.end + CRC_BYTES;
                pages.entry(message.page).or_default().push(((message.segment, at), message));
            }
        }
    }
    pages.into_values().flat_map(with_whole_keys).collect()
}

/// A page keeps its low bound until it is freed, so a set takes that of the nearest leaf.
fn with_whole_keys(mut messages: Vec<(Age, Message)>) -> Vec<Entry> {
    messages.sort_by_key(|(age, _)| *age);
    let first = messages.iter().find_map(|(_, message)| message.low.clone());
    let (mut low, mut entries) = (first.unwrap_or_default(), Vec::new());
    for (age, message) in messages {
        low = message.low.unwrap_or(low);
        entries.extend(message.entries.into_iter().filter_map(|(rest, value)| {
            let prefix = low.get(..KEY_BYTES - rest.len())?;
            Some(Entry { key: [prefix, &rest].concat(), value, age })
        }));
    }
    entries
}

/// A place in the segment that starts at `base` in the file.
struct Reader<'a> {
    bytes: &'a [u8],
    base: usize,
    at: usize,
}

impl<'a> Reader<'a> {
    /// From its kind on. `None` unless it is a set or a leaf that fills its length exactly.
    fn message(mut self) -> Option<Message> {
        let (kind, length) = (self.byte()?, self.length()?);
        let (segment, page) = (self.number()?, self.number()?);
        let end = self.at.checked_add(length)?;
        self.bytes = self.bytes.get(..end)?;
        let low = if kind == NODE { Some(self.low_bound()?) } else { None };
        if self.byte()? != 0 {
            return None;
        }
        let count = if kind == NODE { self.length()? } else { 1 };
        let keys: Vec<Vec<u8>> = (0..count).map(|_| self.key()).collect::<Option<_>>()?;
        let entries = keys.into_iter().map(|key| Some((key, self.value()?)));
        let entries = entries.collect::<Option<_>>()?;
        (self.at == end).then_some(Message { page, segment, low, entries, end })
    }

    fn low_bound(&mut self) -> Option<Vec<u8>> {
        let _neighbours = (self.number()?, self.number()?, self.take(2)?);
        let (low, _high) = (self.key()?, self.key()?);
        Some(low)
    }

    fn key(&mut self) -> Option<Vec<u8>> {
        let length = self.length().filter(|length| *length <= KEY_BYTES)?;
        self.take(length).map(Vec::from)
    }

    fn value(&mut self) -> Option<Extent> {
        let length = self.length()?;
        let start = self.base + self.at;
        self.take(length).map(|_| start..start + length)
    }

    fn length(&mut self) -> Option<usize> {
        self.number()?.try_into().ok()
    }

    fn number(&mut self) -> Option<u64> {
        let mut rest = self.bytes.get(self.at..)?;
        let number = take_number(&mut rest)?;
        self.at = self.bytes.len() - rest.len();
        Some(number)
    }

    fn byte(&mut self) -> Option<u8> {
        self.take(1).map(|bytes| bytes[0])
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..count)?;
        self.at += count;
        Some(taken)
    }
}
