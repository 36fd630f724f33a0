//! Puts sled's directory in order before sled sees it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use crate::{
    Error, Result,
    error::Doing,
    system::files::{exists, read_if_present, rename},
};

/// No message in sled's `db` file crosses a multiple of this.
pub(super) const SEGMENT_BYTES: usize = 512 << 10;
/// What sled keeps in `conf`, before the checksum. It is the same for every ledger.
const CONF: &[u8] = b"segment_size: 524288\nuse_compression: false\nversion: 0.34\n";

/// The caller holds the ledger's lock, and has synced sled's `db` file. Gives its latest snapshot.
pub(super) fn prepare(dir: &Path) -> Result<Option<PathBuf>> {
    let conf = dir.join("conf");
    if read_if_present(&conf)?.is_some_and(|bytes| checked(&bytes) != Some(CONF)) {
        // sled refuses a damaged one, and writes a missing one again.
        remove(&conf)?;
    }
    let mut whole = Vec::new();
    for path in snapshots(dir)? {
        let is_draft = path.extension().is_some_and(|extension| extension == "generating");
        whole.extend(if is_draft { settle_draft(&path)? } else { Some(path) });
    }
    Ok(whole.into_iter().max())
}

/// With no snapshot, sled reads its log from the start, and wipes all after the first reused segment.
pub(super) fn require_snapshot(dir: &Path) -> Result<()> {
    if exists(&dir.join("db"))? && snapshots(dir)?.is_empty() {
        return Err(Error::damaged(format!("sled's snapshot is missing from {}", dir.display())));
    }
    Ok(())
}

/// Drafts included.
pub(super) fn snapshots(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(dir).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = entries.doing("list sled's files")?;
    entries.retain(|entry| entry.file_name().as_encoded_bytes().starts_with(b"snap."));
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}

/// A number as sled writes it, in one to nine bytes.
pub(super) fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let first = u64::from(*bytes.split_off_first()?);
    let digits = |number, byte: &u8| number << 8 | u64::from(*byte);
    Some(match first {
        0..=240 => first,
        241..=248 => 240 + bytes.split_off(..1)?.iter().fold(first - 241, digits),
        249 => 2288 + bytes.split_off(..2)?.iter().fold(0, digits),
        _ => bytes.split_off(..first as usize - 247)?.iter().rev().fold(0, digits),
    })
}

/// A torn draft of a snapshot would fail every open, so it goes.
///
/// A whole one has to stay. sled renames it without a sync and then wipes the segments that only
/// the snapshot before it needs, so after a power cut the draft may be the only one that works.
fn settle_draft(path: &Path) -> Result<Option<PathBuf>> {
    let bytes = read_if_present(path)?.unwrap_or_default();
    if !is_whole_snapshot(&bytes) {
        return remove(path).map(|()| None);
    }
    File::open(path).and_then(|draft| draft.sync_all()).doing("sync sled's snapshot")?;
    let settled = path.with_extension("");
    rename(path, &settled).map(|()| Some(settled))
}

/// A snapshot is its body, the body's length (8) and the body's CRC-32 (4).
fn is_whole_snapshot(bytes: &[u8]) -> bool {
    let Some((rest, crc)) = bytes.split_last_chunk() else { return false };
    let Some((body, length)) = rest.split_last_chunk() else { return false };
    !body.is_empty()
        && u64::from_le_bytes(*length) == body.len() as u64
        && u32::from_le_bytes(*crc) == crc32(body)
}

/// The bytes before a CRC-32, if it holds.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (body, crc) = bytes.split_last_chunk()?;
    (u32::from_le_bytes(*crc) == crc32(body)).then_some(body)
}

/// A bit at a time, since only a crash gives it more than a few bytes.
fn crc32(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| crc >> 1 ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
    !bytes.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))
}

pub(super) fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).doing(format_args!("remove {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::{
        super::kv::{Changes, Key, Kv, Table},
        *,
    };

    /// A power cut can keep a late segment's header, and lose the segments that it calls stable.
    #[test]
    fn a_header_that_outran_its_log_costs_nothing() {
        let (dir, key) = (tempfile::tempdir().unwrap(), Key(Table::Tail, 1, 0));
        let mut changes = Changes::default();
        changes.put(key, b"the only copy");
        Kv::open(dir.path()).unwrap().apply(changes).unwrap();
        drop(Kv::open(dir.path()).unwrap());

        let places = [9, 7].map(|segment| (segment * SEGMENT_BYTES as i64) ^ i64::MAX);
        let fields = places.map(i64::to_le_bytes).concat();
        let mut db = fs::read(dir.path().join("db")).unwrap();
        db.resize(db.len().next_multiple_of(SEGMENT_BYTES), 0);
        db.extend([&(!crc32(&fields)).to_le_bytes()[..], &fields].concat());
        fs::write(dir.path().join("db"), db).unwrap();
        assert_eq!(Kv::open(dir.path()).unwrap().get(key).unwrap().unwrap(), b"the only copy");
    }

    #[test]
    fn knows_the_files_that_sled_writes() {
        let dir = tempfile::tempdir().unwrap();
        (0..2).for_each(|_| drop(Kv::open(dir.path()).unwrap()));
        assert_eq!(checked(&fs::read(dir.path().join("conf")).unwrap()), Some(CONF));

        let mut entries = fs::read_dir(dir.path()).unwrap().flatten();
        let entry = entries.find(|entry| entry.file_name().to_string_lossy().starts_with("snap."));
        let snapshot = fs::read(entry.unwrap().path()).unwrap();
        assert!(is_whole_snapshot(&snapshot));
        for at in 0..snapshot.len() {
            let mut flipped = snapshot.clone();
            flipped[at] ^= 1;
            assert!(!is_whole_snapshot(&flipped) && !is_whole_snapshot(&snapshot[..at]), "{at}");
        }
    }
}
