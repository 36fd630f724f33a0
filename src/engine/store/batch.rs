//! Consecutive records as bytes: the payload of a journal frame, a tail entry and a block.
//!
//! Hashes are left out and computed again on reading; the last one is kept as the check.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    engine::{
        codec,
        codec::DECODED_BYTES_MAX,
        id::{Hash, Salt, Seq},
        machine::Machine,
        record::{Head, Record, Text},
    },
    error::Doing,
};

/// Level 1 keeps sealing cheap; salts and commitments leave higher levels little to gain.
const ZSTD_LEVEL: i32 = 1;

#[derive(Serialize, Deserialize)]
struct Batch<'a> {
    previous: Hash,
    last: Hash,
    #[serde(borrow)]
    records: Vec<Stored<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    #[serde(with = "serde_bytes")]
    raw: &'a [u8],
    texts: Vec<Option<(Salt, &'a str)>>,
}

pub(super) fn encode<M: Machine>(records: &[Record<M>]) -> Vec<u8> {
    fn stored<M: Machine>(record: &Record<M>) -> Stored<'_> {
        let texts = record.texts.iter();
        let texts = texts.map(|text| text.as_ref().map(|text| (text.salt, text.words.as_str())));
        Stored { raw: &record.raw, texts: texts.collect() }
    }
    codec::encode(&Batch {
        previous: records.first().map(|record| record.previous).unwrap_or_default(),
        last: records.last().map(|record| record.hash).unwrap_or_default(),
        records: records.iter().map(stored).collect(),
    })
}

pub(super) fn decode<M: Machine>(what: &str, bytes: &[u8]) -> Result<Vec<Record<M>>> {
    let batch: Batch = codec::decode(what, bytes)?;
    let mut previous = batch.previous;
    let mut records = Vec::with_capacity(batch.records.len());
    for Stored { raw, texts } in batch.records {
        let texts = texts.into_iter();
        let texts = texts.map(|text| text.map(|(salt, words)| Text { salt, words: words.into() }));
        let record = Record::from_raw(previous, raw.to_vec(), texts.collect())?;
        previous = record.hash;
        records.push(record);
    }
    if previous != batch.last {
        return Err(Error::damaged(format!("{what} does not match its hash")));
    }
    Ok(records)
}

/// A stretch of the hash chain.
pub(crate) struct Links {
    pub before: Head,
    pub hashes: Vec<Hash>,
    pub head: Head,
}

/// Checks numbers, hashes and texts without decoding any event. An erased text fails it too.
pub(super) fn links(bytes: &[u8], first: Seq) -> Option<Links> {
    let batch: Batch = codec::decode("a batch", bytes).ok()?;
    let before = Head { seq: first.previous(), hash: batch.previous };
    let (mut head, mut hashes) = (before, Vec::with_capacity(batch.records.len()));
    for Stored { raw, texts } in &batch.records {
        head = head.over(raw, texts)?;
        hashes.push(head.hash);
    }
    (head.hash == batch.last).then_some(Links { before, hashes, head })
}

pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL).doing("start zstd")?;
    compressor.include_checksum(true).and_then(|()| compressor.compress(bytes)).doing("compress")
}

pub(super) fn decompress(what: &str, packed: &[u8]) -> Result<Vec<u8>> {
    let stated = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
    zstd::bulk::decompress(packed, stated.min(DECODED_BYTES_MAX as u64) as usize)
        .map_err(|cause| Error::damaged(format!("{what} does not decompress: {cause}")))
}
