//! Keeping sled from harming the end of its log, when it cannot read all of it.
//!
//! At open, sled takes a bad byte or a failed read there for a torn write, and wipes from that
//! place on. It does so even below its snapshot, where it may have the only copy of an event.
//! So all that it will replay is read first: a failing disk stops the open, and sled's own reads
//! come from the cache. What it wipes below the snapshot all the same is put back.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::sled_files::{SEGMENT_BYTES, snapshots, take_number};
use crate::{Result, error::Doing};

/// The part of its last segment that the snapshot covers. Until there is a later one, it is fixed.
pub(super) struct Tip {
    snapshot: PathBuf,
    offset: u64,
    bytes: Vec<u8>,
}

impl Tip {
    /// A snapshot starts with its place in the log (8) and the segment's offset, each plus one.
    pub(super) fn read(snapshot: &Path, db: &File) -> Result<Option<Self>> {
        let mut start = Vec::new();
        let read = File::open(snapshot).and_then(|file| file.take(17).read_to_end(&mut start));
        read.doing("read sled's snapshot")?;
        let place = start.split_first_chunk().and_then(|(place, mut rest)| {
            Some((u64::from_le_bytes(*place).checked_sub(1)?, take_number(&mut rest)?))
        });
        let Some((place, segment)) = place else { return Ok(None) };
        let (used, mut tip) = (place % SEGMENT_BYTES as u64, None);
        let read = each_segment_from(db, place - used, |offset, bytes| {
            if offset + 1 == segment {
                let bytes = bytes[..bytes.len().min(used as usize)].into();
                tip = Some(Self { snapshot: snapshot.into(), offset, bytes });
            }
        });
        read.doing("read sled's file").map(|()| tip)
    }

    pub(super) fn is_wiped(&self, db: &File) -> Result<bool> {
        // After a later snapshot, sled may rightly reuse the segment.
        if snapshots(&self.snapshot.with_file_name(""))?.iter().any(|it| *it > self.snapshot) {
            return Ok(false);
        }
        let mut now = vec![0; self.bytes.len()];
        db.read_exact_at(&mut now, self.offset).doing("read sled's file")?;
        Ok(now != self.bytes)
    }

    pub(super) fn put_back(&self, db: &File) -> Result<()> {
        let written = db.write_all_at(&self.bytes, self.offset).and_then(|()| db.sync_data());
        written.doing("put back what sled wiped")
    }
}

/// Visits the segments from `place` in the log on. A header is a CRC (4), then its place, inverted.
fn each_segment_from(db: &File, place: u64, mut visit: impl FnMut(u64, &[u8])) -> io::Result<()> {
    const HEADER_BYTES: u64 = 20;
    const WIPED: u64 = i64::MAX as u64;
    let (length, mut bytes) = (db.metadata()?.len(), Vec::new());
    for offset in (0..length.saturating_sub(HEADER_BYTES - 1)).step_by(SEGMENT_BYTES) {
        let mut header = [0; HEADER_BYTES as usize];
        db.read_exact_at(&mut header, offset)?;
        let own = header[4..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it) ^ WIPED);
        if (place..WIPED).contains(&own) {
            bytes.resize(SEGMENT_BYTES.min((length - offset) as usize), 0);
            db.read_exact_at(&mut bytes, offset)?;
            visit(offset, &bytes);
        }
    }
    Ok(())
}
