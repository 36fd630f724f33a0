//! The `head` file: the last head that was acknowledged.
//!
//! It is written after the journal's sync and never before, so it may lag but never leads. That
//! tells a torn last frame, which nobody was promised, from a damaged one, which somebody was.
//! Waiting processes also poll it, since that takes no lock.

use std::{fs::File, os::unix::fs::FileExt, path::Path};

use crate::{
    Result,
    engine::{
        id::{Bytes, Seq},
        record::Head,
    },
    error::Doing,
    system::files::read_if_present,
};

pub(super) const HEAD_BYTES: usize = 40;
pub(super) const CHECKSUM_BYTES: usize = 16;

pub(super) struct Mark(File);

impl Mark {
    /// `None` if the file is missing or damaged.
    pub(super) fn read(path: &Path) -> Result<Option<Head>> {
        Ok(read_if_present(path)?.and_then(|bytes| Self::parse(&bytes)))
    }

    pub(super) fn parse(bytes: &[u8]) -> Option<Head> {
        head_from(checked(&[0; 32], bytes.get(..HEAD_BYTES + CHECKSUM_BYTES)?)?)
    }

    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).truncate(false).write(true).open(path);
        file.map(Self).doing("open the head file")
    }

    pub(super) fn set(&self, head: Head) -> Result<()> {
        let bytes = with_checksum(&[0; 32], head_bytes(head));
        self.0.write_all_at(&bytes, 0).doing("write the head file")
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.0.sync_data().doing("sync the head file")
    }
}

pub(super) fn head_bytes(head: Head) -> Vec<u8> {
    [&head.seq.0.to_le_bytes()[..], &head.hash.0].concat()
}

pub(super) fn head_from(bytes: &[u8]) -> Option<Head> {
    let (seq, rest) = bytes.split_first_chunk()?;
    Some(Head { seq: Seq(u64::from_le_bytes(*seq)), hash: Bytes(*rest.first_chunk()?) })
}

pub(super) fn with_checksum(key: &[u8; 32], mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = blake3::keyed_hash(key, &bytes);
    bytes.extend_from_slice(&checksum.as_bytes()[..CHECKSUM_BYTES]);
    bytes
}

/// The bytes before the checksum, if it holds.
pub(super) fn checked<'a>(key: &[u8; 32], bytes: &'a [u8]) -> Option<&'a [u8]> {
    let (body, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
    blake3::keyed_hash(key, body).as_bytes().starts_with(checksum).then_some(body)
}
