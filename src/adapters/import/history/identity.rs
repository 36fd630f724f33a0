//! Ids for imported messages. Text can be erased, so no id is derived from it.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    os::unix::fs::FileExt,
};

use crate::{
    Result,
    adapters::import::source::{BUFFER_BYTES, Source, unreadable},
    domains::notes::Message,
    engine::Sender,
    error::Doing,
    time::Timestamp,
};

const DIGEST_BYTES: usize = 16;
const SLOT_BYTES: usize = DIGEST_BYTES + size_of::<u64>();
const ACTION: &str = "count messages in a temporary file";

type Digest = [u8; DIGEST_BYTES];

/// An id of bounded length from whatever names a message in its source.
pub(super) fn id(scheme: &str, parts: &[&str]) -> String {
    spell(scheme, digest(parts.iter().map(|part| part.as_bytes())))
}

fn spell(scheme: &str, digest: Digest) -> String {
    format!("{scheme}:{}", hex::encode(digest))
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    let mut digest = Digest::default();
    hasher.finalize_xof().fill(&mut digest);
    digest
}

/// Names the messages of a file that has no ids of its own.
pub(super) struct Namer {
    tally: Tally,
    chain: Digest,
}

impl Namer {
    pub(super) fn new(source: &Source) -> Result<Self> {
        Ok(Self { tally: Tally::new(source)?, chain: Digest::default() })
    }

    /// The sender's first, second or later message in that room at that time, in any file.
    pub(super) fn dated(&mut self, message: &Message, at: Timestamp) -> Result<String> {
        let moment = digest([speaker(message).as_bytes(), &at.millis().to_le_bytes()]);
        let ordinal = self.tally.count(moment)?;
        Ok(format!("{}.{ordinal}", spell("at", moment)))
    }

    /// With no date, "ann at 10:04" is in many files. So the id also covers every undated message
    /// above: it holds when the file grows, and two files part ways at their first difference.
    /// `mark` is anything else that tells them apart.
    pub(super) fn undated(&mut self, message: &Message, mark: &str) -> String {
        self.chain = digest([&self.chain, speaker(message).as_bytes(), mark.as_bytes()]);
        spell("after", self.chain)
    }
}

/// The room and the sender, spelt as the ledger will store them.
fn speaker(message: &Message) -> String {
    let room = message.room.as_deref().unwrap_or_default().trim();
    format!("{room}\0{}", Sender::normalised(message.sender.trim()))
}

/// How often each digest has come. Files need not be in order of time, so nothing can be forgotten,
/// and the hash table is on disk to keep memory flat.
struct Tally {
    file: File,
    slots: u64,
}

impl Tally {
    /// Has more slots than the source has lines, so a search always ends.
    fn new(source: &Source) -> Result<Self> {
        let mut bytes = BufReader::with_capacity(BUFFER_BYTES, source.bytes());
        let (mut feeds, mut returns) = (1, 1);
        while let chunk @ [_, ..] = bytes.fill_buf().map_err(unreadable)? {
            feeds += memchr::memchr_iter(b'\n', chunk).count() as u64;
            returns += memchr::memchr_iter(b'\r', chunk).count() as u64;
            let length = chunk.len();
            bytes.consume(length);
        }
        let slots = 2 * u64::max(feeds, returns);
        let file = tempfile::tempfile().doing(ACTION)?;
        file.set_len(slots * SLOT_BYTES as u64).doing(ACTION)?;
        Ok(Self { file, slots })
    }

    /// Counts a digest once more, and returns the total.
    fn count(&mut self, digest: Digest) -> Result<u64> {
        let mut index = u128::from_le_bytes(digest) as u64 % self.slots;
        loop {
            let offset = index * SLOT_BYTES as u64;
            let mut slot = [0; SLOT_BYTES];
            self.file.read_exact_at(&mut slot, offset).doing(ACTION)?;
            let count = slot.last_chunk().copied().map_or(0, u64::from_le_bytes);
            if count == 0 || slot.starts_with(&digest) {
                let slot = [&digest[..], &(count + 1).to_le_bytes()].concat();
                self.file.write_all_at(&slot, offset).doing(ACTION)?;
                return Ok(count + 1);
            }
            index = (index + 1) % self.slots;
        }
    }
}
