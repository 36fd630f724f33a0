//! Keeping sled from harming the end of its log, when it cannot read all of it.
//!
//! At open, sled takes a bad byte or a failed read there for a torn write, and wipes from that
//! place on. That can be the only copy of an event, since sled moves old pages to the end of its log.
//! So all that it will replay is copied first: a failing disk stops the open, and what sled
//! wipes all the same can be put back.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, ErrorKind, Read, Seek, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::sled_files::{SEGMENT_BYTES, remove, snapshots, take_number};
use crate::{
    Result,
    error::Doing,
    system::files::{exists, sync_dir},
};

/// A segment's header is a CRC (4), its place in the log, inverted (8), and one more place (8).
const HEADER_BYTES: usize = 20;
const PLACE_MASK: u64 = i64::MAX as u64;
/// After a long run of writes there are about 80.
const SEGMENTS_IN_MEMORY_MAX: usize = 32;

/// sled's latest snapshot, and the segments from that snapshot's last one on.
pub(super) struct Tip {
    path: PathBuf,
    /// It can still be read after sled has removed it.
    snapshot: File,
    /// Where in the log the first of the segments starts.
    place: u64,
    segments: Vec<Segment>,
    /// An unnamed file, if there are many segments.
    spill: Option<File>,
    /// The offset of the snapshot's last segment, and how much of that it covers.
    covered: (Option<u64>, usize),
}

struct Segment {
    offset: u64,
    length: usize,
    /// Only its header, if the whole is in the spill file, at the same offset.
    start: Vec<u8>,
}

/// What one opening did.
#[derive(PartialEq)]
pub(super) struct Wiped {
    segments: Vec<u64>,
    /// Its name says how far sled has read.
    latest_snapshot: Option<PathBuf>,
    /// It wiped what the snapshot that it still uses points at.
    pub is_below_the_snapshot: bool,
}

impl Wiped {
    pub(super) fn is_nothing(&self) -> bool {
        self.segments.is_empty() && !self.is_below_the_snapshot
    }
}

impl Tip {
    /// A snapshot starts with its place in the log (8) and the segment's offset, each plus one.
    pub(super) fn read(path: &Path, db: &File) -> Result<Option<Self>> {
        let (snapshot, mut start) = (File::open(path).doing("read sled's snapshot")?, Vec::new());
        (&snapshot).take(17).read_to_end(&mut start).doing("read sled's snapshot")?;
        let place = start.split_first_chunk().and_then(|(place, mut rest)| {
            Some((u64::from_le_bytes(*place).checked_sub(1)?, take_number(&mut rest)?))
        });
        let Some((place, segment)) = place else { return Ok(None) };
        let used = place % SEGMENT_BYTES as u64;
        let (place, covered) = (place - used, (segment.checked_sub(1), used as usize));
        let (path, segments) = (path.into(), Vec::new());
        let mut tip = Self { path, snapshot, place, segments, spill: None, covered };
        tip.copy_segments(db).doing("copy the end of sled's file").map(|()| Some(tip))
    }

    fn copy_segments(&mut self, db: &File) -> io::Result<()> {
        let (file_length, offsets) = (db.metadata()?.len(), segments_from(db, self.place)?);
        if offsets.len() > SEGMENTS_IN_MEMORY_MAX {
            self.spill = Some(tempfile::tempfile_in(self.dir())?);
        }
        for offset in offsets {
            let length = SEGMENT_BYTES.min((file_length - offset) as usize);
            let mut start = vec![0; length];
            db.read_exact_at(&mut start, offset)?;
            if let Some(spill) = &self.spill {
                spill.write_all_at(&start, offset)?;
                start = start[..HEADER_BYTES].to_vec();
            }
            self.segments.push(Segment { offset, length, start });
        }
        Ok(())
    }

    /// The copy of a segment's first bytes.
    fn bytes<'a>(&self, segment: &'a Segment, most: usize) -> io::Result<Cow<'a, [u8]>> {
        let length = segment.length.min(most);
        let Some(spill) = &self.spill else { return Ok(segment.start[..length].into()) };
        let mut bytes = vec![0; length];
        spill.read_exact_at(&mut bytes, segment.offset).map(|()| bytes.into())
    }

    fn covered(&self) -> Result<Option<(u64, Cow<'_, [u8]>)>> {
        let last = self.segments.iter().find(|it| Some(it.offset) == self.covered.0);
        let bytes = last.map(|it| self.bytes(it, self.covered.1).map(|bytes| (it.offset, bytes)));
        bytes.transpose().doing("read the copy of sled's file")
    }

    fn dir(&self) -> PathBuf {
        self.path.with_file_name("")
    }

    pub(super) fn wiped(&self, db: &File) -> Result<Wiped> {
        let mut segments = Vec::new();
        for Segment { offset, start, .. } in &self.segments {
            segments.extend((!holds(db, *offset, &start[..HEADER_BYTES])?).then_some(*offset));
        }
        let latest_snapshot = snapshots(&self.dir())?.into_iter().max();
        // After a later snapshot, sled may rightly reuse the segment.
        let covered = self.covered()?.filter(|_| latest_snapshot.as_ref() <= Some(&self.path));
        let is_intact = covered.map_or(Ok(true), |(offset, bytes)| holds(db, offset, &bytes))?;
        Ok(Wiped { segments, latest_snapshot, is_below_the_snapshot: !is_intact })
    }

    /// Undoes an opening. A later snapshot goes last, so a crash leaves what either opening would.
    pub(super) fn put_back(&self, db: &File) -> Result<()> {
        let is_snapshot_gone = !exists(&self.path)?;
        let put_back = || {
            for segment in &self.segments {
                let bytes = self.bytes(segment, SEGMENT_BYTES)?;
                // What cannot be compared is written too.
                if !holds(db, segment.offset, &bytes).unwrap_or(false) {
                    db.write_all_at(&bytes, segment.offset)?;
                }
            }
            // sled may have begun a segment at a place in the log that one of these has.
            for offset in segments_from(db, self.place)? {
                if self.segments.iter().all(|it| it.offset != offset) {
                    db.write_all_at(&[0; HEADER_BYTES], offset)?;
                }
            }
            db.sync_data()?;
            if is_snapshot_gone {
                let (mut old, mut new) = (&self.snapshot, File::create(&self.path)?);
                let mut bytes = Vec::new();
                old.rewind().and_then(|()| old.read_to_end(&mut bytes))?;
                new.write_all(&bytes).and_then(|()| new.sync_all())?;
            }
            io::Result::Ok(())
        };
        put_back().doing("put back what sled wiped")?;
        sync_dir(&self.dir())?;
        snapshots(&self.dir())?
            .iter()
            .filter(|it| **it > self.path)
            .try_for_each(|it| remove(it))?;
        sync_dir(&self.dir())
    }

    /// How many segments begin after the snapshot's last.
    pub(super) fn later_segments(&self) -> usize {
        self.segments.iter().filter(|it| place_in(&it.start) > self.place).count()
    }

    /// Wipes the headers of the last segments of the log. [`Self::put_back`] undoes that.
    pub(super) fn hide_last(&self, count: usize, db: &File) -> Result<()> {
        let mut segments = Vec::from_iter(&self.segments);
        segments.sort_by_key(|it| place_in(&it.start));
        let mut last = segments.iter().rev().take(count);
        last.try_for_each(|it| db.write_all_at(&[0; HEADER_BYTES], it.offset))
            .doing("leave out sled's last segments")
    }
}

/// Whether the file has these bytes at `offset`.
fn holds(db: &File, offset: u64, bytes: &[u8]) -> Result<bool> {
    let mut now = vec![0; bytes.len()];
    match db.read_exact_at(&mut now, offset) {
        Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Ok(false),
        read => read.doing("read sled's file").map(|()| now == bytes),
    }
}

/// Where in the log the segment with this header starts.
fn place_in(header: &[u8]) -> u64 {
    header[4..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it) ^ PLACE_MASK)
}

/// The offsets of the segments from `place` in the log on.
fn segments_from(db: &File, place: u64) -> io::Result<Vec<u64>> {
    let (length, mut offsets) = (db.metadata()?.len(), Vec::new());
    for offset in (0..length.saturating_sub(HEADER_BYTES as u64 - 1)).step_by(SEGMENT_BYTES) {
        let mut header = [0; HEADER_BYTES];
        db.read_exact_at(&mut header, offset)?;
        // A wiped header gives the mask itself.
        offsets.extend((place..PLACE_MASK).contains(&place_in(&header)).then_some(offset));
    }
    Ok(offsets)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{
        super::kv::{Changes, Key, Kv, Table},
        *,
    };

    #[test]
    fn an_opening_is_undone_from_memory_or_from_the_spill_file() {
        for (values, is_spilled) in [(2, false), (40, true)] {
            let (dir, value) = (tempfile::tempdir().unwrap(), vec![7; SEGMENT_BYTES]);
            drop(Kv::open(dir.path()).unwrap());
            let kv = Kv::open(dir.path()).unwrap();
            for number in 0..values {
                let mut changes = Changes::default();
                changes.put(Key(Table::Block, number, 0), &value);
                kv.apply(changes).unwrap();
            }
            drop(kv);

            let path = dir.path().join("db");
            let db = File::options().read(true).write(true).open(&path).unwrap();
            // sled's own lock outlives a drop.
            db.lock().and_then(|()| db.unlock()).unwrap();
            let snapshot = snapshots(dir.path()).unwrap().remove(0);
            let tip = Tip::read(&snapshot, &db).unwrap().unwrap();
            assert!(tip.spill.is_some() == is_spilled && tip.wiped(&db).unwrap().is_nothing());
            let before = [&path, &snapshot].map(|it| fs::read(it).unwrap());
            for segment in &tip.segments {
                db.write_all_at(&vec![0; segment.length], segment.offset).unwrap();
            }
            fs::rename(&snapshot, snapshot.with_file_name("moved")).unwrap();
            fs::write(snapshot.with_file_name("snap.F"), "a later one").unwrap();
            assert_eq!(tip.wiped(&db).unwrap().segments.len(), tip.segments.len());

            tip.put_back(&db).unwrap();
            assert!([&path, &snapshot].map(|it| fs::read(it).unwrap()) == before);
            assert_eq!(snapshots(dir.path()).unwrap(), [snapshot]);
        }
    }
}
